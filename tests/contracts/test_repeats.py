"""Which identical calls are one call, and which are two."""

import pytest

from support.harness import LEGACY, MODERN, until


@pytest.mark.parametrize("protocol", [LEGACY, MODERN])
def test_a_repeat_joins_a_running_call_whatever_the_order_of_its_keys(project, protocol):
    project.stub("editor")
    project.serve()
    ada, (script, release) = project.agent(protocol=protocol), project.latch()
    first = ada.start("editor_build", what="pier", do=script)
    project.arrived("editor")
    first.hang_up()
    repeat = ada.start("editor_build", do=script, what="pier")
    assert repeat.opened.wait(30)
    release()
    assert repeat.result().state == "succeeded"
    assert len(project.ran("editor")) == 1


def test_an_undelivered_answer_outlasts_a_restart_and_is_given_once(project):
    project.stub("editor")
    operator = project.serve()
    ada, (script, release) = project.agent(), project.latch()
    first = ada.start("editor_build", do=script)
    project.arrived("editor")
    ada.cancel(first)
    release()
    [done] = operator.calls("succeeded")
    project.restart()
    assert project.agent("bob").call("editor_build", do=script).id != done["id"]
    repeat = project.agent().call("editor_build", do=script)
    assert (repeat.id, repeat.text) == (done["id"], "done")
    assert len(project.ran("editor")) == 2
    project.operator()("status")
    project.restart()
    assert project.agent().call("editor_build", do=script).id != done["id"]
    assert len(project.ran("editor")) == 3


def test_a_cancel_that_crosses_the_answer_leaves_it_undelivered(project):
    project.stub("editor")
    project.serve()
    for sent, ada in enumerate((project.agent(), project.stdio_agent(protocol=MODERN)), 1):
        first = ada.start("editor_build")
        dropped = first.result()
        ada.cancel(first)
        assert ada.call("editor_build").id == dropped.id
        assert len(project.ran("editor")) == sent


def test_identical_calls_that_are_both_awaited_are_two_and_marked(project):
    project.stub("editor", confirm=True)
    operator = project.serve()
    ada = project.agent()
    requests = [ada.start("editor_build")]
    first = operator.held()
    requests.append(ada.start("editor_build"))
    second, _ = operator.calls("awaiting_approval", 2)
    assert (first["twin"], second["twin"]) == (None, first["id"])
    for card in (first, second):
        operator("calls.approve", id=card["id"])
    assert [request.result().id for request in requests] == [first["id"], second["id"]]
    assert len(project.ran("editor")) == 2


def test_a_finished_read_or_an_unsent_call_is_not_joined(project):
    project.stub("editor", confirm=True)
    operator = project.serve()
    ada, (script, release) = project.agent(), project.latch()
    read, change = ada.start("editor_look", do=script), ada.start("editor_build")
    project.arrived("editor", name="look")
    closed = operator.held()
    read.hang_up()
    change.hang_up()
    operator("calls.close", id=closed["id"])
    release()
    operator.calls("succeeded")
    ada.call("editor_look", do=script)
    assert len(project.ran("editor", "look")) == 2
    ada.start("editor_build")
    assert operator.held()["id"] != closed["id"]


def test_an_old_undelivered_answer_is_not_joined(project):
    project.stub("editor")
    project.config["limits"] = {"repeat_seconds": 0.5}
    operator = project.serve()
    ada, (script, release) = project.agent(), project.latch()
    first = ada.start("editor_build", do=script)
    project.arrived("editor")
    ada.cancel(first)
    release()
    [done] = operator.calls("succeeded")
    until(lambda: done["id"] not in ada.call("gateway_status").text, "the window to close")
    assert ada.call("editor_build", do=script).id != done["id"]
    assert len(project.ran("editor")) == 2
