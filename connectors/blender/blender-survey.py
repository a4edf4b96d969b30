# Écluse's survey: a digest of each object, material, collection, world and other item. It only reads.
# It runs inside Blender 3.4 to 5, and keeps to what mcp-for-blender's safe mode allows.
#
# Reading a property can crash Blender, load a file or run an add-on. So it reads only Blender's own editable
# numbers, texts and references to data, and the PARTS below. It owns up to whatever else it meets: a null
# digest stands for something unread, and the item without a name for all that no list holds.
import array
import json
from typing import Any

import bmesh
import bpy


def words(text: str) -> set[str]:
    return set(text.split())


# Nested settings and lists that are known to be safe, as are the `*_items` of a node.
PARTS = words("""
    animation_data aovs asset_data background_images bake bevel_profile boids bones channelbags clump_curve
    collections_all collision_settings color_mapping color_ramp colors colorspace_settings constraints cursor
    curve curve_mapping curves custom_curve custom_profile display display_settings dof driver drivers eevee
    effector_weights elements entries exporters falloff_curve fcurves ffmpeg field file_slots force_field_1
    force_field_2 format freestyle_settings grease_pencil grease_pencil_modifiers grease_pencil_settings grid
    hydra image_settings image_user interface items_tree key_blocks layer_slots layers light_linking
    light_settings lightgroups lineart linesets map_curve mapping material_slots mist_settings modifiers
    modules motion_blur_shutter_curve nla_tracks particle_systems point_cache pose pose_markers projectors
    ray_tracing_options render rigid_body rigid_body_constraint rigidbody_world roughness_curve segments
    sequence_editor sequences settings shader_effects slots splines stereo strips tags targets text_boxes
    texture_mapping timeline_markers twist_curve unit_settings variables vertex_groups view_layers
    view_settings views
""")
# Long lists of like things, which are read a column at a time.
TABLES = words("bezier_points body_format data keyframe_points points sampled_points")
# What only says how Blender's own panels look, follows from the rest, or has a function of its own here.
UNSEEN = words("""
    action_slot action_suitable_slots all_objects animation_visualization bakes bbone_custom_handle_end
    bbone_custom_handle_start bone bone_group bone_groups channels child children collection_children
    collection_objects collections collision color_set custom_shape_transform depsgraph dimensions edit_bones
    edit_format enum_definition eval_time face_maps grids group groups head head_local ik_param inputs
    is_active is_expanded is_runtime_data joint_bindings keying_sets keying_sets_all layer_collection library
    library_weak_reference linear_colorspace_settings links matrix matrix_basis matrix_local matrix_world
    meta_stack motion_path node_warnings nodes objects original outputs override_library packed_file
    paint_active_slot paired_output panel_states panels point_caches preview preview_render_type properties
    reference_key relative_key rna_type safe_areas sequencer_colorspace_settings sequences_all shading
    show_expanded slot soft_body solver_result stereo_3d_format stereo_views strips_all tag tail tail_local
    texspace_location texspace_size textbox_state texture_paint_images texture_paint_slots tool_settings
    transform_orientation_slots use_extra_user use_preview_world
""")
NODE_LOOKS = set(bpy.types.Node.bl_rna.properties.keys()) - {"name", "label", "mute"}
GEOMETRY = words("Mesh Curves PointCloud")
# An attribute's field, the numbers in it, and their type.
FIELDS = {
    "FLOAT": ("value", 1, "f"),
    "INT": ("value", 1, "i"),
    "INT8": ("value", 1, "i"),
    "BOOLEAN": ("value", 1, "?"),
    "FLOAT2": ("vector", 2, "f"),
    "FLOAT_VECTOR": ("vector", 3, "f"),
    "FLOAT4": ("vector", 4, "f"),
    "FLOAT_COLOR": ("color", 4, "f"),
    "BYTE_COLOR": ("color", 4, "f"),
    "QUATERNION": ("value", 4, "f"),
    "FLOAT4X4": ("value", 16, "f"),
    "INT16_2D": ("value", 2, "i"),
    "INT32_2D": ("value", 2, "i"),
}
NUMBERS = {"BOOLEAN": "?", "INT": "i", "FLOAT": "f"}
# Blender adds and drops these while they hold only zeros.
OPTIONAL = words("material_index sharp_face sharp_edge uv_seam .uv_seam")
# Most others of an image's properties load its file.
IMAGE = words("filepath_raw source alpha_mode colorspace_settings.name is_dirty generated_type")
IMAGE |= words("generated_color generated_width generated_height")
LONGEST_ARRAY = 32
# Python divides fastest by a number under 2**30. hash() would not do: it takes -1.0 for -2.0.
PRIME = 1_073_741_789

