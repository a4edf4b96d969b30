"""What a client makes of its settings for one project. Each client's module fills in its own rules."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...core.message import Message
from ...errors import EcluseError
from ...protocol.names import plain
from ..entries import SERVER_NAME
from ..settings import Files, Settings
from .layout import Layout, Place

Entry = dict[str, Any]


@dataclass
class ToolLimits:
    """What a client does with one server's tools, as globs on the server's own names for them."""

    only: list[str] | None = None
    denied: list[str] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)
    lapses: list[Message] = field(default_factory=list)
    """What stops applying behind the gateway."""


class Setting(NamedTuple):
    """A value to set or, with `item`, to add to a list."""

    path: Path
    keys: tuple[str, ...]
    value: Any
    item: bool = True


class Hook(NamedTuple):
    path: Path
    event: str
    matcher: str
    text: str


class Effective:
    """By itself, a client with no rule outside its entries. An unreadable file raises `EcluseError`."""

    plain_variables = False
    """Whether it fills in `${NAME}` and `${NAME:-default}`."""
    short_variables = False
    """`$NAME` and `%NAME%`."""
    editor_variables = False
    """`${env:NAME}`, `${input:name}` and the editor's own."""
    passes_environment = False
    """Whether its servers get the user's variables."""
    redirect_address = "http://localhost/callback"
    """Where its logins come back to, unless the entry says otherwise."""
    has_unseen_settings = False
    """Whether it keeps switches for servers or tools in a database of its own."""

    def __init__(self, layout: Layout, root: Path, files: Files) -> None:
        self.layout, self.root, self.files = layout, root, files

    @staticmethod
    def layout_for(root: Path) -> Layout:
        raise NotImplementedError

    @staticmethod
    def would_undo_edits() -> bool:
        """Whether it is running, with settings in memory that it would write back."""
        return False

    @staticmethod
    def hook_item(hook: Entry, guards: bool) -> Entry:
        """The item for an event's list. One that `guards` can deny a call."""
        return {"hooks": [hook]}

    def environment(self) -> dict[str, str]:
        return dict(os.environ)

    def over(self, lower: Entry, upper: Entry) -> Entry:
        """What two entries of one name add up to."""
        return upper

    def is_rejected(self, place: Place, name: str) -> bool:
        """A rejected entry is as good as absent: it hides no other."""
        return False

    def is_off(self, name: str, entry: Entry) -> bool:
        return entry.get("enabled") is False or entry.get("disabled") is True

    def limits(self, name: str, entry: Entry) -> ToolLimits:
        """Raises `EcluseError` for a rule that only holds while the entry stays direct."""
        return ToolLimits(denied=texts(entry.get("disabledTools")))

    def switch_off(self, place: Place, name: str) -> Setting | None:
        """How to keep an entry that other folders use out of this project, if the client has a way."""
        return None

    def admit_gateway(self, entry: Entry) -> list[Setting]:
        """What the gateway's entry needs in order to load. Raises `EcluseError` if it never would."""
        return []

    def needs_own_prompt(self) -> Message | None:
        """Why the client's prompt should stay on."""
        return None

    def file_rules(self) -> list[str]:
        """Its rules on files, which the gateway's file tools do not know."""
        return []


def texts(value: Any) -> list[str]:
    """A list of names, or the one name that someone wrote without brackets."""
    return [str(item) for item in value] if isinstance(value, list) else [str(value)] if value else []


def hooks_in(file: Settings) -> Iterator[Hook]:
    for event, items in file.table(("hooks",)).items():
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict):
                yield Hook(file.path, event, str(item.get("matcher") or ""), str(item))


def lapsing_hooks(hooks: list[Hook], guard: str, server: str, form: str) -> list[Message]:
    """The hooks that know a server's tools by their names, of the form `mcp__{server}__{tool}`.

    A `guard` event can deny a call. One that is written for this very server keeps it direct.
    """
    old = form.format(server=server, tool="")
    new = form.format(server=SERVER_NAME, tool=f"{plain(server).lower()}_")
    lapses = []
    for hook in hooks:
        if new.rstrip("_") in hook.text:
            continue  # The user has already taught it the new names.
        said: dict[str, str] = {"event": hook.event, "path": str(hook.path), "new": new}
        loses_tools = _loses_tools(hook.matcher, old, new)
        if loses_tools and hook.event == guard and server in hook.matcher:
            raise EcluseError(Message("setup.guard_hook", **said))
        if loses_tools or re.search(rf"{re.escape(old.rstrip('_'))}(?![^\W_])", hook.text):
            lapses.append(Message("setup.hook_lapses", server=server, **said))
    return lapses


def _loses_tools(matcher: str, old: str, new: str) -> bool:
    """Tried on the matcher's own words, since the server's tools are not known yet."""
    words = re.findall(r"[\w-]+", matcher)
    tools = {"tool", *(word.removeprefix(old) for word in words), *(word.split("__")[-1] for word in words)}
    try:
        pattern = re.compile(matcher)
    except re.error:
        return old.rstrip("_") in matcher
    return any(pattern.search(old + tool) and not pattern.search(new + tool) for tool in tools)
