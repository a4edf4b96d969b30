"""The crash storm, run as the docs say, and what shows that its checker can fail."""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from support.postgres import scratch_postgres

ROOT = Path(__file__).parents[2]
SECONDS = 600

pytestmark = [pytest.mark.slow, pytest.mark.timeout(SECONDS + 120)]


def run(module, *words):
    command = [sys.executable, "-m", f"proof.{module}", *map(str, words)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=SECONDS)


def breaches(ended):
    assert ended.returncode in (0, 1) and " breaches" in ended.stdout, ended.stderr
    kinds = set(re.findall(r"^BREACH (\w+)", ended.stdout, re.MULTILINE))
    assert ended.returncode == bool(kinds)
    return kinds


# Each rewrites a sound storm's journal as a faulty gateway would have left it.
FORGERIES = {
    "denied": "UPDATE calls SET state = 'cancelled' WHERE state = 'succeeded'",
    "unrecorded": "DELETE FROM calls WHERE state = 'succeeded'",
    "rewritten": "UPDATE calls SET state = 'succeeded', reason = NULL WHERE state = 'unknown'",
    "invented": "UPDATE calls SET state = 'succeeded' WHERE state = 'refused'",
    "altered": "UPDATE calls SET arguments = json_set(arguments, '$.extra', 1)",
    "locked": "UPDATE calls SET inspection = NULL",
    "unsettled": "UPDATE calls SET state = 'running' WHERE state = 'unknown'",
    "unseen": "UPDATE calls SET evidence = json_set(evidence, '$.verdict', 'unchanged')",
    "imagined": "UPDATE calls SET evidence = json_set(evidence, '$.parts', json('[]'))",
    "miswritten": "UPDATE calls SET state = 'cancelled' WHERE tool = 'fs_write'",
    "unrestorable": "UPDATE calls SET restorable = FALSE",
}


def breaches_once_forged(storm, kind):
    forged = shutil.copytree(storm, storm.with_name(kind))
    with contextlib.closing(sqlite3.connect(next(forged.rglob("journal.sqlite3")))) as db, db:
        db.execute(FORGERIES[kind])
    return breaches(run("checker", forged))


def sound_storm(folder, engine, kills):
    ended = run("storm", "--engine", engine, "--kills", kills, "--keep", folder)
    assert not breaches(ended), ended.stdout
    counts = {name: int(count) for count, name in re.findall(r"^ *(\d+)  (.+)", ended.stdout, re.MULTILINE)}
    assert counts["kills"] == kills
    return counts


@pytest.mark.real
def test_three_gateways_on_a_troubled_postgresql_break_no_promise(tmp_path):
    scratch_postgres()
    counts = sound_storm(tmp_path / "storm", "postgresql", 20)
    for name in (
        "kills with a change in flight",
        "seen on disk by the server as they arrived",
        "cuts of a link",
        "restarts and crashes of the database",
    ):
        assert counts[name] >= 1, json.dumps(counts, indent=1)
    for kind in ("denied", "unrecorded", "unsettled"):
        assert kind in breaches_once_forged(tmp_path / "storm", kind)


def test_thirty_kills_break_no_promise_and_a_forged_journal_would_show(tmp_path):
    counts = sound_storm(tmp_path / "storm", "sqlite", 30)
    for name in (
        "kills with a change in flight",
        "seen on disk by the server as they arrived",
        "repeated after a cut, having arrived",
        "repeated after a timeout, having arrived",
        "surveyed, and changed",
        "arrived by the stdio bridge",
        "files written",
        "approvals",
        "refused under the lock",
    ):
        assert counts[name] >= 3, json.dumps(counts, indent=1)
    assert counts["surveyed, and unchanged"] + counts["surveyed, and inconclusive"] >= 3

    for kind in FORGERIES:
        assert kind in breaches_once_forged(tmp_path / "storm", kind)

    # And as if no repeat had been told that its answer was an earlier call's.
    if not counts["stale answers replayed with a notice"]:
        return
    witness = tmp_path / "storm" / "witness.jsonl"
    witness.write_bytes(witness.read_bytes().replace(b"Nothing was sent now", b"Done"))
    assert "unmarked" in breaches(run("checker", witness.parent))


@pytest.mark.parametrize(
    ("guard", "breach"),
    [
        ("repeats", "twice"),
        ("approval", "unapproved"),
        ("lock", "locked"),
        ("commit", "unrecorded"),
        ("survey", "unseen"),
        ("point", "unrestorable"),
    ],
)
def test_the_checker_catches_a_gateway_without_a_guard(tmp_path, guard, breach):
    # Nearly always the first storm does; a short one may happen not to touch the guard.
    storms = (
        run("storm", "--kills", 2, "--seed", seed, "--without", guard, "--keep", tmp_path / str(seed))
        for seed in range(1, 9)
    )
    assert any(breach in breaches(ended) for ended in storms)


needs_a_disk = pytest.mark.skipif(
    not os.environ.get("CI") and not shutil.which("unshare"), reason="it mounts a disk with Linux's unshare"
)


@needs_a_disk
def test_kills_and_a_full_disk_during_looks_and_restores_lose_nothing():
    ended = run("history_storm", "--rounds", 30)
    assert not breaches(ended), ended.stdout
    for name in ("kills around a look", "full disks around a restore", "restores cut off half way"):
        assert re.search(rf"[1-9]\d*  {name}", ended.stdout), ended.stdout


@needs_a_disk
@pytest.mark.parametrize(("guard", "breach"), [("restore", "unfinished"), ("undo", "lost")])
def test_the_history_storm_catches_a_gateway_without_a_guard(guard, breach):
    storms = (run("history_storm", "--rounds", 1, "--seed", seed, "--without", guard) for seed in range(1, 9))
    assert any(breach in breaches(ended) for ended in storms)
