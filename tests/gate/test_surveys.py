"""When the gate takes a survey, and what a call then shows."""

import time

import pytest

from support.harness import NOTE, OperatorError, until

NOTHING = {"added": 0, "removed": 0, "changed": 0}


def test_a_call_shows_what_it_did_and_the_answer_gains_one_last_text(stored_shop):
    shop = stored_shop
    shop.put("Pier", "Crate", "Crate", "Bouée\0")
    operator, ada = shop.serve()
    began = time.time()
    answer = ada.call("shop_edit", add=["Boat"], remove=["Crate", "Bouée\0"], move=["Pier"])

    server_said, seen = answer["content"]
    assert server_said == {"type": "text", "text": "done"}
    assert (answer["structuredContent"], answer["isError"]) == ({"ok": True, "ecluse": seen["text"]}, False)
    assert seen["text"].startswith("Écluse saw 3 items removed: Crate, Crate, Bouée")
    assert seen["text"].endswith("1 item added: Boat; 1 item changed: Pier.") and "\0" not in seen["text"]

    brief = {"verdict": "changed", "counts": {"added": 1, "removed": 3, "changed": 1}}
    names = {"added": ["Boat"], "removed": ["Crate", "Crate", "Bouée\0"], "changed": ["Pier"]}
    evidence = shop.evidence(answer.id)
    assert evidence.items() >= (brief | names | {"credits": None, "shared": False}).items()
    assert began < evidence["at"] < time.time()

    # Lists and events carry the verdict and counts. Surveys are in neither.
    (listed,) = operator("calls.list")["calls"]
    assert listed["evidence"].items() >= brief.items()
    operator.event(lambda event: event.get("call", {}).get("evidence") == listed["evidence"])
    assert {event["call"]["id"] for event in operator.events if "call" in event} == {answer.id}
    assert shop.project.ran("shop", "things")[0]["arguments"] == {"limit": 5000}

    shop.project.kill()
    shop.serve_again()
    assert shop.evidence(answer.id) == evidence


def test_without_the_setting_or_a_survey_for_it_a_call_has_no_evidence(shop):
    operator, ada = shop.serve(evidence=False)
    answers = [ada.call("shop_edit", add=["Boat"]), ada.call("shop_order", cost=5)]
    shop.project.config["connections"]["shop"]["evidence"] = True
    shop.project.save()
    operator("config.reload")
    answers += [ada.call("shop_tidy", remove=["Boat"]), ada.call("shop_weather")]

    assert shop.heard() == ["edit", "order", "tidy", "weather"]
    assert [(len(each["content"]), shop.evidence(each.id)) for each in answers] == [(1, None)] * 4


def test_a_look_runs_only_if_its_tool_is_classified_as_a_read(shop):
    shop.rules["surveys"][1]["tool"] = shop.rules["balances"][0]["tool"] = "tidy"
    operator, ada = shop.serve()
    lost = shop.lose("order", add=["statue"], cost=5)
    ada.call("shop_jobs", type="model")
    refusal = shop.find(lost, "not_applied")

    assert "tidy" not in shop.heard()
    line = 'add effect = "read" under [connections.shop.tools.tidy]'
    assert line in shop.evidence(lost, "inconclusive")["problem"]
    assert line in operator("connections.get", connection="shop")["unusable_looks"][0]["advice"]
    assert refusal.verdict == ("refused", "operator_required") and line in refusal.text


def test_the_first_survey_is_taken_after_approval_in_the_calls_turn_and_afresh(shop):
    operator, ada = shop.serve(max_concurrent=1, tools={"edit": {"confirm": True}})
    request = ada.start("shop_edit", add=["Boat"])
    held = operator.held()
    latch, release = shop.latch()
    ahead = ada.start("shop_tidy", add=["Lamp"], after=latch)
    shop.project.arrived("shop", name="tidy")
    operator("calls.approve", id=held["id"])
    operator.calls("queued")
    release()

    assert ahead.result().state == "succeeded"
    first = shop.evidence(request.result().id)
    assert shop.heard() == ["tidy", "things", "edit", "things"]
    assert (first["added"], first["shared"]) == (["Boat"], False)

    shop.put("A creator's own")
    request = ada.start("shop_edit")
    operator("calls.approve", id=operator.held()["id"])
    assert request.result()["content"][-1]["text"].startswith("Écluse saw no change. It misses")
    assert shop.evidence(request.result().id, "unchanged")["counts"] == NOTHING


