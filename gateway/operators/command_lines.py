"""A command line as a server's instructions give it, taken apart for a connection's form."""

import os
import re
from pathlib import Path

from ..protocol.wire import Json

# Not `shlex`: in a Windows path, a backslash escapes nothing and an apostrophe opens nothing.
WORD = re.compile(r"""'[^']*'(?!\S)|(?:"[^"]*"|\S)+""")
VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*=")
PROGRAM = re.compile(r"(?i).*\.(exe|cmd|bat)")


def split(line: str, root: Path) -> Json:
    """`command`, `args` and `env`. The path of a program may hold spaces without being quoted."""
    words, env = [_unquoted(word) for word in WORD.findall(line)], {}
    while len(words) > 1 and VARIABLE.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        env[name] = value
    length = 1
    if words and re.search(r"[\\/]", words[0]):
        paths = {" ".join(words[:count]): count for count in range(1, len(words) + 1)}
        found = [path for path in paths if os.path.isfile(root / os.path.expanduser(path))]
        found += filter(PROGRAM.fullmatch, paths)
        length = paths[found[0]] if found else 1
    return {"command": " ".join(words[:length]), "args": words[length:], "env": env}


def _unquoted(word: str) -> str:
    is_single = len(word) > 1 and word[0] == word[-1] == "'"
    return word[1:-1] if is_single else re.sub(r'"([^"]*)"', r"\1", word)
