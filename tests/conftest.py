import pytest

from support.harness import Project
from support.postgres import postgres  # noqa: F401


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
