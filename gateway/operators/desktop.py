"""Desktop notifications for held calls and unknown results.

A process of its own shows them, and waits for their clicks. The gateway thus never loads the desktop's native
libraries, and a desktop that hangs or crashes costs it nothing.
"""

import faulthandler
import html
import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio

from ..core.message import Message
from ..errors import EcluseError
from ..home.launch import console_link
from ..home.state import StateFolder
from ..system.browser import browse
from ..text.printing import log_line
from ..text.words import Words
from .shapes import has_job_at_risk, is_done_after_all

if TYPE_CHECKING:
    from desktop_notifier import DesktopNotifier

log = logging.getLogger(__name__)

GATHER_SECONDS = 0.5  # calls that come together make one notification
PAUSE_SECONDS = 10.0  # between two notifications; what comes meanwhile is summed up in the next
SHOW_SECONDS = 15.0
NAME_LENGTH = 80
SAID = ("id", "agent", "tool", "state", "open", "locks", "inspection", "late_success", "did_harm", "jobs")

OpenStates = Callable[[], Mapping[str, str]]
"""Gives the state of each call that is open now, by id."""


def compose(call: Mapping[str, Any], others: int, language: str) -> tuple[str, str]:
    """A title and a message. Arguments stay out: a locked screen may show this."""
    words = Words(language)
    names = {key: str(call.get(key, ""))[:NAME_LENGTH] for key in ("agent", "tool")}
    if is_done_after_all(call):
        title, code = "terminal.notify_done_after_all_title", "terminal.notify_done_after_all"
    elif has_job_at_risk(call) and not call.get("open"):
        title, code = "jobs.notify_title", "jobs.notify"
    elif call.get("did_harm") and not call.get("open"):
        title, code = "terminal.notify_harm_title", "terminal.notify_harm"
    elif call.get("state") == "unknown":
        title = "terminal.state_unknown"
        code = "terminal.notify_unknown" if call.get("locks") else "terminal.notify_unknown_free"
    else:
        title, code = "terminal.notify_held_title", "terminal.notify_held"
    more = [Message("terminal.notify_more", count=others)] if others else []
    lines = [
        Message(code, **names),
        *more,
        Message("terminal.notify_how" if sys.platform == "darwin" else "terminal.notify_click"),
    ]
    return words(Message(title)), "\n".join(map(words, lines))


def _desktop_environment() -> dict[str, str] | None:
    """The environment that reaches the user's desktop, or None where there is none."""
    environment = dict(os.environ)
    if sys.platform == "linux" and not environment.get("DBUS_SESSION_BUS_ADDRESS"):
        # An agent's client strips the environment of the gateway that it starts.
        bus = Path(environment.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}") / "bus"
        if bus.exists():
            environment["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={bus}"
        elif not environment.get("DISPLAY"):
            return None
    return environment


def _windows_flags() -> int:
    """A browser that a click starts must not end with the gateway's job."""
    if sys.platform == "win32":
        from ..system.windows import tie_children

        tie_children()  # That job lets a child leave.
        return subprocess.CREATE_NO_WINDOW | subprocess.CREATE_BREAKAWAY_FROM_JOB
    return 0


class _Herald:
    """The process that shows them. It ends with its input, so with the gateway."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None

    def show(self, state: StateFolder, call_id: str, title: str, message: str) -> None:
        if (environment := _desktop_environment()) is None:
            return
        if self.process is None or self.process.poll() is not None:
            self.process = subprocess.Popen(
                # -P: no file in the working folder may stand in for a module.
                [sys.executable, "-P", "-m", __name__, str(state.home), state.project_id],
                bufsize=0,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=Path.home(),
                creationflags=_windows_flags(),
            )
        if self.process.stdin:
            self.process.stdin.write(json.dumps([call_id, title, message]).encode() + b"\n")


_herald = _Herald()


async def _show(state: StateFolder, call_id: str, title: str, message: str) -> None:
    await anyio.to_thread.run_sync(_herald.show, state, call_id, title, message, abandon_on_cancel=True)


def _urgency(call: Mapping[str, Any]) -> int:
    if is_done_after_all(call) or call.get("did_harm") or has_job_at_risk(call):
        return 3  # Nothing is locked or held, so nothing else would bring the operator back.
    if call.get("state") == "unknown":
        return 2 if call.get("locks") else 0
    return 1


class _Burst:
    """The calls not yet announced. One that was seen to meanwhile is neither named nor counted."""

    def __init__(self) -> None:
        self.calls: list[Mapping[str, Any]] = []
        self.sending = False
        self.quiet_until = float("-inf")

    async def add(
        self, state: StateFolder, call: Mapping[str, Any], language: str, open_states: OpenStates
    ) -> None:
        self.calls.append({name: call.get(name) for name in SAID})
        if self.sending:
            return
        self.sending = True
        try:
            while self.calls:
                await anyio.sleep(max(GATHER_SECONDS, self.quiet_until - anyio.current_time()))
                calls, self.calls, states = self.calls, [], open_states()
                due = [each for each in calls if not each["open"] or states.get(each["id"]) == each["state"]]
                if due:
                    await self._announce(state, due, language)
        finally:
            self.sending = False

    async def _announce(self, state: StateFolder, calls: list[Mapping[str, Any]], language: str) -> None:
        self.quiet_until = anyio.current_time() + PAUSE_SECONDS
        try:
            first = max(calls, key=_urgency)
            await _show(state, first["id"], *compose(first, len(calls) - 1, language))
        except Exception as error:
            log_line(log.info, Message("log.no_notification", error=repr(error)))


_burst = _Burst()


async def notify(
    state: StateFolder, call: Mapping[str, Any], language: str, open_states: OpenStates = dict
) -> None:
    """Announce a held call or an unknown result, with a sound. Run it in the background: it may wait."""
    await _burst.add(state, call, language, open_states)


def _apple_script(title: str, message: str) -> list[str]:
    """The texts go in as arguments, never as part of the script."""
    display = 'display notification (item 2 of argv) with title (item 1 of argv) sound name "Glass"'
    return ["/usr/bin/osascript", "-e", "on run argv", "-e", display, "-e", "end run", "--", title, message]


def _open_card(state: StateFolder, call_id: str) -> None:
    """A click only leads to the console, where the call is decided."""
    with suppress(EcluseError):
        browse(console_link(state, state.running(), call=call_id))


@cache
def _notifier() -> "DesktopNotifier":
    from desktop_notifier import DesktopNotifier

    return DesktopNotifier("Écluse", app_icon=None)


async def _deliver(state: StateFolder, call_id: str, title: str, message: str) -> None:
    if sys.platform == "darwin":
        # There, desktop-notifier works only from a signed application bundle, which most Pythons are not.
        await anyio.run_process(_apple_script(f"Écluse · {title}", message))
        return
    from desktop_notifier import DEFAULT_SOUND

    def on_clicked() -> None:
        threading.Thread(target=_open_card, args=(state, call_id), daemon=True).start()

    if sys.platform == "linux":
        message = html.escape(message, quote=False)  # its notification servers read markup
    await _notifier().send(title, message, sound=DEFAULT_SOUND, on_clicked=on_clicked)


async def _deliver_all(state: StateFolder) -> None:
    while line := await anyio.to_thread.run_sync(sys.stdin.buffer.readline):
        # This ends the process even inside a native library that hangs. The next notification starts another.
        faulthandler.dump_traceback_later(SHOW_SECONDS, exit=True)
        await _deliver(state, *json.loads(line))
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    anyio.run(_deliver_all, StateFolder(Path(sys.argv[1]), sys.argv[2]))
