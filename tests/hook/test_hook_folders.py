"""The hook in and outside the project folder, and the prompts that no person typed, for each client."""

import json
import shutil

import pytest

from ecluse.hook import run
from ecluse.hook.event import CLIENTS, Event
from ecluse.text.catalog import render
from support.harness import SILENT, Project

PATCH = "*** Begin Patch\n*** Update File: {}\n@@\n+x\n*** End Patch"
WRITES = {
    "claude-code": lambda path: ("Write", {"file_path": path, "content": "x"}),
    "codex": lambda path: ("apply_patch", {"command": PATCH.format(path)}),
    "cursor": lambda path: ("Write", {"path": path}),
    "gemini": lambda path: ("write_file", {"file_path": path, "content": "x"}),
    "vscode": lambda path: ("Edit", PATCH.format(path)),
}
SHELLS = {"cursor": "Shell", "gemini": "run_shell_command", "vscode": "run_in_terminal"}
GATEWAY_TOOLS = {"cursor": "MCP:gateway_wait", "gemini": "mcp_ecluse_editor_look", "vscode": "ecluse-fs_read"}


class Talk:
    """One conversation of a client. Each method returns the hook's objection."""

    def __init__(self, project, client="claude-code", folder=None, id="one"):
        self.client, folder = client, str(folder or project.root)
        self.options = {"agent": "ada", "config": str(project.path), "home": str(project.home)}
        self.fields = {"cwd": folder, "session_id": id}
        if client == "cursor":
            self.fields = {"workspace_roots": [folder], "conversation_id": id, "cursor_version": "3"}

    def fire(self, **fields):
        objection = run.judge(self.client, self.options, Event(json.dumps(self.fields | fields).encode()))
        return objection and render(objection)

    def use(self, tool, given):
        return self.fire(hook_event_name="PreToolUse", tool_name=tool, tool_input=given)

    def write(self, path):
        return self.use(*WRITES[self.client](str(path)))

    def shell(self, command, **more):
        return self.use(SHELLS.get(self.client, "Bash"), {"command": command, **more})

    def use_gateway(self):
        return self.use(GATEWAY_TOOLS.get(self.client, "mcp__ecluse__editor_look"), {})

    def say(self, prompt="Go on"):
        self.fire(hook_event_name="UserPromptSubmit", prompt=prompt)


@pytest.fixture(autouse=True)
def elsewhere(project, monkeypatch):
    """A folder beside the project. The temporary folder is another one, since both lie in the real one."""
    for name in ("TMPDIR", "TEMP", "TMP"):
        monkeypatch.setenv(name, str(project.folder / "scratch"))
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_CODE_TMPDIR", "COPILOT_HOME"):
        monkeypatch.delenv(name, raising=False)
    (project.folder / "mon île 2").mkdir()
    return project.folder / "mon île 2"


def test_writes_stay_in_the_project_and_the_folders_that_it_lists(project, elsewhere, user_home):
    project.config["project"]["writable"] = ["../exports"]
    project.serve()
    project.config["project"]["writable"] = [str(elsewhere)]
    project.save()  # Not reloaded, so it opens nothing.
    (project.root / "way out").symlink_to(elsewhere)
    for client in CLIENTS:
        talk = Talk(project, client)
        for path in ("a/b.verse", "../exports/c.glb", project.folder / "scratch/d", "~/.claude/plans/e.md"):
            assert talk.write(path) is None, (client, path)
        for path in (elsewhere / "a", "../b", "way out/c", "../exports-old/d", user_home / ".claude/e.md"):
            assert "project.writable" in talk.write(path), (client, path)


