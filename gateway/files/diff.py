"""The unified diff of a write, made in bounded time and memory."""

import difflib
import re

from ..system.text_files import shared_lines
from .content import line_count, lines_of

CONTEXT = 3
# difflib's time is cubic at worst. A longer changed stretch is shown as taken out, then put in.
MATCHED_LINES = 1000
DIFF_CHARACTERS = 1_000_000


def unified_diff(name: str, old: str | None, new: str) -> str:
    """Empty if the text is the same. `old` is `None` for a new file."""
    if old == new:
        return ""
    origin = "/dev/null" if old is None else f"a/{name}"
    diff = f"--- {origin}\n+++ b/{name}\n{_hunks(old or '', new)}"
    if len(diff) > DIFF_CHARACTERS:
        cut = "\\ The diff is cut here. The call's arguments hold all the new text."
        return f"{diff[:DIFF_CHARACTERS]}\n{cut}\n"
    return diff


def _hunks(old: str, new: str) -> str:
    """Only the changed stretch is cut into lines, so that a small edit of a long file costs little."""
    head, tail = shared_lines(old, new)
    start, end = head, len(old) - tail
    for _ in range(CONTEXT):
        start = old.rfind("\n", 0, max(start - 1, 0)) + 1
        end = old.find("\n", end) + 1 or len(old)
    before, after = old[start:head], old[len(old) - tail : end]
    removed, added = old[head : len(old) - tail], new[head : len(new) - tail]
    skipped = old.count("\n", 0, start)
    old_count, new_count = (line_count(before + each + after) for each in (removed, added))
    if max(old_count, new_count) > MATCHED_LINES:
        heading = f"@@ -{1 if old_count else 0},{old_count} +{1 if new_count else 0},{new_count} @@\n"
        stretches = map(_marked, " -+ ", (before, removed, added, after))
        return _renumbered(heading, skipped) + "".join(stretches)
    old_lines, new_lines = (lines_of(before + each + after) for each in (removed, added))
    lines = list(difflib.unified_diff(old_lines, new_lines, n=CONTEXT))[2:]  # Past its two file names.
    return "".join(
        _renumbered(line, skipped) if line[0] == "@" else _marked(line[0], line[1:]) for line in lines
    )


def _marked(sign: str, text: str) -> str:
    if not text:
        return ""
    end = "\n" if text.endswith("\n") else "\n\\ No newline at end of file\n"
    return sign + text[: DIFF_CHARACTERS + 1].removesuffix("\n").replace("\n", f"\n{sign}") + end


def _renumbered(heading: str, skipped: int) -> str:
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + skipped), heading)
