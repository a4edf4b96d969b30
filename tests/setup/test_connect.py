"""`ecluse connect`: what it shows, asks and sets up for each client."""

import shutil
from pathlib import Path

import pytest

from ecluse.setup.clients import CLIENTS
from ecluse.setup.entries import line_words, options_of
from ecluse.setup.spelling import windows_line
from support.connecting import BLENDER, NOTES, PROJECT, clients_files, hooks

pytestmark = pytest.mark.usefixtures("with_project")


@pytest.mark.parametrize("client", CLIENTS)
def test_connect_twice_then_disconnect_gives_back_every_byte(creator, client):
    creator.has(client, blender=BLENDER, notes=NOTES)
    before = clients_files(creator)
    printed = creator.run("connect", client, "--yes")
    assert '"notes" in' in printed and "stays direct" in printed and "Swordfish" not in printed
    servers = creator.servers(client)
    assert list(servers) == ["notes", "ecluse"] and servers["notes"] == NOTES
    pinned = {"agent": client, "config": str(creator.path), "home": str(creator.home)}
    assert options_of(servers["ecluse"]["args"]) == pinned
    assert Path(servers["ecluse"]["command"]).is_absolute() and shutil.which(servers["ecluse"]["command"])
    for event in CLIENTS[client].events:
        [words] = hooks(creator, client, event)
        assert Path(options_of(words)["config"]) == creator.path
    connected = creator.files()
    assert not any(b"Swordfish" in content for content in connected.values() if content)
    assert any(b"Swordfish" in path.read_bytes() for path in (creator.state.folder / "backups").iterdir())

    assert "already connected" in creator.run("connect", client)
    assert creator.files() == connected
    creator.run("disconnect", client, "--yes")
    assert clients_files(creator) == before
    assert "not connected" in creator.run("disconnect", client)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_without_settings_gets_them_and_loses_them_again(creator, client):
    before = clients_files(creator)
    creator.run("connect", client, "--yes")
    assert list(creator.servers(client)) == ["ecluse"]
    creator.run("disconnect", client, "--yes")
    assert clients_files(creator) == before


@pytest.mark.parametrize(
    ("typed", "words", "status"), [("", [], 1), ("non\n", [], 1), ("", ["--dry-run"], 0)]
)
def test_the_change_is_shown_first_and_made_only_on_a_yes(creator, typed, words, status):
    creator.has("cursor", blender=BLENDER)
    before = creator.files()
    ended = creator.typing(typed, "connect", "Cursor", *words)
    assert '- "blender"' in ended.stdout and ended.returncode == status
    assert creator.files() == before


@pytest.mark.parametrize(
    ("client", "key", "value"), [("codex", "tool_timeout_sec", 930), ("gemini", "timeout", 930_000)]
)
def test_the_timeout_is_above_the_agents_wait(creator, client, key, value):
    creator.run("connect", client, "--yes", "--agent", "ada")
    assert creator.servers(client)["ecluse"][key] == value
    assert creator.path.read_text() == PROJECT


def test_the_wait_is_shortened_where_the_timeout_is_fixed(creator):
    assert "gives up after 60 s" in creator.run("connect", "claude-desktop", "--yes", "--agent", "ada")
    assert creator.config.agents["ada"].wait_seconds == 50


@pytest.mark.parametrize(
    ("client", "mark"), [("codex", b'"approve"'), ("gemini", b'"trust"'), ("claude-code", b"mcp__ecluse")]
)
def test_the_clients_own_prompt_is_the_users_choice(creator, client, mark):
    def prompt_is_off(*words):
        creator.run("connect", client, "--yes", *words)
        return any(mark in content for content in creator.files().values() if content)

    assert prompt_is_off()
    assert not prompt_is_off("--client-prompt")
    assert not prompt_is_off()
    assert prompt_is_off("--no-client-prompt")


def test_confirm_is_not_advised_for_the_projects_files_which_ignore_it(creator):
    creator.write(creator.path, PROJECT + '[connections.files]\nkind = "files"\n')
    assert "before a change through blender. To be" in creator.run("connect", "claude-code", "--yes")


def test_a_server_had_in_every_folder_is_not_lost_in_the_others(creator):
    creator.has("gemini", "user", blender=BLENDER)
    before = clients_files(creator)
    creator.run("connect", "gemini", "--yes")
    assert list(creator.servers("gemini", "user")) == ["ecluse"]
    creator.run("connect", "gemini", "--yes", "--scope", "PROJECT")
    assert list(creator.servers("gemini", "project")) == ["ecluse"] and not creator.servers("gemini", "user")
    assert hooks(creator, "gemini", "BeforeTool", "project") and not hooks(
        creator, "gemini", "BeforeTool", "user"
    )
    creator.run("disconnect", "gemini", "--yes")
    assert clients_files(creator) == before


def test_another_projects_entry_is_replaced_openly_and_put_back(creator, tmp_path):
    other = creator.write(tmp_path / "other" / "ecluse.toml", PROJECT.replace("harbour", "other"))
    creator.run("connect", "codex", "--yes", "--config", str(other))
    before = clients_files(creator)
    assert f"it led to {other}" in creator.run("connect", "codex", "--yes", "--scope", "user")
    assert len(hooks(creator, "codex", "PreToolUse")) == 1
    creator.run("disconnect", "codex", "--yes")
    assert clients_files(creator) == before


def test_a_file_that_another_client_uses_is_left_to_it(creator):
    path = creator.has("claude-code", blender=BLENDER)
    before = path.read_bytes()
    assert "ecluse connect claude-code" in creator.run("connect", "VS Code", "--yes")
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["claude"], "claude-code, claude-desktop"),
        (["codex", "--agent", "adda"], '"ada"'),
        (["codex", "--scope", "all"], "project or user"),
        (["claude-desktop", "--scope", "project"], "no settings for one project"),
    ],
)
def test_a_wrong_word_is_named(creator, words, said):
    before = creator.files()
    assert said in creator.run("connect", "--yes", *words, status=1)
    assert creator.files() == before


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ([r"C:\Zoé\ecluse.exe", "hook", r"D:\L'île du port"], 'C:/Zoé/ecluse.exe hook "D:/L\'île du port"'),
        ([r"C:\Zoé M\ecluse.exe", "hook", r"D:\L'île"], "& 'C:/Zoé M/ecluse.exe' hook 'D:/L''île'"),
        ([r"C:\ecluse.exe", "hook", r"D:\$ale"], "& C:/ecluse.exe hook 'D:/$ale'"),
    ],
)
def test_a_windows_hook_line_never_starts_with_a_quote(words, line):
    assert windows_line(words) == line
    assert line_words(line) == [word.replace("\\", "/") for word in words]
