"""Builds the gate on a journal, settling first what the last gateway left there."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

from ..config.model import Config
from ..core.calls import Call
from ..core.connector import Connector
from ..core.rules import Rules
from ..home.redaction import Scrubber
from ..journal.points import PointStore
from ..journal.transaction import Transaction
from ..journal.writer import Committed, Journal
from ..system.tasks import Tasks
from ..upstream.registry import Upstreams
from . import transitions
from .batch import Batch
from .context import Context, rules_of
from .expiry import expire_calls
from .followers import follow_changes
from .gate import Gate
from .indexing import keep_indexed
from .intake import Intake
from .leases import hold_lease
from .mirror import Mirror
from .preparing import Preparer
from .repeats import Repeats
from .restore_points import RestorePoints
from .restoring import Restorer
from .stores import Stores
from .surveying import Surveyor
from .tracking import Tracker

# Recovery reads every open call. With many large ones on a busy machine, a step's patience is too little.
RECOVERY_SECONDS = 40


class Machine(NamedTuple):
    id: str
    name: str


class _Recovered(NamedTuple):
    mirror: Mirror
    calls: list[Call]
    """Those that an agent may come back for."""
    last_arrivals: dict[str, float]
    to_survey: list[Call]


def _recover(tx: Transaction, rules: Rules, machine: Machine, repeat_seconds: float) -> _Recovered:
    tx.register_machine(machine.id, machine.name, "[]")
    transitions.recover(tx, rules)
    mirror = Mirror(tx, tx.seq)
    waiting = [call for call in mirror.open.values() if not call.finished and call.machine_id == machine.id]
    undelivered = tx.undelivered(machine.id, tx.now - repeat_seconds)
    finished = [call for call in undelivered if call.joinable]
    answered = [call for call in finished if call.answered]
    last_arrivals = tx.last_arrivals(answered[0]) if answered else {}
    return _Recovered(mirror, waiting + finished, last_arrivals, tx.surveys_due(machine.id))


@asynccontextmanager
async def open_gate(
    journal: Journal,
    upstreams: Upstreams,
    tasks: Tasks,
    scrub: Scrubber,
    machine: Machine,
    config: Config,
    connectors: Mapping[str, Connector],
) -> AsyncIterator[Gate]:
    rules, limits = rules_of(config, machine.id), config.limits
    journal.files.repeat_seconds = limits.repeat_seconds
    # Another machine may commit between the recovery and the moment when the gate follows events.
    early: list[Committed] = []
    journal.on_commit, journal.on_fault = early.append, tasks.fail
    mirror, calls, last_arrivals, to_survey = await journal.write(
        lambda tx: _recover(tx, rules, machine, limits.repeat_seconds), patience=RECOVERY_SECONDS
    )
    mirror.on_fault = tasks.fail

    tracker, batch = Tracker(mirror, machine.id, journal.now), Batch(journal)
    stores = Stores(journal, mirror, tracker, batch, rules, scrub)
    context = Context(machine.name, limits, journal, mirror, tracker, batch, stores, upstreams, tasks, scrub)
    repeats = Repeats(context, last_arrivals)
    surveyor = Surveyor(context)
    points = RestorePoints(context, PointStore(journal.files.folder.with_name("restore_points")))
    preparer = Preparer(context, surveyor, points, Restorer(context, points))
    intake = Intake(context, repeats, preparer)
    gate = Gate(context, intake, preparer)
    follow_changes(context)
    upstreams.configure(config, connectors)
    for call in calls:
        tracked = tracker.take_up(call)
        if not call.finished:
            intake.launch(tracked, upstreams.connections[call.connection])
    for call in to_survey:
        surveyor.follow_if_due(call)
    for committed in early:
        mirror.apply(committed)
    journal.on_commit = mirror.apply

    tasks.keep_running(partial(expire_calls, context, repeats))
    tasks.keep_running(partial(keep_indexed, context))
    if journal.shared:
        tasks.keep_running(partial(hold_lease, context))
    yield gate
    await batch.flush()
