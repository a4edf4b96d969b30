"""From ecluse.toml to a `Config`, or to one message that names the file and the key."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from ..core.message import Message
from ..system.addresses import is_loopback
from .model import Config, ConfigFile, Project
from .syntax_hints import Location
from .toml_file import read_toml
from .validate import mistake, quoted, suggest, validate

Problems = Iterator[tuple[Location, Message]]

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def load_config(path: Path) -> Config:
    return config_from(read_toml(path), path)


def config_from(written: dict[str, Any], path: Path) -> Config:
    tables = validate(ConfigFile, written, path)
    for problems in (_references(tables), _exposure(tables.project), _addresses(tables), _launches(tables)):
        for location, advice in problems:
            raise mistake(path, location, advice)
    return Config.model_construct(path=path, **dict(tables))


def no_such(
    thing: Literal["connection", "profile", "agent"],
    written: str,
    names: Collection[str],
    in_file: bool = False,
) -> Message:
    """What to say of a name that no [connections.NAME], [profiles.NAME] or [agents.NAME] has."""
    advice = suggest(written, names) if names else Message("config.add_table", thing=thing)
    name = quoted(written, names) if in_file else Message("common.quoted", text=written)
    return Message(f"config.no_{thing}", name=name, advice=advice)


def _references(tables: ConfigFile) -> Problems:
    for name, agent in tables.agents.items():
        if agent.profile not in tables.profiles:
            yield (
                ("agents", name, "profile"),
                no_such("profile", agent.profile, tables.profiles, in_file=True),
            )
    for name, profile in tables.profiles.items():
        for listed in profile.connections:
            if listed != "*" and listed not in tables.connections:
                yield (
                    ("profiles", name, "connections"),
                    no_such("connection", listed, tables.connections, in_file=True),
                )
        for listed in profile.only_tools:
            if listed not in tables.connections:
                yield (
                    ("profiles", name, "only_tools"),
                    no_such("connection", listed, tables.connections, in_file=True),
                )


def _exposure(project: Project) -> Problems:
    """Tokens must not cross a network in clear."""
    missing = [key for key in ("tls_cert", "tls_key", "allowed_hosts") if not getattr(project, key)]
    if missing and not is_loopback(project.address[0]):
        yield (
            ("project", "listen"),
            Message("config.exposed", keys=tuple(missing), port=project.address[1]),
        )
    for key, other in (("tls_cert", "tls_key"), ("tls_key", "tls_cert")):
        if key in missing and other not in missing:
            yield ("project", key), Message("config.needed_by", other=other)


def _addresses(tables: ConfigFile) -> Problems:
    database = tables.project.database
    if database is not None and not database.startswith(("postgresql://", "postgres://", "${")):
        yield (
            ("project", "database"),
            Message("config.database", variable="${VAR}"),
        )
    urls: dict[Location, str | None] = {("operations", "webhook_url"): tables.operations.webhook_url}
    urls |= {("connections", name, "url"): each.url for name, each in tables.connections.items()}
    for location, url in urls.items():
        if url is not None and not _is_web_address(url):
            yield location, Message("config.url", variable="${VAR}")


def _is_web_address(url: str) -> bool:
    if "${" in url:
        return url.lower().startswith(("${", "http://", "https://"))
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _launches(tables: ConfigFile) -> Problems:
    """What an HTTP library or the system would refuse later, in a message that quotes the value."""
    for name, connection in tables.connections.items():
        for header, value in connection.headers.items():
            if not HEADER_NAME.fullmatch(header):
                yield ("connections", name, "headers"), Message("config.header_name")
            if not (value.isascii() and value.isprintable()):
                yield (
                    ("connections", name, "headers", header),
                    Message("config.header_value"),
                )
        if any(not variable or "=" in variable for variable in connection.env):
            yield ("connections", name, "env"), Message("config.variable_name")
