"""Inspections, which alone lift the lock. An operator's is taken as it is, and an agent's is checked."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from ..core.calls import Call, Inspection
from ..core.message import Message
from ..core.rules import Rules, decide
from ..core.ruling import NamedRead
from ..errors import Conflict
from ..journal.transaction import Transaction
from ..upstream.connection import Connection


class Objection(NamedTuple):
    """Why an agent's inspection is refused, and the call as it then stood."""

    reason: str
    call: Call


def inspect(tx: Transaction, call_id: str, inspection: Inspection, beside: bool = False) -> Call:
    """With `beside`, it may follow an agent's finding. It then counts, and holds the other."""
    call = tx.load(call_id)
    if call.state != "unknown":
        raise Conflict(
            Message("gate.not_unknown", id=call.id, state=Message(f"gate.state_{call.state}")), call
        )
    earlier, earlier_finding = call.inspection, call.finding
    if earlier and not (beside and earlier.role == "agent"):
        raise Conflict(Message("gate.already_inspected", id=call.id, by=earlier.by), call)
    # Work goes on from here, and a survey that is still due would put it on this call.
    call = call.without_survey_due()
    call = call.changed(version=call.version + 1, inspection=inspection._replace(at=tx.now, earlier=earlier))
    if (inspection.role, inspection.by) == ("agent", call.agent):
        call = call.changed(delivered=True)
    elif call.found_applied and call.finding != earlier_finding:
        call = call.changed(delivered=False)  # Its agent has yet to hear of it.
    return tx.save(call)


def inspect_as_agent(
    tx: Transaction, rules: Rules, call_id: str, inspection: Inspection, mode: str, has_read: bool
) -> Objection | None:
    call, grant = tx.load(call_id), rules.grant(inspection.by)
    access = grant.allows(call.connection, call.tool)
    reason = decide(grant.facts(tx.agent_state(inspection.by), True, access, mode)).refusal
    if not reason and call.state == "unknown" and not call.inspection:
        reason = _objection(rules, call, inspection.outcome, has_read)
    if reason:
        return Objection(reason, call)
    inspect(tx, call_id, inspection)
    return None


def _objection(rules: Rules, call: Call, outcome: str | None, has_read: bool) -> str | None:
    # Another machine's editor cannot be read from this one.
    elsewhere = call.machine_id != rules.machine_id
    if call.operator_only or elsewhere or call.connection in rules.human_inspection:
        return "operator_required"
    if not has_read:
        return "read_required"
    if outcome != "not_applied":
        return None
    seen = call.evidence
    fresh = seen and (seen.later or seen)
    if call.late_success or any(
        each and each.verdict == "changed" and not each.shared for each in (seen, fresh)
    ):
        return "evidence_disagrees"
    if call.paid and not (fresh and fresh.verdict == "unchanged"):
        return "operator_required"
    return None


def has_read(connection: Connection, call: Call, reads: Sequence[Call]) -> bool:
    """Whether one of the reads can tell what became of the call."""
    named = connection.classify(call.upstream_tool, json.loads(call.arguments or "{}")).inspect_with
    return has_made_one([read for read in named if read.tool in connection.catalog.tools], reads)


def has_made_one(named: Sequence[NamedRead], reads: Sequence[Call]) -> bool:
    """Where none is named, any read counts."""
    made = [(read.upstream_tool, read.operation, json.loads(read.arguments or "{}")) for read in reads]
    return any(wanted.is_met_by(*read) for wanted in named for read in made) if named else bool(reads)
