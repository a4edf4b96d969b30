"""An agent's request comes to the gate: it is refused, joins an earlier call, or becomes a new one."""

import hashlib
import json
import time
from typing import Any, NamedTuple

from ..core.calls import Call, Outcome
from ..core.classify import Classification
from ..core.message import Message
from ..core.rules import decide
from ..protocol import wire
from ..protocol.wire import Json
from ..upstream.catalog import Tool
from ..upstream.connection import Connection
from ..upstream.link import NotSent
from .context import Context
from .ids import new_id
from .inspecting import named_reads
from .outcomes import BYTES_PER_TOKEN
from .preparing import Preparer
from .repeats import Repeats
from .restore_points import why_no_point
from .steps import Steps
from .tracking import TrackedCall
from .transitions import facts_of
from .waiters import Waiter


class Request(NamedTuple):
    """An agent's `tools/call`. `params` is what goes to the server, but for the tool's name."""

    agent: str
    mode: str
    name: str
    arguments: Json
    params: Json


class Intake:
    def __init__(self, context: Context, repeats: Repeats, preparer: Preparer) -> None:
        self._context, self._repeats, self._preparer = context, repeats, preparer

    async def route(self, request: Request, waiter: Waiter) -> TrackedCall:
        """The call that the request is to wait for. Its caller attends it before anything else runs."""
        context = self._context
        tool = context.upstreams.tools.get(request.name) or await self._find_unlisted(request)
        if isinstance(tool, TrackedCall):
            return tool
        connection = context.upstreams.connections[tool.connection]
        request = _without_geminis_argument(request, tool)
        call = self._describe(request, tool, connection)
        call = await self._repeats.look_back(call, connection)
        await self._repeats.wait_for_hang_ups(call)
        earlier = self._repeats.find(call, request.params, waiter)
        facts = facts_of(context.stores.memory, context.rules, call)
        verdict = decide(facts._replace(repeats=True) if earlier else facts)
        if verdict.action == "refuse":
            return self._ended(call, Outcome("refuse", verdict.reason))
        if verdict.action == "join" and earlier:
            waiter.replayed = earlier.call.finished
            waiter.outdated = self._repeats.is_outdated(earlier.call)
            return earlier
        if "requestState" in request.params:
            message = "This requestState belongs to no call that is waiting for a reply. Nothing was sent."
            raise wire.RpcError(wire.INVALID_PARAMS, message)
        if refusal := self._past_a_limit(call):
            return self._ended(call, refusal)
        if twin := self._repeats.twin_of(call):
            call = call._replace(twin=twin)
        return self.launch(context.tracker.add(call, request.params), connection)

    def launch(self, tracked: TrackedCall, connection: Connection) -> TrackedCall:
        self._context.tasks.spawn_light(Steps(self._context, self._preparer, tracked, connection).run)
        return tracked

    def _past_a_limit(self, call: Call) -> Outcome | None:
        limits, tracker = self._context.limits, self._context.tracker
        if self._context.draining:
            return Outcome("refuse", "shutting_down")
        if tracker.unfinished[call.agent] >= limits.open_calls:
            return Outcome("refuse", "too_many_calls", Message("gate.open_calls", most=limits.open_calls))
        if tracker.unfinished_bytes[call.agent] + len(call.arguments or "") > limits.open_bytes:
            return Outcome("refuse", "too_many_calls", Message("gate.open_bytes", most=limits.open_bytes))
        return None

    async def _find_unlisted(self, request: Request) -> Tool | TrackedCall:
        """A name that is not listed may belong to a server that has not been heard from yet."""
        context, upstreams = self._context, self._context.upstreams
        owner = upstreams.likely_owner(request.name)
        call = self._new_call(request, owner, request.name)
        facts = facts_of(context.stores.memory, context.rules, call)
        reason = decide(facts._replace(mutating=False)).refusal
        if owner and not reason:
            try:
                await owner.wait_for_link()
            except NotSent as error:
                return self._ended(call, Outcome("not_sent", "not_sent", error.message))
            if request.name not in upstreams.tools:
                await upstreams.settle(context.rules.grant(request.agent).connections)
            if tool := upstreams.tools.get(request.name):
                return tool
        return self._ended(call, Outcome("refuse", reason or "no_access"))

    def _new_call(
        self, request: Request, connection: Connection | None, upstream_tool: str, **classified: Any
    ) -> Call:
        connection_id = connection.id if connection else ""
        content = wire.canonical([connection_id, upstream_tool, request.arguments])
        arguments = wire.text(request.arguments)
        return Call(
            id=new_id(time.time()),
            agent=request.agent,
            connection=connection.name if connection else "",
            connection_id=connection_id,
            tool=request.name,
            upstream_tool=upstream_tool,
            machine=self._context.machine,
            machine_id=self._context.rules.machine_id,
            fingerprint=hashlib.sha256(content).hexdigest()[:32],
            asked_mode=request.mode,
            created_at=self._context.journal.now(),
            arguments=arguments,
            tokens=(len(request.name) + len(arguments)) // BYTES_PER_TOKEN,
            **classified,
        )

    def _describe(self, request: Request, tool: Tool, connection: Connection) -> Call:
        found = connection.classify(tool.upstream_name, request.arguments)
        no_way_back = None if found.effect == "read" else why_no_point(connection, tool.upstream_name, found)
        return self._new_call(
            request,
            connection,
            tool.upstream_name,
            effect=found.effect,
            confirm=found.confirm,
            locks=found.locks,
            confirm_risky=found.confirm_risky,
            restorable=found.effect != "read" and no_way_back is None,
            no_way_back=no_way_back,
            marks=json.dumps(found.marks) if found.marks else "[]",
            script_argument=found.script_argument,
            paid=found.paid,
            held_if_doubted=found.paid and not found.never_held,
            resends=found.resends,
            operation=found.operation,
            inspect_with=_reads_for(connection, found),
            why=found.why,
            source=found.source,
            tool_digest=tool.digest,
            destination=connection.destination,
            open_project=connection.open_project,
        )

    def _ended(self, call: Call, outcome: Outcome) -> TrackedCall:
        """A call that is over before it began."""
        tracked = self._context.tracker.add(call, {})
        self._context.stores.end_new(tracked, outcome)
        return tracked


def _without_geminis_argument(request: Request, tool: Tool) -> Request:
    """Gemini adds `wait_for_previous` to every schema, and strict servers reject it."""
    added = "wait_for_previous"
    if added not in request.arguments or added in wire.member(
        tool.definition.get("inputSchema"), "properties"
    ):
        return request
    arguments = {key: value for key, value in request.arguments.items() if key != added}
    return request._replace(arguments=arguments, params={**request.params, "arguments": arguments})


def _reads_for(connection: Connection, found: Classification) -> str:
    """The connector's reads to inspect with, by the names that agents see, as JSON."""
    if not found.inspect_with:
        return "[]"
    tools = connection.catalog.tools
    return wire.text(
        [read.spelt(tools[read.tool].name) for read in named_reads(connection, found.inspect_with)]
    )
