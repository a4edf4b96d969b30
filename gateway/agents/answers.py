"""What the gateway tells an agent in a tool's place: what happened, whether anything was sent, what to do.

None of it says how to approve a call or lift a stop.
"""

import time
from collections.abc import Sequence

from ..core.calls import CLIENT, HISTORY, Call
from ..core.evidence import KINDS, Part
from ..core.jobs import Job
from ..core.message import Message
from ..protocol.wire import Json
from ..text.catalog import render
from ..text.words import visible

NAMES_SHOWN, LONGEST_NAME = 5, 60
WORDS_KEY = "ecluse"
_TELL_USER = "Tell the user."
# By reason: what happened, and what to do next.
REASONS = {
    "agent_stopped": (
        "the user has stopped this agent",
        "Make no further tool call. Tell the user where you stopped, and end your turn.",
    ),
    "denied": (
        "the user refused this action, which stops this run",
        "Make no further tool call, and do not look for another way. Tell the user, and end your turn.",
    ),
    "no_access": (
        "this agent has no access to that tool, or no such tool exists",
        "Use the tools that are listed, or tell the user what you need.",
    ),
    "read_only": (
        "this agent's profile is read-only",
        "Go on with reads, and describe the change to the user.",
    ),
    "mode": (
        "this conversation is in Ask or Plan mode, which allows no change",
        "Go on with reads, and describe the change to the user.",
    ),
    "inspection_required": (
        "the project is locked, because the result of an earlier change is unknown",
        "Reads still work. Changes resume once each unknown result is inspected.",
    ),
    "stale_version": ("the file is not at the version given", "Read the file again, then redo the change."),
    "outside_project": ("the path is outside the project folder", "Use a path inside the project."),
    "wrong_project": ("the editor may have another project open", "Ask the user to open the right one."),
    "journal_unavailable": ("the gateway cannot record changes just now", f"Reads still work. {_TELL_USER}"),
    "too_many_calls": ("this agent has too many open calls", "Finish some with gateway_wait first."),
    "shutting_down": ("the gateway is shutting down", "Try again in a moment."),
    "gateway_error": ("the gateway met a fault", _TELL_USER),
    "closed": (
        "the user closed this request",
        "Do not repeat it unless the user asks. You may go on with other work.",
    ),
    "client_cancelled": ("your client cancelled the request", "Call the tool again if it is still wanted."),
    "agent_away": ("nobody was waiting when its turn came", "Call the tool again if it is still wanted."),
    "not_sent": (
        "the call did not get through",
        "It is safe to try again once that is mended. If you cannot mend it, tell the user.",
    ),
    "read_required": (
        "you have not made a read that can tell, since the result became unknown",
        "Make one, then record what you found.",
    ),
    "evidence_disagrees": (
        "the change seems to have happened",
        "Look again. Record applied or partial, or tell the user if you still disagree.",
    ),
    "operator_required": ("only the user may inspect this call", "Tell the user what you found, and wait."),
}
# What to do next, in place of the above, when a refusal is fetched after its cause has gone.
SINCE_LIFTED = {
    "agent_stopped": "The stop has been lifted since. Call the tool again if it is still wanted.",
    "denied": "The stop has been lifted since. Do not repeat this action unless the user asks.",
    "inspection_required": "The lock has been lifted since. Call the tool again if it is still wanted.",
}
DOING = {
    "awaiting_approval": "Waiting for the user's approval",
    "new": "Being recorded",
    "queued": "Waiting for its turn",
    "running": "Running",
}


def doing(call: Call) -> str:
    """For progress. A queued call's detail tells of slow work in its turn."""
    if call.detail and call.state == "queued" and not call.agent_left:
        return render(call.detail)
    return DOING.get(call.state, "")


def stamp(result: Json, id: str, state: str, reason: str | None, replayed: bool = False) -> Json:
    meta = result.get("_meta")
    verdict: Json = {"ecluse/call": {"id": id, "state": state, "reason": reason}}
    if replayed:
        verdict["ecluse/call"]["replayed"] = True
    return {**result, "_meta": meta | verdict if isinstance(meta, dict) else verdict}


def said(text: str, error: bool = True, more: Sequence[object] = ()) -> Json:
    return {"content": [{"type": "text", "text": text}, *more], "isError": error}


def replay(call: Call, result: Json) -> Json:
    """An earlier call's answer, for a repeat that may well have been meant as a new call."""
    text = (
        f"This is the result of your earlier identical call {call.id}. Nothing was sent now. "
        "Calling the tool again would do it a second time.\n"
    )
    content = result.get("content")
    kept = {key: value for key, value in result.items() if key != "structuredContent"}
    return kept | said(text, more=content if isinstance(content, list) else ())


