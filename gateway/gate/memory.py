"""What the gate keeps in memory: its rules, what the journal now says, and this machine's calls."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import anyio

from ..config.model import Config
from ..core.calls import Call
from ..core.classify import Classification
from ..core.message import Message
from ..core.rules import AgentState
from ..journal.batch import Batch
from ..journal.records import JournalEvent, Records
from ..journal.writer import Committed, Journal
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..system.tasks import Wakeup
from ..upstream.link import Reply
from .waiters import Pending, Waiter

# An agent that was given a ticket is usually back sooner.
LEFT_SECONDS = 3
LATELY_DELIVERED = 256
_FRESH = AgentState()


class Machine(NamedTuple):
    id: str
    name: str


class TrackedCall(Pending):
    """A call that is unfinished, or whose answer its agent has not had."""

    found: Classification | None = None
    """As it was last classified."""
    reply: Reply | None = None
    stalled: Message | None = None
    """Why the journal would not start it just now, though it is still queued."""
    is_busy = False
    cancelling: anyio.Event | None = None
    """Set when a cancel that is under way has been settled."""
    _recorded: anyio.Event | None = None

    def __init__(self, call: Call, params: Json) -> None:
        super().__init__()
        self.call = call
        self.params = params
        """What goes to the server, but for the tool's name."""
        self.changed = Wakeup()
        """For the task that runs it."""

    @property
    def ready(self) -> bool:
        """Whether there is something to tell its agent."""
        return (self.call.finished and not self.is_busy) or self.stalled is not None

    @property
    def has_agent_left(self) -> bool:
        return not self.attended and (self.call.agent_left or elapsed() - self.idle_since > LEFT_SECONDS)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """A step that a shutdown and its agent's answer both wait for."""
        self.is_busy = True
        try:
            yield
        finally:
            self.is_busy = False
            if self.call.finished:
                self.wake()

    def add_waiter(self, waiter: Waiter) -> None:
        super().add_waiter(waiter)
        self.stalled = None
        self.changed.set()

    def remove_waiter(self, waiter: Waiter) -> None:
        super().remove_waiter(waiter)
        if not self.call.finished:
            self.idle_since = elapsed()

    async def until_recorded(self) -> None:
        """Nothing slow precedes a call's record, and the journal's patience bounds that."""
        if self.call.state == "new":
            self._recorded = self._recorded or anyio.Event()
            await self._recorded.wait()

    def follow(self, call: Call) -> None:
        """Take its new state, and wake whoever that concerns."""
        has_moved, self.call = call.state != self.call.state, call
        if has_moved:
            self.idle_since = elapsed()
        if has_moved and call.state not in ("queued", "running"):
            self.interrupt()
        if self._recorded:
            self._recorded.set()
        if call.finished:
            self.params = {}
        if call.state != "running":
            self.changed.set()
            self.wake()


