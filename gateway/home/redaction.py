"""Keeps secrets out of logs, errors, exports and what the file tools show."""

import base64
import html
import json
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ..config.model import Config
from .secrets import KEY_PREFIX, LAUNCH_KEYS, is_setting, secrets_in
from .vault import REFERENCE, Vault

MASK = "•••"
# A shorter value is a setting, such as "true" or a port, and masking it would only garble the text.
SHORTEST_SECRET = 6
# The gateway's own tokens, and keys that a server has from elsewhere than the config.
# A digit inside the long run tells a key from a name such as sk_CharacterMannequin01.
_RECOGNISED = re.compile(
    rf"ecl_[0-9a-f]{{16,}}|\b{KEY_PREFIX}(?=[\w-]{{0,40}}[A-Za-z0-9]{{20}})(?=[\w-]{{0,80}}\d[A-Za-z])[\w-]+"
)


def _launches(config: Config) -> Iterator[dict[str, Any]]:
    yield {"url": config.project.database}
    yield {"env": {"webhook": config.operations.webhook_url or ""}}
    for connection in config.connections.values():
        yield connection.model_dump(include=set(LAUNCH_KEYS))


def _filled(value: Any) -> Any:
    """With the environment's values in place of `${VAR}`."""
    if isinstance(value, dict):
        return {key: _filled(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each) for each in value]
    return value and REFERENCE.sub(lambda found: os.environ.get(found[1]) or found[0], str(value))


def _spellings(secret: str) -> set[str]:
    """As a URL, JSON, Python, a web page or a Basic login would quote it."""
    data = secret.encode(errors="replace")
    forms = {
        secret,
        unquote(secret),
        quote(data),
        quote(data, safe=""),
        quote_plus(data),
        html.escape(secret),
    }
    forms |= {repr(secret)[1:-1], base64.b64encode(data).decode().rstrip("=")}
    for _ in range(2):  # An error's text is often JSON inside JSON.
        forms |= {json.dumps(form, ensure_ascii=plain)[1:-1] for form in forms for plain in (True, False)}
    return forms | {form.replace("/", "\\/") for form in forms}


class Scrubber:
    """Masks what the config or the vault holds in secret, wherever a server or a library repeats it."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._written: frozenset[str] = frozenset()
        self._names: frozenset[str | None] = frozenset()
        """Of the project, its connections and its islands, which are shown everywhere."""
        self._cached: tuple[object, list[str]] = None, []

    def learn(self, config: Config) -> None:
        launches = list(_launches(config))
        named = {found[1]: os.environ.get(found[1], "") for found in REFERENCE.finditer(str(launches))}
        for launch in [*map(_filled, launches), {"env": named}]:
            self._written |= secrets_in(launch)
        self._names |= {config.project.id, *config.connections}
        self._names |= {each.expected_project for each in config.connections.values()}

    def __call__(self, text: str) -> str:
        for spelling in self._longest_first():
            text = text.replace(spelling, MASK)
        return _RECOGNISED.sub(MASK, text)

    def _longest_first(self) -> list[str]:
        # Copies, since other threads add to the vault's sets.
        stored, revealed = self._vault.handed_out.copy(), self._vault.revealed.copy()
        sources = self._written, self._names, stored, revealed
        known, spellings = self._cached
        if known != sources:
            secrets = revealed | self._written
            for name, value in stored:
                if not is_setting(name, value):
                    secrets |= secrets_in({"env": {"secret": value}})
            long = (secret for secret in secrets - self._names if len(secret) >= SHORTEST_SECRET)
            spellings = sorted(
                {form for secret in long for form in _spellings(secret)}, key=len, reverse=True
            )
            self._cached = sources, spellings
        return spellings
