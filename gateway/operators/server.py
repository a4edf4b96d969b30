"""`/operator`: JSON-RPC over a websocket."""

import logging
from collections import deque
from contextlib import aclosing, suppress
from typing import Any, NamedTuple, TypeVar

import anyio
from anyio.abc import TaskGroup
from pydantic import ValidationError

from ..config.errors import BadSetting, ChangedUnseen
from ..core.message import Message
from ..core.tables import Table
from ..errors import Conflict, EcluseError, NotFound
from ..journal.engine import JournalError
from ..journal.records import JournalEvent
from ..project import Project
from ..protocol import wire
from ..protocol.web import FRAGMENT, Receive, Send
from ..protocol.wire import Json, RpcError
from ..system.tasks import Wakeup
from . import views
from .access import Access, Identity, unauthorized
from .coded import refusal
from .feed import Feed
from .methods import METHODS, Caller, Hello
from .replies import fragments

log = logging.getLogger(__name__)
P = TypeVar("P", bound=Table)

NOT_FOUND, CONFLICT, UNAVAILABLE = -32002, -32003, -32004
MOST_QUEUED = 32
POLICY_VIOLATION, TRY_AGAIN = 1008, 1013


class _Closed(Exception):
    pass


class _Request(NamedTuple):
    id: Any = None
    method: str = ""
    params: Any = None
    fault: RpcError | None = None

    @property
    def may_last(self) -> bool:
        """Whether the requests behind it go on without waiting for its end."""
        is_search = (
            self.method == "calls.list" and isinstance(self.params, dict) and self.params.get("search")
        )
        return bool(is_search) or (self.method in METHODS and METHODS[self.method].may_last)


class _Socket:
    def __init__(self, project: Project, receive: Receive, send: Send) -> None:
        self._project, self._receive, self._send = project, receive, send
        self._writing = anyio.Lock(fast_acquire=True)

    async def next_request(self) -> _Request:
        message = await self._receive()
        if message["type"] == "websocket.disconnect":
            raise _Closed
        limits = self._project.config.limits
        data = message.get("bytes") or (message.get("text") or "").encode()
        try:
            request = wire.parse(data, limits.json_depth, limits.json_values)
        except wire.BadJson as error:
            return _Request(
                fault=refusal(wire.PARSE_ERROR, Message("operator.unreadable", cause=error.message))
            )
        id = request.get("id") if isinstance(request, dict) else None
        if not isinstance(request, dict) or not isinstance(request.get("method"), str):
            return _Request(id, fault=refusal(wire.INVALID_REQUEST, Message("operator.one_request")))
        return _Request(id, request["method"], request.get("params") or {})

    async def write(self, text: str) -> None:
        async with self._writing:
            await self._tell({"type": "websocket.send", "text": text})

    async def reply(self, request: _Request, **body: Any) -> None:
        """A long one leaves as fast as its operator reads it, and calls go on between its fragments."""
        async with self._writing:
            for index, (text, more) in enumerate(fragments(wire.response(request.id, body))):
                await self._tell({"type": FRAGMENT, "text": text, "first": index == 0, "more": more})
                if more:
                    await anyio.lowlevel.checkpoint()

    async def close(self, code: int) -> None:
        with suppress(_Closed), anyio.move_on_after(1):
            await self._tell({"type": "websocket.close", "code": code})

    async def _tell(self, message: Json) -> None:
        try:
            await self._send(message)
        except (OSError, RuntimeError) as error:
            raise _Closed from error


def _validated(model: type[P], given: Any) -> P:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "params"
        message = Message("operator.bad_parameter", name=where, complaint=first["msg"])
        raise refusal(wire.INVALID_PARAMS, message, reason="invalid_params") from error


