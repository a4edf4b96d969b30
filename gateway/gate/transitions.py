"""Every step that changes a call, written once.

Each is a plain function of a store. A mutation's store is a journal transaction, which holds the
project's lock. A read's is the gate's memory, so reads go on while the journal is out.
"""

import json
from collections.abc import Collection
from typing import Any, NamedTuple, Protocol

from ..core.calls import AGENT_LEFT, UNSENT, Call, Move, Outcome, move, unanswered
from ..core.classify import Classification
from ..core.evidence import Evidence, Snapshot
from ..core.message import Message
from ..core.rules import AgentState, Facts, Rules, Verdict, decide, strictest
from ..journal.payloads import worth_of_answer
from ..journal.transaction import Transaction
from .errors import Conflict, NotFound

GATEWAY_STOPPED = Message("gate.stopped_before_answer")


class Store(Protocol):
    @property
    def now(self) -> float: ...
    @property
    def seq(self) -> int: ...
    def call(self, call_id: str) -> Call | None: ...
    def idle_calls(self) -> list[Call]: ...
    def agent_state(self, agent: str) -> AgentState: ...
    def locked(self) -> bool: ...
    def paid_since(self, call: Call, since: float) -> int: ...
    def in_doubt(self, call: Call) -> Call | None: ...
    def settle_doubt(self, call: Call) -> None: ...
    def was_unknown_last_time(self, call: Call) -> bool: ...
    def save(self, call: Call) -> Call: ...
    def attach(self, call_id: str, kind: str, body: bytes, inline: bool = ..., worth: int = ...) -> None: ...
    def renew_lease(self, machine_id: str) -> None: ...


class Prepared(NamedTuple):
    """How things stand just before a call leaves."""

    rules: Rules
    """Those in force when the preparing began. After a reload, the call is prepared again."""
    destination: str
    tool_digest: str = ""
    classification: Classification | None = None
    survey: tuple[Snapshot, Evidence] | None = None
    has_point: bool = False
    no_way_back: Message | None = None
    open_project: str | None = None


def load(store: Store, call_id: str) -> Call:
    if (call := store.call(call_id)) is None:
        raise NotFound(Message("gate.no_such_call", id=call_id))
    return call


def _current(store: Store, call: Call) -> Call:
    return call if call.state == "new" else load(store, call.id)


# The rules


def facts_of(store: Store, rules: Rules, call: Call) -> Facts:
    """What rules 1 to 4 and 6 need."""
    if call.restores:  # An operator's own call, which the rules pass by.
        return Facts(mutating=True)
    agent = store.agent_state(call.agent)
    if call.machine_id == rules.machine_id:
        grant = rules.grant(call.agent)
        facts = grant.facts(agent, call.mutating, grant.allows(call.connection, call.tool), call.asked_mode)
    else:
        # The rest is in that machine's own config, which it checks before it sends.
        mode = strictest(agent.mode or "agent", call.asked_mode)
        facts = Facts(call.mutating, stopped=bool(agent.stopped), mode=mode)
    return facts._replace(locked=store.locked()) if call.mutating else facts


def refusal(store: Store, rules: Rules, call: Call) -> str | None:
    return decide(facts_of(store, rules, call)).refusal


def _judged(store: Store, rules: Rules, call: Call, changed: str | None = None) -> tuple[Call, Verdict]:
    """The verdict of every rule. A call that repeats one in doubt comes back with that one as its twin."""
    facts = facts_of(store, rules, call)
    if not call.mutating:
        return call, decide(facts)
    doubt = None
    if (earlier := store.in_doubt(call)) and earlier.id != call.past_doubt:
        call, doubt = call._replace(twin=earlier.id), _fate_of_repeat(call, earlier)
    facts = facts._replace(
        doubt=doubt,
        confirm=bool(call.confirm),
        risky=call.risky,
        over_budget=bool(call.paid) and _is_over_budget(store, rules, call),
        approved=call.decision == "approved",
        changed=changed,
    )
    return call, decide(facts)


