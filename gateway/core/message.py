"""Something to tell a person, as a code with parameters. The catalog makes a sentence of it, at the edge."""

import json
from collections.abc import Callable
from typing import Any, TypeAlias

Value: TypeAlias = "str | float | Message | tuple[Value, ...]"


class Message:
    """`Message("gate.silent", seconds=30)` names the entry `silent` of the catalog's topic `gate`.

    Other people's words, such as a server's, are parameters. A tuple is shown as a list.
    """

    __slots__ = ("code", "params")

    def __init__(self, code: str, /, **params: Value) -> None:
        self.code = code
        self.params = params

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and (self.code, self.params) == (other.code, other.params)

    def __hash__(self) -> int:
        return hash(self.code)

    def __repr__(self) -> str:
        return f"Message({self.code!r}, **{self.params!r})"

    def edited(self, edit: Callable[[str], str]) -> "Message":
        """The same, with `edit` applied to each text among its parameters."""
        return Message(self.code, **{name: _edited(value, edit) for name, value in self.params.items()})

    def as_json(self) -> dict[str, Any]:
        return {"code": self.code, "params": {name: _as_json(value) for name, value in self.params.items()}}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Message":
        return cls(data["code"], **{name: _from_json(value) for name, value in data["params"].items()})

    def stored(self) -> str:
        return json.dumps(self.as_json(), separators=(",", ":"))

    @classmethod
    def from_stored(cls, text: str) -> "Message":
        """Format 1 of the journal stored English sentences."""
        try:
            return cls.from_json(json.loads(text))
        except (ValueError, LookupError, TypeError, AttributeError):
            return verbatim(text)


class Invalid(ValueError):
    """What a validator raises."""

    def __init__(self, message: Message) -> None:
        super().__init__(message.code)
        self.message = message


def verbatim(text: str) -> Message:
    """Words that are not the catalog's, such as those of a user's rule file."""
    return Message("common.verbatim", text=text)


def sentences(first: Message, *others: Message) -> Message:
    """One after the other."""
    if not others:
        return first
    return Message("common.sentences", first=first, second=sentences(*others))


def about(*subjects: Message | str, text: Message) -> Message:
    """The text after a colon, as in "file: key: text". An empty subject is left out."""
    for subject in filter(None, reversed(subjects)):
        text = Message("common.about", subject=subject, text=text)
    return text


def _edited(value: Value, edit: Callable[[str], str]) -> Value:
    if isinstance(value, Message):
        return value.edited(edit)
    if isinstance(value, tuple):
        return tuple(_edited(item, edit) for item in value)
    return edit(value) if isinstance(value, str) else value


def _as_json(value: Value) -> Any:
    if isinstance(value, tuple):
        return [_as_json(item) for item in value]
    return value.as_json() if isinstance(value, Message) else value


def _from_json(data: Any) -> Value:
    if isinstance(data, list):
        return tuple(map(_from_json, data))
    return Message.from_json(data) if isinstance(data, dict) else data
