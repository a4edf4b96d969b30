"""What a stopped gateway has left open, read from its journal without changing it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ..core.message import verbatim
from ..errors import EcluseError
from .records import OPEN


def glance(path: Path) -> tuple[bool, int]:
    """Whether it will start locked, and how many calls wait. One left running will be unknown."""
    if not path.exists():
        return False, 0
    sql = (
        "SELECT TOTAL(locks AND effect = 'mutating' AND state IN ('running', 'unknown')), "
        f"TOTAL(state = 'awaiting_approval') FROM calls WHERE {OPEN}"
    )
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=0.1)) as database:
            locking, held = database.execute(sql).fetchone()
    except sqlite3.Error as error:
        raise EcluseError(verbatim(str(error))) from error
    return bool(locking), int(held)
