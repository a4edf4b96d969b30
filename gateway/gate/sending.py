"""The only module that sends a server work: a call, an agent's other request, or the gateway's own read.

Each needs its connection's turn. Nothing here tries twice.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import anyio

from ..config.syntax_hints import dotted
from ..core.calls import BYTES_PER_TOKEN, Call, Outcome, unanswered
from ..core.classify import Classification
from ..core.message import Message
from ..core.surveys import Query
from ..errors import ExplainedError
from ..protocol import wire
from ..protocol.headers import argument_headers
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..upstream.client_features import can_answer, passed_on
from ..upstream.connection import Connection
from ..upstream.link import LOG_LEVELS, NOBODY, Declined, Link, Listener, Lost, NotSent, Reply
from ..upstream.registry import Upstreams
from .memory import TrackedCall
from .turns import Turn
from .waiters import Pending, Question

# A server that asks for one round after another is in a loop.
MOST_ROUNDS = 32
# A deadline noticed later than the first figure means that the machine slept. An answer may be waiting
# unread, or its server waking too, so it gets up to the second.
OVERSLEPT_SECONDS, WAKING_SECONDS = 1, 5
# Models are billed by an image's pixels, not its bytes; this is about one screenshot.
TOKENS_PER_MEDIA = 1000
QUOTED_CHARACTERS = 300
UNANSWERED = Message("gate.question_unanswered")


class Sender(ABC):
    """An agent's request at its server: one round, and one more for each question that it answers with."""

    mutating = False

    def __init__(self, pending: Pending, agent: str, turn: Turn) -> None:
        self.pending, self.agent, self.turn = pending, agent, turn
        self.rounds = 0

    @abstractmethod
    def check(self) -> None:
        """Just before each round's first byte. Raises `NotSent` if it may no longer leave."""

    @abstractmethod
    def time_out(self, why: Message) -> None:
        """Its server has been silent too long. Nothing is cancelled for it."""

    @abstractmethod
    async def pause(self) -> bool:
        """The server has answered with a question. False if that ends the request."""

    @abstractmethod
    async def allow_reply(self) -> bool:
        """Whether the client's reply to a question may go to the server."""

    async def converse(
        self, method: str, params: Json, silence: float, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """The last reply: a question, if that got no answer. Raises `NotSent`, `Lost` or `Declined`."""
        ends = elapsed() + self.turn.connection.config.limits.call_seconds
        while True:
            self.rounds += 1
            self.check()
            listener = _Listener(self, silence, ends)
            try:
                reply = await self.turn.link.request(method, params, listener, headers)
            finally:
                listener.close()
            question = None if listener.timed_out or self.rounds == MOST_ROUNDS else question_in(reply)
            if not question or (answer := await self._ask_client(question, ends)) is None:
                return reply
            params = {key: value for key, value in params.items() if key not in Question.REPLY_KEYS} | answer

    async def _ask_client(self, result: Json, ends: float) -> Json | None:
        """Its reply, once the turn is taken again, if that may go to the very server that asked."""
        asker, answer = self.turn.link, None
        self.turn.release()
        if not await self.pause():
            return None
        with self.pending.interruptible(), suppress(NotSent):
            question = Question(result, out_of_era=asker.version != wire.MODERN)
            reply = await self.pending.ask(question, self.turn.connection.config.limits.input_seconds)
            if reply is not None and "error" not in reply:
                await self.turn.connect()
                answer = reply
        if answer is None or self.turn.link.destination != asker.destination or elapsed() > ends:
            return None
        return answer if await self.allow_reply() else None


def question_in(reply: Reply) -> Json | None:
    result = reply.message.get("result")
    if result and result.get("resultType") == "input_required":
        return result if wire.member(result, "inputRequests") or "requestState" in result else None
    return None


class _Listener(Listener):
    """Listens during one round. It times out after `silence` seconds without progress, or at `ends`."""

    timed_out = False
    _asking = 0
    _timer: asyncio.TimerHandle | None = None

    def __init__(self, sender: Sender, silence: float, ends: float) -> None:
        self.agent = self.owner = sender.agent
        self.mutating, self.capabilities = sender.mutating, passed_on(sender.pending.capabilities)
        self._sender, self._pending, self._silence, self._ends = sender, sender.pending, silence, ends
        self._link = sender.turn.link

    def log_level(self) -> str | None:
        levels = (waiter.log_level for waiter in self._pending.waiters if waiter.log_level)
        return min(levels, key=LOG_LEVELS.__getitem__, default=None)

    def check(self) -> None:
        self._sender.check()
        self._restart_clock()

    def _restart_clock(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self.agent:
            now = elapsed()
            due = self._ends if self._asking else min(self._ends, now + self._silence)
            self._timer = asyncio.get_running_loop().call_later(max(due - now, 0), self._expire, due)

    def _expire(self, due: float, has_woken: bool = False) -> None:
        if not has_woken and elapsed() - due > OVERSLEPT_SECONDS:
            grace = min(self._silence, WAKING_SECONDS)
            self._timer = asyncio.get_running_loop().call_later(grace, self._expire, due, True)
            return
        self.close()
        self.timed_out = True
        is_too_long = due == self._ends
        self._sender.time_out(
            Message("gate.longest_time") if is_too_long else Message("gate.silent", seconds=self._silence)
        )
        self._sender.turn.connection.check_alive(self._link)

    def close(self) -> None:
        self.agent = None
        self._restart_clock()

    def notify(self, method: str, params: Json) -> None:
        if self.agent:
            if method == "notifications/progress":
                self._restart_clock()
            self._pending.tell(method, params)

    async def ask(self, method: str, params: Json) -> Json:
        if not self.agent or not can_answer(self.capabilities, method, params):
            return await super().ask(method, params)
        self._asking += 1
        self._restart_clock()
        try:
            seconds = self._sender.turn.connection.config.limits.input_seconds
            reply = await self._pending.ask(Question.from_request(method, params), seconds)
            if reply and "error" in reply:
                return reply
            result = wire.member(reply, "inputResponses").get("question")
            if isinstance(result, dict) and self.agent and await self._sender.allow_reply():
                return {"result": result}
            return {"error": {"code": wire.INTERNAL_ERROR, "message": "No reply from the user can be given."}}
        finally:
            self._asking -= 1
            self._restart_clock()


class CallSender(Sender):
    """What a read and a mutation share: the tool, and what its reply means."""

    def __init__(self, upstreams: Upstreams, tracked: TrackedCall, connection: Connection) -> None:
        super().__init__(tracked, tracked.call.agent, Turn(connection, self.mutating))
        self.tracked, self._upstreams = tracked, upstreams
        self.arguments = wire.member(tracked.params, "arguments")

    @property
    def call(self) -> Call:
        return self.tracked.call

    def next_turn(self) -> Turn:
        """While the call waited, a reload may have given its connection's name to another."""
        connection = self._upstreams.connections.get(self.call.connection, self.turn.connection)
        if connection is not self.turn.connection:
            self.turn = Turn(connection, self.mutating)
        return self.turn

    def judge_again(self) -> tuple[str, Classification]:
        """Its tool's digest and its classification, as they now stand."""
        connection = self.turn.connection
        tool = connection.catalog.tools.get(self.call.upstream_tool)
        if tool is None or not tool.listed:
            raise NotSent(Message("gate.tool_gone"))
        self.tracked.found = connection.classify(tool.upstream_name, self.arguments)
        return tool.digest, self.tracked.found

    def check(self) -> None:
        if self.call.state != "running":
            raise NotSent(Message("gate.ended_before_leaving"))

    def unsent_outcome(self, error: NotSent | Declined) -> Outcome:
        detail = error.message.edited(self.turn.connection.host.scrub)
        if isinstance(error, Declined):
            return Outcome("refuse", error.reason, detail)
        return Outcome("not_sent", "not_sent", detail)

    async def send(self, params: Json) -> Outcome:
        """For a call that is marked running."""
        connection, name = self.turn.connection, self.call.upstream_tool
        arguments, tool, headers = wire.member(params, "arguments"), connection.catalog.tools.get(name), None
        if tool and tool.wants_headers and self.turn.link.version == wire.MODERN:
            headers = argument_headers(tool.definition.get("inputSchema"), arguments)
        try:
            silence = (self.tracked.found or connection.classify(name, arguments)).timeout_seconds
            reply = await self.converse("tools/call", {**params, "name": name}, silence, headers)
            outcome = self._understand(reply, arguments)
        except NotSent as error:
            outcome = self.unsent_outcome(error)
        except Lost as error:
            outcome = unanswered(self.call, error.cause, error.message.edited(connection.host.scrub))
        except Declined as error:
            outcome = Outcome("decline", error.reason, error.message)
        if outcome.event == "not_sent" and self.rounds > 1:  # An earlier round did reach the server.
            return outcome._replace(event="fail", reason="input_required")
        return outcome

    def _understand(self, reply: Reply, arguments: Json) -> Outcome:
        if question_in(reply):
            return Outcome("fail", "input_required", UNANSWERED)
        call, connection = self.call, self.turn.connection
        outcome = _outcome_of(call, arguments, reply, connection, self.turn.link)
        if outcome.event != "succeed":  # A failure may quote a stored key.
            if (masked := wire.edited(reply.message, connection.host.scrub)) != reply.message:
                reply = reply._replace(message=masked, raw=wire.encode(masked))
                outcome = _outcome_of(call, arguments, reply, connection, self.turn.link)
        elif not call.mutating and connection.settings.trust_annotations:
            connection.policy.connector.observe(call.upstream_tool, arguments, reply.message["result"])
        _note_presence(connection, call.upstream_tool, arguments, reply, outcome.event != "succeed")
        self.tracked.reply = reply
        return outcome


def _outcome_of(call: Call, arguments: Json, reply: Reply, connection: Connection, link: Link) -> Outcome:
    result = wire.member(reply.message, "result")
    content, kind = result.get("content"), result.get("resultType", "complete")
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    media = [len(data) for part in parts if isinstance(data := part.get("data"), str)]
    tokens = (len(reply.raw) - sum(media)) // BYTES_PER_TOKEN + TOKENS_PER_MEDIA * len(media)
    meaning = connection.policy.connector.read_reply(call.upstream_tool, reply.message, arguments)
    if kind == "input_required":
        outcome = Outcome("fail", "input_required", Message("gate.empty_question"))
    elif kind != "complete" and link.version == wire.MODERN:  # Before, it meant whatever a server liked.
        outcome = unanswered(call, "bad_reply", Message("gate.not_an_outcome"))
    elif meaning == "not_sent":
        outcome = Outcome("not_sent", "not_sent", _said(reply, parts))
    elif meaning == "unknown":
        outcome = unanswered(call, "server_lost", _said(reply, parts))
    elif meaning or "error" in reply.message or result.get("isError"):
        detail = _said(reply, parts) if call.restores else None  # No agent passes its answer on.
        outcome = Outcome("fail", "tool_error", detail, not_bought=meaning == "not_bought")
    else:
        return Outcome("succeed", None, None, reply.raw, tokens, reply.diff, reply.verified)
    return outcome._replace(answer=reply.raw, tokens=tokens)


def _said(reply: Reply, parts: list[Json]) -> Message:
    texts = [*(part.get("text") for part in parts), wire.member(reply.message, "error").get("message")]
    words = next((text for text in texts if isinstance(text, str)), "")
    return Message("gate.server_said", words=words[:QUOTED_CHARACTERS])


def _note_presence(
    connection: Connection, tool: str, arguments: Mapping[str, Any], reply: Reply, failed: bool
) -> None:
    """What a reply tells of the editor behind its server."""
    editor = connection.editor
    if failed and connection.policy.connector.says_closed(tool, reply.message, arguments):
        editor.found(is_closed=True)
    elif failed:
        editor.doubt()
    elif editor.is_closed:
        editor.found(is_closed=False)
        editor.doubt()  # Some tools do without the editor.


async def send_restore(turn: Turn, tracked: TrackedCall, query: Query) -> Json:
    """A step of a restore that is marked running, and its result. Raises `NotSent` or `Lost`."""
    if tracked.call.state != "running" or not tracked.call.restores:
        raise NotSent(Message("gate.ended_before_leaving"))
    await turn.until_quiet()
    return await _ask(turn.connection, turn.link, query, _Restoring())


class _Restoring(Listener):
    mutating = True


# The gateway's own reads


class NotARead(ExplainedError):
    """The gateway was told to look with a tool that is not classified as a read."""

    def __init__(self, connection: Connection, tool: str) -> None:
        table = dotted(("connections", connection.name, "tools", tool))
        super().__init__(Message("gate.not_a_read", tool=tool, table=table))


async def look(turn: Turn, query: Query) -> Json:
    """The result of a read, which is not recorded. Raises `NotARead`, `NotSent` or `Lost`."""
    connection = turn.connection
    if objection := _objection(connection, query):
        raise objection
    if connection.policy.connector.overlap:
        return await _ask(connection, turn.link, query)
    # This server is at work until it answers, so the request outlives a caller that gives up on it.
    await turn.until_quiet()
    request = asyncio.ensure_future(_ask(connection, turn.link, query))
    turn.keep_for(request)
    return await asyncio.shield(request)


async def _ask(connection: Connection, link: Link, query: Query, listener: Listener = NOBODY) -> Json:
    seconds = connection.classify(query.tool, dict(query.arguments)).timeout_seconds
    with anyio.move_on_after(seconds):
        reply = await link.request("tools/call", {"name": query.tool, "arguments": query.arguments}, listener)
        meaning = connection.policy.connector.read_reply(query.tool, reply.message, query.arguments)
        failed = bool(meaning or "error" in reply.message or reply.message["result"].get("isError"))
        _note_presence(connection, query.tool, query.arguments, reply, failed)
        if meaning == "unknown" and listener.mutating:
            raise Lost(Message("gate.editor_unreachable"), "server_lost")
        if meaning in ("not_sent", "unknown"):
            raise NotSent(Message("gate.editor_unreachable"))
        return wire.member(reply.message, "result")
    raise Lost(Message("gate.silent", seconds=seconds), "timeout")


def _objection(connection: Connection, query: Query) -> NotARead | None:
    """Only a built-in connector has scripts, and they change nothing."""
    if query.is_script:
        return None
    found = connection.classify(query.tool, dict(query.arguments))
    return None if found.effect == "read" else NotARead(connection, found.operation or query.tool)


def unusable_looks(connection: Connection) -> list[Message]:
    """Why some of its rule files' surveys, balances or probes never run, with the line to add."""
    connector, tools = connection.policy.connector, connection.catalog.tools
    objections = (_objection(connection, query) for query in connector.looks(tools))
    reasons = [objection.message for objection in objections if objection]
    for tool in connector.own_looks:
        if tools and tool not in tools:
            nearest = get_close_matches(tool, tools, 1, 0)[0]
            reasons.append(Message("looks.no_such_tool", tool=tool, nearest=nearest))
    return list(dict.fromkeys(reasons))
