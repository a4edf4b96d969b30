"""Replacing and removing files safely, on Windows too."""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ..errors import READ_ONLY
from ..text.catalog import render

# Names that Windows keeps for devices, in any folder and with any extension.
DEVICE = r"(?i:con|prn|aux|nul|conin\$|conout\$|com[0-9¹²³]|lpt[0-9¹²³]) *(?:\.|$)"

# On Windows a virus scanner or an indexer holds a file that has just changed, for a moment.
BUSY_PAUSES = (0.005, 0.02, 0.05, 0.1, 0.3, 0.5, 1) if sys.platform == "win32" else ()

Done = TypeVar("Done")


def patiently(action: Callable[[], Done], tries: int | None = None) -> Done:
    """Windows will not replace or remove a file while a reader or an antivirus has it open."""
    for pause in BUSY_PAUSES[:tries]:
        try:
            return action()
        except PermissionError:
            time.sleep(pause)
    return action()


def remove(path: Path) -> None:
    patiently(lambda: path.unlink(missing_ok=True))


def sync_folder(folder: Path) -> None:
    """Makes its names last a power cut. Windows cannot open a folder, and journals names itself."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def make_folder(path: Path) -> None:
    """A private folder of the state, unless it is there.

    On Windows it inherits the state's access list. With 0o700 it would get one of its own, for its owner,
    and after a run as administrator that owner is not the user.
    """
    path.mkdir(mode=0o777 if sys.platform == "win32" else 0o700, exist_ok=True)


def write_private(path: Path, data: bytes) -> None:
    """Replace one of the gateway's own files in one step, readable by the user alone.

    There is no fsync, since payloads and tool catalogs are written on a call's path.
    """
    _swap_in(path, data, mode=0o600, sync=False)


def replace_file(
    path: Path,
    data: bytes | Iterable[bytes],
    *,
    mode: int = 0o666,
    last_check: Callable[[], None] | None = None,
) -> None:
    """Write a file in one step, through links, keeping its mode and owner. An error means no change.

    `mode` is for a new file. `last_check` runs when only the swap is left, and may raise to call it off.
    """
    path = Path(os.path.realpath(path))
    old = path.stat() if path.exists() else None
    if old and not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, render(READ_ONLY), str(path))
    _swap_in(path, data, mode=0o600 if old else mode, sync=True, rights_of=old, last_check=last_check)


def _swap_in(
    path: Path,
    data: bytes | Iterable[bytes],
    *,
    mode: int,
    sync: bool,
    rights_of: os.stat_result | None = None,
    last_check: Callable[[], None] | None = None,
) -> None:
    draft = path.with_name(f".ecluse-{os.urandom(6).hex()}.tmp")

    def swap() -> None:
        if last_check:
            last_check()
        os.replace(draft, path)

    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        with open(os.open(draft, flags, mode), "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if rights_of:
            _copy_rights(rights_of, draft)
        patiently(swap)
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_rights(old: os.stat_result, draft: Path) -> None:
    # Some file systems have neither owners nor modes, and only root may give a file away.
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(old.st_mode))
