"""Calls, agents and connections, as the operator protocol shows them."""

import json
from collections import Counter
from collections.abc import Mapping
from operator import attrgetter
from typing import Any
from urllib.parse import urlsplit

from .. import __version__
from ..core.calls import UNSENT, Call
from ..core.classify import Classification, confirm_exceptions
from ..core.marks import Script, read_script
from ..core.matching import value_at
from ..core.prices import Price
from ..core.rules import AgentState
from ..evidence.open_project import may_add_project
from ..gate import unusable_looks
from ..journal.records import JournalEvent
from ..project import Project
from ..protocol.wire import Json, member
from ..upstream.catalog import Tool
from ..upstream.connection import Connection
from .coded import with_code
from .evidence_views import brief_evidence, whole_evidence
from .history_views import history_view
from .job_views import paid_view, price_view
from .profiles import access_view

_PLAIN = (
    "id", "agent", "connection", "machine", "tool", "upstream_tool", "operation", "effect", "source",
    "state", "reason", "version", "hold", "created_at", "started_at", "finished_at", "decision", "decided_by",
    "decided_at", "twin", "tokens", "note", "restores", "open_project", "checkpoint", "title",
    "undone_by", "partly_undone_by",
)  # fmt: skip
_FLAGS = (
    "confirm",
    "locks",
    "paid",
    "open",
    "cleared",
    "verified",
    "operator_only",
    "has_late_answer",
    "late_success",
    "resends",
    "restorable",
    "agent_left",
    "alert",
)
_SUBJECTS = {"agent": "agent", "cleared": "agent", "connection": "connection", "operator": "operator"}


def call_view(call: Call) -> Json:
    view = {name: getattr(call, name) for name in _PLAIN} | {
        name: bool(getattr(call, name)) for name in _FLAGS
    }
    view |= with_code("why", call.why) | with_code("detail", call.detail)
    view |= with_code("no_way_back", call.no_way_back)
    view["arguments"] = json.loads(call.arguments or "{}")
    view["arguments_omitted"] = call.arguments is None
    view["inspect_with"] = list(call.inspect_with)
    # Of a late answer that an older version stored, nothing says which it was.
    view["late_error"] = bool(call.late_seq) and not call.late_success
    view["may_add_project"] = may_add_project(call)
    view["marks"] = list(call.marks)
    view["evidence"] = brief_evidence(call.seen)
    view["did_harm"], view["stays_in_project"] = bool(call.harm_seq), bool(call.tame)
    view["inspection"] = call.inspection and call.inspection.as_json()
    return view | paid_view(call)


def whole_call_view(call: Call, payloads: Mapping[str, bytes | None]) -> Json:
    view = call_view(call)
    if arguments := payloads.get("arguments"):
        view |= {"arguments": json.loads(arguments), "arguments_omitted": False}
    answer, late = (json.loads(payloads.get(kind) or "{}") for kind in ("answer", "late_answer"))
    outcome = {key: value for key, value in member(late, "reply").items() if key in ("result", "error")}
    return view | {
        "result": answer.get("result"),
        "error": answer.get("error"),
        "preview": (payloads.get("preview") or b"").decode() or None,
        "late_answer": {"at": late["at"], **outcome} if late else None,
        "evidence": whole_evidence(call.seen),
        **_script_view(call.script_argument, view["arguments"]),
        "payload_missing": None in payloads.values()
        or view["arguments_omitted"]
        or (call.answered and not answer),
    }


def twin_view(twin: Call | None) -> Json:
    return {"twin": twin.id, "twin_state": twin.state} if twin else {"twin": None}


def _script_view(argument: str | None, arguments: Json) -> Json:
    text = value_at(arguments, argument) if argument else None
    script = read_script(text) if isinstance(text, str) else Script()
    marks = {"marked_lines": dict(script.lines), "deletes": list(script.deleted)}
    return {"script_argument": argument, "claim": script.claim, **marks}


def event_view(change: JournalEvent) -> Json:
    view: Json = {"seq": change.seq, "type": change.type}
    if change.call:
        view["call"] = call_view(change.call) | {"state": change.state, "reason": change.reason}
    elif change.type in _SUBJECTS:
        view[_SUBJECTS[change.type]] = change.subject
    return view


def classification_view(found: Classification, price: Price | None = None) -> Json:
    view = {
        name: getattr(found, name)
        for name in ("effect", "confirm", "locks", "paid", "resends", "operation", "source")
    }
    return view | {"marks": list(found.marks), "price": price_view(price)} | with_code("why", found.why)


