"""One seeded history through the real gate, connections and journal writer, in front of the judge.

Agents, operators, servers, the disk and the clock each take steps, and the gate is seldom left to finish
one before the next comes. `History(seed).run()` raises with the whole story, and can be run again.
"""

import asyncio
import tempfile
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

import anyio
import pytest

from ecluse.core.calls import Inspection
from ecluse.errors import Conflict, NotFound
from ecluse.evidence.open_project import OpenProject, learn_open_project
from ecluse.evidence.previews import Diffs
from ecluse.evidence.surveys import Surveyor
from ecluse.gate import Machine, Request, Waiter, open_gate
from ecluse.home.state import StateFolder
from ecluse.home.vault import Vault
from ecluse.journal.engine import JournalError
from ecluse.journal.opening import open_sqlite
from ecluse.journal.payloads import PayloadFiles
from ecluse.journal.records import Records
from ecluse.protocol.wire import RpcError
from ecluse.system.tasks import Tasks
from ecluse.upstream.registry import Upstreams

from .judge import Judge, Wish
from .machine_config import AGENTS, CONNECTIONS, REPEAT_SECONDS, SILENCE_SECONDS, Setup, config_of
from .simulation import Clock, Loop, Servers, SteppedJournal

STEPS = 90
WAIT_SECONDS = 15
# Mostly all goes well, so that histories get far.
MODES = ["agent"] * 12 + ["ask", "plan"]
WEIGHTS = {
    "call": 16, "come_back": 12, "hang_up": 4, "cancel": 3, "decide": 14, "inspect": 9, "restrain": 2,
    "loosen": 5, "reload": 5, "clear": 1, "let_go": 16, "time_passes": 5, "rest": 3, "crash": 2,
    "shut_down": 0.3, "race": 5,
}  # fmt: skip


