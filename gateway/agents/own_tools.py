"""The gateway_* tools."""

import time
from typing import Any

from ..core.calls import FINDINGS, SHORTEST_NOTE, UNSENT, Call, Inspection
from ..core.rules import strictest
from ..errors import Conflict, NotFound
from ..evidence.open_project import open_just_now
from ..journal.engine import JournalError
from ..project import Project
from ..protocol import wire
from ..protocol.wire import Json
from ..system.ids import new_id
from ..text.catalog import render
from . import answers
from .exchange import Exchange
from .past import MOST_CALLS, USUAL_CALLS, history_for
from .tool_calls import answer, inspections_due, wait_and_answer

STEP_STATES = ("pending", "in_progress", "done")
MOST_STEPS, LONGEST_STEP, LONGEST_NOTE = 100, 500, 10_000


def _tool(name: str, description: str, read_only: bool, required: list[str], **properties: Json) -> Json:
    # With these hints, clients do not ask for an approval of their own.
    hints = {"readOnlyHint": read_only, "destructiveHint": False, "openWorldHint": False}
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


_CALL_ID = {"type": "string", "description": "The call's id, as the gateway gave it."}
DEFINITIONS = [
    _tool(
        "gateway_wait",
        "Go on waiting for one of your calls that is held or still running, or fetch its result. "
        "Use this instead of repeating the call.",
        True,
        ["call_id"],
        call_id=_CALL_ID,
        round={"type": "integer", "description": "The round given in the last answer."},
    ),
    _tool(
        "gateway_status",
        "Your mode, whether the project is locked, your open calls, the inspections due, and which "
        "connections are up. With `instructions`, a server's own instructions in full.",
        True,
        [],
        instructions={"type": "string", "description": "A connection's name, to read its instructions."},
    ),
    _tool(
        "gateway_record_inspection",
        "Record what really became of a call whose result is unknown. First look at the real state with a "
        "read tool of the same connection.",
        False,
        ["call_id", "outcome", "note"],
        call_id=_CALL_ID,
        outcome={"type": "string", "enum": list(FINDINGS)},
        note={"type": "string", "description": f"What you saw, in {SHORTEST_NOTE} characters or more."},
    ),
    _tool(
        "gateway_plan",
        "Show your plan to the user, in the Activity panel. Each call replaces the plan.",
        True,
        ["steps"],
        steps={
            "type": "array",
            "items": {
                "type": "object",
                "properties": {
                    "text": {"type": "string"},
                    "status": {"type": "string", "enum": list(STEP_STATES)},
                },
                "required": ["text"],
            },
        },
    ),
    _tool(
        "gateway_history",
        "Recent checkpoints, changes, restores and paid calls in this project, newest first.",
        True,
        [],
        search={"type": "string", "description": "Words to look for."},
        limit={"type": "integer", "description": f"Up to {MOST_CALLS}."},
    ),
]


class _Refused(Exception):
    def __init__(self, reason: str, text: str | None = None) -> None:
        self.reason, self.text = reason, text


async def call_own_tool(project: Project, exchange: Exchange, name: str, arguments: Json) -> None:
    try:
        if name == "gateway_wait":
            await _wait(project, exchange, arguments)
            return
        _check_not_stopped(project, exchange)
        if name == "gateway_status" and arguments.get("instructions"):
            text = _instructions(project, exchange, arguments["instructions"])
        elif name == "gateway_status":
            text = await _status(project, exchange)
        elif name == "gateway_history":
            text = await _history(project, exchange, arguments)
        elif name == "gateway_plan":
            text = await _plan(project, exchange, arguments.get("steps"))
        else:
            text = await _record_inspection(project, exchange, arguments)
        result, state, reason = answers.said(text, error=False), "succeeded", None
    except JournalError as error:
        state, reason = "refused", "journal_unavailable"
        result = answers.said(answers.refusal(reason, name, error.message.edited(project.scrub)))
    except _Refused as refused:
        state, reason = "refused", refused.reason
        result = answers.said(refused.text or answers.refusal(reason, name))
    await answer(project, exchange, answers.stamp(result, new_id(time.time()), state, reason))


def _check_not_stopped(project: Project, exchange: Exchange) -> None:
    if project.lookups.agent_state(exchange.agent).stopped:
        raise _Refused("agent_stopped")


async def _find(project: Project, call_id: Any) -> Call:
    if not isinstance(call_id, str):
        raise _Refused("invalid_arguments", "Give call_id, the id that the gateway gave the call.")
    try:
        return await project.lookups.find(call_id.strip())
    except NotFound:
        raise _no_such_call() from None


def _no_such_call() -> _Refused:
    return _Refused("not_found", "You have no call with that id. gateway_status lists your open calls.")


