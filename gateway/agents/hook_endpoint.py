"""`/hook`: what the gate would say of a client's own tools, and word of a new message from the user."""

from contextlib import suppress

import anyio

from ..config.model import Config
from ..config.protected import files_named_now
from ..journal.engine import JournalError
from ..project import Project
from ..protocol import web, wire
from ..protocol.web import HttpError, Receive, Send


async def answer_hook(project: Project, receive: Receive, send: Send, headers: dict[str, str]) -> None:
    lookups = project.lookups
    agent = project.hook_tokens.get(web.bearer_hash(headers))
    if agent is None:
        raise HttpError(401, "The hook's token is missing or wrong.")
    try:
        limits = project.config.limits
        body = wire.parse(await web.read_body(receive, headers, limits.request_bytes, limits.request_seconds))
    except wire.BadJson as error:
        raise HttpError(400, f"The request cannot be read: {error}.") from error
    if isinstance(body, dict) and body.get("event") == "prompt" and lookups.agent_state(agent).stopped:
        with suppress(JournalError):
            await project.gate.resume([agent])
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
            **paths,
        },
    )


def _paths(config: Config) -> wire.Json:
    return {
        "protected": sorted(map(str, {*config.protected_files, *files_named_now(config.path)})),
        "root": str(config.root),
        "writable": [str(config.resolve(folder)) for folder in config.project.writable],
    }
