"""Makes a mutation's restore point, and keeps the store under its cap."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from ..core.calls import Call
from ..core.classify import Classification
from ..core.message import Message
from ..errors import os_cause
from ..gate import Attempt, Lookups, Turn, Watcher
from ..journal.engine import JournalError
from ..journal.points import Point, PointStore, discard
from ..journal.records import Records
from ..journal.transaction import Transaction
from ..journal.writer import Journal
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Lost, NotSent
from .blender import BlenderRestorer
from .files import FilesRestorer
from .restorers import NoPoint, Restorer, Target

# A point that takes longer shows as progress.
SLOW_SECONDS = 0.5
RESTORERS: dict[str, Restorer] = {"blender": BlenderRestorer(), "files": FilesRestorer()}


def restorer_of(connection: Connection) -> Restorer | None:
    return RESTORERS.get(connection.kind.restorer or "")


def why_no_point(connection: Connection, tool: str, found: Classification) -> Message | None:
    """`None` for a mutation before which a point will be made."""
    restorer = restorer_of(connection)
    if found.paid:
        return Message("restore.paid")
    if restorer is None or not restorer.covers(connection, tool):
        return Message("restore.unsupported")
    return None if connection.keeps_points else Message("restore.switched_off")


class RestorePoints(Watcher):
    def __init__(self, lookups: Lookups, journal: Journal) -> None:
        self._lookups, self._journal = lookups, journal
        self._store = PointStore(journal.files.folder.with_name("restore_points"))
        self._one_at_a_time = anyio.Lock()

    def describe(self, connection: Connection, tool: str, found: Classification) -> dict[str, Any]:
        why = why_no_point(connection, tool, found)
        return {"restorable": why is None, "no_way_back": why}

    def has_work(self, call: Call, connection: Connection) -> bool:
        return not call.restores and bool(call.restorable or connection.keeps_points)

    @asynccontextmanager
    async def around(self, attempt: Attempt) -> AsyncIterator[None]:
        connection, tool = attempt.turn.connection, attempt.call.upstream_tool
        why = why_no_point(connection, tool, connection.classify(tool, attempt.arguments))
        async with self.dropped_unless_sent(attempt):
            if not why and (restorer := restorer_of(connection)):
                try:
                    await self.make(restorer, attempt.turn, attempt.call)
                except NoPoint as error:
                    if connection.editor.is_closed:  # Nobody is asked again about what cannot leave anyway.
                        raise NotSent(error.message) from error
                    why = Message("restore.not_made", why=error.message)
            attempt.facts |= {"restorable": why is None, "no_way_back": why}
            yield

    @asynccontextmanager
    async def dropped_unless_sent(self, attempt: Attempt) -> AsyncIterator[None]:
        try:
            yield
        finally:
            call = attempt.call
            # After a commit in doubt the journal may have it as running, and offer its point.
            if not (call.has_left or attempt.tracked.stalled or (call.finished and call.restorable)):
                with anyio.CancelScope(shield=True):
                    async with self._one_at_a_time:
                        await anyio.to_thread.run_sync(self._store.drop, call.id)

    async def get(self, call_id: str) -> Point | None:
        async with self._one_at_a_time:
            return await anyio.to_thread.run_sync(self._store.get, call_id)

    async def make(self, restorer: Restorer, turn: Turn, call: Call, target: Target | None = None) -> Point:
        """A point that is whole and on disk. Raises `NoPoint`, or `Declined` if the call is to be refused."""
        try:
            with self._shown_if_slow(call):
                async with self._one_at_a_time:
                    draft = await anyio.to_thread.run_sync(self._store.begin, call.id)
                try:
                    facts = await restorer.keep(turn, call, target, draft)
                    facts["keeper"] = turn.connection.kind.restorer
                    facts["root"] = str(turn.connection.config.root)
                    await self._publish(call, draft, facts)
                finally:
                    with anyio.CancelScope(shield=True):
                        await anyio.to_thread.run_sync(discard, draft)
        except OSError as error:
            raise NoPoint(Message("restore.disk", cause=os_cause(error))) from error
        except (NotSent, Lost, JournalError) as error:
            raise NoPoint(error.message.edited(turn.connection.host.scrub)) from error
        return Point(draft.with_name(call.id), facts)

    async def _publish(self, call: Call, draft: Path, facts: Json) -> None:
        size = await anyio.to_thread.run_sync(self._store.sync, draft, facts)
        cap = self._lookups.limits.restore_bytes
        async with self._one_at_a_time:
            oldest = self._store.to_drop(size, cap, needed := self._needed())
            if oldest:
                with suppress(JournalError):
                    needed |= await self._journal.read(Records.before_crashes)
                oldest = self._store.to_drop(size, cap, needed) or oldest
            if oldest is None:
                raise NoPoint(Message("restore.no_room", size=size, cap=cap))
            if oldest:
                await self._make_room(oldest)
            await anyio.to_thread.run_sync(self._store.publish, call.id, draft, size)

    async def _make_room(self, call_ids: list[str]) -> None:
        """The journal stops offering them before they go. While it is out they stay, past the cap."""
        with suppress(JournalError):
            await self._journal.write(partial(_withdraw, call_ids=call_ids))
            for call_id in call_ids:
                await anyio.to_thread.run_sync(self._store.drop, call_id)

    def _needed(self) -> set[str]:
        """The points of open calls, and those that open restores go back to."""
        calls = self._lookups.status().open_calls
        return {call.id for call in calls} | {call.restores for call in calls if call.restores}

    @contextmanager
    def _shown_if_slow(self, call: Call) -> Iterator[None]:
        shown = False

        def show(detail: Message | None) -> None:
            nonlocal shown
            shown = True
            self._journal.write_in_background(partial(_show_progress, call.id, detail))

        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, show, Message("restore.making"))
        try:
            yield
        finally:
            timer.cancel()
            if shown:
                show(None)


def _show_progress(call_id: str, detail: Message | None, tx: Transaction) -> None:
    if (call := tx.load(call_id)).state == "queued":
        tx.save(call.changed(detail=detail))


def _withdraw(tx: Transaction, call_ids: list[str]) -> None:
    for call_id in call_ids:
        if (call := tx.call(call_id)) and call.restorable:
            tx.save(call._replace(restorable=False, no_way_back=Message("restore.dropped")))
