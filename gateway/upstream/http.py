"""The link to a server over streamable HTTP. Only a handshake is ever sent again, to follow a redirect."""

import re
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

import anyio
import httpx2

from ..core.message import Message
from ..errors import EcluseError
from ..protocol import wire
from ..protocol.headers import asked_wait, routing_headers
from ..protocol.replies import number_of
from ..protocol.sse import EventParser
from ..protocol.wire import Json
from ..system.addresses import is_loopback
from ..system.clock import elapsed
from .http_errors import never_connected, redirected_away, turned_away
from .link import NOBODY, Link, LinkContext, Listener, Lost, NotSent, Reply, as_reply, unreadable
from .oauth import Login

CONNECT_SECONDS = 10
# Statuses with which a server turns a request away unread. Any other failure may follow the work.
TURNED_AWAY = frozenset({400, 401, 402, 403, 404, 405, 406, 407, 410, 411, 413, 414, 415, 421, 422, 429, 431})
# Some servers answer 400, not 404, to a session that they have forgotten.
NO_SESSION = re.compile(
    rb"session[ _-]?id|session (not found|(has )?expired)|(invalid|unknown|no valid|expired) session", re.I
)
NEVER_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.UnsupportedProtocol)
GREETINGS = ("server/discover", "initialize")
MOST_REDIRECTS = 5
# A server's `retry: 0` must not make a busy loop.
SHORTEST_PAUSE_SECONDS = 0.05
# A server that floods its stream gives way to other work after this many events.
EVENTS_AT_ONCE = 32


class _Moved(Exception):
    """A handshake was redirected within the server's origin."""

    def __init__(self, url: str) -> None:
        self.url = url


