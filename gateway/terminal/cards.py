"""A call in full."""

import re
from collections.abc import Iterator

from ..core.matching import value_at
from ..core.message import Message
from ..core.prices import Price
from ..operators.shapes import Call, is_done_after_all
from ..text.catalog import knows
from ..text.words import Words, message_in, operator_name, visible
from .evidence import findings
from .lines import WARNING, Line, answer_texts, clock, diff_lines, fields, quoted, short
from .rows import SENT_AND_ENDED, action_name, job_lines, named, reason_of, state_name, style_of

QUOTED_LINES = 3  # for each mark; the whole script follows
QUOTE_LENGTH = 200
LONG_CARD = 20  # lines, past which its head may be off the screen


def _marks(call: Call, words: Words) -> Iterator[Line]:
    """What the call seems to do, with the lines of its script that say so."""
    script = value_at(call["arguments"], call.get("script_argument") or "")
    source = re.split(r"\r\n?|\n", script) if isinstance(script, str) else []
    for mark in call.get("marks", []):
        name = _mark_name(call, mark, words)
        numbers = call.get("marked_lines", {}).get(mark, [])
        at_lines = Message("terminal.at_lines", count=len(numbers), lines=tuple(numbers))
        where = words(at_lines) if numbers else ""
        yield Line(f"!! {name} {where}".rstrip(), WARNING)
        for number in numbers[:QUOTED_LINES]:
            for text in source[number - 1 : number]:
                yield Line(f"{number:>3}  {visible(short(text.strip(), QUOTE_LENGTH))}", quoted=True)


def _mark_name(call: Call, mark: str, words: Words) -> str:
    if mark == "deletes":
        kinds = tuple(Message(f"console.deleted_{kind}") for kind in call.get("deletes") or ["something"])
        return words(Message("terminal.does_deletes", kinds=kinds))
    return named(f"terminal.does_{mark}", mark, words)


def _is_for_good(call: Call) -> bool:
    can_have_effect = call["effect"] != "read" and call["state"] not in ("refused", "cancelled")
    return can_have_effect and call.get("restorable") is False


def _head(call: Call, words: Words) -> Iterator[Line]:
    yield from _marks(call, words)
    if _is_for_good(call):
        why = words(message_in(call, "no_way_back"))
        yield Line(f"!! {words(Message('terminal.no_way_back'))}. {why}".rstrip(), WARNING)
    if claim := call.get("claim"):
        yield Line(words(Message("terminal.claim")), "bold")
        yield Line(visible(claim), quoted=True)


def _reminder(call: Call, words: Words) -> Iterator[Line]:
    names = [_mark_name(call, mark, words) for mark in call.get("marks", [])]
    if _is_for_good(call):
        names.append(words(Message("terminal.no_way_back")))
    if names:
        yield Line("!! " + words.spell(" · ").join(names), WARNING)


def _warnings(call: Call, words: Words) -> Iterator[Line]:
    hold = call.get("hold") if call["state"] == "awaiting_approval" else None
    warnings = {
        "terminal.mark_paid": call.get("paid"),
        "terminal.mark_resends": call.get("resends"),
        "terminal.mark_twin": call.get("twin") and call.get("hold") != "duplicate",
        f"terminal.hold_{hold}": hold,
        "terminal.mark_payload_missing": call.get("payload_missing") or call.get("arguments_omitted"),
        "terminal.mark_done_after_all": is_done_after_all(call),
    }
    for code, applies in warnings.items():
        if applies and knows(code):
            yield Line(words(Message(code, twin=call.get("twin") or "")), WARNING)


def _price(call: Call, words: Words) -> Iterator[Line]:
    if not call.get("paid") or call["state"] != "awaiting_approval":
        return
    price = call.get("price")
    said = [Message("jobs.price", price=Price(**price).said()) if price else Message("jobs.price_unknown")]
    for field, count in (("balance", call.get("balance")), ("spent_today", call.get("spent_today"))):
        if count is not None:
            said.append(Message(f"jobs.{field}", credits=Message("evidence.credits", count=count)))
    yield Line(words.spell(" · ").join(map(words, said)), "bold")


