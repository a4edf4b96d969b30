"""A connection's health, as the gateway tells it."""

from collections.abc import Mapping
from typing import Any

from ..core.message import Message, sentences
from ..text.words import message_in


def trouble(connection: Mapping[str, Any]) -> Message:
    """The cause, then the remedy."""
    return sentences(message_in(connection, "cause"), message_in(connection, "remedy"))
