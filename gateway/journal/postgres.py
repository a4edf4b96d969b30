"""The journal on PostgreSQL: one schema per project, shared by its machines."""

import hashlib
import json
import logging
import re
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from ..core.message import Message
from .engine import BadStatement, Insert, JournalError, Query, Row
from .high_water import HighWater

# The driver logs each pipeline that a lost connection cuts short. The journal tells of the loss itself.
logging.getLogger("psycopg").setLevel(logging.ERROR)

# A dead network must end in an error, soon. The user's URL may set these otherwise.
CONNECTION_DEFAULTS = {
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "1",
    "keepalives_count": "3",
    "tcp_user_timeout": "6000",
}
# A gateway frozen inside a transaction holds the project's row: the database ends it, and others go on.
# Every commit is synchronous, durable or not: other machines act on what they saw committed.
SESSION = (
    "SET idle_in_transaction_session_timeout = '3s'; SET lock_timeout = '3500ms'; SET synchronous_commit = on"
)
BEGIN: list[Query] = [
    ("BEGIN ISOLATION LEVEL READ COMMITTED", ()),
    ("SELECT seq FROM project FOR UPDATE", ()),
    ("SELECT extract(epoch FROM clock_timestamp())::float8", ()),
]
# One frozen halfway through sending or receiving a statement is not "idle", so those who wait end it.
EVICT = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name LIKE 'ecluse %' AND usename = current_user AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - interval '3 s' AND pid IN (
        SELECT pid FROM pg_locks WHERE relation = 'project'::regclass AND mode = 'RowShareLock'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))"""
# A live gateway renews its lease each second at least.
HEARTBEAT_WAIT_SECONDS = 3

Statement = tuple[str | Insert, Sequence[Any]]


def schema_name(project_id: str) -> str:
    plain = re.sub("[^a-z0-9]+", "_", project_id.lower())[:40]
    return f"ecluse_{plain}_{hashlib.sha256(project_id.encode()).hexdigest()[:8]}"


def _settings(url: str) -> dict[str, Any]:
    """The driver's own complaints about a URL would quote its password."""
    with suppress(psycopg.Error, UnicodeError):
        settings = conninfo_to_dict(url)
        if not any("@" in str(settings.get(key)) for key in ("host", "port", "dbname")):
            return settings
    raise JournalError(Message("journal.bad_url"))


def _open(url: str, label: str) -> psycopg.Connection[Row]:
    fixed = {"client_encoding": "UTF8", "application_name": label}
    return psycopg.connect(make_conninfo("", **CONNECTION_DEFAULTS | _settings(url) | fixed), autocommit=True)


def _session_of(db: psycopg.Connection[Row]) -> int:
    return int(db.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])


def _connect(url: str, schema: str, label: str) -> psycopg.Connection[Row]:
    db = _open(url, label)
    db.execute(f"{SESSION}; SET search_path = {schema}")
    return db


def _fault(error: Exception, in_doubt: bool = False) -> Exception:
    if isinstance(error, psycopg.IntegrityError | psycopg.DataError | psycopg.errors.ProgramLimitExceeded):
        return BadStatement(error)
    cause = str(error).strip().partition("\n")[0]
    return JournalError(Message("journal.database_fault", error=cause), in_doubt)


@cache
def _spelt(sql: str) -> str:
    return sql.replace("?", "%s")


def _storable(params: Sequence[Any]) -> list[Any]:
    """PostgreSQL's text cannot hold NUL. JSON escapes it, so only labels are touched."""
    return [value.replace("\0", "␀") if isinstance(value, str) else value for value in params]


def _as_one_insert(into: Insert, rows: list[list[Any]]) -> tuple[str, list[str]]:
    """One statement with one value. Sent row by row, a batch of records holds the project far longer."""
    records = json.dumps([dict(zip(into.columns, row, strict=True)) for row in rows], ensure_ascii=False)
    source = f"SELECT {', '.join(into.columns)} FROM json_populate_recordset(NULL::{into.table}, %s)"
    return into.sql(source), [records]


