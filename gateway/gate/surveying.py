"""Takes surveys: before a mutation, after it, and again for as long as its result is unknown."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import anyio

from ..core.calls import Call
from ..core.evidence import Evidence, Snapshot, compare, first_look
from ..core.message import Message
from ..core.surveys import Items, Query, SurveyPlan
from ..journal.engine import JournalError
from ..journal.records import JournalEvent
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Declined, Link, Lost, NotSent
from . import findings, sending
from .context import Context
from .pictures import Photographer
from .scripts import run_script
from .sending import NotARead
from .tracking import TrackedCall
from .turns import Turn

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 15
# What a script does outside its scene.
LASTING_MARKS = ("files", "network", "programs", "unclear")


class Taken(NamedTuple):
    snapshot: Snapshot
    problem: Message | None = None
    """Why it is not whole."""
    answered: bool = True
    """False if the server or its editor was out of reach."""


class FirstSurvey(NamedTuple):
    plan: SurveyPlan
    snapshot: Snapshot
    evidence: Evidence


def plan_for(connection: Connection, tool: str, arguments: Json) -> SurveyPlan | None:
    if not connection.settings.evidence:
        return None
    found = connection.classify(tool, arguments)
    plan = connection.policy.connector.survey_plan(tool, arguments, found.paid, connection.catalog.tools)
    if found.script_argument and set(found.marks) & set(LASTING_MARKS):  # No survey sees beyond the scene.
        plan = plan._replace(surveys=tuple(replace(survey, may_miss=True) for survey in plan.surveys))
    return plan if plan.surveys or plan.balance else None


class Surveyor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._following: set[str] = set()
        self._due: set[str] = set()
        """Of those, the ones that fell due again since their task last looked."""
        self._photographer = Photographer(context, plan_for, self._lists)
        context.mirror.followers.append(self._on_event)

    async def before(self, turn: Turn, link: Link, plan: SurveyPlan) -> FirstSurvey:
        snapshot, problem, _ = await self.take(turn, link, plan)
        return FirstSurvey(plan, snapshot, first_look(plan, snapshot, problem))

    async def after(self, turn: Turn, link: Link, tracked: TrackedCall, first: FirstSurvey) -> None:
        taken = await self.take(turn, link, first.plan)
        with suppress(JournalError):
            await self._record(tracked.call, first.plan, first.snapshot, taken)

    async def take(self, turn: Turn, link: Link, plan: SurveyPlan) -> Taken:
        """Never raises: a survey that fails stops nothing."""
        context = self._context
        began_at, seq = context.journal.now(), context.mirror.seq
        results: dict[str, Json] = {}
        problem, answered = None, True
        for look in plan.looks():
            try:
                results[look.key] = await self._look(turn, link, look)
            except (NotARead, Declined) as error:
                problem = error.message
            except (NotSent, Lost) as error:
                problem, answered = error.message.edited(context.scrub), False
                break
        snapshot = Snapshot(began_at, context.journal.now(), seq, {})
        snapshot = await anyio.to_thread.run_sync(snapshot.filled, plan, results)
        if not problem and any(survey.id not in snapshot.lists for survey in plan.surveys):
            problem = Message("evidence.not_whole")
        return Taken(snapshot, problem, answered)

    async def _lists(self, turn: Turn, link: Link, plan: SurveyPlan) -> Mapping[str, Items]:
        return (await self.take(turn, link, SurveyPlan(plan.surveys))).snapshot.lists

    async def _look(self, turn: Turn, link: Link, look: Query) -> Json:
        seconds = self._context.limits.survey_seconds
        with anyio.move_on_after(seconds):
            if look.is_script:
                return await run_script(turn, link, look)
            return await sending.look(turn, link, look)
        raise Lost(Message("evidence.too_slow", seconds=seconds), "timeout")

    async def _record(self, call: Call, plan: SurveyPlan, before: Snapshot, taken: Taken) -> None:
        evidence = await anyio.to_thread.run_sync(compare, plan, before, taken.snapshot)
        evidence = evidence._replace(problem=taken.problem)
        # One that a power cut loses is taken again, or reads as inconclusive.
        await self._context.journal.write_until_committed(
            lambda tx: findings.add_evidence(tx, call, evidence, before, taken.snapshot), durable=False
        )
        self._photographer.surveyed(call, plan, before.lists, taken.snapshot.lists)

    # Unknown results

    def _on_event(self, event: JournalEvent) -> None:
        if event.call:
            self.follow_if_due(event.call)

    def follow_if_due(self, call: Call) -> None:
        is_own = call.machine_id == self._context.rules.machine_id
        if not (is_own and call.survey_due and call.state == "unknown"):
            return
        self._due.add(call.id)
        if call.id not in self._following:
            self._following.add(call.id)
            self._context.tasks.spawn(self._follow, call.id)

    async def _follow(self, call_id: str) -> None:
        pause = FIRST_RETRY_SECONDS
        while not self._context.draining:
            self._due.discard(call_id)
            with suppress(JournalError):
                call = await self._context.journal.read(lambda records: records.call(call_id))
                if call and call.survey_due:
                    await self.again(call, patient=True)
                elif call_id not in self._due:
                    break
            await anyio.sleep(pause)
            pause = min(2 * pause, LAST_RETRY_SECONDS)
        self._following.discard(call_id)

    async def again(self, call: Call, patient: bool = False) -> None:
        """Survey an unknown call now.

        One that is `patient` waits for the turn, and records nothing while the server is out of reach.
        """
        context = self._context
        kept = await context.journal.read(lambda records: records.payloads(call.id, ("survey", "arguments")))
        if not (stored := kept.get("survey")):
            return
        arguments = json.loads(call.arguments or kept.get("arguments") or "{}")
        plan, taken = await self._take_outside_a_call(call, arguments, patient)
        if taken.answered or not patient:
            await self._record(call, plan, Snapshot.from_stored(stored), taken)

    async def _take_outside_a_call(
        self, call: Call, arguments: Json, patient: bool
    ) -> tuple[SurveyPlan, Taken]:
        context = self._context
        now = context.journal.now()
        nothing = Snapshot(now, now, context.mirror.seq, {})
        connection = context.upstreams.with_id(call.connection_id)
        if not connection:
            return SurveyPlan(), Taken(nothing, Message("evidence.other_server"))
        with Turn(connection) as turn:
            with anyio.move_on_after(None if patient else context.limits.survey_seconds):
                await turn.take()
            if not turn.held:
                return SurveyPlan(), Taken(nothing, Message("evidence.busy"), answered=False)
            try:
                link = await connection.wait_for_link()
            except NotSent as error:
                return SurveyPlan(), Taken(nothing, error.message.edited(context.scrub), answered=False)
            plan = plan_for(connection, call.upstream_tool, arguments)
            if link.destination != call.destination or not plan:
                return SurveyPlan(), Taken(nothing, Message("evidence.other_server"))
            return plan, await self.take(turn, link, plan)
