"""What a change really did: the difference between a survey before it and one after."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from .message import Message
from .surveys import Items, Survey, SurveyPlan, comparable, left_unread

Verdict = Literal["pending", "changed", "unchanged", "inconclusive"]

KINDS = ("removed", "added", "changed")
MOST_NAMES = 100
# The kinds of payload that hold a call's pictures.
PICTURES = {"before": "picture_before", "after": "picture_after"}


class Snapshot(NamedTuple):
    """One survey, as it is stored. `lists` has only those that came whole, by their survey's id."""

    began_at: float
    at: float
    seq: int
    """The journal's last event when it began."""
    lists: Mapping[str, Items]
    balance: float | None = None

    @property
    def is_empty(self) -> bool:
        return not self.lists and self.balance is None

    def filled(self, plan: SurveyPlan, results: Mapping[str, Any]) -> "Snapshot":
        """With what the results of a plan's looks hold."""
        lists = {survey.id: survey.read(results.get(survey.look.key, {})) for survey in plan.surveys}
        balance = plan.balance.read(results.get(plan.balance.look.key, {})) if plan.balance else None
        return self._replace(
            lists={id: items for id, items in lists.items() if items is not None}, balance=balance
        )

    def stored(self) -> bytes:
        return json.dumps(self._asdict(), separators=(",", ":")).encode()

    @classmethod
    def from_stored(cls, data: bytes) -> "Snapshot":
        return cls(**json.loads(data))


class Part(NamedTuple):
    """The differences among things of one kind. `names` has the first of those that `counts` counts."""

    unit: str
    names: Mapping[str, list[str]]
    counts: Mapping[str, int]


class Files(NamedTuple):
    """What differs in the project folder, by paths from its root."""

    names: Mapping[str, list[str]]
    counts: Mapping[str, int]
    labels: Mapping[str, str]
    """Of the actors' files."""
    not_kept: list[str]
    lost: Sequence[str] = ()
    """Those that are gone or empty, and were there before the call's checkpoint."""

    @property
    def part(self) -> Part:
        """As a person reads it."""
        named = {kind: [self.labels.get(path, path) for path in paths] for kind, paths in self.names.items()}
        return Part("files", named, self.counts)


class Evidence(NamedTuple):
    verdict: Verdict
    since: float
    at: float
    parts: tuple[Part, ...] = ()
    surveyed: bool = True
    """False where there is only a balance."""
    balances: tuple[float, float] | None = None
    shared: bool = False
    problem: Message | None = None
    later: "Evidence | None" = None
    """The last look taken once this was final. It counts in no total."""
    files: Files | None = None
    """Only in `Call.seen`. A survey's own evidence leaves them out, since editors save by themselves."""

    @property
    def counted_parts(self) -> tuple[Part, ...]:
        """The folder's files count where no survey does."""
        return (self.files.part,) if self.files and not self.surveyed else self.parts

    @property
    def shown_parts(self) -> tuple[Part, ...]:
        """A file that a survey has seen is in the folder too."""
        if not self.files or not any(self.files.counts.values()):
            return self.parts
        return *(part for part in self.parts if part.unit != "files"), self.files.part

    @property
    def credits(self) -> float | None:
        """A balance that rose was topped up, and tells nothing."""
        if self.balances is None or self.balances[1] > self.balances[0]:
            return None
        return round(self.balances[0] - self.balances[1], 6)

    def names(self, kind: str) -> list[str]:
        return [name for part in self.counted_parts for name in part.names[kind]][:MOST_NAMES]

    def count(self, kind: str) -> int:
        return sum(part.counts[kind] for part in self.counted_parts)

    def headline(self) -> Message:
        """A few words for a row, such as "16 objects removed" or "4 jobs, 80 credits"."""
        if self.verdict != "changed":
            return Message(f"evidence.{self.verdict}")
        seen = [counted(part, kind) for kind in KINDS for part in self.shown_parts if part.counts[kind]]
        if self.credits:
            seen.append(Message("evidence.credits", count=self.credits))
        return Message("common.list", items=tuple(seen))

    def stored(self) -> str:
        fields: dict[str, Any] = self._asdict()
        del fields["files"]
        fields["parts"] = [part._asdict() for part in self.parts]
        fields["problem"] = self.problem and self.problem.as_json()
        fields["later"] = self.later and self.later.stored()
        return json.dumps(fields, separators=(",", ":"))

    @classmethod
    def from_stored(cls, text: str) -> "Evidence":
        fields = json.loads(text)
        fields["parts"] = tuple(Part(**part) for part in fields["parts"])
        fields["balances"] = fields["balances"] and tuple(fields["balances"])
        fields["problem"] = fields["problem"] and Message.from_json(fields["problem"])
        fields["later"] = cls.from_stored(later) if (later := fields.get("later")) else None
        return cls(**fields)


