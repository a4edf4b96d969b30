"""Follows this machine's jobs until they end and their files are kept. It only ever reads.

Whatever goes wrong leaves a job as it was known, with the cause beside it, and is tried again later.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import anyio

from ..core.calls import Call
from ..core.jobs import Job, JobRule, Report
from ..core.matching import first_text
from ..core.message import Message
from ..core.surveys import Query, printable
from ..gate import Lookups, NotARead, Turn, look
from ..journal.engine import JournalError
from ..journal.records import JournalEvent
from ..journal.transaction import Transaction
from ..journal.writer import Journal
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..system.tasks import Wakeup
from ..upstream.connection import Connection
from ..upstream.link import Lost, NotSent
from ..upstream.registry import Upstreams
from .fetching import NotKept
from .finding import add_jobs, arguments_and_results, found_jobs
from .shelf import Shelf, wanted_files

# Between two requests to one service.
SPACING_SECONDS = 1
# A job is asked about again after this share of its age.
SHARE_OF_AGE, LONGEST_PAUSE_SECONDS = 0.15, 3600
ANSWER_SECONDS = 60
GIVE_WAY_SECONDS = 0.005
# A new job may be unknown to its service for a moment.
MISSES_UNTIL_LOST = 3
TRIES_UNTIL_ALERT = 3
# A job that cannot be asked about for so long has probably ended, and will expire unkept.
NO_NEWS_SECONDS = 3600
TRIED_SECONDS = 30 * 86400
ASKS_TO_WAIT = re.compile(r"(?i)retry[-_ ]?after\W{0,4}(\d{1,6})")


@dataclass
class _Followed:
    call: Call
    arguments: Json
    job: Job
    due: float
    misses: int = 0
    tries: int = 0
    """At keeping its files."""
    is_busy: bool = False


@dataclass
class _Service:
    jobs: dict[tuple[str, str], _Followed] = field(default_factory=dict)
    """By the ids of the call and of the job."""
    quiet_until: float = 0
    wakeup: Wakeup = field(default_factory=Wakeup)
    is_served: bool = False

    def keep_quiet(self, seconds: float) -> None:
        self.quiet_until = max(self.quiet_until, elapsed() + seconds)

    async def pace(self) -> None:
        while (left := self.quiet_until - elapsed()) > 0:
            await anyio.sleep(left)
        self.keep_quiet(SPACING_SECONDS)


class _GaveWay(Exception):
    """An agent's call needed the connection's turn."""


class Follower:
    def __init__(self, lookups: Lookups, journal: Journal, upstreams: Upstreams, shelf: Shelf) -> None:
        self._lookups, self._journal, self._upstreams, self._shelf = lookups, journal, upstreams, shelf
        self._scrub, self._tasks = upstreams.host.scrub, upstreams.host.tasks
        self._services: defaultdict[str, _Service] = defaultdict(_Service)
        self._changed: dict[str, None] = {}
        """The calls that may have new jobs."""
        self._wakeup = Wakeup()

    # Which jobs

    def hear(self, event: JournalEvent) -> None:
        call = event.call
        if event.type == "config":
            self.try_again()
        elif call and call.finished and self._lookups.is_own(call) and _may_have_new_jobs(call):
            self._changed[call.id] = None
            self._wakeup.set()

    def try_again(self) -> None:
        """A setting has changed, or room was made."""
        for service in self._services.values():
            for followed in service.jobs.values():
                followed.due = min(followed.due, elapsed() if followed.job.problem else math.inf)
            service.wakeup.set()

    async def run(self) -> None:
        machine = self._lookups.machine.id
        self._changed |= dict.fromkeys(await self._journal.read(lambda records: records.jobs_due(machine)))
        while True:
            if not self._changed:
                await self._wakeup.wait()
                continue
            del self._changed[call_id := next(iter(self._changed))]
            try:
                await self._take_up(call_id)
            except JournalError:
                self._changed[call_id] = None
                await anyio.sleep(SPACING_SECONDS)

    async def _take_up(self, call_id: str) -> None:
        call = await self._journal.read(lambda records: records.load(call_id))
        connection = self._upstreams.with_id(call.connection_id)
        if not call.finished:
            return
        arguments, results = await self._journal.read(lambda records: arguments_and_results(records, call))
        if connection and connection.settings.evidence:
            rules = connection.policy.connector.job_rules(call.upstream_tool, arguments)
            found = found_jobs(call, rules, arguments, results, self._scrub)
            is_new = any(not call.job(job.id) for job in found)
            if is_new or call.with_jobs(call.jobs) != call:
                call = await self._journal.write(partial(add_jobs, call_id, found), durable=False)
        service = self._services[call.connection_id]
        for job in call.jobs or ():
            if job.is_due and (call.id, job.id) not in service.jobs:
                followed = _Followed(
                    call.changed(arguments=None), arguments, job, elapsed() + SPACING_SECONDS
                )
                service.jobs[call.id, job.id] = followed
        service.wakeup.set()
        if service.jobs and not service.is_served:
            service.is_served = True
            self._tasks.spawn(self._serve, service)

    # Asking

    async def _serve(self, service: _Service) -> None:
        while service.jobs and not self._lookups.draining:
            waiting = (each for each in service.jobs.values() if not each.is_busy)
            followed = min(waiting, key=lambda each: each.due, default=None)
            if not followed or followed.due > elapsed():
                await service.wakeup.wait(followed.due - elapsed() if followed else None)
                continue
            self._put_off(followed)
            with suppress(_GaveWay):
                await self._poll(service, followed)
        service.is_served = False

    def _put_off(self, followed: _Followed) -> None:
        age = self._lookups.now() - (followed.job.ended_at or followed.call.finished_at or 0)
        followed.due = elapsed() + min(max(age * SHARE_OF_AGE, SPACING_SECONDS), LONGEST_PAUSE_SECONDS)

    async def _poll(self, service: _Service, followed: _Followed) -> None:
        call, job = followed.call, followed.job
        connection = self._upstreams.with_id(call.connection_id)
        rules = connection and connection.policy.connector.job_rules(call.upstream_tool, followed.arguments)
        if not connection or not rules or not connection.settings.evidence:
            return await self._record(service, followed, job._replace(problem=Message("jobs.not_followed")))
        rule = rules[job.rule % len(rules)]
        try:
            result = await self._ask(service, connection, rule.query(job.id, followed.arguments))
            if report := rule.read(result):
                followed.misses = 0
                return await self._take_report(service, followed, connection, report)
            job = await self._without_report(service, followed, connection, rules, result)
        except (NotARead, NotSent, Lost) as error:
            followed.misses = 0
            job = job._replace(problem=Message("jobs.no_news", cause=error.message.edited(self._scrub)))
        await self._record(service, followed, self._after_a_try(followed, job))

    async def _ask(self, service: _Service, connection: Connection, query: Query) -> Json:
        """Where calls take turns, it takes only a turn that is free, and leaves it to any call that comes."""
        await service.pace()
        with Turn(connection) as turn, anyio.move_on_after(ANSWER_SECONDS):
            with anyio.CancelScope() as scope:
                if connection.turns.total_tokens != math.inf:
                    self._tasks.spawn(_give_way, turn, scope)
                try:
                    if turn.take_if_free():
                        await turn.connect()
                        return await look(turn, query)
                finally:
                    service.keep_quiet(connection.link.quiet_until - elapsed() if connection.link else 0)
            raise _GaveWay
        raise Lost(Message("gate.silent", seconds=ANSWER_SECONDS))

    async def _without_report(
        self,
        service: _Service,
        followed: _Followed,
        connection: Connection,
        rules: Sequence[JobRule],
        result: Json,
    ) -> Job:
        job, said = followed.job, (first_text(result) or "")[:2000]
        if asked := ASKS_TO_WAIT.search(said):
            service.keep_quiet(float(asked[1]))
        if not result.get("isError"):
            return job._replace(problem=Message("jobs.other_form"))
        problem = Message("jobs.service_said", words=printable(self._scrub(said)))
        if not rules[job.rule % len(rules)].says_lost(said):
            followed.misses = 0
            return job._replace(problem=problem)
        if connection.destination != followed.call.destination:  # It may be another account.
            return job._replace(problem=Message("jobs.other_account"))
        job = job._replace(rule=(job.rule + 1) % len(rules))
        if not await self._is_absent(service, followed, connection):
            followed.misses = 0
            return job._replace(problem=Message("jobs.out_of_reach"))
        followed.misses += 1
        if followed.misses < MISSES_UNTIL_LOST * len(rules):
            return job._replace(problem=problem)
        state = "lost" if job.state == "running" else job.state
        return job._replace(state=state, problem=Message("jobs.forgotten"), is_due=False)

    async def _is_absent(self, service: _Service, followed: _Followed, connection: Connection) -> bool:
        """Some servers say "not found" during an outage too. So the account must answer, and lack the job."""
        connector, tool = connection.policy.connector, followed.call.upstream_tool
        plan = connector.survey_plan(tool, followed.arguments, True, connection.catalog.tools)
        if (
            plan.balance
            and plan.balance.read(await self._ask(service, connection, plan.balance.look)) is None
        ):
            return False
        for survey in plan.surveys:
            result = await self._ask(service, connection, survey.look)
            if result.get("isError") or followed.job.id in (survey.read(result) or ()):
                return False
        return True

    # What the service said

    async def _take_report(
        self, service: _Service, followed: _Followed, connection: Connection, report: Report
    ) -> None:
        job = followed.job
        if job.state == "running":
            job = job._replace(
                state=report.state,
                credits=job.credits if report.credits is None else report.credits,
                reason=report.reason and printable(self._scrub(report.reason)),
                expires_at=report.expires_at,
                ended_at=None if report.state == "running" else self._lookups.now(),
                problem=Message("jobs.forgotten") if report.state == "lost" else None,
                is_due=report.state in ("running", "succeeded"),
                is_at_risk=report.state == "lost",
            )
            followed.tries = 0
            await self._record(service, followed, job)
        if job.state == "succeeded" and report.state == "succeeded":
            followed.is_busy = True
            self._tasks.spawn(self._keep_files, service, followed, connection, report)
        elif job.state == "succeeded":  # As Tripo's `expired`.
            await self._record(
                service, followed, job._replace(problem=Message("jobs.forgotten"), is_due=False)
            )

    async def _keep_files(
        self, service: _Service, followed: _Followed, connection: Connection, report: Report
    ) -> None:
        job = followed.job._replace(problem=None, is_due=False)
        hosts = [*connection.settings.asset_hosts, *connection.policy.connector.asset_hosts]
        is_lasting = lacks_result = False
        for wanted in wanted_files(followed.call, job, report):
            try:
                await service.pace()
                job = job._replace(files=(*job.files, await self._shelf.keep(wanted, hosts)))
            except NotKept as error:
                service.keep_quiet(error.wait)
                job = job._replace(problem=job.problem or error.message, is_due=True)
                is_lasting, lacks_result = is_lasting or error.is_lasting, lacks_result or wanted.is_result
        if not (report.results or job.problem):
            lacks_result = report.should_link and followed.call.paid  # The link may yet come.
            job = job._replace(problem=Message("jobs.no_link"), is_due=lacks_result)
        self._put_off(followed)
        if is_lasting:
            followed.due = elapsed() + LONGEST_PAUSE_SECONDS
        job = self._after_a_try(followed, job)
        job = job._replace(is_at_risk=lacks_result and (is_lasting or job.is_at_risk))
        await self._record(service, followed, job)
        followed.is_busy = False
        service.wakeup.set()

    def _after_a_try(self, followed: _Followed, job: Job) -> Job:
        """For one that gave no news, or that has succeeded and is not wholly kept."""
        if not job.is_due:
            return job
        followed.tries += 1
        if job.state == "running":
            alert_at = min((followed.call.finished_at or 0) + NO_NEWS_SECONDS, job.expires_at or math.inf)
            is_late = followed.tries >= TRIES_UNTIL_ALERT and self._lookups.now() > alert_at
            return job._replace(is_at_risk=is_late)
        is_hopeless = (
            self._lookups.now() > (job.expires_at or math.inf) and followed.tries >= TRIES_UNTIL_ALERT
        )
        is_hopeless |= self._lookups.now() > (job.ended_at or 0) + TRIED_SECONDS
        lacks_result = all(kept.is_picture for kept in job.files)
        is_at_risk = job.is_at_risk or (lacks_result and followed.tries >= TRIES_UNTIL_ALERT)
        return job._replace(is_at_risk=is_at_risk, is_due=not is_hopeless)

    async def _record(self, service: _Service, followed: _Followed, job: Job) -> None:
        if job == followed.job:
            return
        followed.job, is_its_own = job, True
        with suppress(JournalError):  # It takes it once it is back.
            update = partial(update_job, followed.call.id, job.id, lambda known: _merged(known, job))
            is_its_own = await self._journal.write_until_committed(update)
        if not (job.is_due and is_its_own):
            service.jobs.pop((followed.call.id, job.id), None)


def _may_have_new_jobs(call: Call) -> bool:
    """A later survey, or a late answer, may find the job of an unknown result."""
    return bool(call.jobs_due or (call.paid and call.state == "unknown"))


def _merged(known: Job, followed: Job) -> Job:
    return followed._replace(is_named=known.is_named, saved=known.saved)


def update_job(call_id: str, job_id: str, change: Callable[[Job], Job], tx: Transaction) -> bool:
    """False if the job has turned out to be another call's."""
    call = tx.load(call_id)
    if not (known := call.job(job_id)):
        return False
    job = change(known)
    call = call.with_jobs(tuple(job if each is known else each for each in call.jobs or ()))
    if job.state != known.state and job.state in ("failed", "lost"):
        call = call.changed(version=call.version + 1, untold=True)
    if job.is_at_risk and not known.is_at_risk:
        call = call.changed(alert=True, unkept_seq=tx.seq + 1)
    elif known.is_at_risk and not (call.has_job_at_risk or call.harm_seq or call.is_done_after_all):
        call = call.changed(alert=False)
    tx.save(call)
    return True


async def _give_way(turn: Turn, scope: anyio.CancelScope) -> None:
    while turn.held and not turn.connection.turns.statistics().tasks_waiting:
        await anyio.sleep(GIVE_WAY_SECONDS)
    scope.cancel()
