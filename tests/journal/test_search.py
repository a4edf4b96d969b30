"""Search finds the same calls before and after they are indexed, on both engines."""

import json
import sqlite3
from contextlib import closing

import pytest

from support.harness import PATIENCE, SILENT, until

BEHIND = """SELECT (SELECT count(*) FROM search_backlog)
    + (SELECT count(*) FROM calls WHERE n > (SELECT indexed_to FROM search_progress))"""
LARGE = {"content": "plank " * 20_000 + "figurehead", "path": "Verse/Lighthouse.verse"}
CALLS = {
    "path": {"file": "C:\\Maps\\harbour\\quay.umap"},
    "quote": {"say": 'the "north pier" sign'},
    "accent": {"name": "Île aux Œufs", "street": "Straße"},
    "marks": {"share": "100%_done!", "script": "one\ntwo"},
    "japanese": {"name": "港の灯台"},
    "other": {"file": "tile", "share": "100 is done", "turned": "bcd abc"},
    "large": LARGE,
}
FINDS = {
    "C:\\Maps\\harbour": ["path"],
    "c:\\\\maps\\\\HARBOUR": ["path"],
    '"north pier"': ["quote"],
    '"say":"the': ["quote"],
    "île aux": ["accent"],
    "ile oeufs": ["accent"],
    "sign  north": ["quote"],
    "north quay": [],
    "I\u0302LE AUX œ": ["accent"],
    "STRASSE": ["accent"],
    "%_": ["marks"],
    "0%_done!": ["marks"],
    "one\ntwo": ["marks"],
    "灯台": ["japanese"],
    "verse/lighthouse": ["large"],
    "BOB": ["by bob"],
    "editor_look": ["by bob"],
    "abcd": [],
    "a\0b": [],
    "' OR 1=1 --": [],
    "tile OR quay": [],
}


@pytest.fixture(params=["sqlite", "postgresql"])
def machine(request):
    """A project whose `sql` reads its journal."""
    if request.param == "postgresql":
        studio = request.getfixturevalue("studio")
        project = studio.machine("north")
        project.sql = studio.query
        return project
    project = request.getfixturevalue("project")
    project.stub("editor")
    project.stub("shop", confirm=True)

    def sql(statement):
        with closing(sqlite3.connect(project.state.journal, isolation_level=None)) as db:
            return db.execute(statement).fetchall()

    project.sql = sql
    return project


def found(operator, text, **filters):
    return [call["id"] for call in operator("calls.list", search=text, **filters)["calls"]]


def wait_for_index(machine, operator):
    operator("status")
    until(lambda: machine.sql(BEHIND) == [(0,)], "the index")


def test_text_is_found_as_people_type_it_with_or_without_the_index(machine):
    operator, ada = machine.serve(), machine.agent()
    ids = {name: ada.call("editor_build", **arguments).id for name, arguments in CALLS.items()}
    ids["by bob"] = machine.agent("bob").call("editor_look").id
    newest_first = list(ids.values())[::-1]

    def check():
        for text, names in FINDS.items():
            assert found(operator, text) == [ids[name] for name in names], text
        assert found(operator, ids["quote"]) == [ids["quote"]]
        assert found(operator, "editor_", limit=3) == newest_first[:3]
        assert found(operator, "editor_", limit=3, before=newest_first[2]) == newest_first[3:6]
        assert found(operator, "editor_", agent="ada", state="succeeded") == newest_first[1:]

    wait_for_index(machine, operator)
    check()
    # As a journal is just after an upgrade. Nothing happens in the project, so it stays so.
    machine.sql("UPDATE search_progress SET version = version + 1, indexed_to = 0 RETURNING 1")
    machine.sql("DELETE FROM search_texts RETURNING 1")
    check()


