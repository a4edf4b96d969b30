"""The message catalog: a folder for each language, with a TOML file for each topic.

An entry is a sentence with `{blanks}`, or a table of two, `one` and `other`, chosen by the blank `count`.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Literal

from ..core.message import Message, Value

Language = Literal["en", "fr"]
Entry = str | dict[str, str]

LANGUAGES: tuple[Language, ...] = ("en", "fr")
FOLDER = Path(__file__).parent
BLANK = re.compile(r"\{(\w+)\}")


@cache
def topics() -> list[str]:
    return sorted(path.stem for path in (FOLDER / "en").glob("*.toml"))


@cache
def entries(language: str, topic: str) -> dict[str, Entry]:
    import tomllib  # The hook starts faster without it.

    return tomllib.loads((FOLDER / language / f"{topic}.toml").read_text("utf-8"))


def entry(code: str, language: str) -> Entry | None:
    topic, _, name = code.partition(".")
    return entries(language, topic).get(name) if topic in topics() else None


def knows(code: str) -> bool:
    """A stored message may have a code, or a keyword, that this release's catalog lacks."""
    return entry(code, "en") is not None


def render(
    message: Message,
    language: str = "en",
    own: Callable[[str], str] = str,
    quoted: Callable[[str], str] = str,
) -> str:
    """The sentence. The catalog's words go through `own`, and the parameters' through `quoted`."""

    def show(value: Value) -> str:
        if isinstance(value, Message):
            return render(value, language, own, quoted)
        if isinstance(value, tuple):
            return ", ".join(map(show, value))
        return quoted(value) if isinstance(value, str) else _number(value, language)

    params = message.params
    template = entry(message.code, language)
    if template is None:  # Another release stored it.
        return show((message.code, *params.values()))
    if isinstance(template, dict):
        template = template[_plural(params.get("count"), language)]
    return BLANK.sub(lambda blank: show(params.get(blank[1], "")), own(template))


def _plural(count: object, language: str) -> str:
    if language == "fr" and isinstance(count, int | float):
        return "one" if count < 2 else "other"
    return "one" if count == 1 else "other"


def _number(value: float, language: str) -> str:
    text = str(round(value, 3)).removesuffix(".0")
    return text.replace(".", ",") if language == "fr" else text
