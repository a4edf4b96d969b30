"""The fs_* tools. Every method may block, so the gateway calls them in worker threads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class FileRefusal(Exception):
    """The call is refused and nothing was touched. `reason` is stale_version, outside_project or no_access."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class FileAnswer:
    result: dict[str, Any]
    diff: str | None = None
    verified: bool = False


class FileTools:
    """The tools over one folder. `protected` files and folders (the config, the state) are never written."""

    def __init__(self, root: Path, protected: Sequence[Path]) -> None:
        self.definitions: list[dict[str, Any]] = []
        """MCP tool definitions, named fs_list, fs_search, fs_read, fs_edit and fs_write."""

    def check(self, tool: str, arguments: Mapping[str, Any]) -> str | None:
        """Raise `FileRefusal` if the call would be refused now; else its diff, if it has one. Writes nothing."""
        return None

    def call(self, tool: str, arguments: Mapping[str, Any]) -> FileAnswer:
        """Run a tool. Bad arguments and I/O errors that changed nothing give an `isError` result."""
        raise NotImplementedError
