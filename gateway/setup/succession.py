"""Projects that changed one file of a client's, one after the other, may leave it in any order.

What a later one would put back is then no longer the earlier one's entry, but what that had replaced.
"""

from contextlib import suppress
from pathlib import Path

from ..errors import EcluseError
from ..home.state import StateFolder
from .backups import Trace, digest, read_traces, save_traces
from .entries import gateway_options, hooks_in, names_config, serves
from .settings import Settings, Step, read_if_present


def _replaced(step: Step, config: Path) -> bool:
    """Whether it took out an entry or a hook of that project."""
    is_entry = names_config(gateway_options(step.before), config)
    return is_entry or (step.item and any(serves(words, config) for words in hooks_in(step.before)))


def leading_back(later: StateFolder, client: str, config: Path) -> list[Path]:
    """The files in which disconnecting that later project would bring this one back."""
    with suppress(EcluseError):
        traces = read_traces(later, client).items()
        return [path for path, trace in traces if any(_replaced(step, config) for step in trace.steps)]
    return []


def hand_over(
    undone: dict[Path, Trace],
    contents: list[tuple[Settings, bytes | None]],
    config: Path,
    other: StateFolder,
    client: str,
) -> None:
    with suppress(EcluseError, OSError):
        traces = read_traces(other, client)
        written = {file.path: (digest(file.original), digest(content)) for file, content in contents}
        for path in traces.keys() & undone.keys():
            _inherit(traces[path], undone[path], config, written.get(path))
            save_traces(other, client, traces)


def _inherit(later: Trace, first: Trace, config: Path, digests: tuple[str, str] | None) -> None:
    """`digests` are the file's before and after the first project left it, if that changed it."""
    earlier = {step.keys: step.before for step in reversed(first.steps) if not step.item}
    steps = [
        step._replace(before=earlier.get(step.keys)) if _replaced(step, config) else step
        for step in later.steps
        if not (step.item and _replaced(step, config))
    ]
    if later.backup and digest(read_if_present(Path(later.backup))) == first.written:
        later.backup, later.new_folders = first.backup, first.new_folders
        if digests and later.written == digests[0]:
            later.written = digests[1]
    elif steps != later.steps:
        later.written = ""  # Its backup holds the first project's entry.
    later.steps = steps