def _outcome(call: Call, words: Words) -> Iterator[Line]:
    if call.get("detail"):  # It may quote a server.
        yield Line(words(Message("terminal.detail")), "bold")
        yield Line(words(message_in(call, "detail")), quoted=True)
    late = call.get("late_answer") or {}
    late_title = "terminal.late_error" if call.get("late_error") else "terminal.late_answer"
    answers = {
        "terminal.result": call.get("result"),
        "terminal.error": call.get("error"),
        late_title: late.get("result") or late.get("error"),
    }
    for code, answer in answers.items():
        if answer:
            yield Line(words(Message(code)), "bold")
            yield from (Line(text, quoted=True) for text in answer_texts(answer))
    latest = call.get("inspection")
    for inspection in filter(None, [latest and latest.get("earlier"), latest]):
        outcome = f"terminal.outcome_{inspection.get('outcome')}"
        found = f" ({words(Message(outcome))})" if knows(outcome) else ""
        heading = Message("terminal.inspection_by", by=operator_name(inspection["by"]))
        yield Line(words(heading) + found, "bold")
        yield from quoted(inspection["note"])


def decision_of(call: Call) -> Message:
    return Message(f"terminal.decision_{call['decision']}", by=operator_name(call["decided_by"]))


def _foot(call: Call, words: Words) -> Iterator[Line]:
    state = call["state"]
    if state == "unknown" and call["open"]:
        yield Line(words(Message("terminal.unknown_locked")))
        if call.get("operator_only"):
            yield Line(words(Message("terminal.operator_only")))
        elif reads := call.get("inspect_with"):
            yield Line(words(Message("terminal.inspect_with", tools=tuple(reads))))
    elif call.get("decision") and state != "awaiting_approval":
        yield Line(words(decision_of(call)))
        if note := call.get("note"):
            yield from quoted(note)
    if call.get("may_add_project"):
        yield Line(words(Message("terminal.may_add_project")))
    if call.get("restorable") and state == "awaiting_approval":
        yield Line(words(Message("terminal.way_back_promised")))
    elif call.get("restorable") and state in SENT_AND_ENDED:
        yield Line(words(Message("terminal.way_back", id=call["id"])))


def card(call: Call, words: Words) -> list[Line]:
    """Everything about a call, as `calls.get` gives it."""
    state = state_name(call, words) + reason_of(call, words)
    title = f"{words.spell('──')} {state} {words.spell('·')} {visible(action_name(call))}"
    origin = Message(
        "terminal.card_origin",
        agent=short(call["agent"]),
        connection=call["connection"] or "-",
        time=clock(call["created_at"]),
        id=call["id"],
    )
    lines = [Line(title, style_of(call) or "bold"), Line(words(origin))]
    if name := call.get("open_project"):
        lines.append(Line(words(Message("terminal.card_open_project", name=name))))
    lines += _head(call, words)
    if call.get("why"):
        lines.append(Line(words(Message("terminal.card_why", why=message_in(call, "why"))), "dim"))
    lines.append(Line(words(Message("terminal.arguments")), "bold"))
    arguments = [Line(text, quoted=True) for text in fields(call["arguments"])]
    lines += arguments or [Line(words(Message("terminal.no_arguments")))]
    if preview := call.get("preview"):
        heading = "terminal.change" if call["state"] == "succeeded" else "terminal.proposed_change"
        lines.append(Line(words(Message(heading)), "bold"))
        lines += diff_lines(preview, words)
    lines += _outcome(call, words)
    # The rest comes last, so that a long card cannot push it off the screen.
    lines += findings(call, words)
    if len(lines) > LONG_CARD and call["state"] == "awaiting_approval":
        lines += _reminder(call, words)
    lines += (line for job in call.get("jobs", ()) for line in job_lines(job, words))
    return [*lines, *_price(call, words), *_warnings(call, words), *_foot(call, words)]
