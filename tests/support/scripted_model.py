"""A model's API on loopback, through which a test tells a real agent client which tool to call next."""

import itertools
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# A client's first start is slow on a busy machine.
PATIENCE = 90


class ScriptedModel:
    def __enter__(self):
        requests = self._requests = queue.Queue()
        replies = self._replies = queue.Queue()
        self._ids = itertools.count(1)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                requests.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                events = replies.get()
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for event in events:
                    self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def begin(self, process):
        """Wait for the user's message. `offered` is then the JSON of the tools that the model is given."""
        self._process = process
        self.offered = json.dumps(self._next_request()["tools"])
        return self

    def _next_request(self):
        for _ in range(PATIENCE):
            try:
                return self._requests.get(timeout=1)
            except queue.Empty:
                assert self._process.poll() is None, "the client ended early"
        raise AssertionError("the client sent nothing")

    def call(self, name, arguments, **more):
        """Have the client call a tool, and return what the model is told of it."""
        self._replies.put(self._calling(name, arguments, **more))
        return json.dumps(self._told(self._next_request()), ensure_ascii=False)

    def finish(self):
        self._replies.put(self._saying("Done."))
        assert self._process.wait(PATIENCE) == 0


class CodexModel(ScriptedModel):
    """The Responses API."""

    def mcp(self, tool, /, **arguments):
        return self.call(tool, arguments, namespace="mcp__ecluse")

    def _calling(self, name, arguments, **more):
        call = {"call_id": f"call{next(self._ids)}", "name": name, "arguments": json.dumps(arguments)}
        return self._events({"type": "function_call", **call, **more})

    def _saying(self, text):
        content = [{"type": "output_text", "text": text}]
        return self._events({"type": "message", "role": "assistant", "content": content})

    def _events(self, item):
        end = {"type": "response.completed", "response": {"id": f"response{next(self._ids)}"}}
        return [{"type": "response.output_item.done", "item": item}, end]

    def _told(self, request):
        return [item["output"] for item in request["input"] if item["type"] == "function_call_output"][-1]


class GeminiModel(ScriptedModel):
    """`streamGenerateContent`."""

    def mcp(self, tool, /, **arguments):
        return self.call(f"mcp_ecluse_{tool}", arguments)

    def _calling(self, name, arguments):
        return self._events({"functionCall": {"name": name, "args": arguments}})

    def _saying(self, text):
        return self._events({"text": text})

    def _events(self, part):
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]

    def _told(self, request):
        parts = request["contents"][-1]["parts"]
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
