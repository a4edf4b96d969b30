"""The gateway's log: on stderr and in the state folder, without secrets."""

import logging
from logging.handlers import RotatingFileHandler

from ..config.model import Operations
from ..scrub import Scrubber
from ..state import State


class _Scrubbed(logging.Formatter):
    def __init__(self, scrub: Scrubber) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
        self._scrub = scrub

    def format(self, record: logging.LogRecord) -> str:
        return self._scrub(super().format(record))


def start_logging(settings: Operations, state: State, scrub: Scrubber) -> None:
    file = RotatingFileHandler(
        state.subfolder("logs") / "gateway.log", "a", 2_000_000, 2, "utf-8", delay=True
    )
    handlers: list[logging.Handler] = [logging.StreamHandler(), file]
    for handler in handlers:
        handler.setFormatter(_Scrubbed(scrub))
    logging.raiseExceptions = False  # A full disk must not turn each line into a traceback.
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=True)
    logging.getLogger("ecluse").setLevel(logging.INFO)
