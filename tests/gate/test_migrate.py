"""`ecluse migrate`."""

import itertools
import shutil
import sqlite3
from contextlib import closing

import pytest

from ecluse.core.rules import Grant, Rules
from ecluse.home.state import StateFolder
from ecluse.journal.engine import JournalError
from ecluse.journal.opening import machine_id, open_engines
from ecluse.journal.payloads import PayloadFiles
from ecluse.server import migrate
from support.harness import LOCKED, NOTE, SILENT, OperatorError, Project

pytestmark = pytest.mark.real


def on_sqlite(studio, name):
    machine = studio.machine(name, database="")
    return machine, machine.serve(), machine.agent()


def move(studio, machine):
    machine.config["project"]["database"] = studio.server.url
    machine.save()
    return machine.command("migrate", text=True)


def whole_history(operator):
    return [
        operator("calls.get", id=call["id"]) for call in operator("calls.list", include_cleared=True)["calls"]
    ]


def dump(machine):
    with closing(sqlite3.connect(machine.state.journal)) as db:
        return list(db.iterdump())


def test_a_project_moves_with_its_history_open_calls_stops_modes_and_operators(studio):
    north, operator, agent = on_sqlite(studio, "north")
    agent.call("editor_look", do={"text": "île 🌴 \0 100%?"})
    agent.call("editor_build", script="x" * 100_000, do={"image_bytes": 100_000})
    lost = agent.call("editor_build", do={"raw": '{"id": $ID, "jsonrpc": "2.0"}'})
    operator("calls.inspect", id=lost.id, note=NOTE)
    operator("calls.clear")
    agent.start("shop_build", what="pier")
    held = operator.held()
    agent.call("editor_look")
    operator("agents.stop", agent="bob")
    operator("agents.set_mode", agent="bob", mode="plan")
    token = operator("operators.add", name="lead")["token"]
    history, agents = whole_history(operator), operator("status")["agents"]

    assert "put a postgresql:// URL" in north.command("migrate", text=True).stderr
    assert "ecluse shutdown" in move(studio, north).stderr
    north.kill()
    assert b"ecluse migrate" in north.command("serve").stderr
    before = dump(north)
    assert "Calls: 5, open: 1" in move(studio, north).stdout
    assert "Nothing to move" in move(studio, north).stdout
    assert dump(north) == before

    operator = north.serve()
    assert operator.hello["project"]["engine"] == "postgresql"
    assert (whole_history(operator), operator("status")["agents"]) == (history, agents)
    request = north.agent().start("gateway_wait", call_id=held["id"])
    north.operator(token=token)("calls.approve", id=held["id"])
    assert request.result().state == "succeeded" and len(north.ran("shop")) == 1
    newest = north.agent().call("editor_look")
    assert operator("calls.list", limit=1)["calls"][0]["id"] == newest.id


def test_machines_bring_their_locks_into_a_project_that_is_in_use(studio):
    north = studio.machine("north")
    at_north, here = north.serve(), north.agent()
    kept = at_north("operators.add", name="lead")["token"]
    at_north("agents.set_mode", agent="bob", mode="ask")
    waiting = here.start("shop_build")
    at_north.held()

    south, at_south, agent = on_sqlite(studio, "south")
    for number in range(10):
        agent.call("editor_build", number=number)
    clashing = at_south("operators.add", name="Lead")["token"]
    at_south("agents.set_mode", agent="bob", mode="agent")
    unknown = agent.call("editor_build", do={"raw": '{"id": $ID, "jsonrpc": "2.0"}'})
    south.kill()
    west, _, agent = on_sqlite(studio, "west")
    agent.start("editor_build", do=SILENT)
    west.arrived("editor")
    west.kill()

    said = move(studio, south).stdout
    assert "locked" in said and "already has an operator Lead" in said
    at_north.event(lambda event: event.get("call", {}).get("id") == unknown.id)
    assert waiting.result().verdict == here.call("editor_build").verdict == LOCKED
    assert move(studio, west).returncode == 0
    crashed = at_north.event(lambda event: event.get("call", {}).get("reason") == "gateway_stopped")["call"]
    assert (crashed["machine"], crashed["state"]) == ("west", "unknown")
    assert len(at_north("calls.list")["calls"]) == 14
    assert north.agent("bob").call("editor_build").verdict == ("refused", "mode")
    assert north.operator(token=kept).hello["operator"] == "lead"
    with pytest.raises(OperatorError):
        north.operator(token=clashing)

    # Its SQLite seq was higher than the project's, and would have put the read "before" the result.
    south.serve()
    agent, finding = south.agent(), {"call_id": unknown.id, "outcome": "applied", "note": NOTE}
    assert agent.call("gateway_record_inspection", **finding)["isError"]
    agent.call("editor_look")
    assert not agent.call("gateway_record_inspection", **finding).get("isError")
    assert at_north.locked()
    at_north("calls.inspect", id=crashed["id"], note=NOTE)
    assert here.call("editor_build").state == "succeeded"


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """The state folder of a gateway killed with one call running and one held."""
    project = Project(tmp_path_factory.mktemp("crashed"))
    with closing(project):
        project.stub("editor")
        project.stub("shop", confirm=True)
        operator, agent = project.serve(), project.agent()
        for number in range(3):
            agent.call("editor_build", number=number)
        operator("agents.stop", agent="bob")
        operator("operators.add", name="lead")
        agent.start("shop_build")
        operator.held()
        agent.start("editor_build", do=SILENT)
        project.arrived("editor", 4)
    return project.state.folder


