"""Which islands and files are whose, among the projects that have a state on this machine.

Each gateway writes down its own project's, and reads the others'. All of this touches the disk.
"""

import os
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from ..config.model import Config
from ..core.probes import Probe
from ..system.files import patiently, replace_file
from ..system.text_files import decode
from .state import StateFolder

RECORD = "open_project.json"
# The project folder may be an island's Content, which was Plugins/NAME/Content in early UEFN.
LEVELS_UP = 3
ISLAND_FILES = ("*.uefnproject", "*/*.uefnproject", "*/*/*.uefnproject")

_writing = threading.Lock()


class Holding(BaseModel):
    config: Path
    root: Path
    pinned: list[str] = []
    """Its connections' `expected_project`."""
    first: dict[str, str] = {}
    """What was open at its first change, by the tool that told: servers name one island differently."""
    added: list[str] = []
    """By an operator."""


class Foreign(NamedTuple):
    """What is open is not this project's. It may be known to be the `owner`'s."""

    owner: str | None


def declare(state: StateFolder, config: Config) -> None:
    """Let the user's other projects know of this one."""
    with _own(state, config):
        pass


def add(state: StateFolder, config: Config, name: str) -> None:
    with _own(state, config) as own:
        if name not in own.added:
            own.added.append(name)


def judge(state: StateFolder, config: Config, probe: Probe, name: str) -> Foreign | None:
    """`None` if this project may change what is open. Its first change makes an island its own."""
    with _own(state, config) as own:
        others = dict(_others(state, config))
        if probe.tells == "file":
            is_added = _place(name) in map(_place, own.added)
            owner = None if is_added else _owner(Path(name), own, others)
            return Foreign(owner) if owner else None
        if not (foreign := _judge_island(probe, plain(name), own, others)):
            own.first.setdefault(probe.look.tool, name)
        return foreign


def _judge_island(probe: Probe, name: str, own: Holding, others: dict[str, Holding]) -> Foreign | None:
    """What a folder or a person says counts for more than what happened to be open at a first change."""
    islands = _islands(own, others)
    if name in islands or name in map(plain, own.added + own.pinned):
        return None
    for id, other in others.items():
        rest = {key: each for key, each in others.items() if key != id} | {"this project": own}
        if name in _islands(other, rest):
            return Foreign(id)
    first = own.first.get(probe.look.tool)
    is_told_by_folder = bool(islands) and probe.tells == "island"
    if first and name == plain(first) and not is_told_by_folder:
        return None
    for id, other in others.items():
        if name in map(plain, [*other.pinned, *other.first.values(), *other.added]):
            return Foreign(id)
    return Foreign(None) if first or is_told_by_folder else None


def _owner(path: Path, own: Holding, others: dict[str, Holding]) -> str | None:
    """The other project that a file is in. Of nested project folders, the innermost has it."""
    if not path.is_absolute():  # The editor is on another system.
        return None
    owners: dict[str, str | None] = {_place(other.root): id for id, other in others.items()}
    owners[_place(own.root)] = None
    folders = (plain(str(folder)) for folder in Path(os.path.realpath(path)).parents)
    return next((owners[folder] for folder in folders if folder in owners), None)


def _islands(holding: Holding, others: dict[str, Holding]) -> set[str]:
    """Every name of the islands nearest to a project's folder."""
    root = holding.root
    around = (_glob(folder, ISLAND_FILES[0]) for folder in (root, *root.parents[:LEVELS_UP]))
    if not (files := next(filter(None, around), None)):
        inside = (path for pattern in ISLAND_FILES[1:] for path in _glob(root, pattern))
        files = [path for path in inside if not _owner(path, holding, others)]
    return {plain(name) for path in files for name in _names_of(path) if name}


class _Bindings(BaseModel):
    projectVersePath: str = ""
    modules: dict[str, object] = {}


class _IslandFile(BaseModel):
    bindings: _Bindings = _Bindings()


def _names_of(path: Path) -> Iterator[str]:
    """Servers name an island by its Verse path, or by its plugin, whose name may be an id."""
    yield path.stem
    for pattern in ("*.uplugin", "Plugins/*/*.uplugin"):
        yield from (plugin.stem for plugin in _glob(path.parent, pattern))
    with suppress(OSError, ValueError):
        bindings = _IslandFile.model_validate_json(decode(path.read_bytes())).bindings
        yield bindings.projectVersePath.rpartition("/")[2]
        yield from bindings.modules


def _glob(folder: Path, pattern: str) -> list[Path]:
    try:
        return list(folder.glob(pattern))
    except OSError:  # Such as a drive that is unplugged.
        return []


@contextmanager
def _own(state: StateFolder, config: Config) -> Iterator[Holding]:
    with _writing:
        stored = _stored(state.folder)
        own = Holding(config=config.path, root=config.root)
        # A project that has moved keeps its island. One that is given another folder starts afresh.
        if stored and (_place(stored.root) == _place(own.root) or not os.path.isdir(stored.root)):
            own.first, own.added = dict(stored.first), list(stored.added)
        own.pinned = [each.expected_project for each in config.connections.values() if each.expected_project]
        yield own
        if own != stored:
            replace_file(state.folder / RECORD, own.model_dump_json(indent=2).encode(), mode=0o600)


def _stored(folder: Path) -> Holding | None:
    try:
        return Holding.model_validate_json(patiently((folder / RECORD).read_bytes))
    except (OSError, ValueError):
        return None


def _others(state: StateFolder, config: Config) -> Iterator[tuple[str, Holding]]:
    """A project whose config is gone holds nothing, and nor does this one under an id that it had."""
    for folder in sorted(_glob(state.home, "*/")):
        other = _stored(folder) or _never_served(folder)
        if other and folder != state.folder and other.config != config.path and os.path.isfile(other.config):
            yield folder.name, other


def _never_served(folder: Path) -> Holding | None:
    try:
        config = Path(os.fsdecode((folder / "origin").read_bytes()))
    except OSError:
        return None
    return Holding(config=config, root=config.parent)


def _place(path: str | Path) -> str:
    return plain(os.path.realpath(path))


def plain(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()


def holds_an_island(root: Path) -> bool:
    """Whether an island's files are in a project folder, which may be that island's Content."""
    around = (_glob(folder, ISLAND_FILES[0]) for folder in (root, *root.parents[:LEVELS_UP]))
    return any(around) or any(_glob(root, pattern) for pattern in ISLAND_FILES[1:])
