"""Today's gateway starts on what the release stored, and carries on from there."""

import contextlib
import subprocess
import threading

import pytest
from released import scene
from released.upgraded import SCHEMA, restored

from support.harness import LOCKED, NOTE, PATIENCE, Agent, until
from support.workshop import Workshop

LEASE_SECONDS = 2
NOW = "extract(epoch FROM clock_timestamp())"
JOURNALS = ["format-1/sqlite", "format-1/postgresql", "format-2/sqlite", "format-2/postgresql"]


@pytest.fixture(params=JOURNALS)
def waiting(request):
    """Shut down with a held call and an approved one."""
    with restored(request, f"{request.param}-waiting") as project:
        scene.set_up(project)
        yield project


@pytest.fixture(params=JOURNALS)
def locked(request):
    """Killed with an unknown result and a running call."""
    with restored(request, f"{request.param}-locked") as project:
        scene.set_up(project)
        yield project


@pytest.fixture(params=JOURNALS[2:])
def shop(request):
    """Killed during a survey, with evidence, restore points and a restore."""
    with restored(request, f"{request.param}-surveyed") as project:
        folder = project.folder / "workshop"
        recorded = folder.rename(project.folder / "recorded")
        shop = Workshop(project)
        (recorded / "stock.json").replace(folder / "stock.json")
        scene.add_files(project)
        project.config["agents"]["eve"]["wait_seconds"] = PATIENCE / 2
        yield shop


@pytest.fixture(params=[1, 2])
def studio(request):
    with restored(request, f"format-{request.param}/postgresql-waiting") as project:
        scene.set_up(project)
        project.config["limits"] = {"lease_seconds": LEASE_SECONDS}
        project.save()
        project.sql(f"INSERT INTO machines (id, name, seen_at) VALUES ('0123456789abcdef', 'régie', {NOW})")
        yield project


