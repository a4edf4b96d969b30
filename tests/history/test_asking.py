"""What `confirm_risky` holds, by the table of the manual."""

import json

import pytest

from ecluse.core.marks import read_script
from support.harness import tool

ADD = "bpy.ops.mesh.primitive_cube_add()\ncutter = bpy.context.object\n"


@pytest.mark.parametrize(
    ("code", "marks", "deleted"),
    [
        ("bpy.data.objects.remove(bpy.data.objects['Pier'])", ["deletes"], ["objects"]),
        ("for each in list(bpy.data.meshes): bpy.data.meshes.remove(each)", ["deletes"], ["objects"]),
        ("bpy.data.collections.remove(old)", ["deletes"], ["collections"]),
        ("unreal.EditorLevelLibrary.destroy_actor(statue)", ["deletes"], ["actors"]),
        ("import os\nos.remove('a')", ["deletes", "files"], ["files"]),
        ("for kind in (bpy.data.objects, bpy.data.lights): kind.remove(kind[0])", ["deletes"], ["something"]),
        ("names = [1]\nnames.remove(1)", [], []),
        (ADD + "bpy.data.objects.remove(cutter)", [], []),
        ("probe = bpy.data.objects.new('Probe', None)\nbpy.data.objects.remove(probe)", [], []),
        ("cutter = bpy.context.object\nbpy.data.objects.remove(cutter)", ["deletes"], ["objects"]),
        (
            ADD + "cutter = bpy.data.objects['Pier']\nbpy.data.objects.remove(cutter)",
            ["deletes"],
            ["objects"],
        ),
        (ADD + "for cutter in bpy.data.objects: bpy.data.objects.remove(cutter)", ["deletes"], ["objects"]),
        (ADD + "bpy.ops.object.delete()", ["deletes"], ["objects"]),
        ("bpy.ops.object.join()", ["reshapes"], []),
        ("bpy.ops.object.voxel_remesh()", ["reshapes"], []),
        ("pier.vertex_groups.clear()", ["reshapes"], []),
        ("pier.modifiers.remove(pier.modifiers[0])", ["reshapes"], []),
    ],
)
def test_deleting_is_told_from_reshaping_and_from_tidying_up_after_oneself(code, marks, deleted):
    script = read_script(code)
    assert (list(script.marks), list(script.deleted)) == (marks, deleted)


@pytest.mark.parametrize(
    ("code", "paths"),
    [
        ("bpy.ops.wm.save_mainfile()", {""}),
        ("bpy.ops.wm.save_as_mainfile(filepath=bpy.data.filepath)", {""}),
        ("bpy.ops.export_scene.fbx(filepath='//out/boat.fbx')", {"//out/boat.fbx"}),
        ("import os\nout = '/game'\nopen(os.path.join(out, 'a' + '.txt'), 'w')", {"/game/a.txt"}),
        ("open(bpy.path.abspath('//a.txt'))", {"//a.txt"}),
        ("open('//a.txt')", {None}),
        ("import os\nopen(os.path.join('/game', '/etc/a'))", {None}),
        ("out = '/game/a'\nout = other\nopen(out)", {None}),
        ("write = open\nmap(write, names)", {None}),
        ("bpy.ops.wm.save_mainfile(**options)", {None}),
        ("bpy.ops.wm.save_mainfile()\nimport shutil", {"", None}),
        ("bpy.ops.render.render(write_still=True)", {None}),
    ],
)
def test_a_path_counts_only_where_it_is_plain(code, paths):
    assert set(read_script(code).paths) == paths


def hold_of(project, operator, name, **arguments):
    request = project.agent().start(name, **arguments)
    call = operator.event(
        lambda event: (
            event.get("call", {}).get("arguments") == arguments
            and event["call"]["state"] in ("running", "awaiting_approval")
        )
    )["call"]
    if call["state"] == "awaiting_approval":
        operator("calls.close", id=call["id"])
    request.result()
    return call["hold"]


def test_looking_around_and_placing_something_new_are_not_asked_about(project):
    names = ("spawn_actor", "select_actors", "set_viewport_camera", "set_actor_property", "delete_actor")
    project.stub("uefn", [tool(name) for name in names], kind="uefn", confirm_risky=True)
    operator = project.serve()
    holds = [hold_of(project, operator, f"uefn_{name}", what=name) for name in names]
    assert holds == [None, None, None, "risky", "risky"]


def test_a_verse_file_of_the_island_is_not_asked_about_and_one_of_another_folder_is(project):
    spec = {"default": {"text": json.dumps({"result": "old"})}}
    tools = [tool("write_verse_file"), tool("read_verse_file")]
    project.stub("uefn", tools, spec, kind="uefn", confirm_risky=True)
    operator = project.serve()
    assert (
        hold_of(project, operator, "uefn_write_verse_file", relative_path="a.verse", content="a") == "risky"
    )
    (project.root / "Isle.uefnproject").write_text("{}")
    assert hold_of(project, operator, "uefn_write_verse_file", relative_path="b.verse", content="b") is None
