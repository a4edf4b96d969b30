"""Who decides each fact of a call: the user's rule, the connector, the server's hint, then mutating."""

import itertools

import pytest

from ecluse.config.connectors import load_connector
from ecluse.core.classify import CACHE_SIZE, Policy, classify
from ecluse.core.ruling import Ruling
from ecluse.text.catalog import render


def judge(kind, tool, arguments=None, *, hint=False, rules=None, **settings):
    policy = Policy(load_connector(kind), rules=rules or {}, **settings)
    return classify(policy, tool, arguments or {}, hint)


def facts(found):
    return found.effect, found.confirm, found.locks


@pytest.mark.parametrize("kind", ["generic", "uefn", "blender", "meshy", "tripo", "higgsfield", "images"])
@pytest.mark.parametrize("tool", ["get_and_clear_cache", "list_everything", "GET_SCENE_INFO", "look "])
def test_a_name_that_sounds_like_a_read_is_not_one(kind, tool):
    found = judge(kind, tool)
    assert (found.effect, found.source) == ("mutating", "default")


def test_the_first_source_that_speaks_gives_the_effect():
    mine = {"get_scene_info": Ruling("mutating"), "import_asset": Ruling("read")}
    assert judge("blender", "get_scene_info", hint=True, rules=mine).effect == "mutating"
    assert judge("blender", "import_asset", rules=mine).source == "rule"
    assert judge("blender", "render_viewport_to_path", hint=True).effect == "mutating"
    hinted = judge("blender", "new_tool", hint=True)
    assert (hinted.effect, hinted.source) == ("read", "annotation")


def test_each_fact_is_decided_by_itself():
    found = judge("blender", "generate_3d", confirm=True, rules={"generate_3d": Ruling(locks=True)})
    assert facts(found) == ("mutating", True, True)
    assert (found.paid, found.source) == (True, "connector")
    assert 'Your rule "generate_3d"' in render(found.why) and "never start" not in render(found.why)


def test_a_read_made_mutating_takes_the_connections_confirm_and_the_connectors_exception():
    found = judge("blender", "look", confirm=True, rules={"look": Ruling("mutating")})
    assert facts(found) == ("mutating", True, False)


def test_a_read_is_never_held_and_never_locks():
    found = judge("meshy", "list_tasks", confirm=True, rules={"*": Ruling(confirm=True, locks=True)})
    assert facts(found) == ("read", False, False)
    assert 'effect = "mutating"' in render(found.why)


def test_an_exact_name_beats_a_glob_on_the_facts_that_it_gives():
    rules = {"*": Ruling("mutating", confirm=True, locks=False), "paint": Ruling(confirm=False)}
    assert facts(judge("generic", "paint", rules=rules)) == ("mutating", False, False)


def test_among_globs_the_strictest_wins_in_any_order():
    rules = [
        ("get_*", Ruling("read", confirm=False, locks=False, paid=False, timeout_seconds=5)),
        ("*_delete", Ruling("mutating", timeout_seconds=50)),
        ("*", Ruling(confirm=True, locks=True, paid=True)),
    ]
    for order in itertools.permutations(rules):
        found = judge("generic", "get_and_delete", rules=dict(order))
        assert (*facts(found), found.paid, found.timeout_seconds) == ("mutating", True, True, True, 50)


def test_timeouts_go_from_the_rule_to_the_connection_to_the_tool_to_the_connector():
    tool, rules = "meshy_creative_lab", {"*": Ruling(timeout_seconds=0.5)}
    assert judge("meshy", tool, rules=rules, timeout_seconds=7).timeout_seconds == 0.5
    assert judge("meshy", tool, timeout_seconds=7).timeout_seconds == 7
    assert judge("meshy", tool).timeout_seconds == 900
    assert judge("meshy", "meshy_rig").timeout_seconds == 180


@pytest.mark.parametrize(
    ("kind", "tool"),
    [
        ("blender", "execute_blender_code"),
        ("blender", "execute_blender_code_for_cli"),
        ("uefn", "execute_python"),
        ("uefn", "run_tool"),
        ("uefn", "call_tool"),
        ("tripo", "execute_blender_code"),
        ("higgsfield", "scene_builder_3d_query_python"),
        ("higgsfield", "apps_invoke"),
    ],
)
def test_a_hint_never_makes_a_read_of_a_script_runner_or_a_dispatcher(kind, tool):
    assert judge(kind, tool, {"code": "print(1)"}, hint=True).effect == "mutating"


@pytest.mark.parametrize(
    ("kind", "tool", "held"),
    [
        ("files", "fs_write", False),
        ("files", "fs_edit", False),
        ("images", "anything", False),
        ("meshy", "meshy_creative_lab_prototype", False),
        ("meshy", "meshy_creative_lab_keychain_prototype", False),
        ("meshy", "meshy_creative_lab", True),
        ("meshy", "meshy_creative_lab_prototype_and_build", True),
        ("meshy", "meshy_creative_lab_build_from_prototype", True),
        ("meshy", "meshy_text_to_image_to_3d", True),
        ("tripo", "tripo_generate_image", True),
        ("higgsfield", "generate_image", True),
        ("generic", "meshy_text_to_image", True),
    ],
)
def test_the_exceptions_to_confirm_touch_nothing_else(kind, tool, held):
    assert facts(judge(kind, tool, confirm=True)) == ("mutating", held, True)


@pytest.mark.parametrize(
    "arguments",
    [
        {"dry_run": "true"},
        {"dry_run": 1},
        {"dry_run": [True]},
        {"dry_run": False},
        {"options": {"dry_run": True}},
        {"dry_run": True, "dryRun": False},
    ],
)
def test_only_the_exact_argument_makes_a_read(arguments):
    policy = Policy(load_connector("tripo"))
    quote = classify(policy, "tripo_text_to_3d", {"dry_run": True}, False)
    assert (quote.effect, quote.paid) == ("read", False)
    found = classify(policy, "tripo_text_to_3d", arguments, False)
    assert (found.effect, found.paid) == ("mutating", True)


def test_a_flag_counts_only_on_the_tools_that_have_it():
    assert judge("tripo", "tripo_texture", {"dry_run": True}).effect == "mutating"
    assert judge("higgsfield", "apps_invoke", {"action": "list"}).effect == "mutating"
    assert judge("higgsfield", "generate_image", {"params": {"get_cost": True}}).effect == "mutating"


def test_what_is_remembered_stays_bounded():
    policy = Policy(load_connector("uefn"))
    for number in range(CACHE_SIZE + 10):
        assert classify(policy, "call_tool", {"tool_name": f"Op{number}"}, False).operation == f"Op{number}"
    assert len(policy.decided) <= CACHE_SIZE
