"""Evidence, as the operator protocol shows it."""

import json
from itertools import islice

from ..core.evidence import KINDS, PICTURES, Evidence, Files
from ..core.message import Message
from ..core.summary import Summary
from ..journal.records import Records
from ..protocol.wire import Json
from .coded import with_code

FIRST_NAMES = 3
OUTCOMES = (
    "changes", "failed", "refused", "cancelled", "unknown", "inspected", "restores", "failed_restores",
)  # fmt: skip


def brief_evidence(evidence: Evidence | None) -> Json | None:
    """For lists and events."""
    if evidence is None:
        return None
    return {
        "verdict": evidence.verdict,
        "counts": {kind: evidence.count(kind) for kind in KINDS},
        "credits": evidence.credits,
        "shared": evidence.shared,
        "at": evidence.at,
        "first_names": _first_names(evidence),
        **with_code("headline", _headline(evidence)),
    }


def _first_names(evidence: Evidence) -> list[str]:
    """For a row. Removals come first."""
    names = (name for kind in KINDS for part in evidence.shown_parts for name in part.names[kind])
    return list(islice(dict.fromkeys(names), FIRST_NAMES))


def _files(files: Files | None) -> Json | None:
    if files is None:
        return None
    return {**files.names, "counts": files.counts, "labels": files.labels, "not_kept": files.not_kept}


def _headline(evidence: Evidence) -> Message:
    if evidence.shared and evidence.verdict == "changed":
        return Message("console.headline_shared", seen=evidence.headline())
    return evidence.headline()


def whole_evidence(evidence: Evidence | None) -> Json | None:
    if evidence is None:
        return None
    return {
        **(brief_evidence(evidence) or {}),
        **{kind: evidence.names(kind) for kind in KINDS},
        "parts": [{"unit": part.unit, "counts": part.counts, **part.names} for part in evidence.parts],
        **with_code("problem", evidence.problem),
        "files": _files(evidence.files),
        "later": whole_evidence(evidence.later),
    }


def pictures_view(records: Records, call_id: str) -> Json:
    kept = records.payloads(call_id, list(PICTURES.values()))
    return {side: json.loads(kept.get(kind) or "null") for side, kind in PICTURES.items()}


def summary_view(summary: Summary) -> Json:
    counts = [
        (unit, kind, count)
        for wanted in KINDS
        for (unit, kind), count in summary.counts.items()
        if kind == wanted
    ]
    seen = tuple(Message(f"evidence.{unit}_{kind}", count=count) for unit, kind, count in counts)
    return {
        **{outcome: summary.outcomes[outcome] for outcome in OUTCOMES},
        "counts": {wanted: sum(count for _, kind, count in counts if kind == wanted) for wanted in KINDS},
        "credits": summary.credits,
        "unpriced": summary.unpriced,
        "estimated": summary.estimated,
        **with_code("headline", Message("common.list", items=seen) if seen else None),
    }
