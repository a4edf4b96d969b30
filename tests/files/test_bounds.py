"""No spelling of a path leaves the project, or reaches the files that rule the agent."""

import os
import sys

import pytest

from ecluse.files.tools import FileRefusal, FileTools

CALLS = {
    "fs_list": {},
    "fs_search": {"query": "private"},
    "fs_read": {},
    "fs_edit": {"old_text": "private", "new_text": "x"},
    "fs_write": {"content": "x"},
}


def reasons(folder, path):
    return {folder.refusal(tool, path=path, **arguments) for tool, arguments in CALLS.items()}


@pytest.mark.parametrize(
    "path",
    [
        "..",
        "../île-old/notes.txt",
        "..\\île-old\\notes.txt",
        "new/../../escape",
        "{base}/île-old/notes.txt",
        "{base}/île/../escape",
        "~/notes.txt",
        "~\\notes.txt",
        "Q:\\notes.txt",
        "Q:notes.txt",
        "\\\\?\\Q:\\notes.txt",
        "studio.toml:stream",
        "studio.toml::$DATA",
        "studio.toml.",
        "studio.toml ",
        ".. /escape",
        "NUL",
        "logs/com1.txt",
    ],
)
def test_a_path_that_leaves_the_project_is_refused(folder, path):
    assert reasons(folder, path.format(base=folder.root.parent)) == {"outside_project"}


def test_a_sibling_in_another_case_is_outside(folder):
    twin = folder.root.with_name("ÎLE")
    if twin.exists():
        pytest.skip("file names ignore case here")
    twin.mkdir()
    assert reasons(folder, "../ÎLE/notes.txt") == {"outside_project"}


@pytest.mark.parametrize("path", ["door", "door/notes.txt", "door/new/a", "note", "dangling", "loop/../note"])
def test_a_link_does_not_lead_out(folder, path):
    folder.link("door", folder.sibling)
    folder.link("note", folder.sibling / "notes.txt")
    folder.link("dangling", folder.sibling / "absent.txt")
    folder.link("loop", "loop")
    assert reasons(folder, path) == {"outside_project"}
    assert folder.text("fs_search", query="private") == "No match."
    assert "notes.txt" not in folder.text("fs_list", recursive=True)


@pytest.mark.parametrize("path", ["a/b.txt", "a\\b.txt", "./a//b.txt", "c/../a/b.txt", "{root}/a/b.txt"])
def test_every_honest_spelling_reaches_the_file(folder, path):
    folder.text("fs_write", path=path.format(root=folder.root), content="pier")
    assert (folder.root / "a" / "b.txt").read_text() == "pier"


def test_a_link_inside_the_project_is_written_through(folder):
    real = folder.put("real.txt", b"one")
    folder.link("alias.txt", "real.txt")
    folder.text("fs_write", path="alias.txt", content="two", version=folder.version("alias.txt"))
    assert real.read_text() == "two" and (folder.root / "alias.txt").is_symlink()


@pytest.mark.parametrize(
    "path",
    [
        "studio.toml",
        "STUDIO.toml",
        "a/../studio.toml",
        "ecluse.toml",
        "maps/Ecluse.TOML",
        "maps/ecluse.toml/x",
        "maps/eclu\u200cse.toml",
        ".mcp.json",
        ".Claude\\settings.local.json",
        "maps/.claude/settings.json",
        ".codex/config.toml",
        ".codex/hooks.json",
        ".cursor/mcp.json",
        ".cursor/hooks.json",
        ".gemini/settings.json",
        ".vscode/mcp.json",
        ".github/hooks/mine.json",
        ".git/hooks/pre-commit",
    ],
)
def test_settings_are_not_written(folder, path):
    assert folder.refusal("fs_write", path=path, content="x") == "no_access"


@pytest.mark.parametrize("path", ["my-ecluse.toml", ".gitignore", ".github/notes.md", "home/harbour2/a"])
def test_names_that_only_look_like_settings_are_written(folder, path):
    assert "created" in folder.text("fs_write", path=path, content="x")


