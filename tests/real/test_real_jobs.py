"""Paid jobs on the real servers of Meshy, Tripo and Higgsfield. The summary must equal the
account's ledger.
"""

import pytest

from ecluse.jobs.following import ANSWER_SECONDS
from support.accounts import MODEL, PICTURE, Higgsfield, Meshy, Tripo
from support.harness import NOTE, until

pytestmark = pytest.mark.real


@pytest.fixture(params=[Meshy, Tripo, Higgsfield], ids=lambda account: account.kind)
def account(request, api):
    return request.param(api)


def jobs_once(operator, holds):
    def look():
        jobs = operator("jobs.list")["jobs"]
        return jobs and all(map(holds, jobs)) and jobs

    # In an outage, Meshy's server tries again for longer than the gateway waits for its answer.
    return until(look, "the jobs", ANSWER_SECONDS + 45)


def assert_balanced(operator, account):
    summary = operator("activity.summary", since=0)
    assert (summary["credits"], summary["unpriced"]) == ({account.kind: account.spent}, 0)


def test_a_success_is_kept_and_saved_and_a_failure_is_refunded(project, account, addon):
    studio = account.studio(project, addon, confirm=True)
    operator, agent = studio.operator, studio.agent
    request = agent.start(account.tool, **account.order("A wooden crate"))
    card = operator("calls.get", id=operator.held()["id"])
    assert card["price"] == {"least": account.price, "most": account.price} and not account.spent
    assert (card["balance"], card["spent_today"]) == (None if account.kind == "tripo" else 1000, 0)
    operator("calls.approve", id=card["id"])
    assert request.result().state == "succeeded"
    operator("connections.update", connection=account.kind, confirm=False)
    doomed = agent.call(account.tool, **account.order("Something"))
    assert len(jobs_once(operator, lambda job: job["state"] == "running")) >= 1

    account.end("succeeded", "job-1")
    account.end("failed", "job-2")
    files = {PICTURE} if account.kind == "higgsfield" else {MODEL, PICTURE}
    until(lambda: len(operator("jobs.list")["jobs"]) == 2, "both jobs")
    failed, kept = jobs_once(
        operator, lambda job: job["state"] == "failed" or len(job["files"]) == len(files)
    )
    assert (failed["call"], failed["credits"], failed["estimated"]) == (doomed.id, 0, False)
    assert (kept["state"], kept["prompt"], kept["credits"]) == ("succeeded", "A wooden crate", account.price)
    assert (kept["estimated"], bool(kept["expires_at"])) == (account.kind != "meshy", account.kind == "meshy")
    assert_balanced(operator, account)
    row = operator("calls.get", id=doomed.id)
    assert (row["state"], row["jobs_headline"]) == ("succeeded", "1 job failed, refunded")
    assert "job-2 of your call" in agent.call("gateway_status").text

    paths = operator("jobs.save", id=kept["id"])["paths"]
    assert {(project.root / path).read_bytes() for path in paths} == files
    assert all(path.startswith("Models/a-wooden-crate-") for path in paths)
    assert len(operator("calls.list")["calls"]) == 2 and len(account.jobs) == 3


@pytest.mark.parametrize("account", [Meshy, Higgsfield], indirect=True)
def test_four_jobs_behind_one_lost_answer_are_each_followed_and_the_lock_stays(project, account, addon):
    studio = account.studio(project, addon)
    lost = studio.agent.call(account.tool, **account.order("a lost lamp"))
    assert lost.state == "unknown"
    assert len(jobs_once(studio.operator, lambda job: job["call"] == lost.id)) == 4
    assert_balanced(studio.operator, account)
    account.end("failed", "job-3")
    account.end("succeeded")
    jobs_once(studio.operator, lambda job: job["state"] == "failed" or job["files"])
    assert account.spent == 3 * account.price and studio.operator.locked()
    assert_balanced(studio.operator, account)
    studio.operator("calls.inspect", id=lost.id, note=NOTE, outcome="applied")
    assert_balanced(studio.operator, account)


def test_a_restart_and_an_outage_lose_no_job_and_only_a_job_that_is_gone_is_lost(project, account, addon):
    studio = account.studio(project, addon)
    assert studio.agent.call(account.tool, **account.order("a crane")).state == "succeeded"
    project.kill()
    operator = project.serve()
    operator.connection(account.kind)
    account.is_down = True
    asked = len(account.api.received)
    [job] = jobs_once(operator, lambda job: job["problem"] and len(account.api.received) > asked)
    assert job["state"] == "running"
    assert_balanced(operator, account)
    account.is_down = False
    account.end("succeeded")
    jobs_once(operator, lambda job: job["files"] and not job["problem"])
    assert_balanced(operator, account)

    project.agent().call(account.tool, **account.order("a buoy"))
    del account.jobs["job-2"]
    until(lambda: operator("jobs.list", state="lost")["jobs"], "the lost job", 60)
