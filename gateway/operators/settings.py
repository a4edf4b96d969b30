"""ecluse.toml as an operator reads and edits it."""

import os
import re
from functools import partial
from itertools import count
from typing import Annotated, Any, NamedTuple, Self

import anyio
from pydantic import Field, model_validator

from ..config.differences import Difference, differences, version_of
from ..config.edit import ConfigEdit, Keys, prepare_edit
from ..config.errors import BadSetting, ChangedUnseen, ConfigError
from ..config.load import load_config
from ..config.model import Config
from ..config.syntax_hints import dotted
from ..core.message import Message
from ..core.tables import Table
from ..home.redaction import MASK, Scrubber
from ..home.secrets import LAUNCH_KEYS, hide_secrets, is_harmless
from ..home.vault import unescape, variable_name
from ..project import Project
from ..protocol import wire
from ..protocol.wire import Json
from . import leftovers
from .coded import refusal, with_code
from .credentials import variables_of

NEW_NAME = re.compile(r"[^\W_]([\w .-]{0,46}[^\W_])?")
# How variables and headers are named. What comes before the `=` or `:` of a key pasted alone is not.
ENTRY_NAMES = {
    "env": re.compile(r"[A-Z_][A-Z0-9_]*|[a-z]+(_[a-z]+)+"),
    "headers": re.compile(r"(?i)[a-z]+\d?(-[a-z]+\d?)+|accept|api_?key|authorization|cookie|origin|token"),
}
SHOWN_KEYS = {"kind", "url", "headers", "command", "args", "env", "cwd"}


