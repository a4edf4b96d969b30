"""The lines of `watch` between its cards. A call has many events, and most calls get one line."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from ..core.message import Message
from ..operators.shapes import Call
from ..text.words import Words
from .lines import Line
from .rows import evidence_of, heading, row

KEPT = 20  # lines that wait while a card is on show
SLOW_SECONDS = 5.0  # after which a call gets a line before its last word is in
REMEMBERED = 1000


def _has_more_to_say(call: Call) -> bool:
    if call.get("agent_left"):
        return False
    evidence = evidence_of(call)
    return call["state"] in ("queued", "running") or bool(evidence and evidence["verdict"] == "pending")


class News:
    def __init__(self, words: Words, clock: Callable[[], float]) -> None:
        self._words, self._clock = words, clock
        self._lines: deque[Line] = deque(maxlen=KEPT)
        self._count = 0
        self._unfinished: dict[str, tuple[float, Call]] = {}  # each with when its line is due
        self._told: dict[tuple[str, str], object] = {}

    def add(self, line: Line) -> None:
        self._lines.append(line)
        self._count += 1

    def follow(self, call: Call, *, has_card: bool) -> None:
        due, _ = self._unfinished.pop(call["id"], (self._clock() + SLOW_SECONDS, call))
        if has_card:
            return
        if _has_more_to_say(call):
            self._unfinished[call["id"]] = due, call
        else:
            self._tell(call)

    def is_newly_lost(self, call: Call) -> bool:
        """An unknown result that locks nothing gets no card, and still deserves the bell."""
        is_lost = call["state"] == "unknown" and not call["locks"] and not call["has_late_answer"]
        return is_lost and not call["inspection"] and self._is_new(call, "lost")

    def take(self) -> list[Line]:
        for call_id, (due, call) in list(self._unfinished.items()):
            if due <= self._clock():
                del self._unfinished[call_id]
                self._tell(call)
        skipped = self._count - len(self._lines)
        lines = [Line(self._words(Message("terminal.skipped_lines", count=skipped)))] if skipped else []
        lines += self._lines
        self._lines.clear()
        self._count = 0
        return lines

    def _tell(self, call: Call) -> None:
        line = row(call, self._words)
        if self._is_new(call, "row", line):
            if call.get("title") and self._is_new({"id": call["agent"]}, "checkpoint", call["checkpoint"]):
                self.add(Line(self._words(heading(call["agent"], call["title"])), "bold"))
            self.add(line)

    def _is_new(self, call: Mapping[str, Any], topic: str, value: object = True) -> bool:
        before = self._told.pop((call["id"], topic), None)
        self._told[call["id"], topic] = value
        if len(self._told) > REMEMBERED:
            del self._told[next(iter(self._told))]
        return value != before