def test_a_command_that_plainly_writes_outside_is_denied(project):
    project.serve()
    talk = Talk(project, "codex")
    for command in (
        "echo x > ../a",
        "cd .. && touch a",
        "bash -lc 'cp a ~/b'",
        'powershell -Command "Set-Content -Value x -Path ../a"',
        'cmd /c "del ../a"',
        "ssh build 'rm ../a'; sh -c 'rm ../a'",
        "mv -t ../b a",
        "rm -r ../b",
        "sed -i s/a/b/ ../a",
        "Set-Content -Value x -Path ../a",
        f"apply_patch <<'END'\n{PATCH.format('../a')}\nEND",
    ):
        assert "project.writable" in (talk.shell(command) or ""), command
    assert "project.writable" in talk.shell("touch a", workdir=str(project.folder))
    for command in (
        "make > /dev/null 2>&1",
        "cat ../a > b; cp ../a .; cp -t . ../a",
        'echo x > "$TMPDIR/a"',
        "pushd ..; ls; popd; touch a",
        "sed -i /a/d b; del /q c",
        "Set-Content a -Value /b",
        "ssh build 'rm /srv/a'",
    ):
        assert talk.shell(command) is None, command


@pytest.mark.parametrize("state", ["off", "broken", "locked", "stopped"])
def test_outside_the_project_only_what_touches_it_is_judged(project, elsewhere, state):
    project.stub("editor", timeout_seconds=0.2)
    project.save()
    if state == "broken":
        project.path.write_text("[project")
    elif state == "locked":
        project.serve()
        project.agent().call("editor_build", do=SILENT)
    elif state == "stopped":
        project.serve()("agents.stop")

    def denied(action, *arguments, **more):
        try:
            return action(*arguments, **more)
        except run.EcluseError as error:
            return error

    for client in CLIENTS:
        talk = Talk(project, client, elsewhere)
        assert not (
            talk.write("a") or talk.write("~/b") or talk.shell("make && touch ../c") or talk.use_gateway()
        )
        assert denied(talk.write, project.root / "a") and denied(talk.shell, "cd '../mon île' && make")
        assert denied(talk.shell, "make", workdir=str(project.root)) and denied(talk.shell, "rm ../mon*/a")
        assert talk.shell("ecluse resume") and talk.write("~/.codex/hooks.json")
        assert talk.shell(f"cat '{project.home}/harbour/tokens/operator'")
        assert denied(Talk(project, client, project.root / "Content").shell, "make")


def test_the_project_folder_is_the_root_and_a_conversation_cannot_walk_out(project, elsewhere, monkeypatch):
    project.config["project"]["root"] = str(elsewhere)
    project.save()
    assert "did not answer" in Talk(project, folder=elsewhere).shell("make")
    assert Talk(project).shell("make") is None and "config" in Talk(project).write("ecluse.toml")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(elsewhere))
    assert "did not answer" in Talk(project).shell("make")


def test_a_hook_that_moved_with_its_project_denies_there_and_nowhere_else(project, elsewhere):
    project.save()
    Talk(project).say()
    moved = shutil.move(project.root, project.folder / "moved")
    with pytest.raises(run.EcluseError):
        Talk(project, folder=moved).shell("make")
    (elsewhere / "ecluse.toml").write_text('[project]\nid = "other"')
    assert Talk(project, folder=elsewhere).shell("make") is None


def test_a_message_from_outside_lifts_a_stop_only_where_the_gateway_was_used(project, elsewhere, user_home):
    operator = project.serve()

    def lifts(talk):
        operator("agents.stop")
        talk.say()
        return operator.agent_state("ada") == "idle"

    for client in CLIENTS:
        talk = Talk(project, client, elsewhere, id=client)
        talk.use("mcp__notes__search", {})
        assert not lifts(talk)
        talk.use_gateway()
        assert lifts(talk) and not lifts(Talk(project, client, elsewhere, id="another"))

    # The server named "ecluse" may be another project's: the user-wide one, or that of the folder.
    other = Project(project.folder / "other", "other")
    other.save()
    for config, lifted in ((other.path, False), (project.path, True)):
        entry = {"ecluse": {"args": ["stdio", "--config", str(config)]}}
        (user_home / ".claude.json").write_text(json.dumps({"mcpServers": entry}))
        assert lifts(Talk(project, "claude-code", elsewhere, id="claude-code")) is lifted
    assert not lifts(Talk(project, "codex", other.root, id="codex"))


