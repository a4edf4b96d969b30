"""Adding and revoking the operators who have a token of their own."""

import unicodedata

from ..core.message import Message
from ..errors import Conflict, NotFound
from ..journal.transaction import Transaction


def as_read(name: str) -> str:
    """The same for names that differ only by case, spaces, invisible marks or the coding of accents."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if letter.isprintable() and not letter.isspace())


def _spelling(tx: Transaction, name: str) -> str | None:
    return next((known for known, *_ in tx.operators() if as_read(known) == as_read(name)), None)


def add(tx: Transaction, name: str, token_hash: str) -> None:
    if _spelling(tx, name):
        raise Conflict(Message("gate.operator_exists", name=name))
    tx.add_operator(name, token_hash)


def revoke(tx: Transaction, name: str) -> None:
    if not (known := _spelling(tx, name)):
        raise NotFound(Message("gate.no_such_operator", name=name))
    tx.remove_operator(known)
