"""How replies become lists, what two of them show, and how a period is summed up."""

import json

import pytest

from ecluse.config.connectors import load_connector
from ecluse.core.evidence import Evidence, Snapshot, compare
from ecluse.core.summary import Entry, summarise
from ecluse.core.surveys import Balance, ListSurvey, SurveyPlan

NOTHING = (0, 0, 0)
BALANCE = Balance(tool="balance", field="account.left")


def survey(tool="things", items="things", **more):
    return ListSurvey(tool=tool, names=["edit"], items=items, key="name", **more)


def reply(things, **more):
    listed = [{"name": thing} if isinstance(thing, str) else thing for thing in things]
    return {"structuredContent": {"things": listed, **more}}


def text(data):
    return {"content": [{"type": "text", "text": "Here it is."}, {"type": "text", "text": json.dumps(data)}]}


def snapshot(at, replies, balance=None):
    """`replies` pairs each survey with what its server answered."""
    lists = {each.id: items for each, result in replies if (items := each.read(result)) is not None}
    return Snapshot.from_stored(Snapshot(at, at, 0, lists, balance).stored())


def seen(before, after, balances=(None, None), span=(0, 1), **how):
    one = survey(**how)
    first = snapshot(span[0], [(one, reply(before))], balances[0])
    second = snapshot(span[1], [(one, reply(after))], balances[1])
    return Evidence.from_stored(compare(SurveyPlan((one,), BALANCE), first, second).stored())


def counts(evidence):
    return tuple(evidence.count(kind) for kind in ("added", "removed", "changed"))


def test_items_are_in_structured_content_or_a_json_text_and_dots_go_into_objects():
    data, nested = {"level": {"actors": [{"name": "Pier"}, {"name": 7}]}}, survey(items="level.actors")
    assert list(nested.read({"structuredContent": data})) == ["Pier", "7"]
    assert nested.read(text(data)) == nested.read({"structuredContent": data})
    assert survey().read(reply([])) == {}


@pytest.mark.parametrize(
    "result",
    [
        {},
        {"content": "things"},
        {"content": [None, {"text": 5}, {"text": "{"}, {"text": "[" * 100_000}]},
        text({"things": "none"}),
        reply(["Pier"]) | {"isError": True},
        reply(["Pier"], truncated=True),
        reply(["Pier", {"label": "no name"}]),
        reply(["Pier", 5]),
    ],
)
def test_a_reply_without_a_whole_list_is_no_survey(result):
    assert survey(partial={"truncated": [True]}).read(result) is None


def test_ignored_fields_and_order_are_no_change():
    before = [{"name": "Pier", "age": 1, "stats": {"ticks": 1, "faces": 6}}, "Crate"]
    after = ["Crate", {"stats": {"faces": 6, "ticks": 2}, "age": 2, "name": "Pier"}]
    assert seen(before, after, ignore=["age", "stats.ticks"]).verdict == "unchanged"
    assert seen(before, after, ignore=["age"]).names("changed") == ["Pier"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([0, 0], [0, 0, 0], (1, 0, 0)),
        ([0, 1, 2], [2], (0, 2, 0)),
        ([0, 1], [1, 0], NOTHING),
        ([0, 1], [0, 5], (0, 0, 1)),
        ([0, 1], [5], (0, 1, 1)),
    ],
)
def test_two_items_may_share_a_name(before, after, expected):
    crates = [[{"name": "Crate", "x": x} for x in places] for places in (before, after)]
    assert counts(seen(*crates)) == expected


def test_names_stop_at_100_each_and_counts_are_in_full():
    def many(prefix, count, x=0):
        return [{"name": f"{prefix}{number}", "x": x} for number in range(count)]

    evidence = seen(many("old", 101) + many("moved", 250), many("new", 2000) + many("moved", 250, x=1))
    assert counts(evidence) == (2000, 101, 250)
    assert [len(evidence.names(kind)) for kind in ("added", "removed", "changed")] == [100] * 3


def test_on_a_page_of_newest_jobs_only_new_items_count():
    before, after = ["a", {"name": "b", "done": 10}], [{"name": "b", "done": 90}]
    assert seen(before, after, only_added=True).verdict == "unchanged"
    assert counts(seen(before, [*after, "c"], only_added=True)) == (1, 0, 0)


