"""A read's life. It is decided in memory, by the same `decide` as a mutation, and recorded afterwards."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

import anyio

from ..core.calls import Call, Outcome, move, unanswered
from ..core.message import Message
from ..core.rules import decide
from ..protocol import wire
from ..protocol.wire import Json, RpcError
from ..text.catalog import render
from ..upstream.connection import Connection
from ..upstream.link import Lost, NotSent, Reply
from ..upstream.registry import Upstreams
from .memory import Memory, TrackedCall
from .sending import UNANSWERED, CallSender, Sender, question_in
from .transitions import refused, unsent
from .turns import Turn
from .waiters import Pending, Waiter

log = logging.getLogger(__name__)

# A read that takes longer is answered from a second task, which can give progress and a ticket.
QUICK_SECONDS = 0.05
CANNOT_REPLY = {"error": {"code": wire.INTERNAL_ERROR, "message": "The user cannot reply."}}


class Read(CallSender):
    def __init__(
        self, memory: Memory, upstreams: Upstreams, tracked: TrackedCall, connection: Connection
    ) -> None:
        super().__init__(upstreams, tracked, connection)
        self._memory = memory

    def start_or_queue(self) -> bool:
        """For one that the rules have just let through. True if it is running."""
        memory = self._memory
        call = move(self.call, "queue", memory.now())
        if has_started := self.tracked.attended and self.turn.connect_if_free():
            call = move(call, "start", memory.now(), start_seq=memory.seq)
        memory.save(self.tracked, call)
        return has_started

    async def run_for(self, waiter: Waiter, answer: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Send it and answer it in the request's own task, unless there is something to say first."""
        answering: asyncio.Task[None] | None = None

        def answer_meanwhile() -> None:
            nonlocal answering
            if not answering and not self.call.finished:
                answering = asyncio.create_task(answer())

        waiter.on_wake = answer_meanwhile
        timer = asyncio.get_running_loop().call_later(QUICK_SECONDS, answer_meanwhile)
        await self.run()
        timer.cancel()
        waiter.on_wake = None
        await (answering or answer())

    async def run(self) -> None:
        try:
            if outcome := await self._send_unless_interrupted():
                finish(self._memory, self.tracked, outcome)
        except NotSent as error:
            self._end_unsent(self.unsent_outcome(error))
        except Exception as error:
            log.exception("Call %s met a fault in the gateway", self.call.id)
            detail = Message("gate.fault", error=repr(error))
            self._end_unsent(Outcome("refuse", "gateway_error", detail))
            finish(self._memory, self.tracked, unanswered(self.call, "cut", detail))
        finally:
            self.turn.release()

    async def _send_unless_interrupted(self) -> Outcome | None:
        with self.tracked.interruptible():
            while self.call.state == "queued":
                await self._wait_and_start()
            if self.call.state == "running":
                return await self.send(self.tracked.params)
        return None

    async def _wait_and_start(self) -> None:
        """It starts only while its agent waits. Rules that tighten meanwhile end it, through `sweep`."""
        self.turn.release()
        while not self.tracked.attended:
            await self.tracked.changed.wait()
        await self.next_turn().connect()
        if self.tracked.attended and self.call.state == "queued":
            if self.judge_again()[1].effect != "read":
                raise NotSent(Message("gate.no_longer_a_read"))
            self._move_unless_refused(
                move(self.call, "start", self._memory.now(), start_seq=self._memory.seq)
            )

    def _move_unless_refused(self, moved: Call) -> bool:
        memory = self._memory
        if reason := refusal(memory, self.call):
            moved = refused(moved if moved.paused else self.call, reason, memory.now())
        memory.save(self.tracked, moved)
        return not reason

    def _end_unsent(self, outcome: Outcome) -> None:
        self._memory.save(self.tracked, unsent(self.call, outcome, self._memory.now()))

    def time_out(self, why: Message) -> None:
        finish(self._memory, self.tracked, unanswered(self.call, "timeout", why))

    async def pause(self) -> bool:
        is_running = self.call.state == "running"
        return is_running and self._move_unless_refused(
            move(self.call, "pause", self._memory.now(), "input_required")
        )

    async def allow_reply(self) -> bool:
        if self.call.paused:
            return self._move_unless_refused(move(self.call, "reply", self._memory.now()))
        return self.call.state == "running" and not refusal(self._memory, self.call)


def refusal(memory: Memory, call: Call) -> str | None:
    """By the rules that memory knows, which are all that bear on a read."""
    return decide(memory.rules.facts(call, memory.agent_state(call.agent))).refusal


def finish(memory: Memory, tracked: TrackedCall, outcome: Outcome) -> None:
    if tracked.call.state == "running":
        memory.save(tracked, outcome.applied_to(tracked.call, memory.now()), outcome.answer)


def sweep(memory: Memory) -> None:
    """After a rule has tightened, end what it forbids among the things that only memory knows."""
    for tracked in memory:
        call, question = tracked.call, tracked.question
        if call.finished or not (reason := refusal(memory, call)):
            continue
        if call.idle and not call.mutating:
            memory.save(tracked, refused(call, reason, memory.now()))
        if question and question.from_legacy:  # It keeps its turn until it is answered.
            question.answer(CANNOT_REPLY)


class Relay(Sender, Pending):
    """A request for a prompt, a resource or a completion. It takes a turn as a read does, unrecorded."""

    def __init__(self, agent: str, connection: Connection, may_read: Callable[[], bool]) -> None:
        Pending.__init__(self)
        Sender.__init__(self, self, agent, Turn(connection))
        self.connection, self._may_read = connection, may_read
        self.outcome: Reply | RpcError | None = None
        self._scope = anyio.move_on_after(connection.config.limits.call_seconds)
        self._failure = Message("gate.longest_time")

    def give_up(self, why: Message) -> None:
        """Cancel it, at its server too."""
        self._failure = why
        self._scope.cancel()

    async def run(self, method: str, params: Json) -> None:
        try:
            with self._scope, self.turn:
                await self.turn.connect()
                reply = await self.converse(method, params, self.connection.silence_seconds)
                if question_in(reply):
                    raise Lost(UNANSWERED)
                self.outcome = reply
        except (NotSent, Lost) as error:
            self._failure = error.message
        finally:
            text = f"No answer from {self.connection.name}. {render(self._failure)}"
            self.outcome = self.outcome or RpcError(wire.INTERNAL_ERROR, text)
            self.wake()

    def check(self) -> None:
        if not self._may_read():
            raise NotSent(Message("gate.ended_before_leaving"))

    def time_out(self, why: Message) -> None:
        self.give_up(why)

    async def pause(self) -> bool:
        return True

    async def allow_reply(self) -> bool:
        return self._may_read()
