"""From the bytes of a TOML file, as people save it, to its tables. Light enough for the hook."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any

from ..errors import EcluseError

# The id names a folder, on every platform.
PROJECT_ID = re.compile(r"\w([\w .-]{0,62}[\w-])?")
PROJECT_ID_RULE = 'use up to 64 letters, digits, spaces, dots or dashes, such as "harbour"'


class ConfigError(EcluseError):
    """A config file that cannot be used. The message names the file and the key."""


def encoding_of(data: bytes) -> str:
    """The codec that reads these bytes, and that writes them back the same way."""
    if data.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        return tomllib.loads(data.decode(encoding_of(data)))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from error
    except ValueError as error:
        raise ConfigError(f"{path}: {error}.") from error


def read_project_id(path: Path) -> str:
    project = read_toml(path).get("project")
    found = project.get("id") if isinstance(project, dict) else None
    if isinstance(found, str) and PROJECT_ID.fullmatch(found):
        return found
    from .load import load_config

    return load_config(path).project.id
