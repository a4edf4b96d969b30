"""The tools command."""

import itertools
import json
import re
import sys
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.message import Message
from ..errors import EcluseError
from ..operators.shapes import Connection, Tool
from ..terminal.health import trouble
from ..terminal.sign_in import connected
from ..text.printing import language
from ..text.words import Words, message_in, visible
from .context import ConfigOption, HomeOption, JsonOption

if TYPE_CHECKING:
    from ..terminal.screen import Screen

commands = typer.Typer()

COMMENT_WIDTH = 100


@commands.command()
def tools(
    connection: Annotated[str | None, typer.Argument()] = None,
    as_json: JsonOption = False,
    suggest: Annotated[bool, typer.Option("--suggest")] = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    from ..terminal.screen import Screen

    with connected(config, home) as operator:
        names = [each["name"] for each in operator.welcome["connections"]]
        if connection is not None and connection not in names:
            known = Message("command.it_has", names=tuple(names)) if names else Message("command.it_has_none")
            raise EcluseError(Message("command.no_connection", name=connection, known=known))
        found = [operator.connection(name) for name in names if connection in (None, name)]
    if as_json:
        for each in found:
            each.pop("log", None)
            each["tools"] = _likely_reads(each) if suggest else each["tools"]
        print(json.dumps({"connections": found}, indent=2))
    elif suggest:
        # In ASCII, so that a console's code page cannot spoil the file that this is added to.
        for line in _suggestions(found, Words(language(), "ascii")):
            print(line.encode("ascii", "backslashreplace").decode())
    else:
        _show(found, Screen(language()))


def _likely_reads(connection: Connection) -> list[Tool]:
    from ..core.suggest import likely_read

    return [
        tool
        for tool in connection["tools"]
        if tool["source"] == "default"
        and not (tool["withheld"] or tool["change"])
        and likely_read(tool["upstream_name"], tool["description"], tool["annotations"])
    ]


def _suggestions(connections: list[Connection], words: Words) -> Iterator[str]:
    """TOML to paste into the config."""
    reads = [(each, _likely_reads(each)) for each in connections]
    if any(found for _, found in reads):
        yield from _comment(words(Message("listing.suggest_warning")))
    elif not connections:
        yield f"# {words(Message('listing.tools_no_connection'))}"
    for each, found in reads:
        if not found:
            yield ""
            code = "listing.suggest_none" if each["tools"] else "listing.suggest_no_tools"
            yield "# " + words(Message(code, connection=each["name"]))
        for tool in found:
            yield ""
            if description := " ".join((tool["description"] or "").split()):
                yield from _comment(visible(description), most_lines=4)
            yield f"[connections.{_key(each['name'])}.tools.{_key(tool['upstream_name'])}]"
            yield 'effect = "read"'


def _comment(text: str, most_lines: int | None = None) -> list[str]:
    return [f"# {row}" for row in textwrap.wrap(text, COMMENT_WIDTH, max_lines=most_lines)]


def _key(name: str) -> str:
    if re.fullmatch(r"[\w-]+", name, re.ASCII):
        return name
    return '"{}"'.format(re.sub(r"[^\w ./-]", lambda sign: f"\\U{ord(sign[0]):08X}", name, flags=re.ASCII))


def _show(connections: list[Connection], screen: "Screen") -> None:
    if not connections:
        screen.say(Message("listing.tools_no_connection"))
    for number, each in enumerate(connections):
        if number:
            screen.gap()
        name, count = each["name"], len(each["tools"])
        screen.say(Message("listing.tools_heading", connection=name, kind=each["kind"], count=count), "bold")
        if each["health"] != "ready":
            screen.say(
                Message(f"listing.tools_{each['health']}", error=trouble(each) if each["fault"] else ""),
                "yellow",
            )
        if each["open_project"]:
            screen.say(Message("listing.tools_open_project", name=each["open_project"]))
        if each["expected_project"]:
            screen.say(Message("listing.tools_expected_project", name=each["expected_project"]))
        if each["tools"]:
            _table(each["tools"], screen)
        for rule, nearest in each.get("idle_rules", {}).items():
            screen.say(Message("listing.tools_idle_rule", rule=rule, nearest=nearest), "yellow")
        for tool in each["tools"]:
            if tool["withheld"] or tool["problem"]:
                code = "listing.tools_withheld" if tool["withheld"] else "listing.tools_problem"
                screen.say(Message(code, tool=tool["name"], problem=message_in(tool, "problem")), "yellow")
            if tool["change"]:
                screen.say(Message("listing.tools_changed", tool=tool["name"]), "yellow")
    if any(map(_likely_reads, connections)):
        screen.gap()
        screen.say(Message("listing.tools_hint"))


def _table(listed: list[Tool], screen: "Screen") -> None:
    """A row a tool. Where the reasons do not fit beside the rows, each goes once under its own."""
    from ..terminal.lines import Line

    words = screen.words
    ordered = sorted(listed, key=lambda tool: (tool["effect"] != "read", tool["why"], tool["name"]))
    columns = ("tool", "effect", "held", "locks", "paid")
    cells = [[words(Message(f"listing.column_{name}")) for name in columns]]
    for tool in ordered:
        facts = (
            words(Message("listing.cell_yes" if fact else "listing.cell_no"))
            for fact in (tool["confirm"], tool["locks"], tool["paid"])
        )
        cells.append([visible(tool["name"]), words(Message(f"listing.cell_{tool['effect']}")), *facts])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    heading, *texts = ("  ".join(map(str.ljust, row, widths)) for row in cells)
    rows = [(text, words(message_in(tool, "why"))) for text, tool in zip(texts, ordered, strict=True)]
    if not sys.stdout.isatty() or all(len(text) + 2 + len(why) <= screen.width for text, why in rows):
        screen.show([Line(f"{heading}  {words(Message('listing.column_why'))}", "dim")])
        screen.show(Line(f"{text}  {why}") for text, why in rows)
        return
    screen.show([Line(heading.rstrip(), "dim")])
    for why, group in itertools.groupby(rows, key=lambda row: row[1]):
        screen.show(Line(text.rstrip()) for text, _ in group)
        screen.show(Line(f"    {row}", "dim") for row in textwrap.wrap(why, screen.width - 4))
