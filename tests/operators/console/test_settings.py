"""Running a project from the console, with no terminal and no TOML."""

import json
import re
import sys
import tomllib

import pytest

from ecluse.text.catalog import BLANK, entries, topics
from operators.console.driver import button, expect
from support.harness import free_port, tool
from support.hosted import browse

pytestmark = pytest.mark.real

KEY = "le-phare-7Qx2"


def phrases(language):
    """The catalog's runs of words, between its blanks."""
    every = [entry for topic in topics() for entry in entries(language, topic).values()]
    forms = [form for entry in every for form in (entry.values() if isinstance(entry, dict) else [entry])]
    return {piece.strip() for form in forms for piece in BLANK.split(form)[::2]}


def english_in(page):
    text, french = page.locator("body").inner_text(), "\n".join(phrases("fr"))
    found = [each for each in phrases("en") if len(each.split()) > 1 and each in text and each not in french]
    return [each for each in found if re.search(rf"(?<!\w){re.escape(each)}(?!\w)", text)]


def press(control):
    """The keyboard does not wait for a control to settle."""
    expect(control).not_to_have_attribute("disabled", "")
    control.press("Space")


def second_half_on(control):
    """Of a double click whose first half brought this control up."""
    expect(control).to_be_enabled()
    control.hover()
    control.page.mouse.down(click_count=2)
    control.page.mouse.up(click_count=2)


def written(project):
    return tomllib.loads(project.path.read_text("utf-8"))


@pytest.mark.parametrize(("width", "theme"), [(380, "light"), (1280, "dark")])
def test_a_french_creator_runs_a_whole_round(project, hosted, open_console, width, theme):
    hosted.access.add(KEY)
    project.config["project"]["language"] = "fr"
    project.config["connections"]["boutique"] = {
        "url": f"http://127.0.0.1:{free_port()}/mcp",
        "headers": {"Authorization": "Bearer ${CLE_BOUTIQUE}"},
        "tools": {"build": {"paid": True}},
    }
    project.stub("atelier")
    project.save()
    project.path.write_text(f"# Mon île\n{project.path.read_text('utf-8')}", "utf-8")
    operator = project.serve()
    console = open_console(operator, viewport={"width": width, "height": 800}, color_scheme=theme)
    page = console.page

    def check():
        assert (english_in(page), console.violations(), console.overflows()) == ([], [], False)

    console.go("Connexions")
    sheet = page.locator("#sheet")
    sheet.get_by_label("Clé secrète CLE_BOUTIQUE").fill(KEY)
    check()
    button(sheet, "Enregistrer la clé").click()
    sheet.get_by_text("Modifier l’adresse ou le programme").click()
    sheet.get_by_label("Adresse", exact=True).fill("127.0.0.1")
    button(sheet, "Vérifier le changement").click()
    expect(sheet).to_contain_text("Écrivez une adresse complète")
    sheet.get_by_label("Adresse", exact=True).fill(hosted.url)
    page.keyboard.press("Enter")
    expect(sheet.locator(".review .notice")).to_contain_text(hosted.url)
    expect(sheet.locator(".review .notice")).to_contain_text("recevra la clé secrète CLE_BOUTIQUE")
    check()
    assert written(project)["connections"]["boutique"]["url"] != hosted.url
    button(sheet, "Appliquer").click()
    expect(sheet.locator(".section-head .good")).to_be_visible()

    page.get_by_role("tab", name="Configuration").click()
    sheet.get_by_label("Appels payants par jour").fill("1,5")
    page.keyboard.press("Enter")
    expect(sheet).to_contain_text("Écrivez un nombre entier")
    sheet.get_by_label("Appels payants par jour").fill("1")
    button(sheet, "Enregistrer").click()
    expect(button(sheet, "Enregistrer")).to_be_disabled()
    expect(page.get_by_text("Pas encore enregistré")).to_have_count(0)

    console.go("Agents")
    button(page, "Ajouter un agent").click()
    sheet.get_by_label("Nom").fill("Relectrice")
    expect(sheet.get_by_label("Lecture seule")).to_be_checked()
    check()
    button(sheet, "Ajouter cet agent").click()
    expect(sheet.locator(".received")).to_contain_text("Reçoit 9 outils")
    check()
    reader = project.agent("Relectrice")
    assert len(reader.tools()) == 9 and reader.call("boutique_look").state == "succeeded"
    assert reader.call("boutique_build").verdict == ("refused", "read_only")

    console.go("Activité")
    ada = project.agent()
    assert ada.call("boutique_build", n=1).state == "succeeded"
    over_budget = ada.start("boutique_build", n=2)
    expect(console.approvals).to_contain_text("budget")
    button(console.approvals, "Autoriser une fois").click()
    assert over_budget.result().state == "succeeded"

    assert ada.call("atelier_build", do={"die": True}).state == "unknown"
    button(console.lock, "Consigner une inspection").click()
    console.lock.get_by_label("Résultat de votre inspection").fill("Le ponton est bien là.")
    check()
    button(console.lock, "Enregistrer mon constat").click()
    expect(console.lock).to_have_count(0)
    button(page, "EN").click()
    expect(page.locator("html")).to_have_attribute("lang", "en")
    assert english_in(page)
    text = project.path.read_text("utf-8")
    assert text.startswith("# Mon île\n") and KEY not in text and not operator.locked()


