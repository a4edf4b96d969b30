"""The connector that rule files describe."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from .classify import CACHE_SIZE
from .connector import Connector, Effect, ReplyMeaning, Ruling
from .dispatcher import Dispatcher
from .matching import Conditions, Names, meets
from .message import Message
from .probes import Probe
from .replies import Replies
from .server import Server
from .surveys import Balance, Query, Survey, SurveyPlan

UNCLEAR = Ruling(
    "mutating",
    locks=True,
    unclear=True,
    marks=frozenset({"unclear"}),
    why=Message("classify.unclear_operation"),
)
UNLISTED = Ruling("mutating", why=Message("classify.unlisted_operation"))
DESCRIBED: Mapping[Effect, Ruling] = {
    "read": Ruling("read", why=Message("classify.described_read")),
    "mutating": Ruling("mutating", why=Message("classify.described_write")),
}


@dataclass(frozen=True, slots=True)
class Rule:
    tools: Names
    says: Ruling
    operations: Names | None = None
    when: Conditions = field(default_factory=dict)
    needs: frozenset[str] = frozenset()
    before_version: str | None = None

    def holds_on(self, server: Server) -> bool:
        return server.has(self.needs) and server.may_precede(self.before_version)

    def covers(self, tool: str, operation: str | None) -> bool:
        if self.operations is None:
            return tool in self.tools
        return tool in self.tools and operation is not None and operation in self.operations


@dataclass
class Rulebook(Connector):
    """For each fact of a call, the first rule that speaks wins."""

    rules: tuple[Rule, ...] = ()
    dispatchers: Mapping[str, Dispatcher] = field(default_factory=dict)
    replies: Replies = field(default_factory=Replies)
    probes: tuple[Probe, ...] = ()
    surveys: tuple[Survey, ...] = ()
    balances: tuple[Balance, ...] = ()
    pictures: tuple[Query, ...] = ()
    presence: tuple[Query, ...] = ()
    _described: dict[tuple[str, str], Effect] = field(default_factory=dict, init=False, repr=False)
    _judged: dict[tuple[str, str | None], Ruling] = field(default_factory=dict, init=False, repr=False)

    def dispatches(self, tool: str) -> bool:
        return tool in self.dispatchers

    def confirms_some_calls(self, tool: str, confirm: bool) -> bool:
        return any(
            rule.says.confirm is confirm and tool in rule.tools and rule.holds_on(self.server)
            for rule in self.rules
            if rule.operations or rule.when or self.dispatches(tool)
        )

    def judge(self, tool: str, arguments: Mapping[str, Any]) -> Ruling:
        dispatcher = self.dispatchers.get(tool)
        operation = dispatcher.operation(arguments) if dispatcher else None
        if found := self._judged.get((tool, operation)):
            return found
        rules = [rule for rule in self.rules if rule.covers(tool, operation) and rule.holds_on(self.server)]
        applying = [rule for rule in rules if meets(arguments, rule.when)]
        said = self._on_operation(tool, operation, applying) if dispatcher else [r.says for r in applying]
        found = Ruling(operation=operation)
        for finding in said:
            found = found.over(finding)
        if not any(rule.when for rule in rules):
            if len(self._judged) >= CACHE_SIZE:
                self._judged.clear()
            self._judged[tool, operation] = found
        return found

    def _on_operation(self, tool: str, operation: str | None, rules: list[Rule]) -> list[Ruling]:
        # A rule on the dispatcher's own name cannot vouch for everything inside it.
        said = [
            rule.says._replace(effect=None)
            if rule.says.effect == "read" and not rule.operations
            else rule.says
            for rule in rules
        ]
        if operation is None:
            # It could be any operation, so it takes the strictest word on any of them.
            inside = [rule.says for rule in self.rules if rule.operations and tool in rule.tools]
            held, paid = any(rule.confirm for rule in inside), any(rule.paid for rule in inside)
            return [UNCLEAR._replace(confirm=held or None, paid=paid or None), *said]
        # The server's word can always tighten, but it only makes a read of what no rule knows.
        described = self._described.get((tool, operation))
        if described == "mutating":
            return [DESCRIBED[described], *said]
        return [*said, DESCRIBED[described] if described else UNLISTED]

    def read_reply(
        self, tool: str, reply: Mapping[str, Any], arguments: Mapping[str, Any] | None = None
    ) -> ReplyMeaning | None:
        dispatcher = self.dispatchers.get(tool)
        operation = dispatcher.operation(arguments or {}) if dispatcher else None
        return self.replies.read(tool, operation, reply, self.server)

    def says_closed(self, tool: str, reply: Mapping[str, Any], arguments: Mapping[str, Any]) -> bool:
        rule, _ = self.replies.match(tool, self.judge(tool, arguments).operation, reply, self.server)
        return bool(rule and rule.closed)

    def presence_look(self, tools: Collection[str]) -> Query | None:
        return next((look for look in self.presence if look.tool in tools), None)

    def observe(self, tool: str, arguments: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        for name, dispatcher in self.dispatchers.items():
            if dispatcher.describer is None or dispatcher.describer.tool != tool:
                continue
            for operation, effect in dispatcher.described(arguments, result):
                key = (name, operation)
                self._judged.pop(key, None)
                if effect is None:
                    self._described.pop(key, None)
                elif key in self._described or len(self._described) < 4 * CACHE_SIZE:
                    self._described[key] = effect

    def forget(self) -> None:
        self._described.clear()
        self._judged.clear()

    @property
    def supports_evidence(self) -> bool:
        if not (tools := self.server.tools):
            return bool(self.surveys or self.balances)
        return bool(self._surveys_on(tools)) or any(each.look.tool in tools for each in self.balances)

    def survey_plan(
        self, tool: str, arguments: Mapping[str, Any], paid: bool, tools: Collection[str]
    ) -> SurveyPlan:
        operation = self.judge(tool, arguments).operation
        covering = (each for each in self._surveys_on(tools) if each.covers(tool, operation, arguments))
        surveys = tuple(filter(None, (each.for_call(arguments) for each in covering)))
        balances = (each for each in self.balances if paid and each.look.tool in tools)
        pictures = (each for each in self.pictures if surveys and each.tool in tools)
        return SurveyPlan(surveys, next(balances, None), next(pictures, None))

    def _surveys_on(self, tools: Collection[str]) -> list[Survey]:
        return [each for each in self.surveys if all(name in tools for name in (each.look.tool, *each.needs))]

    def looks(self, tools: Collection[str]) -> list[Query]:
        looks = [survey.look for survey in self._surveys_on(tools)]
        looks += [balance.look for balance in self.balances if balance.look.tool in tools]
        looks += [look for look in (*self.pictures, *self.presence) if look.tool in tools]
        return looks + [probe.look for probe in self.project_probes(tools)]

    def project_probes(self, tools: Collection[str]) -> list[Probe]:
        # One tool only, so that a project's name never depends on which read happened to answer.
        usable = [
            each for each in self.probes if all(name in tools for name in (each.look.tool, *each.needs))
        ]
        return [probe for probe in usable if probe.look.tool == usable[0].look.tool]
