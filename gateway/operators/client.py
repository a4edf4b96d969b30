"""The operator client, Écluse's only public Python interface. See docs/reference/python-client.md."""

import itertools
import json
import queue
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from ..core.message import Message
from ..errors import EcluseError, os_cause
from ..home.state import find_config, find_home, locate
from ..protocol import wire
from ..system.addresses import is_loopback
from ..text.words import message_in
from .shapes import (
    Agent,
    Call,
    CallState,
    Checkpoint,
    Classification,
    Connection,
    Event,
    Evidence,
    Job,
    Mode,
    Outcome,
    RestorePreview,
    Status,
    Summary,
    Tool,
    Welcome,
)  # fmt: skip

__all__ = [
    "Agent",
    "Call",
    "CallState",
    "Checkpoint",
    "Classification",
    "Connection",
    "DisconnectedError",
    "EcluseError",
    "Event",
    "Evidence",
    "Job",
    "Mode",
    "NotRunningError",
    "Operator",
    "OperatorError",
    "Outcome",
    "RestorePreview",
    "Status",
    "Summary",
    "Tool",
    "Welcome",
]  # fmt: skip

TIMEOUT_SECONDS = 30.0
WAKE_SECONDS = 0.5  # on Windows, Ctrl-C cannot interrupt a wait that has no end
CLOSE_SECONDS = 1.0  # a frozen gateway must not hold up the exit


class OperatorError(EcluseError):
    """The gateway said no. `reason` is stable; `str()` is an English sentence."""

    def __init__(self, code: int, message: str, data: dict[str, Any]) -> None:
        super().__init__(message_in({**data, "message": message}, "message"))
        self.args = (message,)
        self.code = code
        self.data = data
        self.reason: str | None = data.get("reason")

    def __str__(self) -> str:
        return str(self.args[0])


class DisconnectedError(EcluseError):
    """The gateway cannot be reached, or did not answer. A request under way may have been carried out."""


class NotRunningError(DisconnectedError):
    """No gateway serves the project on this machine."""


def _wait(reply: queue.SimpleQueue[dict[str, Any] | None]) -> dict[str, Any] | None:
    while True:
        with suppress(queue.Empty):
            return reply.get(timeout=WAKE_SECONDS)


