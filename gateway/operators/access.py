"""Who may operate: this machine's own token, named operators, and the consoles that they open."""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

import anyio

from ..core.message import Message
from ..home.state import StateFolder
from ..journal.engine import JournalError
from ..journal.records import Records
from ..project import Project
from ..protocol.web import token_hash
from ..protocol.wire import Json, RpcError
from ..system.clock import elapsed
from ..system.files import write_private
from . import passphrase
from .coded import refusal
from .named import as_read

UNAUTHORIZED, UNAVAILABLE = -32001, -32004
CODE_SECONDS = 60
TYPING_SECONDS = 900
"""How long a code that came in time then waits for its passphrase."""
CONSOLE_SECONDS = 30 * 86400
MOST_CONSOLES = 50
NAMELESS = "operator"


class Identity(NamedTuple):
    """`credential` is the hash of the token that it all goes back to."""

    name: str
    credential: str
    local: bool
    passphrases: frozenset[bytes] = frozenset()
    """The records that the given one matched."""


class _Code(NamedTuple):
    by: Identity
    at: float
    until: float


def new_token() -> str:
    return f"ecl_{os.urandom(24).hex()}"


def unauthorized(message: Message, reason: str = "unauthorized") -> RpcError:
    return refusal(UNAUTHORIZED, message, reason=reason)


def passphrase_needed() -> RpcError:
    return unauthorized(Message("operator.passphrase_needed"), "passphrase_required")


class LocalAccess:
    """Admits this machine's own token, and the codes and consoles that go back to it."""

    def __init__(self, state: StateFolder) -> None:
        self._state = state
        self.local_hash = token_hash(state.token("operator"))
        self._codes: dict[str, _Code] = {}
        self._consoles_file = state.folder / "consoles.json"
        self._consoles: dict[str, Json] = {}
        with suppress(OSError, ValueError, TypeError):
            self._consoles = dict(json.loads(self._consoles_file.read_bytes()))
        self._one_guess_at_a_time = anyio.CapacityLimiter(1)

    async def admit(
        self, token: str | None, code: str | None, secret: str | None, name: str | None
    ) -> Identity:
        """Check a `hello`. Raises `RpcError`."""
        credential = token_hash(token or "")
        issued = self._codes.get(token_hash(code or ""))
        if issued and elapsed() < issued.until:
            credential, name = issued.by.credential, name or issued.by.name
            self._codes[token_hash(code or "")] = issued._replace(until=issued.at + TYPING_SECONDS)
        elif (console := self._consoles.get(credential)) and time.time() < console["until"]:
            credential, name = console["credential"], name or console["name"]
        identity = await self._identify(credential, (name or "").strip() or NAMELESS)
        identity = identity._replace(passphrases=await self._check_passphrase(secret))
        if issued and not self._codes.pop(token_hash(code or ""), None):
            raise unauthorized(Message("operator.code_used"))
        return identity

    async def _identify(self, credential: str, name: str) -> Identity:
        if credential != self.local_hash:
            raise unauthorized(Message("operator.bad_token"))
        return Identity(name, credential, True)

    def _passphrases(self) -> set[bytes]:
        """The records of those that let an operator in."""
        return set() if (record := passphrase.stored(self._state)) is None else {record}

    async def _check_passphrase(self, secret: str | None) -> frozenset[bytes]:
        if not (records := self._passphrases()):
            return frozenset()
        if not secret:
            raise passphrase_needed()
        matched = await anyio.to_thread.run_sync(
            lambda: frozenset(each for each in records if passphrase.matches(each, secret)),
            limiter=self._one_guess_at_a_time,
        )
        if not matched:
            raise unauthorized(Message("operator.passphrase_wrong"), "wrong_passphrase")
        return matched

    async def still_admits(self, identity: Identity) -> bool:
        """A passphrase may have been set since."""
        records = self._passphrases()
        return not records or bool(records & identity.passphrases)

    def issue_own_code(self) -> str:
        """For who has the token already. The passphrase is asked when the code is used."""
        return self.issue_code(Identity(NAMELESS, self.local_hash, True))

    def issue_code(self, identity: Identity) -> str:
        code, now = os.urandom(16).hex(), elapsed()
        self._codes = {key: issued for key, issued in self._codes.items() if issued.until > now}
        self._codes[token_hash(code)] = _Code(identity, now, now + CODE_SECONDS)
        return code

    def console_token(self, identity: Identity, presented: str | None) -> str:
        if presented and self.is_console(presented):
            return presented
        token = new_token()
        record = {
            "name": identity.name,
            "credential": identity.credential,
            "until": time.time() + CONSOLE_SECONDS,
        }
        self._consoles = dict([*self._consoles.items(), (token_hash(token), record)][-MOST_CONSOLES:])
        with suppress(OSError):  # On a full disk the console works until the next restart.
            self._save_consoles()
        return token

    def sign_out(self, *hashes: str) -> None:
        """End the consoles' tokens that have these hashes. Any other token is left as it is."""
        if not (ended := self._consoles.keys() & hashes):
            return
        for each in ended:
            del self._consoles[each]
        try:
            self._save_consoles()
        except OSError:
            self._consoles_file.unlink(missing_ok=True)  # Better to sign all out than let it come back.

    def is_console(self, token: str | None) -> bool:
        return token_hash(token or "") in self._consoles

    def _save_consoles(self) -> None:
        write_private(self._consoles_file, json.dumps(self._consoles).encode())


class Access(LocalAccess):
    """A project's, which also admits the named operators in its journal."""

    def __init__(self, project: Project) -> None:
        super().__init__(project.state)
        self._project = project
        self._last_names: set[str] = set()

    async def _read_named(self) -> dict[str, str]:
        rows = await self._project.journal.read(Records.operators)
        self._last_names = {as_read(row[0]) for row in rows}
        return {row[1]: row[0] for row in rows}

    async def named(self) -> dict[str, str]:
        """Named operators by the hash of their token. Nobody, while the journal cannot be read."""
        try:
            return await self._read_named()
        except JournalError:
            return {}

    async def _identify(self, credential: str, name: str) -> Identity:
        if credential == self.local_hash:
            return Identity(await self._local_name(name), credential, True)
        return Identity(await self._name_of(credential), credential, False)

    async def _local_name(self, name: str) -> str:
        """Anyone with this machine's token chooses a name, which must not pass for a named operator's."""
        if not self._project.lookups.status().journal_error:
            await self.named()
        return f"{name} ({self._project.machine})" if as_read(name) in self._last_names else name

    async def _name_of(self, credential: str) -> str:
        try:
            name = (await self._read_named()).get(credential)
        except JournalError:
            # Not `unauthorized`, on which a console forgets its token.
            message = Message("operator.token_unchecked")
            raise refusal(UNAVAILABLE, message, reason="journal_unavailable") from None
        if name is None:
            raise unauthorized(Message("operator.bad_token"))
        return name

    async def still_admits(self, identity: Identity) -> bool:
        """The operator may also have been revoked on another machine, an instant ago."""
        is_known = identity.local or identity.credential in await self.named()
        return is_known and await super().still_admits(identity)
