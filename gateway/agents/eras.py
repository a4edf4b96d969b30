"""What one protocol version can say and another cannot carry."""

from ..wire import Json
from .exchange import Exchange


def tool_for(exchange: Exchange, listed: Json) -> Json:
    """Tasks do not pass through, and older clients reject an output schema that is not an object's."""
    tool = {key: value for key, value in listed.items() if key != "execution"}
    schema = tool.get("outputSchema")
    if not exchange.modern and not (isinstance(schema, dict) and schema.get("type") == "object"):
        tool.pop("outputSchema", None)
    return tool


def result_for(exchange: Exchange, result: Json) -> Json:
    if exchange.modern or isinstance(result.get("structuredContent", {}), dict):
        return result
    return {key: value for key, value in result.items() if key != "structuredContent"}


def cacheable(exchange: Exchange, result: Json) -> Json:
    """Lists depend on the agent and on what is connected, so nobody may keep them."""
    return {**result, "ttlMs": 0, "cacheScope": "private"} if exchange.modern else result
