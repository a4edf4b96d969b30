"""A race that the storm found, held still."""

import sys

import pytest

from support.harness import until

# Runs the gateway so that its first answer is written in the very turn in which its socket closes.
AT_THE_WORST_MOMENT = """
import asyncio, pathlib, sys
from ecluse.agents import calling
from ecluse.entry import main
from ecluse.web import hung_up
ready, real = pathlib.Path(sys.argv.pop(1)), calling.deliver
async def deliver(project, exchange, live):
    if not ready.exists():
        ready.touch()
        while not hung_up(exchange._send):
            await asyncio.sleep(0)
    return await real(project, exchange, live)
calling.deliver = deliver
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
