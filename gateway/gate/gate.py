"""The gate's public methods. The rest of the gateway reaches calls and the journal through these alone."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import anyio

from ..config.model import Config
from ..core.calls import UNSENT, Call, Outcome, unanswered
from ..core.connector import Connector
from ..core.message import Message
from ..core.rules import AgentState, Grant, decide
from ..journal.engine import JournalError, Row
from ..journal.records import Filters, JournalEvent, Records
from ..journal.search import Search
from ..journal.transaction import Transaction
from ..protocol import wire
from ..protocol.wire import Json
from ..upstream.connection import Connection
from . import findings, inspecting, named_operators, open_project, presence, transitions
from .context import Context, rules_of
from .errors import Conflict, NotFound
from .findings import Inspection, Objection
from .followers import sweep_memory
from .intake import Intake, Request
from .preparing import Preparer
from .relay import Relay
from .restoring import Preview
from .tracking import TrackedCall
from .transitions import Decision
from .waiters import Waiter

T = TypeVar("T")

CLEARED_AT_ONCE = 2000


class Status(NamedTuple):
    """From memory, so it holds exactly the events up to `seq`, and is there when the journal is not."""

    seq: int
    open_calls: Collection[Call]
    """Every machine's, oldest first."""
    engine: str
    journal_error: Message | None
    draining: bool
    alerts: Collection[Call]

    @property
    def blocking(self) -> list[Call]:
        return [call for call in self.open_calls if call.blocks]


