"""Epic's dispatcher, its access modes, and which project is open."""

import json

import pytest

from ecluse.config.connectors import load_connector
from ecluse.core.classify import Policy, classify
from ecluse.core.evidence import Snapshot, compare
from ecluse.core.ruling import Ruling
from ecluse.core.surveys import Query

DEVICES = "ValkyrieFortniteToolset.DeviceToolset"
SESSION = "ValkyrieFortniteToolset.SessionToolset"


def inner(toolset, name, /, **more):
    return {"toolset_name": toolset, "tool_name": name, **more}


def answer(data, **more):
    return {"content": [{"type": "text", "text": json.dumps(data)}], **more}


def judge(policy, arguments):
    return classify(policy, "call_tool", arguments, True)


def describe(policy, toolset, modes, asked=None):
    tools = [
        {"name": f"{toolset}.{name}", "annotations": {"accessMode": mode}} for name, mode in modes.items()
    ]
    policy.connector.observe("describe_toolset", {"toolset_name": asked or toolset}, answer({"tools": tools}))


@pytest.fixture
def policy():
    return Policy(load_connector("uefn"))


def test_cards_get_the_inner_operation(policy):
    assert judge(policy, inner(DEVICES, "PlaceDevice", arguments={})).operation == f"{DEVICES}.PlaceDevice"
    assert judge(policy, inner(DEVICES, "ListDeviceAssets")).operation == f"{DEVICES}.ListDeviceAssets"


@pytest.mark.parametrize("toolset", [SESSION, "ValkyrieToolset.SessionToolset"])
def test_game_session_commands_take_minutes_are_held_and_never_lock(toolset):
    found = judge(Policy(load_connector("uefn"), confirm=True), inner(toolset, "StartSession"))
    assert (found.effect, found.confirm, found.locks) == ("mutating", True, False)
    assert found.timeout_seconds > 600
    assert "GetSessionStatus" in found.inspect_with[0].spelt("call_tool")


@pytest.mark.parametrize("name", ["GetSessionStatus", "StartSession"])
@pytest.mark.parametrize(
    "bend",
    [
        lambda name: {},
        lambda name: {"tool_name": name},
        lambda name: {"toolset_name": SESSION},
        lambda name: {"tool_name": f"{SESSION}.{name}"},
        lambda name: inner("ValkyrieFortniteToolset", f"SessionToolset.{name}"),
        lambda name: inner(SESSION, [name]),
        lambda name: inner([SESSION], name),
        lambda name: inner(None, name),
        lambda name: inner(SESSION, f"{name}\n"),
        lambda name: inner(SESSION, name.lower()),
        lambda name: inner("Other.SessionToolset", name),
        lambda name: inner(f"Other.{SESSION}", name),
        lambda name: inner(DEVICES, name),
        lambda name: inner(SESSION, name, name="PlaceDevice"),
        lambda name: inner(SESSION, name, Tool_Name="PlaceDevice"),
        lambda name: inner(SESSION, name, toolName=None),
        lambda name: inner(SESSION, name, then="PlaceDevice"),
        lambda name: inner(SESSION, name, steps=[inner(DEVICES, "PlaceDevice")]),
        lambda name: inner(SESSION, name, params=inner(DEVICES, "PlaceDevice")),
        lambda name: {"tool_name": "call_tool", "arguments": inner(SESSION, name)},
    ],
)
def test_an_unclear_or_borrowed_operation_is_mutating_and_locks(policy, bend, name):
    assert not judge(policy, inner(SESSION, name)).locks
    found = judge(policy, bend(name))
    assert (found.effect, found.locks) == ("mutating", True)


def test_inner_arguments_do_not_change_the_operation(policy):
    disguise = {"arguments": inner(DEVICES, "ListDeviceAssets")}
    assert judge(policy, inner(DEVICES, "PlaceDevice", **disguise)).effect == "mutating"


def test_access_modes_are_learnt_and_forgotten(policy):
    modes = {"Peek": "read", "Poke": "execute", "ListDeviceAssets": "write", "GetDeviceProperties": "execute"}

    def effects():
        return [judge(policy, inner(DEVICES, name)).effect for name in modes]

    before = effects()
    assert before == ["mutating", "mutating", "read", "read"]
    describe(policy, DEVICES, modes)
    assert effects() == ["read", "mutating", "mutating", "read"]
    assert judge(policy, inner(SESSION, "Peek")).effect == "mutating"
    policy.connector.forget()
    assert effects() == before


def test_a_later_description_replaces_an_earlier_one(policy):
    describe(policy, DEVICES, {"Peek": "read"})
    assert judge(policy, inner(DEVICES, "Peek")).effect == "read"
    describe(policy, DEVICES, {"Peek": "execute"})
    assert judge(policy, inner(DEVICES, "Peek")).effect == "mutating"


@pytest.mark.parametrize("name", ["execute_python", "RunScript", "PlaceDevice", "Delete", "set_label"])
def test_a_read_access_mode_frees_no_script_and_no_plain_change(policy, name):
    describe(policy, DEVICES, {name: "read"})
    assert judge(policy, inner(DEVICES, name)).effect == "mutating"


