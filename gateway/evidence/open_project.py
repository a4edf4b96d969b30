"""Asks an editor what it has open, so that one project's agent does not build in another."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import PureWindowsPath

import anyio

from ..core.calls import Call
from ..core.message import Message, sentences
from ..core.probes import Probe
from ..errors import Conflict, EcluseError, os_cause
from ..gate import Attempt, Card, CardWork, NotARead, Turn, Watcher, look
from ..home import holdings
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Declined, Lost, NotSent
from .scripts import run_script

log = logging.getLogger(__name__)

GLANCE_SECONDS = 2
# The refusals that an operator settles by adding what was open to this project.
OF_ANOTHER, NOT_OURS = "open_project.of_another", "open_project.not_ours"


class OpenProject(Watcher):
    def has_work(self, call: Call, connection: Connection) -> bool:
        return bool(connection.settings.expected_project or _probes(connection))

    def card_work(self, call: Call, connection: Connection, arguments: Json) -> CardWork | None:
        async def name_it(card: Card) -> None:
            card.facts["open_project"] = await open_just_now(connection)

        return name_it if call.needs_approval and self.has_work(call, connection) else None

    @asynccontextmanager
    async def around(self, attempt: Attempt) -> AsyncIterator[None]:
        attempt.facts["open_project"] = await check_open_project(attempt.turn)
        yield


async def check_open_project(turn: Turn) -> str | None:
    """What is open, if the editor tells. Raises `Declined` or `NotSent` if a change is not to leave."""
    connection = turn.connection
    connection.editor.doubt()  # The change may open something else.
    if expected := connection.settings.expected_project:
        return await _check_expected(turn, expected)
    found = None
    with suppress(NotARead, NotSent, Lost):
        found = await _ask(turn)
    if not found:
        return None
    probe, name = found
    if probe.tells != "name":
        state, config = connection.host.state, connection.config
        if foreign := await anyio.to_thread.run_sync(holdings.judge, state, config, probe, name):
            why = Message(NOT_OURS, found=name)
            if foreign.owner:
                why = Message(OF_ANOTHER, found=name, project=foreign.owner)
            raise Declined("wrong_project", why)
    return name


async def _check_expected(turn: Turn, expected: str) -> str:
    try:
        found = await _ask(turn)
    except NotARead as error:
        raise Declined("wrong_project", Message("gate.probe_not_a_read", advice=error.message)) from error
    except (NotSent, Lost) as error:
        raise NotSent(sentences(Message("gate.project_unanswered"), error.message)) from error
    if found is None:
        raise Declined("wrong_project", Message("gate.project_untold", expected=expected))
    probe, name = found
    path = PureWindowsPath(name)  # It takes both kinds of slash.
    spellings = (name, path.name, path.stem) if probe.tells == "file" else (name,)
    if holdings.plain(expected) not in map(holdings.plain, spellings):
        raise Declined("wrong_project", Message("gate.other_project", found=name, expected=expected))
    return name


def may_add_project(call: Call) -> bool:
    return bool(call.open_project and call.detail and call.detail.code in (OF_ANOTHER, NOT_OURS))


async def add_project(connection: Connection | None, call: Call) -> None:
    """Make what was open when a call was refused this project's too. The call stays refused."""
    name = call.open_project
    if not name or not may_add_project(call) or not connection or connection.settings.expected_project:
        raise Conflict(Message("open_project.not_to_add", id=call.id), call)
    state = connection.host.state
    try:
        await anyio.to_thread.run_sync(holdings.add, state, connection.config, name)
    except OSError as error:
        unusable = Message("home.state_unusable", folder=str(state.folder), cause=os_cause(error))
        raise EcluseError(unusable) from error


async def declare_project(connection: Connection) -> None:
    """The user's other projects must know of this one, even if its editor has never answered."""
    try:
        await anyio.to_thread.run_sync(holdings.declare, connection.host.state, connection.config)
    except OSError:
        log.exception("The project's folder could not be written down")


async def learn_open_project(connection: Connection) -> None:
    """For display, when a link is new. An editor that nobody has used or looked at is sent no script."""
    if any(not probe.look.is_script for probe in _probes(connection)):
        with Turn(connection) as turn:
            await turn.take()
            if turn.connect_if_free():
                await ask_open_project(turn)


async def open_just_now(connection: Connection) -> str | None:
    """For a card or an agent, which should not wait: an editor that is busy or closed tells nothing."""
    link = connection.ready_link()
    if not link or not _probes(connection) or connection.editor.is_closed:
        return None
    if any(each.owner for each in link.listeners.values()):
        return None
    with Turn(connection) as turn, anyio.move_on_after(GLANCE_SECONDS):
        await turn.take()
        return await ask_open_project(turn) if turn.connect_if_free() else None
    return None


async def ask_open_project(turn: Turn) -> str | None:
    with suppress(NotARead, Declined, NotSent, Lost):
        await _ask(turn)
    return turn.connection.open_project


async def _ask(turn: Turn) -> tuple[Probe, str] | None:
    """An editor that does not tell has nothing open that could be shown."""
    name = None
    try:
        for probe in _probes(turn.connection):
            send = run_script if probe.look.is_script else look
            if name := probe.read(await send(turn, probe.look)):
                return probe, name
        return None
    finally:
        turn.connection.set_open_project(name)


def _probes(connection: Connection) -> list[Probe]:
    return connection.policy.connector.project_probes(connection.catalog.tools)
