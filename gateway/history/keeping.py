"""Keeps a point before each change, finds what differs after it, and holds the store under its cap."""

import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import anyio

from ..config.model import Config
from ..core.evidence import MOST_NAMES, Files
from ..core.message import Message, verbatim
from ..errors import os_cause
from ..gate import Lookups
from ..journal.engine import JournalError
from ..journal.records import Records
from ..journal.transaction import Transaction
from ..journal.writer import Journal
from ..system.clock import elapsed
from ..system.ids import new_id
from ..system.tasks import Wakeup
from ..text.printing import log_line
from ..upstream.connection import Host
from . import older_points
from .checkpoints import Checkpoints, Current
from .differences import diff_of, files_of, kind_of
from .folder import IGNORED, Folder, NoHistory, NoPoint
from .store import RESERVE_BYTES, Difference, Point, Rank, Store

log = logging.getLogger(__name__)
T = TypeVar("T")

RESTORES_KEPT_SECONDS = 30 * 86400
# A folder with too many files is counted again after this long, or after a reload.
RECOUNT_SECONDS = 60


class Found(NamedTuple):
    """What a call did to the folder."""

    files: Files
    diff: str
    changes: dict[str, Difference]

    @property
    def why_no_way_back(self) -> Message | None:
        if not self.changes:
            return Message("history.changed_nothing")
        lost = [
            (path, each.then) for path, each in self.changes.items() if each.then and not each.then.is_kept
        ]
        return why_not_kept(lost[0][0], lost[0][1].content) if len(lost) == len(self.changes) else None


def why_not_kept(path: str, content: str) -> Message:
    return Message(f"history.not_kept_{content[1:]}", path=path)


