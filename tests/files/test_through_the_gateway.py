"""The file tools as agents and operators meet them."""

import json
import subprocess
import sys

import pytest


@pytest.fixture
def project(project):
    project.config["connections"]["files"] = {"kind": "files", "confirm": True}
    return project


def version(agent, path):
    return agent.call("fs_read", path=path)["_meta"]["ecluse/version"]


def test_writes_are_verified_with_their_diff_and_refusals_have_their_reason(project):
    operator = project.serve()
    ada, bob, verse = project.agent(), project.agent("bob"), project.root / "game.verse"
    verse.write_bytes(b"one\r\n")
    first = version(ada, "game.verse")
    edited = ada.call("fs_edit", path="game.verse", old_text="one", new_text="two", version=first)
    card = operator("calls.get", id=edited.id)
    assert card["verified"] and card["preview"].endswith("-one\n+two\n") and verse.read_bytes() == b"two\r\n"

    token = str(project.state.folder / "tokens" / "operator")
    for tool, arguments, reason in [
        ("fs_write", {"path": "game.verse", "content": "x", "version": first}, "stale_version"),
        ("fs_write", {"path": "../escape", "content": "x"}, "outside_project"),
        ("fs_read", {"path": token}, "outside_project"),
        ("fs_write", {"path": "ecluse.toml", "content": ""}, "no_access"),
        ("fs_read", {"path": "ecluse.toml"}, "no_access"),
    ]:
        assert ada.call(tool, **arguments).verdict == ("refused", reason)
    assert ada.call("fs_write", path="a.txt").verdict == ("failed", "tool_error")
    assert project.agent(query="?mode=ask").call("fs_write", path="a", content="").verdict[1] == "mode"

    current = version(ada, "game.verse")
    racing = [
        agent.start("fs_write", path="game.verse", content=str(number), version=current)
        for number, agent in enumerate([ada, bob] * 4)
    ]
    verdicts = [request.result().verdict for request in racing]
    assert verdicts.pop(int(verse.read_text()))[0] == "succeeded"
    assert set(verdicts) == {("refused", "stale_version")} and not operator.locked()


def test_an_approval_does_not_cover_a_file_that_changed_meanwhile(project):
    project.config["connections"]["files"]["tools"] = {"fs_write": {"confirm": True}}
    operator = project.serve()
    request = project.agent().start("fs_write", path="a.txt", content="agent\n")
    held = operator("calls.get", id=operator.held()["id"])
    assert held["preview"].endswith("+agent\n")
    (project.root / "a.txt").write_text("user")
    operator("calls.approve", id=held["id"])
    assert request.result().verdict == ("refused", "stale_version")
    assert (project.root / "a.txt").read_text() == "user"


def test_a_project_that_holds_its_own_state_hides_only_that(project):
    project.home = project.root.resolve()
    project.env["ECLUSE_HOME"] = str(project.home)
    project.serve()
    ada = project.agent()
    assert ada.call("fs_read", path="harbour/tokens/operator").verdict == ("refused", "no_access")
    assert ada.call("fs_write", path="a.txt", content="x").state == "succeeded"


def test_a_rule_file_that_a_reload_brings_in_cannot_be_written(project):
    project.stub("editor")
    operator = project.serve()
    ada, rules = project.agent(), project.root / "rules.toml"
    assert ada.call("fs_write", path="rules.toml", content="# Mine\n").state == "succeeded"
    project.stub("editor", rules="rules.toml")
    project.save()
    operator("config.reload")
    loosened = ada.call("fs_write", path="rules.toml", content="", version=version(ada, "rules.toml"))
    assert loosened.verdict == ("refused", "no_access") and rules.read_text() == "# Mine\n"


def test_only_an_agent_that_has_read_all_of_a_file_may_replace_it(project):
    project.serve()
    ada, bob, verse = project.agent(), project.agent("bob"), project.root / "game.verse"
    verse.write_text("one\ntwo\nthree\n")

    def read(agent, line):
        return agent.call("fs_read", path="game.verse", offset=line, limit=1)["_meta"]["ecluse/version"]

    def write(agent, version):
        return agent.call("fs_write", path="game.verse", content="new\n", version=version).verdict

    edited = ada.call("fs_edit", path="game.verse", old_text="one", new_text="un", version=read(ada, 1))
    part = edited["_meta"]["ecluse/version"]
    assert write(ada, part) == ("refused", "stale_version")
    read(bob, 2), read(ada, 3)
    assert write(ada, read(ada, 1)) == ("refused", "stale_version")
    read(ada, 2)
    assert write(bob, part) == ("refused", "stale_version") and verse.read_text() == "un\ntwo\nthree\n"
    assert write(ada, part)[0] == "succeeded" and verse.read_text() == "new\n"


def test_a_key_in_an_ordinary_file_is_masked_and_kept(project):
    key, script = "msy_k3Zq9TfWx81LmPq7Rt55", project.root / "buy.py"
    script.write_text(f"KEY = '{key}'\nsize = 1\n")
    operator, ada = project.serve(), project.agent()
    read, found = ada.call("fs_read", path="buy.py"), ada.call("fs_search", query="KEY =")
    seen = read["_meta"]["ecluse/version"]
    assert ada.call("fs_write", path="buy.py", content=read.text, version=seen).state == "refused"
    edited = ada.call("fs_edit", path="buy.py", old_text="size = 1", new_text="size = 2", version=seen)
    assert key not in json.dumps([read, found, operator("calls.get", id=edited.id)])
    assert "buy.py:1" in found.text and ada.call("fs_search", query="msy_k").text == "No match."
    assert script.read_text() == f"KEY = '{key}'\nsize = 2\n"


def test_the_draft_that_a_kill_leaves_is_removed_at_the_next_start(project):
    killed = (
        "import os, sys; from pathlib import Path; from ecluse.files.tools import FileTools\n"
        "os.replace = lambda *_: os._exit(9)\n"
        "FileTools(Path(sys.argv[1]), [], notes=Path(sys.argv[2]))"
        ".call('fs_write', {'path': 'maps/a.txt', 'content': 'x'})"
    )
    project.save()
    subprocess.run(
        [sys.executable, "-c", killed, project.root, project.state.subfolder("drafts")], check=False
    )
    assert list(project.root.glob("maps/*.tmp"))
    project.serve()
    assert project.agent().call("fs_list", path="maps").text == "Nothing is there."
