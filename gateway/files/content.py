"""A file's bytes, its version and its text."""

import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

from ..core.message import Message
from ..home.secrets import PRIVATE_KEY
from ..system.text_files import decode, encoding_of
from .answers import FileFailure, FileRefusal

Scrub = Callable[[str], str]

FILE_BYTES = 16 * 1024 * 1024  # a whole file is held in memory, several times over
HEAD_BYTES = 8192  # enough to tell text from a mesh or a texture

# Known by name, so that a search need not open them. Kinds that are often text (obj, gltf, asset) are not.
_ASSETS = {
    "engines": "uasset umap ubulk uexp uptnl ucas utoc pak upk udk ddc udd unitypackage assetbundle pck ctex",
    "models": "blend blend1 blend2 fbx glb abc usdc usdz max mb 3ds c4d ztl zpr spp sbsar vox vdb",
    "pictures": "png jpg jpeg gif webp bmp tga tif tiff dds exr hdr psd psb kra xcf ico ktx ktx2 aseprite",
    "sound and film": "wav mp3 ogg flac aif aiff m4a opus bank bnk wem mp4 mov avi mkv webm bik bk2",
    "others": "ttf otf woff woff2 zip 7z rar gz xz zst exe dll so dylib pdb pyc",
}
ASSET_SUFFIXES = frozenset(suffix for kind in _ASSETS.values() for suffix in kind.split())

# A pipe must not block the opening, and a link that has just appeared must not be followed.
FLAGS = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_BINARY", "O_NONBLOCK", "O_NOFOLLOW"))


def load(path: Path, name: str, limit: int = FILE_BYTES + 1) -> bytes:
    """The file's bytes, or the first `limit` of them."""
    found = path.stat()
    if stat.S_ISDIR(found.st_mode):
        raise FileFailure(f"{name} is a folder. Use fs_list.")
    if not stat.S_ISREG(found.st_mode):
        raise FileFailure(f"{name} is not an ordinary file.")
    if found.st_size <= FILE_BYTES or limit <= FILE_BYTES:
        with open(os.open(path, FLAGS), "rb") as file:
            if len(data := file.read(limit)) <= FILE_BYTES:
                return data
    raise FileFailure(f"{name} is larger than {FILE_BYTES >> 20} MiB, the most that the file tools handle.")


def version_of(data: bytes) -> str:
    """From the content, since a file's date can stay the same through a change."""
    return hashlib.sha256(data).hexdigest()[:16]


def is_binary(head: bytes) -> bool:
    try:
        text = head.decode(encoding_of(head), "replace")
    except UnicodeError:
        return True
    return any(control in text for control in "\0\1\2\3\4\5\6")


def holds_keys(name: str) -> FileRefusal:
    return FileRefusal("no_access", Message("files.holds_keys", path=name))


def text_of(data: bytes, name: str) -> str:
    """Raises `FileRefusal` for a private key, whose file may have any name."""
    if is_binary(data[:HEAD_BYTES]):
        raise FileFailure(f"{name} is not a text file.")
    try:
        text = decode(data)
    except UnicodeError:
        raise FileFailure(
            f"{name} is damaged or mixes two encodings. Ask the user to save it again."
        ) from None
    if PRIVATE_KEY.search(text):
        raise holds_keys(name)
    return text


def line_count(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))


def lines_of(text: str) -> list[str]:
    """Lines with their ends. `splitlines` would also cut at form feeds, which editors do not."""
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + ([last] if last else [])
