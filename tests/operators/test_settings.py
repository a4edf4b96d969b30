"""Editing ecluse.toml through the operator protocol."""

import json
import threading
import tomllib
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from support.harness import OperatorError, tool

KEY = "le-phare-7Qx2"


def refused(operator, method, **params):
    with pytest.raises(OperatorError) as error:
        operator(method, **params)
    return error.value


def changes(operator, values):
    listed = [{"keys": keys.split("."), "value": value} for keys, value in values.items()]
    return {"version": operator("config.get")["version"], "changes": listed}


def reviewed(operator, values):
    params = changes(operator, values)
    preview = operator("config.preview", **params)
    operator("config.edit", **params, reviewed=preview["version"])
    return preview


def test_an_edit_applies_at_once_and_a_wrong_one_changes_nothing(project):
    project.stub("shop", [tool("look", read_only=True), tool("build"), tool("raze")], confirm=True)
    project.config["profiles"]["blind"] = {"connections": ["shop"], "tools": ["other_*"]}
    operator, ada = project.serve(), project.agent()
    written = project.path.read_bytes()
    for values, cause in (
        ({"connections.shop.confrim": True}, 'Did you mean "confirm"'),
        ({"connections.shop.confirm": 1}, "true or false"),
        ({"connections.shop.budget.per_day": -1}, "0 or more"),
        ({"connections.shop": "x"}, "table"),
        ({"profiles.builder": None}, "agents.ada.profile"),
        ({"agents.eve": {"profile": "nobody"}}, "agents.eve.profile"),
        ({"agents.*": {"profile": "builder"}}, "A name has"),
        ({"profiles.builder.tools": ["a", None]}, "null"),
        ({"project.root": ".."}, "keys start with"),
    ):
        error = refused(operator, "config.edit", **changes(operator, values))
        assert error.code == -32602 and cause in str(error)
    assert project.path.read_bytes() == written

    held = ada.start("shop_build")
    operator.held()
    values = {
        "profiles.builder.read_only": True,
        "profiles.builder.deny_tools": ["*raze"],
        "agents.Zoé B": {"profile": "blind"},
    }
    saved = operator("config.edit", **changes(operator, values))
    assert held.result().verdict == ("refused", "read_only")
    now = operator("config.get")
    assert saved["version"] == now["version"] == now["file"]["version"] and not now["file"]["changed"]

    profiles = operator("profiles.list")["profiles"]
    for profile, agent in zip(profiles, (ada, project.agent("Zoé B")), strict=True):
        assert profile["tool_count"] == len(agent.tools())
    assert profiles[0]["tokens"] > profiles[1]["tokens"] > 0
    assert profiles[0]["hidden"]["deny_tools"] == {"*raze": ["shop_raze"]}
    assert operator.connection("shop")["access"] == [
        {"profile": "builder", "read_only": True, "tool_count": 2},
        {"profile": "blind", "read_only": False, "tool_count": 0},
    ]


def test_a_save_never_loads_what_nobody_has_seen(project):
    rules = project.root / "rules.toml"
    rules.write_text("")
    project.stub("shop", rules="rules.toml")
    operator = project.serve()
    named = project.operator(token=operator("operators.add", name="lead")["token"])
    rules.write_text('[[tools]]\nnames = ["build"]\neffect = "read"\n')
    project.path.write_text(f"# Only a comment.\n{project.path.read_text('utf-8')}", "utf-8")
    stale = changes(operator, {"connections.shop.budget.per_day": 3})
    operator("config.edit", **stale)
    assert project.path.read_text("utf-8").startswith("# Only a comment.")
    assert operator("tools.classify", connection="shop", tool="build")["effect"] == "mutating"
    assert refused(operator, "config.edit", **stale).reason == "config_changed"

    project.config["connections"]["shop"] |= {"env": {"MODE": "other"}, "budget": {"per_day": 3}}
    project.config["project"]["machine"] = "attic"
    project.save()
    by_hand, seen = project.path.read_bytes(), operator("config.get")
    assert seen["file"]["differences"] == [
        {"keys": ["project", "machine"], "before": None, "after": "attic"},
        {"keys": ["connections", "shop", "env", "MODE"], "before": None, "after": "other"},
    ]
    assert [server["connection"] for server in seen["file"]["servers"]] == ["shop"]
    for version in (seen["version"], seen["file"]["version"]):
        params = changes(operator, {"connections.shop.confirm": True}) | {"version": version}
        assert refused(operator, "config.edit", **params).reason == "config_changed"
    switch = {"connection": "shop", "confirm": True}
    assert refused(named, "connections.update", **switch, version=seen["version"]).reason == "config_changed"
    assert refused(operator, "config.reload", version=seen["version"]).reason == "config_changed"
    assert project.path.read_bytes() == by_hand

    assert named("connections.update", **switch, version=seen["file"]["version"])["confirm"]
    file = operator("config.get")["file"]
    assert file["differences"] == seen["file"]["differences"]
    told = named("config.get")
    assert told["file"]["changed"] and told["connections"] is None and "MODE" not in json.dumps(told)
    assert operator("config.reload", version=file["version"]) == {"restart_needed": ["project.machine"]}
    operator("config.edit", **changes(operator, {"connections.shop.budget.per_day": None}))
    assert operator.connection("shop")["budget"] is None
    assert operator("config.get")["restart_needed"] == ["project.machine"]

    project.path.write_text("[project", "utf-8")
    assert "line 1" in operator("config.get")["file"]["error"]
    params = changes(operator, {"connections.shop.confirm": False})
    assert refused(operator, "config.edit", **params).reason == "config"


