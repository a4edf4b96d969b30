"""start.py, on a tiny project that installs with no index."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.timeout(420)

START = Path(__file__).parents[2] / "start.py"

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "ecluse"
version = "1"

[project.optional-dependencies]
test = []
postgres = []
"""

# It stands in for the project and for pytest, and both print how they were started.
BACKEND = """
import zipfile

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    name = "ecluse-1-py3-none-any.whl"
    program = "import sys; print(__spec__.name, *sys.argv[1:]); sys.exit(7)"
    with zipfile.ZipFile(f"{wheel_directory}/{name}", "w") as wheel:
        wheel.writestr("ecluse.py", program)
        wheel.writestr("pytest.py", program)
        about = "Metadata-Version: 2.1\\nName: ecluse\\nVersion: 1\\nProvides-Extra: test\\n"
        wheel.writestr("ecluse-1.dist-info/METADATA", about)
        wheel.writestr("ecluse-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("ecluse-1.dist-info/entry_points.txt", "[console_scripts]\\necluse = ecluse:main\\n")
        wheel.writestr("ecluse-1.dist-info/RECORD", "")
    return name
"""


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "île du port"
    root.mkdir()
    shutil.copy(START, root)
    shutil.copytree(START.with_name("gateway"), root / "gateway", ignore=shutil.ignore_patterns("*.pyc"))
    (root / "pyproject.toml").write_text(PYPROJECT)
    (root / "backend.py").write_text(BACKEND)
    return root


def start(root, *arguments, before="pass"):
    as_a_script = f"sys.path[0] = {str(root)!r}; runpy.run_path(sys.argv[0], run_name='__main__')"
    code = f"import os, runpy, sys; {before}; del sys.argv[0]; {as_a_script}"
    return subprocess.run(
        [sys.executable, "-S", "-c", code, root / "start.py", *arguments],
        cwd=root.parent,
        env=os.environ | {"PIP_NO_INDEX": "1", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )


@pytest.mark.slow
def test_it_installs_once_then_again_only_for_a_new_extra_or_pyproject(root):
    def run(*arguments):
        done = start(root, *arguments)
        return done.returncode, done.stdout.strip(), "Installing" in done.stderr

    assert run("test", "-k", "a b") == (7, "pytest -n 4 -m not(slow) -k a b", True)
    assert run("demo", "--auto") == (7, "ecluse demo --auto", False)
    status, command, installed = run("install", "postgres")
    assert (status, installed) == (0, True)
    assert Path(command).is_file() and Path(command).is_relative_to(root / ".venv")
    assert run("test", "--slow") == (7, "pytest -n 4", False)
    (root / "pyproject.toml").write_text(PYPROJECT.replace('"backend"', '"missing"'))
    for _ in range(2):  # a failure is not remembered as a success
        failed = start(root, "demo")
        assert (failed.returncode, failed.stdout) == (1, "")
        assert "The installation failed" in failed.stderr


@pytest.mark.parametrize(
    ("arguments", "before", "message"),
    [
        (["demo"], "sys.version_info = (3, 9, 0)", "needs Python 3.11 or later"),
        (["demo"], "sys.modules['ensurepip'] = None", "lacks its venv module"),
        (["install", "postgre"], "pass", "No such extra: postgre. Choose from: postgres, test"),
        (["dance"], "pass", "No such action: dance"),
        (["danse"], "os.environ['LANGUAGE'] = 'fr'", "L’action « danse » n’existe pas."),
    ],
)
def test_it_says_what_is_wrong_and_makes_nothing(root, arguments, before, message):
    done = start(root, *arguments, before=before)
    assert done.returncode == 1
    assert message in done.stderr and "Traceback" not in done.stderr
    assert not (root / ".venv").exists()


def test_a_folder_that_is_no_environment_is_never_emptied(root):
    (root / ".venv").mkdir()
    (root / ".venv" / "notes.txt").write_text("mine")
    assert "is not a virtual environment" in start(root, "install").stderr
    assert (root / ".venv" / "notes.txt").read_text() == "mine"


def test_an_old_python_can_read_it():
    tree = ast.parse(START.read_bytes().decode("ascii"), feature_version=(3, 4))
    assert not [node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr)]