def test_a_hand_edit_is_shown_and_neither_it_nor_a_tick_is_lost(project, open_console):
    project.stub("editor")
    project.stub("sketch")
    project.config["connections"]["editor"]["tools"] = {"build": {"confirm": False}}
    operator = project.serve()
    console = open_console(operator)
    page, notice = console.page, console.page.locator("#file")
    panel = console.connection("editor", "Configuration")
    expect(panel).to_contain_text("but for the exceptions below")
    expect(panel.locator(".names")).to_have_text("editor_build")
    expect(button(panel, "Save")).to_be_disabled()
    confirm = panel.get_by_label("Ask for confirmation before each change")
    press(confirm)
    expect(console.connection("sketch", "Configuration").get_by_label("Ask for conf")).not_to_be_checked()
    console.go("Activity")
    page.reload()
    console.connection("editor", "Configuration")
    expect(confirm).to_be_checked()

    project.path.write_text("[project", "utf-8")
    press(button(panel, "Save"))
    expect(notice).to_contain_text("line 1")
    project.config["connections"]["sketch"]["args"].append("--by-hand")
    project.config["agents"]["bob"]["wait_seconds"] = 20
    project.save()
    by_hand = project.path.read_bytes()
    press(button(panel, "Save"))
    expect(panel.get_by_role("alert")).to_contain_text("nothing was done")
    assert project.path.read_bytes() == by_hand
    press(button(notice, "See the changes"))
    expect(notice.locator(".review .notice")).to_contain_text("this program will run")
    expect(notice.locator(".review .notice")).to_contain_text("--by-hand")
    expect(notice.locator(".differences > li").last).to_have_text(
        "Agent bob › Wait, in secondsBefore50After20"
    )
    assert console.violations() == []

    # What is loaded is what was shown.
    project.config["connections"]["sketch"]["args"].append("--later")
    project.save()
    page.evaluate("document.querySelector('#file .primary')?.click()")
    press(button(notice, "See the changes"))
    expect(notice.locator(".review .notice")).to_contain_text("--later")
    press(button(notice, "Reload"))
    expect(notice).to_have_count(0)
    press(button(panel, "Save"))
    expect(page.get_by_text("Not saved yet")).to_have_count(0)
    connections = written(project)["connections"]
    assert connections["editor"]["confirm"] is True and connections["sketch"]["args"][-1] == "--later"

    named = project.operator(token=operator("operators.add", name="lead")["token"])
    panel = open_console(named).connection("sketch", "Configuration")
    expect(panel.get_by_label("Paid calls a day")).to_be_disabled()
    expect(button(panel, "Remove the connection")).to_have_count(0)
    press(panel.get_by_label("Ask for confirmation before each change"))
    press(button(panel, "Save"))
    expect(panel.get_by_text("Not saved yet")).to_have_count(0)
    assert written(project)["connections"]["sketch"]["confirm"] is True


SURVEYING = ("get_all_actors", "get_actor_details")


