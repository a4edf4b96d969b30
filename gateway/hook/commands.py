"""Finds, in a shell command, an operator action of `ecluse` or a touch on a guarded file.

This stops an agent that takes the obvious way round a refusal. It is no sandbox: a script can hide anything.
A program that is not listed here is assumed to run its arguments, and to write the files that they name.
"""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise

from ..core.message import Message
from .event import PATCHED_FILE
from .paths import CLIENT, Guard
from .shell import Command, split_script
from .targets import COPIERS, DELETERS, MOVERS, NOT_A_FILE, written_by

# Clients allow a call whose hook runs late, so a command that takes longer to read is denied.
READING_SECONDS = 10

OPERATOR = Message("hook.operator_command")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


HARMLESS_ACTIONS = _names("status doctor demo")
ACTIONS = _names(
    "approve refuse close inspect stop resume mode activity tools export token hook stdio shutdown operator "
    "passphrase accept reload clear migrate open watch serve secret login logout init connect disconnect "
    "restore survey history jobs uninstall"
)
READERS = _names(
    "echo printf cat bat head tail less more nl wc grep egrep fgrep rg ag diff cmp ls dir tree stat file du "
    "which where whereis type man test [ [[ cd pushd realpath readlink basename dirname jq cut md5sum "
    "sha256sum findstr fc mkdir md get-content gc select-string sls get-childitem gci get-item test-path "
    "get-command get-filehash write-host write-output set-location for"
)
REMOVERS = DELETERS | _names("ren rename rename-item rni")
WRITERS = _names("touch tee sed set-content add-content out-file new-item chmod truncate")
GIT_READS = _names("add blame commit diff grep log ls-files show status tag branch check-ignore")
# These run the text that they are given, as an argument or on stdin.
RUNNERS = re.compile(
    r"(ba|z|da|k|fi|c)?sh|pwsh|powershell|cmd|wsl|eval|source|\.|iex|invoke-expression|ssh|su|watch|tmux"
    r"|screen|trap|alias|xargs|parallel|at"
)
LOCAL_SHELLS = re.compile(r"(ba|z|da|k|fi|c)?sh|pwsh|powershell|cmd|eval|apply_?patch")
INTERPRETERS = re.compile(r"py|pythonw?[\d.]*|node|deno|bun|perl|ruby")
SCRIPT_OPTION = re.compile(r"-[a-z]*[ce]|-s|/[ck]|--?(command|eval|exec|argumentlist|args)")
PREFIXES = _names("sudo env command exec time nohup call if then elif else do while until !")
PROGRAM = re.compile(r"(-m)?ecluse(\.(git|entry|__main__|cli[\w.]*)|[@=<>~\[].*|-\d.*)?")
INSTALLED_PROGRAMS = _names("ecluse-projects ecluse-uninstall")
CLIENT_PROGRAMS = _names("claude codex gemini cursor-agent copilot")
MCP_CHANGE = re.compile(r"add[\w-]*|remove|disable")
ASSIGNMENT = re.compile(r"(?s)(?:\$(?:env:)?)?(\w+)=(.*)")
VARIABLE = re.compile(r"(?i)\$\{(?:env:)?(\w+)\}|\$(?:env:)?(\w+)|%(\w+)%")
IMPORT = re.compile(r"\b(?:from|import)\s+ecluse(?:\.|\s+import\b)")


def _program(word: str) -> str:
    name = word.replace("\\", "/").lower().removesuffix("/__main__.py").rpartition("/")[2]
    return re.sub(r"\.(exe|cmd|bat|ps1|com)$", "", name)


def _action(words: list[str]) -> str | None:
    """The command among the words after `ecluse`, or `None` when they only ask for help."""
    rest = iter(words)
    for word in rest:
        if word in ("--config", "--home", "--agent"):
            next(rest, None)
        elif pieces := [piece for piece in word.lower().split() if not piece.startswith("-")]:
            return None if list(rest) == ["--help"] else pieces[0]
    return None


def _without_paths(words: list[str]) -> list[str]:
    """`ecluse status` may be told where the config and the state are."""
    options = ("--config", "--home")
    rest = [
        word
        for before, word in pairwise(words)
        if before not in options and word.split("=")[0] not in options
    ]
    return [words[0], *rest]


