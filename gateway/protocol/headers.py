"""HTTP headers: those that repeat parts of a request in protocol 2026-07-28, and `Retry-After`.

The SDK has the same rules, but importing any of it takes longer than the gateway's whole start. It is
loaded only for the rare tool that asks for its arguments in headers.
"""

import base64
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .wire import VERSION_KEY, Json, member

NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_OPEN, _CLOSE = "=?base64?", "?="


def encode_value(value: str) -> str:
    plain = value.isascii() and value.isprintable() and value == value.strip() and not value.startswith(_OPEN)
    return value if plain else f"{_OPEN}{base64.b64encode(value.encode()).decode()}{_CLOSE}"


def decode_value(value: str | None) -> str | None:
    if value is None or not (value.startswith(_OPEN) and value.endswith(_CLOSE)):
        return value
    try:
        return base64.b64decode(value[len(_OPEN) : -len(_CLOSE)], validate=True).decode()
    except ValueError:
        return None


def routing_headers(method: str, params: Any) -> dict[str, str]:
    """The headers for a request whose params carry the 2026-07-28 envelope; none for any other."""
    version = member(params, "_meta").get(VERSION_KEY)
    if version is None:
        return {}
    headers = {"mcp-protocol-version": encode_value(str(version)), "mcp-method": encode_value(method)}
    if isinstance(name := params.get(NAMED_BY.get(method)), str):
        headers["mcp-name"] = encode_value(name)
    return headers


def argument_headers(schema: Any, arguments: Json) -> dict[str, str]:
    from mcp.shared.inbound import find_invalid_x_mcp_header, mcp_param_headers, x_mcp_header_map

    return {} if find_invalid_x_mcp_header(schema) else mcp_param_headers(x_mcp_header_map(schema), arguments)


def asked_wait(headers: Mapping[str, str]) -> float:
    """The seconds that a `Retry-After` asks for, as a number or as a date."""
    asked = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", asked):
        return float(asked)
    if not asked:
        return 0
    from email.utils import mktime_tz, parsedate_tz

    with suppress(ValueError, OverflowError):
        return max(0, mktime_tz(date) - time.time()) if (date := parsedate_tz(asked)) else 0
    return 0
