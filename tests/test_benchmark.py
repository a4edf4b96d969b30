"""The benchmark runs, and its sums are right. Nothing here judges a speed."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.postgres import scratch_postgres

pytestmark = [pytest.mark.slow, pytest.mark.timeout(420)]

ROOT = Path(__file__).parents[1]


def python(*words):
    done = subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_ratio_is_taken_within_each_round():
    samples = "Samples({'a': [1, 30, 8], 'b': [2, 10, 8]})"
    said = python("-c", f"from benchmark.rounds import Samples; print({samples}.ratio('a', 'b'))")
    assert said.strip() == "1.00 (0.50 to 3.00)"


def test_every_case_of_growth_is_measured():
    rows = python("-m", "benchmark", "growth", "--rounds", "1", "--scale", "0.002").splitlines()
    for case in ("400 calls in the journal", "2 calls held", "An operator that stops reading"):
        [row] = [row for row in rows if row.startswith(f"| {case} |")]
        assert row.count(" to ") == 3
    assert rows[-1].startswith("| 80 | ")


def table(part, scale):
    """The rows under the heading."""
    return python("-m", "benchmark", part, "--rounds", "1", "--scale", scale).splitlines()[4:]


def test_the_bridge_is_measured_beside_no_proxy():
    assert [row.split(" | ")[0] for row in table("stdio", "0.01")] == [
        "| Read, ms",
        "| Change, ms",
        "| 4 MiB image, ms",
        "| Time to first call, s",
    ]


def test_every_search_finds_what_it_should_in_both_sizes():
    assert sum(" to " in row for row in table("search", "0.04")) == 7


@pytest.mark.real
def test_a_change_is_measured_at_every_distance_with_and_without_reads():
    scratch_postgres()
    rows = [row.split(" | ") for row in table("distance", "0.03")]
    assert [row[0] for row in rows] == ["| 0 ms", "| 20 ms", "| 80 ms"] * 2
    assert [row[1] == "0" for row in rows] == [True] * 3 + [False] * 3
    assert float(rows[2][2].split()[0]) > 2 * 80, "the relay delays nothing"


@pytest.mark.skipif(sys.platform == "win32", reason="it measures memory as Unix does")
def test_a_look_is_measured_beside_git():
    assert [row.split(" | ")[0] for row in table("looks", "0.01") if " to " in row] == ["| 100", "| 1,000"]


def test_following_jobs_and_their_list_are_measured():
    assert sum(" to " in row and ")" in row for row in table("jobs", "0.01")) == 3
