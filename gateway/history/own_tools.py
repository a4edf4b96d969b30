"""The history of a client's own file tools and shell, which the gateway knows only through their hook.

A tool has a point from its event before to its event after. Where that second event does not come, the
agent's next event takes its place. The tool may then still be running, so a new point waits for its event
after alone.
"""

import re
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

import anyio
from pydantic import BaseModel

from ..core.calls import CLIENT, Call
from ..core.message import Message
from ..gate import Gate
from ..home.redaction import MASK
from ..home.secrets import hide_secrets
from ..journal.engine import JournalError
from ..protocol import wire
from ..system.ids import new_id
from ..upstream.connection import Host
from .folder import NoHistory, NoPoint, is_outside
from .keeping import Found, Keeper
from .store import Point

# What a look finds later than this may be the creator's.
PROMPT_SECONDS = 30
MOST_AWAITED = 16
LONGEST_COMMAND = 1000
# From here on a command holds a file's content: a here-document, a here-string of PowerShell's, or a patch.
CONTENT = re.compile(r"""<<|@['"]\r?\n|\*\*\* Begin Patch""")


class OwnTool(BaseModel):
    """As the hook tells of it."""

    key: str
    """The same in its event before and its event after."""
    tool: str
    paths: list[str] | None = None
    """The files that it names, if those are all that it can change."""
    command: str | None = None


class _Awaited(BaseModel):
    """Kept with its point, so that it outlasts a restart."""

    use: OwnTool
    checkpoint: dict[str, Any]
    since: float
    is_overtaken: bool = False
    """A later event has looked after it."""
    no_point: dict[str, Any] | None = None


