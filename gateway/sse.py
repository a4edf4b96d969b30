"""Server-sent events, as bytes: decoding them first would hide a reply that is not UTF-8."""


class EventParser:
    def __init__(self) -> None:
        self.last_id: str | None = None
        self.retry_seconds = 1.0
        self.buffered = 0
        """The size of the event that is not yet whole."""
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_return = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        if self._after_return and chunk.startswith(b"\n"):
            chunk = chunk[1:]
        self._after_return = chunk.endswith(b"\r")
        events = []
        for piece in chunk.splitlines(keepends=True):
            self._line.append(piece)
            self.buffered += len(piece)
            if not piece.endswith((b"\n", b"\r")):
                continue
            line, self._line = b"".join(self._line).rstrip(b"\r\n"), []
            if line:
                self._take(line)
                continue
            if data := b"\n".join(self._data):
                events.append(data)
            self._data, self.buffered = [], 0
        return events

    def _take(self, line: bytes) -> None:
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if field == b"data":
            self._data.append(value)
        elif field == b"id":
            self.last_id = value.decode("latin-1")
        elif field == b"retry" and value.isdigit():
            self.retry_seconds = min(int(value[:9]) / 1000, 10)
