"""The only module that sends a server work: a call, an agent's other request, or the gate's own read.

Each needs its connection's turn. Nothing here tries twice.
"""

import asyncio
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import anyio

from ..config.syntax_hints import dotted
from ..core.calls import Call
from ..core.message import Message
from ..core.surveys import Query
from ..errors import ExplainedError
from ..protocol import wire
from ..protocol.headers import argument_headers
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Link, Listener, Lost, NotSent, Reply
from .turns import Turn


class NotARead(ExplainedError):
    """The gate was told to look with a tool that is not classified as a read."""

    def __init__(self, connection: Connection, tool: str) -> None:
        table = dotted(("connections", connection.name, "tools", tool))
        super().__init__(Message("gate.not_a_read", tool=tool, table=table))


async def send_call(turn: Turn, link: Link, call: Call, params: Json, listener: Listener) -> Reply:
    """One round of a call that its store has marked running."""
    if call.state != "running":
        raise NotSent(Message("gate.ended_before_leaving"))
    listener.mutating = call.mutating
    tool = turn.connection.catalog.tools.get(call.upstream_tool)
    headers = None
    if tool and tool.wants_headers and link.version == wire.MODERN:
        headers = argument_headers(tool.definition.get("inputSchema"), wire.member(params, "arguments"))
    return await link.request("tools/call", {**params, "name": call.upstream_tool}, listener, headers)


async def send_request(turn: Turn, link: Link, method: str, params: Json, listener: Listener) -> Reply:
    """An agent's request for a prompt, a resource or a completion."""
    if method == "tools/call":
        raise NotARead(turn.connection, method)
    return await link.request(method, params, listener)


async def look(turn: Turn, link: Link, look: Query) -> Json:
    """The result of a read of the gate's own, unrecorded. Raises `NotARead`, `NotSent` or `Lost`."""
    connection = turn.connection
    if objection := _objection(connection, look):
        raise objection
    if connection.policy.connector.overlap:
        return await _ask(connection, link, look)
    # This server is at work until it answers, so the request outlives a caller that gives up on it.
    await turn.until_quiet()
    request = asyncio.ensure_future(_ask(connection, link, look))
    turn.keep_for(request)
    return await asyncio.shield(request)


async def _ask(connection: Connection, link: Link, look: Query) -> Json:
    seconds = connection.classify(look.tool, dict(look.arguments)).timeout_seconds
    with anyio.move_on_after(seconds):
        reply = await link.request("tools/call", {"name": look.tool, "arguments": look.arguments})
        meaning = connection.policy.connector.read_reply(look.tool, reply.message, look.arguments)
        failed = bool(meaning or "error" in reply.message or reply.message["result"].get("isError"))
        note_presence(connection, look.tool, look.arguments, reply, failed)
        if meaning in ("not_sent", "unknown"):
            raise NotSent(Message("gate.editor_unreachable"))
        return wire.member(reply.message, "result")
    raise Lost(Message("gate.silent", seconds=seconds), "timeout")


def note_presence(
    connection: Connection, tool: str, arguments: Mapping[str, Any], reply: Reply, failed: bool
) -> None:
    """What a reply tells of the editor behind its server."""
    editor = connection.editor
    if failed and connection.policy.connector.says_closed(tool, reply.message, arguments):
        editor.found(is_closed=True)
    elif failed:
        editor.doubt()
    elif editor.is_closed:
        editor.found(is_closed=False)
        editor.doubt()  # Some tools do without the editor.


def _objection(connection: Connection, look: Query) -> NotARead | None:
    found = connection.classify(look.tool, dict(look.arguments))
    if look.is_script or found.effect == "read":
        return None
    return NotARead(connection, found.operation or look.tool)


def unusable_looks(connection: Connection) -> list[Message]:
    """Why some of its rule files' surveys, balances or probes never run, with the line to add."""
    connector, tools = connection.policy.connector, connection.catalog.tools
    objections = (_objection(connection, look) for look in connector.looks(tools))
    reasons = [objection.message for objection in objections if objection]
    for tool in connector.own_looks:
        if tools and tool not in tools:
            nearest = get_close_matches(tool, tools, 1, 0)[0]
            reasons.append(Message("looks.no_such_tool", tool=tool, nearest=nearest))
    return list(dict.fromkeys(reasons))
