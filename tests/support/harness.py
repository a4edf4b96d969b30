"""A project on disk with a real gateway process, stub servers, agents and operators.

project.stub("editor", confirm=True)        # tools: the read `look`, the mutation `build`
operator = project.serve()
request = project.agent("ada").start("editor_build", what="pier")
operator("calls.approve", id=operator.held()["id"])
assert request.result().state == "succeeded" and len(project.ran("editor")) == 1
"""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import tomlkit
from websockets.sync.client import connect

from ecluse.home import launch
from ecluse.home.state import StateFolder
from proof.ports import free_port

from .agents import LEGACY, MODERN, PATIENCE, Agent, StdioAgent
from .forking import ECLUSE, popen, run

__all__ = ["ECLUSE", "LEGACY", "MODERN", "PATIENCE", "Agent", "StdioAgent", "free_port"]

STUB = Path(__file__).with_name("stub.py")
SILENT = {"silent": True}
LOCKED = ("refused", "inspection_required")
NOTE = "I looked at the level."


def tool(name, read_only=None, **more):
    hints = {} if read_only is None else {"annotations": {"readOnlyHint": read_only}}
    return {"name": name, "description": name, "inputSchema": {"type": "object"}, **hints, **more}


def until(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class OperatorError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code, self.data = error["code"], error.get("data") or {}
        self.reason = self.data.get("reason")


class Operator:
    """The raw protocol: `operator("calls.get", id=…)`. Events read on the way pile up in `events`."""

    def __init__(self, url, connect_options=None, **hello):
        self._stack = contextlib.ExitStack()
        options = {"max_size": None, "max_queue": None, "proxy": None, "open_timeout": PATIENCE}
        self.socket = self._stack.enter_context(connect(url, **options | (connect_options or {})))
        self.events, self._ids = [], itertools.count(1)
        try:
            self.hello = self("hello", **hello)
        except BaseException:
            self.close()
            raise

    def __call__(self, method, /, **params):
        id = next(self._ids)
        self.socket.send(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
        while "method" in (message := json.loads(self.socket.recv(PATIENCE))):
            self.events.append(message["params"])
        if "error" in message:
            raise OperatorError(message["error"])
        return message["result"]

    def close(self):
        self._stack.close()

    def event(self, wanted):
        """The first event, past or to come, for which `wanted` is true."""
        while not (found := next(filter(wanted, self.events), None)):
            self.events.append(json.loads(self.socket.recv(PATIENCE))["params"])
        return found

    def calls(self, state, count=1):
        """Wait until exactly `count` calls are in `state`; newest first."""

        def listed():
            calls = self("calls.list", state=state, limit=1000)["calls"]
            return len(calls) == count and calls

        return until(listed, f"{count} {state}")

    def held(self):
        return self.calls("awaiting_approval")[0]

    def locked(self):
        return self("status")["locked"]

    def agent_state(self, name):
        return next(agent["state"] for agent in self("status")["agents"] if agent["name"] == name)

    def connection(self, name, state="ready"):
        """Wait until a connection is in `state`."""

        def reached():
            found = self("connections.get", connection=name)
            return found["state"] == state and found

        return until(reached, f"{name} to be {state}")


class Project:
    """Agents `ada` and `bob` may use every connection. Change `config` before `serve`, or then `save`."""

    def __init__(self, folder, project_id="harbour", database=None):
        self.folder, self.root, self.home = folder, folder / "mon île", (folder / "home").resolve()
        self.root.mkdir(parents=True)
        self.path = self.root.resolve() / "ecluse.toml"
        self.log = folder / "serve.log"
        paths = {"ECLUSE_HOME": str(self.home), "ECLUSE_CONFIG": str(self.path)}
        self.env = os.environ | paths | {"ECLUSE_KEYRING": "off"}
        settings = {"id": project_id, "listen": "127.0.0.1:0", "language": "en", "notifications": False}
        self.config = {
            "project": settings | ({"database": database} if database else {}),
            "connections": {},
            "profiles": {"builder": {"connections": ["*"]}},
            "agents": {"ada": {"profile": "builder"}, "bob": {"profile": "builder"}},
        }
        self.process = None
        self._closing = contextlib.ExitStack()

    @property
    def state(self):
        return StateFolder(self.home, self.config["project"]["id"])

    def _write_spec(self, name, tools, spec):
        tools = [tool("look", read_only=True), tool("build")] if tools is None else tools
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps({**spec, "tools": tools, "ledger": str(self.folder / f"{name}.ledger")}))
        return ["-S", str(STUB), str(path)]

    def stub(self, name, tools=None, spec=None, **settings):
        """Add a connection to stub.py over stdio; again, to change its tools."""
        args = self._write_spec(name, tools, spec or {})
        self.config["connections"][name] = {"command": sys.executable, "args": args, **settings}

    def http_stub(self, name, tools=None, spec=None, port=None, **settings):
        """Start stub.py over HTTP, add its connection, and return the process, which has `port`."""
        port = port or free_port()
        args = self._write_spec(name, tools, {**(spec or {}), "port": port})
        process = self.spawn([sys.executable, *args], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert process.stdout.readline(), "the stub did not start"
        process.port = port
        self.config["connections"][name] = {"url": f"http://127.0.0.1:{port}/mcp", **settings}
        return process

    def spawn(self, command, **options):
        """A process that ends with the test."""
        process = self._closing.enter_context(popen(command, **options))
        self._closing.callback(process.kill)
        return process

    def ran(self, connection, name="build"):
        """The calls of one tool that the server itself received."""
        ledger = self.folder / f"{connection}.ledger"
        lines = ledger.read_bytes().split(b"\n")[:-1] if ledger.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["name"] == name]

    def arrived(self, connection, count=1, name="build"):
        return until(lambda: len(self.ran(connection, name)) >= count, f"{count} {name} at {connection}")

    def latch(self, name="latch"):
        """A script that keeps a call at the server, and the function that lets it go."""
        path = self.folder / name
        return {"until": str(path)}, path.touch

    def save(self):
        self.path.write_text(tomlkit.dumps(self.config), encoding="utf-8")

    def command(self, *words, **options):
        options = {"env": self.env, "capture_output": True, "timeout": 2 * PATIENCE} | options
        if options.get("text"):
            options = {"encoding": "utf-8"} | options
        return run([*ECLUSE, *words], **options)

    def token(self, role, name=""):
        return self.state.token(role, name)

    def serve(self, command=ECLUSE, **options):
        """Start the gateway, and return a connected operator. Its port is new each time."""
        if not self.path.exists():
            self.save()
        stale = self.state.runtime()
        with self.log.open("ab") as log:
            self.process = self.spawn(
                [*command, "serve"], env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )

        def announced():
            assert self.process.poll() is None, self.log.read_text(errors="replace")
            return (runtime := self.state.runtime()) != stale and runtime

        self.runtime = until(announced, "the gateway")
        return self.operator()

    def operator(self, **hello):
        operator = Operator(self.runtime.operator_url, **{"token": self.token("operator")} | hello)
        self._closing.callback(operator.close)
        return operator

    def agent(self, name="ada", query="", protocol=LEGACY, capabilities=None):
        agent = Agent(self.runtime.mcp_url + query, self.token("agent", name), protocol, capabilities).greet()
        agent.tools()
        return agent

    def stdio_agent(self, name="ada", *flags, protocol=LEGACY, capabilities=None):
        """An agent behind `ecluse stdio`, which starts the gateway if none runs."""
        if not self.path.exists():
            self.save()
        agent = StdioAgent([*ECLUSE, "stdio", "--agent", name, *flags], self.env, protocol, capabilities)
        self._closing.callback(agent.close)
        agent.greet().tools()
        self.runtime = self.state.runtime()
        return agent

    def kill(self):
        """As a crash would."""
        if sys.platform == "win32" and self.process.poll() is None and (runtime := self.state.running()):
            os.kill(runtime.pid, 9)  # A virtual environment's python.exe is only a launcher.
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        return self.serve()

    def close(self):
        if self.process:
            self.kill()
        self._closing.close()
        if self.home.exists():
            launch.stop(self.state)
