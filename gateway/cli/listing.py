"""The tools command."""

import typer

commands = typer.Typer()
