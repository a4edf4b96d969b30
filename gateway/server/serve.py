"""Runs the gateway: one process per project and machine."""

import asyncio
import gc
import logging
import os
import signal
import socket
import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import anyio
import uvicorn
from filelock import FileLock, Timeout

from ..config.model import Config, Limits
from ..core.message import Message
from ..errors import EcluseError, os_cause
from ..home.redaction import Scrubber
from ..home.state import Runtime, StateFolder
from ..home.vault import Vault
from ..monitoring.logs import start_logging
from ..project import Project
from ..system import sockets
from ..system.addresses import is_loopback
from ..system.files import remove
from ..text.printing import log_line
from .http import http_protocol
from .routes import App
from .websocket import Fragmenting
from .wiring import open_project

log = logging.getLogger(__name__)

# Commands take the lock for an instant, to see whether a gateway holds it.
LOCK_SECONDS = 1
# Longer than clients keep an idle connection, so that it is never the gateway that closes one in use.
KEEP_ALIVE_SECONDS = 620
# A call makes hundreds of objects and frees them itself, so collecting every 700 only costs time.
YOUNG_OBJECTS = 10_000


class AlreadyRunning(EcluseError):
    pass


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The gateway drains first, so it takes the signals itself."""
        yield


def bind(host: str, port: int) -> socket.socket:
    try:
        listener = sockets.listen(host, port, backlog=2048)
    except OSError as error:
        cause = sockets.why_not(error)
        raise EcluseError(Message("serve.cannot_listen", host=host, port=port, cause=cause)) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def web_settings(app: Any, limits: Callable[[], Limits], **tls: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=http_protocol(lambda: limits().request_seconds),
        ws=Fragmenting,
        ws_max_size=limits().request_bytes,
        ws_ping_interval=None,  # An operator that is slow to read is not gone.
        ws_per_message_deflate=False,
        interface="asgi3",
        lifespan="off",
        log_config=None,
        log_level=logging.ERROR,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=2,
        **tls,
    )


def _server(project: Project, app: App, tls: bool) -> _Server:
    config = project.config
    cert, key = config.project.tls_cert, config.project.tls_key
    settings = web_settings(
        app,
        lambda: project.config.limits,
        ssl_certfile=str(config.resolve(cert)) if tls and cert else None,
        ssl_keyfile=str(config.resolve(key)) if tls and key else None,
        ssl_keyfile_password="none",  # Or OpenSSL would ask on a terminal that may not be there.
    )
    try:
        settings.load()
    except (OSError, ssl.SSLError) as error:
        raise EcluseError(Message("serve.bad_tls", path=str(config.path), error=os_cause(error))) from error
    if settings.ssl:
        # Threaded TLS 1.3 clients can lose their first request while they read a session ticket.
        settings.ssl.num_tickets = 0
    return _Server(settings)


def _stop_on_signals(project: Project) -> None:
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        from ..system.windows import on_console_close

        def stop(*_: object) -> None:
            with suppress(RuntimeError):  # The loop has ended already.
                loop.call_soon_threadsafe(project.stopping.set)

        on_console_close(stop)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK):
            signal.signal(number, stop)
    else:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                loop.add_signal_handler(number, project.stopping.set)


async def _run(config: Config, state: StateFolder, listeners: dict[bool, socket.socket]) -> None:
    vault = Vault(state)
    scrub = Scrubber(vault)
    scrub.learn(config)
    start_logging(config.operations, state, scrub)
    async with open_project(config, state, vault, scrub) as app:
        project = app.project
        servers = {tls: _server(project, app, tls) for tls in listeners}
        _stop_on_signals(project)
        async with anyio.create_task_group() as group:
            for tls, server in servers.items():
                group.start_soon(server.serve, [listeners[tls]])
            host, port = listeners[False].getsockname()[:2]
            runtime = Runtime(
                os.getpid(), host, port, str(config.path), config.limits.request_bytes, app.instance
            )
            state.announce(runtime)
            log_line(log.info, Message("serve.serving", id=config.project.id, url=runtime.mcp_url))
            if project.lookups.status().blocking:
                log_line(log.warning, Message("serve.locked"))
            gc.freeze()  # What is loaded by now lasts, and collections need not walk it.
            gc.set_threshold(YOUNG_OBJECTS)
            await project.stopping.wait()
            await project.gate.drain()
            app.mcp.close()
            for server in servers.values():
                server.should_exit = True
    log_line(log.info, Message("serve.stopped"))


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


@contextmanager
def holding(state: StateFolder) -> Iterator[None]:
    """One process at a time has a state, and what it announces there goes with it."""
    state.create()
    try:
        lock = FileLock(state.lock, timeout=LOCK_SECONDS).acquire()
    except Timeout:
        other = state.runtime()
        message = Message("serve.already", id=state.project_id)
        if other:
            message = Message("serve.already_as", id=state.project_id, pid=other.pid, config=other.config)
        raise AlreadyRunning(message) from None
    with lock:
        remove(state.runtime_file)
        try:
            yield
        finally:
            with suppress(OSError):
                remove(state.runtime_file)


def serve(config: Config, state: StateFolder) -> None:
    with holding(state), ExitStack() as stack:
        # With TLS, this machine's own commands and bridges keep a plain door on loopback.
        host, port = config.project.address
        tls = bool(config.project.tls_cert)
        if not tls and not is_loopback(host):
            raise EcluseError(Message("serve.exposed", host=host))
        listeners = {tls: stack.enter_context(bind(host, port))}
        if tls:
            listeners[False] = stack.enter_context(bind("127.0.0.1", 0))
        options: dict[str, Any] = {"use_uvloop": bool(find_spec("uvloop"))}
        if sys.platform == "win32":
            from ..system.windows_loop import new_loop

            options = {"loop_factory": new_loop}
        try:
            anyio.run(_run, config, state, listeners, backend_options=options)
        except BaseExceptionGroup as group:
            raise _first_cause(group) from None
