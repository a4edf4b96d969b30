"""Restore points of project files, going back to them, and asking only for what is risky."""

import os
import shutil
import subprocess
import sys

import pytest
from websockets.exceptions import ConnectionClosed

from ecluse.files.content import version_of
from support.harness import ECLUSE, LOCKED, NOTE, PATIENCE, OperatorError, tool, until
from support.history import index

FIRST = "\ufeff# Île\r\nSpeed := 1\r\n".encode("utf-16-le")
ASKS_FIRST = {"fs_write": {"confirm": True}}
# A gateway that dies, as if killed, just before or after one of its own functions.
DYING = """
import os, pkgutil, runpy, sys
when, owner, name = sys.argv[1:4]
del sys.argv[1:4]
owner = pkgutil.resolve_name(owner)
real = getattr(owner, name)
def die(*args, **_):
    if when == "after":
        real(*args)
    os._exit(9)
setattr(owner, name, die)
runpy.run_module("ecluse", run_name="__main__")
"""
# A gateway in which someone saves the file just after it was found untouched.
EDITED_MEANWHILE = """
import pathlib, runpy, sys
from ecluse.history.restoring import Restores
file, real = pathlib.Path(sys.argv.pop(1)), Restores._check_and_keep_files
def edit_then_keep(*args):
    file.write_bytes(b"a creator's own")
    return real(*args)
Restores._check_and_keep_files = edit_then_keep
runpy.run_module("ecluse", run_name="__main__")
"""
# A gateway whose last step before a change leaves never ends.
NEVER_READY = """
import anyio, runpy
from ecluse.gate.turns import Turn
Turn.until_quiet = lambda turn: anyio.sleep_forever()
runpy.run_module("ecluse", run_name="__main__")
"""
STORE, WRITES, PUTS = "ecluse.history.store:Store", "ecluse.files.write_tools", "ecluse.history.files"


def with_files(project, **settings):
    project.config["connections"]["files"] = {"kind": "files", **settings}
    verse = project.root / "game.verse"
    verse.write_bytes(FIRST)
    return verse


def write(agent, path, content):
    version = {"version": version_of(path.read_bytes())} if path.exists() else {}
    return agent.start("fs_write", path=path.name, content=content, **version)


def written(agent, path, content):
    answer = write(agent, path, content).result()
    assert answer.state == "succeeded", answer.text
    return answer.id


def verdict(call):
    return call["state"], call["reason"]


def kept(project):
    """The calls that have a point."""
    return {id for (id,) in index(project, "SELECT id FROM points WHERE NOT is_dropped AND rank <> 2")}


def serve_dying(project, *where):
    return project.serve([sys.executable, "-P", "-c", DYING, *where])


def test_a_restore_is_a_mutation_of_its_own_that_can_be_undone_and_its_agent_is_told(project):
    verse, fresh = with_files(project), project.root / "new.verse"
    operator, ada, bob = project.serve(), project.agent("ada"), project.agent("bob")
    bad, creation = written(ada, verse, "oops\n"), written(ada, fresh, "new\n")
    spoilt, before = verse.read_bytes(), operator("calls.get", id=bad)
    assert before["restorable"] and not any("restore" in name for name in ada.tools())
    assert ada.call("fs_restore", id=bad).verdict == ("refused", "no_access")
    assert ada.call("gateway_restore", id=bad).verdict == ("refused", "no_access")

    restore = operator("calls.restore", id=bad)
    assert verse.read_bytes() == FIRST and operator("calls.get", id=bad) == before | {
        "undone_by": restore["id"]
    }
    wanted = {"state": "succeeded", "effect": "mutating", "restores": bad, "agent": "ada", "restorable": True}
    assert restore.items() >= wanted.items() and operator("calls.list")["calls"][0]["id"] == restore["id"]
    assert "took files back" not in bob.call("fs_list").text
    assert f"back to just before call {bad}" in ada.call("gateway_status").text
    assert bad not in ada.call("fs_list").text

    operator("calls.restore", id=restore["id"])
    assert verse.read_bytes() == spoilt
    removal = operator("calls.restore", id=creation)
    assert not fresh.exists()

    operator = project.restart()
    told = project.agent("ada").call("fs_list").text
    assert "new.verse is removed" in told and restore["id"] in told and bad not in told
    operator("calls.restore", id=removal["id"])
    assert fresh.read_bytes().strip() == b"new"


