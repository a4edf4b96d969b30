"""What a connector knows of one kind of server."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Effect = Literal["read", "mutating"]
ReplyMeaning = Literal["not_sent", "unknown", "tool_error"]


@dataclass(frozen=True, slots=True)
class Finding:
    """What one source says of one call. `None` is silence, which leaves the fact to the next source."""

    effect: Effect | None = None
    confirm: bool | None = None
    locks: bool | None = None
    paid: bool | None = None
    timeout_seconds: float | None = None
    operation: str | None = None
    inspect_with: tuple[str, ...] = ()
    why: str = ""


@dataclass
class Connector:
    """The rules of one connection. Each connection has its own, since it learns from replies."""

    kind: str = "generic"
    prefix: str | None = None
    timeout_seconds: float = 120
    max_concurrent: int | None = None

    def judge(self, tool: str, arguments: Mapping[str, Any]) -> Finding:
        return Finding()

    def read_reply(self, tool: str, reply: Mapping[str, Any]) -> ReplyMeaning | None:
        """What a JSON-RPC reply (with `result` or `error`) really means; `None` to take it as it is."""
        return None

    def observe(self, tool: str, arguments: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        """Learn from a successful read, such as the access modes in a toolset's description."""

    def forget(self) -> None:
        """Drop what was learnt: the link is new, and the server may be another version."""

    def project_probe(self, tools: Collection[str]) -> tuple[str, dict[str, Any]] | None:
        """The read that tells which project the editor has open, among the server's tools."""
        return None

    def project_name(self, result: Mapping[str, Any]) -> str | None:
        """The open project, from the probe's result."""
        return None
