import os
import signal

import pytest

from support.backends import addon, api  # noqa: F401
from support.blender import _one_blender, blender  # noqa: F401
from support.commands import run  # noqa: F401
from support.harness import Project
from support.logins import hosted, state, vault  # noqa: F401
from support.postgres import postgres  # noqa: F401
from support.studio import _spare_server, fragile_studio, studio  # noqa: F401
from support.workshop import shop, stored_shop  # noqa: F401

# The tests read English unless they ask for French, on a French system too.
os.environ["LANGUAGE"] = "en"


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: only `start.py test --slow` runs it; `real` implies it")
    # Children inherit an ignored Ctrl-C, as in a background job, but not a handler that does nothing.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("real"):
            item.add_marker("slow")
    # The longest tests go first, so that no worker is left alone with them at the end.
    items.sort(key=lambda item: item.path.name not in ("test_installer.py", "test_under_wine.py"))


@pytest.fixture(autouse=True)
def _no_real_keyring(monkeypatch):
    monkeypatch.setenv("ECLUSE_KEYRING", "off")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.close()
