"""`ecluse doctor`: each finding is true, and says what to do."""

import json
import sys

import pytest

from ecluse.setup.doctor_evidence import examine_evidence
from ecluse.text.catalog import render
from support.harness import SILENT, free_port, tool


def examine(project, *words):
    ended = project.command("doctor", "--json", *words)
    told = json.loads(ended.stdout)
    assert ended.returncode == (0 if told["ok"] else 1)
    assert all(finding["advice"] or finding["level"] == "ok" for finding in told["findings"])
    return [" | ".join(finding.values()) for finding in told["findings"]]


def has(findings, *words):
    return any(all(word in finding for word in words) for finding in findings)


def connect(project, client, *words):
    assert project.command("connect", client, "--yes", "--agent", "ada", *words).returncode == 0


def test_each_connection_is_tried_and_the_gateway_is_stopped_again(project):
    project.stub("editor")
    project.config["connections"] |= {
        "absent": {"command": "no-such-program"},
        "crashes": {"command": sys.executable, "args": ["-c", "exit('No licence found')"]},
        "uefn": {"kind": "uefn", "url": f"http://127.0.0.1:{free_port()}/mcp"},
        "unset": {"command": sys.executable, "env": {"KEY": "${NEVER_SET}"}},
    }
    project.save()
    findings = examine(project)
    assert has(findings, "ok | connection editor", "2 tools")
    assert has(findings, "problem | connection absent", "not found", "Install it")
    assert has(findings, "problem | connection crashes", "No licence found")
    assert has(findings, "problem | connection uefn", "Open the project in UEFN")
    assert has(findings, "problem | connection unset", "ecluse secret set NEVER_SET")
    assert has(findings, "warning | clients", "ecluse connect")
    assert not project.state.running()


def test_a_running_gateway_is_asked_and_left_running(project):
    project.stub("editor", timeout_seconds=0.2)
    operator = project.serve()
    project.agent("ada").call("editor_build", do=SILENT)
    operator("agents.stop", agent="bob")
    project.config["connections"]["editor"] |= {"confirm": True, "env": {"API_KEY": "hunter2-Swordfish"}}
    project.save()
    findings = examine(project)
    assert has(findings, "warning", "locks the project")
    assert has(findings, "warning | agent bob", "ecluse resume bob")
    assert has(findings, "warning", "ecluse reload")
    assert has(findings, "warning", "API_KEY", "secret") and not has(findings, "Swordfish")
    assert operator.locked()


def test_a_mistake_in_the_config_is_a_plain_finding(project):
    project.stub("editor", confrim=True)
    project.save()
    ended = project.command("doctor")
    assert ended.returncode == 1 and b"confirm" in ended.stdout and not ended.stderr


def test_direct_entries_and_the_hooks_last_firing_are_reported(project, user_home):
    project.stub("editor")
    project.save()
    settings = user_home / ".gemini" / "settings.json"
    settings.parent.mkdir()
    servers = {"direct": project.config["connections"]["editor"], "notes": {"command": "notes"}}
    settings.write_text(json.dumps({"mcpServers": servers}))
    findings = examine(project, "--no-start")
    assert has(findings, "problem | Gemini CLI", '"direct"', "around the gate", "ecluse connect gemini")
    assert has(findings, "warning | Gemini CLI", '"notes"', "ecluse init")

    connect(project, "gemini")
    findings = examine(project, "--no-start")
    assert has(findings, "warning | Gemini CLI hook", "never fired") and not has(findings, "problem |")
    project.command("hook", "gemini", "--agent", "ada", input=b'{"hook_event_name": "BeforeAgent"}')
    assert has(examine(project, "--no-start"), "ok | Gemini CLI hook", "just now")


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda all: all["mcpServers"]["ecluse"].update(timeout=30_000), "gives up after 30 s"),
        (lambda all: all["mcpServers"]["ecluse"].update(command="/gone/ecluse"), "does not exist"),
        (lambda all: all["mcpServers"]["ecluse"]["args"].extend(["--home", "/other"]), "another lock"),
        (lambda all: all["mcpServers"]["ecluse"]["args"].extend(["--config", "/moved"]), "/moved"),
        (lambda all: all["hooks"].pop("BeforeTool"), "BeforeTool is not installed"),
    ],
    ids=["timeout", "command", "home", "moved", "hook"],
)
def test_a_spoilt_client_is_found_and_the_advice_mends_it(creator, spoil, said):
    creator.has("gemini")
    creator.run("init")
    creator.run("connect", "gemini", "--yes")
    settings = creator.read(path := creator.place("gemini").path)
    spoil(settings)
    creator.write(path, settings)
    printed = creator.run("doctor", "--no-start", status=1)
    assert said in printed and "ecluse connect gemini" in printed
    creator.run("connect", "gemini", "--yes")
    creator.run("doctor", "--no-start")


