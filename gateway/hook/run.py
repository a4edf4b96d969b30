"""`ecluse hook`: carries the gate to a client's own file and shell tools.

Clients allow the call when a hook crashes or runs late. So every fault here ends in a printed "deny"
and exit 0, and every wait is bounded. Imports are few, since this runs before each tool call.
"""

import json
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..config.protected import files_named_now, folders_named_now
from ..core.message import Message, about
from ..errors import EcluseError
from ..home.state import Runtime, StateFolder, file_name, find_config, find_home, locate
from ..text.catalog import render
from .conversations import Conversation, nearest_config
from .event import CLIENTS, Denial, Event, ToolUse, answer
from .folders import Folders
from .paths import Guard, real_place

ANSWER_SECONDS = 2
# The gateway gives up on a look first, so that none is taken for whole after the tool has begun.
GRACE_SECONDS = 0.5
LONGEST_TEXT = 4000
NO_ANSWER, COPY, UNKNOWN_AGENT = "no_answer", "copy", "unknown_agent"
# By the reason for which the gateway would refuse a call.
OBJECTIONS = {
    "agent_stopped": "hook.agent_stopped",
    "read_only": "hook.read_only",
    "mode": "hook.mode",
    "inspection_required": "hook.inspection_required",
    "journal_unavailable": "hook.journal_unavailable",
    NO_ANSWER: "hook.no_answer",
    COPY: "hook.copy",
    UNKNOWN_AGENT: "hook.unknown_agent",
}

Named = tuple[str, list[str]]
"""A path as a tool spelt it, and the folders where it may start."""


class Verdict(NamedTuple):
    """Why a read, and a change, would be refused now; and the paths that the gateway has loaded."""

    read: str | None
    mutating: str | None
    protected: tuple[Path, ...] = ()
    root: str | None = None
    writable: tuple[Path, ...] = ()
    look_seconds: float = 0
    """How long to wait for a look at the folder."""
    awaits_event: bool = False
    """Whether an earlier tool of this agent's has not been looked after."""


def run_hook(arguments: list[str]) -> None:
    client, options, mistake = _read_arguments(arguments)
    event = None
    objection: Message | None
    try:
        if sys.stdin.isatty():
            raise EcluseError(Message("hook.no_event"))
        event = Event(sys.stdin.buffer.read())
        if mistake:
            raise EcluseError(Message("hook.usage", mistake=mistake))
        objection = judge(client, options, event)
    except EcluseError as error:
        objection = Message("hook.cannot_work", cause=error.message)
    except BaseException as error:
        objection = Message("hook.unreadable", kind=type(error).__name__, cause=str(error))
    denial = _worded(objection, options.get("config")) if objection else None
    if text := answer(client, event, denial):
        # Not through sys.stdout, whose flush at exit would turn a closed pipe into exit code 120.
        with suppress(OSError):
            os.write(1, f"{text}\n".encode())


def _worded(objection: Message, config: str | None) -> Denial:
    """A denial must be printed even if the catalog or the config cannot be read."""
    for_agent = for_person = objection.code
    with suppress(BaseException):
        from ..home.language import project_language

        told = about("Écluse", text=objection)
        for_agent = for_person = render(told)
        for_person = render(told, project_language(config))
    return Denial(for_agent, for_person)


def fired_file(state: StateFolder, client: str, agent: str) -> Path:
    """Its modification time is when this client's hook last fired. It holds the config's path."""
    return state.folder / "hooks" / f"{client}-{file_name(agent)}"


def _read_arguments(arguments: list[str]) -> tuple[str, dict[str, str], Message | None]:
    """The client, the options, and what is wrong with them. The client is needed even then, to say no."""
    options, plain = {}, []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in ("--agent", "--config", "--home"):
            options[name[2:]] = value if equals else next(words, "")
        else:
            plain.append(word)
    client = next((word.lower() for word in plain if word.lower() in CLIENTS), "")
    if not client:
        return client, options, Message("hook.no_client", clients=tuple(CLIENTS))
    if len(plain) > 1:
        extra = next((word for word in plain if word.lower() != client), client)
        return client, options, Message("hook.unexpected", word=extra)
    return client, options, None if options.get("agent") else Message("hook.no_agent")


