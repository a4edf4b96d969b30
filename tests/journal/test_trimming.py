"""Every payload counts against `payload_bytes`, and records stay."""

import sqlite3
from contextlib import closing

import pytest

from support.harness import until

ANSWER = {"image_bytes": 50_000}


@pytest.mark.parametrize("engine", ["sqlite", pytest.param("postgresql", marks=pytest.mark.real)])
def test_the_oldest_payloads_go_but_not_an_open_calls(project, request, engine):
    if engine == "postgresql":
        project.config["project"] |= {"database": request.getfixturevalue("postgres").url, "id": "trimmed"}
    project.stub("editor")
    project.stub("shop", confirm=True)
    project.stub("account")
    project.config["connections"]["account"]["tools"] = {"build": {"paid": True}}
    project.config["limits"] = {"payload_bytes": 300_000}
    operator, ada = project.serve(), project.agent()
    ada.start("shop_build", text="h" * 20_000)
    held, bought = operator.held(), ada.call("account_build", do={"text": "job-1"})
    small, wordy = ada.call("editor_build", do=ANSWER), ada.call("editor_look", text="w" * 20_000)
    refused = ada.call("no_such_tool", text="r" * 20_000)
    newest = [ada.call("editor_look", do=ANSWER) for _ in range(10)][-1]
    until(lambda: operator("calls.get", id=wordy.id)["payload_missing"], "the reads to go first")
    assert operator("calls.get", id=small.id)["result"]["content"] == small["content"]
    assert operator("calls.get", id=newest.id)["result"]["content"] == newest["content"]
    newest = [ada.call("editor_build", do=ANSWER) for _ in range(8)][-1]
    until(lambda: operator("calls.get", id=refused.id)["payload_missing"], "the trimming")
    assert "job-1" in str(operator("calls.get", id=bought.id)["result"])
    kept = operator("calls.get", id=small.id)
    assert (kept["result"], kept["payload_missing"], kept["arguments"]) == (None, True, {"do": ANSWER})
    assert operator("calls.get", id=wordy.id)["arguments_omitted"]
    assert operator("calls.get", id=held["id"])["arguments"] == held["arguments"]
    assert operator("calls.get", id=newest.id)["result"]["content"] == newest["content"]
    assert len(operator("calls.list")["calls"]) == 23


def test_a_lowered_cap_gives_the_space_back(project):
    project.stub("editor")
    project.serve()
    ada = project.agent()
    for _ in range(150):
        ada.call("editor_look", do=ANSWER)
    project.command("shutdown")
    assert project.state.journal.stat().st_size > 7_000_000
    project.config["limits"] = {"payload_bytes": 200_000}
    project.save()
    project.restart()
    with closing(sqlite3.connect(project.state.journal)) as db:
        counted = "SELECT payload_bytes, (SELECT sum(size) FROM payloads) FROM project"
        until(lambda: db.execute(counted).fetchone()[0] <= 200_000, "the trimming")
        assert len(set(db.execute(counted).fetchone())) == 1
    assert len(project.restart()("calls.list", limit=1000)["calls"]) == 150
    assert project.state.journal.stat().st_size < 1_000_000
