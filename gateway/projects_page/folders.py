"""Choosing a project's folder, since a browser tells a page no path."""

import os
import stat
from pathlib import Path

import platformdirs

from ..core.message import Message
from ..errors import EcluseError, os_cause

MOST_SHOWN = 500


def first() -> Path:
    documents = platformdirs.user_documents_path()
    return documents if documents.is_dir() else Path.home()


def islands() -> list[Path]:
    """UEFN's projects, where it puts them by itself."""
    return sorted({path.parent for path in first().glob("Fortnite Projects/*/*.uefnproject")})


def is_too_wide(folder: Path) -> bool:
    """Agents may read and change all of a project's folder."""
    shared = first(), platformdirs.user_desktop_path(), platformdirs.user_downloads_path()
    islands_home = first() / "Fortnite Projects"
    return folder == folder.parent or any(
        each.resolve().is_relative_to(folder) for each in (*shared, islands_home, Path.home())
    )


def typed(text: str) -> Path:
    """As it is pasted: Explorer's "Copy as path" adds quotes, and a file stands for its folder."""
    path = Path(text)
    if not os.path.exists(path):
        path = Path(os.path.expanduser(os.path.expandvars(text.strip().strip('"'))))
    if not path.is_absolute() or not os.path.exists(path):
        raise EcluseError(Message("projects.no_folder", path=text))
    return (path if path.is_dir() else path.parent).resolve()


def inside(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            shown = [Path(entry) for entry in entries if entry.is_dir() and not _is_hidden(entry)]
    except OSError as error:
        raise EcluseError(Message("setup.unreadable", path=str(folder), cause=os_cause(error))) from error
    return sorted(shown, key=lambda path: path.name.casefold())[:MOST_SHOWN]


def _is_hidden(entry: os.DirEntry[str]) -> bool:
    attributes = getattr(entry.stat(follow_symlinks=False), "st_file_attributes", 0)
    return entry.name.startswith(".") or bool(attributes & stat.FILE_ATTRIBUTE_HIDDEN)
