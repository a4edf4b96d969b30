"""Starting a server with a small environment, and ending it with all its descendants."""

import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import Process

# A server gets these and its own `env`, never the gateway's secrets.
if sys.platform == "win32":
    INHERITED = (
        "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA "
        "PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT TEMP TMP "
        "USERNAME USERPROFILE WINDIR"
    )
else:
    INHERITED = "HOME LANG LOGNAME PATH SHELL TERM TMPDIR USER"
# How long a server has to leave by itself once its input is closed, and then once told to.
GRACE_SECONDS = 1.5


async def start(command: str, args: Sequence[str], env: Mapping[str, str], cwd: Path) -> Process:
    whole = {name: os.environ[name] for name in INHERITED.split() if name in os.environ} | dict(env)
    return await anyio.open_process([command, *args], env=whole, cwd=cwd, start_new_session=True)


def _descendants(process: Process) -> list[Any]:
    """Listed while their parent lives: those that left its process group cannot be found afterwards."""
    import psutil

    with suppress(psutil.Error):
        if process.returncode is None:
            return psutil.Process(process.pid).children(recursive=True)
    return []


def _signal(process: Process, descendants: list[Any], hard: bool) -> None:
    import psutil

    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill() if hard else descendant.terminate()
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL if hard else signal.SIGTERM)


async def _wait(process: Process) -> None:
    # `wait` would also wait for a descendant that has kept the pipes open.
    with anyio.move_on_after(GRACE_SECONDS):
        while process.returncode is None:
            await anyio.sleep(0.01)


async def end(process: Process) -> None:
    descendants = await anyio.to_thread.run_sync(_descendants, process)
    if process.stdin:
        with suppress(OSError, anyio.BrokenResourceError), anyio.move_on_after(GRACE_SECONDS):
            await process.stdin.aclose()
    await _wait(process)
    _signal(process, descendants, hard=False)
    await _wait(process)
    _signal(process, descendants, hard=True)
    with suppress(OSError, anyio.BrokenResourceError), anyio.move_on_after(GRACE_SECONDS):
        await process.aclose()