def what_was_seen(call: Call) -> str | None:
    """One short line. Names come from a server, so only a few are given, each on that one line."""
    if not call.evidence or not (seen := call.seen) or seen.verdict == "pending":
        return None
    if seen.verdict == "inconclusive":
        return "Écluse could not see what changed."
    if seen.verdict == "unchanged":
        return "Écluse saw no change. It misses some kinds of edit, so look before you repeat the call."
    found = [_named(part, kind) for kind in KINDS for part in seen.shown_parts if part.counts[kind]]
    if seen.credits:
        found.append(f"{seen.credits:g} credits spent")
    shared = " Another change ran meanwhile." if seen.shared else ""
    return f"Écluse saw {'; '.join(found)}.{shared}".replace("….", "…")


def _named(part: Part, kind: str) -> str:
    count, names = part.counts[kind], part.names[kind][:NAMES_SHOWN]
    listed = ", ".join(visible(name[:LONGEST_NAME]) for name in names)
    unit = part.unit.removesuffix("s") if count == 1 else part.unit
    return f"{count} {unit} {kind}: {listed}{'…' if count > len(names) else ''}"


def replayed_purchase(call: Call) -> str:
    when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(call.finished_at))
    return (
        f"This is the answer to your identical call {call.id} of {when}, which had not reached you. "
        "Nothing was sent or bought now."
    )


def news(missed: Sequence[Call]) -> list[str]:
    """What an agent has missed: restores, operators' notes, and what its changes were seen to do."""
    lines = [line for call in missed for line in _lines_of(call)]
    return [*lines, "Read the real state again before you go on."] if any(map(_went_back, missed)) else lines


def _lines_of(call: Call) -> list[str]:
    lines = [_setback(job, call) for job in call.jobs or () if job.state in ("failed", "lost")]
    return lines if lines and not _went_back(call) else [*lines, _news_of(call)]


def _setback(job: Job, call: Call) -> str:
    subject = f"job {visible(job.id)} of your call {call.id} ({call.tool})"
    if job.state == "lost":
        return f"The service no longer knows {subject}."
    refund = " Its credits are refunded." if job.credits == 0 else ""
    failed = f"The {subject} has failed ({visible(job.reason or '')})."
    return f"{failed}{refund} Ask the user before you buy it again."


def _went_back(call: Call) -> bool:
    return bool((call.restores and call.has_left) or call.undone_by or call.partly_undone_by)


def _news_of(call: Call) -> str:
    if call.undone_by or call.partly_undone_by:
        whole = "undone" if call.undone_by else "undone a part of"
        return f"The user went back, which has {whole} your call {call.id} ({call.tool}), and maybe others."
    if _went_back(call):
        did = "took" if call.state == "succeeded" else "tried to take"
        what = "the project" if call.connection in (CLIENT, HISTORY) else call.connection
        to = "checkpoint" if call.operation else "call"
        return _sentences(f"The user {did} {what} back to just before {to} {call.restores}", call.detail)
    subject = f"your earlier call {call.id} ({call.tool})"
    if call.note:
        return f"The user {call.decision} {subject}. The user says: {call.note}"
    return f"About {subject}: {what_was_seen(call)}"


def with_words(result: Json, words: Sequence[str]) -> tuple[Json, bool]:
    """A result with the gateway's own words, and whether every client shows them to its model.

    Most clients show `structuredContent` alone when there is one.
    """
    content, data, text = result.get("content", []), result.get("structuredContent"), "\n".join(words)
    if not words or not isinstance(content, list):
        return result, False
    result = {**result, "content": [*content, {"type": "text", "text": text}]}
    if not isinstance(data, dict) or WORDS_KEY in data:
        return result, data is None
    return {**result, "structuredContent": {**data, WORDS_KEY: text}}, True


def inspection_refused(reason: str, call: Call) -> str:
    what, next_step = REASONS.get(reason, (reason, _TELL_USER))
    reads = ", ".join(call.inspect_with)
    if reason == "read_required":
        detail = f"One of these counts: {reads}" if reads else f"Any read on {call.connection} counts"
    elif reason == "evidence_disagrees" and call.late_success:
        detail = _sentences("The server answered late, with a success", what_was_seen(call))
    else:
        seen = call.evidence and (call.evidence.later or call.evidence)
        detail = _sentences(what_was_seen(call), seen.problem if seen else None)
    return _sentences(f"Refused: {what}", detail, f"Nothing was recorded for call {call.id}", next_step)


