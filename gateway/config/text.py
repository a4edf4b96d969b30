"""Text files as people save them: reading them, and writing them back the same way.

The hook imports this before every tool call of a client, so slow imports stay inside functions.
"""

import codecs
import errno
import os
import re
import stat
import sys
import time
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import EcluseError

# Names that Windows keeps for devices, in any folder and with any extension.
DEVICE = r"(?i:con|prn|aux|nul|conin\$|conout\$|com[0-9¹²³]|lpt[0-9¹²³]) *(?:\.|$)"

# The id names a folder, on every platform.
PROJECT_ID = re.compile(rf"(?!{DEVICE})\w([\w .-]{{0,62}}[\w-])?")
PROJECT_ID_RULE = (
    'use up to 64 letters, digits, spaces, dots or dashes, such as "harbour", '
    "and not a name that Windows reserves (CON, PRN, AUX, NUL, COM1, LPT1 and the like)"
)

BOM = "\ufeff"
# UTF-32 comes first, since its little-endian mark starts with UTF-16's.
MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# On Windows a virus scanner or an indexer holds a file that has just changed, for a moment.
BUSY_PAUSES = (0.02, 0.05, 0.1, 0.3, 0.5) if sys.platform == "win32" else ()


class ConfigError(EcluseError):
    """A config file that cannot be used. The message names the file and the key."""


def encoding_of(data: bytes) -> str:
    """The codec that reads these bytes, and that writes them back the same way, BOM included."""
    for mark, codec in MARKS:
        if data.startswith(mark):
            return codec
    head = data[:4096]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if len(data) % 2 == 0 and abs(even - odd) * 4 > len(head):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8" if _mostly_utf8(data) else _ansi_codec(data)


def _mostly_utf8(data: bytes) -> bool:
    """True also for UTF-8 with a stray byte, which must be reported and not read as a code page."""
    readable = data.decode("utf-8", "ignore")
    stray = len(data) - len(readable.encode())
    return len(readable) - len(readable.encode("ascii", "ignore")) >= stray


def _ansi_codec(data: bytes) -> str:
    """What Notepad calls ANSI: this machine's code page, or the Western one where it has none."""
    import locale

    for codec in (locale.getencoding(), "cp1252"):
        with suppress(UnicodeError, LookupError):
            if data.decode(codec).encode(codec) == data:
                return codec
    return "latin-1"


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def decode(data: bytes) -> str:
    """The text as a clean file would give it: no BOM, and LF line ends. Raises `UnicodeDecodeError`."""
    return _with_line_feeds(data.decode(encoding_of(data)).lstrip(BOM))


def encode_like(original: bytes, text: str) -> bytes:
    """`text` in the encoding, BOM and line ends of `original`.

    Raises `UnicodeEncodeError` if that is a code page and lacks one of the characters.
    """
    codec = encoding_of(original)
    old = original.decode(codec)
    body = old.lstrip(BOM)
    text = text.lstrip(BOM)
    if "\r" in body or "\n" in body:
        # Where a faulty tool doubled the CRs, `decode` left one, and it belongs to the line.
        text = _with_line_ends_of(body, text if "\r\r\n" in body else text.replace("\r\n", "\n"))
    return (old[: len(old) - len(body)] + text).encode(codec)


def _with_line_ends_of(old: str, text: str) -> str:
    crlf, total = old.count("\r\n"), old.count("\n")
    if crlf in (0, total):
        return text.replace("\n", "\r\n" if crlf else "\n" if total else "\r")
    # Mixed line ends: a line that stays keeps its own, and a new one takes the commonest.
    usual = "\r\n" if 2 * crlf >= total else "\n"
    before, after = old.split("\n")[:-1], text.split("\n")
    last, tail = after.pop(), []
    while before and after and before[-1].removesuffix("\r") == after[-1]:
        after.pop()
        tail.append(before.pop() + "\n")
    ends: dict[str, list[str]] = {}
    for line in reversed(before):
        ends.setdefault(line.removesuffix("\r"), []).append("\r\n" if line.endswith("\r") else "\n")
    head = [line + (ends[line].pop() if ends.get(line) else usual) for line in after]
    return "".join([*head, *reversed(tail), last])


def replace_file(
    path: Path, data: bytes, *, mode: int = 0o666, last_check: Callable[[], None] | None = None
) -> None:
    """Write a file in one step, through links, keeping its mode and owner. An error means no change.

    `mode` is for a new file. `last_check` runs when only the swap is left, and may raise to call it off.
    """
    path = Path(os.path.realpath(path))
    old = path.stat() if path.exists() else None
    if old and not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    draft = path.with_name(f".ecluse-{os.urandom(6).hex()}.tmp")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        with open(os.open(draft, flags, 0o600 if old else mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old:
            _copy_rights(old, draft)
        for pause in (*BUSY_PAUSES, None):
            if last_check:
                last_check()
            try:
                return os.replace(draft, path)
            except PermissionError:
                if pause is None:
                    raise
                time.sleep(pause)
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_rights(old: os.stat_result, draft: Path) -> None:
    # Some file systems have neither owners nor modes, and only root may give a file away.
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(old.st_mode))


def parse_toml(data: bytes, path: Path) -> dict[str, Any]:
    """The tables in `data`, which was read from `path`."""
    try:
        text = decode(data)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise ConfigError(
            f"{path}, line {line}: the file is damaged or mixes two encodings. Save it again as UTF-8."
        ) from None
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        from .slips import explain_syntax, refuse_windows_paths

        refuse_windows_paths(text, path, parses=False)
        raise ConfigError(explain_syntax(text, path, error)) from None
    if "\\" in text:
        from .slips import refuse_windows_paths

        refuse_windows_paths(text, path, parses=True)
    return tables


def read_toml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
    except OSError as error:
        # Notepad adds .txt, and Explorer hides it.
        twin = path.with_name(f"{path.name}.txt") if path.name else path
        hint = f" Rename {twin.name} to {path.name}." if os.path.isfile(twin) else ""
        raise ConfigError(f"{path}: {error.strerror}.{hint}") from error
    return parse_toml(data, path)


def read_project_id(path: Path) -> str:
    project = read_toml(path).get("project")
    found = project.get("id") if isinstance(project, dict) else None
    if isinstance(found, str) and PROJECT_ID.fullmatch(found):
        return found
    from .load import load_config

    return load_config(path).project.id
