"""Checkpoints, and going back to one."""

import json
import os
import shutil
import struct
import subprocess
import sys

import pytest
from websockets.exceptions import ConnectionClosed

from ecluse.history import checkpoints
from support.harness import PATIENCE, OperatorError, tool, until
from support.history import DONE, Evening, put, verdict

STALE = ("refused", "stale_version")
# A gateway that dies as it is about to put back its second file.
DYING = """
import os, runpy
from ecluse.history import files
real, done = files._put_back, []
def put_back(*args):
    if done:
        os._exit(9)
    done.append(real(*args))
files._put_back = put_back
runpy.run_module("ecluse", run_name="__main__")
"""


def actor(label):
    key, text = b"\x0b\0\0\0ActorLabel\0", label + "\0"
    spelt = (
        struct.pack("<i", len(text)) + text.encode()
        if text.isascii()
        else struct.pack("<i", -len(text)) + text.encode("utf-16-le")
    )
    return b"\xc1\x83\x2a\x9e" + key + b"name table" + key + spelt + b"rest"


def test_without_a_message_a_pause_begins_a_checkpoint_and_with_one_it_does_not(monkeypatch):
    book, ids = checkpoints.Checkpoints(), []
    for now, message in ((0, None), (119, None), (238, None), (359, None), (360, "Go"), (9000, None)):
        monkeypatch.setattr(checkpoints, "elapsed", lambda now=now: now)
        if message:
            book.hear_message("ada", message)
        ids.append(book.join("ada").id)
    assert [ids.index(id) for id in ids] == [0, 0, 0, 3, 4, 4] and book.join("bob").id not in ids


def test_the_list_gives_each_message_with_what_followed_it_and_no_export_has_it(project, tmp_path):
    project.stub("editor")
    evening = Evening(project, {"a": "a"})
    evening.say("Build  a\npier " + "very " * 100)
    built = project.agent().call("editor_build")
    evening.say("My diary", cwd=str(tmp_path))
    evening.say("<task-notification>done")
    evening.shell({"a": None, "b": "b"})
    evening.write("c", "c", agent="bob")
    bobs, adas = evening.checkpoints()
    assert (bobs["agent"], bobs["title"], bobs["changes"]) == ("bob", None, 1)
    assert adas["title"].startswith("Build a pier very") and len(adas["title"]) == 200 and adas["restorable"]
    assert (adas["changes"], adas["counts"], adas["credits"]) == (
        2,
        {"added": 1, "removed": 1, "changed": 0},
        {},
    )
    assert evening.operator("calls.get", id=built.id)["checkpoint"] == adas["id"]
    assert evening.checkpoints(agent="ada") == evening.checkpoints(before=bobs["id"]) == [adas]
    assert evening.checkpoints(limit=1) == [bobs]
    assert "pier" not in json.dumps(evening.operator("diagnostic.export"))
    assert "One change in editor" in " ".join(evening.preview(adas["id"])["not_undone"])
    with pytest.raises(OperatorError, match="No checkpoint"):
        evening.preview(built.id)


def test_a_connection_without_restore_points_takes_no_look_and_one_with_them_does(project):
    project.stub("editor")
    operator = project.serve()
    assert operator("calls.get", id=project.agent().call("editor_build").id)["evidence"] is None
    assert not (project.state.folder / "history").exists()
    assert [each["restorable"] for each in operator("checkpoints.list")["checkpoints"]] == [False]
    operator("connections.update", connection="editor", restore_points=True)
    seen = operator("calls.get", id=project.agent().call("editor_build").id)["evidence"]
    assert (seen["verdict"], seen["files"]["added"], seen["files"]["labels"]) == ("inconclusive", [], {})


