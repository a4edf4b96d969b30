"""What the gateway looks at by itself, and how a reply becomes a list that can be compared."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import model_validator

from .matching import ALL, MOST_ITEMS, Names, meets
from .message import Invalid, Message
from .tables import Keyword, OnArguments, Table, Values

Unit = Literal["items", "objects", "materials", "collections", "worlds", "actors", "files", "jobs"]
LONGEST_NAME = 200
# JSON can hold numbers that no float can.
LARGEST_NUMBER = 1e18

Items = dict[str, list[str]]
"""By name, a digest of each item that has it."""

# A built-in script gives an item's digest in pieces, under `is`, with null for one that it left unread.
PIECES, UNREAD = "/", "?"
REST = ""
"""The name of a script's item for all that its lists do not hold."""


class Query(NamedTuple):
    """One request. `is_script` marks a built-in connector's fixed script, which only looks."""

    tool: str
    arguments: Mapping[str, Any]
    is_script: bool = False

    @property
    def key(self) -> str:
        return digest([self.tool, self.arguments])


class Read(Table):
    tool: str
    arguments: dict[str, Any] = {}

    @property
    def look(self) -> Query:
        return Query(self.tool, self.arguments)


class Scripted(Read):
    """A built-in connector may look with a script, whose JSON follows the words `after`."""

    script: str | None = None
    script_argument: str = "code"
    after: str = ""

    @property
    def look(self) -> Query:
        if not self.script:
            return Query(self.tool, self.arguments)
        return Query(self.tool, {**self.arguments, self.script_argument: self.script}, is_script=True)


class Case(OnArguments):
    """The mutations that a survey is for, and the arguments of its read."""

    names: Names | None = None
    except_names: list[str] = []
    operations: Names | None = None
    arguments: dict[str, Any] = {}

    def check_names(self) -> None:
        if not (self.names or self.operations):
            raise Invalid(Message("config.survey_names"))

    def covers(self, tool: str, operation: str | None, arguments: Mapping[str, Any]) -> bool:
        if self.operations is not None and (operation is None or operation not in self.operations):
            return False
        is_named = tool in (self.names or ALL) and not any(
            fnmatchcase(tool, name) for name in self.except_names
        )
        return is_named and meets(arguments, self.conditions)


class WithCases(Case, Read):
    cases: list[Case] = []

    @model_validator(mode="after")
    def _names_its_mutations(self) -> Self:
        for case in self.each_case():
            case.check_names()
        return self

    def each_case(self) -> list[Self]:
        """A case's keys replace the table's, but for `arguments`, which it adds to."""
        changes = [
            {key: getattr(case, key) for key in case.model_fields_set}
            | {"arguments": self.arguments | case.arguments}
            for case in self.cases
        ]
        return [self.model_copy(update=change) for change in changes] or [self]


class Survey(Case, Read):
    needs: list[str] = []
    only_added: bool = False
    may_miss: bool = False
    unit: Annotated[Unit, Keyword] = "items"

    @property
    def id(self) -> str:
        """Two surveys are compared only if they looked at the same list in the same way."""
        raise NotImplementedError

    def for_call(self, arguments: Mapping[str, Any]) -> "Survey | None":
        """The survey to take around one call. `None` if the call lacks what it needs."""
        return self

    def read(self, result: Mapping[str, Any]) -> Items | None:
        raise NotImplementedError


class ListSurvey(Survey, Scripted, WithCases):
    items: str
    key: str
    ignore: list[str] = []
    partial: Values = {}

    @property
    def id(self) -> str:
        return digest([self.look.key, self.items, self.key, self.ignore])

    def read(self, result: Mapping[str, Any]) -> Items | None:
        """`None` unless the reply holds the whole list."""
        for data in data_in(result, self.after):
            listed = _at(data, self.items, self.after)
            if isinstance(listed, list):
                return None if self._is_partial(data) else self._digests(listed)
        return None

    def _is_partial(self, data: Any) -> bool:
        return bool(self.partial) and meets(data, self.partial)

    def _digests(self, listed: list[Any]) -> Items | None:
        items: Items = {}
        for item in listed:
            name = _at(item, self.key) if isinstance(item, dict) else None
            if not isinstance(name, str | int | float):
                return None
            for path in self.ignore:
                item = _without(item, path)
            items.setdefault(printable(name), []).append(self._digest(item))
        return items

    def _digest(self, item: Mapping[str, Any]) -> str:
        pieces = item.get("is")
        if not (self.script and isinstance(pieces, list)):
            return digest(item)
        return "".join(PIECES + (UNREAD if piece is None else printable(piece)) for piece in pieces)


