"""Real Claude Code, Codex and Gemini CLI, set up by `init` and `connect`. The test plays the model."""

import json
import os
import platform
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import pytest
import tomlkit

from ecluse.home import launch
from support.creator import user_home  # noqa: F401
from support.harness import NOTE, SILENT, Project
from support.history import on_disk, put
from support.programs import installed
from support.scripted_model import ClaudeModel, CodexModel, GeminiModel
from support.workshop import Workshop

pytestmark = [pytest.mark.real, pytest.mark.skipif(sys.platform != "linux", reason="installed for Linux")]
ARCHITECTURE = "arm64" if platform.machine() == "aarch64" else "x64"
INSTRUCTIONS = "Use metres. " + "Name every actor. " * 200 + "Save last."


class Claude:
    name, model = "claude-code", ClaudeModel
    # npm would put it in .bin only by running the package's install script.
    program = f"claude-code/node_modules/@anthropic-ai/claude-code-linux-{ARCHITECTURE}/claude"
    # Only its own tools are allowed here: the gateway's must pass on what `connect` wrote.
    words = "-p go --model sonnet --allowedTools Bash,Write,CronCreate,EnterWorktree"

    @staticmethod
    def settle(home, url, servers):
        entries = {
            name: {key: server[key] for key in ("command", "args", "env")} for name, server in servers.items()
        }
        (home / ".claude").mkdir()
        (home / ".claude.json").write_text(json.dumps({"mcpServers": entries}))
        off = ("TELEMETRY", "AUTOUPDATER", "ERROR_REPORTING")
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # Else it begins after a moment, and gets the tools of a slow gateway later.
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000",
            **{f"DISABLE_{what}": "1" for what in off},
        }

    @staticmethod
    def shell(command):
        return "Bash", {"command": command}

    @staticmethod
    def write(path):
        return "Write", {"file_path": path, "content": "x"}

    @classmethod
    def overwrite(cls, path):
        return ("Read", {"file_path": path}), cls.write(path)


class Codex:
    name, model, program = "codex", CodexModel, "clients/node_modules/.bin/codex"
    words = "exec --skip-git-repo-check --json --dangerously-bypass-hook-trust -s danger-full-access go"

    @staticmethod
    def settle(home, url, servers):
        provider = {"name": "loop", "base_url": f"{url}/v1", "env_key": "KEY", "wire_api": "responses"}
        settings = {
            "model": "scripted",
            "model_provider": "loop",
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "features": {"plugins": False, "apps": False},
            "model_providers": {"loop": provider},
            "mcp_servers": servers,
        }
        (home / ".codex").mkdir()
        (home / ".codex" / "config.toml").write_text(tomlkit.dumps(settings), "utf-8")
        return {"KEY": "dummy"}

    @staticmethod
    def shell(command):
        return "exec_command", {"cmd": command}

    @staticmethod
    def write(path):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"
        return "exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"}

    @classmethod
    def overwrite(cls, path):
        return [cls.write(path)]


