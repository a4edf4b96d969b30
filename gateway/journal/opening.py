"""Finds the project's journal, and never takes an empty one for it: that would lift the lock."""

import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.calls import UNFINISHED
from ..core.message import Message
from ..home.state import StateFolder
from ..system.files import write_private
from ..text.printing import log_line
from .engine import Engine, JournalError
from .schema import OlderGateways, prepare
from .sqlite import SqliteEngine

if TYPE_CHECKING:
    from .postgres import PostgresEngine

log = logging.getLogger(__name__)

# In the marker's place for an engine, while the history is part here and part there.
MIGRATING = "migrating"


def _marker(state: StateFolder) -> Path:
    return state.folder / "journal.json"


def remembered(state: StateFolder) -> dict[str, str] | None:
    """The `engine` and `uid` of the journal that this state folder last used."""
    try:
        told = json.loads(_marker(state).read_bytes())
        return {"engine": told["engine"], "uid": told["uid"]}
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError):
        return {"engine": "", "uid": ""}


def remember(state: StateFolder, engine: str, uid: str) -> None:
    write_private(_marker(state), json.dumps({"engine": engine, "uid": uid}).encode())


def machine_id(state: StateFolder) -> str:
    """Each state folder is one machine."""
    path = state.folder / "machine"
    if not path.exists() or not path.read_bytes().strip():
        write_private(path, os.urandom(8).hex().encode())
    return path.read_text("ascii", "replace").strip()


def _gone(state: StateFolder, where: str | Message) -> JournalError:
    return JournalError(Message("journal.gone", path=where, marker=str(_marker(state))))


def open_sqlite(state: StateFolder, known: dict[str, str] | None) -> tuple[SqliteEngine, str]:
    """The state folder's own journal, up to date, and its uid."""
    # SQLite would delete the write-ahead log of an empty file, and that may be all that is left.
    if known and not (state.journal.exists() and state.journal.stat().st_size):
        raise _gone(state, str(state.journal))
    with ExitStack() as on_error:
        engine = on_error.enter_context(closing(SqliteEngine(state.journal)))
        uid = prepare(engine, may_create=known is None)
        if uid is None or (known and known["uid"] not in (uid, "")):
            raise _gone(state, str(state.journal))
        on_error.pop_all()
    return engine, uid


def connector(state: StateFolder, database: str) -> Callable[[], "PostgresEngine"]:
    try:
        from .postgres import PostgresEngine
    except ImportError as error:
        raise JournalError(Message("journal.no_driver")) from error
    return partial(PostgresEngine, database, state.project_id, machine_id(state), state.journal)


def _prepare_shared(state: StateFolder, engine: Engine, may_create: bool, lease_seconds: float) -> str | None:
    """A migration waits for older gateways' leases to run out, and gives up on one that goes on renewing."""
    first_seen = None
    while True:
        try:
            return prepare(engine, may_create, machine_id(state), lease_seconds)
        except OlderGateways as error:
            if first_seen is None:
                first_seen = error.last_seen
                log_line(log.warning, Message("log.older_gateways", cause=error.message))
            if error.last_seen > first_seen + lease_seconds:
                raise
        time.sleep(0.2)


def join(
    state: StateFolder, engine: "PostgresEngine", known: dict[str, str] | None, lease_seconds: float
) -> str:
    """Bring the shared journal up to date, check that this machine may use it, and return its uid."""
    engine.check_pooling()
    uid = _prepare_shared(state, engine, known is None, lease_seconds)
    if uid is None or (known and known["uid"] not in (uid, "")):
        raise _gone(state, Message("journal.in_the_database"))
    if engine.has_twin():
        raise JournalError(Message("journal.copied_state", path=str(state.folder / "machine")))
    return uid


def _leave_sqlite(state: StateFolder, known: dict[str, str]) -> None:
    engine, _ = open_sqlite(state, known)
    with closing(engine):
        if any(engine.run(f"SELECT 1 FROM {table} LIMIT 1") for table in ("calls", "agents", "operators")):
            raise JournalError(Message("journal.still_in_sqlite"))


def _open_shared(
    state: StateFolder, database: str, known: dict[str, str] | None, lease_seconds: float
) -> Callable[[], Engine]:
    # A marker that cannot be read may have named either engine.
    if known and (known["engine"] == "sqlite" or (not known["engine"] and state.journal.exists())):
        _leave_sqlite(state, known)
        known = None
    connect = connector(state, database)
    with closing(connect()) as engine:
        uid = join(state, engine, known, lease_seconds)
        engine.wait_for_late_leases()
    if known != {"engine": engine.name, "uid": uid}:
        remember(state, engine.name, uid)
    return connect


def open_engines(state: StateFolder, database: str | None, lease_seconds: float = 10) -> Callable[[], Engine]:
    """Check and upgrade the journal, and return the way to connect to it."""
    known = remembered(state)
    if known and known["engine"] == MIGRATING:
        raise JournalError(Message("journal.move_interrupted"))
    if database:
        return _open_shared(state, database, known, lease_seconds)
    if known and known["engine"] == "postgresql":
        raise JournalError(Message("journal.in_postgresql", marker=str(_marker(state))))
    engine, uid = open_sqlite(state, known)
    with closing(engine):
        # No other machine will settle them, so they are this one's even if its `machine` file was lost.
        sql = f"UPDATE calls SET machine_id = ? WHERE state IN {UNFINISHED} AND machine_id <> ?"
        engine.run(sql, [machine_id(state)] * 2)
        engine.compact()
    if known != {"engine": engine.name, "uid": uid}:
        remember(state, engine.name, uid)
    return partial(SqliteEngine, state.journal)
