"""A checkpoint is the moment before the first change that follows a user's message.

The journal has no table of them: each mutation bears its checkpoint's id and title, so one that led to no
change leaves nothing.
"""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.calls import Call
from ..journal.records import Records
from ..system.clock import elapsed
from ..system.ids import ordered_id

# Where no message is heard, a change that comes this long after the last begins a checkpoint.
PAUSE_SECONDS = 120
LONGEST_TITLE = 200


@dataclass
class Current:
    title: str | None = None
    id: str = ""
    """Given by its first change."""
    last_change: float = 0
    has_point: bool = False
    scenes: set[str] = field(default_factory=set)
    """The connections whose scene it has a point of."""

    @property
    def fields(self) -> dict[str, Any]:
        return {"checkpoint": self.id, "title": self.title}


class Checkpoints:
    """Each agent's current one."""

    def __init__(self) -> None:
        self.current: defaultdict[str, Current] = defaultdict(Current)

    def hear_message(self, agent: str, text: str) -> None:
        words = " ".join(text.split())
        self.current[agent] = Current(
            words if len(words) <= LONGEST_TITLE else words[: LONGEST_TITLE - 1] + "…"
        )

    def join(self, agent: str) -> Current:
        """For a change that is coming."""
        current, now = self.current[agent], elapsed()
        if current.title is None and current.id and now - current.last_change >= PAUSE_SECONDS:
            current = self.current[agent] = Current()
        current.id, current.last_change = current.id or ordered_id(time.time()), now
        return current


class Checkpoint(NamedTuple):
    id: str
    calls: list[Call]
    """Those that were sent, oldest first, without their arguments."""


def recent(
    records: Records, limit: int, agent: str | None = None, before: str | None = None
) -> list[Checkpoint]:
    """Newest first."""
    return [
        Checkpoint(id, records.in_checkpoints(id, id)) for id in records.checkpoints(limit, agent, before)
    ]
