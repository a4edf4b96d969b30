"""A fault in the background is never only logged."""

import anyio
import pytest

from ecluse.config.load import load_config
from ecluse.errors import EcluseError
from ecluse.home.redaction import Scrubber
from ecluse.home.vault import Vault
from ecluse.server.wiring import open_project
from support.harness import PATIENCE


async def fail():
    raise ZeroDivisionError("planted")


def in_a_task(project):
    project.tasks.spawn(fail)


def in_a_follower(project):
    project.gate._memory.on_event = [lambda event: 1 / 0]


@pytest.mark.anyio
@pytest.mark.parametrize("plant", [in_a_task, in_a_follower])
async def test_a_fault_stops_the_gateway_which_says_why_and_opens_again(project, plant):
    project.save()
    project.state.subfolder("payloads")
    vault = Vault(project.state)
    parts = load_config(project.path), project.state, vault, Scrubber(vault)
    with pytest.raises(EcluseError, match=r"stopped after a fault \(ZeroDivisionError"):
        async with open_project(*parts) as app:
            plant(opened := app.project)
            await opened.gate.stop(["ada"])
            with anyio.fail_after(PATIENCE):
                await opened.stopping.wait()
    async with open_project(*parts) as app:
        assert app.project.lookups.agent_state("ada").stopped
