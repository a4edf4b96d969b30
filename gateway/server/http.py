"""uvicorn's HTTP connection, with bounds on a request's head, and word of a hang-up as it happens."""

import asyncio
from collections.abc import Callable

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..protocol.web import ON_HANG_UP

HEAD_BYTES = 64 * 1024


def http_protocol(head_seconds: Callable[[], float]) -> type[HttpToolsProtocol]:
    class Bounded(HttpToolsProtocol):
        _in_head = True
        _head_bytes = 0
        _timer: asyncio.TimerHandle | None = None

        def _expect_head(self) -> None:
            self._timer = self._timer or self.loop.call_later(head_seconds(), self.transport.abort)

        def _head_is_over(self) -> None:
            if self._timer:
                self._timer.cancel()
            self._in_head, self._head_bytes, self._timer = False, 0, None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._expect_head()

        def on_message_begin(self) -> None:
            super().on_message_begin()
            self._in_head = True

        def on_headers_complete(self) -> None:
            self._head_is_over()
            super().on_headers_complete()

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            if self._in_head:  # Most heads come whole, and need no timer.
                self._expect_head()
                self._head_bytes += len(data)
                if self._head_bytes > HEAD_BYTES:
                    self.send_400_response("The request's headers are too large.")

        def connection_lost(self, exc: Exception | None) -> None:
            self._head_is_over()
            super().connection_lost(exc)
            if self.cycle and self.cycle.disconnected and (tell := dict(self.cycle.scope).get(ON_HANG_UP)):
                tell()  # type: ignore[operator]

    return Bounded
