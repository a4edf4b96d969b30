"""Text files as people save them: reading them, and writing them back the same way.

The hook imports this before every tool call of a client, so slow imports stay inside functions.
"""

import codecs
import io
from bisect import bisect

BOM = "\ufeff"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def encoding_of(data: bytes) -> str:
    """The codec that reads these bytes and keeps their BOM. Raises `UnicodeDecodeError` if none does."""
    if b"\0" not in data and _mostly_utf8(data):  # The hook must start without the library.
        return "utf-8"
    import chardet

    found = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data), compat_names=False)
    if (codec := found["encoding"]) is None:
        raise UnicodeDecodeError("text", data, 0, len(data), "no known encoding fits")
    if codec in ("utf-16", "utf-32"):  # Under these names, Python would write its own byte order.
        return f"{codec}-le" if data.startswith(codecs.BOM_LE) else f"{codec}-be"
    return codec.removesuffix("-sig")


def _mostly_utf8(data: bytes) -> bool:
    """True also for UTF-8 with a stray byte, which must be reported and not read as a code page."""
    readable = data.decode("utf-8", "ignore")
    stray = len(data) - len(readable.encode())
    return len(readable) - len(readable.encode("ascii", "ignore")) >= stray


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def decode(data: bytes) -> str:
    """The text as a clean file would give it: no BOM, and LF line ends. Raises `UnicodeDecodeError`."""
    return _with_line_feeds(data.decode(encoding_of(data)).lstrip(BOM))


def encode_like(original: bytes, text: str) -> bytes:
    """`text` in the encoding, BOM and line ends of `original`.

    Raises `UnicodeEncodeError` if that is a code page and lacks one of the characters,
    and `UnicodeError` if even the untouched text would not be written back as it was.
    """
    codec = encoding_of(original)
    old = original.decode(codec)
    if old.encode(codec) != original:
        raise UnicodeError(f"{codec} would not write it back as it was")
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
    plain = old.replace("\r\n", "\n")
    head, tail = shared_lines(plain, text)
    start = start_of_line(old, plain.count("\n", 0, head))
    end = start_of_line(old, plain.count("\n", 0, len(plain) - tail)) if tail else len(old)
    ends: dict[str, bytearray] = {}
    for line in io.StringIO(old[start:end], newline="\n"):
        ends.setdefault(line.replace("\r\n", "\n"), bytearray()).append(line.endswith("\r\n"))
    changed = io.StringIO(newline="\n")
    for line in io.StringIO(text[head : len(text) - tail], newline="\n"):
        known = ends.get(line, bytearray())
        changed.write(line.replace("\n", ("\r\n" if known[0] else "\n") if known else usual))
        del known[:1]
    return old[:start] + changed.getvalue() + old[end:]


def start_of_line(text: str, skipped: int) -> int:
    """Where the text goes on after so many lines. A list of lines can take many times its memory."""
    return bisect(range(len(text)), skipped - 1, key=lambda end: text.count("\n", 0, end))


def shared_lines(one: str, other: str) -> tuple[int, int]:
    """How many characters of whole lines both start with, and how many they then end with."""
    most = min(len(one), len(other))
    head = bisect(range(most), False, key=lambda last: not one.startswith(other[: last + 1]))
    head = one.rfind("\n", 0, head) + 1
    tail = bisect(range(most - head), False, key=lambda last: not one.endswith(other[-last - 1 :]))
    if any(len(text) - tail > head and text[-tail - 1] != "\n" for text in (one, other)):
        tail = len(one) - (one.find("\n", len(one) - tail) + 1 or len(one))
    return head, tail
