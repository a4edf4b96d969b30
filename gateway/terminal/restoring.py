"""Going back to before a call or a message: say what is at stake, get consent, and report."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ..core.message import Message
from ..errors import EcluseError
from ..operators.client import Operator, OperatorError
from ..operators.shapes import Call, RestorePreview
from ..text.words import Words, message_in
from .keys import Keyboard, is_yes
from .lines import WARNING, Line, short
from .rows import checkpoint_row, row
from .screen import Screen

SHOWN_NAMES = 20


class Consent(NamedTuple):
    force: bool = False
    discard: bool = False


class _Way(NamedTuple):
    preview: Callable[[], RestorePreview]
    restore: Callable[..., Call]
    heading: list[Line]


def _way_to(operator: Operator, words: Words, id: str, only: list[str] | None) -> _Way:
    """An id is a call's or a checkpoint's."""
    try:
        heading = [Line(words(Message("terminal.restore_title")), "bold"), row(operator.call(id), words)]
        return _Way(
            partial(operator.preview_restore, id, only), partial(operator.restore, id, only=only), heading
        )
    except OperatorError as error:
        found = operator.checkpoints(before=f"{id}0", limit=1) if re.fullmatch("[0-9a-z]+", id) else []
        if error.reason != "not_found" or not found or found[0]["id"] != id:
            raise
    paths = scenes = None
    if only:
        offered = operator.preview_checkpoint(id)
        names = {name.replace("\\", "/") for name in only}
        scenes = [name for name in offered["scenes"] if name in names]
        paths = [path for path in offered["files"] if names & {path, offered["labels"].get(path)}]
        if unknown := names - {*scenes, *paths, *offered["labels"].values()}:
            raise EcluseError(Message("terminal.restore_not_offered", names=tuple(sorted(unknown))))
    heading = [
        Line(words(Message("terminal.restore_title_checkpoint")), "bold"),
        checkpoint_row(found[0], words),
    ]
    chosen = id, paths, scenes
    return _Way(
        partial(operator.preview_checkpoint, *chosen), partial(operator.restore_checkpoint, *chosen), heading
    )


def go_back(
    operator: Operator,
    screen: Screen,
    keyboard: Keyboard,
    id: str,
    given: Consent,
    only: list[str] | None = None,
) -> None:
    """With a keyboard, the user's yes covers what was shown. Without, only `given` does.

    Raises `EcluseError` unless the restore succeeded.
    """
    words = screen.words
    way = _way_to(operator, words, id, only)
    preview = way.preview()
    screen.show([*way.heading, *_stakes(preview, words)])
    if preview["obstacles"]:
        raise EcluseError(Message("terminal.restore_declined"))
    consent = given
    if keyboard.present:
        consent = _ask(way, screen, keyboard, preview)
    elif missing := _missing_flags(_needed(preview), given):
        raise EcluseError(Message("terminal.restore_needs", flags=missing))
    screen.say(Message("terminal.restore_running"))
    try:
        restore = way.restore(force=consent.force, discard=consent.discard)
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


def _ask(way: _Way, screen: Screen, keyboard: Keyboard, shown: RestorePreview) -> Consent:
    while True:
        with keyboard:
            keyboard.read(0)  # What was typed ahead answers nothing.
            screen.say(Message("terminal.restore_ask"), "bold cyan")
            if not is_yes(keyboard.line()):
                raise EcluseError(Message("terminal.restore_declined"))
        # An agent may have gone on working meanwhile, and the yes was not for that.
        if _at_stake(preview := way.preview()) == _at_stake(shown):
            return _needed(shown)
        shown = preview
        screen.say(Message("terminal.restore_moved"), "bold")
        screen.show(_stakes(shown, screen.words))


def _at_stake(preview: RestorePreview) -> object:
    return preview["version"], preview["chosen"], preview["later"], preview["would_lose"]


def _effects(preview: RestorePreview, words: Words) -> Iterator[Line]:
    """What comes back, what goes and what stays, by name."""
    chosen, names = preview["chosen"], defaultdict[str, list[str]](list)
    for scene in chosen["scenes"]:
        names["reverts"].append(words(Message("console.scene_of", name=scene)))
        for fate, objects in preview["objects"][scene].items():
            names[fate] += objects
    for path, file in preview["files"].items():
        names[file["fate"] if path in chosen["paths"] else "stays"].append(preview["labels"].get(path, path))
    for fate in ("comes_back", "reverts", "goes", "stays"):
        if found := names[fate]:
            rest = len(found) - SHOWN_NAMES
            more = [Message("console.more_names", count=rest)] if rest > 0 else []
            listed = Message("common.list", items=(*map(short, found[:SHOWN_NAMES]), *more))
            yield Line(words(Message(f"console.fate_{fate}_names", names=listed)), quoted=True)


def _stakes(preview: RestorePreview, words: Words) -> Iterator[Line]:
    yield from _effects(preview, words)
    if not any(_needed(preview)):
        yield Line(words(Message("terminal.restore_safe")))
    for field, texts, codes in (
        ("obstacles", preview["obstacles"], preview["obstacles_code"]),
        ("later", preview["later"], preview["later_code"]),
        ("would_lose", preview["would_lose"], preview["would_lose_code"]),
        ("not_undone", preview["not_undone"], preview["not_undone_code"]),
    ):
        if texts:
            yield Line(words(Message(f"terminal.restore_{field}")), WARNING)
        for text, code in zip(texts, codes, strict=True):
            yield Line(words(message_in({"item": text, "item_code": code}, "item")), quoted=True)
