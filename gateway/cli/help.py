"""The help pages, from the catalog. Typer's own have English words that cannot be replaced."""

from collections import defaultdict
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from ..core.message import Message
from ..text.catalog import knows
from ..text.printing import spoken

Rows = list[tuple[str, str]]


def help_code(path: list[str], parameter: str | None = None) -> str:
    """The entry for a command, such as `["secret", "set"]`, or for one of its parameters."""
    command = f"help.{'-'.join(path) or 'ecluse'}"
    if parameter is None:
        return command
    own = f"{command}_{parameter}"
    return own if knows(own) else f"help.any_{parameter}"


def placeholder(name: str) -> Message | str:
    """A word in capitals, such as FILE. One that the catalog lacks is the same in French."""
    word = Message(f"usage.word_{name}")
    return word if knows(word.code) else name


def _word(name: str) -> str:
    word = placeholder(name)
    return spoken(word) if isinstance(word, Message) else word


def _path(context: Any) -> list[str]:
    return [*_path(context.parent), context.info_name] if context.parent else []


def _summary(path: list[str]) -> str:
    return spoken(Message(help_code(path), variable=f"${{{_word('NAME')}}}"))


def _spelling(param: Any) -> str:
    word = _word((param.metavar or param.name.upper()).strip("[]"))
    if param.param_type_name == "argument":
        return word if param.required else f"[{word}]"
    flags = " / ".join(
        filter(None, (", ".join(sorted(param.opts, key=len)), ", ".join(param.secondary_opts)))
    )
    return flags if param.is_flag else f"{flags} {word}"


def _description(path: list[str], param: Any) -> str:
    text = Message(help_code(path, param.name))
    if param.required:
        text = Message("usage.required", help=text)
    elif param.default is True:
        text = Message("usage.default", help=text, value=max(param.opts, key=len))
    elif param.default:
        text = Message("usage.default", help=text, value=param.default)
    return spoken(text)


def _write_page(command: Any, context: Any, page: Any) -> None:
    path = _path(context)
    sections: dict[Message, Rows] = defaultdict(list)
    for param in sorted(command.get_params(context), key=lambda each: each.param_type_name):
        if not param.hidden:
            is_argument = param.param_type_name == "argument"
            heading = Message("usage.arguments" if is_argument else "usage.options")
            sections[heading].append((_spelling(param), _description(path, param)))
    line = [context.command_path, "[OPTIONS]"]
    line += [_spelling(param) for param in command.params if param.param_type_name == "argument"]
    if below := getattr(command, "commands", {}):
        line.append(_word("COMMAND"))
    for name, each in below.items():
        heading = Message("usage.commands" if path else each.rich_help_panel)
        sections[heading].append((name, _summary([*path, name])))
    page.write_text(spoken(Message("usage.line", line=" ".join(line))))
    page.write_paragraph()
    page.write_text(_summary(path))
    for heading, rows in sections.items():
        page.write_paragraph()
        page.write_text(spoken(heading))
        with page.indentation():
            page.write_dl(rows)


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_page(self, ctx, formatter)


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_page(self, ctx, formatter)


def with_pages(commands: typer.Typer, heading: str) -> typer.Typer:
    """Give these commands our help pages, and list them under the catalog's entry `heading`."""
    for command in commands.registered_commands:
        command.cls, command.rich_help_panel = Command, heading
    for group in commands.registered_groups:
        group.cls, group.rich_help_panel = Group, heading
        if group.typer_instance:
            with_pages(group.typer_instance, heading)
    return commands
