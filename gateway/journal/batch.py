"""Records that no promise depends on, written in batches off the calls' path: reads, refusals, counts."""

import asyncio
from collections import Counter
from functools import partial
from itertools import islice
from typing import NamedTuple

from ..core.calls import Call
from ..system.clock import elapsed
from .engine import JournalError
from .payloads import SPARE
from .transaction import Transaction
from .writer import RETRY_SECONDS, Journal

DELAY_SECONDS = 0.05
# Long enough for a delivery to share the commit of a change that follows at once.
DELIVERY_SECONDS = 0.005
# Across a network, records wait this long for a change's outcome, which would otherwise wait for them.
OUTCOME_SECONDS = 0.5
RECORDS_AT_ONCE = 256
# While the journal cannot be written, records wait in memory up to these bounds; then the oldest go.
MOST_RECORDS = 20_000
MOST_BYTES = 64 * 1024 * 1024


class _Record(NamedTuple):
    call: Call
    answer: bytes | None
    maybe_written: bool

    @property
    def size(self) -> int:
        return len(self.answer or b"") + len(self.call.arguments or "")


class _Load(NamedTuple):
    records: list[_Record]
    deliveries: dict[str, Call]
    tokens: Counter[str]

    def write(self, tx: Transaction) -> None:
        """Alike statements follow each other, which a database across a network takes in one go."""
        records = [record for record in self.records if not _has_ended(tx, record)]
        for record in records:
            if record.answer:
                tx.attach(record.call.id, "answer", record.answer, worth=SPARE)
        for record in records:
            tx.save(record.call)
        for call in self.deliveries.values():
            tx.mark_delivered(call)
        tx.count_tokens(self.tokens)


def _has_ended(tx: Transaction, record: _Record) -> bool:
    known = tx.call(record.call.id) if record.maybe_written else None
    return bool(known and known.finished)


class Batch:
    """One batch is with the journal at a time, and a small one, so that no change waits for long."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._records: dict[str, _Record] = {}
        self._deliveries: dict[str, Call] = {}
        self._tokens: Counter[str] = Counter()
        self._bytes = 0
        self._timer: asyncio.TimerHandle | None = None
        self._delay = self._held_until = 0.0
        self._writing: asyncio.Future[None] | None = None

    def record(self, call: Call, answer: bytes | None, is_first: bool) -> None:
        waiting = self._records.get(call.id)
        record = _Record(call, answer, waiting.maybe_written if waiting else not is_first)
        self._records[call.id] = record
        self._bytes += record.size - (waiting.size if waiting else 0)
        while len(self._records) > MOST_RECORDS or (self._bytes > MOST_BYTES and self._journal.error):
            self._take(1)
        self._schedule(DELAY_SECONDS)

    def count_tokens(self, agent: str, tokens: int) -> None:
        self._tokens[agent] += tokens
        self._schedule(DELAY_SECONDS)

    def mark_delivered(self, call: Call) -> None:
        """Written very soon: after a crash without it, the next identical call would count as a repeat."""
        self._deliveries[call.id] = call
        self._schedule(DELIVERY_SECONDS)

    def keep_order(self) -> None:
        """Before a mutation is written: what came first goes first, in the same commit."""
        if (self._records or self._deliveries) and not self._journal.error:
            self._start(with_tokens=False)

    def wait_for_outcome(self) -> None:
        """A mutation is about to leave."""
        if self._journal.shared:
            self._held_until = elapsed() + OUTCOME_SECONDS

    async def flush(self) -> None:
        """Wait until the journal has everything so far, if it can be written."""
        for _ in range(2 + len(self._records) // RECORDS_AT_ONCE):
            self._start()
            if self._writing and not self._journal.error:
                await asyncio.wait([self._writing])

    def _schedule(self, delay: float) -> None:
        if self._timer and delay < self._delay:
            self._timer.cancel()
            self._timer = None
        if self._timer is None:
            self._timer, self._delay = asyncio.get_running_loop().call_later(delay, self._on_time), delay

    def _on_time(self) -> None:
        self._timer = None
        if elapsed() < self._held_until and not self._deliveries and len(self._records) < MOST_RECORDS // 10:
            self._schedule(DELAY_SECONDS)
        else:
            self._start()

    def _take(self, count: int) -> list[_Record]:
        """The oldest records."""
        taken = [self._records.pop(id) for id in list(islice(self._records, count))]
        self._bytes -= sum(record.size for record in taken)
        return taken

    def _start(self, with_tokens: bool = True) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._writing or not (self._records or self._deliveries or self._tokens):
            return
        load = _Load(self._take(RECORDS_AT_ONCE), self._deliveries, Counter())
        self._deliveries = {}
        if with_tokens:
            load, self._tokens = load._replace(tokens=self._tokens), load.tokens
        about = [record.call.id for record in load.records if record.maybe_written]
        self._writing = self._journal.write(load.write, durable=False, about=about)
        self._writing.add_done_callback(partial(self._end, load))

    def _end(self, load: _Load, writing: "asyncio.Future[None]") -> None:
        self._writing = None
        if isinstance(writing.exception(), JournalError):
            self._put_back(load)
            self._schedule(RETRY_SECONDS)
        elif self._deliveries or len(self._records) >= RECORDS_AT_ONCE:
            self._schedule(DELIVERY_SECONDS)
        elif self._records or self._tokens:
            self._schedule(DELAY_SECONDS)

    def _put_back(self, load: _Load) -> None:
        """What has come since is newer."""
        again = {record.call.id: record._replace(maybe_written=True) for record in load.records}
        self._records = again | self._records
        self._bytes = sum(record.size for record in self._records.values())
        self._deliveries = load.deliveries | self._deliveries
        self._tokens += load.tokens
