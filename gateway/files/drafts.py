"""The drafts that a kill leaves in the project, which the next start removes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .answers import FileFailure
from .folder_lock import locked_folder


@contextmanager
def noted(notes: Path | None, folder: Path) -> Iterator[None]:
    """Says where a write is under way, so that no start has to walk the whole project."""
    if notes is None:
        yield
        return
    note = notes / os.urandom(8).hex()
    note.write_bytes(os.fsencode(folder))
    try:
        yield
    finally:
        with suppress(OSError):
            note.unlink()


def remove_left_over(notes: Path, folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError, FileFailure):
            _clear(folder)
    for note in notes.iterdir():
        with suppress(OSError, ValueError, FileFailure):
            _clear(Path(os.fsdecode(note.read_bytes())))
            note.unlink()


def _clear(folder: Path) -> None:
    for draft in folder.glob(f".ecluse-{'[0-9a-f]' * 12}.tmp"):
        with locked_folder(folder):  # Another gateway may be writing there.
            draft.unlink(missing_ok=True)