def test_notes_are_found_though_they_came_after_the_call_was_indexed(machine):
    machine.config["agents"]["ada"]["wait_seconds"] = 0.01
    machine.config["connections"]["editor"]["tools"] = {"build": {"timeout_seconds": 0.1}}
    operator, ada = machine.serve(), machine.agent()
    held = ada.call("shop_build").id
    wait_for_index(machine, operator)
    operator("calls.close", id=held, note="Pas près du phare")
    lost = machine.agent("bob").call("editor_build", do=SILENT).id
    wait_for_index(machine, operator)
    operator("calls.inspect", id=lost, note="La jetée est là, près du quai")
    for _ in ("before", "after"):
        assert [found(operator, text) for text in ("phare pres", "jetee", "près")] == [
            [held],
            [lost],
            [lost, held],
        ]
        wait_for_index(machine, operator)


@pytest.mark.parametrize("machine", ["sqlite"], indirect=True)
def test_a_page_spans_indexed_calls_and_newer_ones_and_an_open_call_is_searched_whole(machine):
    machine.config["agents"]["ada"]["wait_seconds"] = 0.01
    operator, ada, bob = machine.serve(), machine.agent(), machine.agent("bob")
    held = ada.call("shop_build", **LARGE).id
    older = [bob.call("editor_look", what="figurehead").id for _ in range(3)]
    until(lambda: machine.sql("SELECT count(*) FROM search_texts") == [(3,)], "the index")
    newer = [bob.call("editor_look", what="figurehead").id for _ in range(210)]
    assert found(operator, "figurehead", limit=1000) == [held, *older, *newer][::-1]
    operator("calls.close", id=held)
    wait_for_index(machine, operator)
    assert found(operator, "Lighthouse.verse") == [held]


def test_what_trimming_drops_leaves_the_index_and_the_record_is_still_found(machine):
    machine.config["limits"] = {"payload_bytes": 400_000}
    operator, ada = machine.serve(), machine.agent()
    ids = [ada.call("editor_build", **each).id for each in ({"script": "zqx " * 1000}, LARGE, {"a": "zqy"})]
    wait_for_index(machine, operator)
    assert [found(operator, text) for text in ("zqx", "lighthouse", "zqy")] == [[id] for id in ids]
    for digit in "0123456789":
        ada.call("editor_paint", colours=digit * 60_000)
    until(lambda: operator("calls.get", id=ids[1])["payload_missing"], "the trimming")
    assert [found(operator, text) for text in ("zqx", "lighthouse", "zqy")] == [[], [], ids[2:]]
    wait_for_index(machine, operator)
    assert not machine.sql("SELECT n FROM search_texts WHERE text <> replace(text, 'zqx', '')")
    assert not machine.sql("SELECT n FROM search_texts WHERE text <> replace(text, 'lighthouse', '')")
    if "database" not in machine.config["project"]:
        assert not machine.sql("SELECT rowid FROM search_index WHERE search_index MATCH 'zqx'")
    assert found(operator, "editor_build") == ids[::-1]


def test_the_path_of_a_large_write_is_found_from_a_machine_that_lacks_its_file(studio):
    north, south = studio.machine("north"), studio.machine("south")
    south.sql = studio.query
    _, operator = studio.serve(north, south)
    id = north.agent().call("editor_build", **LARGE).id
    wait_for_index(south, operator)
    assert found(operator, "lighthouse") == [id]


def test_status_and_stop_are_answered_while_a_search_waits(studio):
    machine = studio.machine("north")
    token = machine.serve()("operators.add", name="Studio PC")["token"]
    operator = machine.operator(token=token)
    with studio.server.connect(studio.id) as db, db.transaction():
        db.execute("LOCK search_progress")
        search = {"jsonrpc": "2.0", "id": "search", "method": "calls.list", "params": {"search": "pier"}}
        operator.socket.send(json.dumps(search))
        assert operator("status")["locked"] is False
        assert operator("agents.stop") == {}
        assert operator("calls.list") == {"calls": []}
    while "method" in (reply := json.loads(operator.socket.recv(PATIENCE))):
        pass
    assert (reply["id"], reply["result"]) == ("search", {"calls": []})