class Keeper:
    def __init__(self, lookups: Lookups, journal: Journal, host: Host, config: Callable[[], Config]) -> None:
        self._lookups, self._journal, self._host, self._config = lookups, journal, host, config
        self.checkpoints = Checkpoints()
        self.problem: Message | None = None
        """Why the last look at the whole folder failed."""
        self.not_kept: dict[str, str] = {}
        self.has_looked = self._is_warming = False
        self.at_work: dict[str, Point] = {}
        """The points of the calls that may be changing files now."""
        self._store: Store | None = None
        self._opening, self._untidy = anyio.Lock(), Wakeup()
        self._given_up: tuple[Config, float] | None = None

    @property
    def config(self) -> Config:
        return self._config()

    @property
    def folder(self) -> Folder:
        return Folder(self._config(), self._host.state.folder)

    @property
    def progress(self) -> tuple[int, int]:
        return self._store.progress if self._store else (0, 0)

    @property
    def is_in_use(self) -> bool:
        return any((self._host.state.folder / name).exists() for name in ("history", "restore_points"))

    async def store(self) -> Store:
        """Opened on first use. Raises `NoPoint`."""
        if self._store and not self._store.is_deleted:
            return self._store
        async with self._opening:
            if self._store and self._store.is_deleted:  # People empty folders to make room.
                self.close()
            if not self._store:
                with anyio.CancelScope(shield=True):
                    self._store = await self._open()
            return cast(Store, self._store)

    async def _open(self) -> Store:
        state = self._host.state.folder
        with _explained():
            store = await anyio.to_thread.run_sync(Store, state / "history")
            if (older := state / "restore_points").exists():
                calls = await self._journal.read(Records.with_points)
                await anyio.to_thread.run_sync(older_points.take_in, store, older, self.folder.root, calls)
        return store

    def close(self) -> None:
        if store := self._store:
            self._store = None
            store.close()

    async def run(self, work: Callable[[Store], T]) -> T:
        """In a thread. Raises `NoPoint`."""
        store = await self.store()
        with _explained():
            return await anyio.to_thread.run_sync(work, store)

    async def held(self, ids: list[str]) -> set[str]:
        """Those that have a point here."""
        with suppress(NoPoint):
            return await self.run(lambda store: store.held(ids)) if ids and self.is_in_use else set()
        return set()

    async def left_open(self) -> list[Point]:
        """At start: the points whose calls the last gateway had not looked after."""
        return await self.run(Store.open_points) if self.is_in_use else []

    async def in_time(self, work: Callable[[], Awaitable[object]]) -> bool:
        """Wait for some work as long as for a survey. False if it is still going on."""
        ended = anyio.Event()

        async def run() -> None:
            await work()
            ended.set()

        self._host.tasks.spawn(run)
        with anyio.move_on_after(self._lookups.limits.survey_seconds):
            await ended.wait()
        return ended.is_set()

    # Looks

    def warm_up(self) -> None:
        """The first look reads every file, so it is taken before anyone waits for it."""

        async def look() -> None:
            with suppress(NoPoint):
                await self.look(None, patient=True)

        if not self._is_warming:
            self._is_warming = True
            self._host.tasks.spawn(look)

    async def look(
        self, paths: Sequence[str] | None, more: Sequence[str] = (), patient: bool = False
    ) -> None:
        """At the whole folder, or at `paths`, and at `more`. One that is late goes on, and
        raises `NoPoint`.
        """
        folder, seconds = self.folder, self._lookups.limits.survey_seconds

        def look(store: Store) -> None:
            folder.check()
            if paths is None:
                store.look(folder)
                self.not_kept = store.not_kept()
            store.look_at(folder, [*(paths or ()), *more])

        if (
            self.problem
            and self._given_up
            and self._given_up[0] is self.config
            and elapsed() < self._given_up[1]
        ):
            raise NoHistory(self.problem)
        try:
            with anyio.move_on_after(None if patient else seconds) as patience, _explained():
                await anyio.to_thread.run_sync(look, await self.store(), abandon_on_cancel=True)
        except NoPoint as error:
            self.problem = error.message
            self._given_up = (
                (self.config, elapsed() + RECOUNT_SECONDS) if isinstance(error, NoHistory) else None
            )
            raise
        if patience.cancelled_caught:
            raise NoPoint(Message("history.late", seconds=seconds))
        if paths is None:
            self.problem, self.has_looked = None, True
            self._untidy.set()

    # Before a change

    def new_point(self, id: str, agent: str) -> Point:
        return Point(id=id, agent=agent, at=time.time(), root=str(self.folder.root), is_open=True)

    async def begin(self, point: Point, current: Current, scene: Path | None = None) -> Message | None:
        """Keep a point, and its checkpoint's if it is the first. Returns why the folder is not in it.

        Raises `NoPoint` if it would hold nothing.
        """
        is_first, why = not current.has_point, None
        try:
            await self.look(
                None if is_first or self.problem else point.paths, [*(point.paths or ()), *point.outside]
            )
            await self._pin_checkpoint(current, point.agent)
        except NoPoint as error:
            if not scene:
                raise
            why, point.paths, point.outside = error.message, [], []
        await self.pin(point, scene)
        for other in self.at_work.values():
            if other.agent != point.agent:
                other.is_doubtful |= other.paths is None
                point.is_doubtful |= point.paths is None
        self.at_work[point.id] = point
        return why

    async def keep_checkpoint(self, current: Current, agent: str) -> None:
        """For a first change that has no point of its own."""
        with suppress(NoPoint):
            await self.look(None)
            await self._pin_checkpoint(current, agent)

    async def _pin_checkpoint(self, current: Current, agent: str) -> None:
        if not current.has_point:
            current.has_point, point = True, self.new_point(current.id, agent)
            point.rank, point.is_open = Rank.CHECKPOINT, False
            await self.pin(point)

    async def pin(self, point: Point, scene: Path | None = None) -> None:
        folder = self.folder

        def pin(store: Store) -> None:
            point.head = folder.head() if point.paths is None else None
            store.pin(point, scene)

        await self.run(pin)
        self._untidy.set()

    async def why_unkept(self, point: Point) -> Message | None:
        """For a call that names its files: why one of them could not come back."""
        found = await self.run(lambda store: store.differences(point, point.paths or ()))
        unkept = ((path, each.then) for path, each in found.items() if each.then and not each.then.is_kept)
        return next((why_not_kept(path, version.content) for path, version in unkept), None)

    async def forget(self, point_id: str) -> None:
        self.at_work.pop(point_id, None)
        with anyio.CancelScope(shield=True), suppress(NoPoint):
            await self.run(lambda store: store.forget(point_id))

    # After it

    async def find(self, point: Point, checkpoint: str | None) -> Found:
        """What differs since a point. It stays open until `close_point`. Raises `NoPoint`."""
        if point.root != str(self.folder.root):
            raise NoPoint(Message("restore.other_folder", path=point.root or ""))
        if point.paths:  # A write may have changed a name's letter case.
            respelt = await anyio.to_thread.run_sync(self.folder.respelt, point.paths)
            point.paths = list(dict.fromkeys([*point.paths, *respelt.values()]))
        await self.look(point.paths, point.outside, patient=True)
        return await self.run(partial(self._find, point, checkpoint))

    def _find(self, point: Point, checkpoint: str | None, store: Store) -> Found:
        changes = store.settle(point)
        named = store.differences(point, point.paths).items() if point.paths else ()
        unkept = [path for path, each in named if each.now and not each.now.is_kept]
        unkept += [path for path, why in self.not_kept.items() if point.paths is None and why != IGNORED]
        files = files_of(store, changes, sorted(unkept))
        start = store.point(checkpoint or "")
        lost = _lost(store, start if start and not start.is_dropped else point, changes)
        return Found(files._replace(lost=lost), diff_of(store.blobs, changes, self._host.scrub), changes)

    async def close_point(self, point: Point, has_removed: bool) -> None:
        self.at_work.pop(point.id, None)
        point.is_open, point.rank = False, max(point.rank, Rank.REMOVAL if has_removed else Rank.INSIDE)
        with anyio.CancelScope(shield=True), suppress(NoPoint):
            await self.run(lambda store: store.save(point))
        self._untidy.set()

    @asynccontextmanager
    async def as_no_agents_work(self, paths: list[str]) -> AsyncIterator[None]:
        """For files that the block adds, while an agent's call may be under way."""
        point = self.new_point(new_id(time.time()), agent="")
        point.paths, is_kept = paths, False
        with suppress(NoPoint):
            if self.is_in_use:
                await self.look(paths)
                await self.pin(point)
                is_kept = True
        try:
            yield
        finally:
            if is_kept:
                with suppress(NoPoint):
                    await self.find(point, None)
                await self.close_point(point, has_removed=False)

    # The cap

    async def keep_tidy(self) -> None:
        """Compacts what is new, off the calls' path, then thins what is old."""
        while True:
            await self._untidy.wait()
            try:
                store = await self.store()
                with _explained():
                    compact = partial(store.blobs.compact_one, RESERVE_BYTES)
                    while await anyio.to_thread.run_sync(compact, abandon_on_cancel=True):
                        pass
                await self._thin()
            except (NoPoint, JournalError) as error:
                log_line(log.warning, Message("log.not_tidied", cause=error.message))

    async def _thin(self) -> None:
        """The journal stops offering a point before it goes. While the journal is out, none does."""
        total, dropped = await self.run(lambda store: store.blobs.total()), 0
        if total <= self._lookups.limits.restore_bytes:
            return
        total = await self.run(Store.drop)
        while total > self._lookups.limits.restore_bytes:
            spared = await self._journal.read(Records.before_crashes) | self._needed()
            before = time.time() - RESTORES_KEPT_SECONDS
            chosen = partial(Store.next_to_go, spared=spared, restores_before=before, count=1 + dropped // 8)
            if not (points := await self.run(chosen)):
                return
            await self._journal.write(partial(_withdraw, [point.id for point in points]))
            points = [point for point in points if point.id not in self._needed()]
            total = await self.run(partial(Store.drop, points=points))
            dropped += len(points)

    def _needed(self) -> set[str]:
        """Those of open calls, and those that open restores go back to."""
        calls = self._lookups.status().open_calls
        return {*(call.id for call in calls), *(call.restores or "" for call in calls)}


def _withdraw(call_ids: list[str], tx: Transaction) -> None:
    for call_id in call_ids:
        if (call := tx.call(call_id)) and call.restorable:
            tx.save(call.changed(restorable=False, no_way_back=Message("restore.dropped")))


def _lost(store: Store, checkpoint: Point, changes: dict[str, Difference]) -> list[str]:
    """The files from before the checkpoint that are now gone or empty. One that was renamed is neither."""
    moved = {each.now.content for each in changes.values() if each.now and kind_of(each) == "added"}
    taken = [
        path
        for path, each in changes.items()
        if each.then and each.then.size and not (each.now and each.now.size)
        if each.now or each.then.content not in moved
    ]
    return [path for path, each in store.differences(checkpoint, taken).items() if each.then][:MOST_NAMES]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoPoint(Message("restore.disk", cause=os_cause(error))) from error
    except sqlite3.Error as error:
        raise NoPoint(Message("restore.disk", cause=verbatim(str(error)))) from error
    except JournalError as error:
        raise NoPoint(error.message) from error