def _fate_of_repeat(call: Call, earlier: Call) -> str:
    if earlier.state == "unknown" and earlier.locks:
        return "inspection_required"  # It came under the lock, before the finding that it should hear.
    return "duplicate" if call.held_if_doubted else "read_required"


def _is_over_budget(store: Store, rules: Rules, call: Call) -> bool:
    budgets = rules.budgets.get(call.connection, ())
    return any(store.paid_since(call, store.now - seconds) >= most for seconds, most in budgets)


def _what_changed(call: Call, tool_digest: str, destination: str) -> str | None:
    if destination != call.destination:
        return "server_changed"
    if tool_digest != call.tool_digest:
        return "tool_changed"
    return None


def _refused(call: Call, reason: str, now: float) -> Call:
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
        return _refused(call, verdict.refusal, now)
    if verdict.reason == "duplicate":  # Only an approval of this card takes it further.
        call = call._replace(past_doubt=call.twin)
    if verdict.action == "hold":
        return move(call, "hold", now, hold=verdict.reason)
    return move(call, "queue", now) if call.state == "new" else call


# A call's own steps


def admit(store: Store, rules: Rules, call: Call, preview: str | None, open_project: str | None) -> None:
    """Refuse, hold or queue a call that is new, or that was queued while its card was made."""
    call = _current(store, call)._replace(open_project=open_project)
    if call.state in ("new", "queued"):
        if preview:
            store.attach(call.id, "preview", preview.encode(), inline=True)
        store.save(_obeying(*_judged(store, rules, call), store.now))


def queue_for_preview(store: Store, rules: Rules, call: Call) -> bool:
    """Refuse or queue a new call. True if `admit` is to hold it, once its card is whole."""
    call, verdict = _judged(store, rules, call)
    is_to_hold = verdict.action == "hold"
    store.save(_obeying(call, Verdict("pass") if is_to_hold else verdict, store.now))
    return is_to_hold


def start(store: Store, rules: Rules, call: Call, prepared: Prepared) -> bool:
    """Check every rule and mark the call running. True only if this very transaction did so."""
    call = _current(store, call)
    if call.state not in ("new", "queued"):
        return False
    changed = _what_changed(call, prepared.tool_digest, prepared.destination)
    if call.restorable and not prepared.has_point and not changed:
        changed = "no_restore_point"
    call = _as_prepared(call, prepared)
    call, verdict = _judged(store, rules, call, changed)
    call = _obeying(call, verdict, store.now)
    if verdict.action != "pass" or prepared.rules is not rules:
        store.save(call)
        return False
    if prepared.survey:
        snapshot, evidence = prepared.survey
        store.attach(call.id, "survey", snapshot.stored(), inline=True)
        call = call.with_evidence(evidence)
    store.save(move(call, "start", store.now, start_seq=store.seq))
    store.renew_lease(rules.machine_id)
    return True


def _as_prepared(call: Call, prepared: Prepared) -> Call:
    if not call.mutating:
        return call
    call = call.changed(
        tool_digest=prepared.tool_digest,
        destination=prepared.destination,
        restorable=prepared.has_point,
        no_way_back=prepared.no_way_back,
        open_project=prepared.open_project,
    )
    if not (found := prepared.classification):
        return call
    # The stricter of then and now: loosening releases nothing.
    return call.changed(
        confirm=bool(call.confirm or found.confirm),
        confirm_risky=bool(call.confirm_risky or found.confirm_risky),
        locks=bool(call.locks or found.locks),
        paid=bool(call.paid or found.paid),
        marks=json.dumps(sorted({*json.loads(call.marks), *found.marks})) if found.marks else call.marks,
    )


def show_progress(store: Store, call: Call, detail: Message | None) -> None:
    """Tell of slow work in a queued call's turn."""
    call = load(store, call.id)
    if call.state == "queued":
        store.save(call._replace(detail=detail))


