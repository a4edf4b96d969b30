"""What differs in the folder, as a card shows it."""

from collections.abc import Mapping
from contextlib import suppress

from ..core.evidence import KINDS, MOST_NAMES, Files
from ..files.answers import FileFailure, FileRefusal
from ..files.content import ASSET_SUFFIXES, Scrub, text_of
from ..files.diff import unified_diff
from ..home.secrets import assigns_a_secret, is_key_file
from .blobs import Blobs, Damaged
from .store import Difference, Store, Version, signature
from .uefn import label_of

MOST_DIFFS, LARGEST_DIFFED_BYTES = 20, 256 * 1024


def kind_of(change: Difference) -> str:
    return "added" if not signature(change.then) else "changed" if signature(change.now) else "removed"


def files_of(store: Store, changes: Mapping[str, Difference], not_kept: list[str]) -> Files:
    paths = {kind: [path for path, each in changes.items() if kind_of(each) == kind] for kind in KINDS}
    names = {kind: paths[kind][:MOST_NAMES] for kind in KINDS}
    labels = {path: label_of(store.blobs, path, changes[path]) for kind in KINDS for path in names[kind]}
    return Files(
        names,
        {kind: len(paths[kind]) for kind in KINDS},
        {path: label for path, label in labels.items() if label},
        not_kept[:MOST_NAMES],
    )


def diff_of(blobs: Blobs, changes: Mapping[str, Difference], scrub: Scrub) -> str:
    """Of the text files, but for any that may hold a key."""
    diffs: list[str] = []
    for path, change in changes.items():
        if len(diffs) >= MOST_DIFFS or is_key_file(path.split("/")):
            continue
        if path.rpartition(".")[2].lower() not in ASSET_SUFFIXES and all(map(_is_small, change)):
            with suppress(Damaged, FileFailure, FileRefusal):
                old, new = (each and text_of(blobs.read(each.content), path) for each in change)
                diff = unified_diff(path, old, new or "")
                diffs += [diff] if scrub(diff) == diff and not assigns_a_secret(diff) else []
    return "".join(diffs)


def _is_small(version: Version | None) -> bool:
    return version is None or (version.is_kept and version.size <= LARGEST_DIFFED_BYTES)
