"""The operator methods. Each is declared once, as a class: its name, its params, its result and its work.

The server dispatches from `METHODS`, and `python -m scripts.references` writes the manual's table from it.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import anyio
from pydantic import Field, StringConstraints, model_validator

from ..core.calls import SHORTEST_NOTE, Call
from ..core.costs import committed
from ..core.jobs import Job, JobState
from ..core.message import Message
from ..core.summary import summarise
from ..core.tables import Keyword, Table
from ..errors import Conflict, NotFound
from ..evidence import open_project, presence
from ..history import checkpoints
from ..history.plans import Wish
from ..home.launch import projects_link
from ..jobs.following import update_job
from ..jobs.pricing import price_of
from ..journal import periods
from ..journal.engine import JournalError
from ..journal.records import Filters, Records
from ..journal.transaction import Transaction
from ..project import Project
from ..protocol import wire
from ..protocol.web import token_hash
from ..protocol.wire import Json
from ..upstream.connection import Connection
from . import command_lines, credentials, leftovers, named, profiles, settings, shapes, views
from .access import Access, Identity, new_token
from .coded import refusal
from .evidence_views import pictures_view, summary_view
from .export import diagnostic
from .history_views import checkpoint_view, preview_view
from .job_views import job_view
from .replies import CallList
from .settings import Changes

EXPORTED_CALLS = 500
SHOWN_READS = 20
RETRY_SECONDS = 10
METHODS: dict[str, type["Method"]] = {}

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000)]
Time = Annotated[float, Field(allow_inf_nan=False)]


class Caller(NamedTuple):
    access: Access
    identity: Identity

    @property
    def name(self) -> str:
        return self.identity.name


class Method(Table):
    """Its fields are its params, and its docstring is its line in the manual."""

    gives: ClassVar[type | None]
    is_local: ClassVar[bool]
    """Only for this machine's own token."""
    may_last: ClassVar[bool]
    """The requests behind it go on without waiting for its end."""

    def __init_subclass__(
        cls, method: str = "", gives: type | None = None, local: bool = False, may_last: bool = False
    ) -> None:
        cls.gives, cls.is_local, cls.may_last = gives, local, may_last
        if method:
            METHODS[method] = cls

    async def run(self, project: Project, caller: Caller) -> Json | None:
        raise NotImplementedError


# The project


class Status(Method, method="status", gives=shapes.Status):
    """How the project stands. It answers even when the journal does not."""

    open_calls: bool = True
    open_limit: Annotated[int, Field(ge=0)] | None = None
    brief: bool = False

    async def run(self, project: Project, caller: Caller) -> Json:
        agent_states, machines = await project.lookups.catch_up()
        presence.check_soon(each for each in project.upstreams.connections.values() if each.editor.is_closed)
        status = views.status_view(project, agent_states, machines)
        if self.open_calls:
            calls = _oldest(project.lookups.status().open_calls, self.open_limit)
            status["open_calls"] = CallList(calls[::-1], self.brief)
        return status


class Hello(Status):
    token: str | None = None
    code: str | None = None
    passphrase: Annotated[str, Field(max_length=1000)] | None = None
    name: Annotated[str, Field(max_length=100)] | None = None
    after: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    console: bool = False
    alerts: bool = True
    signed_out: list[str] = []


def _oldest(calls: Collection[Call], most: int | None) -> list[Call]:
    """At most so many in each state, but all that lock the project."""
    kept, seen = [], Counter[str]()
    for call in calls:
        if most is None or seen[call.state] < most or call.state == "unknown":
            seen[call.state] += 1
            kept.append(call)
    return kept


class Summarise(Method, method="activity.summary", gives=shapes.Summary):
    """What the mutations sent in a period changed and cost."""

    since: Time
    until: Time | None = None
    agent: str | None = None

    async def run(self, project: Project, caller: Caller) -> Json:
        period = self.model_dump()
        summary = await project.lookups.look_up(lambda records: summarise(periods.entries(records, **period)))
        return summary_view(summary)


