"""Events for operators. Each operator reads at its own pace, from memory or else from the journal."""

from collections import deque
from collections.abc import AsyncGenerator
from itertools import islice

from ..journal.engine import JournalError
from ..journal.records import JournalEvent
from ..project import Project
from ..protocol import wire
from ..system.tasks import Wakeup
from .views import event_view

RECENT_EVENTS = 2000
RECENT_BYTES = 16 * 1024 * 1024
PAGE = 200


class Feed:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._recent: deque[JournalEvent] = deque()
        self._size = 0
        self._wakeups: set[Wakeup] = set()

    def hear(self, change: JournalEvent) -> None:
        if self._wakeups:
            self._recent.append(change)
            self._size += _size(change)
        while self._recent and (
            not self._wakeups or len(self._recent) > RECENT_EVENTS or self._size > RECENT_BYTES
        ):
            self._size -= _size(self._recent.popleft())
        for wakeup in self._wakeups:
            wakeup.set()

    async def can_resume(self, after: int) -> bool:
        if after >= self._project.lookups.seq:
            return after == self._project.lookups.seq
        try:
            return bool(await self._page(after, 1))
        except JournalError:
            return False

    async def _page(self, after: int, limit: int) -> list[JournalEvent]:
        """The events that follow `after`; none if the journal has dropped some."""
        if self._recent and self._recent[0].seq <= after + 1 <= self._recent[-1].seq:
            newest_first = islice(reversed(self._recent), self._recent[-1].seq - after)
            return list(newest_first)[::-1][:limit]
        largest = max(
            (len(call.arguments or "") for call in self._project.lookups.status().open_calls), default=0
        )
        limit = min(limit, 1 + RECENT_BYTES // (1 + largest))
        changes = await self._project.journal.read(lambda records: records.changes(after, limit))
        return changes if changes and changes[0].seq == after + 1 else []

    async def follow(self, after: int) -> AsyncGenerator[str]:
        """Ends only for an operator so far behind that it has to start afresh."""
        wakeup = Wakeup()
        self._wakeups.add(wakeup)
        try:
            while True:
                while after >= self._project.lookups.seq:
                    await wakeup.wait()
                if not (changes := await self._page(after, PAGE)):
                    return
                for change in changes:
                    yield wire.text(wire.notification("event", event_view(change)))
                after = changes[-1].seq
        finally:
            self._wakeups.discard(wakeup)


def _size(change: JournalEvent) -> int:
    return len(change.call.arguments or "") if change.call else 0
