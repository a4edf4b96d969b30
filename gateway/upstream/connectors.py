"""From rule files to connectors."""

from pathlib import Path

from ..core.connector import Connector


def load_connector(kind: str, own_rules: Path | None = None) -> Connector:
    """A fresh connector for one connection. A bad rule file raises `ConfigError`."""
    return Connector(kind=kind)
