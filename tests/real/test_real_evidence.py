"""Surveys of the published servers, against loopback mocks that keep a ledger of what really happened."""

import json
import sys
from types import SimpleNamespace

import pytest

from support.harness import NOTE, until
from support.programs import installed
from support.services import HIGGSFIELD, Studio

pytestmark = pytest.mark.real

# The server waits 14 s in all between its tries. This shortens the waits, and leaves the tries.
MESHY = """
const dist = require("node:url").pathToFileURL(process.argv[1]);
import(dist + "/constants.js").then((constants) => {
    constants.RETRY_DELAYS.fill(5);
    return import(dist + "/index.js");
});
"""
MAINTENANCE = b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<p>Back soon</p>"


def evidence(studio, call):
    def looked():
        found = studio.operator("calls.get", id=call.id)["evidence"]
        return found["verdict"] != "pending" and found

    return until(looked, "the second survey")


def deny(studio, call):
    """Why the agent may not record that nothing happened, if it may not."""
    finding = {"call_id": call.id, "outcome": "not_applied", "note": NOTE}
    return studio.agent.call("gateway_record_inspection", **finding).verdict[1]


class MeshyAccount:
    """`answers` has what the next creations get, each with whether it is billed."""

    def __init__(self):
        self.jobs, self.balance = [], 500
        self.answers, self.outage, self.then_outage = [], None, None

    def __call__(self, request):
        method, address, _ = request.split(" ", 2)
        path = address.partition("?")[0]
        if self.outage:
            return self.outage
        if path.endswith("/balance"):
            return {"balance": self.balance}
        if method == "GET":
            return [{"id": id, "status": "PENDING"} for at, id in reversed(self.jobs) if at == path][:10]
        billed, answer = self.answers.pop(0) if self.answers else (True, {"result": "task"})
        if billed:
            self.jobs.append((path, f"job-{len(self.jobs)}"))
            self.balance -= 20
        self.outage = self.then_outage
        return answer


@pytest.fixture
def meshy(project, api):
    api.answer = account = MeshyAccount()
    dist = installed("servers/meshy/node_modules/@meshy-ai/meshy-mcp-server/dist/index.js").parent
    env = {"MESHY_API_KEY": "msy_test", "MESHY_API_HOST": api.url}
    studio = Studio(project, "meshy", "node/bin/node", "-e", MESHY, dist, env=env, evidence=True)

    def generate(prompt):
        return studio.approved(api, prompt, "meshy_text_to_3d", prompt=prompt)

    return studio, account, generate


def test_four_billed_jobs_behind_one_lost_answer_cannot_be_denied(meshy, project):
    studio, account, generate = meshy
    account.answers = [(True, None)] * 4
    lost = generate("a lamp")
    assert (lost.state, studio.card["resends"]) == ("unknown", True)
    seen = evidence(studio, lost)
    assert (seen["verdict"], seen["counts"]["added"], seen["credits"]) == ("changed", 4, 80)
    assert sorted(seen["added"]) == [id for _, id in account.jobs]

    assert studio.agent.call("meshy_check_balance").state == "succeeded"
    assert studio.agent.call("meshy_list_tasks").state == "succeeded"
    assert studio.agent.call("meshy_list_tasks", task_type="remesh").state == "succeeded"
    assert deny(studio, lost) == "read_required"
    studio.agent.call("meshy_list_tasks", task_type="text-to-3d")
    assert deny(studio, lost) == "evidence_disagrees"
    assert studio.operator.locked()
    assert b"by itself" in project.command("doctor").stdout
    studio.operator("calls.inspect", id=lost.id, note=NOTE)

    account.answers = [(True, None), (False, (402, {"message": "No credits"}))]
    turned_away = generate("a buoy")
    assert (turned_away.state, evidence(studio, turned_away)["credits"]) == ("unknown", 20)
    studio.operator("calls.inspect", id=turned_away.id, note=NOTE)

    account.answers = [(False, (429, {}))] * 4
    unbilled = generate("a crane")
    assert (unbilled.state, evidence(studio, unbilled)["verdict"]) == ("unknown", "unchanged")
    studio.agent.call("meshy_list_tasks", task_type="text-to-3d")
    deny(studio, unbilled)
    assert not studio.operator.locked()


def test_meshy_sells_a_job_once_whatever_error_follows_it(meshy, project):
    studio, account, _ = meshy
    cancel = studio.hold_of("meshy_cancel_task", task_id="job-0")
    assert cancel["marks"] == ["deletes"] and "deletes the job for good" in cancel["why"]

    # Without surveys, only the error itself can tell that nothing was bought.
    studio.operator("connections.update", connection="meshy", confirm=False, evidence=False)
    studio.fails_freely("meshy_text_to_3d")
    studio.fails_freely("meshy_image_to_3d", file_path=str(project.root / "missing.png"))
    studio.fails_freely("meshy_remesh")
    studio.fails_freely("meshy_uv_unwrap")
    studio.fails_freely("meshy_creative_lab", product="figure", text="a gull")
    studio.operator("connections.update", connection="meshy", evidence=True)
    rejected = (False, (400, {"message": "Please try again"}))
    account.answers = [rejected] * 2
    studio.fails_freely("meshy_text_to_3d", prompt="a buoy")
    assert not account.jobs

    account.answers = [(True, None), rejected] * 2
    assert studio.agent.call("meshy_text_to_3d", prompt="a lamp").state == "failed"
    assert studio.hold_of("meshy_text_to_3d", prompt="a lamp")["hold"] == "duplicate"
    picture = {"prompt": "a gull", "ai_model": "nano-banana"}
    assert studio.agent.call("meshy_text_to_image", **picture).state == "failed"
    assert studio.agent.call("meshy_text_to_image", **picture).verdict == ("refused", "read_required")
    assert (len(account.jobs), account.balance) == (2, 460)


