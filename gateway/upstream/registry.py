"""All the project's connections, and their tools and prompts by the names that agents see."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import anyio

from ..config.model import Config
from ..core.connector import Connector
from ..home.redaction import Scrubber
from ..home.state import StateFolder
from ..home.vault import Vault
from ..protocol import names
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..system.tasks import Tasks
from .catalog import Tool
from .connection import Connection, Host
from .identities import Identities
from .listings import PROMPTS
from .subscriptions import LISTS

# How long the first tool list waits for connections that are still starting.
FIRST_LIST_SECONDS = 5


class Upstreams:
    def __init__(self, state: StateFolder, vault: Vault, scrub: Scrubber, tasks: Tasks) -> None:
        self.connections: dict[str, Connection] = {}
        self.tools: dict[str, Tool] = {}
        self.on_added: list[Callable[[Connection], None]] = []
        self.on_dialed: list[Callable[[Connection], None]] = []
        """Told when a connection knows its destination."""
        self.on_ready: list[Callable[[Connection], None]] = []
        """Told of each new link."""
        self.on_change: list[Callable[[Connection], None]] = []
        """Told when a connection's health or tools change."""
        self.on_list: list[Callable[[str, Connection | None], None]] = []
        """Told that "tools", "prompts" or "resources" changed, on one connection or with the config."""
        self.on_notice: list[Callable[[Connection, str, Json], None]] = []
        """Told of a server's notifications outside calls."""
        self.host = Host(
            state,
            vault,
            scrub,
            tasks,
            dialed=partial(_tell, self.on_dialed),
            ready=partial(_tell, self.on_ready),
            changed=partial(_tell, self.on_change),
            listed=self.relist,
            offered=self._offered,
            notice=partial(_tell, self.on_notice),
        )
        self._identities = Identities(state.folder / "connections.json")
        self._prompt_names: dict[tuple[str, str, str], str] = {}
        self._patience_ends: float | None = None

    def configure(self, config: Config, connectors: Mapping[str, Connector]) -> None:
        before = {connection.id: connection for connection in self.connections.values()}
        ids = self._identities.assign(config.connections)
        self.connections = {}
        for name, connector in connectors.items():
            if connection := before.pop(ids[name], None):
                connection.configure(name, config, connector)
            else:
                connection = Connection(ids[name], name, self.host, config, connector)
                self.host.tasks.keep_running(connection.supervise)
                _tell(self.on_added, connection)
            self.connections[name] = connection
        for connection in before.values():
            connection.remove()
        taken: set[str] = set()
        for connection in self.connections.values():
            connection.catalog.rebuild(connection.prefix, taken)
            taken |= set(connection.catalog.names.values())
        self._patience_ends = None
        self._index()
        for what in LISTS:
            self._offered(None, what)

    def with_id(self, connection_id: str) -> Connection | None:
        return next((each for each in self.connections.values() if each.id == connection_id), None)

    def relist(self, connection: Connection, announced: bool = False) -> None:
        """A connection's definitions, or those accepted, have been replaced."""
        others = (other for other in self.connections.values() if other is not connection)
        before = connection.catalog.tools
        connection.catalog.rebuild(
            connection.prefix, {name for other in others for name in other.catalog.names.values()}
        )
        connection.catalog.save()
        if connection.catalog.tools != before:
            self._index()
            _tell(self.on_change, connection)
        if announced or connection.catalog.tools != before:
            self._offered(connection, "tools")

    def _index(self) -> None:
        self.tools = {
            tool.name: tool
            for connection in self.connections.values()
            for tool in connection.catalog.tools.values()
            if tool.listed
        }

    def prompts(self) -> dict[str, tuple[Connection, str]]:
        """Each prompt's connection and name there. A name, once given, never moves to another prompt."""
        found, taken = {}, set(self._prompt_names.values())
        for connection in self.connections.values():
            listed = connection.listings[PROMPTS].entries
            for prompt in sorted(listed, key=lambda name: names.plain(name) != name):
                key = connection.name, connection.prefix, prompt
                if key not in self._prompt_names:
                    self._prompt_names[key] = names.choose(*key, taken)
                    taken.add(self._prompt_names[key])
                found[self._prompt_names[key]] = connection, prompt
        return found

    def _offered(self, connection: Connection | None, what: str) -> None:
        _tell(self.on_list, what, connection)

    async def settle(self, among: Collection[str]) -> None:
        """Give the connections that are still starting a moment, once."""
        starting = [
            each for each in self.connections.values() if each.state == "starting" and each.name in among
        ]
        if starting:
            self._patience_ends = self._patience_ends or elapsed() + FIRST_LIST_SECONDS
            with anyio.move_on_after(self._patience_ends - elapsed()):
                for connection in starting:
                    await connection.settled()

    def likely_owner(self, name: str) -> Connection | None:
        """The connection that a tool would belong to, if that one has never listed its tools."""
        unheard = [
            each for each in self.connections.values() if not each.ready_link() and not each.catalog.tools
        ]
        owners = [
            each for each in unheard if not each.prefix or name.startswith(names.plain(each.prefix) + "_")
        ]
        return max(owners, key=lambda each: len(each.prefix), default=None)


def _tell(listeners: Sequence[Callable[..., None]], *news: object) -> None:
    for listener in listeners:
        listener(*news)
