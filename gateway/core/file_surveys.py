"""A survey of the one file that a call writes, and the text that the call would leave in it."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from .matching import first_text, value_at
from .message import Invalid, Message
from .replies import WINDOW
from .surveys import Items, Survey, Unit, data_in, digest, printable
from .tables import Pattern


class Text(NamedTuple):
    text: str | None
    """`None` where the server says that there is no such file."""


class FileSurvey(Survey):
    """The read gets the call's arguments `path` and `copied`. It writes `content`, or `old` and `new`."""

    unit: Unit = "files"
    path: Annotated[str, Field(min_length=1)]
    copied: list[str] = []
    text_field: str = ""
    missing: list[Pattern] = []
    content: str = ""
    old: str = ""
    new: str = ""
    every: str = ""
    other_arguments: list[str] = []

    @model_validator(mode="after")
    def _is_one_edit(self) -> Self:
        self.check_names()
        if bool(self.old) != bool(self.new) or (self.content and self.old):
            raise Invalid(Message("config.survey_edit"))
        return self

    @property
    def id(self) -> str:
        return digest([self.look.key, "", "", []])

    def applied(self, text: str | None, arguments: Mapping[str, Any]) -> str | None:
        """The text after the call, or `None` if that is not sure."""
        if self._has_unknown(arguments):
            return None
        if self.content:
            content = value_at(arguments, self.content)
            return content if isinstance(content, str) else None
        old, new = value_at(arguments, self.old), value_at(arguments, self.new)
        if not (text and old and isinstance(old, str) and isinstance(new, str)):
            return None
        if text.count(old) > 1 and value_at(arguments, self.every) is not True:
            return None
        return text.replace(old, new)

    def _has_unknown(self, arguments: Mapping[str, Any]) -> bool:
        """Another argument, such as a range of lines, could change what the call writes."""
        parent = (self.content or self.old).rpartition(".")[0]
        given = value_at(arguments, parent) if parent else arguments
        if not isinstance(given, Mapping):
            return True
        paths = (self.content, self.old, self.new, self.every, self.path, *self.other_arguments)
        known = {path.rpartition(".")[2] for path in paths}
        return any(value is not None and key not in known for key, value in given.items())

    @property
    def name(self) -> str:
        return printable(value_at(self.arguments, self.path))

    def for_call(self, arguments: Mapping[str, Any]) -> "FileSurvey | None":
        filled: Mapping[str, Any] = self.arguments
        for path in (self.path, *self.copied):
            value = value_at(arguments, path)
            if not isinstance(value, str):
                return None
            filled = _with(filled, path, value)
        return self.model_copy(update={"arguments": filled})

    def read(self, result: Mapping[str, Any]) -> Items | None:
        if not (found := self.text_in(result)):
            return None
        return {} if found.text is None else {self.name: [digest(found.text)]}

    def text_in(self, result: Mapping[str, Any]) -> Text | None:
        """`None` unless the reply holds the file's text, or says that it is missing."""
        said = first_text(result)
        if result.get("isError"):
            # A traceback names its exception last.
            is_missing = any(pattern.search((said or "")[-WINDOW:]) for pattern in self.missing)
            return Text(None) if is_missing else None
        texts = (value_at(data, self.text_field) for data in data_in(result)) if self.text_field else [said]
        return next((Text(text) for text in texts if isinstance(text, str)), None)


def _with(data: Any, path: str, value: str) -> dict[str, Any]:
    table = data if isinstance(data, Mapping) else {}
    first, _, rest = path.partition(".")
    return {**table, first: _with(table.get(first), rest, value) if rest else value}
