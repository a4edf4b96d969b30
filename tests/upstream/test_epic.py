"""A stand-in for Epic's server, through the gateway. Its replies have the shapes recorded from UEFN 43.10."""

import json
import threading

import pytest

from support.harness import PATIENCE, tool, until

VERSIONS = {
    42: ("ValkyrieToolset.VerseToolset", "ValkyrieToolset"),
    43: ("VerseToolset.VerseToolset", "ValkyrieFortniteToolset"),
}


class Editor:
    def __init__(self, version):
        self.verse, group = VERSIONS[version]
        self.devices, self.session = f"{group}.DeviceToolset", f"{group}.SessionToolset"
        self.island, self.ran = "Harbour", []
        self.actors, self.text = [{"label": "Pier"}], "Speed := 1\n"
        self.dialog_closed = threading.Event()

    def __call__(self, request):
        if request.startswith("GET"):
            return 405, {}
        message = json.loads(request.split(" ", 2)[2])
        if "id" not in message:
            return 202, {}
        results = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {}},
            "tools/list": {
                "tools": [tool(name) for name in ("list_toolsets", "describe_toolset", "call_tool")]
            },
        }
        if message["method"] == "tools/call":
            data = self.run(**message["params"]["arguments"])
            text = json.dumps(data) if data else "Toolset not found"
            results["tools/call"] = {"content": [{"type": "text", "text": text}], "isError": not data}
        if message["method"] not in results:
            return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "Unknown"}}
        return {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}

    def run(self, toolset_name, tool_name=None, arguments=None):
        if (toolset_name, tool_name) == ("EditorToolset.LevelToolset", "FindActors"):
            return {"returnValue": self.actors}
        if toolset_name not in (self.verse, self.devices, self.session):
            return None
        if tool_name is None:
            return {
                "tools": [{"name": f"{toolset_name}.CountDevices", "annotations": {"accessMode": "read"}}]
            }
        if tool_name == "ListFiles":
            names = ["/ca84", f"/invaliddomain/{self.island} (ca84/Assets)", "/Verse.org (Verse)"]
            return {"returnValue": [{"name": name, "type": "Directory"} for name in names]}
        self.ran.append(tool_name)
        if tool_name == "PlaceDevice":
            self.actors.append({"label": "Timer"})
        if tool_name == "ReadFile":
            return self.text and {"returnValue": self.text}
        if tool_name == "Replace":
            self.text = self.text.replace(arguments["oldString"], arguments["newString"])
        if tool_name == "StartSession":
            self.dialog_closed.wait(PATIENCE)
            self.ran.append("StartSession ended")
        return {"returnValue": "Failed" if tool_name == "StartGame" else "Completed"}


def serve(project, api, version=43, **settings):
    api.answer = editor = Editor(version)
    project.config["connections"]["uefn"] = {"kind": "uefn", "url": f"{api.url}/mcp", **settings}
    return editor, project.serve(), project.agent()


def start(agent, toolset, name):
    return agent.start("uefn_call_tool", toolset_name=toolset, tool_name=name, arguments={})


@pytest.mark.parametrize("version", VERSIONS)
def test_with_another_island_open_mutations_are_refused(project, api, version):
    editor, operator, ada = serve(project, api, version, expected_project="Harbour")
    until(lambda: operator.connection("uefn")["open_project"] == "Harbour", "the island's name")
    assert start(ada, editor.devices, "PlaceDevice").result().state == "succeeded"
    editor.island = "Desert"
    refused = start(ada, editor.devices, "PlaceDevice").result()
    assert refused.verdict == ("refused", "wrong_project") and "Desert" in refused.text
    assert start(ada, editor.devices, "ListDeviceAssets").result().state == "succeeded"
    assert editor.ran == ["PlaceDevice", "ListDeviceAssets"]
    assert b"Open project: Desert" in project.command("tools").stdout


def test_the_card_shows_the_operation_and_an_access_mode_frees_a_new_read(project, api):
    editor, operator, ada = serve(project, api, confirm=True)
    request = start(ada, editor.devices, "CountDevices")
    card = operator.held()
    assert card["operation"] == f"{editor.devices}.CountDevices"
    operator("calls.close", id=card["id"])
    assert request.result().state == "cancelled"
    assert ada.call("uefn_describe_toolset", toolset_name=editor.devices).state == "succeeded"
    assert start(ada, editor.devices, "CountDevices").result().state == "succeeded"


def test_calls_to_the_editor_never_overlap(project, api):
    editor, operator, ada = serve(project, api)
    session = start(ada, editor.session, "StartSession")
    until(lambda: editor.ran, "the session to start")
    bob = project.agent("bob")
    waiting = [start(bob, editor.session, "GetSessionStatus"), start(bob, editor.session, "StartGame")]
    operator.event(lambda event: event.get("call", {}).get("operation", "").endswith("StartGame"))
    editor.dialog_closed.set()
    assert [request.result().state for request in (session, *waiting)] == ["succeeded", "succeeded", "failed"]
    assert editor.ran[:2] == ["StartSession", "StartSession ended"]


def replace(agent, editor):
    edit = {"path": "/ca84/a.verse", "oldString": "1", "newString": "2"}
    return agent.start("uefn_call_tool", toolset_name=editor.verse, tool_name="Replace", arguments=edit)


def test_a_placed_device_is_seen(project, api):
    editor, operator, ada = serve(project, api, evidence=True)
    placed = start(ada, editor.devices, "PlaceDevice").result()
    assert operator("calls.get", id=placed.id)["evidence"]["added"] == ["Timer"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_verse_edit_has_its_diff_on_the_card(project, api, version):
    editor, operator, ada = serve(project, api, version, evidence=True, confirm=True)
    request = replace(ada, editor)
    card = operator("calls.get", id=operator.held()["id"])
    assert card["preview"].endswith("-Speed := 1\n+Speed := 2\n") and editor.ran == ["ReadFile"]
    operator("calls.approve", id=card["id"])
    assert operator("calls.get", id=request.result().id)["evidence"]["changed"] == ["/ca84/a.verse"]


def test_an_edit_made_while_the_card_waits_is_not_written_over(project, api):
    editor, operator, ada = serve(project, api, confirm=True)
    write = {"path": "/ca84/a.verse", "content": "Speed := 2\n"}
    request = ada.start("uefn_call_tool", toolset_name=editor.verse, tool_name="WriteFile", arguments=write)
    card = operator.held()
    editor.text += "Jump := 3\n"
    operator("calls.approve", id=card["id"])
    assert request.result().verdict == ("refused", "stale_version") and "WriteFile" not in editor.ran


@pytest.mark.parametrize(("evidence", "reads"), [(False, []), (True, ["ReadFile"])])
def test_without_evidence_or_a_readable_file_the_card_has_no_diff(project, api, evidence, reads):
    editor, operator, ada = serve(project, api, evidence=evidence, confirm=True)
    editor.text = None
    replace(ada, editor)
    assert not operator("calls.get", id=operator.held()["id"])["preview"]
    assert editor.ran == reads


def test_a_diff_waits_for_the_turn_and_not_for_long(project, api):
    project.config["limits"] = {"survey_seconds": 0.2}
    rules = {"StartSession": {"confirm": False}}
    editor, operator, ada = serve(project, api, evidence=True, confirm=True, tools=rules)
    session = start(ada, editor.session, "StartSession")
    until(lambda: editor.ran, "the session to start")
    replace(project.agent("bob"), editor)
    assert not operator("calls.get", id=operator.held()["id"])["preview"]
    assert editor.ran == ["StartSession"]
    editor.dialog_closed.set()
    assert session.result().state == "succeeded"
