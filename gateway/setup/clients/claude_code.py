"""Claude Code: servers in `.mcp.json` and `~/.claude.json`, and rules in settings files that add up."""

import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ...core.message import Message
from ...errors import EcluseError
from ..entries import CLAUDE_RULE, SERVER_NAME
from ..settings import Files
from .client import Client
from .effective import Effective, Entry, Setting, ToolLimits, hooks_in, lapsing_hooks, texts
from .layout import Layout, Place, folder_from, git_root

MANAGED_FOLDERS = {
    "win32": r"C:\Program Files\ClaudeCode",
    "darwin": "/Library/Application Support/ClaudeCode",
}
MANAGED = Path(MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code")) / "managed-settings.json"
PROJECT_SERVERS = ".mcp.json"


def _user_file() -> Path:
    return folder_from("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"


def _spellings(folder: Path) -> list[str]:
    return list(dict.fromkeys((folder.as_posix(), str(folder))))


class ClaudeCode(Effective):
    plain_variables = passes_environment = True

    @staticmethod
    def layout_for(root: Path) -> Layout:
        user, top = _user_file(), git_root(root)
        local = [
            Place(user, ("projects", key, "mcpServers"), "project", inherited=at != root, takes_gateway=False)
            for at in dict.fromkeys((root, top or root))
            for key in _spellings(at)
        ]
        in_folders = [
            Place(at / PROJECT_SERVERS, ("mcpServers",), "project", inherited=at != root)
            for at in (root, *root.parents)
        ]
        folder = folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
        return Layout(
            (*local, *in_folders, Place(user, ("mcpServers",), "user")),
            {"project": root / ".claude" / "settings.local.json", "user": folder / "settings.json"},
            folder,
            # From a subfolder it finds .mcp.json above, but settings only at the root of a repository.
            project_hooks_reach=top == root,
        )

    @staticmethod
    def hook_item(hook: Entry, guards: bool) -> Entry:
        return {"hooks": [hook | {"shell": "powershell"} if hook["command"].startswith("&") else hook]}

    def __init__(self, layout: Layout, root: Path, files: Files) -> None:
        super().__init__(layout, root, files)
        self._top = git_root(root) or root
        folders = [at / ".claude" for at in dict.fromkeys((self._top, root))]
        in_project = [at / name for at in folders for name in ("settings.json", "settings.local.json")]
        self._settings = [files[path] for path in dict.fromkeys([layout.hooks["user"], *in_project, MANAGED])]

    def _listed(self, *keys: str) -> list[Any]:
        return [item for file in self._settings for item in file.items(keys)]

    def _toggled(self, key: str) -> list[Any]:
        """What the user chose in its menus, for this folder."""
        folders = [*_spellings(self.root), *_spellings(self._top)]
        return [name for at in folders for name in self.files[_user_file()].items(("projects", at, key))]

    def environment(self) -> dict[str, str]:
        own = {name: str(value) for file in self._settings for name, value in file.table(("env",)).items()}
        return super().environment() | own

    def is_rejected(self, place: Place, name: str) -> bool:
        key = "disabledMcpjsonServers"
        return place.path.name == PROJECT_SERVERS and name in [*self._listed(key), *self._toggled(key)]

    def is_off(self, name: str, entry: Entry) -> bool:
        return super().is_off(name, entry) or self._is_blocked(name, entry)

    def _is_blocked(self, name: str, entry: Entry) -> bool:
        if name in self._toggled("disabledMcpServers") or "*" in self._tools("deny", name):
            return True
        if any(_names(rule, name, entry) for rule in self._listed("deniedMcpServers")):
            return True
        restricted = any(file.get(("allowedMcpServers",)) is not None for file in self._settings)
        return restricted and not any(_names(rule, name, entry) for rule in self._listed("allowedMcpServers"))

    def _tools(self, decision: str, name: str) -> list[str]:
        globs = (_tools_of(str(rule), _in_rules(name)) for rule in self._listed("permissions", decision))
        return list(filter(None, globs))

    def limits(self, name: str, entry: Entry) -> ToolLimits:
        hooks = [hook for file in self._settings for hook in hooks_in(file)]
        return ToolLimits(
            denied=[*super().limits(name, entry).denied, *self._tools("deny", name)],
            asked=self._tools("ask", name),
            lapses=lapsing_hooks(hooks, "PreToolUse", _in_rules(name), "mcp__{server}__{tool}"),
        )

    def switch_off(self, place: Place, name: str) -> Setting | None:
        if place.path.name == PROJECT_SERVERS:
            return Setting(self.layout.hooks["project"], ("disabledMcpjsonServers",), name)
        if self._top != self.root:
            return None  # The switch would be the whole repository's.
        return Setting(_user_file(), ("projects", self.root.as_posix(), "disabledMcpServers"), name)

    def admit_gateway(self, entry: Entry) -> list[Setting]:
        own = Place(self.root / PROJECT_SERVERS, (), "project")
        if self._is_blocked(SERVER_NAME, entry) or self.is_rejected(own, SERVER_NAME):
            raise EcluseError(Message("setup.claude_blocks_gateway", rule=CLAUDE_RULE))
        return []

    def file_rules(self) -> list[str]:
        rules = map(str, [*self._listed("permissions", "deny"), *self._listed("permissions", "ask")])
        return [rule for rule in rules if re.match(r"(Read|Edit|Write)\b", rule)]


def _in_rules(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _tools_of(rule: str, server: str) -> str | None:
    """The glob on a server's tools that a permission rule stands for. It skips those with parentheses."""
    rule, start = rule.strip(), f"mcp__{server}__"
    if not rule.startswith("mcp__") or "(" in rule:
        return None
    if rule.startswith(start):
        return rule.removeprefix(start)
    servers, _, tools = rule.removeprefix("mcp__").partition("__")
    if rule == f"mcp__{server}" or fnmatchcase(server, servers):
        return tools or "*"
    return servers if servers.startswith("*") and not tools else None


def _names(rule: Any, name: str, entry: Entry) -> bool:
    """Whether an item of allowedMcpServers or deniedMcpServers is about this server."""
    if not isinstance(rule, dict):
        return bool(rule == name)
    if "serverUrl" in rule:
        return "url" in entry and fnmatchcase(str(entry["url"]), str(rule["serverUrl"]))
    if "serverCommand" in rule:
        return bool(rule["serverCommand"] == [entry.get("command"), *texts(entry.get("args"))])
    return rule.get("serverName") == name


CLIENT = Client(
    "claude-code",
    "Claude Code",
    ClaudeCode,
    Message("setup.then_claude_code"),
    timeout_key="timeout",
    timeout_unit=0.001,
    timeout_seconds=600,
    events=("PreToolUse", "UserPromptSubmit"),
    after_events=("PostToolUse", "PostToolUseFailure"),
    other_agent_names=("claude",),
    entry_keys={"type": "stdio"},
    hooks_off=(("disableAllHooks",), True),
)
