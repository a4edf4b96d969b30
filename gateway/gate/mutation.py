"""A mutation's life, from its arrival to its outcome.

It is recorded, waits for approval, takes its turn, is prepared, is checked and marked running, is sent,
and has its outcome recorded. Each step that changes it is a function of `transitions`.
"""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, nullcontext, suppress
from typing import TypeVar, TypeVarTuple

import anyio

from ..core.calls import Call, Outcome, unanswered
from ..core.message import Message
from ..core.rules import Rules
from ..journal.engine import JournalError
from ..journal.transaction import Transaction
from ..journal.writer import Journal
from ..system.clock import elapsed
from ..system.ids import new_id
from ..upstream.connection import Connection
from ..upstream.link import Declined, NotSent
from ..upstream.registry import Upstreams
from . import transitions
from .memory import Memory, TrackedCall
from .sending import CallSender
from .transitions import Prepared
from .watchers import Attempt, Card, Watcher

log = logging.getLogger(__name__)
T = TypeVar("T")
Args = TypeVarTuple("Args")
Transition = Callable[[Transaction, Rules, Call, *Args], T]

# A larger answer that nobody waits for is read back from the journal, not kept in memory.
KEPT_ANSWER_BYTES = 256 * 1024


class Mutation(CallSender):
    """Runs in a task of the gateway's, so an agent that hangs up aborts nothing."""

    mutating = True

    def __init__(
        self,
        journal: Journal,
        memory: Memory,
        upstreams: Upstreams,
        watchers: Sequence[Watcher],
        tracked: TrackedCall,
        connection: Connection,
    ) -> None:
        super().__init__(upstreams, tracked, connection)
        self._journal, self._memory, self._watchers = journal, memory, watchers
        self._checked_at = 0.0
        """When the last transaction that let something leave was asked for."""
        self._silent_for: Message | None = None

    async def run(self) -> None:
        """A call with nothing to wait for is recorded by the same transaction that marks it running."""
        try:
            if self.call.state == "new" and not self._can_leave_at_once():
                await self._record()
            while await self._wait_for_approval_and_agent():
                with self.next_turn():
                    await self._attempt()
        except Exception as error:
            log.exception("Call %s met a fault in the gateway", self.call.id)
            await self._end_after_fault(Message("gate.fault", error=repr(error)))
        finally:
            self.turn.release()

    # Record

    def _can_leave_at_once(self) -> bool:
        if not self._is_wanted() or self.call.needs_approval or self._at_work():
            return False
        return self.turn.connect_if_free()

    def _at_work(self) -> list[Watcher]:
        return [each for each in self._watchers if each.has_work(self.call, self.turn.connection)]

    async def _record(self) -> None:
        """A call that will be held is queued first, while its card is filled in."""
        card, connection = Card(), self.turn.connection
        offers = (each.card_work(self.call, connection, self.arguments) for each in self._watchers)
        if works := list(filter(None, offers)):
            if not await self._write_or_hold_back(transitions.queue_for_card) or self.call.finished:
                return
            try:
                with self.tracked.interruptible():
                    for work in works:
                        await work(card)
            except Declined as error:
                await self._end_unsent(error)
        await self._write_or_hold_back(transitions.admit, card.preview, card.facts)

    # Wait for approval

    def _is_wanted(self) -> bool:
        if self.call.state not in ("new", "queued") or self._memory.draining:
            return False
        return self.tracked.attended and not self.tracked.stalled

    async def _wait_for_approval_and_agent(self) -> bool:
        """False once the call has ended."""
        while not self.call.finished and not self._is_wanted():
            await self.tracked.changed.wait()
        return not self.call.finished

    # Take the turn, prepare, check, send

    async def _attempt(self) -> None:
        """It ends with the call finished, or having to wait again."""
        attempt = Attempt(self.tracked, self.turn, self.arguments)
        async with AsyncExitStack() as watching:
            try:
                prepared = await self._prepare(attempt, watching)
                has_started = prepared is not None and await self._check_and_mark_running(prepared)
            except (NotSent, Declined) as error:
                await self._end_unsent(error)
                return
            if not has_started:
                self.turn.release()
                return
            outcome = await self._send()
            # An answer that is late was not waited for, and nor is what follows it.
            with nullcontext() if self.call.finished else self.tracked.busy():
                with self.turn.shared_with_reads():
                    await finish(self._journal, self._memory, self.tracked, outcome)
                await watching.aclose()
        if len(outcome.answer or b"") > KEPT_ANSWER_BYTES and not (
            self.tracked.attended or self._journal.error
        ):
            self.tracked.reply = None

    async def _prepare(self, attempt: Attempt, watching: AsyncExitStack) -> Prepared | None:
        """`None` if the call has ended meanwhile, or must wait again."""
        # A call that is still new leaves at once, so nothing can interrupt it.
        with nullcontext() if self.call.state == "new" else self.tracked.interruptible():
            await self.turn.take()
            if not self._is_wanted():
                return None
            rules = self._memory.rules
            await self.turn.connect()
            for watcher in self._at_work():
                await watching.enter_async_context(watcher.around(attempt))
            await self.turn.until_quiet()
            if not self._is_wanted():
                return None
            prepared = Prepared(rules, self.turn.link.destination, attempt.facts, attempt.on_start)
            # The call's tool and rules may have changed while it waited.
            digest, found = self.judge_again()
            return prepared._replace(tool_digest=digest, classification=found)
        return None

    async def _check_and_mark_running(self, prepared: Prepared) -> bool:
        self._checked_at = elapsed()
        with self.tracked.busy(), self.turn.shared_with_reads():
            return bool(await self._write_or_hold_back(transitions.start, prepared))

    async def _end_unsent(self, error: NotSent | Declined) -> None:
        self.turn.release()
        outcome = self.unsent_outcome(error)._replace(open_project=self.turn.connection.open_project)
        await self._write_or_hold_back(transitions.end_unsent, outcome)

    async def _send(self) -> Outcome:
        """Past its deadline it is still listened for, since a late answer helps."""
        await self.turn.take()  # Reads may have had it meanwhile.
        outcome = unanswered(self.call, "timeout", Message("gate.never_answered"))
        with anyio.move_on_after(2 * self._memory.limits.call_seconds):
            outcome = await self.send(self.tracked.params)
        if self._silent_for:
            await self._record_silence(self._silent_for)
        if outcome.event == "not_sent" and self.call.restorable and self.turn.connection.editor.is_closed:
            return outcome._replace(keeps_point=True, detail=Message("restore.editor_vanished"))
        return outcome

    # While it is at its server

    def check(self) -> None:
        super().check()
        if self._journal.shared and elapsed() > self._checked_at + self._memory.limits.lease_seconds / 2:
            raise NotSent(Message("gate.lease_in_doubt"))  # Other machines may take this one for dead.

    def time_out(self, why: Message) -> None:
        self._silent_for = why
        self.turn.connection.host.tasks.spawn(self._record_silence, why)

    async def _record_silence(self, why: Message) -> None:
        """The turn is freed only once the lock is in the journal, so that no queued change slips through."""
        with self.turn.shared_with_reads():
            await finish(self._journal, self._memory, self.tracked, unanswered(self.call, "timeout", why))
        self.turn.release()

    async def pause(self) -> bool:
        await record(self._journal, self._memory, self.tracked, transitions.pause)
        return not self.call.finished

    async def allow_reply(self) -> bool:
        self._checked_at = elapsed()
        return bool(await self._write_or_hold_back(transitions.allow_reply))

    # When the journal or the gateway fails

    async def _write_or_hold_back(self, step: Transition[*Args, T], *args: *Args) -> T | None:
        """A step that leads towards sending. `None` if the journal cannot take it: nothing is then sent."""
        call, memory = self.call, self._memory
        if call.finished:
            return None
        memory.batch.keep_order()
        memory.batch.wait_for_outcome()
        about = [] if call.state == "new" else [call.id]
        try:
            # It reads the rules as it runs, so a reload binds every transaction that follows it.
            return await self._journal.write(lambda tx: step(tx, memory.rules, call, *args), about=about)
        except JournalError as error:
            if error.in_doubt and call.state != "running":
                self._journal.write_in_background(lambda tx: transitions.undo_unconfirmed(tx, call))
            self._hold_back(error)
            return None

    def _hold_back(self, error: JournalError) -> None:
        detail = error.message.edited(self.turn.connection.host.scrub)
        if self.call.state == "new":
            if error.in_doubt:  # The journal may hold this id in another state. The new one is never sent.
                self._memory.rename(self.tracked, new_id(time.time()))
            self._end_unrecorded(Outcome("refuse", "journal_unavailable", detail))
        elif self.call.state == "queued":
            # The journal has it as open and cannot be told otherwise, so it is not called refused.
            self.tracked.stalled = detail
            self.tracked.wake()

    def _end_unrecorded(self, outcome: Outcome) -> None:
        self._memory.save(self.tracked, transitions.unsent(self.call, outcome, self._memory.now()))

    async def _end_after_fault(self, detail: Message) -> None:
        """If this fails too, the gateway stops, and its next start settles the call."""
        refusal = Outcome("refuse", "gateway_error", detail)
        if self.call.state == "new":
            self._end_unrecorded(refusal)
        elif self.call.state == "running":
            await finish(self._journal, self._memory, self.tracked, unanswered(self.call, "cut", detail))
        elif not self.call.finished:
            await record(self._journal, self._memory, self.tracked, transitions.end_unsent, refusal)


async def record(
    journal: Journal,
    memory: Memory,
    tracked: TrackedCall,
    step: Transition[*Args, None],
    *args: *Args,
    durable: bool = True,
) -> bool:
    """A step that has happened, or must. False if the journal is out: it takes it when back."""
    call = tracked.call
    with suppress(JournalError):
        await journal.write_until_committed(
            lambda tx: step(tx, memory.rules, call, *args), durable, [call.id]
        )
        return True
    return False


async def finish(journal: Journal, memory: Memory, tracked: TrackedCall, outcome: Outcome) -> None:
    """Record how a sent mutation ended, or a late answer to it."""
    is_lost = outcome.event == "lose"
    if is_lost:  # Its repeat may come while the journal is still out.
        journal.doubted.add(tracked.call.fingerprint)
    # An outcome lost in a power cut reads as unknown afterwards, which is safe. The lock is synced.
    is_recorded = await record(journal, memory, tracked, transitions.finish, outcome, durable=is_lost)
    if not is_recorded and not tracked.call.finished:
        memory.update(tracked, outcome.applied_to(tracked.call, memory.now()))
