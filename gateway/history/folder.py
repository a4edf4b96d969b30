"""The project folder as a look sees it. It follows no link, and opens no file."""

import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from fnmatch import translate
from functools import cache
from itertools import filterfalse
from pathlib import Path

from ..config.model import Config
from ..config.protected import closed_folder, fold
from ..core.message import Message
from ..errors import ExplainedError

# What a look may find in place of a file. Nothing is known of what such a name holds.
IGNORED, LINK, CLOUD, UNREADABLE = "?ignored", "?link", "?cloud", "?unreadable"

Stamp = tuple[int, int, int]
"""A file's size, and when it was modified and changed, in nanoseconds."""

LEFT_OUT = frozenset(
    (".git", ".lore", ".urc", ".svn", ".hg", ".jj", ".plastic", "node_modules", "__pycache__")
)
UNREAL_MADE = frozenset(("binaries", "deriveddatacache", "intermediate", "saved"))
PROJECT_FILES = (".uefnproject", ".uproject", ".uplugin")
ENVIRONMENT_MARKS = frozenset(("pyvenv.cfg", "conda-meta"))
OWN_DRAFTS = ".ecluse-"
# Windows's OFFLINE, RECALL_ON_OPEN and RECALL_ON_DATA_ACCESS, and macOS's SF_DATALESS.
PLACEHOLDER_ATTRIBUTES, PLACEHOLDER_FLAG = 0x1000 | 0x40000 | 0x400000, 0x40000000
# The bit of a reparse tag that a link and a junction have, and a cloud folder has not.
NAME_SURROGATE = 0x20000000
_SURROGATE = re.compile("[\ud800-\udfff]")


class NoPoint(ExplainedError):
    """How things stand cannot be kept."""


class NoHistory(NoPoint):
    """Nor can it later, while the folder and the config stay as they are."""


class Folder:
    def __init__(self, config: Config, state: Path) -> None:
        self.root, self.limits = config.root, config.limits
        self._state = closed_folder(self.root, state).resolve()
        globs = [spelt for glob in config.project.history_ignore for spelt in _spellings(glob)]
        self._ignored = re.compile("|".join(map(translate, globs)), re.IGNORECASE) if globs else None

    def check(self) -> None:
        if self.root == self.root.parent or Path.home().resolve().is_relative_to(self.root):
            raise NoHistory(Message("history.root_too_wide", path=str(self.root)))
        if not self.root.is_dir():  # As on a drive that is unplugged: its files were not removed.
            raise NoPoint(Message("history.root_missing", path=str(self.root)))

    def name(self, path: str | Path) -> str:
        """From the root, with `/`, as the disk spells it. One that lies outside keeps its whole path."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.root):
            return real.as_posix()
        name = real.relative_to(self.root).as_posix()
        return self.respelt([name]).get(name, name)

    def respelt(self, names: Iterable[str]) -> dict[str, str]:
        """Those that the disk spells otherwise, with its spelling. It then ignores letter case."""
        names_in, found = cache(_names_in), {}
        for name in filterfalse(is_outside, names):
            spelt: list[str] = []
            for part in name.split("/"):
                folder = self.root.joinpath(*spelt)
                if os.path.lexists(folder / part) and part not in names_in(folder):
                    part = next((each for each in names_in(folder) if fold(each) == fold(part)), part)
                spelt.append(part)
            if "/".join(spelt) != name:
                found[name] = "/".join(spelt)
        return found

    def walk(self) -> dict[str, Stamp | str]:
        found: dict[str, Stamp | str] = {}
        folders = [("", str(self.root))]
        while folders:
            prefix, folder = folders.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = list(listing)
            except OSError:
                if not prefix:
                    raise
                found[prefix[:-1]] = UNREADABLE
                continue
            for entry in entries:
                name = prefix + entry.name
                if (seen := self._see(name, entry)) is not None:
                    found[_SURROGATE.sub("?", name) if seen is UNREADABLE else name] = seen
                elif entry.is_dir(follow_symlinks=False):
                    folders.append((f"{name}/", entry.path))
            if len(found) > self.limits.restore_files:
                raise NoHistory(Message("history.too_many_files", most=self.limits.restore_files))
        return found

    def _see(self, name: str, entry: os.DirEntry[str]) -> Stamp | str | None:
        """`None` for a folder to enter, and for what is no file of the creator's."""
        if not name.isascii() and _SURROGATE.search(name):
            return UNREADABLE
        if entry.name.startswith(OWN_DRAFTS):
            return None
        try:
            status = entry.stat(follow_symlinks=False)
        except FileNotFoundError:
            return None
        except OSError:
            return UNREADABLE
        is_folder = stat.S_ISDIR(status.st_mode)
        if (is_folder or self._ignored) and self._leaves_out(name, is_folder):
            return IGNORED
        return seen_as(status)

    def see_each(self, names: Collection[str]) -> dict[str, Stamp | str | None]:
        """As a walk would have them: a file is there only under the disk's own spelling."""
        respelt = self.respelt(names)
        return {name: None if name in respelt else self.see(name) for name in (*names, *respelt.values())}

    def see(self, name: str) -> Stamp | str | None:
        """What answers to a name. `None` if no file does."""
        try:
            for folder in () if is_outside(name) else folders_of(name):
                if is_link(os.lstat(self.root / folder)):
                    return None
                if self._leaves_out(folder, is_folder=True):
                    return IGNORED
            status = os.lstat(self.root / name)
        except (FileNotFoundError, NotADirectoryError):
            return IGNORED if self.leaves_out(name) else None
        except (OSError, ValueError):
            return UNREADABLE
        return IGNORED if self._leaves_out(name, is_folder=False) else seen_as(status)

    def leaves_out(self, name: str) -> bool:
        """Whether a file of that name would be left out, be it there or not."""
        folders = (self._leaves_out(folder, is_folder=True) for folder in folders_of(name))
        return any(folders) or self._leaves_out(name, is_folder=False)

    def _leaves_out(self, name: str, is_folder: bool) -> bool:
        if self._ignored and self._ignored.match(name):
            return True
        if not is_folder:
            return False
        path = self.root / name
        if path.name.lower() in UNREAL_MADE:
            return any(each.lower().endswith(PROJECT_FILES) for each in _names_in(path.parent))
        is_environment = any(os.path.lexists(path / mark) for mark in ENVIRONMENT_MARKS)
        return path.name in LEFT_OUT or path == self._state or is_environment

    def head(self) -> str | None:
        """The commit that git has checked out here."""
        try:
            top = next(folder for folder in (self.root, *self.root.parents) if (folder / ".git").exists())
            return _git_head(top / ".git")
        except (StopIteration, OSError, ValueError):
            return None


