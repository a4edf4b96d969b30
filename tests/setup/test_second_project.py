"""A second project in one command, and the questions of `init`."""

import json
import sys
import time
from pathlib import Path

import pytest
import tomlkit

from ecluse.home.vault import Vault
from ecluse.setup.entries import installed_hooks, options_of
from ecluse.setup.settings import Settings
from ecluse.upstream.oauth import Login
from support.creator import Creator
from support.harness import tool

KEY = "hunter2-Swordfish"
MESHY = {"command": "npx", "args": ["meshy-mcp-server"], "env": {"MESHY_API_KEY": KEY}}
HOSTED = "https://shop.example/mcp"


def next_door(creator, monkeypatch, name="Phare"):
    root = creator.root.with_name(name)
    root.mkdir()
    monkeypatch.chdir(root)
    return Creator(root, creator.capsys)


@pytest.fixture
def answers(monkeypatch):
    """A person at a terminal, who presses Enter unless this has an answer for a word of the question."""
    given = {}

    def answer(question):
        print(question)
        return next((text for word, text in given.items() if word in question), "")

    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", answer)
    return given


@pytest.mark.parametrize("client", ["claude-code", "codex", "cursor", "vscode", "gemini"])
def test_it_gets_the_first_ones_servers_and_secrets_and_both_stay_connected(creator, monkeypatch, client):
    creator.has(client, "user", meshy=MESHY)
    creator.run("init")
    creator.run("connect", client, "--yes")
    second = next_door(creator, monkeypatch)
    assert KEY not in second.run("init", "--yes") + second.path.read_text("utf-8")
    assert second.config.profiles[client].connections == ["meshy"]
    assert Vault(second.state).get("MESHY_API_KEY") == KEY
    second.run("connect", client, "--yes")
    for project, scope in ((creator, "user"), (second, "project")):
        assert options_of(project.servers(client, scope)["ecluse"]["args"])["config"] == str(project.path)
        hooks = Settings(project.hook_file(client, scope))
        served = [
            options_of(words)["config"]
            for event in hooks.data["hooks"]
            for words in installed_hooks(hooks, event)
        ]
        assert [Path(config) for config in served].count(project.path) == len(hooks.data["hooks"]) >= 3


def first_project(creator, profile=None, **connections):
    creator.has("codex")
    creator.run("init")
    tables = creator.read(creator.path) | {"connections": connections}
    tables["profiles"]["codex"] |= profile or {}
    creator.write(creator.path, tomlkit.dumps(tables))


def test_an_agent_may_do_no_more_than_in_the_first(creator, monkeypatch):
    profile = {
        "connections": ["a", "b"],
        "deny_tools": ["a_wipe"],
        "tools": ["a_*", "b_look"],
        "read_only": True,
    }
    first_project(creator, profile, **{name: {"command": name, "confirm": True} for name in "abc"})
    second = next_door(creator, monkeypatch)
    second.run("init", "--yes")
    grant = second.config.profiles["codex"].grant(second.config.connections)
    tools = ["a_build", "a_wipe", "b_look", "b_build", "c_look"]
    assert [name for name in tools if grant.allows(name[0], name)] == ["a_build", "b_look"]
    assert grant.read_only and second.config.connections["a"].confirm


def test_paths_lead_to_the_right_project_and_the_first_island_is_not_pinned(creator, monkeypatch):
    script = creator.write(creator.root / "server.py", "")
    uefn = {
        "kind": "uefn",
        "command": "python",
        "args": ["server.py", str(creator.root)],
        "expected_project": "Port",
    }
    first_project(creator, uefn=uefn)
    second = next_door(creator, monkeypatch)
    assert "still uses a path inside" in second.run("init", "--yes")
    copied = second.config.connections["uefn"]
    assert copied.args == [str(script), str(second.root)] and copied.expected_project is None


def test_a_script_takes_nothing_from_another_project_unless_it_says_so(creator, monkeypatch):
    first_project(creator, notes={"command": "notes"})
    second = next_door(creator, monkeypatch)
    assert "ecluse init --from" in second.run("init") and not second.config.connections
    second.run("init", "--yes", "--from", str(creator.root))
    assert list(second.config.connections) == ["notes"]


