"""A project whose connection `shop` is surveyed. Its server is workshop_server.py.

`edit` changes the things, which are surveyed. `order` is paid: its jobs and the balance are looked at.
`tidy` is a mutation that no survey is for, and `weather` a read that tells nothing.
"""

import itertools
import json
import sys
from pathlib import Path

import pytest
import tomlkit

from .harness import NOTE, until

SERVER = Path(__file__).with_name("workshop_server.py")
RULES = """
[[tools]]
names = ["edit"]
inspect_with = ["things", "a_tool_that_the_server_lacks"]

[[tools]]
names = ["order"]
paid = true
inspect_with = [{ tool = "jobs", arguments = { type = "model" } }]

[[tools]]
names = ["tidy"]
inspect_with = ["a_tool_that_the_server_lacks"]

[[surveys]]
names = ["edit"]
tool = "things"
arguments = { limit = 5000 }
items = "things"
key = "name"
ignore = ["age"]
partial = { truncated = true }

[[surveys]]
names = ["order"]
tool = "jobs"
items = "page.jobs"
key = "name"
only_added = true
unit = "jobs"

[[balances]]
tool = "balance"
field = "left"
"""


class Workshop:
    def __init__(self, project):
        self.project, self._folder = project, project.folder / "workshop"
        self._ledger, self._latches = project.folder / "shop.ledger", itertools.count()
        self._folder.mkdir()
        self._ledger.touch()
        self.rules = tomlkit.parse(RULES).unwrap()
        self.put("Pier", "Crate")

    def connect(self, **settings):
        (self.project.root / "shop.toml").write_text(tomlkit.dumps(self.rules))
        server = {"command": sys.executable, "args": ["-S", *map(str, (SERVER, self._folder, self._ledger))]}
        usual = {"rules": "shop.toml", "evidence": True}
        self.project.config["connections"]["shop"] = server | usual | settings

    def serve(self, limits=None, **settings):
        """Start the gateway. From then on there are an `operator` and the agent `ada`."""
        self.connect(**settings)
        self.project.config["limits"] = limits or {}
        self.project.save()
        self.operator, self.ada = self.project.serve(), self.project.agent("ada")
        return self.operator, self.ada

    def serve_again(self):
        self.operator, self.ada = self.project.serve(), self.project.agent("ada")
        return self.operator, self.ada

    # At the server

    def _stock(self):
        return json.loads((self._folder / "stock.json").read_bytes())

    def put(self, *names):
        """As a person would, without the gateway: these are all the things, and the account is new."""
        stock = {"things": [{"name": name, "x": 0} for name in names], "jobs": [], "balance": 100}
        (self._folder / "stock.new").write_text(json.dumps(stock))
        (self._folder / "stock.new").replace(self._folder / "stock.json")

    def has(self, name):
        """Wait until the server has that thing or job."""
        return until(lambda: any(each["name"] == name for each in self._all()), f"{name} at the server")

    def _all(self):
        stock = self._stock()
        return stock["things"] + stock["jobs"]

    def heard(self):
        """The tools that the server was asked for, in order."""
        return [json.loads(line)["name"] for line in self._ledger.read_bytes().split(b"\n")[:-1]]

    def latch(self):
        """A file for the server to wait for, and the function that makes it."""
        path = self._folder / f"latch-{next(self._latches)}"
        return str(path), path.touch

    def spoil(self, tool, ahead=None, **how):
        """Make a read `fail`, come `truncated` or wait `until`: each one, or only the one so far `ahead`."""
        number = "all" if ahead is None else self.heard().count(tool) + ahead
        (self._folder / f"{tool}-{number}.json").write_text(json.dumps(how))
        return number

    def hold(self, tool, ahead):
        """Keep that read's answer back. Returns two functions: to wait for its coming, and to let it go."""
        path, release = self.latch()
        was_read = self._folder / f"{tool}-{self.spoil(tool, ahead, until=path)}.read"
        return lambda: until(was_read.exists, f"the held {tool}"), release

    # At the gateway

    def evidence(self, call_id, verdict=None):
        """As it stands, or once it has that verdict."""

        def reached():
            found = self.operator("calls.get", id=call_id)["evidence"]
            return found["verdict"] == verdict and found

        if verdict is None:
            return self.operator("calls.get", id=call_id)["evidence"]
        return until(reached, f"the verdict {verdict}")

    def lose(self, tool, **arguments):
        """The id of a call whose server died before it answered, and is back."""
        lost = self.ada.call(f"shop_{tool}", die=True, **arguments)
        assert lost.state == "unknown"
        until(lambda: self.ada.call("shop_weather").state == "succeeded", "the server to be back")
        return lost.id

    def find(self, call_id, outcome):
        """Ada records an inspection."""
        return self.ada.call("gateway_record_inspection", call_id=call_id, outcome=outcome, note=NOTE)


@pytest.fixture
def shop(project):
    return Workshop(project)


@pytest.fixture(params=["sqlite", "postgres"])
def stored_shop(request):
    """On each engine."""
    if request.param == "postgres":
        return Workshop(request.getfixturevalue("studio").machine("north"))
    return Workshop(request.getfixturevalue("project"))