class Gemini:
    name, model, program = "gemini", GeminiModel, "clients/node_modules/.bin/gemini"
    # Only its own tools are allowed here: the gateway's must pass on what `connect` wrote.
    words = "-m gemini-2.5-flash --allowed-tools run_shell_command,write_file -p go"

    @staticmethod
    def settle(home, url, servers):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "mcpServers": servers,
        }
        (home / ".gemini").mkdir()
        (home / ".gemini" / "settings.json").write_text("// Mine\n" + json.dumps(settings, indent=2))
        return {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    @staticmethod
    def shell(command):
        return "run_shell_command", {"command": command}

    @staticmethod
    def write(path):
        return "write_file", {"file_path": path, "content": "x"}

    @classmethod
    def overwrite(cls, path):
        return [cls.write(path)]


@pytest.fixture(params=[Claude, Codex, Gemini], ids=lambda client: client.name)
def client(request):
    return request.param


def set_up(project, client):
    """As its user would, but for short waits."""
    assert project.command("init", "--confirm", "--yes").returncode == 0
    project.config = tomlkit.parse(project.path.read_text("utf-8"))
    project.config["project"].update(listen="127.0.0.1:0", notifications=False)
    project.config["connections"]["editor"]["timeout_seconds"] = 1
    project.config["agents"][client.name]["wait_seconds"] = 2
    project.save()
    connected = project.command("connect", client.name, "--yes")
    assert connected.returncode == 0, connected


def operator_of(project):
    """The client started the gateway, with nothing from this test's environment."""
    project.runtime = project.state.running()
    return project.operator()


@pytest.fixture
def converse(client, project, user_home):  # noqa: F811
    """Puts the client behind the gateway. Each call then sends one message."""
    program, node = installed(client.program), installed("node/bin")
    with ExitStack() as stack:
        model = stack.enter_context(client.model())
        project.stub("editor", spec={"instructions": INSTRUCTIONS}, env={"EDITOR_KEY": "hunter2-Swordfish"})
        own = client.settle(user_home, model.url, project.config["connections"])
        (scratch := project.folder / "scratch").mkdir()
        environment = {"HOME": str(user_home), "PATH": f"{node}:/usr/bin:/bin", "LANG": "C.UTF-8", **own}
        environment["TMPDIR"] = str(scratch)
        set_up(project, client)
        log = stack.enter_context((project.folder / "client.log").open("w+", errors="replace"))

        def end(process):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            log.seek(0)
            print(log.read()[-3000:])

        def converse(folder=project.root, words=client.words, stdin=subprocess.DEVNULL):
            process = subprocess.Popen(
                [program, *words.split()],
                cwd=folder,
                env=environment,
                stdin=stdin,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            stack.callback(end, process)
            return model.begin(process)

        yield converse


def call_id(text):
    return re.search(r'call_id=\\*"(\w+)', text)[1]


def test_a_read_an_approval_by_ticket_the_lock_and_a_stop(client, project, converse):
    model = converse()
    assert "editor_look" in model.offered and "mcp_editor" not in model.offered.replace("__", "_")
    assert "a quay" in model.mcp("editor_look", do={"text": "a quay"})
    assert len(project.ran("editor", "look")) == 1

    operator = operator_of(project)
    held = call_id(model.mcp("editor_build", do={"text": "a pier"}))
    assert call_id(model.mcp("gateway_wait", call_id=held, round=1)) == held
    assert not project.ran("editor")
    operator("calls.approve", id=held)
    assert "a pier" in model.mcp("gateway_wait", call_id=held, round=2)
    assert [call["arguments"] for call in project.ran("editor")] == [{"do": {"text": "a pier"}}]

    model.call(*client.shell("touch free.txt"))
    model.call(*client.write("free.verse"))
    assert "operator alone" in model.call(*client.shell("ecluse resume"))
    assert "cannot change the gateway" in model.call(*client.shell("touch ecluse.toml"))
    assert "hook settings" in model.call(*client.write(".cursor/hooks.json"))
    assert "Save last." in model.mcp("gateway_status", instructions="editor")

    operator("connections.update", connection="editor", confirm=False)
    model.mcp("editor_build", do=SILENT)
    [lost] = operator.calls("unknown")
    assert "inspect" in model.mcp("editor_build", what="crane")
    assert operator.calls("refused")[0]["reason"] == "inspection_required"
    assert "locked" in model.call(*client.shell("touch locked.txt"))
    assert "locked" in model.call(*client.write("locked.verse"))
    assert "a hole" in model.mcp("editor_look", do={"text": "a hole"})
    assert (len(project.ran("editor")), len(project.ran("editor", "look"))) == (2, 2)

    operator("calls.inspect", id=lost["id"], note=NOTE)
    operator("connections.update", connection="editor", confirm=True)
    operator("calls.refuse", id=call_id(model.mcp("editor_build", what="tower")))
    assert "stopped" in model.call(*client.shell("touch stopped.txt"))
    assert "stopped" in model.mcp("editor_look", stopped=True)
    model.finish()
    assert operator.agent_state(client.name) == "stopped"

    model = converse()
    model.call(*client.shell("touch resumed.txt"))
    model.finish()
    assert operator.agent_state(client.name) == "idle"
    made = {path.name for path in project.root.iterdir() if path.is_file()}
    assert made == {"ecluse.toml", "free.txt", "free.verse", "resumed.txt"}
    assert len(project.ran("editor")) == 2
    doctor = project.command("doctor")
    assert doctor.returncode == 0 and b"Last fired" in doctor.stdout


def test_the_model_hears_evidence_a_restore_and_a_note_beside_structured_content(project, converse):
    shop = Workshop(project)
    (project.folder / "workshop" / "strict").touch()
    project.config["connections"]["files"] = {"kind": "files"}
    for profile in project.config["profiles"].values():
        profile["connections"] = ["*"]
    shop.connect()
    project.save()
    model = converse()
    operator = operator_of(project)

    told = model.mcp("shop_edit", remove=["Crate"])
    assert "1 item removed: Crate" in told and re.search(r"\bok\b|done", told)

    model.mcp("fs_write", path="door.verse", content="x")
    [written] = operator("calls.list", limit=1)["calls"]
    assert operator("calls.restore", id=written["id"])["state"] == "succeeded"
    assert "door.verse is removed" in model.mcp("shop_tidy", add=["Broom"])

    operator("calls.close", id=call_id(model.mcp("editor_build")), note="Only the small crate.")
    assert "Only the small crate." in model.mcp("shop_tidy", add=["Mop"])
    model.finish()
    assert shop.heard().count("tidy") == 2 and not project.ran("editor")


def test_one_restore_brings_back_what_its_own_tools_overwrote_and_deleted(client, project, converse):
    put(project.root, {"door.verse": "open()\n", "Art/statue.glb": "paid for", "notes.txt": "mine"})
    before = on_disk(project.root)
    model = converse()
    operator = operator_of(project)
    for step in client.overwrite(str(project.root / "door.verse")):
        model.call(*step)
    model.call(*client.shell("rm -r Art && touch stray.txt"))
    model.finish()
    put(project.root, {"notes.txt": "mine, and more"})
    wrecked = on_disk(project.root)
    assert wrecked["door.verse"].strip() == b"x" and "Art/statue.glb" not in wrecked

    [checkpoint] = operator("checkpoints.list")["checkpoints"]
    assert (checkpoint["title"], checkpoint["changes"]) == ("go", 2)
    assert operator("checkpoints.restore", id=checkpoint["id"])["state"] == "succeeded"
    assert on_disk(project.root) == before | {"notes.txt": b"mine, and more"}
    assert "statue.glb" in converse().mcp("editor_look")


def lock(project, model):
    operator = operator_of(project)
    operator("connections.update", connection="editor", confirm=False)
    model.mcp("editor_build", do=SILENT)
    operator.calls("unknown")
    return operator


@pytest.mark.parametrize("client", [Claude])
def test_claude_code_in_a_subfolder_outside_git_has_its_hook(project, converse, user_home):  # noqa: F811
    (folder := project.root / "Content").mkdir()
    model = converse(folder)
    assert (
        "Use metres." in model.offered
        and "Save last." not in model.offered
        and "truncated" not in model.offered
    )
    model.call(*Claude.write(str(folder / "free.verse")))
    assert "project.writable" in model.call(*Claude.write(str(project.folder / "stray.verse")))
    lock(project, model)
    assert "locked" in model.call(*Claude.write(str(folder / "locked.verse")))
    assert "locked" in model.call("EnterWorktree", {})
    assert "Écluse" not in model.call(*Claude.write(str(user_home / ".claude/plans/pier.md")))
    model.finish()
    assert [path.name for path in project.folder.rglob("*.verse")] == ["free.verse"]


@pytest.mark.parametrize("client", [Claude])
def test_a_prompt_that_claude_code_scheduled_does_not_lift_a_refusals_stop(project, converse):
    model = converse()
    model.call("CronCreate", {"cron": "* * * * *", "prompt": "Build the tower again", "durable": True})
    operator = operator_of(project)
    operator("calls.refuse", id=call_id(model.mcp("editor_build", what="tower")))
    model.finish()

    # As if made an hour ago, the job is due at once. The client stays open, and is given no message.
    file = project.root / ".claude/scheduled_tasks.json"
    jobs = json.loads(file.read_text())
    jobs["tasks"][0]["createdAt"] -= 3_600_000
    file.write_text(json.dumps(jobs))
    streaming = Claude.words.replace(
        "-p go", "-p --input-format stream-json --output-format stream-json --verbose"
    )
    model = converse(words=streaming, stdin=subprocess.PIPE)
    assert "Build the tower again" in model.offered
    assert "stopped" in model.mcp("editor_build", what="tower")
    assert operator.agent_state("claude-code") == "stopped" and not project.ran("editor")
    model.end_turn()


@pytest.mark.parametrize("client", [Codex])
def test_two_codex_projects_work_side_by_side_each_with_its_own_lock(project, converse, user_home):  # noqa: F811
    with closing(Project(project.folder / "second", "lagoon")) as second:
        second.home, second.env["ECLUSE_HOME"] = project.home, str(project.home)
        second.stub("editor", timeout_seconds=1)
        second.config["agents"] = {"codex": {"profile": "builder"}}
        second.save()
        assert second.command("connect", "codex", "--yes").returncode == 0
        with (user_home / ".codex/config.toml").open("a", encoding="utf-8") as settings:
            settings.write(f'\n[projects."{second.root}"]\ntrust_level = "trusted"\n')

        model = converse()
        model.call(*Codex.shell("touch free.txt"))
        lock(project, model)
        assert "locked" in model.call(*Codex.shell("touch locked.txt"))
        model.finish()
        assert not second.state.running()
        launch.stop(project.state)

        model = converse(second.root)
        model.call(*Codex.shell("touch free.txt"))
        assert "a reef" in model.mcp("editor_build", do={"text": "a reef"})
        assert "Écluse" in model.call(*Codex.write(project.root / "stray.txt"))
        operator = lock(second, model)
        assert "locked" in model.call(*Codex.shell("touch locked.txt"))
        model.finish()
        assert not project.state.running() and operator.locked()
        launch.stop(second.state)

        model = converse()
        operator = operator_of(project)
        assert operator.locked()
        operator("calls.inspect", id=operator.calls("unknown")[0]["id"], note=NOTE)
        model.call(*Codex.shell("touch inspected.txt"))
        model.finish()
        assert {path.name for path in project.root.glob("*.txt")} == {"free.txt", "inspected.txt"}
        assert {path.name for path in second.root.glob("*.txt")} == {"free.txt"}
        assert (len(project.ran("editor")), len(second.ran("editor"))) == (1, 2)
