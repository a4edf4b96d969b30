"""Changes to ecluse.toml that keep its comments, encoding, line ends and file mode."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..core.message import Message, about
from ..errors import os_cause
from ..system.files import replace_file
from ..system.text_files import decode, encode_like
from . import toml_text
from .differences import version_of
from .errors import BadSetting, ChangedUnseen, ConfigError, Mistake
from .load import config_from
from .model import Config
from .syntax_hints import dotted
from .toml_file import parse_toml, read_file

Keys = tuple[str, ...]
Changes = Mapping[Keys, Any]
"""The new value at each of these keys. `None` takes one away."""

# A connection, a profile or an agent has a header of its own. What is inside one stays inside.
HEADER_KEYS = 2


class ConfigEdit(NamedTuple):
    """One that is valid, and not yet saved."""

    original: bytes
    edited: bytes
    before: Config
    after: Config

    def save(self) -> None:
        _write(self.before.path, self.original, self.edited)


def prepare_edit(path: Path, version: str, changes: Changes) -> ConfigEdit:
    original = read_file(path)
    before = config_from(parse_toml(original, path), path)
    if version_of(before) != version:
        raise ChangedUnseen
    edited = _edited(original, path, changes)
    try:
        return ConfigEdit(original, edited, before, config_from(parse_toml(edited, path), path))
    except Mistake as mistake:
        raise BadSetting(about(dotted(mistake.location), text=mistake.advice)) from None


def save_switches(path: Path, connection: str, switches: Mapping[str, bool]) -> None:
    """Set these keys of one connection, and nothing else. Raises `ConfigError` with the file untouched."""
    original = read_file(path)
    connections = parse_toml(original, path).get("connections")
    if not isinstance(connections, dict) or not isinstance(connections.get(connection), dict):
        raise ConfigError(Message("config.connection_gone", path=str(path), connection=connection))
    changes: Changes = {("connections", connection, key): value for key, value in switches.items()}
    _write(path, original, _edited(original, path, changes))


def _write(path: Path, original: bytes, edited: bytes) -> None:
    def unchanged() -> None:
        if path.read_bytes() != original:
            raise ConfigError(Message("config.changed_meanwhile", path=str(path)))

    try:
        if edited != original:
            replace_file(path, edited, last_check=unchanged)
    except OSError as error:
        raise ConfigError(Message("config.not_saved", path=str(path), cause=os_cause(error))) from error


def _edited(original: bytes, path: Path, changes: Changes) -> bytes:
    text = first = decode(original)
    for keys, value in changes.items():
        try:
            text = _with_value(text, keys, value)
        except ValueError:
            raise ConfigError(Message("settings.layout", path=str(path), key=dotted(keys))) from None
    try:
        return original if text == first else encode_like(original, text)
    except UnicodeError:
        raise ConfigError(Message("settings.code_page", path=str(path))) from None


def _with_value(text: str, keys: Keys, value: Any) -> str:
    """Touches only the lines whose value changes."""
    parent = found = tomllib.loads(text)
    for depth, key in enumerate(keys, 1):
        if not isinstance(found, dict):
            raise ValueError("it is inside what is no table")
        if key not in found:
            return text if value is None else _with_new(text, keys, max(depth, HEADER_KEYS), value)
        parent, found = found, found[key]
    if value is None:
        if len(parent) == 1 and len(keys) - 1 > HEADER_KEYS:
            return _with_value(text, keys[:-1], None)
        return toml_text.remove(text, keys)
    if isinstance(found, dict) and isinstance(value, dict):
        for key in value | found:
            text = _with_value(text, (*keys, key), value.get(key))
        return text
    is_same = type(found) is type(value) and found == value
    return text if is_same else toml_text.put(text, keys, value, inline=True)


def _with_new(text: str, keys: Keys, depth: int, value: Any) -> str:
    for key in reversed(keys[depth:]):
        value = {key: value}
    return toml_text.put(text, keys[:depth], value, inline=depth > HEADER_KEYS)
