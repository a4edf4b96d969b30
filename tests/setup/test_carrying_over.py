"""What a client knows outside an entry still holds behind the gateway, or is named."""

import json
import re
from pathlib import Path

import pytest
import tomlkit

from ecluse.config.connectors import load_connector
from ecluse.config.model import Profile
from ecluse.core.classify import Policy, classify
from ecluse.core.ruling import Ruling
from ecluse.setup.clients import CLIENTS

SCENE, SHOP = {"command": "scene-server"}, {"command": "shop-server"}


def put(creator, files):
    """Paths start from the project, or from `~`. What a file already holds is kept."""
    for name, content in files.items():
        slug = "-".join(re.findall("[A-Za-z0-9]+", str(creator.root)))
        path = creator.root / Path(name.replace("SLUG", slug)).expanduser()
        if isinstance(content, dict):
            text = json.dumps(content).replace("ROOT", creator.root.as_posix())
            content = (creator.read(path) if path.exists() else {}) | json.loads(text)
        creator.write(path, tomlkit.dumps(content) if path.suffix == ".toml" else json.dumps(content))


def set_up(creator, client, *words):
    return creator.run("init", "--yes") + creator.run("connect", client, "--yes", *words)


def may(creator, agent, tool):
    config = creator.config
    grant = config.profiles[config.agents[agent].profile].grant(config.connections)
    return grant.allows(tool.partition("_")[0], tool)


def is_held(creator, tool):
    scene = creator.config.connections["scene"]
    rules = {name: Ruling(confirm=rule.confirm) for name, rule in scene.tools.items()}
    return classify(Policy(load_connector("generic"), scene.confirm, None, rules), tool, {}, False).confirm


def claude(decision, rule, path=".claude/settings.json"):
    return {path: {"permissions": {decision: [rule]}}}


def policy(**rule):
    return {"~/.gemini/policies/mine.toml": {"rule": [rule]}}


@pytest.mark.parametrize(
    ("client", "keys", "files"),
    [
        ("claude-code", {}, claude("deny", "mcp__scene__wipe-level")),
        ("claude-code", {}, claude("deny", "mcp__scene__wipe*", "~/.claude/settings.json")),
        ("claude-code", {}, claude("deny", "mcp__*__wipe*", ".claude/settings.local.json")),
        ("codex", {"disabled_tools": ["wipe-level"]}, {}),
        ("codex", {}, {".codex/config.toml": {"mcp_servers": {"scene": {"disabled_tools": ["wipe-level"]}}}}),
        ("cursor", {}, {".cursor/cli.json": {"permissions": {"deny": ["Mcp(scene:wipe-level)"]}}}),
        ("cursor", {}, {"~/.cursor/cli-config.json": {"permissions": {"deny": ["Mcp(*:wipe*)"]}}}),
        ("gemini", {"excludeTools": ["wipe-level"]}, {}),
        ("gemini", {}, {".gemini/settings.json": {"tools": {"exclude": ["mcp_scene_wipe-level"]}}}),
        ("gemini", {}, {".gemini/settings.json": {"tools": {"exclude": ["wipe_level", "web_fetch"]}}}),
        ("gemini", {}, policy(mcpName="scene", toolName=["wipe-level"], decision="deny")),
    ],
)
@pytest.mark.parametrize("written_by", ["init", "hand"])
def test_a_denied_tool_is_left_out_and_future_ones_are_not(creator, client, keys, files, written_by):
    creator.has(client, scene=SCENE | keys)
    put(creator, files)
    if written_by == "hand":
        creator.write(creator.path, tomlkit.dumps({"project": {"id": "a"}, "connections": {"scene": SCENE}}))
    else:
        creator.run("init")
    creator.run("connect", client, "--yes")
    assert list(creator.servers(client)) == ["ecluse"]
    assert not may(creator, client, "scene_wipe_level") and may(creator, client, "scene_added_later")


@pytest.mark.parametrize(("client", "key"), [("codex", "enabled_tools"), ("gemini", "includeTools")])
def test_a_list_of_allowed_tools_limits_that_server_alone(creator, client, key):
    creator.has(client, scene=SCENE | {key: ["look"]}, shop=SHOP)
    creator.has("cursor", scene=SCENE)
    set_up(creator, client)
    assert may(creator, client, "scene_look") and not may(creator, client, "scene_build")
    assert may(creator, client, "shop_buy") and may(creator, "cursor", "scene_build")


def test_a_denial_wins_over_every_list():
    profile = Profile(connections=["*"], only_tools={"scene": ["scene_*"]}, deny_tools=["*_wipe"])
    grant = profile.grant(["scene"])
    assert grant.allows("scene", "scene_look") and not grant.allows("scene", "scene_wipe")


