"""The questions of `watch` that take a line of text."""

from ..core.message import Message
from ..operators.client import Operator, OperatorError
from ..operators.shapes import Call
from .keys import Keyboard
from .rows import action_name
from .screen import Screen


def inspect(operator: Operator, screen: Screen, keyboard: Keyboard, call: Call) -> bool:
    """False if the user goes back without recording anything."""
    while True:
        screen.say(Message("terminal.ask_note"), "bold cyan")
        if not (note := keyboard.line()):
            return False
        try:
            operator.inspect(call["id"], note)
        except OperatorError as error:
            if error.reason != "note_too_short":
                raise
            screen.say(Message("terminal.note_too_short"), "red")
        else:
            screen.say(Message("terminal.inspected", tool=action_name(call), id=call["id"]), "bold")
            return True


def note_for_agent(screen: Screen, keyboard: Keyboard) -> str | None:
    screen.say(Message("terminal.ask_agent_note"), "bold cyan")
    if note := keyboard.line():
        screen.say(Message("terminal.agent_note_kept"))
    return note or None


def resume(operator: Operator, screen: Screen, keyboard: Keyboard, stopped: list[str]) -> None:
    """Only agents that the screen showed as stopped."""
    names = stopped
    if len(stopped) > 1:
        screen.say(Message("terminal.ask_agent", agents=", ".join(stopped)), "bold cyan")
        if (answer := keyboard.line()) != "*":
            names = [name for name in stopped if name == answer]
            if answer and not names:
                screen.say(Message("terminal.not_stopped"), "red")
    for name in names:
        operator.resume(name)
