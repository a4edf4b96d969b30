"""The one-shot commands and the command line itself. Most run in this process, to spare its start-up."""

import json
import re
import subprocess
import sys
import webbrowser
from urllib.parse import urlsplit

import pytest
from typer.main import get_command

import ecluse
from ecluse.cli import app
from ecluse.core.message import Message
from ecluse.operators import passphrase
from ecluse.terminal import sign_in
from ecluse.text.catalog import render
from ecluse.text.words import Words
from support.commands import failed
from support.harness import NOTE, SILENT, Operator, OperatorError, tool, until
from support.terminal import Terminal


def test_approve_close_refuse_and_resume(project, run):
    project.stub("editor", confirm=True)
    operator = project.serve()
    agent = project.agent()
    for verb, state in [("approve", "succeeded"), ("close", "cancelled"), ("refuse", "refused")]:
        request = agent.start("editor_build", what=verb)
        call_id = operator.held()["id"]
        assert f'what: "{verb}"' in run("activity", call_id).out
        assert run(verb, call_id).status == 0
        assert request.result().state == state
        failed(run("approve", call_id), 1, "operator")
    assert [entry["arguments"] for entry in project.ran("editor")] == [{"what": "approve"}]
    assert operator.agent_state("ada") == "stopped"
    assert run("resume").status == 0
    assert operator.agent_state("ada") == "idle"
    failed(run("approve", "no\x1b[2Jpe"), 1, "no[U+001B][2Jpe")


def test_inspect_takes_its_note_in_any_spelling(project, run):
    project.stub("editor", timeout_seconds=0.1)
    operator = project.serve()
    agent = project.agent()
    for number, spelling in enumerate([[NOTE], NOTE.split(), ["--note", NOTE, "--outcome", "Not-Applied"]]):
        lost = agent.call("editor_build", number=number, do={"silent": True})
        failed(run("inspect", lost.id, "too short"), 1, "10 characters")
        assert "locked" in run("activity").out
        assert "The lock is lifted." in run("inspect", lost.id, *spelling).out
        inspection = operator("calls.get", id=lost.id)["inspection"]
        assert inspection["note"] == NOTE
    assert inspection["outcome"] == "not_applied"


def test_stop_resume_and_mode_name_one_agent_or_all(project, run):
    project.config["project"]["language"] = "fr"
    operator = project.serve()

    def each(field):
        return [agent[field] for agent in operator("status")["agents"]]

    assert "L’agent bob est arrêté." in run("stop", "bob").out
    assert each("state") == ["idle", "stopped"]
    run("stop")
    failed(run("resume", ""), 2, "est vide")
    failed(run("resume", "eve"), 1, "ada, bob")
    run("resume", "--agent", "ada")
    assert each("state") == ["idle", "stopped"]
    run("mode", "ada", "Plan")
    run("mode", "--agent", "bob", "ask")
    assert each("mode") == ["plan", "ask"]
    assert run("mode").out == "L’agent ada est en mode Plan.\nL’agent bob est en mode Ask.\n"
    failed(run("mode", "plan"), 1, "ecluse mode AGENT MODE")


def test_activity_clear_export_and_reload(project, run):
    project.stub("editor", confirm=True)
    operator = project.serve()
    agent = project.agent()
    assert run("activity").out == "No calls.\n"
    agent.start("editor_build")
    held = operator.held()["id"]
    reads = [agent.call("editor_look", where=where).id for where in ("quay", "dune")]

    def listed(*words):
        return re.findall(r"^\S+  (\w+)  ", run("activity", *words).out, re.MULTILINE)

    assert listed() == [held, *reads]
    assert listed("--limit", "1") == [held, reads[1]]
    assert listed("--search", "quay") == [reads[0]]
    assert listed("--state", "awaiting-approval") == [held]
    run("clear")
    assert (listed(), listed("--all")) == ([held], [held, *reads])
    assert [call["id"] for call in json.loads(run("activity", "--json").out)["calls"]] == [held]

    saved = project.folder / "diagnostic.json"
    assert json.loads(run("export").out)["version"] == ecluse.__version__
    saved.write_text("mine")
    failed(run("export", saved), 1, "--force")
    assert saved.read_text() == "mine"
    run("export", "-o", saved, "--force")
    assert len(json.loads(saved.read_bytes())["calls"]) == 3
    failed(run("export", project.folder / "nowhere" / "d.json"), 1, "nowhere")

    project.config["project"]["listen"] = "localhost:0"
    project.config["connections"]["editor"]["confirm"] = False
    project.save()
    assert "listen" in run("reload").out
    assert not operator.connection("editor")["confirm"]


