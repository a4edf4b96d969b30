"""The gateway's HTTP doors, behind one check of `Host` and `Origin`."""

import os
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from .. import __version__
from ..agents.endpoint import McpEndpoint
from ..agents.hook_endpoint import answer_hook
from ..evidence import presence
from ..home.state import INSTANCE_HEADER, MISDIRECTED
from ..journal.records import JournalEvent
from ..monitoring.health import answer_health
from ..operators import views
from ..operators.access import LocalAccess
from ..operators.alerts import needs_a_human
from ..operators.coded import with_code
from ..operators.server import OperatorEndpoint
from ..project import Project
from ..protocol import web, wire
from ..protocol.web import HttpError, HungUp, Receive, Scope, Send
from ..system.addresses import is_loopback


def is_welcome(scope: Scope, headers: dict[str, str], hosts: Iterable[str] = ()) -> bool:
    """A web page elsewhere, even on another local port, must not reach the gateway through a browser."""
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    scheme = "https" if scope["scheme"] in ("https", "wss") else "http"
    if origin is not None and origin.lower() != f"{scheme}://{host}":
        return False
    if host.startswith("127.0.0.1:") and host[10:].isdecimal():
        return True
    try:
        parts = urlsplit(f"//{host}")
        name, _ = parts.hostname or "", parts.port
    except ValueError:
        return False
    allowed = [each.lower() for each in hosts]
    return (
        parts.netloc == host and "@" not in host and (is_loopback(name) or name in allowed or host in allowed)
    )


def check_own_token(access: LocalAccess, headers: dict[str, str]) -> None:
    if web.bearer_hash(headers) != access.local_hash:
        raise HttpError(401, "The operator's token is missing or wrong.")


class App:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.instance = os.urandom(8).hex()
        self.mcp = McpEndpoint(project)
        self.operators = OperatorEndpoint(project)
        self.metrics: Callable[[Scope, Send, dict[str, str]], Awaitable[None]] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = web.headers_of(scope), scope["path"].rstrip("/")
        welcome = is_welcome(scope, headers, self.project.config.project.allowed_hosts)
        meant_for_us = headers.get(INSTANCE_HEADER, self.instance) == self.instance
        if scope["type"] == "websocket":
            if welcome and meant_for_us and path == "/operator":
                await self.operators(receive, send)
            else:
                await send({"type": "websocket.close"})
            return
        try:
            if not welcome:
                raise HttpError(403, "The request's Host or Origin is not this gateway's.")
            if not meant_for_us:
                raise HttpError(MISDIRECTED, "The request is for a gateway that no longer has this port.")
            if path in ("/mcp", wire.LINES_PATH):
                await self.mcp(scope, receive, send, headers)
            elif (scope["method"], path) == ("POST", "/hook"):
                await answer_hook(self.project, receive, send, headers)
            elif (scope["method"], path) in (("GET", "/status"), ("POST", "/shutdown")):
                check = scope["query_string"] == b"check"
                await self._control(send, headers, stop=path == "/shutdown", check=check)
            elif (scope["method"], path) == ("POST", "/ticket"):
                check_own_token(self.operators.access, headers)
                await web.respond(send, 200, {"code": self.operators.access.issue_own_code()})
            elif scope["method"] in ("GET", "HEAD") and path == "/health":
                await answer_health(self.project, send)
            elif (scope["method"], path) == ("GET", "/metrics") and self.metrics:
                await self.metrics(scope, send, headers)
            else:
                await self._pages(scope, receive, send)
        except HttpError as error:
            await web.refuse(send, error)
        except HungUp:
            pass

    async def _control(self, send: Send, headers: dict[str, str], stop: bool, check: bool) -> None:
        """For `ecluse status` and `shutdown`. They decide nothing, so they need no passphrase."""
        project = self.project
        check_own_token(self.operators.access, headers)
        if stop:
            project.stopping.set()
        elif check:
            await presence.check_now(project.upstreams.connections.values())
        gate = project.lookups.status()
        status = {
            "pid": os.getpid(),
            "version": __version__,
            "project": project.config.project.id,
            "locked": bool(gate.blocking),
            "awaiting_approval": sum(call.state == "awaiting_approval" for call in gate.open_calls),
            **with_code("journal_error", gate.journal_error),
            "connections": [views.health_view(each) for each in project.upstreams.connections.values()],
        }
        await web.respond(send, 200, status)

    @cached_property
    def _pages(self) -> Any:
        from starlette.routing import Router

        from ..operators.pages import routes

        return Router(routes())

    def notify_desktop(self, change: JournalEvent) -> None:
        project = self.project
        if (
            change.call
            and needs_a_human(change)
            and project.config.project.notifications
            and not self.operators.consoles
        ):
            from ..operators.desktop import notify

            language = views.language_of(project)
            project.tasks.spawn(
                notify, project.state, views.call_view(change.call), language, self._open_states
            )

    def _open_states(self) -> dict[str, str]:
        return {call.id: call.state for call in self.project.lookups.status().open_calls}
