"""Opens a project, and says who hears what happens in it."""

import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import anyio

from ..config.connectors import load_connectors
from ..config.model import Config
from ..core.message import Message
from ..errors import EcluseError
from ..evidence.open_project import OpenProject, declare_project, learn_open_project
from ..evidence.previews import Diffs
from ..files.drafts import remove_left_over
from ..gate import Machine, open_gate
from ..history.alerts import Alerts
from ..history.calls import looks_at_folder
from ..home.redaction import Scrubber
from ..home.state import StateFolder
from ..home.vault import Vault
from ..jobs.pricing import Prices
from ..journal.indexing import keep_indexed
from ..journal.opening import machine_id, open_engines
from ..journal.payloads import PayloadFiles
from ..journal.writer import Journal
from ..monitoring.call_log import CallLog
from ..project import Project
from ..system.tasks import Tasks
from ..upstream.registry import Upstreams
from .routes import App


def _machine(config: Config, state: StateFolder) -> Machine:
    id = machine_id(state)
    host = f"{socket.gethostname()}-{id[:4]}" if config.project.database else socket.gethostname()
    return Machine(id, config.project.machine or host)


@asynccontextmanager
async def _open_journal(config: Config, state: StateFolder, vault: Vault) -> AsyncIterator[Journal]:
    database = vault.expand(config.project.database) if config.project.database else None
    files = PayloadFiles(state.subfolder("payloads"), config.limits.payload_bytes)
    journal = Journal(open_engines(state, database, config.limits.lease_seconds), files)
    closed = threading.Event()
    if database:
        from ..journal.postgres import listen

        follow = partial(listen, database, state.project_id, journal.catch_up, closed)
        threading.Thread(target=follow, name="journal events", daemon=True).start()
    try:
        yield journal
    finally:
        closed.set()
        with anyio.CancelScope(shield=True):
            await journal.aclose()


def _start(project: Project, app: App) -> None:
    """Each list is in the order in which its members are called. What is off is not even imported."""
    upstreams, surveyor, settings = project.upstreams, project.surveyor, project.config.operations
    notices = app.mcp.notices
    watchers = [OpenProject(), Diffs(project.lookups), Prices(), project.call_history, surveyor]
    on_event = [
        surveyor.hear,
        project.call_history.hear,
        Alerts(project.lookups, project.journal).hear,
        project.follower.hear,
        notices.hear,
        app.mcp.relays.hear,
        app.operators.hear,
        app.notify_desktop,
        CallLog(project.lookups).hear,
    ]
    on_move = [surveyor.pictures.hear_move]
    if settings.webhook_url:
        from ..monitoring.webhook import Webhook

        on_event.append(Webhook(project).hear)
    if settings.metrics:
        from ..monitoring.metrics import Metrics

        app.metrics = metrics = Metrics(project, app.operators.access)
        on_move.append(metrics.hear_move)
    if settings.tracing:
        from ..monitoring.tracing import Tracing

        on_move.append(Tracing(project).hear_move)
    project.gate.start(watchers, on_event, on_move)
    upstreams.on_added.append(notices.catch_up)
    upstreams.on_dialed.append(lambda connection: project.tasks.spawn(declare_project, connection))
    upstreams.on_ready.append(lambda connection: project.tasks.spawn(learn_open_project, connection))
    upstreams.on_list.append(notices.list_changed)
    upstreams.on_notice.append(notices.pass_on)
    for work in (
        surveyor.resume,
        project.own_tools.resume,
        project.call_history.resume,
        project.history.keep_tidy,
        project.follower.run,
    ):
        project.tasks.keep_running(work)
    has_hooks = (project.state.folder / "hooks").exists()
    if has_hooks or any(looks_at_folder(each, ()) for each in upstreams.connections.values()):
        project.history.warm_up()
    lookups = project.lookups
    project.tasks.keep_running(
        partial(keep_indexed, project.journal, lookups.machine.id, lambda: lookups.draining)
    )


@asynccontextmanager
async def open_project(
    config: Config, state: StateFolder, vault: Vault, scrub: Scrubber
) -> AsyncIterator[App]:
    """The caller holds the state's lock. Leaving ends every server that was started.

    A fault in the background sets `stopping`, and is raised on leaving: the next start recovers from it.
    """
    connectors, machine = load_connectors(config), _machine(config, state)
    remove_left_over(state.subfolder("drafts"), [config.path.parent])
    stopping, faults = anyio.Event(), list[Exception]()

    def stop(fault: Exception) -> None:
        faults.append(fault)
        stopping.set()

    async with _open_journal(config, state, vault) as journal, anyio.create_task_group() as group:
        upstreams = Upstreams(state, vault, scrub, Tasks(group, stop))
        gate = await open_gate(journal, upstreams, machine, config, connectors)
        project = Project(config, journal, upstreams, gate, stopping)
        app = App(project)
        _start(project, app)
        yield app
        await gate.aclose()
        group.cancel_scope.cancel()
    project.history.close()
    if faults:
        raise EcluseError(Message("gate.stopped_on_fault", error=scrub(repr(faults[0]))))
