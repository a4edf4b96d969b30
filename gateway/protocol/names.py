"""The names that agents see: `<prefix>_<tool>`, short, plain, distinct, and the same from day to day."""

import hashlib
import re
import unicodedata
from collections.abc import Container, Iterator
from itertools import count

# VS Code allows 64 characters, of which its own prefix takes up to 18.
LONGEST = 46
RESERVED = ("gateway_wait", "gateway_status", "gateway_record_inspection", "gateway_plan", "gateway_history")


def plain(name: str) -> str:
    letters = (letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    return re.sub("[^A-Za-z0-9_]", "_", "".join(letters))


def prefixed(prefix: str, name: str) -> str:
    start = plain(prefix).rstrip("_") + "_"
    return start + name if prefix and not name.startswith(start) else name


def _candidates(connection: str, prefix: str, tool: str) -> Iterator[str]:
    name = prefixed(prefix, plain(tool))
    if len(name) <= LONGEST:
        yield name
    for attempt in count():
        mark = hashlib.sha256(f"{connection}\0{tool}\0{attempt}".encode()).hexdigest()[:6]
        yield f"{name[: LONGEST - 7]}_{mark}"


def choose(connection: str, prefix: str, tool: str, taken: Container[str]) -> str:
    names = _candidates(connection, prefix, tool)
    return next(name for name in names if name not in taken and name not in RESERVED)
