"""`/mcp`, in both protocol eras, over streamable HTTP or a bridge's lines."""

import logging
from functools import partial
from urllib.parse import parse_qs

from ..core.rules import MODES, strictest
from ..gate import TrackedCall
from ..project import Project
from ..protocol import web, wire
from ..protocol.headers import NAMED_BY, decode_value
from ..protocol.web import HttpError, Receive, Scope, Send
from ..protocol.wire import Json, RpcError
from ..system.clock import elapsed
from ..upstream.link import LOG_LEVELS
from .exchange import Exchange, HttpExchange
from .lines import LineExchange, Lines
from .methods import Methods
from .notices import Notices
from .relays import Relays
from .sessions import Session, Sessions

log = logging.getLogger(__name__)

MODERN_STATUS = {wire.HEADER_MISMATCH: 400, wire.MISSING_CAPABILITY: 400, wire.METHOD_NOT_FOUND: 404}
# A cancel this soon after its request ended was on its way. A later one means nothing: some clients cancel
# every request of a turn, long answered, when the user interrupts it.
CROSSING_SECONDS = 5
WRONG_TOKEN = "The agent's token is missing or wrong: see `ecluse token agent NAME`."
# These can wait for a turn, a human or for ever, so a client that leaves hangs up on them.
LASTING = ("tools/call", "prompts/get", "resources/read", "completion/complete", "subscriptions/listen")


class McpEndpoint:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._sessions = Sessions()
        self.notices = Notices(project, self._sessions)
        self.relays = Relays(project)
        self._methods = Methods(project, self.notices, self.relays)
        self._bridges: set[Lines] = set()

    def close(self) -> None:
        self.notices.close()
        for lines in self._bridges:
            lines.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send, headers: dict[str, str]) -> None:
        credential = web.bearer_hash(headers)
        if (agent := self._project.agent_tokens.get(credential)) is None:
            raise HttpError(401, WRONG_TOKEN)
        mode = _asked_mode(scope["query_string"]) if scope["query_string"] else "agent"
        if scope["path"] == wire.LINES_PATH:
            await self._carry_lines(send, credential, agent, mode)
        elif scope["method"] == "POST":
            await self._post(receive, send, headers, agent, mode)
        elif scope["method"] not in ("GET", "DELETE") or "mcp-session-id" not in headers:
            await web.respond(send, 405, extra=[(b"allow", b"POST")])
        elif scope["method"] == "GET":
            exchange = HttpExchange(agent, mode, self._session(agent, headers))
            exchange.attach(send, headers)
            await self.notices.stream(exchange)
        else:
            self._sessions.end(agent, self._session(agent, headers).id or "")
            await web.respond(send, 200)

    # Streamable HTTP

    def _session(self, agent: str, headers: dict[str, str]) -> Session:
        if not (id := headers.get("mcp-session-id")):
            return Session(None)
        if session := self._sessions.find(agent, id):
            return session
        raise HttpError(404, "This session has ended: send `initialize` again.")

    async def _post(
        self, receive: Receive, send: Send, headers: dict[str, str], agent: str, mode: str
    ) -> None:
        limits = self._project.config.limits
        if not headers.get("content-type", "").lower().startswith("application/json"):
            raise HttpError(415, "The Content-Type must be application/json.")
        try:
            message = self._parse(
                await web.read_body(receive, headers, limits.request_bytes, limits.request_seconds)
            )
        except RpcError as error:
            raise HttpError(400, f"The request cannot be read: {error}.", error.code) from error
        method, params = message.get("method"), message.get("params") or {}
        version, has_envelope = (
            headers.get("mcp-protocol-version"),
            wire.VERSION_KEY in wire.member(params, "_meta"),
        )
        modern = version not in wire.LEGACY if version else has_envelope
        if is_greeting := method == "initialize" and "id" in message and not has_envelope:
            modern, session = False, self._sessions.create(agent, mode)
        else:
            session = Session(None) if modern else self._session(agent, headers)
        if method is None or "id" not in message:
            await self._take(message, session)
            await web.respond(send, 202)
            return
        exchange = HttpExchange(agent, strictest(mode, session.mode), session, message["id"], params, modern)
        exchange.attach(send, headers)
        if is_greeting and session.id:
            exchange.extra_headers.append((b"mcp-session-id", session.id.encode()))
        await self._serve(method, exchange)

    # A bridge

    async def _carry_lines(self, send: Send, credential: str, agent: str, mode: str) -> None:
        """It is one session. 2026-07-28 has none, but its cancels must find their request."""
        lines = Lines(web.transport_of(send), self._project.config.limits.request_bytes)
        session, lasting = self._sessions.create(agent, mode), set[Exchange]()

        def hang_up() -> None:
            for exchange in lasting:
                exchange.waiter.leave()

        lines.on_line, lines.on_end = partial(self._take_line, lines, credential, session, lasting), hang_up
        self._bridges.add(lines)
        await lines.closed.wait()
        self._bridges.discard(lines)
        hang_up()
        self._sessions.end(agent, session.id or "")

    async def _take_line(
        self,
        lines: Lines,
        credential: str,
        session: Session,
        lasting: set[Exchange],
        number: int,
        line: bytes,
    ) -> None:
        try:
            if (agent := self._project.agent_tokens.get(credential)) is None:  # A reload has removed it.
                raise RpcError(wire.INVALID_REQUEST, "this agent is no longer in the project")
            message = self._parse(line)
        except RpcError as error:
            await lines.write(
                number, wire.unreadable(line[:256] + b" " + line[-256:], error.code, str(error))
            )
            return
        method, params = message.get("method"), message.get("params") or {}
        if method is None or "id" not in message:
            await self._take(message, session)
            await lines.write(number, None)
            return
        modern = wire.VERSION_KEY in wire.member(params, "_meta")
        exchange = LineExchange(agent, session.mode, session, message["id"], params, modern)
        exchange.lines, exchange.number = lines, number
        if method in LASTING:
            lasting.add(exchange)
        await self._serve(method, exchange)
        lasting.discard(exchange)
        if method == "initialize" and session.version and not lines.closed.is_set():
            stream = LineExchange(agent, session.mode, session)
            stream.lines = lines
            self._project.tasks.spawn(self.notices.stream, stream)

    # Both

    def _parse(self, body: bytes) -> Json:
        limits = self._project.config.limits
        try:
            message = wire.parse(body, limits.json_depth, limits.json_values)
        except wire.BadJson as error:
            raise RpcError(wire.PARSE_ERROR, str(error)) from error
        if not isinstance(message, dict) or message.get("jsonrpc") != wire.JSONRPC:
            raise RpcError(wire.INVALID_REQUEST, "it is not one JSON-RPC 2.0 message; batches are not taken")
        if "method" in message and not (
            isinstance(message["method"], str)
            and isinstance(message.get("params") or {}, dict)
            and type(message.get("id", 0)) in (int, str)
        ):
            raise RpcError(
                wire.INVALID_REQUEST, "it needs a `method`, an object of `params`, and a plain `id`"
            )
        return message

    async def _serve(self, method: str, exchange: Exchange) -> None:
        if exchange.modern and (mistake := _envelope_error(method, exchange)):
            await exchange.reply({"error": mistake.error}, 400)
            return
        waiters, id = exchange.session.waiters, "" if exchange.id is None else exchange.id
        waiters[id] = exchange.waiter  # For a cancel.
        try:
            handler = (self._methods.modern if exchange.modern else self._methods.legacy).get(method)
            if handler is None:
                raise RpcError(wire.METHOD_NOT_FOUND, "Method not found")
            if exchange.waiter.capabilities:
                await self._methods.introduce(exchange, exchange.waiter.capabilities)
            if (result := await handler(exchange)) is not None:
                await exchange.answer(result)
        except RpcError as error:
            await exchange.reply(
                {"error": error.error}, MODERN_STATUS.get(error.code, 200) if exchange.modern else 200
            )
        except Exception:
            log.exception("%s failed", method)
            if not exchange.ended:
                text = "The gateway met a fault. See gateway_status before you repeat a change."
                await exchange.reply({"error": {"code": wire.INTERNAL_ERROR, "message": text}})
        finally:
            if waiters.get(id) is exchange.waiter:
                del waiters[id]

    async def _take(self, message: Json, session: Session) -> None:
        """A notification, or a response to a request of the gateway's."""
        if "method" not in message:
            if isinstance(id := message.get("id"), str) and (taker := session.asked.pop(id, None)):
                taker(message)
        elif message["method"] == "notifications/cancelled":
            await self._cancel(wire.member(message, "params"), session)

    async def _cancel(self, params: Json, session: Session) -> None:
        id, gate = params.get("requestId"), self._project.gate
        if not isinstance(id, int | str):
            return
        if waiter := session.waiters.get(id):
            waiter.cancelled = True
            waiter.leave()
            if isinstance(waiter.pending, TrackedCall):
                await gate.cancel(waiter.pending.call.id)
        elif ending := session.endings.pop(id, None):
            crossed = elapsed() - ending.at < CROSSING_SECONDS
            if crossed and not ending.answered:
                await gate.cancel(ending.call.id)
            elif ending.answered and (crossed or params.get("reason") == wire.UNDELIVERED):
                gate.undeliver(ending.call)


