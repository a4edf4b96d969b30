"""Copies one machine's SQLite journal into the project's PostgreSQL one, which may be in use.

Each step can be run again, and none overwrites what is there, so an interruption at any point is mended by
starting over. Stops and open calls go first, each in a short transaction with its events. The finished
history needs neither events nor the project's row: it is numbered below zero, under what the project has.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from ..core.calls import Call
from ..core.message import Message
from ..core.rules import AgentState, Rules
from ..errors import EcluseError
from ..gate import recover
from ..home.state import StateFolder
from ..journal.engine import Engine, Row
from ..journal.opening import MIGRATING, connector, join, open_engines, open_sqlite, remember, remembered
from ..journal.payloads import PayloadFiles
from ..journal.records import COLUMNS, INTO_CALLS, JournalEvent, Records, from_row, to_row
from ..journal.transaction import INTO_PAYLOADS, PAYLOAD_SIZE, Transaction

PAGE = 200
LOCK_SECONDS = 1

INTO_COPIES = INTO_CALLS._replace(if_absent=True)
# SQLite gives these back as numbers.
_FLAGS = [name for name, kind in Call.__annotations__.items() if kind is bool]


@dataclass
class Moved:
    calls: int = 0
    open_calls: int = 0
    locked: bool = False
    clashes: list[str] = field(default_factory=list)
    """Operators whose name the project already has, with another token."""


class _Copy:
    def __init__(self, source: Engine, target: Engine, files: PayloadFiles, rules: Rules) -> None:
        self._source, self._target, self._files, self._rules = source, target, files, rules
        self._old = Records(source, files)
        self._base = 0
        self._moved = Moved()

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        try:
            tx = Transaction(self._target, self._files, *self._target.begin(durable=True))
            yield tx
            tx.seal()
            self._target.commit()
        finally:
            self._target.rollback()

    def run(self, uid: str, progress: Callable[[int, int], None]) -> Moved:
        key = uid, self._old.last_seq()
        total = self._source.run("SELECT count(*) FROM calls")[0][0]
        self._begin(*key)
        for call in reversed(self._old.open_calls()):
            self._copy_open(call.id)
            self._moved.open_calls += 1
        with self._transaction() as tx:
            recover(tx, self._rules)
        last = 0
        while rows := self._take("n > ?", last):
            copies = [(n, *to_row(call)) for n, call in map(self._renumbered, rows)]
            self._target.insert(INTO_COPIES, copies)
            last = rows[-1][0]
            self._moved.calls += len(rows)
            progress(self._moved.calls, total)
        # A synchronous commit, which also puts all the above on the database's disk.
        with self._transaction() as tx:
            self._target.run("UPDATE imports SET finished_at = ? WHERE uid = ? AND seq = ?", (tx.now, *key))
            self._target.run(
                f"UPDATE project SET payload_bytes = (SELECT COALESCE(sum({PAYLOAD_SIZE}), 0) FROM payloads)"
            )
            # The copied calls are numbered below those that the search index has been through.
            tx.execute(
                "UPDATE search_progress SET version = version + 1, indexed_to = LEAST(indexed_to, ?)",
                (self._base,),
            )
            self._moved.locked = tx.locked()
        return self._moved

    def _begin(self, uid: str, seq: int) -> None:
        """Reserve numbers for the calls. Stops and operators come once: they may be lifted and revoked."""
        agent_states, operators = self._old.agent_states(), self._old.operators()
        with self._transaction() as tx:
            imports = {row[:2]: row[2] for row in self._target.run("SELECT uid, seq, base FROM imports")}
            if not any(known == uid for known, _ in imports):
                for name, agent_state in agent_states.items():
                    self._merge_agent(tx, name, agent_state)
                self._merge_operators(tx, operators)
            self._base = imports.get((uid, seq), min(imports.values(), default=0) - seq - 1)
            sql = "INSERT INTO imports (uid, seq, base) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            self._target.run(sql, (uid, seq, self._base))
            hashes = {name.casefold(): token_hash for name, token_hash, _ in tx.operators()}
        self._moved.clashes = [name for name, own, _ in operators if hashes.get(name.casefold(), own) != own]

    def _merge_agent(self, tx: Transaction, name: str, old: AgentState) -> None:
        """An agent's name means the same agent on every machine, so the stricter of the two stands."""
        there = tx.agent_state(name)
        merged = there._replace(
            stopped=bool(there.stopped or old.stopped),
            plan=old.plan if there.plan == "[]" else there.plan,
            tokens=there.tokens + old.tokens,
        )
        tightens = old.mode not in (None, "agent") and there.mode in (None, "agent")
        if tightens or (there.mode is None and not tx.machines()):
            merged = merged._replace(mode=old.mode, mode_base=old.mode_base)
        tx.set_agent(name, **merged._asdict())

    def _merge_operators(self, tx: Transaction, operators: Sequence[Row]) -> None:
        taken = {row[0].casefold() for row in tx.operators()}
        for row in operators:
            if row[0].casefold() not in taken:
                self._target.run("INSERT INTO operators VALUES (?, ?, ?)", row)
                tx.announce("operator", row[0])

    def _take(self, test: str, value: object) -> list[Row]:
        """A page of calls, whose payloads are copied first. Large ones are files, and stay here."""
        page = f"FROM calls WHERE {test} ORDER BY n LIMIT {PAGE}"
        if payloads := self._source.run(
            f"SELECT call_id, kind, body, size, worth FROM payloads WHERE call_id IN (SELECT id {page})",
            [value],
        ):
            self._target.insert(INTO_PAYLOADS, payloads)
        return self._source.run(f"SELECT n, {COLUMNS} {page}", [value])

    def _renumbered(self, row: Row) -> tuple[int, Call]:
        call = from_row(row[1:])
        call = call._replace(
            machine_id=self._rules.machine_id,
            start_seq=0,
            late_seq=0,
            unknown_seq=call.unknown_seq and self._base + call.unknown_seq,
        )
        return self._base + row[0], call._replace(**{name: bool(getattr(call, name)) for name in _FLAGS})  # type: ignore[arg-type]

    def _copy_open(self, call_id: str) -> None:
        n, call = self._renumbered(self._take("id = ?", call_id)[0])
        with self._transaction() as tx:
            if tx.call(call.id):
                return
            tx.seq += 1
            if call.blocks:
                call = call._replace(unknown_seq=tx.seq)
            self._target.insert(INTO_COPIES, [(n, *to_row(call))])
            tx.made.append(JournalEvent(tx.seq, "call", call.id, call.state, call.reason, call))
            if call.state in ("running", "unknown"):
                recover(tx, self._rules)


def migrate(
    state: StateFolder,
    database: str,
    rules: Rules,
    files: PayloadFiles,
    progress: Callable[[int, int], None],
    lease_seconds: float = 10,
) -> Moved | None:
    """Move this machine's journal; `None` if there was nothing to move. `progress` gets done and total."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(state.lock, timeout=LOCK_SECONDS))
        except Timeout:
            raise EcluseError(Message("serve.migration_busy")) from None
        known = remembered(state)
        engine = known["engine"] if known else ""
        if engine == "postgresql" or not (engine or state.journal.exists()):
            open_engines(state, database, lease_seconds)
            return None
        source, source_uid = open_sqlite(state, known)
        stack.enter_context(closing(source))
        target = stack.enter_context(closing(connector(state, database)()))
        target_uid = join(state, target, None, lease_seconds)
        # From here on no gateway may use the SQLite file: a call must not be open in two journals.
        remember(state, MIGRATING, source_uid)
        moved = _Copy(source, target, files, rules).run(source_uid, progress)
        remember(state, target.name, target_uid)
        return moved
