"""Requests in memory: who waits for them, and what their server has said meanwhile."""

import asyncio
import os
from collections import deque
from typing import NamedTuple

import anyio

from ..clock import elapsed
from ..core.calls import Call
from ..tasks import Bell
from ..upstream.link import Reply
from ..wire import Json

# A client that does not read its stream loses the oldest progress and log lines, never the answer.
KEPT_NOTES = 1000


class Waiter:
    """One open request of an agent."""

    __slots__ = ("bell", "capabilities", "gone", "live", "notes", "since")

    def __init__(self, capabilities: Json) -> None:
        self.capabilities = capabilities
        self.bell = Bell()
        self.notes: deque[tuple[str, Json]] = deque(maxlen=KEPT_NOTES)
        self.since = elapsed()
        self.gone = False
        self.live: Live | None = None
        """The call that it waits for, once known."""

    def leave(self) -> None:
        self.gone = True
        self.bell.ring()


class Question:
    """A server's question to the client, in the form of an `input_required` result.

    Its `reply` is the params that a 2026-07-28 client would add to its next round, or `{"error": …}`.
    """

    def __init__(self, result: Json) -> None:
        self.result = result
        self.reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

    @classmethod
    def from_request(cls, method: str, params: Json) -> "Question":
        requests = {"question": {"method": method, "params": params}}
        return cls(
            {"resultType": "input_required", "inputRequests": requests, "requestState": os.urandom(16).hex()}
        )

    def answer(self, reply: Json) -> None:
        if not self.reply.done():
            self.reply.set_result(reply)


class Pending:
    """Work for an agent that may outlast the request that began it."""

    def __init__(self) -> None:
        self.waiters: list[Waiter] = []
        self.capabilities: Json = {}
        self._questions: list[Question] = []

    @property
    def attended(self) -> bool:
        return any(not waiter.gone for waiter in self.waiters)

    @property
    def question(self) -> Question | None:
        return next((question for question in self._questions if not question.reply.done()), None)

    def take_reply(self, params: Json) -> bool:
        """Take a 2026-07-28 client's next round as its reply, if it is for the question that is open."""
        question = self.question
        reply: Json = {key: params[key] for key in ("inputResponses", "requestState") if key in params}
        if not question or not reply or question.result.get("requestState") != reply.get("requestState"):
            return False
        question.answer(reply)
        return True

    def wake(self) -> None:
        for waiter in self.waiters:
            waiter.bell.ring()

    def tell(self, method: str, params: Json) -> None:
        for waiter in self.waiters:
            waiter.notes.append((method, params))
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


class Request(NamedTuple):
    """An agent's `tools/call`. `params` is what goes to the server, but for the tool's name."""

    agent: str
    mode: str
    name: str
    arguments: Json
    params: Json


class Live(Pending):
    """A call of this machine that is unfinished, or whose answer its agent has not had."""

    def __init__(self, call: Call, params: Json) -> None:
        super().__init__()
        self.call = call
        self.params = params
        self.reply: Reply | None = None
        self.idle_since = elapsed()
        """When it last changed, or lost its last waiter."""
        self.recorded = False
        """Whether the journal may already have it."""
        self.driven = False
        self.interruptible: anyio.CancelScope | None = None
        """Set while its driver waits for something, and nothing is under way."""
        self.stalled: str | None = None
        """Why it could not be started just now, though it is still queued."""
        self.cancelling: anyio.Event | None = None
