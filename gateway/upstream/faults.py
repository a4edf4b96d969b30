"""Each kind of fault that keeps a connection from working, with its cause and its remedy."""

from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import NamedTuple

from ..core.message import Message, Value

# The first kind that has a code of the error wins. The catalog's topic `health` words each kind.
KINDS = {
    "no_program": ("connection.no_command",),
    "cannot_start": ("connection.cannot_start",),
    "no_folder": ("connection.no_folder",),
    "missing_secret": ("home.unset",),
    "locked_secret": ("home.keyring_unreadable", "home.not_read"),
    "login_needed": ("login.wanted",),
    "login_expired": ("login.expired", "login.no_longer_accepted", "login.refused", "login.not_renewed"),
    "key_refused": ("connection.key_refused",),
    "bad_header": ("connection.bad_header",),
    "forbidden": ("connection.forbidden",),
    "scope": ("connection.needs_scope",),
    "payment": ("connection.payment",),
    "too_many": ("connection.too_many", "connection.retry_in", "connection.retry_at"),
    "refused": ("connection.nothing_answers",),
    "unknown_host": ("connection.unknown_host",),
    "unreachable": ("connection.connect_timeout",),
    "moved": ("connection.redirect_away",),
    "wrong_address": ("connection.wrong_url", "connection.redirect_loop", "connection.redirect"),
    "bad_address": ("connection.bad_settings",),
    "tls": ("connection.tls_failed",),
    "proxy": ("connection.proxy_refused", "connection.proxy_login"),
    "timeout": ("connection.no_answer",),
    "frozen": ("connection.frozen", "connection.stopped_answering"),
    "exited": (
        "connection.exited",
        "connection.stopped",
        "connection.input_closed",
        "connection.stopped_during_write",
        "connection.output_unreadable",
    ),
    "pinned_protocol": ("connection.protocol_not_spoken",),
    "protocol": ("connection.protocol_unknown", "connection.handshake_refused", "connection.list_failed"),
    "not_mcp": ("connection.unreadable", "connection.bad_request"),
    "server_error": ("connection.status",),
    "cut": ("connection.cut", "connection.ended_early", "connection.session_gone"),
}
INSTALLERS = {"npx": "node", "node": "node", "uvx": "uv", "uv": "uv"}


class Fault(NamedTuple):
    kind: str
    cause: Message
    remedy: Message


def fault_of(error: Message, name: str) -> Fault:
    """`name` is the connection's."""
    parts = {part.code: part.params for part in _parts(error)}
    matches = ((kind, parts[code]) for kind, codes in KINDS.items() for code in codes if code in parts)
    kind, params = next(matches, ("other", {}))
    known: dict[str, Value] = {**params, "whole": error, "connection": f'"{name}"' if " " in name else name}
    remedy = Message(f"health.{kind}_remedy", **known)
    if kind == "no_program":
        remedy = how_to_install(str(params["command"]))
    return Fault(kind, Message(f"health.{kind}", **known), remedy)


def how_to_install(command: str) -> Message:
    installer = INSTALLERS.get(PureWindowsPath(command).stem.lower())
    return Message(f"health.install_{installer}" if installer else "health.no_program_remedy")


def closed_editor(editor: str) -> Fault:
    return Fault(
        "editor_closed", Message(f"health.{editor}_closed"), Message(f"health.{editor}_closed_remedy")
    )


def _parts(message: Message) -> Iterator[Message]:
    yield message
    for value in message.params.values():
        if isinstance(value, Message):
            yield from _parts(value)
