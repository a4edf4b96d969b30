"""A call in one line."""

from collections.abc import Iterator

from ..core.message import Message
from ..operators.shapes import Call, Checkpoint, Evidence, Job, is_done_after_all
from ..text.catalog import knows
from ..text.words import Words, message_in, visible
from .lines import WARNING, Line, clock, short

STATE_WIDTH = 16
SENT_AND_ENDED = ("succeeded", "failed", "unknown")
_STATE_STYLES = {
    "awaiting_approval": "bold yellow",
    "unknown": "bold red",
    "succeeded": "green",
    "failed": "red",
}


def action_name(call: Call) -> str:
    operation = call.get("operation")
    return short(call["tool"]) + (f" ({short(operation)})" if operation else "")


def named(code: str, keyword: str, words: Words) -> str:
    """A keyword of the protocol. One that the catalog lacks is shown as it comes."""
    return words(Message(code)) if knows(code) else visible(keyword)


def state_name(call: Call, words: Words) -> str:
    state: str = "agent_left" if call.get("agent_left") else call["state"]
    if state == "succeeded":
        state = (
            "verified" if call.get("verified") else "completed" if call["effect"] == "read" else "executed"
        )
    return named(f"terminal.state_{state}", state, words)


def evidence_of(call: Call) -> Evidence | None:
    """A first survey alone says nothing of a call that has not ended, or was never sent."""
    return call.get("evidence") if call["state"] in SENT_AND_ENDED else None


def removes(call: Call) -> bool:
    evidence = evidence_of(call)
    return bool(evidence and not call.get("restores") and evidence["counts"]["removed"])


def style_of(call: Call) -> str:
    has_setback = any(job["state"] in ("failed", "lost") for job in call.get("jobs", ()))
    if (removes(call) or has_setback) and call["state"] == "succeeded":
        return WARNING
    return "bold yellow" if call.get("agent_left") else _STATE_STYLES.get(call["state"], "")


def reason_of(call: Call, words: Words) -> str:
    reason = "inspected" if call.get("inspection") else call.get("reason")
    if is_done_after_all(call):
        reason = "done_after_all"
    if not reason:
        return ""
    return f" ({named(f'terminal.reason_{reason}', reason, words)})"


def _what_happened(call: Call, words: Words) -> str:
    is_explained = call.get("agent_left") or call.get("reason") == "wrong_project"
    said = [words(message_in(call, "detail"))] if is_explained and call.get("detail") else []
    if undone := call.get("restores"):
        said.append(words(Message("terminal.row_restores", id=undone)))
    if call.get("jobs"):
        said.append(words(message_in(call, "jobs_headline")))
    elif evidence := evidence_of(call):
        said.append(words(message_in(evidence, "headline")))
    if call.get("undone_by") or call.get("partly_undone_by"):
        said.append(words(Message("console.undone" if call["undone_by"] else "console.partly_undone")))
    # Colour is lost in a pipe, and on some readers.
    sign = "!!" if removes(call) else words.spell("·")
    return f"  {sign} {', '.join(said)}" if said else ""


def row(call: Call, words: Words) -> Line:
    columns = (
        clock(call["created_at"]),
        visible(call["id"]),
        state_name(call, words).ljust(STATE_WIDTH),
        visible(short(call["agent"])),
        visible(action_name(call)),
    )
    return Line(
        "  ".join(columns), style_of(call), aside=reason_of(call, words) + _what_happened(call, words)
    )


def heading(agent: str, title: str | None) -> Message:
    """What a checkpoint goes by."""
    return Message("console.message", title=title) if title else Message("console.work_of", agent=agent)


def checkpoint_row(checkpoint: Checkpoint, words: Words) -> Line:
    did = message_in(checkpoint, "headline") if checkpoint["headline"] else None
    said = [did or Message("console.changes", count=checkpoint["changes"])]
    if spent := sum(checkpoint["credits"].values()):
        said.append(Message("evidence.credits", count=spent))
    if checkpoint["is_undone"] or not checkpoint["restorable"]:
        said.append(Message("console.undone" if checkpoint["is_undone"] else "terminal.no_way_back"))
    columns = (
        clock(checkpoint["at"]),
        visible(checkpoint["id"]),
        words(heading(checkpoint["agent"], checkpoint["title"])),
    )
    return Line("  ".join(columns), aside=f"  {words.spell('·')} {', '.join(map(words, said))}")


def job_lines(job: Job, words: Words) -> Iterator[Line]:
    state = words(Message(f"jobs.state_{job['state']}")).ljust(STATE_WIDTH)
    columns = clock(job["at"]), visible(job["id"]), state, visible(short(job["prompt"] or job["tool"]))
    cost = Message("jobs.cost_unknown")
    if job["credits"] is not None:
        cost = Message("evidence.credits", count=job["credits"])
        cost = Message("jobs.about", credits=cost) if job["estimated"] else cost
    style = _STATE_STYLES.get(job["state"], "")
    yield Line("  ".join(columns), style, aside=f"  {words.spell('·')} {words(cost)}")
    said = [job["reason"], *(job["saved"] or [file["name"] for file in job["files"]])]
    said.append(job["problem"] and words(message_in(job, "problem")))
    yield from (Line(visible(text), quoted=True) for text in said if text)
