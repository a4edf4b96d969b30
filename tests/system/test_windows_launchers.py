"""Starting servers on Windows: batch files, the environment and code pages."""

import json
import os
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

# Notes how it was started, then serves as the stub.
WITNESS = """
import ctypes, json, os, runpy, sys
window = ctypes.windll.user32.IsWindowVisible(ctypes.windll.kernel32.GetConsoleWindow())
with open(os.environ["SEEN"], "w") as seen:
    json.dump({"args": sys.argv[3:], "env": dict(os.environ), "window": window}, seen)
del sys.argv[0]
runpy.run_path(sys.argv[0])
"""
AWKWARD = [
    *("-y", "@scope/server@1.2", "", "two words", "île 港", "a&echo hacked>hacked.txt", "a|b<c>d", "(x)^y"),
    *("wow!PATH!", "a,b;c=d", "C:\\My Games\\", "http://x/?a=1&b=2"),
    *('{"key": "a & b"}', 'say "hi', 'back\\"slash', "last"),
]


def npx(project, args=(), name="editor", command="npx"):
    """A connection through a launcher laid out as Node.js does. Returns a reader of what the server saw."""
    folder = project.folder / "Outils d'été (x86) & co"
    folder.mkdir(exist_ok=True)
    (folder / "witness.py").write_text(WITNESS)
    (folder / "npx").write_text("#!/bin/sh\n")
    (folder / "npx.cmd").write_text('@ECHO OFF\nSETLOCAL\n"%NODE_EXE%" -S "%~dp0witness.py" %*\n')
    seen = project.folder / f"{name}.seen"
    project.stub(name, env={"Path": str(folder), "NODE_EXE": sys.executable, "seen": str(seen)})
    settings = project.config["connections"][name]
    settings |= {"command": command, "args": [*settings["args"][1:], *args]}
    return lambda: json.loads(seen.read_bytes())


def test_npx_is_found_on_the_servers_own_path_and_gets_its_arguments_as_written(project):
    seen = npx(project, AWKWARD)
    npx(project, ["one\ntwo"], "broken")
    (project.root / "npx.cmd").write_text("@echo planted>hacked.txt\n")
    operator = project.serve(cwd=project.root)
    assert project.agent().call("editor_build").state == "succeeded"
    assert seen()["args"] == AWKWARD
    assert not (project.root / "hacked.txt").exists() and not seen()["window"]
    assert seen()["env"]["PATH"].endswith("& co") and os.environ["PATH"] not in seen()["env"]["PATH"]
    assert "NODEFAULTCURRENTDIRECTORYINEXEPATH" in seen()["env"]
    assert "argument 3 holds a line break" in operator.connection("broken", "down")["error"]


def test_percent_signs_arrive_as_written_or_the_server_does_not_start(project):
    from ecluse.system.windows import IS_WINE

    seen = npx(project, args := ["100%", "%PATH%", "a%20b%20c", "%*"])
    operator = project.serve()
    if IS_WINE:
        assert "argument 3 holds '%'" in operator.connection("editor", "down")["error"]
    else:
        assert project.agent().call("editor_build").state == "succeeded" and seen()["args"] == args


def test_a_path_needs_no_ending_and_a_script_is_not_a_program(project):
    seen = npx(project, ["a b"], command="../Outils d'été (x86) & co/npx")
    (project.root / "server.js").touch()
    project.config["connections"]["script"] = {"command": "./server.js"}
    project.config["connections"]["missing"] = {"command": "no-such-launcher"}
    operator = project.serve()
    assert project.agent().call("editor_build").state == "succeeded" and seen()["args"] == ["a b"]
    assert "not a program" in operator.connection("script", "down")["error"]
    assert "not found" in operator.connection("missing", "down")["error"]


def test_the_bridge_carries_any_text_whatever_the_code_page(project):
    project.stub("editor")
    project.env["PYTHONIOENCODING"] = "cp850"
    text = "Île\r\n港 \x1a 🏝"
    ada = project.stdio_agent()
    assert ada.call("editor_look", do={"text": text}).text == text
    ada.write_line(b'{"jsonrpc": "2.0", "id": "crlf", "method": "ping"}\r')
    assert ada.heard.get(timeout=40)["id"] == "crlf"


def test_the_reason_why_a_gateway_did_not_start_keeps_its_accents(project):
    project.config["project"] |= {"tls_cert": "港.pem", "tls_key": "港.pem"}
    project.save()
    (project.root / "港.pem").write_text("not a certificate")
    said = project.command("stdio", "--agent", "ada", input=b"").stderr.decode()
    assert "The gateway did not start." in said and "mon île" in said


@pytest.mark.parametrize("read_as", ["mbcs", "utf-8"], ids=["Windows PowerShell", "PowerShell 7"])
def test_cursors_hook_knows_an_accented_project_whichever_shell_piped_the_event(project, read_as):
    project.serve()

    def permission(name):
        given = {"file_path": str(project.root / name), "content": "Îlot à 5 €"}
        event = {"hook_event_name": "preToolUse", "cursor_version": "3", "tool_name": "Write"}
        event |= {"tool_input": given, "workspace_roots": [str(project.root)]}
        piped = json.dumps(event, ensure_ascii=False).encode().decode(read_as).encode("utf-8-sig")
        return json.loads(project.command("hook", "cursor", "--agent", "ada", input=piped).stdout)[
            "permission"
        ]

    assert not project.root.name.isascii()
    assert [permission("quai.verse"), permission("ecluse.toml")] == ["allow", "deny"]
    project.operator()("agents.set_mode", agent="ada", mode="plan")
    assert permission("quai.verse") == "deny"
