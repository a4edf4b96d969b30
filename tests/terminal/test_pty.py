"""The commands on a real terminal."""

import signal
import subprocess

import pytest

from ecluse.operators import passphrase
from support.harness import ECLUSE, until
from support.terminal import Terminal

termios = pytest.importorskip("termios", reason="Windows has no pseudo-terminal of this kind")


def test_watch_allows_and_inspects_in_french_and_shows_text_as_text(project):
    project.config["project"]["language"] = "fr"
    project.stub("editor", confirm=True)
    operator = project.serve()
    with Terminal(project, "watch") as terminal:
        usual = termios.tcgetattr(terminal.slave)
        terminal.expect("projet harbour")
        script = "\n".join(f"ligne {number}" for number in range(300)) + "\x1b[2J\u202e[red]é"
        request = project.agent().start("editor_build", script=script, do={"die": True})
        terminal.expect("À valider")
        shown = terminal.expect("[a] Autoriser une fois")
        assert all(f"| ligne {number}\n" in shown for number in range(299))
        assert "ligne 299[U+001B][2J[U+202E][red]é" in shown and "Remontez" in shown
        assert b"\x1b[2J" not in terminal.raw and terminal.raw.count(b"\a") == 1

        terminal.type("a")
        assert request.result().state == "unknown"
        terminal.expect("[i] Consigner une inspection")
        assert terminal.raw.count(b"\a") == 2
        terminal.type("i")
        terminal.expect("> ")
        terminal.type("La jetée est là.x\x7f\n")
        terminal.expect("Le blocage est levé.")
        assert operator("calls.get", id=request.result().id)["inspection"]["note"] == "La jetée est là."

        terminal.type("\x03")
        assert terminal.exit_status() == 0
        assert termios.tcgetattr(terminal.slave) == usual
    assert len(project.ran("editor")) == 1


def test_watch_ignores_a_key_typed_before_it_started_and_asks_for_the_passphrase_once(project):
    project.stub("editor", confirm=True)
    operator = project.serve()
    project.agent().start("editor_build")
    call_id = operator.held()["id"]
    passphrase.store(project.state, "sésame, open")
    with Terminal(project, "watch", LANGUAGE="en") as terminal:
        terminal.expect("passphrase: ")
        terminal.type("sésame, open\na")
        terminal.expect(call_id)
        project.kill()
        terminal.expect("not answering")
        project.spawn([*ECLUSE, "serve"], env=project.env, stderr=subprocess.DEVNULL)
        terminal.expect("The gateway is back.")
        terminal.expect("[c] Close the request")
        terminal.type("c")
        terminal.expect("Request closed")
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.exit_status() == 0
        assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO
        assert "sésame" not in terminal.text and terminal.text.count("passphrase") == 1


def test_what_is_piped_into_watch_answers_nothing_and_every_card_is_printed(project):
    project.stub("editor", confirm=True)
    operator = project.serve()
    for what in ("pier", "港"):
        project.agent().start("editor_build", what=what)
    operator.calls("awaiting_approval", 2)
    output = project.folder / "watch.txt"
    with output.open("wb") as file:
        environment = project.env | {"PYTHONIOENCODING": "cp850"}
        watch = project.spawn([*ECLUSE, "watch"], env=environment, stdin=subprocess.PIPE, stdout=file)
    watch.stdin.write(b"a\n")
    watch.stdin.flush()
    until(lambda: output.read_text("cp850").count("what:") == 2, "both cards")
    assert '│ what: "\\u6e2f"' in output.read_text("cp850")
    assert "No keyboard here" in output.read_text("cp850")
    assert len(operator.calls("awaiting_approval", 2)) == 2


def test_watch_starts_the_gateway_as_open_does(project):
    project.save()
    with Terminal(project, "watch") as terminal:
        terminal.expect("waiting for calls")
    assert project.state.running()
