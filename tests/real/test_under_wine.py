"""Runs the source as it is now on Windows Python, under Wine."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.programs import installed, on_path

SECONDS = 600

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


@pytest.fixture
def windows_python(tmp_path):
    """Each test has a prefix of its own, and so a Wine server whose end takes nothing else with it."""
    wine, server, python = on_path("wine"), on_path("wineserver"), installed("windows/python/python.exe")
    model, prefix = installed("windows/prefix"), tmp_path / "prefix"
    shutil.copytree(model, prefix, symlinks=True, ignore=shutil.ignore_patterns("drive_c"))
    (prefix / "drive_c").symlink_to(model / "drive_c")
    (scratch := tmp_path / "Élodie Martin").mkdir()
    env = {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ} | {
        "LC_ALL": "C.UTF-8",
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe,winebus.sys,wineusb.sys=",
        "PYTHONPYCACHEPREFIX": r"C:\bytecode",
        "PYTEST_DEBUG_TEMPROOT": f"Z:{scratch}",
    }

    def run(*words):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run([wine, python, *words], cwd=ROOT, env=env, timeout=SECONDS, **options)
        said = done.stdout.decode(errors="replace")
        assert done.returncode == 0, said
        return said

    yield run
    subprocess.run([server, "--kill"], env=env, timeout=60)


def test_the_demo(windows_python):
    said = windows_python("-m", "ecluse", "demo", "--auto")
    assert "each change reached the editor exactly once" in said
    assert "Traceback" not in said and "\ufffd" not in said


@pytest.mark.parametrize("file", CONTRACTS + WINDOWS_ONLY)
def test_a_suite(windows_python, file):
    plugins = ["-pno:cacheprovider", "-pno:hypothesispytest", "-pno:xdist"]
    said = windows_python("-m", "pytest", *plugins, "-m", "not real", "-q", "--tb=short", file)
    assert re.search(r"\b[1-9]\d* passed", said), said
