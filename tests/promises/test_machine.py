"""The state machine finds no broken promise, and does find one once a guard is taken out."""

import logging
import os
from collections import Counter

import anyio
import pytest

from ecluse.core import calls, classify
from ecluse.gate import inspections, sending, transitions
from ecluse.gate.intake import Intake
from ecluse.gate.mutation import Mutation
from ecluse.journal.records import Records
from ecluse.journal.writer import Journal
from support.machine import History

HISTORIES = int(os.environ.get("ECLUSE_TEST_HISTORIES", 100))
MOST_TO_NOTICE = 300
AGENTS_RULES = ("agent_stopped", "mode", "read_only", "no_access")


@pytest.fixture(autouse=True)
def _no_log_of_planted_faults(caplog):
    caplog.set_level(logging.CRITICAL, "ecluse")


def test_the_nine_promises_hold_in_every_history():
    seen = Counter()
    for seed in range(HISTORIES):
        seen += History(seed).run().judge.seen
    slow = [
        f"slow {step}" for step in ("link", "check", "preview", "probe", "survey", "first byte", "answer")
    ]
    ends = [("unknown", cause) for cause in ("cut", "timeout", "gateway_stopped")]
    ends += [("refused", reason) for reason in ("denied", "journal_unavailable", "gateway_error")]
    ends += [("cancelled", reason) for reason in ("client_cancelled", "agent_stopped", "agent_away")]
    others = ["sent once approved", "replayed", "next round", "inspected by an agent"]
    assert not [what for what in (*slow, *ends, *others) if not seen[what]], "the histories never get there"


@pytest.mark.parametrize("seed", range(3))
def test_a_seed_tells_the_same_story_again(seed):
    assert History(seed).run().story == History(seed).run().story


def wrap(patch, owner, name, wrapper):
    real = getattr(owner, name)
    patch.setattr(owner, name, lambda *args, **more: wrapper(real, *args, **more))


def starts_without_a_sync(patch):
    wrap(
        patch, Journal, "write", lambda real, journal, work, durable=True, **more: real(journal, work, False)
    )


def requeues_after_a_crash(patch):
    def requeue(tx, rules, machine_id, detail):
        for call in tx.running_on(machine_id):
            tx.save(call._replace(state="queued", reason=None))

    patch.setattr(transitions, "lose_running", requeue)


def sends_again_after_a_cut(patch):
    async def twice(real, *args):
        try:
            return await real(*args)
        except sending.Lost:
            return await real(*args)

    wrap(patch, sending.Sender, "converse", twice)


def never_joins(patch):
    patch.setattr(Intake, "_repeated", lambda *_: None)


def closes_after_sending(patch):
    patch.setitem(calls.TABLE, ("running", "cancel"), "cancelled")
    patch.setattr(transitions, "UNSENT", (*calls.UNSENT, "running"))


def starts_on_old_facts(patch):
    def forget_the_agent(real, store, rules, call, *changed):
        call, verdict = real(store, rules, call, *changed)
        is_the_start = bool(changed)
        return call, transitions.Verdict(
            "pass"
        ) if is_the_start and verdict.refusal in AGENTS_RULES else verdict

    wrap(patch, transitions, "_judged", forget_the_agent)


def never_holds(patch):
    wrap(patch, transitions, "decide", lambda real, facts: real(facts._replace(confirm=False)))


def approves_for_any_server(patch):
    patch.setattr(transitions, "_what_changed", lambda *_: None)


def approves_any_card(patch):
    wrap(patch, transitions, "answer", lambda real, tx, id, made: real(tx, id, made._replace(version=None)))


def clearing_unlocks(patch):
    patch.setattr("ecluse.journal.transaction.OPEN", f"(state IN {calls.UNFINISHED})")
    patch.setattr(Records, "locked", lambda records: any(not call.cleared for call in records.blocking()))


def frees_the_turn_before_the_lock(patch):
    async def time_out(real, mutation, why):
        mutation.turn.release()
        await anyio.sleep(0.01)
        await real(mutation, why)

    wrap(patch, Mutation, "_record_silence", time_out)


def trusts_a_name(patch):
    def decide(real, policy, tool, known, hint):
        return real(policy, tool, known, hint or tool.startswith("get_"))

    wrap(patch, classify, "_decide", decide)


def probes_with_anything(patch):
    patch.setattr(sending, "_objection", lambda *_: None)


def leaves_a_commit_in_doubt(patch):
    patch.setattr(transitions, "undo_unconfirmed", lambda *_: None)


def inspects_without_a_read(patch):
    patch.setattr(inspections, "has_read", lambda *_: True)


def inspects_without_the_right(patch):
    patch.setattr(inspections, "decide", lambda facts: transitions.Verdict("pass"))


def rewrites_with_a_late_answer(patch):
    patch.setattr(
        transitions, "_add_late_answer", lambda tx, call, _: tx.save(call._replace(state="succeeded"))
    )


@pytest.mark.parametrize(
    ("remove_a_guard", "breach", "steps"),
    [
        (starts_without_a_sync, "promise 1", "let_go"),
        (requeues_after_a_crash, "promise [23]", "crash come_back"),
        (sends_again_after_a_cut, "promise [23]", "let_go"),
        (never_joins, "promise 2", "hang_up come_back let_go"),
        (closes_after_sending, "promise 3", "decide"),
        (starts_on_old_facts, "promise 4", "race let_go"),
        (never_holds, "promise 5", "let_go"),
        (approves_for_any_server, "promise 5", "decide reload let_go"),
        (approves_any_card, "promise 5", "decide reload let_go"),
        (clearing_unlocks, "promise 6", "clear time_passes"),
        (frees_the_turn_before_the_lock, "promise 6", "time_passes inspect"),
        (trusts_a_name, "promise 7", "let_go"),
        (probes_with_anything, "promise 7", "let_go"),
        (leaves_a_commit_in_doubt, "calls are stuck", "let_go"),
        (inspects_without_a_read, "promise 8", "inspect time_passes"),
        (inspects_without_the_right, "promise 8", "inspect time_passes let_go"),
        (rewrites_with_a_late_answer, "promise 9", "time_passes let_go"),
    ],
)
def test_the_machine_notices_a_missing_guard(monkeypatch, remove_a_guard, breach, steps):
    """Only the steps that bear on the guard are drawn, which finds its absence sooner."""
    remove_a_guard(monkeypatch)
    with pytest.raises(AssertionError, match=f"^{breach}"):
        for seed in range(MOST_TO_NOTICE):
            History(seed, steps.split()).run()
