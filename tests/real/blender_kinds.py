"""Runs inside Blender: surveys one of each kind that it has of node, modifier, constraint and object data.

It prints how many it made, those that the survey did not see, and what seemed to change with no edit.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

import bpy

SCRIPT = compile(Path(os.environ["SURVEY"]).read_text("utf-8"), "survey", "exec")
data = bpy.data


def survey():
    namespace = {"result": {}}
    exec(SCRIPT, namespace)
    lists = namespace["result"]
    unread = lists.pop("unread")
    return {f"{unit}/{item['name']}": item["is"] for unit in lists for item in lists[unit]}, unread


def choices(struct):
    return struct.bl_rna.properties["type"].enum_items.keys()


def add(kind, name):
    bpy.ops.object.add(type=kind)
    bpy.context.object.name = name
    return bpy.context.object


def nodes():
    for name in dir(bpy.types):
        if isinstance(getattr(bpy.types, name), type) and issubclass(
            getattr(bpy.types, name), bpy.types.Node
        ):
            for family in ("Shader", "Geometry", "Compositor", "Texture"):
                tree = data.node_groups.new(f"{family} {name}", f"{family}NodeTree")
                try:
                    tree.nodes.remove(tree.nodes.new(name))
                except RuntimeError:  # It is not of this family.
                    data.node_groups.remove(tree)
                else:
                    yield f"items/{tree.name}", lambda tree=tree, name=name: tree.nodes.new(name)


def modifiers():
    pencil = "GPENCIL" if "GPENCIL" in choices(bpy.types.Object) else "GREASEPENCIL"
    for kind in choices(bpy.types.Modifier):
        owner = add("VOLUME" if kind in ("MESH_TO_VOLUME", "VOLUME_DISPLACE") else "MESH", f"Modifier {kind}")
        if kind.startswith("GREASE_PENCIL") or kind == "LINEART":
            data.objects.remove(owner)
            owner = add(pencil, f"Modifier {kind}")
        yield f"objects/{owner.name}", lambda owner=owner, kind=kind: owner.modifiers.new(kind, kind)


def constraints():
    for kind in choices(bpy.types.Constraint):
        bpy.ops.object.armature_add()
        owner = bpy.context.object
        owner.name = f"Constraint {kind}"
        yield (
            f"objects/{owner.name}",
            lambda owner=owner, kind=kind: owner.pose.bones[0].constraints.new(kind),
        )


def object_data():
    for kind in choices(bpy.types.Object):
        yield f"objects/Data {kind}", lambda kind=kind: add(kind, f"Data {kind}")
    for kind in choices(bpy.types.Light):
        yield f"objects/{kind}", lambda kind=kind: link(kind, data.lights.new(kind, kind))
    for kind in choices(bpy.types.Texture):
        empty = add("MESH", f"Texture {kind}").modifiers.new("Displace", "DISPLACE")
        yield (
            f"objects/Texture {kind}",
            lambda empty=empty, kind=kind: setattr(empty, "texture", data.textures.new(kind, kind)),
        )


def link(name, object_data):
    bpy.context.scene.collection.objects.link(data.objects.new(name, object_data))


def differing(before, after):
    return {key for key in before | after if before.get(key) != after.get(key)}


report = {"made": {}, "missed": [], "false": [], "unread": []}
for family in (nodes, modifiers, constraints, object_data):
    bpy.ops.wm.read_homefile()
    steps = list(family())
    bpy.context.view_layer.update()
    before, _ = survey()
    made = set()
    for key, step in steps:
        with suppress(TypeError):  # Blender lists a few kinds that it no longer makes.
            step()
            made.add(key)
    bpy.context.view_layer.update()
    after, unread = survey()
    bpy.context.scene.frame_set(bpy.context.scene.frame_current)
    report["made"][family.__name__] = len(made)
    report["missed"] += sorted(
        key for key in made if key not in differing(before, after) or None in after[key]
    )
    report["false"] += sorted(differing(after, survey()[0]))
    report["unread"] += unread
print("SEEN", json.dumps(report))
