"""The kinds of connection. Each is a folder of connectors/, which its about.toml describes."""

import tomllib
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(str(import_module("ecluse.connectors").__file__)).parent


class Kind(NamedTuple):
    title: dict[str, str]
    about: dict[str, str]
    """Both by language, for the console."""
    usual: dict[str, Any] = {}
    """The keys of a connection that reaches it in the usual way. A kind that has some is recognised."""
    hosts: tuple[str, ...] = ()
    """The domains of its hosted servers, by which `init` knows them."""
    default_variables: dict[str, list[str]] = {}
    """Values that change nothing, so that two entries which differ by them are one server."""
    key_places: dict[str, dict[str, str]] = {}
    """By `url` or `command`: the header or variable for each field of a key. The user names an empty one."""
    is_editor: bool = False
    editor: str = "editor"
    """What is closed when it cannot work. The catalog's topic `health` has the words."""
    history: str | None = None
    """What it keeps with no option set: a `scene`, the `files` that it names, a `level` or `downloads`."""
    never_held: bool = False
    """`confirm` does not apply, so `init` and the console do not offer it."""
    never_paid: bool = False
    """The console offers no budget."""
    sells_credits: bool = False
    """`init` offers a budget."""
    has_free_images: bool = False
    """Its images are paid and never held, which `init` says."""


KINDS = {
    path.parent.name: Kind(**tomllib.loads(path.read_text("utf-8")))
    for path in sorted(FOLDER.glob("*/about.toml"))
}