class OperatorEndpoint:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.access = Access(project)
        self._feed = Feed(project)
        self.consoles = 0
        """How many open consoles raise their own notifications."""
        self._named: dict[anyio.CancelScope, str] = {}
        self._console_tokens: dict[anyio.CancelScope, str] = {}

    def hear(self, change: JournalEvent) -> None:
        self._feed.hear(change)
        if change.type == "operator":
            for scope, name in self._named.items():
                if name == change.subject:
                    scope.cancel()

    def _drop_signed_out(self) -> None:
        for scope, token in self._console_tokens.items():
            if not self.access.is_console(token):
                scope.cancel()

    async def __call__(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "websocket.accept"})
        socket = _Socket(self._project, receive, send)
        with suppress(_Closed):
            request = _Request()
            with anyio.move_on_after(self._project.config.limits.request_seconds):
                request = await socket.next_request()
            try:
                hello, identity = await self._admit(request)
            except RpcError as error:
                await socket.reply(request, error=error.error)
                await socket.close(POLICY_VIOLATION)
            else:
                await self._attend(socket, request, hello, identity)
                await socket.close(TRY_AGAIN)

    async def _admit(self, request: _Request) -> tuple[Hello, Identity]:
        if request.method != "hello":
            raise request.fault or unauthorized(Message("operator.hello_first"))
        hello = _validated(Hello, request.params)
        self.access.sign_out(*hello.signed_out)
        self._drop_signed_out()
        return hello, await self.access.admit(hello.token, hello.code, hello.passphrase, hello.name)

    async def _attend(self, socket: _Socket, request: _Request, hello: Hello, identity: Identity) -> None:
        caller = Caller(self.access, identity)
        self.consoles += hello.console and hello.alerts
        try:
            async with anyio.create_task_group() as group:
                if not identity.local:
                    self._named[group.cancel_scope] = identity.name
                token = self.access.console_token(identity, hello.token) if hello.console else hello.token
                if token and self.access.is_console(token):
                    self._console_tokens[group.cancel_scope] = token
                with suppress(_Closed):
                    result = await hello.run(self._project, caller)
                    resumed = hello.after is not None and await self._feed.can_resume(hello.after)
                    result |= {"operator": identity.name, "local": identity.local, "resumed": resumed}
                    if hello.console:
                        result["token"] = token
                    await socket.reply(request, result=result)
                    after = (hello.after or 0) if resumed else result["seq"]
                    group.start_soon(self._push, socket, after, group.cancel_scope)
                    await self._take_requests(socket, caller, group)
                group.cancel_scope.cancel()
        finally:
            self.consoles -= hello.console and hello.alerts
            self._named.pop(group.cancel_scope, None)
            self._console_tokens.pop(group.cancel_scope, None)

    async def _push(self, socket: _Socket, after: int, scope: anyio.CancelScope) -> None:
        with suppress(_Closed, JournalError):
            async with aclosing(self._feed.follow(after)) as events:
                async for event in events:
                    await socket.write(event)
        scope.cancel()

    async def _take_requests(self, socket: _Socket, caller: Caller, group: TaskGroup) -> None:
        """Requests are served in their order, but a Stop waits for none."""
        queue: deque[_Request] = deque()
        room, arrived = anyio.Semaphore(MOST_QUEUED), Wakeup()

        async def serve(request: _Request) -> None:
            with suppress(_Closed):
                await socket.reply(request, **await self._serve(request, caller))
            room.release()
            if request.method == "console.sign_out":
                self._drop_signed_out()

        async def serve_in_order() -> None:
            with suppress(_Closed):
                while True:
                    while not queue:
                        await arrived.wait()
                    if not await self.access.still_admits(caller.identity):
                        break
                    if queue[0].may_last:
                        group.start_soon(serve, queue[0])
                    else:
                        await serve(queue[0])
                    queue.popleft()
            group.cancel_scope.cancel()

        group.start_soon(serve_in_order)
        while True:
            request = await socket.next_request()
            if request.method == "agents.stop":
                response = await self._serve(request, caller)
                # A Resume that it has overtaken must not have the last word, so it is then made again.
                if not any(each.method == "agents.resume" for each in queue):
                    await socket.reply(request, **response)
                    continue
            await room.acquire()
            queue.append(request)
            arrived.set()

    async def _serve(self, request: _Request, caller: Caller) -> Json:
        try:
            if request.fault:
                raise request.fault
            if not (method := METHODS.get(request.method)):
                raise refusal(
                    wire.METHOD_NOT_FOUND, Message("operator.no_method", method=request.method[:100])
                )
            asked = _validated(method, request.params)
            if method.is_local and not caller.identity.local:
                raise unauthorized(Message("settings.only_local"))
            # An action that has begun is finished, even if its operator leaves.
            with anyio.CancelScope(shield=True):
                result = await asked.run(self._project, caller)
            return {"result": result or {}}
        except Exception as error:
            return {"error": self._explain(error).error}

    def _explain(self, error: Exception) -> RpcError:
        if isinstance(error, RpcError):
            return error
        if not isinstance(error, EcluseError):
            log.error("An operator's request failed", exc_info=error)
            return self._error(wire.INTERNAL_ERROR, Message("gate.fault", error=str(error)), "gateway_error")
        if isinstance(error, NotFound):
            return self._error(NOT_FOUND, error.message, "not_found")
        if isinstance(error, Conflict):
            return self._error(
                CONFLICT, error.message, "conflict", call=error.call and views.call_view(error.call)
            )
        if isinstance(error, ChangedUnseen):
            return self._error(CONFLICT, error.message, "config_changed")
        if isinstance(error, BadSetting):
            return self._error(wire.INVALID_PARAMS, error.message, "invalid_setting")
        reason = "journal_unavailable" if isinstance(error, JournalError) else "config"
        return self._error(UNAVAILABLE, error.message, reason)

    def _error(self, code: int, message: Message, reason: str, **more: Any) -> RpcError:
        return refusal(code, message.edited(self._project.scrub), reason=reason, **more)
