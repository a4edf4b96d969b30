"""What each client tells its hook, and the answer that it understands."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

CLIENTS = ("claude-code", "codex", "cursor", "gemini", "vscode")
TOOL_EVENTS = {"pretooluse", "beforetool"}
AFTER_EVENTS = {"posttooluse", "posttoolusefailure", "aftertool"}
PROMPT_EVENTS = {"userpromptsubmit", "beforeagent", "beforesubmitprompt"}

# One list for all clients, since some run each other's hooks.
SHELL_TOOLS = {
    *("bash", "powershell", "shell", "exec_command", "shell_command", "run_shell_command", "write_stdin"),
    *("run_in_terminal", "send_to_terminal", "run_task", "create_and_run_task", "run_notebook_cell"),
}
WRITE_TOOLS = {
    *("write", "edit", "multiedit", "notebookedit", "delete", "write_file", "replace", "apply_patch"),
    *("create_file", "create_directory", "insert_edit_into_file", "edit_notebook_file"),
    *("replace_string_in_file", "multi_replace_string_in_file"),
}
# Clients add tools all the time. One that names a file and sounds like a change is taken for one.
CHANGE_WORDS = ("write", "edit", "patch", "replace", "create", "insert", "delete", "remove", "rename", "move")
PATH_KEY_ENDS = ("path", "paths", "file", "files", "filename", "uri", "directory", "destination", "include")
PATCHED_FILE = r"(?m)^\s*(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to):|(?:---|\+\+\+) [ab]/)(.+)$"

PATCH_KEYS = ("patch", "diff", "input", "command")
# A tool with one of these in its name has its `prompt` sent later, as if the user had typed it.
SCHEDULE_WORDS = ("cron", "schedul", "wakeup", "automation", "remind")
GATEWAY_TOOL = r"(mcp[_:]+)?ecluse[_-]|mcp:gateway_"

# Clients deliver prompts with these marks, but no person typed them.
MACHINE_MARKS = (
    *("<task-notification", "<subagent_notification", "<teammate-message", "<channel ", "<hook_prompt"),
    *("<heartbeat", "<codex_delegation", "<cross-session-message", "<scheduled-task", "<system_notification"),
    *("<<autonomous-loop", "<<loop.md", "# Autonomous loop ", "# /loop tick"),
)


class Event:
    """One event of a client. Input that makes no sense raises `ValueError`."""

    def __init__(self, data: bytes) -> None:
        # Cursor can send two BOMs, and `json.loads` takes off only one.
        text = data.decode(json.detect_encoding(data)).lstrip("\ufeff \t\r\n")
        if sys.platform == "win32" and '"cursor_version"' in text:
            # It pipes the event through Windows PowerShell, which takes UTF-8 for the ANSI code page.
            with suppress(UnicodeError):
                text = text.encode("mbcs").decode("utf-8-sig")
        fields = json.loads(text)
        if not isinstance(fields, dict):
            raise ValueError("the event is not a JSON object")
        self.fields: dict[str, Any] = fields
        self.name = str(fields.get("hook_event_name") or fields.get("hookEventName") or "").lower()
        if not self.name and "tool_name" not in fields:
            raise ValueError("the event has no name")
        self.is_prompt = self.name in PROMPT_EVENTS
        self.is_after = self.name in AFTER_EVENTS
        self.is_tool = not self.name or self.name in TOOL_EVENTS
        ids = (fields.get(key) for key in ("conversation_id", "session_id", "sessionId"))
        self.conversation = str(next(filter(None, ids), ""))
        self.cwd = [text for _, text in _texts("", fields.get("cwd")) if text]
        self.folders = self.cwd + [text for _, text in _texts("", fields.get("workspace_roots"))]
        """Where the conversation works."""

    def comes_from(self, client: str) -> bool:
        """Cursor and Copilot also run Claude Code's hooks; their users are not talking to that agent."""
        if "cursor_version" in self.fields:
            return client == "cursor"
        return client != "claude-code" or "timestamp" not in self.fields or "permission_mode" in self.fields

    def is_user_message(self) -> bool:
        prompt = self.fields.get("prompt")
        if not self.is_prompt or not isinstance(prompt, str) or self.fields.get("agent_id"):
            return False
        return bool(prompt.strip()) and not any(mark in prompt for mark in MACHINE_MARKS)


