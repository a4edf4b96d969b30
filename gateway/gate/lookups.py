"""What anyone may ask about calls and agents. Nothing here changes anything."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple, TypeVar

from ..config.model import Limits
from ..core.calls import Call
from ..core.message import Message
from ..core.rules import AgentState, Grant, decide
from ..home.redaction import Scrubber
from ..journal.engine import JournalError, Row
from ..journal.records import Filters, Records
from ..journal.search import Search
from ..journal.writer import Journal
from .memory import Memory

T = TypeVar("T")


class Status(NamedTuple):
    """From memory, so it holds exactly the events up to `seq`, and is there when the journal is not."""

    seq: int
    open_calls: Collection[Call]
    """Every machine's, oldest first."""
    engine: str
    journal_error: Message | None
    draining: bool
    alerts: Collection[Call]

    @property
    def blocking(self) -> list[Call]:
        return [call for call in self.open_calls if call.blocks]


class Lookups:
    def __init__(self, memory: Memory, journal: Journal, scrub: Scrubber) -> None:
        self._memory, self._journal, self._scrub = memory, journal, scrub
        self.machine, self.agent_state, self.is_own = memory.machine, memory.agent_state, memory.is_own
        self.now = journal.now

    @property
    def seq(self) -> int:
        return self._memory.seq

    @property
    def limits(self) -> Limits:
        return self._memory.limits

    @property
    def draining(self) -> bool:
        return self._memory.draining

    @property
    def drained(self) -> bool:
        """Once true, open requests are answered with what is known."""
        return self._memory.drained

    def status(self) -> Status:
        memory, error = self._memory, self._journal.error and self._journal.error.edited(self._scrub)
        alerts = [call for call in memory.news.values() if call.alert]
        return Status(
            memory.seq, memory.open.values(), self._journal.engine_name, error, memory.draining, alerts
        )

    def grant(self, agent: str) -> Grant:
        return self._memory.rules.grant(agent)

    def agents(self) -> list[str]:
        """This machine's, then those that the journal knows, whichever machine they run on."""
        memory = self._memory
        busy = (call.agent for call in memory.open.values())
        return list(dict.fromkeys([*memory.rules.grants, *memory.agent_states, *busy]))

    def refusal(self, agent: str, mutating: bool, mode: str = "agent", locked: bool = False) -> str | None:
        """Why the rules would refuse this agent a tool to which it has access."""
        facts = self.grant(agent).facts(self.agent_state(agent), mutating, True, mode)
        return decide(facts._replace(locked=locked)).refusal

    def awaited_calls(self, agent: str) -> list[Call]:
        """Those that are unfinished, or whose answer the agent has not had."""
        return [each.call for each in self._memory if each.call.agent == agent and each.call.joinable]

    def untold(self, agent: str) -> list[Call]:
        """The calls of which an agent has missed something, but for those that it is waiting for."""
        memory = self._memory
        return [
            call
            for call in memory.news.values()
            if call.untold and call.agent == agent and memory.is_own(call)
            if not ((tracked := memory.get(call.id)) and tracked.attended)
        ]

    async def find(self, call_id: str) -> Call:
        """Raises `NotFound`."""
        tracked = self._memory.get(call_id)
        return tracked.call if tracked else await self.look_up(lambda records: records.load(call_id))

    async def look_up(self, work: Callable[[Records], T], long: bool = False) -> T:
        """Read the journal, once it has the records of the latest reads."""
        await self._memory.batch.flush()
        return await self._journal.read(work, long)

    async def history(self, limit: int, filters: Filters, search: str | None = None) -> list[Call]:
        """Newest first."""
        open_calls = self._memory.open

        def look_up(records: Records) -> list[Call]:
            if not search:
                return records.history(limit, filters, open_calls)
            if not (found := Search(records, search, filters, open_calls).newest(limit)):
                return []
            return records.history(limit, Filters(include_cleared=True, among=found), open_calls)

        return await self.look_up(look_up, long=bool(search))

    async def catch_up(self) -> tuple[dict[str, AgentState], list[Row]]:
        """Bring in what other machines did just before, and return agents' counts and the machines."""
        await self._memory.batch.flush()
        if not self._journal.error:
            with suppress(JournalError):
                shared = self._journal.shared
                return await self._journal.write(
                    lambda tx: (tx.agent_states(), tx.machines() if shared else []), durable=False
                )
        return {}, []
