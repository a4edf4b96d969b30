"""The gateway beside mcp-proxy, supergateway, the compiled dcc-mcp-server and a bare relay."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from .client import calls_per_second, median_ms
from .proxies import Gateway, Proxy, peers
from .rounds import Samples, heading, interleave, row

CLIENTS = 32
RIVALS = ("mcp-proxy", "supergateway", "dcc-mcp-server")


def latency(tool: str, calls: int) -> Callable[[Proxy], float]:
    def measure(proxy: Proxy) -> float:
        client = proxy.connect()  # Some proxies close a connection that idles while the others run.
        try:
            return median_ms(client, tool, calls)
        finally:
            client.close()

    return measure


def rate(tool: str, seconds: float) -> Callable[[Proxy], float]:
    return lambda proxy: rate_of([proxy], tool, seconds)


def rate_of(proxies: list[Proxy], tool: str, seconds: float) -> float:
    clients = [proxies[number % len(proxies)].connect() for number in range(CLIENTS)]
    try:
        return calls_per_second(clients, tool, seconds)
    finally:
        for client in clients:
            client.close()


def start_up(proxy: Proxy) -> float:
    with proxy:
        return proxy.first_call_seconds


def idle_memory(proxy: Proxy) -> float:
    with proxy:
        return proxy.memory_mib()


def run(scratch: Path, peers_folder: Path, rounds: int, scale: float) -> None:
    proxies = [Gateway(scratch / "gateway"), *peers(peers_folder)]
    names = [proxy.name for proxy in proxies]

    def show(work: str, samples: Samples) -> None:
        row(work, *map(samples.median, names), *(samples.ratio("ecluse", peer) for peer in RIVALS))

    heading("Work", *names, *(f"ecluse / {peer}" for peer in RIVALS))
    with ExitStack() as running:
        for proxy in proxies:
            running.enter_context(proxy)
        for work, measure in (
            ("Read, ms", latency("look", round(500 * scale))),
            ("Change, ms", latency("build", round(500 * scale))),
            ("4 MiB image, ms", latency("picture", max(1, round(10 * scale)))),
            (f"Reads per second, {CLIENTS} clients", rate("look", 1.5 * scale)),
            (f"Changes per second, {CLIENTS} clients", rate("build", 1.5 * scale)),
        ):
            show(work, interleave(proxies, rounds, measure))
    show("Idle memory, MiB", interleave(proxies, min(rounds, 3), idle_memory))
    show("Time to first call, s", interleave(proxies, rounds, start_up))
