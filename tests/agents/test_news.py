"""What the gateway has to say reaches the model, once, and only while it is true."""

import sqlite3
from contextlib import closing

import jsonschema
import pytest

from support.harness import NOTE, tool, until

STRICT = {"type": "object", "properties": {"count": {"type": "integer"}}, "additionalProperties": False}
COUNTED = {"result": {"content": [{"type": "text", "text": "2"}], "structuredContent": {"count": 2}}}


def with_files(project, schema=STRICT):
    project.stub("editor", [tool("look", True, outputSchema=schema), tool("build")], confirm=True)
    project.config["connections"]["files"] = {"kind": "files"}
    return project.serve(), project.agent()


def heard(agent):
    """What a client that shows `structuredContent` alone gives its model, if its schema allows."""
    data = agent.call("editor_look", do=COUNTED)["structuredContent"]
    listed = next(
        each for each in agent.send("tools/list", {}).result()["tools"] if each["name"] == "editor_look"
    )
    jsonschema.validate(data, listed.get("outputSchema", {}))
    return data.get("ecluse", "")


@pytest.mark.parametrize("schema", [STRICT, {"type": "object", "allOf": [STRICT]}])
def test_a_restore_is_told_once_in_structured_content(project, schema):
    operator, ada = with_files(project, schema)
    operator("calls.restore", id=ada.call("fs_write", path="door.verse", content="x").id)
    assert heard(project.agent("bob")) == ""
    assert "door.verse" in heard(ada) and heard(ada) == ""


def test_a_restore_that_was_undone_is_not_told_but_that_of_another_file_is(project):
    operator, ada = with_files(project)
    door, gate = (ada.call("fs_write", path=path, content="x").id for path in ("door.verse", "gate.verse"))
    first = operator("calls.restore", id=door)
    operator("calls.restore", id=gate)
    operator("calls.restore", id=first["id"])
    words = heard(ada)
    assert "door.verse is back" in words and "door.verse is removed" not in words and "gate.verse" in words


@pytest.mark.parametrize("method", ["calls.close", "calls.refuse"])
def test_a_note_outlasts_a_cut_request_and_a_restart(project, method):
    operator, ada = with_files(project)
    ada.start("editor_build")
    held = operator.held()
    operator = project.restart()
    operator(method, id=held["id"], note="Only the small crate.")
    operator("agents.resume")
    project.restart()
    ada = project.agent()
    assert "Only the small crate." in heard(ada) and heard(ada) == ""


def test_a_note_that_was_delivered_is_not_told_again(project):
    operator, ada = with_files(project)
    request = ada.start("editor_build")
    operator("calls.close", id=operator.held()["id"], note="Only the small crate.")
    assert request.result().text.count("Only the small crate.") == 1 and heard(ada) == ""


def test_what_an_unknown_call_did_is_told_once_it_is_seen(shop):
    _, ada = shop.serve()
    arrived, release = shop.hold("things", ahead=2)
    lost = ada.call("shop_edit", remove=["Crate"], die=True)
    arrived()
    release()
    shop.evidence(lost.id, "changed")
    assert "1 item removed: Crate" in ada.call("shop_weather").text
    assert "Crate" not in ada.call("shop_weather").text
    assert "1 item removed: Crate" in ada.call("shop_edit").text


def test_a_repair_by_hand_erases_nothing_and_a_look_after_the_finding_stands_beside(shop):
    operator, _ = shop.serve()
    lost = shop.lose("edit", remove=["Crate"])
    shop.evidence(lost, "changed")
    shop.put("Pier", "Crate")
    assert operator("calls.survey", id=lost)["evidence"]["removed"] == ["Crate"]
    operator("calls.inspect", id=lost, note=NOTE, outcome="applied")
    shop.put("Boat")
    seen = operator("calls.survey", id=lost)["evidence"]
    assert (seen["removed"], seen["added"], seen["later"]["added"]) == (["Crate"], [], ["Boat"])


def test_evidence_is_final_once_another_change_has_run(shop):
    operator, ada = shop.serve(tools={"edit": {"locks": False}})
    lost = shop.lose("edit", remove=["Crate"])
    shop.evidence(lost, "changed")
    ada.call("shop_edit", remove=["Pier"])
    seen = operator("calls.survey", id=lost)["evidence"]
    assert (seen["removed"], sorted(seen["later"]["removed"])) == (["Crate"], ["Crate", "Pier"])


def test_a_call_that_was_undone_is_not_replayed(project):
    operator, ada = with_files(project)
    made = ada.call("fs_write", path="door.verse", content="x")
    until(lambda: operator("calls.get", id=made.id)["state"] == "succeeded", "the write")
    project.command("shutdown")
    project.process.wait()
    with closing(sqlite3.connect(project.state.journal)) as db, db:
        db.execute("UPDATE calls SET delivered = FALSE")
    project.serve()("calls.restore", id=made.id)
    again = project.agent().call("fs_write", path="door.verse", content="x")
    assert again.id != made.id and (project.root / "door.verse").read_text() == "x"
