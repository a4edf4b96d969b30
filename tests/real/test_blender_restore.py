"""Going back, in a real Blender behind mcp-for-blender, and in Blender 5 behind a mock of Blender Lab."""

import json

import pytest

from support.harness import OperatorError, tool
from support.history import on_disk

pytestmark = pytest.mark.real

WIPE = "import bpy\nfor each in list(bpy.data.objects): bpy.data.objects.remove(each)"
HARBOUR = """
image = bpy.data.images.new("Wood", 4, 4)
image.filepath_raw, image.file_format = folder + "/wood.png", "PNG"
image.save()
bpy.data.images.remove(image)
bpy.ops.wm.save_as_mainfile(filepath=folder + "/harbour.blend")
nodes = bpy.data.materials["Material"].node_tree.nodes
nodes.new("ShaderNodeTexImage").image = bpy.data.images.load("//wood.png")
bpy.data.objects["Cube"].name = "Pier"
bpy.data.materials.new("Spare")
"""
SCENE = """
import bpy, json
wood, spare = bpy.data.images.get("wood.png"), bpy.data.materials.get("Spare")
print(json.dumps({
    "objects": sorted(bpy.data.objects.keys()),
    "wood": wood and [wood.filepath, wood.size[0]],
    "spare": spare and spare.users,
}))
"""
FLAG = """
bpy.ops.mesh.primitive_grid_add()
flag = bpy.data.objects["Grid"]
flag.name = "Flag"
cache = flag.modifiers.new("Cloth", "CLOTH").point_cache
cache.frame_end, cache.use_disk_cache = 10, True
with bpy.context.temp_override(point_cache=cache):
    bpy.ops.ptcache.bake(bake=True)
bpy.ops.wm.save_mainfile()
"""
FLAG_AT_10 = """
bpy.context.scene.frame_set(10)
flag = bpy.data.objects["Flag"].evaluated_get(bpy.context.evaluated_depsgraph_get())
print(round(flag.data.vertices[0].co.z, 4))
bpy.context.scene.frame_set(1)
"""
DEFAULT = {"objects": ["Camera", "Cube", "Light"], "wood": None, "spare": None}


def serve(project, connection):
    """An operator, and a function that runs a script as an agent and gives its call."""
    project.config["connections"]["blender"] = connection | {"restore_points": True}
    operator, ada = project.serve(), project.agent()

    def run(code):
        text = ada.call("blender_execute_blender_code", code=code).text
        return operator("calls.get", id=operator("calls.list", limit=1)["calls"][0]["id"]) | {"told": text}

    return operator, run


def refusal(operator, **asked):
    try:
        call = operator("calls.restore", **asked)
    except OperatorError as error:
        return error.reason
    return call["state"] == "refused" and call["reason"]


def test_a_wiped_scene_comes_back_under_its_own_name_and_what_had_it_is_kept(project, blender):
    folder = project.folder / 'l\'île "{x}"'
    folder.mkdir()
    blender.run(f"folder = {str(folder)!r}\n{HARBOUR}")
    blender.run("bpy.ops.ed.undo_push()")  # As any edit by hand does.
    saved = folder / "harbour.blend"
    as_saved = saved.read_bytes()
    as_it_was = {"objects": ["Camera", "Light", "Pier"], "wood": ["//wood.png", 4], "spare": 0}
    operator, run = serve(project, blender.connection(BLENDER_MCP_SAFE_MODE="1") | {"evidence": True})

    wipe = run(WIPE)
    assert wipe["restorable"] and json.loads(blender.run(SCENE)) == as_it_was | {"objects": []}
    # Blender still asks to save when it quits.
    assert blender.run("print(bpy.data.is_dirty, bpy.data.filepath)") == f"True {saved}"
    blender.run("bpy.context.scene.collection.objects.link(bpy.data.objects.new('Gull', None))")
    preview = operator("calls.preview_restore", id=wipe["id"])
    assert "+1 object: Gull" in json.dumps(preview["later"]) and not preview["would_lose"]
    assert refusal(operator, id=wipe["id"]) == "stale_version"

    back = operator("calls.restore", id=wipe["id"], force=True)
    assert back["state"] == "succeeded" and json.loads(blender.run(SCENE)) == as_it_was
    assert blender.run("print(bpy.data.filepath)") == str(saved)
    [beside] = set(folder.iterdir()) - {saved, folder / "wood.png"}
    assert beside.name.startswith("harbour.before-") and beside.name in back["detail"]

    operator("calls.restore", id=back["id"], force=True)
    assert json.loads(blender.run(SCENE)) == as_it_was | {"objects": ["Gull"]}

    blender.kill()
    blender.start()
    assert json.loads(blender.run(SCENE)) == DEFAULT
    assert operator("calls.restore", id=wipe["id"], force=True)["state"] == "succeeded"
    assert json.loads(blender.run(SCENE)) == as_it_was
    assert beside.read_bytes() == as_saved and len(list(folder.glob("*.before-*"))) == 3
    assert not list(folder.glob("*.blend1"))


