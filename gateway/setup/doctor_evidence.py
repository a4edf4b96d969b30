"""What `ecluse doctor` says of how far a connection's changes can be seen and undone."""

from collections.abc import Iterator

from ..config.syntax_hints import dotted
from ..core.message import Message
from ..operators import shapes
from ..text.words import message_in
from .diagnosis import Diagnosis, of_connection


def examine_evidence(connection: shapes.Connection) -> Iterator[Diagnosis]:
    subject, table = of_connection(connection["name"]), dotted(("connections", connection["name"]))
    if any(tool.get("resends") for tool in connection.get("tools", [])):
        yield Diagnosis("warning", subject, Message("looks.resends"), Message("looks.resends_advice"))
    for look in connection.get("unusable_looks", []):
        yield Diagnosis("warning", subject, Message("looks.unusable"), message_in(look, "advice"))
    # Only the user switches these off, which is no fault.
    if connection.get("supports_evidence") and not connection.get("evidence"):
        advice = Message("looks.turn_on", key="evidence", table=table)
        yield Diagnosis("ok", subject, Message("looks.evidence_off"), advice)
    if connection.get("supports_restore_points") and not connection.get("restore_points"):
        advice = Message("looks.turn_on", key="restore_points", table=table)
        yield Diagnosis("ok", subject, Message("looks.restore_points_off"), advice)
