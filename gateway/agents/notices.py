"""Notifications outside calls: a legacy session's GET stream, or a `subscriptions/listen` request."""

from .. import wire
from ..gate.live import Waiter
from ..project import Project
from ..wire import Json
from .exchange import Exchange
from .sessions import Sessions

KEEP_ALIVE_SECONDS = 15
TOOLS_CHANGED = "notifications/tools/list_changed"


class Notices:
    def __init__(self, project: Project, sessions: Sessions) -> None:
        self._sessions = sessions
        self._subscribers: dict[Exchange, Json] = {}
        project.upstreams.on_tools.append(self._tools_changed)

    def _tools_changed(self) -> None:
        waiters = [session.stream for _, session in self._sessions if session.stream]
        waiters += [exchange.waiter for exchange, wanted in self._subscribers.items() if wanted]
        for waiter in waiters:
            _post(waiter, TOOLS_CHANGED, {})

    def close(self) -> None:
        for exchange in self._subscribers:
            exchange.waiter.leave()
        for _, session in self._sessions:
            if session.stream:
                session.stream.leave()

    async def stream(self, exchange: Exchange) -> None:
        session = exchange.session
        if session.stream:
            session.stream.leave()
        session.stream = exchange.waiter
        try:
            await _pump(exchange, {})
        finally:
            if session.stream is exchange.waiter:
                session.stream = None

    async def listen(self, exchange: Exchange) -> None:
        asked = wire.member(exchange.params, "notifications")
        self._subscribers[exchange] = granted = {key: True for key in ("toolsListChanged",) if asked.get(key)}
        try:
            _post(exchange.waiter, "notifications/subscriptions/acknowledged", {"notifications": granted})
            await _pump(exchange, {"_meta": {wire.SUBSCRIPTION_KEY: exchange.id}})
        finally:
            del self._subscribers[exchange]


def _post(waiter: Waiter, method: str, params: Json) -> None:
    if (method, params) not in waiter.notes:
        waiter.notes.append((method, params))
        waiter.bell.ring()


async def _pump(exchange: Exchange, more: Json) -> None:
    waiter = exchange.waiter
    while not waiter.gone:
        if waiter.notes:
            method, params = waiter.notes.popleft()
            await exchange.tell(wire.notification(method, params | more))
        else:
            await exchange.keep_alive()
            await waiter.bell.sleep(KEEP_ALIVE_SECONDS)
    await exchange.end()
