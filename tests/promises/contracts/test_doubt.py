"""Where a call may have happened and no lock follows, its identical repeat is not sent blindly."""

import pytest

from support.harness import NOTE, SILENT, tool, until

ERROR = {"is_error": True, "text": "Try again later."}
READ_FIRST = ("refused", "read_required")


def editor(project, tools=None, rules=None, **rule):
    project.stub("editor", tools, timeout_seconds=0.4)
    settings = project.config["connections"]["editor"]
    settings["tools"] = {"build": {"locks": False, **rule}}
    if rules:
        (project.root / "rules.toml").write_text(rules)
        settings["rules"] = "rules.toml"
    return project.serve(), project.agent()


def test_the_repeat_of_an_unknown_call_needs_one_of_its_reads_also_after_a_restart(project):
    tools = [tool("look", True), tool("weather", True), tool("build")]
    _, ada = editor(project, tools, '[[tools]]\nnames = ["build"]\ninspect_with = ["look"]')
    lost = ada.call("editor_build", do=SILENT)
    ada.call("editor_weather")
    refused = ada.call("editor_build", do=SILENT)
    assert refused.verdict == READ_FIRST and lost.id in refused.text and "editor_look" in refused.text
    assert ada.call("editor_build", what="another").state == "succeeded"
    project.restart()
    ada = project.agent()
    project.agent("bob").call("editor_look")
    assert ada.call("editor_build", do=SILENT).verdict == READ_FIRST
    assert len(project.ran("editor")) == 2
    ada.call("editor_look")
    assert ada.call("editor_build", do=SILENT).state == "unknown"
    assert ada.call("editor_build", do=SILENT).verdict == READ_FIRST
    assert len(project.ran("editor")) == 3


def test_the_repeat_gets_the_late_answer_however_late(project):
    project.config["limits"] = {"repeat_seconds": 0.01}
    operator, ada = editor(project)
    script, let_go = project.latch()
    script["text"] = "pier built"
    lost = ada.call("editor_build", do=script)
    let_go()
    until(lambda: operator("calls.get", id=lost.id)["has_late_answer"], "the late answer")
    project.restart()
    ada = project.agent()
    repeat = ada.call("editor_build", do=script)
    assert repeat.id == lost.id and "pier built" in repeat.text and len(project.ran("editor")) == 1
    assert ada.call("editor_build", do=script).state == "succeeded"


def test_an_agent_with_no_read_has_its_repeat_held(project):
    operator, ada = editor(project, [tool("build")])
    lost = ada.call("editor_build", do=SILENT)
    repeat = ada.start("editor_build", do=SILENT)
    held = operator.held()
    assert (held["hold"], held["twin"], len(project.ran("editor"))) == ("duplicate", lost.id, 1)
    operator("calls.approve", id=held["id"])
    assert repeat.result().state == "unknown" and len(project.ran("editor")) == 2


@pytest.mark.parametrize("do", [SILENT, ERROR], ids=["lost", "error"])
def test_a_purchase_in_doubt_is_held_for_any_agent_and_one_approval_buys_once(project, do):
    operator, ada = editor(project, paid=True)
    ada.call("editor_build", do=do)
    bob = project.agent("bob")
    bob.call("editor_look")
    repeat = bob.start("editor_build", do=do)
    held = operator.held()
    assert held["hold"] == "duplicate" and len(project.ran("editor")) == 1
    operator("calls.approve", id=held["id"])
    repeat.result()
    bob.start("editor_build", do=do)
    assert operator.held()["twin"] == held["id"] and len(project.ran("editor")) == 2


def test_an_approval_given_before_the_doubt_does_not_cover_it(project):
    project.stub("shop", confirm=True, max_concurrent=1)
    project.config["connections"]["shop"]["tools"] = {"build": {"paid": True}}
    operator, (script, let_go) = project.serve(), project.latch()
    first = project.agent("ada").start("shop_build", do=script | ERROR)
    operator("calls.approve", id=operator.held()["id"])
    project.arrived("shop")
    project.agent("bob").start("shop_build", do=script | ERROR)
    operator("calls.approve", id=operator.held()["id"])
    let_go()
    assert operator.held()["twin"] == first.result().id and len(project.ran("shop")) == 1


def test_an_error_known_to_come_before_the_purchase_leaves_no_doubt(project):
    _, ada = editor(project, rules='[[replies]]\nmeans = "not_bought"\nstarts = ["Try again"]', paid=True)
    assert [ada.call("editor_build", do=ERROR).verdict for _ in range(2)] == 2 * [("failed", "tool_error")]


def test_an_operators_finding_settles_a_purchase_in_doubt(project):
    operator, ada = editor(project, paid=True)
    lost = ada.call("editor_build", do=SILENT)
    operator("calls.inspect", id=lost.id, note=NOTE, outcome="not_applied")
    assert ada.call("editor_build", do=SILENT).id != lost.id and len(project.ran("editor")) == 2


def test_what_is_never_held_needs_a_read_instead(project):
    project.stub("art", kind="images")
    project.config["connections"]["art"]["tools"] = {"build": {"paid": True}}
    project.serve()
    ada = project.agent()
    ada.call("art_build", do=ERROR)
    assert ada.call("art_build", do=ERROR).verdict == READ_FIRST
    ada.call("art_look")
    assert ada.call("art_build", do=ERROR).state == "failed" and len(project.ran("art")) == 2


def test_a_paid_answer_is_replayed_with_its_date_after_a_restart_and_any_number_of_reads(project):
    project.config["limits"] = {"repeat_seconds": 0.01, "payload_bytes": 300_000}
    project.stub("shop")
    project.config["connections"]["shop"]["tools"] = {"build": {"paid": True}}
    operator, (script, let_go) = project.serve(), project.latch()
    script |= {"text": "job-1 " * 20_000}
    request = project.agent().start("shop_build", do=script)
    project.arrived("shop")
    request.hang_up()
    let_go()
    operator.calls("succeeded")
    operator, ada = project.restart(), project.agent()
    first, *_ = [ada.call("shop_look", do={"image_bytes": 100_000}) for _ in range(8)]
    until(lambda: operator("calls.get", id=first.id)["payload_missing"], "the trimming")
    replay = ada.call("shop_build", do=script)
    assert "job-1" in replay.text and " UTC" in replay.text and "bought now" in replay.text
    assert not replay.get("isError") and len(project.ran("shop")) == 1
