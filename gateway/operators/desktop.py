"""Desktop notifications for held calls and unknown results.

A short-lived process shows each one. The gateway thus never loads the desktop's native libraries, and a
desktop that hangs or crashes costs it nothing.
"""

import html
import json
import logging
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import anyio

from ..core.message import Message
from ..text.printing import log_line
from ..text.words import Words
from .shapes import has_job_at_risk, is_done_after_all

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
    lines = [Message(code, **names), *more, Message("terminal.notify_how")]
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


async def _show(title: str, message: str) -> None:
    if (environment := _desktop_environment()) is None:
        return
    with anyio.fail_after(SHOW_SECONDS):
        await anyio.run_process(
            # -P: the working folder may be the project, where agents write files.
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps([title, message]).encode(),
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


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

    async def add(self, call: Mapping[str, Any], language: str, open_states: OpenStates) -> None:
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
                    await self._announce(due, language)
        finally:
            self.sending = False

    async def _announce(self, calls: list[Mapping[str, Any]], language: str) -> None:
        self.quiet_until = anyio.current_time() + PAUSE_SECONDS
        try:
            await _show(*compose(max(calls, key=_urgency), len(calls) - 1, language))
        except Exception as error:
            log_line(log.info, Message("log.no_notification", error=repr(error)))


_burst = _Burst()


async def notify(call: Mapping[str, Any], language: str, open_states: OpenStates = dict) -> None:
    """Announce a held call or an unknown result, with a sound. Run it in the background: it may wait."""
    await _burst.add(call, language, open_states)


def _apple_script(title: str, message: str) -> list[str]:
    """The texts go in as arguments, never as part of the script."""
    display = 'display notification (item 2 of argv) with title (item 1 of argv) sound name "Glass"'
    return ["/usr/bin/osascript", "-e", "on run argv", "-e", display, "-e", "end run", "--", title, message]


async def _deliver(title: str, message: str) -> None:
    if sys.platform == "darwin":
        # There, desktop-notifier works only from a signed application bundle, which most Pythons are not.
        await anyio.run_process(_apple_script(f"Écluse · {title}", message))
        return
    from desktop_notifier import DEFAULT_SOUND, DesktopNotifier

    if sys.platform == "linux":
        message = html.escape(message, quote=False)  # its notification servers read markup
    await DesktopNotifier("Écluse", app_icon=None).send(title, message, sound=DEFAULT_SOUND)
    if sys.platform == "win32":
        await anyio.sleep(1)  # Windows takes the toast after `send` has returned


if __name__ == "__main__":
    anyio.run(_deliver, *json.load(sys.stdin))
