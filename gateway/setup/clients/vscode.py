"""VS Code: servers in `mcp.json` and in other programs' files, and tools that it always asks about."""

import re
from pathlib import Path

from ...core.message import Message
from ..settings import Files
from .client import Client
from .effective import Effective, Entry, ToolLimits, hooks_in
from .layout import Layout, Place, Scope, applications

ALWAYS_ASK = ("chat.tools.eligibleForAutoApproval",)


class VsCode(Effective):
    redirect_address = "http://127.0.0.1:33418/"
    editor_variables = passes_environment = has_unseen_settings = True

    @staticmethod
    def layout_for(root: Path) -> Layout:
        user, copilot = applications() / "Code" / "User", Path.home() / ".copilot"
        places = (
            Place(root / ".vscode" / "mcp.json", ("servers",), "project"),
            Place(root / ".mcp.json", ("mcpServers",), "project", shared="Claude Code"),
            Place(user / "mcp.json", ("servers",), "user"),
            Place(copilot / "mcp-config.json", ("mcpServers",), "user", shared="Copilot CLI"),
        )
        folders: dict[Scope, Path] = {"project": root / ".github", "user": copilot}
        return Layout(places, {scope: at / "hooks" / "ecluse.json" for scope, at in folders.items()}, user)

    @staticmethod
    def hook_item(hook: Entry, guards: bool) -> Entry:
        return hook

    def __init__(self, layout: Layout, root: Path, files: Files) -> None:
        super().__init__(layout, root, files)
        user, project = (files[at / "settings.json"] for at in (layout.folder, root / ".vscode"))
        self._eligible = user.table(ALWAYS_ASK) | project.table(ALWAYS_ASK)

    def limits(self, name: str, entry: Entry) -> ToolLimits:
        limits = super().limits(name, entry)
        if isinstance(entry.get("tools"), list) and "*" not in entry["tools"]:  # Copilot's own key
            limits.only = list(map(str, entry["tools"]))
        for tool, eligible in self._eligible.items():
            server, _, own_name = tool.rpartition("/")
            if eligible is False and server.lower() == name.lower():
                limits.asked.append(own_name)
        # It ignores matchers, so a hook that cares for one server names it in its command.
        paths = sorted(path for own in self.layout.hooks.values() for path in own.parent.glob("*.json"))
        for hook in (hook for path in paths for hook in hooks_in(self.files[path])):
            if re.search(rf"(?i)mcp_+{re.escape(name)}", hook.text):
                limits.lapses.append(
                    Message("setup.hook_sees_new_names", event=hook.event, path=str(hook.path))
                )
        return limits


CLIENT = Client(
    "vscode",
    "VS Code",
    VsCode,
    Message("setup.then_vscode"),
    allows=("comments", "trailing commas", "BOM"),
    most_tools=128,
    events=("PreToolUse", "UserPromptSubmit"),
    after_events=("PostToolUse",),
    own_prompt=Message("setup.prompt_vscode"),
    entry_keys={"type": "stdio"},
)
