"""Restore points on disk: a folder for each call, which appears whole or not at all."""

import json
import os
import shutil
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..system.files import make_folder, remove, rename

MANIFEST = "point.json"
DRAFT = ".draft"


class Point(NamedTuple):
    """`facts` is what its keeper needs to know of the files in `folder`."""

    folder: Path
    facts: Mapping[str, Any]


class PointStore:
    """Every method blocks. Its caller lets one run at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes: dict[str, int] | None = None

    def begin(self, call_id: str) -> Path:
        """An empty folder to fill."""
        make_folder(self._folder)
        self._inventory()
        draft = self._folder / f"{call_id}.{os.urandom(4).hex()}{DRAFT}"
        make_folder(draft)
        return draft

    def sync(self, draft: Path, facts: Mapping[str, Any]) -> int:
        """Put a filled draft on the disk itself, and return its size."""
        sizes = _file_sizes(draft)
        manifest = {"facts": facts, "sizes": sizes}
        (draft / MANIFEST).write_text(json.dumps(manifest), "ascii")
        for path in draft.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        _sync_folder(draft)
        return sum(_file_sizes(draft).values())

    def publish(self, call_id: str, draft: Path, size: int) -> None:
        self.drop(call_id)
        rename(draft, self._folder / call_id)
        _sync_folder(self._folder)
        self._inventory()[call_id] = size

    def get(self, call_id: str) -> Point | None:
        """`None` if it is gone, or no longer whole."""
        folder = self._folder / call_id
        with suppress(OSError, ValueError, LookupError, TypeError):
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["sizes"].items() <= _file_sizes(folder).items():
                return Point(folder, manifest["facts"])
        return None

    def to_drop(self, size: int, cap: int, needed: Collection[str]) -> list[str] | None:
        """The oldest points that must go for `size` more bytes to fit. `None` if that is not enough."""
        sizes = self._inventory()
        excess, chosen = sum(sizes.values()) + size - cap, []
        for call_id in sizes:
            if excess <= 0:
                break
            if call_id not in needed:
                chosen.append(call_id)
                excess -= sizes[call_id]
        return chosen if excess <= 0 else None

    def drop(self, call_id: str) -> None:
        self._inventory().pop(call_id, None)
        discard(self._folder / call_id)

    def _inventory(self) -> dict[str, int]:
        """Sizes, oldest first. Taken on first use, which also sweeps up what a crash left half made."""
        if self._sizes is None:
            found = []
            for folder in self._folder.glob("*/"):
                if folder.suffix == DRAFT or not (folder / MANIFEST).exists():
                    discard(folder)
                else:
                    made_at = (folder / MANIFEST).stat().st_mtime_ns
                    found.append((made_at, folder.name, sum(_file_sizes(folder).values())))
            self._sizes = {call_id: size for _, call_id, size in sorted(found)}
        return self._sizes


def discard(folder: Path) -> None:
    with suppress(OSError):
        remove(folder / MANIFEST)  # First, so that what is left is never taken for a point.
    shutil.rmtree(folder, ignore_errors=True)


def _file_sizes(folder: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in folder.iterdir()}


def _sync_folder(folder: Path) -> None:
    """Makes its names last a power cut. Windows cannot open a folder, and journals names itself."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