def show_agent_left(store: Store, call: Call, has_left: bool) -> None:
    if load(store, call.id).agent_left != has_left:
        show_progress(store, call, AGENT_LEFT if has_left else None)


def pause(store: Store, rules: Rules, call: Call) -> None:
    """The server answered with a question."""
    call = load(store, call.id)
    if call.state == "running":
        call = move(call, "pause", store.now, "input_required")
        reason = refusal(store, rules, call)
        store.save(_refused(call, reason, store.now) if reason else call)


def allow_reply(store: Store, rules: Rules, call: Call) -> bool:
    """Whether the client's reply to a question may go to the server."""
    call = load(store, call.id)
    if call.state != "running":
        return False
    reason = refusal(store, rules, call)
    if call.paused:
        store.save(_refused(call, reason, store.now) if reason else move(call, "reply", store.now))
    store.renew_lease(rules.machine_id)
    return reason is None


def finish(store: Store, rules: Rules, call: Call, outcome: Outcome) -> None:
    """Record how a running call ended. An answer to one that is already unknown goes beside it."""
    call = load(store, call.id)
    if call.state == "unknown":
        _add_late_answer(store, call, outcome)
    if call.state != "running":
        return
    if outcome.answer:
        store.attach(call.id, "answer", outcome.answer, worth=worth_of_answer(call))
    if outcome.diff:
        store.attach(call.id, "preview", outcome.diff.encode())
    call = outcome.applied_to(call, store.now)
    if call.past_doubt and call.has_left:
        store.settle_doubt(call)
    if call.state == "unknown":
        operator_only = call.connection in rules.human_inspection or store.was_unknown_last_time(call)
        call = call._replace(operator_only=operator_only)
    if call.state == "unknown" or (call.paid and outcome.event == "fail" and not outcome.not_bought):
        call = call._replace(in_doubt=True, unknown_seq=store.seq + 1)
    if call.restores and call.has_left:
        call = call._replace(delivered=True, untold=True)
    store.save(call)
    for undone in filter(None, map(store.call, outcome.undoes)):
        _withdraw_answer(store, undone)
    if call.blocks:
        sweep(store, rules)


def _withdraw_answer(store: Store, undone: Call) -> None:
    """What an undone call answered, or was seen to do, is no longer true. What it bought still is."""
    if undone.finished and not undone.paid and (undone.untold or not undone.delivered):
        store.save(undone._replace(version=undone.version + 1, delivered=True, untold=False))


def _add_late_answer(store: Store, call: Call, outcome: Outcome) -> None:
    # A commit in doubt is made again, and the answer that made a call unknown is not a late one.
    is_its_outcome = (call.reason, call.detail) == (outcome.reason, outcome.detail)
    if not outcome.answer or call.has_late_answer or is_its_outcome:
        return
    late = b'{"at":%.3f,"reply":%b}' % (store.now, outcome.answer)
    store.attach(call.id, "late_answer", late, worth=worth_of_answer(call))
    call = call._replace(
        version=call.version + 1,
        has_late_answer=True,
        late_success=outcome.event == "succeed",
        late_seq=store.seq + 1,
    )
    if call.evidence:
        call = call._replace(survey_due=True)  # Editors act late.
    if call.late_success and call.finding == "not_applied":
        call = call._replace(delivered=False, alert=True)
    elif not call.locks and not call.inspection:
        call = call._replace(delivered=False)  # For its repeat.
    store.save(call)


def end_unsent(store: Store, rules: Rules, call: Call, outcome: Outcome) -> None:
    """Cancel, refuse or fail a call, unless it has been sent or has ended meanwhile."""
    call = _current(store, call)
    if call.state == "new" and outcome.event != "refuse":
        call = move(call, "queue", store.now)
    is_held = call.state == "awaiting_approval"
    if call.state in ("new", "queued") or (is_held and outcome.event != "not_sent"):
        store.save(outcome.applied_to(call, store.now))


