"""A dispatcher is one tool that runs whichever operation its arguments name."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import Field

from .matching import objects_in, texts_at
from .ruling import Effect, Rule
from .tables import Table

GROUP = re.compile(r"[\w-]+(?:\.[\w-]+)*", re.ASCII)
NAME = re.compile(r"[\w-]+", re.ASCII)
LONGEST_NAME = 200
ROUTING_WORD = re.compile(r"tool|name|method|op|action|command|cmd|func|call|batch|script|code|group", re.I)
# The largest real toolset takes a few hundred kilobytes to describe.
DESCRIPTION_LIMIT = 2 * 1024 * 1024


class Describer(Table):
    """The read that lists a group's operations, each with the server's own word for its effect."""

    tool: str
    list_field: str = "tools"
    mode_fields: Annotated[list[str], Field(min_length=1)]
    read_modes: list[str] = []
    mutating_modes: list[str] = []

    def effect(self, entry: Mapping[str, Any]) -> Effect | None:
        """`None` where the server's word decides nothing."""
        said = {mode for path in self.mode_fields for mode in texts_at(entry, path)}
        if not said.isdisjoint(self.mutating_modes):
            return "mutating"
        return "read" if said and said <= set(self.read_modes) else None


class Dispatcher(Table):
    name_argument: str | None = None
    group_argument: str | None = None
    other_arguments: list[str] = []
    described_by: Describer | None = None
    operations: list[Rule] = []
    reads: dict[str, list[str]] = {}

    def over(self, later: "Dispatcher") -> "Dispatcher":
        """A user's file may add operations to a built-in dispatcher without describing it again."""
        keys = ("name_argument", "group_argument", "described_by")
        filled = {key: getattr(self, key) or getattr(later, key) for key in keys}
        return self.model_copy(
            update=filled | {"other_arguments": self.other_arguments + later.other_arguments}
        )

    def operation(self, arguments: Mapping[str, Any]) -> str | None:
        """`Group.Name`, or `None` when the server might run something other than what we would show."""
        for key, value in arguments.items():
            expected = key in (self.name_argument, self.group_argument) or key in self.other_arguments
            if not expected and _might_route(key, value):
                return None
        name = arguments.get(self.name_argument or "")
        if not _is(NAME, name):
            return None
        if self.group_argument is None or self.group_argument not in arguments:
            return str(name)
        group = arguments[self.group_argument]
        return f"{group}.{name}" if _is(GROUP, group) else None

    def described(
        self, arguments: Mapping[str, Any], result: Mapping[str, Any]
    ) -> Iterator[tuple[str, Effect | None]]:
        """The operations in the describer's result. Only those of the group that was asked for count."""
        group = arguments.get(self.group_argument) if self.group_argument else None
        if self.described_by is None or (self.group_argument and not _is(GROUP, group)):
            return
        prefix = f"{group}." if group else ""
        for data in objects_in(result, DESCRIPTION_LIMIT):
            entries = data.get(self.described_by.list_field)
            for entry in entries if isinstance(entries, list) else ():
                if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
                    continue
                name = entry["name"].removeprefix(prefix)
                if _is(NAME, name):
                    yield prefix + name, self.described_by.effect(entry)


def _is(form: re.Pattern[str], value: Any) -> bool:
    return isinstance(value, str) and len(value) <= LONGEST_NAME and bool(form.fullmatch(value))


def _might_route(key: str, value: Any) -> bool:
    """Whether an argument that the rule file does not know could name another operation."""
    if isinstance(value, str | list) or ROUTING_WORD.search(key):
        return True
    return isinstance(value, dict) and any(ROUTING_WORD.search(inner) for inner in value)