class ToolUse:
    """What a tool is about to do, or has done. `folders` are where its relative paths may start."""

    def __init__(self, event: Event) -> None:
        name, given = event.fields.get("tool_name"), event.fields.get("tool_input")
        if not isinstance(name, str) or not name:
            raise ValueError("the event names no tool")
        self.name, name = name, name.lower()
        self.id = str(event.fields.get("tool_use_id") or "")
        if isinstance(given, str):
            given = json.loads(given) if given.lstrip().startswith("{") else {"command": given}
        texts = list(_texts("", given))
        self.commands = [text for key, text in texts if key in ("command", "cmd", "chars")]
        self.paths = [text for key, text in texts if key.endswith(PATH_KEY_ENDS)]
        self.is_gateways = bool(re.match(GATEWAY_TOOL, name))
        schedules = any(word in name for word in SCHEDULE_WORDS)
        self.scheduled = [text for key, text in texts if schedules and key == "prompt"]
        self.kind: Literal["mcp", "shell", "write", "read"] = "read"
        if name.startswith(("mcp_", "mcp:", "ecluse")):
            self.kind = "mcp"
        elif _writes_unnamed_files(name, given):
            self.kind, self.paths = "write", []
        elif name in WRITE_TOOLS or (self.paths and any(word in name for word in CHANGE_WORDS)):
            self.kind = "write"
            # Copilot reports a patch as `Edit`.
            patches = [text for key, text in texts if "patch" in name or key in PATCH_KEYS or not self.paths]
            self.paths += [path.strip() for text in patches for path in re.findall(PATCHED_FILE, text)]
        elif name in SHELL_TOOLS or self.commands:
            self.kind = "shell"
        if self.kind in ("shell", "write") and not isinstance(given, dict):
            raise ValueError("the tool's input is not a JSON object")
        self.folders = event.cwd or event.folders or ["."]
        self.subfolders = [
            text for key, text in texts if key in ("cwd", "workdir", "dir_path", "working_directory")
        ]

    @property
    def key(self) -> str:
        """The same before and after. Gemini gives no id."""
        from zlib import crc32

        return self.id[:200] or str(crc32(ascii([self.name, self.commands, self.paths]).encode()))


def _writes_unnamed_files(name: str, given: Any) -> bool:
    """Claude Code's worktrees, and its jobs that outlast the conversation."""
    options = given if isinstance(given, dict) else {}
    return (
        name == "enterworktree"
        or (name == "exitworktree" and options.get("action") != "keep")
        or (name in ("agent", "task") and options.get("isolation") == "worktree")
        or (name == "croncreate" and bool(options.get("durable")))
    )


def _texts(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Every string inside a value, with the key that holds it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list) and key in ("command", "cmd"):
        yield key, " ".join("'" + str(word).replace("'", "'\"'\"'") + "'" for word in value)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(key, item)
    elif isinstance(value, dict):
        if isinstance(value.get("command"), str) and isinstance(value.get("args"), list):
            yield from _texts("command", [value["command"], *value["args"]])
        for name, item in value.items():
            yield from _texts(name.lower(), item)


class Denial(NamedTuple):
    """Why a call is denied. Only Cursor shows a person other words than it gives the model."""

    for_agent: str
    for_person: str


def answer(client: str, event: Event | None, denial: Denial | None) -> str:
    """What to print. Silence leaves the client's own prompts in place."""
    if client not in CLIENTS and event:
        client = "gemini" if event.name == "beforetool" else client
        client = "cursor" if "cursor_version" in event.fields else client
    if event and not event.is_tool:
        return '{"continue": true}' if client == "cursor" and event.is_prompt else ""
    if denial is None:
        # Cursor's hook is installed with `failClosed`, under which silence denies.
        return '{"permission": "allow"}' if client == "cursor" else ""
    objection, for_person = denial
    if client == "gemini":
        return json.dumps({"decision": "deny", "reason": objection})
    if client == "cursor":
        return json.dumps({"permission": "deny", "user_message": for_person, "agent_message": objection})
    decision = {"permissionDecision": "deny", "permissionDecisionReason": objection}
    # One extra key voids a deny in Codex, while VS Code's Copilot engine reads only the outer keys.
    outer = decision if client == "vscode" else {}
    return json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}, **outer})
