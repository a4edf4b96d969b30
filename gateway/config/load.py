"""From ecluse.toml to a `Config`, or to one message that names the file and the key."""

from pathlib import Path

from pydantic import ValidationError

from .model import Config, ConfigFile
from .text import ConfigError, read_toml


def load_config(path: Path) -> Config:
    try:
        tables = ConfigFile.model_validate(read_toml(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    return Config.model_construct(path=path, **dict(tables))
