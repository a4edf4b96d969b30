"""Commands that set up a project and its agent clients."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.message import Message
from ..errors import EcluseError
from ..home.language import project_language
from ..home.state import find_config, find_home, locate
from ..text.printing import language, say, speak
from .context import ConfigOption, HomeOption, JsonOption, config_or_new

if TYPE_CHECKING:
    from ..setup.clients.layout import Scope

commands = typer.Typer()

ClientArgument = Annotated[str, typer.Argument(metavar="CLIENT")]
YesOption = Annotated[bool, typer.Option("--yes", "-y")]
DryRunOption = Annotated[bool, typer.Option("--dry-run")]


@commands.command()
def init(
    confirm: Annotated[bool, typer.Option("--confirm")] = False,
    confirm_risky: bool | None = None,
    files: bool | None = None,
    budget: Annotated[int | None, typer.Option(metavar="CREDITS", min=0)] = None,
    pin: bool | None = None,
    copy: bool | None = None,
    sources: Annotated[list[Path] | None, typer.Option("--from", metavar="FOLDER")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y")] = False,
    dry_run: DryRunOption = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..setup.dialogue import Dialogue
    from ..setup.init import Choices, plan_init

    path = config_or_new(config)
    dialogue = Dialogue(yes, dry_run)
    choices = Choices(dialogue.offer, language(), confirm, confirm_risky, files, budget, pin, copy)
    choices.sources = [find_config(source) for source in sources or ()]
    choices.may_start = not dry_run and bool(yes or pin or dialogue.can_ask)
    nothing = Message("setup.nothing_new", path=str(path))
    # A new file takes nothing from anybody, so there is nothing to agree to.
    plan = dialogue.agree(lambda: plan_init(path, find_home(home), choices), nothing, ask=path.exists())
    if plan:
        dialogue.apply(plan, nothing)


@commands.command()
def connect(
    client: ClientArgument,
    agent: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    scope: Annotated[str | None, typer.Option(metavar="project|user")] = None,
    client_prompt: bool | None = None,
    start: bool = True,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..config.load import load_config
    from ..setup.clients import find_client
    from ..setup.connect import Wishes, plan_after_trials, plan_connect, switches_prompt_off
    from ..setup.dialogue import Dialogue
    from ..setup.findings import Findings

    path = find_config(config)
    dialogue = Dialogue(yes, dry_run)
    known = find_client(client)
    scopes: dict[str, Scope | None] = {"project": "project", "user": "user", "": None}
    if (where := (scope or "").strip().lower()) not in scopes:
        raise EcluseError(Message("setup.bad_scope", scope=str(scope)))

    def findings() -> Findings:
        return Findings(known, load_config(path), locate(path, find_home(home)))

    def ask(question: Message) -> bool:
        if not dialogue.can_ask:
            return True
        plan_connect(findings(), wishes, {})  # a mistake is reported before any question
        return dialogue.offer(question, True, True)

    wishes = Wishes((agent or "").strip() or None, scopes[where], start, prompt_off=True)
    prompt_off = switches_prompt_off(findings(), ask) if client_prompt is None else not client_prompt
    wishes = wishes._replace(prompt_off=prompt_off)

    nothing = Message("setup.already_connected", client=known.title)
    if not (plan := dialogue.agree(lambda: plan_connect(findings(), wishes, {}), nothing)):
        return
    if start and (names := tuple(dict.fromkeys(plan.to_try))):
        say(Message("setup.trying", names=names))
        plan = dialogue.show_difference(plan, plan_after_trials(plan, findings, wishes))
    dialogue.apply(plan, nothing)


@commands.command()
def disconnect(
    client: ClientArgument,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..setup.clients import find_client
    from ..setup.dialogue import Dialogue
    from ..setup.disconnect import find_project, plan_disconnect

    known = find_client(client)
    path, root, state = find_project(known, config, find_home(home))
    speak(lambda: project_language(path))  # It may have been found through the client's settings.
    nothing = Message("setup.not_connected", client=known.title)
    dialogue = Dialogue(yes, dry_run)
    if plan := dialogue.agree(lambda: plan_disconnect(known, path, root, state), nothing):
        dialogue.apply(plan, nothing)


@commands.command()
def uninstall(
    yes: YesOption = False,
    erase: Annotated[bool, typer.Option("--erase")] = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..setup import uninstall as leaving
    from ..setup.dialogue import Dialogue

    for line in () if yes else leaving.forecast(find_home(home), erase):
        say(line)
    Dialogue(yes, dry_run=False).confirm(suggested=False)
    for line in leaving.uninstall(find_home(home), erase):
        say(line)


@commands.command()
def doctor(
    as_json: JsonOption = False,
    start: bool = True,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    import json

    from ..setup.doctor import examine

    findings = []
    for finding in examine(config, find_home(home), start):
        findings.append(finding)
        if not as_json:
            print(finding.spoken(), flush=True)
    problems, warnings = (sum(each.level == level for each in findings) for level in ("problem", "warning"))
    if as_json:
        print(json.dumps({"ok": not problems, "findings": [each.as_json() for each in findings]}, indent=2))
    else:
        print()
        tally = Message("doctor.tally", problems=problems, warnings=warnings)
        say(tally if problems or warnings else Message("doctor.all_well"))
    raise typer.Exit(1 if problems else 0)


@commands.command()
def hook(
    client: Annotated[str, typer.Argument(metavar="CLIENT")],
    agent: Annotated[str, typer.Option(metavar="NAME")],
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    # Here for the help: the `ecluse` command runs the hook without loading this module.
    from ..hook.run import run_hook

    paths = [f"--{name}={path}" for name, path in (("config", config), ("home", home)) if path]
    run_hook([client, f"--agent={agent}", *paths])
