"""Every step that changes a mutation, as a plain function of a transaction, which holds the project's lock.

`refused`, `unsent` and `decided` only compute a call's next state, so reads use them too.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..core.calls import AGENT_LEFT, UNSENT, Call, Move, Outcome, move, unanswered
from ..core.classify import Classification
from ..core.costs import committed
from ..core.message import Message
from ..core.rules import Cap, Facts, Rules, Verdict, decide
from ..errors import Conflict
from ..journal.payloads import worth_of_answer
from ..journal.transaction import Transaction

GATEWAY_STOPPED = Message("gate.stopped_before_answer")
STOPPED_BEFORE_TURN = Message("gate.stopped_before_turn")


class Prepared(NamedTuple):
    """How things stand just before a call leaves. `facts` and `on_start` are its watchers'."""

    rules: Rules
    """Those in force when the preparing began. After a reload, the call is prepared again."""
    destination: str
    facts: Mapping[str, Any] = {}
    on_start: Sequence[Callable[[Transaction, Call], Call]] = ()
    tool_digest: str = ""
    classification: Classification | None = None


def _current(tx: Transaction, call: Call) -> Call:
    return call if call.state == "new" else tx.load(call.id)


# The rules


def facts_of(tx: Transaction, rules: Rules, call: Call) -> Facts:
    """What rules 1 to 4 and 6 need. An operator's own call passes them by."""
    facts = rules.facts(call, tx.agent_state(call.agent))
    return facts._replace(locked=True) if not call.restores and tx.locked() else facts


def refusal(tx: Transaction, rules: Rules, call: Call) -> str | None:
    return decide(facts_of(tx, rules, call)).refusal


def _judged(tx: Transaction, rules: Rules, call: Call, changed: str | None = None) -> tuple[Call, Verdict]:
    """The verdict of every rule. A call that repeats one in doubt comes back with that one as its twin."""
    facts = facts_of(tx, rules, call)
    doubt = None
    if (earlier := tx.in_doubt(call)) and earlier.id != call.past_doubt:
        call, doubt = call.changed(twin=earlier.id), _fate_of_repeat(call, earlier)
    over_budget = bool(call.paid) and _is_over_budget(tx, rules, call)
    facts = facts._replace(
        doubt=doubt,
        confirm=bool(call.confirm),
        risky=call.risky,
        over_budget=over_budget,
        approved=call.decision == "approved",
        # Another call may have spent the budget since this card was made.
        changed=changed or ("budget" if over_budget and call.hold != "budget" else None),
    )
    return call, decide(facts)


def _fate_of_repeat(call: Call, earlier: Call) -> str:
    if earlier.state == "unknown" and earlier.locks:
        return "inspection_required"  # It came under the lock, before the finding that it should hear.
    return "duplicate" if call.held_if_doubted else "read_required"


def _is_over_budget(tx: Transaction, rules: Rules, call: Call) -> bool:
    def is_past(cap: Cap) -> bool:
        if not cap.in_credits:
            return tx.count_paid(call, tx.now - cap.seconds) >= cap.most
        spent = committed(tx.paid_calls(call, tx.now - cap.seconds))
        return not call.price or round(spent + call.price.most, 6) > cap.most

    return any(map(is_past, rules.budgets.get(call.connection, ())))


def _what_changed(call: Call, tool_digest: str, destination: str) -> str | None:
    if destination != call.destination:
        return "server_changed"
    if tool_digest != call.tool_digest:
        return "tool_changed"
    return None


def refused(call: Call, reason: str, now: float) -> Call:
    """The end of an idle call that a rule forbids."""
    if call.paused:
        return move(call, "fail", now, "input_required", Message("gate.next_round_forbidden", reason=reason))
    if reason == "read_required":
        return move(call, "refuse", now, reason, Message("gate.repeat_in_doubt", id=call.twin or ""))
    if reason == "agent_stopped" and call.state != "new":
        return move(call, "cancel", now, reason)
    return move(call, "refuse", now, reason)


def _obeying(call: Call, verdict: Verdict, now: float) -> Call:
    """A new or queued call, refused, held or queued as the verdict says."""
    if verdict.refusal:
        return refused(call, verdict.refusal, now)
    if verdict.reason == "duplicate":  # Only an approval of this card takes it further.
        call = call.changed(past_doubt=call.twin)
    if verdict.action == "hold":
        return move(call, "hold", now, hold=verdict.reason)
    return move(call, "queue", now) if call.state == "new" else call


