"""One alert for each checkpoint in which a change that nobody approved removed something from before it."""

from collections import Counter
from functools import partial

from ..core.calls import Call
from ..gate import Lookups
from ..journal.records import JournalEvent
from ..journal.transaction import Transaction
from ..journal.writer import Journal


class Alerts:
    def __init__(self, lookups: Lookups, journal: Journal) -> None:
        self._lookups, self._journal = lookups, journal
        self._settled: dict[str, str] = {}
        """By agent, the last checkpoint that has had its alert."""

    def hear(self, event: JournalEvent) -> None:
        call = event.call
        if not call or not call.checkpoint or not self._lookups.is_own(call):
            return
        if call.harm_seq:
            self._settled[call.agent] = call.checkpoint
        elif _may_have_harmed(call) and self._settled.get(call.agent) != call.checkpoint:
            self._journal.write_in_background(partial(_raise_if_due, call.id, call.checkpoint))


def _may_have_harmed(call: Call) -> bool:
    took = (call.evidence and call.evidence.count("removed")) or (call.files and call.files.lost)
    return bool(took) and call.decision != "approved" and not (call.undone_by or call.partly_undone_by)


def _raise_if_due(call_id: str, checkpoint: str, tx: Transaction) -> None:
    call, calls = tx.load(call_id), tx.in_checkpoints(checkpoint, checkpoint)
    if not any(each.harm_seq for each in calls) and (
        _took_older(call, calls) or (call.files and call.files.lost)
    ):
        tx.save(call.changed(alert=True, harm_seq=tx.seq + 1))


def _took_older(call: Call, calls: list[Call]) -> bool:
    """Whether its survey misses more than what its checkpoint had added until then."""
    if not call.evidence:
        return False
    own, unnamed = Counter[str](), 0
    for each in calls:
        if each.evidence and each.id != call.id and each.start_seq <= call.start_seq:
            own += Counter(each.evidence.names("added"))
            own -= Counter(each.evidence.names("removed"))
            unnamed += each.evidence.count("added") - len(each.evidence.names("added"))
    older = (Counter(call.evidence.names("removed")) - own).total()
    return older > unnamed or call.evidence.count("removed") > own.total() + unnamed
