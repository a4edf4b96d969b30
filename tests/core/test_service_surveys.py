"""The built-in surveys and rules of the servers that CI does not run, on the shapes that they publish."""

import json

import pytest

from ecluse.config.connectors import load_connector
from ecluse.core.classify import Policy, classify
from ecluse.core.evidence import Snapshot, compare
from ecluse.core.server import Server

EPIC = ["call_tool", "describe_toolset", "list_toolsets"]
KIRCHUVAKOV = ["get_all_actors", "get_editor_log", "delete_actors", "spawn_actor"]
MESHY = ["meshy_list_tasks", "meshy_check_balance"]


def on(kind, tools=(), version=None):
    connector = load_connector(kind)
    connector.meet(Server(tools, version))
    return connector


def plan(kind, tools, tool, **arguments):
    return on(kind, tools).survey_plan(tool, arguments, True, tools)


def reply(data, error=False):
    return {"content": [{"type": "text", "text": data if error else json.dumps(data)}], "isError": error}


def seen(planned, *replies):
    (survey,) = planned.surveys
    lists = [survey.read(each) for each in replies]
    return compare(planned, *(Snapshot(0, 0, 0, {} if each is None else {survey.id: each}) for each in lists))


def verse(operation, toolset="VerseToolset.VerseToolset", **arguments):
    return {"toolset_name": toolset, "tool_name": operation, "arguments": {"path": "/P/a.verse", **arguments}}


def test_kirchuvakovs_server_is_told_by_its_tools():
    planned = plan("uefn", KIRCHUVAKOV, "spawn_actor")
    assert planned.looks()[0].arguments == {}
    crates = [{"label": "Crate", "name": f"Actor_{number}"} for number in range(3)]
    assert seen(planned, reply({"actors": crates[:2]}), reply({"actors": crates})).names("added") == ["Crate"]
    assert on("uefn", KIRCHUVAKOV).judge("spawn_actor", {}).resends
    assert not on("uefn", EPIC).judge("call_tool", {}).resends


@pytest.mark.parametrize("toolset", ["VerseToolset.VerseToolset", "ValkyrieToolset.VerseToolset"])
def test_epics_verse_file_is_read_in_the_calls_toolset(toolset):
    planned = plan("uefn", EPIC, "call_tool", **verse("WriteFile", toolset, content="b"))
    assert planned.looks()[0].arguments == verse("ReadFile", toolset)
    missing, text = reply("File '/P/a.verse' does not exist", error=True), reply({"returnValue": ""})
    assert seen(planned, missing, text).names("added") == ["/P/a.verse"]
    assert seen(planned, text, missing).names("removed") == ["/P/a.verse"]
    assert seen(planned, text, reply("The editor is busy", error=True)).verdict == "inconclusive"
    assert seen(planned, text, reply({"returnValue": "# does not exist"})).names("changed") == ["/P/a.verse"]


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (verse("WriteFile", content="c", bCreateIfMissing=True, span=None), "c"),
        (verse("WriteFile", content="c", span={"startLine": 1}), None),
        (verse("WriteFile", content="c", Span={"startLine": 1}), None),
        (verse("Replace", oldString="b", newString="c"), "a c a"),
        (verse("Replace", oldString="a", newString="c"), None),
        (verse("Replace", oldString="a", newString="c", bReplaceAll=True), "c b c"),
        (verse("Replace", oldString="b", newString="c", content="harmless"), None),
    ],
)
def test_a_diff_is_made_only_where_the_new_text_is_sure(call, text):
    (survey,) = plan("uefn", EPIC, "call_tool", **call).surveys
    assert survey.applied("a b a", call) == text


def test_a_call_without_a_path_has_no_file_survey():
    assert not plan("uefn", EPIC, "call_tool", **verse("WriteFile", path=["a"])).surveys


@pytest.mark.parametrize(
    ("kind", "tools"),
    [("uefn", EPIC), ("uefn", KIRCHUVAKOV), ("meshy", MESHY), ("tripo", ["tripo_balance"])],
)
def test_every_built_in_look_is_a_read(kind, tools):
    policy = Policy(on(kind, tools))
    looks = policy.connector.looks(tools)
    assert {classify(policy, look.tool, look.arguments, False).effect for look in looks} == {"read"}


def test_a_server_with_nothing_to_survey_is_not_offered_evidence():
    assert on("tripo").supports_evidence and on("tripo", ["tripo_balance"]).supports_evidence
    assert not on("tripo", ["get_scene_info"]).supports_evidence


def test_an_operation_that_cannot_tell_is_no_inspection():
    place = {"toolset_name": "ValkyrieFortniteToolset.DeviceToolset", "tool_name": "PlaceDevice"}
    (read,) = on("uefn", EPIC).judge("call_tool", place).inspect_with
    assert read.is_met_by("call_tool", "EditorToolset.LevelToolset.FindActors", {})
    assert not read.is_met_by("call_tool", "ConsoleToolset.LogsToolset.GetVerbosity", {})
    assert not read.is_met_by("describe_toolset", None, {})


def test_meshys_lists_follow_the_kind_of_job():
    def types(tool, **arguments):
        return [each.look.arguments["task_type"] for each in plan("meshy", MESHY, tool, **arguments).surveys]

    assert types("meshy_text_to_3d_refine") == ["text-to-3d"]
    assert types("meshy_creative_lab", product="lamp") == [
        "creative-lab-lamp-prototype",
        "creative-lab-lamp-build",
    ]
    assert types("meshy_rig") == [] and plan("meshy", MESHY, "meshy_rig").balance


@pytest.mark.parametrize(
    ("version", "resends"),
    [("0.5.2", True), ("0.6.3", False), ("0.10.0", False), (None, True), ("0.6.3-rc", True)],
)
def test_meshy_resends_before_0_6_3(version, resends):
    connector = on("meshy", MESHY, version)
    assert bool(connector.judge("meshy_rig", {}).resends) == resends
    limited = {"result": reply("Error: Rate limit exceeded. Please wait", error=True)}
    assert connector.read_reply("meshy_rig", limited) == ("unknown" if resends else None)
    assert connector.read_reply("meshy_list_tasks", limited) is None


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Creative Lab lamp prototype failed: x. So only the 6-credit prototype was charged.", "tool_error"),
        ("Creative Lab lamp prototype did not finish in 300s. The prototype was charged.", "unknown"),
        ("Invalid request. Please check your parameters.", "unknown"),
        ("File not found: lamp.png", "not_bought"),
    ],
)
def test_a_creative_lab_error_is_unknown_unless_it_says_what_was_charged(text, meaning):
    failed = {"result": reply(f"Error: {text}", error=True)}
    assert on("meshy").read_reply("meshy_creative_lab", failed) == meaning
