"""The one list of steps that takes a call from its arrival to its outcome. See `Steps.run`."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial

from ..core.calls import Call, Outcome, unanswered
from ..core.message import Message
from ..protocol import wire
from ..system.clock import elapsed
from ..upstream.connection import Connection
from ..upstream.link import Declined, NotSent
from . import previews, transitions
from .context import Context
from .open_project import can_ask, open_just_now
from .preparing import Preparer, Ready
from .rounds import Rounds
from .tracking import TrackedCall
from .transitions import Prepared
from .turns import Turn

log = logging.getLogger(__name__)

# A larger answer that nobody waits for is read back from the journal, not kept in memory.
KEPT_ANSWER_BYTES = 256 * 1024


class Steps:
    """Runs in a task of the gateway's, so an agent that hangs up aborts nothing."""

    def __init__(
        self, context: Context, preparer: Preparer, tracked: TrackedCall, connection: Connection
    ) -> None:
        self._context, self._stores = context, context.stores
        self._preparer, self._tracked = preparer, tracked
        self._arguments = wire.member(tracked.params, "arguments")
        self._turn = Turn(connection, self._call.mutating)
        self._prepared_under = context.rules

    @property
    def _call(self) -> Call:
        return self._tracked.call

    @property
    def _connection(self) -> Connection:
        return self._turn.connection

    async def run(self) -> None:
        """A call with nothing to wait for is recorded by the same transaction that marks it running."""
        try:
            if self._call.state == "new" and not self._can_leave_at_once():
                await self._record()
            while await self._wait_for_approval_and_agent():
                with self._next_turn():
                    ready = await self._take_turn_and_prepare()
                    checked_at = elapsed()
                    if ready and await self._check_and_mark_running(ready):
                        outcome = await self._send(ready, checked_at)
                        await self._record_outcome(outcome, ready)
                # After a commit in doubt the journal may have it as running, and offer its point.
                if (
                    ready
                    and ready.has_point
                    and not self._call.has_left
                    and not self._tracked.stalled
                    and not (self._call.finished and self._call.restorable)
                ):
                    await self._preparer.points.drop(self._call.id)
        except Exception as error:
            log.exception("Call %s met a fault in the gateway", self._call.id)
            await self._end_after_fault(Message("gate.fault", error=repr(error)))
        finally:
            self._turn.release()

    # Record

    def _can_leave_at_once(self) -> bool:
        link = self._connection.ready_link()
        if not link or not self._is_wanted() or self._call.needs_approval:
            return False
        return not self._preparer.has_work(self._call, self._connection, link) and self._turn.take_if_free()

    async def _record(self) -> None:
        """A call that will be held is queued first if its card can show a diff or what is open."""
        preview, open_project = None, self._call.open_project
        make_preview = self._previewer()
        is_asked_about = self._call.mutating and self._call.needs_approval and can_ask(self._connection)
        if make_preview or is_asked_about:
            is_to_hold = await self._stores.apply_or_hold_back(self._tracked, transitions.queue_for_preview)
            if not is_to_hold or self._call.finished:
                return
            try:
                with self._tracked.interruptible():
                    open_project = await open_just_now(self._connection)
                    preview = await make_preview() if make_preview else None
            except Declined as error:
                await self._end_unsent(error)
        await self._stores.apply_or_hold_back(self._tracked, transitions.admit, preview, open_project)

    def _previewer(self) -> Callable[[], Awaitable[str | None]] | None:
        context, link = self._context, self._connection.ready_link()
        if not self._call.mutating:
            return None
        if link and link.checks_calls:
            return partial(link.preview, self._call.upstream_tool, self._arguments)
        survey = previews.survey_to_preview(context, self._connection, self._call, self._arguments)
        return partial(previews.diff_of, context, self._turn, survey, self._arguments) if survey else None

    # Wait for approval

    def _is_wanted(self) -> bool:
        tracked = self._tracked
        if tracked.call.state not in ("new", "queued"):
            return False
        if tracked.call.mutating and self._context.draining:
            return False
        return tracked.attended and not tracked.stalled

    async def _wait_for_approval_and_agent(self) -> bool:
        """False once the call has ended."""
        while not self._call.finished and not self._is_wanted():
            await self._tracked.changed.wait()
        return not self._call.finished

    # Take the turn, and prepare

    def _next_turn(self) -> Turn:
        """While the call waited, a reload may have given its connection's name to another."""
        connection = self._context.upstreams.connections.get(self._call.connection, self._connection)
        if connection is not self._connection:
            self._turn = Turn(connection, self._call.mutating)
        return self._turn

    async def _take_turn_and_prepare(self) -> Ready | None:
        """`None` if the call has ended, or must wait again."""
        try:
            # A call that is still new leaves at once, so nothing can interrupt it.
            with nullcontext() if self._call.state == "new" else self._tracked.interruptible():
                await self._turn.take()
                if self._is_wanted():
                    self._prepared_under = self._context.rules
                    link = self._connection.ready_link() or await self._connection.wait_for_link()
                    return await self._preparer.prepare(self._turn, link, self._call, self._tracked.params)
        except (NotSent, Declined) as error:
            await self._end_unsent(error)
        return None

    async def _end_unsent(self, error: NotSent | Declined) -> None:
        detail = error.message.edited(self._context.scrub)
        if isinstance(error, Declined):
            outcome = Outcome("refuse", error.reason, detail)
        else:
            outcome = Outcome("not_sent", "not_sent", detail)
        self._turn.release()
        outcome = outcome._replace(open_project=self._connection.open_project)
        await self._stores.apply_or_hold_back(self._tracked, transitions.end_unsent, outcome)

    # Check, and mark running

    async def _check_and_mark_running(self, ready: Ready) -> bool:
        if not self._is_wanted():
            return False
        self._tracked.starting = True
        try:
            with self._turn.lent_if_slow():
                return bool(
                    await self._stores.apply_or_hold_back(
                        self._tracked, transitions.start, self._as_it_stands(ready)
                    )
                )
        except NotSent as error:
            await self._end_unsent(error)
            return False
        finally:
            self._tracked.starting = False

    def _as_it_stands(self, ready: Ready) -> Prepared:
        """The call's tool and rules may have changed while it waited."""
        prepared = Prepared(
            rules=self._prepared_under,
            destination=ready.link.destination,
            survey=ready.survey and (ready.survey.snapshot, ready.survey.evidence),
            has_point=ready.has_point,
            no_way_back=ready.no_way_back,
            open_project=ready.open_project,
        )
        if self._call.restores:
            return prepared
        tool = self._connection.catalog.tools.get(self._call.upstream_tool)
        if tool is None or not tool.listed:
            raise NotSent(Message("gate.tool_gone"))
        found = self._connection.classify(tool.upstream_name, self._arguments)
        if found.effect != "read" and not self._call.mutating:
            raise NotSent(Message("gate.no_longer_a_read"))
        return prepared._replace(classification=found, tool_digest=tool.digest)

    # Send

    async def _send(self, ready: Ready, checked_at: float) -> Outcome:
        tracked = self._tracked
        await self._turn.take()  # It may have been lent.
        outcome = await Rounds(self._context, tracked, self._turn, ready.params, checked_at).run(ready.link)
        if ready.way and tracked.reply:
            result = wire.member(tracked.reply.message, "result")
            outcome = ready.way.keeper.conclude(ready.way.target, result, outcome)
            if outcome.event == "succeed":
                return outcome._replace(undoes=ready.way.undone())
        return outcome

    # Record

    async def _record_outcome(self, outcome: Outcome, ready: Ready) -> None:
        """The outcome is recorded first, and the agent's answer waits for the survey that follows it."""
        tracked = self._tracked
        tracked.surveying = ready.survey is not None and not tracked.call.finished
        try:
            with self._turn.lent_if_slow():
                await self._stores.finish(tracked, outcome)
            if ready.survey and tracked.call.survey_due and tracked.call.state != "unknown":
                await self._turn.take()
                await self._preparer.surveyor.after(self._turn, ready.link, tracked, ready.survey)
        finally:
            tracked.surveying = False
            tracked.wake()
        is_large = len(outcome.answer or b"") > KEPT_ANSWER_BYTES
        if is_large and not tracked.attended and not self._context.journal.error:
            tracked.reply = None

    async def _end_after_fault(self, detail: Message) -> None:
        """If this fails too, the gateway stops, and its next start settles the call."""
        refusal = Outcome("refuse", "gateway_error", detail)
        if self._call.state == "new":
            self._stores.end_new(self._tracked, refusal)
        elif self._call.state == "running":
            await self._stores.finish(self._tracked, unanswered(self._call, "cut", detail))
        elif not self._call.finished:
            await self._stores.apply_until_committed(self._tracked, transitions.end_unsent, refusal)
