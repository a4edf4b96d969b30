"""Slips in the spelling of TOML itself, explained without quoting a value, which may be a secret."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.message import Message, about
from .errors import ConfigError

Location = tuple[str | int, ...]

# Comments and every form of string, so that a quote inside one is not taken for the start of another.
TOKEN = re.compile(
    r"""\#[^\n]* | '{3}.*?'{3,5} | '[^'\n]*'
    | "{3}(?P<triple>[^"\n]*[^"\\\n])"{3}(?!") | "{3}(?:\\.|[^\\])*?"{3,5}
    | "(?P<plain>(?:\\[^\n]|[^"\\\n])*)" | ["'](?P<unclosed>[^\n]*)""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
# In a file that does not parse, there is also "C:\tools\", whose last backslash swallows the quote.
BROKEN_TOKEN = re.compile(
    r""" "(?P<folder>(?:\\[^"\n]|[^"\\\n])*\\)"(?=[ \t\]}]*(?:,|\#|$)) | """ + TOKEN.pattern, TOKEN.flags
)
# Escapes that someone who doubles backslashes writes on purpose.
MEANT = re.compile(r'\\(?:\\|"|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8})')
PATH_START = re.compile(
    r"""(?:^|(?<=[=;]))(?:[A-Za-z]:(?=[\\/]) | \.{1,2}(?=\\) | ~(?=\\) | \\\\[\w.$-]{2,}(?=\\)
                         | (?:\$\{\w+\}|%\w+%)(?=\\\w\w))
    | (?<=[\s"'])[A-Z]:(?=\\\w\w)
    | ^[\w.-]+(?=(?:\\[\w .-]+)+\.[A-Za-z]\w{0,5}$)""",
    re.VERBOSE,
)
PATH_KEY = re.compile(r"\b(?:root|cwd|command|rules|tls_cert|tls_key)[ \t]*=[ \t]*$")

# What the eye misses on the line.
ODD_CHARACTERS = (
    ("\0", Message("config.mixed_encodings")),
    ("“”„«»‘’", Message("config.curled_quotes")),
    ("\u00a0\u202f\u200b\ufeff", Message("config.invisible_space")),
)


def dotted(location: Sequence[str | int]) -> Message | str:
    """A key as TOML spells it, with list items counted from 1."""
    name: Message | str = ""
    for part in location:
        if isinstance(part, int):
            name = Message("config.item", key=name, number=part + 1)
            continue
        visible = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in part)
        key = part if re.fullmatch(r"[\w-]+", part, re.ASCII) else f'"{visible}"'
        name = Message("config.inside", table=name, key=key) if name else key
    return name


def refuse_windows_paths(text: str, path: Path, *, parses: bool) -> None:
    """Raise for a path whose backslashes TOML takes for escapes, whether or not the file parses."""
    tokens = (TOKEN if parses else BROKEN_TOKEN).finditer(text)
    if slips := list(filter(_is_path, tokens)):
        place = Message("config.at_line", path=str(path), line=text.count("\n", 0, slips[0].start()) + 1)
        key = dotted(_location_of_first(text, slips))
        raise ConfigError(about(place, key, text=Message("config.backslashes")))


def _is_path(token: re.Match[str]) -> bool:
    """Whether a double-quoted string holds a path with single backslashes."""
    written = token[token.lastgroup] if token.lastgroup and token.lastgroup != "unclosed" else ""
    if "\\" not in MEANT.sub("", written):
        return False
    if PATH_KEY.search(token.string[max(0, token.start() - 80) : token.start()]):
        return True
    found = PATH_START.search(written)
    return found is not None and "\\" in MEANT.sub("", written[found.start() :])


def _location_of_first(text: str, tokens: Sequence[re.Match[str]]) -> Location:
    """The key of the first string, found by parsing the file with a marker in its place."""
    for token in reversed(tokens):
        marker = r'"\u0000here"' if token is tokens[0] else '""'
        text = text[: token.start()] + marker + text[token.end() :]
    with suppress(ValueError, RecursionError):
        return next((at for at, value in _leaves(tomllib.loads(text), ()) if value == "\0here"), ())
    return ()


def _leaves(value: Any, at: Location) -> Iterator[tuple[Location, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*at, key))
    else:
        yield at, value


def explain_syntax(text: str, path: Path, error: Exception) -> Message:
    """One message for a file that does not parse: its line, its key, and what is wrong."""
    told = re.fullmatch(r"(.*) \(at (?:line (\d+), column \d+|end of document)\)", str(error), re.DOTALL)
    if not told:
        return Message("config.too_deep", path=str(path))
    lines = text.rstrip("\n").split("\n")
    number = min(int(told[2] or len(lines)), len(lines))
    bare = TOKEN.sub("", lines[number - 1])
    key = re.match(r"\s*([a-z_.]{1,40})\s*=(?!=)", bare)  # Anything else may be a pasted secret.
    place = Message("config.at_line", path=str(path), line=number)
    return about(place, key[1] if key else "", text=_cause(told[1], bare))


def _cause(complaint: str, bare: str) -> Message:
    """`bare` is the line without its comment and its strings."""
    if complaint.startswith(("Cannot overwrite", "Cannot declare", "Cannot redefine", "Duplicate")):
        return Message("config.twice")
    if complaint.startswith(("Unescaped", "Invalid hex", "Escaped character")):
        return Message("config.escape")
    for characters, cause in ODD_CHARACTERS:
        if any(character in bare for character in characters):
            return cause
    return Message("config.not_toml")
