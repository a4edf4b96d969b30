"""The diagnostic export, which users send to strangers. A field is in it only if it is listed here."""

import os
import platform
from collections.abc import Iterable
from typing import Any

from .. import __version__
from ..config.model import Config
from ..core.calls import Call
from ..core.message import Message
from ..project import Project
from ..protocol.wire import Json
from ..text.catalog import render
from .views import call_view

LEFT_OUT = "…"

PROJECT_KEYS = {
    "id", "root", "listen", "language", "machine", "notifications", "allowed_hosts", "tls_cert", "tls_key",
}  # fmt: skip
CONNECTION_KEYS = {
    "kind", "rules", "command", "cwd", "confirm", "timeout_seconds", "inspection", "max_concurrent", "prefix",
    "trust_annotations", "protocol", "expected_project", "budget", "tools", "confirm_risky", "evidence",
    "restore_points",
}  # fmt: skip
OPERATIONS_KEYS = {"metrics", "tracing", "log_format", "webhook_format"}
CALL_FIELDS = (
    "id", "agent", "connection", "machine", "tool", "upstream_tool", "effect", "why", "source", "state",
    "reason", "hold", "created_at", "started_at", "finished_at", "decision", "decided_by", "decided_at",
    "twin", "tokens", "confirm", "locks", "paid", "open", "cleared", "verified", "operator_only",
    "has_late_answer", "inspect_with",
)  # fmt: skip
INSPECTION_FIELDS = ("at", "by", "role", "outcome")
PROJECT_FIELDS = ("id", "language", "version", "machine", "engine")
AGENT_FIELDS = ("name", "state", "mode", "profile", "tokens")
CONNECTION_FIELDS = (
    "name", "state", "kind", "machine", "transport", "target", "protocol", "confirm", "profiles",
    "tool_count", "changed_tools", "expected_project", "budget",
)  # fmt: skip
MACHINE_FIELDS = ("name", "seen_at", "alive", "connections")


def diagnostic(project: Project, status: Json, calls: list[Call]) -> Json:
    """Fields that would hold someone's words keep their place, empty, for the programs that read them."""
    export = {
        "version": __version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "exported_at": project.lookups.now(),
        "config": _config(project.config),
        "status": _status(status) | {"open_calls": [call.id for call in calls if call.open]},
        "calls": [_call(call) for call in calls],
    }
    return {key: _scrubbed(project, value) for key, value in export.items()}


def _config(config: Config) -> Json:
    tables = config.model_dump(mode="json", include={"profiles", "agents", "limits"})
    tables["project"] = config.project.model_dump(include=PROJECT_KEYS)
    tables["operations"] = config.operations.model_dump(include=OPERATIONS_KEYS)
    tables["connections"] = {
        name: each.model_dump(include=CONNECTION_KEYS) | {"command": each.command and _program(each.command)}
        for name, each in config.connections.items()
    }
    return tables


def _program(command: str) -> str:
    """Users paste whole command lines, keys included."""
    first, space, _ = command.partition(" ")
    return f"{first} {LEFT_OUT}" if space and not os.path.isfile(command) else command


def _status(status: Json) -> Json:
    project = status["project"]
    return _only(status, ("locked", "seq")) | {
        "project": _only(project, PROJECT_FIELDS) | {"journal_error": _bare(project["journal_error_code"])},
        "agents": [_agent(agent) for agent in status["agents"]],
        "connections": [_connection(connection) for connection in status["connections"]],
        "machines": [_only(machine, MACHINE_FIELDS) for machine in status["machines"]],
    }


def _agent(view: Json) -> Json:
    plan = [{"status": step["status"], "text": ""} for step in view["plan"]]
    return _only(view, AGENT_FIELDS) | {"plan": plan}


def _connection(view: Json) -> Json:
    safe = _only(view, CONNECTION_FIELDS) | {"error": _bare(view["error_code"]), "open_project": None}
    if view["transport"] == "stdio":
        safe["target"] = _program(view["target"])
    return safe


def _call(call: Call) -> Json:
    view = call_view(call._replace(arguments=None))
    inspection = view["inspection"]
    return _only(view, CALL_FIELDS) | {
        "arguments": {},
        "arguments_omitted": True,
        "operation": None,  # An agent wrote it, among its arguments.
        "detail": call.detail.code if call.detail else None,
        "inspection": inspection and _only(inspection, INSPECTION_FIELDS) | {"note": ""},
    }


def _bare(code: Json | None) -> str | None:
    """The gateway's own sentence, without the texts that it quotes."""
    return render(Message.from_json(code), quoted=lambda _: LEFT_OUT) if code else None


def _only(view: Json, fields: Iterable[str]) -> Json:
    return {field: view.get(field) for field in fields}


def _scrubbed(project: Project, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(project, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_scrubbed(project, each) for each in value]
    return project.scrub(value) if isinstance(value, str) else value
