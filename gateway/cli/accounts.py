"""Logins and secrets."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.message import Message, sentences
from ..errors import EcluseError
from ..home.state import find_config
from ..text.printing import language, say, spoken
from .context import ConfigOption, HomeOption, project_state

if TYPE_CHECKING:
    from ..config.model import Connection
    from ..home.vault import Vault

commands = typer.Typer()
secret = typer.Typer()
commands.add_typer(secret, name="secret")

ConnectionArgument = Annotated[str, typer.Argument(metavar="CONNECTION")]
NameArgument = Annotated[str, typer.Argument(metavar="NAME")]

PLACES = {"keyring": Message("command.in_keyring"), "file": Message("command.in_file")}
SECRET_BYTES = 64 * 1024  # far above any key or certificate


@commands.command()
def login(
    name: ConnectionArgument,
    browser: bool = True,
    timeout: Annotated[float, typer.Option(metavar="NUMBER", min=0)] = 300,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    import threading
    import webbrowser

    from ..upstream.oauth import Login

    connection, vault = _connection(name, config), _vault(config, home)
    if not connection.url:
        raise EcluseError(Message("command.no_url", name=name))
    if any(header.lower() == "authorization" for header in connection.headers):
        raise EcluseError(Message("command.own_header", name=name))

    def show(url: str) -> None:
        say(Message("command.log_in_at", name=name, url=url))
        if browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    account = Login(name, vault.expand(connection.url), connection.oauth, vault)
    from ..upstream.oauth_steps import log_in

    try:
        tokens = log_in(account, show, timeout, language())
    except EcluseError as error:
        raise EcluseError(Message("command.not_logged_in", name=name, cause=error.message)) from None
    say(Message("command.logged_in", name=name, place=PLACES[account.keep(tokens)]))


@commands.command()
def logout(name: ConnectionArgument, config: ConfigOption = None, home: HomeOption = None) -> None:
    from ..config.load import load_config
    from ..upstream.oauth import Login

    # The connection may have left the config since the login.
    connection = load_config(find_config(config)).connections.get(name)
    url, settings = (connection.url or "", connection.oauth) if connection else ("", None)
    account = Login(name, url, settings, _vault(config, home))
    if account.unshare():
        say(Message("login.left_shared", name=name))
        return
    if (tokens := account.forget()) is None:
        _connection(name, config)
        say(Message("command.no_login", name=name))
        return
    from ..upstream.oauth_steps import revoke

    notes = []
    try:
        if not revoke(account, tokens):
            notes.append(Message("command.not_revoked", cause=Message("command.no_revocation")))
    except EcluseError as error:
        notes.append(Message("command.not_revoked", cause=error.message))
    say(sentences(Message("command.logged_out", name=name), *notes))


# Extra words are taken here, since the usual complaint about them would print the secret.
@secret.command("set", context_settings={"allow_extra_args": True})
def set_secret(
    context: typer.Context, name: NameArgument, config: ConfigOption = None, home: HomeOption = None
) -> None:
    if context.args:
        raise EcluseError(Message("command.name_alone"))
    _require_name(name)
    vault = _vault(config, home)
    place = vault.set(name, _value(name))
    say(Message("command.secret_kept", name=name, place=PLACES[place], variable=f"${{{name}}}"))
    if os.environ.get(name):
        say(Message("command.also_variable", name=name))
    if project_state(config, home).running():
        say(Message("command.old_value"))


@secret.command("delete")
def delete_secret(name: NameArgument, config: ConfigOption = None, home: HomeOption = None) -> None:
    _require_name(name)
    if not _vault(config, home).delete(name):
        raise EcluseError(Message("command.no_secret", name=name))
    say(Message("command.secret_deleted", name=name))


def _vault(config: Path | None, home: Path | None) -> "Vault":
    from ..home.vault import Vault

    return Vault(project_state(config, home))


def _connection(name: str, config: Path | None) -> "Connection":
    from ..config.load import load_config, no_such

    connections = load_config(find_config(config)).connections
    if name not in connections:
        raise EcluseError(no_such("connection", name, connections))
    return connections[name]


def _require_name(name: str) -> None:
    from ..home.vault import NAME

    if not NAME.fullmatch(name):
        raise EcluseError(Message("command.bad_secret_name"))


def _value(name: str) -> str:
    from getpass import getpass

    from ..system.text_files import decode

    if sys.stdin.isatty():
        try:
            value = getpass(spoken(Message("command.ask_value", name=name)))
        except EOFError:
            value = ""
    elif len(data := sys.stdin.buffer.read(SECRET_BYTES + 1)) > SECRET_BYTES:
        raise EcluseError(Message("command.value_too_long", most=SECRET_BYTES // 1024))
    else:
        try:
            value = decode(data)
        except UnicodeError:
            raise EcluseError(Message("command.value_not_text")) from None
    if not (value := value.strip()):
        raise EcluseError(Message("command.value_empty"))
    # An old Windows console gives Ctrl+V as a control character, and the hidden prompt would not show it.
    if not "".join(value.split()).isprintable():
        raise EcluseError(Message("command.value_control"))
    return value
