"""The Projects page's server, asked as its page asks."""

import http.client
import json
import shutil
from urllib.parse import urlsplit

import anyio
import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from ecluse.home import launch
from ecluse.home.state import StateFolder, page_state
from ecluse.operators import passphrase
from ecluse.projects_page import server
from ecluse.setup.clients import CLIENTS
from support.creator import user_home  # noqa: F401
from support.harness import SILENT, Operator, OperatorError, until
from support.projects_page import agree, newcomer  # noqa: F401


@pytest.fixture
def user(newcomer):  # noqa: F811
    (newcomer.user_home / ".claude.json").write_text(json.dumps({"mcpServers": {"editor": newcomer.server}}))
    return newcomer


def add(page, folder, **params):
    return agree(page, "plans.init", folder=str(folder), language="en", **params)["config"]


def refusal(ask, *words, **params):
    with pytest.raises(OperatorError) as refused:
        ask(*words, **params)
    return refused.value


def status_of(address, verb, path, **headers):
    link = http.client.HTTPConnection(urlsplit(address).netloc, timeout=20)
    try:
        link.request(verb, path, headers=headers)
        return link.getresponse().status
    finally:
        link.close()


def test_only_a_fresh_code_or_its_own_token_opens_it_and_only_from_its_own_address(user):
    page = user.enter(address := user.address())
    config = add(page, user.island("Port"))
    agree(page, "plans.connect", config=config, client="claude-code")
    page("projects.open", config=config)
    url, state = f"ws://{urlsplit(address).netloc}/operator", StateFolder(user.home, "port")
    assert url.startswith("ws://127.0.0.1:")
    assert refusal(user.enter, address).reason == "unauthorized"
    for token in (state.token("agent", "claude-code"), state.token("hook", "claude-code"), "", None):
        assert refusal(Operator, url, token=token).reason == "unauthorized"
        for door in (address, state.running().console_url):
            assert status_of(door, "POST", "/ticket", Authorization=f"Bearer {token}") == 401
        assert status_of(address, "POST", "/shutdown", Authorization=f"Bearer {token}") == 401
    with pytest.raises(InvalidStatus):
        Operator(url, {"origin": "http://127.0.0.1:1"}, token=page.hello["token"])
    assert status_of(address, "GET", "/") == 200
    assert status_of(address, "GET", "/", Host="example.invalid") == 403
    Operator(url, token=page.hello["token"]).close()
    assert refusal(Operator, state.running().operator_url, token=page.hello["token"]).reason == "unauthorized"


def test_it_lists_what_waits_or_is_locked_even_once_the_gateway_has_stopped(user):
    page, folder = user.enter(), user.island("Port")
    config = add(page, folder)
    agree(page, "plans.connect", config=config, client="claude-code")

    def listed():
        [view] = page("projects.list")["projects"]
        return view.get("running", False), view["held"], view["locked"]

    assert listed() == (False, 0, False)
    agent, console = (
        user.agent("claude-code", folder),
        user.enter(page("projects.open", config=config)["address"]),
    )
    agent.start("editor_build", do=SILENT)
    held = console.held()
    assert listed() == (True, 1, False)
    launch.stop(state := StateFolder(user.home, "port"))
    assert listed() == (False, 1, False)

    console = user.enter(page("projects.open", config=config)["address"])
    console("calls.approve", id=held["id"])
    user.agent("claude-code", folder).start("gateway_wait", call_id=held["id"])
    until(lambda: user.ran("build"), "the change")
    psutil.Process(state.running().pid).kill()
    until(lambda: not state.running(), "the end of the gateway")
    assert listed()[1:] == (0, True)


def test_a_plan_changes_nothing_until_it_is_agreed_and_only_as_it_was_shown(user):
    page, folder = user.enter(), user.island("Port")
    asked = {"folder": str(folder), "language": "fr"}
    shown = page("plans.init", **asked)
    keys = {each["question"]["code"]: each["key"] for each in shown["questions"]}
    assert list(keys) == ["setup.ask_files", "setup.ask_risky"]
    assert not (folder / "ecluse.toml").exists()
    answers = {keys["setup.ask_files"]: False}
    error = refusal(page, "plans.init", **asked, answers=answers, agreed=shown["fingerprint"])
    assert "changed in the meantime" in str(error) and not (folder / "ecluse.toml").exists()
    agree(page, "plans.init", **asked, answers=answers)
    written = (folder / "ecluse.toml").read_text("utf-8")
    assert 'language = "fr"' in written and "confirm_risky = true" in written and '"files"' not in written


def test_the_check_up_sends_one_read_and_no_change(user):
    page = user.enter()
    check = page("projects.check", config=add(page, user.island("Port")))
    reads = [(each["level"], each["message"]["params"]["tool"]) for each in check["reads"]]
    assert sorted(reads) == [("ok", "fs_list"), ("ok", "look")]
    assert (user.ran("look"), user.ran("build")) == ([{}], [])
    assert "doctor.valid" in [each["message"]["code"] for each in check["findings"]]


