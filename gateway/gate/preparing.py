"""What is done in a mutation's own turn, after any approval and before the rules are checked."""

from typing import NamedTuple

import anyio

from ..core.calls import Call
from ..core.message import Message
from ..protocol import wire
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Link
from .context import Context
from .keepers import NoPoint, Site
from .open_project import can_ask, check_open_project
from .previews import check_diff_holds
from .restore_points import RestorePoints, keeper_of, why_no_point
from .restoring import Restorer, Way
from .surveying import FirstSurvey, Surveyor, plan_for
from .turns import Turn


class Ready(NamedTuple):
    """A call that is ready to leave."""

    link: Link
    params: Json
    survey: FirstSurvey | None = None
    has_point: bool = False
    no_way_back: Message | None = None
    open_project: str | None = None
    way: Way | None = None
    """For a restore."""


class Preparer(NamedTuple):
    context: Context
    surveyor: Surveyor
    points: RestorePoints
    restorer: Restorer

    @staticmethod
    def has_work(call: Call, connection: Connection, link: Link) -> bool:
        if not call.mutating:
            return False
        is_watched = connection.takes_surveys or connection.keeps_points or can_ask(connection)
        return bool(link.checks_calls or is_watched or call.restores)

    async def prepare(self, turn: Turn, link: Link, call: Call, params: Json) -> Ready:
        """Raises `NotSent` or `Declined` if the call is not to leave."""
        if not self.has_work(call, turn.connection, link):
            return Ready(link, params, no_way_back=call.no_way_back)
        open_project = await check_open_project(turn, link) if can_ask(turn.connection) else None
        try:
            return (await self._keep_and_survey(turn, link, call, params))._replace(open_project=open_project)
        except BaseException:  # Cancelled or declined, perhaps after its point was made.
            with anyio.CancelScope(shield=True):
                await self.points.drop(call.id)
            raise

    async def _keep_and_survey(self, turn: Turn, link: Link, call: Call, params: Json) -> Ready:
        connection, site = turn.connection, Site(turn, link)
        if call.restores:
            way, arguments = await self.restorer.prepare(site, call)
            ready = Ready(link, {"arguments": arguments}, has_point=True, way=way)
        else:
            await link.check(call.upstream_tool, wire.member(params, "arguments"))
            await check_diff_holds(self.context, turn, link, call, wire.member(params, "arguments"))
            no_way_back = await self._make_point(site, call, wire.member(params, "arguments"))
            ready = Ready(link, params, has_point=no_way_back is None, no_way_back=no_way_back)
        if plan := plan_for(connection, call.upstream_tool, wire.member(ready.params, "arguments")):
            ready = ready._replace(survey=await self.surveyor.before(turn, link, plan))
        await turn.until_quiet()
        return ready

    async def _make_point(self, site: Site, call: Call, arguments: Json) -> Message | None:
        """Why there is none, if so."""
        connection = site.turn.connection
        why = why_no_point(connection, call.upstream_tool, connection.classify(call.upstream_tool, arguments))
        if why or not (keeper := keeper_of(connection)):
            return why
        try:
            await self.points.make(keeper, site, call)
        except NoPoint as error:
            return Message("restore.not_made", why=error.message)
        return None
