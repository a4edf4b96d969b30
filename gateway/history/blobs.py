"""Bytes, by their SHA-256. Small ones are rows. A large one is a file, first as it came, then compacted.

A compacted file is a zstd delta against an earlier one of the same name, or whole. A base is always whole, so
there are no chains.
"""

import hashlib
import os
import shutil
import sqlite3
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from ..core.message import Message
from ..errors import ExplainedError
from ..system.files import make_folder, patiently, sync_folder

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TABLES = """
CREATE TABLE IF NOT EXISTS blobs (
    digest TEXT PRIMARY KEY, form TEXT NOT NULL, stored INTEGER NOT NULL, name TEXT, base TEXT);
CREATE INDEX IF NOT EXISTS blobs_by_name ON blobs (name) WHERE name IS NOT NULL;
CREATE INDEX IF NOT EXISTS blobs_by_base ON blobs (base) WHERE base IS NOT NULL;
CREATE TABLE IF NOT EXISTS small (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
"""
# A blob's `form`. Only a file has a `name`: that of the creator's file or scene.
RAW, PACKED = "raw", "zst"
CHUNK_BYTES = SMALL_BYTES = 1024 * 1024
# A delta holds its base and a window over both files in memory, about three times the file.
LARGEST_DELTA_BYTES = 512 * 1024 * 1024
LARGEST_WINDOW = 30
# Past this share of its base, a file becomes the base of those that follow.
WORTH_A_DELTA = 0.5
DAMAGED = Message("restore.point_damaged")


class Damaged(ExplainedError):
    """What comes out is not what went in."""


class NoRoom(Exception):
    """The disk would have less than its reserve left."""


