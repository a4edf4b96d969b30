"""`ecluse init`: writes a project from the user's clients and other projects, or adds what is new to it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..config.kinds import KINDS
from ..config.model import Agent, Profile
from ..core.message import Message, sentences, verbatim
from ..core.rules import strictest
from ..errors import EcluseError
from ..home.holdings import holds_an_island
from ..home.state import StateFolder
from ..protocol.names import plain
from .carry import Carrier
from .clients import CLIENTS
from .clients.client import Client
from .clients.effective import ToolLimits
from .draft import Draft, unique
from .entries import gateway_options, names_config
from .importing import Importer
from .other_projects import OtherProject, other_projects
from .plan import Plan
from .recognise import find_connection
from .servers import ClientServers
from .settings import Files
from .trial import Trial, try_connections

# Takes a question, the answer to suggest, and the answer of `--yes`.
Ask = Callable[[Message, bool, bool], bool]

CREDITS_PER_DAY = 200
EXAMPLES = """\
#
# [connections.uefn]
# kind = "uefn"
# url = "http://127.0.0.1:8000/mcp"
# confirm = true
#
# [connections.blender]
# kind = "blender"
# command = "uvx"
# args = ["mcp-for-blender"]
"""


@dataclass
class Choices:
    """What the options say. `None` is left to a question."""

    ask: Ask
    language: str
    confirm: bool = False
    confirm_risky: bool | None = None
    files: bool | None = None
    budget: int | None = None
    """Credits a day, for each paid service."""
    pin: bool | None = None
    copy: bool | None = None
    sources: list[Path] = field(default_factory=list)
    may_start: bool = False
    """Whether an editor may be asked which project it has open."""
    editors: dict[str, Trial] = field(default_factory=dict)
    """Their answers, since a plan is made again after the user's yes."""
    may_copy: Callable[[StateFolder], bool] = lambda state: True
    """Whether another project's connections and secrets may be offered."""


@dataclass
class _Access:
    """What one client had, directly or through another project."""

    found: ClientServers
    connections: list[str] = field(default_factory=list)
    limits: list[tuple[str, ToolLimits]] = field(default_factory=list)
    inherited: list[tuple[Profile, list[str]]] = field(default_factory=list)
    """Its profiles in other projects, each with the connections taken from there."""
    mode: str = "agent"


def plan_init(path: Path, home: Path, choices: Choices) -> Plan:
    return _Gathering(Draft(path, home, choices.language), choices).make_plan()


