"""Health, metrics, spans and logs."""

import http.client
import json
import subprocess
import sys
from contextlib import closing

import pytest

from ecluse.config.load import load_config
from ecluse.home.redaction import Scrubber
from ecluse.home.vault import Vault
from ecluse.server.wiring import open_project
from support.harness import ECLUSE, NOTE, PATIENCE, until

UNREADABLE = {"raw": '{"id": $ID, "jsonrpc": "2.0"}'}
SECRET = 'sésame "ouvre-toi"'
# The least that an SDK is, behind the standard API. It writes each span to the file in argv[1].
WITH_A_TRACER = """
import json, sys
from opentelemetry import trace
from ecluse.entry import main

path = sys.argv.pop(1)

class Span(trace.NonRecordingSpan):
    def __init__(self, **facts):
        super().__init__(trace.INVALID_SPAN_CONTEXT)
        self.facts = facts | {"events": [], "status": None}
    def add_event(self, name, attributes=None, timestamp=None):
        self.facts["events"].append([name, timestamp])
    def set_status(self, status, description=None):
        self.facts["status"] = status.name
    def end(self, end_time=None):
        with open(path, "a") as file:
            print(json.dumps(self.facts | {"end_time": end_time}, default=str), file=file)
        raise RuntimeError("and then the exporter fails")

class Tracer(trace.NoOpTracer):
    def start_span(self, name, **facts):
        return Span(name=name, **facts)

class Provider(trace.TracerProvider):
    def get_tracer(self, *_, **__):
        return Tracer()

trace.set_tracer_provider(Provider())
main()
"""
LISTING_IMPORTS = [sys.executable, "-X", "importtime", *ECLUSE[1:]]


def get(project, path, **headers):
    with closing(http.client.HTTPConnection(project.runtime.host, project.runtime.port, PATIENCE)) as link:
        link.request("GET", path, headers=headers)
        response = link.getresponse()
        return response.status, response.read().decode()


def test_what_is_off_is_neither_served_nor_imported(project):
    project.stub("editor")
    project.serve(LISTING_IMPORTS)
    assert project.agent().call("editor_build").state == "succeeded"
    assert get(project, "/health") == (200, '{"status":"ok"}')
    assert (get(project, "/health", Host="other.test")[0], get(project, "/metrics")[0]) == (403, 404)
    imported = project.log.read_text()
    assert "uvicorn" in imported
    for module in (
        "opentelemetry",
        "httpx2",
        "psycopg",
        "prometheus",
        "chardet",
        "monitoring.webhook",
    ):
        assert module not in imported


def test_metrics_spans_and_json_logs_tell_of_calls_and_hold_no_secret(project):
    spans = project.folder / "spans"
    project.config["operations"] = {"metrics": True, "tracing": True, "log_format": "json"}
    project.config["project"]["machine"] = f'Léa\'s "PC" \\ {SECRET}'
    project.stub("editor", confirm=True, env={"KEY": SECRET})
    operator = project.serve([sys.executable, "-c", WITH_A_TRACER, str(spans)])
    agent = project.agent()
    agent.call("editor_look", what="private")
    agent.call("private name")
    request = agent.start("editor_build", what="private", do=UNREADABLE)
    held = operator.held()
    assert 'ecluse_open_calls{state="awaiting_approval"} 1.0\n' in get(project, "/metrics")[1]
    operator("calls.approve", id=held["id"])
    assert request.result().state == "unknown"

    metrics = get(project, "/metrics")[1]
    for line in (
        "ecluse_locked 1",
        "ecluse_journal_up 1",
        'ecluse_connection_up{connection="editor"} 1',
        'ecluse_calls_total{agent="ada",connection="editor",effect="read",state="succeeded"} 1',
        'ecluse_calls_total{agent="ada",connection="editor",effect="mutating",state="unknown"} 1',
        'ecluse_call_duration_seconds_bucket{connection="editor",effect="read",le="+Inf"} 1',
        'ecluse_approval_wait_seconds_count{connection="editor"} 1',
    ):
        assert f"{line}.0" in metrics.split("\n")
    assert r"""machine="Léa's \"PC\" \\ """ in metrics
    assert get(project, "/health")[0] == 200

    read, refused, lost = map(json.loads, spans.read_text().splitlines())
    assert (read["name"], read["status"], refused["name"]) == ("tools/call editor_look", None, "tools/call")
    assert (lost["status"], lost["attributes"]["ecluse.call.id"]) == ("ERROR", held["id"])
    (approved, first), (sent, second) = lost["events"]
    assert (approved, sent) == ("approved", "sent") and lost["start_time"] < first < second < lost["end_time"]

    operator("calls.inspect", id=held["id"], note=f"{NOTE} private")
    until(lambda: b"call.inspected" in project.log.read_bytes(), "the log")
    lines = [json.loads(line) for line in project.log.read_text().splitlines()]
    calls = [line for line in lines if line.get("call_id") == held["id"]]
    assert [line["event"] for line in calls] == ["call.held", "call.unknown", "call.inspected"]
    assert calls[0]["machine"].endswith("•••") and "ouvre-toi" not in str(lines)
    assert "private" not in str(lines) + metrics + spans.read_text()


@pytest.mark.anyio
async def test_metrics_need_an_operators_token_beyond_loopback(project):
    project.config["operations"] = {"metrics": True}
    project.save()
    project.state.create()
    vault = Vault(project.state)
    async with open_project(load_config(project.path), project.state, vault, Scrubber(vault)) as app:

        async def status(peer, token=""):
            """No socket is opened: the peer's address is only what the server would have reported."""
            sent, headers = [], [(b"host", b"localhost"), (b"authorization", f"Bearer {token}".encode())]

            async def send(message):
                sent.append(message)

            request = {"type": "http", "scheme": "https", "method": "GET", "path": "/metrics"}
            await app(request | {"headers": headers, "client": (peer, 1)}, None, send)
            return sent[0]["status"]

        assert await status("::1") == await status("192.0.2.1", project.token("operator")) == 200
        assert await status("192.0.2.1") == await status("192.0.2.1", project.token("agent", "ada")) == 401


def test_a_stderr_that_nobody_reads_stops_no_call(project):
    project.stub("editor", confirm=True)
    project.config["operations"] = {"log_format": "json"}
    project.config["project"]["machine"] = "m" * 20_000
    project.config["agents"]["ada"]["wait_seconds"] = 0.01
    project.save()
    project.process = project.spawn([*ECLUSE, "serve"], env=project.env, stderr=subprocess.PIPE)
    project.runtime = until(project.state.runtime, "the gateway")
    agent = project.agent()
    for number in range(10):
        agent.call("editor_build", number=number)
    project.operator().calls("awaiting_approval", 10)
