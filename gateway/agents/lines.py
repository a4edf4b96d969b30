"""The gateway's end of `ecluse stdio`: one connection that carries a client's lines as they are.

Each line that goes back starts with the number of the line that it answers, or 0, and a space. A line that
gets no answer, such as a notification, gets an empty one.
"""

import asyncio
import itertools
from collections.abc import Callable, Coroutine
from typing import Any, cast

from ..protocol import wire
from ..protocol.wire import Json
from .exchange import WRITE_SECONDS, Exchange


class Lines(asyncio.Protocol):
    def __init__(self, transport: asyncio.Transport, longest: int) -> None:
        self.on_line: Callable[[int, bytes], Coroutine[Any, Any, None]]
        self.on_end: Callable[[], None] = lambda: None
        """Its client will send no more."""
        self.closed = asyncio.Event()
        self._transport, self._longest = transport, longest
        self._http = cast(asyncio.Protocol, transport.get_protocol())
        self._numbers = itertools.count(1)
        self._rest = bytearray()
        self._tasks: set[asyncio.Task[None]] = set()
        self._has_ended = False
        self._drained = asyncio.Event()
        self._drained.set()
        transport.set_protocol(self)
        transport.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")

    def data_received(self, data: bytes) -> None:
        *whole, rest = bytes(data).split(b"\n")  # Windows's event loop gives a bytearray.
        for line in whole:
            if self._rest:
                line, self._rest = bytes(self._rest + line), bytearray()
            task = asyncio.create_task(self.on_line(next(self._numbers), line))
            self._tasks.add(task)
            task.add_done_callback(self._forget)
        self._rest += rest
        if len(self._rest) > self._longest:  # The bridge refuses such a line itself.
            self._transport.abort()

    def _forget(self, task: "asyncio.Task[None]") -> None:
        self._tasks.discard(task)
        if self._has_ended and not self._tasks:
            self.close()

    def eof_received(self) -> bool:
        """The lines that came before are begun first, and answered if they are quick."""
        self._has_ended = True
        asyncio.get_running_loop().call_soon(self.on_end)
        return bool(self._tasks)

    def connection_lost(self, exc: Exception | None) -> None:
        self._http.connection_lost(exc)
        self._drained.set()
        self.closed.set()

    def pause_writing(self) -> None:
        self._drained.clear()

    def resume_writing(self) -> None:
        self._drained.set()

    async def write(self, number: int, message: Json | None) -> bool:
        """Whether the bridge was there to take it."""
        if not self._transport.is_closing():
            self._transport.write(b"%d %b\n" % (number, wire.encode(message) if message else b""))
        if not self._drained.is_set():
            try:
                await asyncio.wait_for(self._drained.wait(), WRITE_SECONDS)
            except TimeoutError:
                self._transport.abort()
        return not self._transport.is_closing()

    def close(self) -> None:
        self._transport.close()


class LineExchange(Exchange):
    lines: Lines
    number = 0

    async def tell(self, message: Json) -> None:
        await self.lines.write(0, message)

    async def keep_alive(self) -> None:
        pass

    async def reply(self, body: Json, status: int = 200) -> bool:
        if self.waiter.gone:
            await self.end()
            return False
        self.ended = True
        return await self.lines.write(self.number, wire.response(self.id, body))

    async def end(self) -> None:
        if not self.ended:
            self.ended = True
            await self.lines.write(self.number, None)
