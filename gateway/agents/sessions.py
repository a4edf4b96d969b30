"""Agents' conversations. A session never identifies an agent: each request's token does."""

import os
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from ..core.calls import Call
from ..gate import Waiter
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..upstream.subscriptions import LISTS

RequestId = int | str
# Clients rarely say goodbye. Past this many, an agent's least recently used idle session goes.
MOST_SESSIONS = 512
# How many requests that are over a late cancel can still name.
KEPT_ENDINGS = 64


class Ending(NamedTuple):
    """How a request ended: with its mutation's answer, or with a hang-up."""

    call: Call
    answered: bool
    at: float


class Session:
    lists: Collection[str] = LISTS
    """The lists whose changes it hears of."""
    log_level: str | None = "debug"
    """A legacy client that sets no level gets whatever servers send."""
    chose_level = False

    def __init__(self, id: str | None, mode: str = "agent") -> None:
        self.id = id
        self.mode = mode
        self.version: str | None = None
        self.capabilities: Json = {}
        self.waiters: dict[RequestId, Waiter] = {}
        """Its open requests."""
        self.endings: OrderedDict[RequestId, Ending] = OrderedDict()
        self.asked: dict[str, Callable[[Json], None]] = {}
        """By the id of a request that the gateway made of the client: who takes the response."""
        self.stream: Waiter | None = None
        """Its open GET, for notifications outside calls."""

    # Made on first use, since each 2026-07-28 request has a session of its own.
    @cached_property
    def subscriptions(self) -> dict[str, tuple[str, str, str]]:
        """By the URI that the client gave: the connection, the server's URI, and the alias before it."""
        return {}

    @cached_property
    def listed(self) -> set[str]:
        return set()

    @cached_property
    def missed(self) -> set[str]:
        """The lists that it has read, and that changed while it had no stream."""
        return set()

    def has_listed(self, what: str) -> None:
        self.listed.add(what)
        self.missed.discard(what)

    def remember(self, id: RequestId | None, call: Call, answered: bool) -> None:
        if self.id and id is not None:
            self.endings[id] = Ending(call._replace(arguments=None), answered, elapsed())
            if len(self.endings) > KEPT_ENDINGS:
                self.endings.popitem(last=False)

    def end(self) -> None:
        for waiter in filter(None, [*self.waiters.values(), self.stream]):
            waiter.leave()


class Sessions:
    def __init__(self) -> None:
        self._by_agent: dict[str, OrderedDict[str, Session]] = {}
        self.on_end: Callable[[], None] = lambda: None

    def __iter__(self) -> Iterator[tuple[str, Session]]:
        return ((agent, session) for agent, own in self._by_agent.items() for session in own.values())

    def create(self, agent: str, mode: str) -> Session:
        own = self._by_agent.setdefault(agent, OrderedDict())
        if len(own) >= MOST_SESSIONS:
            idle = (key for key, session in own.items() if not session.waiters and not session.stream)
            self.end(agent, next(idle, next(iter(own))))
        id = os.urandom(16).hex()
        own[id] = Session(id, mode)
        return own[id]

    def find(self, agent: str, id: str) -> Session | None:
        own = self._by_agent.get(agent)
        if own and id in own:
            own.move_to_end(id)
            return own[id]
        return None

    def end(self, agent: str, id: str) -> None:
        if session := self._by_agent[agent].pop(id, None):
            session.end()
            if session.subscriptions:
                self.on_end()