def test_an_outage_at_meshy_is_never_taken_for_no_change(meshy):
    studio, account, generate = meshy
    # The first comes on an account without a job, where an empty list looks right.
    for prompt, outage in (("a lamp", MAINTENANCE), ("a buoy", MAINTENANCE), ("a crane", (503, {}))):
        account.answers, account.then_outage = [(True, None)], outage
        lost = generate(prompt)
        assert lost.state == "unknown"
        assert studio.operator("calls.survey", id=lost.id)["evidence"]["verdict"] == "inconclusive"
        assert studio.agent.call("meshy_list_tasks").state == "succeeded"
        studio.agent.call("meshy_list_tasks", task_type="text-to-3d")
        assert deny(studio, lost) == ("read_required" if outage == (503, {}) else "operator_required")
        assert studio.operator.locked()

        account.outage = None
        seen = studio.operator("calls.survey", id=lost.id)["evidence"]
        assert (seen["verdict"], seen["counts"]["added"], seen["credits"]) == ("changed", 1, 20)
        studio.operator("calls.inspect", id=lost.id, note=NOTE)


def test_higgsfields_list_shows_a_job_and_never_its_absence(project, api):
    account = SimpleNamespace(jobs=[{"id": "job-0"}], credits=100)

    def answer(request):
        if "/agents/jobs" in request:
            return {"jobs": account.jobs}
        if "/billing/credits" in request:
            return {"credits": account.credits}
        if "/estimate/" in request:
            return {"credits": 8}
        if "a crate" in request:
            account.jobs, account.credits = [{"id": "job-1"}, *account.jobs], 92
            return {"request_id": "job-1"}
        return 400, {"detail": "Too many concurrent requests"}

    api.answer = answer
    env = {"HIGGSFIELD_API_KEY": "key", "HIGGSFIELD_SECRET": "secret", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    python = "servers/higgsfield/bin/python"
    studio = Studio(project, "higgsfield", python, "-c", HIGGSFIELD, api.url, env=env, evidence=True)
    generate, model = "higgsfield_generate_image_tool", "alibaba/qwen-image-3/text-to-image"

    seen = evidence(studio, studio.approved(api, "a crate", generate, prompt="a crate", model_id=model))
    assert (seen["added"], seen["credits"], studio.card["resends"]) == (["job-1"], 8, True)

    lost = studio.approved(api, "a lamp", generate, prompt="a lamp", model_id=model)
    assert (lost.state, evidence(studio, lost)["verdict"]) == ("unknown", "inconclusive")
    studio.agent.call("higgsfield_get_balance_tool")
    assert deny(studio, lost) == "read_required"
    studio.agent.call("higgsfield_list_jobs_tool")
    assert deny(studio, lost) == "operator_required"


def actor(label, x):
    return SimpleNamespace(
        get_actor_label=lambda: label,
        get_class=lambda: SimpleNamespace(get_name=lambda: "StaticMeshActor"),
        get_actor_location=lambda: SimpleNamespace(x=x, y=0, z=0),
        get_components_by_class=lambda kind: [],
        is_hidden=lambda: False,
        tags=[],
    )


def test_uefn_mcp_shows_actors_and_a_verse_diff(project, api, tmp_path, monkeypatch):
    """The mock runs the server's own scripts, on a list of actors and a real folder."""
    content = tmp_path / "Content"
    (content / "Python").mkdir(parents=True)
    monkeypatch.syspath_prepend(content / "Python")
    unreal = SimpleNamespace(SceneComponent=None)
    monkeypatch.setitem(sys.modules, "unreal", unreal)
    actors = [actor("Crate", x) for x in range(300)]

    def listener(request):
        code = json.loads(request.split(" ", 2)[2])["code"]
        names = {"unreal": unreal, "actors": actors, "actor": actor, "result": None}
        names["actor_sub"] = SimpleNamespace(get_all_level_actors=lambda: actors)
        try:
            exec(code, names)
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}
        return None if "# lost" in code else {"result": names["result"]}

    api.answer = listener
    env = {"UEFN_MCP_LISTENER_URL": api.url}
    studio = Studio(project, "uefn", "servers/uefn/bin/uefn-mcp", env=env, evidence=True)

    def write(text):
        arguments = {"relative_path": "Verse/île.verse", "content": text}
        done = studio.approved(api, "snapshot_root", "uefn_write_verse_file", **arguments)
        return studio.operator("calls.get", id=done.id)["preview"], evidence(studio, done)

    diff, seen = write("Speed := 1\n")
    assert diff.startswith("--- /dev/null\n") and seen["added"] == ["Verse/île.verse"]
    diff, seen = write("Speed := 2\n")
    assert diff.endswith("-Speed := 1\n+Speed := 2\n") and seen["changed"] == ["Verse/île.verse"]
    assert write("Speed := 2\n")[1]["verdict"] == "unchanged"
    assert not studio.card["resends"]

    lost = studio.approved(api, "# lost", "uefn_execute_python", code="del actors[-16:]  # lost")
    assert (lost.state, evidence(studio, lost)["removed"]) == ("unknown", ["Crate"] * 16)
    studio.agent.call("uefn_get_all_actors")
    assert deny(studio, lost) == "evidence_disagrees"
