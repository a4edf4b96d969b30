"""Keeps an agent's request open while its work goes on: progress, log lines, and the server's questions."""

import math
import os
from collections.abc import Callable
from functools import partial

from ..gate import Pending, Question
from ..protocol import wire
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..upstream.client_features import can_answer
from .eras import legacy_request
from .exchange import Exchange

# The first sign of life comes after the first figure, and the next ones after the second.
FIRST_BEAT_SECONDS, BEAT_SECONDS = 0.5, 3
# The gateway's own progress must rise too, yet stay under whatever the server will report next.
BEAT_STEP = 1e-6
RETRY_SECONDS = 0.25
CANNOT_ASK = {"code": wire.INTERNAL_ERROR, "message": "This client cannot answer the question."}


class _Progress:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._token = exchange.meta.get("progressToken")
        self._value = -math.inf
        self._reported: Json = {}

    async def relay(self, params: Json) -> None:
        if isinstance(params.get("progress"), int | float):
            self._reported = params
            await self._tell(params)
        else:
            await self._exchange.keep_alive()

    async def beat(self, message: str) -> None:
        await self._tell({"progress": 0, "message": message} | self._reported)

    async def _tell(self, params: Json) -> None:
        if self._token is None:
            await self._exchange.keep_alive()
            return
        self._value = max(params["progress"], self._value + BEAT_STEP)
        params = {**params, "progressToken": self._token, "progress": self._value}
        await self._exchange.tell(wire.notification("notifications/progress", params))


async def wait(
    exchange: Exchange, pending: Pending, seconds: float, over: Callable[[], bool], doing: Callable[[], str]
) -> Question | None:
    """Wait until `over`, the client leaves, or `seconds` pass (0: no limit).

    A question is put to a legacy client meanwhile. For a 2026-07-28 client it is returned at once.
    """
    waiter, progress = exchange.waiter, _Progress(exchange)
    ends = waiter.since + seconds if seconds else math.inf
    next_beat = elapsed() + FIRST_BEAT_SECONDS
    asked: dict[Question, list[str]] = {}
    while not waiter.gone:
        if waiter.notifications:
            method, params = waiter.notifications.popleft()
            if method == "notifications/progress":
                await progress.relay(params)
                next_beat = elapsed() + BEAT_SECONDS
            else:
                await exchange.tell(wire.notification(method, params))
        elif asked and (ended := next((each for each in asked if each.reply.done()), None)):
            for id in asked.pop(ended):
                if id not in ended.answered_ids:  # Takes its dialog off the user's screen.
                    await exchange.tell(wire.notification("notifications/cancelled", {"requestId": id}))
        elif over():
            break
        elif (question := pending.question) and exchange.session.id not in question.shown_in:
            if exchange.modern:
                return question
            question.shown_in.add(exchange.session.id)
            asked[question] = await _put(exchange, question)
        elif (now := elapsed()) >= ends:
            break
        elif now >= next_beat:
            await progress.beat(doing())
            next_beat = now + BEAT_SECONDS
        else:
            await waiter.wakeup.wait(min(ends, next_beat) - now)
    if waiter.gone:  # The client may never have seen them.
        for question in asked:
            question.shown_in.discard(exchange.session.id)
    return None


async def _put(exchange: Exchange, question: Question) -> list[str]:
    """Ask a legacy client each request of a question. Its responses come by POST, even after a ticket."""
    requests, session = wire.member(question.result, "inputRequests"), exchange.session
    responses: Json = {}
    reply: Json = {key: value for key, value in question.result.items() if key == "requestState"}

    def take(key: str, response: Json) -> None:
        question.answered_ids.add(response.get("id"))
        if not isinstance(response.get("result"), dict):
            question.answer({"error": wire.member(response, "error") or CANNOT_ASK})
            return
        responses[key] = response["result"]
        if len(responses) == len(requests):
            question.answer(reply | {"inputResponses": responses})

    if question.out_of_era:
        question.answer({"error": CANNOT_ASK})
        return []
    if not requests:
        await exchange.waiter.wakeup.wait(RETRY_SECONDS)  # The server only asks to be called again.
        question.answer(reply)
    to_put = {}
    for key in requests:
        request = wire.member(requests, key)
        method, params = request.get("method"), wire.member(request, "params")
        if exchange.may_stream and can_answer(session.capabilities, method, params):
            to_put[f"ecluse-{os.urandom(8).hex()}"] = key
        elif method == "roots/list":
            take(key, {"result": {"roots": []}})
        else:
            question.answer({"error": CANNOT_ASK})
            return []
    for id, key in to_put.items():
        session.asked[id] = partial(take, key)
        question.reply.add_done_callback(partial(lambda id, _: session.asked.pop(id, None), id))
        await exchange.tell(legacy_request(requests[key]) | {"id": id})
    return list(to_put)
