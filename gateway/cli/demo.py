"""The demo."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from ..core.message import Message
from ..errors import EcluseError
from ..text.printing import speak
from .context import ConfigOption, HomeOption
from .usage import keyword

commands = typer.Typer()


@commands.command()
def demo(
    auto: Annotated[bool, typer.Option("--auto")] = False,
    language: Annotated[str | None, typer.Option(metavar="en|fr")] = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..demo.stage import open_stage
    from ..demo.tour import Quit, Tour
    from ..terminal.keys import Keyboard, keyboard
    from ..terminal.screen import Screen
    from ..text.catalog import LANGUAGES
    from ..text.words import system_language

    chosen = system_language() if language is None else keyword("language", language, LANGUAGES)
    speak(lambda: chosen)
    keys = Keyboard() if auto else keyboard()
    if not auto and not keys.present:
        raise EcluseError(Message("command.demo_needs_terminal"))
    screen = Screen(chosen)
    screen.say(Message("demo.title"), "bold")
    screen.say(Message("demo.welcome"))
    screen.say(Message("demo.welcome_auto" if auto else "demo.welcome_you"))
    screen.say(Message("demo.starting"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(Quit), open_stage(chosen) as stage, keys:
        Tour(stage, screen, keys).run()
    screen.say(Message("demo.tidied"))
