"""The agent clients: how long each waits for a tool, how many it takes, and what its files may hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.message import Message
from ..errors import EcluseError
from .clients.claude_code import ClaudeCode
from .clients.claude_desktop import ClaudeDesktop
from .clients.codex import Codex
from .clients.cursor import Cursor
from .clients.effective import Effective
from .clients.gemini import Gemini
from .clients.layout import Layout, Scope
from .clients.vscode import VsCode

NO_LIMIT_SECONDS = 7 * 86400


@dataclass(frozen=True, slots=True)
class Client:
    name: str
    title: str
    effective: type[Effective]
    then: Message
    """What to do once it is connected."""
    scope: Scope = "project"
    allows: tuple[str, ...] = ()
    """What its JSON may hold beyond the standard."""
    needs_plain_utf8: bool = False
    timeout_key: str = ""
    timeout_unit: float = 1
    timeout_seconds: float | None = None
    """Its limit for one call: fixed if it has no `timeout_key`, else the least that `connect` writes."""
    most_tools: int | None = None
    events: tuple[str, ...] = ()
    own_prompt: Message | None = None
    """How to switch off its prompt, where `connect` cannot."""

    @property
    def agents(self) -> tuple[str, ...]:
        """The names that its agent may have, when nobody names one."""
        return (self.name, "claude") if self.name == "claude-code" else (self.name,)

    def timeout_of(self, entry: dict[str, Any]) -> float | None:
        """In seconds. People write `inf` or a row of nines for no limit."""
        written = entry.get(self.timeout_key)
        if not isinstance(written, int | float) or not written > 0:
            return None
        return min(written, NO_LIMIT_SECONDS / self.timeout_unit) * self.timeout_unit

    def check_closed(self) -> None:
        if self.effective.would_undo_edits():
            raise EcluseError(Message("setup.quit_first", client=self.title))

    def layout(self, root: Path) -> Layout:
        return self.effective.layout_for(root)


CLIENTS = {
    client.name: client
    for client in (
        Client(
            "claude-code",
            "Claude Code",
            ClaudeCode,
            Message("setup.then_claude_code"),
            timeout_key="timeout",
            timeout_unit=0.001,
            timeout_seconds=600,
            events=("PreToolUse", "UserPromptSubmit"),
        ),
        Client(
            "claude-desktop",
            "Claude Desktop",
            ClaudeDesktop,
            Message("setup.then_claude_desktop"),
            scope="user",
            timeout_seconds=60,
            own_prompt=Message("setup.prompt_claude_desktop"),
        ),
        Client(
            "codex",
            "Codex",
            Codex,
            Message("setup.then_codex"),
            scope="user",  # it ignores a project's settings until the folder is trusted
            needs_plain_utf8=True,  # it silently skips a hooks.json that has a BOM
            timeout_key="tool_timeout_sec",
            timeout_seconds=300,
            events=("PreToolUse", "UserPromptSubmit"),
        ),
        Client(
            "cursor",
            "Cursor",
            Cursor,
            Message("setup.then_cursor"),
            allows=("comments", "trailing commas", "BOM"),
            timeout_seconds=60,  # its command line; the editor waits longer
            events=("preToolUse", "beforeSubmitPrompt"),
            own_prompt=Message("setup.prompt_cursor"),
        ),
        Client(
            "vscode",
            "VS Code",
            VsCode,
            Message("setup.then_vscode"),
            allows=("comments", "trailing commas", "BOM"),
            most_tools=128,
            events=("PreToolUse", "UserPromptSubmit"),
            own_prompt=Message("setup.prompt_vscode"),
        ),
        Client(
            "gemini",
            "Gemini CLI",
            Gemini,
            Message("setup.then_gemini"),
            allows=("comments",),
            needs_plain_utf8=True,
            timeout_key="timeout",
            timeout_unit=0.001,
            timeout_seconds=600,
            most_tools=512,
            events=("BeforeTool", "BeforeAgent"),
        ),
    )
}


def find_client(written: str) -> Client:
    """The client of that name or title, whatever its case and spacing."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower())).removesuffix("cli")

    for client in CLIENTS.values():
        if letters(written) == letters(client.name):
            return client
    raise EcluseError(Message("setup.no_such_client", name=written, clients=tuple(CLIENTS)))
