"""A server's PATH, its way to the network and the user's opt-outs, whichever client starts the gateway.

A desktop application has a shorter PATH than a terminal, and Codex strips the environment. So each client
leaves a note of its own, and a server gets what they had between them.
"""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..system.files import write_private
from .state import StateFolder, file_name

PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
)
SWITCHES = ("NODE_USE_ENV_PROXY", "NODE_USE_SYSTEM_CA", "UV_NATIVE_TLS")
LOWER_CASE = () if sys.platform == "win32" else tuple(map(str.lower, PROXIES))
NETWORK = (*PROXIES, *LOWER_CASE, *CERTIFICATES, *SWITCHES)
# Each program names its opt-out in its own way. Only a switch is passed on, never an address or a key.
OPT_OUT = re.compile(
    r"(?i)\w*(TELEMETRY|ANALYTICS|DO_NOT_TRACK|ERROR_REPORTING)\w*=(0|1|true|false|yes|no|on|off)"
)
# Where installers put programs. A gateway that is already running has not heard of a new one.
INSTALL_FOLDERS = ("~/.local/bin", "~/.cargo/bin", "/opt/homebrew/bin", "/usr/local/bin")


def remember_client(state: StateFolder, agent: str) -> None:
    """The note is replaced at each start of the client, so a proxy that it no longer has is forgotten."""
    _remember(state, f"agent-{file_name(agent)}", ("PATH", *NETWORK))


def remember_terminal(state: StateFolder) -> None:
    _remember(state, "terminal", ("PATH",))


def opt_outs(variables: Mapping[str, str]) -> list[str]:
    return [name for name, value in variables.items() if OPT_OUT.fullmatch(f"{name}={value.strip()}")]


def _remember(state: StateFolder, source: str, names: Sequence[str]) -> None:
    values = {name: os.environ[name] for name in (*names, *opt_outs(os.environ)) if name in os.environ}
    with suppress(OSError):
        write_private(state.subfolder("environments") / f"{source}.json", json.dumps(values).encode())


def _remembered(state: StateFolder) -> list[dict[str, str]]:
    notes = []
    for path in sorted(state.folder.glob("environments/*.json")):
        with suppress(OSError, ValueError, AttributeError):
            notes.append({name: str(value) for name, value in json.loads(path.read_bytes()).items()})
    return notes


def network_variables(state: StateFolder) -> dict[str, str]:
    sources = [*_remembered(state), dict(os.environ)]
    return {name: each[name] for each in sources for name in (*NETWORK, *opt_outs(each)) if name in each}


def server_variables(state: StateFolder) -> dict[str, str]:
    return {"PATH": _search_path(state), **network_variables(state)}


def _search_path(state: StateFolder) -> str:
    own = os.get_exec_path()
    others = [os.get_exec_path(note) for note in _remembered(state)]
    # A PATH that only adds to this one keeps its order, in which the user's Python hides the system's.
    first = max((path for path in (own, *others) if set(own) <= set(path)), key=len)
    folders = [*first, *(folder for path in others for folder in path), *_installed()]
    usable = (folder for folder in folders if folder in own or os.path.isabs(folder))
    return os.pathsep.join(dict.fromkeys(usable))


def _installed() -> list[str]:
    if sys.platform == "win32":
        from ..system.windows import saved_path

        return saved_path()
    else:
        folders = (Path(os.path.expanduser(folder)) for folder in INSTALL_FOLDERS)
        return [str(folder) for folder in folders if os.path.isdir(folder)]