def test_a_scene_never_saved_comes_back_and_painting_goes_with_its_scene(project, blender):
    operator, run = serve(project, blender.connection())
    blender.run("bpy.data.objects['Cube'].name = 'Pier'")
    wipe = run(WIPE)
    blender.run("bpy.data.images.new('Sail', 2, 2).pixels[0] = 1")
    back = operator("calls.restore", id=wipe["id"], force=True)
    [opened] = project.root.glob("*.blend")
    assert opened.name in back["detail"] and "Pier" in json.loads(blender.run(SCENE))["objects"]
    assert blender.run("print('Sail' in bpy.data.images)") == "False"
    operator("calls.restore", id=back["id"], force=True)
    assert blender.run("print(bpy.data.images['Sail'].pixels[0])") == "1.0"


def test_pixels_that_no_point_can_hold_are_named_and_need_consent(project, blender):
    operator, run = serve(project, blender.connection())
    wipe = run(WIPE)
    blender.run("bpy.data.images.new('Tiles', 2, 2, tiled=True).pixels[0] = 1")
    assert "Tiles" in json.dumps(operator("calls.preview_restore", id=wipe["id"])["would_lose"])
    assert refusal(operator, id=wipe["id"], force=True) == "discard_required"
    unwhole = run(WIPE)
    assert not unwhole["restorable"] and "Tiles" in unwhole["no_way_back"]
    assert operator("calls.restore", id=wipe["id"], force=True, discard=True)["state"] == "succeeded"


def test_one_restore_brings_back_a_scene_its_file_its_painting_and_its_baked_cloth(project, blender):
    blender.run(f"folder = {str(project.root)!r}\n{HARBOUR}\n{FLAG}")
    blender.run("bpy.data.images['wood.png'].pixels[0] = 1")
    hanging, before = blender.run(FLAG_AT_10), on_disk(project.root)
    assert float(hanging) < -0.1 and any(name.endswith(".bphys") for name in before)
    operator, run = serve(project, blender.connection())

    run("import bpy; bpy.data.images.remove(bpy.data.images['wood.png'])")
    run(WIPE + "\nbpy.ops.wm.save_mainfile()")
    assert blender.run("print(len(bpy.data.objects))") == "0"
    [checkpoint] = operator("checkpoints.list")["checkpoints"]
    assert operator("checkpoints.restore", id=checkpoint["id"], force=True)["state"] == "succeeded"

    assert blender.run("print(bpy.data.images['wood.png'].pixels[0])") == "1.0"
    assert blender.run(FLAG_AT_10) == hanging
    now = on_disk(project.root)
    assert all(now[name] == before[name] for name in before if name != "harbour.blend")
    blender.kill()
    blender.start()
    blender.run(f"bpy.ops.wm.open_mainfile(filepath={str(project.root / 'harbour.blend')!r})")
    assert json.loads(blender.run(SCENE))["objects"] == ["Camera", "Flag", "Light", "Pier"]


