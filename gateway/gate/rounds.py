"""A running call at its server: one request, and one more for each question that the server answers with."""

from contextlib import AbstractContextManager, suppress

import anyio

from ..core.calls import Call, Outcome, unanswered
from ..core.message import Message
from ..protocol import wire
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..upstream.link import Declined, Link, Lost, NotSent, Reply
from . import sending, transitions
from .context import Context
from .listener import AgentListener
from .outcomes import masked, outcome_of
from .tracking import TrackedCall
from .turns import Turn
from .waiters import Question

# A server that asks for one round after another is in a loop.
MOST_ROUNDS = 32


class Rounds:
    def __init__(
        self, context: Context, tracked: TrackedCall, turn: Turn, params: Json, checked_at: float
    ) -> None:
        """`checked_at` is when the transaction that marked it running was asked for."""
        self._context, self._stores = context, context.stores
        self._tracked, self._turn, self._connection = tracked, turn, turn.connection
        self._params, self._arguments = params, wire.member(params, "arguments")
        self._checked_at = checked_at

    @property
    def _call(self) -> Call:
        return self._tracked.call

    async def run(self, link: Link) -> Outcome:
        """Send the call, then the client's reply to each question that the server answers with."""
        ends = elapsed() + self._context.limits.call_seconds
        outcome = await self._send_round(link, self._params, ends)
        params = {key: value for key, value in self._params.items() if key != "inputResponses"}
        for _ in range(MOST_ROUNDS - 1):
            if outcome.event != "pause":
                return outcome
            if not (next_round := await self._ask_client(link, ends)):
                break
            link, reply = next_round
            outcome = await self._send_round(link, params | reply, ends)
            if outcome.event == "not_sent":  # An earlier round did reach the server.
                outcome = outcome._replace(event="fail", reason="input_required")
        if outcome.event == "pause":
            return Outcome("fail", "input_required", Message("gate.question_unanswered"))
        return outcome

    async def _send_round(self, link: Link, params: Json, ends: float) -> Outcome:
        call, scrub = self._call, self._context.scrub
        listener = self._listener(link, ends)
        outcome = unanswered(call, "timeout", Message("gate.never_answered"))
        try:
            with self._listening(ends):
                reply = await sending.send_call(self._turn, link, call, params, listener)
                outcome = self._understand(reply, link)
        except NotSent as error:
            outcome = Outcome("not_sent", "not_sent", error.message.edited(scrub))
        except Lost as error:
            outcome = unanswered(call, error.cause, error.message.edited(scrub))
        except Declined as error:
            outcome = Outcome("decline", error.reason, error.message)
        finally:
            listener.close()
        if outcome.event == "not_sent" and call.restorable and self._connection.editor.is_closed:
            outcome = outcome._replace(keeps_point=True, detail=Message("restore.editor_vanished"))
        if listener.timed_out:
            await self._time_out(listener.timed_out)
        return outcome

    def _listening(self, ends: float) -> AbstractContextManager[object]:
        """A read is dropped once it has ended. A mutation is still listened for: a late answer helps."""
        if self._call.mutating:
            return anyio.move_on_after(ends - elapsed() + self._context.limits.call_seconds)
        return self._tracked.interruptible()

    def _listener(self, link: Link, ends: float) -> AgentListener:
        def on_deadline(why: Message) -> None:
            self._context.tasks.spawn(self._time_out, why)
            self._connection.check_alive(link)

        call, limits = self._call, self._context.limits
        silence = self._connection.classify(call.upstream_tool, self._arguments).timeout_seconds
        listener = AgentListener(
            self._tracked, call.agent, silence, ends, limits.input_seconds, on_deadline, self._allow_reply
        )
        if call.mutating and self._context.journal.shared:
            listener.send_by = self._checked_at + limits.lease_seconds / 2
        return listener

    def _understand(self, reply: Reply, link: Link) -> Outcome:
        call, connector = self._call, self._connection.policy.connector
        outcome = outcome_of(call, self._arguments, reply, connector, link.version == wire.MODERN)
        if outcome.event not in ("succeed", "pause"):
            reply = masked(reply, self._context.scrub)
            outcome = outcome_of(call, self._arguments, reply, connector, link.version == wire.MODERN)
        if outcome.event == "succeed" and not call.mutating and self._connection.settings.trust_annotations:
            connector.observe(call.upstream_tool, self._arguments, reply.message["result"])
        sending.note_presence(
            self._connection, call.upstream_tool, self._arguments, reply, outcome.event != "succeed"
        )
        self._tracked.reply = reply
        return outcome

    async def _time_out(self, why: Message) -> None:
        """The turn is freed only once the lock is in the journal, so that no queued change slips through."""
        with self._turn.lent_if_slow():
            await self._stores.finish(self._tracked, unanswered(self._call, "timeout", why))
        self._turn.release()

    async def _ask_client(self, link: Link, ends: float) -> tuple[Link, Json] | None:
        """Pause for the reply to a server's question, and return it with the link that may carry it."""
        tracked = self._tracked
        result = wire.member(tracked.reply and tracked.reply.message, "result")
        question = Question(result, out_of_era=link.version != wire.MODERN)
        self._turn.release()
        await self._stores.apply_until_committed(tracked, transitions.pause)
        if tracked.call.finished:
            return None
        next_round = None
        with tracked.interruptible(), suppress(NotSent):
            reply = await tracked.ask(question, self._context.limits.input_seconds)
            if reply is not None and "error" not in reply:
                await self._turn.take()
                next_round = await self._connection.wait_for_link(), reply
        if not next_round or next_round[0].destination != link.destination or elapsed() > ends:
            return None
        return next_round if await self._allow_reply() else None

    async def _allow_reply(self) -> bool:
        self._checked_at = elapsed()
        return bool(await self._stores.apply_or_hold_back(self._tracked, transitions.allow_reply))
