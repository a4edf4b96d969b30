"""What `ecluse doctor` says of how far a connection's changes can be seen and undone."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..config.kinds import KINDS
from ..config.model import Config
from ..config.syntax_hints import dotted
from ..core.message import Message
from ..home.holdings import holds_an_island
from ..operators import shapes
from ..text.words import message_in
from .diagnosis import Diagnosis, of_connection

HISTORY = Message("history.subject")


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


def examine_island(config: Config) -> Iterator[Diagnosis]:
    has_uefn = any(KINDS[each.kind].history == "level" for each in config.connections.values())
    if has_uefn and not holds_an_island(config.root):
        yield Diagnosis(
            "warning",
            HISTORY,
            Message("history.no_island", path=str(config.root)),
            Message("history.no_island_advice"),
        )


def examine_history(history: Mapping[str, Any]) -> Iterator[Diagnosis]:
    """What a running gateway cannot bring back."""
    if history.get("problem"):
        yield Diagnosis("warning", HISTORY, message_in(history, "problem"), Message("history.problem_advice"))
    for code in history.get("not_kept_code", ()):
        yield Diagnosis("warning", HISTORY, Message.from_json(code))