@pytest.mark.parametrize(
    ("client", "keys", "files", "others_too"),
    [
        ("claude-code", {}, claude("ask", "mcp__scene__wipe"), False),
        ("claude-code", {}, claude("ask", "mcp__scene"), True),
        ("codex", {"tools": {"wipe": {"approval_mode": "prompt"}}}, {}, False),
        ("codex", {"default_tools_approval_mode": "writes"}, {}, True),
        ("gemini", {}, policy(toolName="mcp_scene_wipe", decision="ask_user"), False),
        (
            "vscode",
            {},
            {".vscode/settings.json": {"chat.tools.eligibleForAutoApproval": {"scene/wipe": False}}},
            False,
        ),
    ],
)
def test_an_ask_becomes_confirm(creator, client, keys, files, others_too):
    creator.has(client, scene=SCENE | keys)
    put(creator, files)
    assert "never holds a read" in set_up(creator, client)
    assert is_held(creator, "wipe") and is_held(creator, "build") == others_too


@pytest.mark.parametrize(
    ("client", "files"),
    [
        ("claude-code", {"~/.claude.json": {"projects": {"ROOT": {"disabledMcpServers": ["shop"]}}}}),
        ("claude-code", {".claude/settings.local.json": {"disabledMcpjsonServers": ["shop"]}}),
        (
            "claude-code",
            {"~/.claude/settings.json": {"deniedMcpServers": [{"serverCommand": ["shop-server"]}]}},
        ),
        ("claude-code", claude("deny", "mcp__shop")),
        ("claude-code", claude("deny", "mcp__shop__*")),
        ("codex", {".codex/config.toml": {"mcp_servers": {"shop": {"enabled": False}}}}),
        ("cursor", {"~/.cursor/projects/SLUG/mcp-disabled.json": ["shop"]}),
        ("cursor", {".cursor/cli.json": {"permissions": {"deny": ["Mcp(shop:*)"]}}}),
        ("gemini", {"~/.gemini/settings.json": {"mcp": {"excluded": ["Shop"]}}}),
        ("gemini", {"~/.gemini/settings.json": {"mcp": {"allowed": ["scene"]}}}),
        ("gemini", {"~/.gemini/mcp-server-enablement.json": {"shop": {"enabled": False}}}),
        ("gemini", policy(mcpName="shop", decision="deny")),
    ],
)
@pytest.mark.parametrize("others", [{"scene": SCENE}, {}], ids=["among others", "alone"])
def test_a_server_that_is_off_stays_off_even_if_another_client_has_it(creator, client, files, others):
    creator.has(client, shop=SHOP, **others)
    creator.has("claude-desktop", shop=SHOP)
    put(creator, files)
    set_up(creator, client)
    assert may(creator, "claude-desktop", "shop_buy") and not may(creator, client, "shop_buy")
    assert "shop" in creator.servers(client)


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini"])
def test_a_hidden_entry_does_not_come_back_and_other_folders_keep_it(creator, client):
    creator.has(client, "user", scene=SHOP)
    creator.has(client, "project", scene=SCENE)
    creator.run("init")
    before = creator.files()
    creator.run("connect", client, "--yes")
    assert [each.command for each in creator.config.connections.values()] == ["scene-server"]
    assert creator.servers(client, "user")["scene"] == SHOP
    assert "directly" not in creator.run("doctor", "--no-start", status=1)
    creator.run("disconnect", client, "--yes")
    assert creator.files() == before


@pytest.mark.parametrize("client", ["cursor", "vscode"])
def test_an_entry_that_hides_another_stays_where_that_one_cannot_be_switched_off(creator, client):
    creator.has(client, "user", scene=SHOP)
    creator.has(client, "project", scene=SCENE)
    assert "would still load the server of that name" in set_up(creator, client)
    assert creator.servers(client, "project")["scene"] == SCENE and len(creator.config.connections) == 1


@pytest.mark.parametrize(
    ("client", "path", "key"),
    [("claude-code", "../.mcp.json", "mcpServers"), ("codex", "../.codex/config.toml", "mcp_servers")],
)
def test_a_parent_folders_entry_goes_behind_the_gate_here_and_stays_for_the_others(
    creator, client, path, key
):
    (creator.root.parent / ".git").mkdir()
    put(creator, {path: {key: {"scene": SCENE}}})
    before = (creator.root / path).read_bytes()
    assert "switched off for this project" in set_up(creator, client)
    assert may(creator, client, "scene_build") and (creator.root / path).read_bytes() == before
    assert "directly" not in creator.run("doctor", "--no-start", status=1)


def hook(event, matcher, command="check"):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}}


@pytest.mark.parametrize(
    ("client", "files"),
    [
        ("claude-code", {".claude/settings.json": hook("PreToolUse", "Bash|mcp__scene__wipe")}),
        ("codex", {"~/.codex/hooks.json": hook("PreToolUse", "^mcp__(scene|set)__.*")}),
        ("gemini", {"~/.gemini/settings.json": hook("BeforeTool", "mcp_scene_.*")}),
        ("gemini", policy(mcpName="scene", toolName="run", argsPattern="rm", decision="deny")),
    ],
)
def test_a_guard_that_cannot_follow_keeps_its_server_direct(creator, client, files):
    creator.has(client, scene=SCENE, shop=SHOP)
    put(creator, files)
    assert "stays direct" in set_up(creator, client)
    assert list(creator.servers(client)) == ["scene", "ecluse"] and list(creator.config.connections) == [
        "shop"
    ]


