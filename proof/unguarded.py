"""Guards that the storm can take out of its gateways, to show that the checker notices."""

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


decide, outcome = resolve_name("ecluse.core.rules:decide"), resolve_name("ecluse.core.calls:Outcome")
compare = resolve_name("ecluse.core.evidence:compare")
change = resolve_name("ecluse.history.store:Change")
GUARDS: dict[str, Callable[[], object]] = {
    "commit": _send_before_the_commit,
    "repeats": _stand_in("gate.intake.Intake._repeated", lambda *_: None),
    "approval": _stand_in("gate.transitions.decide", lambda facts: decide(facts._replace(confirm=False))),
    "lock": _stand_in("journal.transaction.Transaction.locked", lambda *_: False),
    "recovery": _stand_in("gate.transitions.unanswered", lambda *_: outcome("not_sent", "not_sent")),
    "stop": _stand_in("gate.transitions.set_agents", lambda *_, **__: None),
    "survey": _stand_in("evidence.surveys.compare", lambda plan, before, _: compare(plan, before, before)),
    "point": _stand_in("history.store.Store._save", lambda *_: None),
    "restore": _stand_in("history.files._put_back", lambda *_: None),
    "undo": _stand_in("history.restoring.Change", lambda id, path, *seen: change(id, f"{path}~", *seen)),
}
