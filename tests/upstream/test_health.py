"""Each kind of fault has its own cause and remedy, and a closed editor shows as closed."""

import json
import socket
import sys

import httpx2
import pytest

from ecluse.core.message import Message
from ecluse.system.output import last_words
from ecluse.text.catalog import BLANK, LANGUAGES, entry, render
from ecluse.upstream.faults import KINDS, fault_of
from ecluse.upstream.http_errors import never_connected
from support.harness import free_port, tool, until

CLOSED = "Error getting scene info: Could not connect to Blender. Make sure the Blender addon is running."


def health(operator, name):
    return next(each for each in operator("status")["connections"] if each["name"] == name)


def reaches(operator, name, wanted):
    return until(lambda: (found := health(operator, name))["health"] == wanted and found, wanted)


def test_each_broken_connection_is_told_apart(project, api):
    statuses = {"/login": 401, "/key": 401, "/rights": 403, "/elsewhere": 404, "/busy": 429, "/fault": 503}
    api.answer = lambda request: (statuses.get(request.split()[1], 200), {"hello": "world"})
    project.config["connections"] = {
        "no_program": {"command": "no-such-program"},
        "no_folder": {"command": sys.executable, "cwd": "gone"},
        "exited": {"command": sys.executable, "args": ["-Sc", "import no_such_module"]},
        "missing_secret": {"command": sys.executable, "env": {"KEY": "${NEVER_SET}"}},
        "refused": {"url": f"http://127.0.0.1:{free_port()}/mcp"},
        "editor_closed": {"kind": "uefn", "url": f"http://127.0.0.1:{free_port()}/mcp"},
        "tls": {"url": f"https://127.0.0.1:{api.port}/mcp"},
        "login_needed": {"url": f"{api.url}/login"},
        "key_refused": {"url": f"{api.url}/key", "headers": {"Authorization": "Bearer old"}},
        "forbidden": {"url": f"{api.url}/rights"},
        "wrong_address": {"url": f"{api.url}/elsewhere"},
        "too_many": {"url": f"{api.url}/busy"},
        "server_error": {"url": f"{api.url}/fault"},
        "not_mcp": {"url": f"{api.url}/page"},
    }
    project.stub("pinned_protocol", protocol="2026-07-28")
    operator = project.serve()
    found = {name: operator.connection(name, "down") for name in project.config["connections"]}
    assert {name: each["fault"] for name, each in found.items()} == {name: name for name in found}
    assert len({each["remedy"] for each in found.values()}) == len(found)
    assert "No module named 'no_such_module'" in found["exited"]["cause"]
    assert found["editor_closed"]["health"] == "closed"
    printed = project.command("status", text=True).stdout
    assert all(f"{each['cause']} {each['remedy']}" in printed for each in found.values())


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_kind_is_worded_with_what_its_errors_hold(language):
    for kind, codes in KINDS.items():
        for code in codes:
            params = dict.fromkeys(BLANK.findall(entry(code, "en")), "x")
            fault = fault_of(Message(code, **params), "editor")
            assert fault.kind == kind
            for said in (fault.cause, fault.remedy):
                assert set(BLANK.findall(entry(said.code, language))) <= said.params.keys()


def test_an_unknown_name_and_a_silent_address_are_not_a_refusal():
    url, unknown = httpx2.URL("https://mcp.example/mcp"), httpx2.ConnectError("failed")
    unknown.__cause__ = socket.gaierror(-2, "Name or service not known")
    faults = [fault_of(never_connected(url, error), "x") for error in (unknown, httpx2.ConnectTimeout(""))]
    assert [fault.kind for fault in faults] == ["unknown_host", "unreachable"]
    assert all("mcp.example" in render(fault.cause) for fault in faults)


