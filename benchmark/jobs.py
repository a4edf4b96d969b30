"""What following jobs costs an agent's calls and their service, and how the Models view grows."""

import statistics
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from .history import ask, operator
from .proxies import STUB, Gateway
from .rounds import heading, interleave, row

RULES = """
[[tools]]
names = ["buy"]
paid = true

[[jobs]]
names = ["buy"]
id = ["id"]
tool = "status"
id_argument = "id"
running = ["busy"]
succeeded = ["done"]
failed = []
"""
PAGE = {"limit": 25}


def _call(gateway: Gateway, tool: str, **arguments: object) -> str:
    return str(gateway.client.request("tools/call", {"name": f"shop_{tool}", "arguments": arguments}))


def _milliseconds(gateway: Gateway, tool: str, calls: int) -> float:
    return 1000 * statistics.median(gateway.client.timed_call(tool) for _ in range(calls))


def _first_page(gateway: Gateway) -> float:
    with operator(gateway) as link:
        times = []
        for _ in range(20):
            began = time.perf_counter()
            if '"running"' not in ask(link, "jobs.list", **PAGE):
                raise RuntimeError("No job is listed.")
            times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def run(scratch: Path, rounds: int, scale: float) -> None:
    (rules := scratch / "rules.toml").write_text(RULES, "utf-8")
    shop = {"shop": {"command": STUB[0], "args": STUB[1:], "rules": str(rules)}}
    with ExitStack() as running:

        def with_jobs(count: int) -> Gateway:
            gateway = running.enter_context(Gateway(scratch / f"{count}", f"{count:,}", connections=shop))
            for number in range(count):
                _call(gateway, "buy", id=f"job-{number}")
            return gateway

        idle, began = with_jobs(0), time.monotonic()
        busy = with_jobs(100)
        heading("Work", "No job, ms", "100 jobs under way, ms", "Ratio")
        for name, tool in (("Read", "look"), ("Change", "build")):
            measure = partial(_milliseconds, tool=tool, calls=max(5, round(1000 * scale)))
            times = interleave([idle, busy], rounds, measure)
            row(name, times.median(idle.name), times.median(busy.name), times.ratio(busy.name, idle.name))
        polls = int(_call(busy, "status").partition('"polls": ')[2].partition("}")[0]) - 1
        heading("Requests to the service", "In seconds")
        row(f"{polls}", f"{time.monotonic() - began:.0f}")
        few, many = (with_jobs(round(count * scale) + 1) for count in (499, 4999))
        heading(f"The Models view with {few.name} jobs, ms", f"With {many.name}, ms", "Ratio")
        times = interleave([few, many], rounds, _first_page)
        row(times.median(few.name), times.median(many.name), times.ratio(many.name, few.name))