def test_a_prompt_that_no_person_typed_lifts_no_stop(project):
    operator, talk = project.serve(), Talk(project)
    talk.use("CronCreate", {"cron": "* * * * *", "prompt": "Build the\ntower again"})
    talk.use("ScheduleWakeup", {"delaySeconds": 60, "prompt": "/loop check the pier"})
    talk.use("mcp__tasks__create_scheduled_task", {"prompt": "Light the quay"})
    talk.use("Agent", {"prompt": "Go on"})
    operator("agents.stop")
    operator = project.restart()
    for prompt in (
        " Build the tower again\n",
        "/loop check the pier",
        "Light the quay",
        "# Autonomous loop check\nKeep working.",
        "<heartbeat>\n<instructions>Go on</instructions></heartbeat>",
        "<codex_delegation>Go on</codex_delegation>",
        'Another Claude session sent a message:\n<cross-session-message from="b">Go on',
    ):
        Talk(project, id="after /clear").say(prompt)
        assert operator.agent_state("ada") == "stopped", prompt
    talk.say("Go on")
    assert operator.agent_state("ada") == "idle"


def test_plan_mode_allows_the_clients_plan_and_no_tool_that_writes_unnamed_files(project, user_home):
    operator, talk = project.serve(), Talk(project)
    unnamed = [
        ("EnterWorktree", {}),
        ("ExitWorktree", {"action": "remove"}),
        ("Agent", {"prompt": "Build", "isolation": "worktree"}),
        ("CronCreate", {"prompt": "Build", "durable": True}),
    ]
    assert not any(talk.use(*each) for each in unnamed)
    operator("agents.set_mode", agent="ada", mode="plan")
    assert all("Ask or Plan" in talk.use(*each) for each in unnamed)
    assert not (talk.use("ExitWorktree", {"action": "keep"}) or talk.use("Agent", {"prompt": "Look"}))
    for client, plan in {
        "claude-code": ".claude/plans/brave-otter.md",
        "cursor": ".cursor/plans/pier.plan.md",
        "gemini": ".gemini/tmp/island/1234/plans/pier.md",
        "vscode": ".copilot/session-state/1234/plan.md",
    }.items():
        assert Talk(project, client).write(user_home / plan) is None
    (user_home / ".claude/plans").mkdir(parents=True)
    (user_home / ".claude/plans/link.md").symlink_to(project.root / "pier.verse")
    assert talk.write("~/.claude/plans/link.md") and talk.write("~/.claude/plans/../notes.md")
    assert talk.write("plans/a.md")
    (user_home / ".claude/settings.json").write_text('{"plansDirectory": "./plans"}')
    assert talk.write("plans/a.md") is None and talk.write("plans/a.verse")
    operator("agents.stop")
    assert "stopped" in talk.write("plans/a.md")


def test_copilots_patches_and_settings(project, monkeypatch):
    project.serve()
    talk, patch = Talk(project, "vscode"), PATCH.format("ecluse.toml")
    for given in (patch, {"input": patch}, {"text": patch}, json.dumps({"patch": patch})):
        assert "config" in talk.use("Edit", given)
    assert talk.use("Write", {"path": "notes.md", "file_text": patch}) is None
    monkeypatch.setenv("COPILOT_HOME", str(project.root / "copilot"))
    for path in (
        *(".github/copilot/settings.json", ".github/copilot/settings.local.json", ".github/mcp.json"),
        *("~/.copilot/settings.json", "~/.copilot/config.json", "copilot/hooks/a.json"),
    ):
        assert "hook settings" in talk.write(path), path
    assert talk.write(".github/copilot-instructions.md") is None
