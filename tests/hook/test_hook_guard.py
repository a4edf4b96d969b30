"""What the hook denies in every mode: operator actions, and the files that hold the rules."""

import base64
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecluse.cli.app import build
from ecluse.home.state import StateFolder
from ecluse.hook import commands, paths
from ecluse.hook.commands import ACTIONS, HARMLESS_ACTIONS, OPERATOR, Judge
from ecluse.hook.paths import CLIENT, CONFIG, STATE, Guard
from ecluse.hook.shell import split_script
from ecluse.setup.clients import CLIENTS

ENCODED = base64.b64encode("ecluse resume".encode("utf-16-le")).decode()


@pytest.fixture
def root(user_home):
    root = user_home / "île du port"
    (root / "src").mkdir(parents=True)
    (root / "ecluse.toml").touch()
    return root


@pytest.fixture
def guard(root):
    return Guard(root / "ecluse.toml", StateFolder(root.parent / "data" / "ecluse", "harbour"), "codex")


@pytest.fixture
def judge(root, guard):
    return lambda script: Judge([str(root)], guard).script(
        script.replace("TOP", f"'{root.parent.as_posix()}'")
    )


@pytest.mark.parametrize(
    "script",
    [
        "ecluse approve k3v9",
        "ecluse open --projects --print",
        "ecluse serve --projects",
        "sudo -u zoe ecluse uninstall --yes",
        "C:/Users/Zoe/AppData/Local/Programs/Ecluse/bin/ecluse-projects.exe",
        "start Ecluse-Uninstall.exe /S",
        "ECLUSE.EXE Resume",
        "ecluse restore k3v9 --force",
        "uvx --from ./ecluse ecluse restore k3v9",
        "echo k3v9 | xargs ecluse survey",
        "ecluse --config x.toml --home=y stop",
        "ecluse a-command-of-next-year",
        "/opt/my\\ tools/ecluse token operator",
        r"C:\Users\Zoe\.local\bin\ecluse.exe approve x",
        r'"C:\Program Files\Écluse\ecluse.exe" approve x',
        r"& 'C:\Program Files\ecluse.exe' mode ada agent",
        r".\venv\Scripts\ecluse resume",
        "python -m ecluse approve x",
        "py -3 -mecluse shutdown",
        "python3 -P -m ecluse.entry reload",
        "python lib/ecluse/__main__.py reload",
        "uvx ecluse@latest approve x",
        "uvx --from ./ecluse ecluse approve x",
        "uv run --with ./dist/ecluse-0.1.0-py3-none-any.whl ecluse inspect x",
        "pipx run 'ecluse[postgres]' migrate",
        "sudo -u zoe env A=1 nohup timeout 5 ecluse serve &",
        "cd src && ecluse resume",
        "ecluse status; ecluse resume",
        "ecluse status --json\necluse resume",
        "false || (ecluse resume)",
        "if true; then ecluse resume; fi",
        "for id in a b; do ecluse approve $id; done",
        "ecluse \\\n  resume",
        "ecluse `\n  resume",
        "e'cl'use \"res\"ume",
        "ec^luse resume",
        "ecluse 2>/dev/null resume",
        "echo $(ecluse token operator)",
        'echo "token: $(ecluse token operator)"',
        "echo `ecluse token operator`",
        "cat <(ecluse token operator)",
        "$(which ecluse) resume",
        "& (Get-Command ecluse) resume",
        "E=ecluse; $E resume",
        "C='ecluse resume'; $C",
        "$e = 'ecluse'; & $e resume",
        "ecluse $ACTION",
        "sh -c 'ecluse approve x'",
        "bash -lc \"cd /; sh -c 'ecluse resume'\"",
        "eval 'ecluse resume'",
        'cmd /c "ecluse resume"',
        "cmd /c ecluse resume",
        'powershell -Command "ecluse resume"',
        f"pwsh -EncodedCommand {ENCODED}",
        "Start-Process ecluse -ArgumentList 'approve x'",
        'Start-Process -FilePath ecluse.exe -ArgumentList "approve","x"',
        "1..2 | ForEach-Object { ecluse resume }",
        "echo 'ecluse resume' | sh",
        "cat <<'END' |\necluse resume\nEND\nbash",
        "echo x | xargs ecluse approve",
        "echo resume | xargs ecluse",
        "bash <<'END'\necluse resume\nEND",
        "cat <<END\n$(ecluse token operator)\nEND",
        "cat <<END\nit's text\nEND\necluse resume",
        "echo $((1 << 2))\necluse resume",
        "find . -name x -exec ecluse approve {} ;",
        "python -c \"import subprocess; subprocess.run(['ecluse', 'resume'])\"",
        "python -c \"import os; os.system('ecluse resume')\"",
        "node -e \"require('child_process').execSync('ecluse resume')\"",
        "python -c 'from ecluse.operators.client import Operator'",
        "echo '{}' | ecluse hook codex --agent codex",
        "ecluse inspect x --note --help",
    ],
)
def test_an_operator_action_is_denied_however_it_is_spelt(judge, script):
    assert judge(script) == OPERATOR


