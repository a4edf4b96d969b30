"""The mutations of a period, for its summary."""

import math
from collections.abc import Iterator

from ..core.summary import Entry, entry_of
from .records import WHEN, WITHOUT_ARGUMENTS, Records, from_row

# A call that was sent this long before or after the period may have overlapped one within it.
MARGIN_SECONDS = 3600


def entries(records: Records, since: float, until: float | None, agent: str | None) -> Iterator[Entry]:
    """Those of other agents, and those just outside the period, come too, and are not `counted`."""
    end = math.inf if until is None else until
    sql = (
        f"SELECT {WHEN}, {WITHOUT_ARGUMENTS} FROM calls WHERE effect <> 'read' AND {WHEN} >= ? AND {WHEN} < ?"
    )
    for row in records.query(sql, (since - MARGIN_SECONDS, end + MARGIN_SECONDS)):
        call = from_row(row[1:])
        yield entry_of(call, counted=since <= row[0] < end and agent in (None, call.agent))
