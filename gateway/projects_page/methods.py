"""What the Projects page may ask. Each method blocks, so it runs in a thread."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from ..config.load import load_config
from ..core.message import Message
from ..core.tables import Table
from ..errors import EcluseError, NotFound
from ..home import launch
from ..home.state import CONFIG_NAME, StateFolder, locate
from ..operators import passphrase
from ..operators.access import Identity, passphrase_needed
from ..operators.client import Operator, OperatorError
from ..protocol.wire import Json
from ..setup.clients import CLIENTS, find_client
from ..setup.clients.client import Client
from ..setup.connect import Wishes, plan_after_trials, plan_connect, switches_prompt_off
from ..setup.diagnosis import Diagnosis, of_connection
from ..setup.disconnect import find_project, plan_disconnect
from ..setup.doctor import examine
from ..setup.findings import Findings
from ..setup.init import Choices, plan_init
from ..setup.known import known_projects
from ..setup.plan import Plan
from ..setup.trial import Trial
from . import folders
from .views import Questions, diagnosis_view, fingerprint, plan_view, project_view

METHODS: dict[str, type["Method"]] = {}


@dataclass
class Visit:
    """One open page."""

    home: Path
    identity: Identity
    passphrase: str | None
    editors: dict[str, Trial] = field(default_factory=dict)
    """What editors answered for the project being added, so that a tick does not ask them again."""

    def project(self, config: str) -> Path:
        """One of the list, which this operator may act on."""
        if not (state := known_projects(self.home).get(path := Path(config))):
            raise NotFound(Message("projects.unknown", path=config))
        self.check_passphrase(state)
        with suppress(EcluseError):  # Its file may name another state by now.
            self.check_passphrase(locate(path, self.home))
        return path

    def is_admitted(self, state: StateFolder) -> bool:
        return passphrase.stored(state) in (None, *self.identity.passphrases)

    def check_passphrase(self, state: StateFolder) -> None:
        if not self.is_admitted(state):
            raise passphrase_needed()

    def operator(self, config: Path) -> Operator:
        return Operator.local(config, self.home, passphrase=self.passphrase, events=False)


class Method(Table):
    takes_turns: ClassVar[bool] = False
    """Whether it works on the clients' settings, which two requests must not do at once."""

    def __init_subclass__(cls, method: str = "") -> None:
        if method:
            METHODS[method] = cls

    def run(self, visit: Visit) -> Json:
        raise NotImplementedError


class ListProjects(Method, method="projects.list"):
    def run(self, visit: Visit) -> Json:
        views = (project_view(config, state) for config, state in known_projects(visit.home).items())
        return {"projects": [view for view in views if view]}


class ListFolders(Method, method="folders.list"):
    path: str | None = None

    def run(self, visit: Visit) -> Json:
        folder = folders.typed(self.path) if self.path else folders.first()
        return {
            "path": str(folder),
            "parent": str(folder.parent) if folder.parent != folder else None,
            "inside": [{"name": each.name, "path": str(each)} for each in folders.inside(folder)],
            "islands": [{"name": each.name, "path": str(each)} for each in folders.islands()],
        }


class Open(Method, method="projects.open"):
    """The console asks for its own passphrase."""

    config: str

    def run(self, visit: Visit) -> Json:
        if (path := Path(self.config)) not in known_projects(visit.home):
            raise NotFound(Message("projects.unknown", path=self.config))
        runtime = launch.ensure_running(path, locate(path, visit.home))
        return {"address": launch.console_link(locate(path, visit.home), runtime)}


class ListClients(Method, method="clients.list"):
    takes_turns = True
    config: str

    def run(self, visit: Visit) -> Json:
        path = visit.project(self.config)
        views = [(client, _client_view(client, path, visit.home)) for client in CLIENTS.values()]
        shown = (view for client, view in views if view["tied"] or client.layout(path.parent).is_installed())
        return {"clients": list(shown)}


def _client_view(client: Client, config: Path, home: Path) -> Json:
    """`tied` if disconnecting would change something, as after a move. The check-up names a bad file."""
    view: Json = {"name": client.name, "title": client.title, "connected": False, "tied": False}
    with suppress(EcluseError):
        view["tied"] = bool(plan_disconnect(client, *find_project(client, config, home)).changes)
        view["connected"] = bool(Findings(client, load_config(config), locate(config, home)).gateways)
    return view


