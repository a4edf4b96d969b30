"""The seven rules, in their order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from .calls import Call

MODES = ("agent", "ask", "plan")


class AgentState(NamedTuple):
    """What operators have said of an agent. `mode_base` is its configured mode when they set `mode`."""

    stopped: bool = False
    mode: str | None = None
    mode_base: str | None = None
    plan: str = "[]"
    tokens: int = 0


class Facts(NamedTuple):
    mutating: bool
    stopped: bool = False
    access: bool = True
    read_only: bool = False
    mode: str = "agent"
    repeats: bool = False
    locked: bool = False
    doubt: str | None = None
    """For the repeat of a call that may have happened: `duplicate` to hold it, or why it is refused."""
    confirm: bool = False
    risky: bool = False
    over_budget: bool = False
    approved: bool = False
    changed: str | None = None
    """What is no longer as it was on the call's card, such as `tool_changed` or `server_changed`."""


class Verdict(NamedTuple):
    action: Literal["refuse", "join", "hold", "pass"]
    reason: str | None = None

    @property
    def refusal(self) -> str | None:
        return self.reason if self.action == "refuse" else None


PASS = Verdict("pass")


def decide(facts: Facts) -> Verdict:
    if facts.stopped:
        return Verdict("refuse", "agent_stopped")
    if not facts.access:
        return Verdict("refuse", "no_access")
    if facts.mutating and facts.read_only:
        return Verdict("refuse", "read_only")
    if facts.mutating and facts.mode != "agent":
        return Verdict("refuse", "mode")
    if facts.repeats:
        return Verdict("join")
    if not facts.mutating:
        return PASS
    if facts.locked:
        return Verdict("refuse", "inspection_required")
    if facts.doubt:
        return Verdict("hold" if facts.doubt == "duplicate" else "refuse", facts.doubt)
    if facts.approved:
        return Verdict("hold", facts.changed) if facts.changed else PASS
    if facts.over_budget:
        return Verdict("hold", "budget")
    if facts.confirm:
        return Verdict("hold", "confirm")
    if facts.risky:
        return Verdict("hold", "risky")
    return PASS


@lru_cache(maxsize=4096)
def _matches(tool: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(tool, glob) for glob in globs)


def strictest(mode: str, other: str) -> str:
    return other if mode == "agent" else mode


@dataclass(frozen=True, slots=True)
class Grant:
    """What the config gives one agent. The default gives nothing."""

    connections: frozenset[str] = frozenset()
    tools: tuple[str, ...] = ()
    read_only: bool = False
    mode: str = "agent"
    deny_tools: tuple[str, ...] = ()
    only_tools: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By connection. One that is not here has all its tools."""

    def allows(self, connection: str, tool: str) -> bool:
        if connection not in self.connections or _matches(tool, self.deny_tools):
            return False
        return _matches(tool, self.tools) and _matches(tool, tuple(self.only_tools.get(connection, ["*"])))

    def mode_under(self, state: AgentState) -> str:
        """An operator's choice replaces the configured mode, but not a stricter one configured since."""
        if state.mode is None:
            return self.mode
        if state.mode_base == self.mode:
            return state.mode
        return strictest(state.mode, self.mode)

    def facts(self, state: AgentState, mutating: bool, access: bool, asked_mode: str = "agent") -> Facts:
        """What rules 1 to 4 need."""
        mode = strictest(self.mode_under(state), asked_mode)
        return Facts(mutating, bool(state.stopped), access, self.read_only, mode)


class Cap(NamedTuple):
    """The most paid calls, or credits, in so many seconds."""

    seconds: float
    most: float
    in_credits: bool = False


@dataclass(frozen=True, slots=True)
class Rules:
    """One machine's config, as decisions need it."""

    machine_id: str
    grants: Mapping[str, Grant]
    budgets: Mapping[str, tuple[Cap, ...]] = field(default_factory=dict)
    human_inspection: frozenset[str] = frozenset()

    def grant(self, agent: str) -> Grant:
        return self.grants.get(agent) or Grant()

    def facts(self, call: "Call", agent: AgentState) -> Facts:
        """What rules 1 to 4 need. An operator's own call passes them by."""
        if call.restores:
            return Facts(mutating=True)
        if call.machine_id != self.machine_id:  # That machine checks its own config before it sends.
            mode = strictest(agent.mode or "agent", call.asked_mode)
            return Facts(call.mutating, stopped=bool(agent.stopped), mode=mode)
        grant = self.grant(call.agent)
        return grant.facts(agent, call.mutating, grant.allows(call.connection, call.tool), call.asked_mode)
