"""A small file that says how far a journal had come, so that an older copy of it is noticed.

A database put back from a backup, or SQLite without its write-ahead log, opens as it was some time ago:
perhaps before the lock began.
"""

import os
from contextlib import suppress
from io import FileIO
from pathlib import Path

from .engine import Engine


class HighWater:
    def __init__(self, journal: Path) -> None:
        self.path = journal.with_suffix(".mark")
        self._file: FileIO | None = None

    def is_ahead_of(self, engine: Engine) -> bool:
        with suppress(OSError, ValueError):
            uid, seq = self.path.read_text("ascii").split()
            return bool(engine.run("SELECT 1 FROM project WHERE uid = ? AND seq < ?", (uid, int(seq))))
        return False

    def leave(self, uid: str, seq: int) -> None:
        """Not synced: a mark that lags only notices less, and one written after the sync is never ahead."""
        with suppress(OSError):
            if self._file is None:
                flags = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
                self._file = FileIO(os.open(self.path, flags, 0o600), "w")
            self._file.seek(0)
            self._file.write(f"{uid} {seq:20}\n".encode())

    def close(self) -> None:
        if self._file:
            self._file.close()
