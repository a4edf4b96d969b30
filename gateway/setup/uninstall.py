"""`ecluse uninstall`: `disconnect` for every client and project, then the end of every gateway."""

import os
import shutil
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ..config.load import load_config
from ..core.message import Message
from ..errors import EcluseError
from ..home import launch
from ..home.state import StateFolder, locate, page_state, project_states
from ..home.vault import Vault
from ..system.files import patiently
from .backups import record_of
from .clients import CLIENTS
from .clients.client import Client
from .disconnect import NO_PROJECT, plan_disconnect
from .entries import gateway_options, installed_hooks, options_of
from .known import known_projects
from .plan import Plan
from .settings import Files

# Disconnecting one project may put back the entry of another, which it had replaced.
MOST_ROUNDS = 10
# What gives a client its settings back. It stays while some of them have not been.
BACKUPS = ("backups", "clients", "origin")
# These notes are about a project that is disconnected too.
OF_OTHER_PROJECTS = ("setup.goes_back", "setup.direct_in_other_project")


class Tie(NamedTuple):
    """A client and a project that it may be connected to."""

    client: Client
    config: Path
    state: StateFolder
    root: Path

    def plan(self) -> Plan:
        return plan_disconnect(self.client, self.config, self.root, self.state)

    def connected_at(self) -> float:
        with suppress(OSError):
            return record_of(self.state, self.client.name).stat().st_mtime
        return 0

    def may_hold(self) -> bool:
        """A broken file of a client that never met Écluse is no reason to stay."""
        return bool(self.connected_at()) or any(map(_names_ecluse, self.client.layout(self.root).files()))


def _names_ecluse(path: Path) -> bool:
    try:
        return b"ecluse" in path.read_bytes().replace(b"\0", b"").lower()
    except OSError:
        return os.path.exists(path)


def _own_entries(client: Client, root: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    """The options of each gateway entry and hook that the client has there, with its file."""
    layout, files = client.layout(root), Files()
    for place in layout.places:
        with suppress(EcluseError):
            found = map(gateway_options, files[place.path].table(place.keys).values() if place.is_own else ())
            yield from ((place.path, options) for options in found if options is not None)
    for path in layout.hooks.values():
        with suppress(EcluseError):
            for event in client.events + client.after_events:
                yield from ((path, options_of(words)) for words in installed_hooks(files[path], event))


def _roots(home: Path) -> list[Path]:
    return [Path.home(), *map(_root, known_projects(home))]


def _root(config: Path) -> Path:
    with suppress(EcluseError):
        return load_config(config).root
    return config.parent


def ties(home: Path) -> list[Tie]:
    """The latest first, so that a file which several projects changed gets its very bytes back."""
    projects, strays = known_projects(home), []
    for client, root in product(CLIENTS.values(), _roots(home)):
        for _, options in _own_entries(client, root):
            if "config" in options:
                config = Path(options["config"])
                projects.setdefault(config, _state_of(config, Path(options.get("home", home))))
                # A copied folder has the entries of the project that it was copied from.
                strays.append(Tie(client, config, StateFolder(home, NO_PROJECT), root))
    found = (Tie(client, *each, _root(each[0])) for each in projects.items() for client in CLIENTS.values())
    # Of a project that has moved, its present folder comes first.
    ordered = sorted(
        filter(Tie.may_hold, found), key=lambda tie: (-tie.connected_at(), not tie.config.exists())
    )
    return ordered + strays


def _state_of(config: Path, home: Path) -> StateFolder:
    with suppress(EcluseError):
        return locate(config, home)
    return known_projects(home).get(config) or StateFolder(home, NO_PROJECT)


def forecast(home: Path, erase: bool) -> Iterator[Message]:
    connected: dict[tuple[str, Path], None] = {}
    for tie in ties(home):
        with suppress(EcluseError):  # `uninstall` says why.
            connected |= {(tie.client.title, tie.config.parent): None} if tie.plan().changes else {}
    for title, folder in connected:
        yield Message("uninstall.will_disconnect", client=title, folder=str(folder))
    yield Message("uninstall.will_stop")
    yield Message("uninstall.will_erase" if erase else "uninstall.will_keep", folder=str(home))


def uninstall(home: Path, erase: bool) -> Iterator[Message]:
    """Says each step as it is done. While a client depends on the gateways, nothing is stopped or erased."""
    homes = dict.fromkeys([home, *(tie.state.home for tie in ties(home))])
    notes = yield from _disconnect_all(home)
    for client, root in product(CLIENTS.values(), _roots(home)):
        notes += [Message("uninstall.own_entry", path=str(path)) for path, _ in _own_entries(client, root)]
    if stopped := tuple(name for each in homes for name in launch.stop_all(each)):
        yield Message("uninstall.stopped", names=stopped)
    if erase:
        _erase(home, keeps_backups=bool(notes))
    yield Message("uninstall.erased" if erase else "uninstall.kept", folder=str(home))
    if erase and notes:
        yield Message("uninstall.backups_stay")
    yield from (Message("setup.note", note=note) for note in dict.fromkeys(notes))
    yield Message("uninstall.done_but" if notes else "uninstall.done")


def _disconnect_all(home: Path) -> Generator[Message, None, list[Message]]:
    """Gives what is left for the user to see to."""
    recorded = {tie.client for tie in ties(home) if tie.connected_at()}
    notes = []
    for _ in range(MOST_ROUNDS):
        failures, has_changed = [], False
        for tie in ties(home):
            idle = [*OF_OTHER_PROJECTS, *(["setup.no_record"] if tie.client in recorded else [])]
            try:
                plan = tie.plan()
                notes += [note for note in plan.notes if note.code not in idle]
                if plan.changes:
                    plan.apply()
                    has_changed = True
                    yield Message("uninstall.disconnected", client=tie.client.title, folder=str(tie.root))
            except EcluseError as error:
                failures.append(Message("uninstall.failed", client=tie.client.title, error=error.message))
        if not has_changed:
            break
    if failures:
        yield from dict.fromkeys([*notes, *failures])
        raise EcluseError(Message("uninstall.stays"))
    return notes


def _erase(home: Path, keeps_backups: bool) -> None:
    """Only Écluse's own folders: `--home` may name one that holds the user's too."""
    for state in (*project_states(home), page_state(home)):
        if not (state.origin() or state.lock.exists() or state.journal.exists()):
            continue
        vault = Vault(state)
        for name in vault.names():
            vault.delete(name)
        for path in list(state.folder.iterdir()):
            if not (keeps_backups and path.name in BACKUPS):
                patiently(partial(shutil.rmtree, path) if path.is_dir() else path.unlink)
        with suppress(OSError):
            state.folder.rmdir()
    with suppress(OSError):
        home.rmdir()
