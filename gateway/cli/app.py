"""Gathers the commands, and turns their errors into plain lines."""

import sys
from importlib import import_module

import typer

from ..errors import EcluseError

# Each module has `commands`, a Typer, and keeps its slow imports inside its commands.
MODULES = ("serving", "touring", "operating", "listing", "setup", "accounts", "studio")


def run() -> None:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for module in MODULES:
        app.add_typer(import_module(f".{module}", __package__).commands)
    try:
        app()
    except EcluseError as error:
        sys.exit(f"ecluse: {error}")
