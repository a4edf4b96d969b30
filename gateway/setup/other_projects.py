"""The user's other projects, whose connections, secrets and logins a new one can take."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..config.load import load_config
from ..config.model import Agent
from ..core.message import Message
from ..errors import EcluseError
from ..home.state import locate
from ..home.vault import REFERENCE, Vault
from ..upstream.oauth import Login
from .clients.client import Client
from .draft import Draft
from .entries import gateway_options
from .findings import Findings
from .known import known_projects
from .recognise import find_connection
from .servers import ClientServers


class OtherProject:
    def __init__(self, path: Path, home: Path) -> None:
        self.config, self.state = load_config(path), locate(path, home)
        self._vault = Vault(self.state)

    def new_connections(self, draft: Draft) -> list[str]:
        """A connection keeps its name, which the profiles' globs go by."""
        taken = {name.lower() for name in draft.connections}
        kinds = {each.kind for each in draft.connections.values()}
        new = []
        for name, connection in self.config.connections.items():
            if connection.kind == "files":
                is_there = "files" in kinds
            else:
                is_there = bool(
                    find_connection(name, connection.model_dump(), draft.connections, draft.secret)
                )
            if not is_there and name.lower() not in taken:
                new.append(name)
        return new

    def agent_of(self, client: Client) -> Agent | None:
        try:
            name = Findings(client, self.config, self.state).agent()
        except EcluseError:
            name = client.name
        return self.config.agents.get(name or "")

    def copy(self, name: str, draft: Draft) -> dict[str, Any]:
        """A connection's table as the draft needs it, and its secrets and login."""
        connection = self.config.connections[name]
        table: dict[str, Any] = {"kind": connection.kind} | connection.model_dump(
            exclude_unset=True, exclude={"expected_project"}
        )
        for key in ("rules", "cwd", "command"):
            if (path := table.get(key)) and self._is_relative(key, path):
                table[key] = os.path.normpath(self.config.path.parent / path)
        if connection.cwd is None and connection.args:
            table["args"] = [self._anchored(word) for word in connection.args]
        table = {key: self._adapted(value, name, draft) for key, value in table.items()}
        if any(f"{self.config.root}{os.sep}" in text for text in _texts(table)):
            draft.plan.note(Message("setup.uses_other_folder", name=name, folder=str(self.config.root)))
        if connection.url:
            with suppress(EcluseError):
                login = Login(name, self._vault.expand(connection.url), connection.oauth, self._vault)
                if login.state() == "active":
                    draft.logins.append(login)
                    draft.plan.note(Message("setup.login_shared", name=name, project=self.state.project_id))
        return table

    @staticmethod
    def _is_relative(key: str, path: str) -> bool:
        is_bare_command = key == "command" and Path(path).name == path
        return not (is_bare_command or os.path.isabs(path) or path.startswith(("~", "${")))

    def _anchored(self, argument: str) -> str:
        """A script in the other project's folder, where its server started."""
        is_file = not os.path.isabs(argument) and os.path.isfile(self.config.root / argument)
        return str(self.config.root / argument) if is_file else argument

    def _adapted(self, value: Any, connection: str, draft: Draft) -> Any:
        """With this project's folder for the other's, and its own names for the secrets."""
        if isinstance(value, dict):
            return {key: self._adapted(item, connection, draft) for key, item in value.items()}
        if isinstance(value, list):
            return [self._adapted(item, connection, draft) for item in value]
        if not isinstance(value, str):
            return value

        def secret(reference: re.Match[str]) -> str:
            name, found = reference[1], self._vault.get(reference[1])
            if found and draft.secret(name) not in (None, found):
                return draft.keep_secret(connection, name, found)
            if found:
                draft.secrets[name] = found
            elif reference[2] is None and not draft.secret(name):
                draft.missing[name] = None
            return reference[0]

        start, sign, path = value.rpartition("=")
        if os.path.isabs(path) and Path(path) == self.config.root:
            return f"{start}{sign}{draft.root}"
        return REFERENCE.sub(secret, value)


def _texts(table: dict[str, Any]) -> list[str]:
    return [
        table.get("command", ""),
        table.get("cwd", ""),
        *table.get("args", ()),
        *table.get("env", {}).values(),
    ]


def other_projects(own: Path, home: Path, clients: Iterable[ClientServers]) -> Iterator[OtherProject]:
    """Those that a client leads to, then those that have a state on this machine."""
    homes: dict[Path, Path] = {}
    for options in (gateway_options(entry) or {} for found in clients for _, _, entry in found.gateways):
        if "config" in options:
            homes.setdefault(Path(options["config"]), Path(options.get("home", home)))
    for path in known_projects(home):
        homes.setdefault(path, home)
    for path, its_home in homes.items():
        if path != own and os.path.isfile(path):
            with suppress(EcluseError):  # Its own `doctor` says what is wrong with it.
                yield OtherProject(path, its_home)
