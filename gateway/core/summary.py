"""What a period's mutations changed and cost.

Calls that overlap each see the other's effect. What several saw goes to the one that saw least besides,
so the totals of agents, or of periods, add up to the whole.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from .calls import Call
from .costs import billed
from .evidence import KINDS, Evidence


class Entry(NamedTuple):
    connection: str
    outcome: str
    paid: bool
    evidence: Evidence | None
    counted: bool = True
    """False for a call outside the summary, which is there only to take its share."""
    jobs: Sequence[float | None] | None = None
    """What each of its jobs cost, if known. They count in place of the balance's fall."""


class Seen(NamedTuple):
    evidence: Evidence
    counted: bool
    has_jobs: bool


class Summary(NamedTuple):
    outcomes: Counter[str]
    counts: Counter[tuple[str, str]]
    """By unit and kind of difference."""
    credits: dict[str, float]
    unpriced: int
    """Paid calls that were sent, and whose cost was not seen."""
    estimated: bool
    """Whether some of this was also seen by a call outside the summary."""


def entry_of(call: Call, counted: bool) -> Entry:
    if call.restores:
        outcome = "restores" if _outcome(call) == "changes" else "failed_restores"
        return Entry(call.connection, outcome if call.finished else call.state, False, None, counted)
    jobs = None if call.jobs is None else billed(call)
    may_be_billed = bool(call.paid) and (call.found_applied or call.finding is None)
    return Entry(call.connection, _outcome(call), may_be_billed, call.seen, counted, jobs)


def _outcome(call: Call) -> str:
    if call.state == "succeeded" or call.found_applied or (call.late_success and not call.blocks):
        return "changes"
    return "inspected" if call.inspection else call.state


def summarise(entries: Iterable[Entry]) -> Summary:
    outcomes, counts, unpriced = Counter[str](), Counter[tuple[str, str]](), 0
    by_connection = defaultdict[str, list[Seen]](list)
    credits: dict[str, float] = {}
    for connection, outcome, paid, evidence, counted, jobs in entries:
        if evidence:
            by_connection[connection].append(Seen(evidence, counted, jobs is not None))
        if not counted:
            continue
        outcomes[outcome] += 1
        if jobs is None:
            has_price = evidence is not None and evidence.credits is not None
            unpriced += paid and outcome in ("changes", "unknown", "inspected") and not has_price
        elif known := [each for each in jobs if each is not None]:
            credits[connection] = round(credits.get(connection, 0) + sum(known), 6)
        unpriced += None in (jobs or ())
    estimated = False
    for connection, seen in by_connection.items():
        for group in _overlapping(seen):
            counts += _counts(group)
            estimated |= len({each.counted for each in group}) > 1
            priced = [each for each in group if each.evidence.credits is not None]
            priced = [each._replace(counted=each.counted and not each.has_jobs) for each in priced]
            if any(each.counted for each in priced):
                credits[connection] = round(credits.get(connection, 0) + _credits(priced), 6)
    return Summary(outcomes, counts, credits, unpriced, estimated)


def _overlapping(seen: list[Seen]) -> Iterator[list[Seen]]:
    """Groups whose surveys overlap in time, and so may each have seen the same change."""
    group: list[Seen] = []
    ends = 0.0
    for each in sorted(seen, key=lambda each: each.evidence.since):
        if group and each.evidence.since >= ends:
            yield group
            group = []
        group.append(each)
        ends = max(ends, each.evidence.at)
    if group:
        yield group


def _counts(group: list[Seen]) -> Counter[tuple[str, str]]:
    taken, counts = Counter[tuple[str, str, str | None]](), Counter[tuple[str, str]]()
    for evidence, counted, _ in sorted(group, key=lambda each: sum(map(each.evidence.count, KINDS))):
        own = _names(evidence) - taken
        taken.update(own)
        if counted:
            for (unit, kind, _), count in own.items():
                counts[unit, kind] += count
    return counts


def _names(evidence: Evidence) -> Counter[tuple[str, str, str | None]]:
    """Those past the names that are kept go by `None`, so that only the largest count of them is taken."""
    names = Counter[tuple[str, str, str | None]]()
    for part in evidence.counted_parts:
        for kind in KINDS:
            names.update((part.unit, kind, name) for name in part.names[kind])
            names[part.unit, kind, None] += part.counts[kind] - len(part.names[kind])
    return names


def _credits(group: list[Seen]) -> float:
    """Each stretch of the balance counts once. Calls that saw the same fall have equal parts of it."""
    falls = [(each.evidence.balances, each.counted) for each in group if each.evidence.balances]
    total = 0.0
    for low, high in pairwise(sorted({balance for balances, _ in falls for balance in balances})):
        saw = [(start - end, counted) for (start, end), counted in falls if end <= low and high <= start]
        if saw:
            least, _ = min(saw)
            owners = [counted for fall, counted in saw if fall == least]
            total += (high - low) * sum(owners) / len(owners)
    return total