# A call's own steps


def admit(tx: Transaction, rules: Rules, call: Call, preview: str | None, facts: Mapping[str, Any]) -> None:
    """Refuse, hold or queue a call that is new, or that was queued while its card was made."""
    call = _current(tx, call).changed(**facts)
    if call.state in ("new", "queued"):
        if preview:
            tx.attach(call.id, "preview", preview.encode(), inline=True)
        tx.save(_obeying(*_judged(tx, rules, call), tx.now))


def queue_for_card(tx: Transaction, rules: Rules, call: Call) -> bool:
    """Refuse or queue a new call. True if `admit` is to hold it, once its card is whole."""
    call, verdict = _judged(tx, rules, call)
    is_to_hold = verdict.action == "hold"
    tx.save(_obeying(call, Verdict("pass") if is_to_hold else verdict, tx.now))
    return is_to_hold


def start(tx: Transaction, rules: Rules, call: Call, prepared: Prepared) -> bool:
    """Check every rule and mark the call running. True only if this very transaction did so."""
    call = _current(tx, call)
    if call.state not in ("new", "queued"):
        return False
    changed = _what_changed(call, prepared.tool_digest, prepared.destination)
    was_restorable, call = call.restorable, _as_prepared(call, prepared)
    if was_restorable and not call.restorable and not changed:
        changed = "no_restore_point"
    call, verdict = _judged(tx, rules, call, changed)
    call = _obeying(call, verdict, tx.now)
    if verdict.action != "pass" or prepared.rules is not rules:
        tx.save(call)
        return False
    for add in prepared.on_start:
        call = add(tx, call)
    tx.save(move(call, "start", tx.now, start_seq=tx.seq))
    tx.renew_lease(rules.machine_id)
    return True


def _as_prepared(call: Call, prepared: Prepared) -> Call:
    facts = {"restorable": False, "tame": False, "open_project": None, **prepared.facts}
    if found := prepared.classification:  # The stricter of then and now: loosening releases nothing.
        facts["confirm"] = bool(call.confirm or found.confirm)
        facts["confirm_risky"] = bool(call.confirm_risky or found.confirm_risky)
        facts["locks"] = bool(call.locks or found.locks)
        facts["paid"] = bool(call.paid or found.paid)
        facts["harmless"] = bool(call.harmless and found.harmless)
        facts["marks"] = tuple(sorted({*call.marks, *found.marks}))
    return call.changed(tool_digest=prepared.tool_digest, destination=prepared.destination, **facts)


def show_agent_left(tx: Transaction, call: Call, has_left: bool) -> None:
    call = tx.load(call.id)
    if call.state == "queued" and call.agent_left != has_left:
        tx.save(call.with_agent_left(has_left))


def pause(tx: Transaction, rules: Rules, call: Call) -> None:
    """The server answered with a question."""
    call = tx.load(call.id)
    if call.state == "running":
        call = move(call, "pause", tx.now, "input_required")
        reason = refusal(tx, rules, call)
        tx.save(refused(call, reason, tx.now) if reason else call)


def allow_reply(tx: Transaction, rules: Rules, call: Call) -> bool:
    """Whether the client's reply to a question may go to the server."""
    call = tx.load(call.id)
    if call.state != "running":
        return False
    reason = refusal(tx, rules, call)
    if call.paused:
        tx.save(refused(call, reason, tx.now) if reason else move(call, "reply", tx.now))
    tx.renew_lease(rules.machine_id)
    return reason is None


def finish(tx: Transaction, rules: Rules, call: Call, outcome: Outcome) -> None:
    """Record how a running call ended. An answer to one that is already unknown goes beside it."""
    call = tx.load(call.id)
    if call.state == "unknown":
        _add_late_answer(tx, call, outcome)
    if call.state != "running":
        return
    if outcome.answer:
        tx.attach(call.id, "answer", outcome.answer, worth=worth_of_answer(call))
    if outcome.diff:
        tx.attach(call.id, "preview", outcome.diff.encode())
    call = outcome.applied_to(call, tx.now)
    if call.past_doubt and call.has_left:
        tx.settle_doubt(call)
    if call.state == "unknown":
        operator_only = call.connection in rules.human_inspection or tx.was_unknown_last_time(call)
        call = call.changed(operator_only=operator_only)
    if call.state == "unknown" or (call.paid and outcome.event == "fail" and not outcome.not_bought):
        call = call.changed(in_doubt=not call.restores, unknown_seq=tx.seq + 1)
    if call.restores and call.has_left:
        call = call.changed(delivered=True, untold=True)
    tx.save(call)
    _mark_undone(tx, call, outcome)
    if call.blocks:
        sweep(tx, rules)


