"""JSON-RPC over a websocket: its requests, its replies, and what an error becomes."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import anyio
from pydantic import ValidationError

from ..config.errors import BadSetting, ChangedUnseen
from ..config.model import Limits
from ..core.message import Message
from ..core.tables import Table
from ..errors import Conflict, EcluseError, NotFound
from ..journal.engine import JournalError
from ..protocol import wire
from ..protocol.web import FRAGMENT, Receive, Send
from ..protocol.wire import Json, RpcError
from . import views
from .coded import refusal
from .replies import fragments

log = logging.getLogger(__name__)
P = TypeVar("P", bound=Table)

NOT_FOUND, CONFLICT, UNAVAILABLE = -32002, -32003, -32004
POLICY_VIOLATION, TRY_AGAIN = 1008, 1013


class Closed(Exception):
    pass


class Request(NamedTuple):
    id: Any = None
    method: str = ""
    params: Any = None
    fault: RpcError | None = None


class Socket:
    def __init__(self, limits: Callable[[], Limits], receive: Receive, send: Send) -> None:
        self._limits, self._receive, self._send = limits, receive, send
        self._writing = anyio.Lock(fast_acquire=True)

    async def next_request(self) -> Request:
        message = await self._receive()
        if message["type"] == "websocket.disconnect":
            raise Closed
        limits = self._limits()
        data = message.get("bytes") or (message.get("text") or "").encode()
        try:
            request = wire.parse(data, limits.json_depth, limits.json_values)
        except wire.BadJson as error:
            return Request(
                fault=refusal(wire.PARSE_ERROR, Message("operator.unreadable", cause=error.message))
            )
        id = request.get("id") if isinstance(request, dict) else None
        if not isinstance(request, dict) or not isinstance(request.get("method"), str):
            return Request(id, fault=refusal(wire.INVALID_REQUEST, Message("operator.one_request")))
        return Request(id, request["method"], request.get("params") or {})

    async def write(self, text: str) -> None:
        async with self._writing:
            await self._tell({"type": "websocket.send", "text": text})

    async def reply(self, request: Request, **body: Any) -> None:
        """A long one leaves as fast as its operator reads it, and calls go on between its fragments."""
        async with self._writing:
            for index, (text, more) in enumerate(fragments(wire.response(request.id, body))):
                await self._tell({"type": FRAGMENT, "text": text, "first": index == 0, "more": more})
                if more:
                    await anyio.lowlevel.checkpoint()

    async def close(self, code: int) -> None:
        with suppress(Closed), anyio.move_on_after(1):
            await self._tell({"type": "websocket.close", "code": code})

    async def _tell(self, message: Json) -> None:
        try:
            await self._send(message)
        except (OSError, RuntimeError) as error:
            raise Closed from error


def validated(model: type[P], given: Any) -> P:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "params"
        message = Message("operator.bad_parameter", name=where, complaint=first["msg"])
        raise refusal(wire.INVALID_PARAMS, message, reason="invalid_params") from error


def no_method(request: Request) -> RpcError:
    message = Message("operator.no_method", method=request.method[:100])
    return request.fault or refusal(wire.METHOD_NOT_FOUND, message)


def explain(error: Exception, scrub: Callable[[str], str] = str) -> RpcError:
    def refused(code: int, message: Message, reason: str, **more: Any) -> RpcError:
        return refusal(code, message.edited(scrub), reason=reason, **more)

    if isinstance(error, RpcError):
        return error
    if not isinstance(error, EcluseError):
        log.error("An operator's request failed", exc_info=error)
        return refused(wire.INTERNAL_ERROR, Message("gate.fault", error=str(error)), "gateway_error")
    if isinstance(error, NotFound):
        return refused(NOT_FOUND, error.message, "not_found")
    if isinstance(error, Conflict):
        return refused(CONFLICT, error.message, "conflict", call=error.call and views.call_view(error.call))
    if isinstance(error, ChangedUnseen):
        return refused(CONFLICT, error.message, "config_changed")
    if isinstance(error, BadSetting):
        return refused(wire.INVALID_PARAMS, error.message, "invalid_setting")
    reason = "journal_unavailable" if isinstance(error, JournalError) else "config"
    return refused(UNAVAILABLE, error.message, reason)
