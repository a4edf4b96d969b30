"""The journal's SQL, written once for both engines."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ..core.calls import UNFINISHED, Call, Inspection
from ..core.evidence import Evidence, Files, Snapshot
from ..core.jobs import jobs_from_stored, stored_jobs
from ..core.message import Message
from ..core.prices import Price
from ..core.rules import AgentState
from ..errors import NotFound
from .engine import Engine, Insert, Row
from .payloads import PayloadFiles

COLUMNS = ", ".join(Call._fields)
INTO_CALLS = Insert("calls", ("n", *Call._fields))
BLOCKS = "state = 'unknown' AND locks AND inspection IS NULL"
NEVER_SENT = "(state IN ('refused', 'cancelled') OR COALESCE(reason, '') = 'not_sent')"
# A call belongs to the time when it was sent.
WHEN = "COALESCE(started_at, created_at)"
SHOWN_PAYLOADS = ("answer", "late_answer", "preview", "arguments")
MOST_READS = MOST_LATER_CALLS = 200
KEPT_CRASHES = 3
IDS_AT_ONCE = 500
LAST_ID = "z" * 12
HELD_AT_MOST_EVENTS = 100_000
OPEN = f"(state IN {UNFINISHED} OR ({BLOCKS}))"
WITHOUT_OPEN_ARGUMENTS = ", ".join(
    f"CASE WHEN NOT {OPEN} THEN arguments END" if name == "arguments" else name for name in Call._fields
)
WITHOUT_ARGUMENTS = ", ".join("NULL" if name == "arguments" else name for name in Call._fields)
HAS_LEFT = f"started_at IS NOT NULL AND NOT {NEVER_SENT}"
MAY_BE_OWED = "(paid OR has_late_answer OR inspection IS NOT NULL)"
# Money is the account's, whoever spends it again.
REPEATED = "in_doubt AND fingerprint = ? AND (paid OR (agent = ? AND machine_id = ?))"
# Other mutations that were sent there. Machines share an account, but each has an editor of its own.
SAME_SERVER = (
    f"id <> ? AND effect <> 'read' AND {HAS_LEFT} "
    "AND (connection_id = ? AND machine_id = ? OR connection = ? AND paid)"
)
# Paid calls on a connection that reached its server, or may have. Machines share only its name.
PAID_THERE = (
    "paid AND started_at > ? AND (connection = ? OR connection_id = ?) AND COALESCE(reason, '') <> 'not_sent'"
)
LOCKED = f"SELECT 1 FROM calls WHERE {BLOCKS} LIMIT 1"
AGENT_STATES = f"SELECT name, {', '.join(AgentState._fields)} FROM agents"
EVENTS = (
    f"SELECT e.seq, e.type, e.subject, e.state, e.reason, {', '.join(f'c.{name}' for name in Call._fields)} "
    "FROM events e LEFT JOIN calls c ON e.type = 'call' AND c.id = e.subject "
    "WHERE e.seq > ? ORDER BY e.seq LIMIT ?"
)


class JournalEvent(NamedTuple):
    """One event. `subject` is a call's id, or the name of an agent, a connection or an operator."""

    seq: int
    type: str
    subject: str | None = None
    state: str | None = None
    reason: str | None = None
    call: Call | None = None


