"""The three ways in which a file tool ends."""

from dataclasses import dataclass
from typing import Any

from ..core.message import Message
from ..errors import ExplainedError


class FileRefusal(ExplainedError):
    """The call is refused and nothing was touched: stale_version, outside_project or no_access."""

    def __init__(self, reason: str, message: Message) -> None:
        super().__init__(message)
        self.reason = reason


class FileFailure(ExplainedError):
    """The call cannot be done as asked, and changed nothing. The agent gets the message as a tool error."""


@dataclass(frozen=True, slots=True)
class FileAnswer:
    result: dict[str, Any]
    diff: str | None = None
    verified: bool = False


def text_result(*texts: str, version: str | None = None) -> dict[str, Any]:
    """Text alone: several clients hide it from the model when there is structured content too."""
    # A file's name may hold a lone surrogate, which JSON cannot carry.
    content = [{"type": "text", "text": text.encode(errors="replace").decode()} for text in texts if text]
    return {"content": content} | ({"_meta": {"ecluse/version": version}} if version else {})
