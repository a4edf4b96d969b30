"""From no project to approvals in two, in French, with no command after the first. Then all is taken out."""

import subprocess
import sys

import pytest

from ecluse.home.state import StateFolder
from ecluse.operators import passphrase
from operators.console.driver import Console, button, expect
from real.test_real_clients import Claude, Codex
from support.creator import user_home  # noqa: F401
from support.programs import installed
from support.projects_page import agree, newcomer  # noqa: F401
from support.scripted_model import CodexModel

pytestmark = [pytest.mark.real, pytest.mark.skipif(sys.platform != "linux", reason="installed for Linux")]


@pytest.fixture
def window(chromium):
    """Unlike `visit`, it may go from the page's port to a console's."""
    context, faults = chromium(locale="fr-FR", viewport={"width": 380, "height": 900}), []
    context.set_default_timeout(40_000)
    context.on("weberror", lambda fault: faults.append(fault.error.stack))
    yield Console(context.new_page())
    context.close()
    assert not faults


def files_of(user):
    paths = (path for path in user.user_home.rglob("*") if path.is_file() and path.name != "ecluse.toml")
    return {path: path.read_bytes() for path in paths}


def test_two_projects_an_approval_in_each_and_then_nothing_left(newcomer, window, monkeypatch, tmp_path):  # noqa: F811
    user, page = newcomer, window.page
    monkeypatch.setenv("LANGUAGE", "fr")
    port, bay = user.island("Le Port"), user.user_home / "Documents" / "Jeux" / "La <b>Baie"
    bay.mkdir(parents=True)

    def check():
        assert (window.violations(), window.overflows()) == ([], False)

    def create():
        button(page, "Ajouter ce projet").click()
        expect(page.locator("#check")).to_contain_text("La lecture fonctionne\u00a0: look a répondu.")

    def change(client, title, verb):
        button(page.locator(f'[data-client="{client}"]'), verb).click()
        expect(button(page, f"{verb} {title}")).to_be_enabled()
        check()
        button(page, f"{verb} {title}").click()
        expect(page.locator(f'[data-client="{client}"] .notice.good')).to_contain_text(title)

    def approve(client, folder):
        request = user.agent(client, folder).start("editor_build", where=folder.name)
        tile = page.locator(".tile", has_text=folder.name)
        expect(tile).to_contain_text("1 à valider")
        check()
        button(tile, "Ouvrir la console").click()
        button(page, "Autoriser une fois").click()
        assert request.result().state == "succeeded"
        expect(window.approvals).to_have_count(0)
        check()
        button(page, "Tous les projets").click()
        expect(tile).to_contain_text("Rien n’attend")

    with CodexModel() as model:
        Claude.settle(user.user_home, model.url, {"editor": user.server})
        variables = Codex.settle(user.user_home, model.url, {"editor": user.server})
        before = files_of(user)
        page.goto(user.address())
        button(page, "Ajouter un projet").click()
        expect(page.get_by_text("Vos projets UEFN")).to_be_visible()
        check()
        button(page, "Le Port").click()
        expect(page.locator(".bullets")).to_contain_text("Claude Code")
        page.get_by_role("checkbox").first.uncheck()
        expect(page.locator(".bullets")).not_to_contain_text("files")
        check()
        create()
        assert files_of(user) == before
        change("claude-code", "Claude Code", "Connecter")
        change("codex", "Codex", "Connecter")

        button(page, "Tous les projets").click()
        button(page, "Ajouter un projet").click()
        page.get_by_label("Le dossier de votre jeu").fill(f'"{bay}"')
        button(page, "Choisir ce dossier").click()
        create()
        change("claude-code", "Claude Code", "Connecter")
        change("codex", "Codex", "Connecter")
        button(page, "Tous les projets").click()
        approve("codex", port)
        approve("claude-code", bay)
        assert user.ran("build") == [{"where": "Le Port"}, {"where": "La <b>Baie"}]

        button(page.locator(".tile", has_text="Le Port"), "Ouvrir la console").click()
        window.go("Agents")
        button(page, "Clients et vérification").click()
        change("codex", "Codex", "Déconnecter")
        expect(page.locator('[data-client="codex"] .chip')).to_have_text("Non connecté")
        expect(page.locator("#check")).to_contain_text("La lecture fonctionne")
        check()

        done = user.command("uninstall", "--yes")
        assert done.returncode == 0, done
        assert files_of(user) == before
        assert not list(user.home.glob("*/gateway.json"))
        expect(page.locator(".cut")).to_contain_text("Cette page s’est arrêtée")

        variables |= {"HOME": str(user.user_home), "PATH": f"{installed('node/bin')}:/usr/bin:/bin"}
        words = [installed(Codex.program), *Codex.words.split()]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        codex = subprocess.Popen(words, cwd=port, env=variables | {"TMPDIR": str(tmp_path)}, **quiet)
        try:
            model.begin(codex)
            assert "editor" in model.offered and "gateway_wait" not in model.offered
            model.finish()
        finally:
            codex.kill()
            codex.wait()


def test_a_passphrase_is_asked_for_each_project_and_a_link_goes_to_its_card(newcomer, window):  # noqa: F811
    user, page = newcomer, window.page
    Claude.settle(user.user_home, "", {"editor": user.server})
    raw, folders = user.enter(), {name: user.island(name) for name in ("Port", "Bay")}
    for folder in folders.values():
        config = agree(raw, "plans.init", folder=str(folder), language="en")["config"]
    agree(raw, "plans.connect", config=config, client="claude-code")
    agent = user.agent("claude-code", folders["Bay"])
    console = user.enter(raw("projects.open", config=config)["address"])
    for number in range(4):
        agent.start("editor_build", number=number)
    last = console.calls("awaiting_approval", 4)[0]["id"]
    page.goto(f"{raw('projects.open', config=config)['address']}&call={last}")
    expect(window.approval(last)).to_be_focused()
    expect(window.approval(last)).to_be_in_viewport()

    for name in ("port", "bay"):
        passphrase.store(StateFolder(user.home, name), f"high tide at {name}")
    page.goto(user.address())
    page.get_by_label("Phrase secrète").fill("high tide at port")
    page.keyboard.press("Enter")
    button(page.locator(".tile", has_text="Bay"), "Clients and check-up").click()
    page.get_by_label("Passphrase").fill("high tide at bay")
    page.keyboard.press("Enter")
    expect(page.locator('[data-client="claude-code"] .chip')).to_have_text("Connected")
    assert "high tide" not in page.evaluate("JSON.stringify([localStorage, history.state, location])")
