"""A guess at which tools only read. It is shown to the user, and never used to judge a call."""

# ruff: noqa: SIM905 (a list would take a line for each word)

import re
from collections.abc import Mapping
from typing import Any

READING = frozenset(
    "balance browse count describe does estimate exists find get grep has history info inspect is list "
    "lookup ping read search show stat status summary view whoami".split()
)
CHANGING = frozenset(
    "add apply approve archive attach build buy call cancel checkout claim clear close commit compile "
    "connect convert copy create delete deploy disable download drop duplicate edit enable eval exec execute "
    "export focus generate import insert install invoke jump kill mark merge modify move open pay pop post "
    "publish purchase push put remove rename render replace reset restart restore run save select send set "
    "spawn start stop submit switch sync toggle train update upload upsert write".split()
)
# These hint at a second step, or at a tool that runs whatever it is given.
JOINING = frozenset(("and", "or", "then"))
DOUBTFUL = JOINING | {"code", "command", "python", "query", "script", "shell", "sql"}
# A rule's name is a glob, so a tool called "get_*" must not get one.
PLAIN_NAME = re.compile(r"[\w./-]+", re.ASCII)
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
DESCRIPTION_WORDS = 12


def likely_read(name: str, description: str | None, annotations: Mapping[str, Any] | None) -> bool:
    hints = annotations or {}
    if not PLAIN_NAME.fullmatch(name) or hints.get("readOnlyHint") is False or hints.get("destructiveHint"):
        return False
    words = {word.lower() for word in WORD.findall(name)}
    if words & (CHANGING | DOUBTFUL) or not words & READING:
        return False
    # The description's verbs: its first word, and each that follows a joining one.
    opening = (description or "")[:200].lower().split()[:DESCRIPTION_WORDS]
    verbs = [word for before, word in zip(["and", *opening], opening, strict=False) if before in JOINING]
    return not any(verb in CHANGING or verb.removesuffix("s") in CHANGING for verb in verbs)