async def _wait(project: Project, exchange: Exchange, arguments: Json) -> None:
    lookups = project.lookups
    call = await _find(project, arguments.get("call_id"))
    if call.agent != exchange.agent or call.restores:
        raise _no_such_call()
    # A stopped agent may still learn that its call was never sent.
    if lookups.agent_state(call.agent).stopped and not call.never_sent:
        raise _Refused("agent_stopped", None if call.state in UNSENT else answers.withheld(call))
    if call.mutating and call.state in UNSENT and exchange.mode != "agent":
        raise _Refused("mode")
    if not (tracked := project.gate.wait(call, exchange.waiter)):
        raise _no_such_call()
    tracked.take_reply(exchange.params)
    last_round = arguments.get("round")
    await wait_and_answer(project, exchange, tracked, last_round + 1 if isinstance(last_round, int) else 2)


async def _status(project: Project, exchange: Exchange) -> str:
    lookups = project.lookups
    grant = lookups.grant(exchange.agent)
    own = [each for each in project.upstreams.connections.values() if each.name in grant.connections]
    open_projects = {each.name: await open_just_now(each) for each in own}
    status = lookups.status()
    return wire.text(
        {
            "agent": exchange.agent,
            "mode": strictest(grant.mode_under(lookups.agent_state(exchange.agent)), exchange.mode),
            "read_only": grant.read_only,
            "locked": bool(status.blocking),
            "journal_error": status.journal_error and render(status.journal_error),
            "open_calls": [
                {"id": call.id, "tool": call.tool, "state": call.state}
                for call in lookups.awaited_calls(exchange.agent)
            ],
            "inspections_due": inspections_due(project, exchange),
            "connections": [
                {
                    "name": each.name,
                    "state": each.state,
                    "error": render(each.error) if each.error else None,
                    "open_project": open_projects[each.name],
                    "has_instructions": bool(each.greeting.instructions),
                }
                for each in own
            ],
        }
    )


async def _history(project: Project, exchange: Exchange, arguments: Json) -> str:
    search, limit = arguments.get("search"), arguments.get("limit") or USUAL_CALLS
    if not isinstance(search, str | None) or type(limit) is not int or limit < 1:
        raise _Refused("invalid_arguments", "`search` is a text, and `limit` a whole number from 1.")
    return await history_for(project, exchange.agent, search, min(limit, MOST_CALLS))


def _instructions(project: Project, exchange: Exchange, name: Any) -> str:
    granted = project.lookups.grant(exchange.agent).connections
    own = [each for each in project.upstreams.connections.values() if each.name in granted]
    for connection in own:
        if connection.name == name:
            return connection.greeting.instructions or f"{name} has given no instructions."
    names = ", ".join(each.name for each in own)
    raise _Refused("invalid_arguments", f"`instructions` is the name of one of your connections: {names}.")


def _step(given: Any) -> Json:
    step = {"text": given} if isinstance(given, str) else given
    text = (
        next((step[key] for key in ("text", "title", "step") if key in step), None)
        if isinstance(step, dict)
        else None
    )
    if not isinstance(text, str) or len(text) > LONGEST_STEP:
        raise _Refused("invalid_arguments", f"Each step needs a `text` of up to {LONGEST_STEP} characters.")
    status = "done" if step.get("status") == "completed" else step.get("status")
    return {"text": text, "status": status if status in STEP_STATES else "pending"}


async def _plan(project: Project, exchange: Exchange, steps: Any) -> str:
    if not isinstance(steps, list) or len(steps) > MOST_STEPS:
        raise _Refused("invalid_arguments", f"Give `steps`, a list of up to {MOST_STEPS}.")
    plan = wire.text([_step(step) for step in steps])
    await project.journal.write(lambda tx: tx.set_agent(exchange.agent, plan=plan), durable=False)
    return "The plan is shown to the user."


async def _record_inspection(project: Project, exchange: Exchange, arguments: Json) -> str:
    gate, agent = project.gate, exchange.agent
    outcome, note = arguments.get("outcome"), arguments.get("note")
    if outcome not in FINDINGS:
        raise _Refused(
            "invalid_arguments", f"Nothing was recorded. `outcome` is one of {', '.join(FINDINGS)}."
        )
    if not isinstance(note, str) or not SHORTEST_NOTE <= len(note.strip()) <= LONGEST_NOTE:
        text = f"Nothing was recorded. `note` needs {SHORTEST_NOTE} to {LONGEST_NOTE} characters."
        raise _Refused("note_too_short", text)
    call = await _find(project, arguments.get("call_id"))
    try:
        objection = await gate.inspect_as_agent(
            call, Inspection(agent, "agent", outcome, note.strip()), exchange.mode
        )
    except (Conflict, NotFound) as error:
        raise _Refused("conflict", f"Nothing was recorded. {error}") from error
    if objection:
        raise _Refused(objection.reason, answers.inspection_refused(objection.reason, objection.call))
    due = inspections_due(project, exchange)
    lock = "The project is still locked." if due else "The project is not locked. Redo only what is missing."
    return "\n".join([f"The inspection of call {call.id} is recorded. {lock}", *due])
