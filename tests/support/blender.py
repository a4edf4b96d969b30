"""A real Blender, behind mcp-for-blender."""

import pytest

from benchmark.real_blender import Blender
from support.programs import installed, on_path


@pytest.fixture(scope="session")
def _one_blender(tmp_path_factory):
    on_path("Xvfb")
    on_path("blender")
    with Blender(tmp_path_factory.mktemp("blender"), installed("servers/blender")) as blender:
        yield blender


@pytest.fixture
def blender(_one_blender):
    """A running Blender, with its default scene, never saved. Tests share the process."""
    _one_blender.start()
    _one_blender.reset()
    return _one_blender