class Export(Method, method="diagnostic.export"):
    """One object without secrets, arguments, results or notes."""

    async def run(self, project: Project, caller: Caller) -> Json:
        status = await Status(open_calls=False).run(project, caller)
        calls = {call.id: call for call in project.lookups.status().open_calls}
        with suppress(JournalError):
            recent = await project.lookups.history(EXPORTED_CALLS, Filters(include_cleared=True))
            calls = {call.id: call for call in recent} | calls
        return diagnostic(project, status, list(calls.values()))


# Calls


class ListCalls(Method, method="calls.list"):
    """`calls`, newest first: 100, or up to 1,000. `before` is a call's id, and `state` one or a list."""

    agent: str | None = None
    state: shapes.CallState | Annotated[list[shapes.CallState], Field(min_length=1, max_length=8)] | None = (
        None
    )
    include_cleared: bool = False
    search: Annotated[str, Field(max_length=1000)] | None = None
    before: str | None = None
    since: Time | None = None
    until: Time | None = None
    effect: Literal["read", "mutating"] | None = None
    paid: bool = False
    removals: bool = False
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    brief: bool = False

    async def run(self, project: Project, caller: Caller) -> Json:
        if self.before is not None:
            await project.lookups.find(self.before)
        states = [self.state] if isinstance(self.state, str) else self.state or []
        filters = Filters(states=states, **self.model_dump(include=set(Filters._fields)))
        return {
            "calls": CallList(await project.lookups.history(self.limit, filters, self.search), self.brief)
        }


class GetCall(Method, method="calls.get", gives=shapes.Call):
    """One call, with its result, preview, late answer and whole evidence."""

    id: Name

    async def run(self, project: Project, caller: Caller) -> Json:
        return await project.lookups.look_up(self._whole_view)

    def _whole_view(self, records: Records) -> Json:
        call = records.load(self.id)
        reads = records.reads_since(call, call.agent) if call.state == "unknown" else []
        view = views.whole_call_view(call, records.payloads(call.id))
        if call.twin:
            view |= views.twin_view(records.twin_of(call))
        if call.paid and not call.finished:
            midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
            view["spent_today"] = committed(records.paid_calls(call, midnight))
        if view["evidence"]:
            view["evidence"]["pictures"] = pictures_view(records, call.id)
        return view | {"reads_since": [views.call_view(read) for read in reads[:SHOWN_READS]]}


class Approve(GetCall, method="calls.approve", gives=shapes.Call):
    """Allow a held call once. With `version`, only if its card is still as it was shown."""

    version: int | None = None

    async def run(self, project: Project, caller: Caller) -> Json:
        return views.call_view(await project.gate.approve(self.id, caller.name, self.version))


class Refuse(Approve, method="calls.refuse", gives=shapes.Call):
    """Refuse a held call, which stops its agent. The agent is told the `note`."""

    note: Note | None = None

    async def run(self, project: Project, caller: Caller) -> Json:
        return views.call_view(
            await project.gate.refuse(self.id, caller.name, self.version, self.note or None)
        )


class Close(Refuse, method="calls.close", gives=shapes.Call):
    """Abandon a call that is not yet sent, a read, or a server's question. Its agent goes on."""

    async def run(self, project: Project, caller: Caller) -> Json:
        return views.call_view(
            await project.gate.close(self.id, caller.name, self.version, self.note or None)
        )


class Inspect(GetCall, method="calls.inspect", gives=shapes.Call):
    """Record what became of an unknown result, in 10 characters or more. `outcome` is `applied`,
    `not_applied` or `partial`. With `beside`, it overrules an agent's finding.
    """

    note: Note
    outcome: Annotated[shapes.Outcome | None, Keyword] = None
    beside: bool = False

    @model_validator(mode="after")
    def _answers_the_agents_outcome(self) -> Self:
        if self.beside and not self.outcome:
            raise ValueError("beside needs an outcome")
        return self

    async def run(self, project: Project, caller: Caller) -> Json:
        if len(self.note) < SHORTEST_NOTE:
            message = Message("operator.short_note", least=SHORTEST_NOTE)
            raise refusal(wire.INVALID_PARAMS, message, reason="note_too_short")
        call = await project.gate.inspect(self.id, caller.name, self.outcome, self.note, self.beside)
        return views.call_view(call)


