"""A generation on Meshy's real server, from its price to the model in the project."""

import pytest

from ecluse.core.message import Message
from ecluse.text.catalog import render
from operators.console.driver import button, expect
from support.accounts import MODEL, Meshy

pytestmark = pytest.mark.real


@pytest.mark.parametrize(("language", "width"), [("en", 1280), ("fr", 380)])
def test_approve_with_the_price_in_view_watch_the_job_end_and_save_it(
    project, api, open_console, language, width
):
    def label(code, **blanks):
        return render(Message(code, **blanks), language)

    project.config["project"]["language"] = language
    account, prompt = Meshy(api), "A <b>wooden</b> crate"
    studio = account.studio(project, None, confirm=True)
    console = open_console(studio.operator, viewport={"width": width, "height": 900})
    requests = [studio.agent.start(account.tool, prompt=prompt)]
    card = console.approval(studio.operator.held()["id"])
    expect(card.locator(".price")).to_contain_text(
        label("jobs.price", price=Message("evidence.credits", count=20))
    )
    expect(card.locator(".price")).to_contain_text(label("jobs.spent_today", credits="0"))
    expect(card.locator(".price")).to_be_in_viewport()
    button(card, label("page.approval.allow")).click()
    requests[0].result()
    requests.append(studio.agent.start(account.tool, prompt="Something"))
    button(console.approval(studio.operator.held()["id"]), label("page.approval.allow")).click()
    doomed = requests[1].result()

    console.go(label("jobs.title"))
    model = console.page.locator('[data-job="job-1"]')
    expect(model).to_contain_text(prompt + label("jobs.state_running"))
    account.end("failed", "job-2")
    account.end("succeeded")
    expect(model.locator("img")).to_be_visible()
    expect(console.page.locator('[data-job="job-2"]')).to_contain_text(label("jobs.refunded"))
    button(model, label("jobs.save_named", name=prompt)).click()
    expect(model).to_contain_text("Models/a-b-wooden-b-crate-")
    assert next(project.root.glob("Models/*.glb")).read_bytes() == MODEL
    assert not console.overflows() and console.violations() == []

    console.go(label("page.nav.activity"))
    expect(console.row(doomed.id)).to_contain_text(label("jobs.count_failed", count=1))
    expect(console.row(doomed.id).locator(".good")).to_have_count(0)
    expect(console.page.locator("[data-checkpoint]")).to_contain_text(label("jobs.bought", names=prompt))
