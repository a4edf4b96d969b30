"""Runs the source as it is now on Windows Python, under Wine."""

import re
import sys
from pathlib import Path

import pytest

from support.programs import installed
from support.wine import SECONDS, Wine

pytestmark = [
    pytest.mark.real,
    pytest.mark.timeout(SECONDS + 120),
    pytest.mark.skipif(sys.platform != "linux", reason="Wine runs on Linux"),
]

ROOT = Path(__file__).parents[2]
CONTRACTS = sorted(
    path.relative_to(ROOT).as_posix() for path in ROOT.glob("tests/promises/contracts/test_*.py")
)
WINDOWS_ONLY = [
    "tests/system/test_windows_launchers.py",
    "tests/system/test_windows_lifetimes.py",
    "tests/home/test_windows_state.py",
    "tests/history/test_windows_files.py",
]
# These take another path there.
OTHERS = [
    "tests/projects_page/test_projects_page.py",
    "tests/hook/test_hook_folders.py::test_a_command_that_plainly_writes_outside_is_denied",
    "tests/agents/test_reading.py::test_a_resource_too_large_for_a_client_is_saved_to_a_file",
]


@pytest.fixture
def windows_python(tmp_path):
    wine, python = Wine(tmp_path / "prefix"), installed("windows/python/python.exe")
    (scratch := tmp_path / "Élodie Martin").mkdir()
    wine.env |= {"PYTHONPYCACHEPREFIX": r"C:\bytecode", "PYTEST_DEBUG_TEMPROOT": f"Z:{scratch}"}
    yield lambda *words: wine.run(python, *words, cwd=ROOT)
    wine.end()


def test_the_demo(windows_python):
    said = windows_python("-m", "ecluse", "demo", "--auto")
    assert "each change reached the editor exactly once" in said
    assert "Traceback" not in said and "\ufffd" not in said


@pytest.mark.parametrize("file", CONTRACTS + WINDOWS_ONLY + OTHERS)
def test_a_suite(windows_python, file):
    plugins = ["-pno:cacheprovider", "-pno:hypothesispytest", "-pno:xdist"]
    said = windows_python("-m", "pytest", *plugins, "-m", "not real", "-q", "--tb=short", file)
    assert re.search(r"\b[1-9]\d* passed", said), said
