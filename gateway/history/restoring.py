"""Going back to before a call. A restore is a call of its own, and takes the same steps as any other."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio

from ..core.calls import Call, Outcome
from ..core.evidence import Snapshot
from ..core.message import Message, sentences
from ..errors import Conflict
from ..evidence.surveys import LASTING_MARKS
from ..gate import Attempt, Gate, Turn, Watcher
from ..journal.engine import JournalError
from ..journal.records import Records
from ..protocol import wire
from ..protocol.wire import Json
from ..system.ids import new_id
from ..upstream.connection import READY_SECONDS, Connection
from ..upstream.link import Declined, Lost, NotSent
from ..upstream.registry import Upstreams
from .files import path_of
from .points import RestorePoints, restorer_of
from .restorers import Assessment, NoPoint, Restorer, Target

TOOL = "gateway_restore"


class Preview(NamedTuple):
    assessment: Assessment
    not_undone: list[Message]


class WayBack(NamedTuple):
    """How to go back before one call."""

    connection: Connection
    restorer: Restorer
    target: Target

    def undone(self) -> tuple[str, ...]:
        """The calls whose work goes. A file's point leaves other files alone."""
        call, point, later_calls, _ = self.target
        if path := point.facts.get("path"):
            return call.id, *(each.id for each in later_calls if path_of(each) == path)
        return call.id, *(each.id for each in later_calls)


class Restores(Watcher):
    def __init__(self, gate: Gate, upstreams: Upstreams, points: RestorePoints) -> None:
        self._gate, self._lookups, self._upstreams, self._points = gate, gate.lookups, upstreams, points

    async def find_way(self, call_id: str) -> WayBack:
        """Raises `NotFound`, or `Conflict` with why there is no way back."""
        call, later_calls, survey = await self._lookups.look_up(lambda records: _look_up(records, call_id))
        if not call.finished:
            raise Conflict(Message("restore.not_ended", id=call.id), call)
        if not call.restorable:
            why = call.no_way_back or Message("restore.nothing_kept")
            raise Conflict(Message("restore.no_way_back", id=call.id, why=why), call)
        if not self._lookups.is_own(call):
            raise Conflict(Message("restore.elsewhere", id=call.id, machine=call.machine), call)
        connection = self._upstreams.with_id(call.connection_id)
        point = await self._points.get(call.id)
        if point is None:
            raise Conflict(
                Message("restore.no_way_back", id=call.id, why=Message("restore.point_damaged")), call
            )
        restorer = connection and restorer_of(connection)
        if not connection or not restorer or point.facts["keeper"] != connection.kind.restorer:
            raise Conflict(Message("restore.connection_gone", connection=call.connection), call)
        made_in = Path(point.facts.get("root", connection.config.root))
        if await anyio.to_thread.run_sync(_is_another_folder, made_in, connection.config.root):
            why = Message("restore.other_folder", path=str(made_in))
            raise Conflict(Message("restore.no_way_back", id=call.id, why=why), call)
        return WayBack(connection, restorer, Target(call, point, later_calls, survey))

    async def preview(self, call_id: str) -> Preview:
        connection, restorer, target = await self.find_way(call_id)
        with Turn(connection) as turn:
            with anyio.move_on_after(READY_SECONDS):
                await turn.take()
            if not turn.held:
                raise Conflict(Message("evidence.busy"), target.call)
            try:
                await turn.connect()
                assessment = await _assess(restorer, turn, target)
            except (NotSent, Lost, Declined, NoPoint) as error:
                raise Conflict(error.message, target.call) from error
        marks = {mark for call in (target.call, *target.later_calls) for mark in call.marks}
        not_undone = [Message(f"restore.not_undone_{mark}") for mark in LASTING_MARKS if mark in marks]
        return Preview(assessment, not_undone)

    async def restore(self, call_id: str, by: str, force: bool, discard: bool) -> Call:
        """Go back to just before a call, and return the restore once it has ended."""
        connection, restorer, (undone, *_) = await self.find_way(call_id)
        tool, now = restorer.restoring_tool(connection), self._lookups.now()
        call = Call(
            id=new_id(time.time()),
            agent=undone.agent,
            connection=connection.name,
            connection_id=connection.id,
            tool=TOOL,
            upstream_tool=tool,
            machine=self._lookups.machine.name,
            machine_id=self._lookups.machine.id,
            fingerprint=f"restore {undone.id}",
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
        return await self._gate.run_for_operator(call, connection)

    def has_work(self, call: Call, connection: Connection) -> bool:
        return bool(call.restores)

    @asynccontextmanager
    async def around(self, attempt: Attempt) -> AsyncIterator[None]:
        async with self._points.dropped_unless_sent(attempt):
            way, arguments = await self._prepare(attempt.turn, attempt.call)
            attempt.params, attempt.conclude = {"arguments": arguments}, partial(_conclude, way)
            attempt.facts["restorable"] = True
            yield

    async def _prepare(self, turn: Turn, call: Call) -> tuple[WayBack, Json]:
        """Check what it would lose, keep that, and return what to send."""
        asked = json.loads(call.arguments or "{}")
        try:
            way = await self.find_way(asked["id"])
            later, would_lose = await _assess(way.restorer, turn, way.target)
            if later and not asked["force"]:
                raise Declined("stale_version", Message("restore.needs_force", later=sentences(*later)))
            if would_lose and not asked["discard"]:
                raise Declined(
                    "discard_required", Message("restore.needs_discard", lost=sentences(*would_lose))
                )
            own = await self._points.make(way.restorer, turn, call, way.target)
            return way, await way.restorer.restoring_arguments(turn, way.target, own)
        except (Conflict, JournalError) as error:
            raise Declined("no_restore_point", error.message) from error
        except NoPoint as error:
            raise Declined("no_restore_point", Message("restore.no_own_point", why=error.message)) from error
        except Lost as error:
            raise NotSent(error.message) from error


def _conclude(way: WayBack, result: Json, outcome: Outcome) -> Outcome:
    outcome = way.restorer.conclude(way.target, result, outcome)
    return outcome._replace(undoes=way.undone()) if outcome.event == "succeed" else outcome


async def _assess(restorer: Restorer, turn: Turn, target: Target) -> Assessment:
    found = await restorer.assess(turn, target)
    # A point of format 2 does not record its folder.
    if "root" not in target.point.facts and target.call.destination != turn.link.destination:
        return found._replace(later=[*found.later, Message("restore.maybe_other_folder")])
    return found


def _is_another_folder(made_in: Path, root: Path) -> bool:
    """One that is gone has moved here."""
    return made_in.is_dir() and any(made_in.iterdir()) and not (root.is_dir() and made_in.samefile(root))


def _look_up(records: Records, call_id: str) -> tuple[Call, list[Call], Snapshot | None]:
    call = records.load(call_id)
    survey = records.payloads(call.id, ("last_survey",)).get("last_survey")
    return call, records.sent_since(call), Snapshot.from_stored(survey) if survey else None