def test_a_restore_that_would_drop_later_work_says_which_and_needs_force(project):
    verse = with_files(project)
    operator, ada = project.serve(), project.agent("ada")
    bad = written(ada, verse, "oops\n")
    written(ada, project.root / "other.verse", "unrelated\n")
    assert operator("calls.preview_restore", id=bad).items() >= {"later": [], "would_lose": []}.items()

    later = written(project.agent("bob"), verse, "better\n")
    verse.write_bytes(b"\xff a creator's own")
    assert later in " ".join(operator("calls.preview_restore", id=bad)["later"])
    refused = operator("calls.restore", id=bad)
    assert verdict(refused) == ("refused", "stale_version") and not refused["restorable"]
    assert later in refused["detail"] and verse.read_bytes() == b"\xff a creator's own"
    assert "files back" not in ada.call("fs_list").text

    forced = operator("calls.restore", id=bad, force=True)
    assert verse.read_bytes() == FIRST
    operator("calls.restore", id=forced["id"])
    assert verse.read_bytes() == b"\xff a creator's own"


def test_an_edit_saved_just_as_a_restore_begins_is_later_work_too(project):
    verse = with_files(project)
    operator = project.serve([sys.executable, "-P", "-c", EDITED_MEANWHILE, verse])
    bad = written(project.agent(), verse, "oops\n")
    assert verdict(operator("calls.restore", id=bad)) == ("refused", "stale_version")
    assert verse.read_bytes() == b"a creator's own" and kept(project) == {bad}


def test_a_restore_works_under_the_lock_with_agents_stopped_and_lifts_neither(project):
    verse = with_files(project)
    project.stub("editor")
    operator, ada = project.serve(), project.agent("ada")
    bad = written(ada, verse, "oops\n")
    lost = ada.call("editor_build", do={"die": True})
    operator("agents.stop")

    assert operator("calls.restore", id=bad)["state"] == "succeeded" and verse.read_bytes() == FIRST
    assert operator.locked() and operator.agent_state("ada") == "stopped"
    # Anything else has no way back, and its card says so.
    card = operator("calls.get", id=lost.id)
    assert not card["restorable"] and "cannot keep a restore point" in card["no_way_back"]
    with pytest.raises(OperatorError, match="no way back"):
        operator("calls.restore", id=lost.id, force=True)


@pytest.mark.parametrize("where", [("before", STORE, "pin"), ("after", STORE, "pin")], ids=str)
def test_a_kill_while_a_point_is_made_sends_nothing_and_offers_no_half_point(project, where):
    verse = with_files(project)
    serve_dying(project, *where)
    write(project.agent(), verse, "oops\n")
    assert project.process.wait(PATIENCE) == 9 and verse.read_bytes() == FIRST

    operator = project.serve()
    (waiting,) = operator.calls("queued")
    with pytest.raises(OperatorError, match="has not ended"):
        operator("calls.restore", id=waiting["id"], force=True)
    assert written(project.agent(), verse, "oops\n") == waiting["id"]
    assert kept(project) == {waiting["id"]}
    operator("calls.restore", id=waiting["id"])
    assert verse.read_bytes() == FIRST


@pytest.mark.parametrize(
    ("where", "ending"),
    [
        (("before", STORE, "pin"), ("failed", "not_sent")),
        (("before", PUTS, "put_back"), ("unknown", "gateway_stopped")),
        (("after", PUTS, "put_back"), ("unknown", "gateway_stopped")),
    ],
    ids=str,
)
def test_a_restore_that_a_kill_cuts_short_never_runs_again(project, where, ending):
    verse = with_files(project)
    project.serve()
    bad = written(project.agent(), verse, "oops\n")
    spoilt = verse.read_bytes()
    project.kill()
    with pytest.raises(ConnectionClosed):
        serve_dying(project, *where)("calls.restore", id=bad)
    assert project.process.wait(PATIENCE) == 9
    assert verse.read_bytes() == (FIRST if where[0] == "after" else spoilt)
    verse.write_bytes(b"a creator's own")

    operator, ada = project.serve(), project.agent()
    restore, is_unknown = operator("calls.list")["calls"][0], ending[0] == "unknown"
    assert (verdict(restore), restore["restorable"], operator.locked()) == (ending, is_unknown, is_unknown)
    next_write = write(ada, project.root / "other.verse", "more\n").result()
    assert next_write.verdict == (LOCKED if is_unknown else ("succeeded", None))
    assert ("tried to take files back" in next_write.text) == is_unknown
    assert verse.read_bytes() == b"a creator's own"
    if is_unknown:  # Its own point was whole before it left.
        operator("calls.restore", id=restore["id"], force=True)
        assert verse.read_bytes() == spoilt
        operator("calls.inspect", id=restore["id"], note=NOTE)
    operator("calls.restore", id=bad, force=True)
    assert verse.read_bytes() == FIRST


