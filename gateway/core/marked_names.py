"""The names that earn a script a mark, in Python itself, in Blender and in Unreal."""

from typing import Literal

from .matching import Names

Mark = Literal["deletes", "files", "network", "programs", "reshapes", "unclear"]


def _names(words: str) -> Names:
    """These names or globs, and whatever is inside them."""
    return Names.of(name for word in words.split() for name in (word, f"{word}.*"))


# Importing one of these marks nothing. Some of what they hold is in the table below.
HARMLESS_MODULES = Names.of(
    """
    __future__ abc array base64 bisect blf bmesh bpy bpy_extras cmath collections colorsys contextlib copy
    dataclasses datetime decimal enum fnmatch fractions functools gpu gpu_extras hashlib heapq io itertools
    json math mathutils numbers numpy operator os pprint random re statistics string struct sys textwrap
    time traceback typing unicodedata unreal uuid warnings
    """.split()  # noqa: SIM905
)
PLAIN_BUILDERS = ("list", "set", "dict", "sorted")

# A call that is harmless without this keyword.
UNDER_CONDITION: dict[str | None, tuple[Names, Mark]] = dict.fromkeys(
    ("write_still", "animation"), (_names("bpy.ops.render.*"), "files")
)

# What a script removes from its scene, its level or its disk, by the word on its card.
DELETED = {
    "collections": _names("*.collections.remove *.children.unlink"),
    "actors": _names("*.destroy_actor* *.delete_selected_actors"),
    "files": _names("""
        os.remove os.removedirs os.rmdir os.unlink shutil.rmtree *.rmdir pathlib.*.unlink *.delete_asset*
        *.delete_loaded_asset* *.delete_directory *.consolidate_assets
    """),
    # An object goes with its data.
    "objects": _names("""
        *.objects.remove *.objects.unlink *.batch_remove *.meshes.remove *data.curves.remove *.lights.remove
        *.cameras.remove *.armatures.remove *.metaballs.remove *.lattices.remove *.grease_pencils*.remove
        *.scenes.remove *.libraries.remove bpy.ops.object.delete bpy.ops.outliner.delete bpy.ops.scene.delete
        bpy.ops.collection.objects_remove* bpy.ops.object.collection_remove
        bpy.ops.outliner.collection_*delete bpy.ops.wm.read_homefile bpy.ops.wm.read_factory_*
        bpy.ops.wm.open_mainfile
        bpy.ops.wm.revert_mainfile bpy.ops.wm.recover_*
    """),
}
# A script may remove what it got from one of these, or found active just after one of those.
MAKERS = _names("*.objects.new *.collections.new *.meshes.new *.curves.new *.copy *.spawn_actor_from_*")
ADDERS = _names("""
    bpy.ops.*.primitive_*_add bpy.ops.object.empty_add bpy.ops.object.light_add bpy.ops.object.camera_add
    bpy.ops.object.text_add
""")
ACTIVE = ("bpy.context.object", "bpy.context.active_object", "bpy.context.view_layer.objects.active")
# These touch only the file that their first argument, or their `filepath`, names.
ONE_PATH = _names("""
    open os.makedirs os.mkdir bpy.ops.wm.save_mainfile bpy.ops.wm.save_as_mainfile bpy.ops.wm.*_export
    bpy.ops.wm.*_import bpy.ops.export_* bpy.ops.import_* bpy.data.images.load bpy.data.fonts.load
    bpy.data.sounds.load
""")