def test_the_rules_are_checked_after_the_first_survey(shop):
    operator, ada = shop.serve()
    came, release = shop.hold("things", 1)
    request = ada.start("shop_edit", add=["Boat"])
    came()
    operator("agents.set_mode", agent="ada", mode="plan")
    release()

    assert request.result().verdict == ("refused", "mode")
    assert ada.call("shop_weather").state == "succeeded" and shop.heard() == ["things", "weather"]
    assert shop.evidence(request.result().id) is None


def test_the_first_survey_is_on_disk_before_the_mutation_leaves_whatever_the_payload_cap(stored_shop):
    shop = stored_shop
    shop.put(*(f"Rock {number}" for number in range(4000)))  # More than a journal's row usually holds.
    _, ada = shop.serve({"payload_bytes": 1000})
    ada.start("shop_edit", add=["Boat"], remove=["Rock 3999"], until=shop.latch()[0])
    shop.has("Boat")
    shop.project.kill()

    operator, ada = shop.serve_again()
    (lost,) = operator.calls("unknown")
    evidence = shop.evidence(lost["id"], "changed")
    assert (evidence["added"], evidence["removed"]) == (["Boat"], ["Rock 3999"])
    assert operator.locked()

    # Large answers come and go while the call is open, and its survey is still there to compare with.
    assert ada.call("shop_things").state == "succeeded"
    assert operator("calls.survey", id=lost["id"])["evidence"]["counts"] == evidence["counts"]
    shop.put()
    assert operator("calls.survey", id=lost["id"])["evidence"]["counts"] == NOTHING | {
        "added": 1,
        "removed": 4001,
    }


def test_the_second_survey_follows_a_failure_whose_outcome_is_recorded_first(shop):
    operator, ada = shop.serve()
    came, release = shop.hold("things", 2)
    request = ada.start("shop_edit", remove=["Pier"], fail=True)
    came()
    (failed,) = operator.calls("failed")
    assert failed["evidence"]["verdict"] == "pending" and not request.answer.done()
    release()

    assert request.result().verdict == ("failed", "tool_error") and request.result()["isError"]
    assert request.result()["content"][-1]["text"] == "Écluse saw 1 item removed: Pier."


def test_a_crash_between_the_outcome_and_the_second_survey_leaves_it_inconclusive(stored_shop):
    shop = stored_shop
    _, ada = shop.serve()
    came, _ = shop.hold("things", 2)
    ada.start("shop_edit", add=["Boat"])
    came()
    shop.project.kill()
    shop.put("A creator's own")

    operator, ada = shop.serve_again()
    repeat = ada.call("shop_edit", add=["Boat"])
    assert repeat.state == "succeeded" and not operator.locked()
    assert shop.evidence(repeat.id, "inconclusive")["counts"] == NOTHING
    assert shop.heard() == ["things", "edit", "things"]


def test_an_unknown_result_is_surveyed_once_the_server_answers_and_again_on_request(shop):
    operator, ada = shop.serve()
    done = ada.call("shop_edit", add=["Lamp"])
    shop.spoil("things", 2, fail=True)
    lost = shop.lose("edit", add=["Boat"])
    first = shop.evidence(lost, "changed")
    assert first["added"] == ["Boat"]

    shop.put("Pier", "Crate", "Lamp", "Boat", "Oar")
    again = operator("calls.survey", id=lost)["evidence"]
    assert again["added"] == ["Boat", "Oar"] and again["at"] > first["at"]

    shop.spoil("things", fail=True)
    assert operator("calls.survey", id=lost)["evidence"] == again, "a failed look undid what was seen"

    # Other calls are never surveyed again.
    heard = shop.heard()
    with pytest.raises(OperatorError, match="cannot be surveyed again"):
        operator("calls.survey", id=done.id)
    assert shop.heard() == heard and shop.evidence(done.id)["added"] == ["Lamp"]


