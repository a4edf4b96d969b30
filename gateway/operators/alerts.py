"""Which events need a human: a call newly held, unknown, done after all or harmful, or a job at risk."""

from ..journal.records import JournalEvent


def needs_a_human(change: JournalEvent) -> bool:
    # Another machine's event comes with the call as it now stands, which someone may have seen to.
    call = change.call
    if call is None or call.state != change.state:
        return False
    if change.seq in (call.harm_seq, call.unkept_seq):
        return True
    if call.state == "unknown" and call.inspection:
        return call.late_seq == change.seq and call.is_done_after_all
    if call.state == "unknown":
        return call.unknown_seq == change.seq
    return call.state == "awaiting_approval"
