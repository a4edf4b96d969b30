"""A look at an unchanged folder beside git's own, and the memory that keeping a large file takes."""

import os
import resource
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ecluse.config.load import load_config
from ecluse.history.folder import Folder
from ecluse.history.store import TICK_NANOSECONDS, Point, Store

from .rounds import heading, interleave, row

MIB = 1024 * 1024


@dataclass
class Looker:
    name: str
    look: Callable[[], object]


def _open(scratch: Path) -> tuple[Store, Folder]:
    (scratch / "work").mkdir(parents=True, exist_ok=True)
    (config := scratch / "ecluse.toml").write_text('[project]\nid = "looks"\nroot = "work"\n', "utf-8")
    return Store(scratch / "history"), Folder(load_config(config), scratch / "history")


def _seconds(looker: Looker) -> float:
    began = time.perf_counter()
    looker.look()
    return time.perf_counter() - began


def _beside_git(scratch: Path, count: int, rounds: int) -> None:
    store, folder = _open(scratch)
    for number in range(count):
        file = folder.root / f"{number // 2500}" / f"{number // 50}" / f"{number}.uasset"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.urandom(1000))
    time.sleep(TICK_NANOSECONDS / 1e9)  # Both read a file again while it is this fresh.

    def git(*words: str) -> None:
        subprocess.run(["git", *words], cwd=folder.root, check=True, capture_output=True)

    def by_git() -> None:
        git("add", "-A")
        git("write-tree")

    def by_ecluse() -> None:
        store.look(folder)
        store.pin(Point(id=os.urandom(8).hex(), at=time.time()))

    git("init")
    lookers = [Looker("ecluse", by_ecluse), Looker("git", by_git)]
    firsts = [f"{_seconds(each):.1f}" for each in lookers]
    times = interleave(lookers, rounds, _seconds)
    row(f"{count:,}", *firsts, times.median("ecluse"), times.median("git"), times.ratio("ecluse", "git"))
    store.close()


def _peak_mib(scratch: Path, mib: int, edits: int) -> float:
    """What keeping a file, and its later versions, adds to a process of its own."""
    store, folder = _open(scratch)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with (folder.root / "large.bin").open("wb", buffering=0) as file:
        for _ in range(mib):
            file.write(os.urandom(MIB))
        for _ in range(edits + 1):
            store.look_at(folder, ["large.bin"])
            while store.blobs.compact_one(0):
                pass
            file.write(b"edit")
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def run(scratch: Path, rounds: int, scale: float) -> None:
    heading("File, MiB", "Peak memory to keep it, MiB", "And a version of it, MiB")
    for mib in (max(2, round(size * scale)) for size in (90, 600)):
        peaks = []
        for edits in (0, 1):
            with ProcessPoolExecutor(1) as process:
                peaks.append(process.submit(_peak_mib, scratch / f"{mib}-{edits}", mib, edits).result())
        row(f"{mib}", *(f"{peak:.0f}" for peak in peaks))
    heading("Files", "First look, s", "git's first, s", "Look, s", "git, s", "Look / git")
    for count in (round(10_000 * scale), round(100_000 * scale)):
        _beside_git(scratch / f"{count}", count, rounds)
