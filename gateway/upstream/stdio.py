"""The link to a server that the gateway starts: one JSON message a line."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import cast

import anyio

from ..core.message import Message, sentences
from ..errors import cause_of
from ..protocol import wire
from ..protocol.replies import number_of
from ..protocol.wire import Json
from ..system import processes
from ..system.output import last_words, readable
from .link import Link, LinkContext, Listener, Lost, NotSent, Reply, as_reply, unreadable

INPUT, OUTPUT, LOG = 0, 1, 2
LOG_LINE_BYTES = 4096
# Enough of its output to reach back past a stack trace.
KEPT_LINES = 100
# A server that floods its output gives way to other work after this many lines.
LINES_AT_ONCE = 32
# A server's exit, the end of its output and its last words come in any order, a moment apart.
LAST_WORDS_SECONDS = 0.05
# A descendant can keep the pipes open after the server itself has gone.
ORPHAN_SECONDS = 0.5


class _Lines:
    """One of a program's outputs. Of a line past `longest`, only so long a start, and its end, stay."""

    def __init__(self, pipe: asyncio.ReadTransport, longest: int, take: Callable[[bytes], None]) -> None:
        self.ended = anyio.Event()
        self._pipe, self._longest, self._take = pipe, longest, take
        self._waiting: deque[bytes] = deque()
        self._pieces: list[bytes] = []
        self._size = 0
        self._is_paused = self._is_closed = False

    def feed(self, data: bytes) -> None:
        *whole, rest = data.split(b"\n")
        if whole and self._pieces:
            whole[0], self._pieces, self._size = b"".join([*self._pieces, whole[0]]), [], 0
        if self._size > self._longest:
            self._pieces[-1] = self._pieces[-1][: self._longest] + rest[-256:]
        elif rest:
            self._pieces.append(rest)
            self._size += len(rest)
        self._waiting += whole
        if not self._is_paused:
            self._hand_on()

    def close(self) -> None:
        self._is_closed = True
        self.feed(b"\n")

    def _hand_on(self) -> None:
        for _ in range(min(LINES_AT_ONCE, len(self._waiting))):
            self._take(self._waiting.popleft())
        was_paused, self._is_paused = self._is_paused, bool(self._waiting)
        if self._is_paused:
            asyncio.get_running_loop().call_soon(self._hand_on)
        elif self._is_closed:
            self.ended.set()
        if was_paused != self._is_paused and not self._is_closed:
            (self._pipe.pause_reading if self._is_paused else self._pipe.resume_reading)()


