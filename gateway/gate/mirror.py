"""What the journal says now, kept in memory from its events, so that a read never waits for it."""

from collections.abc import Callable

from ..core.calls import Call
from ..core.rules import AgentState
from ..journal.records import JournalEvent, Records
from ..journal.writer import Committed

_FRESH = AgentState()


class Mirror:
    def __init__(self, records: Records, seq: int) -> None:
        self.seq = seq
        self.open: dict[str, Call] = {call.id: call for call in reversed(records.open_calls())}
        """Every machine's open calls, oldest first."""
        self.news = {call.id: call for call in records.with_news()}
        """The calls with an alert for operators, or that their agent has yet to be told of."""
        self.followers: list[Callable[[JournalEvent], None]] = []
        self.on_fault: Callable[[Exception], None] = lambda error: None
        self._agent_states = records.agent_states()

    def agent_state(self, agent: str) -> AgentState:
        return self._agent_states.get(agent, _FRESH)

    def agents(self) -> list[str]:
        """Those that the journal knows, whichever machine they run on."""
        return [*self._agent_states, *(call.agent for call in self.open.values())]

    def apply(self, committed: Committed) -> None:
        changes = [change for change in committed.changes if change.seq > self.seq]
        if changes and committed.agent_states is not None:
            self._agent_states = committed.agent_states
        for change in changes:
            self.seq = change.seq
            if change.call and change.call.open:
                self.open[change.call.id] = change.call
            elif change.call:
                self.open.pop(change.call.id, None)
            if change.call and (change.call.alert or change.call.untold):
                self.news[change.call.id] = change.call
            elif change.call:
                self.news.pop(change.call.id, None)
        for change in changes:
            for follow in self.followers:
                try:
                    follow(change)
                except Exception as error:
                    self.on_fault(error)
