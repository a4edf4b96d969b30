"""The bearer token of a hosted server that the user has logged in to.

Nothing here sends a call, so nothing here can send one twice: a 401 only makes the next request renew.
"""

import json
import logging
import math
import threading
import time
from contextlib import suppress
from typing import Any, Literal

import anyio

from ..config.model import OAuth
from ..core.message import Message
from ..errors import EcluseError
from ..home.vault import Place, Vault
from ..text.printing import log_line
from .oauth_account import RenewalRefusedError, Tokens

log = logging.getLogger(__name__)

RENEW_AHEAD_SECONDS = 60
# How long calls wait for a renewal while their token is still good. It goes on without them.
EARLY_RENEWAL_WAIT_SECONDS = 3
# After a renewal fails, the calls that queued behind it do not each try again.
RETRY_SECONDS = 5
# Longer than another process can spend renewing.
LOCK_SECONDS = 120


class Login:
    """One connection's login, for one expanded URL. The HTTP link asks it for a token before each request."""

    def __init__(self, connection: str, url: str, settings: OAuth | None, vault: Vault) -> None:
        self.connection = connection
        self.url = url
        self.settings = settings or OAuth()
        self.vault = vault
        self._name = f"login:{connection}"  # no ${VAR} can spell it
        self._seen: tuple[int, ...] = ()
        self._tokens: Tokens | None = None
        self._rejected: str | None = None
        self._failure: Message | None = None
        self._retry_at = 0.0
        self._wait_until = 0.0
        self._queue = anyio.Lock()
        self._working = threading.Lock()

    @property
    def advice(self) -> Message:
        name = f'"{self.connection}"' if " " in self.connection else self.connection
        return Message("login.advice", name=name)

    async def bearer(self) -> str | None:
        """A token that is not about to expire; `None` if the user never logged in.

        Raises `EcluseError`, saying what to run, when the login has expired. Nothing is then sent.
        """
        if self.changed() or self._renewal_due():
            with anyio.CancelScope(deadline=self._deadline()):
                async with self._queue:
                    # A thread finishes even if this call is cancelled: a refresh token may work only once.
                    await anyio.to_thread.run_sync(self._bring_up_to_date, abandon_on_cancel=True)
        if (tokens := self._tokens) is None:
            return None
        if _has_expired(tokens):
            raise EcluseError(Message("login.expired", connection=self.connection, advice=self.advice))
        if self._is_spent(tokens) and tokens["refresh_token"] and self._failure:
            raise EcluseError(
                Message(
                    "login.not_renewed", connection=self.connection, cause=self._failure, advice=self.advice
                )
            )
        return str(tokens["access_token"])

    def rejected(self, token: str | None) -> Message:
        """Note that the server answered 401 to this token, and return what to tell the user."""
        if token is None or (tokens := self._tokens) is None:
            return Message("login.wanted", advice=self.advice)
        if token == tokens["access_token"]:
            self._rejected = token
        if not tokens["refresh_token"]:
            return Message("login.no_longer_accepted", advice=self.advice)
        return Message("login.refused", advice=self.advice)

    def changed(self) -> bool:
        """Whether someone has logged in or out since the last request. It costs one `stat`."""
        return self._stamp() != self._seen

    def state(self) -> Literal["none", "active", "expired"]:
        """What is saved, without asking any server. May block on the keyring."""
        tokens = self._load()
        return "none" if tokens is None else "expired" if _has_expired(tokens) else "active"

    def is_saved(self) -> bool:
        return self.vault.has(self._name)

    def keep(self, tokens: Tokens) -> Place:
        self.unshare()
        with self.vault.holding(self._name, LOCK_SECONDS):
            return self._save(tokens)

    def share_with(self, vault: Vault) -> None:
        vault.share(self._name, self.vault)

    def unshare(self) -> bool:
        """Stop using another project's login, which goes on there. False if this one is not shared."""
        return self.vault.unshare(self._name)

    def forget(self) -> Tokens | None:
        """Delete what is saved under this connection's name, whatever its URL, and return it."""
        with self.vault.holding(self._name, LOCK_SECONDS):
            tokens: Tokens | None = self._saved().get("tokens")
            self.vault.delete(self._name)
            return tokens

    def _stamp(self) -> tuple[int, ...]:
        try:
            found = self.vault.path(self._name).stat()
        except OSError:
            return ()
        return found.st_ino, found.st_mtime_ns, found.st_size

    def _is_spent(self, tokens: Tokens) -> bool:
        return tokens["access_token"] == self._rejected or _seconds_left(tokens) <= 0

    def _renewal_due(self) -> bool:
        if not (tokens := self._tokens) or not tokens["refresh_token"] or time.monotonic() < self._retry_at:
            return False
        lifetime = (tokens["expires_at"] or math.inf) - tokens["issued_at"]
        return self._is_spent(tokens) or _seconds_left(tokens) < min(RENEW_AHEAD_SECONDS, lifetime / 2)

    def _deadline(self) -> float:
        """When to stop waiting and use the present token: never, unless it will outlast the wait."""
        if self.changed() or not (tokens := self._tokens) or self._is_spent(tokens):
            return math.inf
        if _seconds_left(tokens) <= 2 * EARLY_RENEWAL_WAIT_SECONDS:
            return math.inf
        if not (self._queue.locked() or self._working.locked()):
            self._wait_until = anyio.current_time() + EARLY_RENEWAL_WAIT_SECONDS
        return self._wait_until

    def _bring_up_to_date(self) -> None:
        with self._working:
            self._reload()
            if self._renewal_due():
                with self.vault.holding(self._name, LOCK_SECONDS):
                    self._reload()  # another process may have renewed meanwhile
                    if self._tokens and self._renewal_due():
                        self._renew(self._tokens)

    def _reload(self) -> None:
        if (stamp := self._stamp()) != self._seen:
            self._tokens = self._load()
            self._seen, self._rejected, self._failure, self._retry_at = stamp, None, None, 0.0

    def _renew(self, tokens: Tokens) -> None:
        from .oauth_steps import renew

        try:
            tokens = renew(self, tokens)
        except RenewalRefusedError:
            expires_at = tokens["issued_at"] if self._is_spent(tokens) else tokens["expires_at"]
            tokens = tokens | {"refresh_token": None, "expires_at": expires_at}
        except EcluseError as error:
            self._failure, self._retry_at = error.message, time.monotonic() + RETRY_SECONDS
            return
        self._reveal(tokens)
        self._tokens, self._rejected, self._failure = tokens, None, None
        try:
            self._save(tokens)
        except EcluseError as error:
            said = Message("log.login_not_kept", connection=self.connection, cause=error.message)
            log_line(log.warning, said)
        self._seen = self._stamp()

    def _saved(self) -> dict[str, Any]:
        text = self.vault.get(self._name) or ""
        self.vault.revealed.discard(text)  # the tokens in it are listed one by one
        with suppress(ValueError):
            if isinstance(saved := json.loads(text), dict):
                return saved
        return {}

    def _load(self) -> Tokens | None:
        """A login made for another URL is none: an edited config must not send the token elsewhere."""
        saved = self._saved()
        if saved.get("url") != self.url:
            return None
        tokens: Tokens = saved["tokens"]
        self._reveal(tokens)
        return tokens

    def _save(self, tokens: Tokens) -> Place:
        return self.vault.set(self._name, json.dumps({"url": self.url, "tokens": tokens}))

    def _reveal(self, tokens: Tokens) -> None:
        secrets = (
            tokens["access_token"],
            tokens["refresh_token"],
            (tokens["client"] or {}).get("client_secret"),
        )
        self.vault.revealed.update(filter(None, secrets))


def _seconds_left(tokens: Tokens) -> float:
    return float(tokens["expires_at"] or math.inf) - time.time()


def _has_expired(tokens: Tokens) -> bool:
    return _seconds_left(tokens) <= 0 and not tokens["refresh_token"]