def _holds_null(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(item is None or _holds_null(item) for item in items)


class Change(Table):
    keys: Annotated[list[str], Field(min_length=2, max_length=5)]
    value: Annotated[Any, Field(repr=False)]

    @model_validator(mode="after")
    def _can_be_written(self) -> Self:
        if self.keys[0] not in ("connections", "profiles", "agents"):
            raise ValueError("keys start with connections, profiles or agents")
        if _holds_null(self.value):
            raise ValueError("a list or a table cannot hold null")
        return self


class Changes(Table):
    version: str
    changes: Annotated[list[Change], Field(min_length=1, max_length=200)]


async def settings_view(project: Project, local: bool) -> Json:
    """What runs is for this machine's own operator alone."""
    accepted, on_disk, error = project.accepted, None, None
    try:
        on_disk = await anyio.to_thread.run_sync(load_config, accepted.path)
    except ConfigError as fault:
        error = fault.message.edited(project.scrub)
    unused = await anyio.to_thread.run_sync(leftovers.find, project) if local else {}
    if project.accepted is not accepted:
        return await settings_view(project, local)
    found = differences(accepted, on_disk) if on_disk else []
    file = {"version": on_disk and version_of(on_disk), "changed": bool(error or found)}
    if local and on_disk:
        file |= _review(project, found, on_disk)
    servers = {name: each.model_dump(include=SHOWN_KEYS) for name, each in accepted.connections.items()}
    return {
        "path": str(accepted.path),
        "version": version_of(accepted),
        "file": file | with_code("error", error),
        "leftovers": [{"kind": kind, "name": name} for kind, name in unused],
        "restart_needed": project.restart_needed,
        "connections": _masked(servers, project.scrub) if local else None,
        **accepted.model_dump(include={"profiles", "agents"}),
    }


def _review(project: Project, found: list[Difference], after: Config) -> Json:
    def server(name: str) -> Json:
        settings = after.connections[name]
        target = settings.model_dump(include={"url", "command", "args"})
        return {"connection": name, **_masked(target, project.scrub), "secrets": list(variables_of(settings))}

    names = dict.fromkeys(each.connection_that_runs for each in found)
    return {
        "differences": [
            {"keys": keys, "before": _masked(old, project.scrub), "after": _masked(new, project.scrub)}
            for keys, old, new in found
        ],
        "servers": [server(name) for name in after.connections if name in names],
    }


def _masked(value: Any, scrub: Scrubber) -> Any:
    if isinstance(value, dict):
        return {key: _masked(each, scrub) for key, each in value.items()}
    if isinstance(value, list):
        return [_masked(each, scrub) for each in value]
    return scrub(value) if isinstance(value, str) else value


def _unmasked(value: Any, old: Any, scrub: Scrubber) -> Any:
    """A form sends back what it was shown. An argument is known by the one before it."""
    if isinstance(value, dict):
        known = old if isinstance(old, dict) else {}
        return {key: _unmasked(each, known.get(key), scrub) for key, each in value.items()}
    if isinstance(value, list) and isinstance(old, list):
        shown = _pairs(_masked(old, scrub))
        twins = (old[shown.index(pair)] if shown.count(pair) == 1 else None for pair in _pairs(value))
        return [_unmasked(each, twin, scrub) for each, twin in zip(value, twins, strict=True)]
    if MASK not in str(value):
        return value
    if isinstance(old, str) and scrub(old) == value:
        return old
    raise BadSetting(Message("settings.masked", mask=MASK))


def _pairs(items: list[Any]) -> list[tuple[Any, Any]]:
    return list(zip([None, *items], items, strict=False))


def _at(table: Any, keys: Keys) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


class _Prepared(NamedTuple):
    edit: ConfigEdit
    secrets: dict[str, str]
    """Those that were typed in clear, by the names that the file now has in their place."""


def _prepare(project: Project, asked: Changes) -> _Prepared:
    accepted = project.accepted
    if asked.version != version_of(accepted):
        raise ChangedUnseen
    tables, secrets = accepted.model_dump(), dict[str, str]()
    changes: dict[Keys, Any] = {}
    for change in asked.changes:
        keys = tuple(change.keys)
        if keys[1] not in tables[keys[0]] and not NEW_NAME.fullmatch(keys[1]):
            raise BadSetting(Message("settings.bad_name"))
        if len(keys) == 2 and not isinstance(change.value, dict | None):
            raise BadSetting(Message("config.table", name=dotted(keys)))
        changes[keys] = _unmasked(change.value, _at(tables, keys), project.scrub)
    edit = prepare_edit(accepted.path, asked.version, changes)
    _refuse_keys_as_names(edit)
    if moved := _secrets_moved_out(project, edit, secrets):
        edit = prepare_edit(accepted.path, asked.version, {**changes, **moved})
    return _Prepared(edit, secrets)


def _refuse_keys_as_names(edit: ConfigEdit) -> None:
    """Only values can be kept out of the project folder."""
    for connection, settings in edit.after.connections.items():
        for table, usual in ENTRY_NAMES.items():
            known = getattr(edit.before.connections.get(connection), table, {})
            for name, value in getattr(settings, table).items():
                is_entry = usual.fullmatch(name) and value.strip("=") and is_harmless(name)
                if name not in known and not is_entry:
                    raise BadSetting(Message(f"settings.{table}_wrong"))


def _secrets_moved_out(project: Project, edit: ConfigEdit, secrets: dict[str, str]) -> dict[Keys, Any]:
    """The further changes that keep them out of the project folder. Untouched keys stay as they are."""
    used = {name for each in edit.after.connections.values() for name in variables_of(each)}

    def keep(connection: str, hint: str, value: str) -> str:
        first = variable_name(f"{connection}_{hint}")
        names = (first if number == 1 else f"{first}_{number}" for number in count(1))
        taken = {*used, *secrets, *os.environ}
        name = next(name for name in names if name not in taken and not project.vault.has(name))
        secrets[name] = unescape(value)
        return f"${{{name}}}"

    moved: dict[Keys, Any] = {}
    for keys, _, after in differences(edit.before, edit.after):
        if keys[0] != "connections" or after is None:
            continue
        for key in reversed(keys[2:]):
            after = {key: after}
        launch = {key: after[key] for key in LAUNCH_KEYS if key in after}
        hidden = hide_secrets(launch, partial(keep, keys[1]))
        if hidden != launch:
            moved[keys] = _at(after | hidden, keys[2:])
    return moved


async def preview(project: Project, asked: Changes) -> Json:
    edit, secrets = await anyio.to_thread.run_sync(_prepare, project, asked)
    review = _review(project, differences(edit.before, edit.after), edit.after)
    return review | {"version": version_of(edit.after), "new_secrets": list(secrets)}


async def save(project: Project, asked: Changes, reviewed: str | None) -> Json:
    edit, secrets = await anyio.to_thread.run_sync(_prepare, project, asked)
    version = version_of(edit.after)
    runs_code = any(each.connection_that_runs for each in differences(edit.before, edit.after))
    if reviewed != version and (runs_code or reviewed is not None):
        raise refusal(wire.INVALID_PARAMS, Message("settings.review_first"), reason="review_required")
    await project.save(edit, secrets)
    return {"version": version}
