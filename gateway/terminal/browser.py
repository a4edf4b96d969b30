"""Opens the console in the user's browser."""

from urllib.parse import quote, urlsplit

from ..core.message import Message
from ..operators.client import Operator
from ..system.browser import browse
from ..text.words import Words


def console_address(operator: Operator) -> str:
    """An address that opens one console. Its code is in the fragment, which no server or proxy receives."""
    code = operator.request("console.ticket")["code"]
    gateway = urlsplit(operator.url)
    return f"{'https' if gateway.scheme == 'wss' else 'http'}://{gateway.netloc}/#code={quote(code)}"


def open_console(address: str, words: Words) -> None:
    """Open a console, or print its address if no browser opens."""
    if browse(address):
        print(words(Message("terminal.console_opened")), flush=True)
    else:
        print(words(Message("terminal.console_address")), address, sep="\n", flush=True)
