"""Keeps an agent's request open while its work goes on: progress, log lines, and the server's questions."""

import math
import os
from collections.abc import Callable
from functools import partial

from .. import wire
from ..clock import elapsed
from ..gate.live import Pending, Question
from ..wire import Json
from .exchange import Exchange

# The first sign of life comes after the first figure, and the next ones after the second.
FIRST_BEAT_SECONDS, BEAT_SECONDS = 0.5, 3
# The gateway's own progress must rise too, yet stay under whatever the server will report next.
BEAT_STEP = 1e-6


class _Progress:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._token = exchange.meta.get("progressToken")
        self._last: Json = {}

    async def relay(self, params: Json) -> None:
        value, before = params.get("progress"), self._last.get("progress", -math.inf)
        if self._token is None or not isinstance(value, int | float):
            await self._exchange.keep_alive()
            return
        self._last = {**params, "progressToken": self._token, "progress": max(value, before + BEAT_STEP)}
        await self._exchange.tell(wire.notification("notifications/progress", self._last))

    async def beat(self, message: str) -> None:
        await self.relay({"progress": 0, "message": message} | self._last)


async def wait(
    exchange: Exchange, pending: Pending, seconds: float, over: Callable[[], bool], doing: Callable[[], str]
) -> Question | None:
    """Wait until `over`, the client leaves, or `seconds` pass (0: no limit).

    A question is put to a legacy client meanwhile. For a 2026-07-28 client it is returned at once.
    """
    waiter, progress = exchange.waiter, _Progress(exchange)
    ends = waiter.since + seconds if seconds else math.inf
    next_beat = elapsed() + FIRST_BEAT_SECONDS
    asked: Question | None = None
    while not waiter.gone:
        if waiter.notes:
            method, params = waiter.notes.popleft()
            if method == "notifications/progress":
                await progress.relay(params)
                next_beat = elapsed() + BEAT_SECONDS
            else:
                await exchange.tell(wire.notification(method, params))
        elif over():
            break
        elif (question := pending.question) and question is not asked:
            if exchange.modern:
                return question
            asked = question
            await _put(exchange, question)
        elif (now := elapsed()) >= ends:
            break
        elif now >= next_beat:
            await progress.beat(doing())
            next_beat = now + BEAT_SECONDS
        else:
            await waiter.bell.sleep(min(ends, next_beat) - now)
    return None


async def _put(exchange: Exchange, question: Question) -> None:
    """Ask a legacy client each request of a question. Its responses come by POST, even after a ticket."""
    requests, session = wire.member(question.result, "inputRequests"), exchange.session
    responses: Json = {}
    reply: Json = {key: value for key, value in question.result.items() if key == "requestState"}

    def take(key: str, response: Json) -> None:
        if "result" not in response:
            question.answer({"error": response.get("error")})
            return
        responses[key] = response["result"]
        if len(responses) == len(requests):
            question.answer(reply | {"inputResponses": responses})

    if not requests:
        question.answer(reply)
    elif not exchange.may_stream or session.id is None:
        question.answer({"error": {"code": wire.INTERNAL_ERROR, "message": "This client cannot be asked."}})
    else:
        for key in requests:
            id = f"ecluse-{os.urandom(8).hex()}"
            session.asked[id] = partial(take, key)
            question.reply.add_done_callback(partial(lambda id, _: session.asked.pop(id, None), id))
            request = wire.member(requests, key)
            await exchange.tell(
                wire.notification(request.get("method", ""), wire.member(request, "params")) | {"id": id}
            )
