"""How a command becomes the project's operator."""

import getpass
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.message import Message
from ..errors import EcluseError
from ..home.language import project_language
from ..text.printing import language, speak, spoken

if TYPE_CHECKING:
    from ..operators.client import Operator
    from .screen import Screen

TOKEN_VARIABLE = "ECLUSE_OPERATOR_TOKEN"


def at_keyboard() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask_passphrase(prompt: Message, if_missing: Message) -> str:
    """Typed unseen, or else the next line of stdin."""
    try:
        if at_keyboard():
            typed = getpass.getpass(spoken(prompt))
        else:
            # PowerShell may put a byte order mark before what it pipes.
            typed = sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n") if sys.stdin else ""
    except EOFError:
        typed = ""
    except UnicodeError:
        raise EcluseError(Message("command.passphrase_not_text")) from None
    if not typed:
        raise EcluseError(if_missing)
    return typed


class Dialer:
    """Connects as often as needed, and asks for the passphrase once."""

    def __init__(self, config: Path | None, home: Path | None, *, events: bool = False) -> None:
        self._config, self._home, self._events = config, home, events
        self._passphrase: str | None = None

    def __call__(self, after: int | None = None) -> "Operator":
        from ..operators.client import Operator, OperatorError

        while True:
            try:
                return Operator.local(
                    self._config,
                    self._home,
                    token=os.environ.get(TOKEN_VARIABLE, "").strip(),
                    passphrase=self._passphrase,
                    after=after,
                    events=self._events,
                )
            except OperatorError as error:
                if error.reason == "unauthorized" and os.environ.get(TOKEN_VARIABLE, "").strip():
                    raise EcluseError(Message("operator.token_refused", variable=TOKEN_VARIABLE)) from None
                if error.reason != "passphrase_required" or self._passphrase is not None:
                    raise
            prompt = Message("terminal.ask_passphrase")
            self._passphrase = ask_passphrase(prompt, Message("operator.passphrase_missing"))


def connected(config: Path | None, home: Path | None, *, events: bool = False) -> "Operator":
    """A client of the project's running gateway, for use in a `with` block."""
    operator = Dialer(config, home, events=events)()
    # The gateway's own is a last resort: a client that started it may have stripped the system's language.
    speak(lambda: project_language(config, if_unreadable=operator.welcome["project"]["language"]))
    return operator


@contextmanager
def session(config: Path | None, home: Path | None) -> Iterator[tuple["Operator", "Screen"]]:
    """The same with a screen."""
    from .screen import Screen

    with connected(config, home) as operator:
        yield operator, Screen(language())
