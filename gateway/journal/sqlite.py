"""The journal's default engine: one file in the state folder."""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from ..core.message import Message
from ..errors import cause_of
from .engine import BadStatement, Insert, JournalError, Query, Row
from .high_water import HighWater

BUSY_SECONDS = 2
# A commit changes a few bytes in each of a dozen pages, and syncs them whole.
PAGE_BYTES = 1024
WORTH_COMPACTING_BYTES = 4 * 1024 * 1024

# Python lets go of its interpreter several times for each statement, and the event loop pays for each
# hand-over. So rows that follow each other go in one statement, of one of these few sizes.
ROWS_AT_ONCE = (32, 8, 2, 1)
_for_rows = lru_cache(Insert.for_rows)
# A row that was held back may be another job's, so none of these may pass for a fault of the job at hand.
BAD_VALUES = (
    sqlite3.IntegrityError,
    sqlite3.DataError,
    sqlite3.ProgrammingError,
    UnicodeError,
    OverflowError,
)


class SqliteEngine:
    name = "sqlite"
    shared = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self._durable: bool | None = None
        self._files: dict[str, os.stat_result] = {}
        self._identity: Row | None = None
        self._suspect = False
        self._into = Insert("", ())
        self._held_back: list[Sequence[Any]] = []
        self._mark = HighWater(path)
        try:
            if not path.exists():
                path.touch(mode=0o600)
            self._files[str(path)] = path.stat()
            self._db = sqlite3.connect(
                path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise self._fault(error) from error

    def _fault(self, error: Exception, in_doubt: bool = False) -> JournalError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            advice = Message("journal.restore")
        elif name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            advice = Message("journal.check_disk")
        elif name.startswith("SQLITE_BUSY"):
            advice = Message("journal.close_other")
        else:
            advice = Message("journal.check_file")
        return JournalError(
            Message("journal.file_fault", path=str(self._path), error=name or cause_of(error), advice=advice),
            in_doubt,
        )

    def begin(self, durable: bool) -> tuple[int, float]:
        if durable or self._suspect:
            self._check_files()
        if self._durable is None:
            self.run("PRAGMA journal_mode = WAL")
            self.run("PRAGMA fullfsync = ON")  # macOS only flushes the drive's cache when asked
        if durable != self._durable:
            self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        self.run("BEGIN IMMEDIATE")
        rows = self.run("SELECT seq, uid, version FROM project")
        if rows and self._identity is None:
            self._identity = rows[0][1:]
            with suppress(OSError):
                self._files[f"{self._path}-wal"] = os.stat(f"{self._path}-wal")
        if not rows or rows[0][1:] != self._identity:
            raise JournalError(Message("journal.changed", path=str(self._path)))
        return rows[0][0], time.time()

    def begin_with(self, durable: bool, queries: Sequence[Query]) -> tuple[int, float, list[list[Row]]]:
        return *self.begin(durable), [self.run(*query) for query in queries]

    def _check_files(self) -> None:
        """Unix lets a process go on writing to a deleted or emptied file, which the next start would miss."""
        self._suspect = True
        for name, before in self._files.items():
            try:
                now = os.stat(name)
            except OSError as error:
                raise self._fault(error) from error
            is_log = name.endswith("-wal")
            if now.st_ino != before.st_ino or not (now.st_size or is_log):
                raise JournalError(Message("journal.replaced", path=name))
            if now.st_size < before.st_size or (not is_log and now.st_mtime_ns != before.st_mtime_ns):
                self.run("PRAGMA shrink_memory")  # Pages kept in memory would hide damage on disk.
            self._files[name] = now
        self._suspect = False

    def begin_schema(self) -> bool:
        self.run(f"PRAGMA page_size = {PAGE_BYTES}")  # Counts only for a new file.
        self.run("BEGIN IMMEDIATE")
        if not self.run("SELECT 1 FROM sqlite_master LIMIT 1"):
            return False
        if self._mark.is_ahead_of(self):
            raise JournalError(
                Message("journal.lost_latest", path=str(self._path), mark=str(self._mark.path))
            )
        return True

    def run(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        if self._held_back:
            self._insert_held_back()
        try:
            return self._db.execute(sql, params).fetchall()
        except BAD_VALUES as error:
            raise BadStatement(error) from error
        except sqlite3.Error as error:
            raise self._fault(error) from error

    def write(self, sql: str, params: Sequence[Any] = ()) -> None:
        self.run(sql, params)

    def insert(self, into: Insert, rows: Sequence[Sequence[Any]]) -> None:
        if into is not self._into:
            self._insert_held_back()
        self._into = into
        self._held_back += rows

    def _insert_held_back(self) -> None:
        rows, self._held_back = self._held_back, []
        for count in ROWS_AT_ONCE:
            while len(rows) >= count:
                self.run(_for_rows(self._into, count), list(chain.from_iterable(rows[:count])))
                del rows[:count]

    def commit(self) -> None:
        self._insert_held_back()
        reached = self.run("SELECT uid, seq FROM project") if self._durable else None
        try:
            self._db.commit()
        except sqlite3.Error as error:
            raise self._fault(error, in_doubt=True) from error
        if reached:
            self._mark.leave(*reached[0])

    def compact(self) -> None:
        """Give the disk back its space, where most of the file has been emptied."""
        pages, free, size = (
            self.run(f"PRAGMA {name}")[0][0] for name in ("page_count", "freelist_count", "page_size")
        )
        if 2 * free > pages and free * size > WORTH_COMPACTING_BYTES:
            with suppress(JournalError):  # It takes room of its own, and can wait.
                self.run("VACUUM")
                self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def rollback(self) -> None:
        self._held_back = []
        with suppress(sqlite3.Error):
            self._db.rollback()

    def close(self) -> None:
        self._mark.close()
        with suppress(sqlite3.Error):
            self._db.close()
