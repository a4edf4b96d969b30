"""`ecluse uninstall`, judged by the clients' files and by what still runs."""

import shutil
from itertools import permutations

import pytest

from ecluse.home import launch
from ecluse.home.state import StateFolder, page_state
from ecluse.setup.clients import CLIENTS
from support.connecting import BLENDER, NOTES


def settings(creator):
    found = {path: content for path, content in creator.files().items() if content is not False}
    return {path: content for path, content in found.items() if path.name != "ecluse.toml"}


@pytest.fixture
def second(creator):
    (folder := creator.root / "Second").mkdir()
    return ["--config", str(folder / "ecluse.toml")]


def connect(creator, *clients, where=()):
    creator.run("init", "--yes", *where)
    for client in clients:
        creator.run("connect", client, "--yes", *where)


@pytest.mark.parametrize("left_first", [None, "first", "second"])
def test_every_client_gets_its_settings_back_from_every_project(creator, second, left_first):
    for client in CLIENTS:
        creator.has(client, "user", blender=BLENDER)
    before = settings(creator)
    connect(creator, *CLIENTS)
    connect(creator, *CLIENTS, where=second)
    for client in CLIENTS if left_first else ():
        creator.run("disconnect", client, "--yes", *(second if left_first == "second" else ()))
    said = creator.run("uninstall", "--yes")
    assert settings(creator) == before
    assert str(creator.home) in said and creator.state.folder.is_dir() and "wrote yourself" not in said
    assert "disconnected" not in creator.run("uninstall", "--yes")


def test_it_asks_first_and_says_what_it_would_do(creator):
    creator.has("codex", blender=BLENDER)
    connect(creator, "codex")
    connected = settings(creator)
    for typed in ("", "\n", "n\n"):
        done = creator.typing(typed, "uninstall")
        assert done.returncode == 1 and "Codex will be disconnected" in done.stdout
    assert settings(creator) == connected


@pytest.mark.parametrize("lost", ["config", "folder", "state"])
def test_nothing_leads_to_the_program_afterwards_whatever_was_deleted(creator, second, lost):
    creator.has("codex", blender=BLENDER)
    connect(creator, "codex", where=second)
    if lost == "config":
        (creator.root / "Second" / "ecluse.toml").unlink()
    else:
        shutil.rmtree(creator.home if lost == "state" else creator.root / "Second")
    said = creator.run("uninstall", "--yes")
    assert not any(b"ecluse" in content for content in settings(creator).values())
    assert creator.servers("codex") == ({} if lost == "state" else {"blender": BLENDER})
    assert ("no server is put back" in said) == (lost == "state")


def test_a_client_that_cannot_be_given_its_settings_keeps_the_program_and_the_gateway(creator):
    creator.has("cursor", notes=NOTES)
    codex = creator.has("codex", notes=NOTES)
    creator.write(creator.place("vscode").path, "{ broken, and none of our business")
    connect(creator, "codex", "cursor")
    state, connected = creator.state, codex.read_bytes()
    launch.ensure_running(creator.path, state)
    try:
        launch.projects_link(creator.home)
        codex.write_bytes(connected + b"\n[broken")
        said = creator.run("uninstall", "--yes", "--erase", status=1)
        assert "Codex could not get its settings back" in said and "Keep Écluse installed" in said
        assert creator.servers("cursor") == {"notes": NOTES} and state.running()

        codex.write_bytes(connected)
        assert "Gateways stopped" in creator.run("uninstall", "--yes")
        assert not state.running() and not page_state(creator.home).running() and state.journal.exists()
        assert creator.servers("codex") == {"notes": NOTES}
    finally:
        launch.stop_all(creator.home)


def test_erasing_takes_only_what_is_its_own(creator):
    creator.has("codex", blender=BLENDER)
    connect(creator, "codex")
    own = creator.write(StateFolder(creator.home, "Holidays").folder / "beach.png", b"sand")
    creator.run("uninstall", "--yes", "--erase")
    assert [path for path in creator.home.rglob("*") if path.is_file()] == [own]
    assert creator.path.exists() and creator.servers("codex") == {"blender": BLENDER}


def test_an_entry_written_by_hand_is_named(creator):
    path = creator.has("cursor", "user", gate={"command": "ecluse", "args": ["stdio", "--agent", "ada"]})
    assert f"{path} has an entry for Écluse" in creator.run("uninstall", "--yes")


def test_a_folder_that_was_away_gets_its_servers_back_later_even_after_erasing(creator, second):
    folder = creator.root / "Second"
    own = creator.write(folder / ".mcp.json", {"mcpServers": {"notes": NOTES}})
    before = own.read_bytes()
    creator.has("codex", blender=BLENDER)
    connect(creator, "claude-code", where=second)
    folder.rename(away := creator.root / "Away")
    said = creator.run("uninstall", "--yes", "--erase")
    assert f"{folder} is gone" in said and "No client uses" not in said
    away.rename(folder)
    assert "No client uses" in creator.run("uninstall", "--yes")
    assert own.read_bytes() == before


def test_a_copied_folder_loses_the_entries_that_it_was_copied_with(creator, second):
    creator.has("codex", blender=BLENDER)
    connect(creator, "codex")
    connect(creator, "codex", where=second)
    shutil.copytree(creator.root / "Second", copy := creator.root / "Copy")
    (copy / "ecluse.toml").unlink()
    connect(creator, "codex", where=["--config", str(copy / "ecluse.toml")])
    assert "No client uses" in creator.run("uninstall", "--yes")
    assert not any(b"ecluse" in content for content in settings(creator).values())


@pytest.mark.parametrize("order", ["".join(each) for each in permutations("ABC")])
@pytest.mark.parametrize("client", ["claude-code", "claude-desktop", "codex"])
def test_three_projects_may_leave_a_client_in_any_order(creator, client, order):
    creator.has(client, "user", blender=BLENDER)
    before = settings(creator)
    where = {name: ["--config", str(creator.root / name / "ecluse.toml")] for name in "ABC"}
    for name in "ABC":
        (creator.root / name).mkdir()
        connect(creator, client, where=where[name])
    for name in order:
        said = creator.run("disconnect", client, "--yes", *where[name])
    assert "goes back" not in said
    assert settings(creator) == before
