"""Classification: the user's rule, then the connector, then the server's hint, then mutating."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from .connector import CACHE_SIZE, Connector
from .marked_names import Mark
from .marks import Script, read_script
from .matching import value_at
from .message import Message, sentences
from .ruling import Effect, NamedRead, Ruling, holding, locking

UNCLASSIFIED = Message("classify.unclassified")


@dataclass(frozen=True, slots=True)
class Classification:
    effect: Effect
    confirm: bool
    locks: bool
    why: Message
    timeout_seconds: float
    source: str = "default"
    confirm_risky: bool = False
    never_held: bool = False
    """Its connector exempts it from every hold that the user did not ask for."""
    paid: bool = False
    operation: str | None = None
    resends: bool = False
    inspect_with: tuple[NamedRead, ...] = ()
    marks: tuple[Mark, ...] = ()
    harmless: bool = False
    """It only moves the view, selects, takes a picture or places something new."""
    paths: tuple[str | None, ...] = ()
    """Those of its script: see `marks.Script`."""
    script_argument: str | None = None
    """The dotted path of the argument that holds Python, for `matching.value_at`."""


@dataclass(frozen=True, slots=True)
class Policy:
    """One connection's settings, as classification needs them. `rules` maps a name or glob to a rule."""

    connector: Connector
    confirm: bool = False
    timeout_seconds: float | None = None
    rules: Mapping[str, Ruling] = field(default_factory=dict)
    confirm_risky: bool = False
    decided: dict[tuple[str, Ruling, bool], Classification] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )


def classify(
    policy: Policy,
    tool: str,
    arguments: Mapping[str, Any],
    read_only_hint: bool,
    destructive_hint: bool = False,
) -> Classification:
    """Judge one call. `read_only_hint` is true only where the server says so and is trusted."""
    key = (tool, policy.connector.judge(tool, arguments), read_only_hint)
    found = policy.decided.get(key)
    if found is None:
        if len(policy.decided) >= CACHE_SIZE:
            policy.decided.clear()
        found = policy.decided[key] = _decide(policy, *key)
    if found.effect == "read":
        return found
    script = _script_of(found.script_argument, arguments, destructive_hint and not found.harmless)
    if not script or not script.lines:
        return found
    paths = () if "files" in found.marks else script.paths
    return replace(found, marks=tuple(sorted({*found.marks, *script.marks})), paths=paths)


def _script_of(path: str | None, arguments: Mapping[str, Any], destructive_hint: bool) -> Script | None:
    if path is None:
        return Script({"deletes": ()}) if destructive_hint else None
    # A server calls its script tool destructive whatever the script, so there the script decides.
    if isinstance(text := value_at(arguments, path), str):
        return read_script(text)
    return Script({"unclear": ()}) if arguments else None


def idle_rules(policy: Policy, shown_as: Mapping[str, str]) -> dict[str, str]:
    """The user's rules that match no tool, each with the nearest one. `shown_as` has the server's tools,
    and the names that agents see.
    """
    meant = {shown: tool for tool, shown in shown_as.items()} | {tool: tool for tool in shown_as}
    # A dispatcher's operations are not listed, so there only a rule on an agent's name is known to be wrong.
    unlisted = any(map(policy.connector.dispatches, shown_as))
    return {
        rule: meant[get_close_matches(rule, meant, 1, 0)[0]]
        for rule in policy.rules
        if meant and not any(fnmatchcase(tool, rule) for tool in shown_as) and (rule in meant or not unlisted)
    }


def confirm_exceptions(
    policy: Policy, shown_as: Mapping[str, str], reads: Collection[str], held: bool
) -> list[str]:
    """The mutations that a rule holds, or lets through, whatever the connection's `confirm` says: tools, by
    the names that agents see, then the user's rules on operations inside a tool.
    """

    def is_exception(tool: str) -> bool:
        known = policy.connector.judge(tool, {})
        said = _users_rules(policy.rules, tool, known).over(known).confirm
        is_whole = said is held and tool not in reads and not known.unclear
        return is_whole or policy.connector.confirms_some_calls(tool, held)

    idle = idle_rules(policy, shown_as)
    dispatchers = list(filter(policy.connector.dispatches, shown_as))
    inner = [
        name
        for name, rule in policy.rules.items()
        if rule.confirm is held and name not in idle and dispatchers
        if any(fnmatchcase(tool, name) for tool in dispatchers)
        or not any(fnmatchcase(tool, name) for tool in shown_as)
    ]
    return [*(shown for tool, shown in shown_as.items() if is_exception(tool)), *inner]


