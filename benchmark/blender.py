"""What surveys and restore points add to a script, in a real Blender that .ci/run has installed."""

import os
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

from .proxies import Gateway
from .real_blender import Blender
from .rounds import Samples, heading, interleave, row

TOOLS = Path(os.environ.get("ECLUSE_TEST_TOOLS") or Path.home() / ".cache" / "ecluse-tests")
TOOL = "blender_execute_blender_code"
SCRIPT = "import bpy; bpy.data.objects[-1].location.x += 1"
# Each object has a mesh of its own: a cube, or a sphere of 482 vertices.
SCENE = """
bpy.ops.mesh.primitive_{shape}_add()
mesh = bpy.context.object.data
while len(bpy.data.objects) < {count}:
    bpy.context.scene.collection.objects.link(bpy.data.objects.new("Thing", mesh.copy()))
"""
REFERENCE = """
image = bpy.data.images.new("Reference", 4000, 3000)
image.filepath_raw, image.file_format = {path!r}, "PNG"
image.save()
bpy.data.images.remove(image)
holder = bpy.data.objects.new("Reference", None)
holder.empty_display_type, holder.data = "IMAGE", bpy.data.images.load({path!r})
bpy.context.scene.collection.objects.link(holder)
"""
# With no graphics card, drawing the scene after each edit would outweigh all the rest.
NOTHING_TO_DRAW = """
for area in bpy.context.screen.areas:
    area.type = "TEXT_EDITOR"
bpy.context.preferences.filepaths.file_preview_type = "SCREENSHOT"  # As with a viewport.
"""
# An agent thinks between two calls, and an idle connection is pictured meanwhile.
PICTURE_SECONDS = 1


def run(scratch: Path, rounds: int, scale: float) -> None:
    with ExitStack() as running:
        blender = running.enter_context(Blender(scratch / "blender", TOOLS / "servers" / "blender"))
        blender.start()
        blender.run(NOTHING_TO_DRAW)

        def gateway(name: str, **switches: bool) -> Gateway:
            connections = {
                "blender": blender.connection() | {"evidence": False, "restore_points": False} | switches
            }
            return running.enter_context(Gateway(scratch / name, name, connections=connections))

        def build(shape: str, count: int) -> None:
            blender.reset()
            blender.run(SCENE.format(shape=shape, count=count))

        def seconds(gateway: Gateway) -> float:
            client = gateway.connect()
            began = time.perf_counter()
            result = client.request("tools/call", {"name": TOOL, "arguments": {"code": SCRIPT}})
            took = time.perf_counter() - began
            if "successfully" not in str(result) or (gateway is surveyed) != ("1 object" in str(result)):
                raise RuntimeError(f"The script did not run as it should: {result}")
            if gateway is surveyed:
                time.sleep(PICTURE_SECONDS)
                client.request("tools/call", {"name": "blender_get_scene_info", "arguments": {}})
            return took

        plain, surveyed = gateway("plain"), gateway("evidence", evidence=True)
        kept = gateway("points", restore_points=True)
        many = max(20, round(2000 * scale))
        heading("Scene", "Script, s", "With evidence, s", "More, s")
        for shape, count in (("cube", 20), ("cube", many), ("uv_sphere", many)):
            build(shape, count)
            row(f"{count:,} objects ({shape})", *_beside(interleave([plain, surveyed], rounds, seconds)))
        build("cube", 20)
        blender.run(REFERENCE.format(path=str(scratch / "reference.png")))
        row("20 objects and a 12-megapixel image", *_beside(interleave([plain, surveyed], rounds, seconds)))
        heading("Scene", "Script, s", "With a point, s", "More, s")
        for count in (6, max(20, round(1280 * scale))):  # About 1 MB, and 90 MB
            build("uv_sphere", count)
            row(f"{count:,} objects (uv_sphere)", *_beside(interleave([plain, kept], rounds, seconds)))
        edits, fresh = max(2, round(100 * scale)), gateway("edits", restore_points=True)
        for _ in range(edits):
            seconds(fresh)
        heading("Small edits of that scene", "One copy, MB", "Their points on disk, MB")
        row(f"{edits}", *_megabytes(fresh.journal.parent / "history", edits))


def _megabytes(history: Path, points: int) -> list[str]:
    """That of a copy as Blender saves it, and of the store once it is compacted."""
    copy = max((file.stat().st_size for file in history.glob("blobs/*.raw")), default=0)
    while any(history.glob("blobs/*.raw")):
        time.sleep(0.2)
    if len(list(history.glob("blobs/*.zst"))) < points:
        raise RuntimeError("Some restore points were not made.")
    return [f"{size / 1e6:.1f}" for size in (copy, sum(file.stat().st_size for file in history.rglob("*")))]


def _beside(times: Samples) -> list[str]:
    """Both medians, and that of the rounds' differences."""
    without, with_it = times.by_name.values()
    more = statistics.median(after - before for before, after in zip(without, with_it, strict=True))
    return [*map(times.median, times.by_name), f"{more:.2f}"]