def test_a_call_closed_after_its_point_was_made_leaves_no_point(project):
    verse = with_files(project)
    operator = project.serve([sys.executable, "-P", "-c", NEVER_READY])
    write(project.agent(), verse, "oops\n")
    (waiting,) = operator.calls("queued")
    until(lambda: waiting["id"] in kept(project), "its point")
    assert verdict(operator("calls.close", id=waiting["id"])) == ("cancelled", "closed")
    until(lambda: not kept(project), "the point to go", 5)
    assert verse.read_bytes() == FIRST


def test_a_point_that_is_no_longer_whole_is_never_restored(project):
    verse = with_files(project)
    operator = project.serve()
    bad = written(project.agent(), verse, "oops\n")
    spoilt = verse.read_bytes()
    for damage in ("UPDATE small SET data = zeroblob(length(data))", "DELETE FROM small"):
        index(project, damage)
        refused = operator("calls.restore", id=bad, force=True)
        assert (
            verdict(refused) == ("refused", "no_restore_point") and "missing or damaged" in refused["detail"]
        )
    assert verse.read_bytes() == spoilt and not operator.locked()


def with_points_on_a_small_disk(project):
    """They go to a tmpfs that only the gateway can see, which has 64 KiB more than the store leaves free."""
    project.token("operator")
    (store := project.state.folder / "history").mkdir()
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount += [f'mount -t tmpfs -o size={2 * 1024**2 + 600}k ecluse "$0" && exec "$@"', store]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("this system lets no user mount a tmpfs")
    return project.serve([*mount, *ECLUSE])


def with_a_small_cap(project):
    project.config["limits"] = {"restore_bytes": 64 * 1024}
    return project.serve()


@pytest.mark.parametrize("start", [with_points_on_a_small_disk, with_a_small_cap])
def test_when_there_is_no_room_for_a_point(project, start):
    verse, large = with_files(project), "A long line of Verse\n" * 30_000
    operator, ada = start(project), project.agent()
    growth = written(ada, verse, large)
    grown = verse.read_bytes()

    # A restore still has room for its own point.
    restore = operator("calls.restore", id=growth)
    assert verdict(restore) == ("succeeded", None) and verse.read_bytes() == FIRST
    assert verdict(operator("calls.restore", id=restore["id"])) == ("succeeded", None)
    assert verse.read_bytes() == grown

    # A call that nobody was asked about goes on, and its card says so.
    verse.write_text(large + "By hand\n")
    card = operator("calls.get", id=written(ada, verse, large + "More\n"))
    assert not card["restorable"] and "no room" in card["no_way_back"]

    # One whose card promised a point is asked again, once.
    project.config["connections"]["files"]["tools"] = ASKS_FIRST
    project.save()
    operator("config.reload")
    request = write(ada, verse, "short\n")
    promised, before = operator.held(), verse.read_bytes()
    assert promised["restorable"]
    operator("calls.approve", id=promised["id"])
    again = operator.held()
    assert (again["id"], again["hold"], again["restorable"]) == (promised["id"], "no_restore_point", False)
    assert "no room" in again["no_way_back"] and verse.read_bytes() == before
    operator("calls.approve", id=again["id"], version=again["version"])
    assert request.result().state == "succeeded"


def noise():
    """5 kB, once it is compressed."""
    return os.urandom(5000).hex()


def test_past_the_cap_the_point_of_an_open_call_stays(project):
    verse = with_files(project)
    project.config["limits"] = {"restore_bytes": 25_000}
    verse.write_text(original := noise())
    serve_dying(project, "after", WRITES, "swap")
    write(project.agent(), verse, noise())
    project.process.wait(PATIENCE)
    operator = project.serve()
    lost = operator.calls("unknown")[0]["id"]
    until(lambda: operator("calls.get", id=lost)["evidence"], "the look after it")
    for _ in range(8):  # Each preview takes a look, which passes the cap.
        verse.write_text(noise())
        operator("checkpoints.preview", id=operator("calls.get", id=lost)["checkpoint"])
    until(lambda: index(project, "SELECT total(stored) < 25000 FROM blobs") == [(1,)], "the thinning")
    assert verdict(operator("calls.restore", id=lost, force=True)) == ("succeeded", None)
    assert verse.read_text() == original


