"""Going back to before a call. A restore is a call of its own, and takes the same steps as any other."""

import json
import time
from pathlib import Path
from typing import NamedTuple

import anyio

from ..core.calls import Call, Outcome
from ..core.evidence import Snapshot
from ..core.message import Message, sentences
from ..journal.engine import JournalError
from ..journal.records import Records
from ..protocol import wire
from ..protocol.wire import Json
from ..upstream.connection import READY_SECONDS, Connection
from ..upstream.link import Declined, Lost, NotSent
from . import transitions
from .context import Context
from .errors import Conflict, NotFound
from .ids import new_id
from .keepers import Assessment, Keeper, NoPoint, Site, Target
from .keepers.files import path_of
from .restore_points import RestorePoints, keeper_of
from .surveying import LASTING_MARKS
from .tracking import TrackedCall
from .turns import Turn
from .waiters import Waiter

TOOL = "gateway_restore"


class Preview(NamedTuple):
    assessment: Assessment
    not_undone: list[Message]


class Way(NamedTuple):
    """How to go back before one call."""

    connection: Connection
    keeper: Keeper
    target: Target

    def undone(self) -> tuple[str, ...]:
        """The calls whose work goes. A file's point leaves other files alone."""
        call, point, later_calls, _ = self.target
        if path := point.facts.get("path"):
            return call.id, *(each.id for each in later_calls if path_of(each) == path)
        return call.id, *(each.id for each in later_calls)


class Restorer:
    def __init__(self, context: Context, points: RestorePoints) -> None:
        self._context, self._points = context, points

    async def wait_for(self, tracked: TrackedCall) -> Call:
        """Its operator waits in an agent's place. One that cannot leave now never does."""
        context, waiter = self._context, Waiter({})
        tracked.add_waiter(waiter)
        try:
            while not tracked.ready and not (context.draining and tracked.call.idle):
                await waiter.wakeup.wait()
        finally:
            tracked.remove_waiter(waiter)
        if not tracked.call.finished:
            outcome = Outcome("not_sent", "not_sent", tracked.stalled or Message("gate.stopped_before_turn"))
            if not await context.stores.apply_until_committed(tracked, transitions.end_unsent, outcome):
                raise JournalError(outcome.detail or Message("gate.stopped_before_turn"))
        context.tracker.forget(tracked)
        return tracked.call

    async def find_way(self, call_id: str) -> Way:
        """Raises `NotFound`, or `Conflict` with why there is no way back."""
        context = self._context
        call, later_calls, survey = await context.journal.read(lambda records: _look_up(records, call_id))
        if not call.finished:
            raise Conflict(Message("restore.not_ended", id=call.id), call)
        if not call.restorable:
            why = call.no_way_back or Message("restore.nothing_kept")
            raise Conflict(Message("restore.no_way_back", id=call.id, why=why), call)
        if call.machine_id != context.rules.machine_id:
            raise Conflict(Message("restore.elsewhere", id=call.id, machine=call.machine), call)
        connection = context.upstreams.with_id(call.connection_id)
        point = await self._points.get(call.id)
        if point is None:
            raise Conflict(
                Message("restore.no_way_back", id=call.id, why=Message("restore.point_damaged")), call
            )
        keeper = connection and keeper_of(connection)
        if not connection or not keeper or point.facts["keeper"] != connection.policy.connector.keeper:
            raise Conflict(Message("restore.connection_gone", connection=call.connection), call)
        made_in = Path(point.facts.get("root", connection.config.root))
        if await anyio.to_thread.run_sync(_is_another_folder, made_in, connection.config.root):
            why = Message("restore.other_folder", path=str(made_in))
            raise Conflict(Message("restore.no_way_back", id=call.id, why=why), call)
        return Way(connection, keeper, Target(call, point, later_calls, survey))

    async def preview(self, call_id: str) -> Preview:
        connection, keeper, target = await self.find_way(call_id)
        with Turn(connection) as turn:
            with anyio.move_on_after(READY_SECONDS):
                await turn.take()
            if not turn.held:
                raise Conflict(Message("evidence.busy"), target.call)
            try:
                assessment = await _assess(keeper, Site(turn, await connection.wait_for_link()), target)
            except (NotSent, Lost, Declined, NoPoint) as error:
                raise Conflict(error.message, target.call) from error
        marks = {mark for call in (target.call, *target.later_calls) for mark in json.loads(call.marks)}
        not_undone = [Message(f"restore.not_undone_{mark}") for mark in LASTING_MARKS if mark in marks]
        return Preview(assessment, not_undone)

    def new_call(self, way: Way, by: str, force: bool, discard: bool) -> Call:
        context, connection, undone = self._context, way.connection, way.target.call
        for tracked in context.tracker:
            if tracked.call.restores == undone.id and not tracked.call.finished:
                raise Conflict(Message("restore.under_way", id=undone.id), tracked.call)
        tool, id, now = way.keeper.restoring_tool(connection), new_id(time.time()), context.journal.now()
        return Call(
            id=id,
            agent=undone.agent,
            connection=connection.name,
            connection_id=connection.id,
            tool=TOOL,
            upstream_tool=tool,
            machine=context.machine,
            machine_id=context.rules.machine_id,
            fingerprint=id,  # Nothing repeats it.
            asked_mode="agent",
            created_at=now,
            arguments=wire.text({"id": undone.id, "force": force, "discard": discard}),
            locks=connection.classify(tool, {}).locks,
            inspect_with=undone.inspect_with,
            why=Message("restore.why"),
            source="operator",
            restores=undone.id,
            restorable=True,
            decided_by=by,
            decided_at=now,
        )

    async def prepare(self, site: Site, call: Call) -> tuple[Way, Json]:
        """In a restore's own turn: check what it would lose, keep that, and return what to send."""
        asked = json.loads(call.arguments or "{}")
        try:
            way = await self.find_way(asked["id"])
            later, would_lose = await _assess(way.keeper, site, way.target)
            if later and not asked["force"]:
                raise Declined("stale_version", Message("restore.needs_force", later=sentences(*later)))
            if would_lose and not asked["discard"]:
                raise Declined(
                    "discard_required", Message("restore.needs_discard", lost=sentences(*would_lose))
                )
            own = await self._points.make(way.keeper, site, call, way.target)
            return way, await way.keeper.restoring_arguments(site, way.target, own)
        except (Conflict, JournalError) as error:
            raise Declined("no_restore_point", error.message) from error
        except NoPoint as error:
            raise Declined("no_restore_point", Message("restore.no_own_point", why=error.message)) from error
        except Lost as error:
            raise NotSent(error.message) from error


async def _assess(keeper: Keeper, site: Site, target: Target) -> Assessment:
    found = await keeper.assess(site, target)
    # A point of format 2 does not record its folder.
    if "root" not in target.point.facts and target.call.destination != site.link.destination:
        return found._replace(later=[*found.later, Message("restore.maybe_other_folder")])
    return found


def _is_another_folder(made_in: Path, root: Path) -> bool:
    """One that is gone has moved here."""
    return made_in.is_dir() and any(made_in.iterdir()) and not (root.is_dir() and made_in.samefile(root))


def _look_up(records: Records, call_id: str) -> tuple[Call, list[Call], Snapshot | None]:
    if (call := records.call(call_id)) is None:
        raise NotFound(Message("gate.no_such_call", id=call_id))
    survey = records.payloads(call.id, ("last_survey",)).get("last_survey")
    return call, records.sent_since(call), Snapshot.from_stored(survey) if survey else None
