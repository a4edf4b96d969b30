"""The unified diff of a write, made in bounded time."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from .content import lines_of

CONTEXT = 3
# Matching is quadratic at worst. A longer changed stretch is shown as taken out, then put in.
MATCHED_LINES = 4000
DIFF_CHARACTERS = 1_000_000

Step = tuple[str, int, int, int, int]


def unified_diff(name: str, old: str | None, new: str) -> str:
    """Empty if the text is the same. `old` is `None` for a new file."""
    if old == new:
        return ""
    size, lines = 0, [f"--- {'/dev/null' if old is None else f'a/{name}'}\n+++ b/{name}\n"]
    for line in _hunks(lines_of(old or ""), lines_of(new)):
        lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
        if (size := size + len(line)) > DIFF_CHARACTERS:
            shown = "".join(lines)[:DIFF_CHARACTERS]
            return f"{shown}\n\\ The diff is cut here. The call's arguments hold all the new text.\n"
    return "".join(lines)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    skipped, spare = max(head - CONTEXT, 0), max(tail - CONTEXT, 0)
    old, new = old[skipped : len(old) - spare], new[skipped : len(new) - spare]
    for steps in _groups(old, new, head - skipped, tail - spare):
        before = _span(skipped + steps[0][1], steps[-1][2] - steps[0][1])
        after = _span(skipped + steps[0][3], steps[-1][4] - steps[0][3])
        yield f"@@ -{before} +{after} @@\n"
        for kind, old_start, old_end, new_start, new_end in steps:
            yield from ((" " if kind == "equal" else "-") + line for line in old[old_start:old_end])
            if kind != "equal":
                yield from (f"+{line}" for line in new[new_start:new_end])


def _groups(old: list[str], new: list[str], head: int, tail: int) -> Sequence[Sequence[Step]]:
    """`head` and `tail` count the lines that both sides start and end with."""
    old_end, new_end = len(old) - tail, len(new) - tail
    opening: Step = ("equal", 0, head, 0, head)
    closing: Step = ("equal", old_end, len(old), new_end, len(new))
    if max(len(old), len(new)) > MATCHED_LINES:
        return [[opening, ("replace", head, old_end, head, new_end), closing]]
    return list(SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT))


def _shared(one: list[str], other: list[str]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _span(start: int, length: int) -> str:
    return f"{start + 1 if length else start},{length}"
