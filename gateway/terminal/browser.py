"""Opens the console in the user's browser."""

import os
import sys
import webbrowser
from urllib.parse import quote, urlsplit

from ..core.message import Message
from ..operators.client import Operator
from ..text.words import Words


def console_address(operator: Operator) -> str:
    """An address that opens one console. Its code is in the fragment, which no server or proxy receives."""
    code = operator.request("console.ticket")["code"]
    gateway = urlsplit(operator.url)
    return f"{'https' if gateway.scheme == 'wss' else 'http'}://{gateway.netloc}/#code={quote(code)}"


def _launch(address: str) -> bool:
    desktop = sys.platform in ("win32", "darwin") or any(
        os.environ.get(variable) for variable in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )
    # With no desktop, Python would pick a text browser, which takes the terminal and runs no script.
    try:
        return desktop and webbrowser.open(address)
    except (webbrowser.Error, OSError):
        return False


def open_console(operator: Operator, words: Words) -> None:
    """Open the console, or print its address if no browser opens."""
    address = console_address(operator)
    if _launch(address):
        print(words(Message("terminal.console_opened")), flush=True)
    else:
        print(words(Message("terminal.console_address")), address, sep="\n", flush=True)
