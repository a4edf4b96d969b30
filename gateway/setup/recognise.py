"""Which kind of server an entry starts, and which connection of the project reaches the same one."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..config import kinds
from ..config.model import Connection
from ..core.message import Message
from ..home.vault import REFERENCE, unescape

Launch = Mapping[str, Any]

# Editors come last, since a service's server may also name Blender, whose tools never lock.
KINDS = sorted(
    (name for name in reversed(kinds.KINDS) if kinds.KINDS[name].usual),
    key=lambda name: kinds.KINDS[name].is_editor,
)
HOSTS = {host: name for name, kind in kinds.KINDS.items() for host in kind.hosts}
EDITORS = [name for name, kind in kinds.KINDS.items() if kind.is_editor]
ADDRESS = re.compile(r"(^|_)(PORT|HOST|URL)$")
DEFAULTS = {name: values for kind in kinds.KINDS.values() for name, values in kind.default_variables.items()}
FILLERS = {"mcp", "server", "for", "ai", "local", "hosted", "official", "editor", "lab", "studio", "3d", ""}


class Match(NamedTuple):
    connection: str
    difference: Message | None
    """`None` when the connection starts the server just as the entry does."""
    only_adds: bool = False
    """Whether the entry merely has more variables."""


def kind_of(name: str, launch: Launch) -> str:
    target = _target(launch)
    host = re.match(r"https?://(?:[\w-]+\.)*?([\w-]+\.\w+)(?:[:/?]|$)", target[0])
    if host and host[1] in HOSTS:
        return HOSTS[host[1]]
    # A folder that a file server is given says nothing of the server.
    if not any("server-filesystem" in word for word in target):
        names = [part for word in target for part in re.split(r"[\\/]", word.lower())]
        for kind in KINDS:
            if any(kind in part and ("mcp" in part or part == f"{kind}-cli") for part in names):
                return kind
    words = _words(name)
    if len(words) == 1 and (word := words.pop().removesuffix("3d")) in KINDS:
        return word
    return next((kind for kind in EDITORS if target == [kinds.KINDS[kind].usual.get("url")]), "generic")


def _words(name: str) -> set[str]:
    return {word for word in re.split(r"[^a-z0-9]+|mcp", name.lower()) if not word.isdecimal()} - FILLERS


def name_words(name: str, launch: Launch) -> set[str]:
    """What a server's own variables start with."""
    return (_words(name) | {kind_of(name, launch)}) - {"generic"}


def _target(launch: Launch) -> list[str]:
    """What is reached, without what only varies between spellings: `cmd /c`, folders, versions."""
    words = [launch["url"]] if launch.get("url") else [launch.get("command") or "", *launch.get("args", ())]
    if any(word.partition("@")[0] == "mcp-remote" for word in words):
        words = [word for word in words if re.match(r"(?i)https?://", word)][:1] or words
    if re.match(r"(?i)https?://", words[0]):
        start, rest = re.split(r"(?<=[^/:])(?=[/?]|$)", words[0], maxsplit=1)
        start = start if "${" in start else re.sub(r"//(localhost|\[::1\])\b", "//127.0.0.1", start.lower())
        return [start + rest.rstrip("/")]

    def program(word: str) -> str:
        name = re.sub(r"\.(exe|cmd|bat)$", "", re.split(r"[\\/]", word)[-1].lower())
        return word if "${" in word else name

    if program(words[0]) == "cmd" and len(words) > 2 and words[1].lower() == "/c":
        words = words[2:]
    rest = [re.sub(r"(?<=\w)(@|==)(latest|\d[\w.-]*)$", "", word) for word in words[1:]]
    return [program(words[0]), *(word.replace("\\", "/") for word in rest if word not in ("-y", "--yes"))]


def _agrees(written: str, found: str, secret: Callable[[str], str | None]) -> bool:
    """A reference to a secret that is not at hand agrees with anything."""

    def pattern(text: str) -> str:
        pieces = REFERENCE.split(text)
        values = [re.escape(value) if (value := secret(name)) else ".*" for name in pieces[1::3]]
        return "".join(
            re.escape(unescape(fixed)) + value
            for fixed, value in zip(pieces[::3], [*values, ""], strict=True)
        )

    def filled(text: str) -> str:
        return unescape(REFERENCE.sub(lambda reference: secret(reference[1]) or reference[0], text))

    if REFERENCE.fullmatch(written) and pattern(written) == ".*":
        return bool(REFERENCE.fullmatch(found)) or not re.match(r"(?i)https?://", found)
    return written == found or bool(re.fullmatch(pattern(written), filled(found), re.DOTALL))


def _differences(launch: Launch, theirs: Launch, secret: Callable[[str], str | None]) -> list[str]:
    """A connection may have more settings than an entry, but not those that lead to another server."""
    differing = []
    for table in ("env", "headers"):
        found, written = (
            {key: value for key, value in side.get(table, {}).items() if value not in DEFAULTS.get(key, ())}
            for side in (launch, theirs)
        )
        differing += [
            key for key in found if key not in written or not _agrees(written[key], found[key], secret)
        ]
        differing += [key for key in written if key not in found and ADDRESS.search(key)]
    return differing + (["cwd"] if launch.get("cwd") and launch["cwd"] != theirs["cwd"] else [])


def find_connection(
    name: str, launch: Launch, connections: Mapping[str, Connection], secret: Callable[[str], str | None]
) -> Match | None:
    """The connection that an entry goes around: the same target if any, else the same editor or service."""
    if not launch:
        return None
    target, kind = _target(launch), kind_of(name, launch)
    ranked = []
    for other, connection in connections.items():
        theirs = connection.model_dump()
        words = _target(theirs)
        if len(words) == len(target) and all(map(_agrees, words, target, [secret] * len(words))):
            differing = _differences(launch, theirs, secret)
            difference = Message("setup.differs_in", keys=tuple(differing)) if differing else None
            only_adds = all(
                key in launch.get("env", {}) and key not in connection.env and not ADDRESS.search(key)
                for key in differing
            )
            ranked.append((len(differing), other != name, Match(other, difference, only_adds)))
        elif connection.kind in KINDS and (connection.kind == kind or other.lower() == name.lower()):
            ranked.append((1000, other != name, Match(other, Message("setup.started_otherwise"))))
    return min(ranked, key=lambda each: each[:2])[2] if ranked else None
