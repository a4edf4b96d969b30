"""Which events need a human: a call that is newly held, or newly unknown."""

from ..journal.records import Change


def needs_a_human(change: Change) -> bool:
    if change.call is None:
        return False
    return change.state == "awaiting_approval" or (
        change.state == "unknown" and change.call.unknown_seq == change.seq
    )