def _decide(policy: Policy, tool: str, known: Ruling, read_only_hint: bool) -> Classification:
    own = _users_rules(policy.rules, tool, known)
    said = own.over(known)
    # The connection's own setting is the user's too, so it comes before the connector's figure for a tool.
    timeout = (
        own.timeout_seconds
        or policy.timeout_seconds
        or known.timeout_seconds
        or policy.connector.timeout_seconds
    )
    effect: Effect
    if said.effect:
        effect, why = said.effect, said.why or UNCLASSIFIED
        source = "rule" if own.effect else "connector"
    elif read_only_hint:
        effect, source, why = "read", "annotation", Message("classify.read_only_hint")
    else:
        effect, source, why = "mutating", "default", UNCLASSIFIED
    if effect == "read":
        if own.confirm:
            why = sentences(why, Message("classify.read_never_held"))
        return Classification("read", False, False, why, timeout, source, operation=known.operation)
    exceptions = ((said.confirm, said.why_confirm), (said.locks, said.why_locks))
    reasons = dict.fromkeys([why, *(reason for fact, reason in exceptions if fact is not None and reason)])
    return Classification(
        effect=effect,
        confirm=policy.confirm if said.confirm is None else said.confirm,
        confirm_risky=policy.confirm_risky and said.confirm is not False,
        never_held=known.confirm is False and not own.confirm,
        locks=said.locks is not False,
        why=sentences(*reasons),
        timeout_seconds=timeout,
        source=source,
        paid=bool(said.paid),
        operation=known.operation,
        resends=bool(said.resends),
        inspect_with=said.inspect_with,
        marks=tuple(sorted(said.marks)),
        harmless=bool(said.harmless),
        script_argument=said.script,
    )


def _users_rules(rules: Mapping[str, Ruling], tool: str, known: Ruling) -> Ruling:
    """An exact name beats a glob. Among globs the strictest wins, so their order in the file never counts."""
    parts = known.operation.split(".") if known.operation else []
    endings = [".".join(parts[start:]) for start in range(len(parts))]
    on_tool = [name for name in rules if fnmatchcase(tool, name)]

    def on_operation(name: str, tightens: bool) -> bool:
        if not tightens:
            # "List*" is about operations, not about a toolset called Listener.
            return any(fnmatchcase(ending, name) for ending in (endings if "." in name else endings[-1:]))
        # Another spelling of an operation must not slip past a rule that tightens it.
        return known.unclear or any(fnmatchcase(ending.lower(), name.lower()) for ending in endings)

    def pick(fact: str, strictness: Callable[[Any], float]) -> tuple[str, Any]:
        said = {name: value for name, rule in rules.items() if (value := getattr(rule, fact)) is not None}
        for ending in endings:
            if ending in said:
                return ending, said[ending]
        # A dispatcher's own name is no more exact than a glob on the operations inside it.
        names = [tool] if tool in said else [name for name in on_tool if name in said]
        names += [
            name
            for name, value in said.items()
            if name not in on_tool and on_operation(name, value is True or value == "mutating")
        ]
        name = max(names, key=lambda name: strictness(said[name]), default="")
        return name, said[name] if names else None

    effect_rule, effect = pick("effect", lambda value: value == "mutating")
    confirm_rule, confirm = pick("confirm", float)
    locks_rule, locks = pick("locks", float)
    return Ruling(
        effect=effect,
        confirm=confirm,
        locks=locks,
        paid=pick("paid", float)[1],
        timeout_seconds=pick("timeout_seconds", float)[1],
        why=Message("classify.rule_read" if effect == "read" else "classify.rule_mutating", rule=effect_rule),
        why_confirm=holding(Message("classify.your_rule", rule=confirm_rule), confirm),
        why_locks=locking(Message("classify.your_rule", rule=locks_rule), locks),
    )
