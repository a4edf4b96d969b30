"""One module for each agent client: what it is, where its settings are, and what they add up to."""

from ...core.message import Message
from ...errors import EcluseError
from . import claude_code, claude_desktop, codex, cursor, gemini, vscode
from .client import Client

CLIENTS: dict[str, Client] = {
    each.CLIENT.name: each.CLIENT for each in (claude_code, claude_desktop, codex, cursor, vscode, gemini)
}


def find_client(written: str) -> Client:
    """The client of that name or title, whatever its case and spacing."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower())).removesuffix("cli")

    for client in CLIENTS.values():
        if letters(written) == letters(client.name):
            return client
    raise EcluseError(Message("setup.no_such_client", name=written, clients=tuple(CLIENTS)))
