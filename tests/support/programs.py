"""Real third-party programs, which the scripts in .ci/install put on the machine."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("ECLUSE_TEST_TOOLS") or Path.home() / ".cache" / "ecluse-tests")


def missing(what):
    """Skip on a user's machine; in CI a missing program is a failure."""
    message = f"{what} is not installed (.ci/run installs it)"
    if os.environ.get("CI"):
        pytest.fail(message)
    pytest.skip(message)


def installed(relative):
    """A file or folder under the tools folder."""
    return TOOLS / relative if (TOOLS / relative).exists() else missing(relative)


def on_path(command):
    return shutil.which(command) or missing(command)