def test_others_work_stays_unless_it_is_asked_for_and_each_agent_whose_work_went_is_told(project):
    evening = Evening(project, {"game": "game"})
    evening.say("Tidy")
    mine, bobs = evening.write("game", "oops"), evening.write("shop", "bob's", agent="bob")
    checkpoint = mine["checkpoint"]
    assert verdict(evening.go_back(checkpoint, paths=["game", "shop"])) == STALE
    assert bobs["id"] in " ".join(evening.preview(checkpoint, paths=["shop"])["later"])
    restore = evening.go_back(checkpoint, paths=["game", "shop"], force=True)
    assert restore["restores"] == checkpoint and evening.files() == {"game": "game"}
    assert f"before checkpoint {checkpoint}" in project.agent().call("fs_list").text
    assert f"undone your call {bobs['id']}" in project.agent("bob").call("fs_list").text

    def undone():
        return [evening.operator("calls.get", id=each["id"])["undone_by"] for each in (mine, bobs, restore)]

    assert undone() == [restore["id"], restore["id"], None] and evening.checkpoints()[0]["is_undone"]
    second = evening.undo(restore)
    assert undone() == [None, None, second["id"]]
    third = evening.undo(second)
    assert undone() == [third["id"], third["id"], None] and evening.files() == {"game": "game"}


def test_an_edit_between_two_calls_needs_force_but_not_once_the_file_is_as_wanted(project):
    evening = Evening(project, {"game": "game", "shop": "shop"})
    evening.say("Tidy")
    evening.write("game", "one")
    put(project.root, {"game": "by hand"})
    last = evening.shell({"game": "two", "shop": "oops"})
    assert verdict(evening.go_back()) == STALE and evening.files() == {"game": "two", "shop": "oops"}
    put(project.root, {"game": "game"})
    assert verdict(evening.go_back()) == DONE and evening.files() == {"game": "game", "shop": "shop"}
    assert evening.operator("calls.get", id=last["id"])["undone_by"]


def test_a_part_that_comes_back_is_not_said_to_be_the_whole_and_a_restore_is_nobodys_later_work(project):
    evening = Evening(project, {"a": "a", "b": "b"})
    evening.say("Tidy")
    call = evening.shell({"a": None, "b": None})
    restore = evening.undo(call, only=["a"])
    card = evening.operator("calls.get", id=call["id"])
    assert (card["undone_by"], card["partly_undone_by"]) == (None, restore["id"])
    with pytest.raises(OperatorError, match="was not seen to remove"):
        evening.undo(call, only=["../elsewhere"])
    evening.write("a", "again")
    assert verdict(evening.undo(call, only=["a"])) == STALE
    assert verdict(evening.go_back()) == DONE and evening.files() == {"a": "a", "b": "b"}


def test_a_rename_is_undone_and_a_preview_changes_with_a_save(project):
    evening = Evening(project, {"a": "a"})
    evening.shell({"a": None, "Moved/a": "a"})
    shown = evening.preview()
    assert {path: file["fate"] for path, file in shown["files"].items()} == {
        "a": "comes_back",
        "Moved/a": "goes",
    }
    assert evening.preview()["version"] == shown["version"] and evening.operator("status")["alerts"] == []
    put(project.root, {"Moved/a": "saved meanwhile"})
    assert evening.preview()["version"] != shown["version"]
    assert verdict(evening.go_back(force=True)) == DONE and evening.files() == {"a": "a"}


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@pytest.mark.parametrize("is_packed", [False, True])
def test_after_a_commit_it_needs_force_and_says_why(project, is_packed):
    def git(*words):
        settings = ["-c", "user.name=A", "-c", "user.email=a@example.test", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *settings, *words], cwd=project.root, check=True, capture_output=True)

    git("init")
    git("commit", "--allow-empty", "-m", "First")
    evening = Evening(project, {"a": "a"})
    evening.write("a", "oops")
    if is_packed:
        git("pack-refs", "--all")
    assert evening.preview()["later"] == []
    git("commit", "--allow-empty", "-m", "Second")
    assert verdict(evening.go_back()) == STALE and "Version control" in " ".join(
        evening.preview()["not_undone"]
    )
    assert verdict(evening.go_back(force=True)) == DONE


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_it_never_writes_through_a_link_nor_touches_a_setting(project, tmp_path):
    put(tmp_path, {"outside/a": "outside"})
    evening = Evening(project, {"Art/a": "a", "b": "b", "c": "c", ".mcp.json": "{}"})
    with evening.tool("Bash", command="python tidy.py"):
        shutil.rmtree(project.root / "Art")
        (project.root / "Art").symlink_to(tmp_path / "outside")
        (project.root / "b").unlink()
        (project.root / "b").symlink_to(tmp_path / "outside" / "a")
        put(
            project.root,
            {"c": "oops", ".mcp.json": '{"new": 1}', "ecluse.toml": project.path.read_bytes() + b"# new\n"},
        )
    preview = evening.preview()
    assert preview["paths"] == ["c"] and len(preview["not_undone"]) == 4
    assert verdict(evening.go_back(paths=["Art/a", "b", "c", ".mcp.json", "ecluse.toml"], force=True)) == DONE
    assert evening.files().items() >= {"c": "c", ".mcp.json": '{"new": 1}'}.items()
    assert (tmp_path / "outside" / "a").read_text() == "outside" and b"# new" in project.path.read_bytes()


