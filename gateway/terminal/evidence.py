"""What the gateway saw for itself: of one call, and over a period."""

from collections.abc import Iterator
from typing import Final

from ..core.message import Message
from ..operators.shapes import Call, Evidence, Summary
from ..text.words import Words, message_in
from .lines import WARNING, Line, clock, short
from .rows import evidence_of, row

NAME_STYLES = {"removed": WARNING, "added": "green", "changed": ""}
TROUBLES: Final = ("unknown", "failed", "failed_restores", "refused", "cancelled", "inspected")


def findings(call: Call, words: Words) -> list[Line]:
    """A call's evidence and, while it awaits inspection, what its agent has read since."""
    lines = list(seen(call, words))
    if call["state"] == "unknown" and not call.get("inspection") and "reads_since" in call:
        lines += _reads(call, words)
    return lines


def seen(call: Call, words: Words) -> Iterator[Line]:
    if not (evidence := evidence_of(call)):
        return
    yield from _look(evidence, "terminal.seen", words)
    if later := evidence.get("later"):
        yield from _look(later, "terminal.seen_later", words)
        yield Line(words(Message("console.later_hint")))


def _look(evidence: Evidence, title: str, words: Words) -> Iterator[Line]:
    verdict = evidence["verdict"]
    if verdict == "pending":
        yield Line(words(Message("terminal.seen_pending")), "bold")
        return
    heading = Message(title, time=clock(evidence["at"]), headline=message_in(evidence, "headline"))
    yield Line(words(heading), "bold")
    for kind, style in NAME_STYLES.items():
        names = [short(name) for part in evidence.get("parts", []) for name in part[kind]]
        if names:
            left_out = evidence["counts"][kind] - len(names)
            more = " " + words(Message("terminal.more_names", count=left_out)) if left_out else ""
            listed = words(Message(f"terminal.names_{kind}", names=tuple(names)))
            yield Line(listed + more, style, quoted=True)
    if files := evidence.get("files"):
        for kind in (*NAME_STYLES, "not_kept"):
            if names := [short(files["labels"].get(path, path)) for path in files[kind]]:
                listed = words(Message(f"terminal.files_{kind}", names=tuple(names)))
                yield Line(listed, NAME_STYLES.get(kind, ""), quoted=True)
    if verdict != "changed":
        yield Line(words(Message(f"terminal.seen_{verdict}")))
    if evidence.get("problem"):  # It may quote a server.
        yield Line(words(message_in(evidence, "problem")), quoted=True)
    if evidence["shared"]:
        yield Line(words(Message("terminal.seen_shared")))


def _reads(call: Call, words: Words) -> Iterator[Line]:
    agent = short(call["agent"])
    if not call["reads_since"]:
        yield Line(words(Message("terminal.no_reads_since", agent=agent)))
        return
    yield Line(words(Message("terminal.reads_since", agent=agent)), "bold")
    for read in sorted(call["reads_since"], key=lambda read: read["created_at"]):
        yield row(read, words)._replace(style="")


def totals(summary: Summary, words: Words) -> Iterator[Line]:
    """What a period changed, what it cost, and what failed."""
    yield Line(words(Message("terminal.total_changes", count=summary["changes"])))
    if summary["headline"]:
        text = words(Message("terminal.total_seen", headline=message_in(summary, "headline")))
        yield Line(text, WARNING if summary["counts"]["removed"] else "")
    if restores := summary.get("restores"):
        yield Line(words(Message("console.count_restores", count=restores)))
    for connection, credits in summary["credits"].items():
        cost = Message("evidence.credits", count=credits)
        yield Line(words(Message("terminal.total_cost", connection=connection, credits=cost)))
    if summary["unpriced"]:
        yield Line(words(Message("terminal.total_unpriced", count=summary["unpriced"])))
    elif not summary["credits"]:
        yield Line(words(Message("terminal.total_no_cost")))
    if summary.get("estimated"):
        yield Line(words(Message("console.estimated")))
    troubles = tuple(
        Message(f"console.count_{state}", count=summary[state]) for state in TROUBLES if summary.get(state)
    )
    if troubles:
        yield Line(words(Message("terminal.total_trouble", items=troubles)), "red")
    else:
        yield Line(words(Message("terminal.total_no_trouble")))
