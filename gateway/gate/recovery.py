"""What happens to calls with nobody asking: after a crash, with time, and when a machine falls silent."""

import math
from functools import partial

import anyio

from ..config.model import Config
from ..core.calls import Outcome, unanswered
from ..core.message import Message
from ..journal.engine import JournalError
from ..journal.transaction import Transaction
from ..journal.writer import Journal
from ..system.clock import elapsed
from ..upstream.registry import Upstreams
from . import mutation, read, transitions
from .memory import Machine, Memory, TrackedCall

TICK_SECONDS = 0.5
# A read that nobody waits for goes on this long, since its repeat usually follows at once.
UNWANTED_READ_SECONDS = 3
HEARTBEATS_PER_LEASE = 10
SLOWEST_HEARTBEAT_SECONDS = 1
# After an outage or a stall of the database every lease looks old, so the others get time to renew theirs.
BEATS_BEFORE_JUDGING = 3


def remember(tx: Transaction, journal: Journal, machine: Machine, config: Config) -> Memory:
    """At start: settle what the last gateway left, and take up the calls that an agent may come back for."""
    tx.register_machine(*machine, "[]")
    transitions.recover(tx, config.rules(machine.id))
    memory = Memory(tx, tx.seq, journal, machine, config)
    waiting = [call for call in memory.open.values() if not call.finished and memory.is_own(call)]
    undelivered = tx.undelivered(machine.id, tx.now - config.limits.repeat_seconds)
    finished = [call for call in undelivered if call.joinable]
    if answered := [call for call in finished if call.answered]:
        memory.last_arrivals = tx.last_arrivals(answered[0])
    for call in (*waiting, *finished):
        memory.take_up(call)
    return memory


# Agents that stay away, and answers that nobody fetches


async def expire_calls(journal: Journal, memory: Memory, upstreams: Upstreams) -> None:
    while True:
        await anyio.sleep(TICK_SECONDS)
        for tracked in memory:
            if tracked.call.state == "queued":
                _show_if_agent_left(journal, memory, tracked)
            if tracked.waiters or tracked.call.state == "awaiting_approval":
                continue
            if memory.has_expired(tracked):
                memory.forget(tracked)
            else:
                _expire(journal, memory, upstreams, tracked)


def _show_if_agent_left(journal: Journal, memory: Memory, tracked: TrackedCall) -> None:
    """A queued call is sent only while its agent waits, so without one it would seem to run for ever."""
    call, has_left = tracked.call, tracked.has_agent_left
    if has_left == call.agent_left or call.restores:
        return
    if not call.mutating:
        memory.save(tracked, call.with_agent_left(has_left))
    elif not journal.error:
        journal.write_in_background(lambda tx: transitions.show_agent_left(tx, call, has_left))


def _expire(journal: Journal, memory: Memory, upstreams: Upstreams, tracked: TrackedCall) -> None:
    call, away = tracked.call, elapsed() - tracked.idle_since
    if call.state == "queued" and away > memory.limits.away_seconds:
        tracked.idle_since = elapsed()
        if call.mutating:
            upstreams.host.tasks.spawn(partial(mutation.record, journal, memory, tracked, transitions.expire))
        else:
            memory.save(tracked, transitions.unsent(call, Outcome("cancel", "agent_away"), memory.now()))
    elif away > UNWANTED_READ_SECONDS and _is_unwanted_read(memory, upstreams, tracked):
        read.finish(memory, tracked, unanswered(call, "abandoned", Message("gate.read_abandoned")))


def _is_unwanted_read(memory: Memory, upstreams: Upstreams, tracked: TrackedCall) -> bool:
    """A read whose agent took a ticket carries on, unless a call that is waited for needs its turn."""
    reading = tracked.call
    if reading.mutating or reading.state != "running":
        return False
    if tracked.abandoned:
        return True
    connection = upstreams.with_id(reading.connection_id)
    if reading.paused or not connection or connection.turns.available_tokens > 0:
        return False
    waiting = (each.call for each in memory if each.attended)
    return any(call.state == "queued" and call.connection_id == reading.connection_id for call in waiting)


# With a shared journal: show other machines that this one lives, and settle the calls of the dead


async def hold_lease(journal: Journal, memory: Memory) -> None:
    # Opening the journal gave the others their time, so the first beat judges, ahead of any mutation.
    beats, steady_until = BEATS_BEFORE_JUDGING, math.inf
    introduced: set[str] = set()
    while True:
        began, lease = elapsed(), memory.limits.lease_seconds
        # A mutation that has not been sent can wait for its gateway's return, and be closed from anywhere.
        busy = {
            call.machine_id for call in memory.open.values() if call.state == "running" or not call.mutating
        }
        suspects = busy - {memory.machine.id} if beats >= BEATS_BEFORE_JUDGING else set()
        newcomers = memory.rules.grants.keys() - introduced
        beat = partial(
            _beat, memory=memory, newcomers=newcomers, suspects=suspects, steady_until=steady_until
        )
        try:
            now = await journal.write(beat)
            introduced |= newcomers
            beats = beats + 1 if now <= steady_until else 1
            steady_until = now + lease / 2
        except JournalError:
            beats = 0
        pause = min(lease / HEARTBEATS_PER_LEASE, SLOWEST_HEARTBEAT_SECONDS)
        await anyio.sleep(max(0, began + pause - elapsed()))


def _beat(
    tx: Transaction, memory: Memory, newcomers: set[str], suspects: set[str], steady_until: float
) -> float:
    tx.renew_lease(memory.machine.id)
    if newcomers:  # Stopping all agents from another machine reaches only those that the journal knows.
        for agent in sorted(newcomers - tx.agent_states().keys()):
            tx.set_agent(agent, stopped=False)
    if suspects and tx.now <= steady_until:
        for machine_id, name, seen_at, _ in tx.machines():
            if machine_id in suspects and tx.now - seen_at > memory.limits.lease_seconds:
                transitions.lose_running(
                    tx, memory.rules, machine_id, Message("gate.machine_silent", machine=name)
                )
    return tx.now
