"""The one judge of what is a secret: `init` and the console move those out, and the scrubber masks them.

A harmless value taken for a secret still works; a secret left in the project folder gets shared. So a
variable, a header or an argument is a secret unless it is plainly something else.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..config.protected import RESERVED, fold
from .vault import DOLLAR, REFERENCE, unescape

# Takes a name that would suit the secret, and the secret. Returns what to write in its place.
Keeper = Callable[[str, str], str]

# The keys of a connection that may hold one.
LAUNCH_KEYS = ("url", "headers", "oauth", "command", "args", "env")

SECRET_NAME = re.compile(
    r"(?i)key|token|secret|passw|passe|passphrase|credential|auth|bearer|cookie|session|signature|webhook"
    r"|jeton|(^|[^a-z])(pass|pwd?|pat|sig|dsn|code|pin|mdp|cl[eé]f?)($|[^a-z])"
)
SETTING_NAME = re.compile(
    r"(?i)(^|[^a-z])(host|hostname|region|model|level|mode|format|locale|lang|version"
    r"|project|projet|island|[iî]le|map|scene|name|title)$"
)
# Short options that programs use for a password, a key, a login or a token.
SECRET_OPTIONS = ("-p", "-P", "-k", "-u", "-a", "-t", "-s", "-w")
NEVER_SECRET = re.compile(r"(?i)true|false|yes|no|on|off|[01]|localhost|127\.0\.0\.1|")
PATH = re.compile(r"([A-Za-z]:[\\/]|~?/[\w.-]+[/\\]|~/|\.\.?[\\/]|\\\\)[^=+]*")
PLAIN = re.compile(
    r"\d{1,6}|\d{1,4}([.:]\d{1,5}){1,4}|[^\W\d_]([^\W\d]|[ .'-]){0,14}|(?i:utf-?8)|application/[\w+,/ -]+"
)
# What a short option takes when it is no password: a port, a version, a script, a package or a transport.
NO_PASSWORD = re.compile(
    r"\d{1,5}([.:]\d{1,5})*|[\w./\\-]+\.(py|[cm]?js|ts|json|toml|ya?ml)|@[a-z\d-]+/[\w.@-]+|stdio|sse|http"
)
# One word, or several run together as in `MyIsland`, `UEFNTools` and `apiKey`.
LETTERS = r"([A-Z]{1,15}|[A-Z]?[a-z]{1,15}|([a-z]{1,15}|[A-Z]{1,4})?([A-Z][a-z]{1,15}){1,4}([A-Z]{1,4})?)"
WORD = re.compile(rf"\d{{0,6}}|\d{{0,2}}{LETTERS}(\d{{1,2}}[A-Za-z]{{0,2}})?|modelcontextprotocol")
NUMBERED_WORD = re.compile(r"\d{0,8}[^\W\d]{0,40}\d{0,8}[^\W\d]{0,2}")
BETWEEN_WORDS = re.compile(r"""[\s_./\\@,;&|()<>\[\]{}"'’%$*~-]+|==(?=\d)|:(?=latest$|\d+\.\d|\d{2,5}$)""")
RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.+=~-]*[A-Za-z0-9]{16}[\w.+=~-]*|[0-9a-fA-F-]{32,}")
KEY_PREFIX = r"(?:sk|pk|rk|msy|tsk|ghp|gho|github_pat|glpat|xox[a-z]|hf|figd|ntn|sbp)[-_]"
KNOWN_KEY = re.compile(rf"{KEY_PREFIX}[\w-]{{6,}}")
URL = re.compile(r"(?s)([a-z][\w+.-]*://)(?:([^/]*)@)?([^/?#]*)([^?#]*)(.*)", re.IGNORECASE)
# Also with its quotes escaped, as inside a shell's own.
JSON_MEMBER = re.compile(r'(\\?"([\w.-]+)\\?"\s*:\s*\\?")((?:[^"\\]|\\[^"])+)')
QUOTED = re.compile(r"""(["'])(?!["']{2})(.+)\1""")
SHELL_WORD = re.compile(r"""(?:"(?:\\"|[^"])*"|'[^']*'|\S)+""")
# As in a URL's query, or a database's `Server=db;Password=x`.
PAIR = re.compile(r"(?<![^?&#;])([^?&#;=]+)=([^&#;]+)")
ASSIGNMENT = re.compile(r"""(?m)^[-+ ]?(?:export |set )?(\w+) ?= ?["']?([^\s"'(\[]+)["']?\r?$""")

