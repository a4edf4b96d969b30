"""Puts files back. All that can be checked is checked first, so a refusal changes nothing."""

import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..config.protected import fold, is_reserved
from ..core.message import Message, about
from ..errors import READ_ONLY, os_cause
from ..files.answers import FileFailure
from ..files.drafts import noted
from ..files.folder_lock import locked_folder
from ..system.files import patiently, remove, replace_file
from ..upstream.link import Declined
from .blobs import DAMAGED, Blobs, Damaged
from .folder import LINK, Folder, folders_of, is_link, is_outside
from .store import Difference, Version, signature

Steps = Mapping[str, Difference]
"""By path: each file goes from `now` back to `then`."""


class CutShort(Exception):
    """Some files are back, and the rest are not."""

    def __init__(self, done: int, cause: Message) -> None:
        self.done, self.cause = done, cause


def why_left_alone(folder: Folder, protected: Sequence[Path], path: str, step: Difference) -> Message | None:
    """Going back must not undo a setting, nor write through a link."""
    whole = [fold(part) for part in (folder.root / path).parts]
    is_named = any(whole[: len(each.parts)] == list(map(fold, each.parts)) for each in protected)
    if is_named or (is_reserved(path.split("/")) and not is_outside(path)):
        return Message("history.protected", path=path)
    if any(each and each.content == LINK for each in step) or _is_behind_a_link(folder, path):
        return Message("restore.file_now_a_link", path=path)
    return None


def _is_behind_a_link(folder: Folder, path: str) -> bool:
    with suppress(OSError):
        return not is_outside(path) and any(
            is_link(os.lstat(folder.root / each)) for each in folders_of(path)
        )
    return False


def check(folder: Folder, blobs: Blobs, steps: Steps) -> None:
    """Raises `Declined`."""
    for path, step in steps.items():
        if step.then and not blobs.is_whole(step.then.content):
            raise Declined("no_restore_point", about(path, text=DAMAGED))
        try:
            _check_writable(folder.root / path, step, folder, steps)
        except OSError as error:
            raise Declined(
                "file_in_use", Message("history.cannot_write", path=path, cause=os_cause(error))
            ) from error
    sizes = [step.then.size for step in steps.values() if step.then]
    grown = sum(sizes) - sum(step.now.size for step in steps.values() if step.now and step.then)
    if sizes and max(grown, 0) + max(sizes) > shutil.disk_usage(folder.root).free:
        raise Declined("no_restore_point", Message("history.disk_full", path=str(folder.root)))


def _check_writable(file: Path, step: Difference, folder: Folder, steps: Steps) -> None:
    def refusal(cause: Message) -> Declined:
        return Declined("file_in_use", Message("history.cannot_write", path=folder.name(file), cause=cause))

    parent = next(each for each in file.parents if os.path.lexists(each))
    in_the_way = [each for each in file.rglob("*") if not each.is_dir()] if file.is_dir() else []
    in_the_way += [] if parent.is_dir() else [parent]
    if any(not (other := steps.get(folder.name(each))) or other.then for each in in_the_way):
        raise refusal(Message("history.in_the_way"))
    if parent.is_dir() and not os.access(parent, os.W_OK):
        raise refusal(READ_ONLY)
    if step.now and not file.stat().st_mode & 0o222:
        raise refusal(READ_ONLY)
    if step.now and sys.platform == "win32":
        from ..system.windows import is_held_open

        if is_held_open(file):
            raise refusal(Message("history.held_open"))


def put_back(folder: Folder, blobs: Blobs, steps: Steps, notes: Path) -> None:
    """Removals come first, since Windows ignores letter case. Raises `CutShort`."""
    _respell_folders(folder, [path for path, step in steps.items() if step.then])
    for done, (path, step) in enumerate(sorted(steps.items(), key=lambda each: each[1].then is not None)):
        try:
            _put_back(folder, blobs, path, step, notes)
        except (Damaged, Declined, FileFailure) as error:
            raise CutShort(done, about(path, text=error.message)) from error
        except OSError as error:
            raise CutShort(done, about(path, text=os_cause(error))) from error


def _respell_folders(folder: Folder, paths: list[str]) -> None:
    """Where letter case is ignored. One that is in use keeps its spelling, and its files come back anyway."""
    names = sorted({name for path in paths if not is_outside(path) for name in folders_of(path)})
    for name, spelt in folder.respelt(names).items():
        with suppress(OSError):
            os.rename(folder.root / spelt, folder.root / name)


def _put_back(folder: Folder, blobs: Blobs, path: str, step: Difference, notes: Path) -> None:
    file = folder.root / path

    def still_as_kept() -> None:
        """Only the version that the restore's own point holds is replaced."""
        if _is_behind_a_link(folder, path) or not _holds(folder, path, step.now):
            raise Declined("stale_version", Message("history.just_changed"))

    if file.is_dir() and not file.is_symlink():  # What it held is removed by now.
        for inner, _, _ in os.walk(file, topdown=False):
            os.rmdir(inner)
    still_as_kept()
    file.parent.mkdir(parents=True, exist_ok=True)
    with locked_folder(file.parent), noted(notes, file.parent):
        if not step.then:
            still_as_kept()
            remove(file)
            return
        mode = step.then.mode or 0o666
        replace_file(
            file, blobs.chunks(step.then.content), mode=mode | stat.S_IWUSR, last_check=still_as_kept
        )
        if step.now and (step.now.mode ^ mode) & stat.S_IXUSR:
            file.chmod(step.now.mode & ~0o111 | mode & 0o111)
        elif not step.now and step.then.mode:
            with suppress(OSError):  # Some file systems have no modes.
                file.chmod(mode)


def _holds(folder: Folder, path: str, version: Version | None) -> bool:
    seen = folder.see(path)
    if version is None or not isinstance(seen, tuple):
        return seen is None and signature(version) is None
    if not version.is_kept:
        return seen[:2] == version.stamp[:2]
    with patiently(lambda: (folder.root / path).open("rb")) as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == version.content
