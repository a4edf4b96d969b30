"""A read that tells what an editor has open."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .matching import objects_in, texts_at
from .surveys import Query, object_at

Tells = Literal["name", "island", "level", "file"]
# A reply may be of any size, but not one that names a project.
LONGEST_REPLY, LONGEST_NAME = 64 * 1024, 4096


@dataclass(frozen=True, slots=True)
class Probe:
    look: Query
    path: str
    patterns: tuple[re.Pattern[str], ...]
    tells: Tells = "name"
    needs: frozenset[str] = frozenset()
    after: str = ""

    def read(self, result: Mapping[str, Any]) -> str | None:
        """`None` if the reply does not tell."""
        if result.get("isError"):
            return None
        if self.after:
            parent, _, field = self.path.rpartition(".")
            return self._name_among(texts_at(object_at(result, parent, self.after), field))
        names = (self._name_among(texts_at(data, self.path)) for data in objects_in(result, LONGEST_REPLY))
        return next(filter(None, names), None)

    def _name_among(self, texts: list[str]) -> str | None:
        for pattern in self.patterns:
            matches = (pattern.match(text, 0, LONGEST_NAME) for text in texts)
            if names := {name for found in matches if found and (name := (found[1] or "").strip())}:
                # Of two names, either could be the wrong project. Half a surrogate pair cannot be stored.
                return names.pop().encode(errors="replace").decode() if len(names) == 1 else None
        return None
