"""The history of the gateway's own calls: a point in a mutation's turn, and a look after it."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import cast

import anyio

from ..core.calls import Call
from ..core.classify import Classification
from ..core.file_surveys import FileSurvey
from ..core.message import Message
from ..gate import Attempt, Lookups, Watcher
from ..home.holdings import holds_an_island
from ..journal.engine import JournalError
from ..journal.records import JournalEvent, Records
from ..journal.transaction import Transaction
from ..journal.writer import Journal
from ..protocol.wire import Json
from ..upstream.builtin import FilesLink
from ..upstream.connection import Connection
from ..upstream.link import Lost, NotSent
from . import blender
from .checkpoints import Current
from .folder import NoPoint, is_outside
from .keeping import Found, Keeper
from .own_tools import PROMPT_SECONDS, OwnTools
from .store import Point, Rank

# A point that takes longer shows as progress.
SLOW_SECONDS = 0.5
# With one of these, a Blender script may change more than its scene.
REACHES_FILES = frozenset(("files", "programs", "unclear"))


def looks_at_folder(connection: Connection, marks: tuple[str, ...]) -> bool:
    """A paid service changes the folder only as it downloads, unless the user says that it does more."""
    is_download_only = connection.kind.history == "downloads" and not connection.settings.restore_points
    return connection.keeps_points and (not is_download_only or "files" in marks)


class CallHistory(Watcher):
    def __init__(self, lookups: Lookups, journal: Journal, keeper: Keeper, own_tools: OwnTools) -> None:
        self._lookups, self._journal, self._keeper, self._own_tools = lookups, journal, keeper, own_tools
        self._last_begun = ""
        self._lost: dict[str, tuple[Point, Connection]] = {}
        """The calls that are at their server, and have not been looked after as unknown results."""
        self._one_at_a_time, self._resumed = anyio.Lock(), anyio.Event()

    # What a card promises

    def describe(self, call: Call, connection: Connection, found: Classification, arguments: Json) -> Json:
        return self._keeper.checkpoints.join(call.agent).fields | self._promise(
            call, connection, found, arguments
        )

    def _promise(self, call: Call, connection: Connection, found: Classification, arguments: Json) -> Json:
        why = self._why_no_way_back(call.upstream_tool, connection, found, arguments)
        is_tame = why is None and "files" in found.marks and self._stays_in_the_folder(connection, found)
        return {"restorable": why is None, "no_way_back": why, "tame": is_tame}

    def _why_no_way_back(
        self, tool: str, connection: Connection, found: Classification, arguments: Json
    ) -> Message | None:
        kind = connection.kind.history
        if found.paid:
            return Message("restore.paid")
        if kind == "level" and not _writes_verse(tool, connection, arguments):
            return Message("history.saved_level_only")
        if kind not in ("files", "level") and not (
            kind == "scene" and blender.works_on_scene(connection, tool)
        ):
            return Message(
                "history.files_only" if looks_at_folder(connection, found.marks) else "restore.unsupported"
            )
        if not connection.keeps_points:
            return Message("restore.switched_off")
        if kind == "level" and not holds_an_island(connection.config.root):
            return Message("history.no_island", path=str(connection.config.root))
        return None if kind == "scene" else self._keeper.problem

    def _stays_in_the_folder(self, connection: Connection, found: Classification) -> bool:
        """Whether all that its `files` mark stands for can come back."""
        if connection.kind.history != "scene":
            return True
        folder = self._keeper.folder
        places = (blender.place_of(path, connection.open_project) for path in found.paths or [None])
        names = [folder.name(place) if place else None for place in places if place != blender.OPEN_FILE]
        is_kept = (name and not is_outside(name) and not folder.leaves_out(name) for name in names)
        return not self._keeper.problem and all(is_kept)

    # Around a call

    def has_work(self, call: Call, connection: Connection) -> bool:
        current = self._keeper.checkpoints.current[call.agent]
        is_due = current.title is not None and not (current.has_point or self._keeper.problem)
        is_late = current.id != call.checkpoint or bool(call.decision)
        return (
            looks_at_folder(connection, call.marks) or is_due or is_late or self._own_tools.awaits(call.agent)
        )

    @asynccontextmanager
    async def around(self, attempt: Attempt) -> AsyncIterator[None]:
        call, connection = attempt.call, attempt.turn.connection
        await self._resumed.wait()
        if self._own_tools.awaits(call.agent):
            await self._keeper.in_time(partial(self._own_tools.next_event, call.agent))
        current = self._keeper.checkpoints.join(call.agent)
        found = connection.classify(call.upstream_tool, attempt.arguments)
        attempt.facts |= current.fields | self._promise(call, connection, found, attempt.arguments)
        if not looks_at_folder(connection, found.marks):
            if current.title is not None and not current.has_point:
                await self._keeper.keep_checkpoint(current, call.agent)
            yield
            return
        point = self._keeper.new_point(call.id, call.agent)
        try:
            with self._shown_if_slow(call):
                is_kept = await self._begin(point, attempt, current, found)
            if is_kept:
                self._last_begun, self._lost[call.id] = call.id, (point, connection)
            yield
        finally:
            self._lost.pop(call.id, None)
            call = attempt.call
            # After a commit in doubt the journal may have it as running, and offer its point.
            if not (call.has_left or attempt.tracked.stalled or (call.finished and call.restorable)):
                await self._keeper.forget(call.id)
        if is_kept and call.finished and (call.has_left or call.restorable):
            current.scenes.update([point.scene.connection] if point.scene else [])
            # A late answer is looked after too, unless other work has begun since.
            if call.state != "unknown" or not call.files or self._last_begun == call.id:
                is_in_time = await self._keeper.in_time(partial(self._look_after, point, call))
                point.is_doubtful |= not is_in_time

    async def _begin(self, point: Point, attempt: Attempt, current: Current, found: Classification) -> bool:
        """Whether it has a point. Its card says what is missing from it."""
        connection, why = attempt.turn.connection, None
        point.reaches_level = connection.kind.history == "level"
        point.is_download = connection.kind.history == "downloads"
        try:
            if connection.kind.history == "scene" and blender.works_on_scene(
                connection, attempt.call.upstream_tool
            ):
                why = await self._begin_with_scene(point, attempt, current, found)
            elif connection.kind.history == "files":
                why = await self._begin_with_file(point, attempt, current)
            else:
                await self._keeper.begin(point, current)
        except NoPoint as error:
            if connection.editor.is_closed:  # Nobody is asked again about what cannot leave anyway.
                raise NotSent(error.message) from error
            why = Message("restore.not_made", why=error.message)
        attempt.facts |= self._promise(attempt.call, connection, found, attempt.arguments)
        if why and attempt.facts["restorable"]:
            attempt.facts |= {"restorable": False, "no_way_back": why, "tame": False}
        return point.id in self._keeper.at_work

    async def _begin_with_file(self, point: Point, attempt: Attempt, current: Current) -> Message | None:
        tools = cast(FilesLink, attempt.turn.link).tools
        planned = await anyio.to_thread.run_sync(tools.planned, attempt.call.upstream_tool, attempt.arguments)
        folder, point.paths = self._keeper.folder, []
        if planned:
            point.paths, point.expected = [folder.name(folder.root / planned[0])], planned[1]
        await self._keeper.begin(point, current)
        return await self._keeper.why_unkept(point)

    async def _begin_with_scene(
        self, point: Point, attempt: Attempt, current: Current, found: Classification
    ) -> Message | None:
        """Without its scene, the point still holds the folder."""
        draft, why = None, None
        try:
            try:
                point.scene, draft = await blender.keep(attempt.turn, await self._keeper.store())
                why = blender.why_not_whole(point.scene)
                point.rank = Rank.INSIDE if point.scene.connection in current.scenes else Rank.CHECKPOINT
            except (NoPoint, NotSent, Lost) as error:
                why = Message(
                    "restore.not_made", why=error.message.edited(attempt.turn.connection.host.scrub)
                )
                if attempt.turn.connection.editor.is_closed:
                    raise NoPoint(error.message) from error
            opened = point.scene.facts["file"] if point.scene else None
            point.outside = [
                name for name in [self._keeper.folder.name(opened or "")] if opened and is_outside(name)
            ]
            unseen = await self._keeper.begin(point, current, draft)
            return why or (unseen if REACHES_FILES & set(found.marks) else None)
        finally:
            await discard(draft)

    def hear(self, event: JournalEvent) -> None:
        """An unknown result is looked after at once, since its answer may never come."""
        if event.call and event.call.state == "unknown" and (lost := self._lost.pop(event.call.id, None)):
            point, connection = lost
            connection.host.tasks.spawn(self._look_after, point, event.call)

    async def resume(self) -> None:
        """At start: look after the calls that the last gateway left."""
        ended = []
        with suppress(NoPoint, JournalError):
            for point in await self._keeper.left_open():
                call = await self._journal.read(partial(Records.call, call_id=point.id))
                if call and call.finished and (call.has_left or call.restorable):
                    ended.append((point, call))
                elif not point.own_tool:
                    await self._keeper.forget(point.id)
        self._resumed.set()
        for point, call in ended:
            if not point.own_tool:
                await self._look_after(point, call, is_late=True)

    async def _look_after(self, point: Point, call: Call, is_late: bool = False) -> None:
        async with self._one_at_a_time:
            found = None
            try:
                found = await self._keeper.find(point, call.checkpoint)
                written = [each.now and each.now.content for each in found.changes.values()]
                point.is_doubtful |= (is_late or call.state == "unknown") and written != [point.expected]
                lasted = (call.finished_at or 0) - (call.started_at or 0)
                point.is_doubtful |= point.paths is None and lasted > PROMPT_SECONDS
                why = None if point.scene else found.why_no_way_back
            except NoPoint as error:
                why = None if point.scene else Message("restore.not_made", why=error.message)
            with suppress(JournalError):
                record = partial(_record, call.id, found if point.paths != [] else None, why)
                await self._journal.write_until_committed(record, durable=False)
            has_removed = bool(call.removes or (found and found.files.counts["removed"]))
            await self._keeper.close_point(point, has_removed)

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


async def discard(draft: Path | None) -> None:
    if draft:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(partial(shutil.rmtree, draft.parent, ignore_errors=True))


def _writes_verse(tool: str, connection: Connection, arguments: Json) -> bool:
    plan = connection.policy.connector.survey_plan(tool, arguments, False, connection.catalog.tools)
    return any(isinstance(survey, FileSurvey) for survey in plan.surveys)


def _show_progress(call_id: str, detail: Message | None, tx: Transaction) -> None:
    if (call := tx.load(call_id)).state == "queued":
        tx.save(call.changed(detail=detail))


def _record(call_id: str, found: Found | None, why_no_way_back: Message | None, tx: Transaction) -> None:
    call = tx.load(call_id)
    if found:
        call = call.with_files(found.files)
        if found.diff and not tx.payloads(call.id, ["preview"]):
            tx.attach(call.id, "preview", found.diff.encode())
    if why_no_way_back and call.restorable:
        call = call.changed(restorable=False, no_way_back=why_no_way_back)
    elif found and found.changes and call.no_way_back == Message("history.changed_nothing"):
        call = call.changed(restorable=True, no_way_back=None)  # Its editor acted late.
    tx.save(call)