class Judge:
    """Also collects the words that may name a file, and the files plainly written, with their folders."""

    def __init__(self, folders: list[str], guard: Guard) -> None:
        self.folders, self.guard = folders, guard
        self.variables = {name.upper(): value for name, value in os.environ.items()}
        self.variables |= {"PWD": ".", "HOME": "~", "USERPROFILE": "~"}
        self.seen: set[tuple[str, bool]] = set()
        self.deadline = time.monotonic() + READING_SECONDS
        self.named: list[tuple[str, list[str]]] = []
        self.written: list[tuple[str, list[str]]] = []

    def scripts(self, texts: list[str]) -> Message | None:
        return next(filter(None, map(self.script, texts)), None)

    def script(self, text: str, local: bool = True) -> Message | None:
        """`local` is false for what may be other code than a shell's, or run on another machine."""
        if (text, local) in self.seen:
            return None
        self.seen.add((text, local))
        folders = self.folders
        for posix in (True, False):
            self.folders = list(folders)
            commands = split_script(text, posix)
            piped_to_runner = any(command.piped and self._runs_its_input(command) for command in commands)
            # The other reading would make paths of its own out of backslashes.
            literal = local and posix == (os.name == "posix")
            for command in commands:
                self._mind_the_time()
                if objection := self._command(command, piped_to_runner, literal):
                    return objection
        self.folders = folders
        return None

    def _mind_the_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise TimeoutError("the command is too long")

    def _runs_its_input(self, command: Command) -> bool:
        words = [word for word in command.words if word.lower() not in PREFIXES and "=" not in word]
        for at, word in enumerate(words):
            if _program(word) in READERS:
                return False
            if RUNNERS.fullmatch(_program(word)) or INTERPRETERS.fullmatch(_program(word)):
                return word != "." and all(option.startswith("-") for option in words[at + 1 :])
        return False

    def _expand(self, word: str) -> str:
        def value(found: re.Match[str]) -> str:
            return self.variables.get((found[1] or found[2] or found[3]).upper(), found[0])

        return VARIABLE.sub(value, word)

    def _words(self, command: Command) -> list[str]:
        """The command without its assignments and prefixes, and with the variables that are known."""
        words = command.words
        if len(words) > 2 and words[0].startswith("$") and words[1] == "=":
            self.variables[words[0][1:].upper().removeprefix("ENV:")] = self._expand(words[2])
            words = words[2:]
        words = [self._expand(word) for word in words]
        while words:
            if assignment := ASSIGNMENT.fullmatch(words[0]):
                self.variables[assignment[1].upper()] = assignment[2]
            elif words[0].lower() not in PREFIXES and words[0].lower() not in ("export", "set"):
                break
            words = words[1:]
        return words

    def _command(self, command: Command, piped_to_runner: bool, literal: bool) -> Message | None:
        self._collect(self.named, map(self._expand, command.writes + command.reads))
        if literal:
            self._collect(self.written, map(self._expand, command.writes))
        for path in command.writes:
            if objection := self.guard.write(self._expand(path), self.folders):
                return objection
        for path in command.reads:
            if objection := self.guard.read(self._expand(path), self.folders):
                return objection
        if not (words := self._words(command)):
            return None
        head = _program(words[0])
        starts = head in ("uv", "uvx", "pipx") or INTERPRETERS.fullmatch(head)
        if any(PROGRAM.fullmatch(_program(word)) for word in (words if starts else words[:1])):
            words = _without_paths(words)
        # Lists in code, and PowerShell's arrays: run(["ecluse", "stop"]), -ArgumentList "stop","ada"
        pieces = [piece.strip("[]@") for word in words for piece in word.split(",") if piece.strip("[]@")]
        self._collect(self.named, [*words, *(piece.rpartition("=")[2] for piece in pieces)])
        if literal:
            self._collect(self.written, written_by(head, words))
        if head in CLIENT_PROGRAMS and words[1:2] == ["mcp"] and MCP_CHANGE.fullmatch("".join(words[2:3])):
            return CLIENT
        reads = self._only_reads(head, words)
        if not reads and head not in COPIERS | MOVERS | REMOVERS | WRITERS and self._operates(pieces):
            return OPERATOR
        scripts = [] if reads else self._scripts(head, words)
        if piped_to_runner:
            scripts += [*command.fed, *words[1:], " ".join(words[1:])]
        elif command.fed and self._runs_its_input(command):
            scripts += command.fed
        if "patch" in head:
            scripts += [f">'{path}'" for text in command.fed + words for path in _patched(text)]
        local = literal and bool(LOCAL_SHELLS.fullmatch(head))
        for script in scripts:
            if objection := OPERATOR if IMPORT.search(script) else self.script(script, local):
                return objection
        if objection := self._files(head, words, pieces, reads):
            return objection
        if (head == "popd" or words == ["cd", "-"]) and len(self.folders) > 1:
            self.folders.append(self.folders.pop(0))
        elif head in ("cd", "pushd", "set-location") and len(words) > 1 and len(self.folders) < 32:
            self.folders.insert(0, os.path.join(self.folders[0], os.path.expanduser(words[-1])))
        return None

    def _collect(self, found: list[tuple[str, list[str]]], words: Iterable[str]) -> None:
        folders = list(self.folders)
        found += [(word, folders) for word in dict.fromkeys(words) if not NOT_A_FILE.fullmatch(word)]

    def _only_reads(self, head: str, words: list[str]) -> bool:
        if head == "git":
            named = [word for before, word in pairwise(words) if before != "-C"]
            action = next((word for word in named if not word.startswith("-")), "")
            return action in GIT_READS and not any(word.startswith("--output") for word in words)
        if head in ("sed", "awk"):
            return not any(re.search(r'^-[A-Za-z]*i|^--in|system|> *"', word) for word in words[1:])
        if head == "find":
            return not any(word.startswith(("-exec", "-ok", "-delete", "-fprint")) for word in words)
        return head in READERS

    def _operates(self, words: list[str]) -> bool:
        for at, word in enumerate(words):
            if _program(word) in INSTALLED_PROGRAMS:
                return True
            if PROGRAM.fullmatch(_program(word)):
                self._mind_the_time()
                action = _action(words[at + 1 :])
                if action is None and _program(words[0]) in ("xargs", "parallel"):
                    return True
                if action and (action in ACTIONS or action[0] in "$%"):
                    return True
                # As the program, all that is not known to be harmless counts. Further on, it may be a name.
                if action and at == 0 and action not in HARMLESS_ACTIONS:
                    return True
        return False

    def _scripts(self, head: str, words: list[str]) -> list[str]:
        """The arguments that are themselves code."""
        scripts = [" ".join(words)] if " " in words[0] else []  # a variable that holds a whole command
        running = bool(RUNNERS.fullmatch(head)) or head == "awk"
        for before, word in pairwise(words):
            if head in ("powershell", "pwsh") and re.fullmatch(r"-(e|ec|enc\w*)", before.lower()):
                from binascii import a2b_base64

                with suppress(ValueError):
                    scripts.append(a2b_base64(word).decode("utf-16-le"))
            elif (running or SCRIPT_OPTION.fullmatch(before.lower())) and re.search(r"[\s(>;]", word):
                scripts.append(word.partition("=")[2] if head == "alias" else word)
        return scripts

    def _files(self, head: str, words: list[str], pieces: list[str], reads: bool) -> Message | None:
        guard, folders = self.guard, self.folders
        looks, globs = reads or head in COPIERS, head in WRITERS
        paths = [word for word in words[1:] if not word.startswith("-")]
        for piece in dict.fromkeys([*words, *pieces, *(piece.rpartition("=")[2] for piece in pieces)]):
            self._mind_the_time()
            if objection := guard.read(piece, folders) if looks else guard.write(piece, folders, globs):
                return objection
        removed = paths if head in REMOVERS else paths[:-1] if head in MOVERS else []
        written = []
        if head in COPIERS | MOVERS and paths:
            names = [name for source in paths[:-1] for name in self._names_of(source)]
            written = [paths[-1], *(f"{paths[-1]}/{name}" for name in names)]
            written += [word for flag, word in pairwise(words) if "-dest" in flag.lower()]
        for path in removed + written:
            self._mind_the_time()
            if objection := (guard.replace if path in removed else guard.write)(path, folders, True):
                return objection
        return None

    def _names_of(self, source: str) -> list[str]:
        """What a copy's source is called once copied. `*` fits any name, so its folder is listed."""
        folder, _, name = source.replace("\\", "/").rpartition("/")
        if name not in ("*", "*.*") or re.search(r"[*?\[{$%]", folder):
            return [_program(source)]
        found = []
        for start in self.folders:
            with suppress(OSError, ValueError):
                found += os.listdir(os.path.join(start, os.path.expanduser(folder)))
        return found


def _patched(text: str) -> list[str]:
    return [path.strip() for path in re.findall(PATCHED_FILE, text)]
