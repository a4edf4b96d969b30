"""`/hook`: what the gate would say of a client's own tools, and word of those and of the user's messages."""

from contextlib import suppress

import anyio
from pydantic import BaseModel

from ..config.model import Config
from ..config.protected import files_named_now
from ..history.own_tools import OwnTool
from ..journal.engine import JournalError
from ..project import Project
from ..protocol import web, wire
from ..protocol.web import HttpError, Receive, Send

# Clients end a hook after 30 s.
LONGEST_LOOK_SECONDS = 25


class _Told(BaseModel):
    event: str = "tool"
    text: str | None = None
    """Of a message in the project."""
    use: OwnTool | None = None
    key: str = ""


async def answer_hook(project: Project, receive: Receive, send: Send, headers: dict[str, str]) -> None:
    lookups = project.lookups
    agent = project.hook_tokens.get(web.bearer_hash(headers))
    if agent is None:
        raise HttpError(401, "The hook's token is missing or wrong.")
    limits = project.config.limits
    try:
        body = await web.read_body(receive, headers, limits.request_bytes, limits.request_seconds)
        told = _Told.model_validate(wire.parse(body))
    except wire.BadJson as error:
        raise HttpError(400, f"The request cannot be read: {error}.") from error
    except ValueError as error:
        raise HttpError(400, "The request is not a hook's.") from error
    seconds = min(limits.survey_seconds, LONGEST_LOOK_SECONDS)
    await _take(project, agent, told, seconds)
    config = project.config
    paths = await anyio.to_thread.run_sync(_paths, config)
    status = lookups.status()
    change = lookups.refusal(agent, mutating=True, locked=bool(status.blocking))
    unsure = "journal_unavailable" if status.journal_error else None
    await web.respond(
        send,
        200,
        {
            "read": lookups.refusal(agent, mutating=False),
            "mutating": change or unsure,
            "look_seconds": seconds,
            "awaits_event": project.own_tools.awaits(agent),
            **paths,
        },
    )


async def _take(project: Project, agent: str, told: _Told, seconds: float) -> None:
    tools = project.own_tools
    if told.event == "prompt" and project.lookups.agent_state(agent).stopped:
        with suppress(JournalError):
            await project.gate.resume([agent])
    if told.event == "prompt" and told.text:
        project.history.checkpoints.hear_message(agent, project.scrub(told.text))
        project.history.warm_up()
        await tools.next_event(agent, is_message=True)
    elif told.event == "before" and told.use:
        await tools.before(agent, told.use, seconds)
    elif told.event == "after":
        await tools.after(agent, told.key)
    elif told.event == "next":
        await tools.next_event(agent)


def _paths(config: Config) -> wire.Json:
    return {
        "protected": sorted(map(str, {*config.protected_files, *files_named_now(config.path)})),
        "root": str(config.root),
        "writable": [str(config.resolve(folder)) for folder in config.project.writable],
    }