class _Gathering:
    def __init__(self, draft: Draft, choices: Choices) -> None:
        self.draft, self.choices, self.plan = draft, choices, draft.plan
        self.is_empty = not draft.connections
        self.has_unread_files = False
        self.clients: dict[Client, _Access] = {}
        self.files_connection: str | None = None

    def make_plan(self) -> Plan:
        draft = self.draft
        self._read_clients()
        self._offer_other_projects()
        self._import_servers()
        self._offer_files()
        self._set_switches()
        self._offer_budgets()
        self._offer_pins()
        if any(draft.connections[name].kind == "uefn" for name in draft.added) and not holds_an_island(
            draft.root
        ):
            missing = Message("history.no_island", path=str(draft.root))
            self.plan.note(sentences(missing, Message("history.no_island_advice")))
        if not draft.connections and not draft.before:
            draft.file.text += f"\n{draft.words(Message('setup.examples'))}\n{EXAMPLES}"
            self.plan.note(Message("setup.no_server_read" if self.has_unread_files else "setup.no_server"))
        for client, access in self.clients.items():
            self._give_agent(client, access)
        self.plan.apply, self.plan.commands = draft.write, self._next_commands()
        return self.plan

    def _read_clients(self) -> None:
        files = Files()
        for client in CLIENTS.values():
            if not client.layout(self.draft.root).is_installed():
                continue
            try:
                found = ClientServers(client, self.draft.root, files)
            except EcluseError as error:
                self._skip(Message("setup.client_skipped", client=client.title, error=error.message))
                continue
            for _, unreadable in found.unreadable:
                self._skip(Message("setup.file_skipped", error=unreadable.message))
            for misplaced in found.misplaced:
                self._skip(misplaced)
            self.clients[client] = _Access(found)

    def _skip(self, why: Message) -> None:
        self.has_unread_files = True
        self.plan.note(why)

    def _offer_other_projects(self) -> None:
        draft, choices = self.draft, self.choices
        for path in choices.sources:
            self._copy(OtherProject(path, draft.state.home))
        if choices.sources or choices.copy is False or not self.is_empty:
            return
        for other in other_projects(
            draft.file.path, draft.state.home, [a.found for a in self.clients.values()]
        ):
            if not choices.may_copy(other.state) or not (names := tuple(other.new_connections(draft))):
                continue
            folder = str(other.config.path.parent)
            if choices.copy or choices.ask(Message("setup.ask_copy", folder=folder, names=names), True, True):
                self._copy(other)
            else:
                self.plan.note(Message("setup.could_copy", folder=folder, names=names))

    def _copy(self, other: OtherProject) -> None:
        names = other.new_connections(self.draft)
        origin = Message("setup.copied_from", project=other.state.project_id)
        for name in names:
            self.draft.put_connection(name, other.copy(name, self.draft), origin)
        for client, access in self.clients.items():
            if agent := other.agent_of(client):
                profile = other.config.profiles[agent.profile]
                given = [name for name in names if name in profile.grant(names).connections]
                access.connections += given
                access.inherited.append((profile, given))
                access.mode = strictest(access.mode, agent.mode)

    def _import_servers(self) -> None:
        importer = Importer(self.draft)
        for access in self.clients.values():
            for server in access.found.servers:
                if server.off and self.is_empty:
                    self.plan.note(Message("setup.stays_off", entry=server.said))
                elif not server.off and (name := importer.take(access.found, server)):
                    access.connections.append(name)
                    access.limits.append((name, server.limits))
        importer.name_dropped_keys()

    def _offer_files(self) -> None:
        draft, wanted = self.draft, self.choices.files
        if any(each.kind == "files" for each in draft.connections.values()):
            return
        if wanted is None and not draft.before:
            wanted = self.choices.ask(Message("setup.ask_files"), True, False)
            if not wanted:
                self.plan.note(Message("setup.could_add_files"))
        if wanted:
            self.files_connection = unique("files", draft.connections, "_")
            draft.put_connection(self.files_connection, {"kind": "files"}, Message("setup.own_files"))

    def _set_switches(self) -> None:
        """A copied connection keeps those that its owner set. Files and images are never held."""
        draft, choices = self.draft, self.choices
        servers = [name for name in draft.added if not KINDS[draft.connections[name].kind].never_held]
        tables = {name: draft.file.table(("connections", name)) for name in servers}
        unheld = [
            name
            for name, table in tables.items()
            if not table.get("confirm") and "confirm_risky" not in table
        ]
        risky = choices.confirm_risky
        if risky is None and unheld and not choices.confirm:
            risky = choices.ask(Message("setup.ask_risky"), True, False)
        for name, table in tables.items():
            switches = {"confirm": choices.confirm or table.get("confirm", False)}
            switches |= {"confirm_risky": True} if risky and "confirm_risky" not in table else {}
            draft.update_connection(name, switches)
        if risky and unheld:
            draft.show(Message("setup.holds_risky", names=tuple(unheld)))
        buyers = tuple(name for name in draft.added if KINDS[draft.connections[name].kind].has_free_images)
        if buyers and (risky or choices.confirm):
            self.plan.note(Message("setup.images_never_wait", names=buyers))

    def _offer_budgets(self) -> None:
        draft, choices = self.draft, self.choices
        added = {name: draft.connections[name] for name in draft.added}
        names = tuple(
            name for name, each in added.items() if KINDS[each.kind].sells_credits and not each.budget
        )
        if names and choices.budget is None:
            question = Message("setup.ask_budget", names=names, credits=CREDITS_PER_DAY)
            if choices.ask(question, True, False):
                choices.budget = CREDITS_PER_DAY
            else:
                self.plan.note(Message("setup.could_add_budget", names=names))
        if names and choices.budget is not None:
            for name in names:
                draft.update_connection(name, {"budget": {"credits_per_day": choices.budget}})
            draft.show(Message("setup.adds_budget", names=names, credits=choices.budget))

    def _offer_pins(self) -> None:
        draft, choices = self.draft, self.choices
        names = draft.connections if choices.pin else draft.added
        editors = [name for name in names if draft.connections[name].kind == "uefn"]
        for name in editors if choices.pin is not False else ():
            if draft.connections[name].expected_project:
                continue
            if choices.may_start and name not in choices.editors:
                choices.editors |= try_connections(draft.config(), draft.vault, [name], ask_project=True)
            island = choices.editors[name].open_project if name in choices.editors else None
            if island and (choices.pin or self._wants_pin(island)):
                draft.file.set(("connections", name, "expected_project"), island)
                draft.show(Message("setup.pins", name=name, island=island))
            elif choices.pin:
                self.plan.note(Message("setup.could_pin", name=name))

    def _wants_pin(self, island: str) -> bool:
        """The island that is open may well be the other project's."""
        root = self.draft.root
        own_names = [root.name, *(path.stem for path in root.glob("*.uefnproject"))]
        is_this_one = _letters(island) in map(_letters, own_names)
        return self.choices.ask(Message("setup.ask_pin", island=island), is_this_one, is_this_one)

    def _give_agent(self, client: Client, access: _Access) -> None:
        draft, file = self.draft, self.draft.file
        agents = draft.before.agents if draft.before else {}
        connected = (
            gateway_options(entry) or {} for place, _, entry in access.found.gateways if place.is_own
        )
        own = [options.get("agent") for options in connected if names_config(options, file.path)]
        agent = next((agents[name] for name in (*own, *client.agents) if name in agents), None)
        profile = agent.profile if agent else client.name
        if not agent and draft.before and not access.connections:
            return
        if file.get(("profiles", profile)) is None:
            table = {"connections": self._first_connections(access), "read_only": False}
            file.set(("profiles", profile), table, draft.comments)
        else:
            self._extend(profile, access)
        carrier = Carrier(file, self.plan, client.title, profile)
        given = carrier.profile().grant(draft.connections).connections
        if not agent:
            wait = int(Agent.model_fields["wait_seconds"].default)
            table = {"profile": profile, "mode": access.mode, "wait_seconds": wait}
            file.set(("agents", client.name), table, draft.comments)
            draft.show(Message("setup.adds_agent", name=client.name, connections=_listed(carrier.profile())))
        for other, connections in access.inherited:
            carrier.inherit(other, connections)
        for connection, limits in access.limits:
            if connection in given and (connection in draft.added or not agent):
                carrier.carry(limits, connection, {})

    def _first_connections(self, access: _Access) -> list[str]:
        """A client that had no server gets them all, but for those that it kept off or keeps direct."""
        draft = self.draft
        if access.connections or access.inherited:
            return list(dict.fromkeys(filter(None, [*access.connections, self.files_connection])))
        servers = access.found.servers
        matches = (
            find_connection(each.name, each.launch, draft.connections, draft.secret) for each in servers
        )
        withheld = {match.connection for match in matches if match}
        return [name for name in draft.connections if name not in withheld] if withheld else ["*"]

    def _extend(self, profile: str, access: _Access) -> None:
        """Only what is new: a connection that the user left out of a profile stays out."""
        file, keys = self.draft.file, ("profiles", profile, "connections")
        listed = file.items(keys)
        wanted = dict.fromkeys([*access.connections, self.files_connection])
        new = [name for name in self.draft.added if name in wanted and name not in listed]
        if new and "*" not in listed:
            file.set(keys, [*listed, *new])
            self.draft.show(Message("setup.profile_gets", profile=profile, connections=tuple(new)))

    def _next_commands(self) -> list[Message]:
        steps = [f"ecluse secret set {name}" for name in self.draft.missing]
        steps += [f"ecluse connect {client.name}" for client in self.clients] or ["ecluse connect CLIENT"]
        listed = (verbatim(f"  {step}") for step in [*steps, "ecluse doctor"])
        return [Message("setup.next"), *listed, Message("setup.open_console")]


def _listed(profile: Profile) -> Message | tuple[str, ...]:
    if "*" in profile.connections:
        return Message("setup.every_connection")
    return tuple(profile.connections) or Message("setup.no_connection_yet")


def _letters(name: str) -> str:
    return plain(name).replace("_", "").lower()
