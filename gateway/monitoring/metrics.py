"""`/metrics`, in Prometheus's text format. Labels come from the config, never from an agent."""

from collections import Counter
from collections.abc import Iterator

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily

from .. import __version__
from ..core.calls import UNSENT, Call
from ..operators.access import Access
from ..project import Project
from ..protocol import web
from ..system.addresses import is_loopback

CONTENT_TYPE = b"text/plain; version=0.0.4; charset=utf-8"
BOUNDS = (0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 30.0, 120.0, 600.0, 3600.0)


def _gauge(name: str, about: str, label: str, values: dict[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class Metrics:
    def __init__(self, project: Project, access: Access) -> None:
        self._project, self._access = project, access
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = prometheus.CollectorRegistry()
        self._registry.register(self)
        self._calls = prometheus.Counter(
            "ecluse_calls_total",
            "This machine's finished calls.",
            ["agent", "connection", "effect", "state"],
            registry=self._registry,
        )
        self._durations = prometheus.Histogram(
            "ecluse_call_duration_seconds",
            "From sending a call to its outcome.",
            ["connection", "effect"],
            buckets=BOUNDS,
            registry=self._registry,
        )
        self._waits = prometheus.Histogram(
            "ecluse_approval_wait_seconds",
            "From a held call's arrival to an operator's answer.",
            ["connection"],
            buckets=BOUNDS,
            registry=self._registry,
        )

    def hear_move(self, call: Call) -> None:
        if not call.finished:
            return
        self._calls.labels(call.agent, call.connection, call.effect, call.state).inc()
        # The clock may have been set back meanwhile.
        if call.started_at is not None and call.finished_at is not None:
            seconds = max(call.finished_at - call.started_at, 0)
            self._durations.labels(call.connection, call.effect).observe(seconds)
        if call.hold and call.decided_at is not None:
            self._waits.labels(call.connection).observe(max(call.decided_at - call.created_at, 0))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The registry calls this at each scrape, for the present state."""
        project = self._project
        states = Counter[str](call.state for call in project.lookups.status().open_calls)
        info = GaugeMetricFamily(
            "ecluse_info",
            "The gateway's version, project and machine.",
            labels=["version", "project", "machine"],
        )
        info.add_metric([__version__, project.config.project.id, project.machine], 1)
        yield info
        journal_up = not project.lookups.status().journal_error
        yield GaugeMetricFamily("ecluse_journal_up", "Whether the journal can be written.", journal_up)
        locked = states["unknown"] > 0
        yield GaugeMetricFamily("ecluse_locked", "Whether an unknown result blocks changes.", locked)
        counts = {state: states[state] for state in (*UNSENT, "running", "unknown")}
        yield _gauge("ecluse_open_calls", "Open calls, on all the project's machines.", "state", counts)
        ready = {name: int(each.state == "ready") for name, each in project.upstreams.connections.items()}
        yield _gauge(
            "ecluse_connection_up", "Whether a connection of this machine is ready.", "connection", ready
        )

    async def _may_read(self, scope: web.Scope, headers: dict[str, str]) -> bool:
        if (peer := scope.get("client")) and is_loopback(peer[0]):
            return True
        credential = web.bearer_hash(headers)
        return bool(credential) and (
            credential == self._access.local_hash or credential in await self._access.named()
        )

    async def __call__(self, scope: web.Scope, send: web.Send, headers: dict[str, str]) -> None:
        if not await self._may_read(scope, headers):
            raise web.HttpError(401, "From another machine, the metrics need an operator's token.")
        body = prometheus.generate_latest(self._registry)
        head = [(b"content-type", CONTENT_TYPE), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": head})
        await send({"type": "http.response.body", "body": body})
