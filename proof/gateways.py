"""One machine's gateway in the storm: its config, and its many starts and deaths."""

import json
import multiprocessing
import os
import random
import runpy
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module, reload
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock

from .stage import PATIENCE, PROJECT, TIMEOUT_SECONDS, Json, Machine, StormError
from .unguarded import GUARDS

LEASE_SECONDS = 2
SURVEY = {
    "names": ["build"],
    "tool": "look",
    "arguments": {"newest": True},
    "items": "jobs",
    "key": "job",
    "only_added": True,
}

# Importing is most of a start, so each gateway is forked, where it can be, from a process that did only that.
IMPORTED = ["ecluse.cli.app", "ecluse.server.serve", "ecluse.journal.postgres", "anyio._backends._asyncio"]
PROCESSES: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
PROCESSES.set_forkserver_preload([*IMPORTED, "uvloop", "proof.actors", __name__])


def _ecluse(words: list[str], log: Path, without: str | None) -> None:
    with log.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    reload(import_module("ecluse.system.ids"))  # It draws its random start as it is imported.
    if without:
        GUARDS[without]()
    sys.argv = ["ecluse", *words]
    runpy.run_module("ecluse", run_name="__main__")


def server_arguments(ledger: Path, journal: str) -> list[str]:
    ledger.touch()
    return ["-S", "-P", str(Path(__file__).with_name("server.py")), str(ledger), journal]


def write_config(machine: Machine, agents: list[str], shop: int, journal: str, database: str | None) -> None:
    def server(name: str, **settings: object) -> Json:
        arguments = server_arguments(machine.folder / f"{name}.ledger", journal)
        return {"command": sys.executable, "args": arguments, "timeout_seconds": TIMEOUT_SECONDS, **settings}

    machine.work.mkdir(parents=True)
    (machine.folder / "scene.toml").write_text(tomlkit.dumps({"surveys": [SURVEY]}), encoding="utf-8")
    project = {"id": PROJECT, "machine": machine.name, "root": machine.work.name, "listen": "127.0.0.1:0"}
    config = {
        "project": project | {"notifications": False} | ({"database": database} if database else {}),
        "connections": {
            "editor": server("editor", max_concurrent=3, tools={"sketch": {"locks": False}}),
            "scene": server("scene", max_concurrent=2, evidence=True, rules="scene.toml"),
            "shop": {
                "url": f"http://127.0.0.1:{shop}/mcp",
                "confirm": True,
                "timeout_seconds": TIMEOUT_SECONDS,
            },
            "files": {"kind": "files"},
        },
        "profiles": {"builder": {"connections": ["*"]}},
        "agents": {name: {"profile": "builder", "wait_seconds": 0.15} for name in agents},
        "limits": {
            "drain_seconds": 0.5,
            # A job outlives many gateways, but on a slow machine never this window.
            "repeat_seconds": 86400,
            "lease_seconds": LEASE_SECONDS,
        },
    }
    machine.config.write_text(tomlkit.dumps(config), encoding="utf-8")


class Gateway:
    def __init__(
        self, machine: Machine, dice: random.Random, without: str | None, troubled: Callable[[float], bool]
    ) -> None:
        """`troubled` says whether the database or a link has had trouble since some moment."""
        self._machine, self._dice, self._without, self._troubled = machine, dice, without, troubled
        self._announcement = machine.state / "gateway.json"
        self._log = machine.folder / "gateway.log"
        self._process: BaseProcess | None = None
        # Held while there is no gateway, as by a bridge that is starting one. The real bridges wait for it.
        (machine.state / "logs").mkdir(parents=True)
        self._starting = FileLock(machine.state / "logs" / "start.lock", thread_local=False)
        self._starting.acquire()

    def _run(self, command: str) -> BaseProcess:
        words = [command, *self._machine.options]
        process: BaseProcess = PROCESSES.Process(target=_ecluse, args=(words, self._log, self._without))
        process.start()
        return process

    def _launch(self, is_far_enough: Callable[[], bool]) -> None:
        """A gateway does not start without its database, and is then started again."""
        while True:
            began = time.time()
            self._announcement.write_text("")
            self._process = self._run("serve")
            try:
                return self._until(is_far_enough, "start")
            except StormError:
                if self._process.is_alive() or not self._troubled(began):
                    raise
            self._machine.stage.note("no start", machine=self._machine.name)
            time.sleep(0.2)

    def begin_to_start(self) -> None:
        """Return while it opens the journal: just before, a gateway clears the last one's announcement."""
        self._launch(lambda: not self._announcement.exists() or _size(self._announcement) > 0)
        time.sleep(0.1 * self._dice.random())

    def start(self) -> None:
        self._launch(lambda: _size(self._announcement) > 0)
        self._machine.port = json.loads(self._announcement.read_bytes())["port"]
        self._starting.release()
        self._machine.up.set()

    def live_briefly(self, seconds: float) -> None:
        ledgers = [self._machine.folder / f"{name}.ledger" for name in ("editor", "scene")]
        before = sum(map(_size, ledgers))
        self._until(lambda: sum(map(_size, ledgers)) > before, "send any change")
        time.sleep(self._dice.expovariate(1 / seconds))
        self._until(lambda: True, "stay up")

    def _until(self, happened: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + 4 * PATIENCE
        while self._process and self._process.is_alive() and time.monotonic() < deadline:
            if happened() or self._machine.stage.over.is_set():
                return
            time.sleep(0.005)
        raise StormError(f"The gateway did not {what}: see {self._log}.")

    def kill(self) -> None:
        if not self._starting.is_locked:
            self._starting.acquire(poll_interval=0.005)
        self._machine.up.clear()
        if self._process:
            self._process.kill()
            self._process.join()
            self._process.close()
            self._process = None

    def shut_down(self) -> None:
        command = self._run("shutdown")
        command.join()
        if command.exitcode:
            raise StormError(f"The gateway did not shut down: see {self._log}.")


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