class Gate:
    def __init__(self, context: Context, intake: Intake, preparer: Preparer) -> None:
        self._context, self._journal, self._stores = context, context.journal, context.stores
        self._mirror, self._tracker, self._batch = context.mirror, context.tracker, context.batch
        self._intake, self._surveyor, self._restorer = intake, preparer.surveyor, preparer.restorer
        self._drained = False
        self.subscribe_to_outcomes(lambda call: self._batch.count_tokens(call.agent, call.tokens))

    # For agents

    async def submit(self, request: Request, waiter: Waiter) -> TrackedCall:
        """The call that `waiter` now waits for. It ends its wait with `leave`."""
        tracked = await self._intake.route(request, waiter)
        tracked.add_waiter(waiter)
        if waiter.cancelled:
            await self.cancel(tracked.call.id)
        return tracked

    def wait(self, call: Call, waiter: Waiter) -> TrackedCall | None:
        """Wait again for a call. `None` if it is under way on another machine."""
        tracked = self._tracker.get(call.id)
        if tracked is None and call.finished:
            tracked = TrackedCall(call, {})
        if tracked:
            tracked.add_waiter(waiter)
        return tracked

    def leave(self, tracked: TrackedCall, waiter: Waiter, delivered: Call | None) -> None:
        """A request has ended. `delivered` is the finished call as its agent was given it, if it was."""
        tracked.remove_waiter(waiter)
        if delivered and delivered.version == tracked.call.version:
            if delivered.joinable or delivered.untold:
                tracked.call = delivered.changed(delivered=True, untold=False)
                self.mark_told(tracked.call)
            self._tracker.forget(tracked)

    def undeliver(self, call: Call) -> None:
        """The agent's cancel crossed the answer, which its client will drop: a repeat must get it."""
        call = call._replace(delivered=False)
        if call.joinable and not self._tracker.get(call.id):
            self._tracker.take_up(call)
            self._batch.mark_delivered(call)

    async def cancel(self, call_id: str) -> None:
        """The agent has cancelled its request. That ends a call not yet sent, if nobody else waits for it."""
        tracked = self._tracker.get(call_id)
        if not tracked or tracked.attended or tracked.cancelling:
            return
        tracked.cancelling = settled = anyio.Event()
        try:
            await tracked.until_recorded()
            if tracked.call.state in UNSENT:
                await self._stores.apply_until_committed(
                    tracked, transitions.end_unsent, Outcome("cancel", "client_cancelled")
                )
        finally:
            tracked.cancelling = None
            settled.set()

    def relay(self, agent: str, connection: Connection, check: Callable[[], None]) -> Relay:
        """A request for a prompt, a resource or a completion, for its caller to run."""
        return Relay(self._context, agent, connection, check)

    async def inspect_as_agent(self, call: Call, inspection: Inspection, mode: str) -> Objection | None:
        """Record an agent's finding, or return why it is refused."""
        return await inspecting.inspect_as_agent(self._context, self._surveyor, call, inspection, mode)

    def untold(self, agent: str) -> list[Call]:
        """The calls of which an agent has missed something, but for those that it is waiting for."""
        own = (call for call in self._mirror.news.values() if call.agent == agent and self.is_own(call))
        missed = (call for call in own if call.untold)
        return [call for call in missed if not ((tracked := self._tracker.get(call.id)) and tracked.attended)]

    def mark_told(self, call: Call) -> None:
        if (known := self._mirror.news.get(call.id)) and known.version == call.version:
            self._mirror.news[call.id] = known._replace(untold=False)
            if not known.alert:
                del self._mirror.news[call.id]
        self._batch.mark_delivered(call)

    async def set_plan(self, agent: str, steps: list[Json]) -> None:
        await self._write(lambda tx: tx.set_agent(agent, plan=wire.text(steps)), durable=False)

    # For operators

    async def approve(self, call_id: str, by: str, version: int | None = None) -> Call:
        tracked = self._tracker.get(call_id)
        connection = tracked and self._context.upstreams.connections.get(tracked.call.connection)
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
            transitions.set_agents(tx, self._stores.rules, [call.agent], stopped=True)
            return call

        return await self._write(refuse_and_stop)

    async def close(self, call_id: str, by: str, version: int | None = None, note: str | None = None) -> Call:
        decision, tracked = Decision("closed", by, version, note), self._tracker.get(call_id)
        if tracked and not tracked.call.mutating:
            read = transitions.answer(self._stores.memory, call_id, decision)
            if note and not tracked.attended:
                read = self._stores.memory.save(read._replace(untold=True))
            return read

        def close_mutation(tx: Transaction) -> Call:
            call = transitions.load(tx, call_id)
            if not call.mutating and not call.finished:
                raise Conflict(Message("gate.read_elsewhere", id=call.id, machine=call.machine), call)
            return transitions.answer(tx, call_id, decision)

        return await self._write(close_mutation)

    async def inspect(
        self, call_id: str, by: str, outcome: str | None, note: str, beside: bool = False
    ) -> Call:
        inspection = Inspection(by, "operator", outcome, note)
        return await self._write(lambda tx: findings.inspect(tx, call_id, inspection, beside))

    async def dismiss(self, call_id: str) -> Call:
        return await self._write(lambda tx: transitions.dismiss(tx, call_id))

    async def survey(self, call_id: str) -> None:
        """Look again at what an unknown call did."""
        if not (call := await self.find(call_id)):
            raise NotFound(Message("gate.no_such_call", id=call_id))
        if call.state != "unknown" or not call.evidence:
            raise Conflict(Message("evidence.not_to_survey", id=call.id), call)
        if not self.is_own(call):
            raise Conflict(Message("evidence.elsewhere", id=call.id, machine=call.machine), call)
        await self._surveyor.again(call)

    async def add_project(self, call_id: str) -> None:
        """Make what was open when a call was refused this project's too."""
        if not (call := await self.find(call_id)):
            raise NotFound(Message("gate.no_such_call", id=call_id))
        if not self.is_own(call):
            raise Conflict(Message("open_project.elsewhere", id=call.id, machine=call.machine), call)
        await open_project.add_project(self._context.upstreams.connections.get(call.connection), call)

    def watch_editors(self, connections: Iterable[Connection]) -> None:
        """Look, in the background, at those that have not been checked lately."""
        for connection in connections:
            presence.begin_check(self._context, connection)

    async def check_editors(self, connections: Iterable[Connection]) -> None:
        """Look now, and wait a few seconds at most."""
        await presence.check_now(self._context, connections)

    async def preview_restore(self, call_id: str) -> Preview:
        return await self._restorer.preview(call_id)

    async def restore(self, call_id: str, by: str, force: bool = False, discard: bool = False) -> Call:
        """Go back to just before a call, and return the restore once it has ended."""
        way = await self._restorer.find_way(call_id)
        tracked = self._tracker.add(self._restorer.new_call(way, by, force, discard), {})
        return await self._restorer.wait_for(self._intake.launch(tracked, way.connection))

    async def stop(self, agents: Collection[str]) -> None:
        await self._set_agents(agents, stopped=True)

    async def resume(self, agents: Collection[str]) -> None:
        await self._set_agents(agents, stopped=False)

    async def set_mode(self, agent: str, mode: str) -> None:
        await self._set_agents([agent], mode=mode, mode_base=self.grant(agent).mode)

    async def _set_agents(self, agents: Collection[str], **fields: Any) -> None:
        await self._write(lambda tx: transitions.set_agents(tx, self._stores.rules, agents, **fields))

    async def clear(self, agent: str | None) -> None:
        """Hide finished calls, a few at a time, so that a long history never holds the journal for long."""
        await self._batch.flush()
        up_to = await self._write(lambda tx: tx.seq, durable=False)

        def clear_some(tx: Transaction) -> bool:
            if done := tx.clear(agent, up_to, CLEARED_AT_ONCE) < CLEARED_AT_ONCE:
                tx.announce("cleared", agent)
            return done

        while not await self._write(clear_some, durable=False):
            pass

    async def add_operator(self, name: str, token_hash: str) -> None:
        await self._write(lambda tx: named_operators.add(tx, name, token_hash))

    async def revoke_operator(self, name: str) -> None:
        await self._write(lambda tx: named_operators.revoke(tx, name))

    async def _write(self, work: Callable[[Transaction], T], durable: bool = True) -> T:
        self._batch.keep_order()
        return await self._journal.write(work, durable)

    # Looking

    def status(self) -> Status:
        error = self._journal.error and self._journal.error.edited(self._context.scrub)
        engine, draining = self._journal.engine_name, self._context.draining
        mirror = self._mirror
        alerts = [call for call in mirror.news.values() if call.alert]
        return Status(mirror.seq, mirror.open.values(), engine, error, draining, alerts)

    def now(self) -> float:
        """The journal's time, on which machines agree."""
        return self._journal.now()

    def grant(self, agent: str) -> Grant:
        return self._stores.rules.grant(agent)

    def agent_state(self, agent: str) -> AgentState:
        return self._mirror.agent_state(agent)

    def agents(self) -> list[str]:
        """This machine's, then those that the journal knows."""
        return list(dict.fromkeys([*self._stores.rules.grants, *self._mirror.agents()]))

    def refusal(self, agent: str, mutating: bool, mode: str = "agent", locked: bool = False) -> str | None:
        """Why the rules would refuse this agent a tool to which it has access."""
        facts = self.grant(agent).facts(self.agent_state(agent), mutating, True, mode)
        return decide(facts._replace(locked=locked)).refusal

    def is_own(self, call: Call) -> bool:
        """Whether it is this machine's."""
        return call.machine_id == self._stores.rules.machine_id

    def awaited_calls(self, agent: str) -> list[Call]:
        """Those that are unfinished, or whose answer the agent has not had."""
        return [each.call for each in self._tracker if each.call.agent == agent and each.call.joinable]

    async def find(self, call_id: str) -> Call | None:
        tracked = self._tracker.get(call_id)
        return tracked.call if tracked else await self.look_up(lambda records: records.call(call_id))

    async def look_up(self, work: Callable[[Records], T], flush: bool = True) -> T:
        """Read the journal. With `flush`, the records of the latest reads are written first."""
        if flush:
            await self._batch.flush()
        return await self._journal.read(work)

    async def history(self, limit: int, filters: Filters, search: str | None = None) -> list[Call]:
        """Newest first."""
        open_calls = self._mirror.open

        def look_up(records: Records) -> list[Call]:
            if not search:
                return records.history(limit, filters, open_calls)
            found = Search(records, search, filters, open_calls).newest(limit)
            return (
                records.history(limit, Filters(include_cleared=True, among=found), open_calls)
                if found
                else []
            )

        await self._batch.flush()
        return await self._journal.read(look_up, long=bool(search))

    async def catch_up(self) -> tuple[dict[str, AgentState], list[Row]]:
        """Bring in what other machines did just before, and return agents' counts and the machines."""
        await self._batch.flush()
        if not self._journal.error:
            with suppress(JournalError):
                shared = self._journal.shared
                return await self._write(
                    lambda tx: (tx.agent_states(), tx.machines() if shared else []), False
                )
        return {}, []

    def subscribe(self, follower: Callable[[JournalEvent], None]) -> None:
        """Tell `follower` of every machine's events, in order. If it raises, the gateway stops."""
        self._mirror.followers.append(follower)

    def subscribe_to_outcomes(self, follower: Callable[[Call], None]) -> None:
        """Tell `follower` once of each call of this machine, as it ends."""

        def follow(tracked: TrackedCall, before: Call) -> None:
            if tracked.call.finished:
                follower(tracked.call)

        self._tracker.on_move.append(follow)

    async def claim(self, target: str, seq: int, claimant: str) -> bool:
        """Every gateway sees every event. A claim picks the one that passes it on to `target`."""
        return await self._write(lambda tx: tx.claim(target, seq, claimant), durable=False)

    # For the server

    async def reconfigure(
        self, config: Config, connectors: Mapping[str, Connector], only: str | None = None
    ) -> None:
        """Apply a config at once, then end what it forbids. `only` names the one connection that changed."""
        self._stores.rules = rules_of(config, self._stores.rules.machine_id)
        self._context.limits = config.limits
        self._journal.files.cap = config.limits.payload_bytes
        self._journal.files.repeat_seconds = config.limits.repeat_seconds
        self._context.upstreams.configure(config, connectors)
        sweep_memory(self._context)

        def record(tx: Transaction) -> None:
            transitions.sweep(tx, self._stores.rules)
            tx.announce("connection" if only else "config", only)

        with suppress(JournalError):  # The new rules hold all the same.
            await self._journal.write_until_committed(record)

    async def drain(self) -> None:
        """Start nothing more, give the calls under way time to be answered, and give up on the rest."""
        self._context.draining = True
        for tracked in self._tracker:
            tracked.wake()
        with anyio.move_on_after(self._context.limits.drain_seconds):
            while any(_is_under_way(each) for each in self._tracker):
                await anyio.sleep(0.02)
        async with anyio.create_task_group() as group:
            for tracked in self._tracker:
                if tracked.call.state == "running":
                    outcome = unanswered(tracked.call, "gateway_stopped", transitions.GATEWAY_STOPPED)
                    group.start_soon(self._stores.finish, tracked, outcome)
        self._drained = True
        for tracked in self._tracker:
            tracked.wake()

    def is_drained(self) -> bool:
        """Once true, open requests are answered with what is known."""
        return self._drained


def _is_under_way(tracked: TrackedCall) -> bool:
    """Whether it is at its server, or in a commit that may send it there."""
    call = tracked.call
    is_moving = (
        call.state == "new"
        or tracked.starting
        or tracked.surveying
        or (call.state == "running" and not call.paused)
    )
    return is_moving and (call.mutating or tracked.attended)
