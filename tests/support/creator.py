import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomlkit

from ecluse.cli.app import run
from ecluse.config import json_text
from ecluse.config.load import load_config
from ecluse.home.state import locate
from ecluse.setup.clients import CLIENTS
from ecluse.system.text_files import decode

MOVERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME")


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    """No test here sees the real home folder, nor its clients."""
    home = tmp_path / "Zoé Martin"
    home.mkdir()
    for variable in (*MOVERS, "ECLUSE_CONFIG", "ECLUSE_HOME", "MESHY_API_KEY", "TRIPO_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    for variable, folder in (
        ("HOME", ""),
        ("USERPROFILE", ""),
        ("APPDATA", "Roaming"),
        ("LOCALAPPDATA", "Local"),
    ):
        monkeypatch.setenv(variable, str(home / folder))
    monkeypatch.setenv("ECLUSE_KEYRING", "off")
    return home


class Creator:
    """A user in a project folder, who runs the set-up commands."""

    def __init__(self, root, capsys):
        self.root, self.path, self.capsys = root, root / "ecluse.toml", capsys
        self.home = Path(os.environ["ECLUSE_HOME"])

    def run(self, *words, status=0):
        with pytest.raises(SystemExit) as ended:
            run(list(words))
        printed = "".join(self.capsys.readouterr())
        assert ended.value.code == status, printed
        assert "Unexpected" not in printed, printed
        return printed

    def typing(self, text, *words):
        command = [sys.executable, "-m", "ecluse", *words]
        return subprocess.run(command, input=text, capture_output=True, text=True, timeout=30)

    def place(self, client, scope=None):
        return CLIENTS[client].layout(self.root).place(scope or CLIENTS[client].scope)

    def hook_file(self, client, scope=None):
        return CLIENTS[client].layout(self.root).hook_file(scope or CLIENTS[client].scope)

    def write(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content, indent=2) if isinstance(content, dict) else content
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def has(self, client, scope=None, **servers):
        """Give a client these direct entries."""
        place = self.place(client, scope)
        content = {place.keys[0]: servers}
        return self.write(place.path, tomlkit.dumps(content) if client == "codex" else content)

    def read(self, path):
        text = decode(path.read_bytes())
        return tomllib.loads(text) if path.suffix == ".toml" else json_text.parse(text)

    def servers(self, client, scope=None):
        place = self.place(client, scope)
        return self.read(place.path).get(place.keys[0], {})

    def files(self):
        """Everything in the project and the home folder, but for the state."""
        found = (path for folder in (self.root, Path.home()) for path in folder.rglob("*"))
        return {path: path.is_file() and path.read_bytes() for path in found}

    config = property(lambda self: load_config(self.path))
    state = property(lambda self: locate(self.path, self.home))


@pytest.fixture
def creator(tmp_path, monkeypatch, capsys, user_home):
    root = tmp_path / "L'île du port"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("ECLUSE_HOME", str(tmp_path / "state"))
    return Creator(root, capsys)
