"""No click decides anything but what it was aimed at, whatever the window's width."""

import pytest

from operators.console.driver import button, expect
from operators.console.standin import call
from operators.console.test_display import fill_with_everything
from support.harness import NOTE, until

pytestmark = pytest.mark.real

WIDTHS = (380, 720, 1280)
SETTLE_MS = 700
CONTROLS = "button, summary, input[type=checkbox], input[type=radio]"

# Notes each request that changes something, and each click that reaches a control.
WATCH = """
window.asked = [];
window.reached = [];
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (text) {
  const { method, params } = JSON.parse(text);
  const onlyReads = /^(hello|status|activity.summary)$|[.](get|list|check|preview\\w*)$/.test(method);
  if (!onlyReads) asked.push([method, params.id ?? params.agent ?? null]);
  send.call(this, text);
};
addEventListener("click", ({ target }) => {
  const control = target.closest("button, summary, input, label");
  if (control) reached.push(control.outerHTML);
});
"""
# Scrolls a control to the middle of the window, and gives its centre if it can be clicked there.
BRING = """(node) => {
  node.scrollIntoView({ block: "center" });
  const { x, y, width, height } = node.getBoundingClientRect();
  const centre = [x + width / 2, y + height / 2];
  return !node.disabled && node.contains(document.elementFromPoint(...centre)) && centre;
}"""
# Scrolls until a control that decides lies under the toast's words, and gives that point.
SLIDE_UNDER = """(toast) => {
  const over = toast.querySelector("p").getBoundingClientRect();
  const y = over.top + over.height / 2;
  for (const node of document.querySelectorAll(".approval footer button, .agent .segments button")) {
    const under = node.getBoundingClientRect();
    const x = under.left + under.width / 2;
    scrollBy(0, under.top + under.height / 2 - y);
    if (x > over.left && x < over.right && document.elementsFromPoint(x, y).includes(node)) return [x, y];
  }
}"""
IS_IN_SIGHT = """(node) => {
  const { x, top, bottom, width } = node.getBoundingClientRect();
  return [top + 2, bottom - 2].every((y) => node.contains(document.elementFromPoint(x + width / 2, y)));
}"""


def window(width):
    return {"width": width, "height": 700}


def click(page, count):
    page.mouse.down(click_count=count)
    page.mouse.up(click_count=count)


def test_a_double_click_decides_one_thing(project, open_console):
    project.stub("editor", confirm=True)
    project.stub("level")
    project.config["connections"]["level"]["tools"] = {"build": {"timeout_seconds": 0.1}}
    project.config["agents"]["ada"]["wait_seconds"] = 0.001
    operator = project.serve()
    console, ada, bob = (
        open_console(operator, script=WATCH, clock=True),
        project.agent(),
        project.agent("bob"),
    )
    page = console.page

    def double_click(within, name, *requests):
        """The page has changed, and settled, by the time of the second half."""
        target = button(within, name)
        expect(target).not_to_have_attribute("disabled", "")
        page.clock.fast_forward(SETTLE_MS)
        target.click()
        page.wait_for_function("asked.length")
        expect(target.and_(page.locator(":not([aria-pressed=true], .tool-button)"))).to_have_count(0)
        page.clock.fast_forward(SETTLE_MS)
        click(page, 2)
        assert page.evaluate("asked.splice(0)") == list(requests), name

    for width in WIDTHS:
        page.set_viewport_size(window(width))
        held = [ada.call("editor_build", width=width, n=n).id for n in range(6)]
        expect(console.approvals).to_have_count(6)
        double_click(console.approval(held[0]), "Allow once", ["calls.approve", held[0]])
        double_click(console.approval(held[1]), "Close the request", ["calls.close", held[1]])
        console.approval(held[2]).get_by_role("checkbox").check()
        double_click(page, "Allow ticked calls (1)", ["calls.approve", held[2]])
        double_click(console.agent("bob"), "Plan", ["agents.set_mode", "bob"])
        double_click(console.agent("bob"), "Stop", ["agents.stop", "bob"])
        double_click(console.approval(held[3]), "Refuse", ["calls.refuse", held[3]])
        expect(console.approvals).to_have_count(0)
        double_click(console.agent("ada"), "Resume", ["agents.resume", "ada"])
        double_click(page, "Stop all agents", ["agents.stop", None])
        double_click(page, "Resume all", ["agents.resume", None])
        double_click(console.agent("bob"), "Agent", ["agents.set_mode", "bob"])
        lost = bob.call("level_build", width=width, do={"silent": True}).id
        button(console.lock, "Record an inspection").dblclick()
        console.lock.get_by_role("textbox").fill(NOTE)
        double_click(console.lock, "Save my finding", ["calls.inspect", lost])
        double_click(page, "Clear finished calls", ["calls.clear", None])
        for toast in console.toasts.get_by_role("button").all()[::-1]:
            toast.dispatch_event("click")