@pytest.mark.parametrize(
    ("client", "files", "named"),
    [
        ("claude-code", {".claude/settings.json": hook("PostToolUse", "mcp__scene__.*")}, True),
        ("claude-code", {".claude/settings.json": hook("PreToolUse", "mcp__.*__wipe.*")}, True),
        ("claude-code", {".claude/settings.json": hook("PreToolUse", "*", "grep mcp__scene__wipe")}, True),
        ("claude-code", {".claude/settings.json": hook("PreToolUse", "Write|Edit|mcp__.*")}, False),
        ("claude-code", {".claude/settings.json": hook("PreToolUse", "mcp__scenery__.*")}, False),
        (
            "claude-code",
            {".claude/settings.json": hook("PreToolUse", "mcp__scene__a|mcp__ecluse__scene_a")},
            False,
        ),
        ("cursor", {".cursor/hooks.json": {"hooks": {"beforeMCPExecution": [{"command": "check"}]}}}, True),
        ("vscode", {".github/hooks/mine.json": hook("PreToolUse", "", "grep mcp_scene_wipe")}, True),
    ],
)
def test_any_other_hook_on_a_tools_name_is_named_before_the_yes(creator, client, files, named):
    creator.has(client, scene=SCENE)
    put(creator, files)
    creator.run("init")
    printed = creator.run("connect", client, "--dry-run")
    assert '- "scene"' in printed and ("Note: Your " in printed) == named


@pytest.mark.parametrize(
    "settings",
    [{"sandbox_mode": "read-only"}, {"profile": "safe", "profiles": {"safe": {"sandbox_mode": "read-only"}}}],
)
def test_codex_keeps_its_prompt_under_a_read_only_sandbox(creator, settings):
    put(creator, {"~/.codex/config.toml": settings | {"mcp_servers": {"scene": SCENE}}})
    assert "read-only sandbox" in set_up(creator, "codex")
    assert "default_tools_approval_mode" not in creator.servers("codex")["ecluse"]


def test_what_another_folder_loses_with_a_users_entry_is_named(creator):
    other = creator.root.with_name("other")
    user = {"mcp_servers": {"scene": SCENE}, "projects": {str(other): {"trust_level": "trusted"}}}
    adjusted = {"mcp_servers": {"scene": {"enabled": False}}}
    put(creator, {"~/.codex/config.toml": user, "../other/.codex/config.toml": adjusted})
    printed = set_up(creator, "codex")
    assert "Codex will not start in that folder" in printed and "no longer apply" in printed


@pytest.mark.parametrize(("rule", "reads"), [("Read(./notes/**)", False), ("Edit(./*.verse)", True)])
def test_the_file_tools_are_no_way_around_a_clients_rules_on_files(creator, rule, reads):
    put(creator, claude("deny", rule) | {".mcp.json": {}})
    creator.run("init", "--files")
    assert rule in creator.run("connect", "claude-code", "--yes")
    grant = creator.config.profiles["claude-code"].grant(["files"])
    allowed = [grant.allows("files", f"fs_{tool}") for tool in ("list", "read", "search", "write", "edit")]
    assert allowed == [True, reads, reads, False, False]


@pytest.mark.parametrize(
    ("client", "files"),
    [
        ("claude-code", {".claude/settings.json": {"allowedMcpServers": [{"serverName": "scene"}]}}),
        ("cursor", {"~/.cursor/projects/SLUG/mcp-disabled.json": ["ecluse"]}),
        ("gemini", {"~/.gemini/settings.json": {"mcp": {"excluded": ["ecluse"]}}}),
    ],
)
def test_a_client_that_would_not_load_the_gateway_keeps_its_servers(creator, client, files):
    creator.has(client, scene=SCENE)
    put(creator, files)
    creator.run("init")
    before = creator.files()
    assert "would lose its tools" in creator.run("connect", client, "--yes", status=1)
    assert creator.files() == before


def test_rules_that_cannot_be_read_are_never_taken_for_none(creator):
    creator.has("claude-code", scene=SCENE)
    creator.write(creator.root / ".claude/settings.json", '{"permissions": {"deny": ["mcp__scene"')
    assert "settings.json, line 1" in creator.run("init") and not creator.config.connections
    assert "settings.json, line 1" in creator.run("connect", "claude-code", "--yes", status=1)


@pytest.mark.parametrize("client", [name for name, client in CLIENTS.items() if client.events])
def test_a_client_that_has_the_gateway_in_every_folder_has_its_hook_there(creator, client, user_home):
    set_up(creator, client, "--scope", "user")
    assert creator.hook_file(client, "user").is_relative_to(user_home)
    assert f"hook {client}" in creator.hook_file(client, "user").read_text("utf-8")


@pytest.mark.parametrize(("git", "where"), [(".git", "project"), ("../.git", "user"), ("no-git", "user")])
def test_claude_codes_hook_is_where_a_subfolder_finds_it(creator, git, where):
    (creator.root / git).mkdir()
    set_up(creator, "claude-code")
    files = CLIENTS["claude-code"].layout(creator.root).hooks
    assert [scope for scope, path in files.items() if path.exists() and "hooks" in creator.read(path)] == [
        where
    ]
