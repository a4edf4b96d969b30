"""What a rule says of a call."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, model_validator

from .marked_names import Mark
from .matching import Names, meets
from .message import Message, verbatim
from .tables import Keyword, OnArguments, Table, ToolRule, Values, Version

Effect = Literal["read", "mutating"]


class NamedRead(Table):
    """A read that can tell what became of a call. It counts only with its `operations` and `arguments`."""

    tool: str
    hint: str = ""
    operations: list[str] = []
    arguments: Values = {}

    @model_validator(mode="before")
    @classmethod
    def _from_words(cls, given: Any) -> Any:
        return (
            dict(zip(("tool", "hint"), given.split(" ", 1), strict=False))
            if isinstance(given, str)
            else given
        )

    def __hash__(self) -> int:
        return hash(self.tool)

    def is_met_by(self, tool: str, operation: str | None, arguments: Mapping[str, Any]) -> bool:
        if self.operations and (operation is None or operation not in Names.of(self.operations)):
            return False
        return tool == self.tool and meets(arguments, self.arguments)

    def spelt(self, name: str) -> str:
        """For agents, who know the tool as `name`."""
        needs = [f"{path}={' or '.join(map(json.dumps, values))}" for path, values in self.arguments.items()]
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
    harmless: bool | None = None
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
            harmless=later.harmless if self.harmless is None else self.harmless,
            script=self.script or later.script,
            why=effect.why,
            why_confirm=confirm.why_confirm,
            why_locks=locks.why_locks,
            unclear=self.unclear or later.unclear,
        )


class Rule(ToolRule, OnArguments):
    names: Names
    inspect_with: list[NamedRead] = []
    resends: bool | None = None
    marks: list[Annotated[Mark, Keyword]] = []
    harmless: bool | None = None
    script: Annotated[str, Field(min_length=1)] | None = None
    needs: list[str] = []
    before_version: Version | None = None
    why: str = ""
    why_code: str = ""

    def ruling(self, author: Message) -> Ruling:
        own_words = verbatim(self.why) if self.why else Message(self.why_code) if self.why_code else None
        listed = "classify.listed_read" if self.facts["effect"] == "read" else "classify.listed_mutating"
        return Ruling(
            **self.facts,
            resends=self.resends,
            inspect_with=tuple(self.inspect_with),
            marks=frozenset(self.marks),
            harmless=self.harmless,
            script=self.script,
            why=own_words or Message(listed, author=author),
            why_confirm=own_words or holding(author, self.confirm),
            why_locks=own_words or locking(author, self.locks),
        )


def holding(author: Message, confirm: bool | None) -> Message:
    return Message("classify.holds" if confirm else "classify.never_holds", author=author)


def locking(author: Message, locks: bool | None) -> Message:
    return Message("classify.locks" if locks else "classify.never_locks", author=author)
