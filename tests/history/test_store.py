"""The store and its looks, with no gateway."""

import os
import random
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from ecluse.config.model import Config
from ecluse.history import files, folder, store
from ecluse.history.blobs import Damaged
from ecluse.history.differences import kind_of
from ecluse.history.folder import Folder, NoHistory, NoPoint
from ecluse.history.store import Point, Rank, Store
from support.history import on_disk, put

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="modes and change times are POSIX's")
MEGABYTE = 1024 * 1024


class Shelf:
    def __init__(self, tmp_path):
        self.root, self.state = tmp_path / "île", tmp_path / "home" / "harbour"
        self.root.mkdir()
        self.state.mkdir(parents=True)
        self.store, self.count = Store(self.state / "history"), 0
        self.configure()

    def configure(self, ignore=(), **limits):
        project = {"id": "harbour", "history_ignore": list(ignore)}
        self.folder = Folder(
            Config(path=self.root / "ecluse.toml", project=project, limits=limits), self.state
        )

    def reopen(self):
        self.store.close()
        self.store = Store(self.state / "history")

    def point(self, **facts):
        self.store.look(self.folder)
        self.count += 1
        return self.store.pin(Point(**{"id": str(self.count), "at": time.time()} | facts))

    def since(self, point):
        self.store.look(self.folder)
        return {path: each for path, each in self.store.differences(point).items() if each.is_real}

    def kinds_since(self, point):
        return {path: kind_of(each) for path, each in self.since(point).items()}

    def go_back(self, point):
        steps = self.since(point)
        files.check(self.folder, self.store.blobs, steps)
        files.put_back(self.folder, self.store.blobs, steps, self.state)

    def compact(self):
        while self.store.blobs.compact_one(0):
            pass
        return self.store.blobs.total()


@pytest.fixture
def shelf(tmp_path):
    shelf = Shelf(tmp_path)
    yield shelf
    shelf.store.close()


@pytest.mark.parametrize("seed", range(6))
def test_any_state_comes_back_after_random_edits_removals_renames_and_restores(shelf, seed):
    dice, states = random.Random(seed), []
    names = ["a", "b.verse", "Île.txt", "dir/a", "dir/b", "dir/deep/c", "a/inside", "dir"]

    def is_free(name):
        taken = on_disk(shelf.root)
        return not any(other.startswith(f"{name}/") or name.startswith(f"{other}/") for other in taken)

    def place(name):
        for inner, _, _ in os.walk(shelf.root / name, topdown=False):
            os.rmdir(inner)
        (shelf.root / name).parent.mkdir(parents=True, exist_ok=True)
        return shelf.root / name

    for _ in range(60):
        present, name, step = sorted(on_disk(shelf.root)), dice.choice(names), dice.random()
        if step < 0.4 and is_free(name):
            place(name).write_bytes(dice.randbytes(dice.choice([0, 4, 4, 4, 3000])))
        elif step < 0.5 and present:
            (shelf.root / dice.choice(present)).unlink()
        elif step < 0.6 and present and is_free(name):
            (shelf.root / dice.choice(present)).replace(place(name))
        elif step < 0.8:
            states.append((shelf.point(), on_disk(shelf.root)))
        elif step < 0.85 and len(states) > 1:
            shelf.store.drop([states.pop(dice.randrange(len(states)))[0]])
            shelf.reopen()
        elif states:
            point, wanted = dice.choice(states)
            states.append((shelf.point(), on_disk(shelf.root)))
            shelf.go_back(point)
            assert on_disk(shelf.root) == wanted
    assert len(states) > 3
    for point, wanted in states:
        shelf.go_back(point)
        assert on_disk(shelf.root) == wanted


def test_an_unchanged_file_costs_nothing_and_a_small_change_to_a_large_one_little(shelf):
    data, points = os.urandom(6 * MEGABYTE), []
    put(shelf.root, {"boat.fbx": data, "copy.fbx": data})
    shelf.point()
    first = shelf.compact()
    shelf.point()
    assert first == shelf.compact() < 1.01 * len(data)
    for turn in range(1, 4):
        put(shelf.root, {"boat.fbx": b"v" * turn + data[:MEGABYTE] + b"edit" + data[MEGABYTE:]})
        points.append((shelf.point(), on_disk(shelf.root)))
    assert shelf.compact() - first < 20_000
    assert sum(path.stat().st_size for path in (shelf.state / "history" / "blobs").iterdir()) < 1.01 * len(
        data
    )

    # A base outlives its own point, for as long as a delta needs it.
    put(shelf.root, {"copy.fbx": None})
    points.append((shelf.point(), on_disk(shelf.root)))
    shelf.store.drop([shelf.store.point(id) for id in "12"])
    for point, wanted in points:
        shelf.go_back(point)
        assert on_disk(shelf.root) == wanted


