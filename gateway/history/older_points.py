"""Moves the points of format 2 into the store. Each was a folder with a manifest and one copy.

A point's folder goes only once the store has it, so a move that is cut short goes on at the next start.
"""

import hashlib
import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from .blobs import Blobs
from .store import Change, Point, Rank, Scene, Store, Version, signature

MANIFEST, CONTENT, SCENE = "point.json", "content", "scene.blend"
ANY_ROOM = 2**62


def take_in(store: Store, folder: Path, root: Path, calls: dict[str, tuple[str, str, bool]]) -> None:
    """`calls` gives each one's agent and connection id, and whether it is a restore."""
    manifests = sorted(folder.glob(f"*/{MANIFEST}"), key=lambda path: path.stat().st_mtime_ns)
    # A version was the start of a digest. What a call wrote is a later point's copy, or is still there.
    known = {path.parent: facts for path in manifests if (facts := _facts_if_whole(path))}
    sources = [each / CONTENT for each in known] + [root / facts.get("path", "") for facts in known.values()]
    digests = {digest[:16]: digest for digest in _digests(set(sources))}
    for index, (kept, facts) in enumerate(known.items()):
        if kept.name in calls:
            agent, connection, is_restore = calls[kept.name]
            rank = Rank.RESTORE if is_restore else Rank.REMOVAL
            at, tick = (kept / MANIFEST).stat().st_mtime, 2 * (index - len(known))
            point = Point(id=kept.name, agent=agent, at=at, tick=tick, rank=rank, paths=[])
            if facts["keeper"] == "blender":
                _take_scene(store, point, kept, Scene(connection=connection, facts=facts))
            else:
                _take_file(store, point, kept, facts, digests)
        shutil.rmtree(kept, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)


def _facts_if_whole(manifest: Path) -> dict[str, Any] | None:
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        stored = json.loads(manifest.read_bytes())
        if all(manifest.with_name(name).stat().st_size == size for name, size in stored["sizes"].items()):
            return dict(stored["facts"]) if manifest.parent.suffix != ".draft" else None
    return None


def _digests(files: Collection[Path]) -> list[str]:
    found = []
    for path in files:
        with suppress(OSError), path.open("rb") as file:
            found.append(hashlib.file_digest(file, "sha256").hexdigest())
    return found


def _take_scene(store: Store, point: Point, kept: Path, scene: Scene) -> None:
    def add(blobs: Blobs) -> dict[str, Version]:
        with (kept / SCENE).open("rb") as file:
            scene.digest = blobs.add(file, f"/{scene.connection}", ANY_ROOM)
        return {}

    point.scene = scene
    store.take_in(point, add)


def _take_file(
    store: Store, point: Point, kept: Path, facts: dict[str, Any], digests: dict[str, str]
) -> None:
    path, mode, before = facts["path"], facts["mode"] or 0, None
    if facts["before"]:
        if facts["before"] not in digests or facts["before"] != _digests([kept / CONTENT])[0][:16]:
            return  # Damaged.
        before = Version(digests[facts["before"]], mode, ((kept / CONTENT).stat().st_size, 0, 0))

    def add(blobs: Blobs) -> dict[str, Version]:
        if not before:
            return {}
        with (kept / CONTENT).open("rb") as file:
            blobs.add(file, path, ANY_ROOM)
        return {path: before}

    point.paths = [path]
    store.take_in(point, add)
    after = Version(digests.get(facts["after"], facts["after"]), mode) if facts["after"] else None
    store.save(point, [Change(point.id, path, signature(before), signature(after))])
