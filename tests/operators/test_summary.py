"""The summary of a period, and the search for what a call was seen to do."""

import time

from support.harness import NOTE, until


def summary(operator, *fields, **period):
    found = operator("activity.summary", **{"since": 0} | period)
    return [found[field] for field in fields]


def test_parallel_calls_share_their_cost_between_agents_and_between_periods(shop):
    operator, ada = shop.serve()
    latch, release = shop.latch()
    slow = ada.start("shop_order", add=["statue"], cost=20, until=latch)
    shop.has("statue")
    middle = time.time()
    shop.project.agent("bob").call("shop_order", add=["fountain"], cost=5)
    release()
    assert shop.evidence(slow.result().id)["headline"].startswith("Together with other calls")

    def spent(**part):
        credits, counts, estimated = summary(operator, "credits", "counts", "estimated", **part)
        return credits["shop"], counts["added"], estimated

    assert spent() == (25, 2, False)
    assert spent(agent="ada") == spent(until=middle) == (20, 1, True)
    assert spent(agent="bob") == spent(since=middle) == (5, 1, True)


def test_a_call_that_a_crash_cut_stays_where_it_was_sent_and_its_finding_counts(shop):
    _, ada = shop.serve()
    ada.start("shop_edit", add=["Île aux Mouettes"], until=shop.latch()[0])
    shop.has("Île aux Mouettes")
    shop.project.kill()
    restart = time.time()
    operator, _ = shop.serve_again()
    outcomes = ("changes", "unknown", "inspected")
    assert summary(operator, *outcomes, until=restart) == [0, 1, 0]
    assert summary(operator, *outcomes, since=restart) == [0, 0, 0]

    (lost,) = operator.calls("unknown")
    operator("calls.inspect", id=lost["id"], outcome="applied", note=NOTE)
    operator("calls.inspect", id=shop.lose("edit"), outcome="not_applied", note=NOTE)
    assert summary(operator, *outcomes) == [1, 0, 1]


def test_restores_are_counted_apart(project):
    project.config["connections"]["files"] = {"kind": "files"}
    operator = project.serve()
    written = project.agent().call("fs_write", path="quay.verse", content="one").id
    (project.root / "quay.verse").write_text("by hand")
    assert operator("calls.restore", id=written)["state"] == "refused"
    assert operator("calls.restore", id=written, force=True)["state"] == "succeeded"
    assert summary(operator, "changes", "refused", "restores", "failed_restores") == [1, 0, 1, 1]


def test_a_call_is_found_by_a_name_that_only_its_evidence_has(shop):
    operator, ada = shop.serve()
    latch, release = shop.latch()
    request = ada.start("shop_edit", add=["Boat"], until=latch)
    shop.has("Boat")
    shop.put("Phare de l’Île")
    release()
    call_id = request.result().id
    until(lambda: operator("calls.list", search="l'ile phare")["calls"], "the search")
    assert [call["id"] for call in operator("calls.list", search="l'ile phare")["calls"]] == [call_id]