class Dismiss(GetCall, method="calls.dismiss", gives=shapes.Call):
    """End a call's alert."""

    async def run(self, project: Project, caller: Caller) -> Json:
        return views.call_view(await project.journal.write(self._dismiss))

    def _dismiss(self, tx: Transaction) -> Call:
        call = tx.load(self.id)
        return tx.save(call.changed(alert=False)) if call.alert else call


class SurveyAgain(GetCall, method="calls.survey", gives=shapes.Call, may_last=True):
    """Look again at what a call with an unknown result has changed."""

    async def run(self, project: Project, caller: Caller) -> Json:
        await project.surveyor.look_for_operator(await project.lookups.find(self.id))
        return await super().run(project, caller)


class AddProject(GetCall, method="calls.add_project", gives=shapes.Call):
    """Make what was open when a call was refused (`wrong_project`) this project's too."""

    async def run(self, project: Project, caller: Caller) -> Json:
        call = await project.lookups.find(self.id)
        if not project.lookups.is_own(call):
            raise Conflict(Message("open_project.elsewhere", id=call.id, machine=call.machine), call)
        await open_project.add_project(project.upstreams.connections.get(call.connection), call)
        return await super().run(project, caller)


Names = Annotated[list[Annotated[str, Field(min_length=1)]], Field(max_length=200_000)]


class PreviewRestore(GetCall, method="calls.preview_restore", gives=shapes.RestorePreview, may_last=True):
    """What going back to before a call would do, drop and leave. It changes nothing."""

    only: Annotated[Names, Field(min_length=1)] | None = None

    async def run(self, project: Project, caller: Caller) -> Json:
        return preview_view(await project.restores.preview(Wish(**self.model_dump()), is_checkpoint=False))


class Restore(PreviewRestore, method="calls.restore", gives=shapes.Call, may_last=True):
    """Go back to just before a call, or bring back `only` some of its objects and files. Gives the restore's
    own call once it has ended, well or not.
    """

    force: bool = False
    discard: bool = False

    async def run(self, project: Project, caller: Caller) -> Json:
        return views.call_view(await project.restores.restore(Wish(**self.model_dump()), False, caller.name))


# Checkpoints


class ListCheckpoints(Method, method="checkpoints.list"):
    """`checkpoints`, newest first. `before` is a checkpoint's id."""

    agent: str | None = None
    before: Annotated[str, Field(pattern="^[0-9a-z]+$")] | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50

    async def run(self, project: Project, caller: Caller) -> Json:
        def look_up(records: Records) -> list[Json]:
            return [
                checkpoint_view(records, each) for each in checkpoints.recent(records, **self.model_dump())
            ]

        found = await project.lookups.look_up(look_up)
        held = await project.history.held([each["id"] for each in found])
        return {"checkpoints": [each | {"restorable": each["id"] in held} for each in found]}


class PreviewCheckpoint(Method, method="checkpoints.preview", gives=shapes.RestorePreview, may_last=True):
    """What going back to a checkpoint would do, with all its agent's work or with these
    `paths` and `scenes`.
    """

    id: Name
    paths: Names | None = None
    scenes: Names | None = None

    async def run(self, project: Project, caller: Caller) -> Json:
        return preview_view(await project.restores.preview(Wish(**self.model_dump()), is_checkpoint=True))


class RestoreCheckpoint(PreviewCheckpoint, method="checkpoints.restore", gives=shapes.Call, may_last=True):
    """Go back to a checkpoint. Gives the restore's own call once it has ended, well or not."""

    force: bool = False
    discard: bool = False

    async def run(self, project: Project, caller: Caller) -> Json:
        return views.call_view(await project.restores.restore(Wish(**self.model_dump()), True, caller.name))


# Jobs


async def _find_job(project: Project, job_id: str, connection: str | None) -> tuple[Job, Call]:
    call = await project.lookups.look_up(lambda records: records.with_job(job_id, connection), long=True)
    if not call or not (job := call.job(job_id)):
        raise NotFound(Message("jobs.no_such_job", id=job_id))
    return job, call


