"""The diff on the card of a call that writes a file, and the check that it still holds."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from ..core.calls import Call
from ..core.file_surveys import FileSurvey
from ..core.message import Message
from ..files.diff import unified_diff
from ..gate import Attempt, Card, CardWork, Lookups, NotARead, Turn, Watcher, look
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Declined, Lost, NotSent
from .surveys import plan_for


class Diffs(Watcher):
    """The gateway's own file tools give theirs. Through a server, the file is read first."""

    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups

    def card_work(self, call: Call, connection: Connection, arguments: Json) -> CardWork | None:
        link, survey = connection.ready_link(), self._survey_of(call, connection, arguments)

        async def add_diff(card: Card) -> None:
            if link and link.checks_calls:
                card.preview = await link.preview(call.upstream_tool, arguments)
            elif survey:
                card.preview = await _diff_in(await self._read(connection, survey), survey, arguments)

        return add_diff if survey or (link and link.checks_calls) else None

    def _survey_of(self, call: Call, connection: Connection, arguments: Json) -> FileSurvey | None:
        plan = plan_for(connection, call.upstream_tool, arguments)
        for survey in plan.surveys if plan else ():
            if isinstance(survey, FileSurvey) and (survey.content or survey.old):
                # The agent chose the path and nobody has approved it, so it must be a read that it may make.
                return (
                    survey if connection.offers(survey.look.tool, self._lookups.grant(call.agent)) else None
                )
        return None

    async def _read(self, connection: Connection, survey: FileSurvey) -> Json:
        """Empty if the file cannot be read in time: the card then shows the arguments alone."""
        patience = anyio.move_on_after(self._lookups.limits.survey_seconds)
        with Turn(connection) as turn, patience, suppress(NotARead, Declined, NotSent, Lost):
            await turn.connect()
            return await look(turn, survey.look)
        return {}

    def has_work(self, call: Call, connection: Connection) -> bool:
        link = connection.ready_link()
        return call.decision == "approved" or bool(link and link.checks_calls)

    @asynccontextmanager
    async def around(self, attempt: Attempt) -> AsyncIterator[None]:
        call, turn, arguments = attempt.call, attempt.turn, attempt.arguments
        await turn.link.check(call.upstream_tool, arguments)
        if call.decision == "approved" and (survey := self._survey_of(call, turn.connection, arguments)):
            await self._check_diff_holds(attempt, survey)
        yield

    async def _check_diff_holds(self, attempt: Attempt, survey: FileSurvey) -> None:
        """If the file was edited while the card waited, nobody agreed to lose that edit."""
        stored = await self._lookups.look_up(lambda records: records.payloads(attempt.call.id, ["preview"]))
        if shown := stored.get("preview"):
            with suppress(NotARead, NotSent, Lost):
                diff = await _diff_in(await look(attempt.turn, survey.look), survey, attempt.arguments)
                if diff is not None and diff != shown.decode():
                    raise Declined("stale_version", Message("previews.edited_meanwhile", path=survey.name))


async def _diff_in(result: Json, survey: FileSurvey, arguments: Json) -> str | None:
    found = survey.text_in(result)
    new = survey.applied(found.text, arguments) if found else None
    if not found or new is None:
        return None
    diff = await anyio.to_thread.run_sync(unified_diff, survey.name.lstrip("/"), found.text, new)
    return diff.encode(errors="replace").decode()  # JSON can hold half a surrogate pair.