def released_part(now, then):
    """`now` without the fields that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: released_part(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(released_part, now, then))
    return now


def assert_history_is_whole(project, operator, but):
    listed = operator("calls.list", include_cleared=True)["calls"]
    newest_first = sorted(project.told["calls"].values(), key=lambda call: -call["created_at"])
    assert [call["id"] for call in listed] == [call["id"] for call in newest_first]
    for name, then in project.told["calls"].items():
        if name != but:
            assert released_part(operator("calls.get", id=then["id"]), then) == then, name


def finish(project, call_id):
    eve = project.agent("eve")
    until(lambda: eve.call("gateway_wait", call_id=call_id).state == "succeeded", "the call")


def sent(project, connection):
    return [entry["arguments"]["what"] for entry in project.ran(connection)]


def test_old_calls_keep_their_sentences_decisions_and_payloads(waiting):
    calls = waiting.told["calls"]
    assert calls["inspected"]["why"] and calls["inspected"]["detail"]
    assert calls["large"]["arguments"] == scene.LARGE and list(waiting.home.glob("*/payloads/*"))
    assert_history_is_whole(waiting, waiting.serve(), but="approved")
    assert_history_is_whole(waiting, waiting.restart(), but="approved")


def test_stops_modes_plans_and_tokens_still_hold(waiting):
    operator, tokens = waiting.serve(), waiting.told["tokens"]
    assert not operator.locked() and operator.hello["seq"] >= waiting.told["seq"]
    for now, then in zip(operator.hello["agents"], waiting.told["agents"], strict=True):
        assert released_part(now, then) == then
    assert waiting.agent("bob").call("shop_look").verdict == ("refused", "agent_stopped")
    assert waiting.agent("cleo").call("shop_build").verdict == ("refused", "mode")
    assert Agent(waiting.runtime.mcp_url, tokens["ada"]).greet().call("shop_look").state == "succeeded"
    assert waiting.operator(token=tokens["operator"], after=waiting.told["seq"] - 1).hello["resumed"]
    assert waiting.operator(token=tokens["Maëlle"]).hello["operator"] == "Maëlle"


def test_a_held_call_can_still_be_allowed_and_is_sent_once(waiting):
    operator, held = waiting.serve(), waiting.ids["held"]
    operator.connection("editor")
    assert waiting.agent("eve").call("gateway_wait", call_id=held).state == "awaiting_approval"
    assert sent(waiting, "editor") == []
    operator("calls.approve", id=held)
    finish(waiting, held)
    waiting.restart()
    finish(waiting, held)
    assert sent(waiting, "editor") == ["jetée"]


@pytest.mark.parametrize("waiting", JOURNALS[2:], indirect=True)
def test_a_call_that_was_approved_and_not_sent_goes_once_its_agent_is_back(waiting):
    waiting.make_recent("approved")
    waiting.serve().connection("editor")
    assert sent(waiting, "editor") == []
    finish(waiting, waiting.ids["approved"])
    assert sent(waiting, "editor") == ["tower"]


@pytest.mark.parametrize("waiting", JOURNALS[:2], indirect=True)
def test_an_approval_that_names_no_server_is_asked_again(waiting):
    operator, approved = waiting.serve(), waiting.ids["approved"]
    operator.connection("editor")
    assert waiting.agent("eve").call("gateway_wait", call_id=approved).state == "awaiting_approval"
    call = operator("calls.get", id=approved)
    assert (call["state"], call["decision"], sent(waiting, "editor")) == ("awaiting_approval", None, [])
    operator("calls.approve", id=approved)
    finish(waiting, approved)
    assert sent(waiting, "editor") == ["tower"]


def test_a_repeat_gets_the_answer_that_was_never_delivered(waiting):
    waiting.make_recent("undelivered")
    waiting.config["agents"]["eve"]["wait_seconds"] = PATIENCE / 2
    waiting.save()
    waiting.serve().connection("shop")
    result = waiting.agent("eve").call("shop_build", **scene.UNDELIVERED)
    assert (result.id, result.state) == (waiting.ids["undelivered"], "succeeded")
    assert "The quay is built." in result.text and sent(waiting, "shop") == []


def test_a_paid_call_still_counts_against_the_budget(waiting):
    waiting.make_recent("paid")
    operator = waiting.serve()
    waiting.agent("ada").start("shop_buy", what="fountain")
    held = until(lambda: operator("calls.list", agent="ada", state="awaiting_approval")["calls"], "the hold")
    assert [call["hold"] for call in held] == ["budget"]
    assert not waiting.ran("shop", "buy")


def test_an_accepted_tool_stays_accepted_and_a_changed_one_stays_changed(waiting):
    operator = waiting.serve()
    assert operator.connection("editor")["changed_tools"] == ["peek"]
    for name, effect in (("look", "read"), ("peek", "mutating")):
        assert operator("tools.classify", connection="editor", tool=name)["effect"] == effect


def test_the_lock_holds_until_each_unknown_result_is_inspected(locked):
    operator = locked.serve()
    assert_history_is_whole(locked, operator, but="running")
    assert operator("calls.get", id=locked.ids["running"])["state"] == "unknown"
    ada = locked.agent("ada")
    assert ada.call("shop_build", what="buoy").verdict == LOCKED

    finding = {"call_id": locked.ids["unknown"], "outcome": "applied", "note": NOTE}
    assert ada.call("gateway_record_inspection", **finding).verdict == ("refused", "read_required")
    assert ada.call("shop_look").state == "succeeded"
    assert not ada.call("gateway_record_inspection", **finding).get("isError")
    assert operator.locked()
    operator("calls.inspect", id=locked.ids["running"], note=NOTE)
    assert ada.call("shop_build", what="buoy").state == "succeeded"
    assert (sent(locked, "shop"), sent(locked, "editor")) == (["buoy"], [])


def test_evidence_is_whole_and_a_paid_answer_is_still_owed(shop):
    project, (operator, _) = shop.project, shop.serve()
    calls = project.told["calls"]
    assert calls["wipe"]["evidence"]["counts"]["removed"] == 4 and calls["paid"]["evidence"]["credits"] == 20
    assert_history_is_whole(project, operator, but="pending")
    until(lambda: shop.evidence(project.ids["pending"])["verdict"] != "pending", "the survey that was cut")
    assert operator("calls.get", id=project.ids["pending"])["state"] == "succeeded"
    assert operator("activity.summary", since=0)["credits"] == project.told["summary"]["credits"]

    repeat = project.agent("eve").call("shop_order", until="latch", **scene.OWED)
    assert (repeat.id, repeat.state) == (project.ids["owed"], "succeeded")
    assert not {"edit", "order"} & set(shop.heard())


def test_files_come_back_from_released_points_and_a_released_restore_is_undone(shop):
    project, (operator, _) = shop.project, shop.serve()
    for name in ("edited", "created", "restore"):
        assert operator("calls.restore", id=project.ids[name])["state"] == "succeeded", name
    files = {path.name: path.read_bytes() for path in project.root.glob("*.verse")}
    assert files == {"quai.verse": scene.VERSE, "phare.verse": "\ufeffSpeed := 2\r\n".encode()}


@contextlib.contextmanager
def renewing_its_lease(studio):
    """As the released gateway does on the other machine."""
    done = threading.Event()

    def renew():
        while not done.wait(LEASE_SECONDS / 10):
            studio.sql(f"UPDATE machines SET seen_at = {NOW} WHERE name = 'régie'")

    thread = threading.Thread(target=renew)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def contents(studio):
    """Every column and row, but for the leases."""
    columns = studio.sql(
        f"SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = '{SCHEMA}'"
    )
    tables = {table for table, _ in columns} - {"machines"}
    return set(columns), {table: set(studio.sql(f"SELECT * FROM {table}")) for table in tables}


def test_a_studio_is_not_migrated_under_an_older_gateway(studio):
    before = contents(studio)
    with renewing_its_lease(studio):
        ended = studio.command("serve", stdin=subprocess.DEVNULL, timeout=10 * LEASE_SECONDS)
    said = ended.stderr.decode()
    assert ended.returncode == 1 and "régie" in said, said
    assert "atelier" not in said and "Traceback" not in said and "Unexpected" not in said, said
    assert contents(studio) == before and studio.journal_format() == studio.recorded_format

    # That gateway has now stopped, and its lease is about to run out.
    assert_history_is_whole(studio, studio.serve(), but="approved")
    assert studio.journal_format() > studio.recorded_format


def test_a_studio_is_migrated_only_once_the_last_lease_has_run_out(studio):
    [(renewed_at,)] = studio.sql(
        f"UPDATE machines SET seen_at = {NOW} WHERE name = 'régie' RETURNING seen_at"
    )
    studio.serve()
    assert studio.journal_format() > studio.recorded_format
    assert studio.sql(f"SELECT {NOW}")[0][0] >= renewed_at + LEASE_SECONDS