def _mark_undone(tx: Transaction, restore: Call, outcome: Outcome) -> None:
    """What an undone call answered, or was seen to do, is no longer true. What it bought still is."""
    for call in filter(None, map(tx.call, outcome.redoes)):
        if restore.restores in (call.undone_by, call.partly_undone_by):
            is_untold = call.untold and call.agent == restore.agent
            tx.save(call.changed(undone_by=None, partly_undone_by=None, untold=is_untold))
    told = {restore.agent}
    for call in filter(None, map(tx.call, outcome.undoes)):
        if call.undone_by:
            continue
        call = call.changed(**{"undone_by" if outcome.undoes[call.id] else "partly_undone_by": restore.id})
        if call.finished and not call.paid and (call.untold or not call.delivered):
            call = call.changed(version=call.version + 1, delivered=True, untold=False)
        if call.agent not in told and not call.restores:
            told.add(call.agent)
            call = call.changed(version=call.version + 1, untold=True)
        tx.save(call)


def record_done(tx: Transaction, call: Call, diff: str) -> None:
    """A client's own tool, which the gate hears of only once it has run."""
    if not tx.call(call.id):
        if diff:
            tx.attach(call.id, "preview", diff.encode())
        call = move(move(call, "queue", tx.now), "start", call.created_at, start_seq=tx.seq)
        tx.save(move(call, "succeed", tx.now).changed(delivered=True))


def _add_late_answer(tx: Transaction, call: Call, outcome: Outcome) -> None:
    # A commit in doubt is made again, and the answer that made a call unknown is not a late one.
    is_its_outcome = (call.reason, call.detail) == (outcome.reason, outcome.detail)
    if not outcome.answer or call.has_late_answer or is_its_outcome:
        return
    late = b'{"at":%.3f,"reply":%b}' % (tx.now, outcome.answer)
    tx.attach(call.id, "late_answer", late, worth=worth_of_answer(call))
    call = call.changed(
        version=call.version + 1,
        has_late_answer=True,
        late_success=outcome.event == "succeed",
        late_seq=tx.seq + 1,
    )
    if call.evidence:
        call = call.changed(survey_due=True)  # Editors act late.
    if call.late_success and call.finding == "not_applied":
        call = call.changed(delivered=False, alert=True)
    elif not call.locks and not call.inspection:
        call = call.changed(delivered=False)  # For its repeat.
    tx.save(call)


def unsent(call: Call, outcome: Outcome, now: float) -> Call:
    """Cancelled, refused or failed. The very same call if it has been sent, or has ended meanwhile."""
    if call.state == "new" and outcome.event != "refuse":
        call = move(call, "queue", now)
    is_held = call.state == "awaiting_approval"
    if call.state in ("new", "queued") or (is_held and outcome.event != "not_sent"):
        return outcome.applied_to(call, now)
    return call


def end_unsent(tx: Transaction, rules: Rules, call: Call, outcome: Outcome) -> None:
    call = _current(tx, call)
    if (ended := unsent(call, outcome, tx.now)) is not call:
        tx.save(ended)


def undo_unconfirmed(tx: Transaction, call: Call) -> None:
    """After a commit in doubt, on which nothing was sent: put right whatever it did to `call`."""
    stored, detail = tx.call(call.id), Message("gate.not_confirmed")
    if stored and stored.state == "running":
        tx.save(move(stored, "not_sent", tx.now, "not_sent", detail))
    elif stored and stored.state in UNSENT and call.state == "new":
        tx.save(move(stored, "refuse", tx.now, "journal_unavailable", detail))


# What happens to a call while it waits


def expire(tx: Transaction, rules: Rules, call: Call) -> None:
    """A queued call's agent has been away too long."""
    call = tx.load(call.id)
    if call.state == "queued" and call.decision == "approved":
        tx.save(move(call, "hold", tx.now, hold="agent_away"))
    elif call.state == "queued":
        tx.save(move(call, "cancel", tx.now, "agent_away"))


