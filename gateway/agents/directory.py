"""Which prompts and resources an agent sees, and which server each one belongs to."""

import json
from collections import Counter
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, unquote

import anyio

from ..journal.engine import JournalError
from ..journal.records import Filters, Records
from ..project import Project
from ..protocol import wire
from ..protocol.wire import Json, RpcError
from ..upstream.connection import Connection
from ..upstream.listings import PROMPTS, RESOURCES, TEMPLATES, Kind
from . import answers

# What comes before a connection's name and a URI, where several servers list that URI.
ALIAS = "ecluse://"
# How many of an agent's latest answers are searched for a link.
RECENT_CALLS = 50


class Place(NamedTuple):
    """A resource as its server knows it. `alias` comes before its URIs when the agent sees them."""

    connection: Connection
    uri: str
    alias: str = ""


def _alias(connection: Connection) -> str:
    return f"{ALIAS}{quote(connection.name, safe='')}/"


def _expands_to(template: str, uri: str) -> bool:
    """Whether the template's fixed parts are in the URI, in their order. The server has the last word."""
    first, *rest = (piece.rpartition("}")[2] for piece in template.split("{"))
    at = len(first)
    for fixed in rest:
        if (at := uri.find(fixed, at)) < 0:
            return False
        at += len(fixed)
    return uri.startswith(first) and uri.endswith(rest[-1] if rest else first)


class Directory:
    def __init__(self, project: Project) -> None:
        self._project = project

    def is_stopped(self, agent: str) -> bool:
        return bool(self._project.lookups.agent_state(agent).stopped)

    def is_open(self, agent: str, connection: Connection) -> bool:
        """A profile whose `tools` leave out all of a connection's gets nothing else of it either."""
        grant, tools = self._project.lookups.grant(agent), connection.catalog.tools.values()
        return connection.name in grant.connections and (
            not tools or any(grant.allows(connection.name, tool.name) for tool in tools)
        )

    def check(self, agent: str, connection: Connection | None = None) -> None:
        """The two rules of the gate that bear on reads."""
        if self.is_stopped(agent):
            text = answers.refusal("agent_stopped", "this request")
            raise RpcError(wire.INVALID_REQUEST, text, {"reason": "agent_stopped"})
        if connection and not self.is_open(agent, connection):
            text = "Refused: this agent no longer has access to that connection."
            raise RpcError(wire.INVALID_REQUEST, text, {"reason": "no_access"})

    def offering(self, agent: str, capability: str) -> list[Connection]:
        return [
            each
            for each in self._project.upstreams.connections.values()
            if capability in each.greeting.capabilities and self.is_open(agent, each)
        ]

    async def _settle(self, agent: str) -> None:
        await self._project.upstreams.settle(self._project.lookups.grant(agent).connections)

    async def _refresh(self, agent: str, *kinds: Kind) -> None:
        await self._settle(agent)
        async with anyio.create_task_group() as group:
            for kind in kinds:
                for connection in filter(Connection.ready_link, self.offering(agent, kind.capability)):
                    group.start_soon(connection.listings[kind].refresh)

    async def listing(self, agent: str, kind: Kind) -> list[Json]:
        await self._refresh(agent, kind)
        if self.is_stopped(agent):
            return []  # An error here makes some clients give up the tools too, even after the stop.
        connections = self.offering(agent, kind.capability)
        if kind is PROMPTS:
            return [
                {**connection.listings[kind].entries[prompt], "name": name}
                for name, (connection, prompt) in self._project.upstreams.prompts().items()
                if connection in connections
            ]
        counts = Counter(uri for each in connections for uri in each.listings[kind].entries)
        return [
            {**entry, kind.identity: _alias(each) + uri}
            if counts[uri] > 1 or uri.startswith(ALIAS)
            else entry
            for each in connections
            for uri, entry in each.listings[kind].entries.items()
        ]

    async def prompt(self, agent: str, name: str) -> tuple[Connection, str]:
        self.check(agent)
        if name not in self._project.upstreams.prompts():
            await self._refresh(agent, PROMPTS)
        found = self._project.upstreams.prompts().get(name)
        if not found or not self.is_open(agent, found[0]):
            raise RpcError(wire.INVALID_PARAMS, f"This agent has no prompt named {name[:200]}.")
        return found

    async def places(self, agent: str, uri: str) -> list[Place]:
        """Where a URI or a template is. If nothing tells, every server that may have it, likeliest first."""
        self.check(agent)
        if not self._listers(agent, uri):
            await self._settle(agent)
        connections = self.offering(agent, "resources")
        if uri.startswith(ALIAS):
            name, _, own = uri.removeprefix(ALIAS).partition("/")
            return [Place(each, own, f"{ALIAS}{name}/") for each in connections if each.name == unquote(name)]
        owners = self._listers(agent, uri)
        if len(owners) != 1 and len(connections) > 1:
            owners = await self._linkers(agent, uri, connections) or owners[:1]
            if not owners:
                await self._refresh(agent, RESOURCES, TEMPLATES)
                owners = self._listers(agent, uri)[:1]
        owners = owners or [
            each for each in connections if any(_expands_to(t, uri) for t in each.listings[TEMPLATES].entries)
        ]
        scheme = uri.partition(":")[0] + ":"

        def unlikely(each: Connection) -> tuple[bool, bool]:
            known = (*each.listings[RESOURCES].entries, *each.listings[TEMPLATES].entries)
            return not each.ready_link(), not any(other.startswith(scheme) for other in known)

        return [Place(each, uri) for each in owners or sorted(connections, key=unlikely)]

    def _listers(self, agent: str, uri: str) -> list[Connection]:
        return [
            each
            for each in self.offering(agent, "resources")
            if uri in each.listings[RESOURCES].entries or uri in each.listings[TEMPLATES].entries
        ]

    async def _linkers(self, agent: str, uri: str, among: list[Connection]) -> list[Connection]:
        """The connection whose tool last gave the agent this URI, as the journal has it."""
        by_name = {each.name: each for each in among}

        def search(records: Records) -> list[Connection]:
            for call in records.history(RECENT_CALLS, Filters(agent, include_cleared=True)):
                if call.connection in by_name and uri in _links(records.payloads(call.id).get("answer")):
                    return [by_name[call.connection]]
            return []

        with suppress(JournalError):
            return await self._project.lookups.look_up(search)
        return []


def _links(answer: bytes | None) -> list[object]:
    if answer and b'"uri"' in answer:
        with suppress(ValueError):
            content = wire.member(json.loads(answer), "result").get("content")
            parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
            return [part.get("uri") or wire.member(part, "resource").get("uri") for part in parts]
    return []