def seen_as(status: os.stat_result) -> Stamp | str | None:
    if is_link(status):
        return LINK
    if not stat.S_ISREG(status.st_mode):
        return None
    attributes, flags = getattr(status, "st_file_attributes", 0), getattr(status, "st_flags", 0)
    if attributes & PLACEHOLDER_ATTRIBUTES or flags & PLACEHOLDER_FLAG:
        return CLOUD
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_link(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode) or bool(getattr(status, "st_reparse_tag", 0) & NAME_SURROGATE)


def is_outside(name: str) -> bool:
    """Only Blender's open file is kept there."""
    return os.path.isabs(name)


def folders_of(name: str) -> Iterator[str]:
    """The folders that hold it, from the outermost."""
    return (name[:end] for end, letter in enumerate(name) if letter == "/" and end)


def is_within(name: str, folders: Collection[str]) -> bool:
    return any(folder in folders for folder in folders_of(name))


def _spellings(glob: str) -> set[str]:
    """As people write one: with either slash, from `./` or `/`, and ending in `/` or `/**` for a folder."""
    plain = glob.strip().replace("\\", "/").removeprefix("./").removesuffix("/**").strip("/")
    return {plain, plain.replace("**/", "")}


def _names_in(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


def _git_head(git: Path) -> str:
    if git.is_file():  # A worktree, or a submodule.
        git = git.parent / git.read_text("utf-8").removeprefix("gitdir:").strip()
    head = (git / "HEAD").read_text("utf-8").strip()
    if not head.startswith("ref: "):
        return head
    if (git / "commondir").exists():
        git /= (git / "commondir").read_text("utf-8").strip()
    reference = head.removeprefix("ref: ")
    if (git / reference).is_file():
        return (git / reference).read_text("utf-8").strip()
    packed = (git / "packed-refs").read_text("utf-8").splitlines() if (git / "packed-refs").exists() else []
    return next((line.split()[0] for line in packed if line.endswith(f" {reference}")), head)
