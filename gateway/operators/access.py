"""Who may operate: this machine's own token, named operators, and the consoles that they open."""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

import anyio

from ..clock import elapsed
from ..journal.engine import JournalError
from ..project import Project
from ..state import write_private
from ..web import token_hash
from ..wire import Json, RpcError
from . import passphrase

UNAUTHORIZED = -32001
CODE_SECONDS = 60
CONSOLE_SECONDS = 30 * 86400
MOST_CONSOLES = 50


class Identity(NamedTuple):
    """`credential` is the hash of the token that it all goes back to."""

    name: str
    credential: str
    local: bool


def new_token() -> str:
    return f"ecl_{os.urandom(24).hex()}"


def unauthorized(message: str, reason: str = "unauthorized") -> RpcError:
    return RpcError(UNAUTHORIZED, message, {"reason": reason})


class Access:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.local_hash = token_hash(project.state.token("operator"))
        self._codes: dict[str, tuple[Identity, float]] = {}
        self._consoles_file = project.state.folder / "consoles.json"
        self._consoles: dict[str, Json] = {}
        with suppress(OSError, ValueError, TypeError):
            self._consoles = dict(json.loads(self._consoles_file.read_bytes()))
        self._one_guess_at_a_time = anyio.CapacityLimiter(1)

    async def named(self) -> dict[str, str]:
        """Named operators by the hash of their token. Nobody, while the journal cannot be read."""
        try:
            return {
                row[1]: row[0]
                for row in await self._project.journal.read(lambda records: records.operators())
            }
        except JournalError:
            return {}

    async def admit(
        self, token: str | None, code: str | None, secret: str | None, name: str | None
    ) -> Identity:
        """Check a `hello`. Raises `RpcError`."""
        credential = token_hash(token or "")
        issuer, until = self._codes.get(token_hash(code or ""), (None, 0.0))
        if issuer and elapsed() < until:
            credential, name = issuer.credential, name or issuer.name
        elif (console := self._consoles.get(credential)) and time.time() < console["until"]:
            credential, name = console["credential"], name or console["name"]
        if credential == self.local_hash:
            name = (name or "").strip() or "operator"
            # Anyone with this token chooses a name, which must not pass for a named operator's.
            borrowed = not self._project.journal.error and name.casefold() in map(
                str.casefold, (await self.named()).values()
            )
            identity = Identity(f"{name} ({self._project.machine})" if borrowed else name, credential, True)
        elif known := (await self.named()).get(credential):
            identity = Identity(known, credential, False)
        else:
            raise unauthorized("The operator's token is missing, wrong or revoked.")
        await self._check_passphrase(secret)
        if issuer and not self._codes.pop(token_hash(code or ""), None):
            raise unauthorized("This code has been used.")
        return identity

    async def _check_passphrase(self, secret: str | None) -> None:
        if (record := passphrase.stored(self._project.state)) is None:
            return
        if not secret:
            raise unauthorized("This project needs the operator's passphrase.", "passphrase_required")
        if not await anyio.to_thread.run_sync(
            passphrase.matches, record, secret, limiter=self._one_guess_at_a_time
        ):
            raise unauthorized("The passphrase is wrong.", "wrong_passphrase")

    def issue_code(self, identity: Identity) -> str:
        code, now = os.urandom(16).hex(), elapsed()
        self._codes = {key: issued for key, issued in self._codes.items() if issued[1] > now}
        self._codes[token_hash(code)] = identity, now + CODE_SECONDS
        return code

    def console_token(self, identity: Identity, presented: str | None) -> str:
        if presented and token_hash(presented) in self._consoles:
            return presented
        token = new_token()
        record = {
            "name": identity.name,
            "credential": identity.credential,
            "until": time.time() + CONSOLE_SECONDS,
        }
        self._consoles = dict([*self._consoles.items(), (token_hash(token), record)][-MOST_CONSOLES:])
        with suppress(OSError):  # On a full disk the console works until the next restart.
            write_private(self._consoles_file, json.dumps(self._consoles).encode())
        return token
