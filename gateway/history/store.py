"""Every version of the project's files that a point still holds on to. All methods block.

The store has a clock of its own, which each look advances. A version lives from the tick at which it was
`born` to the one at which it `died`, and a point is one tick: it holds all that lived then. So an unchanged
file costs a point nothing.
"""

import os
import shutil
import sqlite3
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from ..files.content import FLAGS
from ..system.files import make_folder, patiently
from .blobs import Blobs, NoRoom
from .folder import CLOUD, IGNORED, LINK, UNREADABLE, Folder, Stamp, is_outside, is_within

TABLES = """
CREATE TABLE IF NOT EXISTS versions (
    path TEXT NOT NULL, content TEXT NOT NULL, mode INTEGER NOT NULL, size INTEGER NOT NULL,
    modified INTEGER NOT NULL, changed INTEGER NOT NULL, born INTEGER NOT NULL, died INTEGER,
    PRIMARY KEY (path, born)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS versions_born ON versions (born);
CREATE INDEX IF NOT EXISTS versions_died ON versions (died) WHERE died IS NOT NULL;
CREATE TABLE IF NOT EXISTS points (
    id TEXT PRIMARY KEY, tick INTEGER NOT NULL, agent TEXT NOT NULL, rank INTEGER NOT NULL,
    is_open INTEGER NOT NULL, is_dropped INTEGER NOT NULL, scene TEXT, facts TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS points_by_tick ON points (tick);
CREATE TABLE IF NOT EXISTS changes (
    point TEXT NOT NULL, path TEXT NOT NULL, before TEXT, after TEXT, seen INTEGER NOT NULL,
    PRIMARY KEY (point, path)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS changes_seen ON changes (seen);
"""
COLUMNS = "path, content, mode, size, modified, changed, born"
# A file that is there, and whose size and time tell when it changes, but whose bytes are not kept.
TOO_LARGE, NO_ROOM = "?large", "?room"
UNKNOWN = (IGNORED, CLOUD, UNREADABLE)
# What the store leaves free, so that it never stops the journal. A restore may go further.
RESERVE_BYTES, LAST_RESERVE_BYTES = 2 * 1024**3, 64 * 1024**2
# The coarsest clock of a file system. A file as fresh as this may change again and keep its stamp.
TICK_NANOSECONDS = 2 * 10**9
# A long look gives way to others after so much.
FILES_AT_ONCE, BYTES_AT_ONCE = 256, 32 * 1024 * 1024


class Version(NamedTuple):
    content: str
    """A digest, or why the bytes are not kept."""
    mode: int = 0
    stamp: Stamp = (0, 0, 0)
    born: int = 0

    @property
    def is_kept(self) -> bool:
        return not self.content.startswith("?")

    @property
    def size(self) -> int:
        return self.stamp[0]


def signature(version: Version | None) -> str | None:
    """The same for two versions that are the same to their owner. A link is no file."""
    if version is None or version.content == LINK:
        return None
    if not version.is_kept:
        return f"?{version.stamp[:2]}"
    return version.content + ("x" if version.mode & stat.S_IXUSR else "")


class Difference(NamedTuple):
    then: Version | None
    now: Version | None

    @property
    def is_known(self) -> bool:
        return not any(each and each.content in UNKNOWN for each in self)

    @property
    def is_real(self) -> bool:
        if self.then and self.now and not (self.then.is_kept and self.now.is_kept):
            return self.is_known and self.then.stamp[:2] != self.now.stamp[:2]
        return self.is_known and signature(self.then) != signature(self.now)


class Change(NamedTuple):
    """What one call did to one file, as signatures."""

    point: str
    path: str
    before: str | None
    after: str | None


class Rank(IntEnum):
    """Past the cap, points go in this order."""

    INSIDE = 0
    REMOVAL = 1
    CHECKPOINT = 2
    RESTORE = 3