class StdioLink(Link, asyncio.SubprocessProtocol):
    """The event loop calls it with each piece of output, so a reply wakes no task but its request's."""

    def __init__(
        self, context: LinkContext, command: str, args: Sequence[str], env: Mapping[str, str], cwd: Path
    ) -> None:
        super().__init__(context)
        self._launch = command, args, env, cwd
        self._process: processes.Process | None = None
        self._replies: dict[int, asyncio.Future[Reply]] = {}
        self._last_lines: deque[str] = deque(maxlen=KEPT_LINES)
        self._outputs: dict[int, _Lines] = {}
        self._exited = anyio.Event()
        self._drained: anyio.Event | None = None
        """While the server is behind with its input."""

    async def open(self) -> None:
        command, _, _, cwd = self._launch
        if not cwd.is_dir():
            raise NotSent(Message("connection.no_folder", path=str(cwd)))
        try:
            self._process = await processes.start(self, *self._launch)
        except FileNotFoundError as error:
            raise NotSent(Message("connection.no_command", command=command)) from error
        except (OSError, ValueError) as error:
            raise NotSent(
                Message("connection.cannot_start", command=command, error=cause_of(error))
            ) from error
        self.spawn(self._until_it_ends, self._process)

    async def aclose(self) -> None:
        self._cut(Message("connection.closed"))
        if process := self._process:
            self._process = None
            await processes.end(process)

    async def post(self, message: Json) -> None:
        if self.failure or not self._process or self._exited.is_set():
            raise NotSent(self.failure or Message("connection.stopped"))
        if not self._input.is_closing():
            self._input.write(wire.encode(message) + b"\n")
        if self._drained:
            await self._drained.wait()
        if self._input.is_closing():
            self.fail(Message("connection.input_closed"))
            raise Lost(Message("connection.stopped_during_write"))

    async def _exchange(self, message: Json, listener: Listener, headers: Mapping[str, str]) -> Reply:
        id = message["id"]
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._replies[id] = reply
        try:
            listener.check()
            await self.post(message)
            return await reply
        finally:
            del self._replies[id]
            if reply.done() and not reply.cancelled():
                reply.exception()  # Marks it as seen, where the write failed first.

    def _cut(self, why: Message) -> None:
        self.fail(why)
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(Lost(why))

    # What the event loop tells

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        pipe = cast(processes.Process, transport).get_pipe_transport
        self._input = cast(asyncio.WriteTransport, pipe(INPUT))
        for number, longest, take in (
            (OUTPUT, self._context.limits().reply_bytes, self._take_guarded),
            (LOG, LOG_LINE_BYTES, self._take_log),
        ):
            self._outputs[number] = _Lines(cast(asyncio.ReadTransport, pipe(number)), longest, take)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._outputs[fd].feed(bytes(data))  # Windows's event loop gives a bytearray.

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == INPUT:
            self.resume_writing()
        else:
            self._outputs[fd].close()

    def pause_writing(self) -> None:
        self._drained = anyio.Event()

    def resume_writing(self) -> None:
        if self._drained:
            self._drained.set()
        self._drained = None

    def process_exited(self) -> None:
        self._exited.set()
        asyncio.get_running_loop().call_later(ORPHAN_SECONDS, self._outputs[OUTPUT].close)

    # Its end

    async def _until_it_ends(self, process: processes.Process) -> None:
        try:
            await self._outputs[OUTPUT].ended.wait()
            self.failure = self.failure or Message("connection.stopped")
            await anyio.sleep(LAST_WORDS_SECONDS)
            self.failure = self._how_it_ended(process.get_returncode())
        finally:
            self._cut(self.failure or Message("connection.output_unreadable"))
            self._context.closed()

    async def why_it_ended(self) -> Message | None:
        if not (process := self._process) or not (self.failure or self._exited.is_set()):
            return None
        with anyio.move_on_after(1):
            await self._outputs[LOG].ended.wait()
            await self._exited.wait()
        return self._how_it_ended(process.get_returncode()) if self._exited.is_set() else None

    def _how_it_ended(self, status: int | None) -> Message:
        ending = (
            Message("connection.stopped") if status is None else Message("connection.exited", status=status)
        )
        said = last_words(self._last_lines)
        return sentences(ending, Message("connection.last_words", said=said)) if said else ending

    # Its output

    def _take_guarded(self, line: bytes) -> None:
        try:
            self._take(line)
        except Exception as error:
            self._tasks.fail(error)
            self._cut(Message("connection.output_unreadable"))

    def _take(self, line: bytes) -> None:
        if not line or line.isspace():
            return
        try:
            messages = self._parse(line)
        except wire.BadJson as error:
            if (reply := self._replies.get(self._addressee(line) or 0)) and not reply.done():
                reply.set_exception(unreadable(error.message))
                return
            messages = []
        understood = [self._take_message(message, raw) for message, raw in messages]
        if not any(understood):
            self._log(readable(line[:LOG_LINE_BYTES]))

    def _take_message(self, message: Json, raw: bytes) -> bool:
        """False for an object that is not JSON-RPC, such as a line of a log."""
        if "method" in message:
            self._dispatch(message)
            return True
        if (id := number_of(message.get("id"))) is None:
            return False
        if (reply := self._replies.get(id)) and not reply.done():
            try:
                reply.set_result(as_reply(message, raw))
            except Lost as lost:
                reply.set_exception(lost)
        return True

    def _take_log(self, line: bytes) -> None:
        if text := readable(line[:LOG_LINE_BYTES]):
            self._last_lines.append(text)
            self._log(text)
