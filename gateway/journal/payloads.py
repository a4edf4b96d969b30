"""Large arguments and results, kept as files beside the journal. `trimming` keeps them under their cap."""

from contextlib import suppress
from pathlib import Path

from ..core.calls import Call
from ..system.files import write_private

# A payload up to this size stays in the journal, where other machines can see it too.
INLINE_BYTES = 64 * 1024
# Arguments up to this size are part of a call's record, and stay when its payloads go.
SMALL_ARGUMENTS = 1024
# What a payload is worth, when room is short. What can be read or seen again goes first. The answer that
# names a paid job stays.
SPARE, ORDINARY, RECEIPT = 0, 1, 2


def worth_of_answer(call: Call) -> int:
    return RECEIPT if call.paid else ORDINARY if call.mutating else SPARE


class PayloadFiles:
    def __init__(self, folder: Path, cap: int, repeat_seconds: float = 600) -> None:
        self.folder, self.cap = folder, cap
        self.repeat_seconds = repeat_seconds
        """How long an agent may still come for an answer."""

    def path(self, call_id: str, kind: str) -> Path:
        return self.folder / f"{call_id}.{kind}.{'diff' if kind == 'preview' else 'json'}"

    def put(self, call_id: str, kind: str, body: bytes) -> Path | None:
        """`None` if the cap or the disk refuses it."""
        if len(body) > self.cap:
            return None
        try:
            self.folder.mkdir(exist_ok=True)  # Users empty it to free some room.
            write_private(path := self.path(call_id, kind), body)
        except OSError:
            return None
        return path

    def remove(self, call_id: str, kind: str) -> None:
        with suppress(OSError):
            self.path(call_id, kind).unlink()

    def get(self, call_id: str, kind: str) -> bytes | None:
        try:
            return self.path(call_id, kind).read_bytes()
        except OSError:
            return None
