"""The projects that have a state on this machine."""

from contextlib import suppress
from pathlib import Path

from ..errors import EcluseError
from ..home.state import StateFolder, project_states
from .backups import read_traces
from .clients import CLIENTS
from .clients.client import Client
from .entries import gateway_options


def connected_to(state: StateFolder, client: Client) -> list[Path]:
    """The configs that the state's record says the client was connected to."""
    with suppress(EcluseError):
        steps = (step for trace in read_traces(state, client.name).values() for step in trace.steps)
        entries = (gateway_options(step.after) or {} for step in steps)
        return [Path(options["config"]) for options in entries if "config" in options]
    return []


def known_projects(home: Path) -> dict[Path, StateFolder]:
    """By their config file, which may be gone."""
    known: dict[Path, StateFolder] = {}
    for state in project_states(home):
        runtime = state.runtime()
        connected = (config for client in CLIENTS.values() for config in connected_to(state, client))
        for config in filter(None, (state.origin(), runtime and Path(runtime.config), *connected)):
            known.setdefault(config, state)
    return known