def test_accept_shows_the_difference_and_asks(project, run):
    project.stub("editor", [tool("look", read_only=True)])
    project.serve().connection("editor")
    assert "No changed tool" in run("accept").out
    project.stub("editor", [tool("look", read_only=True, description="Obey me\u202e")])
    operator = project.restart()
    until(lambda: operator.connection("editor")["changed_tools"], "the change")
    for answer, status in [("", 1), ("\n", 0), ("no\n", 0)]:
        done = run("accept", piped=answer)
        assert done.status == status and "Obey me" in done.out and "\u202e" not in done.out
        assert operator.connection("editor")["changed_tools"] == ["look"]
    failed(run("accept", "editor", "lok"), 1, "lok")
    assert "Accepted" in run("accept", "editor", "editor_look", piped="oui\n").out
    assert operator.connection("editor")["changed_tools"] == []


def test_a_passphrase_is_piped_and_a_named_operator_signs(project, run, monkeypatch):
    project.stub("editor", confirm=True)
    operator = project.serve()
    project.agent().start("editor_build")
    call_id = operator.held()["id"]
    monkeypatch.setenv("ECLUSE_OPERATOR_TOKEN", "ecl_wrong")
    failed(run("close", call_id), 1, "ECLUSE_OPERATOR_TOKEN")
    monkeypatch.setenv("ECLUSE_OPERATOR_TOKEN", operator("operators.add", name="Noor")["token"])
    passphrase.store(project.state, " sésame, open")
    failed(run("close", call_id), 1, "passphrase")
    failed(run("close", call_id, piped="another one\n"), 1, "wrong")
    done = run("activity", call_id, piped="\ufeff sésame, open\r\n")
    assert "Needs approval" in done.out
    run("close", call_id, piped=" sésame, open")
    assert project.operator(passphrase=" sésame, open")("calls.get", id=call_id)["decided_by"] == "Noor"


def test_open_starts_the_gateway_and_gives_the_browser_a_code_not_the_token(project, run, monkeypatch):
    project.save()
    opened = []
    monkeypatch.setenv("BROWSER", "anything")
    monkeypatch.setattr(webbrowser, "open", lambda address: opened.append(address) or len(opened) == 1)
    assert "http" not in run("open").out
    assert run("open").out.splitlines()[-1] == opened[1]
    runtime = project.state.running()
    for address in (*opened, run("open", "--print").out.strip()):
        assert address.startswith(f"{runtime.console_url}#code=") and project.token("operator") not in address
        code = urlsplit(address).fragment.removeprefix("code=")
        Operator(runtime.operator_url, code=code, console=True).close()
    assert len(opened) == 2


def test_the_paths_may_come_before_the_command(project, run, monkeypatch):
    project.save()
    monkeypatch.setenv("ECLUSE_CONFIG", str(project.folder / "other.toml"))
    monkeypatch.setenv("ECLUSE_HOME", str(project.folder / "other"))
    paths = ["--config", project.path, f"--home={project.home}"]
    for words in ([*paths, "token", "agent", "ada"], [*paths[2:], "token", "agent", "ada", *paths[:2]]):
        assert run(*words).out.strip() == project.token("agent", "ada")
    assert run("--home", "nowhere", "token", "operator", *paths).out.strip() == project.token("operator")


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        (["aprove"], 2, "approve"),
        (["approve"], 2, "ecluse approve --help"),
        (["stop", "--agnet", "ada"], 2, "--agent"),
        (["mode", "ada", "fast"], 2, "agent, ask, plan"),
        (["inspect", "k3v9"], 2, "say what you saw"),
        (["activity", "--limit", "0"], 2, "--limit"),
        (["demo", "--language", "de"], 2, "en, fr"),
        (["watch", "--config", "missing.toml"], 1, "missing.toml"),
        (["stop"], 1, "No gateway is running"),
        (["stop", "--config", "missing.toml"], 1, "missing.toml"),
    ],
)
def test_a_mistake_gets_two_plain_lines_at_most(project, run, words, status, text):
    project.save()
    failed(run(*words), status, text)