class Blobs:
    """Its methods take `lock`. Those that add or release are called inside a transaction."""

    def __init__(self, db: sqlite3.Connection, lock: threading.RLock, folder: Path) -> None:
        self._db, self._lock, self._folder = db, lock, folder
        make_folder(folder)
        db.executescript(TABLES)
        files = {
            f"{digest}.{form}"
            for digest, form in db.execute("SELECT digest, form FROM blobs WHERE name NOT NULL")
        }
        self.delete(path for path in folder.iterdir() if path.name not in files)  # Left by a crash.

    def total(self) -> int:
        with self._lock:
            return int(self._db.execute("SELECT total(stored) FROM blobs").fetchone()[0])

    def room(self, reserve: int) -> int:
        return shutil.disk_usage(self._folder).free - reserve

    # In

    def add(self, file: IO[bytes], name: str, room: int, mend: bool = False) -> str:
        """With `mend`, a copy that is already there is checked, and replaced if it is damaged."""
        head = file.read(SMALL_BYTES + 1)
        digest = hashlib.sha256(head)
        for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
            digest.update(chunk)
        if self._has(digest.hexdigest(), mend):
            return digest.hexdigest()
        if file.tell() > room:
            raise NoRoom
        if len(head) <= SMALL_BYTES:
            return self._add_small(digest.hexdigest(), head)
        file.seek(0)
        draft = self._draft()
        try:
            with draft.open("xb") as copy:
                shutil.copyfileobj(file, copy, CHUNK_BYTES)
            return self.adopt(draft, name, mend)  # The file may have changed since it was read.
        finally:
            self.delete([draft])

    def _add_small(self, digest: str, data: bytes) -> str:
        packed = zstd.compress(data)
        form, data = (PACKED, packed) if len(packed) < len(data) else (RAW, data)
        self._db.execute("INSERT OR REPLACE INTO small VALUES (?, ?)", (digest, data))
        self._db.execute(
            "INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, NULL, NULL)", (digest, form, len(data))
        )
        return digest

    def adopt(self, draft: Path, name: str, mend: bool = False) -> str:
        """Take in a file that is in the store's own folder already."""
        with draft.open("r+b") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            if self._has(digest, mend):
                return digest
            os.fsync(file.fileno())
            size = file.tell()
        self._publish(draft, digest, RAW)
        self._db.execute("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, ?, NULL)", (digest, RAW, size, name))
        return digest

    def _has(self, digest: str, if_whole: bool) -> bool:
        if not self._db.execute("SELECT 1 FROM blobs WHERE digest = ?", (digest,)).fetchone():
            return False
        return not if_whole or self.is_whole(digest)

    def _draft(self) -> Path:
        return self._folder / f"{os.urandom(8).hex()}.draft"

    def _publish(self, draft: Path, digest: str, form: str) -> None:
        patiently(lambda: os.replace(draft, self._folder / f"{digest}.{form}"))
        sync_folder(self._folder)

    # Out

    def chunks(self, digest: str) -> Iterator[bytes]:
        """Raises `Damaged` before it ends, unless all that it gave has that digest."""
        found = hashlib.sha256()
        try:
            for chunk in self._unchecked(digest):
                found.update(chunk)
                yield chunk
        except (OSError, EOFError, TypeError, zstd.ZstdError, sqlite3.Error) as error:
            raise Damaged(DAMAGED) from error
        if found.hexdigest() != digest:
            raise Damaged(DAMAGED)

    def _unchecked(self, digest: str) -> Iterator[bytes]:
        with self._lock:
            sql = "SELECT form, base, data FROM blobs LEFT JOIN small USING (digest) WHERE digest = ?"
            form, base, data = self._db.execute(sql, (digest,)).fetchone()
            file = (self._folder / f"{digest}.{form}").open("rb") if data is None else None
        if file is None:
            yield zstd.decompress(data) if form == PACKED else data
            return
        with file:
            options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: LARGEST_WINDOW}
            prefix = self._as_prefix(base) if base else None
            source = zstd.ZstdFile(file, options=options, zstd_dict=prefix) if form == PACKED else file
            yield from iter(partial(source.read, CHUNK_BYTES), b"")

    def _as_prefix(self, digest: str) -> tuple[zstd.ZstdDict, int]:
        return zstd.ZstdDict(self.read(digest), is_raw=True).as_prefix

    def read(self, digest: str) -> bytes:
        return b"".join(self.chunks(digest))

    def is_whole(self, digest: str) -> bool:
        with suppress(Damaged):
            return all(True for _ in self.chunks(digest))
        return False

    # Less room

    def compact_one(self, reserve: int) -> bool:
        """False once there is nothing to do. It holds the lock only for a moment, at both ends."""
        with self._lock:
            sql = "SELECT digest, name, stored FROM blobs WHERE name NOT NULL AND form = ? ORDER BY rowid"
            if not (found := self._db.execute(sql, (RAW,)).fetchone()) or found[2] > self.room(reserve):
                return False
            digest, name, size = found
            base, base_stored = self._base_for(digest, name) if size <= LARGEST_DELTA_BYTES else (None, 0)
        draft = self._draft()
        try:
            if not (base and self._pack(digest, size, base, draft) <= WORTH_A_DELTA * base_stored):
                base = None
                self._pack(digest, size, None, draft)
            self._swap_in(digest, base, draft)
        finally:
            self.delete([draft])
        return True

    def _base_for(self, digest: str, name: str) -> tuple[str | None, int]:
        sql = (
            "SELECT digest, stored FROM blobs WHERE name = ? AND form = ? AND base IS NULL AND stored <= ? "
            "AND NOT EXISTS (SELECT 1 FROM blobs WHERE base = ?) ORDER BY rowid DESC"
        )
        found = self._db.execute(sql, (name, PACKED, LARGEST_DELTA_BYTES, digest)).fetchone()
        return found or (None, 0)

    def _pack(self, digest: str, size: int, base: str | None, draft: Path) -> float:
        """The size of the draft. A damaged base gives none, and a damaged blob is packed as it is."""
        options, prefix = dict[int, int](), None
        if base:
            try:
                prefix = self._as_prefix(base)
            except Damaged:
                return float("inf")
            # Without long-distance matching, zstd finds little of a large base.
            window = min(LARGEST_WINDOW, max(size, len(prefix[0].dict_content)).bit_length() + 1)
            options[zstd.CompressionParameter.window_log] = window
            options[zstd.CompressionParameter.enable_long_distance_matching] = 1
        with draft.open("wb") as file:
            with zstd.ZstdFile(file, "w", options=options, zstd_dict=prefix) as packed, suppress(Damaged):
                for chunk in self.chunks(digest):
                    packed.write(chunk)
            file.flush()
            os.fsync(file.fileno())
            return file.tell()

    def _swap_in(self, digest: str, base: str | None, draft: Path) -> None:
        with self._lock:
            if not self._has(digest, False) or (base and not self._has(base, False)):
                return  # Released meanwhile.
            stored = draft.stat().st_size
            self._publish(draft, digest, PACKED)
            with self._db:
                sql = "UPDATE blobs SET form = ?, stored = ?, base = ? WHERE digest = ?"
                self._db.execute(sql, (PACKED, stored, base, digest))
            self.delete([self._folder / f"{digest}.{RAW}"])

    def release(self, unused: str) -> list[Path]:
        """Forget those that the SQL test `unused` picks. Returns their files, to delete after the commit."""
        sql = (
            f"DELETE FROM blobs WHERE {unused} AND digest NOT IN (SELECT base FROM blobs WHERE base NOT NULL)"
        )
        files = []
        while gone := self._db.execute(f"{sql} RETURNING digest, form, name").fetchall():
            self._db.executemany("DELETE FROM small WHERE digest = ?", [row[:1] for row in gone])
            files += [self._folder / f"{digest}.{form}" for digest, form, name in gone if name is not None]
        return files

    @staticmethod
    def delete(files: Iterable[Path]) -> None:
        """One that Windows will not let go of now is swept up at the next start."""
        for path in list(files):
            with suppress(OSError):
                path.unlink()
