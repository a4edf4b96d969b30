"""`ecluse doctor`: checks the config, then each connection for real, then the clients."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from ..config.connectors import load_connector
from ..config.load import load_config
from ..config.model import Config, Connection
from ..core.message import Message, about, sentences
from ..errors import EcluseError
from ..home.environment import remember_terminal, server_variables
from ..home.launch import ensure_running, stop
from ..home.secrets import plain_secrets
from ..home.state import StateFolder, find_config, locate
from ..home.vault import REFERENCE, Vault
from ..operators import shapes
from ..operators.client import Operator
from ..system.commands import anchored, find_command
from ..system.output import last_words
from ..terminal.sign_in import connected
from ..text.catalog import render
from ..text.words import message_in
from ..upstream.faults import how_to_install
from ..upstream.oauth import Login
from .diagnosis import Diagnosis, of_connection
from .doctor_clients import examine_clients
from .doctor_evidence import examine_evidence, examine_history, examine_island

# A first `npx` or `uvx` downloads its server.
STARTING_SECONDS = 45
QUOTED_CHARACTERS = 300
AGAIN = Message("doctor.again")
CONFIG, GATEWAY = Message("doctor.config"), Message("doctor.gateway")
# Takes the config and the home.
SignIn = Callable[[Path, Path], Operator]


def examine(given: Path | None, home: Path, start: bool, sign_in: SignIn = connected) -> Iterator[Diagnosis]:
    try:
        config = load_config(find_config(given))
        state = locate(config.path, home)
        state.create()
        remember_terminal(state)
    except EcluseError as error:
        yield Diagnosis("problem", CONFIG, error.message, AGAIN)
        return
    yield Diagnosis("ok", CONFIG, Message("doctor.valid", path=str(config.path)))
    if not config.root.is_dir():
        message = Message("doctor.no_root", path=str(config.root))
        yield Diagnosis("problem", CONFIG, message, Message("doctor.mend_root"))
    yield from _access(config)
    yield from examine_island(config)
    faulty = set()
    for name, connection in config.connections.items():
        for finding in _connection(name, connection, config, Vault(state)):
            faulty |= {name} if finding.level == "problem" else set()
            yield finding
    tools: dict[str, list[str]] = {}
    yield from _live(config, state, start, faulty, tools, sign_in)
    yield from examine_clients(config, state, tools)


def _access(config: Config) -> Iterator[Diagnosis]:
    if not config.connections:
        yield Diagnosis("warning", CONFIG, Message("doctor.no_connection"), Message("doctor.add_one"))
    reached = {
        name for agent in config.agents.values() for name in config.profiles[agent.profile].connections
    }
    for name in config.connections if "*" not in reached else ():
        if name not in reached:
            advice = Message("doctor.give_access")
            yield Diagnosis("warning", of_connection(name), Message("doctor.unused"), advice)


def _connection(name: str, connection: Connection, config: Config, vault: Vault) -> Iterator[Diagnosis]:
    """What can be told without starting the server."""
    subject = of_connection(name)
    for where in plain_secrets(connection.model_dump()):
        advice = Message("doctor.store_secret", variable="${NAME}")
        yield Diagnosis("warning", subject, Message("doctor.plain_secret", where=where), advice)
    try:
        load_connector(connection.kind, config.resolve(connection.rules) if connection.rules else None)
        missing = False
        for variable in dict.fromkeys(
            found[1] for found in REFERENCE.finditer(connection.model_dump_json()) if found[2] is None
        ):
            if not vault.get(variable):
                advice = Message("doctor.set_secret", name=variable)
                if os.environ.get(variable):
                    message = Message("doctor.only_in_terminal", name=variable)
                    yield Diagnosis("warning", subject, message, advice)
                else:
                    missing = True
                    yield Diagnosis("problem", subject, Message("doctor.unset", name=variable), advice)
        if not missing:
            yield from _command(subject, connection, config, vault)
            yield from _login(name, connection, vault)
    except EcluseError as error:
        yield Diagnosis("problem", subject, error.message, AGAIN)


def _command(subject: Message, connection: Connection, config: Config, vault: Vault) -> Iterator[Diagnosis]:
    if not connection.command:
        return
    folder = config.resolve(vault.expand(connection.cwd or "."))
    if not folder.is_dir():
        message = Message("doctor.no_cwd", path=str(folder))
        yield Diagnosis("problem", subject, message, Message("doctor.mend_cwd"))
        return
    command = vault.expand(connection.command)
    env = server_variables(vault.state) | {
        name: vault.expand(value) for name, value in connection.env.items()
    }
    if not find_command(anchored(command, config.path.parent, folder), env):
        advice = how_to_install(command)
        if " " in command and find_command(anchored(command.split()[0], config.path.parent), env):
            advice = Message("doctor.split_command")
        yield Diagnosis("problem", subject, Message("doctor.no_command", command=connection.command), advice)


def _login(name: str, connection: Connection, vault: Vault) -> Iterator[Diagnosis]:
    if not connection.url:
        return
    login = Login(name, vault.expand(connection.url), connection.oauth, vault)
    saved = login.state()
    if saved == "expired":
        yield Diagnosis("problem", of_connection(name), Message("doctor.login_expired"), login.advice)
    elif saved == "active":
        yield Diagnosis("ok", of_connection(name), Message("doctor.logged_in"))


def _live(
    config: Config,
    state: StateFolder,
    start: bool,
    faulty: set[str],
    tools: dict[str, list[str]],
    sign_in: SignIn,
) -> Iterator[Diagnosis]:
    """Fills `tools` with each connection's, by the names that agents see."""
    running = state.running()
    if not running and not start:
        yield Diagnosis("warning", GATEWAY, Message("doctor.not_running"), Message("doctor.let_it_start"))
        return
    advice = Message("doctor.serve_by_hand")
    try:
        with ExitStack() as cleanup:
            if not running:
                ensure_running(config.path, state)
                cleanup.callback(stop, state)
            advice = AGAIN
            operator = cleanup.enter_context(sign_in(config.path, state.home))
            status = _settled(operator)
            operator.check_connections(wait=True)
            if running:
                yield Diagnosis("ok", GATEWAY, Message("doctor.running", address=running.address))
                yield from _unread(config, status)
            else:
                yield Diagnosis("ok", GATEWAY, Message("doctor.starts"))
            yield from _project(status)
            yield from examine_history(status["project"].get("history") or {})
            for listed in status["connections"]:
                if listed["name"] in config.connections and listed["name"] not in faulty:
                    connection = operator.connection(listed["name"])
                    offered = connection.get("tools", [])
                    tools[listed["name"]] = [tool["name"] for tool in offered if not tool.get("withheld")]
                    yield _health(connection)
                    yield from _tools(connection)
                    yield from examine_evidence(connection)
    except EcluseError as error:
        yield Diagnosis("problem", GATEWAY, error.message, advice)


