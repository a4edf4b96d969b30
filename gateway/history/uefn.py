"""What the history knows of UEFN, whose saved level goes back through its folder."""

import json
import struct
from collections.abc import Iterable
from contextlib import suppress

import anyio

from ..evidence import presence
from ..system.processes import of_each_running
from ..system.text_files import decode
from ..upstream.connection import Connection
from .blobs import Blobs, Damaged
from .store import Difference

LEVEL_FILES = (".umap", ".uasset")
EDITOR_PROCESS = "unrealeditorfortnite"
# A string is a 32-bit count, then its characters and a final zero. A negative count means UTF-16.
LABEL_KEY = b"\x0b\0\0\0ActorLabel\0"
LARGEST_ACTOR_BYTES, LONGEST_LABEL = 4 * 1024 * 1024, 200


def is_level(path: str) -> bool:
    return path.lower().endswith(LEVEL_FILES)


def needs_editor_closed(path: str, change: Difference) -> bool:
    """The editor holds its assets open, and a Verse file that is removed under it breaks every
    later build.
    """
    return is_level(path) or (path.lower().endswith(".verse") and change.then is None)


def label_of(blobs: Blobs, path: str, change: Difference) -> str | None:
    """The label of the actor that a file holds."""
    version = next((each for each in (change.now, change.then) if each and each.is_kept), None)
    if not version or "__ExternalActors__/" not in path or version.size > LARGEST_ACTOR_BYTES:
        return None
    with suppress(Damaged, struct.error, UnicodeError):
        _, key, rest = blobs.read(version.content).rpartition(LABEL_KEY)
        (count,) = struct.unpack_from("<i", rest)
        if key and 1 < abs(count) <= LONGEST_LABEL:
            width, codec = (1, "latin-1") if count > 0 else (2, "utf-16-le")
            return rest[4 : 4 + width * (abs(count) - 1)].decode(codec)
    return None


def is_across_an_upgrade(blobs: Blobs, path: str, change: Difference) -> bool:
    """Whether the project file has moved to another version of UEFN."""
    if not path.lower().endswith(".uefnproject"):
        return False
    with suppress(Damaged, ValueError, AttributeError):
        files = [json.loads(decode(blobs.read(each.content))) for each in change if each and each.is_kept]
        return len({str(file.get("compatibilityVersion")) for file in files}) > 1
    return False


async def is_editor_open(connections: Iterable[Connection]) -> bool:
    """Unless its server cannot reach it, and none of its processes runs."""
    editors = [each for each in connections if each.kind.history == "level"]
    await presence.check_now(editors)
    for connection in editors:
        await connection.tried(presence.PATIENCE_SECONDS if connection.state == "starting" else 0)
    if any(each.ready_link() and not each.editor.is_closed for each in editors):
        return True
    return await anyio.to_thread.run_sync(_editor_runs)


def _editor_runs() -> bool:
    names = of_each_running(lambda process: process.name().lower())
    # Linux cuts a name at 15 characters.
    return any(name.startswith(EDITOR_PROCESS) or name == EDITOR_PROCESS[:15] for name in names)