@pytest.mark.parametrize(
    "printed",
    [
        'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    main()\n*KeyError: 1',
        "  + Exception Group Traceback (most recent call last):\n  | ExceptionGroup: unhandled (1)\n"
        '  +-+---------------- 1 ----------------\n    |   File "a.py", line 3, in run\n    |     go()\n'
        "    | *OSError: no licence\n    +------------------------------------",
        "/a/index.js:3\n  throw err;\n  ^\n*Error: Cannot find module 'x'\nRequire stack:\n- /a/index.js\n"
        "    at Module._load (node:internal/loader:9:1) {\n  code: 'MODULE_NOT_FOUND',\n}\nNode.js v22.1.0",
        "*Server failed: MESHY_API_KEY is required\n    at main (file:///a/index.js:3:9)\n    at async run",
        "npm error code E404\n*npm error 404 Not Found\nnpm error\nnpm error A complete log of this run: x",
        "*panic: no key\ngoroutine 1 [running]:\nmain.main()\n\t/a/main.go:8 +0x1d\nexit status 2",
        "thread 'main' panicked at src/main.rs:2:5:\n*no key\nnote: run with `RUST_BACKTRACE=1`",
        "*Unhandled exception. System.IO.IOException: busy\n   at Program.Main() in C:\\a.cs:line 3",
        "Error: an old one\n*Licence expired (2026)",
    ],
)
def test_a_servers_last_words_hold_the_cause(printed):
    wanted = printed.partition("*")[2].partition("\n")[0]
    assert wanted in last_words(printed.replace("*", "").splitlines())


@pytest.fixture
def scene(project):
    """A Blender bridge. What `scene` holds is its answer to every call."""
    scene = project.folder / "scene.txt"
    scene.write_text(CLOSED)
    tools = [tool("get_scene_info"), tool("execute_blender_code")]
    project.stub("blender", tools, {"default": {"text_of": str(scene)}}, kind="blender")
    return scene


def test_a_call_finds_the_editor_closed_and_it_comes_back_by_itself(project, scene):
    operator = project.serve()
    agent = project.agent()
    assert agent.call("blender_execute_blender_code", code="").verdict == ("failed", "not_sent")
    closed = health(operator, "blender")
    assert (closed["state"], closed["health"]) == ("ready", "closed") and "Open Blender" in closed["remedy"]
    scene.write_text("1 object")
    assert reaches(operator, "blender", "ready")["fault"] is None
    assert len(operator("calls.list")["calls"]) == 1


def test_an_editor_is_looked_at_only_when_someone_asks(project, scene):
    scene.write_text("1 object")
    operator = project.serve()
    assert project.agent().call("blender_execute_blender_code", code="").state == "succeeded"
    assert json.loads(project.command("status", "--json").stdout)["connections"][0]["health"] == "ready"
    assert health(operator, "blender")["health"] == "ready" and not project.ran("blender", "get_scene_info")
    scene.write_text(CLOSED)
    assert "blender: editor closed. Blender is closed" in project.command("status", text=True).stdout


def test_doctor_does_not_call_a_closed_editor_ready(project, scene, tmp_path):
    project.save()
    own_folders = dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME"), str(tmp_path))
    ended = project.command("doctor", text=True, env=project.env | own_folders)
    assert ended.returncode == 1 and "Blender is closed" in ended.stdout and "Ready" not in ended.stdout


def test_an_editor_that_is_its_own_server_is_found_closed_without_a_call(project):
    editor = project.http_stub("uefn", kind="uefn")
    operator = project.serve()
    operator.connection("uefn")
    editor.kill()
    editor.wait()
    operator("connections.check", wait=True)
    assert "UEFN is closed" in reaches(operator, "uefn", "closed")["cause"]


def test_an_allowed_call_whose_agent_has_left_says_so_until_it_is_back(project):
    project.stub("editor", confirm=True)
    project.config["agents"]["ada"]["wait_seconds"] = 0.2
    operator = project.serve()
    agent = project.agent()
    first, second = (agent.call("editor_build", what=what).id for what in ("pier", "crane"))
    operator("calls.approve", id=first)
    told = operator.event(lambda event: event.get("call", {}).get("agent_left"))["call"]
    assert (told["id"], told["state"]) == (first, "queued") and "Send the agent a message" in told["detail"]
    assert "Send the agent a message" in project.command("approve", second, text=True).stdout
    assert project.command("activity", text=True).stdout.count("Agent has left") == 2
    assert operator.agent_state("ada") == "idle" and not project.ran("editor")

    until(lambda: agent.call("gateway_wait", call_id=first).state == "succeeded", "its answer")
    sent = operator("calls.get", id=first)
    assert (sent["agent_left"], sent["detail"], len(project.ran("editor"))) == (False, None, 1)
