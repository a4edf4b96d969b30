"""Signing in, the list and the settings, through a real gateway."""

import json

import pytest
import tomlkit

from ecluse.operators import passphrase
from operators.console.driver import Console, button, expect
from operators.console.standin import evidence
from support.harness import SILENT, OperatorError, free_port

pytestmark = pytest.mark.real


def test_a_code_opens_one_browser_and_leaves_no_secret_in_an_address(project, visit):
    operator = project.serve()
    home = project.runtime.console_url
    address = f"{home}#code={operator('console.ticket')['code']}"
    page = visit(address).page
    expect(page.get_by_role("heading", name="Actions")).to_be_visible()
    assert page.url == home
    assert project.token("operator") not in page.evaluate("JSON.stringify(localStorage)")
    page.reload()
    second = Console(page.context.new_page())
    second.page.goto(address)  # a spent code does not sign out the browser that spent it
    for tab in (page, second.page):
        expect(tab.get_by_role("heading", name="Actions")).to_be_visible()
    button(page, "Preferences").click()
    button(page, "Sign out").click()
    for tab in (page, second.page):
        expect(tab.get_by_text("ecluse open")).to_be_visible()
    expect(visit(address).page.get_by_role("alert")).to_contain_text("expired or was already used")


def test_a_named_operator_signs_in_with_a_token_and_the_passphrase(project, visit):
    project.config["project"]["listen"] = f"127.0.0.1:{free_port()}"
    operator = project.serve()
    token = operator("operators.add", name="Bea")["token"]
    passphrase.store(project.state, "high tide at noon")
    page = visit(project.runtime.console_url).page

    def enter(label, secret):
        page.get_by_label(label).fill(secret)
        page.keyboard.press("Enter")

    enter("Operator token", "ecl_wrong")
    expect(page.get_by_role("alert")).to_have_text("That token was not accepted.")
    enter("Operator token", f" {token} ")
    enter("Passphrase", "low tide")
    expect(page.get_by_role("alert")).to_have_text("That passphrase is wrong.")
    expect(page.get_by_label("Passphrase")).to_be_focused()
    enter("Passphrase", "high tide at noon")
    button(page, "Preferences").click()
    expect(page.get_by_text("Signed in as Bea")).to_be_visible()
    stored = page.evaluate("JSON.stringify([localStorage, sessionStorage, location.href])")
    assert token not in stored and "tide" not in stored
    project.operator(passphrase="high tide at noon")("operators.revoke", name="Bea")
    expect(page.get_by_role("alert")).to_contain_text("no longer has access")


def test_activity_modes_clearing_and_the_export(project, open_console):
    project.stub("editor", env={"API_KEY": "sk-the-editors-secret"})
    project.config["connections"]["files"] = {"kind": "files"}
    operator = project.serve()
    console, ada, bob = open_console(operator), project.agent(), project.agent("bob")
    page = console.page
    ada.call("gateway_plan", steps=[{"text": "Write the quay", "status": "in_progress"}])
    written = ada.call("fs_write", path="quay.verse", content="Cranes = 2\n")
    failed = bob.call("editor_build", what="lighthouse", do={"is_error": True, "text": "No such mesh"})
    expect(console.rows.locator(".state")).to_have_text(["Failed", "Verified"])
    expect(console.unfold(written.id).locator(".added")).to_have_text("+Cranes = 2")
    card = console.unfold(failed.id)
    for words in ("No such mesh", "not known to only read", "Duration"):
        expect(card).to_contain_text(words)
    expect(console.agent("ada")).to_contain_text("Write the quay")
    tokens = operator("status")["agents"][0]["tokens"]
    assert tokens > 0
    expect(console.agent("ada")).to_contain_text(f"≈ {tokens} tokens")

    page.get_by_label("Agent shown").select_option("bob")
    expect(console.rows).to_have_count(1)
    button(console.agent("bob"), "Plan").click()
    expect(button(console.agent("bob"), "Plan")).to_have_attribute("aria-pressed", "true")
    assert bob.call("editor_build").verdict == ("refused", "mode")
    button(console.agent("bob"), "Stop").click()
    expect(console.agent("bob")).to_contain_text("Stopped")
    assert operator.agent_state("ada") == "idle"

    button(page, "Clear finished calls").click()
    expect(console.rows).to_have_count(0)
    page.get_by_label("Agent shown").select_option("")
    expect(console.rows.locator(".state")).to_have_text(["Verified"])
    page.get_by_role("searchbox").fill("lighthouse")
    expect(console.rows.locator(".state")).to_have_text(["Failed"])
    page.get_by_role("searchbox").fill("")
    page.get_by_label("State", exact=True).select_option("refused")
    expect(console.rows.locator(".state")).to_have_text(["Refused"])

    with page.expect_download() as download:
        button(page, "Export diagnostic").click()
    text = download.value.path().read_text("utf-8")
    assert download.value.suggested_filename.endswith(".json")
    assert failed.id in [call["id"] for call in json.loads(text)["calls"]]
    assert "sk-the-editors-secret" not in text and "ecl_" not in text


