"""Lines of text. What an agent or a server wrote sits behind a margin, apart from our words."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..core.message import Message
from ..text.catalog import render
from ..text.words import Words, visible, visible_lines

NAME_LENGTH = 80  # a refused call may name any tool at all
WARNING = "bold magenta"
DIFF_LINES = [Message(f"diff.{name}") for name in ("no_file", "accepted", "now", "no_newline", "cut")]


class Line(NamedTuple):
    text: str
    style: str = ""
    quoted: bool = False
    aside: str = ""  # follows the text, or goes under it where there is no room


def short(name: object, length: int = NAME_LENGTH) -> str:
    text = str(name)
    return text if len(text) <= length else f"{text[:length]}..."


def clock(moment: float) -> str:
    then = time.localtime(moment)
    return time.strftime("%H:%M:%S" if then[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M:%S", then)


def quoted(text: str) -> list[Line]:
    return [Line(line, quoted=True) for line in visible_lines(text)]


def _is_flat(value: Any) -> bool:
    """Whether a value reads well on one line."""
    if isinstance(value, dict):
        return not value
    if isinstance(value, list):
        return not any(isinstance(item, str | list | dict) for item in value)
    return not (isinstance(value, str) and "\n" in value)


def fields(value: Mapping[str, Any] | list[Any], indent: str = "") -> Iterator[str]:
    """JSON laid out for reading, with nothing left out, and scripts as the lines that they are."""
    if isinstance(value, list):
        labelled = [("-", item) for item in value]
    else:
        labelled = [
            (
                visible(key if re.fullmatch(r"\w[\w.-]*", key) else json.dumps(key, ensure_ascii=False))
                + ":",
                item,
            )
            for key, item in value.items()
        ]
    for label, item in labelled:
        if _is_flat(item):
            shown = f'"{visible(item)}"' if isinstance(item, str) else json.dumps(item)
            yield f"{indent}{label} {shown}"
        else:
            yield f"{indent}{label}"
            if isinstance(item, str):
                yield from (f"{indent}  | {line}" for line in visible_lines(item))
            else:
                yield from fields(item, indent + "  ")


def diff_lines(diff: str, words: Words) -> Iterator[Line]:
    own = {render(message): message for message in DIFF_LINES}
    for number, line in enumerate(visible_lines(diff.removesuffix("\n"))):
        is_own = line in own and (number < 2 or line.startswith("\\"))
        style = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")
        yield Line(words(own[line]) if is_own else line, style, quoted=True)


def answer_texts(answer: Mapping[str, Any]) -> Iterator[str]:
    """A server's result or error. Images and other media are named, not printed."""
    parts = answer.get("content")
    if not parts or not isinstance(parts, list):
        yield from fields(answer)
        return
    for part in parts:
        if isinstance(part, dict) and isinstance(part.get("text"), str):
            yield from visible_lines(part["text"])
        elif isinstance(part, dict) and "data" in part:
            yield visible(f"[{short(part.get('mimeType'))}]")
        else:
            yield from fields([part])
