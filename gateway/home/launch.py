"""Starting, asking and stopping a project's gateway from another process."""

import http.client
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from ..core.message import Message, about, verbatim
from ..errors import EcluseError
from ..system.files import remove
from ..text.printing import say
from .environment import network_variables
from .state import Runtime, StateFolder, locate, page_state, project_states

START_SECONDS = 45
STOP_SECONDS = 120
EXIT_SECONDS = 3
POLL_SECONDS = 0.02
# The exit code of a `serve` that found another gateway on its project.
ALREADY_RUNNING = 3
# On Windows, clients kill every process whose parents lead back to their bridge. So this stands between
# the two while the gateway starts, and is then ended.
GO_BETWEEN = (
    "import subprocess as s, sys; "
    "sys.exit(s.call(sys.argv[2:], stdin=s.DEVNULL, stdout=open(sys.argv[1], 'wb'), stderr=s.STDOUT))"
)
TIED = Message("home.tied")


def ask(
    state: StateFolder, runtime: Runtime | None, verb: str = "GET", path: str = "/status"
) -> tuple[Runtime, dict[str, Any]] | None:
    """That gateway and its short status, or `None` if it does not answer."""
    if runtime is None:
        return None
    link = http.client.HTTPConnection(runtime.host, runtime.port, timeout=15)
    try:
        credential = {"Authorization": f"Bearer {state.token('operator')}"}
        link.request(verb, path, headers=credential | runtime.headers)
        response = link.getresponse()
        if response.status == 401:
            raise EcluseError(Message("home.token_changed", pid=runtime.pid))
        return (runtime, json.loads(response.read())) if response.status == 200 else None
    except (OSError, http.client.HTTPException, ValueError):
        return None
    finally:
        link.close()


@contextmanager
def _detached(command: list[str], state: StateFolder, log: Path) -> Iterator[Any]:
    """Clients kill their bridge's whole process group or job, and the gateway serves other clients too."""
    env = os.environ | network_variables(state) | {"PYTHONIOENCODING": "utf-8"}
    if sys.platform == "win32":
        from ..system.windows import Detached

        # A virtual environment's python.exe is a launcher, with a job of its own.
        python = getattr(sys, "_base_executable", sys.executable)
        process = Detached([python, "-I", "-S", "-c", GO_BETWEEN, str(log), *command], env, state.folder)
        if process.is_in_a_job():
            say(about("ecluse", text=TIED), file=sys.stderr)
        try:
            yield process
        finally:
            process.kill()
    else:
        with log.open("wb") as output:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            yield subprocess.Popen(command, cwd=state.folder, env=env, start_new_session=True, **streams)


def ensure_running(config: Path, state: StateFolder) -> Runtime:
    """The project's gateway, started if need be."""
    return _ensure(state, ["--config", str(config)], lambda: _answering(config, state.home))


def console_link(state: StateFolder, runtime: Runtime | None, **place: str) -> str:
    """An address that opens one console. Its code is in the fragment, which no server or proxy receives."""
    if not (answer := ask(state, runtime, "POST", "/ticket")):
        raise EcluseError(Message("operator.not_running", id=state.project_id))
    return f"{answer[0].console_url}#{urlencode(answer[1] | place)}"


def projects_link(home: Path, **place: str) -> str:
    """The same for the Projects page, which is started if need be."""
    state = page_state(home)

    def answering() -> Runtime | None:
        return answer[0] if (answer := ask(state, state.running())) else None

    return console_link(state, _ensure(state, ["--projects"], answering), **place)


def _ensure(state: StateFolder, options: list[str], answering: Callable[[], Runtime | None]) -> Runtime:
    if runtime := answering():
        return runtime
    from filelock import FileLock, Timeout

    # One at a time: a spare gateway would wait for the project, and take it over at the next shutdown.
    try:
        with FileLock(state.subfolder("logs") / "start.lock", timeout=2 * START_SECONDS):
            return answering() or _start(state, options, answering)
    except Timeout:
        raise EcluseError(Message("home.still_starting")) from None


def _start(state: StateFolder, options: list[str], answering: Callable[[], Runtime | None]) -> Runtime:
    log = state.subfolder("logs") / "start.log"
    # -P: a module that an agent wrote in the working folder must not be imported.
    command = [sys.executable, "-P", "-m", "ecluse", "serve", *options]
    command += ["--home", str(state.home), "--cause-file", str(log.with_suffix(".json"))]
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        remove(log.with_suffix(".json"))
        with _detached(command, state, log) as process:
            threading.Thread(target=process.wait, daemon=True).start()
            while process.returncode is None and time.monotonic() < deadline:
                if runtime := answering():
                    return runtime
                time.sleep(POLL_SECONDS)
        if runtime := answering():
            return runtime
        # Another one holds the lock, and is starting or stopping.
        if process.returncode != ALREADY_RUNNING:
            break
    raise EcluseError(Message("home.not_started", cause=_cause(log)))


def _cause(log: Path) -> Message:
    with suppress(FileNotFoundError):
        return Message.from_stored(log.with_suffix(".json").read_text("utf-8"))
    said = log.read_text("utf-8", "replace").strip().rpartition("ecluse: ")[2]
    return verbatim(said) if said else Message("home.see_log", log=str(log))


def _answering(config: Path, home: Path) -> Runtime | None:
    """The state is looked for each time: a gateway starts under the id that the file has by then."""
    state = locate(config, home)
    answer = ask(state, state.serving(config))
    return answer[0] if answer else None


def stop(state: StateFolder) -> bool:
    """Drain the gateway and wait for its end, even a copy's. False if none was running."""
    if (answer := ask(state, state.running(), "POST", "/shutdown")) is None:
        if runtime := state.running():
            raise EcluseError(Message("home.silent", pid=runtime.pid))
        return False
    deadline = time.monotonic() + STOP_SECONDS
    while state.running() == answer[0]:
        if time.monotonic() > deadline:
            raise EcluseError(Message("home.still_stopping", pid=answer[0].pid))
        time.sleep(POLL_SECONDS)
    return True


def stop_all(home: Path) -> list[str]:
    """Stop the Projects page and every gateway, and give the ids of those that ran."""
    import psutil

    ending = []
    for state in (page_state(home), *project_states(home)):
        with suppress(psutil.Error):
            ending += [psutil.Process(runtime.pid)] if (runtime := state.running()) else []
    stop(page_state(home))
    stopped = [state.project_id for state in project_states(home) if stop(state)]
    psutil.wait_procs(ending, timeout=EXIT_SECONDS)  # Until then, Windows would not let their folders go.
    return stopped
