"""What a connector knows of one kind of server."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from .marked_names import Mark
from .matching import Names, Scalar, meets
from .message import Message
from .probes import Probe
from .server import Server
from .surveys import Query, SurveyPlan

Effect = Literal["read", "mutating"]
ReplyMeaning = Literal["not_sent", "unknown", "tool_error", "not_bought"]
"""`not_bought` is a tool error that is known to come before any purchase."""


@dataclass(frozen=True, slots=True)
class NamedRead:
    """A read that can tell what became of a call. It counts only with its `operations` and `arguments`."""

    tool: str
    hint: str = ""
    operations: tuple[str, ...] = ()
    arguments: tuple[tuple[str, tuple[Scalar, ...]], ...] = ()

    def is_met_by(self, tool: str, operation: str | None, arguments: Mapping[str, Any]) -> bool:
        if self.operations and (operation is None or operation not in Names.of(self.operations)):
            return False
        return tool == self.tool and meets(arguments, dict(self.arguments))

    def spelt(self, name: str) -> str:
        """For agents, who know the tool as `name`."""
        needs = [f"{path}={' or '.join(map(json.dumps, values))}" for path, values in self.arguments]
        if self.operations:
            needs.append("operation " + " or ".join(each.lstrip("*.") for each in self.operations))
        return f"{name} with {' and '.join(needs)}" if needs else f"{name} {self.hint}".strip()


class Ruling(NamedTuple):
    """What one source says of one call. `None` is silence, which leaves the fact to the next source.

    `why` explains the effect. The exceptions keep their own reasons, since another source may overrule
    one fact and leave the rest.
    """

    effect: Effect | None = None
    confirm: bool | None = None
    locks: bool | None = None
    paid: bool | None = None
    timeout_seconds: float | None = None
    operation: str | None = None
    resends: bool | None = None
    inspect_with: tuple[NamedRead, ...] = ()
    marks: frozenset[Mark] = frozenset()
    script: str | None = None  # the argument that holds Python
    why: Message | None = None
    why_confirm: Message | None = None
    why_locks: Message | None = None
    unclear: bool = False  # a dispatcher call that could be any operation

    def over(self, later: "Ruling") -> "Ruling":
        """This ruling, with its silences filled by a later one. Marks add up."""
        effect = later if self.effect is None else self
        confirm = later if self.confirm is None else self
        locks = later if self.locks is None else self
        return Ruling(
            effect=effect.effect,
            confirm=confirm.confirm,
            locks=locks.locks,
            paid=later.paid if self.paid is None else self.paid,
            timeout_seconds=self.timeout_seconds or later.timeout_seconds,
            operation=self.operation or later.operation,
            resends=later.resends if self.resends is None else self.resends,
            inspect_with=self.inspect_with or later.inspect_with,
            marks=self.marks | later.marks,
            script=self.script or later.script,
            why=effect.why,
            why_confirm=confirm.why_confirm,
            why_locks=locks.why_locks,
            unclear=self.unclear or later.unclear,
        )


@dataclass
class Connector:
    """The rules of one connection. Each connection has its own, since it learns from replies."""

    kind: str = "generic"
    prefix: str | None = None
    timeout_seconds: float = 120
    max_concurrent: int | None = None
    overlap: bool = True
    """False if the server must not get a request while it works on another."""
    keeper: str | None = None
    """What makes its restore points."""
    own_looks: tuple[str, ...] = ()
    """The tools that the user's rule file surveys with. A built-in file names those of several servers."""
    server: Server = Server()  # noqa: RUF009 (it is a tuple)

    @property
    def supports_evidence(self) -> bool:
        return False

    @property
    def supports_restore_points(self) -> bool:
        return self.keeper is not None

    def judge(self, tool: str, arguments: Mapping[str, Any]) -> Ruling:
        return Ruling()

    def dispatches(self, tool: str) -> bool:
        """Whether a tool carries other operations, which rules can name."""
        return False

    def confirms_some_calls(self, tool: str, confirm: bool) -> bool:
        """Whether a rule gives this `confirm` to some of a tool's operations or arguments."""
        return False

    def read_reply(
        self, tool: str, reply: Mapping[str, Any], arguments: Mapping[str, Any] | None = None
    ) -> ReplyMeaning | None:
        """What a JSON-RPC reply (with `result` or `error`) really means; `None` to take it as it is."""
        return None

    def says_closed(self, tool: str, reply: Mapping[str, Any], arguments: Mapping[str, Any]) -> bool:
        """Whether a reply tells that the editor behind the server is closed."""
        return False

    def presence_look(self, tools: Collection[str]) -> Query | None:
        """A light read that needs the editor."""
        return None

    def observe(self, tool: str, arguments: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        """Learn from a successful read, such as the access modes in a toolset's description."""

    def meet(self, server: Server) -> None:
        """The server's tools and version, as last listed."""
        self.server = server
        self.forget()

    def forget(self) -> None:
        """Drop what was learnt: the link is new, and the server may be another version."""

    def survey_plan(
        self, tool: str, arguments: Mapping[str, Any], paid: bool, tools: Collection[str]
    ) -> SurveyPlan:
        """What to look at around a mutation, on a server that has `tools`."""
        return SurveyPlan()

    def looks(self, tools: Collection[str]) -> list[Query]:
        """Every request that the gateway may make by itself, on a server that has `tools`."""
        return []

    def project_probes(self, tools: Collection[str]) -> list[Probe]:
        """The reads that tell which project is open, to try in turn: they differ between versions."""
        return []
