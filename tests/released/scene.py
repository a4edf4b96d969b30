"""What the recorder and the tests share: first of all, the project whose state is kept in data/."""

import inspect
from pathlib import Path

from support.harness import tool

DATA = Path(__file__).with_name("data")
CLIENTS = ("claude-code", "claude-desktop", "codex", "cursor", "vscode", "gemini")
# Past 64 KiB, a payload is a file beside the journal.
LARGE = {"what": "pavé " * 20_000, "do": {"image_bytes": 100_000}}
UNDELIVERED = {"what": "quay", "do": {"until": "latch", "text": "The quay is built."}}
TOOLS = [tool("look", read_only=True), tool("peek", read_only=True), tool("build"), tool("buy")]
CHANGED_TOOLS = [each | {"description": "Second version"} for each in TOOLS[:2]] + TOOLS[2:]
OWED = {"add": ["fountain"], "cost": 5}
VERSE = "\ufeffVitesse := 1  # réglée à la main\r\n".encode()
WIPE = "import bpy\nfor each in list(bpy.data.objects): bpy.data.objects.remove(each)"
PROTECTED = {"evidence": True, "restore_points": True}
BUILT_IN_ONLY = ("surveys.script", "surveys.script_argument")
SETTINGS_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME")


def set_up(project, editor_tools=CHANGED_TOOLS):
    """`editor` holds changes, and `shop` has a budget. The agent `eve` does not wait."""
    project.stub("editor", editor_tools, confirm=True)
    project.stub("shop", TOOLS, cwd=".", budget={"per_day": 1})
    project.config["connections"]["shop"]["tools"] = {"buy": {"paid": True}}
    project.config["project"]["machine"] = "atelier"
    project.config["agents"] |= {
        "cleo": {"profile": "builder"},
        "eve": {"profile": "builder", "wait_seconds": 0.05},
    }
    project.save()


def add_files(project):
    project.config["connections"]["files"] = {"kind": "files"}
    project.config["project"]["machine"] = "atelier"
    project.config["agents"]["eve"] = {"profile": "builder", "wait_seconds": 0.05}


def give_own_user_folder(project):
    """Keep the project's commands away from the real clients' settings."""
    user = project.folder / "user"
    user.mkdir()
    project.env = {name: value for name, value in project.env.items() if name not in SETTINGS_FOLDERS}
    project.env |= dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(user))
    return user


def tables_with(table, path):
    """The tables of a TOML file that hold the key at `path`, where NAME stands for any name."""
    if isinstance(table, list):
        return [found for each in table for found in tables_with(each, path)]
    key, _, rest = path.partition(".")
    if key == "NAME":
        return tables_with(list(table.values()), rest)
    if key not in table:
        return []
    return tables_with(table[key], rest) if rest else [table]


def parameters(function):
    """Each parameter's name, how it is passed, and its default if it has one."""
    return [
        f"{each.name} {each.kind.name}" + ("" if each.default is each.empty else f" = {each.default!r}")
        for each in inspect.signature(function).parameters.values()
    ]
