"""Background work. A task's fault is never only logged: its work starts again, or its owner is told."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVarTuple

import anyio
from anyio.abc import TaskGroup

Args = TypeVarTuple("Args")
log = logging.getLogger(__name__)

RESTART_SECONDS = 1


class Tasks:
    def __init__(self, group: TaskGroup, on_fault: Callable[[Exception], None]) -> None:
        self._group = group
        self._on_fault = on_fault

    def owned_by(self, on_fault: Callable[[Exception], None]) -> "Tasks":
        """For a part that can start afresh by itself, such as a link to a server."""
        return Tasks(self._group, on_fault)

    def fail(self, error: Exception) -> None:
        log.error("The gateway met a fault", exc_info=error)
        self._on_fault(error)

    def spawn(self, work: Callable[[*Args], Awaitable[object]], *args: *Args) -> None:
        self._group.start_soon(self._guarded, work, args, name="ecluse")

    async def _guarded(self, work: Callable[..., Awaitable[object]], args: tuple[object, ...]) -> None:
        try:
            await work(*args)
        except Exception as error:
            self.fail(error)

    def keep_running(self, work: Callable[[], Awaitable[object]]) -> None:
        """Run a loop until it returns, starting it again after each fault."""

        async def supervised() -> None:
            while True:
                try:
                    await work()
                    return
                except Exception:
                    log.exception("%s failed, and starts again", getattr(work, "__qualname__", work))
                    await anyio.sleep(RESTART_SECONDS)

        self._group.start_soon(supervised, name="ecluse")


class Wakeup:
    """An event for one task, which clears itself once that task has woken."""

    __slots__ = ("_future", "_is_set")

    def __init__(self) -> None:
        self._is_set = False
        self._future: asyncio.Future[None] | None = None

    def set(self) -> None:
        self._is_set = True
        if self._future and not self._future.done():
            self._future.set_result(None)

    async def wait(self, seconds: float | None = None) -> None:
        if not self._is_set:
            loop = asyncio.get_running_loop()
            self._future = loop.create_future()
            timer = None if seconds is None else loop.call_later(seconds, self.set)
            try:
                await self._future
            finally:
                if timer:
                    timer.cancel()
        self._is_set = False
