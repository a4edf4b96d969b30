"""Makes a mutation's restore point, and keeps the store under its cap."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import anyio

from ..core.calls import Call
from ..core.classify import Classification
from ..core.message import Message
from ..errors import os_cause
from ..journal.engine import JournalError
from ..journal.points import Point, PointStore, discard
from ..journal.records import Records
from ..journal.transaction import Transaction
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Lost, NotSent
from . import transitions
from .context import Context
from .keepers import KEEPERS, Keeper, NoPoint, Site, Target

# A point that takes longer shows as progress.
SLOW_SECONDS = 0.5


def keeper_of(connection: Connection) -> Keeper | None:
    return KEEPERS.get(connection.policy.connector.keeper or "")


def why_no_point(connection: Connection, tool: str, found: Classification) -> Message | None:
    """`None` for a mutation before which a point will be made."""
    keeper, settings = keeper_of(connection), connection.settings
    if found.paid:
        return Message("restore.paid")
    if keeper is None or not keeper.covers(connection, tool):
        return Message("restore.unsupported")
    if not settings.restore_points and settings.kind != "files":
        return Message("restore.switched_off")
    return None


class RestorePoints:
    def __init__(self, context: Context, store: PointStore) -> None:
        self._context, self._store = context, store
        self._one_at_a_time = anyio.Lock()

    async def get(self, call_id: str) -> Point | None:
        async with self._one_at_a_time:
            return await anyio.to_thread.run_sync(self._store.get, call_id)

    async def drop(self, call_id: str) -> None:
        """For a call that did not leave after all."""
        async with self._one_at_a_time:
            await anyio.to_thread.run_sync(self._store.drop, call_id)

    async def make(self, keeper: Keeper, site: Site, call: Call, target: Target | None = None) -> Point:
        """A point that is whole and on disk. Raises `NoPoint`, or `Declined` if the call is to be refused."""
        try:
            with self._shown_if_slow(call):
                async with self._one_at_a_time:
                    draft = await anyio.to_thread.run_sync(self._store.begin, call.id)
                try:
                    facts = await keeper.keep(site, call, target, draft)
                    facts["keeper"] = site.turn.connection.policy.connector.keeper
                    facts["root"] = str(site.turn.connection.config.root)
                    await self._publish(call, draft, facts)
                finally:
                    with anyio.CancelScope(shield=True):
                        await anyio.to_thread.run_sync(discard, draft)
        except OSError as error:
            raise NoPoint(Message("restore.disk", cause=os_cause(error))) from error
        except (NotSent, Lost, JournalError) as error:
            raise NoPoint(error.message.edited(self._context.scrub)) from error
        return Point(draft.with_name(call.id), facts)

    async def _publish(self, call: Call, draft: Path, facts: Json) -> None:
        size = await anyio.to_thread.run_sync(self._store.sync, draft, facts)
        cap = self._context.limits.restore_bytes
        async with self._one_at_a_time:
            oldest = self._store.to_drop(size, cap, needed := self._needed())
            if oldest:
                with suppress(JournalError):
                    needed |= await self._context.journal.read(Records.before_crashes)
                oldest = self._store.to_drop(size, cap, needed) or oldest
            if oldest is None:
                raise NoPoint(Message("restore.no_room", size=size, cap=cap))
            if oldest:
                await self._make_room(oldest)
            await anyio.to_thread.run_sync(self._store.publish, call.id, draft, size)

    async def _make_room(self, call_ids: list[str]) -> None:
        """The journal stops offering them before they go. While it is out they stay, past the cap."""
        with suppress(JournalError):
            await self._context.journal.write(partial(_withdraw, call_ids=call_ids))
            for call_id in call_ids:
                await anyio.to_thread.run_sync(self._store.drop, call_id)

    def _needed(self) -> set[str]:
        """The points of open calls, and those that open restores go back to."""
        calls = self._context.mirror.open.values()
        return {call.id for call in calls} | {call.restores for call in calls if call.restores}

    @contextmanager
    def _shown_if_slow(self, call: Call) -> Iterator[None]:
        shown = False

        def show(detail: Message | None) -> None:
            nonlocal shown
            shown = True
            self._context.journal.write_in_background(lambda tx: transitions.show_progress(tx, call, detail))

        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, show, Message("restore.making"))
        try:
            yield
        finally:
            timer.cancel()
            if shown:
                show(None)


def _withdraw(tx: Transaction, call_ids: list[str]) -> None:
    for call_id in call_ids:
        if (call := tx.call(call_id)) and call.restorable:
            tx.save(call._replace(restorable=False, no_way_back=Message("restore.dropped")))
