"""What a reply really means. Most servers report a lost answer as an ordinary reply."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .connector import ReplyMeaning
from .matching import Conditions, Names, first_text, meets, objects_in

# Patterns see this many characters at the start of a reply; `contains` sees as many at its end too.
WINDOW = 4096
# A verdict given as JSON is short, and larger texts are not parsed.
JSON_LIMIT = 64 * 1024


@dataclass(frozen=True, slots=True)
class Wrapper:
    """What a server puts before a failure's own text. `unflagged` ones come without `isError`."""

    tools: Names
    patterns: tuple[re.Pattern[str], ...]
    unflagged: bool


@dataclass(frozen=True, slots=True)
class ReplyRule:
    means: ReplyMeaning
    tools: Names
    starts: tuple[re.Pattern[str], ...]
    contains: tuple[re.Pattern[str], ...]
    fields: Conditions
    unflagged: bool


@dataclass(frozen=True, slots=True)
class Replies:
    wrappers: tuple[Wrapper, ...] = ()
    rules: tuple[ReplyRule, ...] = ()

    def read(self, tool: str, reply: Mapping[str, Any]) -> ReplyMeaning | None:
        if not self.wrappers and not self.rules:
            return None
        result, text, flagged = _parts(reply)
        start, wrapped = self._unwrap(tool, text[:WINDOW], flagged)
        failed = flagged or wrapped
        objects = None
        for rule in self.rules:
            if not (failed or rule.unflagged) or tool not in rule.tools:
                continue
            if any(pattern.match(start) for pattern in rule.starts):
                return rule.means
            # A success can quote any phrase, so it is never searched.
            if failed and any(p.search(start) or p.search(text[-WINDOW:]) for p in rule.contains):
                return rule.means
            if rule.fields:
                objects = objects_in(result, JSON_LIMIT) if objects is None else objects
                if any(meets(data, rule.fields) for data in objects):
                    return rule.means
        return "tool_error" if wrapped and not flagged else None

    def _unwrap(self, tool: str, text: str, flagged: bool) -> tuple[str, bool]:
        """Strip one wrapper only: what follows it may be an exception's message, which can quote another."""
        for wrapper in self.wrappers:
            if (flagged or wrapper.unflagged) and tool in wrapper.tools:
                for pattern in wrapper.patterns:
                    if found := pattern.match(text):
                        return text[found.end() :], True
        return text, False


def _parts(reply: Mapping[str, Any]) -> tuple[Mapping[str, Any], str, bool]:
    """A reply's result, its text, and whether the server itself calls it a failure."""
    error, result = reply.get("error"), reply.get("result")
    if isinstance(error, dict):
        message = error.get("message")
        return {"structuredContent": error.get("data")}, message if isinstance(message, str) else "", True
    if not isinstance(result, dict):
        return {}, "", False
    return result, first_text(result) or "", result.get("isError") is True
