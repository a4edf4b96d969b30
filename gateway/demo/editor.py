"""The practice editor: an MCP server over stdio, whose scene is a file in its working folder.

It also keeps its own ledger of what it received, so the tour need not take the gateway's word for it.
"""

import json
from pathlib import Path
from typing import Any

import anyio
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

from .scene import LEDGER, SCENE, read_lines

server = MCPServer("practice-editor", log_level="WARNING")


def _append(name: str, entry: dict[str, Any]) -> None:
    with open(name, "a", encoding="utf-8") as file:
        file.write(json.dumps(entry, ensure_ascii=False) + "\n")


@server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
async def list_objects() -> str:
    """List the objects of the scene."""
    _append(LEDGER, {"tool": "list_objects"})
    return ", ".join(entry["name"] for entry in read_lines(Path(SCENE)))


@server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
async def describe_scene() -> str:
    """Give each object of the scene with its properties, as JSON."""
    return json.dumps({"objects": read_lines(Path(SCENE))})


@server.tool(structured_output=False)
async def place_object(name: str, position: list[float], script: str = "") -> str:
    """Put an object in the scene, with a script attached to it."""
    _append(LEDGER, {"tool": "place_object"})
    _append(SCENE, {"name": name, "position": position, "script": script})
    return f"+ {name}"


@server.tool(structured_output=False)
async def build_bridge(name: str, length: float) -> str:
    """Build a bridge. The editor builds it, then never answers."""
    _append(LEDGER, {"tool": "build_bridge"})
    _append(SCENE, {"name": name, "length": length})
    await anyio.sleep_forever()
    return f"+ {name}"


@server.tool(structured_output=False)
async def plant_tree(name: str) -> str:
    """Plant a tree."""
    _append(LEDGER, {"tool": "plant_tree"})
    _append(SCENE, {"name": name})
    return f"+ {name}"


@server.tool(structured_output=False)
async def clear_scene() -> str:
    """Remove every object."""
    _append(LEDGER, {"tool": "clear_scene"})
    Path(SCENE).write_bytes(b"")
    return "ok"


if __name__ == "__main__":
    server.run()
