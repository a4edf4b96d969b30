"""A repeat that comes just as another machine finds its call applied is not sent."""

import json
import sys
import time

import pytest

from support.harness import LOCKED, NOTE, SILENT, until

pytestmark = pytest.mark.real

FINDING = json.dumps({"by": "Maëlle", "role": "operator", "outcome": "applied", "note": NOTE, "at": 1})
# A gateway in which the finding comes after a repeat was looked at, and before it could be recorded.
SLOW_TO_RECORD = """
import anyio, pathlib, runpy, sys
from ecluse.gate.mutation import Mutation
flag, real = pathlib.Path(sys.argv.pop(1)), Mutation.run
async def run(self):
    while flag.exists():
        await anyio.sleep(0.01)
    await real(self)
Mutation.run = run
runpy.run_module("ecluse", run_name="__main__")
"""


def find_applied(studio, call_id):
    """As another machine would, while its announcement is still on its way."""
    with studio.server.connect(studio.id) as db, db.transaction():
        db.execute("UPDATE project SET seq = seq + 1")
        db.execute(
            "UPDATE calls SET state = 'unknown', inspection = %s, delivered = FALSE, in_doubt = TRUE, "
            # Losing the call and finding it applied are a step each.
            "version = version + CASE state WHEN 'running' THEN 2 ELSE 1 END WHERE id = %s",
            [FINDING, call_id],
        )
        db.execute("INSERT INTO events SELECT seq, 'call', %s, 'unknown' FROM project", [call_id])


def lose_a_call(north):
    north.agent().start("editor_build", do=SILENT)
    north.arrived("editor")
    north.kill()


@pytest.mark.parametrize("was_told", [False, True])
def test_a_repeat_hears_a_finding_that_was_only_just_made(studio, was_told):
    north = studio.machine("north")
    north.stub("editor", timeout_seconds=2)
    north.serve()
    lose_a_call(north)
    lost, ada = north.serve().calls("unknown")[0]["id"], north.agent()
    if was_told:
        assert ada.call("editor_build", do=SILENT).state == "unknown"
        until(lambda: studio.query("SELECT 1 FROM calls WHERE delivered"), "the delivery's record")
    find_applied(studio, lost)
    repeat = ada.call("editor_build", do=SILENT)
    assert len(north.ran("editor")) == 1 and "(applied)" in repeat.text


def test_a_repeat_that_came_under_the_lock_is_not_let_through_by_the_finding(studio, tmp_path):
    north, flag = studio.machine("north"), tmp_path / "slow"
    north.stub("editor", timeout_seconds=2)
    north.config["agents"]["ada"]["wait_seconds"] = 1
    north.serve()
    lose_a_call(north)
    operator, ada = north.serve([sys.executable, "-c", SLOW_TO_RECORD, str(flag)]), north.agent()
    lost = operator.calls("unknown")[0]["id"]
    assert ada.call("editor_build", do=SILENT).state == "unknown"
    flag.touch()
    repeat = ada.call("editor_build", do=SILENT)
    operator("calls.inspect", id=lost, note=NOTE, outcome="applied")
    flag.unlink()
    assert ada.call("gateway_wait", call_id=repeat.id).verdict == LOCKED
    assert "(applied)" in ada.call("editor_build", do=SILENT).text
    assert len(north.ran("editor")) == 1


@pytest.mark.parametrize("wait", [0, 3], ids=["at once", "once the gateway has caught up"])
def test_a_repeat_hears_a_finding_made_while_its_gateway_had_lost_the_database(studio, wait):
    relay = studio.relay()
    north = studio.machine("north", relay.url)
    north.stub("editor", timeout_seconds=2)
    north.serve()
    ada = north.agent()
    request = ada.start("editor_build", do=SILENT)
    north.arrived("editor")
    relay.refusing = True
    relay.cut()
    assert request.result().state == "unknown"
    find_applied(studio, studio.query("SELECT id FROM calls WHERE tool = 'editor_build'")[0][0])
    relay.refusing = False
    time.sleep(wait)
    repeat = ada.call("editor_build", do=SILENT)
    assert len(north.ran("editor")) == 1 and "(applied)" in repeat.text
