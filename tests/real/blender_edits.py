"""Runs inside Blender: makes edits one by one, and prints what the survey saw of each.

The environment names the survey's script, and a folder for a .blend.
"""

import json
import os
from pathlib import Path

import bpy

# isort: split
import bmesh  # As a module, Blender has this only once bpy is imported.

SCRIPT = Path(os.environ["SURVEY"]).read_text("utf-8")
SAVED = Path(os.environ["FOLDER"], "edited.blend")
REST = "items/"
data = bpy.data


def survey():
    namespace = {"result": {}}  # As Blender Lab's add-on runs a script.
    exec(SCRIPT, namespace)
    lists = namespace["result"]
    del lists["unread"]
    return {f"{unit}/{item['name']}": item["is"] for unit in lists for item in lists[unit]}


def compared(before, after):
    """What differs. Where nothing does, ["?"] if the survey cannot vouch for that."""
    seen = sorted(key for key in before | after if before.get(key) != after.get(key) and key != REST)
    return seen or (["?"] if before[REST] != after[REST] or None in after[REST] else [])


def many_objects():
    for number in range(2000):
        crate = data.objects.new(f"Crate {number:04}", data.meshes["Cube"].copy())
        bpy.context.scene.collection.objects.link(crate)


def nodes_with_an_input():
    group = data.node_groups.new("Scatter", "GeometryNodeTree")
    if hasattr(group, "interface"):
        group.interface.new_socket("Count", in_out="INPUT", socket_type="NodeSocketInt")
    else:
        group.inputs.new("NodeSocketInt", "Count")
    cube.modifiers.new("Scatter", "NODES").node_group = group


def set_the_input():
    modifier = cube.modifiers["Scatter"]
    group = modifier.node_group
    [socket] = group.interface.items_tree if hasattr(group, "interface") else group.inputs
    if hasattr(modifier, "properties"):
        getattr(modifier.properties.inputs, socket.identifier).value = 12
    else:
        modifier[socket.identifier] = 12


def one_of_each_kind():
    add = bpy.ops.object
    for make in (add.text_add, add.armature_add, add.metaball_add, add.empty_add, add.speaker_add):
        make()
    add.add(type="LATTICE")
    bpy.ops.curve.primitive_bezier_curve_add()
    bpy.context.object.name = "Rope"


def hair():
    bpy.ops.object.curves_random_add()
    bpy.context.object.name = "Fur"


def reference_image():
    image = data.images.new("Plan", 4, 4)
    image.filepath_raw, image.file_format = str(SAVED.with_name("plan.png")), "PNG"
    image.save()
    data.images.remove(image)
    bpy.ops.object.empty_add(type="IMAGE")
    bpy.context.object.name = "Plan"
    bpy.context.object.data = data.images.load(str(SAVED.with_name("plan.png")))


def edited_uv():
    edited = bmesh.from_edit_mesh(cube.data)
    next(iter(edited.faces)).loops[0][edited.loops.layers.uv[0]].uv.x += 0.5


def edited_vertex():
    edited = bmesh.from_edit_mesh(cube.data)
    next(iter(edited.verts)).co.z += 0.5


def main(edits):
    seen, before = {}, survey()
    for edit in edits:
        exec(edit, globals())
        after = survey()
        seen[edit] = compared(before, after)
        before = after
    bpy.ops.wm.save_as_mainfile(filepath=str(SAVED))
    return seen


if SAVED.exists():
    bpy.ops.wm.open_mainfile(filepath=str(SAVED))
    print("SEEN", json.dumps({"last": survey()}))
else:
    cube = data.objects["Cube"]
    print("SEEN", json.dumps({"edits": main(json.loads(os.environ["EDITS"])), "last": survey()}))
