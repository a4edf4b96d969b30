"""The config that `ecluse serve` writes where there is none."""

import os
import socket
from contextlib import suppress
from pathlib import Path

from ..core.message import Message
from ..errors import os_cause
from ..text.catalog import render
from ..text.words import system_language
from .errors import ConfigError
from .project_id import plain_name

FIRST_PORT = 7411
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
    """Not the port of an earlier project, which may run at the same time."""
    first = FIRST_PORT + PORTS_PER_PROJECT * (len(list(home.iterdir())) if home.is_dir() else 0)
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
