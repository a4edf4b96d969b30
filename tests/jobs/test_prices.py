"""Prices, from the connectors' tables and the user's own, and budgets in credits."""

import pytest

from ecluse.config.connectors import load_connector
from ecluse.errors import EcluseError
from support.foundry import Foundry
from support.harness import NOTE


@pytest.mark.parametrize(
    ("kind", "tool", "arguments", "price"),
    [
        ("meshy", "meshy_text_to_3d", {"prompt": "a"}, (20, 20)),
        ("meshy", "meshy_text_to_3d", {"ai_model": "meshy-5", "model_type": None}, (5, 5)),
        ("meshy", "meshy_text_to_3d", {"ai_model": "meshy-5", "model_type": "lowpoly"}, (20, 20)),
        ("meshy", "meshy_text_to_3d", {"ai_model": "meshy-9"}, None),
        ("meshy", "meshy_text_to_3d", {"geometry_resolution": "4k"}, None),
        ("meshy", "meshy_image_to_3d", {}, (30, 30)),
        ("meshy", "meshy_image_to_3d", {"texture_resolution": "8k", "ultra_mode": True}, (40, 40)),
        ("meshy", "meshy_image_to_3d", {"ai_model": "meshy-t2", "should_texture": False}, (5, 5)),
        ("meshy", "meshy_creative_lab", {"product": "keycap"}, (62, 62)),
        ("meshy", "meshy_image_to_image", {"ai_model": "gpt-image-2"}, (12, 12)),
        ("meshy", "meshy_relief", {}, None),
        ("meshy", "text_to_3d_preview", {}, None),
        ("tripo", "create_3d_model_from_text", {}, (20, 20)),
        ("tripo", "tripo_text_to_3d", {}, (20, 40)),
        ("tripo", "tripo_image_to_3d", {"model": "tripo-p1"}, (50, 50)),
        ("tripo", "tripo_text_to_3d", {"model": "v3.1-20260211", "texture": False, "quad": True}, (15, 15)),
        ("tripo", "tripo_text_to_model", {"model_version": "v3.1", "texture": False}, (15, 15)),
        ("higgsfield", "generate_image", {}, None),
        ("blender", "generate_3d", {"provider": "Meshy"}, (30, 30)),
        ("blender", "generate_3d", {"provider": "auto"}, None),
    ],
)
def test_a_price_is_the_tables_or_is_not_known(kind, tool, arguments, price):
    assert load_connector(kind, None).price(tool, arguments) == price


@pytest.mark.parametrize("kind", ["meshy", "tripo", "higgsfield", "blender"])
def test_no_connector_polls_with_a_tool_that_imports_or_spends(kind):
    connector = load_connector(kind, None)
    rules = [rule for rules in connector.jobs for rule in rules]
    assert bool(rules) == (kind != "blender")
    assert all(connector.judge(rule.tool, rule.arguments).effect == "read" for rule in rules)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[[prices]]\nnames = ["a"]\ncredits = 5', "dated"),
        ('[[prices]]\nnames = ["a"]\ndated = "2026"', "credits"),
        ('[[prices]]\nnames = ["a"]\ndated = "2026"\ncredits = -1', "credits"),
        ('asset_hosts = ["*"]', "asset_hosts"),
    ],
)
def test_a_slip_in_a_rule_file_is_named(tmp_path, text, named):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(EcluseError, match=named):
        load_connector("generic", tmp_path / "rules.toml")


def test_the_card_and_the_classification_have_the_price_and_what_was_spent(project):
    foundry = Foundry(project).serve()
    asked = {"connection": "foundry", "tool": "buy"}
    assert foundry.operator("tools.classify", **asked)["price"] is None
    assert foundry.operator("tools.classify", **asked, arguments={"size": "small"})["price"]["most"] == 10
    foundry.buy()
    foundry.operator("connections.update", connection="foundry", confirm=True)
    foundry.order("j2")
    card = foundry.operator("calls.get", id=foundry.operator.held()["id"])
    assert (card["price"], card["spent_today"]) == ({"least": 5, "most": 10}, 10)
    shown = project.command("activity", card["id"], text=True).stdout
    assert "Estimated price: 5 to 10 credits" in shown and "Spent today: 10 credits" in shown


