"""Runs a built-in connector's fixed script, which changes nothing in a scene."""

from contextlib import suppress
from weakref import WeakKeyDictionary

import anyio

from ..core.message import Message
from ..core.surveys import Query
from ..gate import Turn, look
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Declined, NotSent

# The creator may have quit at that very moment, so a script is not left out for good.
LEFT_OUT_MINUTES = 30

_answered: WeakKeyDictionary[Turn, set[str]] = WeakKeyDictionary()
_left_out_until: WeakKeyDictionary[Connection, dict[str, float]] = WeakKeyDictionary()


async def run_script(turn: Turn, query: Query, name: str = "") -> Json:
    """It gets two tries: after an editor restarts, a server's first request fails on its old socket.

    One under which the editor died is left out for a while, with `Declined`, so that the next call does not
    meet the same crash. `name` stands for a script whose text varies.
    """
    name = name or query.key
    answered = _answered.setdefault(turn, set())
    left_out = _left_out_until.setdefault(turn.connection, {})
    if name in left_out and anyio.current_time() < left_out[name]:
        raise Declined("no_restore_point", Message("blender.left_out", minutes=LEFT_OUT_MINUTES))
    try:
        result = await _twice(turn, query)
    except NotSent as error:
        # It is to blame only on its first run in a turn in which the editor has answered.
        if not answered or name in answered:
            raise
        if not turn.connection.editor.is_closed:
            raise Declined("no_restore_point", Message("blender.script_not_run")) from error
        left_out[name] = anyio.current_time() + 60 * LEFT_OUT_MINUTES
        raise NotSent(Message("blender.stopped")) from error
    answered.add(name)
    return result


async def _twice(turn: Turn, query: Query) -> Json:
    with suppress(NotSent):
        return await look(turn, query)
    return await look(turn, query)