def undo_unconfirmed(store: Store, rules: Rules, call: Call) -> None:
    """After a commit in doubt, on which nothing was sent: put right whatever it did to `call`."""
    stored, detail = store.call(call.id), Message("gate.not_confirmed")
    if stored and stored.state == "running":
        store.save(move(stored, "not_sent", store.now, "not_sent", detail))
    elif stored and stored.state in UNSENT and call.state == "new":
        store.save(move(stored, "refuse", store.now, "journal_unavailable", detail))


# What happens to a call while it waits


def expire(store: Store, rules: Rules, call: Call) -> None:
    """A queued call's agent has been away too long."""
    call = load(store, call.id)
    if call.state == "queued" and call.decision == "approved":
        store.save(move(call, "hold", store.now, hold="agent_away"))
    elif call.state == "queued":
        store.save(move(call, "cancel", store.now, "agent_away"))


def ask_again(store: Store, call: Call, tool_digest: str, destination: str) -> None:
    """Put a held or approved call to the operator again, if its tool or its server has changed."""
    call = load(store, call.id)
    if call.state not in UNSENT or not call.hold:
        return
    if not call.destination and call.state == "awaiting_approval":
        call = store.save(call._replace(destination=destination))  # Known for the first time.
    if changed := _what_changed(call, tool_digest, destination):
        store.save(
            move(call, "hold", store.now, hold=changed, tool_digest=tool_digest, destination=destination)
        )


def sweep(store: Store, rules: Rules) -> None:
    """After a rule has tightened, end the idle calls that it forbids."""
    for call in store.idle_calls():
        if reason := refusal(store, rules, call):
            store.save(_refused(call, reason, store.now))


def lose_running(tx: Transaction, rules: Rules, machine_id: str, detail: Message) -> None:
    """That machine's gateway is gone. Of its calls, only the mutations not yet sent go on waiting."""
    for call in tx.running_on(machine_id):
        finish(tx, rules, call, unanswered(call, "gateway_stopped", detail))
    for call in tx.unfinished():
        # A restore's operator saw what it would lose then, not now.
        if call.machine_id == machine_id and (not call.mutating or call.restores):
            tx.save(move(call, "not_sent", tx.now, "not_sent", Message("gate.stopped_before_turn")))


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
            tx.save(give_up_survey(call))


def give_up_survey(call: Call) -> Call:
    seen = call.seen
    if seen and seen.verdict == "pending":
        return call.with_evidence(
            seen._replace(verdict="inconclusive", problem=Message("evidence.never_taken"))
        )
    return call._replace(survey_due=False)


# What operators do


class Decision(NamedTuple):
    """An operator's `approved`, `refused` or `closed`, for the `version` of the card that they saw."""

    kind: str
    by: str
    version: int | None = None
    note: str | None = None
    agent_left: bool = False


def answer(store: Store, call_id: str, decision: Decision) -> Call:
    """Of two operators, the first wins."""
    call = load(store, call_id)
    event, reason = _move_for(call, decision.kind)
    if event is None or decision.version not in (None, call.version):
        raise Conflict(_too_late(call), call)
    detail = Message("gate.closed_by_operator") if call.state == "running" else None
    detail = AGENT_LEFT if decision.agent_left else detail
    signed = {
        "decision": decision.kind,
        "decided_by": decision.by,
        "decided_at": store.now,
        "note": decision.note,
        "untold": bool(decision.note) and call.mutating,
    }
    return store.save(move(call, event, store.now, reason, detail, **signed))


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


def dismiss(store: Store, call_id: str) -> Call:
    call = load(store, call_id)
    return store.save(call._replace(alert=False)) if call.alert else call


def set_agents(tx: Transaction, rules: Rules, names: Collection[str], **fields: Any) -> None:
    for name in names:
        state = tx.agent_state(name)
        if any(getattr(state, field) != value for field, value in fields.items()):
            tx.set_agent(name, **fields)
    sweep(tx, rules)
