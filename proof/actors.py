"""The storm's agents and operators. They use the public protocols, and note what they ask and hear."""

import itertools
import json
import random
import time
from contextlib import closing, suppress

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from .clients import Client, Request
from .stage import PATIENCE, TIMEOUT_SECONDS, Json, Machine

NOTE = "Looked at the level."
# How a server ends a change, and how often. A `late` one answers past the gateway's deadline.
FATES = {"answer": 84, "error": 10, "die": 2, "late": 2, "hang": 2}
TOOLS = ("editor_build", "editor_sketch", "shop_build", "scene_build", "fs_write")


class Agent:
    """Does one job after another, and repeats a call whenever it has had no answer, as real clients do."""

    def __init__(
        self, machine: Machine, name: str, client: type[Client], modern: bool, dice: random.Random
    ) -> None:
        self._machine, self._stage, self._name, self._dice = machine, machine.stage, name, dice
        self._kind, self._modern = client, modern

    def run(self) -> None:
        self._client = self._kind(self._machine, self._name, self._modern, self._dice)
        with closing(self._client):
            for number in itertools.count():
                if not self._machine.goes_on():
                    return
                job, tool = f"{self._name}-{number}", self._dice.choice(TOOLS)
                if arguments := self._new_text(job) if tool == "fs_write" else self._order(job):
                    self._see_through(Request(job, tool, arguments))

    def _order(self, job: str) -> Json:
        dice = self._dice
        fate = dice.choices(list(FATES), list(FATES.values()))[0]
        usual = dice.choice([0, 0.01, 0.1]) * dice.random()
        seconds = {"late": 1.5 * TIMEOUT_SECONDS, "hang": 60}.get(fate, usual)
        return {"job": job, "fate": fate, "seconds": seconds, "adds": dice.random() < 0.7}

    def _new_text(self, job: str) -> Json | None:
        """Each write has a file of its own, which is its ledger."""
        (self._machine.work / job).write_text("before")
        read = self._client.call(Request(f"{job} read", "fs_read", {"path": job}))
        return {"path": job, "content": "after", "version": read["version"]} if "version" in read else None

    def _see_through(self, request: Request) -> None:
        stage, dice, ticket = self._stage, self._dice, None
        who = {"machine": self._machine.name, "client": self._kind.__name__}
        while self._machine.goes_on():
            if ticket and dice.random() < 0.5:
                told = self._client.call(Request(request.job, "gateway_wait", {"call_id": ticket}))
            else:
                stage.note("asked", **request._asdict(), **who)
                told = self._client.call(request)
            stage.note("told", job=request.job, **told)
            if "state" not in told:
                continue
            if request.tool == "fs_write" and told["state"] in ("succeeded", "unknown"):
                self._machine.written.append(told["id"])
            if told["state"] in ("awaiting_approval", "queued", "running"):
                ticket = told["id"]
                if told["reason"] == "journal_unavailable":
                    time.sleep(0.1)
            elif told["state"] == "unknown":
                ticket = None
                if dice.random() < 0.4:
                    return self._inspect(request, told["id"])
                if not self._has_missed_a_finding(told):
                    return
            elif told["state"] == "succeeded" or told["reason"] == "tool_error":
                return
            else:  # Told that nothing was sent, so it is free to try again.
                ticket = None
                time.sleep(0.06 * dice.random())
                if dice.random() < 0.3:
                    return

    def _has_missed_a_finding(self, told: Json) -> bool:
        """Whether an operator soon finds the call applied. An agent that has not heard so may repeat it."""
        if any("has been inspected" in text for text in told["texts"]):
            return False
        time.sleep(0.15 * self._dice.random())
        return told["id"] in self._stage.found_applied

    def _inspect(self, request: Request, call_id: str) -> None:
        look = Request(f"{request.job} look", f"{request.tool.partition('_')[0]}_look", {})
        if request.tool == "fs_write":
            look = look._replace(tool="fs_read", arguments={"path": request.job})
        self._client.call(look)
        self._stage.note("calls.inspect", id=call_id)
        finding = {"call_id": call_id, "outcome": "partial", "note": NOTE}
        self._client.call(Request(f"{request.job} finding", "gateway_record_inspection", finding))


class Operator:
    """Answers held calls, inspects unknown ones and restores files. It stops and resumes its `wards`."""

    def __init__(self, machine: Machine, name: str, wards: list[str], dice: random.Random) -> None:
        self._machine, self._stage = machine, machine.stage
        self._name, self._wards, self._dice = name, wards, dice

    def run(self) -> None:
        machine = self._machine
        while machine.goes_on():
            url = f"ws://127.0.0.1:{machine.port}/operator"
            with suppress(OSError, WebSocketException), connect(url, proxy=None, max_size=None) as link:
                ask(link, "hello", {"token": machine.token("operator"), "name": self._name})
                while not self._stage.over.wait(0.04 * self._dice.random()):
                    self._work(link)

    def _work(self, link: ClientConnection) -> None:
        dice, status = self._dice, ask(link, "status", {})["result"]
        for call in status["open_calls"]:
            if call["state"] == "awaiting_approval" and dice.random() < 0.6:
                method = dice.choices(["calls.approve", "calls.refuse", "calls.close"], [88, 4, 8])[0]
                self._do(link, method, call["arguments"], id=call["id"], version=call["version"])
            elif call["state"] == "unknown" and dice.random() < 0.7:
                self._inspect(link, call["id"])
        for agent in (agent for agent in status["agents"] if agent["name"] in self._wards):
            name, roll = agent["name"], dice.random()
            if agent["state"] == "stopped" and roll < 0.6:
                self._do(link, "agents.resume", agent=name)
            elif agent["mode"] != "agent" and roll < 0.6:
                self._do(link, "agents.set_mode", agent=name, mode="agent")
            elif roll > 0.99:
                self._do(link, "agents.stop", agent=name)
            elif roll > 0.98:
                self._do(link, "agents.set_mode", agent=name, mode=dice.choice(["ask", "plan"]))
        if dice.random() < 0.02:
            self._do(link, "calls.clear")
        if self._wards and self._machine.written and dice.random() < 0.3:
            self._do(link, "calls.restore", id=self._machine.written.pop())

    def _inspect(self, link: ClientConnection, call_id: str) -> None:
        if self._dice.random() < 0.3:
            self._do(link, "calls.inspect", id=call_id, note=NOTE)
        elif self._do(link, "calls.inspect", id=call_id, note=NOTE, outcome="applied"):
            self._stage.found_applied.add(call_id)

    def _do(self, link: ClientConnection, method: str, shown: Json | None = None, **params: object) -> bool:
        self._stage.note(method, shown=shown, **params)
        if is_done := "result" in ask(link, method, params):
            self._stage.note(f"{method} done", **params)
        return is_done


def ask(link: ClientConnection, method: str, params: Json) -> Json:
    link.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    while "method" in (message := json.loads(link.recv(PATIENCE))):
        pass
    return dict(message)
