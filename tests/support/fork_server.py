"""Imports the gateway once, then forks an `ecluse` command for each request of forking.py."""

import gc
import json
import os
import runpy
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module, reload

IMPORTED = [
    "ecluse.cli.app",
    "ecluse.server.serve",
    "ecluse.upstream.stdio",
    "ecluse.upstream.http",
    "ecluse.operators.client",
    "ecluse.terminal.screen",
    "ecluse.journal.postgres",
    "anyio._backends._asyncio",
    "psutil",
    "uvloop",
]
# These draw a random value as they are imported.
IMPORTED_AGAIN = ["ecluse.system.ids"]


def fork_on_request(requests):
    """Returns in each child, with its request and its streams. A link hears the pid, then the exit code."""
    links = {}

    def report_ends(*_):
        for pid in list(links):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                with suppress(OSError), links.pop(pid) as link:
                    link.send(b"%d" % os.waitstatus_to_exitcode(status))

    signal.signal(signal.SIGCHLD, report_ends)
    while True:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        request, descriptors, *_ = socket.recv_fds(requests, 1 << 18, 4)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if not request:
            os._exit(0)
        link, streams = socket.socket(fileno=descriptors[0]), descriptors[1:]
        if not (pid := os.fork()):
            for each in (requests, link, *links.values()):
                each.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            return json.loads(request), streams
        links[pid] = link
        for stream in streams:
            os.close(stream)
        with suppress(OSError):
            link.send(b"%d" % pid)


def take_streams(descriptors):
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(descriptors[number], number)
        os.close(descriptors[number])
        old = getattr(sys, name)
        buffering = 1 if name == "stderr" else -1
        new = open(number, old.mode, buffering, old.encoding, old.errors, "\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def load():
    """A command that needs what fails here will show what is wrong with it."""
    for name in IMPORTED:
        with suppress(Exception):
            import_module(name)
    with suppress(Exception):
        import_module("ecluse.config.model").ConfigFile.model_rebuild()
        for name in import_module("ecluse.cli.app").MODULES:
            import_module(f"ecluse.cli.{name}")


def main():
    load()
    gc.freeze()
    request, streams = fork_on_request(socket.socket(fileno=int(sys.argv[1])))
    take_streams(streams)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    for name in IMPORTED_AGAIN:
        reload(import_module(name))
    sys.argv[1:] = request["words"]
    runpy.run_module("ecluse", run_name="__main__", alter_sys=True)


main()