def _json_tuple(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


# The fields that are stored as text: how each is written, and read. Most calls share theirs with many others.
_MESSAGE = lru_cache(1024)(Message.stored), lru_cache(1024)(Message.from_stored)
_NAMES = lru_cache(1024)(json.dumps), lru_cache(1024)(_json_tuple)
AS_TEXT: dict[str, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    "why": _MESSAGE,
    "detail": _MESSAGE,
    "no_way_back": _MESSAGE,
    "marks": _NAMES,
    "inspect_with": _NAMES,
    "evidence": (Evidence.stored, Evidence.from_stored),
    "files": (json.dumps, lambda text: Files(*json.loads(text))),
    "price": (json.dumps, lambda text: Price(*json.loads(text))),
    "jobs": (stored_jobs, jobs_from_stored),
    "inspection": (
        lambda found: json.dumps(found.as_json()),
        lambda text: Inspection.from_json(json.loads(text)),
    ),
}
_TEXT_COLUMNS = [(Call._fields.index(name), *ways) for name, ways in AS_TEXT.items()]


def to_row(call: Call) -> list[Any]:
    row: list[Any] = list(call)
    for column, write, _ in _TEXT_COLUMNS:
        if row[column] is not None:
            row[column] = write(row[column])
    return row


def from_row(row: Row) -> Call:
    values = list(row)
    for column, _, read in _TEXT_COLUMNS:
        if values[column] is not None:
            values[column] = read(values[column])
    return Call._make(values)


def _same_server(call: Call) -> tuple[str, ...]:
    return call.id, call.connection_id, call.machine_id, call.connection


def _holding(key: str, value: str) -> str:
    """For LIKE, on JSON. It may find more than it should, never less."""
    return f"%{json.dumps({key: value})[1:-1]}%".replace("\\", "_")


def agent_states_in(rows: list[Row]) -> dict[str, AgentState]:
    return {row[0]: AgentState._make(row[1:]) for row in rows}


def events_in(rows: list[Row]) -> list[JournalEvent]:
    return [JournalEvent._make((*row[:5], from_row(row[5:]) if row[5] else None)) for row in rows]


def placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


class Filters(NamedTuple):
    """Which calls of the history are wanted. `before` is a call's id, and `among` holds values of `n`."""

    agent: str | None = None
    states: Sequence[str] = ()
    include_cleared: bool = False
    before: str | None = None
    since: float | None = None
    until: float | None = None
    effect: str | None = None
    paid: bool = False
    removals: bool = False
    among: Sequence[int] = ()

    def as_sql(self) -> tuple[str, list[Any]]:
        tests = ["TRUE" if self.include_cleared else "NOT cleared"]
        params: list[Any] = []
        for test, value in (
            ("agent = ?", self.agent),
            ("effect = ?", self.effect),
            (f"{WHEN} >= ?", self.since),
            (f"{WHEN} < ?", self.until),
            ("n < (SELECT n FROM calls WHERE id = ?)", self.before),
        ):
            if value is not None:
                tests.append(test)
                params.append(value)
        for column, values in (("state", self.states), ("n", self.among)):
            if values:
                tests.append(f"{column} IN ({placeholders(values)})")
                params += values
        if self.paid:
            tests.append("paid")
        if self.removals:
            tests.append("removes")
        return " AND ".join(tests), params


ALL_SHOWN = Filters()


class Records:
    """Look-ups. They need no transaction."""

    def __init__(self, engine: Engine, files: PayloadFiles) -> None:
        self._engine = engine
        self.engine_name = engine.name
        self.files = files

    def query(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self._run(sql, params)

    def _run(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self._engine.run(sql, params)

    def _calls(self, where: str, params: Sequence[Any] = ()) -> list[Call]:
        return [from_row(row) for row in self._run(f"SELECT {COLUMNS} FROM calls WHERE {where}", params)]

    def last_seq(self) -> int:
        return int(self._run("SELECT seq FROM project")[0][0])

    def call(self, call_id: str) -> Call | None:
        return next(iter(self._calls("id = ?", (call_id,))), None)

    def load(self, call_id: str) -> Call:
        if (call := self.call(call_id)) is None:
            raise NotFound(Message("gate.no_such_call", id=call_id))
        return call

    def unfinished(self) -> list[Call]:
        return self._calls(f"state IN {UNFINISHED} ORDER BY n")

    def blocking(self) -> list[Call]:
        return self._calls(f"{BLOCKS} ORDER BY n")

    def locked(self) -> bool:
        return bool(self._run(LOCKED))

    def open_calls(self) -> list[Call]:
        rows = self._run(
            f"SELECT n, {COLUMNS} FROM calls WHERE state IN {UNFINISHED} "
            f"UNION ALL SELECT n, {COLUMNS} FROM calls WHERE {BLOCKS} ORDER BY n DESC"
        )
        return [from_row(row[1:]) for row in rows]

    def with_news(self) -> list[Call]:
        """The calls of which an agent or an operator has something to hear."""
        return self._calls("untold OR alert ORDER BY n")

    def undelivered(self, machine_id: str, since: float) -> list[Call]:
        """The answers that their agent has not had: those since then, and any that may still be owed."""
        undelivered = "NOT delivered AND finished_at IS NOT NULL AND machine_id = ?"
        sql = f"{undelivered} AND (finished_at > ? OR {MAY_BE_OWED}) ORDER BY finished_at"
        return self._calls(sql, (machine_id, since))

    def doubted(self) -> set[str]:
        """The fingerprints of the calls in doubt."""
        return {row[0] for row in self._run("SELECT fingerprint FROM calls WHERE in_doubt")}

    def in_doubt(self, call: Call) -> Call | None:
        """The last call in doubt that `call` repeats."""
        params = call.fingerprint, call.agent, call.machine_id
        return max(self._calls(REPEATED, params), key=lambda each: each.finished_at or 0, default=None)

    def last_arrivals(self, after: Call) -> dict[str, float]:
        """By connection id: when the last mutation came, of those that followed a call."""
        sql = (
            "SELECT connection_id, max(created_at) FROM calls WHERE n > (SELECT n FROM calls WHERE id = ?) "
            "AND machine_id = ? AND effect <> 'read' AND state <> 'refused' GROUP BY connection_id"
        )
        return dict(self._run(sql, (after.id, after.machine_id)))

    def count_paid(self, call: Call, since: float) -> int:
        sql = f"SELECT count(*) FROM calls WHERE {PAID_THERE}"
        return int(self._run(sql, (since, call.connection, call.connection_id))[0][0])

    def paid_calls(self, call: Call, since: float) -> list[Call]:
        return self._briefly(PAID_THERE, (since, call.connection, call.connection_id))

    def jobs_due(self, machine_id: str) -> list[str]:
        return [
            row[0]
            for row in self._run("SELECT id FROM calls WHERE jobs_due AND machine_id = ?", [machine_id])
        ]

    def with_job(self, job_id: str, connection: str | None = None, since: float = 0) -> Call | None:
        where = (
            "paid AND started_at > ? AND jobs LIKE ? AND connection = COALESCE(?, connection) ORDER BY n DESC"
        )
        calls = self._briefly(where, (since, _holding("id", job_id), connection))
        return next((call for call in calls if call.job(job_id)), None)

    def with_jobs(
        self, limit: int, connection: str | None, state: str | None, until: Call | None
    ) -> list[Call]:
        """Newest first, from the call `until` on."""
        where, params = "jobs IS NOT NULL AND jobs LIKE ?", [_holding("state", state) if state else "[{%"]
        if connection is not None:
            where, params = f"{where} AND connection = ?", [*params, connection]
        if until:
            where, params = f"{where} AND n <= (SELECT n FROM calls WHERE id = ?)", [*params, until.id]
        return self._briefly(f"{where} ORDER BY n DESC LIMIT ?", (*params, limit))

    def twin_of(self, call: Call) -> Call | None:
        """An identical change that `call` overlapped, and that was sent or still may be."""
        since_the_first = "n >= (SELECT n FROM calls WHERE id = ?) AND n < (SELECT n FROM calls WHERE id = ?)"
        overlapped = "fingerprint = ? AND (finished_at IS NULL OR finished_at >= ?)"
        identical = self._calls(
            f"(id = ? OR ({since_the_first} AND {overlapped})) AND NOT {NEVER_SENT} ORDER BY n LIMIT 1",
            (call.twin, call.twin, call.id, call.fingerprint, call.created_at),
        )
        return next(iter(identical), None)

    def was_unknown_last_time(self, call: Call) -> bool:
        """Whether the same call ended unknown before, and has had no answer since."""
        sql = "SELECT max(n) FROM calls WHERE state = 'unknown' AND fingerprint = ? AND id <> ?"
        if (last := self._run(sql, (call.fingerprint, call.id))[0][0]) is None:
            return False
        sql = (
            "SELECT 1 FROM calls WHERE n > ? AND fingerprint = ? "
            "AND (state = 'succeeded' OR reason = 'tool_error') LIMIT 1"
        )
        return not self._run(sql, (last, call.fingerprint))

    def history(
        self, limit: int, filters: Filters = ALL_SHOWN, in_memory: Mapping[str, Call] | None = None
    ) -> list[Call]:
        """Newest first. Open calls can be large, so they share the arguments of those `in_memory`."""
        tests, params = filters.as_sql()
        sql = f"SELECT {WITHOUT_OPEN_ARGUMENTS} FROM calls WHERE {tests} ORDER BY n DESC LIMIT ?"
        calls = [from_row(row) for row in self._run(sql, (*params, limit))]
        return [self._with_arguments(call, in_memory or {}) if call.open else call for call in calls]

    def _with_arguments(self, call: Call, in_memory: Mapping[str, Call]) -> Call:
        whole = in_memory.get(call.id) or self.call(call.id) or call
        return call._replace(arguments=whole.arguments)

    def reads_since(self, call: Call, agent: str) -> list[Call]:
        """An agent's successful reads on a call's connection, begun since it became unknown. Newest first."""
        sql = (
            "n > (SELECT n FROM calls WHERE id = ?) AND effect = 'read' AND state = 'succeeded' "
            "AND agent = ? AND machine_id = ? AND connection_id = ? AND start_seq >= ? "
            "ORDER BY n DESC LIMIT ?"
        )
        return self._calls(
            sql, (call.id, agent, call.machine_id, call.connection_id, call.unknown_seq, MOST_READS)
        )

    def sent_since(self, call: Call) -> list[Call]:
        """The mutations that left for a call's connection after it did, oldest first."""
        sql = (
            "effect <> 'read' AND connection_id = ? AND machine_id = ? AND start_seq > ? AND n > ? "
            "AND state <> 'refused' AND COALESCE(reason, '') <> 'not_sent' ORDER BY start_seq LIMIT ?"
        )
        # One that was held may have come long before it left.
        earliest = call.start_seq - HELD_AT_MOST_EVENTS
        return self._calls(
            sql, (call.connection_id, call.machine_id, call.start_seq, earliest, MOST_LATER_CALLS)
        )

    def _briefly(self, where: str, params: Sequence[Any]) -> list[Call]:
        return [
            from_row(row) for row in self._run(f"SELECT {WITHOUT_ARGUMENTS} FROM calls WHERE {where}", params)
        ]

    def among(self, ids: Sequence[str]) -> dict[str, Call]:
        """Those that were sent, without their arguments."""
        pages = (ids[start : start + IDS_AT_ONCE] for start in range(0, len(ids), IDS_AT_ONCE))
        found = (self._briefly(f"id IN ({placeholders(page)}) AND {HAS_LEFT}", page) for page in pages)
        return {call.id: call for calls in found for call in calls}

    def checkpoints(self, limit: int, agent: str | None, before: str | None) -> list[str]:
        """Their ids, newest first."""
        tests, params = Filters(agent=agent, include_cleared=True).as_sql()
        sql = (
            f"SELECT DISTINCT checkpoint FROM calls WHERE checkpoint <= ? AND checkpoint <> ? AND {HAS_LEFT}"
        )
        sql += f" AND {tests} ORDER BY checkpoint DESC LIMIT ?"
        return [row[0] for row in self._run(sql, (before or LAST_ID, before or "", *params, limit))]

    def in_checkpoints(self, first: str, last: str | None) -> list[Call]:
        """The calls that were sent, in their order and without their arguments."""
        where = f"checkpoint >= ? AND checkpoint <= ? AND {HAS_LEFT} ORDER BY start_seq, n"
        return self._briefly(where, (first, last or LAST_ID))

    def with_points(self) -> dict[str, tuple[str, str, bool]]:
        """By id: each one's agent and connection id, and whether it is a restore."""
        rows = self._run("SELECT id, agent, connection_id, restores FROM calls WHERE restorable")
        return {id: (agent, connection, bool(restores)) for id, agent, connection, restores in rows}

    def before_crashes(self) -> set[str]:
        """The last calls whose editor vanished. Their points may hold the only copy of unsaved work."""
        vanished = "state = 'unknown' OR (state = 'failed' AND reason = 'not_sent')"
        sql = f"SELECT id FROM calls WHERE restorable AND NOT locks AND ({vanished}) ORDER BY n DESC LIMIT ?"
        return {row[0] for row in self._run(sql, (KEPT_CRASHES,))}

    def surveys_due(self, machine_id: str) -> list[Call]:
        return self._calls("survey_due AND machine_id = ? ORDER BY n", (machine_id,))

    def followed(self, call: Call, until: float) -> bool:
        """Whether another mutation left for a call's server between its end and `until`."""
        since = f"start_seq >= ? AND {WHEN} >= ? AND {WHEN} <= ?"
        sql = f"SELECT 1 FROM calls WHERE {SAME_SERVER} AND {since} LIMIT 1"
        return bool(self._run(sql, (*_same_server(call), call.unknown_seq, call.finished_at, until)))

    def overlapped(self, call: Call, before: Snapshot, until: float) -> bool:
        """Whether another mutation was at a call's server between two surveys."""
        others = (
            f"{SAME_SERVER} AND started_at <= ? AND (finished_at IS NULL OR finished_at > ? OR late_seq > ?)"
        )
        params = (*_same_server(call), until, before.began_at, before.seq)
        if not self._run("SELECT 1 FROM events WHERE seq = ?", (before.seq + 1,)):
            # Its events are gone, so every call is looked at.
            return bool(self._run(f"SELECT 1 FROM calls WHERE {others} LIMIT 1", params))
        sql = (
            f"SELECT 1 FROM calls WHERE id IN (SELECT subject FROM events WHERE seq > ?) AND {others} "
            f"UNION ALL SELECT 1 FROM calls WHERE state = 'running' AND {others} LIMIT 1"
        )
        return bool(self._run(sql, (before.seq, *params, *params)))

    def payloads(self, call_id: str, kinds: Sequence[str] = SHOWN_PAYLOADS) -> dict[str, bytes | None]:
        """A call's payloads by kind; `None` for one whose file is gone or on another machine."""
        sql = f"SELECT kind, body FROM payloads WHERE call_id = ? AND kind IN ({placeholders(kinds)})"
        rows = self._run(sql, (call_id, *kinds))
        return {kind: self.files.get(call_id, kind) if body is None else body.encode() for kind, body in rows}

    def agent_states(self) -> dict[str, AgentState]:
        return agent_states_in(self._run(AGENT_STATES))

    def changes(self, after: int, limit: int) -> list[JournalEvent]:
        """Events in order, each with its call as it now stands."""
        return events_in(self._run(EVENTS, (after, limit)))

    def machines(self) -> list[Row]:
        """Each machine's id, name, last sign of life, and connections as JSON."""
        return self._run("SELECT id, name, seen_at, connections FROM machines ORDER BY name")

    def operators(self) -> list[Row]:
        """Each named operator's name, token hash and time of creation."""
        return self._run("SELECT name, token_hash, created_at FROM operators ORDER BY name")
