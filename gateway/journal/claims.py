"""Every gateway sees every event. A claim picks the one that acts on it."""

from .records import Transaction


def claim(tx: Transaction, target: str, seq: int, claimant: str) -> bool:
    """Whether the event is this claimant's. Asking again after a commit in doubt gives the same answer."""
    tx._write("INSERT INTO claims VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (target, seq, claimant))
    rows = tx._run("SELECT claimant FROM claims WHERE target = ? AND seq = ?", (target, seq))
    return rows == [(claimant,)]
