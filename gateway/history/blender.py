"""Blender's scenes: Blender saves a copy of one, and later opens that copy, or takes objects from it."""

import json
import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from ..config.connectors import script
from ..core.evidence import Snapshot, compare, counted
from ..core.matching import first_text
from ..core.message import Message
from ..core.surveys import Query, SurveyPlan, object_at, printable
from ..evidence.scripts import run_script
from ..gate import Turn
from ..protocol.wire import Json
from ..system.files import make_folder, replace_file
from ..upstream.connection import Connection
from ..upstream.link import Declined, Lost, NotSent
from .blobs import Blobs
from .folder import OWN_DRAFTS, NoPoint
from .store import LAST_RESERVE_BYTES, RESERVE_BYTES, Scene, Store

TOOL = "execute_blender_code"
RESTORE, BRING_BACK = "blender-restore.py", "blender-bring-back.py"
OPEN_FILE = "open file"
# The file that had a scene's name. No restore removes or overwrites one.
KEPT_BESIDE = re.compile(r"\.before-\d{8}-\d{6}(-\d+)?\.blend$")
SHOWN_NAMES = 10
MARK_SECONDS = 5
# Blender takes note of a save only once its add-on has stopped reading requests, until its next 50 ms tick.
SETTLE_SECONDS = 0.03


def works_on_scene(connection: Connection, tool: str) -> bool:
    return bool(_scene_survey(connection, tool).surveys)


def _scene_survey(connection: Connection, tool: str) -> SurveyPlan:
    """The connector's own survey, which is for exactly the tools that work on the open scene."""
    plan = connection.policy.connector.survey_plan(tool, {}, False, connection.catalog.tools)
    return SurveyPlan(tuple(survey for survey in plan.surveys if survey.look.is_script))


def place_of(written: str | None, opened: str | None) -> str | None:
    """Where a path in a script leads, if that is plain. An empty one stands for the open file."""
    if written == "":
        return OPEN_FILE
    if written and written.startswith("//"):
        return str(Path(opened).parent / written[2:]) if opened and os.path.isabs(opened) else None
    return written if written and os.path.isabs(written) else None


# Keeping


async def keep(turn: Turn, store: Store, for_restore: bool = False) -> tuple[Scene, Path]:
    """The scene, and its draft. The caller removes the draft's folder."""
    if store.blobs.room(LAST_RESERVE_BYTES if for_restore else RESERVE_BYTES) <= 0:
        raise NoPoint(Message("history.no_room"))
    draft = store.drafts / os.urandom(8).hex() / "scene.blend"
    was_modified = True
    try:
        make_folder(draft.parent)
        # A restore needs its own point, so there a save is tried even if one has stopped Blender.
        facts = await _ask(turn, "" if for_restore else "point", do="keep", path=str(draft))
        was_modified = facts.pop("was_modified", False)
        if not draft.is_file():  # A Blender on another machine may have a folder of the same name.
            raise NoPoint(Message("blender.elsewhere"))
    except BaseException:
        shutil.rmtree(draft.parent, ignore_errors=True)
        raise
    finally:
        # Also for a call that is given up meanwhile, since Blender goes on saving.
        if was_modified:
            with anyio.move_on_after(MARK_SECONDS, shield=True), suppress(NoPoint, NotSent, Lost):
                await anyio.sleep(SETTLE_SECONDS)
                await _ask(turn, do="mark_modified")
    return Scene(connection=turn.connection.id, facts=facts), draft


def why_not_whole(scene: Scene) -> Message | None:
    names = [name for name in scene.facts["unsaved_images"] if name not in scene.facts.get("renders", ())]
    return Message("blender.images_not_kept", names=listed(names)) if names else None


# How things stand


async def describe(turn: Turn) -> Json:
    """The `file` that is open, and the `unsaved_images` that no point can hold."""
    return await _ask(turn, do="describe")