def ask_again(tx: Transaction, call: Call, tool_digest: str, destination: str) -> None:
    """Put a held or approved call to the operator again, if its tool or its server has changed."""
    call = tx.load(call.id)
    if call.state not in UNSENT or not call.hold:
        return
    if not call.destination and call.state == "awaiting_approval":
        call = tx.save(call.changed(destination=destination))  # Known for the first time.
    if changed := _what_changed(call, tool_digest, destination):
        tx.save(move(call, "hold", tx.now, hold=changed, tool_digest=tool_digest, destination=destination))


def sweep(tx: Transaction, rules: Rules) -> None:
    """After a rule has tightened, end the idle calls that it forbids."""
    for call in tx.idle_calls():
        if reason := refusal(tx, rules, call):
            tx.save(refused(call, reason, tx.now))


def lose_running(tx: Transaction, rules: Rules, machine_id: str, detail: Message) -> None:
    """That machine's gateway is gone. Of its calls, only the mutations not yet sent go on waiting."""
    for call in tx.running_on(machine_id):
        finish(tx, rules, call, unanswered(call, "gateway_stopped", detail))
    for call in tx.unfinished():
        # A restore's operator saw what it would lose then, not now.
        if call.machine_id == machine_id and (not call.mutating or call.restores):
            tx.save(move(call, "not_sent", tx.now, "not_sent", STOPPED_BEFORE_TURN))


def recover(tx: Transaction, rules: Rules) -> None:
    """At start: settle the calls that this machine's last gateway left."""
    lose_running(tx, rules, rules.machine_id, GATEWAY_STOPPED)
    sweep(tx, rules)
    for call in tx.unfinished():
        is_own = call.machine_id == rules.machine_id
        if is_own and call.decision == "approved" and not call.destination:
            tx.save(move(call, "hold", tx.now, hold="server_changed"))
    for call in tx.surveys_due(rules.machine_id):
        if call.state != "unknown":  # A survey now would put later edits on its agent.
            tx.save(call.without_survey_due())


# What operators do


class Decision(NamedTuple):
    """An operator's `approved`, `refused` or `closed`, for the `version` of the card that they saw."""

    kind: str
    by: str
    version: int | None = None
    note: str | None = None
    agent_left: bool = False


def answer(tx: Transaction, call_id: str, decision: Decision) -> Call:
    return tx.save(decided(tx.load(call_id), decision, tx.now))


def decided(call: Call, decision: Decision, now: float) -> Call:
    """Of two operators, the first wins."""
    event, reason = _move_for(call, decision.kind)
    if event is None or decision.version not in (None, call.version):
        raise Conflict(_too_late(call), call)
    detail = Message("gate.closed_by_operator") if call.state == "running" else None
    detail = AGENT_LEFT if decision.agent_left else detail
    signed = {
        "decision": decision.kind,
        "decided_by": decision.by,
        "decided_at": now,
        "note": decision.note,
        "untold": bool(decision.note),
    }
    return move(call, event, now, reason, detail, **signed)


def _move_for(call: Call, decision: str) -> tuple[Move | None, str | None]:
    if decision == "closed" and call.state in UNSENT:
        return "cancel", "closed"
    if decision == "closed" and call.paused:
        return "fail", "input_required"
    if decision == "closed" and call.state == "running" and not call.mutating:
        return "fail", "no_answer"
    if call.state != "awaiting_approval":
        return None, None
    return ("approve", None) if decision == "approved" else ("refuse", "denied")


def _too_late(call: Call) -> Message:
    if call.state == "awaiting_approval":
        return Message("gate.card_changed", id=call.id)
    state = Message(f"gate.state_{call.state}")
    if call.decision:
        return Message(f"gate.already_{call.decision}", id=call.id, by=call.decided_by or "", state=state)
    return Message("gate.awaits_no_answer", id=call.id, state=state)


def set_agents(tx: Transaction, rules: Rules, names: Collection[str], **fields: Any) -> None:
    for name in names:
        state = tx.agent_state(name)
        if any(getattr(state, field) != value for field, value in fields.items()):
            tx.set_agent(name, **fields)
    sweep(tx, rules)
