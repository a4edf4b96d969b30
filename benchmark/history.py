"""Gives a gateway a long history or many held calls, and looks at them as the console does."""

import json
import socket
import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from websockets.sync.client import ClientConnection, connect

from proof.postgres import Postgres

from .proxies import Gateway

# What the console asks for as it opens.
STATUS = {"open_limit": 40, "brief": True}
PAGE = {"limit": 51, "brief": True}
KEPT_EVENTS = 100_000


def _journal(gateway: Gateway, server: Postgres | None) -> Any:
    if server:
        return server.connect(gateway.project_id)
    return closing(sqlite3.connect(gateway.journal, isolation_level=None))


def fill_journal(gateway: Gateway, calls: int, server: Postgres | None = None) -> None:
    """Make real calls, then copy their rows, with their answers, until there are `calls`."""
    with gateway:
        for tool in ("look", "look", "build") * 100:
            gateway.client.timed_call(tool)
    with _journal(gateway, server) as db:
        others = ", ".join(column[0] for column in db.execute("SELECT * FROM calls LIMIT 0").description[2:])
        while (count := db.execute("SELECT count(*) FROM calls").fetchone()[0]) < calls:
            (seq,) = db.execute("SELECT seq FROM project").fetchone()
            oldest = f"(SELECT * FROM calls ORDER BY n LIMIT {calls - count}) AS oldest"
            copy_id = f"'00' || substr(CAST(10000000000 + n + {seq} AS TEXT), 2)"
            db.execute(
                f"INSERT INTO payloads SELECT {copy_id}, kind, body, 0, worth "
                f"FROM {oldest} JOIN payloads ON call_id = id"
            )
            db.execute(f"INSERT INTO calls SELECT n + {seq}, {copy_id}, {others} FROM {oldest}")
            db.execute("UPDATE project SET seq = (SELECT max(n) FROM calls) + 1")
        db.execute("DELETE FROM events")
        db.execute(
            "WITH RECURSIVE kept (seq) AS (SELECT seq FROM project UNION ALL SELECT seq - 1 FROM kept "
            f"WHERE seq > 1 AND seq > (SELECT seq FROM project) - {KEPT_EVENTS}) "
            "INSERT INTO events (seq, type) SELECT seq, 'config' FROM kept"
        )


def wait_for_index(gateway: Gateway, server: Postgres | None = None) -> None:
    """A running gateway indexes its history by itself, while it is quiet."""
    behind = "SELECT indexed_to < (SELECT max(n) FROM calls) FROM search_progress"
    with _journal(gateway, server) as db:
        while db.execute(behind).fetchone()[0]:
            if gateway.process.poll() is not None:
                raise RuntimeError(f"{gateway.name} has stopped.")
            time.sleep(0.2)
        if server:
            db.execute("VACUUM ANALYZE")  # As the server would have, by the time that a history is this long.


def hold_calls(gateway: Gateway, calls: int) -> None:
    agent = gateway.connect({"Authorization": f"Bearer {gateway.token('agent', 'hasty')}"}).greet()
    for number in range(calls):
        agent.request("tools/call", {"name": "held", "arguments": {"n": number}})
    with operator(gateway) as link:
        held = ask(link, "calls.list", state="awaiting_approval", limit=1000)
    if held.count('"state":"awaiting_approval"') != min(calls, 1000):
        raise RuntimeError("The calls are not all held.")


def ask(link: ClientConnection, method: str, **params: object) -> str:
    link.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    while not (text := str(link.recv(60))).startswith('{"jsonrpc":"2.0","id":1,'):
        pass
    if '"result"' not in text[:40]:
        raise RuntimeError(text)
    return text


@contextmanager
def operator(gateway: Gateway) -> Iterator[ClientConnection]:
    """It reads only while it is asked something."""
    raw = socket.create_connection(("127.0.0.1", gateway.port))
    url = f"ws://127.0.0.1:{gateway.port}/operator"
    with connect(url, sock=raw, max_size=None, max_queue=1, ping_interval=None, close_timeout=0) as link:
        ask(link, "hello", token=gateway.token("operator"), **STATUS)
        try:
            yield link
        finally:
            raw.shutdown(socket.SHUT_RDWR)


def median_ms_of(gateway: Gateway, *requests: tuple[str, dict[str, Any]]) -> float:
    def once(link: ClientConnection) -> float:
        began = time.perf_counter()
        for method, params in requests:
            ask(link, method, **params)
        return 1000 * (time.perf_counter() - began)

    with operator(gateway) as link:
        return statistics.median(once(link) for _ in range(10))


def first_page_ms(gateway: Gateway) -> float:
    return median_ms_of(gateway, ("status", STATUS), ("calls.list", PAGE))
