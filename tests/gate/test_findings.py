"""An agent's finding is checked against what the gate knows. An operator's is not."""

import sqlite3
from contextlib import closing

import pytest

from support.harness import NOTE, until

RECORDED = ("succeeded", None)
READ_REQUIRED = ("refused", "read_required")
DISAGREES = ("refused", "evidence_disagrees")
OPERATOR_REQUIRED = ("refused", "operator_required")
QUICK_TO_TIME_OUT = {"edit": {"timeout_seconds": 0.2}}


def late_answer(shop, call_id):
    return until(lambda: shop.operator("calls.get", id=call_id)["late_answer"], "the late answer")


@pytest.mark.parametrize("evidence", [True, False])
def test_a_finding_needs_a_named_read_with_its_arguments_and_a_survey_is_none(shop, evidence):
    operator, ada = shop.serve(evidence=evidence)
    ada.call("shop_jobs", type="model")  # Too early to tell.
    lost = shop.lose("order", add=["statue"], cost=5)
    if evidence:
        shop.evidence(lost, "changed")
    ada.call("shop_balance")
    ada.call("shop_jobs")
    ada.call("shop_jobs", type="image")
    shop.project.agent("bob").call("shop_jobs", type="model")
    shop.spoil("jobs", 1, fail=True)
    assert ada.call("shop_jobs", type="model").state == "failed"

    refusal = shop.find(lost, "applied")
    assert refusal.verdict == READ_REQUIRED and 'shop_jobs with type="model"' in refusal.text
    assert operator.locked()
    ada.call("shop_jobs", type="model")
    assert shop.find(lost, "applied").verdict == RECORDED and not operator.locked()

    # Where the server has none of the reads that are named, any read counts.
    assert shop.find(shop.lose("tidy"), "partial").verdict == RECORDED


def test_not_applied_is_refused_if_a_fresh_survey_sees_a_change(shop):
    operator, ada = shop.serve()
    lost = shop.lose("edit")
    shop.evidence(lost, "unchanged")
    ada.call("shop_things")
    shop.put("Pier", "Crate", "Boat")  # The editor acts late.

    refusal = shop.find(lost, "not_applied")
    assert refusal.verdict == DISAGREES and "1 item added: Boat" in refusal.text
    assert operator.locked() and operator("calls.get", id=lost)["inspection"] is None
    shop.spoil("things", 1, fail=True)
    assert shop.find(lost, "not_applied").verdict == DISAGREES, "a failed look undid what was seen"
    assert shop.find(lost, "partial").verdict == RECORDED and not operator.locked()


def test_not_applied_stands_if_the_survey_is_unchanged_inconclusive_or_shared(shop):
    operator, ada = shop.serve()
    lost = shop.lose("edit", move=["Nothing"])
    ada.call("shop_things")
    assert shop.find(lost, "not_applied").verdict == RECORDED

    shop.spoil("things", 1, fail=True)
    lost = shop.lose("edit", add=["Boat"])
    ada.call("shop_things")
    assert shop.find(lost, "not_applied").verdict == RECORDED
    assert shop.evidence(lost)["verdict"] == "inconclusive"

    latch, release = shop.latch()
    edits = shop.heard().count("edit")
    request = ada.start("shop_edit", after=latch, die=True)
    shop.project.arrived("shop", edits + 1, "edit")
    ada.call("shop_tidy", add=["Lamp"])
    release()
    assert shop.evidence(request.result().id, "changed")["shared"]
    ada.call("shop_things")
    assert shop.find(request.result().id, "not_applied").verdict == RECORDED and not operator.locked()


@pytest.mark.parametrize("evidence", [True, False])
def test_not_applied_is_refused_after_a_late_success_and_not_after_a_late_error(shop, evidence):
    _, ada = shop.serve(evidence=evidence, tools=QUICK_TO_TIME_OUT)
    for fail, verdict in ((True, RECORDED), (False, DISAGREES)):
        latch, release = shop.latch()
        lost = ada.call("shop_edit", until=latch, fail=fail).id
        release()
        late_answer(shop, lost)
        ada.call("shop_things")
        answer = shop.find(lost, "not_applied")
        assert answer.verdict == verdict
    assert "answered late, with a success" in answer.text