def test_a_login_is_shared_so_that_a_renewal_serves_both_until_one_logs_out(creator, monkeypatch):
    def tokens(access):
        rest = {"refresh_token": "once", "expires_at": None, "issued_at": time.time(), "client": None}
        return {"access_token": access, **rest}

    first_project(creator, shop={"url": HOSTED})
    first = Login("shop", HOSTED, None, Vault(creator.state))
    first.keep(tokens("old"))
    second = next_door(creator, monkeypatch)
    assert "shares the login" in second.run("init", "--yes")
    Vault(second.state).set("login:shop", json.dumps({"url": HOSTED, "tokens": tokens("renewed")}))
    assert "renewed" in Vault(creator.state).get("login:shop")
    assert "keeps it" in second.run("logout", "shop")
    assert first.state() == "active" and Login("shop", HOSTED, None, Vault(second.state)).state() == "none"


def test_enter_gives_the_files_and_holds_risky_calls(creator, answers):
    creator.has("codex", meshy=MESHY)
    creator.run("init")
    assert creator.config.profiles["codex"].connections == ["meshy", "files"]
    assert creator.config.connections["meshy"].confirm_risky


@pytest.mark.parametrize("words", [["--yes"], []])
def test_yes_keeps_the_released_defaults_as_does_saying_no(creator, answers, words):
    answers |= {"files": "n", "cost money": "non"}
    creator.has("codex", meshy=MESHY)
    creator.run("init", *words)
    assert (
        list(creator.config.connections) == ["meshy"]
        and not creator.config.connections["meshy"].confirm_risky
    )


def test_evidence_and_restore_points_are_on_where_the_connector_has_them(creator):
    creator.has("codex", uefn={"command": "uefn-mcp"}, notes={"command": "notes"})
    creator.run("init")
    assert all(each.evidence for each in creator.config.connections.values())
    assert "restore_points" not in creator.path.read_text("utf-8")
    assert "evidence" not in creator.path.read_text("utf-8")


@pytest.mark.parametrize(
    ("island", "word", "pinned"),
    [("L_ile_du_port", "--yes", "L_ile_du_port"), ("Phare", "--yes", None), ("Phare", "--pin", "Phare")],
)
def test_the_open_island_is_pinned_if_it_is_this_projects(creator, real_trials, island, word, pinned):
    editor = creator.write(creator.root.parent / "editor.py", EDITOR)
    listed, key = json.dumps([tool("get_project_info", True)]), {"UEFN_TOKEN": "hunter2-Swordfish"}
    creator.has("codex", uefn={"command": sys.executable, "args": [str(editor), listed, island], "env": key})
    printed = creator.run("init", word)
    assert creator.config.connections["uefn"].expected_project == pinned
    assert ("only in the island" in printed) == (pinned is not None)


EDITOR = """
import json, sys
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
    "tools/list": {"tools": json.loads(sys.argv[1])},
    "tools/call": {"content": [{"type": "text", "text": json.dumps({"project_name": sys.argv[2]})}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def test_a_new_agent_is_added_with_no_more_than_the_client_had(creator):
    creator.has("codex", meshy=MESHY | {"disabled_tools": ["buy"]})
    creator.run("init")
    creator.run("connect", "codex", "--yes")
    creator.run("connect", "codex", "--yes", "--agent", "painter")
    config = creator.config
    assert config.profiles[config.agents["painter"].profile] == config.profiles["codex"]
    assert options_of(creator.servers("codex")["ecluse"]["args"])["agent"] == "painter"


@pytest.mark.parametrize(
    ("text", "said"),
    [('```json\n{"mcpServers": {}}\n```', "``` lines"), ('{"servers": {"a": {}}}', 'under "mcpServers"')],
)
def test_a_pasted_file_is_explained_and_not_taken_for_an_empty_one(creator, text, said):
    creator.write(creator.root / ".mcp.json", text)
    printed = creator.run("init")
    assert said in printed and "No client has a server" not in printed


def test_set_up_speaks_the_systems_language_then_the_projects(creator, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "fr")
    creator.has("codex", meshy=MESHY)
    assert "la connexion" in creator.run("init") and "le dossier du projet" in creator.path.read_text("utf-8")
    monkeypatch.delenv("LANGUAGE")  # as a client does
    refused = creator.run("connect", "codex", "--scope", "all", status=1)
    assert "accepte project ou user" in refused and "U+" not in refused
    creator.write(creator.path, creator.path.read_text("utf-8").replace('language = "fr"', 'language = "en"'))
    assert "Codex is connected" in creator.run("connect", "codex", "--yes")
