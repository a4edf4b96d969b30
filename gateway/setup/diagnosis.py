"""One thing that `ecluse doctor` found."""

from typing import Literal, NamedTuple, get_args

from ..core.message import Message, about
from ..text.catalog import render
from ..text.printing import spoken
from ..text.words import visible

Level = Literal["ok", "warning", "problem"]


class Diagnosis(NamedTuple):
    """Every finding but an `ok` one has `advice`: what to do."""

    level: Level
    subject: Message
    message: Message
    advice: Message | None = None

    def as_json(self) -> dict[str, str]:
        """For scripts, so always in English."""
        parts = {"subject": self.subject, "message": self.message, "advice": self.advice}
        return {"level": self.level} | {name: render(part) if part else "" for name, part in parts.items()}

    def spoken(self) -> str:
        labels = {level: spoken(Message(f"doctor.level_{level}")) for level in get_args(Level)}
        width = max(map(len, labels.values())) + 1
        lines = [
            labels[self.level].ljust(width) + spoken(about(self.subject, text=self.message), quoted=_lines)
        ]
        if self.advice:
            lines.append(" " * width + "-> " + spoken(self.advice, quoted=_lines))
        return "\n".join(lines)


def of_connection(name: str) -> Message:
    return Message("doctor.connection", name=name)


def _lines(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))