def test_not_applied_for_a_surveyed_paid_call_needs_a_fresh_unchanged(shop):
    operator, ada = shop.serve()
    lost = shop.lose("order")
    shop.evidence(lost, "unchanged")
    ada.call("shop_jobs", type="model")
    shop.spoil("jobs", 1, fail=True)
    assert shop.find(lost, "not_applied").verdict == OPERATOR_REQUIRED and operator.locked()
    assert shop.find(lost, "not_applied").verdict == RECORDED

    # A fall in the balance is a change, with no job in sight.
    lost = shop.lose("order", cost=20)
    ada.call("shop_jobs", type="model")
    refusal = shop.find(lost, "not_applied")
    assert refusal.verdict == DISAGREES and "20 credits" in refusal.text

    # An operator's finding is never checked.
    operator("calls.inspect", id=lost, outcome="not_applied", note=NOTE)
    assert not operator.locked()

    # What a shared survey saw may be another call's, and may be this one's.
    latch, release = shop.latch()
    request = ada.start("shop_order", after=latch, die=True)
    shop.project.arrived("shop", 3, "order")
    ada.call("shop_order", add=["fountain"], cost=5)
    release()
    assert shop.evidence(request.result().id, "changed")["shared"]
    ada.call("shop_jobs", type="model")
    assert shop.find(request.result().id, "not_applied").verdict == OPERATOR_REQUIRED


def test_not_applied_is_for_an_operator_to_say_of_a_paid_call_that_is_not_surveyed(shop):
    del shop.rules["surveys"]
    _, ada = shop.serve()
    lost = shop.lose("order")
    ada.call("shop_jobs", type="model")
    assert shop.find(lost, "not_applied").verdict == ("refused", "operator_required")
    assert shop.evidence(lost).items() >= {"verdict": "inconclusive", "credits": 0}.items()


@pytest.mark.parametrize("restart", [False, True])
def test_a_late_success_after_not_applied_alerts_and_answers_the_first_identical_call(shop, api, restart):
    shop.project.config["operations"] = {"webhook_url": api.url}
    operator, ada = shop.serve(tools=QUICK_TO_TIME_OUT)
    latch, release = shop.latch()
    lost = ada.call("shop_edit", add=["Boat"], after=latch).id
    ada.call("shop_things")
    assert shop.find(lost, "not_applied").verdict == RECORDED
    until(lambda: api.count(lost) == 1, "the unknown result's alert")
    release()

    until(lambda: api.count(lost) == 2, "the late success's alert")
    until(
        lambda: (shop.evidence(lost)["later"] or {}).get("added") == ["Boat"], "the look beside its evidence"
    )
    if restart:
        shop.project.kill()
        operator, ada = shop.serve_again()
    first = ada.call("shop_edit", add=["Boat"], after=latch)
    assert first.id == lost and first["isError"] and first["_meta"]["ecluse/call"]["replayed"]
    assert "Nothing was sent now" in first["content"][0]["text"]
    assert {"type": "text", "text": "done"} in first["content"]
    assert shop.heard().count("edit") == 1 and not operator.locked()

    assert ada.call("shop_edit", add=["Boat"], after=latch).id != lost
    shop.project.arrived("shop", 2, "edit")


def test_credits_seen_spent_stay_so_when_the_balance_is_unread_or_topped_up(shop):
    operator, ada = shop.serve()
    ada.call("shop_order", cost=30)
    lost = shop.lose("order", cost=20)
    shop.evidence(lost, "changed")
    ada.call("shop_jobs", type="model")
    shop.put()  # A top-up.
    assert shop.find(lost, "not_applied").verdict == DISAGREES
    shop.spoil("balance", fail=True)
    refusal = shop.find(lost, "not_applied")
    assert refusal.verdict == DISAGREES and "20 credits" in refusal.text and operator.locked()


def test_evidence_does_not_become_shared_by_growing_old(shop):
    shop.serve()
    lost = shop.lose("edit", add=["Boat"])
    shop.evidence(lost, "changed")
    shop.project.kill()
    with closing(sqlite3.connect(shop.project.state.journal)) as journal, journal:
        journal.execute("DELETE FROM events")  # As a night of an agent's reads does.
    operator, ada = shop.serve_again()
    ada.call("shop_things")
    assert shop.find(lost, "not_applied").verdict == DISAGREES and operator.locked()
