"""What agents, operators and the server may ask of the gate."""

import json
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import anyio

from ..config.model import Config
from ..core.calls import UNSENT, Call, Inspection, Outcome, unanswered
from ..core.connector import Connector
from ..core.message import Message
from ..errors import Conflict
from ..journal.engine import JournalError
from ..journal.records import JournalEvent
from ..journal.transaction import Transaction
from ..journal.writer import Committed, Journal
from ..upstream.connection import Connection
from ..upstream.registry import Upstreams
from . import inspections, mutation, read, recovery, restore, transitions
from .intake import Intake, Request
from .lookups import Lookups
from .memory import Machine, Memory, TrackedCall
from .mutation import Mutation
from .read import Read, Relay
from .transitions import Decision
from .waiters import Waiter
from .watchers import Watcher

T = TypeVar("T")

CLEARED_AT_ONCE = 2000
# Recovery reads every open call. With many large ones on a busy machine, a step's patience is too little.
RECOVERY_SECONDS = 40


async def open_gate(
    journal: Journal,
    upstreams: Upstreams,
    machine: Machine,
    config: Config,
    connectors: Mapping[str, Connector],
) -> "Gate":
    """Settles what the last gateway left in the journal. Nothing more happens until `Gate.start`."""
    # Another machine may commit between the recovery and the moment when the gate follows events.
    early: list[Committed] = []
    journal.on_commit, journal.on_fault = early.append, upstreams.host.tasks.fail
    journal.files.repeat_seconds = config.limits.repeat_seconds
    memory = await journal.write(
        lambda tx: recovery.remember(tx, journal, machine, config), patience=RECOVERY_SECONDS
    )
    upstreams.configure(config, connectors)
    return Gate(journal, memory, upstreams, early)