def judge(client: str, options: dict[str, str], event: Event) -> Message | None:
    use = ToolUse(event) if event.is_tool or event.is_after else None
    try:
        hook = _Hook(client, options, event)
    except EcluseError:
        if use and use.kind in ("read", "mcp"):
            return None
        raise
    if use and event.is_tool:
        return hook.judge(use)
    if use:
        hook.report_after(use)
    else:
        hook.report_message()
    return None


class _Hook:
    """One event, for one project. A hook that is installed for the user also sees other folders' events."""

    def __init__(self, client: str, options: dict[str, str], event: Event) -> None:
        self.client, self.agent, self.event = client, options["agent"], event
        self.config, home = find_config(options.get("config")), find_home(options.get("home"))
        self.broken: EcluseError | None = None
        try:
            self.state = _locate(self.config, home)
        except EcluseError as error:
            # Reads stay possible, as when the gateway is down: they help to find what is broken.
            self.state, self.broken = StateFolder(home, "?"), error
        if event.comes_from(client) and not self.broken:
            with suppress(OSError, EcluseError):
                self.state.subfolder("hooks")
                fired_file(self.state, client, self.agent).write_bytes(os.fsencode(self.config))
        self.verdict = verdict = _verdict(self.config, self.state, self.agent)
        # Not so when the gateway is off, is an older one, or was started before the folder moved.
        self.is_served = self.config in verdict.protected
        if self.is_served and verdict.root:
            self.folders = Folders(Path(verdict.root), verdict.writable)
        else:
            self.folders = Folders(*folders_named_now(self.config))
        self.in_project = self.folders.hold_conversation(event.folders) or self._project_moved_here()
        self.conversation = Conversation(event, client, self.config, self.state)

    def _project_moved_here(self) -> bool:
        """A hook moves with its project's folder, and still names the old place."""
        if self.config.exists():
            return False
        for config in filter(None, map(nearest_config, self.event.folders)):
            with suppress(OSError, EcluseError):
                fired = fired_file(locate(config, self.state.home), self.client, self.agent)
                return fired.read_bytes() == os.fsencode(self.config)
        return False

    def _report(self, event: str, **fields: object) -> None:
        """It waits for the gateway's look at the folder, and goes on without it."""
        if self.verdict.look_seconds and (runtime := self.state.runtime()):
            with suppress(OSError, ValueError, LookupError, EcluseError):
                token = self.state.token("hook", self.agent)
                _post(runtime, token, {"event": event, **fields}, self.verdict.look_seconds + GRACE_SECONDS)

    def report_message(self) -> None:
        is_wanted = self.in_project or self.verdict.read == "agent_stopped"
        if (
            is_wanted
            and self.event.comes_from(self.client)
            and self.conversation.is_message_to_agent(self.in_project)
        ):
            self._report("prompt", text=_whole(self.event.fields["prompt"]) if self.in_project else None)

    def report_after(self, use: ToolUse) -> None:
        if use.kind in ("shell", "write"):
            self._report("after", key=use.key)

    def judge(self, use: ToolUse) -> Message | None:
        self._remember(use)
        named, written, objection = self._inspect(use)
        concerned = self.in_project or any(self.folders.in_project(*each) for each in named)
        objection = (concerned and self._state_forbids(use)) or objection
        if not objection and self.in_project:
            objection = next(filter(None, (self.folders.write(*each) for each in written)), None)
        if concerned and not objection and use.kind in ("shell", "write"):
            places = (real_place(path, use.folders[0]) for path in use.paths if use.kind == "write")
            command = _whole(" ".join(use.commands)) if use.kind == "shell" else None
            paths = [_whole(place) for place in places if place]
            self._report(
                "before", use={"key": use.key, "tool": _whole(use.name), "paths": paths, "command": command}
            )
        elif concerned and self.verdict.awaits_event:
            self._report("next")
        return objection

    def _remember(self, use: ToolUse) -> None:
        if self.broken:
            if use.scheduled and self.in_project:
                raise self.broken
            return
        for prompt in use.scheduled:
            self.conversation.note_scheduled(prompt)
        if use.is_gateways and not self.in_project:
            with suppress(OSError, EcluseError):
                self.conversation.note_gateway_tool()

    def _inspect(self, use: ToolUse) -> tuple[list[Named], list[Named], Message | None]:
        """The paths that a tool names, those that it writes, and what it does that no mode allows."""
        if use.kind == "mcp":
            return [], [], None
        protected = list(self.verdict.protected)
        if use.kind != "read" and not self.is_served:
            protected += files_named_now(self.config)
        guard = Guard(self.config, self.state, self.client, protected)
        inner = [os.path.join(folder, below) for folder in use.folders for below in use.subfolders]
        named = [(path, use.folders) for path in use.paths + use.subfolders]
        if use.kind == "shell":
            from .commands import Judge

            judge = Judge(inner + use.folders, guard)
            trespass = judge.scripts(use.commands)
            return named + judge.named, judge.written, trespass
        access = guard.replace if use.kind == "write" else guard.read
        trespass = next(filter(None, (access(path, use.folders) for path in use.paths)), None)
        written = [(path, use.folders) for path in use.paths if use.kind == "write"]
        return named, written, trespass

    def _state_forbids(self, use: ToolUse) -> Message | None:
        """The objection of a stop, the mode, the profile or the lock. A client's own plan is no change."""
        changes = use.kind in ("shell", "write")
        if use.kind == "write" and use.paths:
            changes = not all(self.folders.is_note(path, use.folders) for path in use.paths)
        if changes and self.broken:
            raise self.broken
        reason = self.verdict.mutating if changes else self.verdict.read
        if not reason:
            return None
        code = OBJECTIONS.get(reason, "hook.refused")
        return Message(code, agent=self.agent, reason=reason, folder=str(self.config.parent))


