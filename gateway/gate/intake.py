"""An agent's request comes to the gate: it is refused, joins an earlier call, or becomes a new one."""

import hashlib
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import anyio

from ..core.calls import BYTES_PER_TOKEN, Call, Outcome
from ..core.classify import Classification
from ..core.message import Message
from ..core.rules import decide
from ..journal.engine import JournalError
from ..journal.transaction import Transaction
from ..journal.writer import Journal
from ..protocol import wire
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..system.ids import new_id
from ..upstream.catalog import Tool
from ..upstream.client_features import ADDED_ARGUMENTS
from ..upstream.connection import Connection
from ..upstream.link import NotSent
from ..upstream.registry import Upstreams
from .inspections import has_made_one
from .memory import Memory, TrackedCall
from .transitions import unsent
from .waiters import Waiter
from .watchers import Watcher

# A client that times out hangs up and repeats at once, on two sockets, so the repeat may be seen first.
# A mutation whose twin is still waited for gives the hang-up a moment: the longer one if that wait is old
# enough to have timed out.
SHORTEST_TIMEOUT_SECONDS = 0.2
HANG_UP_SECONDS, QUICK_HANG_UP_SECONDS = 0.1, 0.01
# From a closed socket to `Waiter.gone`, however long each pass of a busy event loop takes.
HANG_UP_PASSES = 5


class Request(NamedTuple):
    """An agent's `tools/call`. `params` is what goes to the server, but for the tool's name."""

    agent: str
    mode: str
    name: str
    arguments: Json
    params: Json


