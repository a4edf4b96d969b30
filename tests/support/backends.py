"""Loopback stand-ins for what is behind the real servers: a web API, UEFN's listener, a Blender add-on."""

import json
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class WebHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        request = f"{self.command} {self.path} {body}"
        self.server.received.append(request)
        if (answer := self.server.answer(request)) is None:
            return
        if isinstance(answer, bytes):
            self.wfile.write(answer)
            return
        status, data = answer if isinstance(answer, tuple) else (200, answer)
        payload = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class AddonHandler(socketserver.BaseRequestHandler):
    def handle(self):
        pending = b""
        while chunk := self.request.recv(65536):
            pending += chunk
            try:
                json.loads(pending)
            except ValueError:
                continue
            request, pending = pending.decode(), b""
            self.server.received.append(request)
            if (answer := self.server.answer(request)) is None:
                return
            self.request.sendall(json.dumps({"status": "success", "result": answer}).encode())


class Backend(ThreadingHTTPServer):
    """`answer` maps a request's text to its JSON, to raw bytes, or to None, which hangs up without a word."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.received = []
        self.answer = lambda request: {}

    def count(self, text):
        """Asking Higgsfield for a price buys nothing, and does not count."""
        return sum(text in request and "/estimate/" not in request for request in self.received)

    def stop(self):
        self.shutdown()
        self.server_close()


def uefn_listener(answer):
    """An `answer` for uefn-mcp's listener. As in the editor, Python that does not compile never runs."""

    def listen(request):
        _, path, body = request.split(" ", 2)
        if path == "/execute":
            try:
                compile(json.loads(body)["code"], "<uefn-mcp>", "exec")
            except SyntaxError as error:
                return {"error": f"{type(error).__name__}: {error}"}
        return answer(request)

    return listen


@contextmanager
def running(handler):
    backend = Backend(handler)
    threading.Thread(target=backend.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield backend
    finally:
        backend.stop()


@pytest.fixture
def api():
    with running(WebHandler) as backend:
        yield backend


@pytest.fixture
def addon():
    with running(AddonHandler) as backend:
        yield backend
