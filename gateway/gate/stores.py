"""Runs each transition on the right store: the journal for a mutation, memory for a read."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from ..core.calls import Call, Outcome
from ..core.rules import AgentState, Rules
from ..home.redaction import Scrubber
from ..journal.engine import JournalError
from ..journal.writer import Journal
from . import transitions
from .batch import Batch
from .ids import new_id
from .mirror import Mirror
from .tracking import TrackedCall, Tracker
from .transitions import Store

T = TypeVar("T")
Args = TypeVarTuple("Args")
Transition = Callable[[Store, Rules, Call, *Args], T]


class MemoryStore:
    """Takes a step at once, and records it afterwards. For reads, and for refusals of new calls."""

    def __init__(self, journal: Journal, mirror: Mirror, tracker: Tracker, batch: Batch) -> None:
        self._journal, self._mirror, self._tracker, self._batch = journal, mirror, tracker, batch
        self._answers: dict[str, bytes] = {}

    @property
    def now(self) -> float:
        return self._journal.now()

    @property
    def seq(self) -> int:
        return self._mirror.seq

    def call(self, call_id: str) -> Call | None:
        tracked = self._tracker.get(call_id)
        return tracked.call if tracked else None

    def idle_calls(self) -> list[Call]:
        return [each.call for each in self._tracker if each.call.idle and not each.call.mutating]

    def agent_state(self, agent: str) -> AgentState:
        return self._mirror.agent_state(agent)

    def locked(self) -> bool:
        """Another machine may just have lifted the lock, so only a transaction applies it."""
        return False

    def paid_since(self, call: Call, since: float) -> int:
        return 0

    def in_doubt(self, call: Call) -> Call | None:
        return None

    def settle_doubt(self, call: Call) -> None:
        pass

    def was_unknown_last_time(self, call: Call) -> bool:
        return False

    def renew_lease(self, machine_id: str) -> None:
        pass

    def attach(self, call_id: str, kind: str, body: bytes, inline: bool = False, worth: int = 0) -> None:
        if kind == "answer":
            self._answers[call_id] = body

    def save(self, call: Call) -> Call:
        if tracked := self._tracker.get(call.id):
            self._batch.record(call, self._answers.pop(call.id, None), is_first=tracked.call.state == "new")
            self._tracker.update(tracked, call)
        return call


class Stores:
    """A transition reads `rules` as it runs, so a reload binds every transaction that follows it."""

    def __init__(
        self, journal: Journal, mirror: Mirror, tracker: Tracker, batch: Batch, rules: Rules, scrub: Scrubber
    ) -> None:
        self._scrub = scrub
        self.rules = rules
        self.memory = MemoryStore(journal, mirror, tracker, batch)
        self._journal, self._tracker, self._batch = journal, tracker, batch

    async def apply_or_hold_back(
        self, tracked: TrackedCall, step: Transition[*Args, T], *args: *Args
    ) -> T | None:
        """A step that leads towards sending. `None` if the journal cannot take it: nothing is then sent."""
        call = tracked.call
        if call.finished:
            return None
        if not call.mutating:
            return step(self.memory, self.rules, call, *args)
        self._batch.keep_order()
        self._batch.stand_aside()
        about = [] if call.state == "new" else [call.id]
        try:
            return await self._journal.write(lambda tx: step(tx, self.rules, call, *args), about=about)
        except JournalError as error:
            if error.in_doubt and call.state != "running":
                self._journal.write_in_background(
                    lambda tx: transitions.undo_unconfirmed(tx, self.rules, call)
                )
            self._hold_back(tracked, error)
            return None

    async def apply_until_committed(
        self, tracked: TrackedCall, step: Transition[*Args, None], *args: *Args, durable: bool = True
    ) -> bool:
        """A step that has happened, or must. False if the journal is out: it takes it when back."""
        call = tracked.call
        if call.mutating:
            with suppress(JournalError):
                await self._journal.write_until_committed(
                    lambda tx: step(tx, self.rules, call, *args), durable, about=[call.id]
                )
                return True
            return False
        if not call.finished:
            step(self.memory, self.rules, call, *args)
        return True

    async def finish(self, tracked: TrackedCall, outcome: Outcome) -> None:
        """Record how a sent call ended, or a late answer to it."""
        if outcome.event == "lose":  # Its repeat may come while the journal is still out.
            self._journal.doubted.add(tracked.call.fingerprint)
        # An outcome lost in a power cut reads as unknown afterwards, which is safe. The lock is synced.
        recorded = await self.apply_until_committed(
            tracked, transitions.finish, outcome, durable=outcome.event == "lose"
        )
        if not recorded and not tracked.call.finished:
            self._tracker.update(tracked, outcome.applied_to(tracked.call, self.memory.now))

    def end_new(self, tracked: TrackedCall, outcome: Outcome) -> None:
        """End a call of which the journal has nothing."""
        transitions.end_unsent(self.memory, self.rules, tracked.call, outcome)

    def _hold_back(self, tracked: TrackedCall, error: JournalError) -> None:
        detail = error.message.edited(self._scrub)
        if tracked.call.state == "new":
            if error.in_doubt:  # The journal may hold this id in another state. The new one is never sent.
                self._tracker.rename(tracked, new_id(time.time()))
            self.end_new(tracked, Outcome("refuse", "journal_unavailable", detail))
        elif tracked.call.state == "queued":
            # The journal has it as open and cannot be told otherwise, so it is not called refused.
            tracked.stalled = detail
            tracked.wake()
