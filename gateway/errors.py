"""Errors that a person will read."""

import errno
from typing import TYPE_CHECKING

from .core.message import Invalid, Message, verbatim
from .text.catalog import render

if TYPE_CHECKING:
    from .core.calls import Call

READ_ONLY = Message("errno.read_only")


class ExplainedError(Exception):
    """`message` is for the catalog, and `str()` gives it in English."""

    def __init__(self, message: Message | str = "") -> None:
        super().__init__(message)
        self.message = verbatim(message) if isinstance(message, str) else message

    def __str__(self) -> str:
        return render(self.message)


class EcluseError(ExplainedError):
    """A fault that the user can mend. Commands show it as plain lines, in place of a traceback."""


class NotFound(EcluseError):
    """No such call, agent, connection or operator."""


class Conflict(EcluseError):
    """What was asked for no longer fits, as when a call has moved on."""

    def __init__(self, message: Message, call: "Call | None" = None) -> None:
        super().__init__(message)
        self.call = call


class BadValue(ExplainedError, ValueError):
    """For where a `ValueError` is expected, as in pydantic's validators."""


def os_cause(error: OSError) -> Message:
    """Python words an `errno` in English. Windows words its own errors, in the user's language."""
    for message in (Message(f"errno.{errno.errorcode.get(error.errno or 0)}"), READ_ONLY):
        if render(message) == error.strerror:
            return message
    return verbatim(error.strerror or str(error))


def cause_of(error: Exception) -> Message:
    """Our own explanation if there is one, else the system's, else a library's words."""
    if isinstance(error, ExplainedError | Invalid):
        return error.message
    return os_cause(error) if isinstance(error, OSError) else verbatim(str(error))
