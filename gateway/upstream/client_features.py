"""What a connection's agents can be asked, which a legacy server is told once, at its handshake.

A server that is told of a feature relies on it, and one that is not takes its fallback. So it is told only of
what some agent's client has. That is kept on disk, since servers start before any client has spoken.
"""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ..protocol import wire
from ..protocol.wire import Json
from ..system.files import write_private

ELICITATION_MODES = ("form", "url")
# The client capability that each of a server's requests needs.
NEEDS = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
# Gemini adds this to every tool's schema.
ADDED_ARGUMENTS = frozenset({"wait_for_previous"})


def passed_on(capabilities: Mapping[str, object]) -> Json:
    """The client's capabilities that survive the gateway."""
    return {name: capabilities[name] for name in NEEDS.values() if name in capabilities}


def can_answer(capabilities: Mapping[str, object], method: object, params: Json) -> bool:
    needed = NEEDS.get(str(method), "")
    if needed == "elicitation":
        return str(params.get("mode") or "form") in features_of(capabilities) & set(ELICITATION_MODES)
    wants_tools = needed == "sampling" and params.get("tools")
    return needed in capabilities and (not wants_tools or "tools" in wire.member(capabilities, needed))


def features_of(capabilities: Mapping[str, object]) -> set[str]:
    found = {"sampling", "roots"} & set(capabilities)
    if "elicitation" in capabilities:  # A client that names no mode takes forms.
        found |= set(ELICITATION_MODES) & set(wire.member(capabilities, "elicitation")) or {"form"}
    return found


def capabilities_of(features: Collection[str]) -> Json:
    declared: Json = {name: {} for name in ("sampling", "roots") if name in features}
    if modes := [mode for mode in ELICITATION_MODES if mode in features]:
        declared["elicitation"] = {mode: {} for mode in modes}
    return declared


class ClientFeatures:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved: dict[str, list[str]] = {}
        self._since_start: dict[str, set[str]] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            self._saved = {agent: list(map(str, has)) for agent, has in json.loads(path.read_bytes()).items()}

    def add(self, agent: str, capabilities: Mapping[str, object]) -> None:
        """What an agent had before this gateway started is forgotten, since its client may have changed."""
        has = self._since_start.setdefault(agent, set())
        has |= features_of(capabilities)
        if sorted(has) != self._saved.get(agent, []):
            self._saved[agent] = sorted(has)
            with suppress(OSError):
                write_private(self._path, json.dumps(self._saved).encode())

    def among(self, agents: Collection[str]) -> set[str]:
        return {feature for agent, has in self._saved.items() if agent in agents for feature in has}
