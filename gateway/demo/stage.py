"""A scratch project: the practice editor, a real gateway in another process, and an agent connected to it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeVar

import tomlkit
from anyio.from_thread import BlockingPortal, start_blocking_portal

from ..core.message import Message
from ..errors import EcluseError
from ..home.state import CONFIG_NAME, Runtime, StateFolder
from ..operators.client import Operator
from ..text.words import Words, message_in
from .host import HOME
from .scene import LEDGER, SCENE, read_lines

if TYPE_CHECKING:
    from mcp import Client

Found = TypeVar("Found")

PROJECT = "demo"
AGENT = "builder"
CONNECTION = "editor"
RULES = "editor-rules.toml"
GAME_FILE = "harbour.verse"
GAME = "LapTime : float = 90.0\r\nBoats : int = 8\r\nNightRace : logic = true\r\n"
MODEL_FILE = "boat.glb"
MODEL = b"glTF" + bytes(range(256))
SURVEY = {"names": ["*"], "tool": "describe_scene", "items": "objects", "key": "name", "unit": "objects"}
PATIENCE_SECONDS = 120.0  # a first start can be slow, while an antivirus reads every module
SILENCE_SECONDS = 2.0  # after which the bridge's answer counts as lost
SHUTDOWN_SECONDS = 15.0
POLL_SECONDS = 0.05


class Answer(NamedTuple):
    """What the agent got back."""

    id: str
    state: str
    reason: str | None
    text: str
    version: str
    """Of the file that was read or written."""


def _settings(language: str) -> dict[str, Any]:
    editor = {
        "command": sys.executable,
        "args": ["-P", "-m", f"{__package__}.editor"],
        "cwd": ".",
        # The gateway passes on little of its environment, and this one may be how Python finds us.
        "env": {"PYTHONPATH": "${PYTHONPATH}"} if os.environ.get("PYTHONPATH") else {},
        "confirm": True,
        "restore_points": True,  # Its scene is a file of the project's.
        "rules": RULES,
        "tools": {
            "build_bridge": {"confirm": False, "timeout_seconds": SILENCE_SECONDS},
            "plant_tree": {"confirm": False},
            "clear_scene": {"confirm": False},
        },
    }
    project = {"id": PROJECT, "listen": "127.0.0.1:0", "language": language, "notifications": False}
    return {
        "project": project | {"history_ignore": [LEDGER]},
        "connections": {CONNECTION: editor, "files": {"kind": "files"}},
        "profiles": {"creator": {"connections": [CONNECTION, "files"]}},
        "agents": {AGENT: {"profile": "creator", "wait_seconds": 0}},
        "limits": {"drain_seconds": 0.2},
    }


@asynccontextmanager
async def _agent(url: str, token: str) -> AsyncIterator["Client"]:
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    headers = {"Authorization": f"Bearer {token}"}
    # No proxy, and no time limit: an approval has none.
    async with (
        httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http, keep_open_on_network_error=True)) as client,
    ):
        yield client


class Stage:
    """Use `open_stage`."""

    runtime: Runtime
    operator: Operator
    _portal: BlockingPortal
    _client: "Client"

    def __init__(self, folder: Path, gateway: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        self.folder = folder
        self.state = StateFolder(folder / HOME, PROJECT)
        self._gateway, self._log = gateway, log

    def _enter(self, closing: ExitStack) -> None:
        import mcp  # noqa: F401  (slow: let it load while the gateway starts)

        self.runtime = self.wait_for(self.state.runtime, Message("demo_check.the_gateway"))
        self.operator = closing.enter_context(self.dial(events=False))
        self.wait_for(self._editor_is_ready, Message("demo_check.the_editor"))
        self._portal = closing.enter_context(start_blocking_portal())
        agent = _agent(self.runtime.mcp_url, self.state.token("agent", AGENT))
        self._client = self._portal.wrap_async_context_manager(agent).__enter__()
        # Cancelling is the one way out that never waits for a gateway or for a held call.
        closing.callback(self._portal.call, self._portal.stop, True)

    def _editor_is_ready(self) -> bool:
        editor = self.operator.connection(CONNECTION)
        if editor["state"] == "down":
            last_words = " ".join(editor["log"][-1:])
            raise EcluseError(
                Message("demo_check.no_editor", cause=message_in(editor, "error"), last_words=last_words)
            )
        return editor["state"] == "ready"

    def check_gateway(self) -> None:
        if self._gateway.poll() is not None:
            self._log.seek(0)
            last_words = " ".join(self._log.read().decode("utf-8", "replace").strip().splitlines()[-1:])
            raise EcluseError(Message("demo_check.gateway_ended", last_words=last_words))

    def wait_for(self, look: Callable[[], Found | None], what: Message) -> Found:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := look()):
            self.check_gateway()
            if time.monotonic() > deadline:
                raise EcluseError(Message("demo_check.waited", seconds=PATIENCE_SECONDS, what=what))
            time.sleep(POLL_SECONDS)
        return found

    def dial(self, after: int | None = None, *, events: bool = True) -> Operator:
        """One more operator."""
        self.check_gateway()
        token = self.state.token("operator")
        return Operator(self.runtime.operator_url, token, after=after, events=events)

    async def _call(self, name: str, arguments: dict[str, Any]) -> Answer:
        result = await self._client.call_tool(name, arguments)
        meta = result.meta or {}
        verdict, version = meta.get("ecluse/call", {}), meta.get("ecluse/version", "")
        text = "\n".join(part.text for part in result.content if part.type == "text")
        return Answer(verdict.get("id", ""), verdict.get("state", ""), verdict.get("reason"), text, version)

    def start(self, tool: str, /, **arguments: Any) -> Future[Answer]:
        """The agent calls a tool by the name that it sees, such as `editor_list_objects`."""
        return self._portal.start_task_soon(self._call, tool, arguments)

    def call(self, tool: str, /, **arguments: Any) -> Answer:
        answer = self.start(tool, **arguments)
        self.wait_for(answer.done, Message("demo_check.an_answer", tool=tool))
        return answer.result()

    def received(self, tool: str) -> int:
        """How many times the editor itself got a call, by its own name for the tool."""
        return sum(entry["tool"] == tool for entry in read_lines(self.folder / LEDGER))

    def _hook(self, name: str, **fields: Any) -> None:
        """What the agent's client would tell the gateway."""
        event = {"hook_event_name": name, "session_id": PROJECT, "cwd": str(self.folder), **fields}
        command = [sys.executable, "-P", "-m", "ecluse", "hook", "claude-code", "--agent", AGENT]
        command += ["--config", str(self.folder / CONFIG_NAME), "--home", str(self.state.home)]
        subprocess.run(command, input=json.dumps(event).encode(), capture_output=True, check=False)

    def say(self, message: str) -> None:
        """The user writes to the agent."""
        self._hook("UserPromptSubmit", prompt=message)

    def remove(self, name: str) -> None:
        """The agent removes a file with its client's own shell, which is no MCP server."""
        use = {"tool_name": "Bash", "tool_input": {"command": f"rm {name}"}, "tool_use_id": name}
        self._hook("PreToolUse", **use)
        (self.folder / name).unlink()
        self._hook("PostToolUse", **use)

    def work(self) -> list[bytes | None]:
        """The scene and the two files, to the byte."""
        files = (self.folder / name for name in (SCENE, GAME_FILE, MODEL_FILE))
        return [file.read_bytes() if file.exists() else None for file in files]

    def scene(self) -> list[str]:
        """The objects that are really there."""
        return [entry["name"] for entry in read_lines(self.folder / SCENE)]


