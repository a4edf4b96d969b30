"""From a TOML file to a pydantic model, or to one message: the file, the key, and the nearest spelling.

A message never quotes a value, which may be a secret, unless it is nearly a valid name.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import SequenceMatcher, get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from ..core.message import Message, about, sentences, verbatim
from ..errors import cause_of
from .errors import ConfigError, Mistake
from .syntax_hints import dotted
from .toml_file import read_toml

Model = TypeVar("Model", bound=BaseModel)

# Below this likeness the nearest name is a poor guess, so all the valid ones are listed too.
LIKELY = 0.6
TYPO = 0.75
BOUNDS = {"gt", "ge", "lt", "le"}
# By the type of pydantic's error, whose context fills the blanks.
ADVICE = {
    "bool_type": "config.boolean",
    "int_type": "config.integer",
    "float_type": "config.number",
    "finite_number": "config.finite",
    "string_type": "config.text",
    "list_type": "config.list",
    "tuple_type": "config.list",
    "greater_than": "config.above",
    "greater_than_equal": "config.at_least",
    "less_than": "config.below",
    "less_than_equal": "config.at_most",
    "too_short": "config.empty",
    "string_too_short": "config.empty",
}


def load_toml(model: type[Model], path: Path) -> Model:
    """Read a TOML file as people save it, and check it against `model`. Raises `ConfigError`."""
    return validate(model, read_toml(path), path)


def validate(model: type[Model], tables: Mapping[str, Any], path: Path) -> Model:
    try:
        return model.model_validate(tables)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing: report the cause.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    # Raised out here, so that no traceback carries pydantic's error, which quotes values.
    raise mistake(path, first["loc"], _advice(model, first))


def mistake(path: Path, location: Sequence[str | int], advice: Message) -> ConfigError:
    return Mistake(about(str(path), dotted(location), text=advice), location, advice)


def suggest(written: str, valid: Collection[str]) -> Message:
    """A sentence with the nearest of the `valid` names, of which there is at least one."""
    nearest = max(valid, key=lambda name: _likeness(written, name))
    if len(valid) == 1 or _likeness(written, nearest) >= LIKELY:
        return Message("config.did_you_mean", name=nearest)
    return Message("config.nearest", nearest=nearest, names=tuple(valid))


def quoted(written: str, valid: Collection[str]) -> Message:
    """A wrong name, for a message. What is no typo of a valid one may be a secret on the wrong line."""
    is_typo = get_close_matches(written[:100].casefold(), [name.casefold() for name in valid], 1, TYPO)
    return Message("common.quoted", text=written) if is_typo else Message("config.this_value")


def _likeness(written: str, name: str) -> float:
    one, other = (re.sub(r"[\s_-]", "", text[:100].casefold()) for text in (written, name))
    ratio = SequenceMatcher(None, one, other).ratio()
    contained = min(len(one), len(other)) >= 3 and (one in other or other in one)
    return max(ratio, LIKELY + ratio / 4) if contained else ratio


def _advice(model: type[BaseModel], error: Mapping[str, Any]) -> Message:
    kind, location, written = error["type"], error["loc"], error["input"]
    if kind == "extra_forbidden":
        return _unknown_key(model, location)
    if kind == "missing":
        if len(location) == 1 and not written:
            return Message("config.empty_file")
        if any(map(keys_of, _types_at(model, location))):
            return Message("config.no_table", name=dotted(location))
        return Message("config.no_key")
    if kind in ("dict_type", "model_type"):
        name = dotted(location)
        if isinstance(written, list):
            return Message("config.table_not_list", name=name)
        if len(location) > 1 and any(location[-1] in keys_of(each) for each in _types_at(model, location)):
            example = dotted([*location[:-1], "main"])
            return Message("config.unnamed_table", example=example)
        return Message("config.table", name=name)
    if kind == "literal_error":
        literals = [each for each in _types_at(model, location) if get_origin(each) is Literal]
        if valid := [str(value) for each in literals for value in get_args(each)]:
            if isinstance(written, str):
                return Message(
                    "config.wrong_keyword",
                    value=quoted(written, valid),
                    advice=_keyword_advice(written, valid),
                )
            return Message("config.quoted_keyword", names=tuple(valid))
    context = error.get("ctx", {})
    if kind == "value_error":
        return cause_of(context["error"])
    if kind in ADVICE:
        return Message(ADVICE[kind], **{key: context[key] for key in context.keys() & BOUNDS})
    return Message("config.wrong_value", kind=kind)


def _keyword_advice(written: str, valid: Collection[str]) -> Message:
    """Only a typo gets a guess: the spelling nearest to "write" is "read", which would open the gate."""
    if close := get_close_matches(written[:100], valid, 1, TYPO):
        return Message("config.did_you_mean", name=close[0])
    return Message("config.keywords", names=tuple(valid))


def _unknown_key(model: type[BaseModel], location: Sequence[str | int]) -> Message:
    key = str(location[-1])
    valid = [name for each in _types_at(model, location[:-1]) for name in keys_of(each)]
    advice = [suggest(key, valid)] if valid else []
    # A key under the wrong [header] is as common as a misspelt one.
    if homes := [verbatim(f"[{name}]") for name, table in tables_of(model) if name and key in keys_of(table)]:
        tables = reduce(lambda first, second: Message("common.and", first=first, second=second), homes)
        advice.append(Message("config.key_of", key=key, tables=tables))
    return sentences(Message("config.unknown_key"), *advice)


def keys_of(annotation: Any) -> dict[str, Any]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    return {}


def _alternatives(annotation: Any) -> list[Any]:
    """The plain types inside unions and `Annotated`."""
    if get_origin(annotation) in (None, Literal, dict, list, tuple):
        return [annotation]
    return [plain for inner in get_args(annotation) for plain in _alternatives(inner)]


def _item(annotation: Any) -> Any:
    """The type of what a dict, list or tuple holds."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    return arguments[-1 if origin is dict else 0] if origin in (dict, list, tuple) and arguments else None


def _types_at(model: type[BaseModel], location: Sequence[str | int]) -> list[Any]:
    found: list[Any] = [model]
    for part in location:
        inner = [keys_of(each).get(str(part)) or _item(each) for each in found]
        found = [plain for each in inner if each is not None for plain in _alternatives(each)]
    return found


def tables_of(annotation: Any, name: str = "", above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each table that a model allows, with its header, such as `connections.NAME`."""
    for each in _alternatives(annotation):
        if (item := _item(each)) is not None:
            yield from tables_of(item, f"{name}.NAME" if get_origin(each) is dict else name, above)
        elif keys_of(each) and each not in above:
            yield name, each
            for key, inner in keys_of(each).items():
                yield from tables_of(inner, f"{name}.{key}" if name else key, (*above, each))