class Balance(Read):
    field: str

    def read(self, result: Mapping[str, Any]) -> float | None:
        return number_at(result, self.field)


class SurveyPlan(NamedTuple):
    """What is looked at around one mutation."""

    surveys: tuple[Survey, ...] = ()
    balance: Balance | None = None
    picture: Query | None = None
    """Taken apart from the rest, while the server has nothing else to do."""

    def looks(self) -> list[Query]:
        """Each request once. The balance goes first, since a list is more likely to be slow."""
        wanted = [self.balance.look] if self.balance else []
        wanted += [survey.look for survey in self.surveys]
        return list({look.key: look for look in wanted}.values())


def comparable(before: Items, after: Items) -> tuple[Items, Items]:
    """Two lists, without what either survey left unread, which is no sign of a change."""
    old, new = dict(before), dict(after)
    for name in before.keys() & after.keys():
        both = [*before[name], *after[name]]
        if name == REST and both[0].startswith(PIECES):
            del old[name], new[name]
        elif any(UNREAD in each for each in both):
            columns = zip(*(each.split(PIECES) for each in both), strict=False)
            read = [
                PIECES.join(row) for row in zip(*(one for one in columns if UNREAD not in one), strict=True)
            ]
            old[name], new[name] = read[: len(before[name])], read[len(before[name]) :]
    return old, new


def left_unread(before: Items, after: Items) -> bool:
    """Whether something may have changed that neither list can name."""
    digests = (each for items in (before, after) for listed in items.values() for each in listed)
    return before.get(REST) != after.get(REST) or any(UNREAD in each for each in digests)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:12]


def printable(name: object) -> str:
    """JSON inside a text can hold half a surrogate pair, which nothing could store."""
    return str(name)[:LONGEST_NAME].encode(errors="replace").decode()


def data_in(result: Mapping[str, Any], after: str = "") -> Iterator[Any]:
    """A successful result's data, in the places where servers put it."""
    if result.get("isError"):
        return
    yield result.get("structuredContent")
    content = result.get("content")
    for block in content[:MOST_ITEMS] if isinstance(content, list) else ():
        if isinstance(block, dict):
            yield _parsed(block.get("text"), after)


def number_at(result: Mapping[str, Any], path: str) -> float | None:
    """Some servers give a number as a text."""
    for data in data_in(result):
        found = _parsed(_at(data, path), "")
        if isinstance(found, int | float) and not isinstance(found, bool) and abs(found) < LARGEST_NUMBER:
            return found
    return None


def object_at(result: Mapping[str, Any], path: str, after: str) -> dict[str, Any] | None:
    found = (_at(data, path, after) for data in data_in(result, after))
    return next((each for each in found if isinstance(each, dict)), None)


def _parsed(value: Any, after: str) -> Any:
    """The JSON that a text holds, whole or following the words `after`. Any other value stays as it is."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    with suppress(ValueError, RecursionError):
        if after and after in value:
            return json.JSONDecoder().raw_decode(value.partition(after)[2].lstrip())[0]
    return value


def _at(data: Any, path: str, after: str | None = None) -> Any:
    """Dots go into objects. With `after`, they go into JSON texts too."""
    for key in filter(None, path.split(".")):
        data = data.get(key) if isinstance(data, dict) else None
        if after is not None:
            data = _parsed(data, after)
    return data


def _without(item: Any, path: str) -> Any:
    if not isinstance(item, dict):
        return item
    first, _, rest = path.partition(".")
    if rest and first in item:
        return {**item, first: _without(item[first], rest)}
    return {key: value for key, value in item.items() if key != path}