def test_a_late_answer_is_followed_by_a_survey(shop):
    operator, ada = shop.serve(tools={"edit": {"timeout_seconds": 0.2}})
    latch, release = shop.latch()
    lost = ada.call("shop_edit", add=["Boat"], after=latch)
    shop.evidence(lost.id, "unchanged")
    assert operator.locked(), "evidence lifted the lock"
    release()

    assert shop.evidence(lost.id, "changed")["added"] == ["Boat"]
    assert operator("calls.get", id=lost.id)["state"] == "unknown" and operator.locked()


def test_a_slow_old_survey_does_not_hide_what_a_newer_one_saw(shop):
    operator, ada = shop.serve(tools={"edit": {"timeout_seconds": 0.2}})
    lost = ada.call("shop_edit", after=shop.latch()[0]).id
    shop.evidence(lost, "unchanged")
    came, release = shop.hold("things", 1)
    ada.call("shop_weather")
    slow = shop.project.operator()
    slow.socket.send(f'{{"jsonrpc":"2.0","id":"old","method":"calls.survey","params":{{"id":"{lost}"}}}}')
    came()
    shop.put("Pier", "Crate", "Boat")
    assert operator("calls.survey", id=lost)["evidence"]["verdict"] == "changed"
    release()

    until(lambda: '"old"' in slow.socket.recv(40), "the old survey's end")
    assert shop.evidence(lost)["added"] == ["Boat"]


def test_a_survey_that_is_due_is_given_up_once_the_call_is_inspected(shop):
    operator, ada = shop.serve(tools={"edit": {"timeout_seconds": 0.2}})
    came, _ = shop.hold("things", 2)
    lost = ada.call("shop_edit", after=shop.latch()[0]).id
    came()
    operator("calls.inspect", id=lost, note=NOTE)
    assert shop.evidence(lost)["verdict"] == "inconclusive"


def test_a_survey_that_fails_is_partial_or_is_silent_stops_nothing(shop):
    operator, ada = shop.serve({"survey_seconds": 1})
    spoilers = [{"fail": True}, {"truncated": True}, {"until": shop.latch()[0]}]
    for count, (how, ahead) in enumerate(((how, ahead) for how in spoilers for ahead in (1, 2)), start=1):
        shop.spoil("things", ahead, **how)
        answer = ada.call("shop_edit", remove=["Pier"], add=[f"Boat {count}"])

        assert answer.state == "succeeded" and not answer["isError"] and not operator.locked()
        assert answer["content"][-1]["text"] == "Écluse could not see what changed."
        evidence = shop.evidence(answer.id)
        assert (evidence["verdict"], evidence["counts"]) == ("inconclusive", NOTHING)
        assert ("survey_seconds" if "until" in how else "whole list") in evidence["problem"]
        assert shop.heard().count("edit") == count


@pytest.mark.parametrize("ahead", [1, 2], ids=["before", "after"])
def test_where_calls_must_not_overlap_a_slow_survey_keeps_the_turn(shop, ahead):
    shop.rules["overlap"] = False
    operator, ada = shop.serve({"survey_seconds": 1})
    came, release = shop.hold("things", ahead)
    request = ada.start("shop_edit", add=["Boat"])
    came()
    heard = shop.heard()
    behind = ada.start("shop_weather")
    if ahead == 2:
        assert request.result().state == "succeeded", "the answer waits for survey_seconds only"
    else:
        time.sleep(1.3)  # No event marks the moment when the survey is given up.
    operator.event(lambda event: event.get("call", {}).get("tool") == "shop_weather")
    assert not behind.answer.done()
    assert shop.heard() == heard
    release()

    assert behind.result().state == request.result().state == "succeeded"
    assert shop.evidence(request.result().id)["verdict"] == "inconclusive"


