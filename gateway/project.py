"""One running project, as its three faces see it: the config, the connections and the gate."""

from collections.abc import Mapping
from contextlib import suppress

import anyio

from .config.connectors import load_connector, load_connectors
from .config.differences import version_of
from .config.edit import Changes, ConfigEdit, prepare_edit, save_switches
from .config.errors import ChangedUnseen
from .config.load import load_config
from .config.model import Config, Connection
from .core.connector import Connector
from .errors import EcluseError
from .evidence.surveys import Surveyor
from .gate import Gate
from .history.calls import CallHistory
from .history.keeping import Keeper
from .history.own_tools import OwnTools
from .history.restoring import Restores
from .jobs.following import Follower
from .jobs.shelf import Shelf
from .journal.payloads import PayloadFiles
from .journal.writer import Journal
from .protocol.web import token_hash
from .upstream.logins import Logins
from .upstream.registry import Upstreams

# The keys of [project] that a reload cannot apply.
FIXED_AT_START = ("id", "listen", "database", "machine", "tls_cert", "tls_key")


class Project:
    def __init__(
        self, config: Config, journal: Journal, upstreams: Upstreams, gate: Gate, stopping: anyio.Event
    ) -> None:
        host, state = upstreams.host, upstreams.host.state
        self.state, self.vault, self.scrub, self.tasks = state, host.vault, host.scrub, host.tasks
        self.upstreams, self.gate, self.lookups = upstreams, gate, gate.lookups
        self.journal = journal
        """For what is not a call's state, which only the gate changes."""
        self.machine, self.stopping = gate.lookups.machine.name, stopping
        self.surveyor = Surveyor(gate.lookups, journal, upstreams)
        self.history = Keeper(gate.lookups, journal, host, lambda: self.config)
        self.own_tools = OwnTools(gate, self.history, host)
        self.call_history = CallHistory(gate.lookups, journal, self.history, self.own_tools)
        self.restores = Restores(gate, upstreams, self.history, self.own_tools, self.surveyor)
        self.shelf = Shelf(state, self.history)
        self.follower = Follower(gate.lookups, journal, upstreams, self.shelf)
        self.logins = Logins(self.vault, self.tasks)
        self.results = PayloadFiles(state.subfolder("results"), config.limits.payload_bytes)
        """Results too large for a client, which the agent reads as files."""
        self.accepted = config
        """The file as it was last loaded. `config` differs from it by the keys that wait for a restart."""
        self.is_listed = state.origin() is not None
        """Whether the Projects page has it. The demo's is no project of the user's."""
        self._changing = anyio.Lock()
        state.end_other_tokens(config.agents)
        self._adopt(config)

    def _adopt(self, config: Config) -> None:
        agents, hooks = self._names_by_token(config, "agent"), self._names_by_token(config, "hook")
        self.config, self.agent_tokens, self.hook_tokens = config, agents, hooks
        self.scrub.learn(config)
        self.results.cap = config.limits.payload_bytes

    def _names_by_token(self, config: Config, role: str) -> dict[str, str]:
        return {token_hash(self.state.token(role, name)): name for name in config.agents}

    @property
    def restart_needed(self) -> list[str]:
        """The keys that were reloaded, and that only a restart applies."""
        wanted, running = self.accepted.project, self.config.project
        keys = [f"project.{key}" for key in FIXED_AT_START if getattr(wanted, key) != getattr(running, key)]
        return keys if self.accepted.operations == self.config.operations else [*keys, "operations"]

    async def reload(self, version: str | None = None, since: str | None = None) -> list[str]:
        """Read the file again, if it has that version. Returns `restart_needed`.

        With `since`, the version in use, it takes in one known edit as `save` would: rule files stay unread.
        """
        async with self._changing:
            config = await anyio.to_thread.run_sync(load_config, self.config.path)
            if version not in (None, version_of(config)) or since not in (None, version_of(self.accepted)):
                raise ChangedUnseen
            load = self._connectors_for if since else load_connectors
            connectors = await anyio.to_thread.run_sync(load, config)
            if not since:
                for connection in self.upstreams.connections.values():
                    connection.restart_if_frozen()
            await self._apply(config, connectors)
            return self.restart_needed

    async def save(self, edit: ConfigEdit, secrets: Mapping[str, str]) -> None:
        """Write and apply an edit of the accepted config. Rule files that it does not name stay unread."""
        async with self._changing:
            if version_of(edit.before) != version_of(self.accepted):
                raise ChangedUnseen
            connectors = await anyio.to_thread.run_sync(self._connectors_for, edit.after)
            await anyio.to_thread.run_sync(self._write, edit, secrets)
            await self._apply(edit.after, connectors)

    async def _apply(self, config: Config, connectors: Mapping[str, Connector]) -> None:
        self._accept(config)
        await self.gate.reconfigure(self.config, connectors)
        await anyio.to_thread.run_sync(self.state.end_other_tokens, config.agents)

    def _write(self, edit: ConfigEdit, secrets: Mapping[str, str]) -> None:
        """Both the file and the new secrets that it names, or neither. Two saves may pick the same names."""
        self.vault.revealed.update(secrets.values())
        try:
            for name, value in secrets.items():
                self.vault.set(name, value)
            edit.save()
        except EcluseError:
            for name in secrets:
                with suppress(EcluseError):
                    self.vault.delete(name)
            raise

    async def set_switches(self, name: str, switches: dict[str, bool], version: str | None = None) -> None:
        """Change these settings of one connection. Whatever else the file says by now stays unread."""
        async with self._changing:
            path, connections = self.config.path, self.accepted.connections
            if name not in connections:
                raise ChangedUnseen
            if version is None:
                await anyio.to_thread.run_sync(save_switches, path, name, switches)
            else:
                changes: Changes = {("connections", name, key): value for key, value in switches.items()}
                await anyio.to_thread.run_sync(lambda: prepare_edit(path, version, changes).save())
            changed = connections | {name: connections[name].model_copy(update=switches)}
            self._accept(self.accepted.model_copy(update={"connections": changed}))
            await self.gate.reconfigure(self.config, self._connectors_for(self.config), only=name)

    def _accept(self, config: Config) -> None:
        fixed = {key: getattr(self.config.project, key) for key in FIXED_AT_START}
        kept = {"project": config.project.model_copy(update=fixed), "operations": self.config.operations}
        self._adopt(config.model_copy(update=kept))
        self.accepted = config

    def _connectors_for(self, config: Config) -> dict[str, Connector]:
        """Those in use, but for a connection that is new or has other rules."""

        def connector(name: str, settings: Connection) -> Connector:
            known = self.upstreams.connections.get(name)
            if known and (known.settings.kind, known.settings.rules) == (settings.kind, settings.rules):
                return known.policy.connector
            return load_connector(settings.kind, config.resolve(settings.rules) if settings.rules else None)

        return {name: connector(name, settings) for name, settings in config.connections.items()}
