"""A user with clients and no project yet, who works through the Projects page."""

import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE
from urllib.parse import parse_qs, urlsplit

import pytest

from ecluse.home import launch
from ecluse.setup.clients import CLIENTS
from ecluse.setup.settings import Settings

from .forking import ECLUSE, popen, run
from .harness import STUB, Operator, StdioAgent, tool


class Newcomer:
    def __init__(self, folder, user_home, closing):
        self.user_home, self.home, self.closing = user_home, folder / "state", closing
        self.ledger, spec = folder / "ledger.jsonl", folder / "editor.json"
        tools = [tool("build", False), tool("look", True)]
        tools[0]["annotations"]["destructiveHint"] = True
        spec.write_text(json.dumps({"tools": tools, "ledger": str(self.ledger)}))
        self.server = {"command": sys.executable, "args": ["-S", str(STUB), str(spec)], "env": {}}

    def command(self, *words, cwd=None):
        return run(
            [*ECLUSE, *words], env=dict(os.environ), cwd=cwd or self.user_home, capture_output=True, text=True
        )

    def address(self):
        """One line is read: under Wine, the page that it leaves running keeps the pipe open."""
        command = [*ECLUSE, "open", "--print"]
        with popen(command, env=dict(os.environ), cwd=self.user_home, stdout=PIPE, text=True) as process:
            address = process.stdout.readline().strip()
        assert process.returncode == 0
        return address

    def enter(self, address=None, **hello):
        """The raw protocol, on the page or on a console."""
        parts = urlsplit(address or self.address())
        [code] = parse_qs(parts.fragment)["code"]
        visit = Operator(f"ws://{parts.netloc}/operator", code=code, **hello)
        self.closing.callback(visit.close)
        return visit

    def island(self, name):
        folder = self.user_home / "Documents" / "Fortnite Projects" / name
        folder.mkdir(parents=True)
        (folder / f"{name}.uefnproject").write_text("{}")
        return folder.resolve()

    def agent(self, client, folder):
        """Starts the entry that the client would use in that folder."""
        places = CLIENTS[client].layout(Path(folder)).places
        entry = next(filter(None, (Settings(each.path).get((*each.keys, "ecluse")) for each in places)))
        agent = StdioAgent([entry["command"], *entry["args"]], dict(os.environ))
        self.closing.callback(agent.close)
        agent.greet()
        return agent

    def ran(self, name):
        lines = self.ledger.read_text().splitlines() if self.ledger.exists() else []
        return [call["arguments"] for call in map(json.loads, lines) if call["name"] == name]


def agree(page, method, **params):
    return page(method, **params, agreed=page(method, **params)["fingerprint"])


@pytest.fixture
def newcomer(tmp_path, user_home, monkeypatch):
    monkeypatch.setenv("ECLUSE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={tmp_path}/no-desktop")
    monkeypatch.delenv("XDG_DOCUMENTS_DIR", raising=False)
    monkeypatch.setenv("WIN_PD_OVERRIDE_PERSONAL", str(user_home / "Documents"))
    with ExitStack() as closing:
        closing.callback(launch.stop_all, tmp_path / "state")
        yield Newcomer(tmp_path, user_home, closing)
