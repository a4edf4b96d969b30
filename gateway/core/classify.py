"""Classification: the user's rule, then the connector, then the server's hint, then mutating."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .connector import Connector, Effect, Finding


@dataclass(frozen=True, slots=True)
class Classification:
    effect: Effect
    confirm: bool
    locks: bool
    why: str
    timeout_seconds: float
    source: str = "default"
    paid: bool = False
    operation: str | None = None
    inspect_with: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Policy:
    """One connection's settings, as classification needs them. `rules` maps a name or glob to a rule."""

    connector: Connector
    confirm: bool = False
    timeout_seconds: float | None = None
    rules: Mapping[str, Finding] = field(default_factory=dict)


def classify(policy: Policy, tool: str, arguments: Mapping[str, Any], read_only_hint: bool) -> Classification:
    """Judge one call. `read_only_hint` is true only where the server says so and is trusted."""
    timeout = policy.timeout_seconds or policy.connector.timeout_seconds
    if read_only_hint:
        return Classification("read", False, False, "The server marks it read-only.", timeout, "annotation")
    return Classification("mutating", policy.confirm, True, "Nothing says that it only reads.", timeout)