class Interrupted(Exception):
    pass


def run_migration(state, url, monkeypatch, stop_at=None):
    """Whether it got to its end. It is stopped just before or just after one of its writes."""
    steps = itertools.count()

    def interruptible(write):
        def step(*arguments):
            if next(steps) == stop_at:
                raise Interrupted
            write(*arguments)
            if next(steps) == stop_at:
                raise Interrupted

        return step

    from ecluse.journal.postgres import PostgresEngine  # Its driver is an extra.

    rules = Rules(machine_id(state), {"ada": Grant(frozenset({"editor", "shop"}), ("*",))})
    with monkeypatch.context() as patch:
        patch.setattr(migrate, "PAGE", 3)
        for owner, name in ((PostgresEngine, "commit"), (PostgresEngine, "insert"), (migrate, "remember")):
            patch.setattr(owner, name, interruptible(getattr(owner, name)))
        try:
            migrate.migrate(state, url, rules, PayloadFiles(state.subfolder("payloads"), 1 << 20), min)
        except Interrupted:
            return False
    return True


def test_a_migration_interrupted_at_any_write_ends_the_same(crashed, postgres, studio, tmp_path, monkeypatch):
    def outcome(state):
        tables = {
            "calls": "n, id, state, reason, arguments, unknown_seq",
            "project": "seq",
            "operators": "name, token_hash",
            **dict.fromkeys(("payloads", "agents", "events"), "*"),
        }
        with postgres.connect(state.project_id) as db:
            return {
                table: db.execute(f"SELECT {columns} FROM {table} ORDER BY 1").fetchall()
                for table, columns in tables.items()
            }

    def copy(name):
        state = StateFolder(tmp_path, f"{studio.id}-{name}")
        shutil.copytree(crashed, state.folder)
        return state

    def opens(state, database):
        try:
            return bool(open_engines(state, database))
        except JournalError:
            return False

    whole = copy("whole")
    assert run_migration(whole, postgres.url, monkeypatch)
    expected = outcome(whole)
    assert [row[2] for row in expected["calls"]] == ["succeeded"] * 3 + ["refused", "unknown"]
    for stop_at in itertools.count():
        state = copy(stop_at)
        if run_migration(state, postgres.url, monkeypatch, stop_at):
            break
        if opens(state, None):
            with postgres.connect(state.project_id) as db:
                made = db.execute("SELECT to_regclass('calls')").fetchone()[0]
            assert not made or not outcome(state)["calls"]
        if opens(state, postgres.url):
            assert outcome(state) == expected
        assert run_migration(state, postgres.url, monkeypatch)
        assert outcome(state) == expected
    assert stop_at > 20


def test_running_again_brings_back_no_revoked_operator_or_lifted_stop(crashed, studio, tmp_path, monkeypatch):
    state = StateFolder(tmp_path, studio.id)
    shutil.copytree(crashed, state.folder)
    assert not run_migration(state, studio.server.url, monkeypatch, stop_at=10)
    assert studio.query("DELETE FROM operators RETURNING name") == [("lead",)]
    assert studio.query("UPDATE agents SET stopped = FALSE WHERE stopped RETURNING name") == [("bob",)]
    assert run_migration(state, studio.server.url, monkeypatch)
    assert not studio.query("SELECT name FROM operators UNION SELECT name FROM agents WHERE stopped")


def test_a_lost_machine_file_does_not_hide_a_crash_on_sqlite(crashed, project):
    shutil.copytree(crashed, project.state.folder)
    (project.state.folder / "machine").unlink()
    assert project.serve().locked()
