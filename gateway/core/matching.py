"""How a rule file points at names, and at values inside arguments and replies."""

import fnmatch
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Scalar = str | bool | int | float
Conditions = Mapping[str, Sequence[Scalar | re.Pattern[str]]]
MOST_ITEMS = 256


@dataclass(frozen=True, slots=True)
class Names:
    """Exact names and globs. Case counts, as it does for servers."""

    exact: frozenset[str]
    globs: re.Pattern[str] | None

    @classmethod
    def of(cls, names: Iterable[str]) -> "Names":
        listed = frozenset(names)
        globs = [fnmatch.translate(name) for name in listed if any(sign in name for sign in "*?[")]
        return cls(listed, re.compile("|".join(globs)) if globs else None)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: object, schema_of: Callable[[Any], Any]) -> Any:
        """In a rule file, they are a list that is not empty."""
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(cls.of, schema_of(list[str]) | {"min_length": 1})

    def __contains__(self, name: str) -> bool:
        return name in self.exact or bool(self.globs and self.globs.match(name))


ALL = Names.of(["*"])


def value_at(data: Any, path: str) -> Any:
    """The value at a dotted path, or `None`. A key spelt twice has no one value: a server may take either."""
    for key in path.split("."):
        if not isinstance(data, Mapping) or key not in data:
            return None
        spelling = _plain(key)
        if sum(_plain(other) == spelling for other in data) > 1:
            return None
        data = data[key]
    return data


def _plain(key: str) -> str:
    return key.casefold().replace("_", "").replace("-", "").strip()


def meets(data: Any, conditions: Conditions) -> bool:
    """Whether each path holds one of its values. Types count: neither 1 nor "true" is true."""
    for path, values in conditions.items():
        found = value_at(data, path)
        if not any(_fits(found, value) for value in values):
            return False
    return True


def _fits(found: Any, wanted: Scalar | re.Pattern[str]) -> bool:
    if isinstance(wanted, re.Pattern):
        return isinstance(found, str) and bool(wanted.fullmatch(found))
    return type(found) is type(wanted) and found == wanted


def texts_at(data: Any, path: str) -> list[str]:
    """The texts at a dotted path, where `*` stands for each of a list's first items."""
    found = [data]
    for key in path.split("."):
        if key == "*":
            found = [item for value in found if isinstance(value, list) for item in value[:MOST_ITEMS]]
        else:
            found = [value.get(key) for value in found if isinstance(value, dict)]
        del found[MOST_ITEMS:]
    return [value for value in found if isinstance(value, str)]


def first_text(result: Mapping[str, Any]) -> str | None:
    content = result.get("content")
    for block in content[:MOST_ITEMS] if isinstance(content, list) else ():
        if isinstance(block, dict) and isinstance(text := block.get("text"), str):
            return text
    return None


def parse_object(text: Any, limit: int) -> dict[str, Any] | None:
    """The JSON object that a text holds, if it is one and no longer than `limit`."""
    if not isinstance(text, str) or len(text) > limit or not text.lstrip().startswith("{"):
        return None
    try:
        parsed: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed


def objects_in(result: Mapping[str, Any], limit: int) -> list[Mapping[str, Any]]:
    """A result's data, in the two places where servers put it."""
    found = (result.get("structuredContent"), parse_object(first_text(result), limit))
    return [data for data in found if isinstance(data, dict)]
