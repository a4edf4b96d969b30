"""A client's own file tools and shell, through the real hook."""

import json
import sys

import pytest

from support.harness import LOCKED, until
from support.history import DONE, Evening, index, put, verdict

KEY = "sk-" + "a1B2c3D4" * 4
# A gateway for which two seconds are long after a command, or whose looks take that long.
IMPATIENT = """
import runpy
from ecluse.history import own_tools
own_tools.PROMPT_SECONDS = 0
runpy.run_module("ecluse", run_name="__main__")
"""
SLOW = """
import pathlib, runpy, sys, time
from ecluse.history.folder import Folder
latch, real = pathlib.Path(sys.argv.pop(1)), Folder.walk
def walk(folder):
    while latch.exists():
        time.sleep(0.02)
    return real(folder)
Folder.walk = walk
runpy.run_module("ecluse", run_name="__main__")
"""


def files_of(call):
    return {kind: names for kind, names in call["evidence"]["files"].items() if names and kind != "counts"}


def test_a_tool_is_a_change_that_has_succeeded_and_shows_its_diff_but_never_its_content(project):
    evening = Evening(project, {"game.verse": "Laps := 3\n", "other.verse": "other"})
    with evening.tool("Write", file_path=str(project.root / "game.verse"), content="Laps := 9\n"):
        put(project.root, {"game.verse": "Laps := 9\n", "other.verse": "by hand"})
    call = evening.last()
    wanted = {
        "connection": "@client",
        "tool": "Write",
        "state": "succeeded",
        "effect": "mutating",
        "locks": False,
    }
    assert call.items() >= wanted.items() and call["arguments"] == {"paths": ["game.verse"]}
    assert files_of(call) == {"changed": ["game.verse"]} and call["evidence"]["verdict"] == "changed"
    assert "-Laps := 3\n+Laps := 9" in call["preview"]
    assert [row["id"] for row in evening.operator("calls.list", search="game.verse")["calls"]] == [call["id"]]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (f"curl -H 'Authorization: Bearer {KEY}' -o a https://example.test/a", "Bearer •••"),
        ("MESHY_API_KEY=hunter2hunter2 python get.py", "MESHY_API_KEY=••• python get.py"),
        ("cat > a <<'EOF'\nhunter2 is the file's content\nEOF", "cat > a …"),
        ("Set-Content a @'\nhunter2\n'@", "Set-Content a …"),
    ],
)
def test_a_command_is_kept_without_its_keys_or_a_files_content(project, command, shown):
    call = Evening(project).shell({"a": "a", ".env": "PASSWORD=hunter2", "b.py": f"key = '{KEY}'"}, command)
    assert shown in call["arguments"]["command"]
    assert KEY not in json.dumps(call) and "hunter2" not in json.dumps(call) and "+a" in call["preview"]


def test_one_that_changed_nothing_was_denied_or_worked_elsewhere_leaves_no_row(project, tmp_path):
    evening = Evening(project, {"game.verse": "game"})
    evening.say("Look around")
    evening.shell({}, "ls")
    denied = {"tool_name": "Write", "tool_input": {"file_path": str(project.path)}}
    assert "deny" in evening.hook("PreToolUse", **denied)
    elsewhere = {"tool_name": "Bash", "tool_input": {"command": "make"}, "cwd": str(tmp_path)}
    evening.hook("PreToolUse", **elsewhere)
    put(project.root, {"game.verse": "by hand"})
    evening.hook("PostToolUse", **elsewhere)
    evening.say("Thanks")
    assert evening.rows() == evening.checkpoints() == []
    stored = b"".join(path.read_bytes() for path in project.home.rglob("*") if path.is_file())
    assert b"Thanks" not in stored


def test_the_event_after_a_tool_never_denies_and_its_row_ignores_the_lock(project):
    project.stub("editor")
    evening = Evening(project, {"a": "a"})
    with evening.tool("Bash", command="rm a", after="PostToolUseFailure"):
        assert project.agent("bob").call("editor_build", do={"die": True}).state == "unknown"
        evening.operator("agents.stop", agent="ada")
        put(project.root, {"a": None})
    assert verdict(evening.last()) == DONE and project.agent("bob").call("editor_build").verdict == LOCKED
    assert evening.hook("PostToolUse", tool_name="Bash", tool_input="not an object {") == ""


def test_gemini_pairs_its_events_without_an_id(project):
    evening = Evening(project, {"a": "a"})
    event = {"client": "gemini", "tool_name": "run_shell_command", "tool_input": {"command": "rm a"}}
    evening.hook("BeforeTool", **event)
    put(project.root, {"a": None})
    evening.hook("AfterTool", **event)
    assert verdict(evening.undo(evening.last())) == DONE and evening.files() == {"a": "a"}


@pytest.mark.parametrize("event", ["a read", "a message", "a call", "a preview"])
def test_without_an_event_after_the_next_event_takes_its_place(project, event):
    evening = Evening(project, {"a": "a", "b": "b"})
    evening.say("Tidy")
    with evening.tool("Write", file_path=str(project.root / "b"), after=None):
        put(project.root, {"b": "oops"})
    written = evening.shell({"a": None}, after=None)
    assert written["tool"] == "Write"
    {
        "a read": lambda: evening.hook("PreToolUse", tool_name="Read", tool_input={"file_path": "b"}),
        "a message": lambda: evening.say("What now?"),
        "a call": lambda: evening.write("c", "c"),
        "a preview": evening.preview,
    }[event]()
    put(project.root, {"mine": "mine"})
    evening.say("Go on")
    (removal,) = [
        evening.operator("calls.get", id=row["id"]) for row in evening.rows() if row["tool"] == "Bash"
    ]
    assert files_of(removal) == {"removed": ["a"]} and removal["title"] == "Tidy"
    assert evening.preview()["others"] == ["mine"]
    # What a command's late look found may be the creator's. A file that a tool names is not.
    assert verdict(evening.go_back()) == ("refused", "stale_version")
    assert verdict(evening.undo(written)) == verdict(evening.go_back(force=True)) == DONE
    assert evening.files() == {"a": "a", "b": "b", "mine": "mine"}


