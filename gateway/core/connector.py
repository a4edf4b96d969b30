"""A connector: what the rule files of one connection know of its server."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from .dispatcher import Dispatcher
from .file_surveys import FileSurvey
from .jobs import JobRule
from .matching import Conditions, Names, meets
from .message import Message
from .prices import Estimate, Price, PriceTable
from .probes import Probe
from .replies import Replies, ReplyMeaning, ReplyRule, Wrapper
from .ruling import Effect, Rule, Ruling
from .server import Server
from .surveys import Balance, ListSurvey, Query, Read, Survey, SurveyPlan
from .tables import Count, Host, Seconds, Table

# Agents choose the names of inner operations, so what is remembered of them needs a bound.
CACHE_SIZE = 4096
USUAL_TIMEOUT_SECONDS = 120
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


class RuleFile(Table):
    """docs/reference/connectors/rule-files.md describes its keys."""

    prefix: str | None = None
    timeout_seconds: Seconds | None = None
    max_concurrent: Count | None = None
    overlap: bool = True
    tools: list[Rule] = []
    dispatchers: dict[str, Dispatcher] = {}
    wrappers: list[Wrapper] = []
    replies: list[ReplyRule] = []
    project: list[Probe] = []
    surveys: list[ListSurvey] = []
    file_surveys: list[FileSurvey] = []
    balances: list[Balance] = []
    pictures: list[Read] = []
    presence: list[Read] = []
    prices: list[PriceTable] = []
    estimates: list[Estimate] = []
    jobs: list[JobRule] = []
    asset_hosts: list[Host] = []

    @property
    def tools_looked_with(self) -> list[str]:
        tables: list[Read | Estimate] = [*self.surveys, *self.file_surveys, *self.balances]
        tables += [*self.estimates, *self.jobs]
        return [table.tool for table in tables]

    def rules(self, author: Message) -> Iterator["RuleInForce"]:
        def in_force(rule: Rule, tools: Names, operations: Names | None = None) -> RuleInForce:
            return RuleInForce(
                tools, rule.ruling(author), operations, rule.conditions, rule.needs, rule.before_version
            )

        listed = Ruling("read", why=Message("classify.listed_operation", author=author))
        for tool, dispatcher in self.dispatchers.items():
            yield from (in_force(rule, Names.of([tool]), rule.names) for rule in dispatcher.operations)
            reads = Names.of(f"{group}.{name}" for group, names in dispatcher.reads.items() for name in names)
            yield RuleInForce(Names.of([tool]), listed, reads)
        yield from (in_force(rule, rule.names) for rule in self.tools)


class RuleInForce(NamedTuple):
    tools: Names
    says: Ruling
    operations: Names | None = None
    when: Conditions = {}
    needs: Sequence[str] = ()
    before_version: str | None = None

    def holds_on(self, server: Server) -> bool:
        return server.has(self.needs) and server.may_precede(self.before_version)

    def covers(self, tool: str, operation: str | None) -> bool:
        if self.operations is None:
            return tool in self.tools
        return tool in self.tools and operation is not None and operation in self.operations


class Connector:
    """For each fact, the first file and the first rule that speak win. It also learns from replies."""

    def __init__(self, authored: Sequence[tuple[RuleFile, Message]], own_looks: Sequence[str] = ()) -> None:
        files = [file for file, _ in authored]
        self.own_looks = own_looks
        """The tools that the user's rule file surveys with. A built-in file names several servers' tools."""
        self.overlap = all(file.overlap for file in files)
        """False if the server must not get a request while it works on another."""
        self.prefix = next((file.prefix for file in files if file.prefix is not None), None)
        self.timeout_seconds = next(
            filter(None, (file.timeout_seconds for file in files)), USUAL_TIMEOUT_SECONDS
        )
        self.max_concurrent = next(
            filter(None, (file.max_concurrent for file in files)), None if self.overlap else 1
        )
        self.rules = [rule for file, author in authored for rule in file.rules(author)]
        self.dispatchers = {
            tool: reduce(
                Dispatcher.over, (each.dispatchers[tool] for each in files if tool in each.dispatchers)
            )
            for file in files
            for tool in file.dispatchers
        }
        self.replies = Replies(
            [each for file in files for each in file.wrappers],
            [each for file in files for each in file.replies],
        )
        self.surveys: list[Survey] = []
        for file in files:
            self.surveys += [
                *(case for each in file.surveys for case in each.each_case()),
                *file.file_surveys,
            ]
        self.probes = [each for file in files for each in file.project]
        self.balances = [each for file in files for each in file.balances]
        self.pictures = [each.look for file in files for each in file.pictures]
        self.presence = [each.look for file in files for each in file.presence]
        self.prices = [each for file in files for each in file.prices]
        self.estimates = [each for file in files for each in file.estimates]
        self.jobs = [[case for each in file.jobs for case in each.each_case()] for file in files]
        self.asset_hosts = [host for file in files for host in file.asset_hosts]
        self.server = Server()
        self._described: dict[tuple[str, str], Effect] = {}
        self._judged: dict[tuple[str, str | None], Ruling] = {}

    def meet(self, server: Server) -> None:
        """The server's tools and version, as last listed."""
        self.server = server
        self.forget()

    def dispatches(self, tool: str) -> bool:
        """Whether a tool carries other operations, which rules can name."""
        return tool in self.dispatchers

    def confirms_some_calls(self, tool: str, confirm: bool) -> bool:
        """Whether a rule gives this `confirm` to some of a tool's operations or arguments."""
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

    def _on_operation(self, tool: str, operation: str | None, rules: list[RuleInForce]) -> list[Ruling]:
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
        """What a JSON-RPC reply (with `result` or `error`) really means; `None` to take it as it is."""
        dispatcher = self.dispatchers.get(tool)
        operation = dispatcher.operation(arguments or {}) if dispatcher else None
        return self.replies.read(tool, operation, reply, self.server)

    def says_closed(self, tool: str, reply: Mapping[str, Any], arguments: Mapping[str, Any]) -> bool:
        """Whether a reply tells that the editor behind the server is closed."""
        rule, _ = self.replies.match(tool, self.judge(tool, arguments).operation, reply, self.server)
        return bool(rule and rule.closed)

    def presence_look(self, tools: Collection[str]) -> Query | None:
        """A light read that needs the editor."""
        return next((look for look in self.presence if look.tool in tools), None)

    def observe(self, tool: str, arguments: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        """Learn from a successful read, such as the access modes in a toolset's description."""
        for name, dispatcher in self.dispatchers.items():
            if dispatcher.described_by is None or dispatcher.described_by.tool != tool:
                continue
            for operation, effect in dispatcher.described(arguments, result):
                key = (name, operation)
                self._judged.pop(key, None)
                if effect is None:
                    self._described.pop(key, None)
                elif key in self._described or len(self._described) < 4 * CACHE_SIZE:
                    self._described[key] = effect

    def forget(self) -> None:
        """Drop what was learnt: the link is new, and the server may be another version."""
        self._described.clear()
        self._judged.clear()

    @property
    def supports_evidence(self) -> bool:
        if not (tools := self.server.tools):
            return bool(self.surveys or self.balances or any(self.jobs))
        reads = [*self.balances, *(rule for rules in self.jobs for rule in rules)]
        return bool(self._surveys_on(tools)) or any(each.tool in tools for each in reads)

    def survey_plan(
        self, tool: str, arguments: Mapping[str, Any], paid: bool, tools: Collection[str]
    ) -> SurveyPlan:
        """What to look at around a mutation, on a server that has `tools`."""
        operation = self.judge(tool, arguments).operation
        covering = (each for each in self._surveys_on(tools) if each.covers(tool, operation, arguments))
        surveys = tuple(filter(None, (each.for_call(arguments) for each in covering)))
        balances = (each for each in self.balances if paid and each.tool in tools)
        pictures = (each for each in self.pictures if surveys and each.tool in tools)
        return SurveyPlan(surveys, next(balances, None), next(pictures, None))

    def price(self, tool: str, arguments: Mapping[str, Any]) -> Price | None:
        return next(filter(None, (table.price(tool, arguments) for table in self.prices)), None)

    def estimate(self, tool: str, tools: Collection[str]) -> Estimate | None:
        return next((each for each in self.estimates if tool in each.names and each.tool in tools), None)

    def job_rules(self, tool: str, arguments: Mapping[str, Any]) -> list[JobRule]:
        """Those of the first file that has any. A call that buys jobs of two kinds has two."""
        operation = self.judge(tool, arguments).operation
        covering = (
            [rule for rule in rules if rule.covers(tool, operation, arguments)] for rules in self.jobs
        )
        return next(filter(None, covering), [])

    def _surveys_on(self, tools: Collection[str]) -> list[Survey]:
        return [each for each in self.surveys if all(name in tools for name in (each.tool, *each.needs))]

    def looks(self, tools: Collection[str]) -> list[Query]:
        """Every request that the gateway may make by itself, on a server that has `tools`."""
        looks = [survey.look for survey in self._surveys_on(tools)]
        looks += [balance.look for balance in self.balances if balance.tool in tools]
        looks += [rule.look for rules in self.jobs for rule in rules if rule.tool in tools]
        looks += [Query(each.tool, {}) for each in self.estimates if each.tool in tools]
        looks += [look for look in (*self.pictures, *self.presence) if look.tool in tools]
        return looks + [probe.look for probe in self.project_probes(tools)]

    def project_probes(self, tools: Collection[str]) -> list[Probe]:
        """The reads that tell which project is open, to try in turn: they differ between versions."""
        # One tool only, so that a project's name never depends on which read happened to answer.
        usable = [each for each in self.probes if all(name in tools for name in (each.tool, *each.needs))]
        return [probe for probe in usable if probe.tool == usable[0].tool]
