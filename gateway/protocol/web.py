"""The few things that the gateway's plain ASGI handlers share."""

import asyncio
import hashlib
import io
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any
from weakref import WeakValueDictionary

from . import wire

Message = MutableMapping[str, Any]
Scope = Message
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = Iterable[tuple[bytes, bytes]]

# A type of message beside ASGI's own: a part of a websocket's text, with `first` and `more`.
FRAGMENT = "websocket.send_fragment"
# A key of the scope beside ASGI's own: what to call when the client hangs up.
ON_HANG_UP = "ecluse.on_hang_up"
JSON_TYPE = (b"content-type", b"application/json")
# However steadily it trickles, a request has this many times `request_seconds` to arrive whole.
TRICKLE_FACTOR = 3
# Each token has only a few large requests read at once. The rest wait in their sockets, not in memory.
LARGE_BYTES, LARGE_AT_ONCE = 1024 * 1024, 4
_large_turns: "WeakValueDictionary[str, asyncio.Semaphore]" = WeakValueDictionary()


class HttpError(Exception):
    def __init__(self, status: int, message: str, code: int = -32600) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class HungUp(Exception):
    """The client left before its request was whole."""


def headers_of(scope: Scope) -> dict[str, str]:
    """A header given twice is joined, so it matches nothing that is expected."""
    found: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        found[name] = f"{found[name]}, {value}" if name in found else value
    return found


def token_hash(token: str) -> str:
    """Tokens are looked up by their hash, so the time taken tells nothing of them."""
    return hashlib.sha256(token.encode()).hexdigest()


def bearer_hash(headers: dict[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token_hash(token.strip()) if scheme.lower() == "bearer" else ""


def _cycle(method: Receive | Send) -> Any:
    """uvicorn's own record of the request, which knows more than ASGI tells."""
    return method.__self__  # type: ignore[union-attr]


async def read_body(receive: Receive, headers: dict[str, str], most_bytes: int, seconds: float) -> bytes:
    declared = headers.get("content-length", "")
    too_large = declared.isdecimal() and int(declared) > most_bytes
    if not (too_large or _cycle(receive).more_body) and len(body := _cycle(receive).body) <= most_bytes:
        return bytes(body)  # Most requests come whole with their head.
    chunks: list[bytes] = []
    size, more = 0, True
    turns = None
    now = asyncio.get_running_loop().time
    last = now() + TRICKLE_FACTOR * seconds
    try:
        async with asyncio.timeout(seconds if _cycle(receive).more_body else None) as patience:
            while more and not too_large:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise HungUp
                chunks.append(message.get("body", b""))
                size += len(chunks[-1])
                too_large = size > most_bytes
                if (more := message.get("more_body", False)) and not too_large:
                    if size > LARGE_BYTES and turns is None:
                        queue = _large_turns.setdefault(
                            bearer_hash(headers), asyncio.Semaphore(LARGE_AT_ONCE)
                        )
                        patience.reschedule(last)
                        await queue.acquire()
                        turns = queue
                    patience.reschedule(min(now() + seconds, last))
    except TimeoutError:
        raise HttpError(408, "The request arrived too slowly (limits.request_seconds).") from None
    finally:
        if turns:
            turns.release()
    if too_large:
        raise HttpError(413, f"The request is over {most_bytes} bytes (limits.request_bytes).")
    return b"".join(chunks)


def transport_of(send: Send) -> asyncio.Transport:
    transport: asyncio.Transport = _cycle(send).transport
    return transport


def hung_up(send: Send) -> bool:
    """Whether what is sent now is dropped. ASGI only tells a few turns of the event loop later."""
    cycle = _cycle(send)
    return bool(cycle.disconnected or cycle.transport.is_closing())


def on_hang_up(send: Send, tell: Callable[[], None]) -> None:
    """Have `tell` called when the client hangs up. ASGI's own way takes a task for each request."""
    cycle = _cycle(send)
    cycle.scope[ON_HANG_UP] = tell
    cycle.flow.resume_reading()  # A large body pauses the socket, whose end would then go unseen.
    if hung_up(send):
        tell()


async def head_for(send: Send, status: int, headers: Headers) -> bytes:
    """Start a response of known length, and return its head, to be sent in front of its body.

    Written by itself, the head would wake the client once for nothing.
    """
    cycle, head = _cycle(send), io.BytesIO()
    if cycle.flow.write_paused:
        await cycle.flow.drain()
    transport, cycle.transport = cycle.transport, head
    try:
        await send({"type": "http.response.start", "status": status, "headers": headers})
    finally:
        cycle.transport = transport
    cycle.expected_content_length += head.tell()
    return head.getvalue()


async def respond(send: Send, status: int, body: Any = None, extra: Headers = ()) -> None:
    data = b"" if body is None else wire.encode(body)
    headers = [(b"content-length", b"%d" % len(data)), *extra, *([JSON_TYPE] if data else [])]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": data})


async def refuse(send: Send, error: HttpError) -> None:
    body = wire.response(None, {"error": {"code": error.code, "message": f"{error} Nothing was sent."}})
    extra = {401: [(b"www-authenticate", b"Bearer")], 408: [(b"connection", b"close")]}
    await respond(send, error.status, body, extra.get(error.status, ()))