def test_past_the_cap_the_newest_point_stays_after_a_restart_too(project):
    verse = with_files(project)
    project.config["limits"] = {"restore_bytes": 10_500}
    verse.write_text(original := noise())
    project.serve()
    last = written(project.agent(), verse, noise())
    project.kill()
    operator = project.serve()
    for _ in range(8):  # Each preview takes a look, which passes the cap.
        verse.write_text(noise())
        operator("checkpoints.preview", id=operator("calls.get", id=last)["checkpoint"])
    assert index(project, "SELECT count(*) FROM points WHERE is_dropped") == [(0,)]
    assert verdict(operator("calls.restore", id=last, force=True)) == ("succeeded", None)
    assert verse.read_text() == original


def test_a_point_is_kept_when_the_database_fails_as_older_ones_make_room(studio):
    north = studio.machine("north", restore_bytes=15_000)
    verse = with_files(north)
    verse.write_text(noise())
    operator, ada = north.serve(), north.agent()
    first = written(ada, verse, noise())
    with studio.server.connect(studio.id) as db:
        db.execute(
            "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'out'; END $$;"
            "CREATE TRIGGER fail BEFORE UPDATE ON calls FOR EACH ROW "
            "WHEN (OLD.restorable AND NOT NEW.restorable) EXECUTE FUNCTION fail()"
        )
        second = written(ada, verse, noise())
        until(lambda: "could not be tidied" in north.log.read_text(), "the thinning to fail")
        assert kept(north) == {first, second}
        assert all(operator("calls.get", id=id)["restorable"] for id in (first, second))
        db.execute("DROP TRIGGER fail ON calls")
    until(lambda: not operator("status")["project"]["journal_error"], "the journal")
    third = written(ada, verse, noise())
    until(lambda: kept(north) == {third}, "the thinning")
    with pytest.raises(OperatorError, match="made room"):
        operator("calls.restore", id=first, force=True)


def test_a_point_is_restored_on_the_machine_that_has_it(studio):
    north, south = studio.machine("north"), studio.machine("south")
    verse, other_verse = with_files(north), with_files(south)
    here, there = studio.serve(north, south)
    bad = written(north.agent(), verse, "oops\n")
    other_verse.write_bytes(spoilt := verse.read_bytes())
    for method in ("calls.preview_restore", "calls.restore"):
        with pytest.raises(OperatorError, match="is on north"):
            there(method, id=bad)

    restore = here("calls.restore", id=bad)
    assert (verse.read_bytes(), other_verse.read_bytes()) == (FIRST, spoilt)
    assert there("calls.get", id=restore["id"])["restores"] == bad


def test_confirm_risky_holds_what_is_paid_marked_or_without_a_way_back(project):
    verse = with_files(project, confirm_risky=True)
    (project.root / "rules.toml").write_text('[[tools]]\nnames = ["fetch"]\nmarks = ["network", "files"]\n')
    wipe = tool("wipe", annotations={"destructiveHint": True})
    tools = [tool("look", read_only=True), tool("build"), tool("buy"), tool("fetch"), tool("free"), wipe]
    rules = {"buy": {"paid": True}, "free": {"confirm": False}}
    project.stub("editor", tools, confirm_risky=True, rules="rules.toml")
    project.config["connections"]["editor"]["tools"] = rules
    operator, ada = project.serve(), project.agent()
    assert ada.call("editor_look").state == ada.call("editor_free").state == "succeeded"
    written(ada, verse, "never held\n")

    # An approval covers one call, so the second `build` is held too.
    cases = [
        ("build", []),
        ("build", []),
        ("buy", []),
        ("fetch", ["files", "network"]),
        ("wipe", ["deletes"]),
    ]
    for name, marks in cases:
        request, sent = ada.start(f"editor_{name}"), len(project.ran("editor", name))
        held = operator.held()
        assert (held["hold"], held["marks"], held["restorable"]) == ("risky", marks, False)
        assert operator("tools.classify", connection="editor", tool=name)["marks"] == marks
        operator("calls.approve", id=held["id"])
        assert request.result().state == "succeeded" and len(project.ran("editor", name)) == sent + 1

    for method, state in (("calls.close", "cancelled"), ("calls.refuse", "refused")):
        request = ada.start("editor_wipe")
        operator(method, id=operator.held()["id"], note="Garde le ponton")
        assert request.result().state == state and "Garde le ponton" in request.result().text
