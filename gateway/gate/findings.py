"""What is added beside an outcome, in a transaction: evidence, and inspections."""

import json
from typing import NamedTuple

from ..core.calls import Call
from ..core.evidence import Evidence, Snapshot, accumulated
from ..core.message import Message
from ..core.rules import Rules, decide
from ..journal.payloads import SPARE
from ..journal.transaction import Transaction
from .errors import Conflict
from .transitions import give_up_survey, load

RETRIED_SECONDS = 3600


class Inspection(NamedTuple):
    by: str
    role: str
    outcome: str | None
    note: str


def add_evidence(
    tx: Transaction, surveyed: Call, evidence: Evidence, before: Snapshot, after: Snapshot
) -> None:
    """`surveyed` is the call as it was when the survey began."""
    call = load(tx, surveyed.id)
    if not (known := call.seen):
        return
    evidence = evidence._replace(surveyed=known.surveyed, shared=tx.overlapped(call, before, after.at))
    is_overtaken = call.evidence != surveyed.evidence and known.verdict != "pending"
    if _is_final(tx, call, after.at):
        evidence = (give_up_survey(call).seen or known)._replace(later=evidence)
    elif evidence.verdict == "unchanged" and is_overtaken:
        evidence = known
    else:
        evidence = accumulated(known, evidence)
        if evidence.verdict == "changed" and evidence.headline() != known.headline():
            call = call._replace(version=call.version + 1, untold=call.untold or not call.restores)
    if call.state != "unknown":
        tx.detach(call.id, "survey")
    if not after.is_empty and not evidence.later:
        tx.attach(call.id, "last_survey", after.stored(), worth=SPARE)
    has_late_answer_since = call.has_late_answer and not surveyed.has_late_answer
    is_due = has_late_answer_since or (after.is_empty and _is_worth_retrying(call, evidence, tx.now))
    tx.save(call.with_evidence(evidence)._replace(survey_due=is_due))


def _is_final(tx: Transaction, call: Call, until: float) -> bool:
    """Once work has gone on after an unknown result, a look would put other people's work on it."""
    return call.state == "unknown" and bool(call.inspection or tx.followed(call, until))


def _is_worth_retrying(call: Call, evidence: Evidence, now: float) -> bool:
    """An unknown result's server answered without a list, as during an outage."""
    if call.state != "unknown" or call.inspection or evidence.problem != Message("evidence.not_whole"):
        return False
    return now - (call.finished_at or 0) < RETRIED_SECONDS


def inspect(tx: Transaction, call_id: str, inspection: Inspection, beside: bool = False) -> Call:
    """With `beside`, it may follow an agent's finding. It then counts, and holds the other."""
    call = load(tx, call_id)
    if call.state != "unknown":
        state = Message(f"gate.state_{call.state}")
        raise Conflict(Message("gate.not_unknown", id=call.id, state=state), call)
    earlier = json.loads(call.inspection or "{}")
    if earlier and not (beside and earlier["role"] == "agent"):
        raise Conflict(Message("gate.already_inspected", id=call.id, by=earlier["by"]), call)
    recorded = json.dumps(inspection._asdict() | {"at": tx.now} | ({"earlier": earlier} if earlier else {}))
    # Work goes on from here, and a survey that is still due would put it on this call.
    call = give_up_survey(call)._replace(version=call.version + 1, inspection=recorded)
    if (inspection.role, inspection.by) == ("agent", call.agent):
        call = call._replace(delivered=True)
    elif call.found_applied and call.finding != earlier.get("outcome"):
        call = call._replace(delivered=False)  # Its agent has yet to hear of it.
    return tx.save(call)


class Objection(NamedTuple):
    """Why an agent's inspection is refused, and the call as it then stood."""

    reason: str
    call: Call


def inspect_as_agent(
    tx: Transaction, rules: Rules, call_id: str, inspection: Inspection, mode: str, has_read: bool
) -> Objection | None:
    call, grant = load(tx, call_id), rules.grant(inspection.by)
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
    seen = call.seen
    fresh = seen and (seen.later or seen)
    if call.late_success or any(
        each and each.verdict == "changed" and not each.shared for each in (seen, fresh)
    ):
        return "evidence_disagrees"
    if call.paid and not (fresh and fresh.verdict == "unchanged"):
        return "operator_required"
    return None
