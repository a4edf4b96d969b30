"""Rule files that users write."""

import re
from pathlib import Path

import pytest

from ecluse.config.connectors import load_connector
from ecluse.config.errors import ConfigError
from ecluse.config.load import load_config
from ecluse.core.classify import Policy, classify
from ecluse.text.catalog import render

MANUAL = Path(__file__).parents[2] / "docs/reference/connectors/rule-files.md"


@pytest.fixture
def load(tmp_path):
    def load(text, kind="generic", encoding="utf-8"):
        (tmp_path / "mine.toml").write_text(text, encoding=encoding)
        return load_connector(kind, tmp_path / "mine.toml")

    return load


def judge(connector, tool, **arguments):
    return classify(Policy(connector), tool, arguments, False)


def failure(text):
    return {"result": {"content": [{"type": "text", "text": text}], "isError": True}}


def test_the_manuals_examples_make_one_working_file(load):
    examples = re.findall(r"```toml\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    connector = load("\n".join(text for text in examples if not text.startswith("[connections")))
    assert (connector.timeout_seconds, connector.max_concurrent) == (90, 1)
    assert judge(connector, "list_tracks").effect == "read"
    assert judge(connector, "master_track", options={"preview": True}).effect == "read"
    paid = judge(connector, "master_track")
    assert (paid.effect, paid.paid, [read.tool for read in paid.inspect_with]) == (
        "mutating",
        True,
        ["list_jobs"],
    )
    tools = ["list_tracks", "get_session", "read_lyrics"]
    looks = connector.survey_plan("add_track", {}, True, tools).looks()
    assert [look.tool for look in looks] == ["get_session", "list_tracks"]
    (lyrics,) = connector.survey_plan("write_lyrics", {"file": "a.txt"}, False, tools).surveys
    assert lyrics.look.arguments == {"file": "a.txt"}
    assert lyrics.read({"content": [{"type": "text", "text": "La"}]}).keys() == {"a.txt"}
    assert judge(connector, "run", module="Mixer", command="GetVolume").effect == "read"
    assert not judge(connector, "run", module="Transport", command="Play").locks
    assert connector.read_reply("run", failure("Error: Studio is not running")) == "not_sent"
    assert connector.read_reply("run", failure("Error: HTTP 502")) == "unknown"
    (probe,) = connector.project_probes(tools)
    assert probe.read({"structuredContent": {"session": {"path": "C:/Songs/Tide.song"}}}) == "Tide"


@pytest.mark.parametrize("page", ["uefn", "blender", "meshy", "tripo", "higgsfield", "images"])
def test_each_page_opens_with_a_connection_that_loads(tmp_path, page):
    text = MANUAL.with_name(f"{page}.md").read_text(encoding="utf-8")
    example = re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1]
    (tmp_path / "ecluse.toml").write_text(f'[project]\nid = "harbour"\n{example}', encoding="utf-8")
    assert [each.kind for each in load_config(tmp_path / "ecluse.toml").connections.values()] == [page]


def test_a_users_file_speaks_before_the_built_in_one(load):
    connector = load(
        """
        timeout_seconds = 20
        tools = [{ names = ["get_log"], effect = "Mutating" }, { names = ["undo"], locks = false }]
        dispatchers.call_tool.reads = { "Mine.Tools" = ["Peek"] }
        replies = [{ means = "tool_error", starts = ["timed out waiting for the user"] }]
        """,
        "uefn",
        "utf-16",
    )
    assert (connector.timeout_seconds, connector.max_concurrent) == (20, 1)
    assert render(judge(connector, "get_log").why) == "mine.toml lists it as mutating."
    assert judge(connector, "ping").effect == "read"
    assert (judge(connector, "undo").effect, judge(connector, "undo").locks) == ("mutating", False)
    assert judge(connector, "call_tool", toolset_name="Mine.Tools", tool_name="Peek").effect == "read"
    assert connector.read_reply("undo", failure("timed out waiting for the user")) == "tool_error"
    assert connector.read_reply("undo", failure("timed out")) == "unknown"
    assert judge(load_connector("uefn"), "get_log").effect == "read"


def test_a_glob_on_tools_does_not_vouch_for_a_dispatchers_operations(load):
    connector = load('tools = [{ names = ["*"], effect = "read" }]\ndispatchers.run.name_argument = "op"')
    assert judge(connector, "other").effect == "read"
    assert judge(connector, "run", op="Erase").effect == "mutating"


def test_a_rule_on_a_dispatcher_may_tighten_all_of_it(load):
    connector = load('tools = [{ names = ["call_tool"], effect = "mutating" }]', "uefn")
    read = {"toolset_name": "VerseToolset.VerseToolset", "tool_name": "ReadFile"}
    assert judge(connector, "call_tool", **read).effect == "mutating"


def test_an_unclear_operation_is_held_if_any_operation_is(load):
    connector = load(
        """
        [dispatchers.run]
        name_argument = "op"
        operations = [{ names = ["Buy"], confirm = true, paid = true }]
        """
    )
    assert not judge(connector, "run", op="Draw").confirm
    unclear = judge(connector, "run", op="Buy", note="x")
    assert (unclear.confirm, unclear.paid, unclear.operation) == (True, True, None)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('[[tools]]\nnames = ["a"]\nconfrim = true', r"confrim.*confirm"),
        ('[[tools]]\nname = "a"', r"name\b.*names"),
        ('[[tools]]\nnames = ["a"]\neffect = "reed"', r"effect.*read"),
        ('[[tools]]\nnames = ["a"]\nlocks = "no"', r"locks.*true or false"),
        ("[[tools]]\nnames = []", r"names"),
        ('[[tools]]\nnames = ["a"]\nwhen = { mode = [] }', r"when.*mode"),
        ('[[tools]]\nnames = ["a"]\nwhen = { mode = {} }', r"when.*mode"),
        ('[[replies]]\nmeans = "unknown"', r"starts"),
        ('[[replies]]\nmeans = "unknown"\nstarts = ["(oops"]', r"not a regular expression"),
        ('[[replies]]\nmeans = "not_sent"\nstarts = [".*"]', r"matches an empty"),
        ('[[replies]]\nmeans = "not_sent"\ncontains = ["refused"]', r"contains"),
        ('[dispatchers.run]\nreads = { A = ["B"] }', r"dispatchers.run.*name_argument"),
        ('[[project]]\ntool = "a"\ntext_field = "b"\npatterns = ["c"]', r"brackets"),
        ("[[tools]", r"line 1"),
    ],
)
def test_a_mistake_names_the_file_and_its_cause(load, text, says):
    with pytest.raises(ConfigError, match=rf"mine\.toml.*{says}"):
        load(text)


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match=r"gone\.toml"):
        load_connector("generic", tmp_path / "gone.toml")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('surveys = [{ tool = "a", items = "b", key = "c", cases = [{ when.x = 1 }] }]', "give `names`"),
        ('file_surveys = [{ tool = "a", path = "b" }]', "give `names`"),
        ('file_surveys = [{ names = ["w"], tool = "a", path = "b", old = "c" }]', "both `old` and `new`"),
        ('tools = [{ names = ["a"], before_version = "v2" }]', "numbers and dots"),
    ],
)
def test_a_mistake_in_a_survey_or_a_version_is_explained(load, text, advice):
    with pytest.raises(ConfigError, match=advice):
        load(text)
