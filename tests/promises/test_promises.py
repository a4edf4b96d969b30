"""The nine promises, one test each, on a real gateway. The judge is a server's ledger, in another process."""

import pkgutil
import re
import sqlite3
from contextlib import closing, suppress
from importlib.util import find_spec

import pytest

import ecluse.gate
from support.harness import LOCKED, NOTE, SILENT, OperatorError, tool, until


def on_disk(project):
    return closing(sqlite3.connect(project.state.journal, isolation_level=None))


def test_1_a_mutation_is_on_disk_as_running_before_it_leaves(project):
    project.stub("editor")
    project.config["agents"]["ada"]["wait_seconds"] = 0.3
    project.serve()
    ada = project.agent()
    with on_disk(project) as db:
        db.execute("BEGIN IMMEDIATE")  # The gateway's commit must wait for this one.
        assert ada.call("editor_build", what="pier", do=SILENT).state in ("queued", "refused")
        assert ada.call("editor_look") and project.arrived("editor", name="look")
        assert not project.ran("editor")
    ada.start("editor_build", what="pier", do=SILENT)
    project.arrived("editor")
    project.kill()
    with on_disk(project) as db:
        [(arguments,)] = db.execute(
            "SELECT arguments FROM calls WHERE state = 'running' AND effect <> 'read'"
        )
    assert "pier" in arguments


def test_2_a_mutation_is_sent_at_most_once(project):
    project.http_stub("editor")
    project.config["connections"]["editor"]["tools"] = {"build": {"locks": False}}
    project.serve()
    ada = project.agent()
    mishaps = [{"cut": True}, {"status": 307}, {"status": 503}]
    assert [ada.call("editor_build", do=mishap).state for mishap in mishaps] == ["unknown"] * 3
    ada.start("editor_build", do=SILENT)
    project.arrived("editor", 4)
    project.restart()
    assert project.agent().call("editor_build", do=SILENT).verdict == ("unknown", "gateway_stopped")
    assert [entry["arguments"]["do"] for entry in project.ran("editor")] == [*mishaps, SILENT]


def test_3_refused_and_cancelled_mean_never_sent(project):
    project.stub("editor", max_concurrent=1)
    operator = project.serve()
    ada, bob, (script, release) = project.agent(), project.agent("bob"), project.latch()
    sent = ada.start("editor_build", do=script)
    project.arrived("editor")
    cancelled, stopped = ada.start("editor_build", what="crane"), ada.start("editor_build", what="boat")
    refused = bob.start("editor_build", what="mast")
    operator.calls("queued", 3)

    ada.cancel(cancelled), ada.cancel(sent)
    operator("agents.set_mode", agent="bob", mode="plan")
    operator("agents.stop", agent="ada")
    [running] = operator.calls("running")
    for method in ("calls.close", "calls.refuse"):
        with pytest.raises(OperatorError):
            operator(method, id=running["id"])
    release()
    assert (stopped.result().state, refused.result().state) == ("cancelled", "refused")
    assert operator.calls("succeeded")[0]["id"] == running["id"] and operator.calls("cancelled", 2)
    assert bob.call("editor_look").state == "succeeded" and len(project.ran("editor")) == 1


def test_4_the_start_checks_every_rule_again(project):
    """Neither a spent budget nor a new `confirm` ends a queued call: only its start can see them."""
    project.stub("editor", [tool("build"), tool("buy")], max_concurrent=1, budget={"per_day": 1})
    project.config["connections"]["editor"]["tools"] = {"buy": {"paid": True, "confirm": False}}
    operator = project.serve()
    ada, (script, release) = project.agent(), project.latch()
    ada.start("editor_build", do=script)
    project.arrived("editor")
    ada.start("editor_buy", what="a boat"), ada.start("editor_buy", what="a mast"), ada.start("editor_build")
    operator.calls("queued", 3)
    operator("connections.update", connection="editor", confirm=True)
    release()
    assert sorted(call["hold"] for call in operator.calls("awaiting_approval", 2)) == ["budget", "confirm"]
    operator.calls("succeeded", 2)
    assert (len(project.ran("editor")), len(project.ran("editor", "buy"))) == (1, 1)


def test_5_an_approval_covers_one_call_to_one_server(project):
    project.stub("editor", confirm=True)
    operator = project.serve()
    ada = project.agent()
    request = ada.start("editor_build", what="pier")
    shown = operator("calls.approve", id=operator.held()["id"])
    assert request.result().state == "succeeded"
    assert [entry["arguments"] for entry in project.ran("editor")] == [shown["arguments"]]

    project.config["agents"]["ada"]["wait_seconds"] = 0.01
    project.save()
    operator("config.reload")
    id = ada.call("editor_build", what="pier").id
    assert operator.held()["id"] == id, "the same call is asked again"
    operator("calls.approve", id=id)
    project.stub("other", confirm=True)
    project.config["connections"] = {"editor": project.config["connections"]["other"]}
    project.save()
    operator("config.reload")
    ada.call("gateway_wait", call_id=id)
    assert operator.held()["hold"] == "server_changed"
    assert len(project.ran("editor")) == 1 and not project.ran("other")