def test_a_command_that_outlasts_another_event_still_gets_all_its_changes(project):
    evening = Evening(project, {"a": "a", "b": "b"})
    with evening.tool("Bash", command="python long.py"):
        put(project.root, {"a": None})
        with evening.tool("Write", file_path=str(project.root / "c")):
            put(project.root, {"c": "c"})
        put(project.root, {"b": None})
    seen = [(row["tool"], files_of(evening.operator("calls.get", id=row["id"]))) for row in evening.rows()]
    assert seen == [("Bash", {"removed": ["b"]}), ("Write", {"added": ["c"]}), ("Bash", {"removed": ["a"]})]


def test_a_tool_that_was_running_at_a_crash_gets_its_row(project):
    evening = Evening(project, {"a": "a"})
    with evening.tool("Bash", command="rm a"):
        put(project.root, {"a": None})
        evening.restart()
    assert verdict(evening.undo(evening.last())) == DONE and evening.files() == {"a": "a"}


def test_a_long_command_or_one_beside_another_agents_call_needs_force(project):
    evening = Evening(project, {"a": "a", "b": "b"})
    with evening.tool("Bash", command="rm a"):
        put(project.root, {"a": None})
        evening.write("bob.verse", "bob", agent="bob")
    beside = evening.last()
    assert files_of(beside) == {"removed": ["a"]}
    project.kill()
    evening.operator = project.serve([sys.executable, "-P", "-c", IMPATIENT])
    for call in (beside, evening.shell({"b": None})):
        assert verdict(evening.undo(call)) == ("refused", "stale_version")
        assert verdict(evening.undo(call, only=call["evidence"]["files"]["removed"])) == DONE
    assert evening.files() == {"a": "a", "b": "b", "bob.verse": "bob"}


def test_a_late_look_stops_nothing_and_the_change_says_that_it_has_no_way_back(project):
    latch = project.folder / "slow"
    evening = Evening(project, {"a": "a"}, survey_seconds=0.3)
    project.kill()
    latch.touch()
    evening.operator = project.serve([sys.executable, "-P", "-c", SLOW, latch])
    for call in (evening.shell({"a": None}), evening.write("b", "b")):
        assert verdict(call) == DONE and not call["restorable"] and "took over 0.3 s" in call["no_way_back"]
    latch.unlink()
    until(lambda: index(project, "SELECT 1 FROM versions WHERE path = 'b'"), "the first look")
    assert evening.write("b", "c")["restorable"]
    assert "took over 0.3 s" in " ".join(evening.preview()["not_undone"])


def test_a_folder_with_too_many_files_has_no_history_and_says_so(project):
    evening = Evening(project, dict.fromkeys("abcde", "x"), restore_files=4)
    assert evening.shell({"a": None}) is None
    assert "over 4 files" in evening.write("b", "y")["no_way_back"]
    assert "over 4 files" in evening.operator("status")["project"]["history"]["problem"]
    assert "over 4 files" in project.command("doctor", text=True).stdout


def test_a_file_that_is_too_large_is_named_and_needs_discard_to_be_replaced(project):
    evening = Evening(project, {"film.mp4": "x" * 2000, "a": "a"}, restore_file_bytes=1000)
    call = evening.shell({"a": "y" * 2000})
    assert call["evidence"]["files"]["not_kept"] == ["a", "film.mp4"]
    assert verdict(evening.undo(call, force=True)) == ("refused", "discard_required")
    assert verdict(evening.undo(call, discard=True)) == DONE and evening.files()["a"] == "a"
    gone = evening.shell({"film.mp4": None})
    assert not gone["restorable"] and "film.mp4 has no copy" in gone["no_way_back"]


def test_what_changed_during_a_long_call_to_an_editor_may_be_the_creators(project):
    project.stub("uefn", kind="uefn")
    put(project.root, {"i.uefnproject": "{}", "art.psd": "old"})
    operator = project.serve([sys.executable, "-c", IMPATIENT.replace("own_tools", "calls")])
    script, release = project.latch()
    request = project.agent().start("uefn_build", do=script)
    project.arrived("uefn")
    put(project.root, {"art.psd": "painted meanwhile"})
    release()
    restore = operator("calls.restore", id=request.result().id)
    assert verdict(restore) == ("refused", "stale_version")
    assert (project.root / "art.psd").read_text() == "painted meanwhile"


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD=hunter2hunter2",
        'export GEMINI_API_KEY="AIzaSyA1b2C3d4E5f6G7h8I9j0"\r',
        "token = a8f3K29dLq0Z",
    ],
)
def test_a_copy_of_a_key_file_is_not_shown_under_its_new_name(project, line):
    call = Evening(project, {}).shell(
        {"notes.txt": f"{line}\n", "keys.py": 'JUMP_KEY = "space"\n'}, "cp .env notes.txt"
    )
    assert "notes.txt" not in call["preview"] and "JUMP_KEY" in call["preview"]
