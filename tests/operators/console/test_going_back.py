"""Marks and notes on a held card, the choice of what is held, and restores."""

import pytest
import tomlkit

from operators.console.driver import button, expect
from operators.console.standin import call, preview
from support.harness import until

pytestmark = pytest.mark.real

GO_BACK = "Go back to before this"
# For Python, the lone carriage return ends a line.
SCRIPT = (
    "# <b>Only</b> tidy up\nimport bpy\rsize = 1\n"
    + "size += 1\r\n" * 40
    + "bpy.ops.object.delete()\nopen('log.txt', 'w')\n"
)


def test_a_risky_script_leads_with_its_marks_and_a_note_reaches_the_agent(project, open_console):
    (project.root / "rules.toml").write_text('[[tools]]\nnames = ["build"]\nscript = "job.text"\n')
    project.stub("editor", rules="rules.toml")
    operator = project.serve()
    console, ada = open_console(operator), project.agent()
    panel = console.connection("editor", "Configuration")
    expect(panel.get_by_label("Never ask")).to_be_checked()
    expect(panel.get_by_label("Keep a way back")).to_have_count(0)
    panel.get_by_label("Ask only for risky changes").check()
    expect(panel).to_contain_text("every change will wait for you")
    button(panel, "Save").click()
    expect(console.page.locator(".connection")).to_contain_text("Asks if risky")
    saved = tomlkit.parse(project.path.read_text("utf-8"))["connections"]["editor"]
    assert saved["confirm_risky"] is True and "confirm" not in saved
    console.go("Activity")

    request = ada.start("editor_build", job={"text": SCRIPT})
    held = operator.held()["id"]
    card = console.approval(held)
    expect(card.locator(".risk")).to_have_text(
        ["Deletes objects", "Writes or opens files", "Cannot be undone"]
    )
    expect(card.locator(".claim")).to_have_text("The agent’s own words, not checked:<b>Only</b> tidy up")
    button(card, "line 44").click()
    expect(card.locator(".numbered .line").nth(43)).to_be_focused()
    expect(card.locator(".marked")).to_have_text(["bpy.ops.object.delete()", "open('log.txt', 'w')"])

    button(card, "Add a note for the agent").click()
    card.get_by_label("Note for the agent").fill(" Keep the pier. ")
    button(card, "Close the request").click()
    assert request.result().verdict == ("cancelled", "closed") and "Keep the pier." in request.result().text
    expect(console.unfold(held)).to_contain_text("Note for the agentKeep the pier.")

    request = ada.start("editor_build", job={"text": "size = 2"})
    card = console.approval(operator.held()["id"])
    button(card, "Add a note for the agent").click()
    card.get_by_label("Note for the agent").fill("Not today.")
    button(card, "Refuse").click()
    assert request.result().verdict == ("refused", "denied") and "Not today." in request.result().text
    assert project.ran("editor") == []


def test_a_write_is_undone_only_as_shown_and_so_is_the_restore(project, open_console):
    project.config["connections"]["files"] = {"kind": "files"}
    operator = project.serve()
    console, file = open_console(operator), project.root / "quay.verse"
    card = console.unfold(project.agent().call("fs_write", path=file.name, content="Cranes = 2\n").id)
    button(card, GO_BACK).click()
    expect(card).to_contain_text("No later work will be lost.")

    file.write_bytes(b"Cranes = 3, by hand\r\n")
    button(card, "Go back").click()
    expect(card).to_contain_text("Things changed while you were reading")
    expect(card.locator(".losses")).to_contain_text("quay.verse has been changed since, at ")
    expect(button(card, "Go back")).to_be_disabled()
    assert file.read_bytes() == b"Cranes = 3, by hand\r\n"

    card.get_by_label("Drop the later work too").check()
    button(card, "Go back").dblclick()
    expect(card).to_contain_text("quay.verse is removed")
    assert not file.exists()
    restore, _ = operator("calls.list")["calls"]
    assert (restore["arguments"]["force"], restore["arguments"]["discard"]) == (True, False)

    card = console.unfold(restore["id"])
    expect(card.locator(".origin")).to_contain_text("operator")
    button(card, "Undo this restore").click()
    button(card, "Go back").click()
    expect(card).to_contain_text("quay.verse is back as it was.")
    assert file.read_bytes() == b"Cranes = 3, by hand\r\n"


