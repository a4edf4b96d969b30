"""Commands for teams: named operators, the passphrase and migration."""

import typer

commands = typer.Typer()
