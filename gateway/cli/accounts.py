"""Logins and secrets."""

import typer

commands = typer.Typer()
