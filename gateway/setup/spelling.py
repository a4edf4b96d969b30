"""The entry and the hooks that `connect` writes, as each client spells them."""

import math
import os
import re
import shlex
import sys
import sysconfig
from pathlib import Path
from typing import Any

from ..home.environment import NETWORK, opt_outs
from .clients.client import Client

HOOK_SECONDS = 30
# Codex strips the environment. The gateway needs these for the keyring and for notifications.
DESKTOP_VARIABLES = ("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR")


def launcher() -> list[str]:
    """This very installation, by its full path: clients do not share the user's PATH."""
    name = "ecluse.exe" if sys.platform == "win32" else "ecluse"
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = [Path(sysconfig.get_path("scripts", scheme)) for scheme in schemes]
    if Path(sys.prefix).parent.name == "versions":  # The installer's command outlives each version.
        folders.insert(0, Path(sys.prefix).parents[1] / "bin")
    for script in (folder / name for folder in folders):
        if script.is_file():
            return [str(script)]
    # Without -P, a file that an agent writes in the working folder could stand in for a module.
    return [sys.executable, "-P", "-m", "ecluse"]


def server_entry(client: Client, options: list[str], timeout: float, variables: list[str]) -> dict[str, Any]:
    command, *before = launcher()
    entry = {**client.entry_keys, "command": command, "args": [*before, "stdio", *options]}
    if client.timeout_key:
        entry[client.timeout_key] = math.ceil(timeout) * round(1 / client.timeout_unit)
    if client.lists_variables:
        desktop = DESKTOP_VARIABLES if sys.platform == "linux" else ()
        entry["env_vars"] = [*desktop, *NETWORK, *sorted(opt_outs(os.environ)), *variables]
    return entry


def hook_item(client: Client, event: str, options: list[str]) -> dict[str, Any]:
    """The item for the list of one event."""
    words = [*launcher(), "hook", client.name, *options]
    line = windows_line(words) if sys.platform == "win32" else shlex.join(words)
    hook = {"type": "command", "command": line, "timeout": HOOK_SECONDS}
    return client.effective.hook_item(hook, guards=event == client.events[0])


def windows_line(words: list[str]) -> str:
    """A line that PowerShell, cmd and Git Bash all run, if there is one; else one for PowerShell.

    PowerShell, which clients prefer, takes a quoted first word for mere text unless `&` comes before it.
    """
    words = [word.replace("\\", "/") for word in words]
    plain = re.compile(r"[\w./:-]+").fullmatch
    if plain(words[0]) and not re.search('[$`%!"“”„]', "".join(words)):
        return " ".join(word if plain(word) else f'"{word}"' for word in words)
    quoted = (word if plain(word) else "'{}'".format(re.sub("(['‘’])", r"\1\1", word)) for word in words)
    return f"& {' '.join(quoted)}"
