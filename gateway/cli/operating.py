"""One operator action each, and the two clients."""

import typer

commands = typer.Typer()
