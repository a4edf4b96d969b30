"""Commands that run the gateway and ask after it."""

import typer

commands = typer.Typer()
