"""`ecluse disconnect` gives a client its servers back, even after the project has moved or gone."""

import shutil
from pathlib import Path

import pytest

from ecluse.setup.entries import options_of
from support.connecting import BLENDER, NOTES, PROJECT, hooks

pytestmark = pytest.mark.usefixtures("with_project")


def test_disconnect_says_when_the_client_goes_back_to_another_project(creator, tmp_path):
    other = creator.write(tmp_path / "other" / "ecluse.toml", '[project]\nid = "other"\n').resolve()
    creator.run("connect", "codex", "--yes", "--config", str(other))
    creator.run("connect", "codex", "--yes", "--scope", "user")
    assert f"goes back to {other}" in creator.run("disconnect", "codex", "--yes")
    assert "goes back" not in creator.run("disconnect", "codex", "--yes", "--config", str(other))
    assert not creator.place("codex").path.exists()


def test_a_moved_project_is_connected_again_and_still_restores(creator, monkeypatch):
    path = creator.has("codex", blender=BLENDER)
    before = path.read_bytes()
    creator.run("connect", "codex", "--yes")
    monkeypatch.chdir(creator.root.parent)
    moved = creator.root.rename(creator.root.with_name("moved")) / "ecluse.toml"
    creator.run("connect", "codex", "--yes", "--config", str(moved))
    assert options_of(creator.servers("codex")["ecluse"]["args"])["config"] == str(moved)
    creator.run("disconnect", "codex", "--yes", "--config", str(moved))
    assert path.read_bytes() == before


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize("client", ["claude-code", "cursor", "vscode", "gemini"])
def test_the_settings_inside_a_renamed_project_are_restored_where_they_now_are(
    creator, monkeypatch, client, again
):
    creator.has(client, blender=BLENDER)
    before = {path.relative_to(creator.root): content for path, content in creator.files().items()}
    creator.run("connect", client, "--yes")
    old = creator.root
    monkeypatch.chdir(old.parent)
    creator.root = old.rename(old.with_name("renamed"))
    monkeypatch.chdir(creator.root)
    if again:
        assert "puts it back" not in creator.run("connect", client, "--yes")
    creator.run("disconnect", client, "--yes")
    after = {path.relative_to(creator.root): content for path, content in creator.files().items()}
    assert not old.exists()
    assert after | {Path("ecluse.toml"): b""} == before | {Path("ecluse.toml"): b""}


@pytest.mark.parametrize("client", ["codex", "cursor"])
@pytest.mark.parametrize("fate", ["deleted", "not TOML"])
def test_disconnect_restores_without_a_readable_config(creator, client, fate):
    path = creator.has(client, blender=BLENDER)
    before = path.read_bytes()
    creator.run("connect", client, "--yes")
    creator.path.unlink() if fate == "deleted" else creator.write(creator.path, "[project")
    creator.run("disconnect", client, "--yes")
    assert path.read_bytes() == before
    assert not creator.hook_file(client).exists()
    assert "ecluse.toml" in creator.run("disconnect", client, "--yes", status=1)


@pytest.mark.parametrize("record", [True, False])
def test_disconnect_frees_a_client_from_a_deleted_project(creator, monkeypatch, record):
    creator.has("claude-code", "user", blender=BLENDER)
    creator.has("claude-code", "project", blender=BLENDER)
    creator.run("connect", "claude-code", "--yes")
    monkeypatch.chdir(Path.home())
    for folder in [creator.root] if record else [creator.root, creator.home]:
        shutil.rmtree(folder)
    creator.run("disconnect", "claude-code", "--yes")
    assert creator.servers("claude-code", "user") == ({"blender": BLENDER} if record else {})
    assert not creator.root.exists()


def test_an_entry_made_again_since_is_not_overwritten(creator):
    path = creator.has("cursor", blender=BLENDER)
    creator.run("connect", "cursor", "--yes")
    creator.write(path, {"mcpServers": creator.servers("cursor") | {"blender": NOTES}})
    assert "which stays" in creator.run("disconnect", "cursor", "--yes")
    assert creator.servers("cursor") == {"blender": NOTES}


def test_an_entry_edited_and_taken_out_twice_comes_back_as_it_last_was(creator):
    path = creator.has("cursor", blender=BLENDER)
    creator.run("connect", "cursor", "--yes")
    newer = BLENDER | {"args": ["mcp-for-blender@3"]}
    creator.write(path, {"mcpServers": creator.servers("cursor") | {"blender": newer}})
    creator.run("connect", "cursor", "--yes")
    creator.run("disconnect", "cursor", "--yes")
    assert creator.servers("cursor") == {"blender": newer}


def test_disconnect_needs_neither_its_record_nor_a_valid_config(creator):
    creator.has("gemini", notes=NOTES)
    creator.run("connect", "gemini", "--yes")
    shutil.rmtree(creator.home)
    creator.write(creator.path, PROJECT + "misspelt = 1\n")
    assert "no record" in creator.run("disconnect", "gemini", "--yes")
    assert creator.servers("gemini") == {"notes": NOTES} and not hooks(creator, "gemini", "BeforeTool")
