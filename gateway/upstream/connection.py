"""One connection: its settings, its tools, and the task that keeps a link to its server."""

import logging
import math
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

import anyio

from ..config import model
from ..config.kinds import KINDS as CONNECTORS
from ..core.classify import Classification, Policy, classify, idle_rules
from ..core.connector import Connector
from ..core.message import Message
from ..core.rules import Grant
from ..core.ruling import Ruling
from ..core.server import Server
from ..errors import EcluseError
from ..home.redaction import Scrubber
from ..home.state import StateFolder, file_name
from ..home.vault import Vault
from ..protocol import wire
from ..protocol.wire import Json
from ..system.clock import elapsed
from ..system.tasks import Tasks, Wakeup
from ..text.catalog import render
from ..text.printing import log_line
from .catalog import Catalog
from .client_features import ClientFeatures, capabilities_of
from .dialing import Dialer
from .handshake import Greeting, greet, list_all
from .health import Editor, Health, health_of
from .link import Link, LinkContext, Lost, NotSent
from .listings import KINDS, Listing
from .subscriptions import Subscriptions

log = logging.getLogger(__name__)

# The first `npx` or `uvx` of a server downloads it.
START_SECONDS = 120
# How long a call waits for a server that is starting, before it fails as not sent.
READY_SECONDS = 15
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.25, 15
LOG_LINES = 200
# How long a server may leave a ping unanswered before it counts as frozen.
PING_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Host:
    """What connections share.

    `dialed` is told of a destination; `ready`, of a new link; `changed`, of a new state;
    `listed`, of a new tool list, and whether the server announced it;
    `offered`, of new "prompts" or "resources".
    """

    state: StateFolder
    vault: Vault
    scrub: Scrubber
    tasks: Tasks
    dialed: Callable[["Connection"], None]
    ready: Callable[["Connection"], None]
    changed: Callable[["Connection"], None]
    listed: Callable[["Connection", bool], None]
    offered: Callable[["Connection", str], None]
    notice: Callable[["Connection", str, Json], None]


