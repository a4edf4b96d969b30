"""The language that the running command speaks, and the way to say something in it."""

import sys
from collections.abc import Callable
from functools import cache
from typing import TextIO

from ..core.message import Message
from .catalog import render
from .words import Words, plain_spaces, system_language, visible

_choose: Callable[[], str] = system_language


def speak(choose: Callable[[], str]) -> None:
    """It is chosen at the first sentence, so a command that says nothing reads no file for it."""
    global _choose
    _choose = cache(choose)


def language() -> str:
    return _choose()


def spoken(message: Message, file: TextIO | None = None, quoted: Callable[[str], str] = visible) -> str:
    """The sentence, fit for that stream."""
    words = Words(language(), getattr(file or sys.stdout, "encoding", None))
    return render(message, words.language, own=lambda text: words.spell(plain_spaces(text)), quoted=quoted)


def say(message: Message, file: TextIO | None = None) -> None:
    print(spoken(message, file), file=file, flush=True)


def log_line(write: Callable[..., None], message: Message, **extra: object) -> None:
    """A line of the gateway's log: in the user's language on screen, and in English in the file."""
    write(render(message), extra={"sentence": message, **extra})


def complain(message: Message) -> None:
    """An error's lines. It may quote several of another program's."""
    text = spoken(message, sys.stderr, lambda quoted: "\n".join(map(visible, quoted.split("\n"))))
    print("ecluse:", text, file=sys.stderr)