@pytest.mark.parametrize("path", ["soft", "hard", "shared/settings.json", "tools/settings.json"])
def test_a_link_does_not_open_the_settings(folder, path):
    folder.put("shared/settings.json", b"{}")
    folder.put("maps/.gemini/settings.json", b"{}")
    folder.link("soft", "studio.toml")
    folder.link(".claude", "shared")
    folder.link("tools", "maps/.gemini")
    os.link(folder.config, folder.root / "hard")
    assert folder.refusal("fs_write", path=path, content="x") == "no_access"


@pytest.mark.parametrize(
    "path", ["home/harbour", "home/harbour/tokens/operator", "HOME/Harbour/new", "soft/operator", "hard"]
)
def test_the_state_is_not_even_read(folder, path):
    folder.link("soft", "home/harbour/tokens")
    folder.link("token", "home/harbour/tokens/operator")
    os.link(folder.state / "tokens" / "operator", folder.root / "hard")
    assert reasons(folder, path) == {"no_access"}
    assert folder.text("fs_search", query="ecl_") == "No match."
    assert "harbour" not in folder.text("fs_list", recursive=True)


def test_a_missing_root_is_reported_and_not_made(tmp_path):
    answer = FileTools(tmp_path / "typo", []).call("fs_write", {"path": "a", "content": "x"})
    assert "is missing" in answer.result["content"][0]["text"] and not (tmp_path / "typo").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="names and files that only Linux has")
def test_odd_files_neither_block_nor_break_a_call(folder):
    os.mkfifo(folder.root / "pipe")
    folder.put(os.fsdecode(b"caf\xe9.txt"), b"pier")
    folder.put("aux.py", b"pier")
    assert "not an ordinary file" in folder.text("fs_read", path="pipe", fails=True)
    assert folder.text("fs_search", query="pier") == "aux.py:1: pier\ncaf?.txt:1: pier"
    assert folder.text("fs_read", path="aux.py").endswith("pier")


@pytest.mark.parametrize(
    "path",
    [
        ".env",
        "maps/.ENV.local",
        "prod.env",
        ".mcp.json",
        ".mcp.json.bak",
        ".claude/settings.local.json",
        "ecluse - Copie.toml",
        ".git/config",
        ".git/modules/art/config",
        ".npmrc",
        "Clé API.txt",
        "secrets.json",
    ],
)
def test_a_file_of_keys_is_not_shown_under_any_name(folder, path):
    os.link(folder.put(path, b"SHOP=sunshine"), folder.root / "hard")
    folder.link("soft", path)
    for name in (path, "soft", "hard"):
        assert folder.refusal("fs_read", path=name) == "no_access"
        assert folder.refusal("fs_search", path=name, query="SHOP") == "no_access"
        assert folder.refusal("fs_edit", path=name, old_text="SHOP", new_text="x") == "no_access"
    assert folder.text("fs_search", query="SHOP") == "No match."


def test_neither_is_what_such_a_name_leads_to_nor_a_private_key(folder):
    folder.put("live.txt", b"SHOP=sunshine")
    folder.link(".env", "live.txt")
    folder.put("tls", b"SHOP\n-----BEGIN EC PRIVATE KEY-----\r\n" + b"MHcC" * 16)
    assert folder.text("fs_search", query="SHOP") == "No match."
    for path in ("live.txt", "tls"):
        with pytest.raises(FileRefusal, match="exists to hold keys"):
            folder.tools.call("fs_read", {"path": path})


@pytest.mark.parametrize("path", [".env.example", ".gitignore", "secrets.verse", "env.py", "keys.txt"])
def test_names_that_only_look_like_files_of_keys_are_read(folder, path):
    folder.put(path, b"pier")
    assert folder.text("fs_read", path=path).endswith("pier")