_SETTINGS_FILES = "|".join(re.escape(name) for name in RESERVED if name != ".git")
# With their copies, such as `.mcp.json.bak`. A template such as `.env.example` holds no value.
KEY_FILE = re.compile(
    rf"""/(\.(git|ssh|aws|azure|gnupg|kube|docker)
    | ({_SETTINGS_FILES}|mcp\.json|mcp_config\.json|(cline_)?mcp_settings\.json|opencode\.jsonc?
        | \.codex/auth\.json|\.gemini/oauth_creds\.json|\.(flask)?env(rc)?|\.dev\.vars
        | [._]netrc|\.(npmrc|pypirc|pgpass|htpasswd|git-credentials)
      )(?![^/]*(example|exemple|sample|template))([-._~\ ][^/]*)?
    | ecluse[-.\ ][^/]*toml | \.ecluse-\w+\.tmp | [^/]*\.(env|p12|pfx|ppk|tfvars)
    | \.?(client_secret[^/]*|secrets?|credentials)\.(json|toml|ya?ml|ini|txt)
    | ([^/]*[-_.\ ])?(api[-_\ ]?(key|token)s?|cle\u0301?s?[-_\ ]?api|passwords?|mots?[-_\ ]de[-_\ ]passe)\.txt
    )/""",
    re.VERBOSE,
)
# With its body, since a program that handles keys may name the heading alone.
PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(?s:.{1,200}?)[A-Za-z0-9+/]{40}")


def is_key_file(parts: Sequence[str]) -> bool:
    """Whether a path, given as its parts, names a file that exists to hold keys."""
    return bool(KEY_FILE.search(f"/{'/'.join(map(fold, parts))}/"))


def assigns_a_secret(text: str) -> bool:
    """Whether a line of it is like those of a `.env`, whatever the file is called."""
    pairs = ASSIGNMENT.findall(text)
    return any(SECRET_NAME.search(name) and not is_harmless(value) for name, value in pairs)


def is_harmless(text: str) -> bool:
    """Whether it is plainly made of words, as is the name of a variable, a header, a package or a file."""
    words = BETWEEN_WORDS.split(re.sub(r"[^\W\x00-\x7f]", "e", text))
    mixed = [word for word in words if re.search(r"\d\D|\D\d", word)]
    few_digits = len(mixed) < 2 and sum(map(str.isdigit, text)) <= 8
    return few_digits and all(map(WORD.fullmatch, words)) and not KNOWN_KEY.fullmatch(text)


def is_setting(name: str, value: str) -> bool:
    """Whether the name and the value both say that it is no secret, even if it is stored as one."""
    words = re.split(r"[ _.'’-]|:(?=\d+$)", value)
    is_name = all(map(NUMBERED_WORD.fullmatch, words)) and (is_harmless(value) or not _is_random(value))
    return bool(is_name and SETTING_NAME.search(name) and not SECRET_NAME.search(name))


def hide_secrets(launch: Mapping[str, Any], keep: Keeper) -> dict[str, Any]:
    hidden = dict(launch)
    if launch.get("url"):
        hidden["url"] = _in_url(launch["url"], keep)
    if launch.get("command") and " " in launch["command"]:
        hidden["command"] = _in_line(launch["command"], keep)
    if launch.get("args"):
        hidden["args"] = _in_words(launch["args"], keep)
    for table in ("env", "headers"):
        if launch.get(table):
            hidden[table] = {name: _in_value(name, value, keep) for name, value in launch[table].items()}
    if secret := (launch.get("oauth") or {}).get("client_secret"):
        hidden["oauth"] = launch["oauth"] | {"client_secret": _whole("client_secret", secret, keep)}
    return hidden


def secrets_in(launch: Mapping[str, Any]) -> set[str]:
    """Each secret, and each one within it, since a server may print a part of its settings."""
    found: set[str] = set()

    def keep(name: str, value: str) -> str:
        if value not in found:
            found.add(value)
            _in_url(value, keep)
            _in_pairs(value, keep)
            (_in_json if JSON_MEMBER.search(value) else _in_line)(value, keep)
            if login := re.fullmatch(r"([\w.@-]+):(?!//)(.+)", value):
                _in_word("", login[1], keep)
                keep("password", login[2])
        return value

    hide_secrets(launch, keep)
    return found


def _whole(name: str, value: str, keep: Keeper) -> str:
    if NEVER_SECRET.fullmatch(value):
        return value
    if value.startswith(DOLLAR) and REFERENCE.fullmatch(unescape(value)):
        return value  # The server fills it in.
    if not REFERENCE.search(value):
        return keep(name, value)
    # What stands around a reference may be a key, and so may the default in ${KEY:-default}.
    if not is_harmless(REFERENCE.sub("", value)):
        value = PAIR.sub(lambda pair: pair[0] if "${" in pair[0] else _in_pairs(pair[0], keep), value)
    return REFERENCE.sub(lambda found: _with_default(name, found, keep), value)


def _with_default(name: str, reference: re.Match[str], keep: Keeper) -> str:
    default = reference[2] or ""
    is_plain = _in_setting(f"{name} {reference[1]}".lower(), default, lambda *_: "") == default
    return reference[0] if is_plain else keep(name, default)


def _is_random(word: str) -> bool:
    return bool(RANDOM.fullmatch(word) or KNOWN_KEY.fullmatch(word))


