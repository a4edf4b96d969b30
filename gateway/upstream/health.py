"""How a connection stands for a person: its link may be up while the editor behind it is closed."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from ..config import model
from ..config.kinds import KINDS
from ..core.message import Message
from ..system.addresses import is_loopback
from .faults import Fault, closed_editor, fault_of


class Health(NamedTuple):
    name: Literal["starting", "ready", "down", "closed", "frozen"]
    fault: Fault | None = None


class Editor:
    """What is known of the editor behind a server."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.is_closed = False
        self.checked_at = -math.inf
        self.is_being_checked = False
        self._changed = changed

    def found(self, is_closed: bool) -> None:
        if is_closed != self.is_closed:
            self.is_closed = is_closed
            self._changed()

    def doubt(self) -> None:
        """The next check is due at once."""
        self.checked_at = -math.inf


def is_local(settings: model.Connection) -> bool:
    """Whether its `url` is on this machine."""
    try:
        return is_loopback(urlsplit(settings.url or "").hostname or "")
    except ValueError:
        return False


def health_of(
    name: str,
    settings: model.Connection,
    state: Literal["starting", "ready", "down"],
    error: Message | None,
    editor: Editor,
) -> Health:
    if state == "ready" and editor.is_closed and not error:
        return Health("closed", closed_editor(KINDS[settings.kind].editor))
    if state == "starting" or not error:
        return Health(state)
    fault = fault_of(error, name)
    if fault.kind == "refused" and KINDS[settings.kind].is_editor:
        return Health("closed", closed_editor(KINDS[settings.kind].editor))
    return Health("frozen" if state == "ready" else "down", fault)
