"""A change that is shown before it is made."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..config.differences import version_of
from ..config.model import Config, ConfigFile
from ..core.message import Message
from ..errors import EcluseError
from ..home.state import StateFolder
from ..home.vault import Vault
from ..operators.client import Operator
from .settings import Settings


@dataclass
class Plan:
    """`changes` has, for each file, lines that start with `+`, `-` or `~`. None of them holds a secret."""

    changes: dict[Path, list[Message]] = field(default_factory=dict)
    notes: list[Message] = field(default_factory=list)
    apply: Callable[[], list[Message]] = list
    """Makes the change, and returns what to tell the user next."""
    to_try: list[str] = field(default_factory=list)
    """The connections to start first."""
    commands: list[Message] = field(default_factory=list)
    """What to type next, for who is in a terminal."""

    def add(self, path: Path, line: Message) -> None:
        self.changes.setdefault(path, []).append(line)

    def note(self, note: Message) -> None:
        if note not in self.notes:
            self.notes.append(note)


def secret_reader(vault: Vault) -> Callable[[str], str | None]:
    """A secret's value where it is at hand, for telling apart two accounts on one service."""
    known: dict[str, str | None] = {}

    def read(name: str) -> str | None:
        if name not in known:
            try:
                known[name] = os.environ.get(name) or vault.get(name)
            except EcluseError:
                known[name] = None
        return known[name]

    return read


def end_tokens_of_removed_agents(state: StateFolder, before: Config | None) -> None:
    """An agent that is added must not get the token of an earlier one. A running gateway sees to it."""
    if not state.running():
        state.end_other_tokens(before.agents if before else ())


def reload_gateway(state: StateFolder, before: Config | None, file: Settings) -> list[Message]:
    """A running gateway takes the change that the user has just seen, unless the file holds others too."""
    if not file.changed or not state.running():
        return []
    after = Config.model_construct(path=file.path, **dict(ConfigFile.model_validate(file.data)))
    if before:
        with suppress(EcluseError), Operator.local(file.path, state.home, events=False) as operator:
            operator.request("config.reload", version=version_of(after), since=version_of(before))
            return [Message("setup.reloaded")]
    return [Message("setup.reload_now")]
