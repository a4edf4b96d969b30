"""How to know the gateway's entry and hooks again in a client's settings."""

import re
import shlex
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .settings import Settings

SERVER_NAME = "ecluse"
CLAUDE_RULE = f"mcp__{SERVER_NAME}"
# A client's timeout must leave room for the ticket to arrive, and for the gateway to start.
MARGIN_SECONDS = 30
HOOK_COMMAND = re.compile(r"""ecluse(\.exe)?['"]?\s(.*\s)?['"]?hook['"]?\s""", re.IGNORECASE)


def line_words(line: str) -> list[str]:
    """The words of a hook's command line, as `connect` spells it on any system."""
    if line.startswith("& "):
        found = re.findall(r"'((?:[^']|'')*)'|(\S+)", line[2:])
        return [plain or re.sub(r"(['‘’])\1", r"\1", quoted) for quoted, plain in found]
    try:
        return shlex.split(line.replace("\\", "/") if sys.platform == "win32" else line)
    except ValueError:
        return line.split()


def options_of(words: list[str]) -> dict[str, str]:
    """The values of --agent, --config and --home."""
    split = [piece for word in words for piece in (word.split("=", 1) if word.startswith("--") else [word])]
    names = ("--agent", "--config", "--home")
    return {word[2:]: split[at + 1] for at, word in enumerate(split[:-1]) if word in names}


def gateway_options(entry: Any) -> dict[str, str] | None:
    """The options of an entry that leads to a gateway; `None` for any other server."""
    if not isinstance(entry, dict):
        return None
    if re.search(r"Bearer ecl_", str([entry.get("headers"), entry.get("http_headers")])):
        return {}
    arguments = entry.get("args")
    words = [
        str(word) for word in [entry.get("command"), *(arguments if isinstance(arguments, list) else [])]
    ]
    if "stdio" in words and any(re.search(r"(?i)(^|[\\/])ecluse(\.exe)?$", word) for word in words):
        return options_of(words)
    return None


def names_config(options: dict[str, str] | None, config: Path) -> bool:
    return bool(options and "config" in options and Path(options["config"]) == config)


def _inner(item: Any) -> list[Any]:
    return item["hooks"] if isinstance(item, dict) and isinstance(item.get("hooks"), list) else [item]


def _hook_words(hook: Any) -> list[str]:
    line = hook.get("command") if isinstance(hook, dict) else None
    return line_words(line) if isinstance(line, str) and HOOK_COMMAND.search(line) else []


def hooks_in(item: Any) -> Iterator[list[str]]:
    return filter(None, map(_hook_words, _inner(item)))


def installed_hooks(file: Settings, event: str) -> Iterator[list[str]]:
    """The words of each gateway hook of an event, whichever project it serves."""
    for item in file.items(("hooks", event)):
        yield from hooks_in(item)


def remove_hooks(file: Settings, event: str, unwanted: Callable[[list[str]], bool], but: Any = None) -> None:
    """Take out gateway hooks, and leave the user's own even where they share a group with one."""
    for item in file.items(("hooks", event)):
        others = [hook for hook in _inner(item) if not ((words := _hook_words(hook)) and unwanted(words))]
        if item != but and others != _inner(item):
            file.discard(("hooks", event), item)
            if others:
                file.append(("hooks", event), item | {"hooks": others})


def serves(hook_words: list[str], config: Path) -> bool:
    return names_config(options_of(hook_words), config)
