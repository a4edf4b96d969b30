"""Starts some connections as the gateway does, in this process, to see whether they work."""

import logging
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import anyio

from ..config.connectors import load_connectors
from ..config.model import Config
from ..core.message import Message
from ..evidence.open_project import learn_open_project
from ..home.redaction import Scrubber
from ..home.state import StateFolder
from ..home.vault import Vault
from ..system.output import last_words
from ..system.tasks import Tasks
from ..text.catalog import render
from ..upstream.connection import Connection
from ..upstream.registry import Upstreams

# A first `npx` or `uvx` downloads its server.
TRIAL_SECONDS = 45


class Trial(NamedTuple):
    error: Message | None
    tools: dict[str, str]
    """The names that agents see, by the server's own."""
    open_project: str | None = None


def try_connections(
    config: Config, vault: Vault, names: Collection[str], ask_project: bool = False
) -> dict[str, Trial]:
    """No tool is called, but for the read that tells an editor's open project."""
    chosen = config.model_copy(update={"connections": {name: config.connections[name] for name in names}})
    logging.getLogger("ecluse").addHandler(logging.NullHandler())  # The caller says what went wrong.
    # A state of its own, so that nothing is pinned, and a running gateway's files are left alone.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return anyio.run(_try_all, chosen, StateFolder(Path(folder), "trial"), vault, ask_project)


async def _try_all(config: Config, state: StateFolder, vault: Vault, ask_project: bool) -> dict[str, Trial]:
    state.create()
    scrub = Scrubber(vault)
    scrub.learn(config)
    connectors, trials = load_connectors(config), {}

    async def try_one(connection: Connection) -> None:
        with anyio.move_on_after(TRIAL_SECONDS):
            await connection.settled()
            if ask_project and connection.state == "ready":
                await learn_open_project(connection)
        trials[connection.name] = _outcome(connection, scrub)

    async with anyio.create_task_group() as servers:
        # A fault leaves its connection starting or down, which is the trial's answer.
        upstreams = Upstreams(state, vault, scrub, Tasks(servers, lambda fault: None))
        upstreams.configure(config, connectors)
        async with anyio.create_task_group() as waits:
            for connection in upstreams.connections.values():
                waits.start_soon(try_one, connection)
        servers.cancel_scope.cancel()
    return trials


def _outcome(connection: Connection, scrub: Scrubber) -> Trial:
    if connection.state == "ready":
        tools = {name: tool.name for name, tool in connection.catalog.tools.items() if tool.listed}
        return Trial(None, tools, connection.open_project)
    error = connection.error or Message("setup.still_starting", seconds=TRIAL_SECONDS)
    said = scrub(last_words(connection.start_log))[:300]
    if said not in render(error):
        error = Message("setup.last_words", error=error, said=said)
    return Trial(error, {})