@pytest.mark.parametrize("is_compacted", [False, True])
def test_what_is_damaged_never_comes_out_and_a_restore_mends_its_own_copy(shelf, is_compacted):
    put(shelf.root, {"boat.fbx": os.urandom(2 * MEGABYTE)})
    point = shelf.point()
    if is_compacted:
        shelf.compact()
    (blob,) = (shelf.state / "history" / "blobs").iterdir()
    with blob.open("r+b") as file:
        file.seek(MEGABYTE)
        file.write(b"damage")
    digest = shelf.store.differences(point, ["boat.fbx"])["boat.fbx"].then.content
    with pytest.raises(Damaged):
        shelf.store.blobs.read(digest)
    shelf.store.look_at(shelf.folder, ["boat.fbx"], for_restore=True)
    assert shelf.store.blobs.read(digest) == (shelf.root / "boat.fbx").read_bytes()


def test_points_go_by_rank_then_age_and_a_recent_restores_never(shelf):
    month_ago = time.time() - 31 * 86400
    for id, rank in zip("abcdef", [2, 3, 1, 0, 2, 0], strict=True):
        shelf.point(id=id, rank=Rank(rank))
    shelf.point(id="old restore", rank=Rank.RESTORE, at=month_ago - 1)
    shelf.point(id="open", is_open=True)
    going = shelf.store.next_to_go({"f"}, month_ago, 10)
    assert [point.id for point in going] == ["d", "c", "a", "e", "old restore"]


def test_the_last_checkpoint_and_the_last_call_stay_from_the_moment_that_they_are_pinned(shelf):
    def going():
        return [point.id for point in shelf.store.next_to_go((), 0, 10)]

    shelf.point(id="first", agent="ada", rank=Rank.CHECKPOINT)
    shelf.point(id="write", agent="ada")
    assert going() == []
    shelf.point(id="second", agent="ada", rank=Rank.CHECKPOINT)
    assert going() == ["first"]
    (draft := shelf.store.drafts / "scene").write_bytes(b"blend")
    scene = store.Scene(connection="blender", facts={})
    shelf.store.pin(Point(id="script", agent="ada", at=0, rank=Rank.CHECKPOINT, scene=scene), draft)
    shelf.point(id="saved model")
    shelf.point(id="running", agent="ada", is_open=True)
    assert going() == ["write", "saved model", "first"]


def test_what_a_look_leaves_out(shelf):
    left_out = [
        ".git/config",
        ".lore/x",
        ".urc/x",
        "web/node_modules/x/y.js",
        "env/pyvenv.cfg",
        "env/lib/x.py",
    ]
    left_out += [
        "Saved/x",
        "Intermediate/x",
        "Binaries/x",
        "DerivedDataCache/x",
        "Renders/a/b.png",
        "a/b.LOG",
    ]
    kept = ["Isle.uefnproject", ".gitignore", "ignored-by-git.fbx", "Art/Saved/x", "Art/Renders/b.png"]
    shelf.configure(ignore=["Renders\\**", "**/*.log"])
    point = shelf.point()
    put(shelf.root, dict.fromkeys(left_out + kept, "*.fbx"))
    assert shelf.kinds_since(point) == dict.fromkeys(kept, "added")
    assert all(shelf.folder.leaves_out(name) for name in left_out)


def test_a_file_is_new_only_if_that_look_proved_it_absent(shelf):
    put(shelf.root, {"Renders/a.png": "a", "b.log": "b", "kept": "kept"})
    shelf.configure(ignore=["Renders/**", "*.log"])
    point = shelf.point()
    shelf.configure(ignore=["kept"])
    assert shelf.kinds_since(point) == {}
    shelf.go_back(point)
    assert len(on_disk(shelf.root)) == 3


def test_the_state_is_left_out_where_it_lies_in_the_project(shelf):
    config = Config(path=shelf.root / "ecluse.toml", project={"id": "harbour"})
    put(shelf.root, {"home/harbour/tokens/operator": "key", "home/other/tokens/operator": "key"})
    assert Folder(config, shelf.root / "home" / "harbour").walk() == {"home": folder.IGNORED}


@POSIX
def test_no_link_is_followed_and_no_pipe_opened(shelf, tmp_path):
    put(tmp_path, {"outside/secret": "secret"})
    point = shelf.point()
    (shelf.root / "folder").symlink_to(tmp_path / "outside")
    (shelf.root / "file").symlink_to(tmp_path / "outside" / "secret")
    os.mkfifo(shelf.root / "pipe")
    shelf.store.look_at(shelf.folder, ["folder/secret", "file", "pipe"])
    assert shelf.kinds_since(point) == {} and shelf.store.blobs.total() == 0


@POSIX
def test_the_executable_bit_and_a_private_mode_come_back(shelf):
    put(shelf.root, {"run.sh": "run", ".env": "KEY=1"})
    (shelf.root / "run.sh").chmod(0o755)
    (shelf.root / ".env").chmod(0o600)
    point = shelf.point()
    (shelf.root / "run.sh").chmod(0o644)
    put(shelf.root, {".env": None})
    assert shelf.kinds_since(point) == {"run.sh": "changed", ".env": "removed"}
    shelf.go_back(point)
    assert [(shelf.root / name).stat().st_mode & 0o777 for name in ("run.sh", ".env")] == [0o755, 0o600]


