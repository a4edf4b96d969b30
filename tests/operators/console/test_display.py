"""What the page makes of whatever the protocol can tell it."""

import pytest

from operators.console.driver import button, expect
from operators.console.standin import DIFF, PICTURE, call, evidence, preview
from support.harness import until

pytestmark = pytest.mark.real

# Clicks as a mouse would, at the first moment when the second card stands where the first was.
# Gives the first card's last words.
CLICK_AS_IT_MOVES = """() => {
  const allow = document.querySelector('.approval[data-call="second"] .primary');
  const first = document.querySelector('.approval[data-call="first"]');
  window.clicked = new Promise((resolve) => {
    const watcher = new MutationObserver(() => {
      if (first.isConnected) return;
      watcher.disconnect();
      allow.dispatchEvent(new MouseEvent("click", { detail: 1 }));
      resolve(first.textContent);
    });
    watcher.observe(document.body, { childList: true, subtree: true });
  });
}"""


def fill_with_everything(standin):
    long_name = "editor_" + "a_very_long_name" * 3
    change = {"diff": DIFF, "digest": "d1"}
    tool = {"name": long_name, "upstream_name": "build", "effect": "mutating", "confirm": True, "paid": True}
    standin.project["journal_error"] = "The disk is full."
    standin.machines = [
        {"name": "studio-2", "alive": True, "connections": [{"name": "uefn", "state": "down"}]}
    ]
    standin.agent["plan"] = [{"text": "Build", "status": word} for word in ("done", "in_progress", "pending")]
    standin.connection |= {
        "state": "down",
        "error": "It ended with code 3.",
        "log": ["starting"] * 40,
        "open_project": "Lagoon",
        "budget": {"per_hour": 5, "per_day": None},
        "changed_tools": [long_name],
        "supports_evidence": True,
        "supports_restore_points": True,
        "tools": [tool | {"source": "rule", "change": change}],
    }
    script = {"code": "import bpy\r\nname = 'a\u202eb'\n" * 20, "size": [1, 2]}
    late = {"at": 1, "result": {"content": [{"type": "text", "text": "Built after all"}]}}
    seen = evidence(
        removed=[long_name, *(f"Plank.{n:03}" for n in range(30))], added=["Buoy"], changed=["Sea"]
    )
    seen |= {"shared": True, "pictures": {"before": PICTURE, "after": PICTURE}}
    standin.results["activity.summary"] = seen | {
        **dict.fromkeys(("changes", "failed", "refused", "cancelled", "unknown", "unpriced"), 2),
        "credits": {"meshy": 80, long_name: 1.5},
    }
    lost = {"evidence": evidence("jobs", 80, added=list("abcd")), "resends": True}
    lost["reads_since"] = [call("read", tool=long_name, effect="read")]
    standin.results["calls.preview_restore"] = preview(
        later=["ada has called it since.", long_name], would_lose=["Paint."], not_undone=["A file."]
    )
    marked = {
        "marks": ["deletes", "files", "network", "programs", "unclear"],
        "marked_lines": {"deletes": list(range(2, 30, 2)), "files": [3]},
        "script_argument": "code",
        "claim": "Remove the helper crate",
        "restorable": True,
    }
    standin.add(
        call("wiped", evidence=seen, restorable=True),
        *(call(state, state) for state in ("running", "refused", "cancelled", "failed")),
        call("written", verified=True, preview=DIFF),
        call("paid", "awaiting_approval", tool=long_name, paid=True, hold="budget", twin="running")
        | {"restorable": False, "no_way_back": "Spent credits cannot come back."},
        call("script", "awaiting_approval", arguments=script, preview=DIFF, machine="studio-2", **marked),
        call("lost", "unknown", reason="cut", has_late_answer=True, late_answer=late, inspect_with=["look"])
        | lost,
    )