class Operator:
    """One connection to a gateway. Threads may share it. It never reconnects or repeats a request."""

    def __init__(
        self,
        url: str,
        token: str,
        *,
        passphrase: str | None = None,
        name: str | None = None,
        after: int | None = None,
        events: bool = True,
        timeout: float = TIMEOUT_SECONDS,
        tls: ssl.SSLContext | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.url = url
        self._timeout = timeout
        self._keeps_events = events
        self._ids = itertools.count(1)
        # In both kinds of queue, None means that the socket has closed.
        self._replies: dict[int, queue.SimpleQueue[dict[str, Any] | None]] = {}
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._closed = False
        self._closing = ExitStack()
        try:
            self._socket = self._closing.enter_context(
                connect(
                    url,
                    ssl=tls,
                    additional_headers=headers,
                    proxy=None if is_loopback(urlsplit(url).hostname or "") else True,
                    compression=None,
                    max_size=None,
                    open_timeout=timeout,
                    close_timeout=CLOSE_SECONDS,
                )
            )
        except (OSError, ValueError, WebSocketException) as error:
            cause = os_cause(error) if isinstance(error, OSError) else str(error)
            raise DisconnectedError(Message("operator.unreachable", url=url, error=cause)) from error
        threading.Thread(target=self._read, name="ecluse-operator", daemon=True).start()
        try:
            self.welcome: Welcome = self._ask(
                "hello", token=token, passphrase=passphrase, name=name, after=after
            )
        except BaseException:
            self.close()
            raise
        # The last event handed over: give it as `after` to the next connection.
        self.seq: int = after if after is not None and self.welcome["resumed"] else self.welcome["seq"]

    @classmethod
    def local(
        cls,
        config: str | Path | None = None,
        home: str | Path | None = None,
        *,
        token: str | None = None,
        passphrase: str | None = None,
        name: str | None = None,
        after: int | None = None,
        events: bool = True,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Self:
        """Connect to the gateway of a project on this machine, found as the commands find it."""
        path = find_config(config)
        state = locate(path, find_home(home))
        if (runtime := state.serving(path)) is None:
            raise NotRunningError(Message("operator.not_running", id=state.project_id))
        return cls(
            runtime.operator_url,
            token or state.token("operator"),
            passphrase=passphrase,
            name=name,
            after=after,
            events=events,
            timeout=timeout,
            headers=runtime.headers,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. To close a request, see `close_call`."""
        self._closing.close()

    def _read(self) -> None:
        try:
            for frame in self._socket:
                message = json.loads(frame)
                if "method" in message:
                    if message["method"] == "event" and self._keeps_events:
                        self._events.put(message["params"])
                elif (reply := self._replies.get(message.get("id"))) is not None:
                    reply.put(message)
                elif message.get("id") is None and "error" in message:
                    # The gateway could not read some request, so it cannot say which.
                    for reply in list(self._replies.values()):
                        reply.put(message)
        except (OSError, WebSocketException, ValueError, TypeError, KeyError, AttributeError):
            self._socket.close()
        finally:
            self._closed = True
            self._events.put(None)
            for reply in list(self._replies.values()):
                reply.put(None)

    def request(self, method: str, /, **params: Any) -> Any:
        """Send any request of the operator protocol, and return its result."""
        return self._request(method, params)

    def _ask(self, method: str, /, **params: Any) -> Any:
        return self._request(method, {key: value for key, value in params.items() if value is not None})

    def _request(self, method: str, params: dict[str, Any], *, patient: bool = False) -> Any:
        """One that is `patient` waits for an editor, for as long as the connection lives."""
        number = next(self._ids)
        text = json.dumps(wire.request(number, method, params))
        reply = self._replies[number] = queue.SimpleQueue()
        try:
            if self._closed:
                raise DisconnectedError(Message("operator.not_sent", method=method))
            self._socket.send(text)
            message = _wait(reply) if patient else reply.get(timeout=self._timeout)
        except queue.Empty:
            raise DisconnectedError(
                Message("operator.silent", method=method, seconds=self._timeout)
            ) from None
        except (OSError, WebSocketException):
            message = None
        finally:
            del self._replies[number]
        if message is None:
            raise DisconnectedError(Message("operator.cut", method=method))
        if error := message.get("error"):
            raise OperatorError(error["code"], error["message"], error.get("data") or {})
        return message["result"]

    def next_event(self, timeout: float | None = None) -> Event | None:
        """The next event, or None after `timeout` seconds without one."""
        if not self._keeps_events:
            raise EcluseError(Message("operator.no_events"))
        try:
            event = self._events.get(timeout=timeout)
        except queue.Empty:
            return None
        if event is None:
            self._events.put(None)
            raise DisconnectedError(Message("operator.closed"))
        self.seq = event["seq"]
        return event

    def events(self) -> Iterator[Event]:
        """Every event in order, until the connection closes with `DisconnectedError`."""
        while True:
            if (event := self.next_event(WAKE_SECONDS)) is not None:
                yield event

    def status(self) -> Status:
        return self.request("status")

    def calls(
        self,
        *,
        agent: str | None = None,
        state: CallState | list[CallState] | None = None,
        include_cleared: bool | None = None,
        search: str | None = None,
        before: str | None = None,
        limit: int | None = None,
        since: float | None = None,
        until: float | None = None,
        effect: Literal["read", "mutating"] | None = None,
        paid: bool | None = None,
        removals: bool | None = None,
    ) -> list[Call]:
        """Calls, newest first."""
        when = {"before": before, "since": since, "until": until, "limit": limit}
        what = {"state": state, "search": search, "effect": effect, "paid": paid, "removals": removals}
        return self._ask("calls.list", agent=agent, include_cleared=include_cleared, **when, **what)["calls"]

    def call(self, call_id: str) -> Call:
        """One call, with its result, preview and late answer."""
        return self.request("calls.get", id=call_id)

    def approve(self, call_id: str, *, version: int | None = None) -> Call:
        """Allow a held call once. With `version`, only if it is still as it was shown."""
        return self._ask("calls.approve", id=call_id, version=version)

    def refuse(self, call_id: str, *, version: int | None = None, note: str | None = None) -> Call:
        """Refuse a held call, which stops its agent. The agent is told the `note`."""
        return self._ask("calls.refuse", id=call_id, version=version, note=note)

    def close_call(self, call_id: str, *, version: int | None = None, note: str | None = None) -> Call:
        """Abandon a call that is not yet sent, without stopping its agent. The agent is told the `note`."""
        return self._ask("calls.close", id=call_id, version=version, note=note)

    def inspect(self, call_id: str, note: str, outcome: Outcome | None = None) -> Call:
        return self._ask("calls.inspect", id=call_id, note=note, outcome=outcome)

    def survey(self, call_id: str) -> Call:
        """Look again at what a call with an unknown result has changed."""
        return self._request("calls.survey", {"id": call_id}, patient=True)

    def add_project(self, call_id: str) -> Call:
        """Make what was open when a call was refused (`wrong_project`) this project's too."""
        return self.request("calls.add_project", id=call_id)

    def summary(self, since: float, until: float | None = None, agent: str | None = None) -> Summary:
        """What a period's mutations changed and cost."""
        return self._ask("activity.summary", since=since, until=until, agent=agent)

    def preview_restore(self, call_id: str, only: list[str] | None = None) -> RestorePreview:
        """What `restore` would do, drop and leave. It changes nothing."""
        return self._request("calls.preview_restore", {"id": call_id, "only": only}, patient=True)

    def restore(
        self, call_id: str, *, only: list[str] | None = None, force: bool = False, discard: bool = False
    ) -> Call:
        """Go back to just before a call. It waits for the restore's end, and returns its own call."""
        params = {"id": call_id, "only": only, "force": force, "discard": discard}
        return self._request("calls.restore", params, patient=True)

    def checkpoints(
        self, agent: str | None = None, before: str | None = None, limit: int = 50
    ) -> list[Checkpoint]:
        return self._ask("checkpoints.list", agent=agent, before=before, limit=limit)["checkpoints"]

    def preview_checkpoint(
        self, checkpoint_id: str, paths: list[str] | None = None, scenes: list[str] | None = None
    ) -> RestorePreview:
        params = {"id": checkpoint_id, "paths": paths, "scenes": scenes}
        return self._request("checkpoints.preview", params, patient=True)

    def restore_checkpoint(
        self,
        checkpoint_id: str,
        paths: list[str] | None = None,
        scenes: list[str] | None = None,
        *,
        force: bool = False,
        discard: bool = False,
    ) -> Call:
        params = {"id": checkpoint_id, "paths": paths, "scenes": scenes, "force": force, "discard": discard}
        return self._request("checkpoints.restore", params, patient=True)

    def jobs(
        self,
        connection: str | None = None,
        state: str | None = None,
        before: str | None = None,
        limit: int = 50,
    ) -> list[Job]:
        return self._ask("jobs.list", connection=connection, state=state, before=before, limit=limit)["jobs"]

    def save_job(self, job_id: str, folder: str | None = None) -> list[str]:
        """Copy its files into the project, and return their paths."""
        return self._request("jobs.save", {"id": job_id, "folder": folder}, patient=True)["paths"]

    def clear(self, agent: str | None = None) -> None:
        self._ask("calls.clear", agent=agent)

    def stop(self, agent: str | None = None) -> None:
        self._ask("agents.stop", agent=agent)

    def resume(self, agent: str | None = None) -> None:
        self._ask("agents.resume", agent=agent)

    def set_mode(self, agent: str, mode: Mode) -> None:
        self.request("agents.set_mode", agent=agent, mode=mode)

    def connection(self, name: str) -> Connection:
        """One connection, with its log and tools."""
        return self.request("connections.get", connection=name)

    def check_connections(self, wait: bool = False) -> None:
        """Have the gateway find out which editors are open."""
        self.request("connections.check", wait=wait)

    def set_confirm(self, connection: str, confirm: bool) -> Connection:
        return self.set_switches(connection, confirm=confirm)

    def set_switches(
        self,
        connection: str,
        *,
        confirm: bool | None = None,
        confirm_risky: bool | None = None,
        evidence: bool | None = None,
        restore_points: bool | None = None,
    ) -> Connection:
        """Change the settings that are given, and save them to the config."""
        switches = {"confirm_risky": confirm_risky, "evidence": evidence, "restore_points": restore_points}
        return self._ask("connections.update", connection=connection, confirm=confirm, **switches)

    def classify(self, connection: str, tool: str, arguments: dict[str, Any] | None = None) -> Classification:
        return self._ask("tools.classify", connection=connection, tool=tool, arguments=arguments)

    def accept(self, connection: str, tool: str | None = None, digest: str | None = None) -> None:
        self._ask("tools.accept", connection=connection, tool=tool, digest=digest)

    def reload(self) -> list[str]:
        """Read the config again. Returns the changed keys that only a restart applies."""
        return self.request("config.reload")["restart_needed"]

    def export(self) -> dict[str, Any]:
        return self.request("diagnostic.export")
