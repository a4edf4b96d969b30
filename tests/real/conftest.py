from pathlib import Path

import pytest

from support.programs import installed


@pytest.fixture
def lab(project):
    """The table of a connection to lab.py."""
    python = str(installed("blender5/bin/python"))
    args = [str(Path(__file__).with_name("lab.py")), str(project.folder)]
    env = dict.fromkeys(("HOME", "TMPDIR"), str(project.folder))
    project.config["connections"]["blender"] = {
        "kind": "blender",
        "command": python,
        "args": args,
        "env": env,
    }
    return project.config["connections"]["blender"]
