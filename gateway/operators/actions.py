"""The operator methods."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

import anyio

from ..config.model import Table
from ..core.calls import SHORTEST_NOTE, Call
from ..core.message import Message
from ..core.summary import summarise
from ..gate import Conflict, NotFound
from ..journal import periods
from ..journal.engine import JournalError
from ..journal.records import Filters, Records
from ..project import Project
from ..protocol import wire
from ..protocol.web import token_hash
from ..protocol.wire import Json
from ..upstream.connection import Connection
from . import command_lines, credentials, leftovers, params, profiles, settings, views
from .access import Access, Identity, new_token, unauthorized
from .coded import refusal
from .evidence_views import pictures_view, summary_view
from .export import diagnostic
from .replies import CallList
from .restore_views import preview_view

EXPORTED_CALLS = 500
SHOWN_READS = 20
RETRY_SECONDS = 10
Action = Callable[[Any], Awaitable[Json]]


class Actions:
    """One operator's."""

    def __init__(self, project: Project, access: Access, identity: Identity) -> None:
        self._project, self._gate = project, project.gate
        self._access, self._identity = access, identity
        self.table: dict[str, tuple[type[Table], Action]] = {
            "status": (params.Status, self.status),
            "calls.list": (params.History, self._list),
            "calls.get": (params.OneCall, self._get),
            "calls.approve": (params.Decision, self._approve),
            "calls.refuse": (params.Rejection, partial(self._reject, self._gate.refuse)),
            "calls.close": (params.Rejection, partial(self._reject, self._gate.close)),
            "calls.inspect": (params.Inspection, self._inspect),
            "calls.dismiss": (params.OneCall, self._dismiss),
            "calls.survey": (params.OneCall, self._survey),
            "calls.add_project": (params.OneCall, self._add_project),
            "calls.preview_restore": (params.OneCall, self._preview_restore),
            "calls.restore": (params.Restore, self._restore),
            "calls.clear": (params.AnyAgent, self._clear),
            "activity.summary": (params.Period, self._summary),
            "agents.stop": (params.AnyAgent, self._stop),
            "agents.resume": (params.AnyAgent, self._resume),
            "agents.set_mode": (params.Mode, self._set_mode),
            "connections.get": (params.OneConnection, self._get_connection),
            "connections.update": (params.Switches, self._update_connection),
            "connections.check": (params.Check, self._check),
            "connections.retry": (params.OneConnection, self._retry),
            "connections.login": (params.OneConnection, self._log_in),
            "connections.logout": (params.OneConnection, self._log_out),
            "secrets.set": (params.Secret, self._set_secret),
            "secrets.delete": (params.OneSecret, self._delete_secret),
            "leftovers.forget": (params.Leftover, self._forget_leftover),
            "tools.classify": (params.Classify, self._classify),
            "tools.accept": (params.Accept, self._accept),
            "profiles.list": (params.Nothing, self._list_profiles),
            "config.get": (params.Nothing, self._get_config),
            "config.preview": (params.Changes, self._preview_edit),
            "config.edit": (params.ReviewedChanges, self._edit),
            "config.split_command": (params.CommandLine, self._split_command),
            "config.reload": (params.Reload, self._reload),
            "diagnostic.export": (params.Nothing, self._export),
            "console.ticket": (params.Nothing, self._ticket),
            "console.sign_out": (params.SignOut, self._sign_out),
            "operators.list": (params.Nothing, self._list_operators),
            "operators.add": (params.OneOperator, self._add_operator),
            "operators.revoke": (params.OneOperator, self._revoke_operator),
        }

    async def status(self, asked: params.Status) -> Json:
        """It answers when the journal does not, since that is when it is needed most."""
        agent_states, machines = await self._gate.catch_up()
        connections = self._project.upstreams.connections.values()
        self._gate.watch_editors(each for each in connections if each.editor.is_closed)
        status = views.status_view(self._project, agent_states, machines)
        if asked.open_calls:
            calls = _oldest(self._gate.status().open_calls, asked.open_limit)
            status["open_calls"] = CallList(calls[::-1], asked.brief)
        return status

    async def _list(self, asked: params.History) -> Json:
        if (before := asked.before) is not None:
            await self._gate.look_up(lambda records: _load(records, before))
        filters = Filters(states=asked.states, **asked.model_dump(include=set(Filters._fields)))
        return {"calls": CallList(await self._gate.history(asked.limit, filters, asked.search), asked.brief)}

    async def _get(self, asked: params.OneCall) -> Json:
        def look_up(records: Records) -> Json:
            call = _load(records, asked.id)
            reads = records.reads_since(call, call.agent) if call.state == "unknown" else []
            view = views.whole_call_view(call, records.payloads(call.id))
            if call.twin:
                view |= views.twin_view(records.twin_of(call))
            if view["evidence"]:
                view["evidence"]["pictures"] = pictures_view(records, call.id)
            return view | {"reads_since": [views.call_view(read) for read in reads[:SHOWN_READS]]}

        return await self._gate.look_up(look_up)

    async def _dismiss(self, asked: params.OneCall) -> Json:
        return views.call_view(await self._gate.dismiss(asked.id))

    async def _survey(self, asked: params.OneCall) -> Json:
        await self._gate.survey(asked.id)
        return await self._get(asked)

    async def _add_project(self, asked: params.OneCall) -> Json:
        await self._gate.add_project(asked.id)
        return await self._get(asked)

    async def _summary(self, asked: params.Period) -> Json:
        period = asked.model_dump()
        summary = await self._gate.look_up(lambda records: summarise(periods.entries(records, **period)))
        return summary_view(summary)

    async def _approve(self, asked: params.Decision) -> Json:
        return views.call_view(await self._gate.approve(asked.id, self._identity.name, asked.version))

    async def _reject(self, decide: Callable[..., Awaitable[Call]], asked: params.Rejection) -> Json:
        return views.call_view(await decide(asked.id, self._identity.name, asked.version, asked.note or None))

    async def _preview_restore(self, asked: params.OneCall) -> Json:
        return preview_view(await self._gate.preview_restore(asked.id))

    async def _restore(self, asked: params.Restore) -> Json:
        return views.call_view(
            await self._gate.restore(asked.id, self._identity.name, asked.force, asked.discard)
        )

    async def _inspect(self, asked: params.Inspection) -> Json:
        if len(asked.note) < SHORTEST_NOTE:
            message = Message("operator.short_note", least=SHORTEST_NOTE)
            raise refusal(wire.INVALID_PARAMS, message, reason="note_too_short")
        return views.call_view(
            await self._gate.inspect(asked.id, self._identity.name, asked.outcome, asked.note, asked.beside)
        )

    async def _clear(self, asked: params.AnyAgent) -> Json:
        self._agents(asked.agent)
        await self._gate.clear(asked.agent)
        return {}

    def _agents(self, name: str | None) -> list[str]:
        """The agents meant. Those of other machines may be missing from this machine's config."""
        known = self._gate.agents()
        if name is not None and name not in known:
            raise NotFound(Message("gate.no_such_agent", name=name, known=_listed(known)))
        return known if name is None else [name]

    async def _stop(self, asked: params.AnyAgent) -> Json:
        await self._gate.stop(self._agents(asked.agent))
        return {}

    async def _resume(self, asked: params.AnyAgent) -> Json:
        await self._gate.resume(self._agents(asked.agent))
        return {}

    async def _set_mode(self, asked: params.Mode) -> Json:
        self._agents(asked.agent)
        await self._gate.set_mode(asked.agent, asked.mode)
        return {}

    async def _connection(self, name: str, settled: bool = False) -> Connection:
        connections = self._project.upstreams.connections
        if name not in connections:
            raise NotFound(Message("gate.no_such_connection", name=name, known=_listed(connections)))
        connection = connections[name]
        if settled:
            await self._project.upstreams.settle([name])
        return connection

    async def _get_connection(self, asked: params.OneConnection) -> Json:
        connection = await self._connection(asked.connection)
        view = views.whole_connection_view(self._project, connection)
        return view | credentials.credentials_view(self._project, connection, self._identity.local)

    async def _check(self, asked: params.Check) -> Json:
        connections = self._project.upstreams.connections.values()
        if asked.wait:
            await self._gate.check_editors(connections)
        else:
            self._gate.watch_editors(connections)
        return {}

    async def _retry(self, asked: params.OneConnection) -> Json:
        connection = await self._connection(asked.connection)
        connection.retry()
        await connection.tried(RETRY_SECONDS)
        await self._gate.check_editors([connection])
        return views.connection_view(self._project, connection)

    async def _log_in(self, asked: params.OneConnection) -> Json:
        self._identity.require_local()
        connection = await self._connection(asked.connection)
        return {"url": await self._project.logins.begin(connection, views.language_of(self._project))}

    async def _log_out(self, asked: params.OneConnection) -> Json:
        self._identity.require_local()
        await self._project.logins.end(await self._connection(asked.connection))
        return {}

    async def _set_secret(self, asked: params.Secret) -> Json:
        self._identity.require_local()
        return await credentials.set_secret(self._project, asked.name, asked.value)

    async def _delete_secret(self, asked: params.OneSecret) -> Json:
        self._identity.require_local()
        return await credentials.delete_secret(self._project, asked.name)

    async def _forget_leftover(self, asked: params.Leftover) -> Json:
        self._identity.require_local()
        await anyio.to_thread.run_sync(leftovers.forget, self._project, asked.kind, asked.name)
        return {}

    async def _update_connection(self, asked: params.Switches) -> Json:
        connection = await self._connection(asked.connection)
        await self._project.set_switches(connection.name, asked.given, asked.version)
        return views.connection_view(self._project, connection)

    async def _classify(self, asked: params.Classify) -> Json:
        connection = await self._connection(asked.connection, settled=True)
        return views.classification_view(connection.classify(asked.tool, asked.arguments or {}))

    async def _accept(self, asked: params.Accept) -> Json:
        connection = await self._connection(asked.connection)
        tools = [tool for name, tool in connection.catalog.tools.items() if asked.tool in (None, name)]
        if asked.tool is not None and not tools:
            raise NotFound(Message("gate.no_such_tool", connection=connection.name, tool=asked.tool))
        changed = [tool for tool in tools if tool.changed]
        if any(asked.digest not in (None, tool.digest) for tool in changed):
            raise Conflict(Message("gate.tool_changed_again"))
        for tool in changed:
            connection.catalog.accept(tool)
        self._project.upstreams.relist(connection)
        return {}

    async def _list_profiles(self, _: object) -> Json:
        return await profiles.profiles_view(self._project)

    async def _get_config(self, _: object) -> Json:
        return await settings.settings_view(self._project, self._identity.local)

    async def _preview_edit(self, asked: params.Changes) -> Json:
        self._identity.require_local()
        return await settings.preview(self._project, asked)

    async def _edit(self, asked: params.ReviewedChanges) -> Json:
        self._identity.require_local()
        return await settings.save(self._project, asked)

    async def _split_command(self, asked: params.CommandLine) -> Json:
        self._identity.require_local()
        return await anyio.to_thread.run_sync(command_lines.split, asked.line, self._project.config.root)

    async def _reload(self, asked: params.Reload) -> Json:
        return {"restart_needed": await self._project.reload(asked.version, asked.since)}

    async def _export(self, _: object) -> Json:
        status = await self.status(params.Status(open_calls=False))
        calls = {call.id: call for call in self._gate.status().open_calls}
        with suppress(JournalError):
            recent = await self._gate.history(EXPORTED_CALLS, Filters(include_cleared=True))
            calls = {call.id: call for call in recent} | calls
        return diagnostic(self._project, status, list(calls.values()))

    async def _ticket(self, _: object) -> Json:
        return {"code": self._access.issue_code(self._identity)}

    async def _sign_out(self, asked: params.SignOut) -> Json:
        self._access.sign_out(token_hash(asked.token))
        return {}

    async def _list_operators(self, _: object) -> Json:
        rows = await self._gate.look_up(Records.operators)
        return {"operators": [{"name": name, "created_at": created_at} for name, _, created_at in rows]}

    def _check_local(self) -> None:
        # Otherwise an operator could make a spare token before being revoked.
        if not self._identity.local:
            raise unauthorized(Message("operator.only_local"))

    async def _add_operator(self, asked: params.OneOperator) -> Json:
        self._check_local()
        token = new_token()
        await self._gate.add_operator(asked.name, token_hash(token))
        return {"token": token}

    async def _revoke_operator(self, asked: params.OneOperator) -> Json:
        self._check_local()
        await self._gate.revoke_operator(asked.name)
        return {}


def _load(records: Records, call_id: str) -> Call:
    if (call := records.call(call_id)) is None:
        raise NotFound(Message("gate.no_such_call", id=call_id))
    return call


def _oldest(calls: Collection[Call], most: int | None) -> list[Call]:
    """At most so many in each state, but all that lock the project."""
    if most is None:
        return list(calls)
    kept, seen = [], Counter[str]()
    for call in calls:
        if seen[call.state] < most or call.state == "unknown":
            seen[call.state] += 1
            kept.append(call)
    return kept


def _listed(names: Collection[str]) -> tuple[str, ...] | Message:
    return tuple(names) or Message("gate.none")
