"""Where a path or a conversation is: in the project, in a folder open to writes, or elsewhere."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..core.message import Message
from .paths import begins, parts_of, places, real_place

# The plans and notes that clients keep for themselves: a variable that moves them, its default, and a glob.
NOTES = {
    ("CLAUDE_CONFIG_DIR", "~/.claude"): ("plans", "projects/*/memory", "agent-memory", "CLAUDE.md"),
    ("CODEX_HOME", "~/.codex"): ("plans", "memories"),
    ("GEMINI_CLI_HOME", "~"): (
        ".gemini/tmp/*/plans",
        ".gemini/tmp/*/*/plans",
        ".gemini/tmp/*/memory",
        ".gemini/GEMINI.md",
    ),
    ("COPILOT_HOME", "~/.copilot"): ("session-state/*/plan.md", "session-state/*/files"),
    ("", "~/.cursor"): ("plans",),
}
# Claude Code's settings can move its plans and its memory.
MOVED_NOTES = ("plansDirectory", "autoMemoryDirectory")
TEMPORARY = ("TMPDIR", "TEMP", "TMP", "CLAUDE_CODE_TMPDIR")
# These stay as they are when the conversation changes folder.
STARTED_IN = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR")


class Folders:
    def __init__(self, root: Path, writable: Sequence[Path]) -> None:
        self._root, self._writable = os.path.realpath(root), writable

    def hold_conversation(self, folders: list[str]) -> bool:
        """One whose client names no folder is taken to be in the project."""
        started_in = [folder for name in STARTED_IN if (folder := os.environ.get(name))]
        return not folders or any(self.in_project(each, ["."]) for each in folders + started_in)

    def in_project(self, path: str, folders: list[str]) -> bool:
        """As written, through its links, or as a glob."""
        root = parts_of(self._root)
        return any(begins(parts_of(place), root, globs=True) for place in places(path, folders))

    def write(self, path: str, folders: list[str]) -> Message | None:
        """The objection to a write by a conversation that works in the project."""
        place = real_place(path, folders[0])
        if not place or any(_within(place, folder) for folder in self._open()) or self.is_note(path, folders):
            return None
        return Message("hook.outside", path=place)

    def _open(self) -> Iterator[str | Path]:
        yield self._root
        yield from self._writable
        named = [folder for name in TEMPORARY if (folder := os.environ.get(name))]
        yield from named
        # Programs use /tmp whatever the variables say, and so does Git Bash on Windows.
        usual = os.path.join(self._root, "/tmp")
        if not (named and _within(self._root, usual)):  # A project that lies there has neighbours.
            yield usual

    def is_note(self, path: str, folders: list[str]) -> bool:
        place = real_place(path, folders[0])
        if not place:
            return False
        for (variable, default), globs in NOTES.items():
            home = parts_of(os.path.realpath(os.path.expanduser(os.environ.get(variable) or default)))
            below = parts_of(place)[len(home) :]
            if begins(parts_of(place), home) and any(_fits(below, parts_of(glob)) for glob in globs):
                return True
        return place.endswith(".md") and any(_within(place, folder) for folder in self._moved_notes())

    def _moved_notes(self) -> Iterator[str]:
        user = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
        start = os.environ.get("CLAUDE_PROJECT_DIR") or self._root
        own = (Path(start, ".claude", name) for name in ("settings.json", "settings.local.json"))
        for file in (Path(user, "settings.json"), *own):
            with suppress(OSError, ValueError, TypeError, AttributeError):
                named = filter(None, map(json.loads(file.read_bytes()).get, MOVED_NOTES))
                moved = (os.path.join(start, os.path.expanduser(folder)) for folder in named)
                yield from (folder for folder in moved if not _within(self._root, folder))


def _within(place: str, folder: str | Path) -> bool:
    return begins(parts_of(place), parts_of(os.path.realpath(folder)))


def _fits(parts: Sequence[str], glob: Sequence[str]) -> bool:
    return len(parts) >= len(glob) and all(
        name in ("*", part) for part, name in zip(parts, glob, strict=False)
    )
