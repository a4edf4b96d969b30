"""Restore points of a Blender scene: Blender saves a copy of it, and later opens a copy of that copy."""

import json
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

import anyio

from ..config.connectors import script
from ..core.calls import Call, Outcome
from ..core.evidence import KINDS, compare, counted
from ..core.matching import first_text
from ..core.message import Message, sentences
from ..core.surveys import Query, SurveyPlan, object_at, printable
from ..errors import os_cause
from ..evidence.scripts import run_script
from ..gate import Turn
from ..journal.points import Point
from ..protocol.wire import Json
from ..system.files import remove, rename
from ..upstream.connection import Connection
from ..upstream.link import Declined, Lost, NotSent
from .restorers import Assessment, NoPoint, Target

TOOL = "execute_blender_code"
SCENE = "scene.blend"
RESTORED = re.compile(r"\.restored-[\d-]+$")
SHOWN_NAMES = 10
MARK_SECONDS = 5
# Blender takes note of a save only once its add-on has stopped reading requests, until its next 50 ms tick.
SETTLE_SECONDS = 0.03


class BlenderRestorer:
    """A point's facts are the `file` that was open, its `unsaved_images`, and its `unused` data."""

    def covers(self, connection: Connection, tool: str) -> bool:
        return bool(_scene_survey(connection, tool).surveys)

    def restoring_tool(self, connection: Connection) -> str:
        return TOOL

    async def keep(self, turn: Turn, call: Call, target: Target | None, draft: Path) -> Json:
        was_modified = True
        try:
            # A restore needs its own point, so there a save is tried even if one has stopped Blender.
            facts = await _ask(turn, "" if target else "point", do="keep", path=str(draft / SCENE))
            was_modified = facts.pop("was_modified", False)
        finally:
            # Also for a call that is given up meanwhile, since Blender goes on saving.
            if was_modified:
                with anyio.move_on_after(MARK_SECONDS, shield=True), suppress(NoPoint, NotSent, Lost):
                    await anyio.sleep(SETTLE_SECONDS)
                    await _ask(turn, do="mark_modified")
        # A Blender on another machine may have a folder of the same name.
        if not await anyio.Path(draft / SCENE).is_file():
            raise NoPoint(Message("blender.elsewhere"))
        return facts

    async def assess(self, turn: Turn, target: Target) -> Assessment:
        now = await _ask(turn, do="describe")
        later = [
            Message("restore.later_call", tool=each.tool, agent=each.agent, id=each.id)
            for each in target.later_calls
            if each.restores or self.covers(turn.connection, each.upstream_tool)
        ]
        if now["file"] and now["file"] != target.point.facts["file"]:
            later.append(Message("blender.other_file", path=printable(now["file"])))
        later += await _changes_since(turn, target)
        # No survey sees every edit, and Blender tells of none.
        later.append(Message("blender.cannot_rule_out"))
        images = now["unsaved_images"]
        return Assessment(later, [Message("blender.unsaved_images", names=_listed(images))] if images else [])

    async def restoring_arguments(self, turn: Turn, target: Target, own: Point) -> Json:
        root = turn.connection.config.root
        try:
            path = await anyio.to_thread.run_sync(_copy_out, target.point, root)
        except OSError as error:
            cause = os_cause(error)
            detail = Message("blender.not_copied", path=str(error.filename or root), cause=cause)
            raise Declined("no_restore_point", detail) from error
        facts = target.point.facts
        asked = {"path": str(path), "unused": facts["unused"], "autopack": facts.get("autopack")}
        return {"code": _script(do="reopen", **asked)}

    def conclude(self, target: Target, result: Json, outcome: Outcome) -> Outcome:
        if outcome.event != "succeed":
            return outcome
        try:
            opened = _answer_in(result)["file"]
        except NoPoint as error:
            return outcome._replace(event="fail", reason="tool_error", detail=error.message)
        detail = Message("blender.scene_back", path=opened)
        if images := target.point.facts["unsaved_images"]:
            detail = sentences(detail, Message("blender.images_not_kept", names=_listed(images)))
        return outcome._replace(detail=detail)


def _scene_survey(connection: Connection, tool: str) -> SurveyPlan:
    """The connector's own survey, which is for exactly the tools that work on the open scene."""
    plan = connection.policy.connector.survey_plan(tool, {}, False, connection.catalog.tools)
    return SurveyPlan(tuple(survey for survey in plan.surveys if survey.look.is_script))


async def _changes_since(turn: Turn, target: Target) -> list[Message]:
    if not (then := target.last_survey):
        return []
    plan = _scene_survey(turn.connection, TOOL)
    results = {}
    with suppress(Declined):
        results = {look.key: await run_script(turn, look) for look in plan.looks()}
    parts = compare(plan, then, then.filled(plan, results)).parts
    return [
        Message("blender.changed_since", what=counted(part, kind), names=_listed(part.names[kind]))
        for part in parts
        for kind in KINDS
        if part.counts[kind]
    ]


def _listed(names: list[str]) -> str:
    return ", ".join(map(printable, names[:SHOWN_NAMES])) + ("…" if len(names) > SHOWN_NAMES else "")


def _script(**asked: object) -> str:
    data = json.dumps(asked).encode().hex()
    return script("blender", "blender-restore.py").replace('ASKED = ""', f'ASKED = "{data}"', 1)


async def _ask(turn: Turn, name: str = "", **asked: object) -> Json:
    look = Query(TOOL, {"code": _script(**asked)}, is_script=True)
    try:
        return _answer_in(await run_script(turn, look, name))
    except Declined as error:
        raise NoPoint(error.message) from error


def _answer_in(result: Json) -> Json:
    answer = object_at(result, "result", after="ECLUSE ") or {}
    if not isinstance(answer.get("file"), str):
        cause = answer.get("error") or first_text(result) or ""
        raise NoPoint(Message("blender.refused", cause=printable(cause)))
    return answer


def _copy_out(point: Point, root: Path) -> Path:
    """A new file for Blender to open. Beside the creator's own, its relative paths lead where they did."""
    own = Path(point.facts["file"] or root / "untitled.blend")
    folder = own.parent if own.parent.is_dir() else root
    name = f"{RESTORED.sub('', own.stem)}.restored-{time.strftime('%Y%m%d-%H%M%S')}"
    path, number = folder / f"{name}.blend", 1
    while os.path.lexists(path):
        number += 1
        path = folder / f"{name}-{number}.blend"
    unfinished = path.with_suffix(".part")
    try:
        shutil.copyfile(point.folder / SCENE, unfinished)
        rename(unfinished, path)
    finally:
        remove(unfinished)
    return path