def test_a_rewrite_of_the_same_size_is_seen_within_one_tick_of_the_clock(shelf, monkeypatch):
    real, tick = folder.seen_as, time.time_ns()
    monkeypatch.setattr(folder, "seen_as", lambda status: real(status) and (status.st_size, tick, tick))
    put(shelf.root, {"a": "1111"})
    point = shelf.point()
    put(shelf.root, {"a": "2222"})
    assert shelf.kinds_since(point) == {"a": "changed"}


@POSIX
def test_a_rewrite_with_its_time_set_back_is_seen_and_an_old_file_is_not_read_again(shelf, monkeypatch):
    monkeypatch.setattr(store, "TICK_NANOSECONDS", 0)
    put(shelf.root, {"a": "1111", "b": "same"})
    point, before, read = shelf.point(), (shelf.root / "a").stat(), []
    while (shelf.root / "a").stat().st_ctime_ns == before.st_ctime_ns:
        put(shelf.root, {"a": "2222"})
    os.utime(shelf.root / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    real = shelf.store.blobs.add
    monkeypatch.setattr(
        shelf.store.blobs,
        "add",
        lambda file, name, *more, **kw: read.append(name) or real(file, name, *more, **kw),
    )
    assert shelf.kinds_since(point) == {"a": "changed"} and read == ["a"]


@pytest.mark.parametrize("flag", [{"st_file_attributes": 0x400000}, {"st_flags": 0x40000000}])
def test_a_cloud_placeholder_is_never_opened_and_is_named(shelf, monkeypatch, flag):
    put(shelf.root, {"far.fbx": "far"})
    real = folder.seen_as
    monkeypatch.setattr(
        folder, "seen_as", lambda status: real(SimpleNamespace(st_mode=status.st_mode, **flag))
    )
    shelf.point()
    assert shelf.store.not_kept() == {"far.fbx": folder.CLOUD} and shelf.store.blobs.total() == 0


@pytest.mark.parametrize("refusing", ["open", "scandir"])
def test_what_cannot_be_read_is_named_and_never_taken_for_removed(shelf, monkeypatch, refusing):
    put(shelf.root, {"locked/a": "a"})
    point, real = shelf.point(), getattr(os, refusing)

    def refuse(path, *more):
        if "locked" in str(path):
            raise PermissionError(13, "Permission denied")
        return real(path, *more)

    with monkeypatch.context() as patch:
        patch.setattr(os, refusing, refuse)
        assert shelf.kinds_since(point) == {} and "locked/a" in shelf.store.not_kept()
        blind = shelf.point()
    put(shelf.root, {"locked/b": "b"})
    assert shelf.kinds_since(point) == {"locked/b": "added"} and not shelf.store.not_kept()
    assert "locked/a" not in shelf.kinds_since(blind)


def test_the_largest_files_are_left_out_of_a_folder_that_does_not_fit(shelf):
    put(
        shelf.root,
        {name: os.urandom(size) for name, size in (("s", 100), ("m", 300), ("l", 800), ("xl", 2000))},
    )
    shelf.configure(restore_bytes=1000, restore_file_bytes=1500)
    point = shelf.point()
    assert shelf.store.not_kept() == {"l": store.NO_ROOM, "xl": store.TOO_LARGE}
    put(shelf.root, {"xl": None})
    shelf.configure()
    assert shelf.kinds_since(point) == {"xl": "removed"} and not shelf.store.not_kept()


def test_a_folder_that_is_too_wide_or_too_full_or_gone_has_no_history(shelf, monkeypatch):
    put(shelf.root, dict.fromkeys("abcd", "x"))
    shelf.configure(restore_files=3)
    with pytest.raises(NoHistory, match="over 3 files"):
        shelf.point()
    for root in (Path(shelf.root.anchor), Path.home()):
        with pytest.raises(NoHistory, match="home folder or a whole drive"):
            Folder(Config(path=root / "ecluse.toml", project={"id": "x"}), shelf.state).check()
    shelf.root.rename(shelf.root.with_name("unplugged"))
    with pytest.raises(NoPoint, match="is not there"):
        shelf.folder.check()


def test_removals_come_before_writes(shelf, monkeypatch):
    put(shelf.root, {"Door.verse": "door"})
    point, order = shelf.point(), []
    (shelf.root / "Door.verse").rename(shelf.root / "between").rename(shelf.root / "door.verse")
    real = files._put_back
    monkeypatch.setattr(files, "_put_back", lambda *args: order.append(args[2]) or real(*args))
    shelf.go_back(point)
    assert order == ["door.verse", "Door.verse"] and on_disk(shelf.root) == {"Door.verse": b"door"}
