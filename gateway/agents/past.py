"""`gateway_history`: what was done in the project lately, as far as one agent may know of it."""

import time

from ..core.calls import CLIENT, HISTORY, Call
from ..core.costs import credits_of
from ..core.jobs import Job
from ..journal.records import Filters
from ..project import Project
from ..protocol import wire
from ..protocol.wire import Json
from ..text.catalog import render
from ..text.words import visible

USUAL_CALLS, MOST_CALLS = 30, 100
# Other agents' calls are read and left out, so more are read than are given.
MOST_READ = 1000
NAMES_SHOWN, LONGEST_NAME = 10, 120
ADVICE = "You cannot go back yourself. Name a checkpoint to the user, who can do so in Écluse's console."


async def history_for(project: Project, agent: str, search: str | None, limit: int) -> str:
    grant = project.lookups.grant(agent)

    def may_know(call: Call) -> bool:
        if call.connection in (CLIENT, HISTORY):
            return call.agent == agent
        return call.connection in grant.connections and bool(
            call.restores or grant.allows(call.connection, call.tool)
        )

    filters = Filters(
        include_cleared=True, effect="mutating", states=("running", "succeeded", "failed", "unknown")
    )
    calls = [
        call for call in await project.lookups.history(MOST_READ, filters) if call.has_left and may_know(call)
    ]
    # Only what the agent is shown is searched, or a search would tell of the rest.
    words = (search or "").casefold().split()
    shown = ((call, _change(call, agent)) for call in calls)
    found = [
        (call, each)
        for call, each in shown
        if _has_all(words, each, call.title if call.agent == agent else "")
    ]
    checkpoints: dict[str, Json] = {}
    for call, _ in found[:limit]:
        if call.checkpoint:
            title = call.title if call.agent == agent else None
            checkpoints[call.checkpoint] = {"id": call.checkpoint, "agent": call.agent, "title": title}
    changes = [each for _, each in found[:limit]]
    return wire.text({"checkpoints": list(checkpoints.values()), "changes": changes, "note": ADVICE})


def _has_all(words: list[str], change: Json, title: str | None) -> bool:
    text = f"{wire.text(list(change.values()))} {title or ''}".casefold()
    return all(word in text for word in words)


def _change(call: Call, agent: str) -> Json:
    seen = call.seen
    parts = seen.shown_parts if seen else ()
    names = {
        kind: [visible(name[:LONGEST_NAME]) for part in parts for name in part.names[kind]][:NAMES_SHOWN]
        for kind in ("removed", "added", "changed")
    }
    # A checkpoint's restore is filed under one connection, and may name files of any.
    is_told = call.agent == agent or not call.restores
    fields = {
        "id": call.id,
        "at": time.strftime("%Y-%m-%d %H:%M", time.localtime(call.started_at)),
        "by": "the user" if call.restores else call.agent,
        "checkpoint": call.checkpoint,
        "connection": call.connection,
        "tool": call.operation or call.tool,
        "state": call.state,
        "went_back_to": call.restores,
        "undone_by": call.undone_by,
        "partly_undone_by": call.partly_undone_by,
        "paid": bool(call.paid),
        "jobs": [_job(job, call) for job in call.jobs or ()],
        "saw": render(seen.headline()) if seen and is_told else None,
        **(names if is_told else {}),
    }
    return {key: value for key, value in fields.items() if value}


def _job(job: Job, call: Call) -> Json:
    known = {"id": job.id, "prompt": job.prompt, "state": job.state, "credits": credits_of(job, call)}
    return known | {"kept": bool(job.files), "saved_as": list(job.saved)}
