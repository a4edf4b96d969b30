"""What a Python script seems about to do, from its text alone. It is parsed, and never run."""

import ast
import builtins
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from .marked_names import (
    ACTIVE,
    ADDERS,
    HARMLESS_MODULES,
    MAKERS,
    ONE_PATH,
    PLAIN_BUILDERS,
    UNDER_CONDITION,
    Mark,
    kind_deleted,
    marks_of,
)
from .matching import Names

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
MOST_STEPS = 5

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
    deleted: tuple[str, ...] = ()
    """The kinds of thing behind its `deletes` mark."""
    paths: tuple[str | None, ...] = ()
    """Behind its `files` mark: `None` for one that is not plain, and an empty one for the open file."""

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
    reader = _Reader(nodes)
    for mark, line in reader.marks():
        found[mark].add(line)
    lines = {mark: tuple(sorted(found[mark])[:MOST_LINES]) for mark in sorted(found)}
    return Script(lines, _first_comment(text, nodes), tuple(sorted(reader.deleted)), tuple(reader.paths))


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
        self._calls = {node.func: node for node in nodes if isinstance(node, ast.Call)}
        self._values = self._assigned_values()
        self.deleted: set[str] = set()
        self.paths: set[str | None] = set()

    def marks(self) -> Iterator[tuple[Mark, int]]:
        judged: dict[str, tuple[Mark, ...]] = {}
        # To move an object, a script unlinks it from one collection and links it to another.
        relinks = any(isinstance(node, ast.Attribute) and node.attr == "link" for node in self._nodes)
        made = self._made_by_itself()
        for name, node in self._uses():
            if name not in judged:
                moves = relinks and name.endswith((".objects.unlink", ".children.unlink"))
                judged[name] = () if moves else marks_of(name)
            call = self._calls.get(node)
            if (
                judged[name] == ("deletes",)
                and call
                and call.args
                and getattr(call.args[0], "id", None) in made
            ):
                continue
            if "deletes" in judged[name]:
                self.deleted.add(kind_deleted(name))
            if "files" in judged[name]:
                self.paths.add(self._path_in(call, name) if call and name in ONE_PATH else None)
            yield from ((mark, node.lineno) for mark in judged[name])
        for each in self._nodes:
            if isinstance(each, ast.Import | ast.ImportFrom | ast.Call):
                marks = list(self._keyword_marks(each) if isinstance(each, ast.Call) else _import_marks(each))
                self.paths.update([None] if "files" in marks else [])
                yield from ((mark, each.lineno) for mark in marks)

    def _assigned_values(self) -> dict[str, list[ast.expr]]:
        """Of the names that only plain assignments bind."""
        values, plain = defaultdict(list), set()
        for node in self._nodes:
            if (
                isinstance(node, ast.Assign)
                and len(node.targets) == 1
                and isinstance(node.targets[0], ast.Name)
            ):
                values[node.targets[0].id].append(node.value)
                plain.add(node.targets[0])
        stored = (node for node in self._nodes if isinstance(getattr(node, "ctx", None), ast.Store))
        others = {node.id for node in stored if isinstance(node, ast.Name) and node not in plain}
        others |= {node.arg for node in self._nodes if isinstance(node, ast.arg)}
        return {name: found for name, found in values.items() if name not in others}

    def _made_by_itself(self) -> set[str]:
        """The names that can only hold something that the script has just made."""
        just_added = {
            second.value
            for node in self._nodes
            if isinstance(body := getattr(node, "body", None), list)
            for first, second in pairwise(body)
            if isinstance(first, ast.Expr) and self._calls_one_of(first.value, ADDERS)
            if isinstance(second, ast.Assign) and self._names(second.value) <= set(ACTIVE)
        }
        return {
            name
            for name, values in self._values.items()
            if all(value in just_added or self._calls_one_of(value, MAKERS) for value in values)
        }

    def _calls_one_of(self, node: ast.expr, names: Names | set[str]) -> bool:
        return isinstance(node, ast.Call) and all(name in names for name in self._names(node.func))

    def _path_in(self, call: ast.Call, name: str) -> str | None:
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        if given.keys() & {None, "directory", "files", "batch_mode"}:
            return None
        path = given.get("filepath") or (
            call.args[0] if call.args and not name.startswith("bpy.ops.") else None
        )
        if name.endswith("mainfile") and (path is None or self._names(path) == {"bpy.data.filepath"}):
            return ""
        return (self._text_of(path, name.startswith("bpy."), MOST_STEPS) if path else None) or None

    def _text_of(self, node: ast.expr, is_for_blender: bool, steps: int) -> str | None:
        """Only Blender takes `//` for the open file's folder."""
        parts: list[ast.expr] = []
        match node:
            case ast.Constant(value=str(text)):
                return text if is_for_blender or not text.startswith("//") else None
            case ast.Name(id=name) if len(self._values.get(name, ())) == 1:
                parts = self._values[name]
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                parts = [left, right]
            case ast.Call(args=[only], keywords=[]) if self._calls_one_of(node, {"bpy.path.abspath"}):
                parts, is_for_blender = [only], True
            case ast.Call(args=[first, second], keywords=[]) if self._calls_one_of(node, {"os.path.join"}):
                texts = [self._text_of(each, is_for_blender, steps - 1) for each in (first, second) if steps]
                is_plain = texts and texts[0] and texts[1] and not re.match(r"[\\/]|.:", texts[1])
                return f"{texts[0]}/{texts[1]}" if is_plain else None
        found = [self._text_of(part, is_for_blender, steps - 1) for part in parts if steps]
        return "".join(map(str, found)) if found and None not in found else None

    def _uses(self) -> Iterator[tuple[str, ast.expr]]:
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
                yield from ((name, node) for name in self._names(node))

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
