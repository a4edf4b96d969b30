"""One request of an agent, and its response."""

from abc import ABC, abstractmethod

import anyio

from ..gate import Waiter
from ..protocol import wire
from ..protocol.web import JSON_TYPE, Send, head_for, hung_up, on_hang_up
from ..protocol.wire import Json
from .sessions import RequestId, Session

STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache, no-transform")]
# Up to this size a response fits the socket's buffer, and is on its way as soon as it is written.
SMALL_BYTES = 32 * 1024
# A client that takes nothing of a response for this long has hung up.
WRITE_SECONDS = 60


class Exchange(ABC):
    may_stream = True
    ended = False
    headers: dict[str, str] | None = None
    """Over HTTP."""

    def __init__(
        self,
        agent: str,
        mode: str,
        session: Session,
        id: RequestId | None = None,
        params: Json | None = None,
        modern: bool = False,
    ) -> None:
        self.agent, self.mode, self.session = agent, mode, session
        self.id, self.params, self.modern = id, params or {}, modern
        self.meta = wire.member(params, "_meta")
        self.waiter = (
            Waiter(wire.member(self.meta, wire.CAPABILITIES_KEY), self.meta.get(wire.LOG_LEVEL_KEY))
            if modern
            else Waiter(session.capabilities, session.log_level)
        )

    async def answer(self, result: Json) -> bool:
        if self.modern and "resultType" not in result:
            result = {**result, "resultType": "complete"}
        return await self.reply({"result": result})

    @abstractmethod
    async def reply(self, body: Json, status: int = 200) -> bool:
        """Returns whether the client was there to take all of it."""

    @abstractmethod
    async def tell(self, message: Json) -> None:
        """Send a notification or a request ahead of the answer, if the client takes a stream."""

    @abstractmethod
    async def keep_alive(self) -> None: ...

    @abstractmethod
    async def end(self) -> None:
        """End the response with no answer, as after a cancel."""


class HttpExchange(Exchange):
    """Plain JSON when the answer is quick, else an event stream."""

    streaming = False

    def attach(self, send: Send, headers: dict[str, str]) -> None:
        """From here on, a hang-up shows as `waiter.gone`."""
        self._send, self.headers = send, headers
        self.extra_headers: list[tuple[bytes, bytes]] = []
        accepted = headers.get("accept", "*/*")
        self.may_stream = "text/event-stream" in accepted or "*/*" in accepted
        on_hang_up(send, self._take_hang_up)

    def _take_hang_up(self) -> None:
        if not self.ended:
            self.waiter.leave()

    async def _write(self, body: bytes) -> None:
        with anyio.move_on_after(WRITE_SECONDS) as patience:
            await self._send({"type": "http.response.body", "body": body, "more_body": True})
        if patience.cancelled_caught:
            self.waiter.leave()

    async def _open_stream(self) -> None:
        if not self.streaming:
            self.streaming = True
            headers = STREAM_HEADERS + self.extra_headers
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})

    async def tell(self, message: Json) -> None:
        if self.may_stream:
            await self._open_stream()
            await self._write(_event(message))

    async def keep_alive(self) -> None:
        if self.may_stream:
            await self._open_stream()
            await self._write(b": waiting\n\n")

    async def reply(self, body: Json, status: int = 200) -> bool:
        if self.waiter.gone:
            await self.end()
            return False
        message = wire.response(self.id, body)
        data = _event(message) if self.streaming else wire.encode(message)
        is_small = len(data) <= SMALL_BYTES and not self.streaming
        if not self.streaming:
            headers = [JSON_TYPE, (b"content-length", b"%d" % len(data)), *self.extra_headers]
            head = await head_for(self._send, status, headers)
            if is_small:
                data = head + data
            else:
                await self._write(head)
        if not is_small:
            # The closing brace is kept back, so that a client that hangs up by then cannot have the answer.
            await self._write(data[:-3])
            await self._write(b"")  # Waits until the socket has taken it.
            data = data[-3:]
        delivered, self.ended = not (self.waiter.gone or hung_up(self._send)), True
        await self._finish(data)
        return delivered

    async def end(self) -> None:
        if not self.ended:
            self.ended = True
            await self._open_stream()
            await self._finish(b"")

    async def _finish(self, data: bytes) -> None:
        if self.waiter.gone:
            with anyio.move_on_after(1):
                await self._send({"type": "http.response.body", "body": data})
        else:
            await self._send({"type": "http.response.body", "body": data})


def _event(message: Json) -> bytes:
    return b"event: message\ndata: %b\n\n" % wire.encode(message)
