"""A write lands on the version read or not at all, and keeps the way the file was saved."""

import multiprocessing
import os
import random
import re
import stat
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from ecluse.files import diff, write_tools
from ecluse.files.tools import FileRefusal, FileTools


def test_a_write_is_previewed_then_made_and_read_back(folder):
    path = folder.put("game.verse", b"one\ntwo\n")
    call = {"path": "game.verse", "content": "one\n2", "version": folder.version("game.verse")}
    preview = folder.tools.preview("fs_write", call)
    assert preview == (
        "--- a/game.verse\n+++ b/game.verse\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n\\ No newline at end of file\n"
    )
    assert path.read_bytes() == b"one\ntwo\n"
    answer = folder.tools.call("fs_write", call)
    assert (answer.verified, answer.diff, path.read_bytes()) == (True, preview, b"one\n2")
    assert answer.result["_meta"]["ecluse/version"] == folder.version("game.verse")


def test_a_change_needs_the_current_version(folder):
    path = folder.put("game.verse", b"one")
    version, times = folder.version("game.verse"), path.stat()
    path.write_bytes(b"two")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    edit = {"old_text": "two", "new_text": "x"}
    for given in ({"version": version}, {"version": None}, {}):
        assert folder.refusal("fs_write", path="game.verse", content="x", **given) == "stale_version"
        assert folder.refusal("fs_edit", path="game.verse", **edit, **given) == "stale_version"
    path.unlink()
    assert folder.refusal("fs_write", path="game.verse", content="x", version=version) == "stale_version"


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encoding_and_line_ends_are_kept(folder, codec, newline):
    path = folder.put("a.txt", "été\nhiver\n".replace("\n", newline).encode(codec))
    folder.text(
        "fs_edit", path="a.txt", old_text="é\r\nh", new_text="é\n€\nh", version=folder.version("a.txt")
    )
    assert path.read_bytes() == "été\n€\nhiver\n".replace("\n", newline).encode(codec)
    folder.text("fs_write", path="a.txt", content="à la\r\nmer\n", version=folder.version("a.txt"))
    assert path.read_bytes() == "à la\nmer\n".replace("\n", newline).encode(codec)


@pytest.mark.parametrize("saved", [b"a\r\nb\nc\r\n", b"a\r\r\nb\r\r\n", b"a\rb\r", b"a\x80\nb\x0c\n"])
def test_an_edit_changes_no_other_byte(folder, saved):
    path = folder.put("a.txt", saved)
    folder.text("fs_edit", path="a.txt", old_text="a", new_text="A", version=folder.version("a.txt"))
    assert path.read_bytes() == saved.replace(b"a", b"A")


def test_every_occurrence_is_replaced_only_when_asked(folder):
    path = folder.put("a.txt", b"x x")
    call = {"path": "a.txt", "old_text": "x", "new_text": "", "version": folder.version("a.txt")}
    assert "more than once" in folder.text("fs_edit", fails=True, **call)
    folder.text("fs_edit", replace_all=True, **call)
    assert path.read_bytes() == b" "


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("fs_edit", {"old_text": "absent", "new_text": ""}, "is not in"),
        ("fs_edit", {"old_text": "é", "new_text": "x" * 10**6, "replace_all": True}, "larger than"),
        ("fs_write", {"content": "港"}, "saved as cp1252"),
        ("fs_write", {"content": "\0"}, "text files only"),
        ("fs_write", {"content": 5}, "content: "),
        ("fs_write", {"content": "\ud800"}, "Nothing was changed"),
        ("fs_write", {"content": "x", "path": "a.txt/b", "version": ""}, "a.txt/b"),
        ("fs_write", {"content": "x", "path": "new/", "version": ""}, "names a folder"),
        ("fs_write", {"content": "x", "path": "new/" + "n" * 300, "version": ""}, "new/nnn"),
        ("fs_edit", {"old_text": "a", "new_text": "b", "path": "new/b", "version": ""}, "does not exist"),
    ],
)
def test_a_write_that_cannot_be_done_changes_nothing(folder, tool, arguments, cause):
    folder.put("a.txt", "é ".encode("cp1252") * 20)
    before = folder.snapshot()
    text = folder.text(tool, fails=True, **{"path": "a.txt", "version": folder.version("a.txt")} | arguments)
    assert cause in text and text.endswith("Nothing was changed.") and folder.snapshot() == before


def test_a_read_only_file_stays_so(folder):
    folder.put("a.txt", b"one").chmod(0o444)
    call = {"path": "a.txt", "content": "two", "version": folder.version("a.txt")}
    assert "read-only" in folder.text("fs_write", fails=True, **call)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes")
def test_a_script_stays_executable(folder):
    path = folder.put("build.sh", b"one")
    path.chmod(0o750)
    folder.text("fs_write", path="build.sh", content="two", version=folder.version("build.sh"))
    assert stat.S_IMODE(path.stat().st_mode) == 0o750


def test_an_editor_that_saves_during_the_write_wins(folder, monkeypatch):
    path = folder.put("a.txt", b"one")
    call = {"path": "a.txt", "content": "agent", "version": folder.version("a.txt")}
    monkeypatch.setattr(os, "fsync", lambda _: saves and path.write_bytes(saves.pop()))
    saves = [b"editor"]
    with pytest.raises(FileRefusal, match="just been changed"):
        folder.tools.call("fs_write", call)
    assert path.read_bytes() == b"editor" and not list(folder.root.glob(".ecluse*"))


