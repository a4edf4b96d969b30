"""The gateway's log: on stderr and in the state folder, without secrets."""

import atexit
import json
import logging
import queue
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler

from ..config.model import Operations
from ..home.redaction import Scrubber
from ..home.state import StateFolder
from ..text.catalog import render
from ..text.printing import language

WAITING_LINES = 1000


class _Text(logging.Formatter):
    def __init__(self, scrub: Scrubber, language: str = "en") -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
        self._scrub, self._language = scrub, language

    def format(self, record: logging.LogRecord) -> str:
        if message := getattr(record, "sentence", None):
            record = logging.makeLogRecord(vars(record) | {"msg": render(message, self._language)})
        return self._scrub(super().format(record))


class _Json(_Text):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        # Scrubbed first: once escaped, a secret with a quote or an accent in it would not be recognised.
        return json.dumps(
            {key: self._scrub(value) if isinstance(value, str) else value for key, value in line.items()}
        )


class _Stderr(logging.Handler):
    """Writes from a thread: a pipe that nobody reads, or text selected in a Windows console, blocks it."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)
        self._thread.start()
        atexit.register(self._finish)

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() < WAITING_LINES:
            with suppress(Exception):
                self._lines.put(self.format(record))

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            with suppress(OSError, ValueError, AttributeError):  # closed, or there is none
                sys.stderr.write(line + "\n")
                sys.stderr.flush()

    def _finish(self) -> None:
        self._lines.put(None)
        self._thread.join(1)


def start_logging(settings: Operations, state: StateFolder, scrub: Scrubber) -> None:
    path = state.subfolder("logs") / "gateway.log"
    file = RotatingFileHandler(path, "a", 2_000_000, 2, "utf-8", delay=True, errors="backslashreplace")
    screen = _Stderr()
    form = _Json if settings.log_format == "json" else _Text
    file.setFormatter(form(scrub))
    screen.setFormatter(form(scrub, language()))
    logging.raiseExceptions = False  # A full disk must not turn each line into a traceback.
    logging.basicConfig(level=logging.WARNING, handlers=[screen, file], force=True)
    logging.captureWarnings(True)
    logging.getLogger("ecluse").setLevel(logging.INFO)
