"""Going back. A restore is one call of the gate's, sent once at most, with a point of its own."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import anyio

from ..config.protected import closed_folder, files_named_now
from ..core.calls import HISTORY, Call, Outcome
from ..core.evidence import Files, Snapshot
from ..core.message import Message, about, sentences
from ..errors import Conflict, NotFound, os_cause
from ..evidence.open_project import check_open_project
from ..evidence.surveys import Surveyor
from ..files.drafts import noted
from ..gate import Attempt, Gate, Restore, TrackedCall, Turn, send_restore
from ..journal.engine import JournalError
from ..journal.records import Records
from ..protocol import wire
from ..system.files import remove
from ..system.ids import new_id
from ..upstream.connection import READY_SECONDS
from ..upstream.link import Declined, Lost, NotSent
from ..upstream.registry import Upstreams
from . import blender, files, plans, uefn
from .blobs import DAMAGED, Blobs, Damaged
from .calls import discard
from .differences import diff_of, files_of
from .folder import NoPoint, is_outside
from .keeping import Keeper, why_not_kept
from .own_tools import OwnTools
from .plans import Plan, SceneWay, Target, Wish
from .store import NO_ROOM, Change, Difference, Point, Rank, Store, signature

TOOL = "gateway_restore"
EDITOR_OPEN = Message("history.editor_open")
Turns = dict[str, Turn]


class Restores:
    def __init__(
        self, gate: Gate, upstreams: Upstreams, keeper: Keeper, own_tools: OwnTools, surveyor: Surveyor
    ) -> None:
        self._gate, self._lookups, self._upstreams = gate, gate.lookups, upstreams
        self._keeper, self._own_tools, self._surveyor = keeper, own_tools, surveyor
        self._one_at_a_time = anyio.Lock()

    # What to go back to

    async def _find(self, wish: Wish, is_checkpoint: bool) -> Target:
        """Raises `NotFound`, or `Conflict` with why there is no way back."""
        await self._own_tools.catch_up()
        first = await self._first_call(wish, is_checkpoint)
        call = None if is_checkpoint else first
        try:
            point = (
                await self._keeper.run(lambda store: store.point(wish.id)) if self._keeper.is_in_use else None
            )
            if not point or point.is_dropped or (call and not _can_go_back(call, point, wish)):
                missing = DAMAGED if first.restorable and call else Message("restore.nothing_kept")
                why = Message("restore.dropped") if point and point.is_dropped else call and call.no_way_back
                raise NoPoint(why or missing)
            root = self._keeper.folder.root
            if await anyio.to_thread.run_sync(_is_another_folder, point, root):
                raise NoPoint(Message("restore.other_folder", path=point.root or ""))
            points = await self._keeper.run(lambda store: store.points_since(point))
        except NoPoint as error:
            raise Conflict(Message("restore.no_way_back", id=wish.id, why=error.message), call) from error
        points = [each for each in points if each.root in (None, point.root, str(root))]
        ids = [point.id, *(each.id for each in points)]
        target = Target(point, call, points, await self._lookups.look_up(lambda records: records.among(ids)))
        await self._add_scenes(target)
        calls = [call] if call else await self._lookups.look_up(partial(_agents_calls_since, first))
        target.not_undone += plans.beyond_reach(calls, set(ids))
        return target

    async def _first_call(self, wish: Wish, is_checkpoint: bool) -> Call:
        if is_checkpoint:
            calls = await self._lookups.look_up(lambda records: records.in_checkpoints(wish.id, wish.id))
            if not calls:
                raise NotFound(Message("history.no_such_checkpoint", id=wish.id))
            call = calls[0]
        elif not (call := await self._lookups.find(wish.id)).finished:
            raise Conflict(Message("restore.not_ended", id=call.id), call)
        if not self._lookups.is_own(call):
            raise Conflict(Message("restore.elsewhere", id=wish.id, machine=call.machine), call)
        return call

    async def _add_scenes(self, target: Target) -> None:
        """Each as it was before the first of the calls on it."""
        firsts: dict[str, Point] = {}
        for point in [*target.own, *(each for each in target.points if each.id in target.point.parts)]:
            if point.scene:
                firsts.setdefault(point.scene.connection, point)
        for id, point in firsts.items():
            call, connection = target.calls[point.id.partition("/")[0]], self._upstreams.with_id(id)
            if not point.scene or not connection or connection.kind.history != "scene":
                why = Message("restore.connection_gone", connection=call.connection)
                if target.call:
                    raise Conflict(why, call)
                target.not_undone.append(why)
            elif point.is_dropped:
                target.not_undone.append(about(connection.name, text=Message("restore.dropped")))
            else:
                since = partial(Records.sent_since, call=call.changed(connection_id=id))
                calls = [call, *await self._lookups.look_up(since)]
                file = blender.home_of(point.scene, point.root, self._keeper.folder.root)
                target.scenes.append(SceneWay(connection, point, calls, file))

    # What it would do

    async def preview(self, wish: Wish, is_checkpoint: bool) -> Plan:
        target = await self._find(wish, is_checkpoint)
        try:
            await self._look(target, wish)
            plan = await self._plan(target, wish)
        except NoPoint as error:
            raise Conflict(Message("restore.no_own_point", why=error.message), target.call) from error
        for way in plan.scenes:
            try:
                with Turn(way.connection) as turn:
                    await _connect_soon(turn)
                    await self._assess_scene(plan, way, turn)
            except (NotSent, Lost, Declined, NoPoint) as error:
                if target.call:
                    raise Conflict(error.message, target.call) from error
                plan.obstacles.append(
                    Message("history.scene_out_of_reach", name=way.connection.name, why=error.message)
                )
        plan.obstacles += [EDITOR_OPEN] * await self._is_editor_in_the_way(plan)
        return plan

    async def _look(self, target: Target, wish: Wish) -> None:
        if not target.call:
            await self._keeper.look(
                None, [path for each in target.own for path in each.outside], patient=True
            )
        elif changes := await self._keeper.run(lambda store: store.changes([target.point])):
            await self._keeper.look([change.path for change in changes], patient=True)

    async def _plan(self, target: Target, wish: Wish) -> Plan:
        folder, state = self._keeper.folder, self._upstreams.host.state
        config = self._keeper.config

        def plan_it(store: Store) -> Plan:
            protected = [closed_folder(folder.root, state.folder), *config.protected_files]
            return plans.plan_for(store, folder, [*protected, *files_named_now(config.path)], target, wish)

        plan = await self._keeper.run(plan_it)
        for path, step in plan.steps.items():
            if step.now and not step.now.is_kept and step.now.content != NO_ROOM:
                plan.would_lose.append(why_not_kept(path, step.now.content))
        opened = {
            each.open_project for each in self._upstreams.connections.values() if each.kind.history == "scene"
        }
        for name in plan.steps.keys() & {folder.name(file) for file in opened if file}:
            plan.not_undone += [] if plan.scenes else [Message("blender.still_open", path=name)]
        if target.call and target.point.root is None:
            connection = self._upstreams.with_id(target.call.connection_id)
            if not connection or connection.destination != target.call.destination:
                plan.later.append(Message("restore.maybe_other_folder"))
        return plan

    async def _assess_scene(self, plan: Plan, way: SceneWay, turn: Turn) -> None:
        now = await blender.describe(turn)
        is_another = now["file"] and (not way.file or Path(now["file"]).resolve() != way.file)
        if way.only:
            if there := await blender.objects_in_scene(turn, way.only):
                plan.later.append(Message("blender.objects_there", names=blender.listed(there)))
            plan.later += (
                [Message("blender.into_other_file", path=now["file"])] if is_another and way.file else []
            )
            return
        plan.later += plans.later_calls(way, plan.target)
        plan.later += [Message("blender.other_file", path=now["file"])] if is_another else []
        kept = await self._lookups.look_up(
            lambda records: records.payloads(way.calls[-1].id, ["last_survey"])
        )
        if survey := kept.get("last_survey"):
            plan.later += await blender.hand_edits(turn, Snapshot.from_stored(survey))
        plan.later.append(Message("blender.cannot_rule_out"))  # No survey sees every edit.
        if images := now["unsaved_images"]:
            plan.would_lose.append(Message("blender.unsaved_images", names=blender.listed(images)))
        if way.point.scene and (why := blender.why_not_whole(way.point.scene)):
            plan.not_undone.append(why)

    async def _is_editor_in_the_way(self, plan: Plan) -> bool:
        is_needed = any(uefn.needs_editor_closed(path, step) for path, step in plan.steps.items())
        return is_needed and await uefn.is_editor_open(self._upstreams.connections.values())

    # Doing it

    async def restore(self, wish: Wish, is_checkpoint: bool, by: str) -> Call:
        """Returns the restore once it has ended."""
        target, machine, now = (
            await self._find(wish, is_checkpoint),
            self._lookups.machine,
            self._lookups.now(),
        )
        with suppress(NoPoint):
            await self._look(target, wish)
        try:
            scenes = (await self._plan(target, wish)).scenes
        except NoPoint:
            scenes = []
        on = scenes[0].calls[0] if scenes else target.call
        call = Call(
            id=new_id(time.time()),
            agent=target.point.agent,
            connection=scenes[0].connection.name if scenes else on.connection if on else HISTORY,
            connection_id=scenes[0].connection.id if scenes else on.connection_id if on else HISTORY,
            tool=TOOL,
            upstream_tool=blender.TOOL if scenes else TOOL,
            machine=machine.name,
            machine_id=machine.id,
            fingerprint=f"restore {wish.id}",
            asked_mode="agent",
            created_at=now,
            arguments=wire.text({key: value for key, value in wish._asdict().items() if value is not None}),
            operation="checkpoint" if is_checkpoint else None,
            inspect_with=on.inspect_with if on else (),
            why=Message("restore.why"),
            source="operator",
            restores=wish.id,
            restorable=True,
            decided_by=by,
            decided_at=now,
        )
        return await self._gate.restore(call, partial(self._prepared, wish, is_checkpoint))

    @asynccontextmanager
    async def _prepared(
        self, wish: Wish, is_checkpoint: bool, tracked: TrackedCall
    ) -> AsyncIterator[Restore]:
        async with self._one_at_a_time, AsyncExitStack() as held:
            own = self._keeper.new_point(tracked.call.id, tracked.call.agent)
            own.rank, own.is_open = Rank.RESTORE, False
            held.push_async_callback(self._drop_unless_sent, tracked, own)
            try:
                ready = await self._prepare(wish, is_checkpoint, tracked, own, held)
            except (Conflict, NotFound, JournalError) as error:
                raise Declined("no_restore_point", error.message) from error
            except NoPoint as error:
                raise Declined(
                    "no_restore_point", Message("restore.no_own_point", why=error.message)
                ) from error
            except Lost as error:
                raise NotSent(error.message) from error
            yield ready

    async def _drop_unless_sent(self, tracked: TrackedCall, own: Point) -> None:
        if not (tracked.call.has_left or tracked.stalled):
            for id in (own.id, *own.parts):
                await self._keeper.forget(id)

    async def _prepare(
        self, wish: Wish, is_checkpoint: bool, tracked: TrackedCall, own: Point, held: AsyncExitStack
    ) -> Restore:
        """Check all that can be checked, and keep what would go."""
        target = await self._find(wish, is_checkpoint)
        await self._look(target, wish)
        plan, turns = await self._plan(target, wish), Turns()
        for way in plan.scenes:
            turn = turns[way.connection.id] = held.enter_context(Turn(way.connection, mutating=True))
            await turn.connect()
            await check_open_project(turn)
            await self._assess_scene(plan, way, turn)
        if await self._is_editor_in_the_way(plan):
            raise Declined("editor_open", EDITOR_OPEN)
        if plan.later and not wish.force:
            raise Declined("stale_version", Message("restore.needs_force", later=sentences(*plan.later)))
        if plan.would_lose and not wish.discard:
            raise Declined(
                "discard_required", Message("restore.needs_discard", lost=sentences(*plan.would_lose))
            )
        await self._keeper.run(partial(self._check_and_keep_files, plan, own, wish))
        await self._keep_scenes(plan, own, turns)
        seen, diff = await self._keeper.run(partial(self._promise_changes, plan, own))
        scenes_lock = (each.connection.classify(blender.TOOL, {}).locks for each in turns.values())
        facts = {"restorable": True, "files": seen, "locks": bool(plan.steps) or any(scenes_lock)}
        ready = Restore(partial(self._perform, plan, own, turns, tracked, diff), facts)
        for turn in list(turns.values())[:1]:
            attempt = Attempt(tracked, turn, {}, ready.facts, ready.on_start)
            await held.enter_async_context(self._surveyor.around(attempt))
            ready.facts["open_project"] = turn.connection.open_project
            ready.destination = turn.link.destination
        return ready

    def _check_and_keep_files(self, plan: Plan, own: Point, wish: Wish, store: Store) -> None:
        folder = self._keeper.folder
        for way in plan.scenes:
            if way.point.scene and not store.blobs.is_whole(way.point.scene.digest):
                raise Declined("no_restore_point", about(way.connection.name, text=DAMAGED))
        own.paths = [path for path in plan.steps if not is_outside(path)]
        own.outside = [path for path in plan.steps if is_outside(path)]
        store.look_at(folder, plan.steps, for_restore=True)
        store.pin(own)
        for path, (kept, _) in store.differences(own, plan.steps).items():
            step = plan.steps[path]
            if not wish.force and Difference(step.now, kept).is_real:  # Someone saved it just now.
                later = Message("restore.file_changed_at", path=path, time=plans.clock(None))
                raise Declined("stale_version", Message("restore.needs_force", later=later))
            if kept and not kept.is_kept and (kept.content == NO_ROOM or not plan.would_lose):
                raise NoPoint(why_not_kept(path, kept.content))
            plan.steps[path] = Difference(step.then, kept)
        files.check(folder, store.blobs, plan.steps)

    async def _keep_scenes(self, plan: Plan, own: Point, turns: Turns) -> None:
        """Each in a point of its own, which is named after the restore's."""
        for number, way in enumerate(plan.scenes):
            part = own.model_copy(
                update={"id": f"{own.id}/{number}", "paths": [], "outside": [], "parts": []}
            )
            own.parts = [*own.parts, part.id]
            part.scene, draft = await blender.keep(turns[way.connection.id], await self._keeper.store(), True)
            try:
                await self._keeper.pin(part, draft)
            finally:
                await discard(draft)

    def _promise_changes(self, plan: Plan, own: Point, store: Store) -> tuple[Files | None, str]:
        """Recorded ahead, so that a restore which is cut short can be undone, or finished."""
        made = {path: Difference(step.now, step.then) for path, step in plan.steps.items()}
        own.undoes, before = plans.undone(plan), plan.target.point
        if own.undoes.get(before.id) and plan.target.call and plan.target.call.restores:
            own.undoes, own.redoes = own.undoes | before.redoes, before.undoes
        store.save(own, [Change(own.id, path, *map(signature, each)) for path, each in made.items()])
        return files_of(store, made, []) if made else None, diff_of(
            store.blobs, made, self._upstreams.host.scrub
        )

    async def _perform(
        self, plan: Plan, own: Point, turns: Turns, tracked: TrackedCall, diff: str
    ) -> Outcome:
        """Files go back first, so that a scene finds its textures and its caches."""
        folder, notes = self._keeper.folder, self._upstreams.host.state.subfolder("drafts")
        blobs = (await self._keeper.store()).blobs
        told = _what_came_back(plan)
        try:
            await anyio.to_thread.run_sync(files.put_back, folder, blobs, plan.steps, notes)
            for way in plan.scenes:
                told.append(await self._put_scene_back(way, turns[way.connection.id], tracked, blobs))
        except files.CutShort as error:
            detail = Message("history.cut_short", count=error.done, total=len(plan.steps), cause=error.cause)
            return Outcome("fail", "tool_error", detail)
        except (NoPoint, Damaged, NotSent) as error:
            return Outcome("fail", "tool_error", sentences(*told, error.message))
        except OSError as error:
            cause = Message(
                "blender.not_copied", path=str(error.filename or folder.root), cause=os_cause(error)
            )
            return Outcome("fail", "tool_error", sentences(*told, cause))
        except Lost as error:
            return Outcome("lose", error.cause, error.message.edited(self._upstreams.host.scrub))
        return Outcome(
            "succeed",
            detail=sentences(*(told or [Message("history.already_so")])),
            diff=diff,
            undoes=own.undoes,
            redoes=tuple(own.redoes),
        )

    async def _put_scene_back(self, way: SceneWay, turn: Turn, tracked: TrackedCall, blobs: Blobs) -> Message:
        root, scene = self._keeper.folder.root, way.point.scene
        if not scene:
            raise NoPoint(DAMAGED)
        notes = self._upstreams.host.state.subfolder("drafts")
        if way.only:
            opened = (await blender.describe(turn))["file"]
            with noted(notes, Path(opened).parent if opened else root):
                source = await anyio.to_thread.run_sync(blender.write_source, blobs, scene, opened, root)
                try:
                    blender.answer_in(
                        await send_restore(turn, tracked, blender.bringing_back(scene, source, way.only))
                    )
                finally:
                    with suppress(OSError):
                        remove(source)
            return Message("blender.objects_back", count=len(way.only), names=blender.listed(way.only))
        with noted(notes, way.file.parent if way.file else root):
            file, beside = await anyio.to_thread.run_sync(blender.write_scene, blobs, scene, way.file, root)
        answer = blender.answer_in(await send_restore(turn, tracked, blender.reopening(scene, file)))
        turn.connection.set_open_project(str(file))
        told = [Message("blender.scene_open", path=file.name if way.file else str(file))]
        told += [Message("blender.kept_beside", path=beside.name)] if beside else []
        if copies := answer.get("not_repainted"):
            told.append(Message("blender.painting_beside", names=blender.listed(copies)))
        return sentences(*told, *filter(None, [blender.why_not_whole(scene)]))


