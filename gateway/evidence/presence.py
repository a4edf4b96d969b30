"""Finds out whether editors are open. Only while an operator asks: unwatched, an editor is sent nothing."""

from collections.abc import Iterable
from contextlib import suppress

import anyio

from ..core.matching import first_text
from ..core.message import Message
from ..core.surveys import Query
from ..errors import Conflict
from ..gate import NotARead, Turn
from ..protocol.wire import member
from ..system.clock import elapsed
from ..upstream.catalog import Tool
from ..upstream.connection import Connection
from ..upstream.health import is_local
from ..upstream.link import Declined, Lost, NotSent
from .open_project import ask_open_project
from .scripts import run_script

# How long an answer holds. A check of a closed editor disturbs nobody.
OPEN_SECONDS, CLOSED_SECONDS = 20, 2
# Windows takes 2 s to refuse a connection, for each address of `localhost`.
PATIENCE_SECONDS = 8
TRY_SECONDS = 20


def check_soon(connections: Iterable[Connection]) -> None:
    for connection in connections:
        _begin_check(connection)


def _begin_check(connection: Connection) -> None:
    """Unless the last one still holds, or the server is at work."""
    editor, link = connection.editor, connection.ready_link()
    holds = CLOSED_SECONDS if editor.is_closed else OPEN_SECONDS
    if not link or editor.is_being_checked or elapsed() - editor.checked_at < holds:
        return
    if not connection.turns.borrowed_tokens and not any(each.mutating for each in link.listeners.values()):
        editor.is_being_checked = True
        connection.host.tasks.spawn(_check, connection)


async def check_now(connections: Iterable[Connection]) -> None:
    with anyio.move_on_after(PATIENCE_SECONDS):
        async with anyio.create_task_group() as group:
            for connection in connections:
                group.start_soon(_check_and_wait, connection)


async def _check_and_wait(connection: Connection) -> None:
    while _is_at_own_work(connection):
        await anyio.sleep(0.02)
    connection.editor.doubt()
    _begin_check(connection)
    while connection.editor.is_being_checked:
        await anyio.sleep(0.02)


def _is_at_own_work(connection: Connection) -> bool:
    """Whether the gateway itself has the turn, as to ask a new link for its project. That is soon over."""
    link = connection.ready_link()
    has_a_call = link and any(each.owner for each in link.listeners.values())
    return bool(link and connection.turns.borrowed_tokens and not has_a_call)


async def _check(connection: Connection) -> None:
    """The gate takes note of what a reply says of the editor, and a link that is refused fails."""
    query = connection.policy.connector.presence_look(connection.catalog.tools)
    try:
        with Turn(connection) as turn, suppress(NotARead, Declined, NotSent, Lost):
            await turn.connect()
            if query:
                await run_script(turn, query)
            elif is_local(connection.settings):
                with anyio.move_on_after(PATIENCE_SECONDS):
                    await turn.link.ping()
            if not connection.editor.is_closed:
                await ask_open_project(turn)
    finally:
        connection.editor.is_being_checked, connection.editor.checked_at = False, elapsed()


async def try_a_read(connection: Connection) -> str | None:
    """Sends one read that needs no argument, and gives its tool. `None` if the server has no such read."""
    connector, tools = connection.policy.connector, connection.catalog.tools
    candidates = (
        *filter(None, [connector.presence_look(tools)]),
        *(balance.look for balance in connector.balances if balance.tool in tools),
        *(Query(name, {}) for name, tool in tools.items() if _is_a_plain_read(connection, tool)),
    )
    if not candidates:
        return None
    try:
        with anyio.fail_after(TRY_SECONDS), Turn(connection) as turn:
            await turn.connect()
            result = await run_script(turn, candidates[0])
    except TimeoutError:
        raise Conflict(Message("gate.silent", seconds=TRY_SECONDS)) from None
    except (NotARead, Declined, NotSent, Lost) as error:
        raise Conflict(error.message) from None
    if not result or result.get("isError"):
        said = connection.host.scrub(first_text(result) or "")[:300]
        raise Conflict(Message("projects.read_fails", tool=candidates[0].tool, said=said))
    return candidates[0].tool


def _is_a_plain_read(connection: Connection, tool: Tool) -> bool:
    needs_arguments = member(tool.definition, "inputSchema").get("required")
    return (
        bool(tool.listed)
        and not needs_arguments
        and connection.classify(tool.upstream_name, {}).effect == "read"
    )
