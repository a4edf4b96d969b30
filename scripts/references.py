"""Writes the manual's tables of operator methods and of commands, from their declarations.

Run `python -m scripts.references` after changing either. A test fails while a table is out of date.
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from ecluse.cli import app
from ecluse.cli.help import help_code
from ecluse.core.message import Message
from ecluse.operators.methods import METHODS
from ecluse.text.catalog import render

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"
TABLE = re.compile(r"(?<=<!-- scripts.references -->\n)(\|.*\n)*")
EVERYWHERE = ("--config", "--home", "--help")


def _methods() -> Iterator[str]:
    yield "| Method | Params | Result | Job |\n|---|---|---|---|"
    for name, method in METHODS.items():
        fields = method.model_fields.items()
        params = ", ".join(f"`{key}`{'' if field.is_required() else '?'}" for key, field in fields)
        result = f"`{method.gives.__name__}`" if method.gives else ""
        job = " ".join(inspect.cleandoc(method.__doc__ or "").split())
        yield f"| `{name}`{' †' if method.is_local else ''} | {params} | {result} | {job} |"


def _usage(param: Any) -> str:
    word = (param.metavar or param.name.upper()).strip("[]").replace("|", r"\|")
    if param.param_type_name == "option":
        flag = max(param.secondary_opts if param.default is True else param.opts, key=len)
        word = flag if param.is_flag else f"{flag} {word}"
    return word if param.required else f"[{word}]"


def _commands(command: Any, path: list[str]) -> Iterator[str]:
    if not path:
        yield "| Command | Job |\n|---|---|"
    if below := getattr(command, "commands", None):
        for name, each in below.items():
            yield from _commands(each, [*path, name])
        return
    params = [_usage(each) for each in command.params if not each.hidden and each.opts[0] not in EVERYWHERE]
    yield f"| `{' '.join([*path, *params])}` | {render(Message(help_code(path)))} |"


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    tables = {"operator-protocol.md": _methods(), "commands.md": _commands(get_command(app.build()), [])}
    return {
        REFERENCE / name: _with_table((REFERENCE / name).read_text("utf-8"), "\n".join(rows) + "\n")
        for name, rows in tables.items()
    }


def _with_table(page: str, table: str) -> str:
    return TABLE.sub(lambda _: table, page, count=1)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")