async def hand_edits(turn: Turn, then: Snapshot) -> list[Message]:
    """What has been added or changed since a survey."""
    plan = _scene_survey(turn.connection, TOOL)
    results = {}
    with suppress(Declined):
        results = {look.key: await run_script(turn, look) for look in plan.looks()}
    return [
        Message("blender.changed_since", what=counted(part, kind), names=listed(part.names[kind]))
        for part in compare(plan, then, then.filled(plan, results)).parts
        for kind in ("added", "changed")
        if part.counts[kind]
    ]


async def objects_in_scene(turn: Turn, names: Sequence[str]) -> list[str]:
    """Those of `names` that are there. Raises `Declined` if Blender's server forbids bringing
    objects back.
    """
    try:
        return list((await _ask(turn, source=BRING_BACK, do="find", names=list(names)))["found"])
    except (NotSent, NoPoint) as error:
        if turn.connection.editor.is_closed:
            raise
        raise Declined("safe_mode", Message("blender.safe_mode")) from error


# Going back


def home_of(scene: Scene, made_in: str | None, root: Path) -> Path | None:
    """The file that a scene had, in a project folder that may have moved. `None` if it never had one."""
    if not (name := scene.facts["file"]):
        return None
    file = Path(name)
    if made_in and file.is_relative_to(made_in):
        return Path(os.path.realpath(root / file.relative_to(made_in)))
    return Path(os.path.realpath(file)) if file.parent.is_dir() else None


def write_scene(blobs: Blobs, scene: Scene, file: Path | None, root: Path) -> tuple[Path, Path | None]:
    """Under its own name, so that its caches and relative paths hold. What had that name is
    kept beside it.
    """
    stamp = time.strftime("%Y%m%d-%H%M%S")
    file = file or _unused(root / f"{Path(scene.facts['file']).stem or 'untitled'}.restored-{stamp}.blend")
    file.parent.mkdir(parents=True, exist_ok=True)
    beside = _unused(file.with_name(f"{file.stem}.before-{stamp}.blend")) if file.exists() else None
    if beside:
        with file.open("rb") as old:
            replace_file(beside, iter(lambda: old.read(1 << 20), b""))
    replace_file(file, blobs.chunks(scene.digest))
    return file, beside


def _unused(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in range(1, 1000))
    return next(name for name in names if not os.path.lexists(name))


def write_source(blobs: Blobs, scene: Scene, opened: str, root: Path) -> Path:
    """A copy to take objects from. Beside the creator's file, its relative paths stay as they are."""
    file = (Path(opened).parent if opened else root) / f"{OWN_DRAFTS}{os.urandom(6).hex()}.tmp"
    replace_file(file, blobs.chunks(scene.digest))
    return file


def reopening(scene: Scene, file: Path) -> Query:
    facts = {key: scene.facts.get(key) for key in ("unused", "autopack", "painted")}
    return _query(RESTORE, do="reopen", path=str(file), **facts)


def bringing_back(scene: Scene, source: Path, names: Sequence[str]) -> Query:
    holders = scene.facts.get("collections", {})
    places = {name: [holder for holder, held in holders.items() if name in held] for name in names}
    return _query(BRING_BACK, do="bring_back", path=str(source), places=places)


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(printable, names[:SHOWN_NAMES])) + ("…" if len(names) > SHOWN_NAMES else "")


def _query(source: str, **asked: object) -> Query:
    data = json.dumps(asked).encode().hex()
    code = script("blender", source).replace('ASKED = ""', f'ASKED = "{data}"', 1)
    return Query(TOOL, {"code": code}, is_script=True)


async def _ask(turn: Turn, name: str = "", source: str = RESTORE, **asked: object) -> Json:
    try:
        return answer_in(await run_script(turn, _query(source, **asked), name))
    except Declined as error:
        raise NoPoint(error.message) from error


def answer_in(result: Json) -> Json:
    answer = object_at(result, "result", after="ECLUSE ") or {}
    if not isinstance(answer.get("file"), str):
        cause = answer.get("error") or first_text(result) or ""
        raise NoPoint(Message("blender.refused", cause=printable(cause)))
    return answer
