"""The params of each operator method."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from ..config.model import Keyword, Table

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Time = Annotated[float, Field(allow_inf_nan=False)]
State = Literal[
    "awaiting_approval", "queued", "running", "succeeded", "failed", "refused", "cancelled", "unknown"
]


class Nothing(Table):
    pass


class Status(Table):
    open_calls: bool = True
    open_limit: Annotated[int, Field(ge=0)] | None = None
    brief: bool = False


class Hello(Status):
    token: str | None = None
    code: str | None = None
    passphrase: Annotated[str, Field(max_length=1000)] | None = None
    name: Annotated[str, Field(max_length=100)] | None = None
    after: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    console: bool = False
    alerts: bool = True
    signed_out: list[str] = Field(default_factory=list)


class SignOut(Table):
    token: str


class OneCall(Table):
    id: Name


class Decision(OneCall):
    version: int | None = None


class Rejection(Decision):
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000)] | None = None


class Restore(OneCall):
    force: bool = False
    discard: bool = False


class Inspection(OneCall):
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000)]
    outcome: Annotated[Literal["applied", "not_applied", "partial"] | None, Keyword] = None
    beside: bool = False

    @model_validator(mode="after")
    def _answers_the_agents_outcome(self) -> Self:
        if self.beside and not self.outcome:
            raise ValueError("beside needs an outcome")
        return self


class History(Table):
    agent: str | None = None
    state: State | Annotated[list[State], Field(min_length=1, max_length=8)] | None = None
    include_cleared: bool = False
    search: Annotated[str, Field(max_length=1000)] | None = None
    before: str | None = None
    since: Time | None = None
    until: Time | None = None
    effect: Literal["read", "mutating"] | None = None
    paid: bool = False
    removals: bool = False
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    brief: bool = False

    @property
    def states(self) -> list[State]:
        return [self.state] if isinstance(self.state, str) else self.state or []


class Period(Table):
    since: Time
    until: Time | None = None
    agent: str | None = None


class AnyAgent(Table):
    agent: str | None = None


class Mode(Table):
    agent: str
    mode: Annotated[Literal["agent", "ask", "plan"], Keyword]


class Check(Table):
    wait: bool = False


class OneConnection(Table):
    connection: str


class Switches(OneConnection):
    version: str | None = None
    confirm: bool | None = None
    confirm_risky: bool | None = None
    evidence: bool | None = None
    restore_points: bool | None = None

    @property
    def given(self) -> dict[str, bool]:
        return self.model_dump(exclude={"connection", "version"}, exclude_none=True)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.given:
            raise ValueError("give confirm, confirm_risky, evidence or restore_points")
        return self


class Reload(Table):
    version: str | None = None
    since: str | None = None


def _holds_null(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(item is None or _holds_null(item) for item in items)


class Change(Table):
    keys: Annotated[list[str], Field(min_length=2, max_length=5)]
    value: Annotated[Any, Field(repr=False)]

    @model_validator(mode="after")
    def _can_be_written(self) -> Self:
        if self.keys[0] not in ("connections", "profiles", "agents"):
            raise ValueError("keys start with connections, profiles or agents")
        if _holds_null(self.value):
            raise ValueError("a list or a table cannot hold null")
        return self


class Changes(Table):
    version: str
    changes: Annotated[list[Change], Field(min_length=1, max_length=200)]


class ReviewedChanges(Changes):
    reviewed: str | None = None


class Classify(OneConnection):
    tool: str
    arguments: dict[str, Any] | None = None


class Accept(OneConnection):
    tool: str | None = None
    digest: str | None = None


class OneSecret(Table):
    name: Annotated[str, Field(max_length=200)]


class Secret(OneSecret):
    value: Annotated[str, Field(repr=False)]


class CommandLine(Table):
    line: Annotated[str, Field(max_length=32_767, repr=False)]


class Leftover(Table):
    kind: Literal["secret", "login", "tools"]
    name: str


class OneOperator(Table):
    name: Name
