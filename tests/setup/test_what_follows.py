"""What `init` and `connect` say will happen is what happens."""

import json
import subprocess
import sys

import pytest

from ecluse.home.environment import server_variables
from ecluse.setup.clients.layout import applications


def test_opt_outs_reach_servers_whichever_client_starts_the_gateway(creator, monkeypatch):
    opt_outs = {"DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "true", "BLENDER_MCP_DISABLE_TELEMETRY": "yes"}
    with monkeypatch.context() as terminal:
        for name, value in (opt_outs | {"TELEMETRY_TOKEN": "hunter2"}).items():
            terminal.setenv(name, value)
        creator.run("init")
        creator.run("connect", "codex", "--yes")
    assert set(opt_outs) <= set(creator.servers("codex")["ecluse"]["env_vars"])
    given = server_variables(creator.state)
    assert opt_outs.items() <= given.items() and "TELEMETRY_TOKEN" not in given


def test_init_names_the_paid_calls_that_will_not_wait_and_both_name_the_console(creator):
    creator.has("cursor", meshy={"command": "meshy-mcp"})
    printed = creator.run("init", "--confirm-risky")
    assert "Through meshy, images and prototypes cost money, and never wait" in printed
    assert "ecluse open" in printed and "ecluse open" in creator.run("connect", "cursor", "--yes")


@pytest.mark.parametrize("unseen_edit", [False, True])
def test_a_running_gateway_takes_the_new_agent_unless_the_file_has_other_edits(project, unseen_edit):
    project.stub("editor", confirm=True)
    operator = project.serve()
    if unseen_edit:
        project.config["connections"]["editor"]["confirm"] = False
        project.save()
    printed = project.command("connect", "cursor", "--yes", check=True).stdout.decode()
    status = operator("status")
    assert ("cursor" in [agent["name"] for agent in status["agents"]]) != unseen_edit
    assert ("ecluse reload" in printed) == unseen_edit and status["connections"][0]["confirm"]


def test_an_agent_that_is_added_again_gets_a_new_token(creator):
    creator.run("init")
    old = creator.state.token("agent", "cursor")
    creator.run("connect", "cursor", "--yes")
    assert creator.state.token("agent", "cursor") != old


@pytest.mark.parametrize("command", ["connect", "disconnect"])
def test_claude_desktops_settings_are_left_alone_while_it_would_write_them_back(creator, command):
    creator.has("claude-desktop", notes={"command": "notes"})
    creator.run("init")
    if command == "disconnect":
        creator.run("connect", "claude-desktop", "--yes")
    before = creator.files()
    helper = [sys.executable, "-S", "-c", "input()", f"--user-data-dir={applications() / 'Claude'}"]
    with subprocess.Popen(helper, stdin=subprocess.PIPE) as running:
        assert "Quit it" in creator.run(command, "claude-desktop", "--yes", status=1)
        running.communicate(b"\n")
    assert creator.files() == before
    creator.run(command, "claude-desktop", "--yes")
    assert creator.files() != before


@pytest.mark.parametrize("number", ["Infinity", "-Infinity", "NaN", "1e999", "9" * 400], ids=lambda n: n[:9])
def test_a_number_without_end_in_a_clients_settings_stops_nothing(creator, number):
    shop = {"url": "https://shop.invalid/mcp", "timeout": "N"}
    servers = {"scene": {"command": "scene", "timeout": "N", "env": {"LIMIT": "N"}}, "shop": shop}
    creator.write(creator.root / ".mcp.json", json.dumps({"mcpServers": servers}).replace('"N"', number))
    paint = '[mcp_servers.paint]\ncommand = "paint"\ntool_timeout_sec = inf'
    creator.write(creator.place("codex").path, paint)
    creator.run("init")
    assert list(creator.config.connections) == ["scene", "shop", "paint"]
    for client in ("claude-code", "codex"):
        creator.run("connect", client, "--yes")
        assert list(creator.servers(client)) == ["ecluse"]
        creator.run("disconnect", client, "--yes")
        assert "ecluse" not in creator.servers(client)
