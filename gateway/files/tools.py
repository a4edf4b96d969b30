"""The fs_* tools. Every method may block, so the gateway calls them in worker threads."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import read_tools, write_tools
from .answers import FileAnswer, FileFailure, FileRefusal, text_result
from .arguments import TOOLS, Edit, List, Read, Search, Write, definition, parse
from .bounds import Bounds
from .content import Scrub, version_of
from .readings import Readings
from .write_tools import PlannedWrite

__all__ = ["FileAnswer", "FileRefusal", "FileTools"]

KEPT_PREVIEWS = 32  # A write that is refused never comes back for its diff.


class FileTools:
    """The tools over one folder. `protected` paths are never written, and its folders not even read.

    Nor is a file written that `config` names at that moment. `scrub` masks the keys in what is shown,
    and `notes` is a folder of the state for drafts.py.
    """

    def __init__(
        self,
        root: Path,
        protected: Sequence[Path],
        config: Path | None = None,
        scrub: Scrub = str,
        notes: Path | None = None,
    ) -> None:
        self._root, self._protected, self._config = root, tuple(protected), config
        self._scrub, self._notes, self._readings = scrub, notes, Readings()
        self._previews: dict[tuple[str, ...], str] = {}
        self.definitions: list[dict[str, Any]] = [definition(name) for name in TOOLS]
        """MCP tool definitions, named fs_list, fs_search, fs_read, fs_edit and fs_write."""

    def check(self, tool: str, arguments: Mapping[str, Any]) -> None:
        """Raise `FileRefusal` if the call would be refused now. Writes nothing, and makes no diff."""
        self._plan(tool, arguments)

    def preview(self, tool: str, arguments: Mapping[str, Any]) -> str | None:
        """`check`, then give a write's diff, which is kept for when the write is made."""
        change = self._plan(tool, arguments)
        if change is None:
            return None
        diff = self._previews[_identity(change)] = self._diff(change)
        for oldest in list(self._previews)[:-KEPT_PREVIEWS]:
            self._previews.pop(oldest, None)
        return diff or None

    def call(self, tool: str, arguments: Mapping[str, Any], agent: str | None = None) -> FileAnswer:
        """Run a tool. Bad arguments and I/O errors that changed nothing give an `isError` result."""
        try:
            return self._run(tool, arguments, agent)
        except FileFailure as failure:
            cause = str(failure)
        except FileNotFoundError:
            cause = f"{arguments.get('path')} does not exist. Look for it with fs_list."
        except OSError as error:
            cause = f"{arguments.get('path', '.')}: {error.strerror}."
        except UnicodeError:
            cause = "The path or the text cannot be spelt in the encoding that it needs."
        if TOOLS.get(tool) in (Edit, Write):
            cause += " Nothing was changed."
        return FileAnswer(text_result(cause) | {"isError": True})

    def planned(self, tool: str, arguments: Mapping[str, Any]) -> tuple[str, str] | None:
        """The file that a call would write, if any, and the SHA-256 of its new bytes."""
        with suppress(FileRefusal):
            if change := self._plan(tool, arguments):
                return change.name, hashlib.sha256(change.after).hexdigest()
        return None

    def _bounds(self) -> Bounds:
        return Bounds(self._root, self._protected, self._config, self._notes)

    def _run(self, tool: str, arguments: Mapping[str, Any], agent: str | None) -> FileAnswer:
        bounds = self._bounds()
        match call := parse(tool, arguments):
            case List():
                return FileAnswer(read_tools.list_folder(bounds, call))
            case Search():
                return FileAnswer(read_tools.search(bounds, call, self._scrub))
            case Read():
                return FileAnswer(read_tools.read(bounds, call, self._scrub, self._readings, agent))
            case _:
                change = write_tools.plan(bounds, call, self._readings.completed(agent))
                return write_tools.apply(bounds, change, self._diff(change))

    def _plan(self, tool: str, arguments: Mapping[str, Any]) -> PlannedWrite | None:
        # A call that would fail is not refused: `call` tells the agent why.
        with suppress(FileFailure, OSError, UnicodeError):
            call, bounds = parse(tool, arguments), self._bounds()
            if isinstance(call, Edit | Write):
                return write_tools.plan(bounds, call, self._readings.completed(None))
            if isinstance(call, List):
                bounds.readable(call.path)
            else:
                read_tools.shown_file(bounds, call.path)
        return None

    def _diff(self, change: PlannedWrite) -> str:
        previewed = self._previews.pop(_identity(change), None)
        return change.diff(self._scrub) if previewed is None else previewed


def _identity(change: PlannedWrite) -> tuple[str, ...]:
    before = "" if change.before is None else version_of(change.before)
    return change.name, before, version_of(change.after)
