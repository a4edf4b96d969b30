"""fs_write and fs_edit: work out the change, swap it in if the file is still the one read, read it back."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.message import Message
from ..system.files import replace_file
from ..system.text_files import decode, encode_like, encoding_of
from .answers import FileAnswer, FileFailure, FileRefusal, text_result
from .arguments import Edit, Write
from .bounds import Bounds
from .content import FILE_BYTES, HEAD_BYTES, Scrub, holds_keys, is_binary, load, text_of, version_of
from .diff import unified_diff
from .drafts import noted
from .folder_lock import locked_folder
from .readings import partial


class WriteInDoubtError(Exception):
    """The system reported an error, and the file is not known to be as it was."""


@dataclass(frozen=True, slots=True)
class PlannedWrite:
    written: str
    path: Path
    name: str
    before: bytes | None
    after: bytes
    seen_whole: bool = True

    def diff(self, scrub: Scrub) -> str:
        old = None if self.before is None else text_of(self.before, self.name)
        return scrub(unified_diff(self.name, old, decode(self.after)))


def plan(bounds: Bounds, call: Edit | Write, completed: Collection[str]) -> PlannedWrite:
    """`completed` has the partial versions of the files that the agent has since read to the end."""
    path = bounds.writable(call.path)
    name = bounds.name(path)
    if call.path.endswith(("/", "\\")):
        raise FileFailure(f"{call.path} names a folder. Write a file in it, and the folder is made too.")
    before = current(path, name)
    if before is not None and bounds.holds_keys(path, call.path):
        raise holds_keys(call.path)
    version = call.version.strip()
    seen_whole = _is_whole_version(name, before, version) or version in completed
    if isinstance(call, Write) and not seen_whole:
        raise FileRefusal("stale_version", Message("files.read_in_part", path=name))
    old = None if before is None else text_of(before, name)
    after = _encoded(
        name, before or b"", call.content if isinstance(call, Write) else _edited(name, old, call)
    )
    return PlannedWrite(call.path, path, name, before, after, seen_whole)


def swap(bounds: Bounds, change: PlannedWrite) -> bool:
    """Make the change, and return whether it reads back. An `OSError` means that nothing changed."""
    path, name = change.path, change.name

    def still_as_planned() -> None:
        if bounds.writable(change.written) != path or current(path, name) != change.before:
            raise _stale(Message("files.just_changed", path=name))

    made = [folder for folder in path.parents if not folder.exists()]
    swapped = verified = False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked_folder(path.parent), noted(bounds.notes, path.parent):
            still_as_planned()
            try:
                if change.after != change.before:
                    replace_file(path, change.after, last_check=still_as_planned)
            except OSError as error:
                # A network drive can fail after it has made the swap.
                if not _holds(path, change.before):
                    raise WriteInDoubtError(f"{name}: {error.strerror}") from error
                raise
            swapped, verified = True, _holds(path, change.after)
    except OSError:
        if not swapped:
            raise
    finally:
        for folder in () if swapped else made:
            with suppress(OSError):
                folder.rmdir()
    return verified


def apply(bounds: Bounds, change: PlannedWrite, diff: str) -> FileAnswer:
    name = change.name
    if not swap(bounds, change):
        told = f"{name} was written, but did not read back the same. Read it before you go on."
        return FileAnswer(text_result(told), diff)
    version = version_of(change.after)
    version = version if change.seen_whole else partial(version)
    done = "created" if change.before is None else "changed" if diff else "already had this text"
    told = f"{name} {done}, and read back. Its version is now {version}."
    return FileAnswer(text_result(told, version=version), diff, verified=True)


def current(path: Path, name: str) -> bytes | None:
    try:
        return load(path, name)
    except FileNotFoundError:
        return None


def _holds(path: Path, data: bytes | None) -> bool:
    try:
        return current(path, path.name) == data
    except (OSError, FileFailure):
        return False


def _stale(cause: Message) -> FileRefusal:
    # The current version stays untold: an agent that has it has seen the file.
    return FileRefusal("stale_version", Message("files.stale", cause=cause))


def _is_whole_version(name: str, before: bytes | None, version: str) -> bool:
    """Raises `FileRefusal` unless it is the current one, whole or partial."""
    if before is None:
        if version:
            raise FileRefusal("stale_version", Message("files.missing", path=name))
        return True
    if not version:
        raise _stale(Message("files.needs_version", path=name))
    whole = version_of(before)
    if version not in (whole, partial(whole)):
        raise _stale(Message("files.changed", path=name))
    return version == whole


def _edited(name: str, old: str | None, call: Edit) -> str:
    if old is None:
        raise FileFailure(f"{name} does not exist. Create it with fs_write.")
    passage = call.old_text if call.old_text in old else call.old_text.replace("\r\n", "\n")
    first = old.find(passage)
    if first < 0:
        raise FileFailure(f"old_text is not in {name}. Copy it from fs_read, with its spaces and tabs.")
    if not call.replace_all and old.find(passage, first + 1) >= 0:
        raise FileFailure(f"old_text occurs more than once in {name}. Lengthen it, or set replace_all.")
    if len(old) + old.count(passage) * (len(call.new_text) - len(passage)) > FILE_BYTES:
        raise _too_large(name)
    return old.replace(passage, call.new_text)


def _encoded(name: str, before: bytes, text: str) -> bytes:
    try:
        after = encode_like(before, text)
    except UnicodeEncodeError as error:
        raise FileFailure(
            f"{name} is saved as {encoding_of(before)}, which lacks {error.object[error.start]!a}. "
            "Use another character, or ask the user to save the file as UTF-8."
        ) from None
    except UnicodeError as error:
        raise FileFailure(f"{name} cannot be changed: {error}. Ask the user to save it as UTF-8.") from None
    if len(after) > FILE_BYTES:
        raise _too_large(name)
    if "\0" in text or is_binary(after[:HEAD_BYTES]):
        raise FileFailure("The new text holds control characters. These tools write text files only.")
    return after


def _too_large(name: str) -> FileFailure:
    return FileFailure(
        f"{name} would be larger than {FILE_BYTES >> 20} MiB, the most that these tools write."
    )
