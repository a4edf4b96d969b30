"""Going back to before a call: say what is at stake, get consent, and report."""

from collections.abc import Iterator
from typing import NamedTuple

from ..core.message import Message
from ..errors import EcluseError
from ..operators.client import Operator
from ..operators.shapes import RestorePreview
from ..text.words import Words, message_in
from .keys import Keyboard, is_yes
from .lines import WARNING, Line
from .rows import row
from .screen import Screen


class Consent(NamedTuple):
    force: bool = False
    discard: bool = False


def go_back(operator: Operator, screen: Screen, keyboard: Keyboard, call_id: str, given: Consent) -> None:
    """With a keyboard, the user's yes covers what was shown. Without, only `given` does.

    Raises `EcluseError` unless the restore succeeded.
    """
    words = screen.words
    preview = operator.preview_restore(call_id)
    screen.say(Message("terminal.restore_title"), "bold")
    screen.show([row(operator.call(call_id), words), *_stakes(preview, words)])
    consent = given
    if keyboard.present:
        consent = _ask(operator, screen, keyboard, call_id, preview)
    elif missing := _missing_flags(_needed(preview), given):
        raise EcluseError(Message("terminal.restore_needs", flags=missing))
    screen.say(Message("terminal.restore_running"))
    try:
        restore = operator.restore(call_id, force=consent.force, discard=consent.discard)
    except KeyboardInterrupt:
        screen.say(Message("terminal.restore_left"))
        raise
    screen.show([row(restore, words)])
    if restore["detail"]:
        screen.show([Line(words(message_in(restore, "detail")), quoted=True)])
    if restore["state"] != "succeeded":
        raise EcluseError(Message("terminal.restore_failed", id=restore["id"]))
    screen.say(Message("terminal.restore_done", id=restore["id"]), "bold green")


def _needed(preview: RestorePreview) -> Consent:
    return Consent(force=bool(preview["later"]), discard=bool(preview["would_lose"]))


def _missing_flags(needed: Consent, given: Consent) -> str:
    flags = zip(Consent._fields, needed, given, strict=True)
    return " ".join(f"--{name}" for name, is_needed, is_given in flags if is_needed and not is_given)


def _ask(
    operator: Operator, screen: Screen, keyboard: Keyboard, call_id: str, shown: RestorePreview
) -> Consent:
    while True:
        with keyboard:
            keyboard.read(0)  # What was typed ahead answers nothing.
            screen.say(Message("terminal.restore_ask"), "bold cyan")
            if not is_yes(keyboard.line()):
                raise EcluseError(Message("terminal.restore_declined"))
        # An agent may have gone on working meanwhile, and the yes was not for that.
        if (preview := operator.preview_restore(call_id)) == shown:
            return _needed(shown)
        shown = preview
        screen.say(Message("terminal.restore_moved"), "bold")
        screen.show(_stakes(shown, screen.words))


def _stakes(preview: RestorePreview, words: Words) -> Iterator[Line]:
    if not any(_needed(preview)):
        yield Line(words(Message("terminal.restore_safe")))
    for field, texts, codes in (
        ("later", preview["later"], preview["later_code"]),
        ("would_lose", preview["would_lose"], preview["would_lose_code"]),
        ("not_undone", preview["not_undone"], preview["not_undone_code"]),
    ):
        if texts:
            yield Line(words(Message(f"terminal.restore_{field}")), WARNING)
        for text, code in zip(texts, codes, strict=True):
            yield Line(words(message_in({"item": text, "item_code": code}, "item")), quoted=True)
