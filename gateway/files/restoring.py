"""Keeping a file's bytes before it is changed, and putting them back."""

import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.message import Message, about
from ..errors import os_cause
from ..text.catalog import render
from . import write_tools
from .answers import FileAnswer, FileFailure, FileRefusal, text_result
from .bounds import Bounds
from .content import Scrub, version_of
from .write_tools import PlannedWrite

# No agent is offered this tool: it is not in the list, and the gate sends only what is.
RESTORE = "fs_restore"
CONTENT = "content"
# An operator reads why a restore failed, so its answer has that as a message too.
CAUSE = "ecluse/cause"

Facts = Mapping[str, Any]


def keep(
    path: Path, name: str, before: bytes | None, after_version: str | None, draft: Path
) -> dict[str, Any]:
    """A version is `None` where there is no file."""
    mode = None
    if before is not None:
        (draft / CONTENT).write_bytes(before)
        mode = stat.S_IMODE(path.stat().st_mode)
    return {"path": name, "mode": mode, "before": version(before), "after": after_version}


def version(data: bytes | None) -> str | None:
    return None if data is None else version_of(data)


def locate(bounds: Bounds, facts: Facts) -> Path:
    """The same file, and not one that a link made since would lead to."""
    path = bounds.writable(facts["path"])
    if bounds.name(path) != facts["path"]:
        raise FileRefusal("stale_version", Message("restore.file_now_a_link", path=facts["path"]))
    return path


def restore(bounds: Bounds, arguments: Facts, scrub: Scrub) -> FileAnswer:
    path, name = locate(bounds, arguments), arguments["path"]
    kept = Path(arguments["content"]).read_bytes() if arguments["before"] else None
    if version(kept) != arguments["before"]:
        raise FileRefusal("no_restore_point", Message("restore.point_damaged"))
    current = write_tools.current(path, name)
    if version(current) != arguments["replaces"]:
        raise FileRefusal("stale_version", Message("files.just_changed", path=name))
    change, diff = PlannedWrite(name, path, name, current, kept), None
    with suppress(UnicodeError, FileFailure, FileRefusal):  # What replaced the file may not be text.
        diff = None if bounds.holds_keys(path, name) else change.diff(scrub)
    try:
        verified = write_tools.swap(bounds, change)
    except OSError as error:
        cause = about(name, text=os_cause(error))
        return FileAnswer(text_result(render(cause)) | {"isError": True, "_meta": {CAUSE: cause.as_json()}})
    if current is None and kept is not None:
        with suppress(OSError):
            path.chmod(arguments["mode"])
    return FileAnswer(text_result(f"{name} is back as it was."), diff, verified)