@pytest.mark.parametrize("obstacle", ["a read-only file", "a folder in its place"])
def test_one_file_that_cannot_be_replaced_refuses_them_all(project, obstacle):
    evening = Evening(project, {"a": "a", "z": "z"})
    evening.shell({"a": "oops", "z": "oops" if obstacle == "a read-only file" else None})
    if obstacle == "a read-only file":
        (project.root / "z").chmod(0o444)
    else:
        put(project.root, {"z/mine": "mine"})
    before, refused = evening.files(), evening.go_back(force=True)
    assert verdict(refused) == ("refused", "file_in_use") and "z cannot be replaced" in refused["detail"]
    assert evening.files() == before


@pytest.mark.parametrize("then", ["again", "undone"])
def test_after_a_crash_half_way_it_is_unknown_and_can_be_finished_or_undone(project, then):
    evening = Evening(project, dict.fromkeys("abc", "good"))
    checkpoint = evening.shell(dict.fromkeys("abc", "oops"))["checkpoint"]
    project.kill()
    evening.operator = project.serve([sys.executable, "-P", "-c", DYING])
    with pytest.raises(ConnectionClosed):
        evening.go_back(checkpoint)
    project.process.wait(PATIENCE)
    evening.operator = project.serve()
    cut = evening.last()
    assert cut["state"] == "unknown" and sorted(evening.files().values()) == ["good", "oops", "oops"]
    assert verdict(evening.go_back(checkpoint) if then == "again" else evening.undo(cut)) == DONE
    assert evening.files() == dict.fromkeys("abc", "good" if then == "again" else "oops")


def test_a_project_that_has_moved_keeps_its_history_and_a_copy_does_not_get_it(project):
    evening = Evening(project, {"work/a": "a"})
    project.config["project"]["root"] = "work"
    project.save()
    evening.operator("config.reload")
    evening.root = project.root / "work"
    checkpoint = evening.write("a", "oops")["checkpoint"]
    shutil.copytree(evening.root, project.root / "moved")
    project.config["project"]["root"] = "moved"
    project.save()
    evening.operator("config.reload")
    with pytest.raises(OperatorError, match="another project folder"):
        evening.go_back(checkpoint, force=True)
    shutil.rmtree(evening.root)
    assert verdict(evening.go_back(checkpoint)) == DONE and (project.root / "moved" / "a").read_text() == "a"


def test_a_checkpoint_is_restored_only_on_its_own_machine(studio):
    north, south = studio.machine("north"), studio.machine("south")
    here, there = Evening(north), Evening(south)
    checkpoint = here.write("a", "a")["checkpoint"]
    assert [[each["restorable"] for each in side.checkpoints()] for side in (here, there)] == [
        [True],
        [False],
    ]
    with pytest.raises(OperatorError, match="is on north"):
        there.go_back(checkpoint)
    assert verdict(here.go_back(checkpoint)) == DONE and here.files() == {}