def test_unchanged_needs_every_list_whole_twice_and_changed_needs_one():
    things, lamps = survey(), survey("lamps")
    plan, whole = SurveyPlan((things, lamps)), snapshot(0, [(things, reply(["Pier"])), (lamps, reply([]))])
    half = snapshot(1, [(things, reply(["Pier"])), (lamps, {})])
    assert compare(plan, whole, whole).verdict == "unchanged"
    assert compare(plan, whole, half).verdict == compare(plan, half, whole).verdict == "inconclusive"
    assert compare(plan, whole, snapshot(1, [(things, reply([]))])).verdict == "changed"
    assert compare(SurveyPlan(), whole, whole).verdict == "inconclusive"
    # The server has come back without the tool that lists lamps.
    assert compare(SurveyPlan((things,)), whole, half).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("balances", "verdict", "credits"),
    [
        ((100, 20), "changed", 80),
        ((0.3, 0.1), "changed", 0.2),
        ((100, 100), "unchanged", 0),
        ((100, 500), "unchanged", None),
        ((None, 20), "unchanged", None),
    ],
)
def test_credits_are_how_far_the_balance_fell(balances, verdict, credits):
    evidence = seen([], [], balances)
    assert (evidence.verdict, evidence.credits) == (verdict, credits)


def test_a_steady_balance_alone_proves_nothing():
    steady = snapshot(0, [], 100)
    assert compare(SurveyPlan(balance=BALANCE), steady, steady).verdict == "inconclusive"


def test_a_balance_is_a_finite_number():
    assert BALANCE.read(text({"account": {"left": 0}})) == 0
    assert BALANCE.read(text({"account": {"left": "12"}})) == 12
    for left in (None, True, "twelve", "NaN", [], float("nan"), float("inf"), 10**400):
        assert BALANCE.read(text({"account": {"left": left}})) is None


@pytest.mark.parametrize("kind", ["meshy", "tripo", "higgsfield"])
def test_a_balance_is_not_a_read_to_inspect_with(kind):
    connector = load_connector(kind)
    named = {read.tool for rule in connector.rules for read in rule.says.inspect_with}
    assert named and not named & {balance.look.tool for balance in connector.balances}


def test_a_survey_is_for_the_tools_or_operations_that_it_names():
    by_operation = survey(operations=["spawn_*"])
    assert survey().covers("edit", None, {}) and not survey().covers("order", None, {})
    assert by_operation.covers("edit", "spawn_actor", {})
    assert not by_operation.covers("edit", "save", {}) and not by_operation.covers("edit", None, {})


def summed(*evidence, connection="shop"):
    return summarise(Entry(connection, "changes", True, each) for each in evidence)


def test_overlapping_paid_calls_are_not_counted_twice():
    first = seen([], ["a", "b"], (100, 70), span=(0, 3))
    second = seen(["a"], ["a", "b", "c"], (80, 65), span=(1, 5))
    third = seen(["a", "b"], ["a", "b", "c"], (70, 65), span=(4, 6))
    after_a_top_up = seen([], ["a"], (500, 490), span=(7, 8))
    summary = summed(third, after_a_top_up, first, second, None)
    assert (summary.credits, summary.unpriced) == ({"shop": 45}, 1)
    assert summary.counts == {("items", "added"): 4}


@pytest.mark.parametrize(
    ("falls", "shares"),
    [
        ([(100, 75), (80, 75)], [20, 5]),
        ([(100, 70), (100, 70)], [15, 15]),
        ([(100, 90), (500, 480)], [10, 20]),
    ],
)
def test_the_shares_of_overlapping_calls_add_up_to_what_was_spent(falls, shares):
    def spent(*counted):
        entries = [
            Entry("shop", "changes", True, seen([], [], fall), n in counted) for n, fall in enumerate(falls)
        ]
        return summarise(entries).credits["shop"]

    assert [spent(0), spent(1), spent(0, 1)] == [*shares, sum(shares)]


def test_credits_are_summed_by_connection():
    spent = seen([], [], (100, 70))
    entries = [Entry(name, "changes", True, spent) for name in ("meshy", "tripo")]
    assert summarise(entries).credits == {"meshy": 30, "tripo": 30}


def test_the_summary_counts_past_the_names_that_are_kept():
    wiped = seen([f"Rock {number}" for number in range(250)], [])
    assert summed(wiped).counts == summed(wiped, wiped).counts == {("items", "removed"): 250}
