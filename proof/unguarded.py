"""Runs `ecluse` with one guard taken out, to show that the checker notices: `unguarded.py GUARD serve`."""

import runpy
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch


def _stand_in(target: str, replacement: object) -> Callable[[], object]:
    return lambda: patch(f"ecluse.{target}", replacement).start()


def _send_before_the_commit() -> None:
    sqlite = resolve_name("ecluse.journal.sqlite:SqliteEngine")
    begin, commit = sqlite.begin, sqlite.commit

    def commit_the_last_one(engine: Any, durable: bool) -> object:
        commit(engine)
        return begin(engine, durable)

    def commit_only_the_schema(engine: Any) -> None:
        if engine.run("PRAGMA journal_mode") != [("wal",)]:
            commit(engine)

    patch.multiple(sqlite, begin=commit_the_last_one, commit=commit_only_the_schema).start()


GUARDS: dict[str, Callable[[], object]] = {
    "commit": _send_before_the_commit,
    "repeats": _stand_in("gate.intake.Intake._joinable", lambda *_: None),
    "approval": _stand_in("gate.decisions._hold_for", lambda *_: None),
    "lock": _stand_in("journal.records.Transaction.locked", lambda *_: False),
    "recovery": _stand_in("gate.decisions.unanswered", lambda *_: ("not_sent", "not_sent")),
    "stop": _stand_in("gate.decisions.set_agents", lambda *_, **__: None),
}

if __name__ == "__main__":
    GUARDS[sys.argv.pop(1)]()
    runpy.run_module("ecluse", run_name="__main__")
