"""Large arguments and results, kept as files beside the journal under a size cap."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from ..system.files import make_folder, write_private

# A payload up to this size stays in the journal, where other machines can see it too.
INLINE_BYTES = 64 * 1024
# Arguments up to this size are part of a call's record, and stay when its payloads go.
SMALL_ARGUMENTS = 1024


class PayloadFiles:
    def __init__(self, folder: Path, cap: int) -> None:
        self.cap = cap
        self.folder = folder
        self._lock = threading.Lock()
        self._sizes: dict[str, int] | None = None
        self._total = 0

    def path(self, call_id: str, kind: str) -> Path:
        return self.folder / f"{call_id}.{kind}.{'diff' if kind == 'preview' else 'json'}"

    def put(self, call_id: str, kind: str, body: bytes) -> Path | None:
        """Store a payload, dropping the oldest to make room. `None` if the cap or the disk refuses it."""
        if len(body) > self.cap:
            return None
        path = self.path(call_id, kind)
        with self._lock:
            try:
                make_folder(self.folder)  # Users empty it to free some room.
                sizes = self._inventory()
                if kind == "answer" and path.name in sizes and path.exists():
                    return path
                self._total -= sizes.pop(path.name, 0)
                while sizes and self._total + len(body) > self.cap:
                    oldest = next(iter(sizes))
                    self._total -= sizes.pop(oldest)
                    with suppress(OSError):
                        (self.folder / oldest).unlink()
                write_private(path, body)
            except OSError:
                return None
            sizes[path.name] = len(body)
            self._total += len(body)
            return path

    def remove(self, call_id: str, kind: str) -> None:
        path = self.path(call_id, kind)
        with self._lock, suppress(OSError):
            path.unlink()
            self._total -= (self._sizes or {}).pop(path.name, 0)

    def get(self, call_id: str, kind: str) -> bytes | None:
        try:
            return self.path(call_id, kind).read_bytes()
        except OSError:
            return None

    def _inventory(self) -> dict[str, int]:
        """Sizes, oldest first (ids start with the time). Taken on first use, to keep start-up flat."""
        if self._sizes is None:
            with os.scandir(self.folder) as entries:
                self._sizes = dict(sorted((entry.name, entry.stat().st_size) for entry in entries))
            self._total = sum(self._sizes.values())
        return self._sizes
