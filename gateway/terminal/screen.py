"""Writes lines to the terminal. It only ever appends, so scrollback keeps all of a long card."""

import itertools
import sys
import textwrap
from collections.abc import Iterable

from rich.cells import chop_cells
from rich.console import Console

from ..core.message import Message
from ..text.words import Words
from .lines import Line

MARGIN = "│ "
CONTINUED = "┆ "  # the same line goes on
NARROWEST = 20


class Screen:
    def __init__(self, language: str) -> None:
        self._console = Console(highlight=False)
        self.words = Words(language, self._console.encoding)

    @property
    def width(self) -> int:
        # Some Windows consoles break the line by themselves when its last column is written.
        return max(self._console.width - 1, NARROWEST)

    @property
    def height(self) -> int:
        return self._console.height

    def _rows(self, line: Line, width: int | None, margin: str, continued: str) -> list[str]:
        if not line.quoted:
            if width is None or len(line.text + line.aside) <= width:
                return [line.text + line.aside]
            under = [
                row.rjust(min(len(line.text), width)) for row in textwrap.wrap(line.aside.strip(), width)
            ]
            return textwrap.wrap(line.text, width, break_on_hyphens=False) + under
        if width is None or (line.text.isascii() and len(line.text) <= width - len(margin)):
            return [margin + line.text]
        # Cut here, not by the terminal, so that every row has its margin.
        first, *rest = chop_cells(line.text, width - len(margin)) or [""]
        return [margin + first, *(continued + row for row in rest)]

    def show(self, lines: Iterable[Line]) -> int:
        """Write lines, and return how many rows they took."""
        width = self.width if self._console.is_terminal else None
        margins = self.words.spell(MARGIN), self.words.spell(CONTINUED)
        encoding = self._console.encoding
        count = 0
        for style, group in itertools.groupby(lines, key=lambda line: line.style):
            writable = (
                line._replace(text=line.text.encode(encoding, "backslashreplace").decode(encoding))
                for line in group
            )
            rows = [row for line in writable for row in self._rows(line, width, *margins)]
            if style:
                self._console.out("\n".join(rows), style=style)
            else:
                print("\n".join(rows), flush=True)
            count += len(rows)
        return count

    def say(self, message: Message, style: str = "") -> None:
        self.show([Line(self.words(message), style)])

    def gap(self) -> None:
        self.show([Line("")])

    def bell(self) -> None:
        if self._console.is_terminal:
            sys.stdout.write("\a")
            sys.stdout.flush()
