"""An operator's restore. It passes the rules by, and takes a mutation's steps: it is sent once at most."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from ..core.calls import Call, Outcome, unanswered
from ..core.message import Message
from ..journal.engine import JournalError
from ..journal.transaction import Transaction
from ..journal.writer import Journal
from ..upstream.link import Declined, NotSent
from . import transitions
from .memory import Memory, TrackedCall
from .mutation import finish, record
from .transitions import Prepared

log = logging.getLogger(__name__)


@dataclass
class Restore:
    """One that is checked, and whose own point is on disk. The last three are as in `Prepared`."""

    perform: Callable[[], Awaitable[Outcome]]
    facts: dict[str, Any]
    on_start: list[Callable[[Transaction, Call], Call]] = field(default_factory=list)
    destination: str = ""


Prepare = Callable[[TrackedCall], AbstractAsyncContextManager[Restore]]
"""Entering may raise `Declined` or `NotSent`."""


async def run(journal: Journal, memory: Memory, tracked: TrackedCall, prepare: Prepare) -> None:
    """One that cannot start now never does: its operator saw what it would lose then, not later."""
    new = tracked.call
    memory.batch.keep_order()
    try:
        await journal.write(lambda tx: transitions.admit(tx, memory.rules, new, None, {}))
        await _prepare_and_perform(journal, memory, tracked, prepare)
        ending = Outcome("not_sent", "not_sent", transitions.STOPPED_BEFORE_TURN)
    except Declined as error:
        ending = Outcome("refuse", error.reason, error.message)
    except NotSent as error:
        ending = Outcome("not_sent", "not_sent", error.message)
    except JournalError as error:
        tracked.stalled, ending = error.message, Outcome("not_sent", "not_sent", error.message)
        journal.write_in_background(lambda tx: transitions.undo_unconfirmed(tx, new))
    except Exception as error:
        log.exception("Call %s met a fault in the gateway", new.id)
        ending = Outcome("refuse", "gateway_error", Message("gate.fault", error=repr(error)))
        if tracked.call.state == "running":
            await finish(journal, memory, tracked, unanswered(tracked.call, "cut", ending.detail or new.why))
    if tracked.call.state == "queued":
        await record(journal, memory, tracked, transitions.end_unsent, ending)
    elif tracked.call.state == "new":
        memory.update(tracked, transitions.unsent(new, ending, memory.now()))


async def _prepare_and_perform(
    journal: Journal, memory: Memory, tracked: TrackedCall, prepare: Prepare
) -> None:
    async with AsyncExitStack() as stack:
        ready = None
        with tracked.interruptible():
            ready = await stack.enter_async_context(prepare(tracked))
        if not ready or memory.draining:
            return

        def start(tx: Transaction) -> bool:
            prepared = Prepared(memory.rules, ready.destination, ready.facts, ready.on_start)
            return transitions.start(tx, prepared.rules, tracked.call, prepared)

        with tracked.busy():
            try:
                has_started = await journal.write(start, about=[tracked.call.id])
            except JournalError as error:
                tracked.stalled = error.message  # So its point stays: the journal may have it as running.
                raise
            if has_started:
                await finish(journal, memory, tracked, await ready.perform())
                await stack.aclose()
