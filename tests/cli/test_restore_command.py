"""`ecluse restore` says what is at stake first, and drops nothing that its user did not agree to."""

import re
import sys

import pytest

from ecluse.errors import EcluseError
from ecluse.terminal.keys import Keyboard
from ecluse.terminal.restoring import Consent, go_back
from ecluse.terminal.screen import Screen
from support.commands import failed
from support.terminal import Terminal


@pytest.fixture
def made(project):
    """The id of a call that created a file, and that file."""
    project.config["connections"]["files"] = {"kind": "files"}
    project.stub("editor")
    project.serve()
    return project.agent().call("fs_write", path="new.verse", content="one").id, project.root / "new.verse"


def test_without_a_terminal_it_acts_only_if_nothing_is_lost_or_the_flag_is_given(project, run, made):
    call_id, file = made
    assert f"ecluse restore {call_id}" in run("activity", call_id).out
    done = run("restore", call_id)
    assert done.status == 0 and not file.exists()
    [undoing] = re.findall(r"ecluse restore (\w+)", done.out)
    assert run("restore", undoing).status == 0 and file.read_text() == "one"

    file.write_text("my own work")
    for flags in ([], ["--discard"]):
        done = run("restore", call_id, *flags, piped="yes\n")
        assert (
            done.status == 1 and "new.verse has been changed since" in done.out and "add --force." in done.err
        )
    assert file.read_text() == "my own work"
    assert run("restore", call_id, "--force").status == 0 and not file.exists()
    failed(run("restore", project.agent().call("editor_build").id), 1, "no way back")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_at_a_terminal_it_asks_and_asks_again_if_work_came_meanwhile(project, made):
    call_id, file = made
    with Terminal(project, "restore", call_id) as terminal:
        assert "No later work" in terminal.expect("Go back? (y/N)")
        file.write_text("my own work")
        terminal.expect("> ")
        terminal.type("y\n")
        assert "has been changed since" in terminal.expect("Go back? (y/N)")
        assert file.read_text() == "my own work"
        terminal.expect("> ")
        terminal.type("y\n")
        assert terminal.exit_status() == 0
    assert not file.exists()


class Gateway:
    """Stands for a scene with painted pixels, whose restore ends unknown."""

    def __init__(self):
        self.restored = []

    def preview_restore(self, call_id, only):
        texts = {"later": [], "would_lose": ["Painted pixels."], "not_undone": ["Files were written."]}
        texts["obstacles"] = []
        codes = {f"{name}_code": [None] * len(each) for name, each in texts.items()}
        return texts | codes | {"version": "v", "files": {}, "chosen": {"paths": [], "scenes": []}}

    def call(self, call_id):
        call = {"id": call_id, "agent": "ada", "tool": "paint", "effect": "mutating", "created_at": 0}
        return call | {"state": "unknown", "detail": None}

    def restore(self, call_id, only, **consent):
        self.restored.append(consent)
        return self.call("r1")


class Typist(Keyboard):
    present = True

    def __init__(self, answer):
        self.line = lambda: answer


@pytest.mark.parametrize(
    ("keyboard", "given", "error", "restored"),
    [
        (Keyboard(), Consent(force=True), "add --discard", []),
        (Typist(""), Consent(True, True), "Nothing was restored", []),
        (Keyboard(), Consent(discard=True), "did not succeed", [{"force": False, "discard": True}]),
        (Typist("Oui"), Consent(), "did not succeed", [{"force": False, "discard": True}]),
    ],
)
def test_a_loss_for_good_needs_its_own_consent_and_only_a_success_is_no_error(
    capsys, keyboard, given, error, restored
):
    gateway = Gateway()
    with pytest.raises(EcluseError, match=error):
        go_back(gateway, Screen("en"), keyboard, "c1", given)
    shown = capsys.readouterr().out
    assert "lost for good" in shown and "Painted pixels." in shown and "Files were written." in shown
    assert gateway.restored == restored


def test_refuse_and_close_pass_a_note_to_the_agent(project, run):
    project.stub("editor", confirm=True)
    operator = project.serve()
    for verb in ("close", "refuse"):
        request = project.agent().start("editor_build", what=verb)
        call_id = operator.held()["id"]
        run(verb, call_id, "--note", "Only the small crate.")
        assert "Only the small crate." in request.result().text
        assert "│ Only the small crate." in run("activity", call_id).out
