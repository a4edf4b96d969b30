"""A link carries requests to one server, each once, and tells "never sent" from "cannot tell"."""

import itertools
import random
import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import anyio

from .. import __version__
from ..config.model import Limits
from ..core.message import Message
from ..errors import ExplainedError
from ..protocol import wire
from ..protocol.replies import messages_in, number_of
from ..protocol.wire import Json
from ..system.tasks import Tasks

IDENTITY = {"name": "ecluse", "version": __version__}
LOG_LEVELS = {
    name: rank
    for rank, name in enumerate(
        ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
    )
}
# A server's requests past this many unanswered ones are dropped: each would hold a task.
MOST_QUESTIONS = 1024
HANDSHAKE = ("server/discover", "initialize", "subscriptions/listen")
_ID = re.compile(rb'"id"\s*:\s*"?(\d{10})\b')


def wants_line(level: str | None, params: Json) -> bool:
    """Whether a client that asked for `level` is given a log line. One of no known level counts as info."""
    return level in LOG_LEVELS and LOG_LEVELS.get(str(params.get("level")), 1) >= LOG_LEVELS[level]


class NotSent(ExplainedError):
    """There is proof that nothing reached the server."""


class Lost(ExplainedError):
    """The request may have reached the server, and its answer will not come."""

    def __init__(self, message: Message | str, cause: str = "cut") -> None:
        super().__init__(message)
        self.cause = cause


class Declined(ExplainedError):
    """The gateway's own tools, or a check just before sending, refused the call and touched nothing."""

    def __init__(self, reason: str, message: Message | str) -> None:
        super().__init__(message)
        self.reason = reason


class Reply(NamedTuple):
    """A JSON-RPC reply with either an object `result` or an `error`, parsed and as it came."""

    message: Json
    raw: bytes
    diff: str | None = None
    verified: bool = False


class Listener:
    """Who a request is made for. This base is the gateway itself, which ignores notes and questions."""

    agent: str | None = None
    """Set while an agent can be told of the server's notes and asked its questions."""
    owner: str | None = None
    """The agent that made the request, even once it no longer listens."""
    capabilities: Mapping[str, object] = {}
    mutating = False

    @property
    def is_over(self) -> bool:
        """Whether an agent's request has passed its deadline."""
        return bool(self.owner) and not self.agent

    def log_level(self) -> str | None:
        """The least severe log lines wanted, for a server that is told with each request."""
        return None

    def check(self) -> None:
        """Called just before the first byte leaves. May raise `NotSent`."""

    def notify(self, method: str, params: Json) -> None:
        """Progress, or a log line."""

    async def ask(self, method: str, params: Json) -> Json:
        """Answer a server's request with `{"result": …}` or `{"error": …}`."""
        if method == "roots/list" and not self.agent:
            return {"result": {"roots": []}}  # Roots would widen the server's access.
        # This client cannot be asked. An error would fail the tool, and a cancel agrees to nothing.
        if method == "elicitation/create" and self.agent:
            return {"result": {"action": "cancel"}}
        return {"error": {"code": wire.METHOD_NOT_FOUND, "message": f"No agent can answer {method} now."}}


NOBODY = Listener()


@dataclass(frozen=True, slots=True)
class LinkContext:
    """What a link needs of its connection."""

    tasks: Tasks
    limits: Callable[[], Limits]
    log: Callable[[str], None]
    start_log: Callable[[str], None]
    notice: Callable[[str, Json], None]
    closed: Callable[[], None]