def _in_value(name: str, value: str, keep: Keeper) -> str:
    if scheme := re.fullmatch(r"(?is)((?:bearer|basic|token|key) +)(.+)", value):
        return scheme[1] + _whole("token" if name.lower() == "authorization" else name, scheme[2], keep)
    if URL.fullmatch(value) and not SECRET_NAME.search(name):
        return _in_url(value, keep)
    names_a_file = re.search(r"(?i)(path|file|dir|credentials)$", name) or not SECRET_NAME.search(name)
    is_plain = PLAIN.fullmatch(value) and not (SECRET_NAME.search(name) or _is_random(value))
    if (PATH.fullmatch(value) and names_a_file) or is_plain or is_setting(name, value):
        return value
    return _whole(name, value, keep)


def _in_url(url: str, keep: Keeper) -> str:
    if not (parts := URL.fullmatch(url)):
        return url
    scheme, login, host, path, query = parts.groups()
    if login:
        user, colon, password = login.rpartition(":")
        host = f"{user}{colon}{_whole('password', password, keep)}@{host}"
    long = re.compile(r"(?=.*\d)[\w=%~-]{20,}")
    steps = [
        _whole("url_key", step, keep) if _is_random(step) or long.fullmatch(step) else step
        for step in path.split("/")
    ]
    query = re.sub(
        r"([^?&#=]+)=([^&#]+)", lambda pair: f"{pair[1]}={_in_value(pair[1], pair[2], keep)}", query
    )
    if query.startswith("?") and "=" not in query:
        query = f"?{_in_setting('', query[1:], keep)}"
    return f"{scheme}{host}{'/'.join(steps)}{query}"


def _in_pairs(text: str, keep: Keeper) -> str:
    return PAIR.sub(lambda pair: f"{pair[1]}={_in_setting(pair[1], pair[2], keep)}", text)


def _in_json(text: str, keep: Keeper) -> str:
    def member(found: re.Match[str]) -> str:
        start, name, value = found.groups()
        return start + _in_setting(name, value, keep)

    return JSON_MEMBER.sub(member, text)


def _in_setting(name: str, value: str, keep: Keeper) -> str:
    """Among arguments, where names of packages and files are common."""
    if name in SECRET_OPTIONS:
        is_plain = NO_PASSWORD.fullmatch(value) or PATH.fullmatch(value)
        return value if is_plain else _whole("argument", value, keep)
    if is_harmless(value) and not (SECRET_NAME.search(name) or name.isupper()):
        return value
    return _in_value(name.lstrip("-") or "argument", value, keep)


def _in_line(line: str, keep: Keeper) -> str:
    line = _in_json(line, keep)
    hidden = iter(_in_words(SHELL_WORD.findall(line), keep))
    return SHELL_WORD.sub(lambda _: next(hidden), line)


def _in_words(words: list[str], keep: Keeper) -> list[str]:
    return [_in_word(before, word, keep) for before, word in zip(["", *words], words, strict=False)]


def _in_word(before: str, word: str, keep: Keeper) -> str:
    option = before if before.startswith("-") and "=" not in before else ""
    if quoted := QUOTED.fullmatch(word):
        return quoted[1] + _in_word(before, quoted[2], keep) + quoted[1]
    if URL.fullmatch(word):
        return _in_url(word, keep)
    if before.lower() == "bearer":
        return re.sub(r"""^[^"']+""", lambda token: _whole("token", token[0], keep), word)
    is_json = re.fullmatch(r"(?s)\[?\s*\{.*\}\s*\]?", word)
    if is_json and (SECRET_NAME.search(word) or any(map(_is_random, word.split('"')))):
        return _whole("settings", word, keep)
    is_option = re.match(r"--[\w-]+(=|$)|-[A-Za-z](=|$)", word)
    if (option in SECRET_OPTIONS or SECRET_NAME.search(option)) and not is_option:
        return _in_setting(option, word, keep)
    if option in ("--header", "-H") and (header := re.fullmatch(r"(?s)([\w-]+)(: *)(.+)", word)):
        return header[1] + header[2] + _in_value(header[1], header[3], keep)
    is_line = len(SHELL_WORD.findall(word)) > 1 and not PATH.fullmatch(word)
    if is_line and option == "-c":
        return _in_line(word, keep)  # a script for a shell
    pair = re.fullmatch(r"""([\w.-]+)=(["']?)([^=].*)\2""", word)
    if pair and is_harmless(pair[1]):  # Else the sign is a part of a key.
        name, quote, value = pair.groups()
        return f"{name}={quote}{_in_word(name if is_option else f'--{name}', value, keep)}{quote}"
    if is_line and not is_json and not is_setting(option, word):
        return _in_line(word, keep)
    if JSON_MEMBER.search(word):
        return _in_json(word, keep)
    return _in_setting("" if is_option else option, word, keep)


def plain_secrets(launch: Mapping[str, Any]) -> list[str]:
    """What holds a likely secret. Stricter than `hide_secrets`, since a false alarm would never go away."""
    found: dict[str, None] = {}

    def note(name: str, value: str) -> str:
        if len(value) >= 8 and (SECRET_NAME.search(name) or _is_random(value)):
            found[f"Its {name}"] = None
        return value

    hide_secrets(launch, note)
    return list(found)
