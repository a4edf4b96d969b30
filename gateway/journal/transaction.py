"""The journal's writes, in SQL written once for both engines."""

from collections.abc import Mapping, Sequence
from itertools import compress
from operator import ne
from typing import Any

from ..core.calls import Call
from ..core.rules import AgentState
from .engine import Engine, Insert, Query
from .payloads import INLINE_BYTES, ORDINARY, RECEIPT, SMALL_ARGUMENTS, PayloadFiles
from .records import (
    AGENT_STATES,
    COLUMNS,
    EVENTS,
    INTO_CALLS,
    LOCKED,
    OPEN,
    REPEATED,
    JournalEvent,
    Records,
    agent_states_in,
    events_in,
    from_row,
    placeholders,
    to_row,
)

KEPT_EVENTS = 100_000
EVENTS_AT_ONCE = 1000
REPLACED_PAYLOADS = ("preview", "survey", "last_survey")
PAYLOAD_SIZE = "COALESCE(size, length(body), 0)"  # Format 1 kept no sizes.
INTO_PAYLOADS = Insert("payloads", ("call_id", "kind", "body", "size", "worth"), if_absent=True)
INTO_EVENTS = Insert("events", ("seq", "type", "subject", "state", "reason"))
# What a search looks in, of the columns that change.
SEARCHED = {"note", "inspection", "evidence", "files", "title"}
INDEX_AGAIN = (
    "INSERT INTO search_backlog SELECT n, FALSE FROM calls "
    "WHERE id = ? AND n <= (SELECT indexed_to FROM search_progress) ON CONFLICT DO NOTHING"
)


