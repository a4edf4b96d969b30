"""Races, held still."""

import sys

import pytest

from ecluse.protocol.wire import UNDELIVERED
from support.harness import until

# Runs the gateway so that its first answer is written in the very turn in which its socket closes.
AT_THE_WORST_MOMENT = """
import asyncio, pathlib, sys
from ecluse.agents import tool_calls
from ecluse.entry import main
from ecluse.protocol.web import hung_up
ready, real = pathlib.Path(sys.argv.pop(1)), tool_calls._deliver
async def deliver(project, exchange, *rest):
    if not ready.exists():
        ready.touch()
        while not hung_up(exchange._send):
            await asyncio.sleep(0)
    return await real(project, exchange, *rest)
tool_calls._deliver = deliver
main()
"""
# Runs it so that a queued call's start is committed only after a shutdown has begun.
SLOW_TO_START = """
import asyncio, pathlib, sys
from ecluse.entry import main
from ecluse.gate import transitions
from ecluse.gate.mutation import Mutation
ready, real = pathlib.Path(sys.argv.pop(1)), Mutation._write_or_hold_back
async def write(self, step, *rest):
    if step is transitions.start:
        ready.touch()
        while not self._memory.draining:
            await asyncio.sleep(0.01)
    return await real(self, step, *rest)
Mutation._write_or_hold_back = write
main()
"""
EVERY_CANCEL_IS_LATE = """
from ecluse.agents import endpoint
from ecluse.entry import main
endpoint.CROSSING_SECONDS = 0
main()
"""


@pytest.mark.parametrize("script", [{}, {"progress": [1, 0]}, {"image_bytes": 100_000}])
def test_an_answer_written_to_a_socket_that_has_just_closed_is_undelivered(project, script):
    ready = project.folder / "ready"
    project.stub("editor")
    project.serve([sys.executable, "-P", "-c", AT_THE_WORST_MOMENT, str(ready)])
    ada = project.agent()
    first = ada.start("editor_build", do=script)
    until(ready.exists, "the answer")
    first.hang_up()
    assert ada.call("editor_build", do=script).state == "succeeded"
    assert len(project.ran("editor")) == 1


def test_a_shutdown_waits_for_a_change_whose_start_is_being_committed(project):
    ready = project.folder / "ready"
    project.stub("editor", confirm=True)
    operator = project.serve([sys.executable, "-P", "-c", SLOW_TO_START, str(ready)])
    request = project.agent().start("editor_build", do={"progress": [1, 0.3]})
    operator("calls.approve", id=operator.held()["id"])
    until(ready.exists, "the commit")
    assert project.command("shutdown").returncode == 0
    assert request.result().state == "succeeded"
    assert not project.serve().locked()


@pytest.mark.parametrize("reason", [None, UNDELIVERED])
def test_a_cancel_long_after_the_answer_counts_only_if_the_bridge_could_not_deliver_it(project, reason):
    project.stub("editor")
    project.serve([sys.executable, "-P", "-c", EVERY_CANCEL_IS_LATE])
    ada = project.agent()
    first = ada.start("editor_build")
    first.result()
    ada.notify("notifications/cancelled", {"requestId": first.id, "reason": reason})
    assert ada.call("editor_build").state == "succeeded"
    assert len(project.ran("editor")) == (1 if reason else 2)