class ListJobs(Method, method="jobs.list"):
    """`jobs`, newest first. `before` is a job's id."""

    connection: str | None = None
    state: Annotated[JobState | None, Keyword] = None
    before: str | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50

    async def run(self, project: Project, caller: Caller) -> Json:
        last, until = await _find_job(project, self.before, self.connection) if self.before else (None, None)

        def look_up(records: Records) -> list[Json]:
            calls = records.with_jobs(self.limit + 1, self.connection, self.state, until)
            found = [
                (job, call)
                for call in calls
                for job in reversed(call.jobs or ())
                if self.state in (None, job.state) and not _is_from(job, call, last, until)
            ]
            is_own = project.lookups.is_own
            return [
                job_view(job, call, project.shelf.has if is_own(call) else bool)
                for job, call in found[: self.limit]
            ]

        return {"jobs": await project.lookups.look_up(look_up)}


def _is_from(job: Job, call: Call, last: Job | None, until: Call | None) -> bool:
    """Whether an earlier page, which ended at `last`, had it."""
    ids = [each.id for each in call.jobs or ()]
    return bool(last and until and call.id == until.id and last.id in ids[: ids.index(job.id) + 1])


class JobPicture(Method, method="jobs.picture", may_last=True):
    """A job's `picture`, with its `mimeType` and `data`, or null. `call` is the job's own."""

    id: str
    call: Name

    async def run(self, project: Project, caller: Caller) -> Json:
        job = (await project.lookups.find(self.call)).job(self.id)
        return {"picture": job and await anyio.to_thread.run_sync(project.shelf.picture, job)}


class SaveJob(Method, method="jobs.save", may_last=True):
    """Copy a job's files into a `folder` of the project, by default `Models`, and give their `paths`."""

    id: str
    folder: Annotated[str, Field(max_length=1000)] | None = None
    connection: str | None = None

    async def run(self, project: Project, caller: Caller) -> Json:
        job, call = await _find_job(project, self.id, self.connection)
        if not project.lookups.is_own(call):
            raise Conflict(Message("jobs.elsewhere", id=job.id, machine=call.machine))
        paths = await project.shelf.save(job, self.folder)
        saved = partial(update_job, call.id, job.id, lambda known: known._replace(saved=tuple(paths)))
        with suppress(JournalError):
            await project.journal.write(saved, durable=False)
        project.follower.try_again()
        return {"paths": paths}


# Agents


class AboutAgents(Method):
    agent: str | None = None

    def agents(self, project: Project) -> list[str]:
        """Those of other machines may be missing from this machine's config."""
        known = project.lookups.agents()
        if self.agent is not None and self.agent not in known:
            raise NotFound(Message("gate.no_such_agent", name=self.agent, known=_listed(known)))
        return known if self.agent is None else [self.agent]


class Clear(AboutAgents, method="calls.clear"):
    """Hide finished calls. The history and open calls stay."""

    async def run(self, project: Project, caller: Caller) -> None:
        self.agents(project)
        await project.gate.clear(self.agent)


class Stop(AboutAgents, method="agents.stop"):
    """Stop one agent, or all. It waits behind no other request."""

    async def run(self, project: Project, caller: Caller) -> None:
        await project.gate.stop(self.agents(project))


class Resume(AboutAgents, method="agents.resume"):
    """Lift the stop of one agent, or of all."""

    async def run(self, project: Project, caller: Caller) -> None:
        await project.gate.resume(self.agents(project))


class SetMode(AboutAgents, method="agents.set_mode"):
    """It is kept across restarts, and replaces the config's `mode` unless that is later made stricter."""

    agent: str
    mode: Annotated[shapes.Mode, Keyword]

    async def run(self, project: Project, caller: Caller) -> None:
        await project.gate.set_mode(self.agents(project)[0], self.mode)


class ListProfiles(Method, method="profiles.list"):
    """`profiles` and `tools`, with what each costs in tokens."""

    async def run(self, project: Project, caller: Caller) -> Json:
        return await profiles.profiles_view(project)


# Connections


