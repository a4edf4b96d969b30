"""Logging in, renewing and revoking, on the SDK's OAuth support. Slow to import, and every step blocks."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client import oauth as sdk
from mcp.client.oauth import _browser

from ..core.message import Message
from ..errors import EcluseError
from ..system.addresses import is_loopback
from ..text.catalog import render
from .oauth_account import Account, RenewalRefusedError, Tokens

Result = TypeVar("Result")

CLIENT_NAME = "Ecluse"


def log_in(login: Account, show: Callable[[str], None], patience: float, language: str = "en") -> Tokens:
    """Have the user authorise in a browser. `show` is given the address to open."""

    async def open_url(url: str) -> None:
        show(url)

    async def steps() -> Tokens:
        settings = _settings(login, None)
        if login.settings.client_id:
            discovery = await _user(login, settings).discover()
            settings = _settings(login, discovery.authorization_server.issuer)
        user = _user(login, settings)
        _word_last_page(language)
        await sdk.authorize_in_browser(user, open_url=open_url, timeout=patience)
        if (tokens := await user.get_tokens()) is None:
            raise EcluseError(Message("login.no_token"))
        return _as_json(tokens)

    return _run(login, steps)


def _word_last_page(language: str) -> None:
    """The SDK has no setting for what the browser shows once it is sent back here."""
    head = "HTTP/1.0 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n"
    _browser._OK = (head + render(Message("login.last_page"), language)).encode()


def renew(login: Account, tokens: Tokens) -> Tokens:
    async def steps() -> Tokens:
        held = sdk.Tokens.model_validate_json(json.dumps(tokens))
        try:
            return _as_json(await sdk.OAuthSteps().refresh(_context(login, held), held))
        except sdk.AuthorizationRequiredError:
            raise RenewalRefusedError from None

    return _run(login, steps)


def revoke(login: Account, tokens: Tokens) -> bool:
    """False if the server has no way to revoke."""

    async def steps() -> bool:
        held = sdk.Tokens.model_validate_json(json.dumps(tokens))
        return await sdk.OAuthSteps().revoke(_context(login, held), held)

    return _run(login, steps)


def _as_json(tokens: sdk.Tokens) -> Tokens:
    # `extra` may hold a long identity token, of no use here.
    return tokens.model_dump(mode="json", exclude={"extra"})


def _settings(login: Account, issuer: str | None) -> sdk.ServerSettings:
    given, expand = login.settings, login.vault.expand
    client = None
    if given.client_id and issuer:
        secret = expand(given.client_secret or "") or None
        login.vault.revealed.update(filter(None, [secret]))
        client = sdk.RegisteredClient(issuer=issuer, client_id=expand(given.client_id), client_secret=secret)
    # An application registered by hand needs an address that its owner can write down beforehand.
    path = "/callback" if given.client_id else "/{issuer_hash}/callback"
    if given.callback_path is not None:
        path = given.callback_path
    host = "[::1]" if given.callback_host == "::1" else given.callback_host
    return sdk.ServerSettings(
        client=client,
        scopes=[scope for listed in given.scopes for scope in expand(listed).split()] or None,
        redirect_uri=f"http://{host}:{given.callback_port}{path}",
        allow_fixed_redirect_uri="{" not in path,
    )


def _http(login: Account) -> Callable[[], httpx2.AsyncClient]:
    """Loopback never goes through a system proxy."""
    return partial(httpx2.AsyncClient, trust_env=not is_loopback(urlsplit(login.url).hostname or ""))


def _user(login: Account, settings: sdk.ServerSettings) -> sdk.UserAuth:
    app = sdk.OAuthApp(
        CLIENT_NAME,
        store=sdk.InMemoryOAuthStore(),
        server_settings={login.url: settings},
        http_client_factory=_http(login),
    )
    return app.auth(login.url, user_id="user")


def _context(login: Account, tokens: sdk.Tokens) -> sdk.StepContext:
    settings = _settings(login, tokens.authorization_server.issuer)
    return sdk.StepContext(server_url=login.url, settings=settings, http_client_factory=_http(login))


def _run(login: Account, steps: Callable[[], Awaitable[Result]]) -> Result:
    try:
        return anyio.run(steps)
    except sdk.OAuthError as error:
        raise EcluseError(_cause(login, error)) from None
    except (ValueError, ImportError) as error:
        # The SDK's own checks of settings, and httpx2's of the system proxy. Their text may quote a secret.
        raise EcluseError(Message("login.bad_settings", error=type(error).__name__)) from None


def _cause(login: Account, error: sdk.OAuthError) -> Message:
    if isinstance(error, sdk.PreRegistrationRequiredError):
        return Message("login.no_registration")
    causes = {
        "access_denied": Message("login.declined"),
        "expired": Message("login.unfinished"),
        "insecure_server_url": Message("login.insecure"),
        "port_unavailable": Message("login.port_in_use", port=login.settings.callback_port),
        "metadata_not_found": Message("login.not_offered"),
    }
    if error.reason in causes:
        return causes[error.reason]
    # The SDK's own sentences are in English, and for programmers. Its codes can be looked up.
    status = f"HTTP {error.response.status_code}" if error.response else None
    code = error.error_code or status or error.reason
    return Message(
        "login.unavailable" if isinstance(error, sdk.OAuthUnavailableError) else "login.failed", code=code
    )
