"""Work around a mutation that no promise depends on, such as a survey or a restore point.

A watcher can refuse a call, and add to what is known of it. It can neither start one nor send it.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from ..core.calls import Call
from ..core.classify import Classification
from ..journal.transaction import Transaction
from ..protocol.wire import Json
from ..upstream.connection import Connection
from .memory import TrackedCall
from .turns import Turn


@dataclass
class Card:
    """What an operator is shown of a held call, besides its arguments."""

    preview: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """Fields of the call."""


CardWork = Callable[[Card], Awaitable[None]]


@dataclass
class Attempt:
    """One try at starting a mutation, in its own turn. A call that is asked about again makes another."""

    tracked: TrackedCall
    turn: Turn
    arguments: Json
    facts: dict[str, Any] = field(default_factory=dict)
    """Fields of the call, as they now stand. The rules are checked with them."""
    on_start: list[Callable[[Transaction, Call], Call]] = field(default_factory=list)
    """Run in the transaction that marks it running."""

    @property
    def call(self) -> Call:
        return self.tracked.call


class Watcher:
    def describe(self, call: Call, connection: Connection, found: Classification, arguments: Json) -> Json:
        """Fields of a mutation that has just come."""
        return {}

    def card_work(self, call: Call, connection: Connection, arguments: Json) -> CardWork | None:
        """What to do before a call is held, if anything. That work may raise `Declined`."""
        return None

    def has_work(self, call: Call, connection: Connection) -> bool:
        return False

    def around(self, attempt: Attempt) -> AbstractAsyncContextManager[None]:
        """Entered after any approval, before the rules are checked. It may raise `NotSent` or `Declined`.

        Left once the outcome is recorded, or the call has not left after all. Its agent waits for that.
        """
        return nullcontext()

    async def look_again(self, call: Call) -> None:
        """Before an agent's inspection of an unknown result is judged."""
