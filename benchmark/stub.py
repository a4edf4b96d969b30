"""An MCP server that answers at once, so that only what stands in front of it is measured."""

import json
import sys

IMAGE_BYTES = 4 * 1024 * 1024
TOOLS = [
    {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": read_only}}
    for read_only, names in ((True, "look picture status"), (False, "build held buy"))
    for name in names.split()
]
DONE = json.dumps({"content": [{"type": "text", "text": "done"}]}).encode()
PICTURE = json.dumps(
    {"content": [{"type": "image", "mimeType": "image/png", "data": "A" * IMAGE_BYTES}]}
).encode()


def main() -> None:
    polls = 0
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" not in request:
            continue
        key, method = b"result", request["method"]
        if method == "tools/call" and request["params"]["name"] in ("buy", "status"):
            polls += request["params"]["name"] == "status"
            job = json.dumps(request["params"]["arguments"] | {"status": "busy", "polls": polls})
            body = json.dumps({"content": [{"type": "text", "text": job}]}).encode()
        elif method == "tools/call":
            body = PICTURE if request["params"]["name"] == "picture" else DONE
        elif method == "tools/list":
            body = json.dumps({"tools": TOOLS}).encode()
        elif method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "stub", "version": "1"}}
            body = json.dumps({"protocolVersion": request["params"]["protocolVersion"], **about}).encode()
        else:
            key, body = b"error", b'{"code": -32601, "message": "Method not found"}'
        sys.stdout.buffer.write(
            b'{"jsonrpc":"2.0","id":%b,"%b":%b}\n' % (json.dumps(request["id"]).encode(), key, body)
        )
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
