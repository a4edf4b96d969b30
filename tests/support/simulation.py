"""What surrounds the gate in the state machine: a clock, a disk and servers that move only when told.

No thread runs and no real time counts, so a seed gives the same history on any machine, however busy.
"""

import asyncio
import json
import queue
from contextlib import suppress
from types import SimpleNamespace

import anyio

from ecluse.core.connector import Connector, RuleFile
from ecluse.core.message import verbatim
from ecluse.journal import sqlite, writer
from ecluse.journal.engine import JournalError
from ecluse.protocol import wire
from ecluse.system import clock
from ecluse.upstream.dialing import Dialer
from ecluse.upstream.link import Declined, Link, Lost, NotSent, Reply

from .harness import tool

# `get_thing` only sounds like a read. `which` names the open project, and `count` is for surveys.
TOOLS = [*map(tool, ("build", "sketch", "get_thing", "which")), tool("look", True), tool("count", True)]
LONGEST_RUN = 10_000


class Clock:
    def __init__(self, patch):
        self.now = 1000.0
        time = SimpleNamespace(
            CLOCK_BOOTTIME=0,
            CLOCK_MONOTONIC=0,
            clock_gettime=lambda _: self.now,
            monotonic=lambda: self.now,
            time=lambda: 1_800_000_000 + self.now,
        )
        for module in (clock, sqlite, writer):
            patch.setattr(module, "time", time)


class Loop(asyncio.SelectorEventLoop):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def time(self):
        return self._clock.now

    def next_timer(self):
        return min((timer.when() for timer in self._scheduled if not timer.cancelled()), default=float("inf"))

    async def run_until_idle(self):
        for _ in range(LONGEST_RUN):
            self._clock.now += 1e-7  # Or a timer that is due but for rounding would spin.
            await asyncio.sleep(0)
            if not self._ready and self.next_timer() > self.time():
                return
        raise AssertionError(f"the gate never comes to rest: {list(self._ready)}")


# Each write to a call, with what the rules could see at that very point. A rollback takes it back too.
_WITNESS = """
CREATE TEMP TRIGGER on_{event} AFTER {event} ON calls WHEN new.effect <> 'read' BEGIN
    INSERT INTO witnessed VALUES (json_object(
        'id', new.id, 'agent', new.agent, 'tool', new.upstream_tool, 'arguments', new.arguments,
        'state', new.state, 'reason', new.reason, 'version', new.version, 'finished_at', new.finished_at,
        'decision', new.decision, 'decided_by', new.decided_by, 'inspection', new.inspection,
        'agents', (SELECT json_group_object(name, json_array(stopped, mode)) FROM agents)));
END
"""


class Disk(sqlite.SqliteEngine):
    """The real engine. Its commits go as `fate()` says, and `on_commit` is told of those that were made."""

    def watch(self, fate, on_commit):
        self._fate, self._on_commit = fate, on_commit
        self.run("PRAGMA temp_store = MEMORY")
        self.run("CREATE TEMP TABLE witnessed (write TEXT)")
        for event in ("INSERT", "UPDATE"):
            self.run(_WITNESS.format(event=event))

    def begin(self, durable):
        self._synced = durable  # Noted, not done: the judge needs no real sync.
        return super().begin(False)

    def commit(self):
        fate = self._fate()
        if fate in ("made", "made, in doubt"):
            writes = [SimpleNamespace(**json.loads(row[0])) for row in self.run("SELECT * FROM witnessed")]
            self.run("DELETE FROM witnessed")
            super().commit()
            self._on_commit(writes, self._synced)
        if fate != "made":
            raise JournalError("The disk failed.", in_doubt="in doubt" in fate)


class _RoundOver(Exception):
    pass


class _Jobs(queue.SimpleQueue):
    may_take = False

    def get(self, timeout):
        if not self.may_take:
            raise _RoundOver
        self.may_take = False
        return self.get_nowait()


class SteppedJournal(writer.Journal):
    """The real writer, one round at a time. A commit and the news of it are two steps."""

    def __init__(self, path, files, fate, on_commit):
        super().__init__(lambda: Disk(path), files)
        self._thread.join()
        self._engine.watch(fate, on_commit)
        self._jobs, self.news, loop = _Jobs(), [], self._loop
        self._loop = SimpleNamespace(
            create_future=loop.create_future,
            call_later=loop.call_later,
            call_soon_threadsafe=self.news.append,
        )

    def _serve(self):
        pass

    @property
    def busy(self):
        return bool(self.news) or not self._jobs.empty()

    def commit_round(self):
        if self.error or not self._jobs.empty():
            self._jobs.may_take = True
            with suppress(_RoundOver):
                super()._serve()

    def tell_news(self):
        while self.news:
            asyncio.get_running_loop().call_soon(self.news.pop(0))

    def close(self):
        self._engine.close()
        for reader, _ in self._readers.values():
            reader.close()


