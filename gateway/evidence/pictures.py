"""Pictures of a scene before and after a mutation.

No answer waits for one, so they are taken only while a connection is idle: after a mutation, and while
one is held. Each goes with a survey taken just before it. A picture belongs to a call if that survey equals
the call's own, and no other mutation has started between the two.
"""

import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import anyio

from ..core.calls import Call
from ..core.evidence import PICTURES
from ..core.matching import MOST_ITEMS
from ..core.surveys import Items, SurveyPlan
from ..gate import Lookups, NotARead, Turn, look
from ..journal.engine import JournalError
from ..journal.payloads import SPARE
from ..journal.transaction import Transaction
from ..journal.writer import Journal
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Declined, Lost, NotSent
from ..upstream.registry import Upstreams

# An agent's calls come in bursts, with seconds of thought between them.
IDLE_SECONDS = 0.5
LARGEST_BASE64 = 512 * 1024
TYPES = ("image/png", "image/jpeg", "image/webp")

Lists = Mapping[str, Items]


class Picture(NamedTuple):
    lists: Lists
    stored: bytes


@dataclass
class Scene:
    """What is known of one connection's scene."""

    last_call: str | None = None
    """The last mutation that started."""
    earlier: Picture | None = None
    """From between the mutation before that one, and that one."""
    latest: Picture | None = None
    """From since it started."""
    left_as: Lists | None = None
    """Its second survey, until a picture has matched it."""
    wanted: SurveyPlan | None = None
    is_watched: bool = False
    moves: int = 0


class Pictures:
    def __init__(
        self,
        lookups: Lookups,
        journal: Journal,
        upstreams: Upstreams,
        plan_for: Callable[[Connection, str, Json], SurveyPlan | None],
        survey: Callable[[Turn, SurveyPlan], Awaitable[Lists]],
    ) -> None:
        self._lookups, self._journal, self._upstreams = lookups, journal, upstreams
        self._plan_for, self._survey, self._tasks = plan_for, survey, upstreams.host.tasks
        self._scenes: defaultdict[str, Scene] = defaultdict(Scene)

    def hear_move(self, call: Call) -> None:
        connection = self._upstreams.connections.get(call.connection)
        if not connection or not connection.settings.evidence:
            return
        scene = self._scenes[call.connection]
        scene.moves += 1
        if call.state == "running" and call.mutating:
            scene.last_call, scene.earlier, scene.latest = call.id, scene.latest, None
            scene.left_as = scene.wanted = None
        elif call.state == "awaiting_approval":
            arguments = json.loads(call.arguments or "{}")
            self._want(call.connection, self._plan_for(connection, call.upstream_tool, arguments))

    def surveyed(self, call: Call, plan: SurveyPlan, before: Lists, after: Lists) -> None:
        """A call's evidence is in the journal."""
        scene = self._scenes[call.connection]
        if scene.last_call != call.id:
            return
        earlier, scene.earlier = scene.earlier, None
        if earlier and earlier.lists == before:
            self._tasks.spawn(self._keep, call.id, "before", earlier)
        if after:
            scene.left_as = after
            self._want(call.connection, plan)

    def _want(self, name: str, plan: SurveyPlan | None) -> None:
        if not plan or not plan.picture:
            return
        scene = self._scenes[name]
        scene.wanted = plan
        if not scene.is_watched:
            scene.is_watched = True
            self._tasks.spawn(self._take_when_idle, name, scene)

    async def _take_when_idle(self, name: str, scene: Scene) -> None:
        while scene.wanted and not self._lookups.draining:
            moves = scene.moves
            await anyio.sleep(IDLE_SECONDS)
            connection = self._upstreams.connections.get(name)
            if not connection or not connection.settings.evidence or not connection.ready_link():
                break
            with Turn(connection) as turn:
                if scene.moves == moves and not connection.turns.borrowed_tokens and turn.connect_if_free():
                    await self._take(turn, scene)
            await self._give_to_last_call(scene)
        scene.is_watched = False

    async def _take(self, turn: Turn, scene: Scene) -> None:
        plan, moves = scene.wanted, scene.moves
        if not plan or not plan.picture:
            return
        lists = await self._survey(turn, plan)
        if turn.connection.turns.statistics().tasks_waiting or scene.moves != moves:
            return  # A call has come, and goes first.
        scene.wanted, last_call, result = None, scene.last_call, {}
        with (
            anyio.move_on_after(self._lookups.limits.survey_seconds),
            suppress(NotARead, Declined, NotSent, Lost),
        ):
            result = await look(turn, plan.picture) if lists else {}
        if (stored := _image_in(result)) and scene.last_call == last_call:
            scene.latest = Picture(lists, stored)

    async def _give_to_last_call(self, scene: Scene) -> None:
        if scene.last_call and scene.latest and scene.latest.lists == scene.left_as:
            scene.left_as = None
            await self._keep(scene.last_call, "after", scene.latest)

    async def _keep(self, call_id: str, side: str, picture: Picture) -> None:
        def attach(tx: Transaction) -> None:
            if call := tx.call(call_id):
                tx.attach(call_id, PICTURES[side], picture.stored, inline=False, worth=SPARE)
                tx.save(call)  # For its event.

        with suppress(JournalError):
            await self._journal.write(attach, durable=False)


def _image_in(result: Json) -> bytes | None:
    content = result.get("content")
    if result.get("isError") or not isinstance(content, list):
        return None
    for block in content[:MOST_ITEMS]:
        if isinstance(block, dict) and block.get("type") == "image" and block.get("mimeType") in TYPES:
            data = block.get("data")
            if isinstance(data, str) and len(data) <= LARGEST_BASE64:
                return json.dumps({"mimeType": block["mimeType"], "data": data}).encode()
    return None
