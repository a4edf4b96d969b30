"""Starting a server with a small environment, and ending it with all its descendants."""

import asyncio
import errno
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio

from ..core.message import Message
from ..errors import BadValue
from .commands import BATCH, batch_line, find_on_windows

# A server gets these and its own `env`, never the gateway's secrets.
if sys.platform == "win32":
    INHERITED = (
        "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA OS PATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA "
        "PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT TEMP TMP "
        "USERNAME USERPROFILE WINDIR"
    )
else:
    INHERITED = "HOME LANG LOGNAME PATH SHELL TERM TMPDIR USER"
# How long a server has to leave by itself once its input is closed, and then once told to.
GRACE_SECONDS = 1.5

Process = asyncio.SubprocessTransport
Listener = asyncio.SubprocessProtocol

if sys.platform == "win32":
    from .windows import CREATE_SUSPENDED, Job, tie_children

    LINE_VARIABLE = "ECLUSE_COMMAND_LINE"
    _jobs: dict[Process, Job] = {}

    def _prepare(command: str, args: Sequence[str], env: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        env = {name.upper(): value for name, value in env.items()}
        # Or npx.cmd would run a node.cmd that an agent wrote in the working folder.
        env["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
        if (program := find_on_windows(command, env)) is None:
            if os.path.isabs(command) and os.path.isfile(command):
                raise BadValue(Message("program.not_a_program"))
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), command)
        if not program.lower().endswith(BATCH):
            return [program, *args], env
        # cmd.exe expands a variable once, so a `%` inside this one stays as written.
        shell = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
        words = [shell, "/d", "/e:on", "/v:off", "/c", f"%{LINE_VARIABLE}%"]
        return words, env | {LINE_VARIABLE: batch_line(program, args)}

    async def _open(
        listener: Listener, command: str, args: Sequence[str], env: dict[str, str], cwd: Path
    ) -> Process:
        """A server waits until it is in its job, so that no descendant is born outside."""
        import psutil

        words, env = await anyio.to_thread.run_sync(_prepare, command, args, env, abandon_on_cancel=True)
        tie_children()  # In case the gateway is killed before that.
        # Its own hidden console also keeps Ctrl-C from it while the gateway drains.
        flags = CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW
        with anyio.CancelScope(shield=True):
            process = await _spawn(listener, words, env=env, cwd=cwd, creationflags=flags)
        try:
            _jobs[process] = Job()
            _jobs[process].add(process.get_pid())
            psutil.Process(process.get_pid()).resume()
        except (OSError, psutil.Error) as error:
            _kill(process)
            raise BadValue(Message("program.not_tied", error=str(error))) from error
        return process

    def _kill(process: Process) -> None:
        if job := _jobs.pop(process, None):
            job.close()
        with suppress(OSError):
            process.kill()

    async def _end_tree(process: Process) -> None:
        try:
            await _ask_to_leave(process)
        finally:
            _kill(process)
        await _wait(process)

else:

    async def _open(
        listener: Listener, command: str, args: Sequence[str], env: dict[str, str], cwd: Path
    ) -> Process:
        return await _spawn(listener, [command, *args], env=env, cwd=cwd, start_new_session=True)

    def _descendants(process: Process) -> list[Any]:
        """Listed while their parent lives: those that left its process group cannot be found afterwards."""
        import psutil

        with suppress(psutil.Error):
            if process.get_returncode() is None:
                return psutil.Process(process.get_pid()).children(recursive=True)
        return []

    def _signal(process: Process, descendants: list[Any], number: int) -> None:
        import psutil

        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.send_signal(number)
        with suppress(OSError):
            os.killpg(process.get_pid(), number)

    async def _end_tree(process: Process) -> None:
        descendants = await anyio.to_thread.run_sync(_descendants, process)
        await _ask_to_leave(process)
        _signal(process, descendants, signal.SIGTERM)
        await _wait(process)
        _signal(process, descendants, signal.SIGKILL)


async def _spawn(listener: Listener, words: Sequence[str], **options: Any) -> Process:
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process, _ = await asyncio.get_running_loop().subprocess_exec(
        lambda: listener, words[0], *words[1:], **pipes, **options
    )
    return process


async def start(
    listener: Listener, command: str, args: Sequence[str], env: Mapping[str, str], cwd: Path
) -> Process:
    whole = {name: os.environ[name] for name in INHERITED.split() if name in os.environ} | dict(env)
    return await _open(listener, command, args, whole, cwd)


async def _wait(process: Process) -> None:
    with anyio.move_on_after(GRACE_SECONDS):
        while process.get_returncode() is None:
            await anyio.sleep(0.01)


async def _ask_to_leave(process: Process) -> None:
    if its_input := process.get_pipe_transport(0):
        its_input.close()
    await _wait(process)


async def end(process: Process) -> None:
    try:
        await _end_tree(process)
    finally:
        process.close()


def of_each_running(read: Callable[[Any], str]) -> Iterator[str]:
    """What `read` gives for each of this machine's processes. One that cannot be read hides no other."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            yield read(process)