@pytest.mark.parametrize("width", [380, 1280])
def test_no_control_of_any_view_takes_the_second_half_of_a_double_click(standin, visit, width):
    fill_with_everything(standin)
    console = visit(standin.address, script=WATCH, clock=True, viewport=window(width))
    page, tried = console.page, set()

    def try_each_control(landmark):
        expect(page.locator(landmark).first).to_be_visible()
        page.clock.fast_forward(SETTLE_MS)
        page.mouse.click(0, 0)
        page.evaluate("reached.length = 0")
        for control in page.locator(CONTROLS).element_handles():
            if (markup := control.evaluate("node => node.outerHTML")) not in tried and (
                at := control.evaluate(BRING)
            ):
                tried.add(markup)
                page.mouse.move(*at)
                click(page, 2)
        assert page.evaluate("[asked, reached]") == [[], []]

    button(console.lock, "Record an inspection").click()
    console.unfold("wiped").locator(".way-back button").click()
    try_each_control(".question")
    standin.announce(*(call(settled, "cancelled") for settled in ("paid", "script", "lost")))
    console.go("Summary")
    try_each_control(".tiles")
    console.connection("editor", "Tools")
    try_each_control(".changed")
    console.connection("editor", "Configuration")
    try_each_control("[role=tabpanel] input")
    assert len(tried) > 40


@pytest.mark.parametrize("width", WIDTHS)
def test_a_toast_takes_the_click_that_lands_on_it_and_the_next(standin, visit, width):
    standin.add(*(call(f"held{n}", "awaiting_approval") for n in range(6)))
    standin.more_agents = [standin.agent | {"name": f"agent{n}"} for n in range(9)]
    standin.errors["diagnostic.export"] = {"code": -1, "message": "Not today."}
    console = visit(standin.address, script=WATCH, clock=True, viewport=window(width))
    page = console.page
    button(page, "Export diagnostic").click()
    expect(page.locator(".toast.bad")).to_be_visible()
    standin.announce(call("lost", "unknown", open=False, locks=False))
    expect(page.locator(".toast.doubt")).to_be_visible()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 10)
    button(page, "Clear finished calls").dispatch_event("click")
    until(lambda: page.clock.run_for(50) or page.locator(".toast.good").count(), "the good news")
    page.evaluate("asked.length = 0")

    for tone in ("bad", "doubt", "good"):
        toast = page.locator(f".toast.{tone}")
        at = toast.evaluate(SLIDE_UNDER)
        assert at, "no control could be brought under the toast"
        page.mouse.click(*at)
        if tone != "good":
            toast.get_by_role("button").dispatch_event("click")
        page.clock.run_for(100)
        expect(toast).to_have_count(0)
        page.mouse.click(*at)
        page.clock.run_for(SETTLE_MS)
    assert page.evaluate("asked") == []
    page.mouse.click(*at)
    assert len(page.evaluate("asked")) == 1


@pytest.mark.parametrize("width", [380, 1280])
def test_the_batch_bar_never_covers_the_focused_button(standin, visit, width):
    standin.add(*(call(f"held{n}", "awaiting_approval", paid=True) for n in range(4)))
    console = visit(standin.address, viewport=window(width))
    page = console.page
    console.tab_to(console.approval("held0").get_by_role("checkbox"))
    page.keyboard.press("Space")
    expect(page.locator(".together.active")).to_be_visible()
    while not page.locator(".together :focus").count():
        assert page.locator(":focus").evaluate(IS_IN_SIGHT)
        page.keyboard.press("Tab")
