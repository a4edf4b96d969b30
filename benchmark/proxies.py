"""The programs measured, each in front of the same stub, on loopback."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil
import tomlkit

from proof.ports import free_port

from .client import PATIENCE_SECONDS, Client

HERE = Path(__file__).parent
STUB = [sys.executable, "-S", str(HERE / "stub.py")]
ECLUSE = [sys.executable, "-P", "-m", "ecluse"]
MCP_PROXY, SUPERGATEWAY, COMPILED = "mcp-proxy==0.13.0", "supergateway@4.0.0", "dcc-mcp-server==0.20.49"
# It would otherwise announce itself to other programs, and open more ports.
ALONE = ["--no-register", "--no-admin", "--gateway-port", "0", "--gateway-remote-port", "0"]
# supergateway has no option for its address, and would listen on every interface.
LOOPBACK_ONLY = """const { Server } = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) { return listen.call(this, port, "127.0.0.1", ...rest); };
"""


class Proxy:
    """Entering starts it and makes one call; `first_call_seconds` is how long that took."""

    def __init__(
        self, name: str, command: Callable[[int], list[str]], headers: dict[str, str] | None = None
    ) -> None:
        self.name, self._command, self._headers = name, command, headers or {}
        self._clients: list[Client] = []

    def __enter__(self) -> Self:
        self.port = free_port()
        command = self._command(self.port)
        began = time.perf_counter()
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(
            command, cwd=HERE.parent, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet
        )
        try:
            self.client = self._first_client(began)
            self.client.timed_call("look")
        except BaseException:
            self.__exit__()
            raise
        self.first_call_seconds = time.perf_counter() - began
        return self

    def _first_client(self, began: float) -> Client:
        while self.process.poll() is None and time.perf_counter() - began < PATIENCE_SECONDS:
            with suppress(ConnectionRefusedError):
                return self.connect(self._headers).greet()
            time.sleep(0.005)
        raise RuntimeError(f"{self.name} did not start: {shlex.join(self._command(self.port))}")

    def connect(self, headers: dict[str, str] | None = None) -> Client:
        """Another connection, by default in the first one's session, so that all share one stub."""
        self._clients.append(Client(self.port, self.client.headers if headers is None else headers))
        return self._clients[-1]

    def memory_mib(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / 2**20

    def __exit__(self, *_: object) -> None:
        while self._clients:
            self._clients.pop().close()
        with suppress(psutil.Error):
            children = psutil.Process(self.process.pid).children(recursive=True)
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(10 if isinstance(self, Gateway) else 0.5)
            for child in children:
                with suppress(psutil.Error):
                    child.kill()
        self.process.kill()
        self.process.communicate()


class Gateway(Proxy):
    """Écluse as it is installed, journal on."""

    def __init__(
        self,
        folder: Path,
        name: str = "ecluse",
        project: dict[str, Any] | None = None,
        connections: dict[str, Any] | None = None,
    ) -> None:
        """`connections` come beside the stub's."""
        self._connections = connections or {}
        (folder / "work").mkdir(parents=True, exist_ok=True)
        self._config, self._project = folder / "ecluse.toml", {"id": "benchmark"} | (project or {})
        self._paths = ["--config", str(self._config), "--home", str(folder / "home")]
        self.project_id: str = self._project["id"]
        self.journal = folder / "home" / self.project_id / "journal.sqlite3"
        self._tokens: dict[tuple[str, ...], str] = {}
        self._serve(0)
        super().__init__(name, self._serve, {"Authorization": f"Bearer {self.token('agent', 'fast')}"})

    def command(self, *words: str) -> list[str]:
        return [*ECLUSE, *words, *self._paths]

    def token(self, *whose: str) -> str:
        if whose not in self._tokens:
            self._tokens[whose] = subprocess.check_output(self.command("token", *whose), text=True).strip()
        return self._tokens[whose]

    def _serve(self, port: int) -> list[str]:
        config = {
            "project": {"listen": f"127.0.0.1:{port}", "notifications": False, "root": "work"}
            | self._project,
            "connections": {
                "stub": {
                    "command": STUB[0],
                    "args": STUB[1:],
                    "prefix": "",
                    "tools": {"held": {"confirm": True}},
                },
                **self._connections,
            },
            "profiles": {"all": {"connections": ["*"]}},
            "agents": {"fast": {"profile": "all"}, "hasty": {"profile": "all", "wait_seconds": 0.001}},
            "limits": {"open_calls": 2000},
        }
        self._config.write_text(tomlkit.dumps(config), encoding="utf-8")
        return self.command("serve")


def _from_pypi(folder: Path, requirement: str) -> str:
    """The path of its command."""
    name = requirement.partition("==")[0]
    scripts = folder / name / ("Scripts" if os.name == "nt" else "bin")
    if not list(scripts.glob(f"{name}*")):
        subprocess.run([sys.executable, "-m", "venv", scripts.parent], check=True)
        subprocess.run([scripts / "python", "-m", "pip", "install", "--quiet", requirement], check=True)
    return str(scripts / name)


def peers(folder: Path) -> list[Proxy]:
    """The other proxies, installed in `folder` on first use."""
    mcp_proxy, compiled = _from_pypi(folder, MCP_PROXY), _from_pypi(folder, COMPILED)
    script = folder / "supergateway" / "node_modules" / "supergateway" / "dist" / "index.js"
    if not script.exists():
        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        subprocess.run(
            ["npm", "install", *flags, "--prefix", folder / "supergateway", SUPERGATEWAY], check=True
        )
    preload = folder / "loopback-only.cjs"
    preload.write_text(LOOPBACK_ONLY)
    node = ["node", "--require", str(preload), str(script), "--stdio", shlex.join(STUB), "--logLevel", "none"]
    return [
        Proxy(
            "mcp-proxy",
            lambda port: [mcp_proxy, "--log-level=ERROR", f"--port={port}", "--", *STUB],
        ),
        Proxy(
            "supergateway",
            lambda port: [*node, "--outputTransport=streamableHttp", "--stateful", f"--port={port}"],
        ),
        Proxy(
            "dcc-mcp-server",
            lambda port: [
                compiled,
                "translate",
                "--stdio",
                shlex.join(STUB),
                "--host",
                "127.0.0.1",
                "--port",
                str(port),
                *ALONE,
            ],
        ),
        Proxy("bare relay", lambda port: [sys.executable, "-m", "benchmark.relay", str(port), *STUB]),
    ]
