"""The MCP methods that the gateway serves."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import anyio

from .. import __version__
from ..project import Project
from ..protocol import wire
from ..protocol.names import RESERVED
from ..protocol.wire import Json, RpcError
from ..upstream.connection import Connection
from ..upstream.listings import KINDS
from . import instructions, own_tools
from .eras import cacheable, tool_for
from .exchange import Exchange
from .notices import Notices
from .relays import Relays
from .resources import Resources
from .tool_calls import call_tool

IDENTITY = {"name": "ecluse", "title": "Écluse", "version": __version__}
# They are given once, and a server that comes up later may bring any of them.
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
# How long a request waits for servers that are greeted again for its client.
GREETING_SECONDS = 5
Method = Callable[[Exchange], Awaitable[Json | None]]


class Methods:
    """A method returns its result, or `None` once it has answered by itself."""

    def __init__(self, project: Project, notices: Notices, relays: Relays) -> None:
        self._project = project
        resources = Resources(project, relays)
        both: dict[str, Method] = {
            "tools/list": self._list_tools,
            "tools/call": self._call_tool,
            "prompts/get": resources.get_prompt,
            "resources/read": resources.read_resource,
            "completion/complete": resources.complete,
            **{kind.method: partial(resources.list, kind) for kind in KINDS},
        }
        self.legacy: dict[str, Method] = both | {
            "initialize": self._initialize,
            "ping": self._ping,
            "logging/setLevel": notices.set_log_level,
            "resources/subscribe": notices.subscribe,
            "resources/unsubscribe": notices.unsubscribe,
        }
        self.modern: dict[str, Method] = both | {
            "server/discover": self._discover,
            "subscriptions/listen": notices.listen,
        }

    def _connections(self, exchange: Exchange) -> list[Connection]:
        granted = self._project.lookups.grant(exchange.agent).connections
        return [each for each in self._project.upstreams.connections.values() if each.name in granted]

    async def _settle(self, exchange: Exchange) -> None:
        await self._project.upstreams.settle(self._project.lookups.grant(exchange.agent).connections)

    async def introduce(self, exchange: Exchange, capabilities: Mapping[str, object]) -> None:
        """Let the agent's servers know what its client can be asked."""
        restarted = [
            each for each in self._connections(exchange) if each.expect_client(exchange.agent, capabilities)
        ]
        if restarted:
            with anyio.move_on_after(GREETING_SECONDS):
                for connection in restarted:
                    await connection.settled()

    def _greeting(self, exchange: Exchange, client: Json) -> Json:
        by_server = {
            each.name: text for each in self._connections(exchange) if (text := each.greeting.instructions)
        }
        return {
            "capabilities": CAPABILITIES,
            "instructions": instructions.compose(by_server, client.get("name")),
        }

    async def _initialize(self, exchange: Exchange) -> Json:
        session, asked = exchange.session, exchange.params.get("protocolVersion")
        session.version = asked if asked in wire.LEGACY else wire.LEGACY[-1]
        session.capabilities = wire.member(exchange.params, "capabilities")
        await self.introduce(exchange, session.capabilities)
        await self._hear_from_new_servers(exchange)
        greeting = self._greeting(exchange, wire.member(exchange.params, "clientInfo"))
        return {"protocolVersion": session.version, "serverInfo": IDENTITY, **greeting}

    async def _discover(self, exchange: Exchange) -> Json:
        await self._hear_from_new_servers(exchange)
        result = {"supportedVersions": [wire.MODERN], "_meta": {wire.SERVER_KEY: IDENTITY}}
        return cacheable(
            exchange, result | self._greeting(exchange, wire.member(exchange.meta, wire.CLIENT_KEY))
        )

    async def _hear_from_new_servers(self, exchange: Exchange) -> None:
        """Instructions are given once, so a server that was never heard from is worth the wait."""
        await self._project.upstreams.settle(
            [each.name for each in self._connections(exchange) if not each.catalog.greeting]
        )

    async def _ping(self, exchange: Exchange) -> Json:
        return {}

    async def _list_tools(self, exchange: Exchange) -> Json:
        await self._settle(exchange)
        exchange.session.has_listed("tools")
        grant = self._project.lookups.grant(exchange.agent)
        tools = [
            tool_for(exchange, tool.listed)
            for tool in self._project.upstreams.tools.values()
            if tool.listed and grant.allows(tool.connection, tool.name)
        ]
        return cacheable(exchange, {"tools": own_tools.DEFINITIONS + tools})

    async def _call_tool(self, exchange: Exchange) -> None:
        name, arguments = exchange.params.get("name"), exchange.params.get("arguments")
        arguments = {} if arguments is None else arguments
        if not isinstance(name, str) or not 0 < len(name) <= 256 or not isinstance(arguments, dict):
            raise RpcError(
                wire.INVALID_PARAMS, "A call needs a `name` and an object of `arguments`. Nothing was sent."
            )
        if name in RESERVED:
            await own_tools.call_own_tool(self._project, exchange, name, arguments)
            return
        tool = self._project.upstreams.tools.get(name)
        if tool and tool.wants_headers and exchange.modern and exchange.headers:
            schema = tool.definition.get("inputSchema")
            await anyio.to_thread.run_sync(_check_argument_headers, schema, arguments, exchange.headers)
        if exchange.modern and tool and (level := exchange.waiter.log_level):
            await self._want_logs(exchange, tool.connection, level)
        await call_tool(self._project, exchange, name, arguments)

    async def _want_logs(self, exchange: Exchange, name: str, level: str) -> None:
        """A legacy server has to be told the level ahead of the call."""
        for connection in self._connections(exchange):
            if connection.name == name:
                await connection.subscriptions.want_logs(level)


def _check_argument_headers(schema: object, arguments: Json, headers: dict[str, str]) -> None:
    from mcp.shared.inbound import validate_mcp_param_headers

    if rejection := validate_mcp_param_headers(schema, arguments, headers):
        raise RpcError(rejection.code, rejection.message)