def test_what_runs_changes_only_for_the_machines_own_operator_who_has_seen_it(project, hosted):
    hosted.access.add(KEY)
    project.stub("sketch")
    project.config["connections"]["sketch"]["args"] += ["--key", "an-old-plain-key"]
    operator = project.serve()
    named = project.operator(token=operator("operators.add", name="lead")["token"])
    written = project.path.read_bytes()
    shop = {"connections.shop": {"url": hosted.url, "headers": {"Authorization": f"Bearer {KEY}"}}}
    seen = operator("config.preview", **changes(operator, shop))
    assert seen["servers"] == [
        {"connection": "shop", "url": hosted.url, "command": None, "args": [], "secrets": ["SHOP_TOKEN"]}
    ]
    for method in ("config.preview", "config.edit"):
        assert refused(named, method, **changes(named, shop)).reason == "unauthorized"
    assert refused(operator, "config.edit", **changes(operator, shop)).reason == "review_required"
    for values in (
        {"connections.sketch.command": "other"},
        {"connections.sketch.env.MODE": "other"},
        {"connections.sketch.rules": "mine.toml"},
        {"connections.sketch": None},
    ):
        for token in (None, seen["version"]):
            error = refused(operator, "config.edit", **changes(operator, values), reviewed=token)
            assert error.reason == "review_required"
    assert project.path.read_bytes() == written and not hosted.refused

    project.path.chmod(0o444)
    with pytest.raises(OperatorError, match="read-only"):
        reviewed(operator, shop)
    project.path.chmod(0o644)
    assert reviewed(operator, shop)["new_secrets"] == ["SHOP_TOKEN"]
    operator.connection("shop")
    assert project.agent().call("shop_build").state == "succeeded"

    # A form sends a masked secret back as it got it.
    args = operator("config.get")["connections"]["sketch"]["args"]
    assert args[-1] == "•••"
    moved = changes(operator, {"connections.sketch.args": [*args[:-2], "--other", args[-1]]})
    assert "Type that secret again" in str(refused(operator, "config.preview", **moved))
    told = [seen, reviewed(operator, {"connections.sketch.args": [*args, "--fast"]}), operator("config.get")]
    text = project.path.read_text("utf-8")
    assert tomllib.loads(text)["connections"]["sketch"]["args"][-3:] == ["--key", "${SKETCH_KEY}", "--fast"]
    for secret in (KEY, "an-old-plain-key"):
        assert secret not in json.dumps([told, text, operator.events, project.log.read_text("utf-8")])


def test_a_connection_names_the_exceptions_to_its_confirm(project):
    (project.root / "rules.toml").write_text(
        '[[tools]]\nnames = ["paint"]\nwhen = { draft = true }\nconfirm = false\n'
    )
    rules = {"b*": {"confirm": False}, "raze": {"confirm": True}, "look": {"confirm": True}}
    project.stub("shop", [tool("look", True), *map(tool, ("build", "raze", "paint", "move"))])
    project.config["connections"]["shop"] |= {"rules": "rules.toml", "tools": rules}
    project.stub("uefn", [tool("call_tool"), tool("list_toolsets"), tool("describe_toolset")], kind="uefn")
    project.config["connections"]["uefn"]["tools"] = {"SaveAll": {"confirm": False}}
    operator = project.serve()
    shop, uefn = operator.connection("shop"), operator.connection("uefn")
    assert (shop["never_held"], shop["always_held"]) == (["shop_build", "shop_paint"], ["shop_raze"])
    assert (uefn["never_held"], uefn["always_held"]) == (["SaveAll"], [])