def is_held(foundry, id, **arguments):
    request = foundry.order(id, **arguments)
    card = foundry.operator.held()
    foundry.operator("calls.close", id=card["id"])
    return request.result().state == "cancelled" and card["hold"] == "budget"


def test_a_budget_counts_the_most_until_a_job_is_settled_and_holds_what_has_no_price(project):
    foundry = Foundry(project, budget={"credits_per_day": 25}).serve()
    assert is_held(foundry, "j0", size="huge")
    foundry.buy("j1")
    foundry.buy("j2")
    assert is_held(foundry, "j3")
    foundry.says(status="done", cost=7.5)
    for id in ("j1", "j2"):
        foundry.job(id, lambda job: job["state"] == "succeeded")
    foundry.says(status="busy")
    foundry.buy("j4")
    assert is_held(foundry, "j5")
    foundry.says(status="broken")
    foundry.job("j4", lambda job: job["state"] == "failed")
    foundry.buy("j6")
    assert len(project.ran("foundry", "buy")) == 4


@pytest.mark.parametrize(("outcome", "counts"), [("applied", True), (None, True), ("not_applied", False)])
def test_an_unknown_result_counts_unless_it_was_found_not_applied(project, outcome, counts):
    foundry = Foundry(project, budget={"credits_per_hour": 15}).serve()
    lost = foundry.order("j1", do={"die": True}).result()
    foundry.operator("calls.inspect", id=lost.id, note=NOTE, outcome=outcome)
    assert is_held(foundry, "j2") if counts else foundry.buy("j2")


def test_what_is_never_held_is_held_past_a_budget(project):
    foundry = Foundry(project, budget={"credits_per_day": 9}, tools={"buy": {"confirm": False}}).serve()
    assert is_held(foundry, "j1")


def pass_it_together(foundries):
    """Eight orders at once, of which the budget has room for three."""
    operator = foundries[0].operator
    requests = [foundries[n % len(foundries)].order(f"j{n}", ("ada", "bob")[n // 4]) for n in range(8)]
    for card in operator.calls("awaiting_approval", 5):
        operator("calls.close", id=card["id"])
    assert sorted(request.result().state for request in requests) == ["cancelled"] * 5 + ["succeeded"] * 3
    assert sum(len(foundry.project.ran("foundry", "buy")) for foundry in foundries) == 3


def test_two_agents_cannot_pass_it_together(project):
    pass_it_together([Foundry(project, budget={"credits_per_day": 35}).serve()])


def test_nor_can_two_machines_and_each_job_is_followed_by_one(studio, api):
    machines = [studio.machine(name) for name in ("north", "south")]
    foundries = [Foundry(each, api, budget={"credits_per_day": 35}).serve() for each in machines]
    pass_it_together(foundries)
    for foundry in foundries:
        foundry.finishes()
    for foundry in foundries:
        bought = {call["arguments"]["do"]["text"][8:10] for call in foundry.project.ran("foundry", "buy")}
        for id in bought:
            job = foundries[0].job(id, lambda job: job["files"] or job["machine"] == "south")
            assert foundry.job(id, lambda job: job["files"])["machine"] == job["machine"]
        assert {poll["arguments"]["id"] for poll in foundry.polls()} == bought
    assert foundries[1].operator("activity.summary", since=0)["credits"] == {"foundry": 30}
    assert len(foundries[1].operator("jobs.list", state="succeeded", connection="foundry")["jobs"]) == 3


def test_two_cards_that_each_fit_the_budget_do_not_pass_it_together(project):
    foundry = Foundry(project, confirm=True, budget={"credits_per_day": 15}).serve()
    operator, orders = foundry.operator, [foundry.order("j1"), foundry.order("j2", agent="bob")]
    second, first = operator.calls("awaiting_approval", 2)
    operator("calls.approve", id=first["id"])
    operator.calls("succeeded")
    operator("calls.approve", id=second["id"])
    assert (operator.held()["hold"], len(project.ran("foundry", "buy"))) == ("budget", 1)
    operator("calls.approve", id=second["id"])
    assert [each.result().state for each in orders] == ["succeeded"] * 2
