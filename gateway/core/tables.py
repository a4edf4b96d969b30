"""What the tables of ecluse.toml and of rule files share. Each table is one model, with its behaviour."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from .matching import Conditions, Scalar
from .message import Invalid, Message
from .server import VERSION


def _keyword(value: Any) -> Any:
    return "".join(value.split()).lower() if isinstance(value, str) else value


def _compiled(pattern: Any) -> re.Pattern[str]:
    if not isinstance(pattern, str) or not pattern:
        raise Invalid(Message("config.empty" if pattern == "" else "config.text"))
    try:
        return re.compile(pattern)
    except re.error as error:
        raise Invalid(Message("config.pattern", pattern=repr(pattern), error=str(error))) from error


def _is_a_version(text: str) -> str:
    if not re.fullmatch(VERSION, text):
        raise Invalid(Message("config.version"))
    return text


def _host(text: str) -> str:
    """As people paste one: alone or with its port, or as an address."""
    address = text.strip().lower()
    found = re.fullmatch(r"(?:https?://)?((?:\*\.)?[\w.-]+|\[[\da-f:]+\])(:\d+)?(?:/.*)?", address)
    if not found and address != "::1":
        raise Invalid(Message("jobs.not_a_host"))
    return found[1].strip("[]") + (found[2] or "") if found else address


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
            raise Invalid(Message("config.condition", prefix=prefix, key=key))
        flat[prefix + key] = values
    return flat


Keyword = BeforeValidator(_keyword)
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=0)]
Pattern = Annotated[re.Pattern[str], PlainValidator(_compiled)]
Host = Annotated[str, AfterValidator(_host)]
Version = Annotated[str, AfterValidator(_is_a_version)]
Values = Annotated[dict[str, list[Scalar]], BeforeValidator(_paths)]
"""By dotted path, the values that may stand there."""


class Table(BaseModel):
    """A TOML table. Nothing is coerced and no key is ignored: a slip must never mean "off"."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class ToolRule(Table):
    effect: Annotated[Literal["read", "mutating"] | None, Keyword] = None
    confirm: bool | None = None
    locks: bool | None = None
    paid: bool | None = None
    timeout_seconds: Seconds | None = None

    @property
    def facts(self) -> dict[str, Any]:
        """Spending is a change, whatever else the rule or the server says."""
        facts = {name: getattr(self, name) for name in ToolRule.model_fields}
        return facts | {"effect": "mutating"} if self.paid else facts


class OnArguments(Table):
    when: Values = {}
    matches: dict[str, Pattern] = {}

    @property
    def conditions(self) -> Conditions:
        return {**self.when, **{path: (pattern,) for path, pattern in self.matches.items()}}
