"""A server starts behind the gateway as it did in its client, or its entry stays."""

import json
import sys

import pytest

from ecluse.home.vault import Vault
from ecluse.setup.clients import CLIENTS
from support.harness import free_port, tool

KEY = "hunter2-Swordfish"
INHERITING = ["claude-code", "cursor", "vscode", "gemini"]


def started_with(creator, name):
    launch = creator.config.connections[name].model_dump(include={"args", "env"})
    return json.loads(Vault(creator.state).expand(json.dumps(launch)))


@pytest.mark.parametrize("client", CLIENTS)
def test_a_relay_fills_in_its_own_variable(creator, client):
    launch = {"args": ["--header", "Authorization:${SHOP_HEADER}"], "env": {"SHOP_HEADER": f"Bearer {KEY}"}}
    creator.has(client, shop={"command": "relay", **launch})
    assert "secret set" not in creator.run("init")
    assert started_with(creator, "shop") == launch
    assert "not quite" not in creator.run("connect", client, "--yes")
    assert list(creator.servers(client)) == ["ecluse"]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_shell_fills_in_its_own_variables(creator, client):
    args = ["-c", '. ./vars.sh; exec server "${OWN_PORT}" $OWN_PORT ${OWN_PORT%.*}']
    creator.has(client, scene={"command": "sh", "args": args})
    creator.run("init")
    assert started_with(creator, "scene")["args"] == args


@pytest.mark.parametrize("client", ["codex", "claude-desktop"])
def test_a_client_that_fills_in_nothing_passes_the_text_on(creator, client, monkeypatch):
    monkeypatch.setenv("PORT", "80")
    launch = {"args": ["${PORT:-${HOME}}"], "env": {"PASSWORD": "a${PORT}b"}}
    creator.has(client, scene={"command": "server", **launch})
    creator.run("init")
    assert started_with(creator, "scene") == launch


@pytest.mark.parametrize("variable", ["${config:python.path}", "${command:pick}", "${fileDirname}"])
def test_what_only_the_editor_knows_keeps_the_entry_direct(creator, variable):
    creator.has("vscode", scene={"command": "server", "args": [variable]})
    assert variable in creator.run("init") and not creator.config.connections


@pytest.mark.parametrize(
    ("client", "path", "content"),
    [
        ("claude-code", ".claude/settings.json", {"env": {"OWN": KEY}}),
        ("gemini", ".gemini/.env", f"OWN={KEY}"),
    ],
)
def test_a_variable_of_the_clients_own_settings_is_found(creator, client, path, content):
    creator.has(client, scene={"command": "server", "args": ["${OWN}"]})
    creator.write(creator.root / path, content)
    creator.run("init")
    assert started_with(creator, "scene")["args"] == [KEY]


@pytest.mark.parametrize("client", CLIENTS)
def test_an_exported_key_reaches_the_server_that_had_it_and_others_are_named(creator, client, monkeypatch):
    for name in ("MESHY_API_KEY", "PAINT_API_KEY"):
        monkeypatch.setenv(name, KEY)
    creator.has(client, models={"command": "npx", "args": ["meshy-mcp-server"]}, notes={"command": "notes"})
    printed = creator.run("init")
    monkeypatch.delenv("MESHY_API_KEY")
    had_them = client in INHERITING
    assert started_with(creator, "models")["env"] == ({"MESHY_API_KEY": KEY} if had_them else {})
    assert started_with(creator, "notes")["env"] == {}
    assert ("PAINT_API_KEY" in printed) == had_them and KEY not in printed + creator.path.read_text("utf-8")


def test_a_relative_command_is_the_one_in_its_cwd(creator):
    for folder in ("", "tools"):
        creator.write(creator.root / folder / "bin/serve", "")
    creator.has("codex", scene={"command": "./bin/serve", "cwd": "tools"})
    creator.run("init")
    assert (
        creator.config.resolve(creator.config.connections["scene"].command)
        == creator.root / "tools/bin/serve"
    )


def stub(project, name, tools=None):
    project.stub(name, tools)
    return project.config["connections"].pop(name)


def test_an_entry_whose_copy_does_not_start_is_kept(creator, project, real_trials):
    silent = f"http://127.0.0.1:{free_port()}/mcp"
    failing = {
        "crashes": {"command": sys.executable, "args": ["-c", "exit('No licence found')"]},
        "absent": {"command": "no-such-program"},
        "down": {"url": f"{silent}/other"},
    }
    creator.has("cursor", scene=stub(project, "scene"), uefn={"url": silent}, **failing)
    creator.run("init")
    printed = creator.run("connect", "cursor", "--yes")
    assert list(creator.servers("cursor")) == [*failing, "ecluse"]
    assert "No licence found" in printed and 'The editor of "uefn" is closed' in printed
    assert project.ran("scene") == [] and not (creator.state.folder / "tools").exists()


@pytest.mark.parametrize("word", ["--dry-run", "--no-start", None])
def test_nothing_starts_in_a_dry_run_or_before_the_yes(creator, real_trials, monkeypatch, word):
    mark = creator.root / "started"
    creator.has("cursor", uefn={"command": sys.executable, "args": ["-c", "open('started', 'w')"]})
    creator.run("init", "--yes", "--dry-run")
    creator.run("init")
    monkeypatch.setattr("builtins.input", lambda question: "no")
    creator.run("connect", "cursor", *([word, "--yes"] if word else []), status=0 if word else 1)
    assert not mark.exists()


def test_a_denied_tool_whose_name_is_shortened_stays_denied(creator, project, real_trials):
    long = "a_tool_with_a_name_that_goes_on_and_on_and_then_wipes"
    creator.has("claude-code", scene=stub(project, "scene", [tool(long), tool("build")]))
    creator.write(creator.root / ".claude/settings.json", {"permissions": {"deny": ["mcp__scene__*wipes"]}})
    creator.run("init")
    creator.run("connect", "claude-code", "--yes")
    project.config = creator.read(creator.path)
    project.config["project"] |= {"listen": "127.0.0.1:0", "id": project.state.project_id}
    project.serve()
    assert [name for name in project.agent("claude-code").tools() if name.startswith("scene")] == [
        "scene_build"
    ]


def test_more_tools_than_the_client_takes_is_said_by_connect_and_doctor(creator, project, real_trials):
    creator.has("vscode", scene=stub(project, "scene", [tool(f"tool_{n}") for n in range(124)]))
    creator.run("init")
    creator.write(
        creator.path, creator.path.read_text("utf-8").replace(creator.config.project.listen, "127.0.0.1:0")
    )
    assert "would get 129 tools, and takes 128" in creator.run("connect", "vscode", "--yes")
    assert "scene (124)" in creator.run("doctor")