class Intake:
    def __init__(
        self, journal: Journal, memory: Memory, upstreams: Upstreams, watchers: Sequence[Watcher]
    ) -> None:
        self._journal, self._memory, self._upstreams, self._watchers = journal, memory, upstreams, watchers

    async def route(self, request: Request, waiter: Waiter) -> tuple[TrackedCall, Connection | None]:
        """The call that the request is to wait for, with its connection if it is new and must be run.

        Another machine may just have lifted the lock, so rules 6 and 7 are left to a transaction.
        """
        memory = self._memory
        tool = self._upstreams.tools.get(request.name) or await self._find_unlisted(request)
        if isinstance(tool, TrackedCall):
            return tool, None
        connection = self._upstreams.connections[tool.connection]
        request = _without_added_argument(request, tool)
        found = connection.classify(tool.upstream_name, request.arguments)
        call = self._describe(request, tool, connection, found)
        if call.mutating and call.fingerprint in self._journal.doubted:
            call = await self._look_back(call, connection, found)
        earlier = None
        if memory.identical_to(call):
            await self._wait_for_hang_ups(call)
            earlier = self._repeated(call, request.params, waiter)
        facts = memory.rules.facts(call, memory.agent_state(call.agent))
        verdict = decide(facts._replace(repeats=True) if earlier else facts)
        if verdict.action == "refuse":
            return self._ended(call, Outcome("refuse", verdict.reason)), None
        if verdict.action == "join" and earlier:
            waiter.replayed, waiter.outdated = earlier.call.finished, self._is_outdated(earlier.call)
            return earlier, None
        if "requestState" in request.params:
            message = "This requestState belongs to no call that is waiting for a reply. Nothing was sent."
            raise wire.RpcError(wire.INVALID_PARAMS, message)
        if refusal := self._past_a_limit(call):
            return self._ended(call, refusal), None
        for other in memory.identical_to(call) if call.mutating else ():
            if not other.call.finished and not call.twin:
                call = call.changed(twin=other.call.id)
        tracked = memory.add(call, request.params)
        tracked.found = found
        return tracked, connection

    def _past_a_limit(self, call: Call) -> Outcome | None:
        memory, limits = self._memory, self._memory.limits
        if memory.draining:
            return Outcome("refuse", "shutting_down")
        if memory.unfinished[call.agent] >= limits.open_calls:
            return Outcome("refuse", "too_many_calls", Message("gate.open_calls", most=limits.open_calls))
        if memory.unfinished_bytes[call.agent] + len(call.arguments or "") > limits.open_bytes:
            return Outcome("refuse", "too_many_calls", Message("gate.open_bytes", most=limits.open_bytes))
        return None

    async def _find_unlisted(self, request: Request) -> Tool | TrackedCall:
        """A name that is not listed may belong to a server that has not been heard from yet."""
        memory, upstreams = self._memory, self._upstreams
        owner = upstreams.likely_owner(request.name)
        call = self._new_call(request, owner, request.name)
        facts = memory.rules.facts(call, memory.agent_state(call.agent))
        reason = decide(facts._replace(mutating=False)).refusal
        if owner and not reason:
            try:
                await owner.wait_for_link()
            except NotSent as error:
                return self._ended(call, Outcome("not_sent", "not_sent", error.message))
            if request.name not in upstreams.tools:
                await upstreams.settle(memory.rules.grant(request.agent).connections)
            if tool := upstreams.tools.get(request.name):
                return tool
        return self._ended(call, Outcome("refuse", reason or "no_access"))

    def _ended(self, call: Call, outcome: Outcome) -> TrackedCall:
        """A call that is over before it began."""
        tracked = self._memory.add(call, {})
        self._memory.save(tracked, unsent(call, outcome, self._memory.now()))
        return tracked

    # What the call is

    def _new_call(self, request: Request, connection: Connection | None, tool: str, **known: Any) -> Call:
        connection_id = connection.id if connection else ""
        content = wire.canonical([connection_id, tool, request.arguments])
        arguments = wire.encode(request.arguments).decode()
        return Call(
            id=new_id(time.time()),
            agent=request.agent,
            connection=connection.name if connection else "",
            connection_id=connection_id,
            tool=request.name,
            upstream_tool=tool,
            machine=self._memory.machine.name,
            machine_id=self._memory.machine.id,
            fingerprint=hashlib.sha256(content).hexdigest()[:32],
            asked_mode=request.mode,
            created_at=self._memory.now(),
            arguments=arguments,
            tokens=(len(request.name) + len(arguments)) // BYTES_PER_TOKEN,
            **known,
        )

    def _describe(self, request: Request, tool: Tool, connection: Connection, found: Classification) -> Call:
        call = self._new_call(
            request,
            connection,
            tool.upstream_name,
            effect=found.effect,
            locks=found.locks,
            operation=found.operation,
            why=found.why,
            source=found.source,
            tool_digest=tool.digest,
            destination=connection.destination,
            open_project=connection.open_project,
        )
        if not call.mutating:
            return call
        tools, watched = connection.catalog.tools, dict[str, Any]()
        for watcher in self._watchers:
            watched |= watcher.describe(call, connection, found, request.arguments)
        return call.changed(
            confirm=found.confirm,
            confirm_risky=found.confirm_risky,
            marks=found.marks,
            harmless=found.harmless,
            script_argument=found.script_argument,
            paid=found.paid,
            held_if_doubted=found.paid and not found.never_held,
            resends=found.resends,
            inspect_with=tuple(
                read.spelt(tools[read.tool].name) for read in found.inspect_with if read.tool in tools
            ),
            **watched,
        )

    # Which earlier call it repeats

    async def _wait_for_hang_ups(self, call: Call) -> None:
        """Let a hang-up or a cancel of the same call, which may be on its way, arrive first."""
        own = [each for each in self._memory.identical_to(call) if each.call.agent == call.agent]
        waits = [elapsed() - waiter.since for each in own for waiter in each.waiters]
        if waits and call.mutating:
            timed_out = max(waits) > SHORTEST_TIMEOUT_SECONDS
            await anyio.sleep(HANG_UP_SECONDS if timed_out else QUICK_HANG_UP_SECONDS)
            for _ in range(HANG_UP_PASSES):
                await anyio.lowlevel.checkpoint()
        for each in own:
            if each.cancelling:
                await each.cancelling.wait()

    def _repeated(self, call: Call, params: Json, waiter: Waiter) -> TrackedCall | None:
        """Rule 5. A request that is already given up was overtaken by its own repeat, and joins that."""
        free = [
            each
            for each in self._memory.identical_to(call)
            if each.call.agent == call.agent and (waiter.gone or not each.attended)
            if each.call.joinable and not self._memory.has_expired(each) and not self._is_overtaken(each.call)
        ]
        if "requestState" in params or "inputResponses" in params:
            for each in free:
                if each.take_reply(params):
                    return each
        if "requestState" in params:  # The reply itself may be a repeat, after a broken stream.
            free = [each for each in free if not each.question]
        return next(iter(free), None)

    def _is_overtaken(self, call: Call) -> bool:
        """Whether it is a read whose answer may date from before a change."""
        if call.mutating or call.state != "running" or call.paused:
            return False
        return self._memory.last_changes.get(call.connection_id, 0) > call.start_seq

    def _is_outdated(self, call: Call) -> bool:
        """Whether the repeat of a finished mutation is more likely a new wish than a retry."""
        if call.paid or call.finished_at is None:
            return False
        return self._memory.last_arrivals.get(call.connection_id, 0) > call.finished_at

    async def _look_back(self, call: Call, connection: Connection, found: Classification) -> Call:
        """A mutation, cleared to go past the identical call in doubt if enough is known of that one.

        The transaction that starts it only compares ids, so a finding that comes after this look, and that
        the agent should hear first, lets nothing through.
        """

        def look_up(tx: Transaction) -> tuple[Call | None, list[Call]]:
            earlier = tx.in_doubt(call)
            here = earlier and earlier.changed(machine_id=call.machine_id)
            return earlier, tx.reads_since(here, call.agent) if here else []

        await self._memory.batch.flush()
        try:
            # A transaction also brings other machines' findings into memory, for `_repeated`.
            earlier, reads = await self._journal.write(look_up, durable=False)
        except JournalError:
            return call
        if not earlier:
            return call
        grant = self._memory.rules.grant(call.agent)
        has_looked = has_made_one(
            [each for each in found.inspect_with if connection.offers(each.tool, grant)], reads
        )
        if not connection.reads_for(grant) and found.never_held:  # Nothing but time can tell it from a retry.
            has_looked = call.created_at - (earlier.finished_at or 0) > self._memory.limits.repeat_seconds
        elif not connection.reads_for(grant):
            call = call.changed(held_if_doubted=True)
        return call.changed(past_doubt=earlier.id) if _is_settled(earlier, call, has_looked) else call


def _is_settled(earlier: Call, repeat: Call, has_looked: bool) -> bool:
    is_own = (earlier.agent, earlier.machine_id) == (repeat.agent, repeat.machine_id)
    if earlier.blocks or (is_own and earlier.is_owed):
        return False
    if earlier.inspection:
        return True
    if earlier.state == "failed" and earlier.evidence and earlier.evidence.verdict == "unchanged":
        return True
    return not repeat.held_if_doubted and (has_looked or (is_own and bool(earlier.late_success)))


def _without_added_argument(request: Request, tool: Tool) -> Request:
    """Less what a client adds to every tool's schema, which strict servers reject."""
    if request.arguments.keys().isdisjoint(ADDED_ARGUMENTS):
        return request
    added = ADDED_ARGUMENTS - wire.member(tool.definition.get("inputSchema"), "properties").keys()
    arguments = {key: value for key, value in request.arguments.items() if key not in added}
    return request._replace(arguments=arguments, params={**request.params, "arguments": arguments})