def test_a_connection_is_added_pinned_shared_out_and_removed(project, open_console):
    tools = [tool(name) for name in ("get_project_info", *SURVEYING, "spawn", "raze", "save")]
    project.stub("uefn", tools, {"default": {"text": json.dumps({"project_name": "Lagoon"})}})
    args = project.config["connections"].pop("uefn")["args"]
    project.config["profiles"]["narrow"] = {"tools": ["uefn_get*", "uefn_s*"], "deny_tools": ["*_save"]}
    project.config["agents"]["bob"]["profile"] = "narrow"
    operator = project.serve()
    console = open_console(operator)
    page, sheet = console.page, console.page.locator("#sheet")
    console.go("Connections")
    press(button(page, "Add a connection"))
    press(sheet.get_by_label("By starting a program"))
    sheet.get_by_label("Program", exact=True).fill(f'"{sys.executable}"')
    sheet.get_by_label("Arguments").fill("\n".join(args))
    sheet.get_by_label("Environment variables").fill(f"API_KEY={KEY}")
    press(sheet.get_by_label("Profile narrow"))
    assert console.violations() == []
    press(button(sheet, "Continue"))
    expect(sheet).to_contain_text("outside the project folder, as UEFN_API_KEY")
    press(button(sheet, "Add this connection"))
    expect(sheet).to_contain_text("Lagoon")
    assert written(project)["connections"]["uefn"] == {
        "kind": "uefn",
        "command": sys.executable,
        "args": args,
        "env": {"API_KEY": "${UEFN_API_KEY}"},
        "confirm_risky": True,
    }

    panel = console.connection("uefn", "Configuration")
    expect(panel.get_by_label("Show what each change really did")).to_be_checked()
    press(panel.get_by_label("Show what each change really did"))
    press(panel.get_by_label("Only “Lagoon”"))
    press(panel.get_by_label("Profile builder"))
    press(button(panel, "Save"))
    expect(page.get_by_text("Not saved yet")).to_have_count(0)
    assert operator.connection("uefn")["expected_project"] == "Lagoon"
    assert written(project)["connections"]["uefn"]["evidence"] is False
    assert project.agent().call("uefn_spawn").verdict == ("refused", "no_access")

    console.go("Agents")
    page.locator(".connection", has_text="bob").click()
    press(button(sheet, "Tools: 4 of 6"))
    search = sheet.get_by_role("searchbox")
    search.press_sequentially("raze\n")
    expect(sheet.locator(".tool-choice code")).to_have_text(["uefn_raze"])
    search.press("Control+a")
    search.press("Backspace")
    console.tab_to(button(sheet, "Tick all"))
    expect(sheet.get_by_label("uefn_save")).to_be_disabled()
    for label in ("uefn_spawn", "uefn_raze", "Hide the tools named “*_save”", "Read-only"):
        press(sheet.get_by_role("checkbox", name=label))
    promised = sheet.locator(".received").inner_text()
    assert console.violations() == []
    press(button(sheet, "Save"))
    expect(page.locator(".connection", has_text="bob")).to_contain_text(promised)
    expect(page.get_by_text("Not saved yet")).to_have_count(0)
    expect(console.connection("uefn", "Health").locator(".facts .chip")).to_have_text("narrow (read-only)")
    console.go("Agents")
    given = {name for name in project.agent("bob").tools() if name.startswith("uefn")}
    assert given == {f"uefn_{name}" for name in ("get_project_info", *SURVEYING, "raze", "save")}

    button(sheet, "Remove the agent").click()
    second_half_on(button(sheet, "Confirm the removal"))
    press(button(sheet, "Back"))
    assert "bob" in operator("config.get")["agents"]
    press(button(sheet, "Remove the agent"))
    press(button(sheet, "Confirm the removal"))
    expect(page.locator(".connection")).to_have_count(1)
    press(button(console.connection("uefn", "Configuration"), "Remove the connection"))
    press(button(sheet, "Confirm the removal"))
    expect(page.get_by_text("No connection yet")).to_be_visible()
    left = written(project)
    assert not left.get("connections") and left["profiles"]["narrow"]["connections"] == []
    assert list(left["agents"]) == ["ada"]

    for view, names in (("Connections", ["UEFN_API_KEY", "Accepted tools"]), ("Agents", ["narrow"])):
        console.go(view)
        page.get_by_text(f"No longer used ({len(names)})").click()
        for name in names:
            row = page.locator(".leftovers li", has_text=name)
            press(button(row, "Delete"))
            assert console.violations() == []
            press(button(row, "Delete for good"))
            expect(row).to_have_count(0)
    assert list(written(project)["profiles"]) == ["builder"]
    assert not [*project.state.folder.glob("secrets/*.json"), *project.state.folder.glob("tools/*.json")]