def test_the_confirmation_checkbox_is_saved_and_applied(project, open_console):
    project.stub("editor")
    project.config["connections"]["absent"] = {"command": "no-such-editor-program"}
    operator = project.serve()
    console, ada = open_console(operator), project.agent()
    health = console.connection("absent", "Health")
    for words in ("is not installed", "no-such-editor-program", "builder"):
        expect(health).to_contain_text(words)
    tools = console.connection("editor", "Tools").locator(".tool-head")
    expect(tools).to_have_text(["editor_lookRead", "editor_buildChange"])

    panel = console.connection("editor", "Configuration")
    panel.get_by_label("Ask for confirmation before each change").check()
    saved = project.path.read_text("utf-8")
    assert "confirm" not in tomlkit.parse(saved)["connections"]["editor"]
    project.path.write_text(saved + "[broken", "utf-8")
    button(panel, "Save").click()
    expect(console.page.locator("#file")).to_contain_text("ecluse.toml cannot be used")
    expect(panel).to_contain_text("Not saved yet")
    project.path.write_text(saved, "utf-8")
    button(panel, "Save").click()
    expect(panel).not_to_contain_text("Not saved yet")
    assert tomlkit.parse(project.path.read_text("utf-8"))["connections"]["editor"]["confirm"] is True

    ada.start("editor_build")
    expect(console.approvals).to_have_count(1)
    assert project.ran("editor") == []


def test_many_held_calls_are_all_counted_and_loaded_as_they_are_needed(project, open_console):
    project.stub("shop", confirm=True)
    project.config["agents"]["ada"]["wait_seconds"] = 0.001
    operator, ada = project.serve(), project.agent()
    ids = [ada.call("shop_build", n=n).id for n in range(70)]
    page = open_console(operator).page
    cards, count = page.locator("article.approval:not(.settled)"), page.locator(".approvals .count")
    expect(count).to_have_text("70")
    ids.append(ada.call("shop_build", n=70).id)
    expect(count).to_have_text("71")
    operator("calls.close", id=ids.pop(60))
    expect(count).to_have_text("70")
    for waiting in (50, 30, 10):
        button(page, f"Show more ({waiting} waiting)").click()
    expect(cards).to_have_count(70)
    assert cards.evaluate_all("cards => cards.map((card) => card.dataset.call)") == ids


def test_signing_out_ends_the_token_and_every_tab_forgets_the_passphrase(project, open_console):
    project.config["project"]["listen"] = f"127.0.0.1:{free_port()}"
    operator = project.serve()
    page = open_console(operator).page
    replaced = page.evaluate("localStorage['ecluse.token']")
    passphrase.store(project.state, "high tide at noon")
    operator = project.operator(passphrase="high tide at noon")
    second = page.context.new_page()

    def sign_in(tab, with_a_code=False):
        if with_a_code:
            tab.goto(f"{project.runtime.console_url}#code={operator('console.ticket')['code']}")
        tab.get_by_label("Passphrase").fill("high tide at noon")
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("heading", name="Actions")).to_be_visible()

    sign_in(second, with_a_code=True)
    sign_in(page)
    token = page.evaluate("localStorage['ecluse.token']")
    button(page, "Preferences").click()
    button(page, "Sign out").click()
    for tab in (page, second):
        expect(tab.get_by_text("ecluse open")).to_be_visible()
    for ended in (replaced, token):
        with pytest.raises(OperatorError, match="token"):
            project.operator(token=ended, passphrase="high tide at noon")
    sign_in(page, with_a_code=True)
    expect(second.get_by_label("Passphrase")).to_be_visible()

    token = page.evaluate("localStorage['ecluse.token']")
    project.kill()
    button(page, "Preferences").click()
    button(page, "Sign out").click()
    expect(page.get_by_role("alert")).to_contain_text("The gateway is away")
    assert token not in page.evaluate("JSON.stringify(localStorage)")
    with pytest.raises(OperatorError, match="passphrase"):
        project.serve()
    page.wait_for_function("() => !localStorage['ecluse.signed_out']")
    with pytest.raises(OperatorError, match="token"):
        project.operator(token=token, passphrase="high tide at noon")


def test_a_search_finds_what_was_seen_and_running_includes_the_queue(project, open_console):
    project.stub("editor", max_concurrent=1)
    operator = project.serve()
    console, ada = open_console(operator), project.agent()
    wanted = {
        r"C:\Maps\harbour": ada.call("editor_build", path=r"C:\Maps\harbour\quay.umap"),
        '"North pier"': ada.call("editor_build", code='name = "North pier"'),
        "île": ada.call("editor_build", name="Île aux Moines"),
        "bob": project.agent("bob").call("editor_look"),
    }
    for text, found in wanted.items():
        console.page.get_by_role("searchbox").fill(text)
        expect(console.row(found.id)).to_be_visible()
        expect(console.rows).to_have_count(1)
    console.page.get_by_role("searchbox").fill("")
    for number in range(2):
        ada.start("editor_build", do=SILENT, number=number)
    operator.calls("queued")
    console.page.get_by_label("State", exact=True).select_option("running")
    expect(console.rows.locator(".state")).to_have_text(["Running", "Running"])


def test_reload_and_back_keep_the_view(standin, visit):
    console = visit(standin.address)
    page, current = console.page, console.page.locator("nav [aria-current=page]")
    page.get_by_role("searchbox").fill("pier")
    page.get_by_label("State", exact=True).select_option("failed")
    standin.results["activity.summary"] = evidence() | {"changes": 0, "credits": {}}
    console.go("Summary")
    page.locator(".side > .select select").select_option("week")
    console.connection("editor", "Tools")
    expect(page.get_by_role("tab", selected=True)).to_have_text("Tools")
    page.reload()
    expect(page.get_by_role("tab", selected=True)).to_have_text("Tools")
    page.go_back()
    expect(current).to_have_text("Summary")
    expect(page.locator(".side > .select select")).to_have_value("week")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("pier")
    page.reload()
    expect(page.get_by_label("State", exact=True)).to_have_value("failed")
    page.go_forward()
    expect(current).to_have_text("Summary")
    assert "pier" not in page.url
