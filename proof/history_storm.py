"""Kills a real gateway, or fills its disk, during looks and restores. Plain copies of the folder judge it."""

import argparse
import http.client
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import tomlkit
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from .actors import NOTE, ask
from .gateways import Gateway
from .stage import PATIENCE, PROJECT, Json, Machine, Stage, StormError
from .unguarded import GUARDS

Files = dict[str, bytes]
AGENT, FILES = "ada", 200
# Above the room that the store leaves free. Only what is written takes memory.
DISK_BYTES = 3 * 1024**3
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


class HistoryStorm:
    def __init__(self, folder: Path, seed: int, without: str | None) -> None:
        self._disk, self._dice = folder, random.Random(seed)
        self._machine = machine = Machine(Stage(folder), "north")
        self._seconds = {"look": 0.05, "restore": 0.2}
        """How long each took when it was last left in peace."""
        self.counts, self.breaches = Counter[str](), list[str]()
        machine.work.mkdir(parents=True)
        config = {
            "project": {"id": PROJECT, "root": "work", "listen": "127.0.0.1:0", "notifications": False},
            # Room for about ten rounds, so that points are dropped all along.
            "limits": {"restore_bytes": 20_000_000},
            "profiles": {"builder": {"connections": ["*"]}},
            "agents": {AGENT: {"profile": "builder"}},
        }
        machine.config.write_text(tomlkit.dumps(config), encoding="utf-8")
        self._gateway = Gateway(machine, self._dice, without, lambda _: False)

    def run(self, rounds: int) -> None:
        self._edit(FILES)
        try:
            self._gateway.start()
            for number in range(rounds):
                self._round(f"message {number}", is_calm=number % 10 == 0)
        finally:
            self._gateway.kill()

    def _round(self, message: str, is_calm: bool) -> None:
        """A command changes files, the creator changes more, and an operator goes back."""
        self._edit(5)
        start, before = self._files(), {"key": message, "tool": "Bash", "command": "tidy"}
        self._hook(event="prompt", text=message)
        with self._trouble("look", 0 if is_calm else 0.3) as harms:
            self._hook(event="before", use=before)
        if harms:
            return  # The hook would have said no, or the command has no way back and says so.
        by_command = self._edit(FILES // 2)
        with self._trouble("look", 0 if is_calm else 0.3, may_fill=False):
            self._hook(event="after", key=message)
        self._hook(event="next")
        by_hand = self._edit(5)
        newest = self._ask("checkpoints.list", limit=1)["checkpoints"]
        if [each["title"] for each in newest] != [message]:
            return self.breaches.append(f"unrecorded: {message} has no checkpoint")
        wanted = {name: start.get(name) for name in by_command - by_hand}
        self._go_back(newest[0]["id"], start, wanted, is_calm)

    def _go_back(self, checkpoint: str, start: Files, wanted: dict[str, bytes | None], is_calm: bool) -> None:
        had = self._files()
        with self._trouble("restore", 0 if is_calm else 1), suppress(OSError, WebSocketException):
            self._ask("checkpoints.restore", id=checkpoint, force=True)
        now, last = self._files(), self._settled()
        has_left = last["restores"] == checkpoint and last["state"] not in ("refused", "cancelled")
        self.counts[f"restores that ended {last['state'] if has_left else 'unsent'}"] += 1
        for name in {*now, *had, *start}:
            self._expect(now.get(name) in (had.get(name), start.get(name)), f"torn: {name}, at {checkpoint}")
        if now != had:
            self.counts["restores cut off half way"] += any(now.get(name) != wanted[name] for name in wanted)
            self._expect(has_left, f"unrecorded: files changed, and no restore of {checkpoint} has left")
        if now != had and has_left and self._dice.random() < 0.7:
            self.counts["restores undone"] += 1
            self._ask("calls.restore", id=last["id"], force=True)
            self._expect(self._files() == had, f"lost: undoing {last['id']} did not bring all back")
        told = self._ask("checkpoints.restore", id=checkpoint, force=True)
        now = self._files()
        left = sorted(name for name in wanted if now.get(name) != wanted[name])
        self._expect(not left, f"unfinished: {checkpoint} leaves {left[:3]} of {len(left)}, and says {told}")

    def _expect(self, holds: bool, breach: str) -> None:
        self.breaches += [] if holds else [breach]

    def _settled(self) -> Json:
        """The newest call, once no unknown result is left to lock the project."""
        for call in self._ask("status")["open_calls"]:
            self._ask("calls.inspect", id=call["id"], note=NOTE)
        return dict(self._ask("calls.list", limit=1)["calls"][0])

    # Trouble

    @contextmanager
    def _trouble(self, work: str, chance: float, may_fill: bool = True) -> Iterator[list[str]]:
        """At any moment of the block. Afterwards there is room again, and a new gateway."""
        dice, began = self._dice, time.monotonic()
        if dice.random() >= chance:
            yield []
            self._seconds[work] = time.monotonic() - began
            return
        kinds: dict[str, Callable[[], None]] = {"kills": self._gateway.kill, "full disks": self._fill}
        kind = dice.choice(["kills", "kills", "full disks"]) if may_fill else "kills"
        timer = threading.Timer(dice.random() * self._seconds[work], kinds[kind])
        timer.start()
        yield [kind]
        timer.join()
        self.counts[f"{kind} around a {work}"] += 1
        self._gateway.kill()
        self._resize(DISK_BYTES)
        self._gateway.start()

    def _fill(self) -> None:
        while not self._resize(shutil.disk_usage(self._disk).used + 4096):
            pass  # It has grown meanwhile.

    def _resize(self, size: int) -> bool:
        command = ["mount", "-o", f"remount,size={size}", str(self._disk)]
        return not subprocess.run(command, capture_output=True).returncode

    # The folder

    def _files(self) -> Files:
        work = self._machine.work
        files = (path for path in work.rglob("*") if path.is_file())
        return {path.relative_to(work).as_posix(): path.read_bytes() for path in files}

    def _edit(self, count: int) -> set[str]:
        dice = self._dice
        names = {f"{number % 7}/{number}.bin" for number in dice.sample(range(FILES), count)}
        for name in sorted(names):
            file = self._machine.work / name
            file.parent.mkdir(exist_ok=True)
            if file.exists() and dice.random() < 0.3:
                file.unlink()
            else:
                file.write_bytes(dice.randbytes(dice.choices([100, 20_000, 1_200_000], [150, 49, 1])[0]))
        return names

    # The gateway

    def _hook(self, **told: object) -> None:
        headers = {"Authorization": f"Bearer {self._machine.token(f'hook-{AGENT}')}"}
        link = http.client.HTTPConnection("127.0.0.1", self._machine.port, PATIENCE)
        with closing(link), suppress(OSError, http.client.HTTPException):
            link.request("POST", "/hook", json.dumps(told), headers)
            link.getresponse().read()

    def _ask(self, method: str, **params: object) -> Json:
        with connect(f"ws://127.0.0.1:{self._machine.port}/operator", proxy=None, max_size=None) as link:
            ask(link, "hello", {"token": self._machine.token("operator")})
            answer = ask(link, method, params)
            return dict(answer.get("result", answer))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m proof.history_storm", description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1, help="fixes the edits, not the timing")
    parser.add_argument("--without", choices=GUARDS, help="take this guard out: the storm should object")
    parser.add_argument("--disk", type=Path, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if not asked.disk:  # It starts again where it may mount a disk that no other program sees.
        if not shutil.which("unshare"):
            parser.error("it needs Linux's unshare, for a disk of its own")
        with tempfile.TemporaryDirectory(prefix="ecluse-storm-") as folder:
            again = [sys.executable, "-m", "proof.history_storm", *sys.argv[1:], "--disk", folder]
            return subprocess.run([*OWN_MOUNTS, *again]).returncode
    os.environ["ECLUSE_KEYRING"] = "off"
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "ecluse", asked.disk], check=True)
    storm = HistoryStorm(asked.disk, asked.seed, asked.without)
    try:
        storm.run(asked.rounds)
    except StormError as error:
        print(error, file=sys.stderr)
        return 2
    for name, count in sorted(storm.counts.items()):
        print(f"{count:8}  {name}")
    print(f"{len(storm.breaches):8}  breaches", *(f"BREACH {each}" for each in storm.breaches[:20]), sep="\n")
    return 1 if storm.breaches else 0


if __name__ == "__main__":
    sys.exit(main())