class History:
    def __init__(self, seed, steps=None):
        """Each history leaves some kinds of step out, which takes the others further. `steps` chooses."""
        self.seed, self.random = seed, Random(seed)
        steps = steps or [step for step in WEIGHTS if self.random.random() < 0.7]
        self.weights = {step: WEIGHTS[step] for step in ("call", "loosen", *steps)}
        self.judge, self.story = Judge(), []
        self.servers = Servers(self.random, self.judge)
        self.cards = {}
        """Each call as the operator first had it on screen."""
        self.steps_left, self.ended = STEPS, False
        self.haste = self.one_of([0.1, 0.4, 0.7])
        self.disk_trouble = self.one_of([0, 0.03, 0.15])
        self.servers.slowness = self.one_of([0.1, 0.25, 0.45])
        self.servers.trouble = self.one_of([0.03, 0.12])
        self.judge.setup = Setup(
            tells_project=self.random.random() < 0.3,
            surveys=self.random.random() < 0.3,
            probe_is_read=self.random.random() < 0.9,
        )

    def run(self):
        with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
            self.folder, self.patch, self.clock = Path(folder), patch, Clock(patch)
            self.state = StateFolder(self.folder, "harbour")
            self.files = PayloadFiles(self.state.subfolder("payloads"), 10**6)
            self.servers.install(patch)
            with closing(open_sqlite(self.state, None)[0]) as engine:
                self.disk = Records(engine, self.files)
                while not self.ended and not self.judge.breaches:
                    with asyncio.Runner(loop_factory=lambda: Loop(self.clock)) as runner:
                        runner.run(self._live())
        told = "\n".join(self.story)
        assert not self.judge.breaches, f"{self.judge.breaches[0]}, in history {self.seed}:\n{told}"
        return self

    def note(self, line):
        self.story.append(f"{self.clock.now - 1000:9.2f}  {line}")

    def one_of(self, choices):
        choices = list(choices)
        return self.random.choice(choices) if choices else None

    # One gateway, from its start to its crash

    async def _live(self):
        self.loop, self.crashed = asyncio.get_running_loop(), False
        self.loop.set_exception_handler(self._on_loop_fault)
        self.journal = SteppedJournal(self.state.journal, self.files, self._fate, self.judge.committed)
        with closing(self.journal):
            async with anyio.create_task_group() as self.group:
                self.group.start_soon(self._serve)
                await self._start()
                await self.take_steps()
                if not self.crashed and not self.judge.breaches:
                    await self._end()
                self.judge.crashed()
                self.group.cancel_scope.cancel()
                # A clean-up is shielded from that, and would wait for ever on a slow step.
                slowness = self._end_slowness()
        self.servers.slowness = slowness

    def _end_slowness(self):
        slowness, self.servers.slowness = self.servers.slowness, 0
        for _, event in self.servers.delayed:
            event.set()
        return slowness

    async def take_steps(self):
        while self.steps_left and not self.crashed and not self.judge.breaches:
            self.steps_left -= 1
            await getattr(self, self.random.choices(list(self.weights), self.weights.values())[0])()
            await self._go_on()
            self.cards |= {
                call.id: call for call in self.lookups.status().open_calls if call.id not in self.cards
            }

    def _on_loop_fault(self, loop, context):
        if not isinstance(context.get("exception"), JournalError):
            self._on_fault(context.get("exception") or context["message"])

    def _on_fault(self, error):
        self.judge.require(False, f"the gateway met a fault: {error!r}")

    def _fate(self):
        if self.random.random() >= self.disk_trouble:
            return "made"
        fate = self.one_of(["failed", "made, in doubt", "made, in doubt", "lost, in doubt"])
        self.note(f"a commit: {fate}")
        return fate

    async def _serve(self):
        tasks = Tasks(self.group, self._on_fault)
        self.upstreams = Upstreams(self.state, Vault(self.state), str, tasks)
        config = config_of(self.judge.setup, self.folder)
        with suppress(JournalError):
            gate = await open_gate(self.journal, self.upstreams, Machine("pc", "pc"), *config)
            surveyor = Surveyor(gate.lookups, self.journal, self.upstreams)
            on_event = [surveyor.hear, lambda event: self.hear(event)]
            gate.start([OpenProject(), Diffs(gate.lookups), surveyor], on_event, [])
            self.upstreams.on_ready.append(partial(tasks.spawn, learn_open_project))
            tasks.keep_running(surveyor.resume)
            self.gate, self.lookups, self.judge.gate = gate, gate.lookups, gate.lookups

    def hear(self, event):
        pass

    async def _start(self):
        await self.loop.run_until_idle()
        self.journal.commit_round()
        if self.random.random() > 0.1:
            self.journal.tell_news()
            await self.loop.run_until_idle()
        if not self.judge.gate:
            await self.crash()

    async def _go_on(self):
        """The gate gets as far as it can, or only a little way."""
        if self.crashed:
            return
        if self.random.random() > self.haste:
            await self.catch_up()
            return
        for _ in range(self.random.randrange(8)):
            self.one_of([self.journal.commit_round, self.journal.tell_news, tuple, tuple])()
            await asyncio.sleep(0)

    async def catch_up(self):
        await self.loop.run_until_idle()
        for _ in range(200):
            if not self.journal.busy:
                return
            self.journal.commit_round()
            self.journal.tell_news()
            await self.loop.run_until_idle()
        self.judge.require(False, "the journal never comes to rest")

    async def advance(self, seconds, journal_hangs=False):
        """From timer to timer, then in one jump, as on a laptop that slept."""
        await self.loop.run_until_idle()
        ends = self.clock.now + seconds
        for step in range(30, -1, -1):
            self.clock.now = max(self.clock.now, min(self.loop.next_timer(), ends)) if step else ends
            await (self.loop.run_until_idle() if journal_hangs else self.catch_up())
            if self.clock.now >= ends:
                return

    async def _end(self):
        """When nothing is slow or broken any more, nothing stays stuck."""
        self.note("all is mended")
        self.disk_trouble = self.servers.trouble = 0
        self._end_slowness()
        await self.rest()
        await self.advance(2 * REPEAT_SECONDS)
        await self.advance(2 * REPEAT_SECONDS)
        await self.rest()
        stuck = [
            (call.id, call.state) for call in self.disk.unfinished() if call.state != "awaiting_approval"
        ]
        self.judge.require(not stuck, f"calls are stuck: {stuck}")
        held = [name for name, each in self.upstreams.connections.items() if each.turns.borrowed_tokens]
        self.judge.require(not held, f"turns are held for nothing: {held}")
        self.ended = True

    def spawn(self, line, action, *args):
        """Operators and agents get errors, and go on."""

        async def attempt():
            with suppress(Conflict, NotFound, JournalError, RpcError):
                await action(*args)

        self.note(line)
        self.group.start_soon(attempt)

    # Agents

    async def call(self, agent=None, connection=None, tool=None, mode=None):
        wish = Wish(
            len(self.judge.wishes),
            agent or self.one_of(AGENTS),
            connection or self.one_of(CONNECTIONS),
            tool or self.one_of(["build", "build", "build", "get_thing", "sketch", "look"]),
            mode or self.one_of(MODES),
            self.clock.now,
        )
        wish.places.add(self.judge.setup.place(wish.connection))
        self.judge.wishes.append(wish)
        self._request(wish, f"{wish.agent} calls {wish.tool} on {wish.connection} in {wish.mode} mode")
        return wish

    async def come_back(self):
        """With a ticket or a reply, or to repeat a request whose answer never came."""
        unanswered = (each for each in self.judge.wishes if not each.answered and each.waiter.gone)
        if wish := self.one_of(each for each in unanswered if self.clock.now - each.since < REPEAT_SECONDS):
            if wish.question or self.random.random() < 0.5:
                wish.ticket = None
            self._request(wish, "its agent waits again" if wish.ticket else "its agent calls again")

    def _request(self, wish, line):
        wish.waiter = Waiter({})
        self.spawn(f"wish {wish.number}: {line}", self._reach, wish, wish.waiter)

    async def _reach(self, wish, waiter):
        try:
            if wish.ticket:
                known = {call.id: call for call in self.lookups.awaited_calls(wish.agent)}
                call = known.get(wish.ticket) or self.disk.call(wish.ticket)
                if tracked := call and self.gate.wait(call, waiter):
                    await self._attend(wish, waiter, tracked)
                return
            params = {"arguments": wish.arguments} | (
                {"requestState": wish.question} if wish.question else {}
            )
            wish.question, name = None, f"{self.judge.setup.names[wish.connection]}_{wish.tool}"
            request = Request(wish.agent, wish.mode, name, wish.arguments, params)
            await self.gate.submit(request, waiter, partial(self._attend, wish, waiter))
        finally:
            waiter.leave()

    async def _attend(self, wish, waiter, tracked):
        delivered = None
        try:
            with anyio.move_on_after(WAIT_SECONDS):
                while not (waiter.gone or tracked.ready or tracked.question):
                    await waiter.wakeup.wait()
            call, question = tracked.call, tracked.question
            await self.servers.delay("answer to an agent", 0.5)
            if waiter.gone:
                return
            self.note(f"wish {wish.number}: told {call.state} ({call.reason})")
            if call.finished:
                self.judge.seen["replayed"] += waiter.replayed
                self.judge.told(wish, call)
                wish.answered, wish.told, delivered = True, call, call
            else:
                wish.ticket, wish.question = call.id, question and question.result["requestState"]
        finally:
            self.gate.leave(tracked, waiter, delivered)
            waiter.leave()

    async def hang_up(self):
        if wish := self.one_of(each for each in self.judge.wishes if not each.waiter.gone):
            self.note(f"wish {wish.number}: its agent hangs up")
            wish.waiter.leave()
        return wish

    async def cancel(self):
        if wish := await self.hang_up():
            wish.waiter.cancelled = True
            if tracked := wish.waiter.pending:
                self.spawn(f"wish {wish.number}: and cancels", self.gate.cancel, tracked.call.id)

    # Operators

    async def decide(self):
        on_screen = list(self.lookups.status().open_calls)
        held = [call for call in on_screen if call.state == "awaiting_approval"]
        stale = [self.cards.get(call.id, call) for call in held]
        if card := self.one_of(self.one_of([held, held, stale, on_screen])):
            decide = self.one_of([self.gate.approve] * 9 + [self.gate.refuse] + [self.gate.close] * 2)
            by = f"eve, on card {card.version}"
            self.spawn(f"{by}: {decide.__name__} {card.arguments}", decide, card.id, by, card.version)

    async def inspect(self):
        recent = [self.disk.call(id) for id in list(self.cards)[-2:]]
        if not (call := self.one_of(self.lookups.status().blocking or recent)):
            return
        by, finding = self.one_of(["eve", *AGENTS]), self.one_of(["applied", "not_applied"])
        self.judge.inspections_asked.add((call.id, by))
        line = f"{by} finds {call.arguments} {finding}"
        if by == "eve":
            self.spawn(line, self.gate.inspect, call.id, by, finding, "I saw the pier.")
            return
        if self.random.random() < 0.7:
            await self.call(by, self.one_of(CONNECTIONS), "look")
            await self.catch_up()
        wish, mode = self.judge.wish_of(call), self.one_of(["agent", "agent", "agent", "ask"])
        wish.answered |= wish.agent == by  # It now knows what became of its call.
        inspection = Inspection(by, "agent", finding, note=f"I am in {mode} mode.")
        self.spawn(line, self.gate.inspect_as_agent, call, inspection, mode)

    async def restrain(self):
        agent = self.one_of(AGENTS)
        if self.random.random() < 0.6:
            self.spawn(f"eve stops {agent}", self.gate.stop, [agent])
        else:
            self.spawn(f"eve puts {agent} in plan mode", self.gate.set_mode, agent, "plan")

    async def loosen(self):
        for agent in AGENTS:
            if self.lookups.agent_state(agent).stopped:
                self.spawn(f"eve resumes {agent}", self.gate.resume, [agent])
            elif self.lookups.agent_state(agent).mode == "plan":
                self.spawn(f"eve puts {agent} in agent mode", self.gate.set_mode, agent, "agent")

    async def clear(self):
        self.spawn("eve clears the panel", self.gate.clear, None)

    async def reload(self):
        self.spawn("eve reloads", self.reconfigure, self._some_change)

    def _some_change(self):
        setup, each = self.judge.setup, self.one_of(CONNECTIONS)
        changes = [
            {"names": setup.names | {each: f"{each}{self.steps_left}"}},
            {"servers": setup.servers | {each: setup.servers[each] + 1}},
            {"folder": f"copy {self.steps_left}"},
            {"confirm": setup.confirm ^ {each}},
            {"probes": not setup.probes},
            self.one_of([{"removed": {"shop"}}, {"read_only": {"bob"}}]),
        ]
        if setup.removed or setup.read_only:
            return {"removed": set(), "read_only": set()}
        return self.one_of(changes)

    async def reconfigure(self, choose_change):
        change = choose_change()
        self.note(f"the config changes: {', '.join(change)}")
        self.judge.configured(replace(self.judge.setup, **change))
        await self.gate.reconfigure(*config_of(self.judge.setup, self.folder))

    # The world

    async def race(self):
        """A rule changes and a call moves on, in either order, with no commit between."""
        steps = [
            self.one_of([self.call, self.call, self.come_back]),
            self.one_of([self.restrain, self.reload]),
        ]
        for step in self.random.sample(steps, 2):
            await step()
            await self.loop.run_until_idle()

    async def let_go(self):
        if delayed := self.one_of(self.servers.delayed):
            self.note(f"a slow {delayed[0]} ends")
            self.judge.seen[f"slow {delayed[0]}"] += 1
            delayed[1].set()

    async def time_passes(self):
        seconds = self.one_of([0.2, 0.2, 1, 1, 4, SILENCE_SECONDS + 1, 9, 9, WAIT_SECONDS + 1, 700])
        hangs = self.random.random() < 0.25
        self.note(f"{seconds} s pass{', and the journal hangs' if hangs else ''}")
        await self.advance(seconds, hangs)

    async def rest(self):
        await self.catch_up()
        self.journal.commit_round()
        await self.catch_up()
        if not self.journal.error:
            self.judge.at_rest(self.lookups.status(), self.disk.locked())

    async def crash(self):
        self.note("the gateway dies")
        self.crashed = True
        for wish in self.judge.wishes:
            wish.waiter.leave()

    async def shut_down(self):
        self.spawn("the gateway drains", self.gate.drain)
        await self.advance(0.2)
        await self.crash()
