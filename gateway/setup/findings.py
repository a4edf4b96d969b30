"""What one client's settings say of one project."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..config.model import Config
from ..core.message import Message
from ..home.state import StateFolder
from ..home.vault import Vault
from ..protocol.names import RESERVED
from .clients.client import Client
from .clients.effective import Entry
from .clients.layout import Place
from .entries import CLAUDE_RULE, gateway_options, names_config
from .plan import secret_reader
from .recognise import Match, find_connection
from .servers import ClientServers, Server
from .settings import ODDITIES, Files

ALLOW_RULES = ("permissions", "allow")


class Findings:
    """A file that cannot be read raises `EcluseError`, unless it is another program's or folder's."""

    def __init__(self, client: Client, config: Config, state: StateFolder) -> None:
        self.client, self.config, self.state = client, config, state
        self.files, self._secret = Files(), secret_reader(Vault(state))
        found = ClientServers(client, config.root, self.files)
        for place, error in found.unreadable:
            if place.is_own:
                raise error
        self.layout, self.effective = found.layout, found.effective
        self.direct = [(server, self.match(server)) for server in found.servers if not server.off]
        self.off = [(server, self.match(server)) for server in found.servers if server.off]
        self.gateways: list[tuple[Place, str, Entry]] = []
        """The entries that lead to this project's gateway."""
        self.stranded: list[tuple[Place, str, str]] = []
        """Those whose config file is gone, as after a move."""
        self.others: dict[Place, Path] = {}
        """Where an entry leads to another project."""
        for place, name, entry in found.gateways:
            options = gateway_options(entry) or {}
            if not place.is_own or "config" not in options:
                continue
            if names_config(options, config.path):
                self.gateways.append((place, name, entry))
            elif os.path.exists(options["config"]):
                self.others[place] = Path(options["config"])
            else:
                self.stranded.append((place, name, options["config"]))

    def match(self, server: Server) -> Match | None:
        return find_connection(server.name, server.launch, self.config.connections, self._secret)

    def agent(self) -> str | None:
        """The agent that the client is, or would be."""
        connected = [(gateway_options(entry) or {}).get("agent") for _, _, entry in self.gateways]
        return next((name for name in (*connected, *self.client.agents) if name in self.config.agents), None)

    def prompt_is_off(self) -> bool:
        if self.client.name == "claude-code":
            scopes = {"project", *(place.scope for place, _, _ in self.gateways)}
            paths = [path for scope, path in self.layout.hooks.items() if scope in scopes]
            return any(CLAUDE_RULE in self.files[path].items(ALLOW_RULES) for path in paths)
        keys = self.client.no_prompt.items()
        return bool(keys) and any(keys <= entry.items() for _, _, entry in self.gateways)

    def oddities(self) -> Iterator[Message]:
        for path in self.layout.files():
            if found := self.files[path].oddities(self.client.allows):
                what = tuple(ODDITIES[name] for name in found)
                yield Message("setup.oddities", path=str(path), what=what, client=self.client.title)


def too_many_tools(client: Client, profile: str, counts: Mapping[str, int]) -> tuple[Message, ...]:
    """A warning and its advice, or nothing. `counts` has, by connection, the tools that the agent sees."""
    total = len(RESERVED) + sum(counts.values())
    if client.most_tools is None or total <= client.most_tools:
        return ()
    largest = sorted(filter(counts.get, counts), key=counts.__getitem__, reverse=True)[:3]
    return (
        Message("setup.too_many_tools", client=client.title, total=total, most=client.most_tools),
        Message(
            "setup.fewer_tools",
            profile=profile,
            largest=tuple(f"{name} ({counts[name]})" for name in largest),
        ),
    )


def shared_advice(place: Place) -> Message:
    return Message("setup.connect_claude_too" if place.shared == "Claude Code" else "setup.take_it_out")
