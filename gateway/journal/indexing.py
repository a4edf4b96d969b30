"""Fills the search index. Texts are made outside any transaction, and written a few at a time.

Every call up to `search_progress.indexed_to` is in the index, or else in `search_backlog`. There, a call
with large arguments waits for its end and for the machine that has their file. One whose arguments were
`dropped` waits to be indexed again without them, and so does one that has gained a note or evidence.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import anyio

from .engine import JournalError, Row
from .payloads import SMALL_ARGUMENTS
from .records import OPEN, Records, placeholders
from .search import Source, sources, text_of
from .transaction import Transaction
from .writer import Journal

QUIET_SECONDS = 0.5
# A change that comes while a part is being written waits for it, so parts are small.
PART_CHARACTERS = 16 * 1024
BACKLOG_AT_ONCE = 20
# A text takes room twice: as itself, and as its entries in the index.
BYTES_PER_CHARACTER = 2


@dataclass
class Part:
    """One transaction's worth. It holds only while the index is at `version`, and the journal at `seq`."""

    seq: int
    version: int
    indexed_to: int
    texts: list[tuple[Source, str]] = field(default_factory=list)
    postponed: list[int] = field(default_factory=list)
    settled: list[Row] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        return sum(len(text) for _, text in self.texts) >= PART_CHARACTERS

    def write(self, tx: Transaction) -> bool:
        """False if another machine was quicker, or a call may have changed since its text was made."""
        if tx.seq != self.seq or tx.query("SELECT version FROM search_progress") != [(self.version,)]:
            return False
        tx.execute("UPDATE search_progress SET version = version + 1, indexed_to = ?", (self.indexed_to,))
        for n in self.postponed:
            tx.execute("INSERT INTO search_backlog VALUES (?, FALSE) ON CONFLICT DO NOTHING", (n,))
        for n, dropped in self.settled:
            tx.execute("DELETE FROM search_backlog WHERE n = ? AND dropped = ?", (n, dropped))
        if self.texts:
            self._write_texts(tx)
        return True

    def _write_texts(self, tx: Transaction) -> None:
        numbers = [source.n for source, _ in self.texts]
        tx.execute(f"DELETE FROM search_texts WHERE n IN ({placeholders(numbers)})", numbers)
        # In one statement, since SQLite starts a new segment of its index for each.
        rows = ", ".join("(?, ?)" for _ in numbers)
        values = [value for source, text in self.texts for value in (source.n, text)]
        tx.execute(f"INSERT INTO search_texts VALUES {rows}", values)
        for source, text in self.texts:
            if source.is_large or len(source.arguments or "") > SMALL_ARGUMENTS:
                tx.detach(source.id, "indexed")
                tx.count_payload(source.id, "indexed", BYTES_PER_CHARACTER * len(text))


async def keep_indexed(journal: Journal, machine_id: str, is_stopping: Callable[[], bool]) -> None:
    """While the project is quiet, so that no call's commit carries it."""
    complete_at = None
    while not is_stopping():
        seq = journal.seq
        await anyio.sleep(QUIET_SECONDS)
        with suppress(JournalError):  # A search reads what is not indexed, so this can wait.
            while seq == journal.seq != complete_at and not journal.error and not is_stopping():
                parts = await journal.read(partial(next_parts, machine_id=machine_id), long=True)
                complete_at = None if parts else seq
                for part in parts:
                    # Synced, or the next change's sync would have these pages to write too.
                    if seq != journal.seq or is_stopping() or not await journal.write(part.write):
                        break


def next_parts(records: Records, machine_id: str) -> list[Part]:
    """What this machine can add now, to be written in order. None once the index is up to date."""
    ((version, indexed_to),) = records.query("SELECT version, indexed_to FROM search_progress")
    seq = records.last_seq()
    parts: list[Part] = []

    def with_room() -> Part:
        if not parts or parts[-1].is_full:
            parts.append(Part(seq, version + len(parts), indexed_to))
        return parts[-1]

    for n, dropped in _due(records, machine_id):
        part = with_room()
        part.settled.append((n, dropped))
        if all(source.n != n for source, _ in part.texts):
            part.texts += [(each, text_of(records, each, {})) for each in sources(records, "n = ?", [n])]
    if parts:
        return parts
    for source in sources(records, "n > ? ORDER BY n", [indexed_to]):
        part = with_room()
        part.indexed_to = source.n
        if source.is_large:
            part.postponed.append(source.n)
        else:
            part.texts.append((source, text_of(records, source, {})))
    return parts


def _due(records: Records, machine_id: str) -> list[Row]:
    has_ended_here = f"SELECT NOT {OPEN} AND (machine_id = ? OR ?) FROM calls WHERE n = search_backlog.n"
    sql = f"SELECT n, dropped FROM search_backlog WHERE dropped OR ({has_ended_here}) LIMIT ?"
    return records.query(sql, (machine_id, records.engine_name == "sqlite", BACKLOG_AT_ONCE))
