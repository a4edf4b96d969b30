"""The shelf: each job's picture and main result, in the state folder, and their copies in the project."""

import base64
import filecmp
import hashlib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import anyio

from ..config.protected import closed_folder
from ..core.calls import Call
from ..core.jobs import Job, Kept, Report
from ..core.message import Message
from ..core.surveys import digest
from ..errors import Conflict, os_cause
from ..files.drafts import noted
from ..history.files import why_left_alone
from ..history.folder import NoPoint, is_outside
from ..history.keeping import Keeper
from ..history.store import RESERVE_BYTES, Difference
from ..home.state import StateFolder
from ..protocol.wire import Json
from ..system.files import patiently, remove, replace_file, sync_folder
from .fetching import CHUNK_BYTES, NotKept, download

USUAL_FOLDER = "Models"
LARGEST_BYTES = 512 * 1024 * 1024
LARGEST_SHOWN_BYTES = 6 * 1024 * 1024
LONGEST_STEM = 40
PICTURES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".webp": "image/webp"}
# A link only chooses among these. None is a program, or a script that an editor runs.
SUFFIXES = (
    *PICTURES, ".glb", ".gltf", ".fbx", ".obj", ".stl", ".usdz", ".3mf", ".ply", ".zip",
    ".mp4", ".mov", ".webm", ".mp3", ".wav",
)  # fmt: skip
SIGNATURES = {b"glTF": ".glb", b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg", b"Kaydara FBX": ".fbx"}


class Wanted(NamedTuple):
    stem: str
    link: str
    is_result: bool
    is_picture: bool


def wanted_files(call: Call, job: Job, report: Report) -> list[Wanted]:
    """Those that are not kept yet, the results first."""
    words = "-".join(re.findall(r"[^\W_]+", (job.prompt or call.upstream_tool).lower()))
    stem = f"{words[:LONGEST_STEM].rstrip('-')}-{digest([call.id, job.id])[:8]}".lstrip("-")
    wanted = [
        Wanted(f"{stem}-{number}" if number > 1 else stem, link, True, link == report.picture)
        for number, link in enumerate(report.results, 1)
    ]
    if report.picture and report.picture not in report.results:
        wanted.append(Wanted(f"{stem}-picture", report.picture, False, True))
    return [each for each in wanted if each.stem not in {Path(kept.name).stem for kept in job.files}]


class Shelf:
    def __init__(self, state: StateFolder, keeper: Keeper) -> None:
        self._state, self._keeper = state, keeper
        self.folder = state.folder / "shelf"
        self._one_at_a_time = anyio.Lock()

    def has(self, kept: Kept) -> bool:
        return (self.folder / kept.name).is_file()

    # Keeping

    async def keep(self, wanted: Wanted, hosts: Sequence[str]) -> Kept:
        """Raises `NotKept`."""
        draft = self.folder / ".download"
        async with self._one_at_a_time:
            try:
                self._state.subfolder(self.folder.name)
                found = await download(wanted.link, hosts, draft, _Room(self, draft).check)
                return await anyio.to_thread.run_sync(self._publish, draft, wanted, found)
            except OSError as error:
                raise NotKept(Message("jobs.not_written", cause=os_cause(error))) from error
            finally:
                with suppress(OSError):
                    draft.unlink()

    def _publish(self, draft: Path, wanted: Wanted, found: str) -> Kept:
        with draft.open("r+b") as file:
            head = file.read(16)
            os.fsync(file.fileno())
        linked = PurePosixPath(re.split("[?#]", wanted.link)[0]).suffix.lower()
        suffixes = (suffix for start, suffix in SIGNATURES.items() if head.startswith(start))
        name = wanted.stem + next(suffixes, linked if linked in SUFFIXES else ".bin")
        kept = Kept(name, draft.stat().st_size, found, wanted.is_picture)
        patiently(lambda: os.replace(draft, self.folder / name))
        sync_folder(self.folder)
        return kept

    def spare_files(self, files: Sequence[Path]) -> Iterator[Path]:
        """Those of which the project has a copy, byte for byte."""
        folder, by_size = self._keeper.folder, defaultdict(list)
        with suppress(NoPoint, OSError):
            folder.check()
            for name, stamp in folder.walk().items():
                if isinstance(stamp, tuple):
                    by_size[stamp[0]].append(folder.root / name)
        filecmp.clear_cache()
        for file in files:
            with suppress(OSError):
                if any(filecmp.cmp(file, copy, shallow=False) for copy in by_size[file.stat().st_size]):
                    yield file

    @property
    def cap(self) -> int:
        return self._keeper.config.limits.job_bytes

    # Giving

    def picture(self, job: Job) -> Json | None:
        for kept in job.files:
            if kept.is_picture and kept.bytes <= LARGEST_SHOWN_BYTES:
                with suppress(OSError):
                    data = base64.b64encode((self.folder / kept.name).read_bytes()).decode()
                    return {"mimeType": PICTURES.get(Path(kept.name).suffix, "image/png"), "data": data}
        return None

    async def save(self, job: Job, into: str | None) -> list[str]:
        """Copies its files into the project, and gives their paths. Raises `Conflict`."""
        if not (files := list(filter(self.has, job.files))):
            why = Message("jobs.only_in_project") if job.files else job.problem or Message("jobs.no_file")
            raise Conflict(Message("jobs.nothing_to_save", id=job.id, why=why))
        try:
            places = await anyio.to_thread.run_sync(self._places, files, into or USUAL_FOLDER)
            async with self._keeper.as_no_agents_work(places):
                for kept, place in zip(files, places, strict=True):
                    await anyio.to_thread.run_sync(self._copy, kept, self._keeper.folder.root / place)
        except (OSError, ValueError) as error:
            cause = os_cause(error) if isinstance(error, OSError) else Message("jobs.bad_folder")
            raise Conflict(Message("jobs.not_saved", folder=into or USUAL_FOLDER, cause=cause)) from error
        return places

    def _places(self, files: Sequence[Kept], into: str) -> list[str]:
        """For each, a name that is free, or that holds this very file."""
        folder, config = self._keeper.folder, self._keeper.config
        protected = [closed_folder(folder.root, self._state.folder), *config.protected_files]
        target = folder.root / into.strip().replace("\\", "/")
        places = []
        for kept in files:
            first = target / kept.name
            names = (first.with_stem(f"{first.stem} ({n})") if n > 1 else first for n in count(1))
            place = folder.name(next(each for each in names if _is_free_for(each, kept)))
            if is_outside(place) or why_left_alone(folder, protected, place, Difference(None, None)):
                raise Conflict(Message("jobs.outside_project", folder=into))
            places.append(place)
        return places

    def _copy(self, kept: Kept, target: Path) -> None:
        source = self.folder / kept.name
        if _digest_of(source) != kept.digest:
            raise Conflict(Message("jobs.damaged", name=kept.name))
        if os.path.lexists(target) and _is_free_for(target, kept):
            return

        def still_free() -> None:
            if os.path.lexists(target):
                raise Conflict(Message("jobs.name_taken", name=target.name))

        target.parent.mkdir(parents=True, exist_ok=True)
        with noted(self._state.subfolder("drafts"), target.parent), source.open("rb") as file:
            replace_file(target, iter(partial(file.read, CHUNK_BYTES), b""), last_check=still_free)


class _Room:
    """For one download."""

    def __init__(self, shelf: Shelf, draft: Path) -> None:
        self._shelf, self._draft, self._cap = shelf, draft, shelf.cap
        self._spare: Iterator[Path] | None = None
        self._used = self._free = 0

    def check(self, size: int) -> None:
        """Makes room for so many bytes, or raises `NotKept`. The only copy of a file never goes."""
        if self._spare is None:
            sizes = {file: file.stat() for file in self._shelf.folder.iterdir() if file != self._draft}
            self._used = sum(status.st_size for status in sizes.values())
            self._free = shutil.disk_usage(self._shelf.folder).free - RESERVE_BYTES
            # Pictures are small, and the Models view shows them.
            order = sorted(sizes, key=lambda file: (file.suffix in PICTURES, sizes[file].st_mtime))
            self._spare = self._shelf.spare_files(order)
        if size > LARGEST_BYTES:
            raise NotKept(Message("jobs.too_large", mib=LARGEST_BYTES // 1024**2), is_lasting=True)
        if size > self._free:
            raise NotKept(Message("jobs.disk_full"), is_lasting=True)
        while self._used + size > self._cap:
            if size > self._cap or not (file := next(self._spare, None)):
                raise NotKept(Message("jobs.shelf_full"), is_lasting=True)
            self._used -= file.stat().st_size
            remove(file)


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_free_for(path: Path, kept: Kept) -> bool:
    if not os.path.lexists(path):
        return True
    is_alike = not path.is_symlink() and path.is_file() and path.stat().st_size == kept.bytes
    return is_alike and _digest_of(path) == kept.digest
