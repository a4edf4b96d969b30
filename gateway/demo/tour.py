"""The tour: a read, an approval, a lost answer, the lock, the inspection, and a mistake that is undone."""

from collections.abc import Callable
from typing import Any

from ..core.message import Message
from ..errors import EcluseError
from ..operators.shapes import Call
from ..terminal.browser import console_address, open_console
from ..terminal.cards import card
from ..terminal.evidence import seen
from ..terminal.keys import Keyboard
from ..terminal.lines import Line, quoted
from ..terminal.restoring import Consent, go_back
from ..terminal.rows import evidence_of, row
from ..terminal.screen import Screen
from ..terminal.watch import ENTER, TICK_SECONDS, Watch
from ..text.words import Words
from .stage import AGENT, CONNECTION, GAME_FILE, MODEL_FILE, Answer, Stage

SCRIPT = "when night falls:\n    lamp.turn_on()\n    lamp.rotate(turns_per_minute=4)"
MISTAKE = "Boats : int = 12\n"
NEVER_SENT = ("refused", "cancelled")


class Quit(Exception):
    """The user has seen enough."""


def lighthouse(words: Words) -> dict[str, Any]:
    """The arguments of the call that needs approval."""
    return {"name": words(Message("demo.object_lighthouse")), "position": [120, -40, 8], "script": SCRIPT}