# The first row that has a name decides. `plain` is a list, a set or a dictionary of the script's own.
TABLE: tuple[tuple[tuple[Mark, ...], Names], ...] = (
    (
        ("unclear",),
        _names("""
            exec eval compile getattr setattr delattr globals locals vars breakpoint __import__ __builtins__
            builtins importlib operator.attrgetter operator.methodcaller *.__builtins__ *.__class__.__base*
            *.__dict__ *.__getattr*__ *.__globals__ *.__import__ *.__loader__ *.__mro__ *.__self__
            *.__subclasses__ *.f_builtins *.f_globals *.ctypeslib
            bpy.ops.script bpy.ops.console bpy.ops.text.run_script bpy.ops.preferences bpy.ops.extensions
            bpy.ops.ed.undo* bpy.ops.ed.redo bpy.utils.execfile bpy.utils.load_scripts *.as_module
            *.driver_namespace execute_tool *.execute_console_command *.execute_python_command* *.call_method
        """),
    ),
    (
        ("programs",),
        _names("""
            subprocess multiprocessing pty os.system *.os.system *._os.system *.popen *.startfile os.exec*
            os.spawn* os.posix_spawn* os.fork* os.kill* os.abort os._exit asyncio.create_subprocess_*
            bpy.ops.wm.quit_blender bpy.ops.wm.path_open bpy.ops.render.play_rendered_anim *.quit_editor
        """),
    ),
    (
        ("network",),
        _names("""
            aiohttp ftplib http httpx imaplib poplib requests smtplib socket socketserver ssl telnetlib urllib
            urllib3 webbrowser websocket websockets xmlrpc bpy.ops.wm.url_open* *.launch_url
        """),
    ),
    (
        ("deletes", "files"),
        _names("""
            os.remove os.removedirs os.rmdir os.unlink shutil.rmtree *.rmdir pathlib.*.unlink
            bpy.ops.wm.open_mainfile bpy.ops.wm.revert_mainfile bpy.ops.wm.recover_*
        """),
    ),
    (
        ("files",),
        _names("""
            open io.open* io.FileIO codecs.open fileinput glob gzip pathlib shelve shutil sqlite3 tarfile
            tempfile zipfile os.chdir os.chmod os.fdopen os.link os.listdir os.makedirs os.mkdir os.open
            os.rename* os.replace os.scandir os.symlink os.truncate os.walk os.write
            numpy.save* numpy.load* numpy.fromfile numpy.genfromtxt numpy.memmap *.tofile
            *.read_bytes *.read_text *.write_bytes *.write_text
            bpy.ops.wm.save_* bpy.ops.wm.append bpy.ops.wm.link bpy.ops.wm.*_export bpy.ops.wm.*_import
            bpy.ops.export_* bpy.ops.import_* bpy.ops.file bpy.ops.*.open bpy.ops.*.save*
            bpy.ops.screen.screenshot* bpy.data.*.load *.libraries.write *.load_image *.save *.save_render
            *.unpack_all *.save_asset *.save_loaded_asset* *.save_directory *.save_current_level
            *.save_all_dirty_levels *.save_dirty_packages* *.save_map *.save_packages *.export_assets
            *.import_asset* *.run_asset_export_task* *.take_high_res_screenshot *.load_level *.load_map
            *.new_level*
        """),
    ),
    # Setting up a material starts by emptying its nodes or its slots, and that is ordinary building.
    (
        (),
        _names("""
            plain.remove plain.clear *.nodes.remove *.nodes.clear nodes.remove nodes.clear *.links.remove
            *.links.clear links.remove links.clear *.elements.remove *.materials.clear
            os.path os.sep os.linesep os.name os.getcwd os.fspath
            sys.argv sys.exc_info sys.float_info sys.maxsize sys.platform sys.stderr sys.stdout sys.version*
        """),
    ),
    *((("deletes",), names) for names in DELETED.values()),
    (
        ("reshapes",),
        _names("""
            *.remove *.clear *.unlink *.orphans_purge *.user_clear *.clear_geometry *.keyframe_delete
            *.animation_data_clear *.shape_key_clear *.shape_key_remove *.destroy_component bmesh.ops.delete
            bmesh.ops.dissolve* bpy.ops.anim.keyframe_clear* bpy.ops.*.delete* bpy.ops.*_delete
            bpy.ops.*_remove bpy.ops.*_remove_* bpy.ops.*.dissolve* bpy.ops.*remesh bpy.ops.mesh.decimate
            bpy.ops.object.join* bpy.ops.object.convert bpy.ops.object.modifier_apply
            bpy.ops.object.vertex_group_clean
        """),
    ),
    (("unclear",), _names("os sys")),
)


def marks_of(name: str) -> tuple[Mark, ...]:
    marks = next((marks for marks, names in TABLE if name in names), ())
    # A bare name may hold any list of the scene's, its objects included.
    is_bare = name.count(".") == 1 and name.endswith((".remove", ".unlink"))
    return ("deletes",) if is_bare and marks == ("reshapes",) else marks


def kind_deleted(name: str) -> str:
    return next((kind for kind, names in DELETED.items() if name in names), "something")
