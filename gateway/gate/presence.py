"""Finds out whether editors are open. Only while an operator asks: unwatched, an editor is sent nothing."""

from collections.abc import Iterable
from contextlib import suppress

import anyio

from ..protocol import wire
from ..system.clock import elapsed
from ..upstream.connection import Connection
from ..upstream.health import is_local
from ..upstream.link import NOBODY, Link, Lost, NotSent
from . import sending
from .context import Context
from .open_project import ask_open_project
from .scripts import run_script
from .sending import NotARead
from .turns import Turn

# How long an answer holds. A check of a closed editor disturbs nobody.
OPEN_SECONDS, CLOSED_SECONDS = 20, 2
# Windows takes 2 s to refuse a connection, for each address of `localhost`.
PATIENCE_SECONDS = 8


def begin_check(context: Context, connection: Connection) -> None:
    """Unless the last one still holds, or the server is at work."""
    editor, link = connection.editor, connection.ready_link()
    holds = CLOSED_SECONDS if editor.is_closed else OPEN_SECONDS
    if not link or editor.is_being_checked or elapsed() - editor.checked_at < holds:
        return
    if not connection.turns.borrowed_tokens and not any(each.mutating for each in link.listeners.values()):
        editor.is_being_checked = True
        context.tasks.spawn(_check, connection, link)


async def check_now(context: Context, connections: Iterable[Connection]) -> None:
    with anyio.move_on_after(PATIENCE_SECONDS):
        async with anyio.create_task_group() as group:
            for connection in connections:
                group.start_soon(_check_and_wait, context, connection)


async def _check_and_wait(context: Context, connection: Connection) -> None:
    while _is_at_own_work(connection):
        await anyio.sleep(0.02)
    connection.editor.doubt()
    begin_check(context, connection)
    while connection.editor.is_being_checked:
        await anyio.sleep(0.02)


def _is_at_own_work(connection: Connection) -> bool:
    """Whether the gateway itself has the turn, as to ask a new link for its project. That is soon over."""
    link = connection.ready_link()
    has_a_call = link and any(each.owner for each in link.listeners.values())
    return bool(link and connection.turns.borrowed_tokens and not has_a_call)


async def _check(connection: Connection, link: Link) -> None:
    """`sending` takes note of what a reply says of the editor, and a link that is refused fails."""
    look = connection.policy.connector.presence_look(connection.catalog.tools)
    try:
        with Turn(connection) as turn, suppress(NotARead, NotSent, Lost):
            await turn.take()
            if look:
                await run_script(turn, link, look)
            elif is_local(connection.settings):
                method = "server/discover" if link.version == wire.MODERN else "ping"
                with anyio.move_on_after(PATIENCE_SECONDS):
                    await sending.send_request(turn, link, method, {}, NOBODY)
            if not connection.editor.is_closed:
                await ask_open_project(turn, link)
    finally:
        connection.editor.is_being_checked, connection.editor.checked_at = False, elapsed()
