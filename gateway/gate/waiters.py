"""Requests in memory: who waits for them, and what their server has said meanwhile."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio

from ..protocol import wire
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..system.tasks import Wakeup
from ..upstream.link import wants_line

# A client that does not read its stream loses the oldest progress and log lines, never the answer.
KEPT_NOTIFICATIONS = 1000


class Waiter:
    """One open request of an agent."""

    gone = cancelled = False
    pending: "Pending | None" = None
    """What it waits for, once known."""
    replayed = False
    """It repeats a mutation that had finished."""
    outdated = False
    """And other mutations have come to that connection since."""
    on_wake: Callable[[], None] | None = None

    def __init__(self, capabilities: Json, log_level: str | None = None) -> None:
        self.capabilities = capabilities
        self.log_level = log_level
        """The least severe log lines that its client wants, if any."""
        self.wakeup = Wakeup()
        self.notifications: deque[tuple[str, Json]] = deque(maxlen=KEPT_NOTIFICATIONS)
        self.since = elapsed()

    def wake(self) -> None:
        self.wakeup.set()
        if self.on_wake:
            self.on_wake()

    def leave(self) -> None:
        self.gone = True
        self.wake()


class Question:
    """A server's question to the client, in the form of an `input_required` result.

    Its `reply` is the params that a 2026-07-28 client would add to its next round, or `{"error": …}`.
    """

    REPLY_KEYS = ("inputResponses", "requestState")

    def __init__(self, result: Json, from_legacy: bool = False, out_of_era: bool = False) -> None:
        self.result, self.from_legacy = result, from_legacy
        self.out_of_era = out_of_era
        """Its server's protocol has no rounds, so the gateway starts none: the work might be done again."""
        self.shown_in: set[str | None] = set()
        """The legacy sessions that have it on screen, and must not be asked twice."""
        self.answered_ids: set[object] = set()
        self.reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

    @classmethod
    def from_request(cls, method: str, params: Json) -> "Question":
        requests = {"question": {"method": method, "params": params}}
        state = os.urandom(16).hex()
        return cls({"resultType": "input_required", "inputRequests": requests, "requestState": state}, True)

    def answer(self, reply: Json) -> None:
        if not self.reply.done():
            self.reply.set_result(reply)


class Pending:
    """Work for an agent that may outlast the request that began it."""

    _last_reply: Json | None = None

    def __init__(self) -> None:
        self.waiters: list[Waiter] = []
        self.capabilities: Json = {}
        self.idle_since = elapsed()
        """When it last changed, or lost its last waiter."""
        self.abandoned = False
        """Its last waiter cancelled or hung up, rather than take a ticket or a question."""
        self._questions: list[Question] = []
        self._interruptible: anyio.CancelScope | None = None

    def add_waiter(self, waiter: Waiter) -> None:
        self.waiters.append(waiter)
        self.capabilities = waiter.capabilities
        waiter.pending = self

    def remove_waiter(self, waiter: Waiter) -> None:
        self.waiters.remove(waiter)
        self.abandoned = waiter.gone
        waiter.pending = None

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """A wait that `interrupt` cuts short. One within another is cut with it."""
        if self._interruptible:
            yield
            return
        try:
            with anyio.CancelScope() as self._interruptible:
                yield
        finally:
            self._interruptible = None

    def interrupt(self) -> None:
        if self._interruptible:
            self._interruptible.cancel()

    @property
    def attended(self) -> bool:
        return any(not waiter.gone for waiter in self.waiters)

    @property
    def has_replied(self) -> bool:
        return self._last_reply is not None

    @property
    def question(self) -> Question | None:
        return next((question for question in self._questions if not question.reply.done()), None)

    def take_reply(self, params: Json) -> bool:
        """Whether a 2026-07-28 client's round goes on with this work.

        It does if it replies to the open question, or repeats the last reply after a broken stream.
        """
        question, reply = self.question, {key: params[key] for key in Question.REPLY_KEYS if key in params}
        if not question or not reply or question.result.get("requestState") != reply.get("requestState"):
            return reply == self._last_reply
        # A legacy server cannot ask again for what is missing, so its question stays open.
        responses = wire.member(reply, "inputResponses")
        if not question.from_legacy or isinstance(responses.get("question"), dict):
            self._last_reply = reply
            question.answer(reply)
        return True

    def wake(self) -> None:
        for waiter in self.waiters:
            waiter.wake()

    def tell(self, method: str, params: Json) -> None:
        for waiter in self.waiters:
            if method != "notifications/message" or wants_line(waiter.log_level, params):
                waiter.notifications.append((method, params))
        self.wake()

    async def ask(self, question: Question, seconds: float) -> Json | None:
        """The client's reply, or `None` if none comes in time."""
        self._questions.append(question)
        self.wake()
        try:
            with anyio.move_on_after(seconds):
                return await question.reply
            return None
        finally:
            self._questions.remove(question)
            self.wake()