@pytest.mark.parametrize(("language", "theme", "width"), [("en", "light", 1280), ("fr", "dark", 380)])
def test_every_view_passes_axe_and_fits_its_window(standin, visit, language, theme, width):
    fill_with_everything(standin)
    standin.project["language"] = language
    console = visit(standin.address, color_scheme=theme, viewport={"width": width, "height": 800})
    page = console.page

    def check(landmark):
        expect(page.locator(landmark).first).to_be_visible()
        assert console.violations() == []
        assert not console.overflows()

    console.lock.locator("footer button").click()
    console.unfold("written")
    console.approval("script").locator(".add-note").click()
    console.unfold("wiped").locator(".way-back button").click()
    check(".question")
    standin.announce(*(call(settled, "cancelled") for settled in ("paid", "script", "lost")))
    page.locator("nav button").nth(1).click()
    page.locator(".side > .select select").select_option("custom")
    check(".tiles")
    page.locator("nav button").nth(3).click()
    check(".log")
    page.locator("#tab-tools").click()
    page.locator(".tool-head").click()
    check(".changed")
    page.locator("#tab-configuration").click()
    page.locator("[popovertarget]").click()
    check(".settings")
    page.locator(".settings > button").last.click()
    check(".welcome form")


def test_a_studio_sees_machines_holds_and_changed_tools(standin, visit):
    fill_with_everything(standin)
    console = visit(standin.address)
    for words in ("Paid", "Duplicate?", "would pass its connection’s budget", "studio-1"):
        expect(console.approval("paid")).to_contain_text(words)
    expect(console.approval("script")).to_contain_text("studio-2")
    expect(console.approval("script").locator(".added")).to_have_text("+    Cranes = 2")
    expect(console.page.get_by_text("The journal cannot be written.")).to_be_visible()
    health = console.connection("editor", "Health")
    for words in ("Lagoon", "5 paid calls an hour", "It ended with code 3."):
        expect(health).to_contain_text(words)
    expect(console.page.get_by_role("article", name="studio-2")).to_contain_text("uefn · Down")
    button(console.connection("editor", "Tools"), "Accept the new definition").click()
    expect(console.toasts).to_contain_text("accepted")
    assert standin.asked("tools.accept") == [{"connection": "editor", "tool": "build", "digest": "d1"}]


def test_words_of_a_newer_gateway_are_shown_as_they_come(standin, visit):
    standin.project["language"] = "fr"
    standin.add(
        call("odd", "constructor", reason="high_tide", source="oracle", detail="The tide is high."),
        call("held", "awaiting_approval", hold="curfew"),
    )
    standin.errors["calls.approve"] = {"code": -1, "message": "Not today.", "data": {"reason": "holiday"}}
    console = visit(standin.address)
    expect(console.state("odd")).to_have_text("constructor")
    expect(console.unfold("odd")).to_contain_text("Motif : high_tide")
    expect(console.row("odd").locator(".notice [lang=en]")).to_have_text("The tide is high.")
    expect(console.row("odd")).not_to_contain_text("studio-1")
    expect(console.approval("held")).to_contain_text("curfew")
    button(console.approval("held"), "Autoriser une fois").click()
    expect(console.toasts).to_contain_text("La passerelle n’a pas pu traiter la demande.Not today.")


def test_a_call_whose_arguments_cannot_be_shown_can_only_be_turned_down(standin, visit):
    standin.add(call("far", "awaiting_approval", arguments={}, arguments_omitted=True, payload_missing=True))
    card = visit(standin.address).approval("far")
    expect(card).to_contain_text("on another machine")
    expect(button(card, "Refuse")).to_be_enabled()
    expect(button(card, "Allow once")).to_be_disabled()