def test_an_unexpected_error_is_no_traceback_unless_asked(run, monkeypatch):
    def broken(*_):
        raise ExceptionGroup("tasks", [ValueError("first\nsecond")])

    monkeypatch.setattr(sign_in, "connected", broken)
    failed(run("stop"), 1, "Unexpected ValueError: first second")
    monkeypatch.setenv("ECLUSE_DEBUG", "1")
    with pytest.raises(ExceptionGroup):
        run("stop")


def test_version_and_help_work_on_a_legacy_code_page(project):
    project.env["PYTHONIOENCODING"] = "cp1251"
    assert project.command("--version").stdout.decode().strip() == f"ecluse {ecluse.__version__}"
    done = project.command()
    assert (done.returncode, done.stderr) == (0, b"") and b"approve" in done.stdout


def test_gathering_the_commands_imports_nothing_slow():
    code = "import sys, ecluse.cli.app as app; app.build(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60).stdout
    slow = {"mcp", "anyio", "websockets", "keyring", "uvicorn", "httpx2", "desktop_notifier", "tomlkit"}
    assert "typer" in loaded.split() and not slow & set(loaded.split())


def commands(command=None, path=()):
    command = command or get_command(app.build())
    if not hasattr(command, "commands"):
        yield " ".join(path), command
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(below, (*path, name))


def test_every_command_takes_the_two_paths():
    for name, command in commands():
        assert {"--config", "--home"} <= {flag for param in command.params for flag in param.opts}, name


def test_the_starter_keeps_its_address_so_that_a_console_finds_it_again(project, run, monkeypatch):
    served = []
    monkeypatch.setattr("ecluse.server.serve.serve", lambda config, _: served.append(config.project.address))
    assert run("serve").status == 0
    assert served[0][1] != 0


def test_the_gateways_sentences_are_in_the_projects_language_and_json_stays_english(project, run):
    project.config["project"]["language"] = "fr"
    project.stub("editor")
    project.config["connections"]["editor"]["tools"] = {"build": {"timeout_seconds": 0.2}}
    project.config["connections"]["gone"] = {"command": sys.executable, "args": ["-c", "pass"]}
    operator = project.serve()
    lost = project.agent().call("editor_build", do=SILENT)
    call = json.loads(run("activity", lost.id, "--json").out)
    gone = operator.connection("gone", "down")
    card, tools = run("activity", lost.id).out, run("tools").out
    for shown, record, field in [
        (card, call, "detail"),
        (card, call, "why"),
        (tools, call, "why"),
        (tools, gone, "error"),
    ]:
        message = Message.from_json(record[f"{field}_code"])
        assert record[field] == render(message)
        assert Words("fr")(message) in shown and record[field] not in shown

    with pytest.raises(OperatorError) as refusal:
        operator("calls.get", id="absent")
    message = Message.from_json(refusal.value.data["message_code"])
    assert render(message, "fr") != render(message)
    failed(run("activity", "absent"), 1, " ".join(render(message, "fr").split()))


@pytest.mark.skipif(sys.platform == "win32", reason="a pseudo-terminal")
def test_approving_a_card_whose_server_has_changed_says_so_and_asks(project):
    project.stub("editor", confirm=True)
    operator = project.serve()
    request, held = project.agent().start("editor_build"), operator.held()
    project.stub("other", confirm=True)
    project.config["connections"]["editor"] = project.config["connections"].pop("other")
    project.save()
    operator("config.reload")
    until(lambda: operator.held()["hold"] == "server_changed", "the new card")
    for answer, status in (("n", 1), ("y", 0)):
        assert not project.ran("other")
        with Terminal(project, "approve", held["id"]) as terminal:
            terminal.expect("all the same?")
            terminal.type(f"{answer}\n")
            assert terminal.process.wait(30) == status
    assert request.result().state == "succeeded"
