"""The floor: HTTP in, the stub's stdio out, on the gateway's own web server, and no promise at all.

python -m benchmark.relay PORT COMMAND...
"""

import asyncio
import itertools
import json
import sys
from typing import Any

import uvicorn


class Relay:
    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[dict[str, Any]]] = {}

    async def _run_server(self, send: Any) -> None:
        pipe = asyncio.subprocess.PIPE
        server = await asyncio.create_subprocess_exec(*self._command, stdin=pipe, stdout=pipe, limit=2**26)
        if not (server.stdin and server.stdout):
            raise RuntimeError("The stub has no pipes.")
        self._input = server.stdin
        await send({"type": "lifespan.startup.complete"})
        async for line in server.stdout:
            reply = json.loads(line)
            self._replies.pop(reply["id"]).set_result(reply)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        message = await receive()
        if scope["type"] == "lifespan":
            await self._run_server(send)
            return
        request, body = json.loads(message["body"]), b""
        if "id" in request:
            id = next(self._ids)
            self._replies[id] = reply = asyncio.get_running_loop().create_future()
            self._input.write(json.dumps(request | {"id": id}).encode() + b"\n")
            body = json.dumps(await reply | {"id": request["id"]}).encode()
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200 if body else 202, "headers": headers})
        await send({"type": "http.response.body", "body": body})


if __name__ == "__main__":
    uvicorn.run(
        Relay(sys.argv[2:]), port=int(sys.argv[1]), log_level="error", access_log=False, interface="asgi3"
    )
