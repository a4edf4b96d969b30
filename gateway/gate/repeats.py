"""Rule 5: which earlier call a request repeats, if any."""

import json

import anyio

from ..core.calls import Call
from ..journal.engine import JournalError
from ..journal.transaction import Transaction
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..upstream.connection import Connection
from .context import Context
from .inspecting import has_made_one
from .tracking import TrackedCall
from .waiters import Waiter

# A client that times out hangs up and repeats at once, on two sockets, so the repeat may be seen first.
# A mutation whose twin is still waited for gives the hang-up a moment: the longer one if that wait is old
# enough to have timed out.
SHORTEST_TIMEOUT_SECONDS = 0.2
HANG_UP_SECONDS, QUICK_HANG_UP_SECONDS = 0.1, 0.01
# From a closed socket to `Waiter.gone`, however long each pass of a busy event loop takes.
HANG_UP_PASSES = 5


class Repeats:
    def __init__(self, context: Context, last_arrivals: dict[str, float]) -> None:
        self._context = context
        self._last_arrivals = last_arrivals
        """By connection id: when its last mutation came."""
        self._last_changes: dict[str, int] = {}
        """By connection id: the last event at which a mutation began or ended there."""
        context.tracker.on_move.append(self._follow)

    def _follow(self, tracked: TrackedCall, before: Call) -> None:
        call = tracked.call
        if call.mutating and before.state == "new" and call.state != "refused":
            self._last_arrivals[call.connection_id] = call.created_at
        if call.mutating and "running" in (before.state, call.state):
            self._last_changes[call.connection_id] = self._context.mirror.seq

    async def look_back(self, call: Call, connection: Connection) -> Call:
        """A mutation, cleared to go past the identical call in doubt if enough is known of that one.

        The transaction that starts it only compares ids, so a finding that comes after this look, and that
        the agent should hear first, lets nothing through.
        """
        context = self._context
        if not call.mutating or call.fingerprint not in context.journal.doubted:
            return call

        def look_up(tx: Transaction) -> tuple[Call | None, list[Call]]:
            earlier = tx.in_doubt(call)
            here = earlier and earlier._replace(machine_id=call.machine_id)
            return earlier, tx.reads_since(here, call.agent) if here else []

        await context.batch.flush()
        try:
            # A transaction also brings other machines' findings into memory, for `find`.
            earlier, reads = await context.journal.write(look_up, durable=False)
        except JournalError:
            return call
        if not earlier:
            return call
        found = connection.classify(call.upstream_tool, json.loads(call.arguments or "{}"))
        grant = context.rules.grant(call.agent)
        if not connection.reads_for(grant) and not found.never_held:
            call = call._replace(held_if_doubted=True)
        named = [read for read in found.inspect_with if connection.offers(read.tool, grant)]
        has_looked = has_made_one(named, reads)
        if found.never_held and not connection.reads_for(grant):  # Nothing but time can tell it from a retry.
            has_looked = call.created_at - (earlier.finished_at or 0) > context.limits.repeat_seconds
        return call._replace(past_doubt=earlier.id) if _is_settled(earlier, call, has_looked) else call

    async def wait_for_hang_ups(self, call: Call) -> None:
        """Let a hang-up or a cancel of the same call, which may be on its way, arrive first."""
        own = [each for each in self._context.tracker.identical_to(call) if each.call.agent == call.agent]
        waits = [elapsed() - waiter.since for each in own for waiter in each.waiters]
        if waits and call.mutating:
            timed_out = max(waits) > SHORTEST_TIMEOUT_SECONDS
            await anyio.sleep(HANG_UP_SECONDS if timed_out else QUICK_HANG_UP_SECONDS)
            for _ in range(HANG_UP_PASSES):
                await anyio.lowlevel.checkpoint()
        for each in own:
            if each.cancelling:
                await each.cancelling.wait()

    def find(self, call: Call, params: Json, waiter: Waiter) -> TrackedCall | None:
        """A request that is already given up was overtaken by its own repeat, and joins that."""
        free = [
            each
            for each in self._context.tracker.identical_to(call)
            if each.call.agent == call.agent
            and (waiter.gone or not each.attended)
            and self._is_joinable(each)
        ]
        if "requestState" in params or "inputResponses" in params:
            for each in free:
                if each.take_reply(params):
                    return each
        if "requestState" in params:  # The reply itself may be a repeat, after a broken stream.
            free = [each for each in free if not each.question]
        return next(iter(free), None)

    def _is_joinable(self, tracked: TrackedCall) -> bool:
        return tracked.call.joinable and not self.has_expired(tracked) and not self._is_overtaken(tracked)

    def has_expired(self, tracked: TrackedCall) -> bool:
        if not tracked.call.finished or tracked.call.is_owed:
            return False
        return elapsed() - tracked.idle_since > self._context.limits.repeat_seconds

    def _is_overtaken(self, tracked: TrackedCall) -> bool:
        """Whether it is a read whose answer may date from before a change."""
        call = tracked.call
        if call.mutating or call.state != "running" or call.paused:
            return False
        return self._last_changes.get(call.connection_id, 0) > call.start_seq

    def is_outdated(self, call: Call) -> bool:
        """Whether the repeat of a finished mutation is more likely a new wish than a retry."""
        if call.paid or call.finished_at is None:
            return False
        return self._last_arrivals.get(call.connection_id, 0) > call.finished_at

    def twin_of(self, call: Call) -> str | None:
        """An identical mutation that is still unfinished."""
        identical = self._context.tracker.identical_to(call) if call.mutating else []
        return next((each.call.id for each in identical if not each.call.finished), None)


def _is_settled(earlier: Call, repeat: Call, has_looked: bool) -> bool:
    is_own = (earlier.agent, earlier.machine_id) == (repeat.agent, repeat.machine_id)
    if earlier.blocks or (is_own and earlier.is_owed):
        return False
    if earlier.inspection:
        return True
    if earlier.state == "failed" and (seen := earlier.seen) and seen.verdict == "unchanged":
        return True
    return not repeat.held_if_doubted and (has_looked or (is_own and bool(earlier.late_success)))
