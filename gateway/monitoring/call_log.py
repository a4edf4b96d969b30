"""A log line for each call that is held, ends unknown or is inspected. Arguments and notes stay out."""

import logging
from collections import deque

from ..core.calls import Call
from ..core.message import Message
from ..gate import Lookups
from ..journal.records import JournalEvent
from ..operators.alerts import needs_a_human
from ..protocol.wire import Json
from ..text.printing import log_line

log = logging.getLogger("ecluse.calls")


def summary(event: str, call: Call) -> Json:
    """What may be said of a call outside the journal."""
    names = ("agent", "connection", "tool", "machine")
    return {"event": event, "call_id": call.id, **{name: getattr(call, name) for name in names}}


def alert_summary(call: Call) -> Json:
    if call.is_done_after_all:
        return summary("call.late_success", call) | {"paid": bool(call.paid)}
    if call.has_job_at_risk and not call.open:
        return summary("job.not_kept", call)
    if call.harm_seq and not call.open:
        return summary("call.removed", call) | {"checkpoint": call.checkpoint}
    if call.state == "unknown":
        return summary("call.unknown", call) | {"reason": call.reason, "locks": bool(call.locks)}
    return summary("call.held", call) | {"hold": call.hold, "paid": bool(call.paid)}


class CallLog:
    def __init__(self, lookups: Lookups) -> None:
        # A late answer is one more event on a call that may have been inspected.
        self._inspected: deque[str] = deque(maxlen=1000)
        for call in lookups.status().blocking:
            self._alert(call)

    def hear(self, change: JournalEvent) -> None:
        if (call := change.call) is None:
            return
        if needs_a_human(change):
            self._alert(call)
        elif call.inspection and call.id not in self._inspected:
            self._inspected.append(call.id)
            found = call.inspection.as_json()
            fields = summary("call.inspected", call) | {key: found[key] for key in ("by", "role", "outcome")}
            said = Message("log.call_inspected", **_names(call), by=repr(found["by"]))
            log_line(log.info, said, fields=fields)

    def _alert(self, call: Call) -> None:
        if call.is_done_after_all:
            write, said = log.warning, Message("log.call_done_after_all", **_names(call))
        elif call.has_job_at_risk and not call.open:
            write, said = log.warning, Message("log.job_not_kept", **_names(call))
        elif call.harm_seq and not call.open:
            write, said = log.warning, Message("log.call_removed", **_names(call))
        elif call.state == "unknown":
            write, said = log.warning, Message("log.call_unknown", **_names(call), reason=str(call.reason))
        else:
            write, said = log.info, Message("log.call_held", **_names(call), hold=str(call.hold))
        log_line(write, said, fields=alert_summary(call))


def _names(call: Call) -> dict[str, str]:
    return {"id": call.id, "tool": call.tool, "agent": call.agent}
