"""What the gate does by itself when an agent is stopped, or when a connection changes."""

import json
from functools import partial

from ..core.calls import UNSENT
from ..journal.records import JournalEvent
from ..journal.transaction import Transaction
from ..protocol import wire
from ..upstream.connection import Connection
from . import transitions
from .context import Context
from .open_project import declare_project, learn_open_project

CANNOT_REPLY = {"error": {"code": wire.INTERNAL_ERROR, "message": "The user cannot reply."}}


def follow_changes(context: Context) -> None:
    def on_event(event: JournalEvent) -> None:
        if event.type == "agent":
            sweep_memory(context)

    upstreams = context.upstreams
    context.mirror.followers.append(on_event)
    upstreams.on_dialed.append(partial(_ask_again, context))
    upstreams.on_change.append(partial(_ask_again, context))
    upstreams.on_change.append(partial(_publish_health, context))
    upstreams.on_dialed.append(lambda connection: context.tasks.spawn(declare_project, connection))
    upstreams.on_ready.append(lambda connection: context.tasks.spawn(learn_open_project, connection))


def sweep_memory(context: Context) -> None:
    """After a rule has tightened, end what it forbids among the things that only memory knows."""
    memory, rules = context.stores.memory, context.rules
    transitions.sweep(memory, rules)
    for tracked in context.tracker:
        # A legacy server's question keeps its turn until it is answered.
        question = tracked.question
        if question and question.from_legacy and transitions.refusal(memory, rules, tracked.call):
            question.answer(CANNOT_REPLY)


def _ask_again(context: Context, connection: Connection) -> None:
    for tracked in context.tracker:
        call = tracked.call
        if call.connection != connection.name or call.state not in UNSENT or not call.hold:
            continue
        tool = connection.catalog.tools.get(call.upstream_tool)
        tool_digest = tool.digest if tool else call.tool_digest
        destination = connection.destination or call.destination
        if (tool_digest, destination) != (call.tool_digest, call.destination):
            ask = partial(transitions.ask_again, call=call, tool_digest=tool_digest, destination=destination)
            context.journal.write_in_background(ask)


def _publish_health(context: Context, connection: Connection) -> None:
    connections = context.upstreams.connections.values()
    health = [{"name": each.name, "state": each.state, "health": each.health.name} for each in connections]

    def record(tx: Transaction) -> None:
        tx.register_machine(context.rules.machine_id, context.machine, json.dumps(health))
        tx.announce("connection", connection.name)

    if not context.journal.error:
        context.journal.write_in_background(record)