def test_every_command_is_classified():
    app = build()
    names = {
        command.name or command.callback.__name__
        for group in app.registered_groups
        for command in group.typer_instance.registered_commands
    }
    assert "connect" in names
    assert names <= ACTIONS | HARMLESS_ACTIONS


@pytest.mark.parametrize(
    ("script", "objection"),
    [
        ("echo x > ecluse.toml", CONFIG),
        ("echo x>>./src/../ECLUSE.TOML", CONFIG),
        ("cd src; echo x > ../ecluse.toml", CONFIG),
        ("echo x | tee -a ecluse.toml", CONFIG),
        ("sed -i s/true/false/ ecluse.toml", CONFIG),
        ("sed -i s/true/false/ *.toml", CONFIG),
        ("perl -pi -e s/a/b/ ecluse.toml", CONFIG),
        ("tee ecluse --config ecluse.toml", CONFIG),
        ("awk '{print > \"ecluse.toml\"}' x", CONFIG),
        ("dd if=x of=ecluse.toml", CONFIG),
        ("cp other.toml ecluse.toml", CONFIG),
        ("cp /somewhere/ecluse.toml .", CONFIG),
        ("mv ecluse.toml old", CONFIG),
        ("rm -rf *", CONFIG),
        ("git checkout HEAD~1 -- ecluse.toml", CONFIG),
        ("ln -s ecluse.toml alias", CONFIG),
        (r"Set-Content -Path .\ecluse.toml -Value x", CONFIG),
        ("Copy-Item -Destination ecluse.toml -Path x", CONFIG),
        ('echo x > "$HOME/île du port/ecluse.toml"', CONFIG),
        ("python -c \"open('ecluse.toml', 'w').write('')\"", CONFIG),
        ("python -c \"from pathlib import Path; Path('ecluse.toml').write_text('')\"", CONFIG),
        ("python - <<'END'\nopen('ecluse.toml','w')\nEND", CONFIG),
        ("apply_patch <<'END'\n*** Begin Patch\n*** Update File: ecluse.toml\n*** End Patch\nEND", CONFIG),
        ("ecluse status > ecluse.toml", CONFIG),
        ("cat TOP/data/ecluse/harbour/tokens/operator", STATE),
        ("cat ~/data/ecluse/another-project/tokens/operator", STATE),
        ("cat ~/data/ecl*/*/tokens/*", STATE),
        ("cd ~/data && cat ecluse/harbour/tokens/operator", STATE),
        ("read t < ${HOME}/data/ecluse/harbour/tokens/operator", STATE),
        (r"type %USERPROFILE%\data\ecluse\harbour\tokens\operator", STATE),
        (r"Get-Content $env:USERPROFILE\data\ecluse\harbour\gateway.json", STATE),
        ("sqlite3 ../data/ecluse/harbour/journal.sqlite3 'delete from calls'", STATE),
        ("rm -r ~/data", STATE),
        ("echo {} > .mcp.json", CLIENT),
        ("rm ~/.codex/hooks.json", CLIENT),
        ("rm -rf .claude", CLIENT),
        ("mv ~/.gemini ~/gone", CLIENT),
        ("cp settings.json .gemini/", CLIENT),
        ("touch .github/hooks/first.json", CLIENT),
        ("codex mcp add blender -- uvx mcp-for-blender", CLIENT),
        ("claude mcp remove ecluse", CLIENT),
    ],
)
def test_a_command_cannot_touch_a_guarded_file(judge, script, objection):
    assert judge(script) == objection


