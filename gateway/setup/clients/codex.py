"""Codex: a config.toml for the user and for each folder from the repository's root, merged key by key."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path

from ...core.message import Message
from ...errors import EcluseError
from ...protocol.names import plain
from ..settings import Files
from .client import Client
from .effective import Effective, Entry, Setting, ToolLimits, hooks_in, lapsing_hooks, texts
from .layout import Layout, Place, Scope, folder_from, git_root

SERVERS = ("mcp_servers",)
ASKING = ("prompt", "writes")


class Codex(Effective):
    redirect_address = "http://127.0.0.1/callback/{server_id}"

    @staticmethod
    def layout_for(root: Path) -> Layout:
        user, top = folder_from("CODEX_HOME", Path.home() / ".codex"), git_root(root) or root
        above = [at / ".codex" for at in root.parents if at.is_relative_to(top) and at / ".codex" != user]
        places = (
            Place(root / ".codex" / "config.toml", SERVERS, "project"),
            *(Place(at / "config.toml", SERVERS, "project", inherited=True) for at in above),
            Place(user / "config.toml", SERVERS, "user"),
        )
        folders: dict[Scope, Path] = {"project": root / ".codex", "user": user}
        return Layout(places, {scope: at / "hooks.json" for scope, at in folders.items()}, user)

    def __init__(self, layout: Layout, root: Path, files: Files) -> None:
        super().__init__(layout, root, files)
        self._configs = [files[place.path] for place in reversed(layout.places)]

    def over(self, lower: Entry, upper: Entry) -> Entry:
        merged = lower | upper
        for key in lower.keys() & upper.keys():
            if isinstance(lower[key], dict) and isinstance(upper[key], dict):
                merged[key] = self.over(lower[key], upper[key])
        return merged

    def limits(self, name: str, entry: Entry) -> ToolLimits:
        limits = ToolLimits(denied=texts(entry.get("disabled_tools")))
        if "enabled_tools" in entry:
            limits.only = texts(entry["enabled_tools"])
        if entry.get("default_tools_approval_mode") in ASKING:
            limits.asked.append("*")
        tools = entry.get("tools")
        for tool, own in tools.items() if isinstance(tools, dict) else ():
            if isinstance(own, dict) and own.get("approval_mode") in ASKING:
                limits.asked.append(tool)
        files = [*self._configs, *(self.files[file.path.with_name("hooks.json")] for file in self._configs)]
        hooks = [hook for file in files for hook in hooks_in(file)]
        limits.lapses = lapsing_hooks(hooks, "PreToolUse", plain(name), "mcp__{server}__{tool}")
        limits.lapses += self._adjusted_elsewhere(name)
        return limits

    def _adjusted_elsewhere(self, name: str) -> Iterator[Message]:
        """Another folder's table that only adds to the user's entry stops Codex once that one is gone."""
        user, own = self._configs[0], {file.path for file in self._configs}
        for folder in user.table(("projects",)) if user.get((*SERVERS, name)) else ():
            path = Path(folder, ".codex", "config.toml")
            with suppress(EcluseError):
                entry = self.files[path].get((*SERVERS, name))
                if path not in own and isinstance(entry, dict) and not {"command", "url"} & entry.keys():
                    yield Message("setup.partial_entry", path=str(path), name=name)

    def switch_off(self, place: Place, name: str) -> Setting | None:
        """The entry keeps a command or an address of its own, or Codex would not start without the other."""
        own, keys = self._configs[-1], (*SERVERS, name)
        if own.get(keys) is not None:
            return Setting(own.path, (*keys, "enabled"), False, item=False)
        other = self.files[place.path].table(keys)
        target = {key: other[key] for key in ("command", "url") if key in other}
        return Setting(own.path, keys, target | {"enabled": False}, item=False)

    def needs_own_prompt(self) -> Message | None:
        """Under a read-only sandbox, only that prompt stands between the model and a tool that writes."""
        config = reduce(self.over, (file.data for file in self._configs))
        profiles = config.get("profiles")
        profile = profiles.get(str(config.get("profile"))) if isinstance(profiles, dict) else None
        chosen = config | profile if isinstance(profile, dict) else config
        if chosen.get("sandbox_mode") == "read-only" or chosen.get("default_permissions") == ":read-only":
            return Message("setup.read_only_sandbox")
        return None


CLIENT = Client(
    "codex",
    "Codex",
    Codex,
    Message("setup.then_codex"),
    scope="user",  # it ignores a project's settings until the folder is trusted
    needs_plain_utf8=True,  # it silently skips a hooks.json that has a BOM
    timeout_key="tool_timeout_sec",
    timeout_seconds=300,
    events=("PreToolUse", "UserPromptSubmit"),
    after_events=("PostToolUse",),
    entry_keys={"required": True},  # else it waits a second, and starts without the tools
    lists_variables=True,
    no_prompt={"default_tools_approval_mode": "approve"},
    keeps_prompt={"default_tools_approval_mode": "auto"},
    project_note=Message("setup.codex_needs_trust"),
    hooks_off=(("features", "hooks"), False),
)
