"""Which files a call may read and write, whatever the spelling of their path."""

import os
import re
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from ..config.protected import RESERVED, files_named_now, fold, is_reserved
from ..core.message import Message
from ..home.secrets import is_key_file
from ..system.files import DEVICE
from .answers import FileFailure, FileRefusal

Identity = tuple[int, int]

# On Windows these name a stream, a device, or the file of another name.
WINDOWS_ALIAS = re.compile(rf"^{DEVICE}|:|[. ]$")
SKIPPED_FOLDERS = frozenset({".git", ".venv", "__pycache__", "node_modules"})


class Bounds:
    """The root and the protected paths as they are now. Each call makes its own, since links move."""

    def __init__(
        self, root: Path, protected: Sequence[Path], config: Path | None, notes: Path | None
    ) -> None:
        self.root, self.notes = _real(root), notes
        self._config = config
        self._protected = [_real(path) for path in protected]
        self._private = [path for path in self._protected if not os.path.isfile(path)]

    def readable(self, written: str) -> Path:
        """The real path of what an agent named. Raises `FileRefusal`."""
        path = self._inside(written)
        if self.is_private(path):
            raise FileRefusal("no_access", Message("files.private", path=written))
        return path

    def writable(self, written: str) -> Path:
        path = self.readable(written)
        # A reserved name may be a link to a file with an innocent one.
        guarded = self._protected + [_real(self.root / name) for name in RESERVED]
        if self._config:
            guarded += files_named_now(self._config)
        if is_reserved(_spelt(written)) or is_reserved(path.parts) or _is_among(path, guarded):
            raise FileRefusal("no_access", Message("files.protected", path=written))
        return path

    def holds_keys(self, path: Path, written: str) -> bool:
        """Whether a file exists to hold keys, by the name that was written or by any other that it has."""
        if is_key_file(path.parts) or is_key_file(_spelt(written)):
            return True
        linked = os.path.isfile(path) and path.stat().st_nlink > 1
        return (_identity(path) or path) in (self._all_key_files if linked else self._key_files)

    def is_private(self, path: Path) -> bool:
        """Whether a real path is in a protected folder, or is a hard link to a file that is."""
        return _is_among(path, self._private) or self.is_private_link(path)

    def is_private_link(self, path: Path) -> bool:
        linked = os.path.isfile(path) and path.stat().st_nlink > 1
        return linked and _identity(path) in self._private_files

    def name(self, path: Path) -> str:
        """A real path as agents see it."""
        return "/".join(path.parts[len(self.root.parts) :]) or "."

    @cached_property
    def _private_files(self) -> set[Identity]:
        walks = (os.walk(folder) for folder in self._private)
        files = (Path(folder, name) for walk in walks for folder, _, names in walk for name in names)
        return set(filter(None, map(_identity, files)))

    @cached_property
    def _key_files(self) -> set[Identity | Path]:
        """Where the usual names lead, since one may be a link to a file with an innocent name."""
        paths = [self.root / name for name in (*RESERVED, *os.listdir(self.root)) if is_key_file([name])]
        return {_identity(path) or _real(path) for path in (*paths, self._config) if path}

    @cached_property
    def _all_key_files(self) -> set[Identity | Path]:
        found = set(self._key_files)
        for folder, inner, names in os.walk(self.root):
            inner[:] = (name for name in inner if name == ".git" or name not in SKIPPED_FOLDERS)
            paths = (Path(folder, name) for name in names)
            found.update(_identity(path) or path for path in paths if is_key_file(path.parts))
        return found

    def _inside(self, written: str) -> Path:
        if re.search(r"[\x00-\x1f\ud800-\udfff]", written):
            raise FileFailure("The path holds a control character. Separate folders with /.")
        outside = FileRefusal("outside_project", Message("files.outside", path=written))
        plain = written.replace("\\", "/")
        given = Path(plain)
        if re.match(r"[A-Za-z]:", plain) and not given.is_absolute():
            raise outside
        # The agent means the home folder, and would make a folder called "~", which is dangerous to delete.
        if plain.partition("/")[0] == "~" and not os.path.lexists(self.root / "~"):
            raise outside
        # Merely resolving a network path would make Windows log in to that host.
        if re.match(r"//|/\?\?/", plain) and not given.is_relative_to(self.root):
            raise outside
        for part in given.parts[1 if given.anchor else 0 :]:
            is_alias = part != ".." and WINDOWS_ALIAS.search(part)
            if is_alias and (sys.platform == "win32" or not os.path.lexists(self.root / given)):
                raise FileRefusal("outside_project", Message("files.windows_alias", name=part))
        path = _real(self.root / given)
        # After a loop of links, realpath leaves the rest of the path unresolved.
        if not self._holds(path) or any(map(os.path.islink, (path, *path.parents))):
            raise outside
        if not self.root.is_dir():
            raise FileFailure(f"The project folder {self.root} is missing. Tell the user.")
        return path

    def _holds(self, path: Path) -> bool:
        """Compares whole parts, and lets the file system say whether another case is the same folder."""
        top = Path(*path.parts[: len(self.root.parts)])
        if top.parts == self.root.parts:
            return True
        return (identity := _identity(top)) is not None and identity == _identity(self.root)


def _spelt(written: str) -> tuple[str, ...]:
    return PurePosixPath(written.replace("\\", "/")).parts


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _identity(path: Path) -> Identity | None:
    try:
        found = path.stat()
    except OSError:
        return None
    # Some network drives number every file 0.
    return (found.st_dev, found.st_ino) if found.st_ino else None


def _is_among(path: Path, others: Sequence[Path]) -> bool:
    """Whether `path` is or lies in one of `others`, by any spelling of its name or by what it is."""
    folded = [fold(part) for part in path.parts]
    for other in others:
        if folded[: len(other.parts)] == [fold(part) for part in other.parts]:
            return True
    identities = set(filter(None, map(_identity, others)))
    return bool(identities) and any(_identity(each) in identities for each in (path, *path.parents))
