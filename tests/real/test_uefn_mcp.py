"""The published uefn-mcp, through the gateway, against a mock of its listener in the editor."""

import re
from pathlib import Path

import pytest

from support.backends import uefn_listener
from support.harness import NOTE, Project
from support.services import Studio

pytestmark = pytest.mark.real

MANUAL = Path(__file__).parents[2] / "docs/reference/connectors/uefn.md"
CUT_UNSEEN = b'HTTP/1.0 200 OK\r\n\r\n{"result": "ta'


def studio_on(project, api, **settings):
    env = {"UEFN_MCP_LISTENER_URL": api.url}
    return Studio(project, "uefn", "servers/uefn/bin/uefn-mcp", env=env, **settings)


def run(studio, api, words):
    return studio.approved(api, words, "uefn_execute_python", code=f"result = {words!r}")


def test_the_manual_lists_exactly_the_tools_whose_python_does_not_compile(project, api):
    api.answer = uefn_listener(lambda request: {"result": {"world_name": "Harbour"}})
    studio = studio_on(project, api, confirm=False, evidence=False)
    samples = {"string": "Crate.Mesh", "integer": 0, "array": ["Crate"], None: 1}
    broken = set()
    for tool in studio.agent.definitions().values():
        if not tool["name"].startswith("uefn_"):
            continue
        schema = tool["inputSchema"]
        given = {key: samples[schema["properties"][key].get("type")] for key in schema.get("required", ())}
        requests = len(api.received)
        answer = studio.agent.call(tool["name"], **given)
        assert len(api.received) > requests, answer.text
        if re.search("(Syntax|Indentation)Error", answer.text):
            assert answer.verdict == ("failed", "tool_error")
            broken.add(tool["name"].removeprefix("uefn_"))
    listed = MANUAL.read_text("utf-8").partition("cannot work**")[2].partition("\n\n")[0].partition(":")[2]
    assert broken and broken == set(re.findall(r"`(\w+)`", listed))


def test_a_lost_answer_locks_and_a_closed_editor_does_not(project, api):
    editor = {"world_name": "Harbour", "actors": [{"name": "Lighthouse"}], "log": "timed out"}

    def answer(request):
        if "Slow" in request:
            return 504, {"error": "timed out"}
        if "Halved" in request:
            return CUT_UNSEEN
        return None if "Lost" in request else {"result": editor}

    api.answer = uefn_listener(answer)
    studio = studio_on(project, api)
    assert len(studio.tools) == 48 and not studio.unknown_tools()
    actors = studio.agent.call("uefn_get_all_actors")
    assert actors.state == "succeeded" and "Lighthouse" in actors.text

    turned = run(studio, api, "Turned")
    assert (turned.state, api.count("Turned"), studio.card["open_project"]) == ("succeeded", 1, "Harbour")
    assert studio.operator("calls.get", id=turned.id)["evidence"]["verdict"] == "inconclusive"

    for words in ("Lost", "Slow", "Halved"):
        lost = run(studio, api, words)
        assert (lost.state, api.count(words), studio.operator.locked()) == ("unknown", 1, True)
        assert "uefn_get_all_actors" in lost.text
        studio.operator("calls.inspect", id=lost.id, note=NOTE)

    api.stop()
    studio.operator("connections.check", wait=True)
    closed = studio.operator.connection("uefn")
    assert (closed["health"], closed["open_project"]) == ("closed", None)
    assert studio.agent.call("uefn_get_all_actors").verdict == ("failed", "not_sent")
    assert (run(studio, api, "Buoy").verdict, studio.operator.locked()) == (("failed", "not_sent"), False)


def test_a_second_islands_agent_leaves_the_first_ones_level_alone(project, api, tmp_path, request):
    editor = {"world_name": "Harbour"}
    api.answer = uefn_listener(lambda request: {"result": editor})
    second = Project(tmp_path / "second", "desert")
    request.addfinalizer(second.close)
    second.home, second.env["ECLUSE_HOME"] = project.home, str(project.home)
    harbour, desert = studio_on(project, api), studio_on(second, api)
    assert run(harbour, api, "Pier").state == "succeeded"
    assert (run(desert, api, "Dune").verdict, api.count("Dune")) == (("refused", "wrong_project"), 0)
    editor["world_name"] = "Desert"
    assert (run(desert, api, "Dune").state, api.count("Dune")) == ("succeeded", 1)
    assert (run(harbour, api, "Crane").verdict, api.count("Crane")) == (("refused", "wrong_project"), 0)