def accumulated(known: Evidence, look: Evidence) -> Evidence:
    """A new look at one call, with all that earlier ones saw. A repair by hand erases nothing."""
    if known.verdict != "changed":
        return look
    if look.verdict != "changed":
        return known
    parts = {part.unit: part for part in known.parts}
    for part in look.parts:
        parts[part.unit] = _joined(parts[part.unit], part) if part.unit in parts else part
    balances = known.balances if (known.credits or 0) > (look.credits or 0) else look.balances
    return look._replace(parts=tuple(parts.values()), balances=balances)


def _joined(first: Part, second: Part) -> Part:
    names = {kind: Counter(first.names[kind]) | Counter(second.names[kind]) for kind in KINDS}
    names["changed"] = Counter(first.names["changed"]) | (names["changed"] - Counter(first.names["removed"]))
    unnamed = {
        kind: max(part.counts[kind] - len(part.names[kind]) for part in (first, second)) for kind in KINDS
    }
    listed = {kind: list(names[kind].elements()) for kind in KINDS}
    return Part(
        first.unit,
        {kind: listed[kind][:MOST_NAMES] for kind in KINDS},
        {kind: len(listed[kind]) + unnamed[kind] for kind in KINDS},
    )


def counted(part: Part, kind: str) -> Message:
    return Message(f"evidence.{part.unit}_{kind}", count=part.counts[kind])


def first_look(plan: SurveyPlan, before: Snapshot, problem: Message | None) -> Evidence:
    """With nothing to compare with, a second survey could prove nothing."""
    verdict: Verdict = "inconclusive" if before.is_empty else "pending"
    return Evidence(verdict, before.began_at, before.at, surveyed=bool(plan.surveys), problem=problem)


def compare(plan: SurveyPlan, before: Snapshot, after: Snapshot) -> Evidence:
    seen: dict[str, dict[str, list[str]]] = {}
    surveys = {survey.id: survey for survey in plan.surveys}
    whole = [survey for id, survey in surveys.items() if id in before.lists and id in after.lists]
    for survey in whole:
        names = seen.setdefault(survey.unit, {kind: [] for kind in KINDS})
        for kind, found in _differences(*comparable(before.lists[survey.id], after.lists[survey.id])).items():
            if kind == "added" or not survey.only_added:
                names[kind] += found
    parts = tuple(_part(unit, names) for unit, names in seen.items() if any(names.values()))
    evidence = Evidence("inconclusive", before.began_at, after.at, parts, surveyed=bool(surveys))
    if before.balance is not None and after.balance is not None:
        evidence = evidence._replace(balances=(before.balance, after.balance))
    if parts or evidence.credits:
        return evidence._replace(verdict="changed")
    saw_all = len(whole) == len(surveys) == len(before.lists)
    if whole and saw_all and not any(_may_miss(each, before, after) for each in whole):
        return evidence._replace(verdict="unchanged")
    return evidence


def _may_miss(survey: Survey, before: Snapshot, after: Snapshot) -> bool:
    if survey.may_miss or left_unread(before.lists[survey.id], after.lists[survey.id]):
        return True
    if not survey.only_added or after.lists[survey.id]:
        return False
    # A server can turn an answer that it cannot read, such as a maintenance page, into a page of no jobs.
    lost_its_balance = before.balance is not None and after.balance is None
    return bool(before.lists[survey.id]) or lost_its_balance


def _part(unit: str, names: Mapping[str, list[str]]) -> Part:
    return Part(
        unit, {kind: names[kind][:MOST_NAMES] for kind in KINDS}, {kind: len(names[kind]) for kind in KINDS}
    )


def _differences(before: Items, after: Items) -> dict[str, list[str]]:
    """Among items of one name, those that are the same on both sides cancel out."""
    found: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for name in before | after:
        if before.get(name) == after.get(name):
            continue
        old, new = Counter(before.get(name, ())), Counter(after.get(name, ()))
        gone, come = (old - new).total(), (new - old).total()
        changed = min(gone, come)
        found["changed"] += [name] * changed
        found["removed"] += [name] * (gone - changed)
        found["added"] += [name] * (come - changed)
    return found