class GetConnection(Method, method="connections.get", gives=shapes.Connection):
    """One connection, with its log, tools, secrets' names and login."""

    connection: str

    def find(self, project: Project) -> Connection:
        connections = project.upstreams.connections
        if self.connection not in connections:
            raise NotFound(
                Message("gate.no_such_connection", name=self.connection, known=_listed(connections))
            )
        return connections[self.connection]

    async def run(self, project: Project, caller: Caller) -> Json | None:
        connection = self.find(project)
        view = views.whole_connection_view(project, connection)
        return view | credentials.credentials_view(project, connection, caller.identity.local)


class Update(GetConnection, method="connections.update", gives=shapes.Connection):
    """Save the switches that are given to `ecluse.toml`, comments kept."""

    version: str | None = None
    confirm: bool | None = None
    confirm_risky: bool | None = None
    evidence: bool | None = None
    restore_points: bool | None = None

    @property
    def given(self) -> dict[str, bool]:
        return self.model_dump(exclude={"connection", "version"}, exclude_none=True)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.given:
            raise ValueError("give confirm, confirm_risky, evidence or restore_points")
        return self

    async def run(self, project: Project, caller: Caller) -> Json:
        connection = self.find(project)
        await project.set_switches(connection.name, self.given, self.version)
        return views.connection_view(project, connection)


class Check(Method, method="connections.check", may_last=True):
    """Find out which editors are open, with a light read. With `wait`, it answers afterwards."""

    wait: bool = False

    async def run(self, project: Project, caller: Caller) -> None:
        if self.wait:
            await presence.check_now(project.upstreams.connections.values())
        else:
            presence.check_soon(project.upstreams.connections.values())


class Retry(GetConnection, method="connections.retry", gives=shapes.Connection, may_last=True):
    """Try to connect now, and restart a server that is frozen."""

    async def run(self, project: Project, caller: Caller) -> Json:
        connection = self.find(project)
        connection.retry()
        await connection.tried(RETRY_SECONDS)
        await presence.check_now([connection])
        return views.connection_view(project, connection)


class TryARead(GetConnection, method="connections.try", may_last=True):
    """Send one read that needs no argument. Gives its `tool`, or null if the server has no such read."""

    async def run(self, project: Project, caller: Caller) -> Json:
        return {"tool": await presence.try_a_read(self.find(project))}


class LogIn(GetConnection, method="connections.login", local=True, may_last=True):
    """Begin a login, and give the `url` to open within 5 minutes."""

    async def run(self, project: Project, caller: Caller) -> Json:
        return {"url": await project.logins.begin(self.find(project), views.language_of(project))}


class LogOut(GetConnection, method="connections.logout", local=True, may_last=True):
    """Forget a login."""

    async def run(self, project: Project, caller: Caller) -> None:
        await project.logins.end(self.find(project))


class Classify(GetConnection, method="tools.classify", gives=shapes.Classification):
    """How a call would be judged. `tool` is the server's own name for it."""

    tool: str
    arguments: dict[str, Any] | None = None

    async def run(self, project: Project, caller: Caller) -> Json:
        connection = self.find(project)
        await project.upstreams.settle([connection.name])
        found = connection.classify(self.tool, arguments := self.arguments or {})
        price = await price_of(connection, self.tool, arguments) if found.paid else None
        return views.classification_view(found, price)


class Accept(GetConnection, method="tools.accept"):
    """Accept the new definition of one tool, or of all. With `digest`, only if it is still that one."""

    tool: str | None = None
    digest: str | None = None

    async def run(self, project: Project, caller: Caller) -> None:
        connection = self.find(project)
        tools = [tool for name, tool in connection.catalog.tools.items() if self.tool in (None, name)]
        if self.tool is not None and not tools:
            raise NotFound(Message("gate.no_such_tool", connection=connection.name, tool=self.tool))
        changed = [tool for tool in tools if tool.changed]
        if any(self.digest not in (None, tool.digest) for tool in changed):
            raise Conflict(Message("gate.tool_changed_again"))
        for tool in changed:
            connection.catalog.accept(tool)
        project.upstreams.relist(connection)


# Settings and secrets


class GetConfig(Method, method="config.get", may_last=True):
    """The settings in use, their `version`, and how the `file` differs from them."""

    async def run(self, project: Project, caller: Caller) -> Json:
        return await settings.settings_view(project, caller.identity.local)