class Connection:
    def __init__(self, id: str, name: str, host: Host, config: model.Config, connector: Connector) -> None:
        self.id, self.name = id, name
        self.state: Literal["starting", "ready", "down"] = "starting"
        self.error: Message | None = None
        self.open_project: str | None = None
        self.editor = Editor(self._editor_changed)
        self.link: Link | None = None
        self.log: deque[str] = deque(maxlen=LOG_LINES)
        self.start_log: deque[str] = deque(maxlen=LOG_LINES)
        """The part of `log` that its servers printed before their first call."""
        self.turns = anyio.CapacityLimiter(math.inf)
        self.loans: set[anyio.Event] = set()
        """Turns that mutations have lent to reads. Each is set when it is taken back."""
        self.catalog = Catalog(name, host.state.subfolder("tools") / f"{file_name(id)}.json")
        self.listings = {kind: Listing(kind, partial(host.offered, self), self.log.append) for kind in KINDS}
        self.subscriptions = Subscriptions(self.listings, self._outdate_lists)
        self.host = host
        self._clients = ClientFeatures(host.state.subfolder("tools") / f"{file_name(id)}.clients")
        self._declared: set[str] = set()
        self._wakeup = Wakeup()
        self._attempted, self._dialed = anyio.Event(), anyio.Event()
        self._starting, self._followed = anyio.CancelScope(), anyio.CancelScope()
        self._dialer = Dialer(name, config, host.vault, host.scrub)
        self._probe = True
        self._doubted: Link | None = None
        self._frozen: Link | None = None
        self._stale = self._announced = self._removed = self._wanted = False
        self.configure(name, config, connector)

    def configure(self, name: str, config: model.Config, connector: Connector) -> None:
        """Take new settings. The link is replaced only if they name another server."""
        self.name = self.catalog.connection = name
        self.config = config
        self.settings = settings = config.connections[self.name]
        self.kind = CONNECTORS[settings.kind]
        rules = {tool: Ruling(**rule.facts) for tool, rule in settings.tools.items()}
        listed = [rule.says for rule in connector.rules]
        self.knows_paid_tools = any(ruling.paid for ruling in (*rules.values(), *listed))
        has_cap = settings.budget and settings.budget != model.Budget()
        if has_cap and not self.knows_paid_tools:  # Or the budget would count nothing.
            rules["*"] = rules.get("*", Ruling()).over(Ruling(paid=True))
        self.policy = Policy(
            connector, settings.confirm, settings.timeout_seconds, rules, settings.confirm_risky
        )
        self._introduce_server()
        self.prefix = next(
            name for name in (settings.prefix, connector.prefix, self.name) if name is not None
        )
        self.turns.total_tokens = settings.max_concurrent or connector.max_concurrent or math.inf
        dialer = Dialer(self.name, config, self.host.vault, self.host.scrub)
        if dialer.target != self._dialer.target:
            self._dialer, self.editor.is_closed = dialer, False
            self.redial()
        if not self.link:
            self._hurry()

    def redial(self) -> None:
        """Replace the link, as when a secret has changed. A change that was sent keeps the old one."""
        self._probe, self.link, self.state = True, None, "starting"
        self._starting.cancel()
        if self._dialed.is_set():
            self._dialed = anyio.Event()
        self._hurry()

    def retry(self) -> None:
        """Try now, without the pause. A link that works is kept, and its editor is looked at again."""
        self.restart_if_frozen()
        if self.ready_link():
            self.host.ready(self)
        else:
            self._hurry()

    async def tried(self, seconds: float) -> None:
        """Wait for the end of the attempt to connect, if one is due."""
        with anyio.move_on_after(seconds):
            if not self.ready_link():
                await self._attempted.wait()

    def _introduce_server(self) -> None:
        self.policy.connector.meet(Server(self.catalog.offered, self.greeting.version))

    def restart_if_frozen(self) -> None:
        if self.link and self.link is self._frozen:
            self.link, self.state, self.error = None, "starting", None
            self._hurry()

    def expect_client(self, agent: str, capabilities: Mapping[str, object]) -> bool:
        """Greet an idle server again if this client has more than it was told of. True if so."""
        self._clients.add(agent, capabilities)
        link = self.ready_link()
        if not link or not self._was_told_too_little(link):
            return False
        if self.turns.borrowed_tokens or any(each.owner for each in link.listeners.values()):
            return False
        self.link, self.state = None, "starting"
        self._hurry()
        return True

    def _was_told_too_little(self, link: Link) -> bool:
        told_once = link.version != wire.MODERN and self.settings.kind != "files"
        return told_once and not self._clients.among(self.config.agents) <= self._declared

    def remove(self) -> None:
        self._removed, self.link = True, None
        self.error = Message("connection.removed")
        self._starting.cancel()
        self._hurry()

    def _hurry(self) -> None:
        self._wanted = True
        self._wakeup.set()

    @property
    def greeting(self) -> Greeting:
        """The server's last known capabilities and instructions."""
        kept = self.catalog.greeting
        return Greeting(wire.member(kept, "capabilities"), kept.get("instructions"), kept.get("version"))

    @property
    def silence_seconds(self) -> float:
        """For a request that is not a tool call."""
        return self.classify("", {}).timeout_seconds

    def classify(self, tool: str, arguments: Json) -> Classification:
        known = self.catalog.tools.get(tool)
        hint = bool(known and known.read_only_hint and self.settings.trust_annotations)
        # The file tools give that hint to agents' clients, but delete nothing and can be undone.
        destructive = bool(known and known.destructive_hint and self.settings.kind != "files")
        return classify(self.policy, tool, arguments, hint, destructive)

    @property
    def takes_surveys(self) -> bool:
        return self.settings.evidence and self.policy.connector.supports_evidence

    @property
    def keeps_points(self) -> bool:
        is_wanted, usual = self.settings.restore_points, self.kind.history
        return usual == "files" or (usual is not None if is_wanted is None else is_wanted)

    def offers(self, tool: str, grant: Grant) -> bool:
        """Whether an agent may call the server's tool of that name."""
        known = self.catalog.tools.get(tool)
        return bool(known and known.listed and grant.allows(self.name, known.name))

    def reads_for(self, grant: Grant) -> list[str]:
        """The reads that an agent may make, by the names that it sees."""
        offered = (tool for name, tool in self.catalog.tools.items() if self.offers(name, grant))
        return [tool.name for tool in offered if self.classify(tool.upstream_name, {}).effect == "read"]

    def idle_rules(self) -> dict[str, str]:
        return idle_rules(self.policy, {name: tool.name for name, tool in self.catalog.tools.items()})

    @property
    def health(self) -> Health:
        return health_of(self.name, self.settings, self.state, self.error, self.editor)

    def ready_link(self) -> Link | None:
        return self.link if self.link and not self.link.failure else None

    async def wait_for_link(self) -> Link:
        """The link, after one fresh try if there is none: the editor may just have been opened."""
        patience = min(READY_SECONDS, max(self.policy.timeout_seconds or READY_SECONDS, 5))
        with anyio.move_on_after(patience):
            if not self.ready_link() and not self._removed:
                self._hurry()
                await self._attempted.wait()
        if link := self.ready_link():
            return link
        raise NotSent(self.error or Message("connection.starting"))

    async def settled(self) -> None:
        while self.state == "starting" and not self._removed:
            await self._attempted.wait()

    @property
    def destination(self) -> str:
        """A digest of its server and of the project folder. Empty until the first dial."""
        return self._dialer.destination

    async def wait_for_destination(self) -> None:
        with anyio.move_on_after(READY_SECONDS):
            await self._dialed.wait()

    def set_open_project(self, name: str | None) -> None:
        if name != self.open_project:
            self.open_project = name
            self.host.changed(self)

    def _editor_changed(self) -> None:
        if self.editor.is_closed:
            self.open_project = None
        self.host.changed(self)

    def check_alive(self, link: Link) -> None:
        """After a call met its deadline: a server that the gateway started is restarted if it is frozen."""
        if self.settings.command and link is self.link and link is not self._doubted:
            self._doubted = link
            link.spawn(self._check_alive, link)

    async def _check_alive(self, link: Link) -> None:
        async def restart_once_idle() -> None:
            await anyio.sleep(PING_SECONDS)
            self._frozen = link
            # It may only be busy with a change, which is never cut short unasked.
            while link is self.link and any(listener.mutating for listener in link.listeners.values()):
                self._set("ready", Message("connection.frozen"))
                await anyio.sleep(1)
            if link is self.link:
                link.fail(Message("connection.stopped_answering"))

        async with anyio.create_task_group() as group:
            group.start_soon(restart_once_idle)
            with suppress(NotSent, Lost):
                await link.ping()
            group.cancel_scope.cancel()
        if link is self._doubted:
            self._doubted = self._frozen = None
        if link is self.ready_link():
            self._set("ready", None)

    async def supervise(self) -> None:
        pause = FIRST_RETRY_SECONDS
        while not self._removed:
            began = elapsed()
            failed = await self._serve()
            pause = FIRST_RETRY_SECONDS if elapsed() - began > LAST_RETRY_SECONDS else pause
            if failed and not self._wanted:
                with anyio.move_on_after(pause):
                    while not self._wanted:
                        await self._wakeup.wait()
            pause = min(2 * pause, LAST_RETRY_SECONDS)
        self._attempted.set()

    async def _serve(self) -> bool:
        """One link, from its start to its end. False if the next one should start at once."""
        link = None
        try:
            with anyio.CancelScope() as self._starting, anyio.fail_after(START_SECONDS):
                link = await self._dialer.dial(self._link_context())
                self._end_dial()
                await link.open()
                await self._start(link)
            while link and self.link is link and not link.failure:
                if self._stale:
                    await self._refresh(link)
                else:
                    await self._wakeup.wait()
            if link and link.failure:
                self._set("down", link.failure)
            return bool(link and link.failure)
        except Exception as error:
            died_of_the_probe = self._probe and isinstance(error, Lost)
            self._probe = not died_of_the_probe
            if not died_of_the_probe:
                ending = await link.why_it_ended() if link else None
                self._set("down", ending or _explain(error))
                self._end_attempt()
            return not died_of_the_probe
        finally:
            self.link = None
            self.set_open_project(None)
            self._followed.cancel()
            if link and _in_use(link):
                self.host.tasks.spawn(self._retire, link)
            elif link:
                await self._retire(link)

    async def _start(self, link: Link) -> None:
        self._declared = self._clients.among(self.config.agents)
        probe = self._probe and self.settings.kind != "files"
        greeting = await greet(link, self.settings.protocol, probe, capabilities_of(self._declared))
        self.catalog.greeting = greeting._asdict()
        await self._list(link)
        if self._starting.cancel_called or self._was_told_too_little(link):
            return
        self.link = link
        self._followed = anyio.CancelScope()
        link.spawn(self.subscriptions.run, link, greeting.capabilities, self._followed)
        if link.version != wire.MODERN:
            link.spawn(link.listen)
        self.editor.doubt()
        self._set("ready", None)
        self._end_attempt()
        for rule, nearest in self.idle_rules().items():
            log_line(log.warning, Message("log.idle_rule", connection=self.name, rule=rule, nearest=nearest))
        self.host.ready(self)

    async def _list(self, link: Link) -> None:
        announced, self._announced, self._stale = self._announced, False, False
        self.policy.connector.forget()
        await self.catalog.replace(await list_all(link, "tools/list", "tools"))
        self._introduce_server()
        self.host.listed(self, announced)

    async def _refresh(self, link: Link) -> None:
        """A list that fails must not cost the calls under way their link."""
        try:
            with anyio.fail_after(READY_SECONDS):
                await self._list(link)
        except (NotSent, Lost, EcluseError, TimeoutError) as error:
            self.log.append(render(Message("log.list_failed", cause=_explain(error))))

    async def _retire(self, link: Link) -> None:
        """A change that was sent keeps its link until it is answered."""
        try:
            while _in_use(link):
                await anyio.sleep(0.1)
        finally:
            with anyio.CancelScope(shield=True):
                await link.aclose()

    def _link_context(self) -> LinkContext:
        return LinkContext(
            self.host.tasks,
            lambda: self.config.limits,
            self.log.append,
            self.start_log.append,
            self._notice,
            self._wakeup.set,
        )

    def _notice(self, method: str, params: Json) -> None:
        if method == "notifications/tools/list_changed":
            self._stale = self._announced = True
            self._wakeup.set()
        elif method.endswith("/list_changed"):
            for kind, listings in self.listings.items():
                if method == f"notifications/{kind.capability}/list_changed":
                    listings.outdate(announced=True)
        elif method == "notifications/subscriptions/acknowledged":
            self.subscriptions.acknowledged(params)
        else:
            self.host.notice(self, method, params)

    def _outdate_lists(self) -> None:
        self._stale = True
        self._wakeup.set()
        for listings in self.listings.values():
            listings.outdate()

    def _end_dial(self) -> None:
        self.host.dialed(self)
        self._dialed.set()

    def _end_attempt(self) -> None:
        self._dialed.set()
        self._wanted = False
        self._attempted.set()
        self._attempted = anyio.Event()

    def _set(self, state: Literal["ready", "down"], error: Message | None) -> None:
        error = error and error.edited(lambda text: self.host.scrub(text)[:500])
        if (state, error) != (self.state, self.error) and not self._removed:
            said = Message(f"log.connection_{state}", connection=self.name, cause=error or "")
            log_line(log.warning if error else log.info, said)
            self.state, self.error = state, error
            self.host.changed(self)


def _in_use(link: Link) -> bool:
    """A late answer is still listened for on a link that failed, but not on one that the user replaced."""
    return any(each.agent or (each.mutating and link.failure) for each in link.listeners.values())


def _explain(error: Exception) -> Message:
    if isinstance(error, TimeoutError):
        return Message("connection.no_answer")
    if not isinstance(error, NotSent | Lost | EcluseError):
        log.error("A connection failed unexpectedly", exc_info=error)
        return Message("connection.fault", error=repr(error))
    return error.message
