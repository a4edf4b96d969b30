"""Shows a plan and asks about it, in the project's language."""

from collections.abc import Callable

from ..core.message import Message
from ..errors import EcluseError
from ..terminal.keys import is_yes
from ..terminal.sign_in import at_keyboard
from ..text.printing import say, spoken
from .plan import Plan

NO = ("n", "no", "non")


class Dialogue:
    def __init__(self, yes: bool, dry_run: bool) -> None:
        self._yes, self._dry_run = yes, dry_run
        self.can_ask = not yes and not dry_run and at_keyboard()
        self._answers: dict[Message, bool] = {}

    def offer(self, question: Message, suggested: bool, with_yes: bool) -> bool:
        """Each question is asked once. A script that does not say `--yes` takes no offer."""
        if not self.can_ask:
            return with_yes and (self._yes or self._dry_run)
        if question not in self._answers:
            self._answers[question] = self._ask(question, suggested)
        return self._answers[question]

    def _ask(self, question: Message, suggested: bool) -> bool:
        prompt = Message("setup.yes_or_no" if suggested else "setup.no_or_yes", question=question)
        while True:
            try:
                answer = input(spoken(prompt)).strip().lower()
            except (EOFError, RuntimeError):
                print()
                raise EcluseError(Message("setup.nobody_answered")) from None
            if not answer:
                return suggested
            if is_yes(answer) or answer in NO:
                return is_yes(answer)

    def confirm(self, suggested: bool) -> None:
        if not self._yes and not self._ask(Message("setup.ask_change"), suggested):
            raise EcluseError(Message("setup.nothing_changed"))

    def agree(self, make: Callable[[], Plan], nothing: Message, ask: bool = True) -> Plan | None:
        """The plan, if it changes something and the user wants it."""
        plan = make()
        self._show(plan)
        if not plan.changes or self._dry_run:
            say(Message("setup.dry_run") if plan.changes else nothing)
            return None
        if self._yes or not ask:
            return plan
        self.confirm(suggested=True)
        # A running client may have saved its settings while the user was reading.
        if (fresh := make()).changes != plan.changes:
            raise EcluseError(Message("setup.changed_meanwhile"))
        return fresh

    def show_difference(self, shown: Plan, plan: Plan) -> Plan:
        news = Plan(notes=[note for note in plan.notes if note not in shown.notes])
        for path, lines in plan.changes.items():
            if added := [line for line in lines if line not in shown.changes.get(path, ())]:
                news.changes[path] = added
        self._show(news)
        return plan

    def _show(self, plan: Plan) -> None:
        for path, lines in plan.changes.items():
            say(Message("setup.file" if path.exists() else "setup.new_file", path=str(path)))
            for line in lines:
                print(" ", spoken(line), flush=True)
        for note in plan.notes:
            say(Message("setup.note", note=note))

    def apply(self, plan: Plan, nothing: Message) -> None:
        told = plan.apply() + plan.commands if plan.changes else [nothing]
        print()
        for line in told:
            say(line)
