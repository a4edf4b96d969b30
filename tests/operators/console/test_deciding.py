"""Approvals and inspections, through a real gateway. The stub server's ledger says what was sent."""

import pytest

from ecluse.core.message import Message
from ecluse.text.catalog import render
from operators.console.driver import LISTEN, button, expect, in_both_browsers
from operators.console.standin import PICTURE
from support.harness import LOCKED, NOTE, SILENT, free_port

pytestmark = pytest.mark.real

# Keeps a Close on its way to the gateway until the test lets it arrive.
SLOW_CLOSE = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (text) {
  if (text.includes("calls.close")) window.sendTheClose = () => send.call(this, text);
  else send.call(this, text);
};
"""


def hold(agent, operator, count, **arguments):
    """Start a change, and return it with its id once `count` calls are held."""
    request = agent.start("editor_build", **arguments)
    return request, operator.calls("awaiting_approval", count)[0]["id"]


@in_both_browsers
def test_allow_refuse_resume_and_close_from_the_keyboard(project, open_console):
    project.stub("editor", confirm=True)
    operator = project.serve()
    console, ada = open_console(operator, script=LISTEN), project.agent()
    page = console.page

    def press(target):
        console.tab_to(target)
        page.keyboard.press("Enter")

    page.get_by_role("searchbox").click()
    allowed, first = hold(ada, operator, 1, what="pier")
    refused, second = hold(ada, operator, 2, what="wall")
    expect(page).to_have_title("(2) harbour · Écluse")
    expect(console.approvals).to_contain_text(["pier", "wall"])
    expect(console.agent("ada")).to_contain_text("Needs approval")
    expect(page.get_by_role("searchbox")).to_be_focused()
    heard = page.evaluate("heard")
    assert heard["notes"] and heard["notifications"][0] == "ada waits for your approval: editor_build"
    assert project.ran("editor") == []

    press(button(console.approval(first), "Allow once"))
    assert allowed.result().state == "succeeded"
    expect(console.state(first)).to_have_text("Executed")
    expect(page.locator("#approvals")).to_be_focused()

    press(button(console.approval(second), "Refuse"))
    assert refused.result().verdict == ("refused", "denied")
    expect(console.agent("ada")).to_contain_text("Stopped")
    assert ada.call("editor_look").verdict == ("refused", "agent_stopped")
    press(button(console.agent("ada"), "Resume"))
    expect(console.agent("ada")).to_contain_text("Idle")

    closed, third = hold(ada, operator, 1, what="tower")
    press(button(console.approval(third), "Close the request"))
    assert closed.result().verdict == ("cancelled", "closed")
    assert ada.call("editor_look").state == "succeeded"
    expect(page).to_have_title("harbour · Écluse")
    assert [call["arguments"] for call in project.ran("editor")] == [{"what": "pier"}]


@in_both_browsers
def test_two_consoles_and_ticked_calls_send_each_call_once(project, open_console):
    project.stub("editor", confirm=True)
    operator = project.serve()
    one, other, ada = open_console(operator), open_console(operator), project.agent()
    held = [hold(ada, operator, count, crate=count) for count in (1, 2, 3)]
    for _, call_id in held:
        expect(button(one.approval(call_id), "Allow once")).to_be_enabled()
    one.page.get_by_label("Tick all shown").check()
    one.approval(held[2][1]).get_by_role("checkbox").uncheck()
    hold(ada, operator, 4, crate=4)
    expect(one.approvals).to_have_count(4)

    # The other operator's finger is already down on a call that the first one then allows.
    late = button(other.approval(held[0][1]), "Refuse")
    expect(other.approvals).to_have_count(4)
    expect(late).to_be_enabled()
    late.hover()
    other.page.mouse.down()
    button(one.page, "Allow ticked calls (2)").click()
    assert [request.result().state for request, _ in held[:2]] == ["succeeded"] * 2
    other.page.mouse.up()

    for console in (one, other):
        expect(console.approvals).to_have_count(2)
    expect(other.unfold(held[0][1])).to_contain_text("Allowed by operator")
    assert sorted(call["arguments"]["crate"] for call in project.ran("editor")) == [1, 2]
    assert operator.agent_state("ada") == "awaiting_approval"


def test_a_close_on_a_stale_card_does_not_undo_another_operators_allow(project, open_console):
    project.stub("editor", confirm=True)
    operator = project.serve()
    console, ada = open_console(operator, script=SLOW_CLOSE), project.agent()
    script, release = project.latch()
    operator("calls.approve", id=hold(ada, operator, 1, do=script)[1])
    project.arrived("editor")
    crane, call_id = hold(ada, operator, 1, what="crane")

    button(console.approval(call_id), "Close the request").click()
    project.operator(name="Noor")("calls.approve", id=call_id)
    console.page.evaluate("sendTheClose()")
    expect(console.toasts).to_contain_text("Allowed by Noor")
    release()
    assert crane.result().state == "succeeded"
    assert len(project.ran("editor")) == 2


@in_both_browsers
def test_a_lost_answer_locks_until_it_is_inspected(project, open_console):
    project.config["project"]["language"] = "fr"
    project.stub("editor")
    project.config["connections"]["editor"]["tools"] = {"build": {"timeout_seconds": 0.3}}
    operator = project.serve()
    console, ada = open_console(operator, script=LISTEN), project.agent()
    console.page.get_by_role("searchbox").click()
    script, answer = project.latch()
    lost = ada.call("editor_build", do=script | {"text": "Pont construit"})
    expect(console.lock).to_contain_text("Projet bloqué")
    expect(console.lock.locator(".steps li")).to_have_count(6)
    expect(console.state(lost.id)).to_have_text("Résultat inconnu")
    expect(console.page).to_have_title("(1) harbour · Écluse")
    call = operator("calls.get", id=lost.id)
    expect(console.lock).to_contain_text(render(Message.from_json(call["detail_code"]), "fr"))
    expect(console.lock).not_to_contain_text(call["detail"])
    heard = console.page.evaluate("heard")
    assert heard["notes"] and len(heard["notifications"]) == 1
    assert "résultat inconnu, inspection nécessaire" in heard["notifications"][0]

    button(console.lock, "Consigner une inspection").click()
    note = console.lock.get_by_label("Résultat de votre inspection")
    expect(note).to_be_focused()
    note.fill("  un pont   ")
    answer()
    expect(console.lock.locator(".part", has_text="Réponse tardive")).to_contain_text("Pont construit")
    button(console.lock, "Enregistrer mon constat").click()
    expect(note).to_have_attribute("aria-invalid", "true")
    expect(console.lock).to_contain_text("Encore 3 caractères.")
    assert ada.call("editor_build").verdict == LOCKED

    button(console.lock, "Arrêter tous les agents").click()
    expect(console.lock).to_contain_text("Tous arrêtés")
    note.fill("Le pont est là.")
    button(console.lock, "Effectuée").click()
    button(console.lock, "Enregistrer mon constat").click()
    expect(console.lock).to_have_count(0)
    inspection = operator("calls.get", id=lost.id)["inspection"]
    assert (inspection["note"], inspection["outcome"]) == ("Le pont est là.", "applied")
    expect(console.unfold(lost.id)).to_contain_text("Le pont est là.")

    expect(console.page.locator(".last-step")).to_contain_text("toujours à l’arrêt : ada, bob.")
    button(console.page, "Relancer les agents").click()
    expect(console.page.locator(".last-step")).to_have_count(0)
    expect(console.agent("ada")).to_contain_text("Au repos")
    again = ada.call("editor_build", do=SILENT)
    expect(console.lock).to_be_visible()
    ada.call("editor_look")
    ada.call("gateway_record_inspection", call_id=again.id, outcome="not_applied", note="Aucun second pont.")
    expect(console.lock).to_have_count(0)
    for words in ("Constat de l’agent ada", "Non effectuée", "Aucun second pont."):
        expect(console.page.locator(".finding")).to_contain_text(words)


def test_the_page_outlives_a_restart_and_misses_nothing(project, open_console):
    project.config["project"]["listen"] = f"127.0.0.1:{free_port()}"
    project.stub("editor", confirm=True)
    project.stub("sketch")
    project.stub("level")
    project.config["connections"]["sketch"]["tools"] = {"build": {"locks": False}}
    operator = project.serve()
    console, ada = open_console(operator), project.agent()
    _, held = hold(ada, operator, 1, what="pier")
    ada.start("sketch_build", do=SILENT)
    project.arrived("sketch")
    allow = button(console.approval(held), "Allow once")
    expect(allow).to_be_enabled()

    project.kill()
    expect(console.page.get_by_role("alert")).to_contain_text("Disconnected")
    for off in (allow, button(console.agent("ada"), "Stop"), button(console.page, "Clear finished calls")):
        expect(off).to_be_disabled()
    operator = project.serve()
    ada = project.agent()
    meanwhile = ada.call("editor_look")
    button(console.page, "Show one read").click()
    expect(console.state(meanwhile.id)).to_have_text("Completed")
    expect(console.toasts).to_contain_text("sketch_build: unknown result")
    allow.click()
    assert ada.call("gateway_wait", call_id=held).state == "succeeded"
    assert len(project.ran("editor")) == 1

    assert ada.call("level_build", do={"die": True}).state == "unknown"
    button(console.lock, "Record an inspection").click()
    console.lock.get_by_role("textbox").fill(NOTE)
    project.kill()
    expect(button(console.lock, "Save my finding")).to_be_disabled()
    operator = project.serve()
    button(console.lock, "Save my finding").click()
    expect(console.lock).to_have_count(0)
    assert not operator.locked()


@in_both_browsers
def test_what_is_shown_is_what_is_sent(project, open_console):
    project.stub("editor", confirm=True)
    operator = project.serve()
    console, ada = open_console(operator), project.agent()
    markup = '<img src="/pixel" onerror="document.title=1"><b>bold</b>'
    content = [
        {"type": "text", "text": markup},
        {"type": "image", **PICTURE},
        {"type": "resource_link", "name": "far", "mimeType": "image/png", "uri": "/pixel"},
    ]
    arguments = {
        markup: markup,
        "__proto__": {"admin": True},
        "numbers": [2**53 + 1, -(10**30), 1.0, 1e22],
        "digits": "12",
        "na\u200bme": "a\u202eb\U000e0041c\u00a0d\x1b",
        "code": "".join(f"step({number})\n" for number in range(1, 300)) + "erase_everything()",
        "do": {"result": {"content": content}},
    }
    ada.call("gateway_plan", steps=[{"text": f"{markup}\u2066", "status": "pending"}])
    request, held = hold(ada, operator, 1, **arguments)
    card = console.approval(held)
    expect(card.locator("dt")).to_contain_text([markup, "__proto__", "naU+200Bme"])
    expect(card.locator("dd > .literal").nth(1)).to_have_text(f"[9007199254740993, -{10**30}, 1.0, 1e+22]")
    expect(card.locator(".string")).to_contain_text([markup, "12"])
    expect(card.locator(".unseen")).to_have_text(["U+200B", "U+202E", "U+E0041", "U+00A0", "U+001B"])
    expect(console.agent("ada")).to_contain_text(f"{markup}U+2066")
    expect(card).not_to_contain_text("erase_everything()")
    card.get_by_role("button", name="Show more").first.click()
    expect(card.locator(".numbered .line").nth(299)).to_have_text("erase_everything()")
    button(card, "JSON").click()
    expect(card.locator("pre")).to_contain_text(['"__proto__": {'])
    expect(card.locator("pre")).to_contain_text("9007199254740993,")

    button(card, "Allow once").click()
    assert request.result().state == "succeeded"
    assert project.ran("editor")[0]["arguments"] == arguments
    result = console.unfold(held).locator(".part", has=console.page.get_by_role("heading", name="Result"))
    expect(result).to_contain_text(markup)
    expect(result.get_by_role("img")).to_have_js_property("naturalWidth", 1)
    expect(console.page.locator("main :is(b, a, img:not([src^='data:image/png']))")).to_have_count(0)


def test_an_operator_without_a_name_is_spoken_of_in_french(project, open_console):
    project.config["project"]["language"] = "fr"
    project.stub("editor", confirm=True)
    operator = project.serve()
    request, held = hold(project.agent(), operator, 1, do={"die": True})
    operator("calls.approve", id=held)
    assert request.result().state == "unknown"
    operator("calls.inspect", id=held, note=NOTE)
    row = open_console(operator).unfold(held)
    expect(row).to_contain_text("Autorisée par l’opérateur")
    expect(row).to_contain_text("Constat de l’opérateur")
