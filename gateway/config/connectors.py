"""From rule files to connectors."""

from functools import cache
from pathlib import Path
from typing import TypeVar

from ..core.connector import Connector, RuleFile
from ..core.message import Message, verbatim
from ..core.surveys import Scripted
from ..text.catalog import entry
from .kinds import FOLDER
from .model import Config
from .validate import load_toml, mistake

S = TypeVar("S", bound=Scripted)


def load_connectors(config: Config) -> dict[str, Connector]:
    return {
        name: load_connector(settings.kind, config.resolve(settings.rules) if settings.rules else None)
        for name, settings in config.connections.items()
    }


def load_connector(kind: str, own_rules: Path | None = None) -> Connector:
    """A fresh connector for one connection. A bad rule file raises `ConfigError`."""
    built_in = _built_in(kind)
    files = [(built_in, Message("classify.connector", kind=kind))] if built_in else []
    if not own_rules:
        return Connector(files)
    own = load_toml(RuleFile, own_rules)
    for key in ("surveys", "project"):
        if any(table.script for table in getattr(own, key)):
            raise mistake(own_rules, (key, "script"), Message("config.own_script"))
    for number, rule in enumerate(own.tools):
        if rule.why_code and entry(rule.why_code, "en") is None:
            raise mistake(own_rules, ("tools", number, "why_code"), Message("config.why_code"))
    connector = Connector([(own, verbatim(own_rules.name)), *files], own.tools_looked_with)
    for tool, dispatcher in connector.dispatchers.items():
        if dispatcher.name_argument is None:
            raise mistake(own_rules, ("dispatchers", tool), Message("config.name_argument"))
    return connector


@cache
def _built_in(kind: str) -> RuleFile | None:
    """With each script's text in place of its name."""
    if not (path := FOLDER / kind / "rules.toml").exists():
        return None

    def filled(tables: list[S]) -> list[S]:
        return [
            each.model_copy(update={"script": each.script and script(kind, each.script)}) for each in tables
        ]

    file = load_toml(RuleFile, path)
    return file.model_copy(update={"surveys": filled(file.surveys), "project": filled(file.project)})


@cache
def script(kind: str, name: str) -> str:
    return (FOLDER / kind / name).read_text("utf-8")