def test_where_calls_must_not_overlap_a_silent_survey_frees_the_turn_at_its_timeout(shop):
    shop.rules["overlap"] = False
    _, ada = shop.serve({"survey_seconds": 0.1}, tools={"things": {"timeout_seconds": 0.4}})
    shop.hold("things", 1)
    assert ada.call("shop_edit", add=["Boat"]).state == "succeeded"
    assert shop.heard() == ["things", "edit"]


def test_evidence_is_shared_if_another_mutation_ran_between_its_surveys(stored_shop):
    shop = stored_shop
    shop.project.stub("editor")
    _, ada = shop.serve()

    def edit_while(name, other_tool, **arguments):
        latch, release = shop.latch()
        request = ada.start("shop_edit", add=[name], until=latch)
        shop.has(name)
        assert ada.call(other_tool, **arguments).state == "succeeded"
        release()
        return request.result()

    assert not shop.evidence(edit_while("Boat", "shop_weather").id)["shared"]
    assert not shop.evidence(edit_while("Oar", "editor_build").id)["shared"]
    answer = edit_while("Net", "shop_tidy", add=["Lamp"])
    assert shop.evidence(answer.id).items() >= {"shared": True, "added": ["Net", "Lamp"]}.items()
    assert answer.text.endswith("Another change ran meanwhile.")


def test_a_paid_call_shows_its_new_jobs_and_how_far_the_balance_fell(shop):
    _, ada = shop.serve()
    ada.call("shop_order", add=["a", "b", "c"], cost=30)
    answer = ada.call("shop_order", add=["d", "e"], cost=12.5)  # These push two others off the page.
    evidence = shop.evidence(answer.id)
    assert (evidence["counts"], evidence["credits"]) == (NOTHING | {"added": 2}, 12.5)
    assert answer["content"][-1]["text"] == "Écluse saw 2 jobs added: d, e; 12.5 credits spent."

    shop.spoil("jobs", fail=True)
    assert shop.evidence(ada.call("shop_order", cost=1).id, "changed")["credits"] == 1
    assert shop.evidence(ada.call("shop_order", cost=0).id, "inconclusive")["credits"] == 0

    balances = shop.heard().count("balance")
    assert shop.evidence(ada.call("shop_edit", cost=1).id, "unchanged")["credits"] is None
    assert shop.heard().count("balance") == balances, "the balance is for paid calls"


def test_the_summary_counts_mutations_and_overlapping_paid_calls_once(stored_shop):
    shop = stored_shop
    operator, ada = shop.serve()
    bob = shop.project.agent("bob")
    ada.call("shop_edit", add=["Before the period"])
    since = time.time()
    latch, release = shop.latch()
    slow = ada.start("shop_order", add=["statue"], cost=20, until=latch)
    shop.has("statue")
    bob.call("shop_order", add=["fountain"], cost=5)
    release()
    assert shop.evidence(slow.result().id)["credits"] == 25
    ada.call("shop_weather")
    ada.call("shop_edit", remove=["Pier"], move=["Crate"], fail=True)
    middle = time.time()
    shop.evidence(shop.lose("order", add=["bench"], cost=7), "changed")
    assert ada.call("shop_tidy").state == "refused"

    def summary(**period):
        found = operator("activity.summary", **period)
        numbers = [found[key] for key in ("changes", "failed", "refused", "unknown")]
        return numbers, found["counts"], found["credits"]

    assert summary(since=since) == ([2, 1, 1, 1], {"added": 3, "removed": 1, "changed": 1}, {"shop": 32})
    assert summary(since=since, until=middle)[::2] == ([2, 1, 0, 0], {"shop": 25})
    assert summary(since=since, agent="bob") == ([1, 0, 0, 0], NOTHING | {"added": 1}, {"shop": 5})
    assert summary(since=time.time()) == ([0, 0, 0, 0], NOTHING, {})
