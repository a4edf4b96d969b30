"""An agent client: how long it waits for a tool, how many it takes, and what its files may hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.message import Message
from ...errors import EcluseError
from .effective import Effective
from .layout import Layout, Scope

NO_LIMIT_SECONDS = 7 * 86400


@dataclass(frozen=True, eq=False)
class Client:
    name: str
    title: str
    effective: type[Effective]
    then: Message
    """What to do once it is connected."""
    scope: Scope = "project"
    allows: tuple[str, ...] = ()
    """What its JSON may hold beyond the standard."""
    needs_plain_utf8: bool = False
    timeout_key: str = ""
    timeout_unit: float = 1
    timeout_seconds: float | None = None
    """Its limit for one call: fixed if it has no `timeout_key`, else the least that `connect` writes."""
    most_tools: int | None = None
    events: tuple[str, ...] = ()
    after_events: tuple[str, ...] = ()
    """After a tool. The hook works without them, less exactly."""
    own_prompt: Message | None = None
    """How to switch off its prompt, where `connect` cannot."""
    other_agent_names: tuple[str, ...] = ()
    entry_keys: Mapping[str, Any] = field(default_factory=dict)
    """What the gateway's entry needs besides its command."""
    lists_variables: bool = False
    """Whether it strips the environment, but for the entry's `env_vars`."""
    no_prompt: Mapping[str, Any] = field(default_factory=dict)
    """The keys of an entry that switch off its own prompt."""
    keeps_prompt: Mapping[str, Any] = field(default_factory=dict)
    """Those that keep it on, where a project's entry would take the keys of the user's."""
    project_note: Message | None = None
    """What to know when the entry goes in a project's settings."""
    hook_file_keys: Mapping[str, Any] = field(default_factory=dict)
    hooks_off: tuple[tuple[str, ...], bool] | None = None
    """The setting that switches off all its hooks, with the value that does."""

    @property
    def agents(self) -> tuple[str, ...]:
        """The names that its agent may have, when nobody names one."""
        return self.name, *self.other_agent_names

    def timeout_of(self, entry: dict[str, Any]) -> float | None:
        """In seconds. People write `inf` or a row of nines for no limit."""
        written = entry.get(self.timeout_key)
        if not isinstance(written, int | float) or not written > 0:
            return None
        return min(written, NO_LIMIT_SECONDS / self.timeout_unit) * self.timeout_unit

    def check_closed(self) -> None:
        if self.effective.would_undo_edits():
            raise EcluseError(Message("setup.quit_first", client=self.title))

    def layout(self, root: Path) -> Layout:
        return self.effective.layout_for(root)
