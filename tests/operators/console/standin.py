"""The real page in front of a scripted operator protocol.

For what one real gateway cannot show quickly: other machines, a newer gateway's words, 10,000 calls.
"""

import asyncio
import socket
import threading
import time

import uvicorn
from starlette.applications import Starlette
from starlette.routing import WebSocketRoute

from ecluse.core.evidence import KINDS, MOST_NAMES, Evidence, Part
from ecluse.core.message import verbatim
from ecluse.operators.coded import with_codes
from ecluse.operators.evidence_views import whole_evidence
from ecluse.operators.pages import routes

DIFF = (
    "--- a/quay.verse\n+++ b/quay.verse\n@@ -1,2 +1,2 @@\n quay := class:\n-    Cranes = 1\n+    Cranes = 2\n"
)
PICTURE = {
    "mimeType": "image/png",
    "data": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
}


def evidence(unit="objects", credits=None, **names):
    """As `calls.get` gives it, for the names `added`, `removed` and `changed`."""
    names = {kind: names.get(kind, []) for kind in KINDS}
    part = Part(unit, {kind: names[kind][:MOST_NAMES] for kind in KINDS}, {k: len(names[k]) for k in KINDS})
    balances = credits and (credits, 0)
    return whole_evidence(Evidence("changed", time.time(), time.time(), (part,), balances=balances))


def preview(**lists):
    """As `calls.preview_restore` gives it, for lists of plain sentences."""
    names = ("later", "would_lose", "not_undone", "obstacles")
    said = with_codes(**{name: [verbatim(text) for text in lists.get(name, [])] for name in names})
    chosen = {"paths": ["quay.verse"], "scenes": []}
    files = {"files": {"quay.verse": {"fate": "reverts"}}, "others": [], "labels": {}, "objects": {}}
    return said | chosen | files | {"at": 0, "version": "one", "chosen": chosen}


def call(call_id, state="succeeded", **fields):
    return {
        "id": call_id,
        "agent": "ada",
        "connection": "editor",
        "machine": "studio-1",
        "tool": "editor_build",
        "upstream_tool": "build",
        "arguments": {"name": call_id},
        "effect": "mutating",
        "locks": True,
        "source": "default",
        "why": "Nothing says that it only reads.",
        "state": state,
        "reason": None,
        "created_at": time.time(),
        "open": state in ("awaiting_approval", "queued", "running", "unknown"),
    } | fields


class StandIn:
    def __init__(self):
        self.project = {"id": "harbour", "language": "en", "version": "1", "machine": "studio-1"}
        self.agent = {"name": "ada", "state": "idle", "mode": "agent", "profile": "builder", "tokens": 0}
        self.connection = {
            "name": "editor",
            "state": "ready",
            "kind": "generic",
            "transport": "stdio",
            "machine": "studio-1",
            "confirm": False,
            "access": [{"profile": "builder", "read_only": False, "tool_count": 1}],
        }
        self.calls, self.machines, self.requests, self.errors = {}, [], [], {}
        self.results, self.more_agents = {}, []
        self._seq, self._sockets = 0, []

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"http://127.0.0.1:{listener.getsockname()[1]}/#code=any"
        app = Starlette(routes=[*routes(), WebSocketRoute("/operator", self._talk)])
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._server.should_exit = True
        self._thread.join(10)

    def add(self, *calls):
        """Calls that are there before a console opens."""
        self.calls |= {call["id"]: call for call in calls}

    def announce(self, *calls):
        """Calls that arrive or change under an open console."""

        async def send():
            for call in calls:
                self.add(call)
                self._seq += 1
                event = {"seq": self._seq, "type": "call", "call": call}
                await self._sockets[-1].send_json({"jsonrpc": "2.0", "method": "event", "params": event})

        asyncio.run_coroutine_threadsafe(send(), self._loop).result(60)

    def asked(self, method):
        return [params for asked, params in self.requests if asked == method]

    async def _talk(self, websocket):
        self._loop = asyncio.get_running_loop()
        await websocket.accept()
        self._sockets.append(websocket)
        async for request in websocket.iter_json():
            method, params = request["method"], request["params"]
            self.requests.append((method, params))
            if method in self.errors:
                answer = {"error": self.errors[method]}
            else:
                answer = {"result": self._result(method, params)}
            await websocket.send_json({"jsonrpc": "2.0", "id": request["id"], **answer})

    def _result(self, method, params):
        if method in self.results:
            return self.results[method]
        newest_first = list(reversed(self.calls.values()))
        if method in ("hello", "status"):
            return {
                "seq": self._seq,
                "token": "kept",
                "operator": "Studio PC",
                "project": self.project,
                "agents": [self.agent, *self.more_agents],
                "connections": [self.connection],
                "machines": self.machines,
                "open_calls": [call for call in newest_first if call["open"]],
            }
        if method == "calls.list":
            start = newest_first.index(self.calls[params["before"]]) + 1 if "before" in params else 0
            return {"calls": newest_first[start : start + params["limit"]]}
        if method == "connections.get":
            return self.connection
        return self.calls.get(params.get("id"), {})
