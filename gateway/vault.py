"""Secrets, and the `${VAR}` references that reach them."""

import os
import re

from .errors import EcluseError
from .state import State

REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


class Vault:
    """One project's secrets. Its methods may block, so the gateway calls them off the event loop."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.revealed: set[str] = set()
        """Every value handed out so far, for scrubbing logs and exports."""

    def get(self, name: str) -> str | None:
        return None

    def set(self, name: str, value: str) -> None:
        raise NotImplementedError

    def expand(self, text: str) -> str:
        """Replace `${VAR}` and `${VAR:-default}` from the environment, else from the vault."""

        def value(match: re.Match[str]) -> str:
            found = os.environ.get(match[1]) or self.get(match[1])
            if found:
                self.revealed.add(found)
                return found
            if match[2] is None:
                raise EcluseError(f"{match[1]} is not set. Run `ecluse secret set {match[1]}`.")
            return match[2]

        return REFERENCE.sub(value, text)
