"""A restorer makes the restore points of one kind of server, and knows the way back to one."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from ..core.calls import Call, Outcome
from ..core.evidence import Snapshot
from ..core.message import Message
from ..errors import ExplainedError
from ..gate import Turn
from ..journal.points import Point
from ..protocol.wire import Json
from ..upstream.connection import Connection


class NoPoint(ExplainedError):
    """A restore point cannot be made."""


class Target(NamedTuple):
    """A call to go back before."""

    call: Call
    point: Point
    later_calls: Sequence[Call]
    """The mutations sent to its connection since, oldest first."""
    last_survey: Snapshot | None
    """How things stood just after it, if they were surveyed."""


class Assessment(NamedTuple):
    later: Sequence[Message] = ()
    """The later work that a restore would drop, or that cannot be ruled out."""
    would_lose: Sequence[Message] = ()
    """What the restore's own point could not hold."""


class Restorer(Protocol):
    """The methods that wait may also raise `NotSent`, `Lost` or `Declined`."""

    def covers(self, connection: Connection, tool: str) -> bool:
        """Whether a point undoes what this mutation does."""

    def restoring_tool(self, connection: Connection) -> str:
        """The server's tool that a restore is sent to."""

    async def keep(self, turn: Turn, call: Call, target: Target | None, draft: Path) -> Json:
        """Fill `draft` with how things stand before `call`, and return the point's facts. Raises `NoPoint`.

        With a `target`, the call is a restore.
        """

    async def assess(self, turn: Turn, target: Target) -> Assessment:
        """Changes nothing."""

    async def restoring_arguments(self, turn: Turn, target: Target, own: Point) -> Json:
        """What to send. `own` is the restore's own point, just made."""

    def conclude(self, target: Target, result: Json, outcome: Outcome) -> Outcome:
        """What a restore's answer really means, with a `detail` that tells the operator what came back."""