def test_an_error_after_the_swap_is_not_reported_as_no_change(folder, monkeypatch):
    def swap_then_fail(draft, path):
        os.rename(draft, path)
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(os, "replace", swap_then_fail)
    with pytest.raises(write_tools.WriteInDoubtError):
        folder.tools.call("fs_write", {"path": "a.txt", "content": "x"})


def test_a_write_that_reads_back_otherwise_is_not_verified(folder, monkeypatch):
    monkeypatch.setattr(os, "replace", lambda draft, path: path.write_bytes(b"reformatted"))
    answer = folder.tools.call("fs_write", {"path": "a.txt", "content": "x"})
    assert not answer.verified and "_meta" not in answer.result


def race(root, start, name, versions):
    """Write each file when the other writers do, and return the outcomes."""
    tools, outcomes = FileTools(root, []), []
    for path, version in versions.items():
        start.wait(30)
        try:
            outcomes.append(
                tools.call("fs_write", {"path": path, "content": name, "version": version}).verified
            )
        except FileRefusal as refusal:
            outcomes.append(refusal.reason)
    return outcomes


@pytest.fixture
def versions(folder):
    old = [folder.put(f"old{number}.txt", b"one").name for number in range(20)]
    return {name: folder.version(name) for name in old} | {f"new{number}/a.txt": "" for number in range(20)}


def assert_one_winner(folder, versions, outcomes):
    for index, path in enumerate(versions):
        ends = {name: outcomes[name][index] for name in outcomes}
        assert ends.pop((folder.root / path).read_text()) is True
        assert set(ends.values()) == {"stale_version"}


def test_of_racing_threads_exactly_one_wins(folder, versions):
    names, start = "abcd", threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        outcomes = pool.map(lambda name: race(folder.root, start, name, versions), names)
    assert_one_winner(folder, versions, dict(zip(names, outcomes, strict=True)))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_of_racing_gateways_exactly_one_wins(folder, versions):
    context = multiprocessing.get_context("fork")
    start, told = context.Barrier(3), context.Queue()

    def gateway(name):
        # A slow swap leaves the others time to pass their own check, unless they have to wait their turn.
        swap = os.replace
        os.replace = lambda *paths: threading.Event().wait(0.002) or swap(*paths)
        told.put((name, race(folder.root, start, name, versions)))

    processes = [context.Process(target=gateway, args=(name,), daemon=True) for name in "abc"]
    for process in processes:
        process.start()
    outcomes = dict(told.get(timeout=30) for _ in processes)
    for process in processes:
        process.join(30)
    assert_one_winner(folder, versions, outcomes)


def patched(old, changes):
    lines, result, position = old.splitlines(keepends=True), [], 0
    for line in changes.splitlines(keepends=True)[2:]:
        if hunk := re.match(r"@@ -(\d+)(?:,(\d+))?", line):
            start = int(hunk[1]) - (hunk[2] != "0")
            result += lines[position:start]
            position = start
            continue
        if line[0] != "+":
            assert lines[position] == line[1:]
            position += 1
        if line[0] != "-":
            result.append(line[1:])
    return "".join(result + lines[position:])


@pytest.mark.parametrize("matched_lines", [0, diff.MATCHED_LINES])
def test_the_diff_turns_the_old_text_into_the_new(monkeypatch, matched_lines):
    monkeypatch.setattr(diff, "MATCHED_LINES", matched_lines)
    chance = random.Random(1)
    for _ in range(300):
        old = [f"{chance.randrange(6)}\n" for _ in range(chance.randrange(40))]
        new = list(old)
        for _ in range(chance.randrange(4)):
            at = chance.randint(0, len(new))
            new[at : at + chance.randrange(3)] = ["new\n"] * chance.randrange(3)
        assert patched("".join(old), diff.unified_diff("a", "".join(old), "".join(new))) == "".join(new)


@pytest.mark.parametrize("held", [False, True])
def test_a_write_makes_its_diff_once(folder, monkeypatch, held):
    made = []
    monkeypatch.setattr(write_tools, "unified_diff", lambda *texts: made.append(texts) or "the diff")
    call = {"path": "a.txt", "content": "one\n"}
    folder.tools.check("fs_write", call)
    assert not made
    if held:
        assert folder.tools.preview("fs_write", call) == "the diff"
    assert folder.tools.call("fs_write", call).diff == "the diff"
    assert made == [("a.txt", None, "one\n")]


def test_a_write_never_takes_the_diff_of_another(folder):
    folder.tools.preview("fs_write", {"path": "a.txt", "content": "refused\n"})
    assert folder.tools.call("fs_write", {"path": "a.txt", "content": "made\n"}).diff.endswith("+made\n")


def test_only_a_short_stretch_is_matched_line_by_line():
    old = "".join(f"tile = {n}\nsolid = no\n" for n in range(diff.MATCHED_LINES))
    assert "\n-tile = 700\n" in diff.unified_diff("a", old, old.replace("no", "yes"))
    small = diff.unified_diff("a", old, old.replace("tile = 700\n", "tile = 0\n"))
    assert small.splitlines()[2] == "@@ -1398,7 +1398,7 @@"


@pytest.mark.parametrize("first", [b"", b"mixed\r\n"])
def test_a_small_edit_of_many_short_lines_takes_little_memory(folder, first):
    data = first + b"ab\n" * 1_000_000 + b"pier\n" + b"ab\n" * 1_000_000
    path = folder.put("grid.txt", data)
    edit = {"path": "grid.txt", "old_text": "pier", "new_text": "dock", "version": folder.version("grid.txt")}
    tracemalloc.start()
    try:
        diff = folder.tools.call("fs_edit", edit).diff
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "-pier\n+dock\n" in diff and path.read_bytes() == data.replace(b"pier", b"dock")
    assert peak < 15 * len(data)
