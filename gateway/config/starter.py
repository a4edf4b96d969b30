"""The config that `ecluse serve` writes where there is none."""

import os
import socket
import zlib
from contextlib import suppress
from pathlib import Path

from ..core.message import Message
from ..errors import os_cause
from ..text.catalog import render
from ..text.words import system_language
from .errors import ConfigError
from .project_id import plain_name

# Above those of editors' add-ons, and below those that the system hands out by itself.
FIRST_PORT, FIRST_PLACES = 12_000, 700
PORTS_PER_PROJECT = 10
TEMPLATE = """\
# {title}
# {advice}

[project]
id = "{id}"
listen = "127.0.0.1:{port}"
language = "{language}"

# [connections.blender]
# kind = "blender"
# command = "uvx"
# args = ["mcp-for-blender"]
# confirm = true         # {confirm}

[profiles.builder]
connections = ["*"]

[agents.claude]
profile = "builder"
"""


def free_port(home: Path) -> int:
    """Not that of an earlier project, and seldom another account's: either may run at the same time."""
    projects = len(list(home.iterdir())) if home.is_dir() else 0
    first = FIRST_PORT + PORTS_PER_PROJECT * (zlib.crc32(os.fsencode(home)) % FIRST_PLACES + projects)
    for port in range(first, first + PORTS_PER_PROJECT):
        with suppress(OSError, OverflowError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    return 0


def write_starter(path: Path, home: Path) -> None:
    # Two folders with one name must not share a journal and a lock.
    name = plain_name(path.parent.name) or "project"
    language = system_language()
    text = TEMPLATE.format(
        id=f"{name}-{os.urandom(2).hex()}",
        port=free_port(home),
        language=language,
        title=render(Message("config.starter_title"), language),
        advice=render(Message("config.starter_advice"), language),
        confirm=render(Message("config.starter_confirm"), language),
    )
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(Message("config.not_written", path=str(path), cause=os_cause(error))) from error
