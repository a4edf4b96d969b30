"""What a Python script seems about to do, from its text alone. It is parsed, and never run."""

import ast
import builtins
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from .marked_names import HARMLESS_MODULES, PLAIN_BUILDERS, UNDER_CONDITION, Mark, marks_of

# Parsing holds up every other call. This much takes about half a second at the very worst.
LONGEST_SCRIPT = 60_000
# Python 3.11 takes the length of an f-string to parse each of its fields.
MOST_BRACES = 4000
LONGEST_CLAIM = 200
MOST_LINES = 50
# Bounds on following `a = b.c`, which a script can chain or repeat without end.
MOST_PARTS = 12
MOST_MEANINGS = 4
LONGEST_NAME = 120

UNKNOWN = "?"
PLAIN = "plain"
"""Stands for a list, a set or a dictionary of the script's own."""
LITERALS = (ast.List, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp)
BY_NAME = ("getattr", "setattr", "delattr")


@dataclass(frozen=True, slots=True)
class Script:
    lines: Mapping[Mark, tuple[int, ...]] = field(default_factory=dict)
    """The lines that bear each mark, counted from 1. A script that is too long has none to point at."""
    claim: str | None = None
    """The first comment: what the agent says that it does."""

    @property
    def marks(self) -> tuple[Mark, ...]:
        return tuple(sorted(self.lines))


def read_script(text: str) -> Script:
    if len(text) > LONGEST_SCRIPT or text.count("{") > MOST_BRACES:
        return Script({"unclear": ()}, _first_comment(text[:LONGEST_SCRIPT], []))
    return _read(text)


# A call is classified several times on its way, and shown many times.
@lru_cache(maxsize=32)
def _read(text: str) -> Script:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(text)))
    except SyntaxError as error:
        return Script({"unclear": (error.lineno,) if error.lineno else ()}, _first_comment(text, []))
    except (ValueError, RecursionError, MemoryError):
        return Script({"unclear": ()}, _first_comment(text, []))
    # A module's name is judged again with each name that is taken from it.
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
    if any(node.level + len(node.module or "") > LONGEST_NAME for node in imports):
        return Script({"unclear": ()}, _first_comment(text, nodes))
    found: defaultdict[Mark, set[int]] = defaultdict(set)
    for mark, line in _Reader(nodes).marks():
        found[mark].add(line)
    lines = {mark: tuple(sorted(found[mark])[:MOST_LINES]) for mark in sorted(found)}
    return Script(lines, _first_comment(text, nodes))


def _first_comment(text: str, nodes: list[ast.AST]) -> str | None:
    """The first comment that has a line to itself, and words in it."""
    # Each piece of an f-string may span all of its lines, so each span is gone through once.
    texts = (node for node in nodes if isinstance(node, ast.Constant | ast.JoinedStr))
    spans = {range(node.lineno + 1, (node.end_lineno or 0) + 1) for node in texts}
    quoted = {line for span in spans for line in span}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.strip()
        if not line.startswith("#") or number in quoted or line.startswith(("#!", "# -*-")):
            continue
        if any(map(str.isalpha, line)):
            words = line.strip("#=-* \t")
            return words if len(words) <= LONGEST_CLAIM else words[: LONGEST_CLAIM - 1] + "…"
    return None


def _step(node: ast.AST) -> tuple[ast.expr, str] | None:
    """The two halves of `owner.name`, or of `getattr(owner, "name")`."""
    match node:
        case ast.Attribute(value=owner, attr=name):
            return owner, name
        case ast.Call(func=ast.Name(id=function), args=[owner, ast.Constant(value=str(name)), *_]):
            return (owner, name) if function in BY_NAME else None
    return None


