"""Cursor: servers in `mcp.json`, and its command line's permissions and list of servers switched off."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from ...core.message import Message
from ...errors import EcluseError
from ..entries import SERVER_NAME
from ..settings import Files, read_list
from .client import Client
from .effective import Effective, Entry, Setting, ToolLimits, hooks_in
from .layout import Layout, Place, Scope

MCP_RULE = re.compile(r"(?i)mcp\(([^:()]+)(?::([^()]+))?\)")


class Cursor(Effective):
    redirect_address = "http://localhost:8787/callback"
    plain_variables = editor_variables = passes_environment = has_unseen_settings = True

    @staticmethod
    def layout_for(root: Path) -> Layout:
        folders: dict[Scope, Path] = {"project": root / ".cursor", "user": Path.home() / ".cursor"}
        places = tuple(Place(at / "mcp.json", ("mcpServers",), scope) for scope, at in folders.items())
        return Layout(places, {scope: at / "hooks.json" for scope, at in folders.items()}, folders["user"])

    @staticmethod
    def hook_item(hook: Entry, guards: bool) -> Entry:
        return hook | {"failClosed": True} if guards else hook

    def __init__(self, layout: Layout, root: Path, files: Files) -> None:
        super().__init__(layout, root, files)
        paths = (layout.folder / "cli-config.json", root / ".cursor" / "cli.json")
        self._denied = [
            str(rule).strip() for path in paths for rule in files[path].items(("permissions", "deny"))
        ]
        slug = "-".join(re.findall("[A-Za-z0-9]+", str(root)))
        self._off = read_list(layout.folder / "projects" / slug / "mcp-disabled.json")

    def _denied_tools(self, name: str) -> list[str]:
        rules = filter(None, map(MCP_RULE.fullmatch, self._denied))
        return [rule[2] or "*" for rule in rules if fnmatchcase(name, rule[1])]

    def is_off(self, name: str, entry: Entry) -> bool:
        return super().is_off(name, entry) or name in self._off

    def limits(self, name: str, entry: Entry) -> ToolLimits:
        limits = super().limits(name, entry)
        limits.denied += self._denied_tools(name)
        for path in self.layout.hooks.values():
            for hook in hooks_in(self.files[path]):
                if "MCP" in hook.event or "MCP:" in hook.matcher:
                    limits.lapses.append(
                        Message("setup.hook_sees_new_names", event=hook.event, path=str(path))
                    )
        return limits

    def admit_gateway(self, entry: Entry) -> list[Setting]:
        if SERVER_NAME in self._off or "*" in self._denied_tools(SERVER_NAME):
            raise EcluseError(Message("setup.blocks_gateway", client="Cursor"))
        return []

    def file_rules(self) -> list[str]:
        return [rule for rule in self._denied if re.match(r"(Read|Write)\(", rule)]


CLIENT = Client(
    "cursor",
    "Cursor",
    Cursor,
    Message("setup.then_cursor"),
    allows=("comments", "trailing commas", "BOM"),
    timeout_seconds=60,  # its command line; the editor waits longer
    events=("preToolUse", "beforeSubmitPrompt"),
    after_events=("postToolUse",),
    own_prompt=Message("setup.prompt_cursor"),
    hook_file_keys={"version": 1},
)
