"""`ecluse hook` as clients run it: a process, an event on stdin, and a real gateway."""

import codecs
import io
import json
import os
import socket
import subprocess
import sys
import threading

import pytest

from ecluse.hook.run import run_hook
from ecluse.text import catalog
from support.harness import ECLUSE, NOTE, PATIENCE, SILENT

SHELL, WRITE, READ = "Bash", "Write", "Read"
DIALECTS = {
    "claude-code": ("PreToolUse", "PowerShell", "NotebookEdit", "notebook_path"),
    "codex": ("PreToolUse", "Bash", "apply_patch", "command"),
    "cursor": ("preToolUse", "Shell", "Delete", "path"),
    "gemini": ("BeforeTool", "run_shell_command", "replace", "file_path"),
    "vscode": ("PreToolUse", "run_in_terminal", "create_file", "filePath"),
}


def fire(project, event, client="claude-code", words=None, **options):
    data = event if isinstance(event, bytes) else json.dumps({"cwd": str(project.root), **event}).encode()
    ended = project.command(*(words or ["hook", client, "--agent", "ada"]), input=data, **options)
    assert (ended.returncode, ended.stderr) == (0, b"")
    return json.loads(ended.stdout) if ended.stdout else None


def use(tool, **given):
    given = given or ({"command": "make"} if tool == SHELL else {"file_path": "pier.verse"})
    return {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": given}


def message(prompt="Go on", **more):
    return {"hook_event_name": "UserPromptSubmit", "prompt": prompt, **more}


def objection(project, event, **options):
    answer = fire(project, event, **options)
    return answer and answer["hookSpecificOutput"]["permissionDecisionReason"]


def denial(client, reason):
    inner = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    claude = {"hookSpecificOutput": {"hookEventName": "PreToolUse", **inner}}
    return {
        "gemini": {"decision": "deny", "reason": reason},
        "cursor": {"permission": "deny", "user_message": reason, "agent_message": reason},
        "vscode": claude | inner,
    }.get(client, claude)


def only_reads_pass(project, why):
    assert objection(project, use(READ)) is None
    assert objection(project, use("mcp__ecluse__fs_write", path="pier.verse")) is None
    assert why in objection(project, use(WRITE))
    assert why in objection(project, use(SHELL))


def test_each_client_gets_its_own_form_of_answer(project):
    project.serve()
    reason = (
        "Écluse: Agents cannot change the gateway's config or its files. Ask the user to make the change."
    )
    for client, (name, shell, write, key) in DIALECTS.items():
        silence = {"permission": "allow"} if client == "cursor" else None
        target = "*** Begin Patch\n*** Update File: ecluse.toml\n" if client == "codex" else "ecluse.toml"
        for event, answer in (
            (use(shell, command="make"), silence),
            (use(shell, command="rm ecluse.toml"), denial(client, reason)),
            (use(write, **{key: target}), denial(client, reason)),
        ):
            assert fire(project, event | {"hook_event_name": name}, client) == answer


def test_cursor_tells_its_user_in_the_projects_language_and_its_model_in_english(project):
    project.config["project"]["language"] = "fr"
    project.save()
    told = fire(project, use("Shell", command="make") | {"hook_event_name": "preToolUse"}, "cursor")
    assert told["permission"] == "deny"
    assert "La passerelle ne répond pas" in told["user_message"]
    assert told["agent_message"].startswith(
        f"Écluse: The gateway did not answer for the project in {project.root}"
    )


def test_a_call_is_still_denied_when_the_catalog_cannot_be_read(monkeypatch, tmp_path, capfd):
    monkeypatch.setattr(catalog, "entries", lambda *_: (tmp_path / "gone.toml").read_text())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"[]")))
    run_hook(["gemini", "--agent", "ada"])
    assert json.loads(capfd.readouterr().out) == {"decision": "deny", "reason": "hook.unreadable"}


def test_the_mode_and_the_profile_cover_the_clients_tools(project):
    operator = project.serve()
    assert objection(project, use(WRITE)) is None
    operator("agents.set_mode", agent="ada", mode="plan")
    only_reads_pass(project, "Ask or Plan")
    assert objection(project, use("TodoWrite", todos=[])) is None
    assert objection(project, use("RenameSymbol", filePath="a.verse"))
    operator("agents.set_mode", agent="ada", mode="agent")
    project.config["profiles"]["builder"]["read_only"] = True
    project.save()
    operator("config.reload")
    only_reads_pass(project, "read-only")


def test_the_lock_covers_them_even_if_the_file_names_another_project(project):
    project.stub("editor", timeout_seconds=0.2)
    operator = project.serve()
    lost = project.agent("bob").call("editor_build", do=SILENT)
    project.path.write_text(project.path.read_text("utf-8").replace("harbour", "fresh"), "utf-8")
    only_reads_pass(project, "locked")
    operator("calls.inspect", id=lost.id, note=NOTE)
    assert objection(project, use(SHELL)) is None


