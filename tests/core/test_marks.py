"""Marks: from scripts, from rule files and from a server's hint."""

import pytest

from ecluse.config.connectors import load_connector
from ecluse.config.errors import ConfigError
from ecluse.core.classify import Policy, classify
from ecluse.core.marks import LONGEST_SCRIPT, read_script
from support.harness import tool

HARBOUR = """\
import bpy, bmesh, math, os, random
import numpy as np
from mathutils import Vector
from math import *
# Build a pier; do not delete or open anything
spots = [(x, 0) for x in range(4)]
spots.remove((0, 0))
wood = bpy.data.materials.new("remove me")
nodes, links = wood.node_tree.nodes, wood.node_tree.links
nodes.clear()
links.clear()
pier = bpy.data.collections.new(os.path.basename("a\\d/Pier"))
for x, y in spots:
    bpy.ops.mesh.primitive_cube_add(location=Vector((x, y, random.random())))
    plank = bpy.context.active_object
    plank.data.materials.clear()
    bpy.context.scene.collection.objects.unlink(plank)
    pier.objects.link(plank)
    print(getattr(plank, "name", ""), type(plank).__name__, "exec(os.system('x'))")
bm = bmesh.new()
bmesh.ops.remove_doubles(bm, verts=bm.verts)
bpy.ops.object.select_all(action="DESELECT")
bpy.ops.object.transform_apply()
bpy.ops.render.render(write_still=False)
"""


