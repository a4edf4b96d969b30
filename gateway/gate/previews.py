"""The diff on the card of a call that writes a file through a server."""

from contextlib import suppress

import anyio

from ..core.calls import Call
from ..core.file_surveys import FileSurvey
from ..core.message import Message
from ..files.diff import unified_diff
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Declined, Link, Lost, NotSent
from . import sending
from .context import Context
from .sending import NotARead
from .surveying import plan_for
from .turns import Turn


def survey_to_preview(
    context: Context, connection: Connection, call: Call, arguments: Json
) -> FileSurvey | None:
    plan = plan_for(connection, call.upstream_tool, arguments)
    for survey in plan.surveys if plan else ():
        if isinstance(survey, FileSurvey) and survey.edit:
            # The agent chose the path and nobody has approved it, so it must be a read that it may make.
            read = connection.catalog.tools[survey.look.tool].name
            return survey if context.rules.grant(call.agent).allows(connection.name, read) else None
    return None


async def diff_of(context: Context, turn: Turn, survey: FileSurvey, arguments: Json) -> str | None:
    """`None` if the file cannot be read in time: the card then shows the arguments alone."""
    result: Json = {}
    with turn, anyio.move_on_after(context.limits.survey_seconds):
        await turn.take()
        with suppress(NotARead, Declined, NotSent, Lost):
            result = await sending.look(turn, await turn.connection.wait_for_link(), survey.look)
    return await _diff_in(result, survey, arguments)


async def check_diff_holds(context: Context, turn: Turn, link: Link, call: Call, arguments: Json) -> None:
    """Raise `Declined` if the file was edited while the card waited: nobody agreed to lose that edit."""
    survey = call.decision == "approved" and survey_to_preview(context, turn.connection, call, arguments)
    if not survey:
        return
    stored = await context.journal.read(lambda records: records.payloads(call.id, ["preview"]))
    if shown := stored.get("preview"):
        with suppress(NotARead, NotSent, Lost):
            diff = await _diff_in(await sending.look(turn, link, survey.look), survey, arguments)
            if diff is not None and diff != shown.decode():
                raise Declined("stale_version", Message("previews.edited_meanwhile", path=survey.name))


async def _diff_in(result: Json, survey: FileSurvey, arguments: Json) -> str | None:
    found = survey.text_in(result)
    new = survey.edit.applied(found.text, arguments) if found and survey.edit else None
    if not found or new is None:
        return None
    diff = await anyio.to_thread.run_sync(unified_diff, survey.name.lstrip("/"), found.text, new)
    return diff.encode(errors="replace").decode()  # JSON can hold half a surrogate pair.
