"""Takes surveys: before a mutation, after it, and again for as long as its result is unknown."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

import anyio

from ..core.calls import Call
from ..core.evidence import Evidence, Snapshot, accumulated, compare, first_look
from ..core.message import Message
from ..core.surveys import Items, Query, SurveyPlan
from ..errors import Conflict
from ..gate import Attempt, Lookups, NotARead, Turn, Watcher, look
from ..journal.engine import JournalError
from ..journal.payloads import SPARE
from ..journal.records import JournalEvent
from ..journal.transaction import Transaction
from ..journal.writer import Journal
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Declined, Lost, NotSent
from ..upstream.registry import Upstreams
from .open_project import ask_open_project
from .pictures import Pictures
from .scripts import run_script

RETRIED_SECONDS = 3600
NOT_WHOLE = Message("evidence.not_whole")
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 15
# What a script does outside its scene.
LASTING_MARKS = ("files", "network", "programs", "unclear")


class Taken(NamedTuple):
    snapshot: Snapshot
    problem: Message | None = None
    """Why it is not whole."""
    answered: bool = True
    """False if the server or its editor was out of reach."""


def plan_for(connection: Connection, tool: str, arguments: Json) -> SurveyPlan | None:
    if not connection.settings.evidence:
        return None
    found = connection.classify(tool, arguments)
    plan = connection.policy.connector.survey_plan(tool, arguments, found.paid, connection.catalog.tools)
    if found.script_argument and set(found.marks) & set(LASTING_MARKS):  # No survey sees beyond the scene.
        plan = plan._replace(
            surveys=tuple(survey.model_copy(update={"may_miss": True}) for survey in plan.surveys)
        )
    return plan if plan.surveys or plan.balance else None


class Surveyor(Watcher):
    def __init__(self, lookups: Lookups, journal: Journal, upstreams: Upstreams) -> None:
        self._lookups, self._journal, self._upstreams = lookups, journal, upstreams
        self._following: set[str] = set()
        self._due: set[str] = set()
        """Of those, the ones that fell due again since their task last looked."""
        self.pictures = Pictures(lookups, journal, upstreams, plan_for, self._lists)

    def has_work(self, call: Call, connection: Connection) -> bool:
        return connection.takes_surveys

    @asynccontextmanager
    async def around(self, attempt: Attempt) -> AsyncIterator[None]:
        """The first survey is on disk before the call leaves. The second follows any known outcome."""
        turn = attempt.turn
        if not (plan := plan_for(turn.connection, attempt.call.upstream_tool, attempt.arguments)):
            yield
            return
        before, problem, _ = await self._take(turn, plan)
        attempt.on_start.append(partial(_keep_first, before, first_look(plan, before, problem)))
        yield
        if attempt.call.survey_due and attempt.call.finished and attempt.call.state != "unknown":
            await turn.take()
            taken = await self._take(turn, plan)
            with suppress(JournalError):
                await self._record(attempt.call, plan, before, taken)

    async def _take(self, turn: Turn, plan: SurveyPlan) -> Taken:
        """Never raises: a survey that fails stops nothing."""
        snapshot = self._nothing()
        results: dict[str, Json] = {}
        problem, answered = None, True
        for query in plan.looks():
            try:
                results[query.key] = await self._look(turn, query)
            except (NotARead, Declined) as error:
                problem = error.message
            except (NotSent, Lost) as error:
                problem, answered = error.message.edited(self._upstreams.host.scrub), False
                break
        snapshot = await anyio.to_thread.run_sync(
            snapshot._replace(at=self._lookups.now()).filled, plan, results
        )
        if not problem and any(survey.id not in snapshot.lists for survey in plan.surveys):
            problem = NOT_WHOLE
        return Taken(snapshot, problem, answered)

    def _nothing(self) -> Snapshot:
        now = self._lookups.now()
        return Snapshot(now, now, self._lookups.seq, {})

    async def _lists(self, turn: Turn, plan: SurveyPlan) -> Mapping[str, Items]:
        return (await self._take(turn, SurveyPlan(plan.surveys))).snapshot.lists

    async def _look(self, turn: Turn, query: Query) -> Json:
        seconds = self._lookups.limits.survey_seconds
        with anyio.move_on_after(seconds):
            return await (run_script if query.is_script else look)(turn, query)
        raise Lost(Message("evidence.too_slow", seconds=seconds), "timeout")

    async def _record(self, call: Call, plan: SurveyPlan, before: Snapshot, taken: Taken) -> None:
        evidence = await anyio.to_thread.run_sync(compare, plan, before, taken.snapshot)
        evidence = evidence._replace(problem=taken.problem)
        # One that a power cut loses is taken again, or reads as inconclusive.
        await self._journal.write_until_committed(
            lambda tx: _add_evidence(tx, call, evidence, before, taken.snapshot), durable=False
        )
        self.pictures.surveyed(call, plan, before.lists, taken.snapshot.lists)

    # Unknown results

    async def resume(self) -> None:
        """At start: follow those that the last gateway left."""
        for call in await self._journal.read(lambda records: records.surveys_due(self._lookups.machine.id)):
            self._follow_if_due(call)

    def hear(self, event: JournalEvent) -> None:
        if event.call:
            self._follow_if_due(event.call)

    def _follow_if_due(self, call: Call) -> None:
        if not (call.survey_due and call.state == "unknown" and self._lookups.is_own(call)):
            return
        self._due.add(call.id)
        if call.id not in self._following:
            self._following.add(call.id)
            self._upstreams.host.tasks.spawn(self._follow, call.id)

    async def _follow(self, call_id: str) -> None:
        pause = FIRST_RETRY_SECONDS
        while not self._lookups.draining:
            self._due.discard(call_id)
            with suppress(JournalError):
                call = await self._journal.read(lambda records: records.call(call_id))
                if call and call.survey_due:
                    await self.look_again(call, patient=True)
                elif call_id not in self._due:
                    break
            await anyio.sleep(pause)
            pause = min(2 * pause, LAST_RETRY_SECONDS)
        self._following.discard(call_id)

    async def look_for_operator(self, call: Call) -> None:
        if call.state != "unknown" or not call.evidence:
            raise Conflict(Message("evidence.not_to_survey", id=call.id), call)
        if not self._lookups.is_own(call):
            raise Conflict(Message("evidence.elsewhere", id=call.id, machine=call.machine), call)
        await self.look_again(call)

    async def look_again(self, call: Call, patient: bool = False) -> None:
        """One that is `patient` waits for the turn, and records nothing while the server is out of reach."""
        kept = await self._journal.read(lambda records: records.payloads(call.id, ("survey", "arguments")))
        if not (stored := kept.get("survey")):
            return
        arguments = json.loads(call.arguments or kept.get("arguments") or "{}")
        plan, taken = await self._take_outside_a_call(call, arguments, patient)
        if taken.answered or not patient:
            await self._record(call, plan, Snapshot.from_stored(stored), taken)

    async def _take_outside_a_call(
        self, call: Call, arguments: Json, patient: bool
    ) -> tuple[SurveyPlan, Taken]:
        def failed(problem: Message, answered: bool = True) -> tuple[SurveyPlan, Taken]:
            return SurveyPlan(), Taken(self._nothing(), problem, answered)

        if not (connection := self._upstreams.with_id(call.connection_id)):
            return failed(Message("evidence.other_server"))
        with Turn(connection) as turn:
            with anyio.move_on_after(None if patient else self._lookups.limits.survey_seconds):
                await turn.take()
            if not turn.held:
                return failed(Message("evidence.busy"), answered=False)
            try:
                await turn.connect()
            except NotSent as error:
                return failed(error.message.edited(connection.host.scrub), answered=False)
            plan = plan_for(connection, call.upstream_tool, arguments)
            if turn.link.destination != call.destination or not plan:
                return failed(Message("evidence.other_server"))
            taken = await self._take(turn, plan)
            if call.open_project and taken.answered and await ask_open_project(turn) != call.open_project:
                return failed(Message("evidence.other_project", name=call.open_project))
            return plan, taken


def _keep_first(before: Snapshot, evidence: Evidence, tx: Transaction, call: Call) -> Call:
    tx.attach(call.id, "survey", before.stored(), inline=True)
    return call.with_evidence(evidence)


def _add_evidence(
    tx: Transaction, surveyed: Call, evidence: Evidence, before: Snapshot, after: Snapshot
) -> None:
    """`surveyed` is the call as it was when the survey began."""
    call = tx.load(surveyed.id)
    if not (known := call.evidence):
        return
    evidence = evidence._replace(surveyed=known.surveyed, shared=tx.overlapped(call, before, after.at))
    is_overtaken = known != surveyed.evidence and known.verdict != "pending"
    if _is_final(tx, call, after.at):
        evidence = (call.without_survey_due().evidence or known)._replace(later=evidence)
    elif evidence.verdict == "unchanged" and is_overtaken:
        evidence = known
    else:
        evidence = accumulated(known, evidence)
        if evidence.verdict == "changed" and evidence.headline() != known.headline():
            call = call.changed(version=call.version + 1, untold=call.untold or not call.restores)
    if call.state != "unknown":
        tx.detach(call.id, "survey")
    if not after.is_empty and not evidence.later:
        tx.attach(call.id, "last_survey", after.stored(), worth=SPARE)
    has_late_answer_since = call.has_late_answer and not surveyed.has_late_answer
    is_due = has_late_answer_since or (after.is_empty and _is_worth_retrying(call, evidence, tx.now))
    tx.save(call.with_evidence(evidence).changed(survey_due=is_due))


def _is_final(tx: Transaction, call: Call, until: float) -> bool:
    """Once work has gone on after an unknown result, a look would put other people's work on it."""
    return call.state == "unknown" and bool(call.inspection or tx.followed(call, until))


def _is_worth_retrying(call: Call, evidence: Evidence, now: float) -> bool:
    """An unknown result's server answered without a list, as during an outage."""
    if call.state != "unknown" or call.inspection or evidence.problem != NOT_WHOLE:
        return False
    return now - (call.finished_at or 0) < RETRIED_SECONDS
