"""This machine's calls in memory: those that are unfinished, or whose answer their agent has not had."""

import json
from collections import Counter
from collections.abc import Callable, Iterator

import anyio

from ..core.calls import Call
from ..core.message import Message
from ..journal.records import JournalEvent
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..system.tasks import Wakeup
from ..upstream.link import Reply
from .mirror import Mirror
from .waiters import Pending, Waiter

# An agent that was given a ticket is usually back sooner.
LEFT_SECONDS = 3


class TrackedCall(Pending):
    """`call` is as its store last had it. `params` is what goes to the server, but for the tool's name."""

    def __init__(self, call: Call, params: Json) -> None:
        super().__init__()
        self.call = call
        self.params = params
        self.reply: Reply | None = None
        self.stalled: Message | None = None
        """Why the journal would not start it just now, though it is still queued."""
        self.changed = Wakeup()
        """For the task that runs its steps."""
        self.starting = False
        """While the commit that may mark it running is under way."""
        self.surveying = False
        """Its agent's answer waits for the survey that follows its outcome."""
        self.cancelling: anyio.Event | None = None
        """Set when a cancel that is under way has been settled."""
        self._recorded: anyio.Event | None = None

    @property
    def ready(self) -> bool:
        """Whether there is something to tell its agent."""
        return (self.call.finished and not self.surveying) or self.stalled is not None

    @property
    def has_agent_left(self) -> bool:
        return not self.attended and (self.call.agent_left or elapsed() - self.idle_since > LEFT_SECONDS)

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


class Tracker:
    def __init__(self, mirror: Mirror, machine_id: str, now: Callable[[], float]) -> None:
        self.unfinished: Counter[str] = Counter()
        self.unfinished_bytes: Counter[str] = Counter()
        """Both by agent."""
        self.on_move: list[Callable[[TrackedCall, Call], None]] = []
        """Told of each change of state, with the call as it was before."""
        self._machine_id, self._now = machine_id, now
        self._calls: dict[str, TrackedCall] = {}
        self._by_fingerprint: dict[str, dict[str, TrackedCall]] = {}
        mirror.followers.append(self._follow)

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
        tracked.idle_since -= max(0, self._now() - last_change)
        return tracked

    def forget(self, tracked: TrackedCall) -> None:
        call = tracked.call
        if self._calls.get(call.id) is tracked:
            del self._calls[call.id]
            del self._by_fingerprint[call.fingerprint][call.id]
            if not self._by_fingerprint[call.fingerprint]:
                del self._by_fingerprint[call.fingerprint]

    def rename(self, tracked: TrackedCall, call_id: str) -> None:
        self.forget(tracked)
        tracked.call = tracked.call._replace(id=call_id)
        self._index(tracked)

    def _index(self, tracked: TrackedCall) -> None:
        call = tracked.call
        self._calls[call.id] = tracked
        self._by_fingerprint.setdefault(call.fingerprint, {})[call.id] = tracked

    def _count(self, call: Call, sign: int) -> None:
        self.unfinished[call.agent] += sign
        self.unfinished_bytes[call.agent] += sign * len(call.arguments or "")

    def _follow(self, event: JournalEvent) -> None:
        """A mutation is as the journal says. The row of a read only follows what memory says."""
        call = event.call
        if not call or not call.mutating or call.machine_id != self._machine_id:
            return
        if tracked := self._calls.get(call.id):
            self.update(tracked, call)
        elif call.is_owed:
            self.take_up(call)

    def update(self, tracked: TrackedCall, call: Call) -> None:
        before = tracked.call
        if before.finished and call.state != before.state:
            return  # The journal is catching up with an outcome that the agent was told while it was out.
        tracked.follow(call)
        if call.state == before.state:
            return
        if call.finished:
            self._count(before, -1)
        for tell in self.on_move:
            tell(tracked, before)