def withheld(call: Call) -> str:
    """For a stopped agent, which may learn what became of its call but is given no result."""
    fate = "is still running" if call.state == "running" else f"has ended ({call.state})"
    return _sentences(
        f"Refused: {REASONS['agent_stopped'][0]}",
        f"Call {call.id} was sent before that, and {fate}. Do not repeat it",
        REASONS["agent_stopped"][1],
    )


def _sentences(*parts: Message | str | None) -> str:
    texts = [render(part) if isinstance(part, Message) else part for part in parts]
    return " ".join(text if text.endswith((".", "!", "?", "…")) else f"{text}." for text in texts if text)


def refusal(
    reason: str, subject: str, detail: Message | None = None, heading: str = "Refused", lifted: bool = False
) -> str:
    what, next_step = REASONS.get(reason, (reason, _TELL_USER))
    next_step = SINCE_LIFTED.get(reason, next_step) if lifted else next_step
    return _sentences(f"{heading}: {what}", detail, f"Nothing was sent ({subject})", next_step)


def ticket(call: Call, next_round: int, stalled: Message | None) -> str:
    if stalled:
        state = _sentences(f"Call {call.id} cannot start", stalled, "Nothing was sent", _TELL_USER)
    elif call.state == "running":
        state = f"Call {call.id} was sent and is still running."
    else:
        state = (
            f"Call {call.id} ({call.state}): {doing(call).lower().rstrip('.…')}. Nothing has been sent yet."
        )
    if call.state == "awaiting_approval":
        state += " The user answers in Écluse's console."
    if call.state == "awaiting_approval" and call.hold == "duplicate":
        state += f" It is held because the identical call {call.twin} may have gone through."
    return (
        f'{state} Do not repeat it: call gateway_wait with call_id="{call.id}" and round={next_round} '
        "to go on waiting for its result."
    )


def how_to_inspect(call: Call, reads: Sequence[str], may_record: bool) -> str:
    names = ", ".join(call.inspect_with or reads)
    jobs = " (look among the account's recent jobs: it may have been paid for)" if call.paid else ""
    if not names:
        return f"You have no read on {call.connection}: ask the user to inspect call {call.id}{jobs}."
    check = f"Check what really happened with {names}{jobs}"
    if not call.locks:
        return f"{check}, and redo only what is missing."
    if call.operator_only or not may_record:
        return f"Only the user may inspect call {call.id}. {check}, tell the user what you found, and wait."
    return (
        f'{check}, then call gateway_record_inspection with call_id="{call.id}", an outcome '
        "(applied, not_applied or partial) and a note."
    )


def unknown(call: Call, advice: str) -> str:
    happened = _sentences(
        f"Unknown result: call {call.id} ({call.tool}) was sent, and may have taken effect", call.detail
    )
    if found := call.inspection:
        outcome = f" ({found.outcome})" if found.outcome else ""
        return _sentences(
            happened,
            f"It has been inspected{outcome}: {found.note}",
            "Do not repeat it blindly: redo only what is missing",
        )
    lock = (
        "All changes to the project are blocked until it is inspected; reads still work"
        if call.locks
        else None
    )
    return _sentences(happened, "Do not repeat this call", lock, advice)


def unchecked_repeat(call: Call, reads: Sequence[str]) -> str:
    names = ", ".join(reads)
    return _sentences(
        f"Refused: your identical call {call.twin} may have taken effect. Nothing was sent (call {call.id})",
        f"Check what really happened with {names}, then redo only what is missing"
        if names
        else "You have no read that can tell: ask the user to look",
    )


def ended(call: Call, lifted: bool) -> str:
    """For a finished call that has no answer of the server's to give, and is not unknown."""
    subject = f"call {call.id}"
    if call.reason == "no_answer":
        return _sentences(
            f"No answer: {subject} was sent, and its answer did not come", call.detail,
            "It only reads, so nothing changed and it is safe to try again",
        )  # fmt: skip
    if call.reason == "not_sent" and call.restorable:
        next_step = "Do not try again: tell the user, who can bring the scene back in Écluse's console"
        return _sentences(f"Not sent: {subject}", call.detail, next_step)
    if call.reason == "input_required":
        return _sentences(
            f"Failed: {subject} was sent, but the server asked a question and went no further",
            call.detail,
            call.note and f"The user says: {call.note}",
            _TELL_USER,
        )
    heading = {"refused": "Refused", "cancelled": "Cancelled"}.get(call.state, "Not sent")
    text = refusal(call.reason or "", subject, call.detail, heading, lifted)
    return f"{text}\nThe user says: {call.note}" if call.note else text
