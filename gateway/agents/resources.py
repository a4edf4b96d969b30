"""Prompts, resources and completions: each request goes to the one server that it concerns."""

import time
from collections.abc import Callable

import anyio

from ..gate import Relay
from ..project import Project
from ..protocol import wire
from ..protocol.wire import Json, RpcError
from ..system.ids import new_id
from ..upstream.connection import Connection
from ..upstream.listings import Kind
from . import eras
from .directory import ALIAS, Directory
from .exchange import Exchange
from .relays import Relays

NO_COMPLETION: Json = {"completion": {"values": []}}


def text_in(params: Json, key: str) -> str:
    if not isinstance(value := params.get(key), str) or not value:
        raise RpcError(wire.INVALID_PARAMS, f"The request needs a `{key}`.")
    return value


def _aliased(result: Json, alias: str) -> Json:
    """The contents of a resource, under the URI by which the agent asked for it."""
    if not alias or not isinstance(contents := result.get("contents"), list):
        return result
    parts = (part for part in contents if isinstance(part, dict))
    return {**result, "contents": [{**part, "uri": f"{alias}{part.get('uri', '')}"} for part in parts]}


class Resources:
    def __init__(self, project: Project, relays: Relays) -> None:
        self._project = project
        self._directory, self._relays = Directory(project), relays

    async def list(self, kind: Kind, exchange: Exchange) -> Json:
        entries = await self._directory.listing(exchange.agent, kind)
        exchange.session.has_listed(kind.capability)
        return eras.cacheable(exchange, {kind.key: entries})

    async def get_prompt(self, exchange: Exchange) -> Json:
        connection, name = await self._directory.prompt(exchange.agent, text_in(exchange.params, "name"))
        relay = self._relays.asking(exchange, "prompts/get")
        relay = relay or await self._start(exchange, connection, "prompts/get", {"name": name})
        return await self._result(exchange, relay, eras.prompt_for)

    async def read_resource(self, exchange: Exchange) -> Json:
        uri, method = text_in(exchange.params, "uri"), "resources/read"

        def finish(exchange: Exchange, result: Json) -> Json:
            alias = "/".join(uri.split("/")[:3]) + "/" if uri.startswith(ALIAS) else ""
            return eras.cacheable(exchange, _aliased(result, alias))

        self._directory.check(exchange.agent)
        if relay := self._relays.asking(exchange, method):
            return await self._result(exchange, relay, finish)
        errors = []
        for place in await self._directory.places(exchange.agent, uri):
            relay = await self._start(exchange, place.connection, method, {"uri": place.uri})
            try:
                return await self._result(exchange, relay, finish)
            except RpcError as error:
                errors.append(error)
                if exchange.waiter.gone:
                    break
        raise errors[0] if errors else eras.no_such_resource(exchange, uri)

    async def complete(self, exchange: Exchange) -> Json:
        ref = wire.member(exchange.params, "ref")
        if ref.get("type") == "ref/prompt":
            connection, name = await self._directory.prompt(exchange.agent, text_in(ref, "name"))
            ref = {**ref, "name": name}
        elif places := await self._directory.places(exchange.agent, text_in(ref, "uri")):
            connection, ref = places[0].connection, {**ref, "uri": places[0].uri}
        else:
            raise RpcError(wire.INVALID_PARAMS, "This agent has no such resource template.")
        relay = await self._start(exchange, connection, "completion/complete", {"ref": ref})
        try:
            return await self._result(exchange, relay, lambda _, result: result)
        except RpcError as error:
            if error.code == wire.METHOD_NOT_FOUND:  # The gateway offers completion whatever its servers do.
                return NO_COMPLETION
            raise

    async def _start(self, exchange: Exchange, connection: Connection, method: str, renamed: Json) -> Relay:
        if exchange.modern and exchange.waiter.log_level:
            await connection.subscriptions.want_logs(exchange.waiter.log_level)
        return self._relays.start(exchange, connection, method, exchange.params | renamed)

    async def _result(
        self, exchange: Exchange, relay: Relay, finish: Callable[[Exchange, Json], Json]
    ) -> Json:
        question, project = await self._relays.attend(exchange, relay), self._project
        self._directory.check(exchange.agent, relay.connection)
        if question:
            return question.result
        outcome = relay.outcome or RpcError(wire.INTERNAL_ERROR, "The gateway is shutting down.")
        if isinstance(outcome, RpcError):
            raise eras.error_for(exchange, outcome.error, project.scrub)
        if "error" in outcome.message:
            raise eras.error_for(exchange, outcome.message["error"], project.scrub)
        if len(outcome.raw) > project.config.limits.result_bytes:
            id = new_id(time.time())
            path = await anyio.to_thread.run_sync(project.results.put, id, "answer", outcome.raw)
            where = f"It is saved as JSON in {path}." if path else "It could not be saved either."
            size = f"The answer ({len(outcome.raw)} bytes) is too large to return (limits.result_bytes)."
            raise RpcError(wire.INTERNAL_ERROR, f"{size} {where}")
        return finish(exchange, eras.result_for(exchange, outcome.message["result"]))