def _queue(cursor: psycopg.Cursor[Row], sql: str | Insert, rows: list[list[Any]]) -> None:
    try:
        if isinstance(sql, Insert) and len(rows) > 1:
            cursor.execute(*_as_one_insert(sql, rows))
        elif isinstance(sql, Insert):
            cursor.execute(_spelt(sql.for_rows(1)), rows[0])
        elif len(rows) > 1:
            cursor.executemany(_spelt(sql), rows)
        elif rows[0]:
            cursor.execute(_spelt(sql), rows[0])
        else:
            cursor.execute(sql, prepare=False if sql == "COMMIT" else None)
    except (TypeError, ValueError, psycopg.ProgrammingError) as error:
        if isinstance(error, psycopg.Error) and error.sqlstate:  # The database's own, such as a lost table.
            raise
        # A value that cannot be sent may be an earlier job's. Others must not commit without their rows.
        raise BadStatement(error) from error


def _send(db: psycopg.Connection[Row], queries: Sequence[Statement]) -> list[list[Row]]:
    """All in one round trip. A run of writes that share their SQL gives no rows."""
    cursors = []
    with db.pipeline() if len(queries) > 1 else nullcontext():
        for sql, alike in groupby(queries, key=lambda query: query[0]):
            cursors.append(db.cursor())
            _queue(cursors[-1], sql, [_storable(params) for _, params in alike])
    return [cursor.fetchall() if cursor.description else [] for cursor in cursors]


