"""JSON as it crosses a door of the gateway, and the protocol's constants.

Every door parses with `parse`, once. It refuses whatever two parsers could read differently, so the
value that is classified is the value that is shown and sent.
"""

import json
import math
import re
from collections.abc import Callable
from typing import Any

from ..core.message import Message, verbatim
from ..errors import ExplainedError

Json = dict[str, Any]

JSONRPC = "2.0"
MODERN = "2026-07-28"
LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")

ENVELOPE = "io.modelcontextprotocol/"
VERSION_KEY = ENVELOPE + "protocolVersion"
CAPABILITIES_KEY = ENVELOPE + "clientCapabilities"
CLIENT_KEY = ENVELOPE + "clientInfo"
SERVER_KEY = ENVELOPE + "serverInfo"
LOG_LEVEL_KEY = ENVELOPE + "logLevel"
SUBSCRIPTION_KEY = ENVELOPE + "subscriptionId"
# The `reason` of the bridge's cancel for an answer that its client never took.
UNDELIVERED = "ecluse/undelivered"
LINES_PATH = "/mcp/lines"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022

# The largest double has 309 digits. Longer integers also take a time that grows with their square.
_LONGEST_INTEGER = 308
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
# The id of a message that does not parse, before its params or after them: arguments have ids too.
_ID = rb'\s*"id"\s*:\s*(-?(?:0|[1-9]\d{0,19})|"[\w.:-]{1,100}")\s*'
_MEMBER = rb'\s*"\w+"\s*:\s*"[^"\\]*"\s*'
_OWN_ID = rb"^[^{\[]*\{(?:%b,)*%b[,}]|,%b(?:,%b)*\}\s*$" % (_MEMBER, _ID, _ID, _MEMBER)


class BadJson(ExplainedError, ValueError):
    """Text that is not JSON, or is past a limit. The message says which."""


class RpcError(Exception):
    """A JSON-RPC error to answer with."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.error: Json = {"code": code, "message": message} | ({} if data is None else {"data": data})


def _object(pairs: list[tuple[str, Any]]) -> Json:
    built = dict(pairs)
    if len(built) != len(pairs):
        raise BadJson(Message("json.same_key"))
    return built


def _number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise BadJson(Message("json.not_finite", number=text[:20]))
    return number


def _integer(text: str) -> int:
    if len(text) > _LONGEST_INTEGER:
        raise BadJson(Message("json.long_number", most=_LONGEST_INTEGER))
    return int(text)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_number, parse_int=_integer, parse_constant=_number
)
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_CANONICAL = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), sort_keys=True)


def _holds_more_values(data: bytes, most: int) -> bool:
    """Count values without building them, since 16 MiB of `[],` would take gigabytes."""
    if len(data) <= most or not any(mark in data[most // 2 :] for mark in (b",", b"[", b":")):
        return False
    if data.count(b",") + data.count(b"[") + data.count(b"{") <= most:
        return False
    pieces = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * most)
    outside = b"".join(pieces[::2])
    return len(pieces) > 4 * most or sum(map(outside.count, (b",", b"[", b"{"))) > most


def _deeper_than(value: Any, depth: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(depth):
        if not level:
            return False
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)


def parse(data: bytes, depth: int = 128, values: int = 500_000) -> Any:
    if _holds_more_values(data, values):
        raise BadJson(Message("json.many_values", most=values))
    try:
        value = _DECODER.decode(data.decode("utf-8-sig" if data.startswith(b"\xef") else "utf-8"))
        too_deep = len(data) > 2 * depth and _deeper_than(value, depth)
        if not too_deep and b"\\" in data and _SURROGATE.search(data):
            text(value).encode()
    except RecursionError:
        too_deep = True
    except UnicodeEncodeError:
        raise BadJson(Message("json.half_pair")) from None
    except UnicodeDecodeError:
        raise BadJson(Message("json.not_utf8")) from None
    except BadJson:
        raise
    except ValueError as error:
        raise BadJson(verbatim(str(error))) from None
    if too_deep:
        raise BadJson(Message("json.too_deep", most=depth))
    return value


def text(value: Any) -> str:
    return _ENCODER.encode(value)


def encode(value: Any) -> bytes:
    """For the wire. pydantic's encoder is the fast one, but on Windows it gives up at 99 levels."""
    import pydantic_core  # The hook and the bridge start faster without it.

    try:
        return pydantic_core.to_json(value)
    except ValueError:
        return text(value).encode()


def canonical(value: Any) -> bytes:
    """The same bytes for equal values, whatever the order of their keys."""
    return _CANONICAL.encode(value).encode()


def member(parent: Any, key: str) -> Json:
    """`parent[key]` where both are objects, else an empty one: peers send any shape."""
    found = parent.get(key) if isinstance(parent, dict) else None
    return found if isinstance(found, dict) else {}


def request(id: int | str, method: str, params: Json) -> Json:
    return {"jsonrpc": JSONRPC, "id": id, "method": method, "params": params}


def response(id: object, body: Json) -> Json:
    """`body` holds a `result` or an `error`."""
    return {"jsonrpc": JSONRPC, "id": id, **body}


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": JSONRPC, "method": method, "params": params}


def unreadable(ends: bytes, code: int, why: str) -> Json:
    """The response to a request that cannot be read, of which these are the two ends."""
    found = re.search(_OWN_ID, ends)
    error = {"code": code, "message": f"The request cannot be read: {why}. Nothing was sent."}
    return response(found and json.loads(found[1] or found[2]), {"error": error})


def edited(value: Any, edit: Callable[[str], str]) -> Any:
    """The same, with `edit` applied to each text but the bytes of a picture, a sound or a file."""
    if isinstance(value, dict):
        kept = ("data", "blob") if "mimeType" in value else ()
        return {key: part if key in kept else edited(part, edit) for key, part in value.items()}
    if isinstance(value, list):
        return [edited(part, edit) for part in value]
    return edit(value) if isinstance(value, str) else value
