"""What the Activity view must not miss, move, or say in the wrong language."""

import pytest

from ecluse.core.summary import summarise
from ecluse.files.diff import unified_diff
from ecluse.operators.evidence_views import summary_view
from operators.console.driver import button, expect, in_both_browsers
from operators.console.standin import call, evidence
from support.harness import NOTE, free_port, until

pytestmark = pytest.mark.real


def test_an_alert_waits_for_a_console_that_opens_later_until_it_is_dismissed(project, open_console):
    project.stub("editor", timeout_seconds=0.3)
    operator = project.serve()
    script, answer = project.latch()
    lost = project.agent().call("editor_build", do=script)
    operator("calls.inspect", id=lost.id, outcome="not_applied", note=NOTE)
    answer()
    until(lambda: operator("status")["alerts"], "the alert")
    first, second = open_console(operator).page, open_console(operator).page
    expect(second.locator(".finding.bad")).to_contain_text("It happened after all")
    expect(second).to_have_title(f"(1) {operator('status')['project']['id']} · Écluse")
    button(first.locator(".finding.bad"), "Dismiss").click()
    expect(second.locator(".finding")).to_have_count(0)


def test_a_message_says_what_a_failure_removed_and_goes_when_it_is_no_longer_true(standin, visit):
    console = visit(standin.address)
    expect(console.page.get_by_text("Nothing to show")).to_be_visible()
    failed = call("script", "failed", reason="tool_error", decision="approved")
    standin.announce(failed)
    expect(console.toasts).to_contain_text("was allowed, but failed")
    standin.announce(failed | {"evidence": evidence(removed=[f"Plank {n}" for n in range(24)])})
    expect(console.toasts).to_have_text(
        "editor_build failed, but not before it had changed things. 24 objects removed."
    )
    standin.announce(call("mild", "failed", reason="not_sent", decision="approved"))
    expect(console.toasts).to_contain_text("24 objects removed. 1 other call")

    lost = call("lost", "unknown", locks=False, open=False)
    standin.announce(lost)
    expect(console.toasts).to_contain_text("unknown result")
    standin.announce(lost | {"has_late_answer": True, "late_success": True})
    expect(console.toasts).not_to_contain_text("unknown result")


def test_a_restore_that_fails_says_why(project, open_console):
    project.config["project"]["language"] = "fr"
    project.config["connections"]["files"] = {"kind": "files"}
    (file := project.root / "quay.verse").write_text("one")
    console, ada = open_console(project.serve()), project.agent()
    version = ada.call("fs_read", path=file.name)["_meta"]["ecluse/version"]
    card = console.unfold(ada.call("fs_write", path=file.name, content="two", version=version).id)
    file.chmod(0o444)
    button(card, "Revenir à l’état d’avant").click()
    button(card, "Revenir en arrière").click()
    expect(card.locator(".way-back")).to_contain_text(
        "n’a pas eu lieu.quay.verse ne peut pas être remplacé (le fichier est en lecture seule)"
    )


def test_a_filter_leaves_the_summarys_period_where_it_was(standin, visit):
    standin.results["activity.summary"] = summary_view(summarise([]))
    console = visit(standin.address)
    console.go("Summary")
    button(console.page, "Paid").click()
    until(lambda: any(asked.get("paid") for asked in standin.asked("calls.list")), "the filter")
    assert len({asked["since"] for asked in standin.asked("calls.list") if "since" in asked}) == 1


@in_both_browsers
def test_an_open_card_stays_under_the_pointer_as_calls_arrive(standin, visit):
    standin.add(call("read", restorable=True))
    console = visit(standin.address)
    go_back = button(console.unfold("read"), "Go back to before this")
    expect(console.row("read")).to_contain_text("Identifier")
    expect(console.row("read")).not_to_contain_text("Loading")
    go_back.hover()
    place = go_back.bounding_box()["y"]
    for batch in ([call("one")], [call(f"new-{n}") for n in range(60)], [call("held", "awaiting_approval")]):
        standin.announce(*batch)
        expect(console.row(batch[-1]["id"])).to_be_attached()
        assert go_back.bounding_box()["y"] == pytest.approx(place, abs=2)


def test_cards_show_a_duplicate_what_was_open_and_a_later_look(standin, visit):
    standin.add(
        call(
            "again", "awaiting_approval", hold="duplicate", twin="first", open_project="C:\\Maps\\quay.blend"
        ),
        call("blind", "refused", reason="read_required"),
        call("astray", "refused", reason="wrong_project", open_project="Lagoon", may_add_project=True),
        call(
            "lost",
            "unknown",
            open=False,
            evidence=evidence(added=["Boat"]) | {"later": evidence(removed=["Pier"])},
        ),
    )
    console = visit(standin.address)
    for words in ("pay for it, a second time", "The earlier call: first", "quay.blend"):
        expect(console.approval("again")).to_contain_text(words)
    expect(console.unfold("blind")).to_contain_text("the agent must first look")
    expect(console.unfold("lost").locator(".later .named-removed code")).to_have_text("Pier")
    expect(console.row("lost").locator(".call-head .headline")).to_have_text("+1 object")
    button(console.unfold("astray"), "Add it to this project").click()
    expect(console.row("astray")).to_contain_text("Lagoon is part of this project")
    assert standin.asked("calls.add_project") == [{"id": "astray"}]


def test_french_has_no_words_of_a_library_and_no_backticks(project, open_console):
    project.config["project"]["language"] = "fr"
    project.config["connections"]["closed"] = {"url": f"http://127.0.0.1:{free_port()}/mcp"}
    console = open_console(project.serve())
    console.go("Connexions")
    console.page.locator(".connection").filter(has_text="closed").click()
    health = console.page.get_by_role("tabpanel")
    expect(health).to_contain_text("Le serveur est-il lancé")
    assert "«\xa0url\xa0»" in health.inner_text()
    assert "`" not in health.inner_text() and "attempts" not in health.inner_text()


def test_a_diffs_own_lines_are_translated_and_those_of_the_file_are_not(standin, visit):
    standin.project["language"] = "fr"
    standin.add(call("new", preview=unified_diff("a.txt", None, "++ now")))
    expect(visit(standin.address).unfold("new").locator(".diff .line")).to_have_text(
        [
            "--- (aucun fichier)",
            "+++ b/a.txt",
            "@@ -0,0 +1 @@",
            "+++ now",
            "\\ Pas de saut de ligne en fin de fichier",
        ]
    )
