"""Serves the Projects page on loopback, behind the console's own checks, until nobody has it open."""

import math
import os
from contextlib import suppress
from pathlib import Path

import anyio
import uvicorn
from starlette.routing import Router

from ..config.model import Limits
from ..core.message import Message
from ..home.state import Runtime, page_state, project_states
from ..operators import passphrase
from ..operators.access import LocalAccess, unauthorized
from ..operators.methods import Hello
from ..operators.pages import routes
from ..operators.sockets import POLICY_VIOLATION, Closed, Request, Socket, explain, no_method, validated
from ..protocol import web
from ..protocol.web import HttpError, Receive, Scope, Send
from ..protocol.wire import RpcError
from ..server.routes import check_own_token, is_welcome
from ..server.serve import bind, holding, web_settings
from ..text.words import system_language
from .methods import METHODS, Visit

IDLE_SECONDS = 1800
MOST_AT_ONCE = 8
LIMITS = Limits()


class PageAccess(LocalAccess):
    def _passphrases(self) -> set[bytes]:
        """Any project's lets an operator in. To act on a project, it has to be that project's."""
        records = map(passphrase.stored, project_states(self._state.home))
        return {record for record in records if record is not None}


class Page:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._access = PageAccess(page_state(home))
        self._files = Router(routes("projects.html"))
        self._visitors = 0
        self._one_plan_at_a_time = anyio.CapacityLimiter(1)
        self.lifetime = anyio.CancelScope(deadline=anyio.current_time() + IDLE_SECONDS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = web.headers_of(scope), scope["path"].rstrip("/")
        if scope["type"] == "websocket":
            if is_welcome(scope, headers) and path == "/operator":
                await receive()
                await send({"type": "websocket.accept"})
                with suppress(Closed):
                    await self._welcome(Socket(lambda: LIMITS, receive, send))
            else:
                await send({"type": "websocket.close"})
            return
        try:
            if not is_welcome(scope, headers):
                raise HttpError(403, "The request's Host or Origin is not this page's.")
            if (scope["method"], path) in (("GET", "/status"), ("POST", "/ticket"), ("POST", "/shutdown")):
                check_own_token(self._access, headers)
                await web.respond(send, 200, self._control(path))
            else:
                await self._files(scope, receive, send)
        except HttpError as error:
            await web.refuse(send, error)

    def _control(self, path: str) -> dict[str, str]:
        if path == "/shutdown":
            self.lifetime.cancel()
        self._count_visitors(0)
        return {"code": self._access.issue_own_code()} if path == "/ticket" else {}

    def _count_visitors(self, more: int) -> None:
        self._visitors += more
        self.lifetime.deadline = math.inf if self._visitors else anyio.current_time() + IDLE_SECONDS

    async def _welcome(self, socket: Socket) -> None:
        request = Request()
        with anyio.move_on_after(LIMITS.request_seconds):
            request = await socket.next_request()
        try:
            if request.method != "hello":
                raise request.fault or unauthorized(Message("operator.hello_first"))
            hello = validated(Hello, request.params)
            self._access.sign_out(*hello.signed_out)
            identity = await self._access.admit(hello.token, hello.code, hello.passphrase, None)
        except RpcError as error:
            await socket.reply(request, error=error.error)
        else:
            token = self._access.console_token(identity, hello.token)
            await socket.reply(request, result={"token": token, "language": system_language()})
            self._count_visitors(1)
            try:
                await self._attend(socket, Visit(self._home, identity, hello.passphrase))
            finally:
                self._count_visitors(-1)
        await socket.close(POLICY_VIOLATION)

    async def _attend(self, socket: Socket, visit: Visit) -> None:
        room = anyio.Semaphore(MOST_AT_ONCE)

        async def serve(request: Request) -> None:
            try:
                if not (method := METHODS.get(request.method)):
                    raise no_method(request)
                asked = validated(method, request.params)
                limiter = self._one_plan_at_a_time if asked.takes_turns else None
                body = {"result": await anyio.to_thread.run_sync(asked.run, visit, limiter=limiter)}
            except Exception as error:
                body = {"error": explain(error).error}
            with suppress(Closed):
                await socket.reply(request, **body)
            room.release()

        async with anyio.create_task_group() as group:
            with suppress(Closed):
                while request := await socket.next_request():
                    if not await self._access.still_admits(visit.identity):
                        break
                    await room.acquire()
                    group.start_soon(serve, request)


def serve_page(home: Path) -> None:
    async def run() -> None:
        page = Page(home)
        server = uvicorn.Server(web_settings(page, lambda: LIMITS))
        async with anyio.create_task_group() as group:
            group.start_soon(server.serve, [listener])
            host, port = listener.getsockname()[:2]
            state.announce(Runtime(os.getpid(), host, port, config=""))
            with page.lifetime:
                await anyio.sleep_forever()
            server.should_exit = True

    state = page_state(home)
    with holding(state), bind("127.0.0.1", 0) as listener:
        anyio.run(run)
