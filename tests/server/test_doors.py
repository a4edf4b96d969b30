"""Credentials, origins, and the commands around the gateway."""

import json
import os
import socket
import sys

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from support.agents import Post
from support.harness import ECLUSE, MODERN, Agent, Operator, OperatorError, until


def test_no_credential_opens_another_door(project):
    project.stub("editor")
    project.serve()
    runtime = project.runtime
    agent, hook, operator = (
        project.token("agent", "ada"),
        project.token("hook", "ada"),
        project.token("operator"),
    )
    for token in (agent, hook, "", None):
        with pytest.raises(OperatorError):
            Operator(runtime.operator_url, token=token)
    for path, tokens in (
        ("mcp", (hook, operator, "")),
        ("hook", (agent, operator)),
        ("shutdown", (agent, hook)),
    ):
        for token in tokens:
            request = Agent(runtime.console_url + path, token, MODERN).start("editor_build")
            assert "error" in request.message() and request.status == 401
    with connect(runtime.operator_url, proxy=None) as link:
        link.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "agents.resume"}))
        assert "error" in json.loads(link.recv(30))
        with pytest.raises(ConnectionClosed):
            link.recv(30)
    assert project.ran("editor") == []


def test_a_session_does_not_lend_its_agents_rights(project):
    project.stub("editor")
    project.serve()
    ada, bob = project.agent(), project.agent("bob")
    bob.headers["Mcp-Session-Id"] = ada.headers["Mcp-Session-Id"]
    request = bob.start("editor_build")
    assert "error" in request.message() and request.status == 404
    assert project.ran("editor") == []


def test_a_foreign_host_or_origin_is_refused(project):
    project.stub("editor")
    project.serve()
    port = project.runtime.port
    origins = ["http://game.example", f"http://127.0.0.1:{port + 1}", "null"]
    hosts = [f"game.example:{port}", "127.0.0.1.game.example", f"127.0.0.1:{port}@game.example"]
    for header, value in [*(("Origin", each) for each in origins), *(("Host", each) for each in hosts)]:
        ada = Agent(project.runtime.mcp_url, project.token("agent", "ada"), MODERN)
        ada.headers[header] = value
        request = ada.start("editor_build")
        assert "error" in request.message() and request.status == 403, value
    for origin in origins:
        with pytest.raises(InvalidStatus):
            Operator(project.runtime.operator_url, {"origin": origin}, token=project.token("operator"))
    assert project.ran("editor") == []
    mistyped = Agent(project.runtime.mcp_url + "?mode=plna", project.token("agent", "ada"), MODERN)
    assert "mode" in mistyped.start("editor_build").message()["error"]["message"]


def test_only_the_hooks_credential_reports_a_new_message(project):
    project.stub("editor")
    operator = project.serve()
    operator("agents.stop")

    def hook(event):
        headers = {"Authorization": f"Bearer {project.token('hook', 'ada')}"}
        return Post(project.runtime.console_url + "hook", headers, json.dumps({"event": event})).message()

    places = {"protected": [str(project.path)], "root": str(project.path.parent), "writable": []}
    places |= {"look_seconds": 10, "awaits_event": False}
    assert hook("tool") == {"read": "agent_stopped", "mutating": "agent_stopped", **places}
    assert hook("prompt") == {"read": None, "mutating": None, **places}
    assert (operator.agent_state("ada"), operator.agent_state("bob")) == ("idle", "stopped")


def test_a_second_gateway_declines_even_if_the_id_was_edited(project):
    project.stub("editor")
    project.serve()
    original = project.path.read_text(encoding="utf-8")
    for text in (original, original.replace("harbour", "elsewhere")):
        project.path.write_text(text, encoding="utf-8")
        second = project.command("serve")
        assert second.returncode != 0 and b"already running" in second.stderr
    project.path.write_text("[broken", encoding="utf-8")
    assert json.loads(project.command("status", "--json").stdout)["locked"] is False
    with pytest.raises(OperatorError, match=r"ecluse\.toml"):
        project.operator()("config.reload")
    assert project.agent().call("editor_build").state == "succeeded"


def test_saving_the_checkbox_reads_no_other_edit(project):
    project.stub("editor")
    project.config["agents"]["ada"]["mode"] = "ask"
    operator = project.serve()
    project.config["agents"]["ada"]["mode"] = "agent"
    project.save()
    operator("connections.update", connection="editor", confirm=True)
    assert project.agent().call("editor_build").verdict == ("refused", "mode")


def test_command_errors_are_plain_lines(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        project.config["project"]["listen"] = f"127.0.0.1:{taken.getsockname()[1]}"
        project.save()
        for words, cause in (
            (["serve"], "uses that port"),
            (["stdio", "--agent", "ada"], "uses that port"),
            (["status"], "ecluse serve"),
            (["token", "agent", "adda"], "ada"),
        ):
            done = project.command(*words, input=b"")
            assert done.returncode != 0 and cause in done.stderr.decode(), done.stderr
            assert len(done.stderr.splitlines()) <= 2


def test_serve_writes_a_starter_config_and_keeps_its_state_private(project):
    process = project.spawn([*ECLUSE, "serve"], env=project.env)
    status = json.loads(until(lambda: project.command("status", "--json").stdout, "the gateway"))
    assert "[agents.claude]" in project.path.read_text(encoding="utf-8")
    assert status["project"].startswith("mon-ile-")
    if sys.platform != "win32":
        assert os.stat(status["state"]).st_mode & 0o077 == 0
    assert project.command("shutdown").returncode == 0 and process.wait(30) == 0


def test_no_secret_reaches_the_export_the_log_or_an_agent(project):
    secrets = ["msy_literal_key", "msy_from_variable", "in_an_argument", "in_the_query"]
    project.env["MESHY"] = secrets[1]
    leak = "import os, sys; sys.exit(' '.join([*os.environ.values(), *sys.argv])[-400:])"
    project.config["connections"]["leaky"] = {
        "command": sys.executable,
        "args": ["-c", leak, "--api-key", secrets[2]],
        "env": {"A": secrets[0], "B": "${MESHY}"},
    }
    project.http_stub("editor")
    project.config["connections"]["editor"]["url"] += f"?key={secrets[3]}"
    operator = project.serve()
    leaky, ada = operator.connection("leaky", "down"), project.agent()
    assert "•••" in leaky["log"][0]
    done = ada.call("editor_build", password="typed_by_the_agent")
    export = operator("diagnostic.export")
    shown = json.dumps(
        [export, leaky, operator("status"), ada.call("gateway_status")]
    ) + project.log.read_text("utf-8")
    assert done.id in shown
    for secret in (*secrets, "typed_by_the_agent", project.token("operator"), project.token("agent", "ada")):
        assert secret not in shown
