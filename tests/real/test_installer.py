"""The Windows installer, from its build to its removal, under Wine."""

import json
import re
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path, PureWindowsPath
from urllib.parse import parse_qs, urlsplit

import pytest
import tomlkit

from support.harness import STUB, Operator, StdioAgent, tool, until
from support.programs import installed, on_path
from support.wine import SECONDS, Wine

pytestmark = [
    pytest.mark.real,
    pytest.mark.timeout(2 * SECONDS),
    pytest.mark.skipif(sys.platform != "linux", reason="Wine runs on Linux"),
]

ROOT = Path(__file__).parents[2]
REGISTERED = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Uninstall\Ecluse"
# Longer than an NSIS string, which is how installers come to lose a user's PATH.
OWN_PATH = ";".join(rf"%USERPROFILE%\Tools\Number{number}" for number in range(50))


@pytest.fixture
def wine(tmp_path):
    wine = Wine(tmp_path / "prefix", own_disk=True)
    wine.env |= {"USER": "Zoé Martin", "ECLUSE_KEYRING": "off", "PYTHONHOME": r"C:\Blender\python"}
    wine.stay_up()
    yield wine
    wine.end()


@pytest.fixture
def installer(tmp_path):
    on_path("makensis"), on_path("micromamba")
    words = [sys.executable, "-m", "scripts.installer", "--quick", "--into", tmp_path / "dist"]
    built = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    [path] = (tmp_path / "dist").iterdir()
    return path


def saved_path(wine):
    return wine.run("reg", "query", r"HKCU\Environment", "/v", "Path").partition("REG_EXPAND_SZ")[2].strip()


def test_install_use_upgrade_and_uninstall(wine, installer, tmp_path):
    assert installer.stat().st_size < 80e6
    wine.run("reg", "add", r"HKCU\Environment", "/v", "Path", "/t", "REG_EXPAND_SZ", "/d", OWN_PATH, "/f")
    wine.run(installer, "/S")
    [folder] = wine.disk.glob("users/*/AppData/Local/Programs/Ecluse")
    user, ecluse = folder.parents[3], folder / "bin" / "ecluse.exe"
    on_windows = PureWindowsPath("C:/", ecluse.relative_to(wine.disk))
    [first] = (folder / "versions").iterdir()
    assert re.fullmatch(rf"C:.*\\Ecluse\\bin;{re.escape(OWN_PATH)};C:.*\\Ecluse\\uv", saved_path(wine))
    assert not list(first.rglob("bcryptprimitives.dll"))
    parts = (first / "licences" / "PARTS.txt").read_text("utf-8").splitlines()
    assert {"python", "uv", "ecluse", "openssl"} <= {line.split()[0] for line in parts}
    assert [line for line in parts if not line.partition(": ")[2].strip()] == []
    assert "uv" in wine.run(folder / "uv" / "uvx.exe", "--version")
    assert "each change reached the editor exactly once" in wine.run(ecluse, "demo", "--auto")

    # The Start menu entry.
    [entry] = user.glob("AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Écluse.lnk")
    assert b"ecluse-projects.exe" in entry.read_bytes().replace(b"\0", b"")
    wine.env["BROWSER"] = "cmd /c echo %s >C:/opened.txt"
    wine.run(folder / "bin" / "ecluse-projects.exe")
    address = urlsplit((wine.disk / "opened.txt").read_text().strip())
    page = Operator(f"ws://{address.netloc}/operator", code=parse_qs(address.fragment)["code"][0])

    # A project, a client and a held call.
    ledger, spec, game = tmp_path / "ledger", tmp_path / "spec.json", user / "Le Port"
    spec.write_text(json.dumps({"tools": [tool("build")], "ledger": f"Z:{ledger}"}))
    python = installed("windows/python/python.exe")
    server = {"command": f"Z:{python}", "args": ["-E", "-S", "-B", f"Z:{STUB}", f"Z:{spec}"]}
    (settings := user / ".codex" / "config.toml").parent.mkdir()
    settings.write_bytes(before := tomlkit.dumps({"mcp_servers": {"editor": server}}).encode())
    game.mkdir()
    wine.run(ecluse, "init", "--confirm", "--yes", cwd=game)
    text = (game / "ecluse.toml").read_text("utf-8")
    (game / "ecluse.toml").write_text(text.replace("[project]", "[project]\nnotifications = false"), "utf-8")
    wine.run(ecluse, "connect", "codex", "--yes", cwd=game)
    gateway = tomllib.loads(settings.read_text("utf-8"))["mcp_servers"]["ecluse"]
    assert PureWindowsPath(gateway["command"]) == on_windows

    def client():
        piped = ["bash", "-c", 'exec "$@" 2> >(cat >&2)', "-"]  # Windows Python needs pipes.
        command = [wine.program, gateway["command"], *gateway["args"]]
        agent = StdioAgent([*piped, *command], wine.env)
        agent.greet()
        return agent

    def quit(agent):
        agent.process.stdin.close()
        agent.process.wait(60)

    with closing(page), closing(client()) as agent:
        agent.start("editor_build", what="pier")
        until(lambda: page("projects.list")["projects"][0]["held"] == 1, "the held call")
        wine.run(installer, "/S", status=2)
        [log] = wine.disk.rglob("ecluse-install.log")
        assert "These programs are using Écluse: codex." in log.read_text("utf-8")
        assert list((folder / "versions").iterdir()) == [first]
        assert page("projects.list")["projects"][0]["running"]
        quit(agent)

    # An upgrade that is cut short, as by a power cut, and then a whole one.
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([wine.program, installer, "/S"], env=wine.env, **quiet):
        until(lambda: len(list(folder.glob("versions/*/Lib"))) == 2, "the unpacking")
        wine.end()
    wine.stay_up()
    wine.run(ecluse, "open", "--print", cwd=game)
    wine.run(installer, "/S")
    [second] = (folder / "versions").iterdir()
    assert second != first
    with closing(client()) as agent:
        [held] = json.loads(wine.run(ecluse, "activity", "--json", cwd=game))["calls"]
        assert held["state"] == "awaiting_approval" and not ledger.exists()
        wine.run(ecluse, "approve", held["id"], cwd=game)
        assert agent.call("gateway_wait", call_id=held["id"]).state == "succeeded"
        assert [json.loads(line)["arguments"] for line in ledger.read_text().splitlines()] == [
            {"what": "pier"}
        ]
        quit(agent)

    # While a client cannot get its settings back, the program stays.
    settings.write_bytes((connected := settings.read_bytes()) + b"\n[broken")
    # With `_?=`, which takes no quotes, it runs in place and so gives its exit code.
    wine.run(folder / "ecluse-uninstall.exe", "/S", *f"_?={on_windows.parents[1]}".split(), status=2)
    assert "Codex could not get its settings back" in log.read_text("utf-8") and ecluse.exists()
    settings.write_bytes(connected)
    wine.run(folder / "ecluse-uninstall.exe", "/S")
    until(lambda: not folder.exists(), "the removal", 120)
    assert settings.read_bytes() == before and not entry.exists()
    assert list(user.glob("AppData/Local/ecluse/le-port/journal.sqlite3"))
    assert saved_path(wine) == OWN_PATH
    wine.run("reg", "query", REGISTERED, status=1)
