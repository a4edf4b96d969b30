"""Each agent's open requests for prompts, resources and completions."""

import anyio

from ..core.message import Message
from ..gate import Question, Relay
from ..journal.records import JournalEvent
from ..project import Project
from ..protocol import wire
from ..protocol.wire import Json, RpcError
from ..upstream.connection import Connection
from .directory import Directory
from .exchange import Exchange
from .waiting import wait

GIVEN_UP = Message("gate.read_abandoned")


class Relays:
    def __init__(self, project: Project) -> None:
        self._project, self._directory = project, Directory(project)
        self._open: dict[str, dict[Relay, bytes]] = {}
        """By agent: each request that is under way or that a client will come back to, and what it asks."""

    def hear(self, event: JournalEvent) -> None:
        if event.type == "agent" and event.subject and self._directory.is_stopped(event.subject):
            for relay in self._open.get(event.subject, {}):
                relay.give_up(GIVEN_UP)

    def asking(self, exchange: Exchange, method: str) -> Relay | None:
        """The request that a 2026-07-28 one replies to, if it is a reply."""
        if "requestState" not in exchange.params and "inputResponses" not in exchange.params:
            return None
        subject = _subject(exchange, method)
        for relay, its_subject in self._open.get(exchange.agent, {}).items():
            if its_subject == subject and not relay.attended and relay.take_reply(exchange.params):
                return relay
        if "requestState" in exchange.params:
            raise RpcError(wire.INVALID_PARAMS, "This requestState belongs to no open request. Start again.")
        return None

    def start(self, exchange: Exchange, connection: Connection, method: str, params: Json) -> Relay:
        agent, limits = exchange.agent, self._project.config.limits
        own = self._open.setdefault(agent, {})
        if len(own) >= limits.open_calls:
            raise RpcError(wire.INVALID_REQUEST, "This agent has too many open requests (limits.open_calls).")
        directory = self._directory
        relay = self._project.gate.relay(
            agent,
            connection,
            lambda: not directory.is_stopped(agent) and directory.is_open(agent, connection),
        )
        own[relay] = _subject(exchange, method)

        async def run() -> None:
            try:
                await relay.run(method, params)
                if relay.has_replied and not relay.attended:  # Its reply will be sent again.
                    await anyio.sleep(limits.repeat_seconds)
            finally:
                own.pop(relay, None)

        self._project.tasks.spawn(run)
        return relay

    async def attend(self, exchange: Exchange, relay: Relay) -> Question | None:
        """Wait for its outcome. A question for a 2026-07-28 client is returned instead."""
        lookups = self._project.lookups
        relay.add_waiter(exchange.waiter)
        try:
            return await wait(
                exchange, relay, 0, lambda: bool(relay.outcome) or lookups.drained, lambda: "Running"
            )
        finally:
            relay.remove_waiter(exchange.waiter)
            if relay.outcome and not exchange.waiter.gone:
                self._open[exchange.agent].pop(relay, None)
            elif exchange.waiter.gone and not relay.has_replied:
                relay.give_up(GIVEN_UP)


def _subject(exchange: Exchange, method: str) -> bytes:
    return wire.canonical(
        [method, *(exchange.params.get(key) for key in ("name", "uri", "arguments", "ref"))]
    )