class Tour:
    """With no keyboard, the tour plays the operator too."""

    def __init__(self, stage: Stage, screen: Screen, keyboard: Keyboard) -> None:
        self._stage, self._screen, self._keyboard = stage, screen, keyboard
        self._operator, self._words = stage.operator, screen.words
        self._auto = not keyboard.present

    def run(self) -> None:
        self._pause("demo.pause_start")
        self._read()
        self._approval()
        self._pause()
        lost = self._lost_answer()
        self._lock()
        self._pause()
        self._inspection(lost)
        self._pause()
        self._mistake()
        self._ending()

    def _read(self) -> None:
        self._chapter("read")
        self._look()

    def _approval(self) -> None:
        self._chapter("approval")
        answer = self._insist("place_object", lighthouse(self._words))
        self._expect(answer.state == "succeeded", Message("demo_check.allowed_call", state=answer.state))
        if self._auto:
            decision = self._operator.call(answer.id)["decision"]
            self._expect(decision == "approved", Message("demo_check.not_held"))
        self._screen.say(Message("demo.approval_after"))

    def _lost_answer(self) -> str:
        self._chapter("lost")
        answer = self._insist("build_bridge", self._bridge())
        self._expect(answer.state == "unknown", Message("demo_check.unanswered_call", state=answer.state))
        self._screen.say(Message("demo.lost_seen"))
        lost = self._operator.call(answer.id)
        self._screen.show(seen(lost, self._words))
        evidence = evidence_of(lost)
        added = evidence and evidence["added"]
        self._expect(
            added == [self._words(Message("demo.object_bridge"))],
            Message("demo_check.survey_saw", added=tuple(added or ())),
        )
        return answer.id

    def _lock(self) -> None:
        self._chapter("lock")
        again = self._attempt("build_bridge", self._bridge())
        self._expect(again.state == "refused", Message("demo_check.lock_leaked"))
        self._screen.say(Message("demo.lock_read"))
        self._look()

    def _inspection(self, call_id: str) -> None:
        self._chapter("inspection")
        note = Message("demo.note")
        if self._auto:
            self._expect(self._operator.status()["locked"], Message("demo_check.lock_lifted"))
            self._show_card(self._operator.call(call_id))
            self._screen.say(Message("demo.auto_inspects", note=note), "bold cyan")
            self._operator.inspect(call_id, self._words(note), "applied")
        else:
            self._screen.say(Message("demo.inspection_how", note=note))
            self._watch(lambda: not self._operator.status()["locked"])
        self._screen.say(Message("demo.inspection_after"))
        answer = self._insist("plant_tree", {"name": self._words(Message("demo.object_tree"))})
        self._expect(answer.state == "succeeded", Message("demo_check.later_call", state=answer.state))

    def _mistake(self) -> None:
        self._chapter("mistake")
        stage, before = self._stage, self._stage.work()
        stage.say(self._words(Message("demo.mistake_message")))
        self._insist("clear_scene", {})
        version = self._insist("fs_read", {"path": GAME_FILE}).version
        self._insist("fs_write", {"path": GAME_FILE, "content": MISTAKE, "version": version})
        stage.remove(MODEL_FILE)
        self._screen.show([row(self._operator.calls(limit=1)[0], self._words)])
        is_wrecked = all(now != then for now, then in zip(stage.work(), before, strict=True))
        self._expect(is_wrecked, Message("demo_check.no_mistake"))
        checkpoint = self._operator.checkpoints(limit=1)[0]["id"]
        self._screen.say(Message("demo.mistake_seen", id=checkpoint))
        self._pause("demo.pause_restore")
        if stage.work() != before:  # The user may have gone back in the console.
            go_back(self._operator, self._screen, Keyboard(), checkpoint, Consent())
        self._expect(stage.work() == before, Message("demo_check.not_restored"))
        self._screen.say(Message("demo.mistake_after"))

    def _ending(self) -> None:
        self._chapter("ending")
        for tool in ("place_object", "build_bridge", "plant_tree"):
            count = self._stage.received(tool)
            self._screen.show([Line(f"{tool}: {count}", quoted=True)])
            self._expect(count == 1, Message("demo_check.received", tool=tool, count=count))
        scene = self._stage.scene()
        self._expect(len(set(scene)) == len(scene) == 5, Message("demo_check.scene", scene=tuple(scene)))
        self._screen.say(Message("demo.scene", objects=tuple(scene)))
        self._screen.say(Message("demo.ending_checked"), "bold green")
        self._screen.say(Message("demo.ending_next"))
        self._pause("demo.pause_end")

    def _bridge(self) -> dict[str, Any]:
        return {"name": self._words(Message("demo.object_bridge")), "length": 60}

    def _chapter(self, key: str) -> None:
        self._screen.gap()
        self._screen.say(Message(f"demo.{key}_title"), "bold blue")
        self._screen.say(Message(f"demo.{key}_intro"))

    def _expect(self, holds: bool, otherwise: Message) -> None:
        if not holds:
            raise EcluseError(Message("demo_check.went_wrong", cause=otherwise))

    def _show_card(self, call: Call) -> None:
        self._screen.gap()
        self._screen.show(card(call, self._words))

    def _look(self) -> None:
        answer = self._insist("list_objects", {})
        self._expect(
            answer.text == ", ".join(self._stage.scene()),
            Message("demo_check.read_gave", text=repr(answer.text)),
        )
        self._screen.show(quoted(answer.text))

    def _held(self) -> list[Call]:
        return self._operator.calls(state="awaiting_approval")

    def _attempt(self, tool: str, arguments: dict[str, Any]) -> Answer:
        """One call by the agent, with the operator's answer if it is held."""
        before = self._stage.received(tool)
        pending = self._stage.start(tool if tool.startswith("fs_") else f"{CONNECTION}_{tool}", **arguments)
        self._stage.wait_for(lambda: pending.done() or self._held(), Message("demo_check.news", tool=tool))
        for call in self._held():
            if self._auto:
                self._show_card(self._operator.call(call["id"]))
                self._expect(self._stage.received(tool) == before, Message("demo_check.held_call_sent"))
                self._screen.say(Message("demo.auto_allows"), "bold cyan")
                self._operator.approve(call["id"])
            else:
                self._watch(pending.done)
        self._stage.wait_for(pending.done, Message("demo_check.an_answer", tool=tool))
        answer = pending.result()
        call = self._stage.wait_for(
            lambda: self._surveyed(answer.id), Message("demo_check.the_survey", tool=tool)
        )
        self._screen.show([row(call, self._words)])
        if answer.state in NEVER_SENT:
            self._expect(
                self._stage.received(tool) == before,
                Message("demo_check.ended_call_sent", state=answer.state),
            )
        return answer

    def _surveyed(self, call_id: str) -> Call | None:
        call = self._operator.call(call_id)
        evidence = evidence_of(call)
        return None if evidence and evidence["verdict"] == "pending" else call

    def _insist(self, tool: str, arguments: dict[str, Any]) -> Answer:
        """A user may refuse, close, stop the agent or change its mode. The agent asks again once it can."""
        while (answer := self._attempt(tool, arguments)).state in NEVER_SENT:
            self._expect(
                not self._auto,
                Message("demo_check.call_ended", tool=tool, state=answer.state, reason=str(answer.reason)),
            )
            self._screen.say(Message("demo.never_sent"))
            if self._stopped():
                self._screen.say(Message("demo.resume_how"))
                self._watch(lambda: not self._stopped())
            else:
                self._pause("demo.pause_mode" if answer.reason == "mode" else "demo.pause_again")
        return answer

    def _stopped(self) -> bool:
        agents = self._operator.status()["agents"]
        return any(agent["name"] == AGENT and agent["state"] == "stopped" for agent in agents)

    def _watch(self, until: Callable[[], bool]) -> None:
        watch = Watch(self._stage.dial(), self._stage.dial, self._screen, self._keyboard, cards_only=True)
        try:
            if not watch.run(until):
                raise Quit
        finally:
            watch.operator.close()

    def _pause(self, code: str = "demo.pause") -> None:
        if self._auto:
            return
        self._keyboard.read(0)  # typed ahead
        self._screen.gap()
        self._screen.say(Message(code), "bold cyan")
        while (typed := self._keyboard.read(TICK_SECONDS).lower()) not in ENTER:
            if typed == "q":
                raise Quit
            if typed == "o":
                open_console(console_address(self._operator), self._words)
                self._screen.say(Message(code), "bold cyan")
