"""`tools/call`: hands a request to the gate, waits, and gives the agent the outcome or a ticket."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio

from ..core.calls import Call
from ..gate import Request, TrackedCall
from ..journal.engine import JournalError
from ..journal.payloads import PayloadFiles
from ..project import Project
from ..protocol import wire
from ..protocol.wire import Json
from ..upstream.link import Reply
from . import answers
from .eras import result_for
from .exchange import Exchange
from .waiting import wait

MOST_READS_NAMED = MOST_NEWS = 8
JUDGED = ("name", "arguments")


async def call_tool(project: Project, exchange: Exchange, name: str, arguments: Json) -> None:
    params = {key: value for key, value in exchange.params.items() if key != "task"}
    # Some servers match keys whatever their case, and would run something else than was judged.
    if any(key not in JUDGED and key.casefold() in JUDGED for key in params):
        raise wire.RpcError(
            wire.INVALID_PARAMS, "Spell `name` and `arguments` in lower case. Nothing was sent."
        )
    if "arguments" in params:
        params["arguments"] = arguments
    request = Request(exchange.agent, exchange.mode, name, arguments, params)
    await project.gate.submit(request, exchange.waiter, partial(wait_and_answer, project, exchange))


async def wait_and_answer(
    project: Project, exchange: Exchange, tracked: TrackedCall, next_round: int = 1
) -> None:
    """Answer a request whose waiter attends `tracked`."""
    gate, settings = project.gate, project.config.agents.get(exchange.agent)
    delivered = question = None
    try:
        if not tracked.ready or exchange.waiter.notifications:
            question = await wait(
                exchange,
                tracked,
                settings.wait_seconds if settings else 0,
                over=lambda: tracked.ready or project.lookups.drained,
                doing=lambda: answers.doing(tracked.call),
            )
        call = tracked.call
        if exchange.waiter.gone:
            await exchange.end()
        elif call.finished:
            delivered = call if await _deliver(project, exchange, call, tracked.reply) else None
        elif question:
            await exchange.answer(answers.stamp(question.result, call.id, call.state, "input_required"))
        else:
            await answer(project, exchange, _ticket(tracked, next_round))
    finally:
        gate.leave(tracked, exchange.waiter, delivered)
    if delivered and delivered.mutating:
        exchange.session.remember(exchange.id, delivered, answered=True)
    elif not delivered and exchange.waiter.gone:
        exchange.session.remember(exchange.id, tracked.call, answered=False)


def _ticket(tracked: TrackedCall, next_round: int) -> Json:
    call, stalled = tracked.call, tracked.stalled
    text = answers.ticket(call, next_round, stalled)
    state = "queued" if call.state == "new" else call.state
    return answers.stamp(
        answers.said(text), call.id, state, "journal_unavailable" if stalled else call.reason
    )


async def _deliver(project: Project, exchange: Exchange, call: Call, reply: Reply | None) -> bool:
    """Give a finished call's answer, and return whether the client took it."""
    waiter = exchange.waiter
    if not call.answered:
        result = await _gateway_answer(project, exchange, call)
    else:
        try:
            message, raw = (reply.message, reply.raw) if reply else await _kept(project, call, "answer")
        except JournalError:
            later = f'Do not repeat it: call gateway_wait with call_id="{call.id}" in a moment.'
            result = answers.said(f"{_outcome(call)} Its answer cannot be read just now. {later}")
            await answer(project, exchange, answers.stamp(result, call.id, call.state, call.reason))
            return False
        error = wire.member(message, "error")
        if len(raw) > project.config.limits.result_bytes:
            result = await _saved_to_a_file(project, call, raw)
        elif "result" in message and message["result"] is not None:
            result = result_for(exchange, message["result"])
        elif not message:
            result = answers.said(f"{_outcome(call)} Its answer is no longer kept. Do not repeat it.")
        elif waiter.outdated:
            result = answers.said(wire.text(error))
        else:
            status = 400 if exchange.modern and error.get("code") == wire.MISSING_CAPABILITY else 200
            return await exchange.reply({"error": error}, status)
    words = [answers.what_was_seen(call)]
    if waiter.outdated or (waiter.replayed and (call.found_applied or call.has_late_answer)):
        result = answers.replay(call, result)
    if waiter.replayed and call.paid:
        words.append(answers.replayed_purchase(call))
    result = answers.stamp(result, call.id, call.state, call.reason, waiter.replayed)
    return await answer(project, exchange, result, [each for each in words if each], call.id)