def editor(overlap, tells_project):
    survey = {"names": ["*"], "tool": "count", "items": "things", "key": "name"}
    probes = [{"tool": "which", "text_field": "project"}] if tells_project else []
    return Connector([(RuleFile(overlap=overlap, surveys=[survey], project=probes), verbatim("editor"))])


class Servers:
    """Every server at once. Any step of theirs may be slow: it then waits in `delayed` to be let go."""

    def __init__(self, random, judge):
        self.random, self.judge = random, judge
        self.slowness = self.trouble = 0.0
        self.delayed = []

    def install(self, patch):
        async def dial(dialer, context):
            dialer._prepare()
            return FakeLink(context, self, dialer)

        async def in_a_thread(work, *args, **options):
            await self.delay("thread", 0.3)
            await asyncio.sleep(0)
            return work(*args)

        patch.setattr(Dialer, "dial", dial)
        patch.setattr(anyio.to_thread, "run_sync", in_a_thread)

    async def delay(self, what, times=1):
        if self.random.random() < self.slowness * times:
            entry = what, asyncio.Event()
            self.delayed.append(entry)
            try:
                await entry[1].wait()
            finally:
                self.delayed.remove(entry)

    def goes_wrong(self, times=1):
        return self.random.random() < self.trouble * times


class FakeLink(Link):
    def __init__(self, context, servers, dialer):
        super().__init__(context)
        self._servers, self._judge = servers, servers.judge
        self.destination = dialer.destination
        self.place = dialer._settings.url, dialer._config.project.root
        self.checks_calls = servers.random.random() < 0.4

    async def open(self):
        await self._servers.delay("link")
        if self._servers.goes_wrong():
            raise NotSent("The server is down.")

    async def aclose(self):
        self.failure = self.failure or NotSent("The link is closed.").message

    async def post(self, message):
        pass

    async def check(self, tool, arguments):
        await self._look_ahead("check")

    async def preview(self, tool, arguments):
        await self._look_ahead("preview")
        return "+ a pier"

    async def _look_ahead(self, what):
        if self.checks_calls:
            await self._servers.delay(what)
            if self._servers.goes_wrong(0.5):
                raise Declined("stale_version", "The file has changed.")
            if self._servers.goes_wrong(0.5):
                raise PlantedFault

    async def _exchange(self, message, listener, headers):
        method, params = message["method"], message["params"]
        if method == "server/discover":
            result = {"supportedVersions": [wire.MODERN], "capabilities": {"tools": {}}}
        elif method == "tools/list":
            result = {"tools": TOOLS}
        elif listener.owner:
            result = await self._call(listener._pending.call.id, params, listener)
        elif params["name"] == "count":
            await self._servers.delay("survey", 0.5)
            result = {"structuredContent": {"things": [{"name": each.tick} for each in self._judge.ledger]}}
        else:
            self._judge.probed(params["name"])
            await self._servers.delay("probe")
            name = "another" if self._servers.goes_wrong(0.5) else "harbour"
            result = {"structuredContent": {"project": name}}
        return Reply({"result": result}, json.dumps({"result": result}).encode())

    async def _call(self, call_id, params, listener):
        servers = self._servers
        self._judge.leaving(params)
        await servers.delay("first byte", 0.3)
        listener.check()
        if servers.goes_wrong(0.5):
            raise NotSent("The connection was refused.")
        entry = self._judge.received(call_id, params, self.place)
        await servers.delay("answer", 2)
        if servers.goes_wrong(1.5):
            if servers.goes_wrong(4):
                self.fail(Lost("The server died.").message)
            raise Lost("The connection was cut.")
        if servers.goes_wrong():
            entry.asked = True
            return {"resultType": "input_required", "requestState": f"round {entry.tick}"}
        entry.succeeded = not servers.goes_wrong()
        return {"content": [], "isError": not entry.succeeded}


class PlantedFault(Exception):
    """Stands for a mistake in the gateway's own code."""