class PostgresEngine:
    name = "postgresql"
    shared = True

    def __init__(self, url: str, project_id: str, machine_id: str, local_journal: Path) -> None:
        self._mark = HighWater(local_journal)
        self._url = url
        self._machine_id = machine_id
        self._label = f"ecluse {machine_id}"
        self._schema = schema_name(project_id)
        self._db: psycopg.Connection[Row] | None = None
        self._in_transaction = False
        self._announces = False
        self._held_back: list[Statement] = []

    def _connection(self) -> psycopg.Connection[Row]:
        if self._db is None or (self._db.closed and not self._in_transaction):
            self._db = _connect(self._url, self._schema, self._label)
        return self._db

    def _execute(self, *queries: Statement, in_doubt: bool = False) -> list[list[Row]]:
        """Outside a transaction, a connection that a restart has closed is replaced once."""
        queries, self._held_back = (*self._held_back, *queries), []
        try:
            db = self._connection()
            try:
                return _send(db, queries)
            except psycopg.Error:
                if self._in_transaction or not db.closed:
                    raise
                return _send(self._connection(), queries)
        except psycopg.Error as error:
            raise _fault(error, in_doubt) from error

    def begin(self, durable: bool) -> tuple[int, float]:
        return self.begin_with(durable, ())[:2]

    def begin_with(self, durable: bool, queries: Sequence[Query]) -> tuple[int, float, list[list[Row]]]:
        try:
            _, seq, now, *rows = self._execute(*BEGIN, *queries)
        except JournalError as error:
            if not isinstance(error.__cause__, psycopg.errors.LockNotAvailable):
                raise
            self.rollback()
            self.run(EVICT)
            _, seq, now, *rows = self._execute(*BEGIN, *queries)
        self._in_transaction, self._announces = True, False
        return seq[0][0], now[0][0], rows

    def begin_schema(self) -> bool:
        # Otherwise the first answer with an emoji in it could never be recorded.
        if (encoding := self.run("SHOW server_encoding")[0][0]) not in ("UTF8", "SQL_ASCII"):
            raise JournalError(Message("journal.encoding", encoding=encoding))
        self.run("BEGIN ISOLATION LEVEL READ COMMITTED")
        self._in_transaction = True
        self.run("SELECT pg_advisory_xact_lock(hashtext(?))", (self._schema,))
        if not self.run("SELECT 1 FROM pg_namespace WHERE nspname = ?", (self._schema,)):
            self.run(f"CREATE SCHEMA {self._schema}")
        elif not self.run("SELECT has_schema_privilege(?, 'USAGE')", (self._schema,))[0][0]:
            raise JournalError(Message("journal.other_role"))
        if not self.run("SELECT 1 FROM pg_tables WHERE schemaname = ?", (self._schema,)):
            return False
        if self._mark.is_ahead_of(self):
            raise JournalError(Message("journal.database_older", mark=str(self._mark.path)))
        return True

    def check_pooling(self) -> None:
        """A pooler that lends a session for one transaction at a time loses the settings and `LISTEN`."""
        try:
            with _open(self._url, self._label) as first:
                if _session_of(first) == first.info.backend_pid:  # A pooler makes that number up.
                    return
                with _open(self._url, self._label) as second:
                    sessions = [_session_of(db) for db in (first, second, first, second)]
        except psycopg.Error as error:
            raise _fault(error) from error
        if sessions[0] == sessions[1] or sessions[:2] != sessions[2:]:
            raise JournalError(Message("journal.pooler"))

    def has_twin(self) -> bool:
        """Whether another gateway is renewing this machine's lease, as from a copy of its state folder."""
        sql = (
            "SELECT seen_at FROM machines WHERE id = ? AND EXISTS ("
            "SELECT 1 FROM pg_stat_activity WHERE application_name = ? AND pid <> pg_backend_pid())"
        )
        seen: set[Row] = set()
        # The sessions of a machine that lost power linger, and a dying gateway's last commit may land now.
        deadline = time.monotonic() + HEARTBEAT_WAIT_SECONDS
        while time.monotonic() < deadline and (rows := self.run(sql, (self._machine_id, self._label))):
            seen.update(rows)
            if len(seen) > 2:
                return True
            time.sleep(0.05)
        return False

    def wait_for_late_leases(self) -> None:
        """Give the other machines with running calls time to renew, as after an outage of the database."""
        sql = (
            "SELECT 1 FROM machines WHERE id <> ? AND seen_at < extract(epoch FROM clock_timestamp()) - ? "
            "AND id IN (SELECT machine_id FROM calls WHERE state = 'running')"
        )
        deadline = time.monotonic() + HEARTBEAT_WAIT_SECONDS
        while time.monotonic() < deadline and self.run(sql, (self._machine_id, HEARTBEAT_WAIT_SECONDS / 2)):
            time.sleep(0.05)

    def run(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self._execute((sql, params))[-1]

    def write(self, sql: str, params: Sequence[Any] = ()) -> None:
        self._announces |= sql.startswith("UPDATE project SET seq")
        self._held_back.append((sql, params))

    def insert(self, into: Insert, rows: Sequence[Sequence[Any]]) -> None:
        self._held_back += [(into, row) for row in rows]
        if not self._in_transaction:
            self._execute()

    def commit(self) -> None:
        announcement = f", pg_notify('{self._schema}', seq::text)" if self._announces else ""
        try:
            *_, reached, _ = self._execute(
                (f"SELECT uid, seq{announcement} FROM project", ()), ("COMMIT", ()), in_doubt=True
            )
        finally:
            self._in_transaction = False
        self._mark.leave(*reached[0][:2])

    def rollback(self) -> None:
        self._in_transaction, self._held_back = False, []
        if self._db and not self._db.closed:
            with suppress(psycopg.Error):
                self._db.rollback()

    def close(self) -> None:
        self._mark.close()
        if self._db:
            self._db.close()


def listen(url: str, project_id: str, wake: Callable[[int | None], None], stop: threading.Event) -> None:
    """Call `wake` with the last event of each commit of the project's machines, and after a reconnection."""
    schema = schema_name(project_id)
    while not stop.is_set():
        with suppress(psycopg.Error), _connect(url, schema, "ecluse events") as db:
            db.execute(f"LISTEN {schema}")
            wake(None)
            while not stop.is_set():
                for notice in db.notifies(timeout=1):
                    wake(int(notice.payload) if notice.payload.isdecimal() else None)
        stop.wait(1)
