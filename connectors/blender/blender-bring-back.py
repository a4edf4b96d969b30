# Écluse's "Bring back": takes objects from a restore point into the open scene, and leaves all else as it is.
# mcp-for-blender's safe mode forbids it, which is why it is a script of its own.
import json
from typing import Any

import bpy

ASKED = ""  # JSON in hexadecimal, so that no path or name can be taken for code.


def in_scene(name: str) -> Any:
    found = bpy.data.objects.get((name, None))
    return found if found and found.users_collection else None


def kinds() -> list[str]:
    fields = bpy.data.bl_rna.properties
    return [
        each.identifier for each in fields if each.type == "COLLECTION" and each.identifier != "libraries"
    ]


def forget(path: str) -> None:
    for library in list(bpy.data.libraries):
        if bpy.path.basename(library.filepath) == bpy.path.basename(path):
            bpy.data.libraries.remove(library)


def needed(path: str, names: list[str]) -> dict[str, list[str]]:
    """All that the objects use, by its own names. Appending would rename what is still there."""
    try:
        with bpy.data.libraries.load(path, link=True) as (source, taken):
            if missing := [name for name in names if name not in source.objects]:
                raise RuntimeError("Not in the restore point: " + ", ".join(missing))
            taken.objects = list(names)
        library = taken.objects[0].library
        listed = [kind for kind in kinds() if hasattr(source, kind)]
        return {
            kind: [each.name for each in getattr(bpy.data, kind) if each.library == library]
            for kind in listed
        }
    finally:
        forget(path)


def bring_back(path: str, places: dict[str, list[str]]) -> None:
    names = {kind: found for kind, found in needed(path, list(places)).items() if found}
    twins = {kind: [getattr(bpy.data, kind).get((name, None)) for name in names[kind]] for kind in names}
    try:
        with bpy.data.libraries.load(path, link=False) as (_, taken):
            for kind in names:
                setattr(taken, kind, list(names[kind]))
    finally:
        forget(path)
    copies = {kind: list(zip(names[kind], getattr(taken, kind), twins[kind], strict=True)) for kind in names}
    wanted = {name: (copy, twin) for name, copy, twin in copies["objects"] if name in places}
    own_data = {copy.data for copy, _ in wanted.values()}
    for name, (copy, twin) in wanted.items():
        if twin:
            twin.user_remap(copy)
            bpy.data.objects.remove(twin)
        copy.name, copy.use_fake_user = name, False
        holders = [bpy.data.collections.get((each, None)) for each in places[name]]
        for holder in [each for each in holders if each and each.users] or [bpy.context.scene.collection]:
            if name not in holder.objects:
                holder.objects.link(copy)
    spare = []
    for kind, found in copies.items():
        for name, copy, twin in found:
            if kind == "objects" and name in places:
                continue
            # An object's own data comes back as it was, unless other objects share it.
            if copy and twin and copy != twin and (twin.users or copy not in own_data):
                copy.user_remap(twin)
                spare.append(copy)
            elif copy:
                copy.use_fake_user = False
    bpy.data.batch_remove(spare)
    bpy.context.view_layer.update()
    if not bpy.app.background:
        bpy.ops.ed.undo_push(message="Écluse")


def run(asked: dict[str, Any]) -> dict[str, Any]:
    if asked["do"] == "bring_back":
        bring_back(asked["path"], asked["places"])
    return {"file": bpy.data.filepath, "found": [name for name in asked.get("names", []) if in_scene(name)]}


try:
    answer = run(json.loads(bytes.fromhex(ASKED)))
except (RuntimeError, OSError) as error:
    answer = {"error": str(error).strip()}
try:
    result |= answer  # type: ignore[name-defined]  # noqa: F821 (Blender Lab's server gives and returns it)
except Exception:
    print("ECLUSE " + json.dumps(answer))
