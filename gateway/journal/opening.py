"""Finds the project's journal, and never takes an empty one for it: that would lift the lock."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from ..state import State, write_private
from .engine import Engine, JournalError
from .schema import prepare
from .sqlite import SqliteEngine


def _marker(state: State) -> Path:
    return state.folder / "journal.json"


def remembered(state: State) -> dict[str, str] | None:
    """The `engine` and `uid` of the journal that this state folder last used."""
    try:
        told = json.loads(_marker(state).read_bytes())
        return {"engine": told["engine"], "uid": told["uid"]}
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError):
        return {"engine": "", "uid": ""}


def remember(state: State, engine: str, uid: str) -> None:
    write_private(_marker(state), json.dumps({"engine": engine, "uid": uid}).encode())


def machine_id(state: State) -> str:
    """Each state folder is one machine."""
    path = state.folder / "machine"
    if not path.exists() or not path.read_bytes().strip():
        write_private(path, os.urandom(8).hex().encode())
    return path.read_text("ascii", "replace").strip()


def connector(state: State, database: str | None) -> Callable[[], Engine]:
    if not database:
        return partial(SqliteEngine, state.journal)
    try:
        from .postgres import PostgresEngine
    except ImportError as error:
        raise JournalError(
            '`database` needs the PostgreSQL driver. In Écluse\'s folder, run `pip install ".[postgres]"`.'
        ) from error
    return partial(PostgresEngine, database, state.project_id)


def _has_history(state: State) -> bool:
    with closing(SqliteEngine(state.journal)) as engine:
        return bool(engine.run("SELECT 1 FROM calls UNION ALL SELECT 1 FROM agents LIMIT 1"))


def open_engines(state: State, database: str | None) -> Callable[[], Engine]:
    """Check and upgrade the journal, and return the way to connect to it."""
    known = remembered(state)
    afresh = f"To give up its history and its lock instead, delete {_marker(state)}."
    if database and known and known["engine"] == "sqlite":
        if _has_history(state):
            raise JournalError("This project's history and lock are still in SQLite. Run `ecluse migrate`.")
        known = None
    if not database and known and known["engine"] == "postgresql":
        raise JournalError(f"This project's journal is in PostgreSQL: put `database` back.\n{afresh}")
    where = "in the database" if database else str(state.journal)
    gone = JournalError(f"The journal {where} is missing, empty or another one: restore it.\n{afresh}")
    # SQLite would delete the write-ahead log of an empty file, and that may be all that is left.
    if known and not database and not (state.journal.exists() and state.journal.stat().st_size):
        raise gone
    connect = connector(state, database)
    with closing(connect()) as engine:
        uid = prepare(engine, may_create=known is None)
        if uid is None or (known and known["uid"] not in (uid, "")):
            raise gone
        if known != {"engine": engine.name, "uid": uid}:
            remember(state, engine.name, uid)
    return connect
