# Écluse's restore points: tells what is open, saves a copy of it, or opens a copy.
# It runs inside Blender 3.4 to 5, and keeps to what mcp-for-blender's safe mode allows.
import array
import json
from typing import Any

import bpy

ASKED = ""  # JSON in hexadecimal, so that no path or name can be taken for code.


def all_data() -> list[Any]:
    """What a creator can make, and Blender leaves out of a file once nothing uses it."""
    data = bpy.data
    kinds = [data.objects, data.collections, data.meshes, data.curves, data.metaballs, data.lattices]
    kinds += [data.armatures, data.actions, data.materials, data.node_groups, data.textures, data.images]
    kinds += [data.lights, data.lightprobes, data.cameras, data.worlds, data.speakers, data.sounds]
    kinds += [data.fonts, data.volumes, data.particles, data.grease_pencils, data.masks, data.movieclips]
    kinds += [data.palettes, data.linestyles, data.paint_curves, data.cache_files]
    kinds += [getattr(data, "hair_curves", []), getattr(data, "pointclouds", [])]
    kinds += [getattr(data, "grease_pencils_v3", []), getattr(data, "annotations", [])]
    return [each for kind in kinds for each in kind if not each.library]


def label(each: Any) -> str:
    return f"{each.bl_rna.identifier} {each.name}"


def painted() -> list[Any]:
    """The images whose unsaved pixels a copy can hold: not tiles, films or renders."""
    images = [each for each in bpy.data.images if each.is_dirty and not each.library and each.channels == 4]
    return [each for each in images if each.source in ("FILE", "GENERATED") and each.size[0]]


def describe() -> dict[str, Any]:
    renders = [each for each in bpy.data.images if each.type == "RENDER_RESULT" and each.has_data]
    others = [each for each in bpy.data.images if each.is_dirty and each.source != "VIEWER"]
    unsaved = [each.name for each in renders + others if each not in painted()]
    return {"file": bpy.data.filepath, "unsaved_images": unsaved, "renders": [each.name for each in renders]}


def copy_pixels(source: Any, target: Any) -> None:
    pixels = array.array("f", [0]) * (source.size[0] * source.size[1] * 4)
    source.pixels.foreach_get(pixels)
    target.pixels.foreach_set(pixels)


def add_painting(image: Any, copies: dict[str, Any]) -> None:
    """A packed image with the same pixels. `copy()` would lose them, and a save would touch the original."""
    width, height = image.size
    copy = bpy.data.images.new(
        image.name[:40] + " (unsaved)", width, height, alpha=True, float_buffer=image.is_float
    )
    copies[image.name] = copy
    copy.colorspace_settings.is_data, copy.alpha_mode, copy.use_fake_user = True, "CHANNEL_PACKED", True
    copy_pixels(image, copy)
    copy.pack()


def keep(path: str) -> dict[str, Any]:
    unused = [each for each in all_data() if not each.users]
    facts = describe() | {"unused": [label(each) for each in unused], "was_modified": bpy.data.is_dirty}
    facts["collections"] = {
        each.name: each.objects.keys() for each in bpy.data.collections if not each.library
    }
    copies: dict[str, Any] = {}
    facts["autopack"] = bpy.data.use_autopack
    saving = bpy.context.preferences.filepaths
    images, had_changed = getattr(saving, "save_modified_images", None), bpy.context.preferences.is_dirty
    try:
        # A save must not pack the creator's files into their scene, nor write painted images over them.
        bpy.data.use_autopack = False
        if images:
            saving.save_modified_images = "NEVER_SAVE"
        for each in unused:
            each.use_fake_user = True
        for each in painted():
            add_painting(each, copies)
        facts["painted"] = {name: copy.name for name, copy in copies.items()}
        # Paths stay relative to the creator's folder, from which the copy will be opened.
        done = bpy.ops.wm.save_as_mainfile(filepath=path, copy=True, relative_remap=False, compress=False)
    finally:
        for each in copies.values():
            bpy.data.images.remove(each)
        for each in unused:
            each.use_fake_user = False
        if images:
            saving.save_modified_images = images
            bpy.context.preferences.is_dirty = had_changed
        bpy.data.use_autopack = facts["autopack"]
    return facts if done == {"FINISHED"} else {"error": str(done)}


def mark_modified() -> dict[str, Any]:
    """Some versions take a saved copy for a save, and would then quit without asking to save."""
    if not bpy.data.is_dirty:
        bpy.ops.ed.undo_push(message="Écluse")
    return describe()


def repaint(image: Any, copy: Any) -> bool:
    """An image whose file is gone takes no pixels. Its copy then stays in the scene."""
    if not image.size[0]:
        return False
    if list(image.size) != list(copy.size):
        image.scale(copy.size[0], copy.size[1])
    copy_pixels(copy, image)
    image.update()
    bpy.data.images.remove(copy)
    return True


def reopen(path: str, unused: set[str], autopack: bool | None, paintings: dict[str, str]) -> dict[str, Any]:
    bpy.ops.wm.open_mainfile(filepath=path, load_ui=False)
    if autopack:
        bpy.data.use_autopack = True
    for each in all_data():
        if label(each) in unused:
            each.use_fake_user = False
    lost = [
        name for name, kept in paintings.items() if not repaint(bpy.data.images[name], bpy.data.images[kept])
    ]
    return describe() | {"not_repainted": [paintings[name] for name in lost]}


def run(asked: dict[str, Any]) -> dict[str, Any]:
    if asked["do"] == "keep":
        return keep(asked["path"])
    if asked["do"] == "mark_modified":
        return mark_modified()
    if asked["do"] == "reopen":
        return reopen(asked["path"], set(asked["unused"]), asked["autopack"], asked["painted"] or {})
    return describe()


try:
    answer = run(json.loads(bytes.fromhex(ASKED)))
except RuntimeError as error:
    answer = {"error": str(error).strip()}
try:
    result |= answer  # type: ignore[name-defined]  # noqa: F821 (Blender Lab's server gives and returns it)
except Exception:
    print("ECLUSE " + json.dumps(answer))
