import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import get_type_hints

import pytest
from websockets.sync.server import serve

from ecluse.operators import client, shapes
from ecluse.operators.client import DisconnectedError, NotRunningError, Operator, OperatorError
from support.harness import PATIENCE, free_port


@pytest.fixture
def operator(project):
    project.stub("editor", confirm=True)
    project.serve().connection("editor")
    with Operator.local(project.path, project.home, name="Script") as operator:
        yield operator


def next_call(operator):
    while (event := operator.next_event(PATIENCE))["type"] != "call":
        pass
    return event["call"]


def test_a_script_hears_of_a_held_call_and_allows_it_once(project, operator):
    request = project.agent().start("editor_build", what="x" * 2_000_000)
    held = next_call(operator)
    assert operator.approve(held["id"])["decided_by"] == "Script"
    assert request.result().state == "succeeded"
    with pytest.raises(OperatorError) as refused:
        operator.refuse(held["id"])
    assert (refused.value.reason, refused.value.data["call"]["id"]) == ("conflict", held["id"])
    assert len(operator.call(held["id"])["arguments"]["what"]) == 2_000_000
    assert len(project.ran("editor")) == 1

    assert operator.set_confirm("editor", False)["confirm"] is False
    assert operator.set_switches("editor", confirm_risky=True)["confirm_risky"] is True
    assert operator.classify("editor", "look")["effect"] == "read"
    with ThreadPoolExecutor(8) as pool:
        tools = ["look", "build"] * 20
        effects = pool.map(lambda tool: operator.classify("editor", tool)["effect"], tools)
        assert list(effects) == ["read", "mutating"] * 20


def test_the_types_name_the_fields_that_the_gateway_gives(project, operator):
    call = operator.call(project.agent().call("editor_look").id)
    status, connection = operator.status(), operator.connection("editor")
    for shape, value in [
        (shapes.Call, call),
        (shapes.Summary, operator.summary(0)),
        (shapes.Welcome, operator.welcome),
        (shapes.Project, status["project"]),
        (shapes.Agent, status["agents"][0]),
        (shapes.Connection, connection),
        (shapes.Tool, connection["tools"][0]),
    ]:
        only_some = {"twin_state", "spent_today"}  # Of a twin, and of a paid call that waits.
        assert get_type_hints(shape).keys() - only_some == value.keys(), shape


def test_a_new_connection_goes_on_from_the_last_event_after_a_crash(project, operator):
    project.agent().start("editor_build", what="pier")
    held = next_call(operator)
    project.kill()
    with pytest.raises(DisconnectedError):
        list(operator.events())
    with pytest.raises(DisconnectedError, match="was not sent"):
        operator.approve(held["id"])
    with pytest.raises(NotRunningError, match="ecluse serve"):
        Operator.local(project.path, project.home)
    project.serve()("calls.close", id=held["id"])
    with Operator.local(project.path, project.home, after=operator.seq) as again:
        assert again.seq == operator.seq
        assert next_call(again)["state"] == "cancelled"


def test_loopback_skips_the_system_proxy_and_a_wrong_token_is_named(project, operator, monkeypatch):
    for name in ("ws_proxy", "http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    with pytest.raises(OperatorError) as refused:
        Operator(operator.url, "wrong")
    assert refused.value.reason == "unauthorized"


def test_a_request_that_gets_no_answer_is_not_repeated():
    received = []

    def mute_after_hello(socket):
        socket.send(json.dumps({"id": json.loads(socket.recv())["id"], "result": {"seq": 0}}))
        received.extend(json.loads(frame)["method"] for frame in socket)
        done.set()

    done = threading.Event()
    with serve(mute_after_hello, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with Operator(f"ws://127.0.0.1:{server.socket.getsockname()[1]}", "token") as operator:
            operator._timeout = 0.05
            with pytest.raises(DisconnectedError, match="may still carry it out"):
                operator.approve("k3v9")
        assert done.wait(PATIENCE)
    assert received == ["calls.approve"]


def test_its_page_names_every_public_method_and_error():
    page = (Path(__file__).parents[2] / "docs/reference/python-client.md").read_text("utf-8")
    methods = {name for name in vars(Operator) if not name.startswith("_")}
    assert methods <= set(re.findall(r"(\w+)\(", page))
    assert all(f"`{name}`" in page for name in client.__all__ if name.endswith("Error"))
