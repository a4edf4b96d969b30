"""What the journal asks of a database."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from ..core.message import Message
from ..errors import EcluseError

Row = tuple[Any, ...]
Query = tuple[str, Sequence[Any]]


class Insert(NamedTuple):
    """Where rows go. Each engine has its own way to take many in one statement."""

    table: str
    columns: tuple[str, ...]
    if_absent: bool = False

    def sql(self, source: str) -> str:
        ending = " ON CONFLICT DO NOTHING" if self.if_absent else ""
        return f"INSERT INTO {self.table} ({', '.join(self.columns)}) {source}{ending}"

    def for_rows(self, count: int) -> str:
        return self.sql("VALUES " + ", ".join([f"({', '.join('?' * len(self.columns))})"] * count))


class JournalError(EcluseError):
    """The journal cannot be used. With `in_doubt`, the transaction may have been committed all the same."""

    def __init__(self, message: Message | str, in_doubt: bool = False) -> None:
        super().__init__(message)
        self.in_doubt = in_doubt


class BadStatement(Exception):
    """The database works, and rejects this statement or its values. Trying it again cannot help."""


class Engine(Protocol):
    """One connection, used by one thread at a time. SQL has `?` placeholders; faults raise `JournalError`."""

    name: str
    shared: bool
    """Whether other machines write to it too."""

    def begin(self, durable: bool) -> tuple[int, float]:
        """Start a transaction, lock the project, and return its last `seq` and the time.

        A transaction that is not `durable` survives the gateway's death, but perhaps not a power cut.
        """

    def begin_with(self, durable: bool, queries: Sequence[Query]) -> tuple[int, float, list[list[Row]]]:
        """`begin`, and the rows of some queries, all in one round trip."""

    def begin_schema(self) -> bool:
        """Start a transaction that may create tables, and return whether some exist."""

    def run(self, sql: str, params: Sequence[Any] = ()) -> list[Row]: ...

    def write(self, sql: str, params: Sequence[Any] = ()) -> None:
        """Inside a transaction. It may be held back until the next `run` or `commit`, and fail there."""

    def insert(self, into: Insert, rows: Sequence[Sequence[Any]]) -> None:
        """Inside a transaction, it may be held back as a `write` is."""

    def commit(self) -> None: ...

    def rollback(self) -> None:
        """End any transaction. Never raises."""

    def close(self) -> None: ...
