"""Keeps payloads under `limits.payload_bytes`. Spare ones go first, then the oldest calls'. Records stay."""

from itertools import accumulate

from .payloads import RECEIPT, SMALL_ARGUMENTS, SPARE
from .records import MAY_BE_OWED, OPEN
from .transaction import PAYLOAD_SIZE, Transaction

ROWS_AT_ONCE = 400
# The newest spare payloads have this share of the cap to themselves, so that the last reads can be seen.
SPARE_SHARE = 0.25
_NEEDED = f"{OPEN} OR survey_due OR (NOT delivered AND (finished_at > ? OR {MAY_BE_OWED}))"


def trim(tx: Transaction) -> bool:
    """Drop some, and return whether more must go."""
    excess = tx.payload_bytes() - tx.files.cap
    if excess <= 0:
        return False
    sql = (
        f"SELECT call_id, {PAYLOAD_SIZE} FROM (SELECT * FROM payloads WHERE worth = {SPARE} "
        "ORDER BY call_id DESC LIMIT ?) AS newest JOIN calls ON id = call_id ORDER BY n DESC"
    )
    newest = tx.query(sql, (ROWS_AT_ONCE,))
    fitting = sum(total <= SPARE_SHARE * tx.files.cap for total in accumulate(size for _, size in newest))
    spared = [call_id for call_id, _ in newest[:fitting]]
    others = f"AND call_id NOT IN ({', '.join('?' * len(spared))})" if spared else ""
    return _drop(tx, f"worth = {SPARE} {others}", spared, excess) or _drop(
        tx, f"worth < {RECEIPT}", [], excess
    )


def _drop(tx: Transaction, chosen: str, params: list[str], excess: int) -> bool:
    """The oldest of the chosen payloads. False if there are none."""
    sql = (
        f"SELECT n, call_id, kind, worth, effect, {PAYLOAD_SIZE} FROM (SELECT * FROM payloads WHERE {chosen} "
        f"AND EXISTS (SELECT 1 FROM calls WHERE id = call_id AND NOT ({_NEEDED})) ORDER BY call_id LIMIT ?) "
        "AS oldest JOIN calls ON id = call_id ORDER BY n"  # Ids follow time to the second, and `n` exactly.
    )
    rows = tx.query(sql, (*params, tx.now - tx.files.repeat_seconds, ROWS_AT_ONCE))
    whole: dict[str, None] = {}
    for _, call_id, kind, worth, effect, size in rows:
        if excess <= 0:
            break
        excess -= size
        if worth == SPARE and effect != "read":
            tx.files.remove(call_id, kind)
            tx.detach(call_id, kind)
        else:
            whole[call_id] = None
    tx.drop_payloads(list(whole), SMALL_ARGUMENTS)
    return bool(rows)