@pytest.mark.parametrize(
    ("code", "marks"),
    [
        (HARBOUR, ""),
        ("", ""),
        ("import unreal\nunreal.EditorLevelLibrary.spawn_actor_from_class(unreal.load_asset(p), at)", ""),
        ("import re, json\nre.compile('a')\njson.loads(t)", ""),
        ("bpy.ops.object.delete()", "deletes"),
        ("import bpy as b\nb.ops.object.delete()", "deletes"),
        ("from bpy.ops import object as o\no.delete()", "deletes"),
        ("o = bpy.ops\np = o.object\np.delete()", "deletes"),
        ("nodes = bpy.data.objects\nnodes.remove(o)", "deletes"),
        ("a = []\na = bpy.data.objects\na.remove(o)", "deletes"),
        ("found = []\ndef tidy(found): found.remove(o)\ntidy(bpy.data.objects)", "deletes"),
        ("kind = []\nfor kind in (bpy.data.objects, bpy.data.meshes): kind.remove(o)", "deletes"),
        ("bpy.ops.anim.keyframe_clear_v3d()", "reshapes"),
        ("o.keyframe_delete('location')", "reshapes"),
        ("list(map(bpy.data.objects.remove, doomed))", "deletes"),
        ("getattr(bpy.ops.object, 'delete')()", "deletes"),
        ("bpy.data.collections['Pier'].objects.unlink(o)", "deletes"),
        ("bpy.ops.wm.read_factory_settings(use_empty=True)", "deletes"),
        ("unreal.get_editor_subsystem(unreal.EditorActorSubsystem).destroy_actor(a)", "deletes"),
        ("from os import remove as tidy\ntidy(p)", "deletes files"),
        ("print(f'{open(p).read()}')", "files"),
        ("open(p, 'w')\nopen = 1", "files"),
        ("from pathlib import Path", "files"),
        ("bpy.ops.export_scene.fbx(filepath=p)", "files"),
        ("bpy.data.images.load(p)", "files"),
        ("bpy.ops.render.render(write_still=True)", "files"),
        ("unreal.EditorAssetLibrary.save_asset(p)", "files"),
        ("from urllib import request", "network"),
        ("import os as o\no.system(c)", "programs"),
        ("import somebody_elses", "unclear"),
        ("from . import math", "unclear"),
        ("from os import *", "unclear"),
        ("getattr(bpy.ops.object, 'del' + 'ete')()", "unclear"),
        ("__import__('os')", "unclear"),
        ("import sys\nsys.modules['os']", "unclear"),
        ("run = eval", "unclear"),
        ("def broken(:", "unclear"),
        ("a\0", "unclear"),
        ("'\ud800'", "unclear"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_script_is_marked_by_what_it_names(code, marks):
    assert read_script(code).marks == tuple(marks.split())


@pytest.mark.parametrize(
    "code",
    ["(" * 5000, "-" * 50_000 + "1", "a" + ".a" * 25_000, "1" + "+1" * 25_000, "x=1\n" * LONGEST_SCRIPT],
    ids=["brackets", "signs", "dots", "sum", "long"],
)
def test_a_script_too_deep_or_too_long_to_read_is_unclear(code):
    assert read_script(code).marks == ("unclear",)


def test_a_name_bound_again_and_again_keeps_its_mark():
    code = "a = bpy.ops.object\n" + "".join(f"a = a.b{n}\n" for n in range(2000)) + "a.delete()"
    assert "deletes" in read_script(code).marks


def test_marks_point_at_their_lines_and_the_first_comment_is_the_claim():
    code = (
        's = """\r\n# not this\r\n"""\r\n# ----\r\n# Tidy up\r\nopen(p)\r\nbpy.ops.object.delete()\r\nopen(q)'
    )
    script = read_script(code)
    assert (script.lines, script.claim) == ({"deletes": (7,), "files": (6, 8)}, "Tidy up")
    assert read_script("x = 1\ndef broken(:").lines == {"unclear": (2,)}


def epic(toolset, name, **arguments):
    return "call_tool", {"toolset_name": toolset, "tool_name": name, "arguments": arguments}


@pytest.mark.parametrize(
    ("kind", "name", "arguments", "marks"),
    [
        ("blender", "execute_blender_code", {"code": "open(p)"}, "files"),
        ("blender", "execute_blender_code", {"code": ["open(p)"]}, "unclear"),
        ("blender", "execute_blender_code", {"code": "", "Code": "open(p)"}, "unclear"),
        ("tripo", "execute_blender_code", {"code": "import socket"}, "network"),
        ("tripo", "delete_object", {}, "deletes"),
        ("uefn", "execute_python", {"code": "a.destroy_actor()"}, "deletes"),
        ("uefn", "delete_actors", {}, "deletes"),
        ("uefn", "spawn_actor", {}, ""),
        ("uefn", *epic("A.ProgrammaticToolset", "execute_tool_script", script="open(p)"), "files"),
        ("uefn", *epic("EditorToolset.LevelToolset", "RemoveFromScene"), "deletes"),
        ("uefn", *epic("VerseToolset.VerseToolset", "Delete"), "deletes files"),
        ("uefn", "call_tool", {"tool_name": ["Delete"]}, "unclear"),
    ],
)
def test_the_connectors_give_marks(kind, name, arguments, marks):
    found = classify(Policy(load_connector(kind)), name, arguments, False)
    assert (found.effect, found.marks) == ("mutating", tuple(marks.split()))


def test_a_destructive_hint_marks_a_change_unless_its_script_is_parsed():
    policy = Policy(load_connector("blender"))
    assert classify(policy, "wipe", {}, False, True).marks == ("deletes",)
    assert classify(policy, "wipe", {}, False, False).marks == ()
    assert classify(policy, "jump_to_tab_by_name", {}, False, True).marks == ()
    assert classify(policy, "get_scene_info", {}, False, True).marks == ()
    assert classify(policy, "execute_blender_code", {"code": "x = 1"}, False, True).marks == ()


def test_a_rule_file_adds_marks_and_scripts_are_not_remembered(tmp_path):
    rules = tmp_path / "mine.toml"
    rules.write_text('[[tools]]\nnames = ["*"]\nmarks = ["network"]')
    policy = Policy(load_connector("blender", rules))
    for number in range(5):
        found = classify(policy, "execute_blender_code", {"code": f"open({number})"}, False)
        assert (found.marks, found.script_argument) == (("files", "network"), "code")
    assert len(policy.decided) == 1
    rules.write_text('[[tools]]\nnames = ["*"]\nmarks = ["delete"]')
    with pytest.raises(ConfigError, match="deletes"):
        load_connector("generic", rules)


def test_a_gateway_takes_an_explicit_hint_even_from_an_untrusted_server_but_not_from_its_file_tools(project):
    wipe = tool("wipe", annotations={"destructiveHint": True})
    project.stub("editor", [wipe, tool("build")], trust_annotations=False)
    project.config["connections"]["files"] = {"kind": "files"}
    operator = project.serve()
    asked = [("editor", "wipe"), ("editor", "build"), ("files", "fs_write")]
    found = [
        operator("tools.classify", connection=connection, tool=name)["marks"] for connection, name in asked
    ]
    assert found == [["deletes"], [], []]