class _Reader:
    """Order and scope are ignored: a name may mean anything that the script ever binds to it."""

    def __init__(self, nodes: list[ast.AST]) -> None:
        self._nodes = nodes
        self._meanings: defaultdict[str, set[str]] = defaultdict(set)
        for node in nodes:
            self._bind_imports(node)
        assignments = (node for node in nodes if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr))
        for assignment in sorted(assignments, key=lambda node: (node.lineno, node.col_offset)):
            self._bind_assignment(assignment)
        # A name that holds the script's own list may hold a scene's as a parameter, or in a loop.
        for name in {name for node in nodes for name in _given_names(node)} & self._meanings.keys():
            self._bind(name, {UNKNOWN})

    def marks(self) -> Iterator[tuple[Mark, int]]:
        judged: dict[str, tuple[Mark, ...]] = {}
        # To move an object, a script unlinks it from one collection and links it to another.
        relinks = any(isinstance(node, ast.Attribute) and node.attr == "link" for node in self._nodes)
        for name, line in self._uses():
            if name not in judged:
                moves = relinks and name.endswith((".objects.unlink", ".children.unlink"))
                judged[name] = () if moves else marks_of(name)
            yield from ((mark, line) for mark in judged[name])
        for node in self._nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from ((mark, node.lineno) for mark in _import_marks(node))
            elif isinstance(node, ast.Call):
                yield from ((mark, node.lineno) for mark in self._keyword_marks(node))

    def _uses(self) -> Iterator[tuple[str, int]]:
        """Each whole dotted name that is read, called or not: a function can be passed on."""
        inner: set[ast.AST] = set()
        for node in self._nodes:
            if step := _step(node):
                inner.add(step[0])
                if isinstance(node, ast.Call):
                    inner.add(node.func)
            elif not isinstance(node, ast.Name):
                continue
            is_written = isinstance(getattr(node, "ctx", None), ast.Store)
            if isinstance(node, ast.expr) and node not in inner and not is_written:
                yield from ((name, node.lineno) for name in self._names(node))

    def _keyword_marks(self, call: ast.Call) -> Iterator[Mark]:
        for keyword in call.keywords:
            is_off = isinstance(keyword.value, ast.Constant) and not keyword.value.value
            if keyword.arg in UNDER_CONDITION and not is_off:
                names, mark = UNDER_CONDITION[keyword.arg]
                if any(name in names for name in self._names(call.func)):
                    yield mark

    def _names(self, node: ast.expr) -> set[str]:
        parts: list[str] = []
        while len(parts) < MOST_PARTS and (step := _step(node)):
            node, part = step
            parts.insert(0, part)
        roots = {UNKNOWN}
        if isinstance(node, ast.Name):
            roots = self._meanings.get(node.id) or {node.id}
            if not parts and hasattr(builtins, node.id):
                # `open` is still the built-in, until the line that binds it again.
                roots = roots | {node.id}
        return {".".join([root, *parts]) for root in roots}

    def _bind(self, name: str, meanings: set[str]) -> None:
        known = self._meanings[name]
        for meaning in sorted(meanings):
            fits = len(known) < MOST_MEANINGS and len(meaning) <= LONGEST_NAME
            known.add(meaning if fits else UNKNOWN)

    def _bind_imports(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                self._bind(alias.asname or top, {alias.name if alias.asname else top})
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                self._bind(alias.asname or alias.name, {f"{node.module}.{alias.name}"})

    def _bind_assignment(self, node: ast.Assign | ast.AnnAssign | ast.NamedExpr) -> None:
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            pairs = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = list(zip(target.elts, node.value.elts, strict=False))
            for name, value in pairs:
                if isinstance(name, ast.Name) and value:
                    self._bind(name.id, {PLAIN} if _is_plain(value) else self._names(value))


def _given_names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.arg):
        yield node.arg
    elif isinstance(node, ast.For | ast.comprehension):
        yield from _target_names(node.target)


def _target_names(target: ast.AST) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Tuple | ast.List | ast.Starred):
        for each in ast.iter_child_nodes(target):
            yield from _target_names(each)


def _is_plain(value: ast.expr) -> bool:
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Name):
        return value.func.id in PLAIN_BUILDERS
    return isinstance(value, LITERALS)


def _import_marks(node: ast.Import | ast.ImportFrom) -> Iterator[Mark]:
    for alias in node.names:
        name = alias.name
        if isinstance(node, ast.ImportFrom):
            name = f"{'.' * node.level}{node.module or ''}.{alias.name}"
        module = name.partition(".")[0]
        if module not in HARMLESS_MODULES:
            yield from marks_of(name) or ("unclear",)
        elif alias.name == "*" and module not in ("math", "mathutils"):
            # Any bare name may now be one of the module's.
            yield "unclear"