def _can_go_back(call: Call, point: Point, wish: Wish) -> bool:
    """A call that is not wholly restorable may still have a scene, or files, to bring back."""
    has_files = bool(call.files and any(call.files.counts.values()))
    return bool(call.restorable or ((wish.only is not None or not call.paid) and (point.scene or has_files)))


def _is_another_folder(point: Point, root: Path) -> bool:
    """One that is gone has moved here."""
    made_in = Path(point.root or root)
    return made_in.is_dir() and any(made_in.iterdir()) and not (root.is_dir() and made_in.samefile(root))


def _agents_calls_since(first: Call, records: Records) -> list[Call]:
    calls = records.in_checkpoints(first.checkpoint or "", None)
    return [each for each in calls if (each.agent, each.machine_id) == (first.agent, first.machine_id)]


async def _connect_soon(turn: Turn) -> None:
    with anyio.move_on_after(READY_SECONDS):
        await turn.take()
    if not turn.held:
        raise NotSent(Message("evidence.busy"))
    await turn.connect()


def _what_came_back(plan: Plan) -> list[Message]:
    def names(is_back: bool) -> Sequence[str]:
        return [plan.name(path) for path, step in plan.steps.items() if bool(step.then) == is_back]

    said = (("restore.files_back", names(True)), ("restore.files_removed", names(False)))
    return [Message(code, count=len(paths), path=blender.listed(paths)) for code, paths in said if paths]
