"""One OpenTelemetry span for each finished call. Without an SDK in the process, the API drops them."""

import logging

from opentelemetry import trace
from opentelemetry.context import Context

from .. import __version__
from ..core.calls import Call
from ..project import Project

log = logging.getLogger(__name__)


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)


class Tracing:
    def __init__(self, project: Project) -> None:
        self._project_id = project.config.project.id
        self._tracer = trace.get_tracer("ecluse", __version__)

    def hear_move(self, call: Call) -> None:
        try:
            if call.finished:
                self._record(call)
        except Exception:  # The SDK is the user's, and this runs inside the gate.
            log.exception("The span of call %s could not be recorded", call.id)

    def _record(self, call: Call) -> None:
        # A name that no server lists is whatever the agent typed.
        tool = call.tool if call.tool_digest else None
        failed = call.state in ("failed", "unknown")
        attributes = {
            "mcp.method.name": "tools/call",
            "gen_ai.tool.name": tool,
            "error.type": (call.reason or call.state) if failed else None,
            "ecluse.project": self._project_id,
            "ecluse.machine": call.machine,
            "ecluse.agent": call.agent,
            "ecluse.connection": call.connection,
            "ecluse.call.id": call.id,
            "ecluse.call.effect": call.effect,
            "ecluse.call.state": call.state,
            "ecluse.call.reason": call.reason,
            "ecluse.call.hold": call.hold,
        }
        span = self._tracer.start_span(
            f"tools/call {tool}" if tool else "tools/call",
            context=Context(),
            kind=trace.SpanKind.SERVER,
            attributes={key: value for key, value in attributes.items() if value},
            start_time=_nanoseconds(call.created_at),
        )
        for name, moment in ((call.decision, call.decided_at), ("sent", call.started_at)):
            if name and moment is not None and (name != "sent" or call.reason != "not_sent"):
                span.add_event(name, timestamp=_nanoseconds(moment))
        if failed:
            span.set_status(trace.StatusCode.ERROR)
        span.end(_nanoseconds(max(call.finished_at or 0, call.created_at)))