def test_odd_and_huge_arguments_are_shown_in_bounded_pieces(standin, visit):
    odd = {"": "", " name": None, "view": {"tag": "img", "props": {}}, "flood": "a\u200b" * 200_000}
    standin.add(call("odd", "awaiting_approval", arguments=odd))
    card = visit(standin.address).approval("odd")
    expect(card.locator("dt")).to_have_text(['""', '" name"', "view", "flood"])
    expect(card.locator("dd > code")).to_have_text(["", "null", '{"tag": "img", "props": {}}'])
    button(card, "Show more (399,799 characters left)").click()
    expect(button(card, "Show more (394,799 characters left)")).to_be_focused()
    expect(card.locator(".unseen")).to_have_count(2600)


def test_the_gateway_notifies_until_the_browser_may(standin, visit):
    page = visit(standin.address).page
    expect(button(page, "Turn on")).to_be_visible()
    page.context.grant_permissions(["notifications"])
    until(lambda: len(standin.asked("hello")) == 2, "a second hello")
    assert [hello["alerts"] for hello in standin.asked("hello")] == [False, True]
    expect(button(page, "Turn on")).to_have_count(0)


def test_a_click_never_lands_on_the_card_that_slid_under_it(standin, visit):
    standin.add(*(call(name, "awaiting_approval") for name in ("first", "second")))
    console = visit(standin.address)
    button(console.approval("first"), "Allow once").hover()
    expect(button(console.approval("first"), "Allow once")).to_be_enabled()
    console.page.evaluate(CLICK_AS_IT_MOVES)
    standin.announce(call("first", "cancelled", decision="closed", decided_by="Bea"))
    expect(console.approval("first")).to_have_count(0)
    assert "Closed by Bea" in console.page.evaluate("clicked")
    button(console.approval("second"), "Refuse").dblclick()
    expect(console.toasts).to_contain_text("Action refused.")
    assert standin.asked("calls.approve") == []
    assert standin.asked("calls.refuse") == [{"id": "second"}]


def test_a_press_applies_to_its_card_though_the_list_changes(standin, visit):
    standin.add(*(call(name, "awaiting_approval") for name in ("first", "second")))
    console = visit(standin.address, viewport={"width": 1280, "height": 1000})
    allow = button(console.approval("second"), "Allow once")
    expect(allow).to_be_enabled()
    allow.hover()
    console.page.mouse.down()
    standin.announce(call("first", "awaiting_approval", hold="budget"), call("third", "awaiting_approval"))
    expect(console.page).to_have_title("(3) harbour · Écluse")
    console.page.mouse.up()
    assert until(lambda: standin.asked("calls.approve"), "the approval") == [{"id": "second"}]


def test_a_call_that_is_held_again_can_be_decided_again(standin, visit):
    standin.add(call("back", "awaiting_approval"))
    card = visit(standin.address).approval("back")
    button(card, "Allow once").click()
    until(lambda: standin.asked("calls.approve"), "the approval")
    standin.announce(call("back", "queued"), call("back", "awaiting_approval", hold="tool_changed"))
    expect(card).to_contain_text("changed this tool’s definition")
    button(card, "Allow once").click()
    until(lambda: len(standin.asked("calls.approve")) == 2, "the second approval")


def test_the_page_stays_small_with_ten_thousand_calls(standin, visit):
    console = visit(standin.address)
    expect(console.page.get_by_text("Nothing to show")).to_be_visible()
    standin.announce(call("kept"))
    console.unfold("kept")
    standin.announce(*(call(f"h{number}", "awaiting_approval") for number in range(200)))
    standin.announce(*(call(f"c{number}") for number in range(10_000)))
    expect(console.rows.first).to_have_attribute("data-call", "c9999")
    expect(console.page).to_have_title("(200) harbour · Écluse")
    expect(console.approvals).to_have_count(20)
    expect(console.row("kept")).to_contain_text("Classification")
    assert console.page.locator("*").count() < 3000
    assert len(standin.requests) < 1000
    button(console.page, "Older").click()
    expect(console.rows.first).to_have_attribute("data-call", "c9949")
    expect(console.rows).to_have_count(50)
    button(console.page, "Show more (180 waiting)").click()
    expect(console.approvals).to_have_count(40)