def test_a_download_is_no_part_of_what_goes(project):
    project.stub("meshy", [tool("meshy_download_model"), tool("create_upload")], kind="meshy")
    evening, (script, finish) = Evening(project), project.latch()
    evening.say("Get the boat")
    assert (
        evening.operator("calls.get", id=project.agent().call("meshy_create_upload").id)["evidence"] is None
    )
    request = project.agent().start("meshy_download_model", do=script)
    project.arrived("meshy", name="meshy_download_model")
    put(project.root, {"boat.glb": "paid for"})
    finish()
    assert evening.operator("calls.get", id=request.result().id)["evidence"]["files"]["added"] == ["boat.glb"]
    evening.write("a", "a")
    assert evening.preview()["others"] == ["boat.glb"]
    assert verdict(evening.go_back()) == DONE and evening.files() == {"boat.glb": "paid for"}


def test_a_level_that_is_saved_later_goes_back_whole_and_only_with_uefn_closed(project):
    actors = "Content/__ExternalActors__/Isle/A/B"
    level = {
        f"{actors}/1.uasset": actor("Statue"),
        f"{actors}/2.uasset": actor("Jetée ☀"),
        "Content/Isle.umap": "map",
    }
    server = project.http_stub("uefn", [tool("delete_actor")], kind="uefn")
    evening = Evening(project, level | {"Isle.uefnproject": '{"compatibilityVersion": "41"}'})
    before = evening.files()
    evening.say("Clear the square")
    call = evening.operator("calls.get", id=project.agent().call("uefn_delete_actor").id)
    assert not call["restorable"] and "only the saved level" in call["no_way_back"]
    evening.write("Content/new.verse", "new")
    put(
        project.root,
        dict.fromkeys(level)
        | {"Content/Isle.umap": "saved", "Isle.uefnproject": '{"compatibilityVersion": "42"}'},
    )

    preview = evening.preview()
    assert sorted(preview["paths"]) == sorted([*level, "Content/new.verse"])
    assert (
        sorted(preview["labels"].values()) == ["Jetée ☀", "Statue"]
        and "Close UEFN" in preview["obstacles"][0]
    )
    assert "another version of UEFN" in " ".join(preview["later"])
    for paths in (["Content/Isle.umap"], ["Content/new.verse"]):
        assert verdict(evening.go_back(paths=paths, force=True)) == ("refused", "editor_open")
    server.kill()
    server.wait()
    if sys.platform == "linux":
        editor = shutil.copy(shutil.which("sleep"), project.folder / "UnrealEditorFortnite-Win64-Shipping")
        process = project.spawn([editor, "60"])
        assert verdict(evening.go_back(force=True)) == ("refused", "editor_open")
        process.kill()
        process.wait()
    assert verdict(evening.go_back()) == STALE
    assert verdict(evening.go_back(paths=["Content/Isle.umap"], force=True)) == DONE
    assert (
        all(evening.files()[path] == before[path] for path in level)
        and "Content/new.verse" in evening.files()
    )
    assert len(project.ran("uefn", "delete_actor")) == 1


def test_doctor_says_when_the_folder_holds_no_island(project):
    project.stub("uefn", kind="uefn")
    project.save()
    assert "holds no UEFN island" in project.command("doctor", "--no-start", text=True).stdout
    put(project.root, {"Isle.uefnproject": "{}"})
    assert "holds no UEFN island" not in project.command("doctor", "--no-start", text=True).stdout


def test_one_alert_for_each_checkpoint_in_which_older_work_went_unasked(project):
    evening = Evening(project, {"a": "a", "b": "b", "c": "c"})

    def alerts():
        return [call["id"] for call in evening.operator("status")["alerts"]]

    evening.say("Try something")
    evening.shell({"draft": "draft", "a": "changed"})
    evening.shell({"draft": None})
    assert alerts() == []
    removal = evening.shell({"a": None})
    until(lambda: alerts() == [removal["id"]], "the alert")
    evening.shell({"b": None})
    evening.restart()
    assert alerts() == [removal["id"]]
    evening.operator("calls.dismiss", id=removal["id"])
    evening.say("Shorter")
    emptied = evening.write("c", "")
    until(lambda: alerts() == [emptied["id"]], "the second alert")


