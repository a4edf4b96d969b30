"""JSON with comments and trailing commas, read and edited in place so that the rest of a file stays as it is.

Comments and trailing commas are overwritten with spaces in a copy of the text. The standard parser reads
that copy, and its offsets are good for the original.
"""

import json
import re
from typing import Any, NamedTuple

from ..core.message import Message
from ..errors import BadValue

Keys = tuple[str | int, ...]

STRING = r'"(?:[^"\\\n]|\\.)*"'
COMMENT = re.compile(rf"{STRING}|(//[^\n]*|/\*[\s\S]*?\*/)")
LAST_COMMA = re.compile(rf"{STRING}|(,)(?=\s*[\]}}])")
GAP = re.compile(r"[\s,:]*")
# A whole string that starts as a Windows path does. The lookahead lets it end in a backslash.
WINDOWS_PATH = re.compile(r'"((?:[A-Za-z]:|\.\.?|%\w+%)\\[^"\n]*)"(?=\s*[,\]}])')
SINGLE_BACKSLASH = re.compile(r"(?<!\\)(?:\\\\)*\\(?!\\|/|u[0-9A-Fa-f]{4})")


class Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0], text)


def _standard(text: str) -> str:
    return _blank(LAST_COMMA, _blank(COMMENT, text))


def extensions(text: str) -> list[str]:
    """What the text holds beyond standard JSON."""
    bare = _blank(COMMENT, text)
    found = {"comments": bare != text, "trailing commas": _blank(LAST_COMMA, bare) != bare}
    return [name for name, present in found.items() if present]


def parse(text: str) -> Any:
    """The value, or `{}` for a file without one. A `ValueError` gives the line and the cause."""
    standard = _standard(text)
    try:
        return json.loads(standard) if standard.strip() else {}
    except json.JSONDecodeError as error:
        cause = path_slip(standard.split("\n", error.lineno - 1)[-1], first_line=True)
        cause = cause or Message("config.json_invalid", complaint=error.msg)
        raise BadValue(Message("config.json_line", line=error.lineno, cause=cause)) from None
    except RecursionError:
        raise BadValue(Message("config.json_too_deep")) from None


def path_slip(text: str, first_line: bool = False) -> Message | None:
    """Advice for a Windows path whose backslashes JSON takes for escapes, whether or not it parses."""
    for found in WINDOWS_PATH.finditer(text):
        if first_line and "\n" in text[: found.start()]:
            break
        if SINGLE_BACKSLASH.search(found[1]):
            return Message("config.json_backslashes")
    return None


def source_of(text: str, keys: Keys) -> str:
    """A value as it is spelt in the text, without its comments."""
    standard = _standard(text)
    member = _find(standard, keys)
    return standard[member.value : member.end]


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a key whose parent exists. In a list, an index past the end appends."""
    if not _standard(text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    standard = _standard(text)
    parent = _find(standard, keys[:-1])
    members = _members(standard, parent.value)
    unit = found[1] if (found := re.search(r'(?m)^([ \t]+)"', standard)) else "  "

    def spelt(indent: str) -> str:
        return json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", f"\n{indent}")

    for old in reversed(members):
        if old.key == keys[-1]:
            return text[: old.value] + spelt(_indent(text, old.start)) + text[old.end :]
    label = "" if isinstance(keys[-1], int) else f"{json.dumps(keys[-1], ensure_ascii=False)}: "
    close = parent.end - 1
    at = len(text[:close].rstrip())
    outer = _indent(text, parent.value)
    if not members:
        new = f"\n{outer}{unit}{label}{spelt(outer + unit)}"
        return text[:at] + new + ("" if "\n" in text[at:close] else f"\n{outer}") + text[at:]
    last = members[-1]
    if "\n" in text[parent.value : close]:
        indent = _indent(text, last.start) if "\n" in text[parent.value : last.start] else outer + unit
        new = f"\n{indent}{label}{spelt(indent)}"
    else:
        new = f" {label}{json.dumps(value, ensure_ascii=False)}"
    if "," in _blank(COMMENT, text[last.end : close]):
        return f"{text[:at]}{new},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{new}{text[at:]}"


def remove(text: str, keys: Keys) -> str:
    """Take out a key or an item. The comments around it stay."""
    standard = _standard(text)
    parent = _find(standard, keys[:-1])
    members = _members(standard, parent.value)
    at = next(at for at, member in enumerate(members) if member.key == keys[-1])
    bare, gone = _blank(COMMENT, text), members[at]
    start, end = gone.start, gone.end
    if bare[end:].lstrip().startswith(","):
        comma = bare.index(",", end)
        text = text[:comma] + text[comma + 1 :]
    elif at:
        comma = bare.index(",", members[at - 1].end)
        text, start, end = text[:comma] + text[comma + 1 :], start - 1, end - 1
    before, after = text[:start].rstrip(" \t"), text[end:].lstrip(" \t")
    if before.endswith("\n"):
        text = before + after[1:] if after.startswith("\n") else text[:start] + after
    else:
        text = before + text[end:]
    given_twice = isinstance(gone.key, str) and any(other.key == gone.key for other in members[at + 1 :])
    return remove(text, keys) if given_twice else text


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]


def _skip(standard: str, at: int) -> int:
    gap = GAP.match(standard, at)
    return gap.end() if gap else at


def _members(standard: str, opening: int) -> list[Member]:
    read = json.JSONDecoder().raw_decode
    members: list[Member] = []
    start = _skip(standard, opening + 1)
    while standard[start] not in "]}":
        key, value = read(standard, start) if standard[opening] == "{" else (len(members), start)
        value = _skip(standard, value)
        members.append(Member(key, start, value, read(standard, value)[1]))
        start = _skip(standard, members[-1].end)
    return members


def _find(standard: str, keys: Keys) -> Member:
    start = _skip(standard, 0)
    found = Member("", start, start, len(standard.rstrip()))
    for key in keys:
        # Of a key given twice, parsers keep the last.
        found = [member for member in _members(standard, found.value) if member.key == key][-1]
    return found
