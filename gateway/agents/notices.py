"""Notifications outside calls: a legacy session's GET stream, or a `subscriptions/listen` request."""

from collections.abc import Iterator
from contextlib import suppress

import anyio

from ..gate import Waiter
from ..journal.records import JournalEvent
from ..project import Project
from ..protocol import wire
from ..protocol.wire import Json, RpcError
from ..upstream.client_features import can_answer
from ..upstream.connection import Connection
from ..upstream.link import LOG_LEVELS, wants_line
from ..upstream.subscriptions import LISTS
from . import eras
from .directory import Directory
from .exchange import Exchange
from .resources import text_in
from .sessions import Session, Sessions

KEEP_ALIVE_SECONDS = 15


class Notices:
    def __init__(self, project: Project, sessions: Sessions) -> None:
        self._project, self._sessions, self._directory = project, sessions, Directory(project)
        self._listens: dict[Session, str] = {}
        """Each `subscriptions/listen` request, as a session of its own, and its agent."""
        self._stopped = set(filter(self._directory.is_stopped, project.config.agents))
        sessions.on_end = self._release

    def _audience(self) -> Iterator[tuple[str, Session]]:
        yield from self._sessions
        yield from ((agent, session) for session, agent in self._listens.items())

    def list_changed(self, what: str, connection: Connection | None) -> None:
        for agent, session in self._audience():
            granted = self._project.lookups.grant(agent).connections
            if connection.name in granted if connection else what == "tools" or what in session.listed:
                _announce(session, what)

    def hear(self, change: JournalEvent) -> None:
        """A stopped agent's lists of prompts and resources are empty, so a resumed one needs them again."""
        if change.type == "agent":
            stopped = set(filter(self._directory.is_stopped, self._project.config.agents))
            resumed, self._stopped = self._stopped - stopped, stopped
            for agent, session in self._audience() if resumed else ():
                for what in ("prompts", "resources"):
                    if agent in resumed and self._directory.offering(agent, what):
                        _announce(session, what)

    def pass_on(self, connection: Connection, method: str, params: Json) -> None:
        for agent, session in self._audience():
            stream, directory = session.stream, self._directory
            if not stream or directory.is_stopped(agent) or not directory.is_open(agent, connection):
                continue
            if method == "notifications/resources/updated" and isinstance(uri := params.get("uri"), str):
                # An update may name a part of the resource that was subscribed to.
                for name, watched, alias in session.subscriptions.values():
                    if name == connection.name and f"{uri}/".startswith(_stems(watched)):
                        _post(stream, method, {**params, "uri": alias + uri})
            elif method == "notifications/message" and wants_line(session.log_level, params):
                stream.notifications.append((method, wire.edited(params, self._project.scrub)))
                stream.wakeup.set()
            elif method == "notifications/elicitation/complete" and _opens_urls(session):
                _post(stream, method, params)

    def close(self) -> None:
        for _, session in self._audience():
            if session.stream:
                session.stream.leave()

    async def stream(self, exchange: Exchange) -> None:
        session = exchange.session
        if session.stream:
            session.stream.leave()
        session.stream = exchange.waiter
        while session.missed:
            _announce(session, session.missed.pop())
        try:
            await _pump(exchange, None)
        finally:
            if session.stream is exchange.waiter:
                session.stream = None

    async def listen(self, exchange: Exchange) -> None:
        asked, session = wire.member(exchange.params, "notifications"), Session(None)
        session.lists = session.listed = {what for what in LISTS if asked.get(f"{what}ListChanged")}
        session.stream, session.log_level = exchange.waiter, None
        granted: Json = {f"{what}ListChanged": True for what in LISTS if what in session.lists}

        async def subscribe(uri: str) -> None:
            with suppress(RpcError):  # The acknowledgement leaves it out.
                await self._subscribe(exchange, session, uri)

        self._listens[session] = exchange.agent
        try:
            if isinstance(given := asked.get("resourceSubscriptions"), list):
                uris = list(dict.fromkeys(uri for uri in given if isinstance(uri, str)))
                async with anyio.create_task_group() as group:
                    for uri in uris[: self._project.config.limits.open_calls]:
                        group.start_soon(subscribe, uri)
                granted["resourceSubscriptions"] = [uri for uri in uris if uri in session.subscriptions]
            first = "notifications/subscriptions/acknowledged", {"notifications": granted}
            exchange.waiter.notifications.appendleft(first)
            await _pump(exchange, {wire.SUBSCRIPTION_KEY: exchange.id})
        finally:
            del self._listens[session]
            self._release()

    async def subscribe(self, exchange: Exchange) -> Json:
        if exchange.session.id is None:
            raise RpcError(wire.INVALID_REQUEST, "A subscription needs a session: send `initialize` first.")
        await self._subscribe(exchange, exchange.session, text_in(exchange.params, "uri"))
        return {}

    async def _subscribe(self, exchange: Exchange, session: Session, uri: str) -> None:
        errors, subscriptions = [], session.subscriptions
        for connection, own, alias in await self._directory.places(exchange.agent, uri):
            if uri not in subscriptions and len(subscriptions) >= self._project.config.limits.open_calls:
                raise RpcError(wire.INVALID_REQUEST, "There are too many subscriptions (limits.open_calls).")
            subscriptions[uri] = connection.name, own, alias
            if not (error := await connection.subscriptions.subscribe(own)):
                return
            errors.append(eras.error_for(exchange, error, self._project.scrub))
            subscriptions.pop(uri, None)
            self._release()
        raise errors[0] if errors else eras.no_such_resource(exchange, uri)

    async def unsubscribe(self, exchange: Exchange) -> Json:
        if exchange.session.subscriptions.pop(text_in(exchange.params, "uri"), None):
            self._release()
        return {}

    def _release(self) -> None:
        """End the servers' subscriptions that no client has any more."""
        wanted = [each for _, session in self._audience() for each in session.subscriptions.values()]
        for connection in self._project.upstreams.connections.values():
            connection.subscriptions.keep_only({uri for name, uri, _ in wanted if name == connection.name})

    async def set_log_level(self, exchange: Exchange) -> Json:
        if (level := text_in(exchange.params, "level")) not in LOG_LEVELS:
            raise RpcError(wire.INVALID_PARAMS, f"`level` is one of {', '.join(LOG_LEVELS)}.")
        exchange.session.log_level, exchange.session.chose_level = level, True
        for waiter in exchange.session.waiters.values():
            waiter.log_level = level
        granted = self._project.lookups.grant(exchange.agent).connections
        async with anyio.create_task_group() as group:
            for connection in self._project.upstreams.connections.values():
                if connection.name in granted:
                    group.start_soon(connection.subscriptions.want_logs, level)
        return {}

    def catch_up(self, connection: Connection) -> None:
        """Ask a connection that a reload has added, or put back, for what clients already want."""
        for _, session in self._audience():
            for name, uri, _ in session.subscriptions.values():
                if name == connection.name:
                    self._project.tasks.spawn(connection.subscriptions.subscribe, uri)
        for level in {session.log_level for _, session in self._sessions if session.chose_level}:
            self._project.tasks.spawn(connection.subscriptions.want_logs, level or "info")