class Transaction(Records):
    """Changes, under the project's lock. Every event of the transaction is in `made`."""

    def __init__(self, engine: Engine, files: PayloadFiles, seq: int, now: float) -> None:
        super().__init__(engine, files)
        self.seq = seq
        self.now = now
        self.made: list[JournalEvent] = []
        self.writes = 0
        self.doubted_hint: set[str] | None = None
        """Has the fingerprint of every call in doubt, which spares other calls the query."""
        self.bytes_attached = 0
        self.missed: list[JournalEvent] = []
        """The first events that its writer had not seen, where they were fetched ahead."""
        # A group of calls commits together, and each would otherwise ask the same two questions.
        self._agent_states: dict[str, AgentState] | None = None
        self._locked: bool | None = None
        self._as_stored: dict[str, Call] = {}
        self._absent: set[str] = set()

    @classmethod
    def begin(
        cls,
        engine: Engine,
        files: PayloadFiles,
        durable: bool,
        seen: int,
        about: Sequence[str],
        previous: "Transaction | None" = None,
    ) -> "Transaction":
        """Across a network, what decisions ask is fetched ahead, with the calls that they are `about`.

        Otherwise it is as the `previous` transaction committed it, if no event came between.
        """
        if not engine.shared:
            tx = cls(engine, files, *engine.begin(durable))
            if previous and previous.seq == tx.seq:
                tx._as_stored = previous._as_stored
                tx._agent_states, tx._locked = previous._agent_states, previous._locked
            return tx
        queries: list[Query] = [(AGENT_STATES, ()), (LOCKED, ()), (EVENTS, (seen, EVENTS_AT_ONCE))]
        queries.append((f"SELECT {COLUMNS} FROM calls WHERE id = ANY(?)", (list(about),)))
        seq, now, (agents, locked, events, calls) = engine.begin_with(durable, queries)
        tx = cls(engine, files, seq, now)
        tx._agent_states, tx._locked, tx.missed = agent_states_in(agents), bool(locked), events_in(events)
        tx._as_stored = {call.id: call for call in map(from_row, calls)}
        tx._absent = set(about) - tx._as_stored.keys()
        return tx

    def call(self, call_id: str) -> Call | None:
        if call_id in self._absent:
            return None
        return self._as_stored.get(call_id) or super().call(call_id)

    def execute(self, sql: str, params: Sequence[Any] = ()) -> None:
        """For tables that hold no call."""
        self._write(sql, params)

    def _calls(self, where: str, params: Sequence[Any] = ()) -> list[Call]:
        calls = super()._calls(where, params)
        self._as_stored.update((call.id, call) for call in calls)
        return calls

    def idle_calls(self) -> list[Call]:
        """Mutations only: a read's row follows what its gateway decides in memory."""
        return [call for call in self.unfinished() if call.mutating and call.idle]

    def _write(self, sql: str, params: Sequence[Any] = ()) -> None:
        self.writes += 1
        self._engine.write(sql, params)

    def _insert(self, into: Insert, row: Sequence[Any]) -> None:
        self.writes += 1
        self._engine.insert(into, [row])

    def announce(self, type: str, subject: str | None = None) -> None:
        self.writes += 1
        self.seq += 1
        self.made.append(JournalEvent(self.seq, type, subject))

    def agent_state(self, agent: str) -> AgentState:
        if self._agent_states is None:
            self._agent_states = self.agent_states()
        return self._agent_states.get(agent) or AgentState()

    def locked(self) -> bool:
        if self._locked is None:
            self._locked = super().locked()
        return self._locked

    def in_doubt(self, call: Call) -> Call | None:
        if self.doubted_hint is not None and call.fingerprint not in self.doubted_hint:
            return None
        return super().in_doubt(call)

    def settle_doubt(self, call: Call) -> None:
        """`call` has gone past a doubt, and is now the one that a repeat is judged by."""
        sql = f"UPDATE calls SET in_doubt = FALSE WHERE {REPEATED} "
        sql += "AND finished_at <= (SELECT finished_at FROM calls WHERE id = ?)"
        self._write(sql, (call.fingerprint, call.agent, call.machine_id, call.past_doubt))

    def save(self, call: Call) -> Call:
        """Add a call, or write what has changed in one that this transaction has loaded."""
        if call.arguments and len(call.arguments) > INLINE_BYTES and not call.open:
            # Nobody has to judge them any more.
            self.attach(call.id, "arguments", call.arguments.encode())
            call = call._replace(arguments=None)
        elif SMALL_ARGUMENTS < len(call.arguments or "") <= INLINE_BYTES and call.id not in self._as_stored:
            self._add_payload(call.id, "kept_arguments", "", len(call.arguments or ""))  # So that they count.
        if call.state == "unknown":
            self._locked = None
        if call.in_doubt and self.doubted_hint is not None:
            self.doubted_hint.add(call.fingerprint)
        self.seq += 1
        self.made.append(JournalEvent(self.seq, "call", call.id, call.state, call.reason, call))
        if before := self._as_stored.get(call.id):
            self._update(before, call)
        else:
            self._insert(INTO_CALLS, (self.seq, *to_row(call)))
        self._as_stored[call.id] = call
        self._absent.discard(call.id)
        return call

    def _update(self, before: Call, call: Call) -> None:
        changed = dict(compress(zip(Call._fields, to_row(call), strict=True), map(ne, before, call)))
        setters = ", ".join(f"{name} = ?" for name in changed) or "version = version"
        self._write(f"UPDATE calls SET {setters} WHERE id = ?", (*changed.values(), call.id))
        if not SEARCHED.isdisjoint(changed):
            self._write(INDEX_AGAIN, (call.id,))

    def attach(
        self, call_id: str, kind: str, body: bytes, inline: bool | None = None, worth: int = ORDINARY
    ) -> None:
        """Keep a payload beside a call: in the journal if `inline`, else as a file. By default, by size."""
        if inline is None:
            inline = len(body) <= INLINE_BYTES
        text = body.decode() if inline else None
        is_kept = text is not None or self.files.put(call_id, kind, body)
        if kind in REPLACED_PAYLOADS:
            self.detach(call_id, kind)
        worth = worth if inline else min(worth, ORDINARY)  # Only what is small can stay for ever.
        self._add_payload(call_id, kind, text, len(body) if is_kept else 0, worth)

    def count_payload(self, call_id: str, kind: str, size: int) -> None:
        """Count under the cap what a call keeps in another table."""
        self._add_payload(call_id, kind, "", size)

    def _add_payload(
        self, call_id: str, kind: str, body: str | None, size: int, worth: int = ORDINARY
    ) -> None:
        self.bytes_attached += size
        self._insert(INTO_PAYLOADS, (call_id, kind, body, size, worth))

    def detach(self, call_id: str, kind: str) -> None:
        self._delete_payloads("call_id = ? AND kind = ?", (call_id, kind))

    def drop_payloads(self, call_ids: Sequence[str], longest_arguments: int) -> None:
        if call_ids:
            ids = placeholders(call_ids)
            theirs = f"call_id IN ({ids}) AND worth < {RECEIPT}"
            for call_id, kind in self._run(
                f"SELECT call_id, kind FROM payloads WHERE {theirs} AND body IS NULL", call_ids
            ):
                self.files.remove(call_id, kind)
            self._delete_payloads(theirs, call_ids)
            sql = f"UPDATE calls SET arguments = NULL WHERE id IN ({ids}) AND length(arguments) > ?"
            self._write(sql, (*call_ids, longest_arguments))
            emptied = f"SELECT n, TRUE FROM calls WHERE id IN ({ids}) AND arguments IS NULL"
            self._write(f"INSERT INTO search_backlog {emptied} ON CONFLICT DO NOTHING", call_ids)
            self._as_stored.clear()

    def _delete_payloads(self, where: str, params: Sequence[Any]) -> None:
        freed = f"SELECT COALESCE(sum({PAYLOAD_SIZE}), 0) FROM payloads WHERE {where}"
        self._write(f"UPDATE project SET payload_bytes = payload_bytes - ({freed})", params)
        self._write(f"DELETE FROM payloads WHERE {where}", params)

    def payload_bytes(self) -> int:
        return int(self._run("SELECT payload_bytes FROM project")[0][0]) + self.bytes_attached

    def mark_delivered(self, call: Call) -> None:
        """Unless the call has changed since, which is news to its agent."""
        sql = "UPDATE calls SET delivered = ?, untold = FALSE WHERE id = ? AND version = ?"
        self._write(sql, (bool(call.delivered), call.id, call.version))
        self._as_stored.pop(call.id, None)

    def clear(self, agent: str | None, up_to: int, most: int) -> int:
        """Hide at most `most` finished calls, so that a long history never holds the lock for long."""
        whose, params = ("", ()) if agent is None else ("AND agent = ?", (agent,))
        chosen = f"SELECT n FROM calls WHERE NOT cleared AND n <= ? {whose} AND NOT {OPEN} ORDER BY n LIMIT ?"
        sql = f"UPDATE calls SET cleared = TRUE WHERE n IN ({chosen}) RETURNING n"
        self.writes += 1
        self._as_stored.clear()
        return len(self._run(sql, (up_to, *params, most)))

    def set_agent(self, name: str, **fields: Any) -> None:
        self._write("INSERT INTO agents (name) VALUES (?) ON CONFLICT DO NOTHING", (name,))
        setters = ", ".join(f"{column} = ?" for column in fields)
        self._write(f"UPDATE agents SET {setters} WHERE name = ?", (*fields.values(), name))
        self._agent_states = None
        self.announce("agent", name)

    def count_tokens(self, counts: Mapping[str, int]) -> None:
        for agent, tokens in counts.items():
            self._agent_states = None
            self._write(
                "INSERT INTO agents (name, tokens) VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET tokens = agents.tokens + excluded.tokens",
                (agent, tokens),
            )

    def register_machine(self, machine_id: str, name: str, connections: str) -> None:
        self._write(
            "INSERT INTO machines VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
            "SET name = excluded.name, seen_at = excluded.seen_at, connections = excluded.connections",
            (machine_id, name, self.now, connections),
        )

    def renew_lease(self, machine_id: str) -> None:
        if self._engine.shared:
            self._write("UPDATE machines SET seen_at = ? WHERE id = ?", (self.now, machine_id))

    def running_on(self, machine_id: str) -> list[Call]:
        return self._calls("state = 'running' AND machine_id = ? ORDER BY n", (machine_id,))

    def add_operator(self, name: str, token_hash: str) -> None:
        self._write("INSERT INTO operators VALUES (?, ?, ?)", (name, token_hash, self.now))
        self.announce("operator", name)

    def remove_operator(self, name: str) -> None:
        self._write("DELETE FROM operators WHERE name = ?", (name,))
        self.announce("operator", name)

    def claim(self, target: str, seq: int, claimant: str) -> bool:
        """Whether an event is this claimant's. Asked again after a commit in doubt, it says the same."""
        self._write("INSERT INTO claims VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (target, seq, claimant))
        rows = self._run("SELECT claimant FROM claims WHERE target = ? AND seq = ?", (target, seq))
        return rows == [(claimant,)]

    def seal(self) -> None:
        """Write the events, just before the commit."""
        self._as_stored = {id: call for id, call in self._as_stored.items() if call.state == "running"}
        if not (self.made or self.bytes_attached):
            return
        self._engine.insert(INTO_EVENTS, [made[:5] for made in self.made])
        sql = "UPDATE project SET seq = ?, payload_bytes = payload_bytes + ?"
        self._engine.write(sql, (self.seq, self.bytes_attached))
        if self.seq // 256 != (self.seq - len(self.made)) // 256:
            self._engine.write("DELETE FROM events WHERE seq <= ?", (self.seq - KEPT_EVENTS,))
