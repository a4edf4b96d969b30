"""What one protocol version can say and another cannot carry."""

import os
from collections.abc import Callable
from typing import Any

from ..protocol import wire
from ..protocol.wire import Json, RpcError
from .answers import WORDS_KEY
from .exchange import Exchange

# Up to 2025-11-25. Since then, a missing resource is an invalid parameter.
RESOURCE_NOT_FOUND = -32002
# The version that brought each type of content. A client rejects a whole result for one that it lacks.
CONTENT_SINCE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}
_ALL_CONTENT = max(CONTENT_SINCE.values())
_MODERN_ONLY = ("resultType", "ttlMs", "cacheScope")
_WORDS_SCHEMA = {"type": "string", "description": "What the Écluse gateway has to tell you."}
_MAY_FORBID_A_KEY = {
    "$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if", "const", "enum",
    "propertyNames", "patternProperties", "maxProperties", "dependentSchemas", "dependencies",
}  # fmt: skip
_COMPLETE = {"resultType": "complete"}


def tool_for(exchange: Exchange, listed: Json) -> Json:
    """Tasks do not pass through, and older clients reject an output schema that is not an object's.

    Clients hold results to that schema, so it allows the gateway's own words, or is left out.
    """
    tool = {key: value for key, value in listed.items() if key != "execution"}
    schema = tool.get("outputSchema")
    is_object = isinstance(schema, dict) and schema.get("type") == "object"
    if (
        not isinstance(schema, dict)
        or _MAY_FORBID_A_KEY & schema.keys()
        or not (is_object or exchange.modern)
    ):
        tool.pop("outputSchema", None)
    elif "object" in str(schema.get("type", "object")):
        properties = {WORDS_KEY: _WORDS_SCHEMA} | wire.member(schema, "properties")
        tool["outputSchema"] = schema | {"properties": properties}
    return tool


def result_for(exchange: Exchange, result: Json) -> Json:
    if exchange.modern:
        return result if result.get("resultType", "complete") == "complete" else result | _COMPLETE
    if "resultType" in result:
        result = {key: value for key, value in result.items() if key not in _MODERN_ONLY}
    if not isinstance(result.get("structuredContent", {}), dict):
        result = dict(result)
        if (value := result.pop("structuredContent")) is not None and not result.get("content"):
            result["content"] = [{"type": "text", "text": wire.text(value)}]
    version = exchange.session.version
    if version and version < _ALL_CONTENT and isinstance(content := result.get("content"), list):
        if not content and "structuredContent" in result:
            content = [{"type": "text", "text": wire.text(result["structuredContent"])}]
        result = {**result, "content": [_part_for(version, part) for part in content]}
    return result


def prompt_for(exchange: Exchange, result: Json) -> Json:
    version, messages = exchange.session.version, result.get("messages")
    if exchange.modern or not version or not isinstance(messages, list):
        return result
    said = (message for message in messages if isinstance(message, dict))
    return {
        **result,
        "messages": [{**each, "content": _part_for(version, each.get("content"))} for each in said],
    }


def _part_for(version: str, part: Any) -> Any:
    if not isinstance(part, dict) or version >= CONTENT_SINCE.get(str(part.get("type")), ""):
        return part
    return {"type": "text", "text": wire.text({key: value for key, value in part.items() if key != "data"})}


def legacy_request(request: Json) -> Json:
    """A server's request, from an `input_required` result, as a client of up to 2025-11-25 takes it."""
    params = wire.member(request, "params")
    if request.get("method") == "elicitation/create" and params.get("mode") == "url":
        params = {"elicitationId": os.urandom(8).hex(), **params}
    return wire.notification(request["method"], params)


def cacheable(exchange: Exchange, result: Json) -> Json:
    """Lists depend on the agent and on what is connected, so nobody may keep them."""
    return {**result, "ttlMs": 0, "cacheScope": "private"} if exchange.modern else result


def error_for(exchange: Exchange, error: Json, scrub: Callable[[str], str]) -> RpcError:
    """A server's error with every field, less the secrets that it may quote."""
    code = error["code"] if type(error.get("code")) is int else wire.INTERNAL_ERROR
    passed = RpcError(wire.INVALID_PARAMS if exchange.modern and code == RESOURCE_NOT_FOUND else code, "")
    passed.error |= wire.edited(error, scrub) | {"code": passed.code}
    return passed


def no_such_resource(exchange: Exchange, uri: str) -> RpcError:
    code = wire.INVALID_PARAMS if exchange.modern else RESOURCE_NOT_FOUND
    return RpcError(code, "Resource not found", {"uri": uri})
