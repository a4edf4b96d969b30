"""Following a job, on a service that the user's own rule file describes."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from ecluse.core.calls import Call
from ecluse.core.evidence import Evidence
from ecluse.core.jobs import Job
from ecluse.core.summary import entry_of, summarise
from ecluse.jobs import fetching, following
from ecluse.protocol.headers import asked_wait
from support.foundry import Foundry
from support.harness import OperatorError, until


def test_a_job_costs_its_price_until_the_service_says_and_its_reads_are_no_calls(project):
    foundry = Foundry(project).serve()
    bought = foundry.buy()
    job = foundry.job()
    assert (job["call"], job["prompt"], job["state"]) == (bought.id, "A crate", "running")
    assert (job["credits"], job["estimated"], job["files"], job["expires_at"]) == (10, True, [], None)
    assert foundry.operator("calls.get", id=bought.id)["jobs_headline"] == "1 job under way, about 10 credits"

    foundry.says(status="DONE", cost="7.5", until=4_000_000_000_000)
    job = foundry.job(once=lambda job: job["problem"])
    assert (job["state"], job["credits"], job["estimated"]) == ("succeeded", 7.5, False)
    assert job["expires_at"] == 4e9 and "no link" in job["problem"]
    assert foundry.operator("activity.summary", since=0)["credits"] == {"foundry": 7.5}
    assert [call["tool"] for call in foundry.operator("calls.list")["calls"]] == ["foundry_buy"]
    [checkpoint] = foundry.operator("checkpoints.list")["checkpoints"]
    assert (checkpoint["credits"], checkpoint["jobs"][0]["prompt"]) == ({"foundry": 7.5}, "A crate")
    assert "A crate" in project.agent().call("gateway_history").text
    assert "A crate" not in json.dumps(foundry.operator("diagnostic.export"))


def test_a_failure_is_refunded_and_told_once_to_its_own_agent_and_the_outcome_stays(project):
    foundry = Foundry(project).serve()
    bought = foundry.buy()
    foundry.says(status="broken", why="Too vague", cost=10)
    assert foundry.job(once=lambda job: job["state"] == "failed")["credits"] == 0
    assert foundry.operator("calls.get", id=bought.id)["state"] == "succeeded"
    assert foundry.operator("activity.summary", since=0)["credits"] == {"foundry": 0}
    told = [project.agent(name).call("foundry_look", do={}).text for name in ("bob", "ada", "ada")]
    assert ["has failed (Too vague). Its credits are refunded" in text for text in told] == [
        False,
        True,
        False,
    ]
    assert "1 job failed, refunded" in project.command("activity", text=True).stdout


def test_the_same_order_again_is_bought_again_however_its_first_job_moves(project):
    foundry = Foundry(project).serve()
    agent, order = project.agent(), {"size": "small", "do": {"text": '{"id": "j1"}'}}
    assert len({agent.call("foundry_buy", **order).id for _ in range(30)}) == 30
    foundry.job()
    assert len(foundry.operator("jobs.list")["jobs"]) == 1


@pytest.mark.parametrize(
    ("poll", "cause"),
    [
        ({"text": "<html>Maintenance</html>"}, "form"),
        ({"text": '{"status": "paused"}'}, "form"),
        ({"text": "Too busy", "is_error": True}, "Too busy"),
        ({"error": {"code": -32603, "message": "oops"}}, "form"),
        ({"die": True}, "no news"),
    ],
)
def test_an_answer_in_another_form_or_an_outage_leaves_it_as_it_was(project, poll, cause):
    foundry = Foundry(project, poll=poll).serve()
    foundry.buy()
    assert cause in foundry.problem()
    assert (foundry.job()["state"], foundry.job()["credits"]) == ("running", 10)
    assert len(project.ran("foundry", "buy")) == 1 and not foundry.operator.locked()


def test_a_job_is_lost_only_once_the_service_has_said_so_again_and_again(project):
    foundry = Foundry(project, poll={"text": "no such job", "is_error": True}).serve()
    foundry.buy()
    assert foundry.job(once=lambda job: job["state"] == "lost")["credits"] == 10
    assert len(foundry.polls()) == following.MISSES_UNTIL_LOST


def test_it_goes_on_after_a_kill_even_one_just_after_the_answer(project):
    foundry = Foundry(project).serve()
    foundry.buy()
    project.kill()
    with closing(sqlite3.connect(project.state.folder / "journal.sqlite3")) as db, db:
        db.execute("UPDATE calls SET jobs = NULL")
    foundry.says(status="done")
    foundry.serve().job(once=lambda job: job["state"] == "succeeded")


def test_without_evidence_or_a_read_nothing_is_asked(project):
    foundry = Foundry(project, tools={"status": {"effect": "mutating"}}).serve()
    foundry.buy()
    assert "status" in foundry.problem()
    foundry.operator("connections.update", connection="foundry", evidence=False)
    assert foundry.order("j2").result().state == "succeeded"
    assert len(foundry.operator("jobs.list")["jobs"]) == 1 and not foundry.polls()


def test_a_poll_gives_its_turn_to_an_agents_call(project):
    foundry = Foundry(project, poll={"silent": True}, max_concurrent=1).serve()
    foundry.buy()
    until(foundry.polls, "a poll that is never answered")
    assert project.agent().call("foundry_look", do={"text": "a quay"}).text == "a quay"


@pytest.mark.parametrize(
    "poll",
    [{"status": 429, "headers": {"Retry-After": "600"}}, {"text": "Retry after 600 s", "is_error": True}],
)
def test_retry_after_silences_every_job_of_the_service(project, poll):
    foundry = Foundry(project, poll=poll, over_http=True).serve()
    foundry.buy("j1")
    foundry.buy("j2")
    foundry.problem("j1")
    time.sleep(2.5 * following.SPACING_SECONDS)  # Nothing can be waited for: it must not come.
    assert len(foundry.polls()) == 1


def test_retry_after_may_be_a_date():
    date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 600))
    assert 590 < asked_wait({"retry-after": date}) <= 600
    assert asked_wait({"retry-after": "soon"}) == asked_wait({}) == 0


def test_many_jobs_are_asked_about_once_a_second_and_listed_by_pages(project):
    foundry, began = Foundry(project).serve(), time.monotonic()
    ids = [f"j_{number}%" for number in range(12)]
    for id in ids:
        foundry.buy(id)
    until(lambda: len(foundry.polls()) >= 3, "some polls")
    assert len(foundry.polls()) <= time.monotonic() - began

    def listed(**asked):
        return [job["id"] for job in foundry.operator("jobs.list", **asked)["jobs"]]

    assert listed(limit=5) + listed(before=ids[7]) == ids[::-1]
    assert listed(state="failed") == listed(connection="other") == []
    with pytest.raises(OperatorError, match="No job"):
        listed(before="j_%")


def test_where_calls_overlap_each_credit_counts_once():
    def call(id, balances, jobs):
        seen = Evidence("changed", 0, 10, balances=balances, shared=True)
        fields = dict.fromkeys(Call._fields[:9], "shop") | {"id": id, "created_at": 0}
        return Call(**fields, paid=True, state="succeeded", evidence=seen, jobs=jobs)

    followed, plain = call("a", (100, 80), (Job("j", credits=0),)), call("b", (100, 75), None)
    assert summarise(entry_of(each, True) for each in (followed, plain)).credits == {"shop": 5}


def test_a_job_that_expired_unseen_is_lost_with_an_alert_and_not_refunded(project):
    foundry = Foundry(project).serve()
    bought = foundry.buy()
    foundry.says(status="too old", cost=8)
    assert foundry.job(once=lambda job: job["state"] == "lost")["credits"] == 8
    assert foundry.operator("calls.get", id=bought.id)["alert"]


def test_a_success_without_a_link_raises_an_alert_and_is_kept_once_the_link_comes(project, api):
    foundry = Foundry(project, api).serve()
    foundry.buy()
    foundry.says(status="done")
    foundry.job(once=lambda job: job["is_at_risk"])
    foundry.finishes()
    assert not foundry.job(once=lambda job: job["files"])["is_at_risk"]


def test_a_job_without_news_by_its_expiry_raises_an_alert_until_news_comes(project):
    foundry = Foundry(project).serve()
    bought = foundry.buy()
    foundry.says(status="busy", until=time.time() + 1)
    foundry.job(once=lambda job: job["expires_at"])
    foundry.says(error="log in again")
    assert foundry.job(once=lambda job: job["is_at_risk"])["state"] == "running"
    assert foundry.operator("calls.get", id=bought.id)["alert"]
    foundry.says(status="busy")
    foundry.job(once=lambda job: not job["is_at_risk"])


def test_a_key_is_masked_before_its_text_is_cut(project):
    key = "Zq81hT7vLm20pXc94KdR55nBw3Ys6EaU"
    foundry = Foundry(project, env={"FOUNDRY_API_KEY": key}).serve()
    foundry.buy(prompt=f"{'x' * 580} {key}")
    foundry.says(status="broken", why=f"{'x' * 180} {key}")
    job = foundry.job(once=lambda job: job["state"] == "failed")
    assert key[:10] not in job["reason"] + job["prompt"]


@pytest.mark.anyio
async def test_a_proxy_that_cannot_be_used_is_a_cause_like_any_other(api, tmp_path, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{api.port}")
    monkeypatch.setattr(fetching, "is_loopback", lambda host: False)
    with pytest.raises(fetching.NotKept):
        await fetching.download(
            f"https://127.0.0.1:{api.port}/a.glb", ["127.0.0.1"], tmp_path / "draft", print
        )