def _opens_urls(session: Session) -> bool:
    return can_answer(session.capabilities, "elicitation/create", {"mode": "url"})


def _stems(uri: str) -> tuple[str, ...]:
    return (uri,) if uri.endswith("/") else (f"{uri}/", f"{uri}#", f"{uri}?")


def _announce(session: Session, what: str) -> None:
    if not session.stream:
        session.missed |= {what} & session.listed
    elif what in session.lists:
        _post(session.stream, f"notifications/{what}/list_changed", {})


def _post(waiter: Waiter, method: str, params: Json) -> None:
    if (method, params) not in waiter.notifications:
        waiter.notifications.append((method, params))
        waiter.wakeup.set()


async def _pump(exchange: Exchange, tag: Json | None) -> None:
    waiter = exchange.waiter
    while not waiter.gone:
        if waiter.notifications:
            method, params = waiter.notifications.popleft()
            await exchange.tell(wire.notification(method, _tagged(params, tag)))
        else:
            await exchange.keep_alive()
            await waiter.wakeup.wait(KEEP_ALIVE_SECONDS)
    await exchange.end()


def _tagged(params: Json, tag: Json | None) -> Json:
    """With the client's subscription id in place of the gateway's own."""
    meta = {key: value for key, value in wire.member(params, "_meta").items() if key != wire.SUBSCRIPTION_KEY}
    rest = {key: value for key, value in params.items() if key != "_meta"}
    return rest | {"_meta": meta | (tag or {})} if meta or tag else rest
