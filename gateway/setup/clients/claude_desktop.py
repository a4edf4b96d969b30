"""Claude Desktop: one file of servers, in which it fills in no variable."""

import os
from pathlib import Path

from ...core.message import Message
from ...system.processes import of_each_running
from .client import Client
from .effective import Effective
from .layout import Layout, Place, applications


class ClaudeDesktop(Effective):
    has_unseen_settings = True

    @staticmethod
    def layout_for(root: Path) -> Layout:
        # An install from the Microsoft Store reads its private copy, whatever the usual folder holds.
        local = os.environ.get("LOCALAPPDATA")
        packaged = sorted(Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude")) if local else []
        files = [folder / "claude_desktop_config.json" for folder in (*packaged, applications() / "Claude")]
        chosen = next((file for file in files if file.is_file()), files[0])
        return Layout((Place(chosen, ("mcpServers",), "user"),), {}, chosen.parent)

    @staticmethod
    def would_undo_edits() -> bool:
        """Its helper processes name its folder. Their own name would also fit Claude Code."""
        folders = (applications() / "Claude", ClaudeDesktop.layout_for(Path()).folder)
        marks = [f"--user-data-dir={folder} " for folder in folders]
        lines = of_each_running(lambda process: " ".join(process.cmdline()) + " ")
        return any(mark in line for line in lines for mark in marks)


CLIENT = Client(
    "claude-desktop",
    "Claude Desktop",
    ClaudeDesktop,
    Message("setup.then_claude_desktop"),
    scope="user",
    timeout_seconds=60,
    own_prompt=Message("setup.prompt_claude_desktop"),
)
