"""The page says what is so, keeps outcomes in sight, and loses nothing that was typed."""

from functools import partial

import pytest

from operators.console.driver import LISTEN, button, expect
from operators.console.standin import call
from support.harness import NOTE, SILENT, tool, until

pytestmark = pytest.mark.real


@pytest.fixture
def holding(project):
    """Changes are held, and ada gets a ticket for each at once."""
    project.stub("editor", confirm=True)
    project.config["agents"]["ada"]["wait_seconds"] = 0.001


def test_duplicate_lasts_only_while_a_twin_can_double_the_change(project, open_console):
    project.stub("editor", confirm=True)
    operator = project.serve()
    console, ids = open_console(operator), []
    for count, name in enumerate(("ada", "bob", "ada", "bob"), 1):
        project.agent(name).start("editor_build", what="pier")
        ids.append(operator.calls("awaiting_approval", count)[0]["id"])
    first, second, third, fourth = ids
    expect(console.approval(second)).to_contain_text("Duplicate?")

    operator("calls.close", id=first)
    expect(console.approval(third)).to_contain_text(f"An identical change ({second}) was under way")
    for shown in (console.approval(second), console.row(second)):
        expect(shown).not_to_contain_text("Duplicate?")
    operator("calls.close", id=third)
    operator("calls.approve", id=second)
    expect(console.approval(fourth)).to_contain_text(f"An identical change ({second}) has been made")
    expect(console.approval(fourth)).to_contain_text("Duplicate?")


def test_a_late_error_does_not_look_like_a_late_success(project, open_console):
    project.stub("editor")
    project.config["connections"]["editor"]["tools"] = {"build": {"timeout_seconds": 0.2, "locks": False}}
    console, ada = open_console(project.serve()), project.agent()
    script, answer = project.latch()
    good, bad = (ada.call("editor_build", do=script | {"is_error": wrong}).id for wrong in (False, True))
    answer()
    expect(console.row(good)).to_contain_text("Late success")
    expect(console.row(bad)).to_contain_text("Late error")
    expect(console.unfold(good)).to_contain_text("answered late, with a success")
    expect(console.unfold(bad)).to_contain_text("answered late, with an error")


def test_the_notification_names_a_call_that_still_waits(standin, visit):
    console = visit(standin.address, script=LISTEN)
    expect(console.page.get_by_text("Nothing to show")).to_be_visible()

    def shown(*texts):
        console.page.wait_for_function("(texts) => `${Object.values(heard.shown)}` === `${texts}`", arg=texts)

    standin.announce(*(call(name, "awaiting_approval", tool=name) for name in ("pier", "wall")))
    shown("ada waits for your approval: wall\n1 other is waiting too.")
    standin.announce(call("wall", "unknown", tool="wall"))
    shown("ada waits for your approval: pier", "wall: unknown result, inspection needed. See Activity.")
    finding = {"by": "ada", "role": "agent", "note": NOTE}
    standin.announce(call("pier", "cancelled"), call("wall", "unknown", open=False, inspection=finding))
    shown()


def test_an_allowed_call_that_does_not_succeed_is_told(project, holding, open_console):
    operator = project.serve()
    console, ada = open_console(operator), project.agent()
    good, bad, unsent = (ada.call("editor_build", do={"is_error": n == 1}, n=n).id for n in range(3))

    def has_ended(call_id):
        return ada.call("gateway_wait", call_id=call_id).state in ("succeeded", "failed")

    for call_id, state in ((good, "Executed"), (bad, "Failed")):
        expect(console.toasts).to_be_empty()
        button(console.approval(call_id), "Allow once").click()
        until(partial(has_ended, call_id), "its outcome")
        expect(console.state(call_id)).to_have_text(state)
    expect(console.toasts).to_have_text(
        "editor_build was allowed, but failed. The tool answered with an error."
    )
    operator("calls.approve", id=unsent)
    operator("agents.set_mode", agent="ada", mode="plan")
    expect(console.toasts).to_contain_text("but then refused. Not sent: the Ask and Plan modes")
    expect(console.toasts).to_contain_text("1 other call did not succeed")


