"""Gathers the commands, and turns their errors into plain lines."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer

from .. import __version__
from ..core.message import Message
from ..errors import EcluseError, os_cause
from ..home.language import project_language
from ..text.printing import complain, speak
from .context import ConfigOption, HomeOption
from .help import Group, with_pages
from .usage import explain_usage

# Each module has `commands`, a Typer, and keeps its slow imports inside its commands.
# The value is the heading that they get in the help.
MODULES = {
    "demo": "usage.start",
    "serving": "usage.run",
    "operating": "usage.operate",
    "activity": "usage.operate",
    "listing": "usage.operate",
    "setup": "usage.set_up",
    "accounts": "usage.set_up",
    "studio": "usage.studio",
}
DEBUG_VARIABLE = "ECLUSE_DEBUG"
INTERRUPTED = 130


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ecluse {__version__}")
        raise typer.Exit


def _defaults(command: Any, given: dict[str, str]) -> dict[str, Any]:
    """Options given before the command, as the defaults of every command below."""
    own = {param.name: given[flag] for param in command.params for flag in param.opts if flag in given}
    return own | {name: _defaults(below, given) for name, below in getattr(command, "commands", {}).items()}


def _root(
    context: typer.Context,
    config: ConfigOption = None,
    home: HomeOption = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    if given := {flag: str(path) for flag, path in (("--config", config), ("--home", home)) if path}:
        context.default_map = _defaults(context.command, given)


def build() -> typer.Typer:
    app = typer.Typer(
        cls=Group,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_root)
    for module, heading in MODULES.items():
        app.add_typer(with_pages(import_module(f".{module}", __package__).commands, heading))
    return app


def _explain(error: BaseException) -> tuple[Message, int]:
    """The lines that stand for an error, and the exit status."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, KeyboardInterrupt | typer.Abort):
        return Message("command.interrupted"), INTERRUPTED
    if isinstance(error, EcluseError):
        return error.message, 1
    if isinstance(error, typer.TyperException):
        return explain_usage(error), error.exit_code
    if isinstance(error, OSError) and error.filename and error.strerror:
        return Message("config.unreadable", path=str(error.filename), cause=os_cause(error)), 1
    summary = " ".join(str(error).split())[:300]
    return Message(
        "command.unexpected", kind=type(error).__name__, summary=summary, variable=DEBUG_VARIABLE
    ), 1


def _named_config(words: list[str]) -> str | None:
    """Read here, since help and a mistake's message come before Typer has read the whole line."""
    named = None
    for word, following in zip(words, [*words[1:], None], strict=True):
        if word == "--config":
            named = following
        elif word.startswith("--config="):
            named = word.partition("=")[2]
    return named


def run(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write to a pipe or a file in a legacy code page, which lacks most letters.
            is_chosen = os.environ.get("PYTHONIOENCODING") and not sys.flags.ignore_environment
            legacy = sys.platform == "win32" and not is_chosen
            stream.reconfigure(encoding="utf-8" if legacy else None, errors="backslashreplace")
    # Given a list, Typer leaves `*` and `%NAME%` alone on Windows: they may be part of a note.
    words = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    speak(lambda: project_language(_named_config(words)))
    try:
        status = build()(words, prog_name="ecluse", standalone_mode=False)
        if sys.stdout is not None:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except (Exception, KeyboardInterrupt, BaseExceptionGroup) as error:
        if os.environ.get(DEBUG_VARIABLE, "0") not in ("", "0"):
            raise
        message, status = _explain(error)
        complain(message)
    sys.exit(status if isinstance(status, int) else 0)
