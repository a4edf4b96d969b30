"""Agents as raw MCP clients, over HTTP and through `ecluse stdio`."""

import contextlib
import http.client
import itertools
import json
import queue
import socket
import subprocess
import threading
from concurrent.futures import Future
from urllib.parse import urlsplit

from .forking import popen

LEGACY, MODERN = "2025-11-25", "2026-07-28"
PATIENCE = 40
ME = {"name": "tests", "version": "1"}
_ids = itertools.count(1)


class Result(dict):
    """A tool result, and what the gateway says of its call."""

    def _stamp(self, key):
        assert "_meta" in self, self
        return self["_meta"]["ecluse/call"][key]

    @property
    def id(self):
        return self._stamp("id")

    @property
    def state(self):
        return self._stamp("state")

    @property
    def verdict(self):
        return self.state, self._stamp("reason")

    @property
    def text(self):
        return "".join(part.get("text", "") for part in self["content"])


class Awaited:
    """A request under way."""

    def __init__(self, id):
        self.id = id
        self.answer = Future()

    def message(self):
        return self.answer.result(PATIENCE)

    def result(self):
        assert "result" in self.message(), self.message()
        return Result(self.message()["result"])


class Post(Awaited):
    """One HTTP request. What comes before its answer goes to `heard`; `status` and `headers` follow it."""

    def __init__(self, url, headers, body, id=None, verb="POST"):
        super().__init__(id)
        self.heard = queue.SimpleQueue()
        self.opened = threading.Event()
        parts = urlsplit(url)
        self._link = http.client.HTTPConnection(parts.hostname, parts.port, timeout=3 * PATIENCE)
        self._link.request(verb, f"{parts.path}?{parts.query}".rstrip("?"), body, headers)
        self._socket = self._link.sock
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        try:
            with contextlib.closing(self._link), self._link.getresponse() as response:
                self.status, self.headers = response.status, response.headers
                self.opened.set()
                answer = None
                if "event-stream" not in response.headers.get("content-type", ""):
                    body = response.read()
                    answer = json.loads(body) if body.startswith(b"{") else None
                for line in response:
                    if line.startswith(b"data:") and "method" in (message := json.loads(line[5:])):
                        self.heard.put(message)
                    elif line.startswith(b"data:"):
                        answer = message
            self.answer.set_result(answer)
        except Exception as error:
            self.answer.set_exception(error)

    def hear(self, method):
        """The next notification or request with this method."""
        while (message := self.heard.get(timeout=PATIENCE))["method"] != method:
            pass
        return message

    def hang_up(self):
        self._socket.shutdown(socket.SHUT_RDWR)


class Client:
    def __init__(self, protocol, capabilities):
        self.protocol, self.capabilities = protocol, capabilities or {}

    def greet(self):
        if self.protocol != MODERN:
            hello = {"protocolVersion": self.protocol, "capabilities": self.capabilities, "clientInfo": ME}
            request = self.send("initialize", hello)
            self.greeting = request.result()
            self._greeted(request)
            self.notify("notifications/initialized", {})
        return self

    def _greeted(self, request):
        pass

    def send(self, method, params):
        if self.protocol == MODERN:
            envelope = {"protocolVersion": MODERN, "clientCapabilities": self.capabilities, "clientInfo": ME}
            meta = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}
            params = {**params, "_meta": params.get("_meta", {}) | meta}
        return self.write({"id": next(_ids), "method": method, "params": params})

    def notify(self, method, params):
        self.write({"method": method, "params": params}).message()

    def respond(self, request, result):
        self.write({"id": request["id"], "result": result}).message()

    def cancel(self, request):
        self.notify("notifications/cancelled", {"requestId": request.id})

    def start(self, name, /, **arguments):
        return self.send("tools/call", {"name": name, "arguments": arguments})

    def call(self, name, /, **arguments):
        return self.start(name, **arguments).result()

    def definitions(self):
        return {listed["name"]: listed for listed in self.send("tools/list", {}).result()["tools"]}

    def tools(self):
        return list(self.definitions())


class Agent(Client):
    def __init__(self, url, token, protocol=LEGACY, capabilities=None):
        super().__init__(protocol, capabilities)
        self.url = url
        self.headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }

    def _greeted(self, request):
        self.headers["Mcp-Session-Id"] = request.headers["mcp-session-id"]
        self.headers["MCP-Protocol-Version"] = self.protocol

    def write(self, message):
        headers = dict(self.headers)
        if self.protocol == MODERN:
            headers |= {"MCP-Protocol-Version": MODERN, "Mcp-Method": message["method"]}
            if name := message["params"].get("name") or message["params"].get("uri"):
                headers["Mcp-Name"] = name
        return Post(self.url, headers, json.dumps({"jsonrpc": "2.0", **message}).encode(), message.get("id"))

    def listen(self):
        """Open the stream of notifications outside calls."""
        if self.protocol == MODERN:
            stream = self.send("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
        else:
            stream = Post(self.url, self.headers, None, verb="GET")
        assert stream.opened.wait(PATIENCE)
        return stream


class StdioAgent(Client):
    """Messages that answer no request go to `heard`."""

    def __init__(self, command, env, protocol=LEGACY, capabilities=None):
        super().__init__(protocol, capabilities)
        self.process = popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.heard = queue.SimpleQueue()
        self._open = {}
        threading.Thread(target=self._read, daemon=True).start()

    hear = Post.hear

    def _read(self):
        with self.process.stdout as lines:
            for message in map(json.loads, lines):
                if "method" not in message and message["id"] in self._open:
                    self._open.pop(message["id"]).answer.set_result(message)
                else:
                    self.heard.put(message)

    def write(self, message):
        request = Awaited(message.get("id"))
        if "method" in message and "id" in message:
            self._open[request.id] = request
        else:
            request.answer.set_result(None)
        self.write_line(json.dumps({"jsonrpc": "2.0", **message}).encode())
        return request

    def write_line(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def close(self):
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        self.process.kill()
        self.process.wait()
