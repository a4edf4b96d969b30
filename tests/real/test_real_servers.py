"""The published servers, through the gateway, against loopback mocks of what is behind them."""

import pytest

from support.harness import LOCKED, NOTE
from support.programs import installed
from support.services import HIGGSFIELD, TRIPO, Studio

pytestmark = pytest.mark.real

CUT_SHORT = b'HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n{"result": "ta'
CUT_UNSEEN = b'HTTP/1.0 200 OK\r\n\r\n{"result": "ta'


def test_meshy(project, api):
    def answer(request):
        if request.startswith("GET"):
            return {"balance": 120} if "/balance" in request else []
        return None if "lost lamp" in request else {"result": "task-1"}

    api.answer = answer
    server = installed("servers/meshy/node_modules/@meshy-ai/meshy-mcp-server/dist/index.js")
    env = {"MESHY_API_KEY": "msy_test", "MESHY_API_HOST": api.url}
    studio = Studio(project, "meshy", "node/bin/node", server, env=env)
    assert len(studio.tools) == 24 and not studio.unknown_tools()

    balance = studio.agent.call("meshy_check_balance")
    assert balance.state == "succeeded" and "120" in balance.text
    picture = studio.agent.call("meshy_text_to_image", prompt="a gull", ai_model="nano-banana")
    assert (picture.state, api.count("a gull")) == ("succeeded", 1)

    made = studio.approved(api, "a crate", "meshy_text_to_3d", prompt="a crate")
    assert (made.state, studio.card["paid"], api.count("a crate")) == ("succeeded", True, 1)

    lost = studio.approved(api, "lost lamp", "meshy_text_to_3d", prompt="lost lamp")
    assert lost.state == "unknown" and "meshy_list_tasks" in lost.text
    assert api.count("lost lamp") == 4  # the server's own tries, as the manual warns
    assert studio.agent.call("meshy_text_to_3d", prompt="lost lamp").verdict == LOCKED

    assert studio.agent.call("meshy_list_tasks", task_type="text-to-3d").state == "succeeded"
    studio.agent.call("gateway_record_inspection", call_id=lost.id, outcome="not_applied", note=NOTE)
    assert not studio.operator.locked()

    for cut in (CUT_SHORT, CUT_UNSEEN):
        api.answer = lambda request, cut=cut: cut
        lost = studio.approved(api, "a buoy", "meshy_text_to_3d", prompt="a buoy")
        assert (lost.state, studio.operator.locked()) == ("unknown", True)
        studio.operator("calls.inspect", id=lost.id, note=NOTE)


def test_tripo(project, api, addon):
    task = {"code": 0, "data": {"task_id": "task-1", "status": "running", "progress": 40}}
    api.answer = lambda request: None if "lost lamp" in request else task
    addon.answer = lambda request: None if "Buoy" in request else {"api_key": "tsk_test", "name": "Harbour"}
    env = {"TRIPO_DISABLE_GEO_DETECTION": "1"}
    studio = Studio(project, "tripo", "servers/tripo/bin/python", "-c", TRIPO, api.url, addon.port, env=env)
    assert len(studio.tools) == 15 and not studio.unknown_tools()

    status = studio.agent.call("tripo_get_task_status", task_id="task-1")
    assert status.state == "succeeded" and "40" in status.text

    create = "tripo_create_3d_model_from_text"
    made = studio.approved(api, "a crate", create, describe_the_look_of_object="a crate")
    assert (made.state, studio.card["paid"], api.count("a crate")) == ("succeeded", True, 1)

    lost = studio.approved(api, "lost lamp", create, describe_the_look_of_object="lost lamp")
    assert (lost.state, api.count("lost lamp"), studio.operator.locked()) == ("unknown", 1, True)
    assert "tripo_get_task_status" in lost.text
    studio.operator("calls.inspect", id=lost.id, note=NOTE)

    # The server reports this one as a success.
    edit = studio.approved(addon, "Buoy", "tripo_delete_object", name="Buoy")
    assert (edit.state, addon.count("Buoy"), studio.operator.locked()) == ("unknown", 1, True)
    assert "tripo_get_scene_info" in edit.text
    studio.operator("calls.inspect", id=edit.id, note=NOTE)

    addon.stop()
    closed = studio.approved(addon, "Crane", "tripo_delete_object", name="Crane")
    assert (closed.verdict, studio.operator.locked()) == (("failed", "not_sent"), False)
    assert "Blender is closed" in studio.operator.connection("tripo")["cause"]