def _target(project: Project, connection: Connection) -> str:
    """Arguments and a URL's query often hold keys, so they are left out."""
    settings = connection.settings
    if settings.url and "://" in settings.url:
        parts = urlsplit(settings.url)
        return project.scrub(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")
    return project.scrub(settings.url or settings.command or str(project.config.root))


def health_view(connection: Connection) -> Json:
    """`state` and `error` are its link's. The rest is for people."""
    health, fault = connection.health
    return {
        "name": connection.name,
        "state": connection.state,
        **with_code("error", connection.error),
        "health": health,
        "fault": fault.kind if fault else None,
        **with_code("cause", fault.cause if fault else None),
        **with_code("remedy", fault.remedy if fault else None),
    }


def connection_view(project: Project, connection: Connection) -> Json:
    settings, tools = connection.settings, connection.catalog.tools.values()
    profiles = project.config.profiles.items()
    return {
        **health_view(connection),
        "kind": settings.kind,
        "machine": project.machine,
        "transport": "stdio" if settings.command else "http" if settings.url else "builtin",
        "target": _target(project, connection),
        "protocol": connection.link.version if connection.link else None,
        "confirm": settings.confirm,
        "confirm_risky": settings.confirm_risky,
        "evidence": connection.takes_surveys,
        "restore_points": connection.keeps_points,
        "supports_evidence": connection.policy.connector.supports_evidence,
        "supports_restore_points": connection.kind.history in ("scene", "files", "level"),
        "profiles": [name for name, profile in profiles if {connection.name, "*"} & set(profile.connections)],
        "tool_count": len(tools),
        "changed_tools": [tool.upstream_name for tool in tools if tool.changed],
        "open_project": connection.open_project,
        "expected_project": settings.expected_project,
        "budget": settings.budget.model_dump() if settings.budget else None,
    }


def _tool_view(connection: Connection, tool: Tool) -> Json:
    description = tool.definition.get("description")
    change = {"diff": connection.catalog.difference(tool), "digest": tool.digest} if tool.changed else None
    return {
        "name": tool.name,
        "upstream_name": tool.upstream_name,
        "description": description if isinstance(description, str) else "",
        "annotations": member(tool.definition, "annotations"),
        **classification_view(connection.classify(tool.upstream_name, {})),
        **with_code("problem", tool.problem),
        "withheld": tool.listed is None,
        "change": change,
    }


def whole_connection_view(project: Project, connection: Connection) -> Json:
    shown_as = {name: tool.name for name, tool in connection.catalog.tools.items()}
    reads = {name for name in shown_as if connection.classify(name, {}).effect == "read"}
    return connection_view(project, connection) | {
        "access": access_view(project.config, connection),
        "knows_paid_tools": connection.knows_paid_tools,
        "never_held": confirm_exceptions(connection.policy, shown_as, reads, False),
        "always_held": confirm_exceptions(connection.policy, shown_as, reads, True),
        "log": [project.scrub(line) for line in connection.log],
        "unusable_looks": [with_code("advice", advice) for advice in unusable_looks(connection)],
        "idle_rules": connection.idle_rules(),
        "tools": [_tool_view(connection, tool) for tool in connection.catalog.tools.values()],
    }


def _agent_view(project: Project, name: str, profile: str, states: set[str], tokens: int) -> Json:
    agent_state = project.lookups.agent_state(name)
    if agent_state.stopped:
        state = "stopped"
    elif "awaiting_approval" in states:
        state = "awaiting_approval"
    else:
        state = "working" if states & {"queued", "running"} else "idle"
    mode = project.lookups.grant(name).mode_under(agent_state)
    return {
        "name": name,
        "state": state,
        "mode": mode,
        "profile": profile,
        "tokens": tokens,
        "plan": json.loads(agent_state.plan),
    }


def language_of(project: Project) -> str:
    from ..text.words import system_language

    return project.config.project.language or system_language()


def status_view(
    project: Project, agent_states: Mapping[str, AgentState], machines: list[tuple[Any, ...]]
) -> Json:
    """All from memory, so that it holds exactly the events up to `seq`; but for counts and machines."""
    gate = project.lookups.status()
    states: dict[str, set[str]] = {}
    counts: Counter[str] = Counter()
    tally = Counter(map(attrgetter("agent", "state", "agent_left"), gate.open_calls))
    for (agent, state, agent_left), count in tally.items():
        if not agent_left:
            states.setdefault(agent, set()).add(state)
        counts[state] += count
    alive_since = project.lookups.now() - project.config.limits.lease_seconds
    return {
        "locked": counts["unknown"] > 0,
        "open_counts": {state: counts[state] for state in (*UNSENT, "running", "unknown")},
        "seq": gate.seq,
        "alerts": [call_view(call) for call in gate.alerts],
        "project": {
            "id": project.config.project.id,
            "language": language_of(project),
            "version": __version__,
            "machine": project.machine,
            "engine": gate.engine,
            "listed": project.is_listed,
            "history": history_view(project.history),
            **with_code("journal_error", gate.journal_error),
        },
        "agents": [
            _agent_view(
                project,
                name,
                agent.profile,
                states.get(name, set()),
                agent_states.get(name, AgentState()).tokens,
            )
            for name, agent in project.config.agents.items()
        ],
        "connections": [connection_view(project, each) for each in project.upstreams.connections.values()],
        "machines": [
            {
                "name": name,
                "seen_at": seen_at,
                "alive": seen_at > alive_since,
                "connections": json.loads(health),
            }
            for _, name, seen_at, health in machines
        ],
    }