def test_one_object_comes_back_in_its_collection_and_all_else_stays(project, blender):
    blender.run(f"folder = {str(project.root)!r}\n{HARBOUR}")
    operator, run = serve(project, blender.connection())
    wipe = run(WIPE)
    blender.run("bpy.context.scene.collection.objects.link(bpy.data.objects.new('Gull', None))")
    files = set(on_disk(project.root))

    assert operator("calls.restore", id=wipe["id"], only=["Pier"])["state"] == "succeeded"
    assert json.loads(blender.run(SCENE))["objects"] == ["Gull", "Pier"]
    pier = "pier = bpy.data.objects['Pier']\nprint(pier.users_collection[0].name, len(pier.data.vertices), "
    seen = blender.run(
        pier + "pier.active_material.name, *bpy.data.materials.keys(), len(bpy.data.libraries))"
    )
    assert seen.replace(" Dots Stroke", "") == "Collection 8 Material Material Spare 0"
    assert set(on_disk(project.root)) == files
    assert refusal(operator, id=wipe["id"], only=["Pier"]) == "stale_version"


def test_safe_mode_forbids_one_object_and_the_whole_scene_is_offered(project, blender):
    operator, run = serve(project, blender.connection(BLENDER_MCP_SAFE_MODE="1"))
    wipe = run(WIPE)
    assert refusal(operator, id=wipe["id"], only=["Cube"]) == "safe_mode"
    assert "whole scene" in operator("calls.list", limit=1)["calls"][0]["detail"]


def test_a_script_is_held_for_its_files_only_if_they_could_not_come_back(project, blender):
    blender.run(f"folder = {str(project.root)!r}\n{HARBOUR}")
    operator, run = serve(project, blender.connection() | {"confirm_risky": True})
    assert run("import bpy; bpy.data.objects['Pier'].location.x = 1")["state"] == "succeeded"
    assert run("import bpy; bpy.ops.wm.save_mainfile()")["state"] == "succeeded"
    export = "import bpy; bpy.ops.export_mesh.stl(filepath={!r})"
    assert run(export.format(str(project.root / "pier.stl")))["evidence"]["files"]["added"] == ["pier.stl"]
    project.agent().start(
        "blender_execute_blender_code", code=export.format(str(project.folder / "pier.stl"))
    )
    assert operator.held()["marks"] == ["files"]


def test_blender_5_goes_back_and_says_when_it_cannot_save(project, lab):
    operator, run = serve(project, lab)
    run("import bpy; bpy.data.materials.new('Spare')")
    wipe = run(WIPE)
    assert operator("calls.restore", id=wipe["id"], force=True)["state"] == "succeeded"
    stdout = json.JSONDecoder().raw_decode(run(SCENE)["told"])[0]["stdout"]
    assert json.loads(stdout) == DEFAULT | {"spare": 0}

    # As on a full disk, or where Blender has no right to the gateway's folder.
    run(
        "import bpy, shutil, os\n"
        "bpy.app.handlers.save_pre.append(lambda path, *_: shutil.rmtree(os.path.dirname(path)))"
    )
    unkept = run(WIPE)
    assert unkept["state"] == "succeeded" and not unkept["restorable"]
    assert "Blender answered" in unkept["no_way_back"]
    assert refusal(operator, id=wipe["id"], force=True) == "no_restore_point"


def test_a_copy_saved_on_another_machine_is_no_point(project):
    saved = {"status": "ok", "result": {"file": "", "unsaved_images": [], "unused": []}}
    spec = {"default": {"result": {"content": [], "structuredContent": saved}}}
    project.stub("blender", [tool("execute_blender_code")], spec, kind="blender")
    _, run = serve(project, project.config["connections"]["blender"])
    call = run(WIPE)
    assert not call["restorable"] and "may be running on another" in call["no_way_back"]
