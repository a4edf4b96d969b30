"""The servers that a client reaches by itself in one project, in the terms of ecluse.toml."""

from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from ..config import json_text
from ..core.message import Message
from ..errors import EcluseError
from .clients.client import Client
from .clients.effective import Entry, ToolLimits
from .clients.layout import Place
from .entries import gateway_options
from .launches import Translation
from .settings import Files

SERVER_TABLES = ("mcpServers", "servers", "mcp_servers")


@dataclass
class Server:
    """A direct entry. `launch` has the keys of a connection, with secrets still in clear."""

    place: Place
    name: str
    launch: dict[str, Any] = field(default_factory=dict)
    timeout_seconds: float = 0
    limits: ToolLimits = field(default_factory=ToolLimits)
    off: bool = False
    obstacle: Message | None = None
    """Why the gateway cannot take it over."""
    hidden: list["Server"] = field(default_factory=list)
    """The entries of its name that come into force once it is gone."""

    @property
    def said(self) -> Message:
        return Message("setup.entry", name=self.name, path=str(self.place.path))


class ClientServers:
    """One client's entries. A file of rules that cannot be read raises `EcluseError`."""

    def __init__(self, client: Client, root: Path, files: Files) -> None:
        self.client, self.layout, self.files = client, client.layout(root), files
        self.effective = client.effective(self.layout, root, files)
        self.gateways: list[tuple[Place, str, Entry]] = []
        """The entries that lead to a gateway, of any project."""
        self.unreadable: list[tuple[Place, EcluseError]] = []
        self.misplaced: list[Message] = []
        layers: dict[str, list[tuple[Place, Entry]]] = {}
        # When the project folder is the home folder, two places are one.
        for place in {(place.path, place.keys): place for place in self.layout.places}.values():
            for name, entry in self._entries(place).items():
                if gateway_options(entry) is not None:
                    self.gateways.append((place, name, entry))
                elif isinstance(entry, dict):
                    layers.setdefault(name, []).append((place, entry))
        self.servers = [self._server(name, found) for name, found in layers.items()]

    def _entries(self, place: Place) -> dict[str, Any]:
        try:
            file = self.files[place.path]
            entries = file.table(place.keys)
        except EcluseError as error:
            self.unreadable.append((place, error))
            return {}
        wrong = next((key for key in SERVER_TABLES if key not in place.keys and file.get((key,))), None)
        if wrong and not place.shared and len(place.keys) == 1:
            self.misplaced.append(
                Message("setup.wrong_table", path=str(place.path), wrong=wrong, key=place.keys[0])
            )
        return entries

    def _server(self, name: str, layers: list[tuple[Place, Entry]]) -> Server:
        effective = self.effective
        loaded = [(place, entry) for place, entry in layers if not effective.is_rejected(place, name)]
        (place, _), *below = loaded or layers
        entry = reduce(effective.over, (entry for _, entry in reversed(loaded or layers)))
        server = Server(place, name, off=not loaded or effective.is_off(name, entry))
        if below:
            next_one = self._server(name, below)
            server.hidden = [next_one, *next_one.hidden]
        server.timeout_seconds = self.client.timeout_of(entry) or 0
        try:
            self._check_backslashes(place, name)
            translation = Translation(effective, place, name, entry)
            server.launch = translation.launch()
            translation.check_transport()
            server.limits = effective.limits(name, entry)
            server.off |= "*" in server.limits.denied
        except EcluseError as error:
            server.obstacle = error.message
        return server

    def _check_backslashes(self, place: Place, name: str) -> None:
        file = self.files[place.path]
        if not file.toml and (
            slip := json_text.path_slip(json_text.source_of(file.text, (*place.keys, name)))
        ):
            raise EcluseError(slip)
