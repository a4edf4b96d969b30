"""A hosted MCP server on loopback, with an OAuth authorisation server that checks what a real one does."""

import base64
import hashlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import ProxyHandler, build_opener

PATIENCE = 20
TOOLS = [
    {"name": "look", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "build", "inputSchema": {"type": "object"}},
]


def browse(url):
    """Play the user's browser, which follows redirects. Returns the last page."""
    with build_opener(ProxyHandler({})).open(url, timeout=PATIENCE) as page:
        return page.read().decode()


class Hosted(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.lifetime, self.registers, self.consents, self.renews, self.down = 3600, True, True, True, False
        self.clients, self.codes, self.access, self.refresh = {}, {}, set(), set()
        self.grants, self.scopes, self.calls, self.refused = [], [], [], []
        # Clear a `go` event to hold that kind of request, and wait on its `arrived` twin.
        self.token_go, self.token_arrived, self.build_go, self.build_arrived = (
            threading.Event() for _ in range(4)
        )
        self.token_go.set()
        self.build_go.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.token_go.set()
        self.build_go.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that hangs up is part of these tests."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, status, body=None, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        hosted, url = self.server, urlsplit(self.path)
        if url.path == "/resource":
            listed = {"authorization_servers": [hosted.origin], "scopes_supported": ["make"]}
            return self.reply(200, {"resource": hosted.url, **listed})
        if url.path == "/.well-known/oauth-authorization-server":
            names = ["authorization", "token", "revocation", *["registration"] * hosted.registers]
            endpoints = {f"{name}_endpoint": f"{hosted.origin}/{name}" for name in names}
            pkce = {"code_challenge_methods_supported": ["S256"], "response_types_supported": ["code"]}
            return self.reply(200, {"issuer": hosted.origin, **endpoints, **pkce})
        if url.path == "/authorization":
            return self.authorization(dict(parse_qsl(url.query)))
        return self.reply(405 if url.path == "/mcp" else 404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        is_json = "json" in self.headers["Content-Type"]
        routes = {name: getattr(self, name) for name in ("registration", "token", "revocation", "mcp")}
        routes[self.path.split("/")[1]](json.loads(body) if is_json else dict(parse_qsl(body)))

    def registration(self, asked):
        client_id = secrets.token_hex(8)
        self.server.clients[client_id] = {"redirect": asked["redirect_uris"][0], "secret": None}
        self.reply(201, {**asked, "client_id": client_id, "token_endpoint_auth_method": "none"})

    def authorization(self, asked):
        hosted, code = self.server, secrets.token_hex(8)
        if hosted.clients[asked["client_id"]]["redirect"] != asked["redirect_uri"]:
            return self.reply(400)
        hosted.codes[code] = asked["code_challenge"]
        hosted.scopes.append(asked.get("scope"))
        answer = {"code": code} if hosted.consents else {"error": "access_denied"}
        return self.reply(
            302, Location=f"{asked['redirect_uri']}?{urlencode(answer | {'state': asked['state']})}"
        )

    def token(self, form):
        hosted = self.server
        hosted.grants.append(form["grant_type"])
        hosted.token_arrived.set()
        hosted.token_go.wait(PATIENCE)
        if hosted.down:
            return self.reply(503)
        client_id, secret = self.basic() or (form["client_id"], form.get("client_secret"))
        if hosted.clients[client_id]["secret"] != secret:
            return self.reply(401, {"error": "invalid_client"})
        if form["grant_type"] == "authorization_code":
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            valid = hosted.codes.pop(form["code"], None) == proof.decode().rstrip("=")
        elif valid := form["refresh_token"] in hosted.refresh:
            hosted.refresh.remove(form["refresh_token"])  # each works once
        if not valid or form["resource"] != hosted.url:
            return self.reply(400, {"error": "invalid_grant"})
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        hosted.access.add(access)
        hosted.refresh.add(refresh)
        tokens = {"access_token": access, "token_type": "Bearer", "expires_in": hosted.lifetime}
        return self.reply(200, tokens | ({"refresh_token": refresh} if hosted.renews else {}))

    def basic(self):
        credentials = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        return credentials.split(":") if credentials else None

    def revocation(self, form):
        self.server.refresh.discard(form["token"])
        self.server.access.clear()
        self.reply(200, {})

    def mcp(self, message):
        hosted, method = self.server, message.get("method")
        tool = message["params"]["name"] if method == "tools/call" else None
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in hosted.access:
            hosted.refused.append((tool, token))
            return self.reply(401, WWW_Authenticate=f'Bearer resource_metadata="{hosted.origin}/resource"')
        if "id" not in message:
            return self.reply(202)
        if tool:
            hosted.calls.append(tool)
        if tool == "build":
            hosted.build_arrived.set()
            hosted.build_go.wait(PATIENCE)
        results = {
            "initialize": {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "hosted", "version": "1"},
            },
            "ping": {},
            "tools/list": {"tools": TOOLS},
            "tools/call": {"content": [{"type": "text", "text": "done"}]},
        }
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        answer = {"result": results[method]} if method in results else unknown
        return self.reply(200, {"jsonrpc": "2.0", "id": message["id"], **answer})
