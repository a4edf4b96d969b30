"""The journal's default engine: one file in the state folder."""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .engine import JournalError, Row

BUSY_SECONDS = 2


class SqliteEngine:
    name = "sqlite"
    shared = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self._durable: bool | None = None
        try:
            if not path.exists():
                path.touch(mode=0o600)
            self._inode = path.stat().st_ino
            self._db = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise self._fault(error) from error

    def _fault(self, error: Exception, in_doubt: bool = False) -> JournalError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            advice = "It is damaged, and was left as it is: restore it from a backup"
        elif name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            advice = "Check that its disk is not full"
        elif name.startswith("SQLITE_BUSY"):
            advice = "Close the other program that has it open"
        else:
            advice = "Check that it is there and not read-only"
        return JournalError(f"The journal {self._path} cannot be used ({error}). {advice}.", in_doubt)

    def begin(self, durable: bool) -> tuple[int, float]:
        if durable:
            self._check_file()
        if self._durable is None:
            self.run("PRAGMA journal_mode = WAL")
            self.run("PRAGMA fullfsync = ON")  # macOS only flushes the drive's cache when asked
        if durable != self._durable:
            self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        self.run("BEGIN IMMEDIATE")
        return self.run("SELECT seq FROM project")[0][0], time.time()

    def _check_file(self) -> None:
        """Unix lets a process go on writing to a deleted file, where the next start would not look."""
        try:
            if os.stat(self._path).st_ino != self._inode:
                raise OSError("it was replaced while in use")
        except OSError as error:
            raise self._fault(error) from error

    def begin_schema(self) -> bool:
        self.run("BEGIN IMMEDIATE")
        return bool(self.run("SELECT 1 FROM sqlite_master LIMIT 1"))

    def run(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        try:
            return self._db.execute(sql, params).fetchall()
        except sqlite3.Error as error:
            raise self._fault(error) from error

    def run_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        try:
            self._db.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._fault(error) from error

    def commit(self) -> None:
        try:
            self._db.commit()
        except sqlite3.Error as error:
            raise self._fault(error, in_doubt=True) from error

    def rollback(self) -> None:
        with suppress(sqlite3.Error):
            self._db.rollback()

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self._db.close()