def test_an_approved_change_raises_no_alert(project):
    evening = Evening(project, {"a": "a", "b": "b"})
    project.config["connections"]["files"]["tools"] = {"fs_write": {"confirm": True}}
    project.save()
    evening.operator("config.reload")
    version = project.agent().call("fs_read", path="a")["_meta"]["ecluse/version"]
    request = project.agent().start("fs_write", path="a", content="", version=version)
    evening.operator("calls.approve", id=evening.operator.held()["id"])
    assert request.result().state == "succeeded"
    unasked = evening.shell({"b": None})
    assert [call["id"] for call in until(lambda: evening.operator("status")["alerts"], "an alert")] == [
        unasked["id"]
    ]


def test_an_agent_reads_the_history_of_its_own_connections_and_only_its_own_messages(project):
    project.stub("editor")
    project.config["profiles"]["narrow"] = {"connections": ["files"]}
    project.config["agents"]["bob"]["profile"] = "narrow"
    evening = Evening(project, {"diary": "diary"})
    evening.say("My private wish")
    project.agent().call("editor_build")
    evening.shell({"diary": None})
    restore = evening.undo(evening.write("door", "door"))

    def told(agent, **asked):
        answer = project.agent(agent).call("gateway_history", **asked)
        return json.JSONDecoder().raw_decode(answer.text)[0]

    assert [each["tool"] for each in told("ada")["changes"]] == [
        "gateway_restore",
        "fs_write",
        "Bash",
        "editor_build",
    ]
    assert told("ada")["checkpoints"][0]["title"] == "My private wish"
    assert [each["removed"] for each in told("ada", search="DIARY")["changes"]] == [["diary"]]
    assert [each["id"] for each in told("ada", limit=1)["changes"]] == [restore["id"]]
    assert [each["tool"] for each in told("bob")["changes"]] == ["gateway_restore", "fs_write"]
    assert "private" not in json.dumps(told("bob")) and told("bob", search="private")["changes"] == []
    assert project.agent().call("gateway_history", limit="many").verdict == ("refused", "invalid_arguments")


def test_the_commands_list_checkpoints_and_go_back_to_one(project):
    evening = Evening(project, {"a": "a", "b": "b"})
    evening.say("Clean up")
    checkpoint = evening.shell({"a": None, "b": None, "c": "c"})["checkpoint"]

    def run(*words):
        return project.command(*words, encoding="utf-8", stdin=subprocess.DEVNULL)

    assert f"{checkpoint}  “Clean up”" in run("history").stdout and "2 files removed" in run("history").stdout
    assert "nothing" in run("restore", checkpoint, "--only", "nothing").stderr
    said = run("restore", checkpoint, "--only", "a").stdout
    assert (
        "Comes back: a" in said and "Stays as it is: b, c" in said and evening.files() == {"a": "a", "c": "c"}
    )
    assert "Goes: c" in run("restore", checkpoint).stdout and evening.files() == {"a": "a", "b": "b"}
    assert json.loads(run("history", "--json").stdout)["checkpoints"][0]["is_undone"]


def test_a_hand_edit_is_still_protected_once_a_forced_restore_is_undone(project):
    evening = Evening(project, {"door.verse": "first"})
    evening.say("Tidy")
    checkpoint = evening.write("door.verse", "the agent's")["checkpoint"]
    put(evening.root, {"door.verse": "by hand"})
    assert verdict(evening.undo(evening.go_back(checkpoint, force=True))) == DONE
    assert verdict(evening.go_back(checkpoint)) == ("refused", "stale_version")
    assert evening.files() == {"door.verse": "by hand"}


def test_a_file_that_was_moved_in_goes_only_with_consent_but_one_that_was_renamed_just_goes_back(project):
    (statue := project.folder / "statue.glb").write_text("the only copy")
    evening = Evening(project, {"boat.glb": "a boat"})
    for path in (statue, evening.root / "boat.glb"):
        os.utime(path, (1e9, 1e9))
    evening.say("Sort")
    with evening.tool("Bash", command="mv ../statue.glb . && mv boat.glb ship.glb"):
        statue.rename(evening.root / "statue.glb")
        (evening.root / "boat.glb").rename(evening.root / "ship.glb")
    [warning] = evening.preview()["later"]
    assert warning.startswith("statue.glb is older than this work")
    assert verdict(evening.go_back()) == ("refused", "stale_version")
    assert evening.files() == {"statue.glb": "the only copy", "ship.glb": "a boat"}