def _end(gateway: subprocess.Popen[bytes]) -> None:
    if gateway.stdin is not None:
        gateway.stdin.close()
    try:
        gateway.wait(SHUTDOWN_SECONDS)
    except subprocess.TimeoutExpired:
        gateway.kill()
        gateway.wait()


def _remove(folder: Path) -> None:
    # On Windows, files stay in use for a moment after their process has ended.
    deadline = time.monotonic() + SHUTDOWN_SECONDS
    while folder.exists() and time.monotonic() < deadline:
        shutil.rmtree(folder, ignore_errors=True)
        time.sleep(POLL_SECONDS)


@contextmanager
def open_stage(language: str) -> Iterator[Stage]:
    """A stage that is ready for calls. No process or file of it outlasts the block."""
    words = Words(language)
    with ExitStack() as closing:
        folder = Path(tempfile.mkdtemp(prefix="ecluse-demo-")).resolve()
        closing.callback(_remove, folder)
        (folder / CONFIG_NAME).write_text(tomlkit.dumps(_settings(words.language)), "utf-8")
        (folder / RULES).write_text(tomlkit.dumps({"surveys": [SURVEY]}), "utf-8")
        (folder / GAME_FILE).write_bytes(GAME.encode())
        (folder / MODEL_FILE).write_bytes(MODEL)
        names = Message("demo.object_island"), Message("demo.object_pier")
        objects = (json.dumps({"name": words(name)}, ensure_ascii=False) + "\n" for name in names)
        (folder / SCENE).write_text("".join(objects), "utf-8")
        log = closing.enter_context(tempfile.TemporaryFile())
        gateway = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.host", str(folder)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env={key: value for key, value in os.environ.items() if not key.startswith("ECLUSE_")},
            # Away from the terminal, so that Ctrl-C or a closed window leaves it time to tidy up.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        closing.callback(_end, gateway)
        stage = Stage(folder, gateway, log)
        stage._enter(closing)
        yield stage
