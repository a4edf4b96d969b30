"""Commands for teams: named operators, the passphrase and migration."""

import sys
import time
from typing import Annotated, Literal

import typer

from ..core.message import Message
from ..errors import EcluseError
from ..home.state import StateFolder, find_config
from ..terminal.sign_in import TOKEN_VARIABLE, ask_passphrase, at_keyboard, connected
from ..text.printing import say, spoken
from .context import ConfigOption, HomeOption, project_state

commands = typer.Typer()
operator = typer.Typer()
passphrase = typer.Typer()
commands.add_typer(operator, name="operator")
commands.add_typer(passphrase, name="passphrase")

NameArgument = Annotated[str, typer.Argument(metavar="NAME")]


@commands.command()
def migrate(config: ConfigOption = None, home: HomeOption = None) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from ..config.load import load_config
    from ..home.vault import Vault
    from ..journal.opening import machine_id
    from ..journal.payloads import PayloadFiles
    from ..server import migrate as migration

    settings, state = load_config(find_config(config)), project_state(config, home)
    state.create()
    if not (database := Vault(state).expand(settings.project.database or "")):
        raise EcluseError(Message("command.no_database", path=str(settings.path)))
    rules = settings.rules(machine_id(state))
    files = PayloadFiles(state.subfolder("payloads"), settings.limits.payload_bytes)
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(spoken(Message("command.copying"), sys.stderr), total=None)
        moved = migration.migrate(
            state,
            database,
            rules,
            files,
            lambda done, total: bar.update(task, completed=done, total=total),
            settings.limits.lease_seconds,
        )
    if moved is None:
        say(Message("command.nothing_to_move"))
        return
    say(Message("command.moved", calls=moved.calls, open=moved.open_calls))
    say(Message("command.old_journal", path=str(state.journal)))
    for name in moved.clashes:
        say(Message("command.operator_clash", name=name))
    if moved.locked:
        say(Message("command.locked_everywhere"))


@operator.command("add")
def add_operator(name: NameArgument, config: ConfigOption = None, home: HomeOption = None) -> None:
    with connected(config, home) as gateway:
        print(gateway.request("operators.add", name=name)["token"])
    say(Message("command.token_once", variable=TOKEN_VARIABLE), file=sys.stderr)


@operator.command("list")
def list_operators(config: ConfigOption = None, home: HomeOption = None) -> None:
    from ..text.words import visible

    with connected(config, home) as gateway:
        operators = gateway.request("operators.list")["operators"]
    for each in operators:
        print(time.strftime("%Y-%m-%d", time.localtime(each["created_at"])), visible(each["name"]))
    if not operators:
        say(Message("command.no_operators"), file=sys.stderr)


@operator.command("revoke")
def revoke_operator(name: NameArgument, config: ConfigOption = None, home: HomeOption = None) -> None:
    with connected(config, home) as gateway:
        gateway.request("operators.revoke", name=name)
    say(Message("command.revoked", name=name))


def _ask(which: Literal["current", "new", "again"]) -> str:
    return ask_passphrase(Message(f"command.ask_{which}"), Message(f"command.missing_{which}"))


def _check_current(state: StateFolder) -> bool:
    """Ask for the passphrase if there is one, and say whether there was."""
    from ..operators.passphrase import matches, stored

    record = stored(state)
    if record is not None and not matches(record, _ask("current")):
        raise EcluseError(Message("command.wrong_passphrase"))
    return record is not None


# Extra words are taken here, since the usual complaint about them would print the passphrase.
@passphrase.command("set", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def set_passphrase(context: typer.Context, config: ConfigOption = None, home: HomeOption = None) -> None:
    from ..operators.passphrase import LONGEST, SHORTEST, store

    if context.args:
        raise EcluseError(Message("command.passphrase_alone"))
    state = project_state(config, home)
    _check_current(state)
    new = _ask("new")
    if not SHORTEST <= len(new.strip()) <= len(new) <= LONGEST:
        raise EcluseError(Message("command.passphrase_length", shortest=SHORTEST, longest=LONGEST))
    if at_keyboard() and _ask("again") != new:
        raise EcluseError(Message("command.passphrases_differ"))
    store(state, new)
    say(Message("command.passphrase_set"))
    if state.running():
        say(Message("command.still_connected"))


@passphrase.command("clear")
def clear_passphrase(config: ConfigOption = None, home: HomeOption = None) -> None:
    from ..operators.passphrase import store

    state = project_state(config, home)
    if _check_current(state):
        store(state, None)
        say(Message("command.passphrase_removed"))
    else:
        say(Message("command.no_passphrase"))
