"""Restore points of a `files` connection: the bytes of the one file that a write changes."""

import json
from pathlib import Path
from typing import cast

import anyio

from ..core.calls import Call, Outcome
from ..core.message import Message
from ..errors import cause_of
from ..files.answers import FileFailure, FileRefusal
from ..files.restoring import CAUSE, CONTENT, RESTORE
from ..files.tools import FileTools
from ..gate import Turn
from ..journal.points import Point
from ..protocol.wire import Json, member
from ..upstream.builtin import FilesLink
from ..upstream.connection import Connection
from ..upstream.link import Declined
from .restorers import Assessment, NoPoint, Target


def _tools(turn: Turn) -> FileTools:
    return cast(FilesLink, turn.link).tools


class FilesRestorer:
    """A point's facts are the file's `path`, its `mode`, and its versions `before` and `after` the call."""

    def covers(self, connection: Connection, tool: str) -> bool:
        return tool in ("fs_write", "fs_edit")

    def restoring_tool(self, connection: Connection) -> str:
        return RESTORE

    async def keep(self, turn: Turn, call: Call, target: Target | None, draft: Path) -> Json:
        tools, arguments = _tools(turn), json.loads(call.arguments or "{}")
        try:
            if target:
                facts = await anyio.to_thread.run_sync(tools.keep_before_restore, target.point.facts, draft)
                if not arguments["force"]:
                    _check_untouched(facts, target)
                return facts
            return await anyio.to_thread.run_sync(
                tools.keep_before_write, call.upstream_tool, arguments, draft
            )
        except FileRefusal as refusal:
            raise Declined(refusal.reason, refusal.message) from refusal
        except (FileFailure, UnicodeError) as error:
            raise NoPoint(Message("restore.file_not_kept", cause=cause_of(error))) from error

    async def assess(self, turn: Turn, target: Target) -> Assessment:
        facts = target.point.facts
        if await anyio.to_thread.run_sync(_tools(turn).is_untouched_since, facts):
            return Assessment()
        later = [Message("restore.file_changed_since", path=facts["path"])]
        same_file = (each for each in target.later_calls if path_of(each) == facts["path"])
        later += [
            Message("restore.later_call", tool=each.tool, agent=each.agent, id=each.id) for each in same_file
        ]
        return Assessment(later)

    async def restoring_arguments(self, turn: Turn, target: Target, own: Point) -> Json:
        """Only the version that its own point holds is replaced, so no edit can slip in between."""
        return {
            **target.point.facts,
            "content": str(target.point.folder / CONTENT),
            "replaces": own.facts["before"],
        }

    def conclude(self, target: Target, result: Json, outcome: Outcome) -> Outcome:
        if cause := member(result, "_meta").get(CAUSE):
            return outcome._replace(detail=Message.from_json(cause))
        if outcome.event != "succeed":
            return outcome
        facts = target.point.facts
        code = "restore.file_back" if facts["before"] else "restore.file_removed"
        return outcome._replace(detail=Message(code, path=facts["path"]))


def _check_untouched(found: Json, target: Target) -> None:
    """Someone may have saved the file since it was assessed."""
    if found["before"] not in (target.point.facts["before"], target.point.facts["after"]):
        later = Message("restore.file_changed_since", path=found["path"])
        raise Declined("stale_version", Message("restore.needs_force", later=later))


def path_of(call: Call) -> str:
    about = call.detail.params if call.restores and call.detail else json.loads(call.arguments or "{}")
    path = about.get("path")
    return Path(path.replace("\\", "/")).as_posix() if isinstance(path, str) else ""
