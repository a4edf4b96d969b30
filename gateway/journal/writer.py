"""The journal's one writing thread. Jobs that arrive together commit together."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import anyio

from ..core.message import Message
from ..core.rules import AgentState
from ..text.printing import log_line
from .engine import BadStatement, Engine, JournalError
from .payloads import PayloadFiles
from .records import JournalEvent, Records
from .transaction import EVENTS_AT_ONCE, Transaction
from .trimming import trim

T = TypeVar("T")
log = logging.getLogger(__name__)

# Past this a caller stops waiting for a database that hangs, and takes its commit to be in doubt.
PATIENCE_SECONDS = 8
RETRY_SECONDS = 1
LARGEST_GROUP = 256
# A transaction that took longer to begin takes in no more jobs: its time would renew their lease too little.
FRESH_SECONDS = 0.2
# Payloads are trimmed each time that this much has been added, or less under a small cap.
TRIM_BYTES = 4 * 1024 * 1024


class Committed(NamedTuple):
    """What the event loop learns from a commit. `agent_states` is set when an agent's changed."""

    changes: list[JournalEvent]
    agent_states: dict[str, AgentState] | None


@dataclass(slots=True)
class _Job:
    work: Callable[[Transaction], Any] | None
    durable: bool = False
    future: "asyncio.Future[Any] | None" = None
    until_committed: bool = False
    about: Sequence[str] = ()
    """The calls that it will load."""
    patience: float = PATIENCE_SECONDS
    abandoned: bool = False
    value: Any = None
    error: Exception | None = None


class _BadJob(Exception):
    """A job raised after it had written, so the transaction must start again without it."""

    def __init__(self, job: _Job) -> None:
        self.job = job