def _settled(operator: Operator) -> shapes.Status:
    deadline = time.monotonic() + STARTING_SECONDS
    while True:
        status = operator.status()
        if time.monotonic() > deadline or all(each["state"] != "starting" for each in status["connections"]):
            return status
        time.sleep(0.1)


def _unread(config: Config, status: shapes.Status) -> Iterator[Diagnosis]:
    """The gateway never reads the file on its own."""
    served = {each["name"]: (each["kind"], each["confirm"]) for each in status["connections"]}
    differs = any(served.get(name) != (each.kind, each.confirm) for name, each in config.connections.items())
    if differs or not set(config.agents) <= {agent["name"] for agent in status["agents"]}:
        message = Message("doctor.unread", name=config.path.name)
        yield Diagnosis("warning", GATEWAY, message, Message("doctor.reload"))


def _project(status: shapes.Status) -> Iterator[Diagnosis]:
    if status["project"]["journal_error"]:
        error = message_in(status["project"], "journal_error")
        yield Diagnosis("problem", Message("doctor.journal"), error, Message("doctor.check_disk"))
    if status["locked"]:
        yield Diagnosis("warning", GATEWAY, Message("doctor.locked"), Message("doctor.inspect"))
    for agent in status["agents"]:
        if agent["state"] == "stopped":
            subject = Message("doctor.agent", name=agent["name"])
            advice = Message("doctor.resume", name=agent["name"])
            yield Diagnosis("warning", subject, Message("doctor.stopped"), advice)


def _health(connection: shapes.Connection) -> Diagnosis:
    subject = of_connection(connection["name"])
    if connection["health"] == "ready":
        return Diagnosis("ok", subject, Message("doctor.ready", count=connection["tool_count"]))
    if connection["state"] == "starting":
        message = Message("doctor.still_starting", seconds=STARTING_SECONDS)
        return Diagnosis("problem", subject, message, Message("doctor.run_by_hand"))
    cause, said = message_in(connection, "cause"), last_words(connection.get("log", []))
    if connection["state"] == "down" and said[:QUOTED_CHARACTERS] not in render(cause):
        cause = sentences(cause, Message("connection.last_words", said=said[:QUOTED_CHARACTERS]))
    return Diagnosis("problem", subject, cause, message_in(connection, "remedy"))


def _tools(connection: shapes.Connection) -> Iterator[Diagnosis]:
    subject = of_connection(connection["name"])
    for tool in connection.get("tools", []):
        if tool.get("problem"):
            message = about(tool["upstream_name"], text=message_in(tool, "problem"))
            yield Diagnosis("warning", subject, message, Message("doctor.update_server"))
    for rule, nearest in connection.get("idle_rules", {}).items():
        message = Message("doctor.idle_rule", rule=rule)
        yield Diagnosis("warning", subject, message, Message("doctor.nearest_tool", nearest=nearest))
    if connection["changed_tools"]:
        message = Message("doctor.changed_tools", names=tuple(connection["changed_tools"]))
        yield Diagnosis("warning", subject, message, Message("doctor.accept", name=connection["name"]))
