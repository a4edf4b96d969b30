"""Posts held calls and unknown results to a webhook, from a task of its own: no call waits for it."""

import hashlib
import logging
import os
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import anyio

from ..core.calls import Call
from ..core.message import Message, verbatim
from ..errors import EcluseError
from ..journal.engine import JournalError
from ..journal.records import Filters, JournalEvent
from ..journal.writer import RETRY_SECONDS
from ..operators.alerts import needs_a_human
from ..operators.views import language_of
from ..project import Project
from ..protocol.headers import asked_wait
from ..protocol.wire import Json
from ..system.addresses import is_loopback
from ..system.clock import elapsed
from ..system.tasks import Wakeup
from ..text.printing import log_line
from .posts import compose

if TYPE_CHECKING:
    import httpx2

log = logging.getLogger(__name__)

MOST_WAITING = 100
POST_SECONDS = 10
PAUSES = (1, 5)  # before the second and third attempts
# With these, Discord and Slack say that a webhook is deleted or its token wrong. They bar those who insist.
GONE = (401, 403, 404, 410)
# The unknown results that a start finds, or makes, are older than its first event by this at most.
START_SECONDS = 60


class Webhook:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._claimant = os.urandom(8).hex()
        # Two queues, so that a flood of held calls neither delays nor pushes out an unknown result.
        self._unknown: deque[tuple[int, Call]] = deque(maxlen=MOST_WAITING)
        self._held: deque[tuple[int, Call]] = deque(maxlen=MOST_WAITING)
        self._first_seq = project.lookups.seq
        self._dropped = 0
        self._quiet_until = 0.0
        self._gone = False
        self._wakeup = Wakeup()
        project.tasks.keep_running(self._run)

    def hear(self, change: JournalEvent) -> None:
        if change.call and needs_a_human(change):
            self._add(change.seq, change.call)

    def _add(self, seq: int, call: Call) -> None:
        waiting = self._held if call.state == "awaiting_approval" else self._unknown
        self._dropped += len(waiting) == MOST_WAITING
        waiting.append((seq, call._replace(arguments=None)))
        self._wakeup.set()

    def _open(self) -> tuple[str, "httpx2.AsyncClient"]:
        """For a thread: the keyring, the import and the system's certificates all take time."""
        import httpx2

        url = self._project.vault.expand(self._project.config.operations.webhook_url or "").strip()
        try:
            parts = httpx2.URL(url)
            if parts.scheme in ("http", "https") and parts.host:
                local = is_loopback(parts.host)
                return url, httpx2.AsyncClient(trust_env=not local, follow_redirects=False, timeout=None)
        except (httpx2.InvalidURL, ValueError, OSError, ImportError) as error:
            # Its text may quote the URL, which is the webhook's secret.
            raise EcluseError(Message("serve.webhook_unusable", kind=type(error).__name__)) from None
        raise EcluseError(Message("serve.webhook_scheme"))

    async def _add_those_of_the_start(self) -> None:
        """A crash's unknown results were recorded before anything followed events."""
        lookups = self._project.lookups
        with suppress(JournalError):
            recent = await lookups.history(MOST_WAITING // 2, Filters(states=["unknown"]))
            since = lookups.now() - START_SECONDS
            for call in reversed(recent):
                fresh = call.blocks or (not call.inspection and (call.finished_at or 0) > since)
                if fresh and call.unknown_seq <= self._first_seq:
                    self._add(call.unknown_seq, call)

    async def _run(self) -> None:
        project = self._project
        try:
            url, client = await anyio.to_thread.run_sync(self._open, abandon_on_cancel=True)
        except EcluseError as error:
            log_line(log.error, Message("log.webhook_unusable", cause=error.message))
            return
        target, form = hashlib.sha256(url.encode()).hexdigest()[:16], project.config.operations.webhook_format
        await self._add_those_of_the_start()
        async with client:
            while not (self._gone and form != "plain"):
                await self._keep_quiet()
                while not (waiting := self._unknown or self._held):
                    await self._wakeup.wait()
                if project.lookups.draining:
                    return  # It might not live to post what it claims. Another gateway, or the next, will.
                seq, call = waiting.popleft()
                if await self._is_mine(target, seq):
                    body = compose(form, call, project.config.project.id, language_of(project), project.scrub)
                    if failure := await self._post(client, url, body):
                        log_line(log.warning, Message("log.webhook_not_told", id=call.id, cause=failure))
                if self._dropped:
                    log_line(log.warning, Message("log.webhook_slow", count=self._dropped))
                    self._dropped = 0
        log_line(log.error, Message("log.webhook_gone"))

    async def _is_mine(self, target: str, seq: int) -> bool:
        """Each event is posted to a webhook by one gateway, whichever machine its call is from."""
        while True:
            with suppress(JournalError):
                return await self._project.journal.write(
                    lambda tx: tx.claim(target, seq, self._claimant), False
                )
            await anyio.sleep(RETRY_SECONDS)

    async def _keep_quiet(self) -> None:
        await anyio.sleep(max(self._quiet_until - elapsed(), 0))

    async def _post(self, client: "httpx2.AsyncClient", url: str, body: Json) -> Message | None:
        """Why it failed, if it did. Only a post that was turned away is tried again."""
        import httpx2

        for pause in (0, *PAUSES):
            self._quiet_until = max(self._quiet_until, elapsed() + pause)
            await self._keep_quiet()
            try:
                with anyio.fail_after(POST_SECONDS):
                    async with client.stream("POST", url, json=body) as response:  # Its body is never read.
                        status = response.status_code
            except httpx2.ConnectError:
                failure = Message("log.webhook_absent")
                continue
            except Exception as error:
                return verbatim(type(error).__name__)
            self._quiet_until = elapsed() + _asked_wait(response.headers)
            self._gone = status in GONE
            if response.is_success:
                return None
            failure = Message("log.webhook_status", status=status)
            if status not in (429, 503):
                break
        return failure


def _asked_wait(headers: Mapping[str, str]) -> float:
    """The seconds to leave before any other post: after a refusal, or once Discord's allowance is spent."""
    is_spent = headers.get("x-ratelimit-remaining") == "0"
    reset = {"retry-after": headers.get("x-ratelimit-reset-after", "") if is_spent else ""}
    return max(asked_wait(headers), asked_wait(reset))
