"""fs_read, fs_list and fs_search. Each is bounded, and says so when it stops short."""

import base64
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any

from ..home.redaction import MASK
from ..system.text_files import encoding_of, start_of_line
from .answers import FileFailure, FileRefusal, text_result
from .arguments import List, Read, Search
from .bounds import SKIPPED_FOLDERS, Bounds
from .content import (
    ASSET_SUFFIXES,
    HEAD_BYTES,
    Scrub,
    holds_keys,
    is_binary,
    line_count,
    lines_of,
    load,
    text_of,
    version_of,
)
from .readings import Readings, partial

READ_CHARACTERS = 80_000  # about 20,000 tokens: clients cut longer results
IMAGE_BYTES = 3_750_000  # 5 MB in base64, which is what models accept
LISTED = 1000
MATCHES = 200
EXCERPT_CHARACTERS = 240
WALK_ENTRIES = 100_000
WALK_SECONDS = 10
MOST_GLOBS = 64
# The innermost choice of a glob. Braces with no comma are part of a name, as around a GUID.
CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
IMAGES = {"png": rb"\x89PNG\r\n", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"RIFF.{4}WEBP"}


def shown_file(bounds: Bounds, written: str) -> Path:
    path = bounds.readable(written)
    if bounds.holds_keys(path, written):
        raise holds_keys(written)
    return path


def read(bounds: Bounds, call: Read, scrub: Scrub, readings: Readings, agent: str | None) -> dict[str, Any]:
    path = shown_file(bounds, call.path)
    name = bounds.name(path)
    data = load(path, name)
    version = version_of(data)
    if kind := next((kind for kind, mark in IMAGES.items() if re.match(mark, data, re.DOTALL)), None):
        if len(data) > IMAGE_BYTES:
            raise FileFailure(f"{name} is an image of {len(data):,} bytes. The limit is {IMAGE_BYTES:,}.")
        result = text_result(f"{name}, version {version}", version=version)
        image = {"type": "image", "mimeType": f"image/{kind}", "data": base64.b64encode(data).decode()}
        result["content"].append(image)
        return result

    text, heading = text_of(data, name), ""
    if (encoding := encoding_of(data)) != "utf-8":
        heading += f", read as {encoding}"
    if not encoding.startswith("utf"):
        heading += " (a guess: if it looks like nonsense, ask the user to save it as UTF-8)"
    total = line_count(text)
    first = max(call.offset, 1)
    if first > max(total, 1):
        raise FileFailure(f"{name} ends at line {total}.")
    start = start_of_line(text, first - 1)
    rest = text[start : start + READ_CHARACTERS + 1]
    lines = lines_of(rest[:READ_CHARACTERS])[: call.limit]
    cut = bool(lines) and len(rest) > READ_CHARACTERS and not lines[-1].endswith("\n")
    if cut and len(lines) > 1:
        del lines[-1]
        cut = False
    last = first + len(lines) - 1
    heading += f", lines {first} to {last} of {total}." if lines else ", empty."
    if cut:
        heading += f" Line {last} is cut at {READ_CHARACTERS:,} characters."
    if last < total:
        heading += f" Read on with offset={last + 1}."
    shown = scrub(plain := "".join(lines))
    if shown != plain:
        heading += f" A key is shown as {MASK}: leave it out of old_text."
    if not readings.note(agent, version, range(first, first if cut or shown != plain else last + 1), total):
        version = partial(version)
        heading += " You have seen a part of the file: this version serves for fs_edit, not fs_write."
    return text_result(f"{name}, version {version}{heading}\n", shown, version=version)