def test_each_project_keeps_its_own_passphrase(user):
    page = user.enter()
    port, bay = (add(page, user.island(name)) for name in ("Port", "Bay"))
    passphrase.store(StateFolder(user.home, "port"), "high tide at noon")
    passphrase.store(StateFolder(user.home, "bay"), "low tide at dusk")
    with pytest.raises(ConnectionClosed):
        page("projects.list")
    assert refusal(user.enter).reason == "passphrase_required"
    assert refusal(user.enter, passphrase="no tide at all").reason == "wrong_passphrase"

    page = user.enter(passphrase="high tide at noon")
    assert page("projects.check", config=port)["reads"]
    for method, params in [
        ("plans.connect", {"config": bay, "client": "claude-code"}),
        ("plans.disconnect", {"config": bay, "client": "claude-code"}),
        ("plans.init", {"folder": bay, "language": "en"}),
        ("projects.check", {"config": bay}),
    ]:
        assert refusal(page, method, **params).reason == "passphrase_required"
    assert refusal(user.enter, page("projects.open", config=bay)["address"]).reason == "passphrase_required"
    offers = page("plans.init", folder=str(user.island("Cove")), language="en")["questions"]
    assert "Port" in str(offers) and "Bay" not in str(offers)


def test_a_folder_is_found_as_it_is_pasted_and_a_wrong_one_is_named(user):
    page, folder = user.enter(), user.island("L'île & co")
    (folder / ".git").mkdir()
    (folder / "Content").mkdir()
    for typed in (
        f' "{folder}" ',
        f"{folder}/",
        f"~/{folder.relative_to(user.user_home)}/L'île & co.uefnproject",
    ):
        listed = page("folders.list", path=typed)
        assert (listed["path"], [each["name"] for each in listed["inside"]]) == (str(folder), ["Content"])
    assert page("folders.list")["islands"] == [{"name": "L'île & co", "path": str(folder)}]
    for typed in ("Port", str(folder / "missing")):
        assert f"no folder at {typed}" in str(refusal(page, "plans.init", folder=typed, language="en"))
    assert refusal(page, "projects.open", config=str(folder / "ecluse.toml")).reason == "not_found"


def test_a_moved_project_is_added_again_a_copy_is_refused_and_a_deleted_one_can_be_left(user):
    page, folder, before = user.enter(), user.island("Port"), (user.user_home / ".claude.json").read_bytes()
    config = add(page, folder)
    shutil.copytree(folder, copy := folder.with_name("Copy"))
    assert "is a copy" in str(refusal(add, page, copy))
    shutil.rmtree(folder)
    config = add(page, copy)
    assert [each["name"] for each in page("projects.list")["projects"]] == ["Copy"]

    agree(page, "plans.connect", config=config, client="claude-code")
    shutil.rmtree(copy)
    assert [each["problem"]["code"] for each in page("projects.list")["projects"]] == ["projects.gone"]
    assert [each["tied"] for each in page("clients.list", config=config)["clients"]] == [True]
    assert "First disconnect Claude Code" in str(refusal(page, "projects.forget", config=config))
    agree(page, "plans.disconnect", config=config, client="claude-code")
    assert page("projects.list")["projects"] == []
    assert (user.user_home / ".claude.json").read_bytes() == before


def test_a_project_that_was_only_served_is_listed_and_its_console_leads_to_the_page(user, project):
    user.closing.callback(launch.stop, page_state(project.home))
    operator = project.serve()
    page = user.enter(operator("console.projects")["address"])
    assert [each["config"] for each in page("projects.list")["projects"]] == [str(project.path)]
    named = project.operator(token=operator("operators.add", name="Zoé")["token"])
    assert refusal(named, "console.projects").reason == "unauthorized"


@pytest.mark.anyio
async def test_it_ends_when_nobody_has_it_open(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "IDLE_SECONDS", 0.05)
    with anyio.fail_after(30):
        await anyio.to_thread.run_sync(server.serve_page, tmp_path, abandon_on_cancel=True)
    assert page_state(tmp_path).lock.parent.exists() and page_state(tmp_path).runtime() is None


def test_only_the_project_that_a_client_reaches_shows_it_connected(user):
    settings = CLIENTS["claude-desktop"].layout(user.user_home).place("user").path
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"mcpServers": {"editor": user.server}}))
    page, folder = user.enter(), user.island("Bay")

    def connect(config):
        agree(page, "plans.connect", config=config, client="claude-desktop")
        return config

    def connected(config):
        return [each["name"] for each in page("clients.list", config=config)["clients"] if each["connected"]]

    port, bay = connect(add(page, user.island("Port"))), connect(add(page, folder))
    assert (connected(port), connected(bay)) == ([], ["claude-desktop"])
    moved = add(page, folder.rename(folder.with_name("Cove")))
    assert connected(moved) == [] and connected(connect(moved)) == ["claude-desktop"]
    assert [each["name"] for each in page("projects.list")["projects"]] == ["Cove", "Port"]


def test_a_project_leaves_the_list_with_its_history_and_comes_back_when_added(user):
    page, folder = user.enter(), user.island("Port")
    page("projects.open", config=(config := add(page, folder)))
    page("projects.forget", config=config)
    state = StateFolder(user.home, "port")
    assert page("projects.list")["projects"] == [] and state.journal.exists() and not state.running()
    add(page, folder)
    assert [each["config"] for each in page("projects.list")["projects"]] == [config]


def test_a_folder_that_holds_more_than_a_game_is_refused(user):
    page, island = user.enter(), user.island("Port")
    for folder in island.parents:
        assert "holds more than one game" in str(
            refusal(page, "plans.init", folder=str(folder), language="en")
        )