class Scene(BaseModel):
    connection: str
    """Its id."""
    digest: str = ""
    facts: dict[str, Any]
    """What Blender said as it saved the copy."""


class Point(BaseModel):
    """How things stood before a call, or at a checkpoint."""

    id: str
    agent: str = ""
    at: float
    root: str | None = None
    """Format 2 did not record it."""
    tick: int = 0
    rank: Rank = Rank.INSIDE
    is_open: bool = False
    """Its call has not been looked after yet."""
    is_dropped: bool = False
    """It holds nothing any more, but still says which files its call changed."""
    head: str | None = None
    paths: list[str] | None = None
    """The only files that were looked at."""
    outside: list[str] = []
    scene: Scene | None = None
    is_doubtful: bool = False
    """What differed after its call may be someone else's work."""
    expected: str | None = None
    """The digest of what its call is known to write."""
    reaches_level: bool = False
    is_download: bool = False
    own_tool: dict[str, Any] | None = None
    parts: list[str] = []
    """For a restore: the points that hold its scenes, one each."""
    undoes: dict[str, bool] = {}
    redoes: dict[str, bool] = {}
    """The calls that it undoes, and those that it brings back, each with whether wholly."""


class Store:
    def __init__(self, folder: Path) -> None:
        make_folder(folder)
        self.drafts, self._index = folder / "drafts", folder / "index.sqlite3"
        shutil.rmtree(self.drafts, ignore_errors=True)
        make_folder(self.drafts)
        self._lock, self._walking = threading.RLock(), threading.Lock()
        self._db = db = sqlite3.connect(self._index, check_same_thread=False)
        for setting in ("auto_vacuum = FULL", "journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"):
            db.execute(f"PRAGMA {setting}")
        db.execute("PRAGMA journal_size_limit = 1048576")
        db.executescript(TABLES)
        self.blobs = Blobs(db, self._lock, folder / "blobs")
        self._live = self._versions("died IS NULL")
        ticks = ("born) FROM versions", "died) FROM versions", "tick) FROM points", "seen) FROM changes")
        self._clock = max(0, *(db.execute(f"SELECT max({each}").fetchone()[0] or 0 for each in ticks))
        self._largest = float("inf")
        """Where the folder alone would pass the cap, the size from which its files are left out."""
        self._is_closing = False
        self.progress = (0, 0)
        """The files that the look under way has read, and those that it has to."""

    @property
    def is_deleted(self) -> bool:
        return not self._index.exists()

    def close(self) -> None:
        self._is_closing = True
        with self._lock:
            self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock, self._db:
            self._clock += 1
            yield

    def _versions(self, where: str, params: Sequence[Any] = ()) -> dict[str, Version]:
        rows = self._db.execute(f"SELECT {COLUMNS} FROM versions WHERE {where}", params)
        return {row[0]: Version(row[1], row[2], row[3:6], row[6]) for row in rows}

    # Looks

    def look(self, folder: Folder) -> None:
        """Bring every file up to date. Only those with a new stamp are read."""
        with self._walking:
            began, found = self._clock, folder.walk()
            with self._lock:
                live = self._live.copy()
            sizes = [seen[0] for seen in found.values() if type(seen) is tuple]
            self._largest = largest = _largest_that_fits(sizes, folder)
            due = [
                path
                for path, seen in found.items()
                if not (known := live.get(path))
                or (known.content != seen and (known.stamp != seen or known.content[0] == "?"))
                or known.stamp[0] >= largest
            ]
            missing = [path for path in live.keys() - found.keys() if not is_outside(path)]
            self._record_missing(missing, found, began)
            for done, batch in _batches(due, found):
                self.progress = done, len(due)
                self._examine(folder, {path: found[path] for path in batch}, began)
            self.progress = (0, 0)

    def _record_missing(self, missing: list[str], found: Mapping[str, Stamp | str], began: int) -> None:
        """The walk is believed, not the disk: where case is ignored, a renamed file answers to both names."""
        if not missing:
            return
        hiding = {path for path, seen in found.items() if seen in UNKNOWN}
        with self._lock:
            gone = [path for path in missing if path in self._live and self._live[path].born <= began]
            self._record({path: Version(UNREADABLE) if is_within(path, hiding) else None for path in gone})

    def look_at(self, folder: Folder, paths: Collection[str], for_restore: bool = False) -> None:
        """Read these files, whatever their stamp. For a restore they are kept past the cap, and checked."""
        self._examine(folder, folder.see_each(paths), None, for_restore)

    def _examine(
        self,
        folder: Folder,
        seen: Mapping[str, Stamp | str | None],
        began: int | None,
        for_restore: bool = False,
    ) -> None:
        with self._lock:
            if self._is_closing:
                raise sqlite3.ProgrammingError("closed")
            try:
                room = self.blobs.room(LAST_RESERVE_BYTES if for_restore else RESERVE_BYTES)
                found: dict[str, Version | None] = {}
                for path, each in seen.items():
                    if began is not None and path in self._live and self._live[path].born > began:
                        continue  # A look at that one file has overtaken the walk.
                    if isinstance(each, tuple):
                        found[path] = self._read(folder, path, each, room, for_restore)
                        room -= each[0]
                    else:
                        found[path] = Version(each) if each else None
                self._record(found)
            finally:
                self._db.rollback()

    def _read(self, folder: Folder, path: str, stamp: Stamp, room: int, for_restore: bool) -> Version | None:
        known, size = self._live.get(path), stamp[0]
        if size > folder.limits.restore_file_bytes:
            return Version(TOO_LARGE, 0, stamp)
        is_still_out = known and known.content == NO_ROOM and size > room
        if not for_restore and (size >= self._largest or size > folder.limits.restore_bytes or is_still_out):
            return Version(NO_ROOM, 0, stamp)
        try:
            file = open(patiently(lambda: os.open(folder.root / path, FLAGS), tries=3), "rb")  # noqa: SIM115
        except FileNotFoundError:
            return None
        except OSError:
            return Version(UNREADABLE)
        with file:
            is_fresh = any(abs(time.time_ns() - moment) < TICK_NANOSECONDS for moment in stamp[1:])
            mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
            try:
                content = self.blobs.add(file, path, room, mend=for_restore)
            except NoRoom:
                return Version(NO_ROOM, 0, stamp)
            except PermissionError:  # On Windows, another program has locked a part of it.
                return Version(UNREADABLE)
        return Version(content, mode, (size, stamp[1], 0) if is_fresh else stamp)

    def _record(self, found: Mapping[str, Version | None]) -> None:
        """One commit, with the blobs that were added for it."""
        recorded: dict[str, Version | None] = {}
        with self._transaction():
            for path, new in found.items():
                old = self._live.get(path)
                if old and new and old[:2] == new[:2] and signature(old) == signature(new):
                    if old.stamp == new.stamp:
                        continue
                    new = new._replace(born=old.born)
                else:
                    sql = "UPDATE versions SET died = ? WHERE path = ? AND died IS NULL"
                    self._db.execute(sql, (self._clock, path))
                    new = new and new._replace(born=self._clock)
                if new:
                    self._insert(path, new)
                recorded[path] = new
        for path, new in recorded.items():
            if new:
                self._live[path] = new
            else:
                self._live.pop(path, None)

    def _insert(self, path: str, version: Version, died: int | None = None) -> None:
        row = path, version.content, version.mode, *version.stamp, version.born, died
        self._db.execute("INSERT OR REPLACE INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def not_kept(self) -> dict[str, str]:
        """The files that are there and have no copy, each with why."""
        with self._lock:
            why = (TOO_LARGE, NO_ROOM, CLOUD, UNREADABLE)
            return {path: each.content for path, each in self._live.items() if each.content in why}

    # What differs

    def differences(self, point: Point, paths: Iterable[str] | None = None) -> dict[str, Difference]:
        """From a point to the last look. With `paths`, each of those, whether it differs or not."""
        alive = "born <= ? AND (died IS NULL OR died > ?)"
        with self._lock:
            if paths is None:
                then = self._versions("died > ? AND +born <= ?", (point.tick, point.tick))
                paths = {*then, *self._versions("born > ? AND died IS NULL", (point.tick,))}
                paths = sorted(path for path in paths if not is_outside(path) or path in point.outside)
            else:
                paths, then = list(paths), {}
                for path in paths:
                    then |= self._versions(f"path = ? AND {alive}", (path, point.tick, point.tick))
            found = {path: Difference(then.get(path), self._live.get(path)) for path in paths}
            if point.paths is None and any(each.now and not each.then for each in found.values()):
                # A file is new only if that look could have seen it.
                hiding = self._versions(f"content IN (?, ?, ?) AND {alive}", (*UNKNOWN, *[point.tick] * 2))
                for path, each in found.items():
                    if not each.then and is_within(path, hiding):
                        found[path] = Difference(Version(UNREADABLE), each.now)
            return found

    def settle(self, point: Point) -> dict[str, Difference]:
        """Record what differs since a point as its call's doing, less what others are known to have done."""
        with self._transaction():
            self._db.execute("DELETE FROM changes WHERE point = ?", (point.id,))
            found = self.differences(point, point.paths and [*point.paths, *point.outside])
            found = {} if point.paths == [] else {path: each for path, each in found.items() if each.is_real}
            sql = "SELECT path, before FROM changes WHERE seen > ? ORDER BY seen DESC"
            left_to_others = dict(self._db.execute(sql, (point.tick,)))
            changes = []
            for path, each in list(found.items()):
                before = signature(each.then)
                if (after := left_to_others.get(path, signature(each.now))) == before:
                    del found[path]
                else:
                    changes.append(Change(point.id, path, before, after))
            self._add_changes(changes)
            return found

    def _add_changes(self, changes: Iterable[Change]) -> None:
        rows = [(*change, self._clock) for change in changes]
        self._db.executemany("INSERT OR REPLACE INTO changes VALUES (?, ?, ?, ?, ?)", rows)

    def changes(self, points: Iterable[Point]) -> list[Change]:
        sql = "SELECT point, path, before, after FROM changes WHERE point = ?"
        with self._lock:
            return [Change(*row) for point in points for row in self._db.execute(sql, (point.id,))]

    # Points

    def pin(self, point: Point, scene: Path | None = None) -> Point:
        """Hold on to how the last look found things, and to the draft of a `scene`. It is synced."""
        with self._transaction():
            if point.scene and scene:
                point.scene.digest = self.blobs.adopt(scene, f"/{point.scene.connection}")
            point.tick = self._clock
            self._db.execute("DELETE FROM changes WHERE point = ?", (point.id,))
            self._save(point)
        return point

    def save(self, point: Point, changes: Iterable[Change] = ()) -> None:
        with self._transaction():
            self._save(point)
            self._add_changes(changes)

    def _save(self, point: Point) -> None:
        scene = point.scene.digest if point.scene and not point.is_dropped else None
        row = point.id, point.tick, point.agent, point.rank, point.is_open, point.is_dropped, scene
        sql = "INSERT OR REPLACE INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._db.execute(sql, (*row, point.model_dump_json(exclude_defaults=True)))

    def take_in(self, point: Point, files: Callable[[Blobs], Mapping[str, Version]]) -> None:
        """A point from before the store, at a tick of its own below all the others."""
        with self._transaction():
            for path, version in files(self.blobs).items():
                self._insert(path, version._replace(born=point.tick), died=point.tick + 1)
            self._save(point)

    def _points(self, where: str, params: Sequence[Any] = ()) -> list[Point]:
        with self._lock:
            rows = self._db.execute(
                f"SELECT facts FROM points WHERE {where} ORDER BY tick", params
            ).fetchall()
        return [Point.model_validate_json(facts) for (facts,) in rows]

    def point(self, id: str) -> Point | None:
        return next(iter(self._points("id = ?", (id,))), None)

    def points_since(self, point: Point) -> list[Point]:
        return self._points("tick > ?", (point.tick,))

    def open_points(self) -> list[Point]:
        return self._points("is_open")

    def held(self, ids: Iterable[str]) -> set[str]:
        sql = "SELECT 1 FROM points WHERE id = ? AND NOT is_dropped"
        with self._lock:
            return {id for id in ids if self._db.execute(sql, (id,)).fetchone()}

    def forget(self, id: str) -> None:
        """The point of a call that did nothing."""
        with suppress(sqlite3.Error), self._transaction():
            self._db.execute("DELETE FROM points WHERE id = ?", (id,))
            self._db.execute("DELETE FROM changes WHERE point = ?", (id,))

    # The cap

    def next_to_go(self, spared: Collection[str], restores_before: float, count: int) -> list[Point]:
        """Never the last checkpoint, nor the last point of an agent's call."""
        ended = "FROM points WHERE NOT is_dropped AND NOT is_open"
        sql = f"SELECT id {ended} ORDER BY rank, tick"
        is_agents = f"rank <> {Rank.RESTORE} AND agent <> ''"
        is_checkpoint = f"rank = {Rank.CHECKPOINT} AND scene IS NULL"
        newest = f"SELECT id, max(tick) {ended} AND {is_agents} GROUP BY {is_checkpoint}"
        chosen: list[Point] = []
        with self._lock:
            spared = {*spared, *(id for id, _ in self._db.execute(newest))}
            for (id,) in self._db.execute(sql).fetchall():
                if len(chosen) < count and id not in spared and (point := self.point(id)):
                    chosen += [point] if point.rank < Rank.RESTORE or point.at < restores_before else []
        return chosen

    def drop(self, points: Iterable[Point] = ()) -> int:
        """Let go of these, and of all that nothing holds. Returns the bytes that are left."""
        holding = "SELECT tick FROM points WHERE NOT is_dropped"
        with self._lock:
            with self._transaction():
                for point in points:
                    self._save(point.model_copy(update={"is_dropped": True}))
                oldest = f"(SELECT coalesce(min(tick), {self._clock}) FROM ({holding}))"
                self._db.execute(
                    f"DELETE FROM changes WHERE point IN (SELECT id FROM points WHERE tick < {oldest})"
                )
                self._db.execute(f"DELETE FROM points WHERE tick < {oldest}")
                is_held = f"EXISTS ({holding} AND tick >= born AND tick < died)"
                self._db.execute(f"DELETE FROM versions WHERE died IS NOT NULL AND NOT {is_held}")
                used = "SELECT content FROM versions UNION ALL SELECT scene FROM points WHERE scene NOT NULL"
                files = self.blobs.release(f"digest NOT IN ({used})")
            self.blobs.delete(files)
            return self.blobs.total()


def _largest_that_fits(sizes: list[int], folder: Folder) -> float:
    excess = sum(sizes) - folder.limits.restore_bytes
    largest = float("inf")
    for size in sorted(sizes, reverse=True) if excess > 0 else ():
        if excess <= 0:
            break
        excess, largest = excess - size, size
    return largest


def _batches(due: list[str], found: Mapping[str, Stamp | str]) -> Iterator[tuple[int, list[str]]]:
    """The smallest first, so that a full disk leaves out the largest. Each comes with the count before it."""
    sizes = {path: seen[0] if isinstance(seen := found[path], tuple) else 0 for path in due}
    batch, size, done = list[str](), 0, 0
    for path in sorted(due, key=sizes.__getitem__):
        batch.append(path)
        size += sizes[path]
        if len(batch) >= FILES_AT_ONCE or size >= BYTES_AT_ONCE:
            yield done, batch
            batch, size, done = [], 0, done + len(batch)
    if batch:
        yield done, batch