class Link(ABC):
    checks_calls = False
    """Whether `check` and `preview` have anything to do."""

    def __init__(self, context: LinkContext) -> None:
        self.version: str | None = None
        self.failure: Message | None = None
        """Why the link takes no more requests."""
        self.destination = ""
        self.quiet_until = 0.0
        """When its server asked to be tried again, by `system.clock`."""
        self.listeners: dict[int, Listener] = {}
        self._context = context
        self._tasks = context.tasks.owned_by(self._fail_on_fault)
        self.spawn = self._tasks.spawn
        """A fault in one of the link's tasks ends the link, and its connection starts another."""
        # Ten digits, so that the id can be picked out of a reply that does not parse.
        self._ids = itertools.count(random.randrange(10**9, 15 * 10**8))
        self._questions: dict[object, anyio.CancelScope] = {}
        self._answering = 0
        self._has_served = False

    @abstractmethod
    async def open(self) -> None:
        """Raises `NotSent` if the server cannot be started."""

    @abstractmethod
    async def aclose(self) -> None: ...

    @abstractmethod
    async def post(self, message: Json) -> None:
        """Send a notification or a response."""

    @abstractmethod
    async def _exchange(self, message: Json, listener: Listener, headers: Mapping[str, str]) -> Reply: ...

    async def listen(self) -> None:  # noqa: B027
        """Follow a legacy server's notifications outside calls, where that takes a request."""

    async def check(self, tool: str, arguments: Json) -> None:  # noqa: B027
        """Raise `Declined` if the call is known to be refused now. Cheaper than `preview`."""

    async def preview(self, tool: str, arguments: Json) -> str | None:
        """The change that a call would make, if known without side effects. May raise `Declined`."""
        return None

    async def why_it_ended(self) -> Message | None:
        """For a server that has stopped, once it has had a moment to finish saying why."""
        return None

    def fail(self, why: Message) -> None:
        if self.failure is None:
            self.failure = why
            self._context.closed()

    def _fail_on_fault(self, error: Exception) -> None:
        self.fail(Message("connection.fault", error=repr(error)))

    async def request(
        self, method: str, params: Json, listener: Listener = NOBODY, headers: Mapping[str, str] | None = None
    ) -> Reply:
        if self.failure:
            raise NotSent(self.failure)
        id = next(self._ids)
        meta = {key: value for key, value in wire.member(params, "_meta").items() if key != "progressToken"}
        if listener.agent:
            meta["progressToken"] = id  # Progress restarts the silence clock, whoever else wants it.
        if self.version == wire.MODERN:
            meta[wire.VERSION_KEY], meta[wire.CLIENT_KEY] = wire.MODERN, IDENTITY
            meta[wire.CAPABILITIES_KEY] = dict(listener.capabilities)
            if level := listener.log_level():
                meta[wire.LOG_LEVEL_KEY] = level
        else:
            for key in (wire.VERSION_KEY, wire.CLIENT_KEY, wire.CAPABILITIES_KEY, wire.LOG_LEVEL_KEY):
                meta.pop(key, None)
        params = {**params, "_meta": meta}
        if not meta:
            del params["_meta"]
        self.listeners[id] = listener
        self._has_served |= not (method in HANDSHAKE or method.endswith("/list"))
        try:
            message = wire.request(id, method, params)
            return await self._exchange(message, listener, headers or {})
        except anyio.get_cancelled_exc_class():
            if not listener.mutating and not self.failure and method != "initialize":
                self._cancel(id)
            raise
        finally:
            del self.listeners[id]

    async def ping(self) -> None:
        await self.request("server/discover" if self.version == wire.MODERN else "ping", {})

    def _cancel(self, id: int) -> None:
        """Tell the server that nobody wants a read's answer any more."""
        self.spawn(self.post_quietly, wire.notification("notifications/cancelled", {"requestId": id}))

    async def post_quietly(self, message: Json) -> None:
        with suppress(NotSent, Lost), anyio.move_on_after(10):
            await self.post(message)

    def _log(self, line: str) -> None:
        """Until its first call, a server has no argument or result to repeat."""
        self._context.log(line)
        if not self._has_served:
            self._context.start_log(line)

    def _parse(self, raw: bytes) -> list[tuple[Json, bytes]]:
        limits = self._context.limits()
        if len(raw) > limits.reply_bytes:
            raise wire.BadJson(Message("connection.too_large", most=limits.reply_bytes))
        return messages_in(raw, limits.json_depth, limits.json_values)

    def _addressee(self, raw: bytes) -> int | None:
        """The request that an unreadable message replies to, if its ends tell."""
        if not raw[:64].lstrip().startswith((b"{", b"[")) or b'"method"' in raw[:64]:
            return None
        ids = map(int, _ID.findall(raw[:256] + b" " + raw[-256:]))
        return next((id for id in ids if id in self.listeners), None)

    def _dispatch(self, message: Json, listener: Listener | None = None) -> None:
        """Hand on a server's request or notification. `listener` is known on a call's own stream."""
        method, params = message["method"], wire.member(message, "params")
        if not isinstance(method, str):
            return
        if isinstance(id := message.get("id"), int | float | str):
            if self._answering < MOST_QUESTIONS:
                self._answering += 1
                self.spawn(self._answer, id, method, params, listener or self._only_agent())
        elif method == "notifications/progress":
            token = number_of(params.get("progressToken"))
            if token and token in self.listeners:
                self.listeners[token].notify(method, params)
        elif method == "notifications/cancelled":
            if isinstance(id := params.get("requestId"), int | float | str) and id in self._questions:
                self._questions[id].cancel()
        elif method == "notifications/message" and (heard := listener or self._only_agent()).agent:
            heard.notify(method, params)
        else:
            self._context.notice(method, params)

    def _only_agent(self) -> Listener:
        """On a shared stream, nothing says which call a question is about. Never ask the wrong agent."""
        attended = [listener for listener in self.listeners.values() if listener.agent]
        owners = {listener.owner for listener in self.listeners.values() if listener.owner}
        return attended[-1] if attended and len(owners) == 1 else NOBODY

    async def _answer(self, id: float | str, method: str, params: Json, listener: Listener) -> None:
        with anyio.CancelScope() as self._questions[id]:
            try:
                body = {"result": {}} if method == "ping" else await listener.ask(method, params)
                self._questions.pop(id, None)
                await self.post_quietly(wire.response(id, body))
            finally:
                self._questions.pop(id, None)
                self._answering -= 1


def as_reply(message: Json, raw: bytes) -> Reply:
    """Check a reply's shape. Some servers add a null for the member that they do not use."""
    result, error = message.get("result"), message.get("error")
    if isinstance(result, dict) and error is None:
        message.pop("error", None)
    elif isinstance(error, dict) and result is None:
        message.pop("result", None)
    else:
        raise unreadable(Message("connection.no_result"))
    return Reply(message, raw.removeprefix(BOM_UTF8))


def unreadable(cause: Message) -> Lost:
    return Lost(Message("connection.unreadable", cause=cause), "bad_reply")