class PreviewEdit(Method, Changes, method="config.preview", local=True):
    """An edit's `differences`, `servers`, `new_secrets` and next `version`. Nothing is saved."""

    async def run(self, project: Project, caller: Caller) -> Json:
        return await settings.preview(project, self)


class EditConfig(Method, Changes, method="config.edit", local=True):
    """Save and apply an edit. One that changes what runs needs its preview's `version` as `reviewed`."""

    reviewed: str | None = None

    async def run(self, project: Project, caller: Caller) -> Json:
        return await settings.save(project, self, self.reviewed)


class SplitCommand(Method, method="config.split_command", local=True):
    """A command line, as `command`, `args` and `env`."""

    line: Annotated[str, Field(max_length=32_767, repr=False)]

    async def run(self, project: Project, caller: Caller) -> Json:
        return await anyio.to_thread.run_sync(command_lines.split, self.line, project.config.root)


class Reload(Method, method="config.reload"):
    """Read the file again, if it has that `version`, and give the keys in `restart_needed`. With `since`,
    the version in use, rule files stay unread.
    """

    version: str | None = None
    since: str | None = None

    async def run(self, project: Project, caller: Caller) -> Json:
        return {"restart_needed": await project.reload(self.version, self.since)}


class DeleteSecret(Method, method="secrets.delete", local=True):
    """Forget a secret that a connection names."""

    name: Annotated[str, Field(max_length=200)]

    async def run(self, project: Project, caller: Caller) -> Json:
        return await credentials.delete_secret(project, self.name)


class SetSecret(DeleteSecret, method="secrets.set", local=True):
    """Store a secret that a connection names, and give its `place`. No method gives a value back."""

    value: Annotated[str, Field(repr=False)]

    async def run(self, project: Project, caller: Caller) -> Json:
        return await credentials.set_secret(project, self.name, self.value)


class ForgetLeftover(Method, method="leftovers.forget", local=True):
    """Clear one of the `leftovers` of `config.get`, which removed connections have left."""

    kind: Literal["secret", "login", "tools"]
    name: str

    async def run(self, project: Project, caller: Caller) -> None:
        await anyio.to_thread.run_sync(leftovers.forget, project, self.kind, self.name)


# Operators. Were these not local, one could make a spare token before being revoked.


class Ticket(Method, method="console.ticket"):
    """A `code` that opens one console, within a minute."""

    async def run(self, project: Project, caller: Caller) -> Json:
        return {"code": caller.access.issue_code(caller.identity)}


class ToProjects(Method, method="console.projects", local=True, may_last=True):
    """The `address` that opens the Projects page once. With `setup`, at this project's clients."""

    setup: bool = False

    async def run(self, project: Project, caller: Caller) -> Json:
        place = {"project": str(project.config.path)} if self.setup else {}
        return {
            "address": await anyio.to_thread.run_sync(partial(projects_link, project.state.home, **place))
        }


class SignOut(Method, method="console.sign_out"):
    """End a console's token."""

    token: str

    async def run(self, project: Project, caller: Caller) -> None:
        caller.access.sign_out(token_hash(self.token))


class ListOperators(Method, method="operators.list"):
    """The named `operators`."""

    async def run(self, project: Project, caller: Caller) -> Json:
        rows = await project.lookups.look_up(Records.operators)
        return {"operators": [{"name": name, "created_at": created_at} for name, _, created_at in rows]}


class AddOperator(Method, method="operators.add", local=True):
    """Add a named operator, and give its `token`, once."""

    name: Name

    async def run(self, project: Project, caller: Caller) -> Json | None:
        token = new_token()
        await project.journal.write(lambda tx: named.add(tx, self.name, token_hash(token)))
        return {"token": token}


class RevokeOperator(AddOperator, method="operators.revoke", local=True):
    """End a named operator's token, and the consoles that it opened."""

    async def run(self, project: Project, caller: Caller) -> None:
        await project.journal.write(lambda tx: named.revoke(tx, self.name))


def _listed(names: Collection[str]) -> tuple[str, ...] | Message:
    return tuple(names) or Message("gate.none")