class Walk:
    """The entries under a folder, nearest first. It enters no link and no protected folder."""

    def __init__(self, bounds: Bounds, top: Path, glob: str, recursive: bool, assets: bool = True) -> None:
        """Without `assets`, they are passed by and not counted, unless the glob asks for their kind."""
        self._bounds, self._top, self._recursive = bounds, top, recursive
        globs = _without_choices(glob.replace("\\", "/").casefold() or "*")
        self._globs = globs | {each.replace("**/", "") for each in globs}
        self._passed_by = frozenset() if assets else ASSET_SUFFIXES - set(map(_suffix, globs))
        self.stopped_short = False

    def __iter__(self) -> Iterator[Path]:
        if not self._top.is_dir():
            self._top.stat()  # raises for a missing file
            yield self._top
            return
        folders, left, deadline = deque([self._top]), WALK_ENTRIES, time.monotonic() + WALK_SECONDS
        while folders:
            for entry in self._entries(folders.popleft(), left + 1):
                left -= 1
                if left < 0 or time.monotonic() > deadline:
                    self.stopped_short = True
                    return
                path = Path(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    if self._bounds.is_private(path):
                        continue
                    if self._recursive and entry.name not in SKIPPED_FOLDERS and not _is_link(path):
                        folders.append(path)
                if self._matches(path):
                    yield path

    def _entries(self, folder: Path, limit: int) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                kept = (
                    each for each in entries if _suffix(each.name) not in self._passed_by or each.is_dir()
                )
                return sorted(islice(kept, limit), key=lambda entry: entry.name.casefold())
        except OSError:
            if folder == self._top:
                raise
            return []

    def _matches(self, path: Path) -> bool:
        names = (path.name, path.relative_to(self._top).as_posix(), self._bounds.name(path))
        return any(fnmatchcase(name.casefold(), glob) for name in names for glob in self._globs)


def _without_choices(glob: str) -> set[str]:
    """`*.{verse,json}` as `*.verse` and `*.json`."""
    found, pending = set(), {glob}
    while pending:
        each = pending.pop()
        if choice := CHOICE.search(each):
            before, after = each[: choice.start()], each[choice.end() :]
            pending |= {before + option.strip() + after for option in choice[1].split(",")}
        else:
            found.add(each)
        if len(found) + len(pending) > MOST_GLOBS:
            raise FileFailure(f"The braces of that glob make over {MOST_GLOBS} patterns. Use fewer.")
    return found


def _suffix(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return suffix.lower() if dot else ""


def _is_link(path: Path) -> bool:
    """True of a Windows junction too."""
    return os.path.realpath(path) != str(path)


def list_folder(bounds: Bounds, call: List) -> dict[str, Any]:
    walk = Walk(bounds, bounds.readable(call.path), call.glob, call.recursive)
    paths = list(islice(walk, LISTED + 1))
    lines = sorted((bounds.name(path) + _description(path) for path in paths[:LISTED]), key=str.casefold)
    if len(paths) > LISTED or walk.stopped_short:
        lines.append("The list stops here, and there is more. Narrow it with path or glob.")
    return text_result("\n".join(lines) or "Nothing is there.")


def _description(path: Path) -> str:
    try:
        if _is_link(path):
            return " (link)"
        return "/" if path.is_dir() else f" ({path.stat().st_size} bytes)"
    except OSError:
        return ""


def search(bounds: Bounds, call: Search, scrub: Scrub) -> dict[str, Any]:
    walk = Walk(bounds, shown_file(bounds, call.path), call.glob, recursive=True, assets=False)
    fold = str if call.case_sensitive else _caseless
    query = fold(call.query.replace("\r\n", "\n"))
    lines: list[str] = []
    unread: list[str] = []
    for path in walk:
        name = bounds.name(path)
        try:
            with suppress(FileRefusal):
                text = _searchable_text(bounds, path, name)
                text = scrub(text) if query in fold(text) else ""
                found = _excerpts(query, fold(text), text)
                lines += (f"{name}:{excerpt}" for excerpt in islice(found, MATCHES + 1 - len(lines)))
        except (OSError, FileFailure):
            unread.append(name)
        if len(lines) > MATCHES:
            break
    more = len(lines) > MATCHES or walk.stopped_short
    lines = lines[:MATCHES] or ["No match."]
    if more:
        lines.append("The search stops here, unfinished. Narrow it with path, glob or a longer query.")
    if unread:
        lines.append(f"Too large or unreadable, so not searched ({len(unread)}): {', '.join(unread[:10])}")
    return text_result("\n".join(lines))


def _searchable_text(bounds: Bounds, path: Path, name: str) -> str:
    if path.is_symlink():
        path = bounds.readable(name)
    if not path.is_file() or bounds.is_private_link(path) or bounds.holds_keys(path, name):
        return ""
    return "" if is_binary(load(path, name, HEAD_BYTES)) else text_of(load(path, name), name)


def _caseless(text: str) -> str:
    """Of the same length. A pattern that ignores case would cost the text's length times the query's."""
    return text.replace("İ", "i").lower().replace("ς", "\N{GREEK SMALL LETTER SIGMA}")


def _excerpts(query: str, folded: str, text: str) -> Iterator[str]:
    """One for each line that matches: its number, and the text around the match."""
    number, position = 1, 0
    while (found := folded.find(query, position)) >= 0:
        number += text.count("\n", position, found)
        start = max(text.rfind("\n", 0, found) + 1, found - EXCERPT_CHARACTERS // 2)
        end = text.find("\n", found) % (len(text) + 1)
        yield f"{number}: {text[start : min(end, start + EXCERPT_CHARACTERS)]}"
        number, position = number + 1, end + 1
