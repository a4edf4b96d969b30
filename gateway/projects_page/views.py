"""Projects, plans and findings, as the Projects page receives them. Its sentences come as codes."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..config.load import load_config
from ..core.message import Message
from ..core.surveys import digest
from ..errors import EcluseError
from ..home import launch
from ..home.state import StateFolder, locate
from ..journal.glance import glance
from ..protocol.wire import Json
from ..setup.clients import CLIENTS
from ..setup.diagnosis import Diagnosis
from ..setup.known import connected_to
from ..setup.plan import Plan
from ..text.catalog import knows

# These notes give the command that answers a question, which the page has as a tick box.
COMMAND_NOTES = ("setup.could_copy", "setup.could_add_files", "setup.could_add_budget")


def project_view(config: Path, state: StateFolder) -> Json | None:
    """`None` for a project that is gone, unless a client may still lead there."""
    view: Json = {"config": str(config), "name": config.parent.name, "folder": str(config.parent)}
    if state.unlisted.exists():
        return None
    if not os.path.isfile(config):
        has_moved = (origin := state.origin()) and origin != config
        is_used = not has_moved and any(connected_to(state, client) for client in CLIENTS.values())
        return view | {"problem": Message("projects.gone").as_json()} if is_used else None
    try:
        state = locate(config, state.home)
        if answer := launch.ask(state, state.serving(config)):
            return view | {
                "running": True,
                "locked": answer[1]["locked"],
                "held": answer[1]["awaiting_approval"],
            }
        if not load_config(config).project.database:
            with suppress(EcluseError):
                view["locked"], view["held"] = glance(state.journal)
    except EcluseError as error:
        view["problem"] = error.message.as_json()
    return view


class Questions:
    """Answers a plan's questions from the page's tick boxes, or else as suggested, and lists them."""

    def __init__(self, answers: Mapping[str, bool]) -> None:
        self._answers = answers
        self.asked: dict[str, Json] = {}

    def __call__(self, question: Message, suggested: bool, with_yes: bool) -> bool:
        key = digest(question.as_json())
        answer = self._answers.get(key, suggested)
        self.asked[key] = {"key": key, "question": question.as_json(), "answer": answer}
        return answer


def fingerprint(plan: Plan) -> str:
    return digest(_changes(plan))


def _changes(plan: Plan) -> list[Json]:
    return [
        {"path": str(path), "lines": [line.as_json() for line in lines]}
        for path, lines in plan.changes.items()
    ]


def plan_view(plan: Plan, questions: Questions) -> Json:
    notes = (_for_the_page(note) for note in plan.notes if note.code not in COMMAND_NOTES)
    return {
        "questions": list(questions.asked.values()),
        "changes": _changes(plan),
        "notes": [note.as_json() for note in notes if note],
        "fingerprint": fingerprint(plan),
    }


def _for_the_page(message: Message | None) -> Message | None:
    """Where the page has a button for what a command would do, its own wording names that."""
    code = f"projects.instead_{message.code.partition('.')[2]}" if message else ""
    return Message(code, **message.params) if message and knows(code) else message


def diagnosis_view(finding: Diagnosis) -> Json:
    parts = {"subject": finding.subject, "message": finding.message, "advice": _for_the_page(finding.advice)}
    return {"level": finding.level} | {name: part.as_json() for name, part in parts.items() if part}
