"""The keys of ecluse.toml. `${VAR}` stays unexpanded here, until a connection needs its value."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from ..core.message import Invalid, Message
from ..core.prices import Amount
from ..core.rules import Cap, Grant, Rules
from ..core.tables import Count, Host, Keyword, Seconds, Table, ToolRule
from .kinds import KINDS
from .project_id import PROJECT_ID, PROJECT_ID_RULE
from .protected import files_named_by

MIB = 1024 * 1024
HOUR, DAY = 3600, 86400


if TYPE_CHECKING:
    Kind = str
else:
    Kind = Literal[tuple(KINDS)]
Protocol = Literal["2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]


class Project(Table):
    id: str
    root: str = "."
    writable: list[Annotated[str, Field(min_length=1)]] = []
    history_ignore: list[Annotated[str, Field(min_length=1)]] = []
    listen: str = "127.0.0.1:7411"
    language: Annotated[Literal["en", "fr"] | None, Keyword] = None
    database: str | None = None
    machine: str | None = None
    notifications: bool = True
    allowed_hosts: list[str] = []
    tls_cert: str | None = None
    tls_key: str | None = None

    @field_validator("id")
    @classmethod
    def _names_a_folder(cls, value: str) -> str:
        if not PROJECT_ID.fullmatch(value):
            raise Invalid(PROJECT_ID_RULE)
        return value

    @field_validator("listen")
    @classmethod
    def _is_an_address(cls, value: str) -> str:
        host, _, port = value.strip().rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65535:
            raise Invalid(Message("config.listen"))
        return value.strip()

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)


class Limits(Table):
    request_bytes: Count = 16 * MIB
    request_seconds: Seconds = 10  # of silence while a request is arriving
    json_depth: Annotated[int, Field(ge=8, le=200)] = 128
    json_values: Count = 500_000  # bounds the memory and time that one message takes to parse
    open_calls: Count = 256
    open_bytes: Count = 256 * MIB  # of arguments; 256 of the largest requests would not fit in memory
    call_seconds: Seconds = 3600
    result_bytes: Count = 9 * MIB  # TypeScript clients disconnect at 10 MB
    reply_bytes: Count = 128 * MIB
    payload_bytes: Count = 1024 * MIB
    away_seconds: Seconds = 600
    repeat_seconds: Seconds = 600
    input_seconds: Seconds = 600
    drain_seconds: Seconds = 10
    lease_seconds: Seconds = 10
    survey_seconds: Seconds = 10
    restore_bytes: Count = 4096 * MIB
    restore_file_bytes: Count = 1024 * MIB
    restore_files: Count = 200_000
    job_bytes: Count = 4096 * MIB


class Operations(Table):
    metrics: bool = False
    tracing: bool = False
    log_format: Annotated[Literal["text", "json"], Keyword] = "text"
    webhook_url: str | None = None
    webhook_format: Annotated[Literal["plain", "discord", "slack"], Keyword] = "plain"


class Budget(Table):
    per_hour: Annotated[int, Field(ge=0)] | None = None
    per_day: Annotated[int, Field(ge=0)] | None = None
    credits_per_hour: Amount | None = None
    credits_per_day: Amount | None = None

    @property
    def caps(self) -> tuple[Cap, ...]:
        caps = [(HOUR, self.per_hour, False), (DAY, self.per_day, False)]
        in_credits = [(HOUR, self.credits_per_hour, True), (DAY, self.credits_per_day, True)]
        return tuple(
            Cap(seconds, most, unit) for seconds, most, unit in (*caps, *in_credits) if most is not None
        )


class OAuth(Table):
    client_id: str | None = None
    client_secret: str | None = None
    scopes: list[str] = []
    callback_host: Annotated[Literal["127.0.0.1", "localhost", "::1"], Keyword] = "127.0.0.1"
    callback_port: Annotated[int, Field(ge=0, le=65535)] = 0
    callback_path: str | None = None

    @field_validator("callback_path")
    @classmethod
    def _is_a_path(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(r"(/[\w.~%/-]*)?", value, re.ASCII):
            raise Invalid(Message("config.callback_path"))
        return value


class Connection(Table):
    kind: Annotated[Kind, Keyword] = "generic"
    rules: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    oauth: OAuth | None = None
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    confirm: bool = False
    confirm_risky: bool = False
    evidence: bool = True
    restore_points: bool | None = None
    timeout_seconds: Seconds | None = None
    inspection: Annotated[Literal["agent", "human"], Keyword] = "agent"
    max_concurrent: Count | None = None
    prefix: str | None = None
    trust_annotations: bool = True
    protocol: Annotated[Protocol | None, Keyword] = None
    expected_project: str | None = None
    asset_hosts: list[Host] = []
    budget: Budget | None = None
    tools: dict[str, ToolRule] = {}

    @model_validator(mode="after")
    def _names_one_server(self) -> Self:
        if self.kind == "files":
            if self.url or self.command:
                raise Invalid(Message("config.files_server"))
        elif bool(self.url) == bool(self.command):
            raise Invalid(Message("config.url_or_command"))
        if self.url and not self.url.lower().startswith(("http://", "https://", "${")):
            raise Invalid(Message("config.url_scheme"))
        for key in ("headers", "oauth") if self.command else ("args", "env", "cwd"):
            if getattr(self, key):
                raise Invalid(
                    Message("config.goes_with", key=key, other="url" if self.command else "command")
                )
        return self


class Profile(Table):
    connections: list[str] = []
    tools: list[str] = ["*"]
    deny_tools: list[str] = []
    only_tools: dict[str, list[str]] = {}
    read_only: bool = False

    def grant(self, connections: Iterable[str], mode: str = "agent") -> Grant:
        """What it gives an agent, in a project with these connections."""
        return Grant(
            connections=frozenset(name for name in connections if {name, "*"} & set(self.connections)),
            tools=tuple(self.tools),
            read_only=self.read_only,
            mode=mode,
            deny_tools=tuple(self.deny_tools),
            only_tools=self.only_tools,
        )


class Agent(Table):
    profile: str
    mode: Annotated[Literal["agent", "ask", "plan"], Keyword] = "agent"
    wait_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 50


class ConfigFile(Table):
    """The tables of the file."""

    project: Project
    connections: dict[str, Connection] = {}
    profiles: dict[str, Profile] = {}
    agents: dict[str, Agent] = {}
    limits: Limits = Field(default_factory=Limits)
    operations: Operations = Field(default_factory=Operations)


class Config(ConfigFile):
    """The tables, and the file that they came from."""

    path: Path

    def resolve(self, relative: str) -> Path:
        return (self.path.parent / Path(relative).expanduser()).resolve()

    @property
    def root(self) -> Path:
        return self.resolve(self.project.root)

    @property
    def protected_files(self) -> list[Path]:
        return files_named_by(self.path, self.model_dump(include={"project", "connections"}))

    def rules(self, machine_id: str) -> Rules:
        connections = self.connections
        grants = {
            name: self.profiles[agent.profile].grant(connections, agent.mode)
            for name, agent in self.agents.items()
        }
        budgets = {name: each.budget.caps for name, each in connections.items() if each.budget}
        human = frozenset(name for name, each in connections.items() if each.inspection == "human")
        return Rules(machine_id, grants, budgets, human)
