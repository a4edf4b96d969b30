"""Imports are most of a command's start, so on Linux it is forked from a process that did only those.

It is still a process of its own, with its own arguments, environment, folder and streams, to signal or kill.
For a test of start-up itself, use `subprocess`.
"""

import atexit
import itertools
import json
import os
import select
import socket
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path

ECLUSE = [sys.executable, "-P", "-m", "ecluse"]
FORKED_OPTIONS = {"stdin", "stdout", "stderr", "env", "cwd", "text", "encoding", "errors"}


def _read_at_start(env):
    """What Python or its loader reads once, before any import."""
    prefixes = ("PYTHON", "LC_", "LD_", "MALLOC_", "TZ")
    return {name: value for name, value in env.items() if name == "LANG" or name.startswith(prefixes)}


_ENV = dict(os.environ)
_STARTING = threading.Lock()
# Gateways come from two servers in turn, so that a restart changes the seed of `hash`, as a real one does.
_TURNS = itertools.cycle((0, 1))


def _pair():
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


@cache
def _server(_turn):
    ours, theirs = _pair()
    command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), str(theirs.fileno())]
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with theirs:
        process = subprocess.Popen(command, env=_ENV, cwd="/", pass_fds=[theirs.fileno()], **silent)
    atexit.register(process.wait)
    atexit.register(process.kill)
    atexit.register(ours.close)
    return ours


class _Forked(subprocess.Popen):
    """Popen makes the pipes and sends the signals. The server starts the process, and tells of its end."""

    def __init__(self, command, env=None, cwd=None, **options):
        self._request = {
            "words": [os.fspath(word) for word in command[len(ECLUSE) :]],
            "env": {name: os.fspath(value) for name, value in (os.environ if env is None else env).items()},
            "cwd": os.path.abspath(cwd or "."),
        }
        self._reading = threading.Lock()
        super().__init__(command, **options)

    def _execute_child(self, *arguments):
        pipes = stdin, _, _, stdout, _, stderr = arguments[10:16]
        streams = [number if given == -1 else given for number, given in enumerate((stdin, stdout, stderr))]
        self._link, theirs = _pair()
        with theirs, _STARTING:
            server = _server(next(_TURNS) if "serve" in self._request["words"] else 0)
            socket.send_fds(server, [json.dumps(self._request).encode()], [theirs.fileno(), *streams])
        self._close_pipe_fds(*pipes)
        self.pid = int(self._link.recv(16))

    def _ended_within(self, seconds):
        if self._reading.acquire(timeout=-1 if seconds is None else seconds):
            try:
                if self.returncode is None and select.select([self._link], [], [], seconds)[0]:
                    with self._link:
                        self.returncode = int(self._link.recv(16))
            finally:
                self._reading.release()
        return self.returncode is not None

    def poll(self):
        self._ended_within(0)
        return self.returncode

    def wait(self, timeout=None):
        if not self._ended_within(timeout and max(timeout, 0)):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


def popen(command, **options):
    """`subprocess.Popen`, which forks an `ecluse` command wherever that comes to the same."""
    forks = (
        sys.platform == "linux"
        and command[: len(ECLUSE)] == ECLUSE
        and "hook" not in command  # It does without the imports.
        and options.keys() <= FORKED_OPTIONS
        and _read_at_start(options.get("env") or os.environ) == _read_at_start(_ENV)
    )
    return (_Forked if forks else subprocess.Popen)(command, **options)


def run(command, input=None, capture_output=False, timeout=None, check=False, **options):
    """`subprocess.run`, on `popen`."""
    if input is not None:
        options["stdin"] = subprocess.PIPE
    if capture_output:
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with popen(command, **options) as process:
        try:
            printed = process.communicate(input, timeout)
        finally:
            process.kill()
    done = subprocess.CompletedProcess(command, process.returncode, *printed)
    if check:
        done.check_returncode()
    return done