def test_higgsfield(project, api):
    def answer(request):
        if "bad prompt" in request:
            return 422, {"detail": "Server disconnected"}
        return None if "lost" in request else {"request_id": "job-1", "jobs": [{"id": "job-0"}]}

    api.answer = answer
    env = {"HIGGSFIELD_API_KEY": "key", "HIGGSFIELD_SECRET": "secret", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    studio = Studio(
        project, "higgsfield", "servers/higgsfield/bin/python", "-c", HIGGSFIELD, api.url, env=env
    )
    assert len(studio.tools) == 22 and not studio.unknown_tools()

    jobs = studio.agent.call("higgsfield_list_jobs_tool")
    assert jobs.state == "succeeded" and "job-0" in jobs.text

    generate, model = "higgsfield_generate_image_tool", {"model_id": "alibaba/qwen-image-3/text-to-image"}
    made = studio.approved(api, "a crate", generate, prompt="a crate", **model)
    assert (made.state, studio.card["paid"], api.count("a crate")) == ("succeeded", True, 1)

    rejected = studio.approved(api, "bad prompt", generate, prompt="bad prompt", **model)
    assert (rejected.verdict, studio.operator.locked()) == (("failed", "tool_error"), False)

    lost = studio.approved(api, "lost lamp", generate, prompt="lost lamp", **model)
    assert (lost.state, api.count("lost lamp"), studio.operator.locked()) == ("unknown", 4, True)
    assert "higgsfield_list_jobs_tool" in lost.text
    studio.operator("calls.inspect", id=lost.id, note=NOTE)

    # The server reports this one as a success.
    batch = [{"kind": "image", "prompt": prompt, **model} for prompt in ("a gull", "lost buoy")]
    partly = studio.approved(api, "a gull", "higgsfield_generate_batch_tool", requests=batch)
    assert (partly.state, api.count("a gull"), studio.operator.locked()) == ("unknown", 1, True)


def test_tripo_sells_a_job_once_though_it_says_to_try_again(project, api, addon):
    jobs = []

    def answer(request):
        if "no credit" in request:
            return 403, {"code": 2010, "message": "You don't have enough credit to create this task"}
        if request.startswith("POST"):
            jobs.append(request)
            return {"code": 0, "data": {"task_id": "task-new"}}
        if "task-new" in request:
            return 404, {"code": 2001, "message": "Task not found", "suggestion": "Please try again"}
        return {"code": 0, "data": {"task_id": "task-old", "status": "running", "progress": 40}}

    api.answer, addon.answer = answer, lambda request: {"api_key": "tsk_test"}
    launch = ("servers/tripo/bin/python", "-c", TRIPO, api.url, addon.port)
    studio = Studio(project, "tripo", *launch, env={"TRIPO_DISABLE_GEO_DETECTION": "1"}, confirm=False)
    create = "tripo_create_3d_model_from_text"
    studio.fails_freely(create)
    studio.fails_freely(create, describe_the_look_of_object="no credit")
    assert api.count("no credit") == 2

    lost = studio.agent.call(create, describe_the_look_of_object="a lamp")
    assert lost.state == "unknown" and len(jobs) == 1
    assert studio.agent.call("tripo_get_task_status", task_id="task-old").state == "succeeded"
    finding = {"call_id": lost.id, "outcome": "not_applied", "note": NOTE}
    assert studio.agent.call("gateway_record_inspection", **finding).verdict[1] == "operator_required"
    assert studio.agent.call(create, describe_the_look_of_object="a lamp").verdict == LOCKED
    assert len(jobs) == 1


def test_higgsfield_sells_a_job_once_though_its_last_try_was_turned_away(project, api):
    jobs = []

    def answer(request):
        if "a lamp" not in request or "/estimate/" in request:
            return {"jobs": [{"id": "job-0"}], "credits": 100}
        if jobs:
            return 409, {"detail": "This request is being processed"}
        jobs.append(request)
        return None

    api.answer = answer
    env = {"HIGGSFIELD_API_KEY": "key", "HIGGSFIELD_SECRET": "secret", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    launch = ("servers/higgsfield/bin/python", "-c", HIGGSFIELD, api.url)
    studio = Studio(project, "higgsfield", *launch, env=env, confirm=False)
    lamp = {"model_id": "alibaba/qwen-image-3/text-to-image", "prompt": "a lamp"}
    studio.fails_freely("higgsfield_generate_image_tool", prompt="a lamp")
    studio.fails_freely("higgsfield_generate_video_tool", **lamp)
    studio.fails_freely("higgsfield_generate_image_tool", webhook_url="nowhere", **lamp)
    assert not jobs

    assert studio.agent.call("higgsfield_generate_image_tool", **lamp).state == "failed"
    assert studio.hold_of("higgsfield_generate_image_tool", **lamp)["hold"] == "duplicate"
    assert (len(jobs), api.count("a lamp")) == (1, 2)
