"""All that the release offered is still there. More may be added."""

import importlib.metadata
import inspect
import json
import sys
import tomllib
import typing

import pytest
import tomlkit
from released import scene
from released.tour import Tour

from ecluse.entry import main
from ecluse.operators import client
from support.harness import NOTE, PATIENCE, OperatorError

OFFERS = json.loads((scene.DATA / "offers.json").read_bytes())
ANSWERS = json.loads((scene.DATA / "answers.json").read_bytes())
# Each has its upgrade step in CHANGELOG.md. A server's own log can hold keys.
WITHDRAWN = [("method diagnostic.export", "$.logs object")]


def test_each_method_tool_route_and_command_answers_with_its_released_fields(project):
    tour = Tour(project).make()
    lost = [
        (name, path) for name in ANSWERS for path in ANSWERS[name] if path not in tour.answers.get(name, ())
    ]
    assert lost == WITHDRAWN
    for name, then in OFFERS["tools"].items():
        assert_takes_as_much(tour.own_tools[name], then)


def assert_takes_as_much(schema, then):
    assert schema["type"] == then["type"]
    assert set(schema.get("required", ())) <= set(then.get("required", ()))
    if "enum" in schema:
        assert set(schema["enum"]) >= set(then["enum"])
    if "items" in then:
        assert_takes_as_much(schema["items"], then["items"])
    for name, inner in then.get("properties", {}).items():
        assert_takes_as_much(schema["properties"][name], inner)


def test_the_installed_command_starts_at_the_released_entry_point():
    [script] = importlib.metadata.entry_points(group="console_scripts", name="ecluse")
    assert script.load() is main


def parses(monkeypatch, command, flags):
    """With `--help` the whole line is parsed, and nothing is done."""
    monkeypatch.setattr(sys, "argv", ["ecluse", *command.split(), "--help", *flags])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code == 0


@pytest.mark.parametrize("command", OFFERS["commands"], ids=lambda command: command or "ecluse")
def test_a_command_takes_its_released_flags(command, monkeypatch):
    released = OFFERS["commands"][command]
    flags = [f"{flag}=1" if takes_value else flag for flag, takes_value in released.items()]
    assert parses(monkeypatch, command, ["-h", *flags])


def test_help_does_not_hide_a_missing_command_or_flag(monkeypatch):
    assert not parses(monkeypatch, "never-released", [])
    assert not parses(monkeypatch, "status", ["--never-released"])
    assert not parses(monkeypatch, "status", ["--json=1"])


def test_each_config_key_rule_key_and_keyword_is_still_read(project):
    """A reload reads the whole file, and leaves the database, TLS and webhook for the next start."""
    project.stub("editor")
    project.http_stub("hosted")
    editor, hosted = project.config["connections"].values()
    operator = project.serve()
    samples = {name: (scene.DATA / name).read_text(encoding="utf-8") for name in OFFERS["keywords"]}
    for mark, value in (
        ('"COMMAND"', editor["command"]),
        ('["ARGS"]', editor["args"]),
        ('"URL"', hosted["url"]),
    ):
        samples["every-key.toml"] = samples["every-key.toml"].replace(mark, tomlkit.item(value).as_string())
    paths = {"every-key.toml": project.path, "every-rule-key.toml": project.root / "every-rule-key.toml"}
    for name in ("cert.pem", "key.pem"):
        (project.root / name).touch()

    def reload(changed=None, tables=None):
        for name, path in paths.items():
            path.write_text(tomlkit.dumps(tables) if name == changed else samples[name], encoding="utf-8")
        return operator("config.reload")

    def reload_with(name, path, word):
        tables = tomllib.loads(samples[name])
        table = scene.tables_with(tables, path)[0]
        if word == "files" and path.endswith(".kind"):
            table.clear()  # It has no server.
        key = path.rpartition(".")[2]
        table[key] = [word] if isinstance(table.get(key), list) else word
        reload(name, tables)

    assert "project.database" in reload()["restart_needed"]
    peek = operator("tools.classify", connection="editor", tool="peek", arguments={"depth": "shallow"})
    assert peek["effect"] == "read" and "A shallow peek changes nothing." in peek["why"]
    assert operator("tools.classify", connection="editor", tool="build")["paid"]
    for name, keywords in OFFERS["keywords"].items():
        for path, words in keywords.items():
            for word in words:
                reload_with(name, path, word)
            with pytest.raises(OperatorError):
                reload_with(name, path, "never-released")


@pytest.mark.parametrize("name", OFFERS["python"])
def test_the_python_client_keeps_a_released_name(name):
    member, then = getattr(client, name), OFFERS["python"][name]
    assert name in client.__all__
    if "words" in then:
        assert set(then["words"]) <= set(typing.get_args(member))
    elif "keys" in then:
        assert set(then["keys"]) <= set(member.__annotations__)
    else:
        assert set(then["bases"]) <= {base.__name__ for base in inspect.getmro(member)}
        for method, released in then["methods"].items():
            now = scene.parameters(getattr(member, method))
            assert set(released) <= set(now), method
            assert all(" = " in added or "VAR_" in added for added in set(now) - set(released)), method
            by_position = [each for each in released if "POSITIONAL" in each]
            assert now[: len(by_position)] == by_position, method


def test_a_program_written_for_the_released_python_client_runs(project):
    scene.set_up(project)
    with pytest.raises(client.NotRunningError):
        client.Operator.local(project.path, project.home)
    project.serve()
    with client.Operator.local(project.path, project.home, name="Zoé", timeout=PATIENCE) as operator:
        assert operator.seq == operator.welcome["seq"] and operator.url == project.runtime.operator_url
        request = project.agent().start("editor_build", what="pier")
        while "call" not in (event := operator.next_event(PATIENCE)):
            pass
        operator.approve(event["call"]["id"])
        assert operator.call(request.result().id)["state"] == "succeeded"
        with pytest.raises(client.OperatorError) as second:
            operator.refuse(event["call"]["id"])
        assert second.value.reason == second.value.data["reason"] == "conflict" and second.value.code

        lost = project.agent().call("shop_build", do={"die": True}).id
        assert [call["id"] for call in operator.calls(state="unknown")] == [lost]
        assert operator.inspect(lost, NOTE, "applied")["inspection"]["outcome"] == "applied"
        assert not operator.status()["locked"]
    with pytest.raises(client.DisconnectedError):
        operator.status()
