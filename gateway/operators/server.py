"""`/operator`: lets an operator in, serves its requests and pushes the events."""

from collections import deque
from contextlib import aclosing, suppress

import anyio
from anyio.abc import TaskGroup

from ..core.message import Message
from ..journal.engine import JournalError
from ..journal.records import JournalEvent
from ..project import Project
from ..protocol.web import Receive, Send
from ..protocol.wire import Json, RpcError
from ..system.tasks import Wakeup
from .access import Access, Identity, unauthorized
from .feed import Feed
from .methods import METHODS, Caller, Hello
from .sockets import POLICY_VIOLATION, TRY_AGAIN, Closed, Request, Socket, explain, no_method, validated

MOST_QUEUED = 32


def _may_last(request: Request) -> bool:
    """Whether the requests behind it go on without waiting for its end."""
    method, params = request.method, request.params
    is_search = method == "calls.list" and isinstance(params, dict) and params.get("search")
    return bool(is_search) or (method in METHODS and METHODS[method].may_last)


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
        socket = Socket(lambda: self._project.config.limits, receive, send)
        with suppress(Closed):
            request = Request()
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

    async def _admit(self, request: Request) -> tuple[Hello, Identity]:
        if request.method != "hello":
            raise request.fault or unauthorized(Message("operator.hello_first"))
        hello = validated(Hello, request.params)
        self.access.sign_out(*hello.signed_out)
        self._drop_signed_out()
        return hello, await self.access.admit(hello.token, hello.code, hello.passphrase, hello.name)

    async def _attend(self, socket: Socket, request: Request, hello: Hello, identity: Identity) -> None:
        caller = Caller(self.access, identity)
        self.consoles += hello.console and hello.alerts
        try:
            async with anyio.create_task_group() as group:
                if not identity.local:
                    self._named[group.cancel_scope] = identity.name
                token = self.access.console_token(identity, hello.token) if hello.console else hello.token
                if token and self.access.is_console(token):
                    self._console_tokens[group.cancel_scope] = token
                with suppress(Closed):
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

    async def _push(self, socket: Socket, after: int, scope: anyio.CancelScope) -> None:
        with suppress(Closed, JournalError):
            async with aclosing(self._feed.follow(after)) as events:
                async for event in events:
                    await socket.write(event)
        scope.cancel()

    async def _take_requests(self, socket: Socket, caller: Caller, group: TaskGroup) -> None:
        """Requests are served in their order, but a Stop waits for none."""
        queue: deque[Request] = deque()
        room, arrived = anyio.Semaphore(MOST_QUEUED), Wakeup()

        async def serve(request: Request) -> None:
            with suppress(Closed):
                await socket.reply(request, **await self._serve(request, caller))
            room.release()
            if request.method == "console.sign_out":
                self._drop_signed_out()

        async def serve_in_order() -> None:
            with suppress(Closed):
                while True:
                    while not queue:
                        await arrived.wait()
                    if not await self.access.still_admits(caller.identity):
                        break
                    if _may_last(queue[0]):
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

    async def _serve(self, request: Request, caller: Caller) -> Json:
        try:
            if not (method := METHODS.get(request.method)):
                raise no_method(request)
            asked = validated(method, request.params)
            if method.is_local and not caller.identity.local:
                raise unauthorized(Message("settings.only_local"))
            # An action that has begun is finished, even if its operator leaves.
            with anyio.CancelScope(shield=True):
                result = await asked.run(self._project, caller)
            return {"result": result or {}}
        except Exception as error:
            return {"error": explain(error, self._project.scrub).error}
