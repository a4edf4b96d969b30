"""Tool definitions that would make a client reject the whole list."""

from ..wire import Json


def repair(definition: Json) -> tuple[Json | None, str | None]:
    """The definition to list (`None` to withhold the tool), and what was wrong with it."""
    return definition, None
