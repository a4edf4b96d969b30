"""From a connection's settings to the right kind of link."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from ..config.differences import SERVER_KEYS
from ..config.model import Config
from ..config.protected import closed_folder
from ..home.environment import server_variables
from ..home.redaction import Scrubber
from ..home.state import StateFolder
from ..home.vault import Vault
from ..system.commands import anchored
from .identities import digest
from .link import Link, LinkContext

if TYPE_CHECKING:
    from .oauth import Login


class Dialer:
    def __init__(self, name: str, config: Config, vault: Vault, scrub: Scrubber) -> None:
        self._name, self._config, self._vault, self._scrub = name, config, vault, scrub
        self._settings = config.connections[name]
        self._reserved = _reserved(config, vault.state) if self._settings.kind == "files" else []
        self.target = name, self._settings.model_dump(include=SERVER_KEYS), config.root, self._reserved
        self.destination = ""
        """A digest of the server, as its variables last expanded, and of the project folder."""
        # Kept from link to link, so that it remembers which token the server rejected.
        self._login: Login | None = None
        self._url = ""

    async def dial(self, context: LinkContext) -> Link:
        """A link, not yet open. The keyring and the first imports are slow, hence the thread."""
        link = (await anyio.to_thread.run_sync(self._prepare, abandon_on_cancel=True))(context)
        link.destination = self.destination
        return link

    def _expand_all(self, table: Mapping[str, str]) -> dict[str, str]:
        return {name: self._vault.expand(value) for name, value in table.items()}

    def _prepare(self) -> Callable[[LinkContext], Link]:
        settings, config, expand = self._settings, self._config, self._vault.expand
        if settings.command:
            from .stdio import StdioLink

            args, env = [expand(argument) for argument in settings.args], self._expand_all(settings.env)
            cwd = config.resolve(expand(settings.cwd)) if settings.cwd else config.root
            command = anchored(expand(settings.command), config.path.parent, cwd)
            self.destination = digest([config.root, command, args, env, cwd])
            env = server_variables(self._vault.state) | env
            return lambda context: StdioLink(context, command, args, env, cwd)
        if settings.url:
            from .http import HttpLink
            from .oauth import Login

            url, headers = expand(settings.url), self._expand_all(settings.headers)
            if "authorization" not in map(str.lower, headers) and (self._login is None or self._url != url):
                self._login, self._url = Login(self._name, url, settings.oauth, self._vault), url
            self.destination = digest([config.root, url, headers])
            return lambda context: HttpLink(context, url, headers, self._login)
        from ..files.tools import FileTools
        from .builtin import FilesLink

        tools = FileTools(
            config.root, self._reserved, config.path, self._scrub, self._vault.state.subfolder("drafts")
        )
        self.destination = digest([config.root])
        return lambda context: FilesLink(context, tools)


def _reserved(config: Config, state: StateFolder) -> list[Path]:
    """What the file tools must leave alone."""
    return [closed_folder(config.root, state.folder), *config.protected_files]