def _asked_mode(query: bytes) -> str:
    mode = "agent"
    for given in parse_qs(query.decode("latin-1")).get("mode", []):
        if given.strip().lower() not in MODES:
            raise HttpError(400, f"`mode` is one of {', '.join(MODES)}.")
        mode = strictest(mode, given.strip().lower())
    return mode


def _envelope_error(method: str, exchange: Exchange) -> RpcError | None:
    """A 2026-07-28 request names its version and capabilities, and its headers agree with its body."""
    meta, headers = exchange.meta, exchange.headers
    if wire.VERSION_KEY not in meta or not isinstance(meta.get(wire.CAPABILITIES_KEY), dict):
        return RpcError(
            wire.INVALID_PARAMS, f"params._meta needs {wire.VERSION_KEY} and {wire.CAPABILITIES_KEY}."
        )
    if (level := exchange.waiter.log_level) is not None and str(level) not in LOG_LEVELS:
        return RpcError(wire.INVALID_PARAMS, f"{wire.LOG_LEVEL_KEY} is one of {', '.join(LOG_LEVELS)}.")
    expected = {"mcp-protocol-version": meta[wire.VERSION_KEY], "mcp-method": method}
    if (name := exchange.params.get(NAMED_BY.get(method, ""))) is not None and method in NAMED_BY:
        expected["mcp-name"] = name
    for header, value in expected.items():
        if headers is not None and (header not in headers or decode_value(headers[header]) != value):
            return RpcError(wire.HEADER_MISMATCH, f"The {header} header does not match the request's body.")
    if meta[wire.VERSION_KEY] != wire.MODERN:
        data = {"supported": [wire.MODERN], "requested": meta[wire.VERSION_KEY]}
        return RpcError(wire.UNSUPPORTED_VERSION, "Unsupported protocol version", data)
    return None
