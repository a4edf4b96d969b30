"""The activity command: recent calls, one call, or the summary of a period."""

import json
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, NamedTuple, get_args

import typer

from ..core.message import Message
from ..operators.shapes import Call, CallState, Summary
from ..terminal.sign_in import session
from .context import ConfigOption, HomeOption, JsonOption
from .periods import moment
from .usage import BadUsage, keyword

if TYPE_CHECKING:
    from ..operators.client import Operator
    from ..terminal.screen import Screen

commands = typer.Typer()

STATES: tuple[CallState, ...] = get_args(CallState)
USUAL_PERIOD = "24h"


class Period(NamedTuple):
    since: float | None
    until: float | None


@commands.command()
def activity(
    call_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    summary: Annotated[bool, typer.Option("--summary")] = False,
    since: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    paid: Annotated[bool, typer.Option("--paid")] = False,
    removals: Annotated[bool, typer.Option("--removals")] = False,
    agent: str | None = None,
    state: str | None = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT")] = None,
    before: Annotated[str | None, typer.Option(metavar="ID")] = None,
    limit: Annotated[int, typer.Option(metavar="NUMBER", min=1, max=1000)] = 30,
    cleared: Annotated[bool, typer.Option("--all")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    wanted = None if state is None else keyword("state", state, STATES)
    with session(config, home) as (operator, screen):
        if call_id is not None:
            _show_one(operator.call(call_id), screen, as_json)
            return
        period = _period(USUAL_PERIOD if summary and since is None else since, until)
        calls = operator.calls(
            agent=agent,
            state=wanted,
            search=search,
            before=before,
            limit=limit,
            include_cleared=cleared or summary,
            since=period.since,
            until=period.until,
            effect="mutating" if summary else None,
            paid=paid or None,
            removals=removals or None,
        )
        totals = operator.summary(period.since or 0, period.until, agent) if summary else None
    if as_json:
        head = {**period._asdict(), **totals} if totals else {}
        print(json.dumps({**head, "calls": calls}, indent=2))
        return
    is_filtered = any((state, search, before, paid, removals))
    if totals:
        _show_totals(totals, period, agent, screen)
        screen.say(Message("terminal.listed_filtered" if is_filtered else "terminal.listed_changes"), "bold")
    # An old call that still waits must not hide behind newer ones.
    with_open_calls = not (is_filtered or agent or any(period))
    _show_rows(calls, operator, screen, limit, with_open_calls)


def _period(since: str | None, until: str | None) -> Period:
    def read(given: str | None) -> float | None:
        try:
            return None if given is None else moment(given, datetime.now())
        except ValueError:
            message = Message("terminal.period_unreadable", given=given or "")
            raise BadUsage(message) from None

    start, end = read(since), read(until)
    if start is not None and end is not None and end <= start:
        message = Message("terminal.period_backwards", since=_date(start), until=_date(end))
        raise BadUsage(message)
    return Period(start, end)


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(max(seconds, 0)).strftime("%Y-%m-%d %H:%M")


def _show_one(call: Call, screen: "Screen", as_json: bool) -> None:
    from ..terminal.cards import card

    if as_json:
        print(json.dumps(call, indent=2))
    else:
        screen.show(card(call, screen.words))


def _show_totals(summary: Summary, period: Period, agent: str | None, screen: "Screen") -> None:
    from ..terminal.evidence import totals
    from ..terminal.lines import Line

    title = Message("terminal.period_open", since=_date(period.since or 0))
    if period.until is not None:
        title = Message("terminal.period", since=_date(period.since or 0), until=_date(period.until))
    if agent:
        title = Message("terminal.period_agent", period=title, agent=agent)
    screen.show([Line(screen.words(title), "bold"), *totals(summary, screen.words)])
    screen.gap()


def _show_rows(
    calls: list[Call], operator: "Operator", screen: "Screen", limit: int, with_open_calls: bool
) -> None:
    from ..terminal.rows import row

    if len(calls) == limit:
        screen.say(Message("terminal.older_calls", id=calls[-1]["id"]))
    elif not calls:
        screen.say(Message("terminal.no_calls"))
    if with_open_calls:
        listed = {call["id"] for call in calls}
        calls = calls + [call for call in operator.welcome["open_calls"] if call["id"] not in listed]
    screen.show(row(call, screen.words) for call in reversed(calls))
    if operator.welcome["locked"]:
        screen.say(Message("terminal.locked"), "bold red")