class OwnTools:
    def __init__(self, gate: Gate, keeper: Keeper, host: Host) -> None:
        self._gate, self._keeper, self._host = gate, keeper, host
        self._points: defaultdict[str, list[Point]] = defaultdict(list)
        """By agent, oldest first."""
        self._turns: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._heard_after: set[str] = set()
        self._resumed = anyio.Event()

    async def resume(self) -> None:
        """At start: a tool that was running may still send its event after."""
        with suppress(NoPoint):
            for point in await self._keeper.left_open():
                if point.own_tool:
                    self._points[point.agent].append(point)
        self._resumed.set()

    def awaits(self, agent: str) -> bool:
        return any(not _awaited(point).is_overtaken for point in self._points.get(agent, ()))

    # Events

    async def before(self, agent: str, use: OwnTool, seconds: float) -> None:
        """Its hook waits that long. A look that ends later may have seen the tool's work."""
        deadline = anyio.current_time() + seconds
        await self.next_event(agent)
        async with self._turns[agent]:
            current, folder = self._keeper.checkpoints.join(agent), self._keeper.folder
            if use.paths:
                use.paths = [name for name in map(folder.name, use.paths) if not is_outside(name)]
                if not use.paths:
                    return
            use.command = use.command and self._masked(use.command)
            point = self._keeper.new_point(new_id(time.time()), agent)
            names_a_folder = any((folder.root / path).is_dir() for path in use.paths or ())
            point.paths = None if names_a_folder else use.paths or None
            awaited = _Awaited(use=use, checkpoint=current.fields, since=point.at)
            point.own_tool = awaited.model_dump()
            try:
                with anyio.CancelScope(deadline=deadline) as patience:
                    await self._keeper.begin(point, current)
                if patience.cancelled_caught:
                    raise NoPoint(Message("history.late", seconds=seconds))
            except NoPoint as error:
                if isinstance(error, NoHistory) and not use.paths:
                    return  # Each command would get a row. The status says why there is none.
                point.own_tool["no_point"] = error.message.as_json()
            self._points[agent].append(point)
            for oldest in self._points[agent][:-MOST_AWAITED]:
                await self._drop(oldest)
        if agent not in self._heard_after:
            self._host.tasks.spawn(self._look_unless_heard, point)

    async def after(self, agent: str, key: str) -> None:
        await self._resumed.wait()
        self._heard_after.add(agent)
        async with self._turns[agent]:
            for point in [each for each in self._points[agent] if _awaited(each).use.key == key][-1:]:
                if not await self._look_after(point, is_own_event=True):
                    await self._drop(point)

    async def next_event(self, agent: str, is_message: bool = False) -> None:
        await self._resumed.wait()
        async with self._turns[agent]:
            for point in reversed(self._points[agent].copy()):
                awaited = _awaited(point)
                if not awaited.is_overtaken:
                    await self._look_after(point, is_own_event=False)
                    await self._drop(point)
                    if not is_message and not awaited.no_point:
                        await self._await_again(point, awaited)
                elif is_message:
                    await self._drop(point)

    async def catch_up(self) -> None:
        """Before going back: what tools have done so far gets its rows."""
        await self._resumed.wait()
        for points in list(self._points.values()):
            for point in reversed(points.copy()):
                await self._look_meanwhile(point)

    async def _look_unless_heard(self, point: Point) -> None:
        """With a hook that has no event after, the next event may be tomorrow's first message."""
        await anyio.sleep(PROMPT_SECONDS)
        if point.agent not in self._heard_after:
            await self._look_meanwhile(point)

    async def _look_meanwhile(self, point: Point) -> None:
        async with self._turns[point.agent]:
            awaited = _awaited(point)
            is_due = point in self._points[point.agent] and not awaited.is_overtaken and not awaited.no_point
            if is_due and await self._look_after(point, is_own_event=False):
                await self._await_again(point, awaited)

    # Points and rows

    async def _await_again(self, ended: Point, awaited: _Awaited) -> None:
        point = self._keeper.new_point(new_id(time.time()), ended.agent)
        point.paths, point.own_tool = ended.paths, awaited.model_dump() | {"is_overtaken": True}
        with suppress(NoPoint):
            await self._keeper.pin(point)
            self._points[point.agent].append(point)

    async def _drop(self, point: Point) -> None:
        if point in self._points[point.agent]:
            self._points[point.agent].remove(point)
            await self._keeper.forget(point.id)

    async def _look_after(self, point: Point, is_own_event: bool) -> bool:
        """Give it a row, unless it is known to have changed no file. True if it got one."""
        awaited, found = _awaited(point), None
        try:
            if awaited.no_point:
                raise NoPoint(Message.from_json(awaited.no_point))
            found = await self._keeper.find(point, awaited.checkpoint["checkpoint"])
            why = found.why_no_way_back
            if not found.changes:
                return False
            point.is_doubtful |= _may_be_the_creators(point, awaited, found, is_own_event)
        except NoPoint as error:
            why = Message("restore.not_made", why=error.message)
        with suppress(JournalError):
            await self._gate.record_done(self._row(point, awaited, found, why), found.diff if found else "")
        self._points[point.agent].remove(point)
        if found:
            await self._keeper.close_point(point, bool(found.files.counts["removed"] or found.files.lost))
        else:
            await self._keeper.forget(point.id)
        return True

    def _row(self, point: Point, awaited: _Awaited, found: Found | None, why: Message | None) -> Call:
        use, machine = awaited.use, self._gate.lookups.machine
        call = Call(
            id=point.id,
            agent=point.agent,
            connection=CLIENT,
            connection_id=CLIENT,
            tool=use.tool,
            upstream_tool=use.tool,
            machine=machine.name,
            machine_id=machine.id,
            fingerprint=f"client {point.id}",
            asked_mode="agent",
            created_at=awaited.since,
            arguments=wire.text({"command": use.command} if use.command else {"paths": use.paths or []}),
            locks=False,
            why=Message("history.own_tool"),
            source="client",
            restorable=why is None,
            no_way_back=why,
            **awaited.checkpoint,
        )
        return call.with_files(found.files) if found else call

    def _masked(self, command: str) -> str:
        cut = CONTENT.search(command)
        shown = command[: min(cut.start() if cut else LONGEST_COMMAND, LONGEST_COMMAND)]
        is_cut = len(shown) < len(command)
        if is_cut and not cut:
            shown = shown.rpartition(" ")[0]  # Half a key would not be recognised.
        masked = hide_secrets({"command": f" {self._host.scrub(shown.rstrip())}"}, lambda *_: MASK)
        return str(masked["command"]).strip() + (" …" if is_cut else "")


def _awaited(point: Point) -> _Awaited:
    return _Awaited.model_validate(point.own_tool)


def _may_be_the_creators(point: Point, awaited: _Awaited, found: Found, is_own_event: bool) -> bool:
    if point.paths is None:
        return not is_own_event or time.time() - awaited.since > PROMPT_SECONDS
    written = (each.now.stamp[1] / 1e9 for each in found.changes.values() if each.now)
    return not is_own_event and any(moment - awaited.since > PROMPT_SECONDS for moment in written)
