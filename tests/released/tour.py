"""Uses all that a running gateway offers, and notes the fields of each answer.

The recorder makes this tour on a release, and the tests make it again on today's code.
"""

import http.client
import json
from urllib.parse import urlsplit

from released import scene

from support.harness import NOTE, PATIENCE, OperatorError, until
from support.workshop import Workshop

KINDS = {bool: "boolean", int: "number", float: "number", str: "text", list: "list", dict: "object"}


def fields(value, path="$"):
    """Each path in a JSON value, with its type. A null has none, so it may be given one later."""
    yield path
    for kind, name in KINDS.items():
        if isinstance(value, kind):
            yield f"{path} {name}"
            break
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from fields(inner, f"{path}.{key}")
    if isinstance(value, list):
        for inner in value:
            yield from fields(inner, f"{path}[]")


class Tour:
    def __init__(self, project):
        self.project = project
        self.answers, self.params = {}, {}
        scene.give_own_user_folder(project)
        project.config["operations"] = {"metrics": True}
        scene.set_up(project, scene.TOOLS)
        self.operator = project.serve()
        self.ada, self.eve = project.agent("ada"), project.agent("eve")

    def make(self):
        self.decide_on_calls()
        self.use_agent_tools()
        self.change_tools()
        self.use_commands()
        self.use_routes()
        self.steer()
        self.greet()
        for event in self.operator.events:
            # The other events come from timers and servers, at no fixed point.
            if "call" in event or "agent" in event:
                self.keep(f"event {event['type']}", event)
        self.run("shutdown")
        assert self.project.process.wait(PATIENCE) == 0
        self.see_and_go_back()
        self.edit_settings()
        return self

    def keep(self, name, answer):
        self.answers.setdefault(name, set()).update(fields(answer))
        return answer

    def ask(self, method, /, **params):
        self.params.setdefault(method, set()).update(params)
        return self.keep(f"method {method}", self.operator(method, **params))

    def run(self, *words):
        ended = self.project.command(*words, input=b"")
        assert ended.returncode == 0, (words, ended.stdout, ended.stderr)
        return ended.stdout.decode()

    def fetch(self, path, token=""):
        link = http.client.HTTPConnection(urlsplit(self.project.runtime.mcp_url).netloc, timeout=PATIENCE)
        try:
            link.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            response = link.getresponse()
            assert response.status == 200, path
            return response.read()
        finally:
            link.close()

    def hold(self, what):
        self.keep("ticket", self.eve.call("editor_build", what=what))
        return self.operator.held()["id"]

    def lose(self, what):
        self.operator.connection("shop")
        lost = self.keep("unknown result", self.ada.call("shop_build", what=what, do={"die": True}))
        assert lost.state == "unknown"
        return lost.id

    def decide_on_calls(self):
        request = self.ada.start("editor_build", what="pier")
        card = self.operator.held()
        held = card["id"]
        self.ask("status", open_calls=True, open_limit=5, brief=True)
        self.ask("calls.approve", id=held, version=card["version"])
        assert self.keep("result", request.result()).state == "succeeded"
        self.ask("calls.get", id=held)
        said = {"version": None, "note": "Not there."}
        assert self.ask("calls.close", id=self.hold("tower"), **said)["state"] == "cancelled"
        assert self.ask("calls.refuse", id=self.hold("wall"), **said)["reason"] == "denied"
        self.ask("agents.resume", agent="eve")
        lost = self.lose("crane")
        self.ask("calls.inspect", id=lost, note=NOTE, outcome="partial", beside=False)
        self.ask("calls.clear", agent="ada")
        filters = {"agent": "ada", "state": "succeeded", "search": "pier", "before": lost, "limit": 5}
        filters |= {"since": 0, "until": 2**32, "effect": "mutating", "paid": False, "removals": False}
        listed = self.ask("calls.list", include_cleared=True, brief=True, **filters)
        assert [call["id"] for call in listed["calls"]] == [held]

    def use_agent_tools(self):
        def call(name, **arguments):
            result = self.keep(f"tool {name}", self.ada.call(name, **arguments))
            assert not result.get("isError"), result
            return result

        lost = self.lose("dock")
        assert lost in call("gateway_status").text
        self.operator.connection("shop")
        read = self.ada.call("shop_look")
        call("gateway_record_inspection", call_id=lost, outcome="not_applied", note=NOTE)
        assert not self.operator.locked()
        call("gateway_plan", steps=[{"text": "Build the dock", "status": "in_progress"}])
        self.ask("status")
        done = self.ada.call("shop_build", do={"text": "Built."})
        assert (read.state, call("gateway_wait", call_id=done.id, round=1).text) == ("succeeded", "Built.")
        self.own_tools = {
            name: definition["inputSchema"]
            for name, definition in self.ada.definitions().items()
            if name.startswith("gateway_")
        }

    def change_tools(self):
        self.project.stub("editor", scene.CHANGED_TOOLS, confirm=True)
        self.ada.call("editor_look", do={"notify": {"method": "notifications/tools/list_changed"}})
        until(lambda: self.operator.connection("editor")["changed_tools"], "the changed tools")
        look = self.ask("connections.get", connection="editor")["tools"][0]
        self.ask("tools.accept", connection="editor", tool="look", digest=look["change"]["digest"])
        assert self.ask("tools.classify", connection="editor", tool="look", arguments={})["effect"] == "read"
        self.run("accept", "editor", "peek", "--yes")
        assert not self.operator.connection("editor")["changed_tools"]

    def use_commands(self):
        def state(call_id):
            return self.operator("calls.get", id=call_id)["state"]

        held = self.hold("bridge")
        self.run("approve", held)
        assert state(held) == "queued"
        self.run("close", held)
        assert state(held) == "cancelled"
        self.run("refuse", self.hold("gate"))
        assert self.operator.agent_state("eve") == "stopped"
        self.run("resume", "eve")
        self.run("stop", "bob")
        assert [self.operator.agent_state(name) for name in ("eve", "bob")] == ["idle", "stopped"]
        self.run("inspect", self.lose("buoy"), NOTE, "--outcome", "applied")
        assert not self.operator.locked()
        self.run("mode", "cleo", "ask")
        assert self.project.agent("cleo").call("editor_build").verdict == ("refused", "mode")
        assert self.run("token", "agent", "ada").strip() == self.project.token("agent", "ada")
        self.operator.connection("shop")
        for words in (["status"], ["activity"], ["tools", "editor"], ["doctor", "--no-start"]):
            self.keep(f"command {words[0]}", json.loads(self.run(*words, "--json")))
        self.keep("command activity ID", json.loads(self.run("activity", held, "--json")))

    def use_routes(self):
        operator = self.project.token("operator")
        self.keep("route /health", json.loads(self.fetch("/health")))
        samples = self.fetch("/metrics", operator).decode().splitlines()
        names = (line.split("{")[0].split()[0] for line in samples if line.startswith("ecluse"))
        self.keep("route /metrics", dict.fromkeys(names))

    def steer(self):
        self.ask("agents.stop", agent="ada")
        self.ask("agents.set_mode", agent="cleo", mode="plan")
        switches = {"confirm": True, "confirm_risky": True, "evidence": False, "restore_points": False}
        assert self.ask("connections.update", connection="shop", version=None, **switches)["confirm"]
        self.ask("config.reload", version=None)
        self.ask("connections.check", wait=True)
        self.ask("connections.retry", connection="shop")
        self.ask("diagnostic.export")
        self.ask("operators.add", name="Maëlle")
        self.ask("operators.list")
        self.ask("operators.revoke", name="Maëlle")

    def greet(self):
        code = self.ask("console.ticket")["code"]
        for params in (
            {"token": None, "code": code, "console": True, "alerts": False},
            {"name": "Zoé", "after": 1, "passphrase": None},
            {"open_calls": True, "open_limit": 5, "brief": True},
        ):
            self.params.setdefault("hello", set()).update(params)
            hello = self.keep("method hello", self.project.operator(**params).hello)
            if "token" in hello:
                self.ask("console.sign_out", token=hello["token"])

    def see_and_go_back(self):
        shop = Workshop(self.project)
        scene.add_files(self.project)
        self.operator, ada = shop.serve(env={"SHOP_KEY": "${SHOP_KEY:-none}"})
        self.ask("agents.resume", agent="ada")
        self.ask("calls.get", id=ada.call("shop_order", add=["statue"], cost=20).id)
        lost = shop.lose("edit", add=["Boat"], remove=["Crate"], move=["Pier"])
        assert self.ask("calls.survey", id=lost)["evidence"]["removed"] == ["Crate"]
        self.ask("calls.inspect", id=lost, note=NOTE)
        first, second = (ada.call("fs_write", path=path, content="x").id for path in ("a.verse", "b.verse"))
        (self.project.root / "a.verse").write_text("by hand")
        assert self.ask("calls.preview_restore", id=first)["later"]
        self.ask("calls.restore", id=first, force=True, discard=True)
        self.run("restore", second)
        assert not list(self.project.root.glob("*.verse"))
        assert self.ask("activity.summary", since=0, until=2**32, agent="ada")["credits"] == {"shop": 20}

    def edit_settings(self):
        self.ask("profiles.list")
        changes = [{"keys": ["connections", "shop", "cwd"], "value": "."}]
        edit = {"version": self.ask("config.get")["version"], "changes": changes}
        self.ask("config.edit", reviewed=self.ask("config.preview", **edit)["version"], **edit)
        self.ask("secrets.set", name="SHOP_KEY", value="hunter2-Swordfish")
        self.ask("secrets.delete", name="SHOP_KEY")
        for method in ("connections.login", "connections.logout"):
            try:
                self.ask(method, connection="shop")
            except OperatorError as error:
                assert "shop" in str(error), error  # A program has no login, and the error names it.