def test_a_stop_covers_every_tool_until_the_user_writes(project):
    operator = project.serve()
    operator("agents.stop")
    assert "stopped" in objection(project, use(READ))
    for other in (
        message(agent_id="a subagent"),
        message("<task-notification>done</task-notification>"),
        message(cursor_version="3.1"),
        message(timestamp="as Copilot sends"),
        message(""),
        {"hook_event_name": "SessionStart", "prompt": "Go on"},
    ):
        assert fire(project, other) is None
        assert operator.agent_state("ada") == "stopped", other
    assert fire(project, message()) is None
    assert (operator.agent_state("ada"), operator.agent_state("bob")) == ("idle", "stopped")


def test_the_state_cannot_be_read_and_an_unknown_agent_changes_nothing(project):
    project.serve()
    assert "state folder" in objection(project, use(READ, file_path=str(project.state.folder / "tokens")))
    assert "nobody" in objection(project, use(WRITE), words=["hook", "codex", "--agent", "nobody"])


def test_boms_options_first_and_a_proxy_change_nothing(project):
    project.serve()
    event = json.dumps(use(SHELL))
    for data in (2 * codecs.BOM_UTF8 + event.encode(), event.encode("utf-16")):
        assert fire(project, data) is None
    words = ["--config", str(project.path), f"--home={project.home}", "hook", "CODEX", "--agent=ada"]
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        proxy = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        environment = os.environ | {"HTTP_PROXY": proxy, "http_proxy": proxy, "no_proxy": ""}
        assert fire(project, use(SHELL), words=words, env=environment) is None


def test_without_a_gateway_only_reads_pass(project):
    project.save()
    only_reads_pass(project, "did not answer")
    project.path.write_text("[project")
    only_reads_pass(project, "ecluse.toml")
    assert fire(project, message()) is None
    project.save()
    project.serve()
    project.kill()
    only_reads_pass(project, "did not answer")


@pytest.mark.parametrize(
    "reply",
    [None, b"", b"HTTP/1.1 200 OK\r\n\r\n{}", b'HTTP/1.1 500 No\r\n\r\n{"read": null, "mutating": null}'],
    ids=["silent", "cut", "empty", "error"],
)
def test_a_gateway_that_does_not_clearly_agree_denies(project, reply):
    project.save()
    project.state.create()
    with socket.create_server(("127.0.0.1", 0)) as server:
        told = {"pid": 1, "host": "127.0.0.1", "port": server.getsockname()[1], "config": str(project.path)}
        project.state.runtime_file.write_text(json.dumps(told))
        server.settimeout(PATIENCE)

        def answer():
            with server.accept()[0] as link:
                link.recv(65536)
                link.sendall(reply)

        if reply is not None:
            threading.Thread(target=answer, daemon=True).start()
        assert "did not answer" in objection(project, use(WRITE))


def test_input_and_flags_that_make_no_sense_are_denied_with_exit_0(project):
    project.serve()
    for data in (
        b"",
        b"\xff\x00junk",
        b"[]",
        b"{}",
        b"[" * 100_000,
        b'{"hook_event_name": "PreToolUse"}',
        json.dumps(use(SHELL) | {"tool_input": 3}).encode(),
        json.dumps(use(SHELL, command="$(" * 5000)).encode(),
    ):
        assert "denied" in objection(project, data), data[:60]
    for words in (
        ["hook"],
        ["hook", "codex"],
        ["hook", "nope", "--agent=ada"],
        ["hook", "codex", "--agent=ada", "-x"],
    ):
        assert "Usage" in objection(project, use(READ), words=words)
    assert fire(project, b"junk", words=["hook", "--nope", "gemini"])["decision"] == "deny"


def test_it_exits_0_when_nobody_reads_its_answer(project):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*ECLUSE, "hook", "codex"], input=b"", stdout=writer, timeout=PATIENCE)
    os.close(writer)
    assert ended.returncode == 0


def test_it_imports_nothing_slow_and_is_in_the_help(project):
    project.serve()
    project.token("hook", "ada")
    words = ["--config", str(project.path), "hook", "codex", "--agent", "ada"]
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", *ECLUSE[1:], *words],
        input=json.dumps(use(SHELL)),
        env=project.env,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    slow = {"typer", "pydantic", "rich", "anyio", "asyncio", "ssl", "http.client", "tomllib", "dataclasses"}
    assert not ended.stdout and "ecluse.hook.run" in imported and not imported & slow
    assert b" hook " in project.command("--help").stdout
