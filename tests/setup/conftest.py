import pytest

from ecluse.setup import connect, init, trial
from support.connecting import with_project  # noqa: F401
from support.creator import creator, user_home  # noqa: F401


@pytest.fixture(autouse=True)
def no_real_server(monkeypatch):
    """Most entries here name public servers, such as `uvx mcp-for-blender`, which no test may start."""

    def all_work(config, vault, names, ask_project=False):
        return {name: trial.Trial(None, {}) for name in names}

    real = trial.try_connections
    for module in (connect, init):
        monkeypatch.setattr(module, "try_connections", all_work)
    return real


@pytest.fixture
def real_trials(no_real_server, monkeypatch):
    for module in (connect, init):
        monkeypatch.setattr(module, "try_connections", no_real_server)