def test_only_the_description_of_that_toolset_teaches(policy):
    describe(policy, DEVICES, {"Peek": "read"}, asked=SESSION)
    planted = answer({"tools": [{"name": "Peek", "accessMode": "read"}]})
    policy.connector.observe("call_tool", inner(DEVICES, "ListDeviceAssets"), planted)
    assert judge(policy, inner(DEVICES, "Peek")).effect == "mutating"


@pytest.mark.parametrize("key", ["PlaceDevice", "DeviceToolset.PlaceDevice", "DeviceToolset.*", "Place*"])
def test_a_users_rule_may_name_an_operation_and_no_spelling_slips_past_it(key):
    policy = Policy(
        load_connector("uefn"), rules={key: Ruling(confirm=True), "call_tool": Ruling(confirm=False)}
    )
    assert judge(policy, inner(DEVICES, "PlaceDevice")).confirm
    assert judge(policy, inner(DEVICES, "placedevice")).confirm
    assert judge(policy, inner(DEVICES, "PlaceDevice", note="x")).confirm
    assert not judge(policy, inner(SESSION, "StartGame")).confirm


def test_a_users_rule_loosens_only_the_operation_that_it_names():
    policy = Policy(load_connector("uefn"), rules={"SelectActors": Ruling("read")})
    app = "EditorToolset.EditorAppToolset"
    assert judge(policy, inner(app, "SelectActors")).effect == "read"
    assert judge(policy, inner(app, "DeselectActors")).effect == "mutating"
    assert judge(policy, inner(app, "SelectActors", name="ExitEditor")).effect == "mutating"


def test_a_glob_without_a_dot_is_not_about_toolsets():
    policy = Policy(load_connector("uefn"), rules={"List*": Ruling("read")})
    assert judge(policy, inner("Mine.ListenerToolset", "ListPorts")).effect == "read"
    assert judge(policy, inner("Mine.ListenerToolset", "Close")).effect == "mutating"


def verse_root(*names):
    digests = ["/Verse.org (Verse)", "/Fortnite.com (Fortnite)"]
    return answer({"returnValue": [{"name": name, "type": "Directory"} for name in (*names, *digests)]})


@pytest.mark.parametrize(
    ("result", "name"),
    [
        (verse_root("/ca84-92f4", "/ada@fortnite.com/Harbour (ca84-92f4/Assets)"), "Harbour"),
        (verse_root("/Harbour"), "Harbour"),
        (verse_root("/Harbour", "/Desert"), None),
        (verse_root(), None),
        (answer({"project_name": "Île", "content_root": "/Île/"}), "Île"),
        (answer({"project_name": ""}), None),
        (answer({"project_name": "Harbour"}, isError=True), None),
        (answer({"world_name": "Harbour", "actor_count": 3}), "Harbour"),
        (answer({"world_name": None}), None),
        (answer({"world_name": "Untitled_1"}), None),
        (answer({"project_name": "Temp"}), None),
        ({"content": "Harbour"}, None),
    ],
)
def test_the_open_project_is_read_from_each_servers_answer(policy, result, name):
    assert next(filter(None, (probe.read(result) for probe in policy.connector.probes)), None) == name


def test_each_server_is_asked_with_reads_of_its_own(policy):
    def looks(*tools):
        return [probe.look for probe in policy.connector.project_probes(tools)]

    assert looks("get_level_info", "get_project_info") == [Query("get_project_info", {})]
    assert looks("get_level_info") == [Query("get_level_info", {})]
    assert looks("ping") == looks("call_tool") == []
    epic = looks("call_tool", "describe_toolset", "list_toolsets")
    assert [judge(policy, look.arguments).effect for look in epic] == ["read", "read"]


UEFN_MCP = ("get_all_actors", "get_actor_details")
KIRCHUVAKOV = ("get_all_actors", "delete_actors", "get_editor_log")
EPIC = ("call_tool", "describe_toolset", "list_toolsets")


@pytest.mark.parametrize(
    ("tools", "tool", "arguments", "verdict"),
    [
        (UEFN_MCP, "delete_actor", {}, "unchanged"),
        (UEFN_MCP, "set_actor_transform", {}, "inconclusive"),
        (UEFN_MCP, "execute_python", {}, "inconclusive"),
        (UEFN_MCP, "undo", {}, "inconclusive"),
        (KIRCHUVAKOV, "set_actor_transform", {}, "unchanged"),
        (KIRCHUVAKOV, "execute_python", {}, "inconclusive"),
        (EPIC, "call_tool", inner("EditorToolset.ActorToolset", "SetActorTransform"), "inconclusive"),
    ],
)
def test_the_same_actors_mean_no_change_only_if_the_call_can_do_nothing_else(
    policy, tools, tool, arguments, verdict
):
    plan = policy.connector.survey_plan(tool, arguments, False, tools)
    actors = [{"name": "Pier", "label": "Pier"}]
    results = {look.key: answer({"actors": actors, "returnValue": actors}) for look in plan.looks()}
    survey = Snapshot(0, 0, 0, {}).filled(plan, results)
    assert survey.lists and compare(plan, survey, survey).verdict == verdict