def _locate(config: Path, home: Path) -> StateFolder:
    """Reading the config is the slowest step, and needless when one gateway says that it serves the file."""
    states = (StateFolder(home, announcement.parent.name) for announcement in home.glob("*/gateway.json"))
    serving = [state for state in states if (told := state.runtime()) and told.config == str(config)]
    return serving[0] if len(serving) == 1 else locate(config, home)


def _whole(text: str) -> str:
    """Short enough to send, and without half a character."""
    return text[:LONGEST_TEXT].encode(errors="replace").decode()


def _verdict(config: Path, state: StateFolder, agent: str) -> Verdict:
    runtime = state.runtime()
    if runtime is None:
        return Verdict(None, NO_ANSWER)
    if not runtime.serves(config):
        return Verdict(None, COPY if state.running() else NO_ANSWER)
    try:
        status, content = _post(runtime, state.token("hook", agent), {"event": "tool"}, ANSWER_SECONDS)
        if status in (b"401", b"403"):
            return Verdict(None, UNKNOWN_AGENT)
        told = json.loads(content[content.index(b"{") : content.rindex(b"}") + 1])
        read, mutating = told["read"], told["mutating"]
        if status == b"200" and all(reason is None or isinstance(reason, str) for reason in (read, mutating)):
            protected, writable = (tuple(map(Path, told.get(key, ()))) for key in ("protected", "writable"))
            history = float(told.get("look_seconds", 0)), bool(told.get("awaits_event"))
            return Verdict(read, read or mutating, protected, told.get("root"), writable, *history)
    except (OSError, ValueError, LookupError, EcluseError):
        pass
    return Verdict(None, NO_ANSWER)


def _post(runtime: Runtime, token: str, fields: dict[str, object], seconds: float) -> tuple[bytes, bytes]:
    """The status and the body of the answer. A bare socket is quick, and knows no proxy."""
    instance = "".join(f"{name}: {value}\r\n" for name, value in runtime.headers.items())
    deadline = time.monotonic() + seconds
    body = json.dumps(fields)
    request = (
        f"POST /hook HTTP/1.1\r\nHost: {runtime.address}\r\nConnection: close\r\n{instance}"
        f"Authorization: Bearer {token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )
    with socket.socket(socket.AF_INET6 if ":" in runtime.host else socket.AF_INET) as link:
        link.settimeout(ANSWER_SECONDS)
        link.connect((runtime.host, runtime.port))
        link.sendall(request.encode())
        reply = b""
        while True:
            link.settimeout(max(deadline - time.monotonic(), 0.001))
            if time.monotonic() > deadline or not (more := link.recv(65536)):
                break
            reply += more
    head, _, content = reply.partition(b"\r\n\r\n")
    return head.split()[1], content
