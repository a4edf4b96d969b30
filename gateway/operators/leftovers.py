"""What removed connections have left in the state folder. It is kept until an operator clears it, since a
connection may come back, and a service shows a key only once.
"""

import re
from collections.abc import Callable
from functools import partial

from ..core.message import Message
from ..home.state import file_name
from ..home.vault import REFERENCE
from ..project import Project
from ..protocol import wire
from ..system.files import remove
from .coded import refusal


def find(project: Project) -> dict[tuple[str, str], Callable[[], object]]:
    """What clears each one, by its kind and name. May block."""
    configs, found = (project.accepted, project.config), dict[tuple[str, str], Callable[[], object]]()
    used = {each[1] for config in configs for each in REFERENCE.finditer(config.model_dump_json())}
    used |= {f"login:{name}" for name in project.accepted.connections}
    for stored in project.vault.names():
        if stored not in used:
            name = stored.removeprefix("login:")
            found["secret" if name == stored else "login", name] = partial(project.vault.delete, stored)
    present = {file_name(each.id) for each in list(project.upstreams.connections.values())}
    for path in sorted(project.state.subfolder("tools").glob("*.json")):
        if path.stem not in present:
            name = re.sub(r"%([0-9a-f]+)\.?", lambda letter: chr(int(letter[1], 16)), path.stem)
            found["tools", name] = partial(remove, path)
    return found


def forget(project: Project, kind: str, name: str) -> None:
    if (clear := find(project).get((kind, name))) is None:
        raise refusal(wire.INVALID_PARAMS, Message("settings.no_leftover"), reason="invalid_params")
    clear()