class Journal:
    """A job is a function of a `Transaction`. It may be run again after a rollback, so it changes
    nothing else. Its events reach `on_commit`, on the event loop and in order, before its caller resumes.
    """

    def __init__(self, connect: Callable[[], Engine], files: PayloadFiles) -> None:
        self.files = files
        self.on_commit: Callable[[Committed], None] = lambda committed: None
        self.on_fault: Callable[[Exception], None] = lambda error: None
        """Told when a job that had to be committed is itself at fault, and is dropped."""
        self.error: Message | None = None
        """Why the last transaction failed, until one succeeds."""
        self._engine = connect()
        self._readers = {long: (connect(), anyio.CapacityLimiter(1)) for long in (False, True)}
        self.engine_name, self.shared = self._engine.name, self._engine.shared
        self.seq = Records(self._engine, files).last_seq()
        """The last event that it has handed on."""
        self.doubted = Records(self._engine, files).doubted()
        """The fingerprints of the calls that are in doubt, and of some that were."""
        self._committing = 0
        self._last_committed: Transaction | None = None
        self._skew = 0.0
        self._untrimmed_bytes = files.cap
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._uncommitted: list[_Job] = []
        self._next: list[_Job | None] = []
        """Taken from the queue, and left for the next transaction."""
        self._loop = asyncio.get_running_loop()
        self._thread = threading.Thread(target=self._serve, name="journal", daemon=True)
        self._thread.start()

    def now(self) -> float:
        """The database's time, so that machines agree."""
        return time.time() + self._skew

    def write(
        self,
        work: Callable[[Transaction], T],
        durable: bool = True,
        about: Sequence[str] = (),
        patience: float = PATIENCE_SECONDS,
    ) -> "asyncio.Future[T]":
        """Commit a job, or raise `JournalError`."""
        return self._submit(_Job(work, durable, about=about, patience=patience))

    def write_until_committed(
        self, work: Callable[[Transaction], T], durable: bool = True, about: Sequence[str] = ()
    ) -> "asyncio.Future[T]":
        """The same, but after a `JournalError` the job leads every later transaction until it is
        committed, so that nothing is decided without it.
        """
        return self._submit(_Job(work, durable, until_committed=True, about=about))

    def write_in_background(self, work: Callable[[Transaction], Any]) -> None:
        """`write_until_committed`, for a caller that does not wait."""
        self._jobs.put(_Job(work, until_committed=True))

    def _submit(self, job: _Job) -> "asyncio.Future[Any]":
        job.future = future = self._loop.create_future()
        timer = self._loop.call_later(job.patience, self._give_up, job, future)
        future.add_done_callback(lambda _: timer.cancel())
        self._jobs.put(job)
        return future

    def catch_up(self, seq: int | None = None) -> None:
        """Look for other machines' events, unless `seq` is this one's own. Any thread may call this."""
        if seq is None or seq > max(self.seq, self._committing):
            self._jobs.put(_Job(None))

    async def read(self, work: Callable[[Records], T], long: bool = False) -> T:
        """Look-ups have a connection of their own, and `long` ones another, so that they delay no others."""
        engine, turn = self._readers[long]
        return await anyio.to_thread.run_sync(work, Records(engine, self.files), limiter=turn)

    async def aclose(self) -> None:
        self._jobs.put(None)
        await anyio.to_thread.run_sync(self._thread.join, PATIENCE_SECONDS)
        for engine, turn in self._readers.values():
            async with turn:
                engine.close()

    def _give_up(self, job: _Job, future: "asyncio.Future[Any]") -> None:
        job.abandoned = not job.until_committed
        self.error = Message("gate.journal_silent", seconds=job.patience)
        if not future.done():
            future.set_exception(JournalError(self.error, in_doubt=True))

    def _serve(self) -> None:
        closing = False
        while not closing:
            taken, self._next = self._next, []
            with suppress(queue.Empty):
                if not taken:
                    taken.append(
                        self._jobs.get(timeout=RETRY_SECONDS if self._uncommitted or self.error else None)
                    )
                while len(taken) < LARGEST_GROUP:
                    taken.append(self._jobs.get_nowait())
            closing = None in taken
            jobs = [job for job in taken if job and job.work and not job.abandoned]
            if jobs or self._uncommitted or self.error:
                self._commit(jobs, is_open=self.shared and not closing)
            elif not closing:
                self._follow()
        self._engine.close()

    def _commit(self, jobs: list[_Job], is_open: bool = False) -> None:
        """One that `is_open` also takes the jobs that come while it begins."""
        jobs, self._uncommitted = [*self._uncommitted, *jobs], []
        while True:
            try:
                committed = self._attempt(jobs, is_open)
            except _BadJob as bad:
                self._engine.rollback()
                log.error("A journal job failed", exc_info=bad.job.error)
                jobs = [job for job in jobs if job is not bad.job]
                self._report(None, [bad.job])
            except BadStatement as error:
                self._engine.rollback()
                self._find_bad_job(jobs, error)
                return
            except Exception as error:
                self._engine.rollback()
                self._fail(jobs, error)
                return
            else:
                if self.error:
                    log_line(log.warning, Message("log.journal_back"))
                self.error = None
                self._report(committed, jobs)
                self._trim_if_due(jobs)
                return

    def _find_bad_job(self, jobs: list[_Job], error: BadStatement) -> None:
        """Statements that are sent together fail together, so each job is tried alone."""
        if len(jobs) > 1:
            for job in jobs:
                self._commit([job])
        elif jobs:
            log.error("A journal job failed", exc_info=error)
            jobs[0].error = error
            self._report(None, jobs)
        else:
            self._fail(jobs, error)

    def _fail(self, jobs: list[_Job], error: Exception) -> None:
        if not isinstance(error, JournalError):
            log.error("A journal transaction failed", exc_info=error)
            error = JournalError(Message("gate.journal_fault", error=repr(error)))
        if self.error != error.message:
            log_line(log.error, Message("log.journal_out", cause=error.message))
        self.error = error.message
        self._uncommitted = [job for job in jobs if job.until_committed]
        for job in jobs:
            job.error = error
        self._report(None, jobs)

    def _take_latecomers(self, jobs: list[_Job]) -> None:
        """Across a network, they would wait for this commit, then begin anew. Their order is kept."""
        with suppress(queue.Empty):
            while not self._next and len(jobs) < LARGEST_GROUP:
                job = self._jobs.get_nowait()
                if job is None or job.about:  # Loading would hold the project longer.
                    self._next.append(job)
                elif job.work and not job.abandoned:
                    jobs.append(job)

    def _attempt(self, jobs: list[_Job], is_open: bool) -> Committed:
        began = time.monotonic()
        if self.shared and self.error:  # There may be much to catch up on, and the others must not wait.
            records = Records(self._engine, self.files)
            self._deliver_missed(records, records.last_seq())
        durable, about = any(job.durable for job in jobs), [id for job in jobs for id in job.about]
        previous, self._last_committed = self._last_committed, None
        tx = Transaction.begin(self._engine, self.files, durable, self.seq, about, previous)
        tx.doubted_hint = self.doubted
        if self.shared:
            self._skew = tx.now - time.time()
        self._deliver_missed(tx, tx.seq, tx.missed)
        if is_open and time.monotonic() - began < FRESH_SECONDS:
            self._take_latecomers(jobs)
        if self.error:
            tx.announce("journal")  # A real write is the only proof that it works again.
        for job in jobs:
            writes = tx.writes
            try:
                job.value, job.error = job.work(tx) if job.work else None, None
            except (JournalError, BadStatement):
                raise
            except Exception as error:
                job.error = error
                # One that objects before it writes, as to a second approval, spoils nothing.
                if tx.writes != writes:
                    raise _BadJob(job) from error
        tx.seal()
        committed = self._with_agent_states(tx, tx.made)
        self._committing = tx.seq
        try:
            self._engine.commit()
            self.seq, self._last_committed = tx.seq, tx
        finally:
            self._committing = 0
        self._untrimmed_bytes += tx.bytes_attached
        return committed

    def _trim_if_due(self, jobs: Sequence[_Job]) -> None:
        has_more = any(job.work is trim and job.value for job in jobs)
        if has_more or self._untrimmed_bytes >= min(self.files.cap // 16 + 1, TRIM_BYTES):
            self._untrimmed_bytes = 0
            self._jobs.put(_Job(trim))

    def _follow(self) -> None:
        records = Records(self._engine, self.files)
        try:
            self._deliver_missed(records, records.last_seq())
        except JournalError as error:
            self.error = error.message

    def _deliver_missed(self, records: Records, seq: int, fetched: Sequence[JournalEvent] = ()) -> None:
        """Hand on what other machines committed, or this one did in a commit that was in doubt."""
        if seq < self.seq:
            raise JournalError(Message("gate.journal_lost_records"))
        while self.seq < seq:
            changes, fetched = list(fetched) or records.changes(self.seq, EVENTS_AT_ONCE), ()
            if not changes or changes[0].seq != self.seq + 1:
                raise JournalError(Message("gate.journal_missed_events"))
            self.doubted.update(each.call.fingerprint for each in changes if each.call and each.call.in_doubt)
            self._report(self._with_agent_states(records, changes), [])
            self.seq = changes[-1].seq

    @staticmethod
    def _with_agent_states(records: Records, changes: list[JournalEvent]) -> Committed:
        changed = any(change.type == "agent" for change in changes)
        return Committed(changes, records.agent_states() if changed else None)

    def _report(self, committed: Committed | None, jobs: Sequence[_Job]) -> None:
        results = [(job, job.value, job.error) for job in jobs if job.future or job.error]
        has_events = bool(committed and committed.changes)

        def on_loop() -> None:
            for job, value, error in results:
                self._resolve(job, value, error)
            if committed and has_events:
                self.on_commit(committed)

        if results or has_events:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(on_loop)

    def _resolve(self, job: _Job, value: Any, error: Exception | None) -> None:
        if job.future is None or job.future.done():
            if error and job.until_committed and not isinstance(error, JournalError):
                self.on_fault(error)
        elif error:
            job.future.set_exception(error)
        else:
            job.future.set_result(value)