class Forget(Method, method="projects.forget"):
    """Takes it off the list. Its files and its history stay."""

    takes_turns = True
    config: str

    def run(self, visit: Visit) -> Json:
        path = visit.project(self.config)
        views = (_client_view(client, path, visit.home) for client in CLIENTS.values())
        if titles := tuple(view["title"] for view in views if view["tied"]):
            raise EcluseError(Message("projects.still_tied", clients=titles))
        state = known_projects(visit.home)[path]
        launch.stop(state)
        state.unlisted.touch()
        return {}


class Check(Method, method="projects.check"):
    """What `doctor` finds, then one read through each connection that works."""

    config: str

    def run(self, visit: Visit) -> Json:
        path = visit.project(self.config)
        with suppress(EcluseError):  # `examine` says why.
            launch.ensure_running(path, locate(path, visit.home))
        findings = list(examine(path, visit.home, True, lambda config, _: visit.operator(config)))
        reads = []
        with suppress(EcluseError), visit.operator(path) as operator:
            reads = list(_first_reads(operator))
        return {"findings": list(map(diagnosis_view, findings)), "reads": list(map(diagnosis_view, reads))}


def _first_reads(operator: Operator) -> Iterator[Diagnosis]:
    for name in (each["name"] for each in operator.status()["connections"] if each["health"] == "ready"):
        try:
            if tool := operator.request("connections.try", connection=name)["tool"]:
                yield Diagnosis("ok", of_connection(name), Message("projects.read_works", tool=tool))
        except OperatorError as error:
            yield Diagnosis("problem", of_connection(name), error.message)


class Planned(Method):
    """Gives the plan. With `agreed`, the fingerprint of the one that was shown, it carries it out."""

    takes_turns = True
    answers: dict[str, bool] = {}
    agreed: str | None = None

    def plan(self, visit: Visit, ask: Questions) -> Plan:
        raise NotImplementedError

    def apply(self, visit: Visit, plan: Plan) -> Json:
        return {"told": [line.as_json() for line in (plan.apply() if plan.changes else ())]}

    def run(self, visit: Visit) -> Json:
        plan = self.plan(visit, questions := Questions(self.answers))
        if self.agreed is None:
            return plan_view(plan, questions)
        if self.agreed != fingerprint(plan):
            raise EcluseError(Message("setup.changed_meanwhile"))
        return self.apply(visit, plan)


class Init(Planned, method="plans.init"):
    folder: str
    language: Literal["en", "fr"]

    @property
    def _config(self) -> Path:
        return folders.typed(self.folder) / CONFIG_NAME

    def plan(self, visit: Visit, ask: Questions) -> Plan:
        if (path := self._config).exists():
            visit.check_passphrase(state := locate(path, visit.home))
            if path not in known_projects(visit.home) and (first := state.origin()) and first.exists():
                raise EcluseError(Message("projects.is_a_copy", folder=str(first.parent)))
        elif folders.is_too_wide(path.parent):
            raise EcluseError(Message("projects.too_wide", folder=str(path.parent)))
        if not self.answers and self.agreed is None:
            visit.editors.clear()
        choices = Choices(ask, self.language, may_start=True, editors=visit.editors)
        choices.may_copy = visit.is_admitted
        return plan_init(path, visit.home, choices)

    def apply(self, visit: Visit, plan: Plan) -> Json:
        done, path = super().apply(visit, plan), self._config
        locate(path, visit.home).follow(path)  # A file that came with the folder may have needed no change.
        return done | {"config": str(path)}


class Disconnect(Planned, method="plans.disconnect"):
    config: str
    client: str

    def plan(self, visit: Visit, ask: Questions) -> Plan:
        client = find_client(self.client)
        return plan_disconnect(client, *find_project(client, visit.project(self.config), visit.home))


class Connect(Disconnect, method="plans.connect"):
    def _findings(self, visit: Visit) -> Findings:
        path = visit.project(self.config)
        return Findings(find_client(self.client), load_config(path), locate(path, visit.home))

    def _wishes(self, findings: Findings, ask: Questions) -> Wishes:
        return Wishes(None, None, True, switches_prompt_off(findings, lambda asked: ask(asked, True, True)))

    def plan(self, visit: Visit, ask: Questions) -> Plan:
        findings = self._findings(visit)
        return plan_connect(findings, self._wishes(findings, ask), {})

    def apply(self, visit: Visit, plan: Plan) -> Json:
        wishes = self._wishes(self._findings(visit), Questions(self.answers))
        tried = plan_after_trials(plan, lambda: self._findings(visit), wishes)
        news = [note.as_json() for note in tried.notes if note not in plan.notes]
        return super().apply(visit, tried) | {"warnings": news}
