"""Writes a set of edited files, all or none, and keeps in the state folder what undoes them.

Clients' settings hold secrets, so their backups never go beside them: that may be the project folder.
"""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path

from ..core.message import Message
from ..errors import EcluseError, os_cause
from ..home.state import StateFolder
from ..system.files import replace_file, write_private
from .clients.layout import Layout
from .settings import Settings, Step, read_if_present


@dataclass
class Trace:
    """What `connect` did to one file."""

    backup: str | None
    """The file as it was before the first change; `None` if there was none."""
    written: str
    """The digest of what was left, or empty once somebody else has changed the file in between."""
    steps: list[Step] = field(default_factory=list)
    new_folders: list[str] = field(default_factory=list)


def digest(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()


def record_of(state: StateFolder, client: str) -> Path:
    return state.folder / "clients" / f"{client}.json"


def read_traces(state: StateFolder, client: str) -> dict[Path, Trace]:
    path = record_of(state, client)
    try:
        traces = {
            Path(name): Trace(**told) for name, told in json.loads(read_if_present(path) or "{}").items()
        }
        for trace in traces.values():
            trace.steps = [Step(tuple(keys), *rest) for keys, *rest in trace.steps]
    except (ValueError, TypeError, AttributeError):
        raise EcluseError(
            Message("setup.damaged_record", path=str(path), backups=str(state.folder / "backups"))
        ) from None
    return traces


def follow_move(traces: dict[Path, Trace], layout: Layout, root: Path) -> dict[Path, Trace]:
    """The traces, with the files of a project that has been moved or renamed under their new paths."""
    known = layout.files()
    inside = [path.relative_to(root) for path in known if path.is_relative_to(root)]
    followed = {}
    for path, trace in traces.items():
        ends = [end for end in inside if path.parts[-len(end.parts) :] == end.parts]
        if ends and path not in known and root / ends[0] not in traces and not path.exists():
            old = path.parents[len(ends[0].parts) - 1]
            below = [folder for folder in trace.new_folders if old in Path(folder).parents]
            made = [str(root / Path(folder).relative_to(old)) for folder in below]
            followed[root / ends[0]] = replace(trace, new_folders=made)
        else:
            followed[path] = trace
    return followed


def save_traces(state: StateFolder, client: str, traces: dict[Path, Trace]) -> None:
    state.subfolder("clients")
    if traces:
        told = {str(path): asdict(trace) for path, trace in traces.items()}
        write_private(record_of(state, client), json.dumps(told, default=str).encode())
    else:
        record_of(state, client).unlink(missing_ok=True)


def back_up(state: StateFolder, client: str, file: Settings) -> str | None:
    """Copy a file as it was read, and return the copy's path. No backup is ever overwritten."""
    if file.original is None:
        return None
    folder, stamp = state.subfolder("backups"), time.strftime("%Y%m%d-%H%M%S")
    names = (folder / f"{stamp}-{client}-{number}-{file.path.name.lstrip('.')}" for number in count(1))
    copy = next(name for name in names if not name.exists())
    write_private(copy, file.original)
    return str(copy)


def traced(old: Trace | None, file: Settings, backup: str | None) -> Trace:
    """The trace of a file once its pending edits are written."""
    if old is None:
        folders = [str(folder) for folder in file.path.parents if not folder.exists()]
        return Trace(backup, digest(file.content()), file.steps, folders)
    written = digest(file.content()) if old.written == digest(file.original) else ""
    return Trace(old.backup, written, old.steps + file.steps, old.new_folders)


def write_all(contents: list[tuple[Settings, bytes | None]]) -> None:
    """Write each file, or delete it for `None`. After a failure, those already written are put back."""
    done: list[Settings] = []
    for file, content in contents:
        try:
            if read_if_present(file.path) != file.original:
                raise EcluseError(Message("setup.just_changed", path=str(file.path)))
            _write(file.path, content)
        except (OSError, EcluseError) as error:
            for earlier in done:
                with suppress(OSError):
                    _write(earlier.path, earlier.original)
            if isinstance(error, EcluseError):
                raise
            raise EcluseError(
                Message("setup.unwritable", path=str(file.path), cause=os_cause(error))
            ) from error
        done.append(file)


def _write(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
