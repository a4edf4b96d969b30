"""`ecluse stdio`: carries a client's lines to its gateway on one connection, and outlives its restarts.

agents/lines.py has the other end. A request is never sent again: after a cut, it may have been sent.
"""

import json
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ..core.message import Message
from ..errors import EcluseError
from ..home import launch
from ..home.environment import remember_client
from ..home.state import MISDIRECTED, Runtime, StateFolder, locate
from ..protocol import wire
from ..protocol.wire import Json
from ..system import sockets

CHUNK_BYTES = 1024 * 1024
RETRY_SECONDS = 0.5
PATIENCE_SECONDS = 15
# What a gateway remembers of a client, and a new one has to be told again.
SETTINGS = ("initialize", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")
LISTEN = "subscriptions/listen"
CUT = (
    "The connection to the gateway was cut, and this call may have been sent. Do not repeat it yet: call "
    "gateway_status, then gateway_wait with the call's id if it is listed."
)


class _Link:
    """One connection. The gateway answers each line by its number, if only with nothing."""

    def __init__(self, runtime: Runtime, path: str, token: str) -> None:
        self.socket = sockets.connect(runtime.host, runtime.port, PATIENCE_SECONDS)
        self.input = self.socket.makefile("rb", CHUNK_BYTES)
        self.open: dict[int, bytes | None] = {}
        """The lines that have had no answer. `None` is one whose answer is not for the client."""
        self._count = 0
        headers = {"host": runtime.address, "authorization": f"Bearer {token}", **runtime.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.socket.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode())
        status = self.input.readline()[9:12]
        if status != b"101":
            self.close()
            if status in (b"", b"%d" % MISDIRECTED):
                raise ConnectionRefusedError
            raise EcluseError(Message("home.bridge_refused", status=status.decode("latin-1")))
        while self.input.readline().strip():
            pass
        self.socket.settimeout(None)

    def send(self, line: bytes, is_own: bool = False) -> None:
        self._count += 1
        self.open[self._count] = None if is_own else line
        with suppress(OSError):  # Its reader meets the cut too, and fails what is open.
            self.socket.sendall(line)

    def close(self) -> None:
        self.input.close()
        self.socket.close()


class Bridge:
    def __init__(self, config: Path, home: Path, agent: str, mode: str | None, output: BinaryIO) -> None:
        self._config, self._home, self._agent, self._output = config, home, agent, output
        self._path = f"{wire.LINES_PATH}?mode={mode}" if mode else wire.LINES_PATH
        self._link: _Link | None = None
        self._settings: dict[object, bytes] = {}
        self._listens: dict[object, bytes] = {}
        self._sending, self._writing = threading.RLock(), threading.Lock()

    def run(self, source: BinaryIO) -> None:
        """Until the client closes its end, which hangs up on its calls."""
        longest = launch.ensure_running(self._config, locate(self._config, self._home)).request_bytes
        while line := source.readline(longest + 1):
            if len(line) > longest and not line.endswith(b"\n"):
                ends = line[:256] + b" " + _skip_line(source, line[-256:])
                why = f"it is over {longest} bytes (limits.request_bytes)"
                self._write(wire.text(wire.unreadable(ends, wire.INVALID_REQUEST, why)).encode() + b"\n")
            elif not line.isspace():
                self._take(line if line.endswith(b"\n") else line + b"\n")
        if link := self._link:
            with suppress(OSError):
                link.socket.shutdown(socket.SHUT_WR)
            deadline = time.monotonic() + PATIENCE_SECONDS
            while any(list(link.open.values())) and time.monotonic() < deadline:
                time.sleep(0.01)

    def _take(self, line: bytes) -> None:
        with self._sending:
            if self._link and b"tools/call" in line:  # Most lines are calls, which are not even parsed.
                self._link.send(line)
                return
            message = _parsed(line)
            # A notification or a ping must not start a gateway that the user has shut down.
            is_request = "id" in message and "method" in message
            try:
                self._connect(start=is_request and message["method"] != "ping").send(line)
            except (EcluseError, OSError) as error:
                self._fail(message, f"{error} Nothing was sent.")
            else:
                self._remember(message, line)

    def _remember(self, message: Json, line: bytes) -> None:
        method, params = message.get("method"), wire.member(message, "params")
        if method in SETTINGS:
            self._settings[wire.text(params.get("uri", method))] = line
        elif method == LISTEN:
            self._listens[wire.text(message.get("id"))] = line
        elif method == "notifications/cancelled":
            self._listens.pop(wire.text(params.get("requestId")), None)

    def _connect(self, start: bool) -> _Link:
        """A new gateway is told what the last one knew, and the client that its lists may have changed."""
        if self._link:
            return self._link
        state = locate(self._config, self._home)
        runtime = launch.ensure_running(self._config, state) if start else state.serving(self._config)
        if not runtime:
            raise ConnectionRefusedError
        # It may have started under another `project.id`, whose tokens are others.
        self._link = link = _Link(
            runtime, self._path, locate(self._config, self._home).token("agent", self._agent)
        )
        threading.Thread(target=self._relay, args=(link,), daemon=True).start()
        for line in self._settings.values():
            link.send(line, is_own=True)
        for line in self._listens.values():
            link.send(line)
        for what in ("tools", "prompts", "resources") if self._settings else ():
            self._write(
                wire.text(wire.notification(f"notifications/{what}/list_changed", {})).encode() + b"\n"
            )
        return link

    def _relay(self, link: _Link) -> None:
        with suppress(OSError, ValueError):
            while (frame := link.input.readline()).endswith(b"\n"):
                number, _, data = frame.partition(b" ")
                asked = link.open.get(int(number), b"")
                if asked is not None and data != b"\n":
                    self._write(data, answers=asked)
                link.open.pop(int(number), None)
        with self._sending:
            self._link = None
            link.close()
        for message in map(_parsed, filter(None, link.open.values())):
            if message.get("method") != LISTEN:
                self._fail(message, CUT)
        link.open.clear()
        self._await_a_gateway()

    def _await_a_gateway(self) -> None:
        """For notifications outside calls. This never starts one."""
        while not self._link:
            time.sleep(RETRY_SECONDS)
            with self._sending, suppress(EcluseError, OSError):
                self._connect(start=False)
                return

    def _write(self, data: bytes, answers: bytes = b"") -> None:
        with self._writing, suppress(OSError, ValueError):
            self._output.write(data)
            self._output.flush()
            return
        # The client is gone, and the gateway must not take this answer for delivered.
        if answers and (link := self._link):
            params = {"requestId": _parsed(answers).get("id"), "reason": wire.UNDELIVERED}
            with self._sending, suppress(OSError):
                link.send(wire.text(wire.notification("notifications/cancelled", params)).encode() + b"\n")
                link.socket.shutdown(socket.SHUT_WR)
                link.socket.settimeout(PATIENCE_SECONDS)
                link.input.read()
        os._exit(0)

    def _fail(self, message: Json, text: str) -> None:
        if "id" not in message or "method" not in message:
            return
        body: Json = {"error": {"code": wire.INTERNAL_ERROR, "message": text}}
        if message["method"] == "ping":
            body = {"result": {}}
        elif message["method"] == "tools/call":
            body = {
                "result": {
                    "resultType": "complete",
                    "content": [{"type": "text", "text": text}],
                    "isError": True,
                }
            }
        self._write(wire.text(wire.response(message["id"], body)).encode() + b"\n")


def _parsed(line: bytes) -> Json:
    """The gateway says what is wrong with a line, so one that does not parse passes for a request."""
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(line), dict):
            return message
    return {"id": None, "method": None}


def _skip_line(source: BinaryIO, tail: bytes) -> bytes:
    while not tail.endswith(b"\n") and (more := source.readline(CHUNK_BYTES)):
        tail = (tail + more)[-256:]
    return tail


def run_bridge(config: Path, state: StateFolder, agent: str, mode: str | None) -> None:
    remember_client(state, agent)
    Bridge(config, state.home, agent, mode, sys.stdout.buffer).run(sys.stdin.buffer)