class HttpLink(Link):
    def __init__(
        self, context: LinkContext, url: str, headers: Mapping[str, str], login: Login | None
    ) -> None:
        super().__init__(context)
        self._url = url
        self._headers = {name.lower(): value.strip() for name, value in headers.items()}
        self._login = login
        self._session: str | None = None
        self._clients: dict[bool, httpx2.AsyncClient] = {}
        self._listening = anyio.CancelScope()

    async def open(self) -> None:
        try:
            self._clients = await anyio.to_thread.run_sync(self._make_clients)
        except (httpx2.InvalidURL, ValueError, OSError, ImportError) as error:
            raise NotSent(Message("connection.bad_settings", error=type(error).__name__)) from error

    def _make_clients(self) -> dict[bool, httpx2.AsyncClient]:
        url = httpx2.URL(self._url)
        if not all(text.isascii() and text.isprintable() for pair in self._headers.items() for text in pair):
            raise NotSent(Message("connection.bad_header"))
        local = is_loopback(url.host)
        plain = local and url.scheme == "http"
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else httpx2.create_ssl_context()
        # A mutation gets a new socket. On a reused one, a server that had just closed it would look like
        # a server that died at work, and lock the project.
        return {
            mutating: httpx2.AsyncClient(
                verify=trust,
                trust_env=not local,
                follow_redirects=False,
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                limits=httpx2.Limits(
                    max_connections=None, max_keepalive_connections=0 if mutating else 32, keepalive_expiry=2
                ),
            )
            for mutating in (False, True)
        }

    async def aclose(self) -> None:
        self._listening.cancel()
        if self._session and not self.failure:
            with suppress(NotSent, Lost), anyio.move_on_after(1):
                async with self._send("DELETE", {}):
                    pass
        self.fail(Message("connection.closed"))
        for client in self._clients.values():
            await client.aclose()

    @asynccontextmanager
    async def _send(
        self,
        verb: str,
        extra: Mapping[str, str],
        message: Json | None = None,
        listener: Listener = NOBODY,
        url: str | None = None,
    ) -> AsyncIterator[httpx2.Response]:
        headers = {"accept": "application/json, text/event-stream", **self._headers, **extra}
        if message:
            headers["content-type"] = "application/json"
        if self.version:
            headers["mcp-protocol-version"] = self.version
        if self._session:
            headers["mcp-session-id"] = self._session
        try:
            token = await self._login.bearer() if self._login else None
        except EcluseError as error:
            self.fail(error.message)
            raise NotSent(error.message) from error
        if token:
            headers["authorization"] = f"Bearer {token}"
        client = self._clients[listener.mutating]
        if client.is_closed:
            raise NotSent(Message("connection.closed"))
        request = client.build_request(
            verb,
            url or self._url,
            headers=httpx2.Headers(headers, encoding="latin-1"),  # An event's id goes back as it came.
            content=wire.encode(message) if message else None,
        )

        async def before_the_first_byte(step: str, _: object) -> None:
            # Not before connecting: Windows takes seconds to refuse, and that is not the server's silence.
            if step.endswith("send_request_headers.started"):
                listener.check()

        request.extensions["trace"] = before_the_first_byte
        try:
            response = await client.send(request, stream=True)
        except NEVER_CONNECTED as error:
            why = never_connected(request.url, error)
            self.fail(why)
            raise NotSent(why) from error
        except httpx2.HTTPError as error:
            raise Lost(Message("connection.cut")) from error
        if not response.is_success:
            self.quiet_until = elapsed() + asked_wait(response.headers)
        try:
            if response.status_code == 401:
                why = self._login.rejected(token) if self._login else Message("connection.key_refused")
                self.fail(why)
                raise NotSent(turned_away(response, advice=why))
            if response.status_code == 404 and self._session and verb == "POST":
                raise self._session_gone()
            if message and message.get("method") in GREETINGS and response.has_redirect_location:
                raise _Moved(_within_origin(response))
            yield response
        except httpx2.HTTPError as error:
            raise Lost(Message("connection.cut")) from error
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()

    def _session_gone(self) -> NotSent:
        self.fail(why := Message("connection.session_gone"))
        return NotSent(why)

    def _cancel(self, id: int) -> None:
        if self.version != wire.MODERN:  # There, closing the request's stream was the cancel.
            super()._cancel(id)

    async def post(self, message: Json) -> None:
        async with self._send("POST", {}, message):
            pass

    async def _exchange(self, message: Json, listener: Listener, headers: Mapping[str, str]) -> Reply:
        extra = {**routing_headers(message["method"], message["params"]), **headers}
        if message["method"] not in GREETINGS:
            return await self._post_request(message, listener, extra, self._url)
        url = self._url
        for _ in range(MOST_REDIRECTS + 1):
            try:
                reply = await self._post_request(message, listener, extra, url)
            except _Moved as moved:
                url = moved.url
            else:
                self._url = url
                return reply
        raise NotSent(Message("connection.redirect_loop"))

    async def _post_request(
        self, message: Json, listener: Listener, extra: dict[str, str], url: str
    ) -> Reply:
        events = EventParser()
        try:
            async with self._send("POST", extra, message, listener, url) as response:
                if message["method"] == "initialize":
                    self._session = response.headers.get("mcp-session-id")
                if response.status_code != 200 or not _is_stream(response):
                    return await self._whole_reply(response, message["id"], listener)
                if reply := await self._follow(response, events, message["id"], listener):
                    return reply
        except Lost as lost:
            if lost.cause != "cut" or not events.last_id:
                raise
        with anyio.move_on_after(self._context.limits().call_seconds):
            if reply := await self._resume(events, message["id"], listener, url):
                return reply
        raise Lost(Message("connection.ended_early"))

    async def _whole_reply(self, response: httpx2.Response, id: int, listener: Listener) -> Reply:
        status = response.status_code
        if status != 200 and status not in TURNED_AWAY:
            code = "connection.redirect" if 300 <= status < 400 else "connection.status"
            raise Lost(Message(code, status=status), "bad_reply")
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > self._context.limits().reply_bytes:
                break
        raw = bytes(body)
        try:
            messages = self._parse(raw)
        except wire.BadJson as error:
            if status == 200:
                raise unreadable(error.message) from error
            messages = []
        if status == 400 and self._session and NO_SESSION.search(raw[:1024]):
            self._session_gone()
        if reply := self._take(messages, id, listener):
            return reply
        if status == 200:
            raise unreadable(Message("connection.other_request"))
        said = wire.member(messages[0][0], "error").get("message") if messages else None
        raise NotSent(self.failure or turned_away(response, said))

    def _take(
        self, messages: list[tuple[Json, bytes]], id: int | None, listener: Listener | None
    ) -> Reply | None:
        """Hand on what is not a reply, and return the reply to `id` if it is there."""
        reply = None
        for message, raw in messages:
            if "method" in message:
                self._dispatch(message, listener)
            elif id and not reply and number_of(message.get("id")) == id:
                reply = as_reply(message, raw)
        return reply

    async def _follow(
        self, response: httpx2.Response, events: EventParser, id: int | None, listener: Listener | None
    ) -> Reply | None:
        """Read a stream until the reply to `id`, or its end."""
        events.restart()
        async for chunk in response.aiter_bytes():
            for count, raw in enumerate(events.feed(chunk), 1):
                if count % EVENTS_AT_ONCE == 0:
                    await anyio.lowlevel.checkpoint()
                try:
                    messages = self._parse(raw)
                except wire.BadJson as error:
                    if id is not None and self._addressee(raw) == id:
                        raise unreadable(error.message) from error
                    continue
                if reply := self._take(messages, id, listener):
                    return reply
            if events.buffered > self._context.limits().reply_bytes:
                raise unreadable(Message("connection.too_large", most=self._context.limits().reply_bytes))
        return None

    async def _resume(self, events: EventParser, id: int, listener: Listener, url: str) -> Reply | None:
        """Poll for the rest of a stream, until the call's deadline. A GET does not send the request again."""
        while events.last_id and self.version != wire.MODERN:
            await _pause(events)
            if listener.is_over:
                break
            try:
                async with self._send("GET", _stream_headers(events), url=url) as response:
                    if response.status_code != 200 or not _is_stream(response):
                        break
                    if reply := await self._follow(response, events, id, listener):
                        return reply
            except NotSent:
                break  # Says nothing of the request, which had left.
            except Lost as lost:
                if lost.cause != "cut":
                    raise
        return None

    async def listen(self) -> None:
        served, events = False, EventParser()
        with self._listening, suppress(NotSent):
            while not self.failure:
                with suppress(Lost):
                    async with self._send("GET", _stream_headers(events)) as response:
                        if response.status_code == 200 and _is_stream(response):
                            served = True
                            await self._follow(response, events, None, None)
                        elif events.last_id:  # The server gives ids, and may be unable to replay from one.
                            events.last_id = None
                        elif served and self._session and response.status_code in (400, 404):
                            raise self._session_gone()
                        else:
                            return
                await _pause(events)


def _stream_headers(events: EventParser) -> dict[str, str]:
    resuming = {"last-event-id": events.last_id} if events.last_id else {}
    return {"accept": "text/event-stream", **resuming}


async def _pause(events: EventParser) -> None:
    await anyio.sleep(max(events.retry_seconds, SHORTEST_PAUSE_SECONDS))


def _within_origin(redirect: httpx2.Response) -> str:
    """Where a redirect leads. Another origin would be given the connection's keys, so it raises."""
    here = redirect.request.url
    there = here.join(redirect.headers["location"])
    # Behind a proxy that ends TLS, a server takes itself for http://. With no port named, https:// is kept.
    same_scheme = there.scheme == here.scheme or (there.scheme == "http" and there.port is None)
    if not same_scheme or (there.host, there.port) != (here.host, here.port):
        raise NotSent(redirected_away(there))
    return str(here.copy_with(raw_path=there.raw_path))


def _is_stream(response: httpx2.Response) -> bool:
    return response.headers.get("content-type", "").lower().startswith("text/event-stream")