def test_a_missing_project_folder_is_named(creator):
    creator.write(creator.path, '[project]\nid = "harbour"\nroot = "gone"\n')
    printed = creator.run("doctor", "--no-start", status=1)
    assert f"{creator.root / 'gone'}, does not exist" in printed and "`root`" in printed


@pytest.mark.skipif(sys.platform == "win32", reason="needs a link to a program")
def test_a_relative_command_is_looked_for_where_the_gateway_looks(project):
    for folder, name in (("bin", "beside_the_config"), ("work/bin", "in_its_cwd")):
        (project.root / folder).mkdir(parents=True)
        (project.root / folder / name).symlink_to(sys.executable)
        project.stub(name, command=f"bin/{name}", cwd="work")
    project.save()
    findings = examine(project)
    assert has(findings, "ok | connection beside_the_config", "2 tools")
    assert has(findings, "ok | connection in_its_cwd", "2 tools")


def test_resending_unusable_looks_and_switches_that_are_off_are_reported(project):
    rules = """
    tools = [{ names = ["build"], resends = true }]
    surveys = [{ names = ["build"], tool = "build", items = "things", key = "name" }]
    balances = [{ tool = "Look", field = "credits" }]
    """
    (path := project.folder / "rules.toml").write_text(rules)
    project.stub("editor", rules=str(path), evidence=False)
    project.stub("blender", [tool("execute_blender_code")], kind="blender")
    project.stub("plain")
    project.save()
    findings = examine(project)
    assert has(findings, "warning | connection editor", "again by itself")
    assert has(
        findings, "warning | connection editor", 'effect = "read" under [connections.editor.tools.build]'
    )
    assert has(findings, "warning | connection editor", "no tool Look", "nearest is look")
    assert has(findings, "ok | connection editor", "evidence = true under [connections.editor]")
    assert not has(findings, "connection blender", "evidence = true")
    assert sum("connection plain" in finding for finding in findings) == 1


def test_restore_points_are_offered_in_french_too():
    connection = {"name": "mon île", "supports_restore_points": True, "restore_points": False}
    (offer,) = examine_evidence(connection)
    assert 'écrivez restore_points = true sous [connections."mon île"]' in render(offer.advice, "fr")
    assert not list(examine_evidence(connection | {"restore_points": True}))


def test_people_read_the_projects_language_and_scripts_read_english(project):
    project.config["project"]["language"] = "fr"
    project.stub("editor")
    project.config["connections"]["absent"] = {"command": "no-such-program"}
    project.save()
    printed = project.command("doctor", env=project.env | {"PYTHONIOENCODING": "utf-8"}).stdout.decode()
    assert "problème  connexion absent : La commande no-such-program est introuvable." in printed
    assert "Prête, avec 2 outils." in printed and "Problèmes : 1." in printed
    assert not {"the", "is", "it", "run", "connection"} & set(printed.lower().split())
    assert has(examine(project, "--no-start"), "problem | connection absent", "was not found", "Install it")


def test_a_hook_that_a_subfolder_would_not_load_is_found_and_moved(creator):
    (creator.root / ".git").mkdir()
    creator.run("init")
    creator.run("connect", "claude-code", "--yes")
    (creator.root / ".git").rmdir()
    assert "without this hook" in creator.run("doctor", "--no-start")
    creator.run("connect", "claude-code", "--yes")
    assert "without this hook" not in creator.run("doctor", "--no-start")
