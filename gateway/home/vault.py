"""Secrets, and the `${VAR}` references that reach them.

Each secret has a user-only record in the state folder. It says where the value is in the system keyring
or, failing that, holds the value. So a name that was never set costs no call to the keyring.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from ..core.message import Message
from ..errors import EcluseError, os_cause
from ..system.files import replace_file
from . import keychain
from .state import StateFolder

NAME = re.compile(r"[A-Za-z_]\w*")
REFERENCE = re.compile(rf"\$\{{({NAME.pattern})(?::-([^}}]*))?\}}")
# A dollar sign, so that `${$}{NAME}` reaches a server as `${NAME}`. Not `$$`, which a password may hold.
DOLLAR = "${$}"
_EXPANDED = re.compile(f"{REFERENCE.pattern}|{re.escape(DOLLAR)}")

Place = Literal["keyring", "file"]


def escape(text: str) -> str:
    """What `Vault.expand` turns back into this very text."""
    return text.replace("${", DOLLAR + "{")


def unescape(text: str) -> str:
    return text.replace(DOLLAR, "$")


def variable_name(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_").upper()
    return name if name[:1].isalpha() else f"SECRET_{name}"


class Vault:
    """One project's secrets. Its methods may block, so the gateway calls them off the event loop."""

    def __init__(self, state: StateFolder) -> None:
        self.state = state
        self.revealed: set[str] = set()
        """Secrets in use that no `${NAME}` stands for, such as a login's tokens, for the scrubber."""
        self.handed_out: set[tuple[str, str]] = set()
        """Each stored name and value that `expand` has given, for the scrubber too."""

    def path(self, name: str) -> Path:
        """The record of a secret, which is replaced whenever the secret is."""
        own = self._own_path(name)
        with suppress(OSError, ValueError):
            shared = Path(own.with_suffix(".shared").read_text("utf-8"))
            if shared.parent.is_dir():
                return shared
        return own

    def share(self, name: str, owner: "Vault") -> None:
        """Use another project's record. A login cannot be copied: a refresh token may work only once."""
        self.state.subfolder("secrets")
        replace_file(self._own_path(name).with_suffix(".shared"), str(owner.path(name)).encode(), mode=0o600)

    def unshare(self, name: str) -> bool:
        """Leave the other project's record to it. False if there was none."""
        was_shared = self.path(name) != self._own_path(name)
        self._own_path(name).with_suffix(".shared").unlink(missing_ok=True)
        return was_shared

    def _own_path(self, name: str) -> Path:
        # Hashed, since names differ by case and file names may not.
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]
        return self.state.folder / "secrets" / f"{digest}.json"

    def has(self, name: str) -> bool:
        """Whether it was set. This never asks the keyring."""
        return os.path.exists(self.path(name))

    def names(self) -> list[str]:
        """Of this project's own secrets and logins. This never asks the keyring."""
        names = []
        for path in (self.state.folder / "secrets").glob("*.json"):
            with suppress(OSError, ValueError, TypeError, KeyError):
                names.append(json.loads(path.read_bytes())["name"])
        return sorted(names)

    def get(self, name: str) -> str | None:
        """The value, or `None` if it is not set. Raises `EcluseError` if it is set but out of reach."""
        record = self._record(name)
        value: str | None = record.get("value")
        if "keyring" in record:
            try:
                value = keychain.fetch(record["keyring"])
            except keychain.KeychainError as error:
                raise EcluseError(
                    Message("home.keyring_unreadable", name=name, cause=error.message)
                ) from None
            if value is None and self._record(name) != record:
                return self.get(name)  # another process replaced it between the two reads
        return value

    def set(self, name: str, value: str) -> Place:
        """Keep a value, and say where it went."""
        self.state.subfolder("secrets")
        old = self._record(name)
        record: dict[str, Any] = {"name": name}
        try:
            record["keyring"] = keychain.store(f"ecluse {self.state.project_id} {name}", value)
        except keychain.KeychainError:
            record["value"] = value
        try:
            replace_file(self.path(name), json.dumps(record).encode(), mode=0o600)
        except OSError as error:
            self._release(record)
            raise EcluseError(
                Message("home.not_saved", name=name, folder=str(self.state.folder), cause=os_cause(error))
            ) from error
        self._release(old)
        return "keyring" if "keyring" in record else "file"

    def delete(self, name: str) -> bool:
        """Forget a value, and say whether there was one."""
        record = self._record(name)
        try:
            if "keyring" in record:
                keychain.erase(record["keyring"])
            self.path(name).unlink(missing_ok=True)
        except keychain.KeychainError as error:
            raise EcluseError(Message("home.not_erased", name=name, cause=error.message)) from None
        except OSError as error:
            raise EcluseError(
                Message("home.not_deleted", path=str(self.path(name)), cause=os_cause(error))
            ) from error
        return bool(record)

    @contextmanager
    def holding(self, name: str, patience: float) -> Iterator[None]:
        """Keep other threads and processes that hold this name waiting, while it is read and replaced."""
        from filelock import FileLock

        self.state.subfolder("secrets")
        with ExitStack() as held:
            try:
                held.enter_context(FileLock(self.path(name).with_suffix(".lock"), timeout=patience))
            except OSError as error:
                cause = os_cause(error) if error.strerror else Message("home.in_use")
                raise EcluseError(
                    Message("home.not_locked", name=name, folder=str(self.state.folder), cause=cause)
                ) from error
            yield

    def expand(self, text: str) -> str:
        """Replace `${VAR}` and `${VAR:-default}` from the environment, else from the vault."""

        def value(match: re.Match[str]) -> str:
            if match[0] == DOLLAR:
                return "$"
            if found := os.environ.get(match[1]):
                return found
            if found := self.get(match[1]):
                self.handed_out.add((match[1], found))
                return found
            if match[2] is None:
                raise EcluseError(Message("home.unset", name=match[1]))
            return match[2]

        return _EXPANDED.sub(value, text)

    def _record(self, name: str) -> dict[str, Any]:
        """Empty for a damaged record too, so that setting the secret again mends it."""
        try:
            record = json.loads(self.path(name).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        except OSError as error:
            raise EcluseError(
                Message("home.not_read", name=name, path=str(self.path(name)), cause=os_cause(error))
            ) from error
        return record if isinstance(record, dict) else {}

    @staticmethod
    def _release(record: dict[str, Any]) -> None:
        if "keyring" in record:
            with suppress(keychain.KeychainError):
                keychain.erase(record["keyring"])
