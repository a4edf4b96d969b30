"""The survey's script, in Debian's Blender and in Blender 5."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.programs import installed, on_path

pytestmark = pytest.mark.real

HERE = Path(__file__).parent
CUBE = ["objects/Cube"]
KEYED = ["items/CubeAction", *CUBE]
SCENE = ["items/Scene"]
CANNOT_TELL = ["?"]
SHADER = "data.materials['Material'].node_tree.nodes['Principled BSDF']"
KINDS = ("Armature", "Empty", "Lattice", "Mball", "Rope", "Speaker", "Text")
EDITS = {
    "pass": [],
    "cube.select_set(False); bpy.context.view_layer.update()": [],
    "cube.location.x = -1": CUBE,
    "cube.location.x = -2": CUBE,
    "cube.data.vertices[7].co.z = -2": CUBE,
    "cube.data.vertices[0].co.z = float('nan')": CUBE,
    "cube.data.vertices[0].co.z = 1": CUBE,
    "cube.data.uv_layers[0].data[5].uv.x = 0.123": CUBE,
    "cube.vertex_groups.new(name='Deck').add([2], 0.5, 'REPLACE')": CUBE,
    "cube.vertex_groups['Deck'].add([2], 0.6, 'REPLACE')": CUBE,
    "cube.data.color_attributes.new('Paint', 'BYTE_COLOR', 'CORNER')": CUBE,
    "cube.data.color_attributes['Paint'].data[3].color = (1, 0, 0, 1)": CUBE,
    "cube.data.polygons[4].use_smooth = True": CUBE,
    "cube.data.edges[4].use_seam = True": CUBE,
    "bpy.ops.object.mode_set(mode='EDIT')": [],
    "bpy.ops.mesh.select_all(action='INVERT')": [],
    "edited_vertex()": CUBE,
    "edited_uv()": CUBE,
    "bpy.ops.object.mode_set(mode='OBJECT')": [],
    "cube.data.vertices.add(1)": CUBE,
    "cube.keyframe_insert('scale', frame=1)": KEYED,
    "cube.keyframe_insert('scale', frame=20)": KEYED,
    "cube.keyframe_delete('scale', frame=20)": KEYED,
    "data.actions.new('Walk').use_fake_user = True": ["items/Walk"],
    "cube['price'] = {'gold': [1, 2]}": CUBE,
    "cube['price']['gold'][1] = 3": CUBE,
    "cube.display_type = 'WIRE'": CUBE,
    "cube.driver_add('location', 1)": CUBE,
    "cube.animation_data.drivers[0].driver.expression = '0'": CUBE,
    "data.scenes[0].render.resolution_x = 64": SCENE,
    "data.scenes[0].render.image_settings.file_format = 'JPEG'": SCENE,
    "data.scenes[0].cycles.samples = 7": SCENE,
    "data.meshes.new('Spare').use_fake_user = True": CANNOT_TELL,
    "data.worlds[0].node_tree.nodes['Background'].inputs[1].default_value = 3": ["worlds/World"],
    "cube.parent = data.objects['Light']": CUBE,
    "cube.hide_set(True)": CUBE,
    "cube.modifiers.new('Bevel', 'BEVEL')": CUBE,
    "cube.modifiers['Bevel'].segments = 3": CUBE,
    "cube.modifiers['Bevel'].show_expanded = False": [],
    "nodes_with_an_input()": ["items/Scatter", *CUBE],
    "set_the_input()": CUBE,
    f"{SHADER}.inputs['Base Color'].default_value = (1, 0, 0, 1)": ["materials/Material"],
    f"{SHADER}.location.x += 100": [],
    "data.materials.new('Écume')": ["materials/Écume"],
    "cube.data.materials.append(data.materials['Écume'])": CUBE,
    "cube.data.polygons[3].material_index = 1": CUBE,
    "data.materials.remove(data.materials['Dots Stroke'])": ["materials/Dots Stroke"],
    "data.lights['Light'].energy = 5": ["objects/Light"],
    "bpy.context.scene.collection.children.link(data.collections.new('Port'))": ["collections/Port"],
    "data.collections['Port'].objects.link(cube)": CUBE,
    "bpy.context.view_layer.layer_collection.children['Port'].exclude = True": ["collections/Port"],
    "data.collections['Collection'].objects.unlink(data.objects['Camera'])": ["objects/Camera"],
    "one_of_each_kind()": [f"objects/{name}" for name in KINDS],
    "data.objects['Text'].data.body = 'Port'": ["objects/Text"],
    "data.objects['Rope'].data.splines[0].bezier_points[1].co.z = 1": ["objects/Rope"],
    "data.objects['Armature'].pose.bones[0].location.x = 1": ["objects/Armature"],
    "data.objects['Mball'].data.elements[0].radius = 3": ["objects/Mball"],
    "data.objects['Lattice'].data.points[0].co_deform.x = 3": ["objects/Lattice"],
    "hair()": ["objects/Fur"],
    "data.objects['Fur'].data.attributes['position'].data[9].vector.z = 5": ["objects/Fur"],
    "reference_image()": ["items/plan.png", "objects/Plan"],
    "assert not data.images['plan.png'].has_data, 'the survey loaded it'": [],
    "data.images['plan.png'].pixels[0] = 0.5": ["items/plan.png", "objects/Plan"],
    "data.images['plan.png'].pixels[0] = 0.75": CANNOT_TELL,
    "data.images['plan.png'].save()": ["items/plan.png", "objects/Plan"],
    "bpy.context.scene.camera = None": ["items/Scene"],
    "many_objects()": [f"objects/Crate {number:04}" for number in range(2000)],
    "data.objects['Crate 1999'].data.vertices[7].co.y += 1e-4": ["objects/Crate 1999"],
}


def inside_blender(version, script, folder, **env):
    if version == 5:
        command = [installed("blender5/bin/python")]
    else:
        command = [on_path("blender"), "--background", "--factory-startup", "-noaudio", "--python"]
    env |= {"PATH": os.defpath, "SURVEY": str(HERE.parents[1] / "connectors/blender/blender-survey.py")}
    env |= dict.fromkeys(("HOME", "TMPDIR", "FOLDER"), str(folder))
    done = subprocess.run([*command, HERE / script], env=env, capture_output=True, text=True)
    assert "SEEN " in done.stdout, done.stdout + done.stderr
    return json.loads(done.stdout.partition("SEEN ")[2].splitlines()[0])


@pytest.mark.parametrize("version", [3, 5])
def test_the_survey_sees_each_edit_and_is_the_same_after_a_restart(tmp_path, version):
    first = inside_blender(version, "blender_edits.py", tmp_path, EDITS=json.dumps(list(EDITS)))
    assert first["edits"] == EDITS
    again = inside_blender(version, "blender_edits.py", tmp_path)["last"]
    assert again | {"items/": None} == first["last"] | {"items/": None}  # A file drops unused data.


@pytest.mark.parametrize("version", [3, 5])
def test_every_kind_is_surveyed_without_a_crash_or_a_false_change(tmp_path, version):
    report = inside_blender(version, "blender_kinds.py", tmp_path)
    at_least = {"nodes": 400, "modifiers": 55, "constraints": 28, "object_data": 30}
    assert all(report["made"][family] >= count for family, count in at_least.items())
    assert (report["missed"], report["false"]) == ([], [])
    assert "ParticleSystem.particles" in report["unread"]  # So combed hair is never called unchanged.
