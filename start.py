#!/usr/bin/env python3
"""Set Ecluse up in .venv, beside this file, and run it. See `python start.py --help`."""

# An old Python must get as far as the message below, so this file keeps to syntax that it can read.
import sys

OLDEST = (3, 11)
if sys.version_info[:2] < OLDEST:
    # It could not read the catalog either, so this is said in both languages.
    sys.exit(
        (
            "Ecluse needs Python 3.11 or later, and this is Python {0}.\n"
            "Install a newer one from {1} and run this command with it.\n\n"
            "Il faut Python 3.11 au minimum, et celui-ci est Python {0}.\n"
            "Installez-en un nouveau depuis {1} et relancez cette commande avec lui."
        ).format(sys.version.split()[0], "https://www.python.org/downloads/")
    )

import hashlib  # noqa: E402
import importlib.util  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402
import signal  # noqa: E402
import subprocess  # noqa: E402
import tomllib  # noqa: E402
from pathlib import Path  # noqa: E402

# From the source beside this file, since nothing is installed yet. These need only the standard library.
from gateway.core.message import Message, about  # noqa: E402
from gateway.errors import os_cause  # noqa: E402
from gateway.text.printing import say  # noqa: E402

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
ECLUSE = SCRIPTS / ("ecluse.exe" if os.name == "nt" else "ecluse")
STAMP = VENV / "ecluse-installed.json"
# More than two cores would suggest: a test spends much of its time waiting for a timeout or a process.
WORKERS = "4"


def fail(message):
    say(message, sys.stderr)
    sys.exit(1)


def works(code):
    """Whether the environment's Python runs this code."""
    try:
        return subprocess.run([PYTHON, "-I", "-c", code], capture_output=True).returncode == 0
    except OSError:
        return False


def make_environment():
    if not all(importlib.util.find_spec(name) for name in ("venv", "ensurepip")):
        package = "python" + ".".join(map(str, sys.version_info[:2])) + "-venv"
        fail(Message("start.no_venv", package=package))
    # --clear empties the folder, which is only right for a virtual environment.
    if VENV.exists() and not (VENV / "pyvenv.cfg").is_file() and (VENV.is_file() or any(VENV.iterdir())):
        fail(Message("start.not_an_environment", path=str(VENV)))
    say(Message("start.making", path=str(VENV)), sys.stderr)
    if subprocess.call([sys.executable, "-m", "venv", "--clear", VENV], stdout=sys.stderr):
        fail(Message("start.not_made"))


def read_stamp():
    try:
        stamp = json.loads(STAMP.read_bytes())
        return stamp["root"], stamp["pyproject"], set(stamp["extras"])
    except (OSError, ValueError, KeyError, TypeError):
        return None, None, set()


def prepare(extras):
    """Install the project, unless it is there already with these extras and this pyproject.toml."""
    pyproject = (ROOT / "pyproject.toml").read_bytes()
    known = set(tomllib.loads(pyproject.decode())["project"].get("optional-dependencies", {}))
    if extras - known:
        fail(Message("start.no_extra", given=tuple(sorted(extras - known)), known=tuple(sorted(known))))
    digest = hashlib.sha256(pyproject).hexdigest()
    root, installed_from, installed = read_stamp()
    extras = extras | (installed & known)
    # The scripts of an environment hold its path, so one that has moved is made again.
    if root not in (None, str(ROOT)) or not works("import sys; sys.exit(sys.version_info < (3, 11))"):
        make_environment()
    elif installed_from == digest and extras <= installed and ECLUSE.exists():
        return
    if not works("import pip") and subprocess.call([PYTHON, "-m", "ensurepip"], stdout=sys.stderr):
        make_environment()
    say(Message("start.installing"), sys.stderr)
    target = ".[" + ",".join(sorted(extras)) + "]" if extras else "."
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", target]
    if subprocess.call(install, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr):
        fail(Message("start.not_installed"))
    STAMP.write_text(json.dumps({"root": str(ROOT), "pyproject": digest, "extras": sorted(extras)}))


def hand_over(*arguments):
    """Run the environment's Python in our place, as if the environment were activated."""
    command = [str(PYTHON)]
    command.extend(arguments)
    os.environ["PATH"] = str(SCRIPTS) + os.pathsep + os.environ.get("PATH", os.defpath)
    os.environ["VIRTUAL_ENV"] = str(VENV)
    os.chdir(ROOT)
    if os.name != "nt":
        os.execv(command[0], command)
    # Ctrl-C reaches the child too: wait while it tidies up.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command))


def main(action="--help", *arguments):
    if action == "demo":
        prepare(set())
        hand_over("-m", "ecluse", "demo", *arguments)
    elif action == "test":
        prepare({"test"})
        chosen = [] if "--slow" in arguments else ["-m", "not(slow)"]
        chosen.extend(word for word in arguments if word != "--slow")
        hand_over("-m", "pytest", "-n", WORKERS, *chosen)  # a later -n or -m wins
    elif action == "install":
        prepare(set(" ".join(arguments).replace(",", " ").split()))
        say(Message("start.installed"), sys.stderr)
        print(ECLUSE)
    elif action in ("--help", "-h", "help"):
        say(Message("start.help"))
    else:
        fail(Message("start.no_action", action=action))


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        fail(about(str(error.filename or ""), text=os_cause(error)))