class Memory:
    """A mutation is as the journal's events say. A read is as `save` says, and its row follows."""

    def __init__(
        self, records: Records, seq: int, journal: Journal, machine: Machine, config: Config
    ) -> None:
        self.machine, self.now, self.batch = machine, journal.now, Batch(journal)
        self.rules, self.limits = config.rules(machine.id), config.limits
        self.draining = self.drained = False
        self.on_event: Sequence[Callable[[JournalEvent], None]] = ()
        self.on_move: Sequence[Callable[[Call], None]] = ()

        self.seq = seq
        self.open: dict[str, Call] = {call.id: call for call in reversed(records.open_calls())}
        """Every machine's open calls, oldest first."""
        self.news = {call.id: call for call in records.with_news()}
        """The calls with an alert for operators, or that their agent has yet to be told of."""
        self.agent_states = records.agent_states()

        self.unfinished: Counter[str] = Counter()
        self.unfinished_bytes: Counter[str] = Counter()
        """Both by agent."""
        self.last_arrivals: dict[str, float] = {}
        """By connection id: when its last mutation came."""
        self.last_changes: dict[str, int] = {}
        """By connection id: the last event at which a mutation began or ended there."""
        self._calls: dict[str, TrackedCall] = {}
        self._by_fingerprint: dict[str, dict[str, TrackedCall]] = {}
        self._lately_delivered: deque[tuple[str, int]] = deque(maxlen=LATELY_DELIVERED)
        """With their versions. The journal hears of it a moment later, and an event may come between."""
        self._on_fault = journal.on_fault

    def agent_state(self, agent: str) -> AgentState:
        return self.agent_states.get(agent, _FRESH)

    def is_own(self, call: Call) -> bool:
        return call.machine_id == self.machine.id

    # What the journal says

    def apply(self, committed: Committed) -> None:
        events = [event for event in committed.changes if event.seq > self.seq]
        if events and committed.agent_states is not None:
            self.agent_states = committed.agent_states
        for event in events:
            self.seq = event.seq
            if call := event.call:
                _keep_if(call.open, self.open, call)
                _keep_if(call.alert or call.untold, self.news, call)
        for event in events:
            for hear in (self._follow, *self.on_event):
                try:
                    hear(event)
                except Exception as error:
                    self._on_fault(error)

    def _follow(self, event: JournalEvent) -> None:
        call = event.call
        if not call or not call.mutating or not self.is_own(call):
            return
        if tracked := self._calls.get(call.id):
            self.update(tracked, call)
        elif call.is_owed and (call.id, call.version) not in self._lately_delivered:
            self.take_up(call)

    def mark_told(self, call: Call) -> None:
        if (known := self.news.get(call.id)) and known.version == call.version:
            _keep_if(known.alert, self.news, known.changed(untold=False))
        if call.delivered:
            self._lately_delivered.append((call.id, call.version))
        self.batch.mark_delivered(call)

    # This machine's calls

    def __iter__(self) -> Iterator[TrackedCall]:
        return iter(list(self._calls.values()))

    def get(self, call_id: str) -> TrackedCall | None:
        return self._calls.get(call_id)

    def identical_to(self, call: Call) -> list[TrackedCall]:
        """Any agent's calls with the same connection, tool and arguments, oldest first."""
        return list(self._by_fingerprint.get(call.fingerprint, {}).values())

    def add(self, call: Call, params: Json) -> TrackedCall:
        tracked = TrackedCall(call, params)
        self._index(tracked)
        if not call.finished:
            self._count(call, 1)
        return tracked

    def take_up(self, call: Call) -> TrackedCall:
        """Add a call from the journal, as old as it is there. No limit applies to what was accepted."""
        arguments = {} if call.finished else json.loads(call.arguments or "{}")
        tracked = self.add(call, {"arguments": arguments})
        last_change = call.finished_at or call.decided_at or call.created_at
        tracked.idle_since -= max(0, self.now() - last_change)
        return tracked

    def has_expired(self, tracked: TrackedCall) -> bool:
        """Whether its answer has waited too long for a repeat."""
        if not tracked.call.finished or tracked.call.is_owed:
            return False
        return elapsed() - tracked.idle_since > self.limits.repeat_seconds

    def forget(self, tracked: TrackedCall) -> None:
        call = tracked.call
        if self._calls.get(call.id) is tracked:
            del self._calls[call.id]
            del self._by_fingerprint[call.fingerprint][call.id]
            if not self._by_fingerprint[call.fingerprint]:
                del self._by_fingerprint[call.fingerprint]

    def rename(self, tracked: TrackedCall, call_id: str) -> None:
        self.forget(tracked)
        tracked.call = tracked.call.changed(id=call_id)
        self._index(tracked)

    def _index(self, tracked: TrackedCall) -> None:
        call = tracked.call
        self._calls[call.id] = tracked
        self._by_fingerprint.setdefault(call.fingerprint, {})[call.id] = tracked

    def _count(self, call: Call, sign: int) -> None:
        self.unfinished[call.agent] += sign
        self.unfinished_bytes[call.agent] += sign * len(call.arguments or "")

    def save(self, tracked: TrackedCall, call: Call, answer: bytes | None = None) -> Call:
        """Take a step at once, and record it afterwards. For a read, or the refusal of a new call."""
        if call is not tracked.call:
            self.batch.record(call, answer, is_first=tracked.call.state == "new")
            self.update(tracked, call)
        return call

    def update(self, tracked: TrackedCall, call: Call) -> None:
        before = tracked.call
        if before.finished and call.state != before.state:
            return  # The journal is catching up with an outcome that the agent was told while it was out.
        tracked.follow(call)
        if call.state == before.state:
            return
        if call.finished:
            self._count(before, -1)
            self.batch.count_tokens(call.agent, call.tokens)
        if call.mutating and before.state == "new" and call.state != "refused":
            self.last_arrivals[call.connection_id] = call.created_at
        if call.mutating and "running" in (before.state, call.state):
            self.last_changes[call.connection_id] = self.seq
        for hear in self.on_move:
            hear(call)


def _keep_if(is_kept: bool, calls: dict[str, Call], call: Call) -> None:
    if is_kept:
        calls[call.id] = call
    else:
        calls.pop(call.id, None)