def test_two_saves_at_once_leave_the_secret_of_the_one_that_wins(project):
    project.stub("shop")
    tabs, start = [project.serve(), project.operator()], threading.Barrier(2)

    def save(tab, params):
        start.wait()
        with suppress(OperatorError):
            return tab("config.edit", **params)

    for number in range(5):
        params = changes(tabs[0], {f"connections.shop.env.KEY_{number}": KEY})
        params["reviewed"] = tabs[0]("config.preview", **params)["version"]
        with ThreadPoolExecutor(2) as pool:
            assert len(list(filter(None, pool.map(save, tabs, [params] * 2)))) == 1
    assert [each["source"] for each in tabs[0].connection("shop")["secrets"]] == ["vault"] * 5


@pytest.mark.parametrize("way", ["console", "reload", "restart"])
def test_a_new_agent_never_inherits_the_tokens_of_a_removed_one(project, way):
    def is_let_in(door, token):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        request = urllib.request.Request(project.runtime.console_url + door, b"{}", headers)
        try:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
        except urllib.error.HTTPError as error:
            with error:
                return error.code != 401
        return True

    def tokens(name):
        return {"mcp": project.token("agent", name), "hook": project.token("hook", name)}.items()

    operator, agents = project.serve(), project.config["agents"]
    removed, kept = tokens("bob"), tokens("ada")
    for table in (None, agents.pop("bob")):
        agents |= {"bob": table} if table else {}
        if way == "console":
            operator("config.edit", **changes(operator, {"agents.bob": table}))
        else:
            project.save()
            operator("config.reload") if way == "reload" else project.restart()
    assert not any(is_let_in(*each) for each in removed)
    assert all(is_let_in(*each) for each in (*kept, *tokens("bob")))


def test_a_key_pasted_alone_never_becomes_a_name_in_the_file(project):
    project.stub("shop")
    project.config["connections"]["web"] = {"url": "http://127.0.0.1:1/mcp"}
    operator = project.serve()
    written = project.path.read_bytes()
    for table, sign, pasted in (
        ("shop.env", "=", "bGUtcGhhcmU="),
        ("shop.env", "=", "JBSWY3DP===="),
        ("shop.env", "=", "Soleil=2024"),
        ("shop.env", "=", "AKIA0MADE1UP2FOR3TEST=x"),
        ("web.headers", ":", "0b1c2d3e-aaaa-bbbb-cccc-0123456789ab:5ecre7"),
        ("web.headers", ":", "maelle:Soleil2024"),
    ):
        name, _, value = pasted.partition(sign)
        params = changes(operator, {f"connections.{table}": {name: value}})
        error = str(refused(operator, "config.preview", **params))
        assert "API key" in error and name not in error
    assert project.path.read_bytes() == written
    usual = {"DISABLE_TELEMETRY": "true", "BLENDER_PORT": "9876", "no_proxy": "localhost"}
    reviewed(operator, {"connections.shop.env": usual, "connections.web.headers": {"X-Api-Key": KEY}})


def test_a_command_line_is_taken_apart_as_it_was_meant(project):
    program = project.root / "mes outils" / "l'atelier"
    program.parent.mkdir()
    program.touch()
    operator = project.serve()
    for line, (command, *args) in {
        "npx  -y @meshy-ai/meshy-mcp-server": ["npx", "-y", "@meshy-ai/meshy-mcp-server"],
        r"C:\Program Files\nodejs\npx.cmd -y shop": [r"C:\Program Files\nodejs\npx.cmd", "-y", "shop"],
        r'"C:\Mes outils\shop" --in="C:\Mon île"': [r"C:\Mes outils\shop", r"--in=C:\Mon île"],
        "shop --set '{\"a\": 1}'": ["shop", "--set", '{"a": 1}'],
        f"{program} dist/l'index.js": [str(program), "dist/l'index.js"],
        str(program): [str(program)],
    }.items():
        assert operator("config.split_command", line=line) == {"command": command, "args": args, "env": {}}
    assert operator("config.split_command", line='MODE="a b" uvx shop')["env"] == {"MODE": "a b"}


def test_a_budget_counts_every_change_until_a_tool_is_marked_as_paid(project):
    project.stub("shop", [tool("look", True), tool("build"), tool("tidy")], budget={"per_day": 1})
    operator, ada = project.serve(), project.agent()
    assert [ada.call(name).state for name in ("shop_look", "shop_build", "shop_look")] == ["succeeded"] * 3
    ada.start("shop_tidy")
    held = operator.held()
    assert held["hold"] == "budget" and not project.ran("shop", "tidy")
    operator("calls.close", id=held["id"])
    operator("config.edit", **changes(operator, {"connections.shop.tools.build.paid": True}))
    assert ada.call("shop_tidy", again=True).state == "succeeded"
    ada.start("shop_build", again=True)
    assert operator.held()["hold"] == "budget"
