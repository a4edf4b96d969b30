"""A connection takes `max_concurrent` requests at a time, in the order in which they came."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import anyio

from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Link

# A mutation that waits this long for the journal lets reads have its turn meanwhile.
LEND_AFTER_SECONDS = 0.5


class Turn:
    """One of a connection's `max_concurrent` places."""

    link: Link
    """Set by `connect`."""

    def __init__(self, connection: Connection, mutating: bool = False) -> None:
        self._mutating = mutating
        self._loan: anyio.Event | None = None
        self.connection = connection
        self.held = False
        self._request: asyncio.Future[Json] | None = None

    def __enter__(self) -> "Turn":
        return self

    def __exit__(self, *error: object) -> None:
        self.release()

    def take_if_free(self) -> bool:
        if self._request:
            self.held = True
        if not self.held and not self._others_loan():
            with suppress(anyio.WouldBlock):
                self.connection.turns.acquire_on_behalf_of_nowait(self)
                self.held = True
        return self.held

    async def take(self) -> None:
        while not self.take_if_free():
            if loan := self._others_loan():
                await loan.wait()
                continue
            await self.connection.turns.acquire_on_behalf_of(self)
            self.held = not self._others_loan()
            if not self.held:
                self.connection.turns.release_on_behalf_of(self)
        self._end_loan()

    async def connect(self) -> None:
        """Take the turn, then the link. Raises `NotSent`."""
        await self.take()
        self.link = self.connection.ready_link() or await self.connection.wait_for_link()

    def connect_if_free(self) -> bool:
        if not (link := self.connection.ready_link()):
            return False
        self.link = link
        return self.take_if_free()

    def release(self) -> None:
        self._end_loan()
        if self.held:
            self.held = False
            if not self._request:
                self.connection.turns.release_on_behalf_of(self)

    def shared_with_reads(self) -> AbstractContextManager[None]:
        """Around a wait for the journal, which reads never wait for. No mutation gets the turn meanwhile."""
        if not self._mutating or self.connection.turns.total_tokens == math.inf:
            return nullcontext()
        return self._lending()

    @contextmanager
    def _lending(self) -> Iterator[None]:
        timer = asyncio.get_running_loop().call_later(LEND_AFTER_SECONDS, self._lend)
        try:
            yield
        finally:
            timer.cancel()

    def _lend(self) -> None:
        if self.held:
            self.release()
            self._loan = anyio.Event()
            self.connection.loans.add(self._loan)

    def _end_loan(self) -> None:
        if self._loan:
            self.connection.loans.discard(self._loan)
            self._loan.set()
            self._loan = None

    def _others_loan(self) -> anyio.Event | None:
        if not self._mutating or self._loan:
            return None
        return next(iter(self.connection.loans), None)

    def keep_for(self, request: "asyncio.Future[Json]") -> None:
        """The place stays taken until the request ends, even if the turn is released first."""
        self._request = request
        request.add_done_callback(self._end_request)

    def _end_request(self, request: "asyncio.Future[Json]") -> None:
        if not request.cancelled():
            request.exception()  # Marks it as seen, where its caller has left.
        self._request = None
        if not self.held:
            self.connection.turns.release_on_behalf_of(self)

    async def until_quiet(self) -> None:
        if self._request:
            await asyncio.wait([self._request])
