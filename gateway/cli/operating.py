"""One operator action each, and the two clients."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from ..core.calls import AGENT_LEFT
from ..core.message import Message
from ..errors import EcluseError
from ..home.state import NoConfigError, find_config, find_home
from ..operators.shapes import Call, Mode, Outcome
from ..terminal.keys import is_yes, keyboard
from ..terminal.sign_in import Dialer, at_keyboard, connected, session
from ..text.printing import language
from ..text.words import Words
from .context import ConfigOption, HomeOption, JsonOption, project_state
from .usage import BadUsage, either, keyword

if TYPE_CHECKING:
    from ..terminal.screen import Screen

commands = typer.Typer()

CallId = Annotated[str, typer.Argument(metavar="ID")]
AgentArgument = Annotated[str | None, typer.Argument(metavar="[AGENT]")]
AgentOption = Annotated[str | None, typer.Option("--agent")]
NoteOption = Annotated[str | None, typer.Option("--note", metavar="TEXT")]

MODES: tuple[Mode, ...] = get_args(Mode)
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


def _report(screen: "Screen", code: str, call: Call) -> None:
    from ..terminal.rows import action_name

    screen.say(Message(code, tool=action_name(call), id=call["id"]))


@commands.command()
def watch(config: ConfigOption = None, home: HomeOption = None) -> None:
    from ..home.launch import ensure_running
    from ..terminal.screen import Screen
    from ..terminal.watch import Watch

    ensure_running(find_config(config), project_state(config, home))
    dial = Dialer(config, home, events=True)
    operator = dial()
    project = operator.welcome["project"]
    screen = Screen(language())
    with suppress(KeyboardInterrupt), keyboard() as keys:
        screen.say(Message("terminal.watching", project=project["id"]), "bold")
        if not keys.present:
            screen.say(Message("terminal.no_keyboard"))
        watching = Watch(operator, dial, screen, keys)
        try:
            watching.run()
        finally:
            watching.operator.close()


@commands.command("open")
def open_(
    print_only: Annotated[bool, typer.Option("--print")] = False,
    projects: Annotated[bool, typer.Option("--projects")] = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..home.launch import ensure_running, projects_link
    from ..terminal.browser import console_address, open_console

    path = None
    with suppress(NoConfigError):
        path = None if projects else find_config(config)
    if path:
        ensure_running(path, project_state(config, home))
        with connected(config, home) as operator:
            address = console_address(operator)
    else:
        address = projects_link(find_home(home))
    if print_only:
        print(address)
    else:
        open_console(address, Words(language(), sys.stdout.encoding))


@commands.command()
def approve(call_id: CallId, config: ConfigOption = None, home: HomeOption = None) -> None:
    with session(config, home) as (operator, screen):
        card = operator.call(call_id)
        is_new = card["state"] == "awaiting_approval" and card["hold"] in ("server_changed", "tool_changed")
        if is_new and at_keyboard():  # The card that its operator read may be the earlier one.
            screen.say(Message(f"terminal.hold_{card['hold']}"), "bold")
            screen.say(Message("terminal.ask_approve_changed"), "bold")
            if not is_yes(sys.stdin.readline()):
                raise EcluseError(Message("setup.nothing_changed"))
        call = operator.approve(call_id, version=card["version"] if is_new else None)
    if call["state"] == "refused":
        reason = str(call["reason"])
        why = Message(f"terminal.reason_{reason}")
        raise EcluseError(Message("command.forbidden_now", id=call_id, reason=reason, why=why))
    _report(screen, "terminal.approved", call)
    if call.get("agent_left"):
        screen.say(AGENT_LEFT, "bold")


@commands.command()
def refuse(
    call_id: CallId, note: NoteOption = None, config: ConfigOption = None, home: HomeOption = None
) -> None:
    with session(config, home) as (operator, screen):
        _report(screen, "terminal.refused", operator.refuse(call_id, note=note))
        screen.say(Message("terminal.how_to_resume"))


@commands.command()
def close(
    call_id: CallId, note: NoteOption = None, config: ConfigOption = None, home: HomeOption = None
) -> None:
    with session(config, home) as (operator, screen):
        _report(screen, "terminal.closed", operator.close_call(call_id, note=note))


@commands.command()
def inspect(
    call_id: CallId,
    words: Annotated[list[str] | None, typer.Argument(metavar="[NOTE]")] = None,
    note: str | None = None,
    outcome: Annotated[str | None, typer.Option(metavar="applied|not_applied|partial")] = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    if (text := either(" ".join(words) if words else None, note, "note")) is None:
        raise BadUsage(Message("usage.no_note", id=call_id))
    found = None if outcome is None else keyword("outcome", outcome, OUTCOMES)
    with session(config, home) as (operator, screen):
        _report(screen, "terminal.inspected", operator.inspect(call_id, text, found))
        if operator.status()["locked"]:
            screen.say(Message("terminal.locked"))
        elif operator.welcome["locked"]:
            screen.say(Message("terminal.unlocked"))


@commands.command()
def survey(call_id: CallId, config: ConfigOption = None, home: HomeOption = None) -> None:
    from ..terminal.evidence import findings

    with session(config, home) as (operator, screen):
        screen.show(findings(operator.survey(call_id), screen.words))


@commands.command()
def restore(
    call_id: CallId,
    only: Annotated[list[str] | None, typer.Option("--only", metavar="NAME")] = None,
    force: Annotated[bool, typer.Option("--force")] = False,
    discard: Annotated[bool, typer.Option("--discard")] = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..terminal.restoring import Consent, go_back

    with session(config, home) as (operator, screen):
        go_back(operator, screen, keyboard(), call_id, Consent(force, discard), only)


@commands.command()
def history(
    agent: str | None = None,
    before: Annotated[str | None, typer.Option(metavar="ID")] = None,
    limit: Annotated[int, typer.Option(metavar="NUMBER", min=1, max=1000)] = 20,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..terminal.rows import checkpoint_row

    with session(config, home) as (operator, screen):
        checkpoints = operator.checkpoints(agent, before, limit)
    if as_json:
        print(json.dumps({"checkpoints": checkpoints}, indent=2))
        return
    screen.show(checkpoint_row(each, screen.words) for each in reversed(checkpoints))
    screen.say(Message("terminal.history_how" if checkpoints else "terminal.no_checkpoints"))


@commands.command()
def jobs(
    connection: str | None = None,
    save: Annotated[str | None, typer.Option(metavar="ID")] = None,
    folder: str | None = None,
    before: Annotated[str | None, typer.Option(metavar="ID")] = None,
    limit: Annotated[int, typer.Option(metavar="NUMBER", min=1, max=1000)] = 20,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..terminal.rows import job_lines

    if folder and not save:
        raise EcluseError(Message("jobs.folder_needs_save"))
    with session(config, home) as (operator, screen):
        paths = operator.save_job(save, folder) if save else []
        found = [] if save else operator.jobs(connection, before=before, limit=limit)
    if as_json:
        print(json.dumps({"paths": paths} if save else {"jobs": found}, indent=2))
    elif save:
        screen.say(Message("jobs.saved", paths=tuple(paths)))
    else:
        screen.show(line for job in reversed(found) for line in job_lines(job, screen.words))
        screen.say(Message("jobs.how_to_save" if found else "jobs.none"))


@commands.command()
def stop(
    name: AgentArgument = None,
    agent: AgentOption = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    agent = either(name, agent, "agent")
    with session(config, home) as (operator, screen):
        operator.stop(agent)
        screen.say(Message("terminal.agent_stopped" if agent else "terminal.all_stopped", agent=agent or ""))
        screen.say(Message("terminal.how_to_resume"))


@commands.command()
def resume(
    name: AgentArgument = None,
    agent: AgentOption = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    agent = either(name, agent, "agent")
    with session(config, home) as (operator, screen):
        operator.resume(agent)
        screen.say(Message("terminal.agent_resumed" if agent else "terminal.all_resumed", agent=agent or ""))


@commands.command()
def mode(
    name: Annotated[str | None, typer.Argument(metavar="[AGENT]")] = None,
    new: Annotated[str | None, typer.Argument(metavar="[MODE]")] = None,
    agent: AgentOption = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    if agent is not None and new is None:
        name, new = None, name
    agent = either(name, agent, "agent")
    wanted = None if new is None else keyword("mode", new, MODES)
    with session(config, home) as (operator, screen):
        modes = {each["name"]: each["mode"] for each in operator.welcome["agents"]}
        if agent is not None and agent not in modes:
            known = tuple(modes) or Message("command.none")
            raise EcluseError(Message("command.no_agent", agent=agent, known=known))
        if agent is not None and wanted is not None:
            operator.set_mode(agent, wanted)
            modes |= {each["name"]: each["mode"] for each in operator.status()["agents"]}
        for each in [agent] if agent else modes:
            screen.say(Message("terminal.agent_mode", agent=each, mode=modes[each].title()))


@commands.command()
def clear(
    name: AgentArgument = None,
    agent: AgentOption = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    agent = either(name, agent, "agent")
    with session(config, home) as (operator, screen):
        operator.clear(agent)
        screen.say(Message("terminal.cleared"))


@commands.command()
def reload(config: ConfigOption = None, home: HomeOption = None) -> None:
    with session(config, home) as (operator, screen):
        keys = operator.reload()
        screen.say(Message("terminal.reloaded"))
        if keys:
            screen.say(Message("terminal.restart_needed", keys=tuple(keys)))


def _agrees(screen: "Screen") -> bool:
    screen.say(Message("terminal.ask_accept"), "bold")
    if not (line := sys.stdin.readline()):
        raise EcluseError(Message("command.nothing_accepted"))
    return is_yes(line)


@commands.command()
def accept(
    connection: Annotated[str | None, typer.Argument()] = None,
    tool: Annotated[str | None, typer.Argument()] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y")] = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..terminal.lines import diff_lines

    with session(config, home) as (operator, screen):
        changed = [each["name"] for each in operator.welcome["connections"] if each["changed_tools"]]
        tools = [
            (name, each)
            for name in (changed if connection is None else [connection])
            for each in operator.connection(name)["tools"]
            if tool in (None, each["name"], each["upstream_name"])
        ]
        if tool is not None and not tools:
            raise EcluseError(Message("command.no_tool", connection=connection or "", tool=tool))
        if not any(each["change"] for _, each in tools):
            screen.say(Message("terminal.no_changes"))
        for name, each in tools:
            if change := each["change"]:
                screen.say(Message("terminal.tool_changed", tool=each["name"]), "bold yellow")
                screen.show(diff_lines(change["diff"], screen.words))
                if trusted := yes or _agrees(screen):
                    # The digest keeps a definition that changed again meanwhile from being trusted.
                    operator.accept(name, each["upstream_name"], change["digest"])
                code = "terminal.accepted" if trusted else "terminal.not_accepted"
                screen.say(Message(code, tool=each["name"]))


@commands.command()
def export(
    file: Annotated[str | None, typer.Argument()] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="FILE")] = None,
    force: Annotated[bool, typer.Option("--force")] = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    target = either(file, output, "file")
    with session(config, home) as (operator, screen):
        text = json.dumps(operator.export(), indent=2)
    if target is None or target == "-":
        print(text)
        return
    path = Path(target).expanduser()
    if path.is_dir():
        path /= "ecluse-diagnostic.json"
    try:
        with path.open("w" if force else "x", encoding="ascii") as saved:
            saved.write(text + "\n")
    except FileExistsError:
        raise EcluseError(Message("command.exists", path=str(path))) from None
    screen.say(Message("terminal.exported", path=str(path.resolve())))