budget = [2_000_000]  # In steps of about a microsecond. What does not fit is left unread.
unread: set[str] = set()
layouts: dict[str, dict[str, Any]] = {}
digests: dict[Any, Any] = {}


def spend(steps: int) -> None:
    if steps > budget[0]:
        raise OverflowError("too large")
    budget[0] -= steps


def packed(values: Any) -> int:
    return int.from_bytes(bytes(values), "little") % PRIME


def digest(value: Any) -> int:
    return packed(repr(value).encode())


def numbers(items: Any, field: str, width: int = 1, kind: str = "f") -> Any:
    count = len(items) * width
    spend(2 + count // 25)
    values = [False] * count if kind == "?" else array.array(kind, [0]) * count
    items.foreach_get(field, values)
    return values


def column(items: Any, field: str, width: int = 1, kind: str = "f") -> int:
    return packed(numbers(items, field, width, kind))


def plain(value: Any) -> Any:
    """A value without anything that depends on this run of Blender, such as an address."""
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, bpy.types.ID):
        is_owned = isinstance(value, (bpy.types.NodeTree, bpy.types.Action, bpy.types.Key))
        is_owned = is_owned or isinstance(value, (bpy.types.ParticleSettings, bpy.types.Texture))
        return (value.name, data_digest(value)) if is_owned else value.name
    spend(len(value) // 20 if isinstance(value, (str, bytes)) else len(value))
    if isinstance(value, (str, bytes)):
        return value
    if isinstance(value, set):
        return sorted(value)
    if not hasattr(value, "keys"):
        return [plain(each) for each in value]
    # Blender makes an add-on's empty groups when it first draws them.
    pairs = [(key, plain(each)) for key, each in value.items() if not key.startswith("blendermcp")]
    return sorted(pair for pair in pairs if pair[1] != [])


def custom(owner: Any) -> Any:
    """Custom properties, and what add-ons such as Cycles have stored."""
    stored = owner.bl_system_properties_get() if hasattr(owner, "bl_system_properties_get") else None
    return [plain(dict(each.items())) if each and each.keys() else [] for each in (owner, stored)]


def is_data(struct: Any) -> bool:
    return bool(struct) and (struct.identifier == "ID" or is_data(struct.base))


def way_to_read(owner: Any, field: Any) -> str:
    name, kind = field.identifier, owner.bl_rna.identifier
    if field.is_runtime or name in UNSEEN or name.startswith(("active", "select", "open_")):
        return "unseen"
    if (name in NODE_LOOKS and isinstance(owner, bpy.types.Node)) or (kind, name) == ("Object", "data"):
        return "unseen"
    if field.type == "POINTER" and is_data(field.fixed_type):
        return "values" if not field.is_readonly or name in ("node_tree", "shape_keys") else "unseen"
    if field.type in ("POINTER", "COLLECTION"):
        if kind in GEOMETRY and name not in ("animation_data", "asset_data"):
            return "unseen"  # Other views of its attributes.
        if name == "materials":
            return "unseen"  # An object's slots have them.
        if name in TABLES and field.type == "COLLECTION":
            return "tables"
        if name in PARTS or name.endswith("_items"):
            return "parts"
        return "unseen" if name == "parent" or (name == "color" and field.is_readonly) else "unread"
    if field.is_readonly:
        return "unseen"
    if field.type in NUMBERS and field.is_array and not 0 < field.array_length <= LONGEST_ARRAY:
        return "unread"
    return "numbers" if field.type in NUMBERS else "values"


def layout(owner: Any) -> dict[str, Any]:
    kind = owner.bl_rna.identifier
    if kind not in layouts:
        found: dict[str, Any] = {way: {} for way in words("numbers values parts tables unseen unread")}
        for field in owner.bl_rna.properties:
            found[way_to_read(owner, field)][field.identifier] = field
        unread.update(f"{kind}.{name}" for name in found["unread"])
        try:
            owner.keys()
            found["custom"] = True
        except TypeError:
            found["custom"] = False
        layouts[kind] = found
    return layouts[kind]


def values_of(owner: Any, names: Any) -> list[Any]:
    spend(2 + len(names))
    values = map(owner.path_resolve, names)
    return [each if each is None or type(each) in (bool, int, float) else plain(each) for each in values]


def parts_of(owner: Any, found: dict[str, Any]) -> list[Any]:
    state = [custom(owner)] if found["custom"] else []
    state += [[packed(each) for each in table(owner.path_resolve(name))] for name in found["tables"]]
    for name, field in found["parts"].items():
        part = owner.path_resolve(name)
        if part:
            state += [
                name,
                [settings(each) for each in part] if field.type == "COLLECTION" else settings(part),
            ]
    return state


def settings(owner: Any) -> list[Any]:
    if owner is None or (isinstance(owner, bpy.types.FieldSettings) and owner.type == "NONE"):
        return []
    found = layout(owner)
    state = [owner.bl_rna.identifier, values_of(owner, found["numbers"]), values_of(owner, found["values"])]
    if isinstance(owner, bpy.types.NodesModifier):
        state.append(modifier_inputs(owner))
    return state + parts_of(owner, found)


def table(items: Any) -> list[Any]:
    """An array for each property, with the values of every item."""
    if not items:
        return []
    found = layout(items[0])
    columns = [
        numbers(items, name, field.array_length or 1, NUMBERS[field.type])
        for name, field in found["numbers"].items()
    ]
    if found["values"]:
        columns.append(array.array("i", [digest(values_of(each, found["values"])) for each in items]))
    return columns


def modifier_inputs(modifier: Any) -> Any:
    if not hasattr(modifier, "properties"):
        return None  # Before Blender 5.2, they are its custom properties.
    inputs = getattr(modifier.properties, "inputs", None)
    values = [inputs.path_resolve(each.identifier) for each in inputs.bl_rna.properties] if inputs else []
    return [plain([getattr(each, "value", None), getattr(each, "attribute_name", None)]) for each in values]


def sockets(owner: Any) -> list[Any]:
    both = [*getattr(owner, "inputs", []), *getattr(owner, "outputs", [])]
    spend(5 * len(both))
    return [(each.name, plain(getattr(each, "default_value", None))) for each in both]


def tree_state(tree: Any) -> list[Any]:
    spend(10 * len(tree.links))
    links = [
        (link.from_node.name, link.from_socket.identifier, link.to_node.name, link.to_socket.identifier)
        for link in tree.links
        if not link.is_muted
    ]
    nodes = [digest([settings(node), sockets(node)]) for node in tree.nodes]
    return [sockets(tree), sorted(nodes), sorted(links)]


def attributes(geometry: Any) -> list[Any]:
    state = []
    for each in geometry.attributes:
        name = each.name
        if name.startswith(".") and not name.startswith(
            (".corner_vert", ".edge_verts", ".sculpt", ".uv_seam")
        ):
            continue  # What is selected or hidden.
        if each.data_type not in FIELDS:
            unread.add(each.data_type)
            continue
        values = column(each.data, *FIELDS[each.data_type])
        if values or name not in OPTIONAL:
            state.append((name, values))
    return sorted(state)


def mesh_state(mesh: Any, has_weights: bool) -> list[Any]:
    state = [len(mesh.vertices), len(mesh.edges), len(mesh.polygons), attributes(mesh)]
    if bpy.app.version < (4, 0):  # These were not attributes yet.
        state += [column(mesh.vertices, "co", 3), column(mesh.loops, "vertex_index", 1, "I")]
        state += [(layer.name, column(layer.data, "uv", 2)) for layer in mesh.uv_layers]
        state += [column(mesh.edges, flag, 1, "?") for flag in ("use_seam", "use_edge_sharp")]
        state += [column(mesh.polygons, "use_smooth", 1, "?")]
        state += [column(layer.data, "value") for layer in getattr(mesh, "edge_creases", [])]
    if mesh.skin_vertices:
        state.append(column(mesh.skin_vertices[0].data, "radius", 2))
    if mesh.has_custom_normals and "custom_normal" not in mesh.attributes:
        unread.add("custom normals")
    if has_weights:
        spend(5 * len(mesh.vertices))
        weights = [(one.index, each.group, each.weight) for one in mesh.vertices for each in one.groups]
        state.append(packed(array.array("f", [number for weight in weights for number in weight])))
    return state


def edited_mesh_state(item: Any) -> list[Any]:
    """In Edit Mode a mesh's own lists are stale, so this reads a copy, which is no part of the file."""
    edited = bmesh.from_edit_mesh(item.data)
    spend(2 * len(edited.verts))
    copy, mesh = edited.copy(), item.to_mesh()
    try:
        copy.to_mesh(mesh)
        return mesh_state(mesh, bool(item.vertex_groups))
    finally:
        copy.free()
        item.to_mesh_clear()


def bones(armature: Any) -> list[Any]:
    if armature.is_editmode:
        return sorted((one.name, plain(one.head), plain(one.tail)) for one in armature.edit_bones)
    return sorted((one.name, plain(one.head_local), plain(one.tail_local)) for one in armature.bones)


def data_state(data: Any, user: Any) -> list[Any]:
    if isinstance(data, bpy.types.Image):
        if data.is_dirty:
            unread.add("painted pixels")
        return [values_of(data, sorted(IMAGE)), data.packed_file and data.packed_file.size, custom(data)]
    state = settings(data)
    if isinstance(data, bpy.types.Mesh) and data.is_editmode:
        return state + edited_mesh_state(user)
    if isinstance(data, bpy.types.Mesh):
        return state + mesh_state(data, bool(user and user.vertex_groups))
    if getattr(data, "is_editmode", False):
        unread.add("Edit Mode")
    if isinstance(data, bpy.types.NodeTree):
        state += tree_state(data)
    elif isinstance(data, bpy.types.Armature):
        state += bones(data)
        state += [
            (one.parent and one.parent.name, [round(x, 4) + 0 for x in one.x_axis]) for one in data.bones
        ]
    elif data.bl_rna.identifier in GEOMETRY:
        state += attributes(data)
    return state


def data_digest(data: Any, user: Any = None) -> int:
    """Objects can share a mesh, and materials a group of nodes."""
    if data not in digests:
        digests[data] = 0  # A node may point back at its own tree.
        try:
            digests[data] = digest(data_state(data, user))
        except Exception as error:
            digests[data] = error
    if isinstance(digests[data], Exception):
        raise digests[data]
    return int(digests[data])


def try_digest(data: Any, user: Any = None) -> int | None:
    try:
        return data_digest(data, user)
    except Exception as error:
        unread.add(str(error))
        return None


def outlines(objects: Any, places: dict[Any, list[str]]) -> dict[Any, int]:
    """The digest of each object without its data, for as many as can be read."""
    read = {}
    try:
        # A column at a time is several times quicker. As whole numbers, they are safe to hash.
        columns = [
            array.array("i", bytes(each)) if hasattr(each, "typecode") else each for each in table(objects)
        ]
        widths = [len(each) // len(objects) for each in columns]
        split = [each[start::width] for each, width in zip(columns, widths) for start in range(width)]  # noqa: B905
        rows = [hash(row) for row in zip(*split)]  # noqa: B905
        for item, row in zip(objects, rows):  # noqa: B905
            is_hidden = item in places and item.hide_get()
            state = [row, places.get(item), is_hidden, plain(item.data), parts_of(item, layout(item))]
            read[item] = digest(state)
    except Exception as error:
        unread.add(str(error))
    return read


def survey() -> dict[str, Any]:
    data = bpy.data
    # What no collection in use holds has left the scene, though Blender remembers it until it quits.
    collections = [each for each in data.collections if each.users]
    holders = [(each.name, each) for each in collections]
    holders += [("/" + scene.name, scene.collection) for scene in data.scenes]
    places: dict[Any, list[Any]] = {}
    for name, holder in holders:
        for held in [*holder.objects, *holder.children]:
            places.setdefault(held, []).append(name)
    layers = [(view.name, view.layer_collection) for scene in data.scenes for view in scene.view_layers]
    for name, layer in layers:
        layers += [(name, child) for child in layer.children]
        boxes = [layer.exclude, layer.hide_viewport, layer.holdout, layer.indirect_only]
        if any(boxes):
            places.setdefault(layer.collection, []).append([name, boxes])

    images = [each for each in data.images if each.type not in ("RENDER_RESULT", "COMPOSITING")]
    lists = {"items": [*data.scenes, *images, *data.actions, *data.node_groups], "collections": collections}
    lists |= {"worlds": list(data.worlds), "materials": list(data.materials)}
    objects = [each for each in data.objects if each in places]
    if any(screen.is_animation_playing for screen in data.screens):
        budget[0] = 0  # Everything moves by itself.

    outline = outlines(data.objects, places)
    answer: dict[str, Any] = {
        unit: [{"name": each.name, "is": [digest(places.get(each)), try_digest(each)]} for each in listed]
        for unit, listed in lists.items()
    }
    answer["objects"] = [
        {"name": each.name, "is": [outline.get(each), try_digest(each.data, each) if each.data else 0]}
        for each in objects
    ]
    rest = [(each.name, outline.get(each)) for each in data.objects if each not in places]
    kinds = [data.meshes, data.curves, data.metaballs, data.lattices, data.armatures, data.textures]
    kinds += [data.lights, data.cameras, data.speakers, data.sounds, data.fonts, data.particles]
    kinds += [data.volumes, data.lightprobes, data.grease_pencils, data.masks, data.movieclips]
    kinds += [data.collections, data.palettes, data.cache_files, data.hair_curves, data.pointclouds]
    rest += [(each.name, try_digest(each)) for kind in kinds for each in kind]
    answer["items"].append({"name": "", "is": [None if unread else digest([rest, data.filepath])]})
    return answer | {"unread": sorted(unread)[:100]}


answer = survey()
try:
    result |= answer  # type: ignore[name-defined]  # noqa: F821 (Blender Lab's server gives and returns it)
except Exception:
    print("ECLUSE " + json.dumps(answer))