def test_each_loss_takes_its_own_consent(standin, visit):
    standin.add(call("wiped", restorable=True))
    shown = preview(later=["A later edit."], would_lose=["<b>Paint</b>"], not_undone=["A file."])
    standin.results["calls.preview_restore"] = shown
    standin.results["calls.restore"] = call("back", "refused", restores="wiped", detail="The disk is full.")
    card = visit(standin.address).unfold("wiped")
    button(card, GO_BACK).click()
    expect(card.locator(".losses")).to_have_text(["A later edit.", "<b>Paint</b>", "A file."])
    card.get_by_label("Drop the later work too").check()
    expect(button(card, "Go back")).to_be_disabled()
    card.get_by_label("I accept losing this for good").check()

    standin.results["calls.preview_restore"] = shown | preview(would_lose=["<b>Paint</b>", "More paint."])
    button(card, "Go back").click()
    expect(card).to_contain_text("More paint.")
    expect(card.get_by_role("checkbox")).not_to_be_checked()
    card.get_by_role("checkbox").check()
    button(card, "Go back").click()
    expect(card).to_contain_text("Écluse did not go back.The disk is full.")
    assert standin.asked("calls.restore") == [{"id": "wiped", "discard": True}]


def test_a_card_says_why_there_is_no_way_back_from_here(standin, visit):
    standin.machines = [{"name": "studio-2", "alive": True, "connections": []}]
    standin.add(
        call("far", restorable=True, machine="studio-2"),
        call("paid", restorable=False, no_way_back="Spent credits cannot come back."),
        call("slow", "queued", restorable=True, detail="Keeping a restore point…"),
        call("again", "awaiting_approval", hold="no_restore_point", restorable=False, no_way_back="No room."),
        call("lost", restorable=True),
    )
    data = {"reason": "conflict", "call": standin.calls["lost"]}
    standin.errors["calls.preview_restore"] = {"code": -32003, "message": "It is damaged.", "data": data}
    console = visit(standin.address)
    expect(console.approval("again")).to_contain_text(
        "Cannot be undoneNo room.The restore point that was meant"
    )
    expect(console.row("slow")).to_contain_text("Keeping a restore point…")
    expect(console.unfold("far")).to_contain_text("Its restore point is on studio-2.")
    expect(console.unfold("paid")).to_contain_text("Cannot be undone. Spent credits cannot come back.")
    expect(button(console.page, GO_BACK)).to_have_count(0)
    button(console.unfold("lost"), GO_BACK).click()
    expect(console.row("lost").locator(".way-back .notice")).to_have_text("It is damaged.")


def test_the_second_half_of_a_double_click_decides_nothing_else(standin, visit):
    standin.add(call("wiped", restorable=True))
    standin.results["calls.preview_restore"] = preview(later=["A later edit."])
    console = visit(standin.address)
    card, mouse = console.unfold("wiped"), console.page.mouse
    button(card, GO_BACK).click()
    for other in (card.get_by_role("checkbox"), button(console.page, "Stop"), button(console.page, "Plan")):
        expect(other).to_be_enabled()
        other.hover()
        mouse.down(click_count=2)
        mouse.up(click_count=2)
    expect(card.get_by_role("checkbox")).not_to_be_checked()
    button(console.page, "Clear finished calls").click()
    until(lambda: standin.asked("calls.clear"), "a later request")
    assert standin.asked("agents.stop") == standin.asked("agents.set_mode") == []


def test_the_configuration_saves_only_what_was_changed(standin, visit):
    standin.connection |= {"supports_evidence": True, "supports_restore_points": True, "confirm_risky": True}
    panel = visit(standin.address).connection("editor", "Configuration")
    expect(panel.get_by_label("Ask only for risky changes")).to_be_checked()
    for label in ("Ask for confirmation before each change", "Show what each change", "Keep a way back"):
        panel.get_by_label(label).check()
    expect(panel.get_by_role("radio", checked=False, disabled=True)).to_have_count(2)
    button(panel, "Save").click()
    assert until(lambda: standin.asked("connections.update"), "the update") == [
        {"connection": "editor", "confirm": True, "evidence": True, "restore_points": True}
    ]
