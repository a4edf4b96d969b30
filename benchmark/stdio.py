"""The path that most clients take, `ecluse stdio`, beside the same server with no proxy."""

import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from .client import PipeClient, median_ms
from .proxies import STUB, Gateway
from .rounds import heading, interleave, row

DIRECT, BRIDGE = "no proxy", "ecluse stdio"
WORK = (("Read", "look", 500), ("Change", "build", 500), ("4 MiB image", "picture", 10))


class Program:
    """What a client starts. Entering makes one call; `first_call_seconds` is how long that took."""

    def __init__(self, name: str, command: list[str]) -> None:
        self.name, self._command = name, command

    def __enter__(self) -> Self:
        began = time.perf_counter()
        self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.client = PipeClient(self._process).greet()
        self.client.timed_call("look")
        self.first_call_seconds = time.perf_counter() - began
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()


def _latency(tool: str, calls: int, contestant: Program | Gateway) -> float:
    return median_ms(contestant.client, tool, calls)


def _start_up(program: Program) -> float:
    with program:
        return program.first_call_seconds


def run(scratch: Path, rounds: int, scale: float) -> None:
    gateway = Gateway(scratch / "gateway", "ecluse over HTTP")
    programs = [Program(DIRECT, STUB), Program(BRIDGE, gateway.command("stdio", "--agent", "fast"))]
    contestants: list[Program | Gateway] = [*programs, gateway]
    heading("Work", *(each.name for each in contestants), f"Added by {BRIDGE}", "Against HTTP")
    with gateway:
        with ExitStack() as running:
            for program in programs:
                running.enter_context(program)
            for work, tool, calls in WORK:
                times = interleave(contestants, rounds, partial(_latency, tool, max(1, round(calls * scale))))
                row(
                    f"{work}, ms",
                    *(times.median(each.name) for each in contestants),
                    times.excess(BRIDGE, DIRECT),
                    times.ratio(BRIDGE, gateway.name),
                )
        starts = interleave(programs, rounds, _start_up)
    row(
        "Time to first call, s",
        starts.median(DIRECT),
        starts.median(BRIDGE),
        "",
        starts.excess(BRIDGE, DIRECT),
        "",
    )
