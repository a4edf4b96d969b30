"""One connection's last known tools, their names, and the definitions that an operator has accepted."""

import difflib
import hashlib
import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import anyio

from ..core.message import Message
from ..errors import os_cause
from ..protocol import names, wire
from ..protocol.schemas import repair
from ..protocol.wire import Json
from ..system.files import write_private
from ..text.printing import log_line

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Tool:
    """`listed` is what agents see, or `None` for a tool withheld. `changed` means "since it was accepted"."""

    connection: str
    name: str
    upstream_name: str
    definition: Json
    listed: Json | None
    problem: Message | None
    digest: str
    changed: bool
    wants_headers: bool

    @property
    def read_only_hint(self) -> bool:
        return not self.changed and wire.member(self.definition, "annotations").get("readOnlyHint") is True

    @property
    def destructive_hint(self) -> bool:
        """Only where the server says so: by the protocol's default, nearly every tool would be."""
        return wire.member(self.definition, "annotations").get("destructiveHint") is True


def _digest(definition: Json) -> str:
    # `_meta` is left out: servers keep counters and build stamps there.
    pinned = {key: value for key, value in definition.items() if key != "_meta"}
    return hashlib.sha256(wire.canonical(pinned)).hexdigest()[:16]


class _Examined(NamedTuple):
    """All that follows from a definition alone. It is the slow part of a catalog."""

    definition: Json
    listed: Json | None
    problem: Message | None
    digest: str
    wants_headers: bool


def _examine(definitions: dict[str, Json]) -> dict[str, _Examined]:
    examined = {}
    for tool, definition in definitions.items():
        wants_headers = '"x-mcp-header"' in wire.text(definition.get("inputSchema"))
        examined[tool] = _Examined(definition, *repair(definition), _digest(definition), wants_headers)
    return examined


def _by_name(definitions: list[Json]) -> dict[str, Json]:
    named: dict[str, Json] = {}
    for definition in definitions:
        if isinstance(name := definition.get("name"), str) and name:
            known = named.setdefault(name, definition)
            if known != definition:  # Listed twice, differently: neither's hint can be believed.
                named[name] = {**known, "annotations": {}}
    return named


class Catalog:
    """Names and accepted definitions outlive their tool, so one that vanishes cannot come back as new."""

    def __init__(self, connection: str, path: Path) -> None:
        self.tools: dict[str, Tool] = {}
        """By the server's name."""
        self.connection = connection
        self._path = path
        kept: Any = {}
        try:
            kept = json.loads(path.read_bytes())
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log_line(log.warning, Message("log.tools_taken_as_new", path=str(path), cause=str(error)))
        self.names: dict[str, str] = wire.member(kept, "names")
        self.greeting: Json = wire.member(kept, "greeting")
        self._prefix = wire.member(kept, "naming").get("prefix")
        self._examined = _examine(wire.member(kept, "definitions"))
        self._accepted: dict[str, Json] = wire.member(kept, "accepted")
        self._accepted_digests = {tool: _digest(definition) for tool, definition in self._accepted.items()}

    @property
    def offered(self) -> frozenset[str]:
        """The server's names for its tools as last listed, which `tools` has only after `rebuild`."""
        return frozenset(self._examined)

    async def replace(self, definitions: list[Json]) -> None:
        """Thousands of tools take most of a second, during which calls go on."""
        self._examined = await anyio.to_thread.run_sync(_examine, _by_name(definitions))
        for tool, examined in self._examined.items():
            if tool not in self._accepted:
                self._accepted[tool], self._accepted_digests[tool] = examined.definition, examined.digest

    def rebuild(self, prefix: str, taken: set[str]) -> None:
        """Name the tools, keeping the names that they have, and clear of `taken`."""
        kept = self.names if prefix == self._prefix else {}
        self._prefix = prefix
        self.names = {tool: name for tool, name in kept.items() if name not in taken}
        used = taken | set(self.names.values())
        # A name that needs no respelling has first claim.
        for tool in sorted(self._examined, key=lambda tool: (names.plain(tool) != tool, tool)):
            if tool not in self.names:
                self.names[tool] = names.choose(self.connection, prefix, tool, used)
                used.add(self.names[tool])
        before = self.tools
        self.tools = {tool: self._build(tool, examined) for tool, examined in self._examined.items()}
        self._report(before)

    def _report(self, before: dict[str, Tool]) -> None:
        """One line for each new problem, since a server's tools tend to share theirs."""
        alike: dict[tuple[str, Message], list[str]] = {}
        for key, tool in self.tools.items():
            if tool.problem and (key not in before or before[key].problem != tool.problem):
                code = "log.tools_withheld" if tool.listed is None else "log.tools_repaired"
                alike.setdefault((code, tool.problem), []).append(tool.name)
        for (code, problem), tools in alike.items():
            said = Message(code, connection=self.connection, tools=tuple(tools), problem=problem)
            log_line(log.warning, said)

    def _build(self, tool: str, examined: _Examined) -> Tool:
        return Tool(
            connection=self.connection,
            name=self.names[tool],
            upstream_name=tool,
            definition=examined.definition,
            listed=examined.listed and {**examined.listed, "name": self.names[tool]},
            problem=examined.problem,
            digest=examined.digest,
            changed=examined.digest != self._accepted_digests.get(tool),
            wants_headers=examined.wants_headers,
        )

    def difference(self, tool: Tool) -> str:
        before, after = (
            json.dumps(definition, indent=2, sort_keys=True, ensure_ascii=False).split("\n")
            for definition in (self._accepted.get(tool.upstream_name, {}), tool.definition)
        )
        return "\n".join(difflib.unified_diff(before, after, "accepted", "now", lineterm=""))

    def accept(self, tool: Tool) -> None:
        self._accepted[tool.upstream_name] = tool.definition
        self._accepted_digests[tool.upstream_name] = tool.digest

    def save(self) -> None:
        kept = {
            "naming": {"prefix": self._prefix},
            "names": self.names,
            "greeting": self.greeting,
            "definitions": {tool: examined.definition for tool, examined in self._examined.items()},
            "accepted": self._accepted,
        }
        try:
            write_private(self._path, wire.text(kept).encode())
        except OSError as error:
            log_line(log.warning, Message("log.not_written", path=str(self._path), cause=os_cause(error)))
