"""Gemini CLI: settings for the project and the user, lists of servers, and the user's policy files."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ...core.message import Message
from ...errors import EcluseError
from ..entries import SERVER_NAME
from ..settings import Files, read_dotenv
from .client import Client
from .effective import Effective, Entry, Setting, ToolLimits, hooks_in, lapsing_hooks, texts
from .layout import Layout, Place, Scope, folder_from

ALLOWED, EXCLUDED = ("mcp", "allowed"), ("mcp", "excluded")
CONDITIONS = ("argsPattern", "toolAnnotations", "modes", "interactive", "subagent")
FILE_TOOLS = ("read_file", "read_many_files", "write_file", "replace")
# A bare name in `tools.exclude` also hides a server's tool, unless it is plainly one of these.
OWN_TOOLS = (*FILE_TOOLS, "run_shell_command", "web_fetch", "google_web_search", "save_memory", "write_todos")


class Gemini(Effective):
    redirect_address = "http://localhost/oauth/callback"
    plain_variables = short_variables = passes_environment = True

    @staticmethod
    def layout_for(root: Path) -> Layout:
        files: dict[Scope, Path] = {
            "project": root / ".gemini" / "settings.json",
            "user": folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini" / "settings.json",
        }
        places = tuple(Place(path, ("mcpServers",), scope) for scope, path in files.items())
        return Layout(places, files, files["user"].parent)

    @staticmethod
    def hook_item(hook: Entry, guards: bool) -> Entry:
        return {"hooks": [hook | {"name": SERVER_NAME, "timeout": hook["timeout"] * 1000}]}

    def __init__(self, layout: Layout, root: Path, files: Files) -> None:
        super().__init__(layout, root, files)
        self._settings = [files[path] for path in layout.files()]
        self._switches = files[layout.folder / "mcp-server-enablement.json"]
        self._policies = [
            (path, rule)
            for path in sorted(layout.folder.glob("policies/*.toml"))
            for rule in files[path].items(("rule",))
            if isinstance(rule, dict)
        ]

    def environment(self) -> dict[str, str]:
        folders = (self.root, *self.root.parents, self.layout.folder.parent)
        paths = (path for at in folders for path in (at / ".gemini" / ".env", at / ".env"))
        nearest = next((path for path in paths if path.is_file()), None)
        return (read_dotenv(nearest) if nearest else {}) | super().environment()

    def _listed(self, keys: tuple[str, ...]) -> list[str]:
        return [str(item).strip() for file in self._settings for item in file.items(keys)]

    def _is_excluded(self, name: str) -> bool:
        excluded = name.lower() in map(str.lower, self._listed(EXCLUDED))
        return excluded or self._switches.get((name.lower(), "enabled")) is False

    def is_off(self, name: str, entry: Entry) -> bool:
        lists = [file.items(ALLOWED) for file in self._settings if file.get(ALLOWED) is not None]
        is_allowed = all(name.lower() in (str(each).strip().lower() for each in names) for names in lists)
        return super().is_off(name, entry) or self._is_excluded(name) or not is_allowed

    def limits(self, name: str, entry: Entry) -> ToolLimits:
        limits = ToolLimits(denied=texts(entry.get("excludeTools")))
        if "includeTools" in entry:
            limits.only = [tool.partition("(")[0] for tool in texts(entry["includeTools"])]
        for tool in self._listed(("tools", "exclude")):
            if glob := _tools_of(tool, name):
                limits.denied.append(glob)
            elif tool.isidentifier() and not tool.startswith("mcp_") and tool not in OWN_TOOLS:
                limits.denied.append(tool)
        self._add_policies(limits, name)
        hooks = [hook for file in self._settings for hook in hooks_in(file)]
        limits.lapses = lapsing_hooks(hooks, "BeforeTool", name, "mcp_{server}_{tool}")
        return limits

    def _add_policies(self, limits: ToolLimits, name: str) -> None:
        rules = [(path, rule, tool) for path, rule in self._policies for tool in _ruled_tools(rule, name)]
        allowed = [tool for _, rule, tool in rules if rule.get("decision") == "allow"]
        for path, rule, tool in rules:
            if rule.get("decision") == "ask_user":
                limits.asked.append(tool)
            elif rule.get("decision") == "deny":
                has_exceptions = "*" in tool and any(fnmatchcase(each, tool) for each in allowed)
                if has_exceptions or any(key in rule for key in CONDITIONS):
                    raise EcluseError(Message("setup.conditional_rule", path=str(path)))
                limits.denied.append(tool)

    def switch_off(self, place: Place, name: str) -> Setting | None:
        return Setting(self.layout.hooks["project"], EXCLUDED, name)

    def admit_gateway(self, entry: Entry) -> list[Setting]:
        if self._is_excluded(SERVER_NAME):
            raise EcluseError(Message("setup.blocks_gateway", client="Gemini CLI"))
        restricting = (file for file in self._settings if file.get(ALLOWED) is not None)
        return [Setting(file.path, ALLOWED, SERVER_NAME) for file in restricting]

    def file_rules(self) -> list[str]:
        strict = [rule for _, rule in self._policies if rule.get("decision") != "allow"]
        tools = [
            *self._listed(("tools", "exclude")),
            *(t for rule in strict for t in texts(rule.get("toolName"))),
        ]
        return [tool for tool in tools if tool in FILE_TOOLS]


def _tools_of(full_name: str, server: str) -> str | None:
    for start in (f"mcp_{server}_", f"{server}__", "mcp_*_"):
        if full_name.startswith(start):
            return full_name.removeprefix(start)
    return None


def _ruled_tools(rule: dict[str, Any], server: str) -> list[str]:
    """A rule on every tool of every server holds for the gateway too, so it is left where it is."""
    tools = texts(rule.get("toolName")) or ["*"]
    if rule.get("mcpName") == server:
        return tools
    if rule.get("mcpName") == "*":
        return [tool for tool in tools if tool != "*"]
    return [] if "mcpName" in rule else [glob for tool in tools if (glob := _tools_of(tool, server))]


CLIENT = Client(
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
    after_events=("AfterTool",),
    no_prompt={"trust": True},
    hooks_off=(("hooksConfig", "enabled"), False),
)
