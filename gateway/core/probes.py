"""A read that tells what an editor has open."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .matching import objects_in, texts_at
from .message import Invalid, Message
from .surveys import Scripted, object_at
from .tables import Keyword, Pattern

Tells = Literal["name", "island", "level", "file"]
# A reply may be of any size, but not one that names a project.
LONGEST_REPLY, LONGEST_NAME = 64 * 1024, 4096


class Probe(Scripted):
    needs: list[str] = []
    tells: Annotated[Tells, Keyword] = "name"
    text_field: str
    patterns: Annotated[list[Pattern], Field(min_length=1)] = [re.compile("(.*)")]

    @model_validator(mode="after")
    def _captures_the_name(self) -> Self:
        if not all(pattern.groups for pattern in self.patterns):
            raise Invalid(Message("config.capture"))
        return self

    def read(self, result: Mapping[str, Any]) -> str | None:
        """`None` if the reply does not tell."""
        if result.get("isError"):
            return None
        if self.after:
            parent, _, field = self.text_field.rpartition(".")
            return self._name_among(texts_at(object_at(result, parent, self.after), field))
        names = (
            self._name_among(texts_at(data, self.text_field)) for data in objects_in(result, LONGEST_REPLY)
        )
        return next(filter(None, names), None)

    def _name_among(self, texts: list[str]) -> str | None:
        for pattern in self.patterns:
            matches = (pattern.match(text, 0, LONGEST_NAME) for text in texts)
            if names := {name for found in matches if found and (name := (found[1] or "").strip())}:
                # Of two names, either could be the wrong project. Half a surrogate pair cannot be stored.
                return names.pop().encode(errors="replace").decode() if len(names) == 1 else None
        return None
