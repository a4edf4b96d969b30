"""The text that a server prints beside its messages."""

from collections.abc import Sequence

LAST_LINES = 4


def last_words(lines: Sequence[str]) -> str:
    """The last lines of a program that ended. Indented ones, such as a stack's frames, come second."""
    worded = [line for line in lines if any(map(str.isalpha, line))]
    chosen = [line for line in worded if not line[0].isspace()] or worded
    return " / ".join(line.strip() for line in chosen[-LAST_LINES:])


def readable(line: bytes) -> str:
    return line.decode("utf-8", "replace").rstrip()