def test_a_creator_adds_a_paid_service_with_a_key_and_a_pasted_command(project, hosted, open_console):
    hosted.access.add(f"{KEY}:b==")
    project.stub("shop")
    line = " ".join([sys.executable, *project.config["connections"].pop("shop")["args"]])
    project.config["profiles"]["builder"]["connections"] = []
    operator = project.serve()
    console = open_console(operator)
    page, sheet = console.page, console.page.locator("#sheet")
    key = sheet.get_by_label("API key")

    def add():
        press(button(sheet, "Continue"))
        press(button(sheet, "Add this connection"))
        expect(sheet.locator(".section-head .good")).to_be_visible()

    console.go("Connections")
    press(button(page, "Add a connection"))
    sheet.get_by_label("Kind").select_option("meshy")
    key.press_sequentially("for-meshy")
    sheet.get_by_label("Kind").select_option("generic")
    expect(key).to_have_value("")
    sheet.get_by_label("Name", exact=True).press_sequentially("web")
    sheet.get_by_label("Address", exact=True).press_sequentially(hosted.url)
    key.press_sequentially(f"Bearer {KEY}:b==")
    assert console.violations() == []
    add()
    assert project.agent().call("web_look").state == "succeeded"

    press(button(page, "Add a connection"))
    sheet.get_by_label("Kind").select_option("generic")
    sheet.get_by_label("Name", exact=True).press_sequentially("shop")
    press(sheet.get_by_label("By starting a program"))
    sheet.get_by_label("Program", exact=True).fill(line)
    key.press_sequentially(f"{KEY}\n")
    expect(sheet.get_by_label("Name of the key")).to_be_focused()
    page.keyboard.type("SHOP_API_KEY")
    press(sheet.get_by_label("Profile builder"))
    add()
    expect(sheet).to_contain_text("No agent can use it")
    assert KEY not in project.path.read_text("utf-8")

    console.connection("shop", "Tools").get_by_role("button", name="shop_look").click()
    press(sheet.get_by_label("This tool costs money"))
    press(button(sheet, "Save"))
    expect(page.get_by_text("Not saved yet")).to_have_count(0)
    assert operator("tools.classify", connection="shop", tool="look")["paid"]

    # A pasted secret outlasts a change of tab, and the main Save takes it too.
    hosted.access.clear()
    hosted.access.add("the-next-key")
    console.connection("web", "Configuration").get_by_label("Secret WEB_TOKEN").press_sequentially(
        "the-next-key"
    )
    console.connection("web", "Tools")
    press(console.connection("web", "Configuration").get_by_label("Never ask"))
    press(button(sheet, "Save"))
    expect(page.get_by_text("Not saved yet")).to_have_count(0)
    operator.connection("web")
    assert project.agent().call("web_build").state == "succeeded"
    press(button(sheet, "Forget it"))
    expect(sheet).to_contain_text("You would need your own copy")
    assert operator.connection("web")["secrets"][0]["source"] == "vault"
    press(button(sheet, "Delete for good"))
    expect(sheet).to_contain_text("Missing")


def test_a_login_starts_from_the_health_tab(project, hosted, open_console):
    project.config["connections"]["shop"] = {"url": hosted.url}
    console = open_console(project.serve())
    press(button(console.connection("shop", "Health"), "Log in"))
    browse(console.page.get_by_role("link", name="Open the login page").get_attribute("href"))
    expect(console.page.locator(".connection")).to_contain_text("Ready")
    press(button(console.connection("shop", "Configuration"), "Log out"))
    expect(console.page.locator(".connection")).not_to_contain_text("Ready")
