"""What a reply really means. Most servers report a lost answer as an ordinary reply."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from .matching import ALL, Names, first_text, meets, objects_in, texts_at
from .message import Invalid, Message
from .server import Server
from .tables import Keyword, Pattern, Table, Values, Version

ReplyMeaning = Literal["not_sent", "unknown", "tool_error", "not_bought"]
"""`not_bought` is a tool error that is known to come before any purchase."""

# Patterns see this many characters at the start of a reply; `contains` sees as many at its end too.
WINDOW = 4096
# A verdict given as JSON is short, and larger texts are not parsed.
JSON_LIMIT = 64 * 1024


class Wrapper(Table):
    """What a server puts before a failure's own text. `unflagged` ones come without `isError`."""

    starts: Annotated[list[Pattern], Field(min_length=1)]
    tools: Names = ALL
    unflagged: bool = False


class ReplyRule(Table):
    means: Annotated[ReplyMeaning, Keyword]
    tools: Names = ALL
    operations: Names | None = None
    text_field: str | None = None
    starts: list[Pattern] = []
    contains: list[Pattern] = []
    fields: Values = {}
    before_version: Version | None = None
    unflagged: bool = False
    closed: bool = False

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if not (self.starts or self.contains or self.fields):
            raise Invalid(Message("config.reply_sign"))
        if self.contains and self.means != "unknown":
            raise Invalid(Message("config.contains"))
        if self.means in ("not_sent", "not_bought") and any(pattern.match("") for pattern in self.starts):
            raise Invalid(Message("config.empty_match"))
        return self

    def covers(self, tool: str, operation: str | None, failed: bool) -> bool:
        inside = self.operations is None or (operation is not None and operation in self.operations)
        return (failed or self.unflagged) and inside and tool in self.tools

    def matches(self, text: str, objects: list[Mapping[str, Any]], failed: bool) -> bool:
        if self.fields and any(meets(data, self.fields) for data in objects):
            return True
        texts = (
            [t for data in objects for t in texts_at(data, self.text_field)] if self.text_field else [text]
        )
        if any(pattern.match(text, 0, WINDOW) for text in texts for pattern in self.starts):
            return True
        # A success can quote any phrase, so it is never searched.
        ends = [end for text in texts for end in (text[:WINDOW], text[-WINDOW:])] if failed else []
        return any(pattern.search(end) for end in ends for pattern in self.contains)


class Replies(NamedTuple):
    wrappers: Sequence[Wrapper]
    rules: Sequence[ReplyRule]

    def read(
        self, tool: str, operation: str | None, reply: Mapping[str, Any], server: Server
    ) -> ReplyMeaning | None:
        """The meaning that the first matching rule gives."""
        if not (self.rules or self.wrappers):
            return None
        rule, is_hidden_failure = self.match(tool, operation, reply, server)
        if rule:
            return rule.means
        return "tool_error" if is_hidden_failure else None

    def match(
        self, tool: str, operation: str | None, reply: Mapping[str, Any], server: Server
    ) -> tuple[ReplyRule | None, bool]:
        """The first matching rule, and whether the reply is a failure that the server did not flag."""
        result, text, flagged = _parts(reply)
        text, wrapped = self._unwrap(tool, text if len(text) <= 3 * WINDOW else _ends(text), flagged)
        failed = flagged or wrapped
        rules = [rule for rule in self.rules if rule.covers(tool, operation, failed)]
        rules = [rule for rule in rules if server.may_precede(rule.before_version)]
        wants_data = any(rule.fields or rule.text_field for rule in rules)
        objects = objects_in(result, JSON_LIMIT) if wants_data else []
        matching = (rule for rule in rules if rule.matches(text, objects, failed))
        return next(matching, None), wrapped and not flagged

    def _unwrap(self, tool: str, text: str, flagged: bool) -> tuple[str, bool]:
        """Strip one wrapper only: what follows it may be an exception's message, which can quote another."""
        for wrapper in self.wrappers:
            if (flagged or wrapper.unflagged) and tool in wrapper.tools:
                for pattern in wrapper.starts:
                    if found := pattern.match(text, 0, WINDOW):
                        return text[found.end() :], True
        return text, False


def _ends(text: str) -> str:
    """All that patterns can see of a long text: a wrapper and a window at its start, and one at its end."""
    return text[: 2 * WINDOW] + text[-WINDOW:]


def _parts(reply: Mapping[str, Any]) -> tuple[Mapping[str, Any], str, bool]:
    """A reply's result, its text, and whether the server itself calls it a failure."""
    error, result = reply.get("error"), reply.get("result")
    if isinstance(error, dict):
        message = error.get("message")
        return {"structuredContent": error.get("data")}, message if isinstance(message, str) else "", True
    if not isinstance(result, dict):
        return {}, "", False
    return result, first_text(result) or "", result.get("isError") is True
