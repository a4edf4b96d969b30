"""The config that `ecluse serve` writes where there is none."""

import os
import re
from pathlib import Path

from .text import ConfigError

TEMPLATE = """\
# Écluse stands between your agents and the servers below.
# After a change, run `ecluse reload`. `ecluse init` can bring in the servers of your agent clients.

[project]
id = "{id}"
listen = "127.0.0.1:0"   # any free port; `ecluse status` tells which

# [connections.blender]
# kind = "blender"
# command = "uvx"
# args = ["mcp-for-blender"]
# confirm = true         # ask before each change

[profiles.builder]
connections = ["*"]

[agents.claude]
profile = "builder"
"""


def write_starter(path: Path) -> None:
    # Two folders with one name must not share a journal and a lock.
    name = re.sub(r"[^a-z0-9]+", "-", path.parent.name.lower()).strip("-")[:40] or "project"
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(TEMPLATE.format(id=f"{name}-{os.urandom(2).hex()}"))
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}.") from error
