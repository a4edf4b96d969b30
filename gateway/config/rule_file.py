"""The keys of a rule file, as docs/reference/connectors/rule-files.md describes them."""

# ruff: noqa: RUF012 (pydantic copies defaults)

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from ..core.marked_names import Mark
from ..core.matching import Scalar
from ..core.message import Message, verbatim
from ..core.probes import Tells
from ..core.server import VERSION
from ..errors import BadValue
from ..text.catalog import entry
from .model import Count, Keyword, Seconds, Table, ToolRule


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise BadValue(Message("config.pattern", pattern=repr(pattern), error=str(error))) from error
    return pattern


def _is_a_version(text: str) -> str:
    if not re.fullmatch(VERSION, text):
        raise BadValue(Message("config.version"))
    return text


def _paths(table: Any, prefix: str = "") -> Any:
    """`{params.mode = "x"}` and `{"params.mode" = ["x"]}` say the same."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, list[Any]] = {}
    for key, value in table.items():
        if isinstance(value, dict) and value:
            flat |= _paths(value, f"{prefix}{key}.")
            continue
        values = value if isinstance(value, list) else [value]
        if not values or not all(isinstance(one, Scalar) for one in values):
            raise BadValue(Message("config.condition", prefix=prefix, key=key))
        flat[prefix + key] = values
    return flat


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_compiles)]
Version = Annotated[str, AfterValidator(_is_a_version)]
Unit = Literal["items", "objects", "materials", "collections", "worlds", "actors", "files", "jobs"]
Names = Annotated[list[str], Field(min_length=1)]
Conditions = Annotated[dict[str, list[Scalar]], BeforeValidator(_paths)]


class NamedReadTable(Table):
    tool: str
    operations: list[str] = []
    arguments: Conditions = {}


class RuleTable(ToolRule):
    names: Names
    when: Conditions = {}
    matches: dict[str, Pattern] = {}
    inspect_with: list[str | NamedReadTable] = []
    resends: bool | None = None
    marks: list[Annotated[Mark, Keyword]] = []
    script: Annotated[str, Field(min_length=1)] | None = None
    needs: list[str] = []
    before_version: Version | None = None
    why: str = ""
    why_code: str = ""

    @field_validator("why_code")
    @classmethod
    def _is_in_the_catalog(cls, code: str) -> str:
        if entry(code, "en") is None:
            raise BadValue(Message("config.why_code"))
        return code

    @property
    def explanation(self) -> Message | None:
        if self.why:
            return verbatim(self.why)
        return Message(self.why_code) if self.why_code else None


class DescriberTable(Table):
    tool: str
    list_field: str = "tools"
    mode_fields: Names
    read_modes: list[str] = []
    mutating_modes: list[str] = []


class DispatcherTable(Table):
    name_argument: str | None = None
    group_argument: str | None = None
    other_arguments: list[str] = []
    described_by: DescriberTable | None = None
    operations: list[RuleTable] = []
    reads: dict[str, list[str]] = {}


class WrapperTable(Table):
    starts: Annotated[list[Pattern], Field(min_length=1)]
    tools: Names = ["*"]
    unflagged: bool = False


class ReplyTable(Table):
    means: Annotated[Literal["not_sent", "unknown", "tool_error", "not_bought"], Keyword]
    tools: Names = ["*"]
    operations: Names | None = None
    text_field: str | None = None
    starts: list[Pattern] = []
    contains: list[Pattern] = []
    fields: Conditions = {}
    before_version: Version | None = None
    unflagged: bool = False
    closed: bool = False

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if not (self.starts or self.contains or self.fields):
            raise BadValue(Message("config.reply_sign"))
        if self.contains and self.means != "unknown":
            raise BadValue(Message("config.contains"))
        if self.means in ("not_sent", "not_bought") and any(re.match(pattern, "") for pattern in self.starts):
            raise BadValue(Message("config.empty_match"))
        return self


class ProjectTable(Table):
    tool: str
    needs: list[str] = []
    arguments: dict[str, Any] = {}
    tells: Annotated[Tells, Keyword] = "name"
    script: str | None = None
    script_argument: str = "code"
    after: str = ""
    text_field: str
    patterns: Annotated[list[Pattern], Field(min_length=1)] = ["(.*)"]

    @model_validator(mode="after")
    def _captures_the_name(self) -> Self:
        if not all(re.compile(pattern).groups for pattern in self.patterns):
            raise BadValue(Message("config.capture"))
        return self


class LookTable(Table):
    tool: str
    arguments: dict[str, Any] = {}


class MutationsTable(Table):
    """The mutations that a survey is for, and the arguments of its read."""

    names: Names | None = None
    except_names: list[str] = []
    operations: Names | None = None
    when: Conditions = {}
    matches: dict[str, Pattern] = {}
    arguments: dict[str, Any] = {}

    def check_names(self) -> None:
        if not (self.names or self.operations):
            raise BadValue(Message("config.survey_names"))


class SurveyTable(MutationsTable):
    tool: str
    needs: list[str] = []
    cases: list[MutationsTable] = []
    script: str | None = None
    script_argument: str = "code"
    after: str = ""
    items: str
    key: str
    ignore: list[str] = []
    partial: Conditions = {}
    only_added: bool = False
    may_miss: bool = False
    unit: Annotated[Unit, Keyword] = "items"

    def each_case(self) -> list["SurveyTable"]:
        """A case's keys replace the table's, but for `arguments`, which it adds to."""
        changes = [
            case.model_dump(exclude_unset=True) | {"arguments": self.arguments | case.arguments}
            for case in self.cases
        ]
        return [self.model_copy(update=change) for change in changes] or [self]

    @model_validator(mode="after")
    def _names_its_mutations(self) -> Self:
        for case in self.each_case():
            case.check_names()
        return self


class FileSurveyTable(MutationsTable):
    tool: str
    needs: list[str] = []
    path: Annotated[str, Field(min_length=1)]
    copied: list[str] = []
    text_field: str = ""
    missing: list[Pattern] = []
    content: str = ""
    old: str = ""
    new: str = ""
    every: str = ""
    other_arguments: list[str] = []

    @model_validator(mode="after")
    def _is_one_edit(self) -> Self:
        self.check_names()
        if bool(self.old) != bool(self.new) or (self.content and self.old):
            raise BadValue(Message("config.survey_edit"))
        return self


class BalanceTable(LookTable):
    field: str


class RuleFile(Table):
    prefix: str | None = None
    timeout_seconds: Seconds | None = None
    max_concurrent: Count | None = None
    overlap: bool = True
    tools: list[RuleTable] = []
    dispatchers: dict[str, DispatcherTable] = {}
    wrappers: list[WrapperTable] = []
    replies: list[ReplyTable] = []
    project: list[ProjectTable] = []
    surveys: list[SurveyTable] = []
    file_surveys: list[FileSurveyTable] = []
    balances: list[BalanceTable] = []
    pictures: list[LookTable] = []
    presence: list[LookTable] = []
