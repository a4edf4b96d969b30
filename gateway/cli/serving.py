"""Commands that run the gateway and ask after it."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..core.message import Message, about, sentences
from ..core.rules import MODES
from ..errors import EcluseError
from ..home.state import StateFolder, find_config, find_home, locate
from ..terminal.health import trouble
from ..text.printing import complain, say, speak
from ..text.words import message_in
from .context import ConfigOption, HomeOption, JsonOption, config_or_new, project_state

commands = typer.Typer()


@commands.command()
def serve(
    config: ConfigOption = None,
    home: HomeOption = None,
    projects: Annotated[bool, typer.Option(hidden=True)] = False,
    cause_file: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    if cause_file is None:
        _serve(config, home, projects)
        return
    # Another program started this one. Our output is a log, and that program chooses its reader's language.
    speak(lambda: "en")
    try:
        _serve(config, home, projects)
    except EcluseError as error:
        cause_file.write_text(error.message.stored(), "utf-8")
        raise


def _serve(config: Path | None, home: Path | None, projects: bool) -> None:
    from ..home import launch
    from ..server.serve import AlreadyRunning

    try:
        if projects:
            from ..projects_page.server import serve_page

            serve_page(find_home(home))
        else:
            _serve_project(config_or_new(config), find_home(home))
    except AlreadyRunning as error:
        complain(error.message)
        raise typer.Exit(launch.ALREADY_RUNNING) from None


def _serve_project(path: Path, home: Path) -> None:
    from ..config.load import load_config
    from ..config.starter import write_starter
    from ..server import serve as gateway

    if not path.exists():
        write_starter(path, home)
        say(Message("command.wrote_starter", path=str(path)), file=sys.stderr)
    settings, state = load_config(path), locate(path, home)
    state.follow(path)
    gateway.serve(settings, state)


@commands.command()
def shutdown(config: ConfigOption = None, home: HomeOption = None) -> None:
    from ..home import launch

    stopped = launch.stop(project_state(config, home))
    say(Message("command.stopped" if stopped else "command.none_running"))


@commands.command()
def status(
    as_json: JsonOption = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..home import launch

    state = project_state(config, home)
    # A script may ask for JSON every second, which must not reach editors.
    path = "/status" if as_json else "/status?check"
    if (answer := launch.ask(state, state.serving(find_config(config)), path=path)) is None:
        raise EcluseError(Message("command.not_running", id=state.project_id))
    runtime, told = answer
    if as_json:
        urls = {name: getattr(runtime, name) for name in ("mcp_url", "operator_url", "console_url")}
        print(json.dumps(urls | told | {"config": runtime.config, "state": str(state.folder)}))
        return
    say(Message("command.served", project=told["project"], url=runtime.mcp_url, pid=told["pid"]))
    if told["locked"]:
        say(Message("command.locked"))
    if told["awaiting_approval"]:
        say(Message("command.awaiting", calls=told["awaiting_approval"]))
    if told["journal_error"]:
        say(message_in(told, "journal_error"))
    for each in told["connections"]:
        line = Message(f"command.connection_{each['health']}", name=each["name"])
        say(sentences(line, trouble(each)) if each["fault"] else line)


def _check_agent(path: Path, state: StateFolder, name: str) -> None:
    """A running gateway made the token of each agent that it knows, whatever the file says by now."""
    if state.has_token("agent", name) and state.running():
        return
    from ..config.load import load_config, no_such

    if name not in (agents := load_config(path).agents):
        raise EcluseError(about(str(path), text=no_such("agent", name, agents)))


@commands.command()
def token(
    role: Annotated[str, typer.Argument()],
    name: Annotated[str | None, typer.Argument()] = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    if (role, bool(name)) not in (("operator", False), ("agent", True)):
        raise EcluseError(Message("command.token_usage"))
    state = project_state(config, home)
    if name:
        _check_agent(find_config(config), state, name)
    print(state.token(role, name or ""))


@commands.command()
def stdio(
    agent: Annotated[str, typer.Option(metavar="NAME")],
    mode: str | None = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..bridge.stdio import run_bridge

    mode = mode and mode.strip().lower()
    if mode is not None and mode not in MODES:
        raise EcluseError(Message("command.bad_mode", modes=tuple(MODES)))
    path, state = find_config(config), project_state(config, home)
    _check_agent(path, state, agent)
    run_bridge(path, state, agent, mode)
