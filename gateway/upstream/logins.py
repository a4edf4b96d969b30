"""Logins that an operator starts through the gateway, and finishes in a browser."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import anyio

from ..core.message import Message
from ..errors import EcluseError, cause_of
from ..home.vault import Vault
from ..system.tasks import Tasks
from .connection import Connection
from .oauth import Login

LOGIN_SECONDS = 300


@dataclass
class Attempt:
    server: str
    url: str | None = None
    """The page to open, while the login waits for it."""
    error: Message | None = None
    answered: anyio.Event = field(default_factory=anyio.Event)


def can_log_in(connection: Connection) -> bool:
    settings = connection.settings
    return bool(settings.url) and "authorization" not in map(str.lower, settings.headers)


class Logins:
    def __init__(self, vault: Vault, tasks: Tasks) -> None:
        self._vault, self._tasks = vault, tasks
        self._attempts: dict[str, Attempt] = {}

    def attempt(self, connection: Connection) -> Attempt | None:
        """The one that is under way, or that last failed."""
        attempt = self._attempts.get(connection.name)
        return attempt if attempt and attempt.server == connection.settings.url else None

    def is_saved(self, connection: Connection) -> bool:
        return self._account(connection).is_saved()

    async def begin(self, connection: Connection, language: str) -> str:
        """The page on which to log in. Asked twice, it gives the same one: a login holds a port."""
        if not connection.settings.url:
            raise EcluseError(Message("command.no_url", name=connection.name))
        if not can_log_in(connection):
            raise EcluseError(Message("command.own_header", name=connection.name))
        attempt = self.attempt(connection)
        if attempt is None or attempt.error:
            attempt = self._attempts[connection.name] = Attempt(connection.settings.url)
            self._tasks.spawn(self._run, connection, attempt, language)
        await attempt.answered.wait()
        if attempt.url is None:
            raise EcluseError(attempt.error or Message("login.no_token"))
        return attempt.url

    async def _run(self, connection: Connection, attempt: Attempt, language: str) -> None:
        name, account = connection.name, self._account(connection)
        loop = anyio.lowlevel.current_token()

        def note(url: str) -> None:
            attempt.url = url
            attempt.answered.set()

        def show(url: str) -> None:
            anyio.from_thread.run_sync(note, url, token=loop)

        try:
            await anyio.to_thread.run_sync(_log_in, account, show, language, abandon_on_cancel=True)
        except Exception as error:
            attempt.url, attempt.error = None, cause_of(error)
        else:
            if self._attempts.get(name) is attempt:
                del self._attempts[name]
            connection.retry()
        attempt.answered.set()

    async def end(self, connection: Connection) -> None:
        await anyio.to_thread.run_sync(_log_out, self._account(connection))
        connection.redial()

    def _account(self, connection: Connection) -> Login:
        settings = connection.settings
        return Login(connection.name, settings.url or "", settings.oauth, self._vault)


def _log_in(account: Login, show: Callable[[str], None], language: str) -> None:
    from .oauth_steps import log_in

    def show_page(url: str) -> None:
        # The server chooses it, and it becomes a link.
        if not url.lower().startswith(("https://", "http://")):
            raise EcluseError(Message("login.insecure"))
        show(url)

    account.url = account.vault.expand(account.url)
    account.keep(log_in(account, show_page, LOGIN_SECONDS, language))


def _log_out(account: Login) -> None:
    from .oauth_steps import revoke

    if not account.unshare() and (tokens := account.forget()):
        with suppress(EcluseError):  # It is gone from this machine all the same.
            account.url = account.vault.expand(account.url)
            revoke(account, tokens)
