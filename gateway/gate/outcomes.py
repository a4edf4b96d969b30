"""What a server's reply means for its call."""

from collections.abc import Callable

from ..core.calls import Call, Outcome, unanswered
from ..core.connector import Connector
from ..core.message import Message
from ..protocol import wire
from ..protocol.wire import Json
from ..upstream.link import Reply

BYTES_PER_TOKEN = 4
# Models are billed by an image's pixels, not its bytes; this is about one screenshot.
TOKENS_PER_MEDIA = 1000
QUOTED_CHARACTERS = 300


def _parts(result: Json) -> list[Json]:
    content = result.get("content")
    return [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []


def _tokens(reply: Reply, result: Json) -> int:
    media = [len(data) for part in _parts(result) if isinstance(data := part.get("data"), str)]
    return (len(reply.raw) - sum(media)) // BYTES_PER_TOKEN + TOKENS_PER_MEDIA * len(media)


def _said(reply: Reply, result: Json) -> Message:
    texts = [part.get("text") for part in _parts(result)]
    texts.append(wire.member(reply.message, "error").get("message"))
    words = next((text for text in texts if isinstance(text, str)), "")
    return Message("gate.server_said", words=words[:QUOTED_CHARACTERS])


def outcome_of(call: Call, arguments: Json, reply: Reply, connector: Connector, modern: bool) -> Outcome:
    result = wire.member(reply.message, "result")
    kind = result.get("resultType", "complete")
    meaning = connector.read_reply(call.upstream_tool, reply.message, arguments)
    if kind == "input_required" and (wire.member(result, "inputRequests") or "requestState" in result):
        outcome = Outcome("pause")
    elif kind == "input_required":
        outcome = Outcome("fail", "input_required", Message("gate.empty_question"))
    elif kind != "complete" and modern:  # Before 2026-07-28, the key meant whatever a server liked.
        outcome = unanswered(call, "bad_reply", Message("gate.not_an_outcome"))
    elif meaning == "not_sent":
        outcome = Outcome("not_sent", "not_sent", _said(reply, result))
    elif meaning == "unknown":
        outcome = unanswered(call, "server_lost", _said(reply, result))
    elif meaning or "error" in reply.message or result.get("isError"):
        detail = _said(reply, result) if call.restores else None  # No agent passes its answer on.
        outcome = Outcome("fail", "tool_error", detail, not_bought=meaning == "not_bought")
    else:
        outcome = Outcome("succeed", diff=reply.diff, verified=reply.verified)
    return outcome._replace(answer=reply.raw, tokens=_tokens(reply, result))


def masked(reply: Reply, scrub: Callable[[str], str]) -> Reply:
    """A failure, less the stored keys that it quotes."""
    message = wire.edited(reply.message, scrub)
    return reply if message == reply.message else reply._replace(message=message, raw=wire.encode(message))