async def answer(
    project: Project, exchange: Exchange, result: Json, words: Sequence[str] = (), about: str = ""
) -> bool:
    """The one way to an agent's model: each answer to a tool call also tells what that agent has missed."""
    missed = [call for call in project.lookups.untold(exchange.agent) if call.id != about][:MOST_NEWS]
    result, is_heard = answers.with_words(result, [*answers.news(missed), *words])
    delivered = await exchange.answer(result)
    for call in missed if delivered and is_heard else ():
        project.gate.mark_told(call)
    return delivered


def _outcome(call: Call) -> str:
    return f"Call {call.id} was sent and {'succeeded' if call.state == 'succeeded' else 'ended in an error'}."


async def _kept(project: Project, call: Call, kind: str) -> tuple[Json, bytes]:
    with suppress(ValueError):
        if raw := (await project.lookups.look_up(lambda records: records.payloads(call.id))).get(kind):
            return json.loads(raw), raw
    return {}, b""


async def _saved_to_a_file(project: Project, call: Call, raw: bytes) -> Json:
    path = await anyio.to_thread.run_sync(_save, project.results, call.id, raw)
    where = f"It is saved as JSON in {path}" if path else "It could not be saved either"
    size = f"Its answer ({len(raw)} bytes) is too large to return"
    text = f"{_outcome(call)} {size}. {where}. Do not repeat the call."
    # Clients reject a success that lacks the structured content which its tool promises.
    tool = project.upstreams.tools.get(call.tool)
    return answers.said(text, call.state != "succeeded" or bool(tool and "outputSchema" in tool.definition))


def _save(results: PayloadFiles, call_id: str, raw: bytes) -> Path | None:
    """These are copies of what the journal has, so the oldest simply make room."""
    room = results.cap - len(raw)
    with suppress(OSError):
        for older in sorted(results.folder.iterdir(), reverse=True):
            room -= older.stat().st_size
            if room < 0:
                older.unlink()
    return results.put(call_id, "answer", raw)


def reads_on(project: Project, agent: str, connection_name: str) -> list[str]:
    """Some reads that an agent may use on a connection."""
    connection, grant = project.upstreams.connections.get(connection_name), project.lookups.grant(agent)
    return connection.reads_for(grant)[:MOST_READS_NAMED] if connection else []


def _advice(project: Project, exchange: Exchange, call: Call) -> str:
    """How this agent can find out what became of an unknown call."""
    lookups, settings = project.lookups, project.config.connections.get(call.connection)
    may_change = lookups.grant(exchange.agent).allows(call.connection, call.tool) and not lookups.refusal(
        exchange.agent, True, exchange.mode
    )
    may_record = may_change and settings is not None and settings.inspection == "agent"
    return answers.how_to_inspect(call, reads_on(project, exchange.agent, call.connection), may_record)


def inspections_due(project: Project, exchange: Exchange) -> list[str]:
    lookups, lines = project.lookups, []
    grant = lookups.grant(exchange.agent)
    for call in lookups.status().blocking:
        if lookups.is_own(call) and grant.allows(call.connection, call.tool):
            advice = _advice(project, exchange, call)
            seen = answers.what_was_seen(call)
            lines.append(" ".join(filter(None, (f"Call {call.id} ({call.tool}) is unknown.", seen, advice))))
        else:
            lines.append(f"Call {call.id} is unknown, and is for someone else to inspect. Tell the user.")
    return lines


async def _gateway_answer(project: Project, exchange: Exchange, call: Call) -> Json:
    if call.reason == "inspection_required":
        due = inspections_due(project, exchange)
        return answers.said("\n".join([answers.ended(call, lifted=not due), *due[:MOST_READS_NAMED]]))
    if call.reason == "read_required":
        reads = reads_on(project, exchange.agent, call.connection)
        grant = project.lookups.grant(exchange.agent)
        named = [each for each in call.inspect_with if grant.allows(call.connection, each.split()[0])]
        return answers.said(answers.unchecked_repeat(call, named or reads))
    if call.state != "unknown":
        return answers.said(answers.ended(call, lifted=not project.lookups.agent_state(call.agent).stopped))
    text = answers.unknown(call, _advice(project, exchange, call))
    if not call.has_late_answer:
        return answers.said(text)
    try:
        late, raw = await _kept(project, call, "late_answer")
    except JournalError:
        late, raw = {}, b""
    reply = wire.member(late, "reply")
    content = wire.member(reply, "result").get("content")
    text += "\nThe server answered after the deadline. That does not replace the inspection."
    if not reply or len(raw) > project.config.limits.result_bytes:
        return answers.said(f"{text} Its late answer cannot be shown here.")
    if not isinstance(content, list) or not content:
        content = [{"type": "text", "text": wire.text(reply.get("result") or reply.get("error"))}]
    return answers.said(f"{text} Its late answer follows.\n", more=content)