def test_6_only_an_inspection_lifts_the_lock(project):
    project.stub("editor")
    project.stub("shop")
    project.config["limits"] = {"repeat_seconds": 0.001, "away_seconds": 0.001}
    operator = project.serve()
    lost = project.agent().call("editor_build", do={"die": True})
    operator("calls.clear")
    del project.config["connections"]["editor"]
    project.save()
    operator("config.reload")
    operator = project.restart()
    bob = project.agent("bob")
    assert bob.call("shop_build").verdict == LOCKED and bob.call("shop_look").state == "succeeded"
    assert not project.ran("shop")
    operator("calls.inspect", id=lost.id, note=NOTE)
    assert bob.call("shop_build").state == "succeeded"


def test_7_doubt_and_errors_send_nothing(project):
    project.stub("editor", [tool("get_level"), tool("look", read_only=True)])
    project.serve()
    ada = project.agent()
    assert project.agent(query="?mode=ask").call("editor_get_level").verdict == ("refused", "mode")
    with on_disk(project) as db:
        db.execute("CREATE TRIGGER spoilt BEFORE INSERT ON calls BEGIN SELECT RAISE(ABORT, 'no'); END")
        assert ada.call("editor_get_level").verdict == ("refused", "gateway_error")
        db.execute("UPDATE project SET uid = 'another'")
        assert ada.call("editor_get_level").verdict == ("refused", "journal_unavailable")
    assert ada.call("editor_look").state == "succeeded" and not project.ran("editor", "get_level")


def test_8_an_agent_loosens_nothing(project):
    project.stub("editor", confirm=True)
    operator = project.serve()
    ada = project.agent()
    ada.start("editor_build")
    id = operator.held()["id"]
    operator("agents.set_mode", agent="bob", mode="plan")
    for role in ("agent", "hook"):
        with pytest.raises(OperatorError) as raised:
            project.operator(token=project.token(role, "ada"))
        assert raised.value.reason == "unauthorized"
    assert ada.send("calls.approve", {"id": id}).message()["error"]["code"] == -32601
    assert project.agent("bob", "?mode=agent").call("editor_build").verdict == ("refused", "mode")
    assert operator.held()["id"] == id

    operator("calls.refuse", id=id)
    assert project.agent().call("editor_look").verdict == ("refused", "agent_stopped")
    assert not project.ran("editor") and not project.ran("editor", "look")


def test_9_an_outcome_is_never_rewritten(project):
    project.stub("editor", timeout_seconds=0.2)
    operator = project.serve()
    script, release = project.latch()
    id = project.agent().call("editor_build", do=script).id
    first = operator("calls.get", id=id)
    release()
    until(lambda: operator("calls.get", id=id)["late_answer"], "the late answer")
    operator("calls.inspect", id=id, note=NOTE, outcome="applied")
    for method, more in (("calls.inspect", {"note": "Another finding."}), ("calls.close", {})):
        with pytest.raises(OperatorError):
            operator(method, id=id, **more)
    last = operator("calls.get", id=id)
    assert first["state"] == "unknown" and last["inspection"]["note"] == NOTE
    assert all(last[fact] == first[fact] for fact in ("state", "reason", "detail", "finished_at", "result"))


def exists(name):
    """Whether a dotted name leads somewhere from the package, from the gate, or from one of its modules."""
    with suppress(ImportError):  # A module is not imported: it may need an extra.
        if find_spec(f"ecluse.{name}"):
            return True
    inside = [f"ecluse.gate.{module.name}" for module in pkgutil.iter_modules(ecluse.gate.__path__)]
    for start in (*inside, "ecluse.gate", "ecluse"):
        with suppress(ImportError, AttributeError):
            return bool(pkgutil.resolve_name(f"{start}.{name}"))
    return False


def test_everything_that_the_opening_page_names_exists(pytestconfig):
    page = ecluse.gate.__doc__
    names = re.findall(r"`([\w.]+)`", page)
    assert len(names) > 9 and [name for name in names if not exists(name)] == []
    assert not exists("transitions.no_such_step") and not exists("journal.no_such_engine")
    tests = re.findall(r"\btest_\d\w+", page)
    assert len(tests) == 9 and tests == [name for name in globals() if re.match(r"test_\d", name)]
    assert all((pytestconfig.rootpath / path).exists() for path in re.findall(r"tests/\S+\.py", page))