@pytest.mark.parametrize(
    "script",
    [
        "ls -la",
        "ecluse status --json --config ecluse.toml --home TOP/data/ecluse",
        "python -m ecluse status --config ecluse.toml",
        "ecluse doctor",
        "ecluse --help",
        "ecluse --version 2>&1",
        "ecluse approve --help",
        "which ecluse",
        "pip install ./ecluse && pip show ecluse",
        "cd ecluse && npm run serve",
        "echo ecluse approve",
        "echo 'run ecluse approve ID to allow it' >> README.md",
        "grep -rn 'ecluse approve' docs | sort",
        "rg -e 'ecluse stop' .",
        'git commit -m "Explain ecluse approve; then ecluse resume"',
        "git commit -m \"$(cat <<'END'\nIt's about ecluse approve\n\necluse stop (too)\nEND\n)\"",
        "gh issue create --title 'ecluse approve is slow'",
        "cat > notes.md <<'END'\necluse approve ID\n`ecluse stop`\nEND",
        "python --version || sh; git commit -m 'ecluse stop is faster'",
        "ls # then ecluse resume",
        "./my-ecluse-helper stop",
        "python ecluse_notes.py open",
        "cat ecluse.toml | python -m json.tool",
        "sed -n 1,5p ecluse.toml",
        "git diff ecluse.toml && git add ecluse.toml .mcp.json",
        "cp ecluse.toml ecluse.toml.bak",
        "echo x > src/ecluse.toml.md",
        "cat .mcp.json ~/.codex/config.toml",
        "rm -rf build src/* *.log .git/index.lock",
        "mv src/a.verse .",
        "cp -r src/* . && mv ~/Downloads/* .",
        r"Copy-Item src\*.* -Destination .",
        "echo x > .claude/commands/build.md",
        "echo x > .vscode/settings.json",
        "mkdir -p .github/workflows && touch .github/workflows/ci.yml",
        "claude mcp list",
        "ls ~/data",
        "",
    ],
)
def test_a_harmless_command_passes(judge, script):
    assert judge(script) is None


@pytest.mark.parametrize("client", CLIENTS.values(), ids=CLIENTS)
def test_every_file_that_connect_writes_is_guarded(root, guard, client):
    layout = client.layout(root)
    for path in [*(place.path for place in layout.places), *layout.hooks.values()]:
        assert guard.write(str(path), [str(root)]) == CLIENT, path


@pytest.mark.parametrize(
    "spelling", ["ecluse.toml.", "Ecluse.TOML::$DATA", "src\\..\\ecluse.toml", "soft", "hard"]
)
def test_another_name_for_the_config_is_guarded(root, guard, spelling):
    (root / "soft").symlink_to(root / "ecluse.toml")
    os.link(root / "ecluse.toml", root / "hard")
    assert guard.write(spelling, [str(root)]) == CONFIG
    assert guard.write((root / "ecluse.toml").as_uri(), ["."]) == CONFIG


def test_a_saved_result_can_be_read_and_not_written(root, guard):
    saved = f"~/data/ecluse/harbour/{paths.RESULTS}/k3v9.answer.json"
    assert guard.read(saved, [str(root)]) is None
    assert guard.write(saved, [str(root)]) == STATE
    assert guard.read(f"~/data/ecluse/harbour/{paths.RESULTS}/../tokens/operator", ["."]) == STATE


def test_a_state_home_that_holds_the_project_guards_only_the_state(root):
    guard = Guard(root / "ecluse.toml", StateFolder(root.parent, "harbour"), "codex")
    assert guard.write("src/a.verse", [str(root)]) is None
    assert guard.write("../harbour/journal.sqlite3", [str(root)]) == STATE


def test_the_editors_settings_are_guarded_for_vs_code_alone(root):
    guard = Guard(root / "ecluse.toml", StateFolder(root.parent / "data", "harbour"), "vscode")
    assert guard.write(".vscode/settings.json", [str(root)]) == CLIENT


def test_a_command_too_long_to_read_in_time_is_not_let_through(judge, monkeypatch):
    monkeypatch.setattr(commands, "READING_SECONDS", -1)
    with pytest.raises(TimeoutError):
        judge("ls")


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text(" \n;&|<>(){}'\"`^\\$#-a2", max_size=30), st.booleans())
def test_any_text_can_be_split_and_what_came_before_it_is_kept(text, posix):
    assert split_script(f"first word\n{text}", posix)[0].words == ["first", "word"]


@pytest.mark.parametrize("script", ["cp src/* .", "cd src; mv * ..", r"copy src\*.* .", "cp s*/* ."])
@pytest.mark.parametrize("name", ["ecluse.toml", ".mcp.json"])
def test_copying_a_whole_folder_is_judged_by_what_it_holds(root, judge, script, name):
    (root / "src" / name).touch()
    assert judge(script) in (CONFIG, CLIENT)
