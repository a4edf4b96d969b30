"""Commands that set up a project and its agent clients."""

import typer

commands = typer.Typer()
