import re
import signal
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import psutil
import pytest

from ecluse.demo import stage
from ecluse.demo.tour import Tour
from ecluse.errors import EcluseError
from ecluse.terminal.keys import Keyboard
from ecluse.terminal.screen import Screen
from support.harness import ECLUSE, NOTE, Operator, until
from support.terminal import Terminal

unix = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal or signals")


@pytest.fixture
def scratch(project):
    """Where the demo makes its folder."""
    folder = project.folder / "tmp é"
    folder.mkdir()
    project.env = {key: value for key, value in project.env.items() if "DISPLAY" not in key}
    project.env |= {"TMPDIR": str(folder), "BROWSER": ""}
    return folder


def alive(processes):
    found = []
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            if each.is_running() and each.status() != psutil.STATUS_ZOMBIE:
                found.append(each)
    return found


def test_auto_runs_in_french_on_a_legacy_code_page_and_leaves_the_users_things_alone(project, scratch):
    project.path.write_text("not even TOML")
    project.env |= {"LANGUAGE": "fr", "PYTHONIOENCODING": "cp850", "ECLUSE_OPERATOR_TOKEN": "someone else's"}
    project.env |= dict.fromkeys(("http_proxy", "ws_proxy", "all_proxy"), "unusable://") | {"no_proxy": ""}
    done = project.command("demo", "--auto", stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stderr) == (0, b"")
    shown = done.stdout.decode("cp850")
    steps = [
        "Terminée",
        "À valider",
        "Exécutée",
        "Résultat inconnu",
        "Ajout\xa0: Pont",
        "Refusée",
        "les deux fichiers sont revenus",
        "Île, Jetée, Phare, Pont, Pin",
    ]
    assert sorted(steps, key=shown.index) == steps
    assert "\\u" not in shown
    assert not list(scratch.iterdir()) and not project.home.exists()


def test_auto_fails_if_the_lock_lets_a_second_bridge_through(monkeypatch):
    settings = stage._settings("en")
    settings["connections"]["editor"]["tools"]["build_bridge"] |= {"locks": False, "timeout_seconds": 0.3}
    monkeypatch.setattr(stage, "_settings", lambda language: settings)
    with pytest.raises(EcluseError, match="The demo went wrong: the lock"), stage.open_stage("en") as opened:
        Tour(opened, Screen("en"), Keyboard()).run()
    assert not opened.folder.exists()


def test_without_a_terminal_it_points_to_auto(project):
    done = project.command("demo", input=b"")
    assert done.returncode == 1 and b"ecluse demo --auto" in done.stderr


@unix
@pytest.mark.slow
def test_a_user_refuses_resumes_and_allows_in_the_terminal_then_inspects_in_the_console(project, scratch):
    with Terminal(project, "demo", "--language", "en") as terminal:
        terminal.expect("[Enter] Begin")
        children = psutil.Process(terminal.process.pid).children(recursive=True)
        terminal.type("o")
        terminal.expect("within a minute:\n")
        address = urlsplit(terminal.expect("\n").strip())
        code = address.fragment.removeprefix("code=")
        console = Operator(f"ws://{address.netloc}/operator", code=code, console=True)
        for prompt, key in [
            ("[Enter] Begin", "\n"),
            ("[r] Refuse", "r"),
            ("[g] Resume", "g"),
            ("[a] Allow once", "a"),
            ("[Enter] Go on", "\n"),
            ("[Enter] Go on", "\n"),
        ]:
            terminal.expect(prompt)
            terminal.type(key)
        terminal.expect("── Unknown result")
        console("calls.inspect", id=console.calls("unknown")[0]["id"], note=NOTE)
        console.close()
        terminal.expect("[Enter] Go on")
        terminal.type("\n")
        assert "1 file removed" in terminal.expect("[Enter] Go back")
        terminal.type("\n")
        assert "exactly once" in terminal.expect("[Enter] Finish")
        terminal.type("\n")
        assert terminal.exit_status() == 0
    assert len(children) >= 2 and not alive(children) and not list(scratch.iterdir())


@unix
@pytest.mark.slow
def test_control_c_on_a_held_call_leaves_nothing(project, scratch):
    with Terminal(project, "demo", "--language", "en") as terminal:
        terminal.expect("[Enter] Begin")
        children = psutil.Process(terminal.process.pid).children(recursive=True)
        terminal.type("\n")
        terminal.expect("Needs approval")
        terminal.type("\x03")
        assert terminal.exit_status() == 130
        assert not re.search("Traceback|Error|ecluse:", terminal.text)
    assert len(children) >= 2 and not alive(children) and not list(scratch.iterdir())


@unix
@pytest.mark.parametrize(("moment", "ending"), [("starting", signal.SIGINT), ("under way", 9)])
@pytest.mark.slow
def test_it_leaves_nothing_when_interrupted_early_or_killed(project, scratch, moment, ending):
    command = [*ECLUSE, "demo", "--auto", "--language", "en"]
    demo = project.spawn(command, env=project.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    if moment == "under way":
        assert any(line.startswith(b"3/6") for line in demo.stdout)
    children = until(lambda: psutil.Process(demo.pid).children(recursive=True), "the gateway")
    demo.send_signal(ending)
    assert demo.communicate(timeout=60)[1] == b""
    until(lambda: not alive(children) and not list(scratch.iterdir()), "the demo to tidy up")