def test_a_decision_turns_the_buttons_off_and_who_took_it_is_in_sight(standin, visit):
    long = {f"line{n}": n for n in range(60)}
    standin.add(*(call(name, "awaiting_approval", arguments=long) for name in ("theirs", "mine")))
    console = visit(standin.address, viewport={"width": 380, "height": 600})
    expect(button(console.approval("theirs"), "Allow once")).to_be_enabled()
    expect(console.approval("theirs").locator("footer")).not_to_be_in_viewport()
    standin.announce(call("theirs", arguments=long, decision="approved", decided_by="Bea"))
    expect(console.approval("theirs").get_by_text("Allowed by Bea")).to_be_in_viewport()
    expect(console.unfold("theirs").locator(".call-body > :first-child")).to_have_text("Allowed by Bea")
    button(console.approval("mine"), "Allow once").click()
    expect(console.approval("mine").locator("footer button:disabled")).to_have_count(3)


def test_a_card_warns_of_a_tool_that_had_changed_before_the_call(project, holding, open_console):
    project.serve().connection("editor")
    project.stub("editor", [tool("build", description="Now it also deletes.")], confirm=True)
    operator = project.restart()
    assert operator.connection("editor")["changed_tools"] == ["build"]
    card = open_console(operator).approval(project.agent().call("editor_build").id)
    expect(card).to_contain_text("The server has changed this tool’s definition.")
    operator("tools.accept", connection="editor")
    expect(card).not_to_contain_text("has changed")


def test_a_finding_outlasts_a_reload_and_goes_beside_an_agents(project, open_console):
    project.stub("editor")
    project.config["connections"]["editor"]["tools"] = {"build": {"timeout_seconds": 0.2}}
    operator = project.serve()
    console, ada = open_console(operator), project.agent()
    page, note = console.page, console.page.get_by_label("Result of your inspection")
    lost = ada.call("editor_build", do=SILENT).id
    button(console.lock, "Record an inspection").click()
    note.fill("The pier")
    page.reload()
    expect(note).to_have_value("The pier")
    note.press("End")
    ada.call("editor_look")
    ada.call("gateway_record_inspection", call_id=lost, outcome="not_applied", note="I see no pier.")
    expect(console.lock).to_have_count(0)
    page.keyboard.type(" is there.")
    page.reload()
    expect(note).to_have_value("The pier is there.")
    expect(page.locator(".finding")).to_contain_text("I see no pier.")
    button(page, "Save my finding").click()
    expect(page.get_by_text("Choose an outcome.")).to_be_visible()
    button(page, "Applied").click()
    button(page, "Save my finding").click()
    expect(page.locator(".finding")).to_have_count(0)
    expect(console.unfold(lost).locator(".written")).to_have_text(["I see no pier.", "The pier is there."])
    assert "The pier is there." in ada.call("editor_build", do=SILENT).text
    assert len(project.ran("editor")) == 1


def test_what_was_typed_stays_after_another_operators_finding_and_a_note_after_a_reload(standin, visit):
    standin.add(call("lost", "unknown"), call("held", "awaiting_approval"))
    console = visit(standin.address)
    button(console.approval("held"), "Add a note for the agent").click()
    console.approval("held").get_by_role("textbox").fill("Only the small crate.")
    button(console.lock, "Record an inspection").click()
    console.lock.get_by_role("textbox").fill("Half a pier")
    standin.announce(
        call("lost", "unknown", open=False, inspection={"by": "Bea", "role": "operator", "note": NOTE})
    )
    expect(console.page.locator(".finding")).to_contain_text("which was not saved:Half a pier")
    console.page.reload()
    expect(console.approval("held").get_by_role("textbox")).to_have_value("Only the small crate.")
