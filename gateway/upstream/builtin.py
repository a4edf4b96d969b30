"""The link of a `files` connection, whose tools run inside the gateway."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import anyio
from pydantic_core import to_json

from ..core.message import Message
from ..files.tools import FileRefusal, FileTools
from ..protocol import wire
from ..protocol.wire import Json
from .link import Declined, Link, LinkContext, Listener, Reply


@contextmanager
def _refusal_declines() -> Iterator[None]:
    try:
        yield
    except FileRefusal as refusal:
        raise Declined(refusal.reason, refusal.message) from refusal


class FilesLink(Link):
    checks_calls = True

    def __init__(self, context: LinkContext, tools: FileTools) -> None:
        super().__init__(context)
        self.tools = tools

    async def open(self) -> None:
        pass

    async def aclose(self) -> None:
        self.fail(Message("connection.closed"))

    async def post(self, message: Json) -> None:
        pass

    async def check(self, tool: str, arguments: Json) -> None:
        with _refusal_declines():
            await anyio.to_thread.run_sync(self.tools.check, tool, arguments)

    async def preview(self, tool: str, arguments: Json) -> str | None:
        with _refusal_declines():
            return await anyio.to_thread.run_sync(self.tools.preview, tool, arguments)

    async def _exchange(self, message: Json, listener: Listener, headers: Mapping[str, str]) -> Reply:
        params, diff, verified = message["params"], None, False
        if message["method"] == "initialize":
            result: Json = {"protocolVersion": wire.LEGACY[-1], "capabilities": {"tools": {}}}
        elif message["method"] == "tools/list":
            result = {"tools": self.tools.definitions}
        elif message["method"] == "tools/call":
            listener.check()
            with _refusal_declines():
                answer = await anyio.to_thread.run_sync(
                    self.tools.call,
                    params["name"],
                    wire.member(params, "arguments"),
                    listener.owner,
                    abandon_on_cancel=True,
                )
            result, diff, verified = answer.result, answer.diff, answer.verified
        else:
            result = {}
        return Reply({"result": result}, to_json({"result": result}), diff, verified)
