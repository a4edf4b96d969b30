"""Which connection is which, whatever it is called today. Repeats, pins and budgets follow its id."""

import hashlib
import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..config.model import Connection
from ..core.message import Message
from ..errors import os_cause
from ..protocol import wire
from ..system.files import write_private
from ..text.printing import log_line

log = logging.getLogger(__name__)


class _Known(NamedTuple):
    name: str
    server: str


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


class Identities:
    """An id is the connection's first name. It survives a new name, or a new server, but not both at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[str, _Known] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            self._known = {id: _Known(*known) for id, known in json.loads(path.read_bytes()).items()}

    def assign(self, connections: Mapping[str, Connection]) -> dict[str, str]:
        """Each connection's id, by its name."""
        present = [
            _Known(name, digest([each.url, each.command, each.args, each.cwd]))
            for name, each in connections.items()
        ]
        ids: dict[str, str] = {}
        for fields in (("name", "server"), ("server",), ("name",)):
            for connection in present:
                if connection.name not in ids and (id := self._match(connection, fields, ids)):
                    ids[connection.name] = id
        for name, server in present:
            ids.setdefault(name, f"{name}-{server}" if name in self._known else name)
        self._remember({ids[connection.name]: connection for connection in present})
        return ids

    def _match(self, connection: _Known, fields: tuple[str, ...], ids: Mapping[str, str]) -> str | None:
        for id, known in reversed(self._known.items()):
            is_same = all(getattr(known, field) == getattr(connection, field) for field in fields)
            if is_same and id not in ids.values():
                return id
        return None

    def _remember(self, present: dict[str, _Known]) -> None:
        if present.items() <= self._known.items():
            return
        self._known = {id: known for id, known in self._known.items() if id not in present} | present
        try:
            write_private(self._path, wire.text(self._known).encode())
        except OSError as error:
            log_line(log.warning, Message("log.not_written", path=str(self._path), cause=os_cause(error)))