class Gate:
    def __init__(
        self, journal: Journal, memory: Memory, upstreams: Upstreams, early: list[Committed]
    ) -> None:
        self._journal, self._memory, self._upstreams, self._early = journal, memory, upstreams, early
        self._tasks = upstreams.host.tasks
        self._watchers: list[Watcher] = []
        self._intake = Intake(journal, memory, upstreams, self._watchers)
        self.lookups = Lookups(memory, journal, upstreams.host.scrub)

    # For agents

    async def submit(
        self, request: Request, waiter: Waiter, answer: Callable[[TrackedCall], Coroutine[Any, Any, None]]
    ) -> None:
        """`answer` is given the call that `waiter` now waits for, and ends that wait with `leave`."""
        tracked, connection = await self._intake.route(request, waiter)
        tracked.add_waiter(waiter)
        if connection and tracked.call.mutating:
            self._launch(tracked, connection)
        elif connection:
            reading = Read(self._memory, self._upstreams, tracked, connection)
            if reading.start_or_queue():
                await reading.run_for(waiter, partial(answer, tracked))
                return
            self._tasks.spawn(reading.run)
        if waiter.cancelled:
            await self.cancel(tracked.call.id)
        await answer(tracked)

    def _launch(self, tracked: TrackedCall, connection: Connection) -> None:
        life = Mutation(self._journal, self._memory, self._upstreams, self._watchers, tracked, connection)
        self._tasks.spawn(life.run)

    def wait(self, call: Call, waiter: Waiter) -> TrackedCall | None:
        """Wait again for a call. `None` if it is under way on another machine."""
        tracked = self._memory.get(call.id)
        if tracked is None and call.finished:
            tracked = TrackedCall(call, {})
        if tracked:
            tracked.add_waiter(waiter)
        return tracked

    def leave(self, tracked: TrackedCall, waiter: Waiter, delivered: Call | None) -> None:
        """A request has ended. `delivered` is the finished call as its agent was given it, if it was."""
        tracked.remove_waiter(waiter)
        if delivered and delivered.version == tracked.call.version:
            if delivered.untold or delivered.joinable:
                tracked.call = delivered.changed(delivered=True, untold=False)
                self.mark_told(tracked.call)
            self._memory.forget(tracked)

    def mark_told(self, call: Call) -> None:
        self._memory.mark_told(call)

    def undeliver(self, call: Call) -> None:
        """The agent's cancel crossed the answer, which its client will drop: a repeat must get it."""
        call = call.changed(delivered=False)
        if call.joinable and not self._memory.get(call.id):
            self._memory.take_up(call)
            self._memory.batch.mark_delivered(call)

    async def cancel(self, call_id: str) -> None:
        """The agent has cancelled its request. That ends a call not yet sent, if nobody else waits for it."""
        tracked = self._memory.get(call_id)
        if not tracked or tracked.attended or tracked.cancelling:
            return
        tracked.cancelling = settled = anyio.Event()
        try:
            await tracked.until_recorded()
            if tracked.call.state in UNSENT:
                await self._end_unsent(tracked, Outcome("cancel", "client_cancelled"))
        finally:
            tracked.cancelling = None
            settled.set()

    async def _end_unsent(self, tracked: TrackedCall, outcome: Outcome) -> bool:
        """False if the journal is out. It then takes the step when it is back."""
        if tracked.call.mutating:
            return await mutation.record(
                self._journal, self._memory, tracked, transitions.end_unsent, outcome
            )
        self._memory.save(tracked, transitions.unsent(tracked.call, outcome, self._memory.now()))
        return True

    def relay(self, agent: str, connection: Connection, may_read: Callable[[], bool]) -> Relay:
        """A request for a prompt, a resource or a completion, for its caller to run."""
        return Relay(agent, connection, may_read)

    async def record_done(self, call: Call, diff: str) -> None:
        """A row for a client's own tool."""
        self._memory.batch.keep_order()
        await self._journal.write_until_committed(
            lambda tx: transitions.record_done(tx, call, diff), False, [call.id]
        )

    async def inspect_as_agent(
        self, call: Call, inspection: Inspection, mode: str
    ) -> inspections.Objection | None:
        """Record an agent's finding, or return why it is refused."""
        memory, connection = self._memory, self._upstreams.with_id(call.connection_id)
        has_read = False
        if connection and call.state == "unknown" and not call.inspection and memory.is_own(call):
            reads = await self.lookups.look_up(lambda records: records.reads_since(call, inspection.by))
            has_read = inspections.has_read(connection, call, reads)
        for watcher in self._watchers if has_read else ():
            await watcher.look_again(call)
        return await self._journal.write(
            lambda tx: inspections.inspect_as_agent(tx, memory.rules, call.id, inspection, mode, has_read)
        )

    # For operators

    async def approve(self, call_id: str, by: str, version: int | None = None) -> Call:
        tracked = self._memory.get(call_id)
        connection = tracked and self._upstreams.connections.get(tracked.call.connection)
        if tracked and connection and not tracked.call.destination:
            await connection.wait_for_destination()
        decision = Decision("approved", by, version, agent_left=bool(tracked and tracked.has_agent_left))
        return await self._write(lambda tx: transitions.answer(tx, call_id, decision))

    async def refuse(
        self, call_id: str, by: str, version: int | None = None, note: str | None = None
    ) -> Call:
        """This stops the call's agent too."""

        def refuse_and_stop(tx: Transaction) -> Call:
            call = transitions.answer(tx, call_id, Decision("refused", by, version, note))
            transitions.set_agents(tx, self._memory.rules, [call.agent], stopped=True)
            return call

        return await self._write(refuse_and_stop)

    async def close(self, call_id: str, by: str, version: int | None = None, note: str | None = None) -> Call:
        decision, tracked = Decision("closed", by, version, note), self._memory.get(call_id)
        if tracked and not tracked.call.mutating:
            closed = transitions.decided(tracked.call, decision, self._memory.now())
            return self._memory.save(tracked, closed.changed(untold=bool(note) and not tracked.attended))

        def close_mutation(tx: Transaction) -> Call:
            call = tx.load(call_id)
            if not call.mutating and not call.finished:
                raise Conflict(Message("gate.read_elsewhere", id=call.id, machine=call.machine), call)
            return transitions.answer(tx, call_id, decision)

        return await self._write(close_mutation)

    async def inspect(
        self, call_id: str, by: str, outcome: str | None, note: str, beside: bool = False
    ) -> Call:
        inspection = Inspection(by, "operator", outcome, note)
        return await self._write(lambda tx: inspections.inspect(tx, call_id, inspection, beside))

    async def restore(self, call: Call, prepare: restore.Prepare) -> Call:
        """Take an operator's restore to its end, in a task of the gateway's."""
        memory, waiter, ended = self._memory, Waiter({}), anyio.Event()
        for other in memory.identical_to(call):
            if not other.call.finished:
                raise Conflict(Message("restore.under_way", id=call.restores or ""), other.call)
        tracked = memory.add(call, {})
        tracked.add_waiter(waiter)

        async def run() -> None:
            await restore.run(self._journal, memory, tracked, prepare)
            tracked.remove_waiter(waiter)
            ended.set()

        self._tasks.spawn(run)
        await ended.wait()
        if tracked.stalled or not tracked.call.finished:
            raise JournalError(tracked.stalled or self._journal.error or transitions.STOPPED_BEFORE_TURN)
        memory.forget(tracked)
        return tracked.call

    async def stop(self, agents: Collection[str]) -> None:
        await self._set_agents(agents, stopped=True)

    async def resume(self, agents: Collection[str]) -> None:
        await self._set_agents(agents, stopped=False)

    async def set_mode(self, agent: str, mode: str) -> None:
        await self._set_agents([agent], mode=mode, mode_base=self._memory.rules.grant(agent).mode)

    async def _set_agents(self, agents: Collection[str], **fields: Any) -> None:
        await self._write(lambda tx: transitions.set_agents(tx, self._memory.rules, agents, **fields))

    async def clear(self, agent: str | None) -> None:
        """Hide finished calls, a few at a time, so that a long history never holds the journal for long."""
        await self._memory.batch.flush()
        up_to = await self._write(lambda tx: tx.seq, durable=False)

        def clear_some(tx: Transaction) -> bool:
            if done := tx.clear(agent, up_to, CLEARED_AT_ONCE) < CLEARED_AT_ONCE:
                tx.announce("cleared", agent)
            return done

        while not await self._write(clear_some, durable=False):
            pass

    async def _write(self, work: Callable[[Transaction], T], durable: bool = True) -> T:
        self._memory.batch.keep_order()
        return await self._journal.write(work, durable)

    # For the server

    def start(
        self,
        watchers: Sequence[Watcher],
        on_event: Sequence[Callable[[JournalEvent], None]],
        on_move: Sequence[Callable[[Call], None]],
    ) -> None:
        """`on_event` hears every machine's events, in order; `on_move`, each change of state on this one.

        If one of them raises, the gateway stops.
        """
        journal, memory = self._journal, self._memory
        self._watchers += watchers
        memory.on_event, memory.on_move = (self._sweep_if_agent_changed, *on_event), on_move
        self._upstreams.on_dialed.append(self._ask_again)
        self._upstreams.on_change += [self._ask_again, self._publish_health]
        for tracked in memory:
            if not tracked.call.finished:
                self._launch(tracked, self._upstreams.connections[tracked.call.connection])
        for committed in self._early:
            memory.apply(committed)
        journal.on_commit = memory.apply
        self._tasks.keep_running(partial(recovery.expire_calls, journal, memory, self._upstreams))
        if journal.shared:
            self._tasks.keep_running(partial(recovery.hold_lease, journal, memory))

    def _sweep_if_agent_changed(self, event: JournalEvent) -> None:
        if event.type == "agent":
            read.sweep(self._memory)

    def _ask_again(self, connection: Connection) -> None:
        """Put held and approved calls to the operator again, if their tool or their server has changed."""
        for tracked in self._memory:
            call = tracked.call
            if call.connection != connection.name or call.state not in UNSENT or not call.hold:
                continue
            tool = connection.catalog.tools.get(call.upstream_tool)
            digest = tool.digest if tool else call.tool_digest
            destination = connection.destination or call.destination
            if (digest, destination) != (call.tool_digest, call.destination):
                ask = partial(transitions.ask_again, call=call, tool_digest=digest, destination=destination)
                self._journal.write_in_background(ask)

    def _publish_health(self, connection: Connection) -> None:
        connections = self._upstreams.connections.values()
        health = [
            {"name": each.name, "state": each.state, "health": each.health.name} for each in connections
        ]

        def record(tx: Transaction) -> None:
            tx.register_machine(*self._memory.machine, json.dumps(health))
            tx.announce("connection", connection.name)

        if not self._journal.error:
            self._journal.write_in_background(record)

    async def reconfigure(
        self, config: Config, connectors: Mapping[str, Connector], only: str | None = None
    ) -> None:
        """Apply a config at once, then end what it forbids. `only` names the one connection that changed."""
        memory, files = self._memory, self._journal.files
        memory.rules, memory.limits = config.rules(memory.machine.id), config.limits
        files.cap, files.repeat_seconds = config.limits.payload_bytes, config.limits.repeat_seconds
        self._upstreams.configure(config, connectors)
        read.sweep(memory)

        def record(tx: Transaction) -> None:
            transitions.sweep(tx, memory.rules)
            tx.announce("connection" if only else "config", only)

        with suppress(JournalError):  # The new rules hold all the same.
            await self._journal.write_until_committed(record)

    async def drain(self) -> None:
        """Start nothing more, give the calls under way time to be answered, and give up on the rest."""
        memory = self._memory
        memory.draining = True
        for tracked in memory:
            tracked.wake()
        with anyio.move_on_after(memory.limits.drain_seconds):
            while any(map(_is_under_way, memory)):
                await anyio.sleep(0.02)
        async with anyio.create_task_group() as group:
            for tracked in memory:
                outcome = unanswered(tracked.call, "gateway_stopped", transitions.GATEWAY_STOPPED)
                if tracked.call.state == "running" and tracked.call.mutating:
                    group.start_soon(mutation.finish, self._journal, memory, tracked, outcome)
                elif tracked.call.state == "running":
                    read.finish(memory, tracked, outcome)
        memory.drained = True
        for tracked in memory:
            tracked.wake()

    async def aclose(self) -> None:
        await self._memory.batch.flush()


def _is_under_way(tracked: TrackedCall) -> bool:
    """Whether it is at its server, or in a commit that may send it there."""
    call = tracked.call
    is_moving = call.state == "new" or tracked.is_busy or (call.state == "running" and not call.paused)
    return is_moving and (call.mutating or tracked.attended)
