"""A message in the operator protocol: in English, and as a code."""

from collections.abc import Sequence
from typing import Any

from ..core.message import Message
from ..protocol.wire import Json, RpcError
from ..text.catalog import render


def refusal(code: int, message: Message, **data: Any) -> RpcError:
    return RpcError(code, render(message), {**data, "message_code": message.as_json()})


def with_code(name: str, message: Message | None) -> Json:
    """A field in English, and beside it the code from which a client makes its reader's language."""
    return {name: message and render(message), f"{name}_code": message.as_json() if message else None}


def with_codes(**lists: Sequence[Message]) -> Json:
    """The same for fields that are lists."""
    view: Json = {}
    for name, messages in lists.items():
        view |= {name: list(map(render, messages)), f"{name}_code": [each.as_json() for each in messages]}
    return view
