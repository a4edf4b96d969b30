"""What a paid call will cost: from a rule file's dated table, or from its server's own estimate."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from .matching import ALL, Names, meets
from .message import Invalid, Message
from .surveys import Query, number_at
from .tables import OnArguments, Table


class Price(NamedTuple):
    """In credits, for one job."""

    least: float
    most: float

    def said(self) -> Message:
        if self.least == self.most:
            return Message("evidence.credits", count=self.most)
        return Message("jobs.credits_between", least=self.least, most=self.most)


def _as_range(given: Any) -> Any:
    return given if isinstance(given, list) else [given, given]


Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Credits = Annotated[list[Amount], Field(min_length=2, max_length=2), BeforeValidator(_as_range)]
"""One figure, or the least and the most."""


class Priced(OnArguments):
    names: Names = ALL
    credits: Credits

    def covers(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        return tool in self.names and meets(arguments, self.conditions)


class PriceTable(OnArguments):
    """The first of its `cases` that fits, plus each of its `extras` that does."""

    names: Names
    dated: Annotated[str, Field(min_length=1)]
    defaults: dict[str, Any] = {}
    credits: Credits | None = None
    cases: list[Priced] = []
    extras: list[Priced] = []

    @model_validator(mode="after")
    def _has_a_price(self) -> Self:
        if not (self.credits or self.cases):
            raise Invalid(Message("jobs.no_credits"))
        return self

    def price(self, tool: str, arguments: Mapping[str, Any]) -> Price | None:
        given = self.defaults | {name: value for name, value in arguments.items() if value is not None}
        if tool not in self.names or not meets(given, self.conditions):
            return None
        base = next((case.credits for case in self.cases if case.covers(tool, given)), self.credits)
        if not base:
            return None
        parts = [base, *(extra.credits for extra in self.extras if extra.covers(tool, given))]
        return Price(sum(map(min, parts)), sum(map(max, parts)))


class Estimate(Table):
    """A read that prices a call. It gets the call's arguments, but for those that it `keeps`,
    `inside` one.
    """

    names: Names
    tool: str
    field: str
    keeps: list[str] = []
    inside: str | None = None
    spreads: str | None = None
    """An argument that holds more of them."""

    def query(self, arguments: Mapping[str, Any]) -> Query:
        rest = dict(arguments)
        if self.spreads and isinstance(more := rest.pop(self.spreads, None), dict):
            rest |= more
        kept = {name: arguments[name] for name in self.keeps if name in arguments}
        rest = {name: value for name, value in rest.items() if name not in kept}
        return Query(self.tool, kept | ({self.inside: rest} if self.inside else rest))

    def read(self, result: Mapping[str, Any]) -> Price | None:
        credits = number_at(result, self.field)
        return None if credits is None or credits < 0 else Price(credits, credits)
