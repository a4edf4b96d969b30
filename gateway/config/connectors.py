"""From rule files to connectors."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ..core.classify import holding, locking
from ..core.connector import Connector, Effect, NamedRead, Ruling
from ..core.dispatcher import Describer, Dispatcher
from ..core.file_surveys import Edit, FileSurvey
from ..core.matching import Conditions, Names, Scalar
from ..core.message import Message, verbatim
from ..core.probes import Probe
from ..core.replies import Replies, ReplyRule, Wrapper
from ..core.rulebook import Rule, Rulebook
from ..core.surveys import Balance, Query, Survey
from .model import Config
from .rule_file import (
    DescriberTable,
    DispatcherTable,
    FileSurveyTable,
    NamedReadTable,
    ProjectTable,
    RuleFile,
    RuleTable,
    SurveyTable,
)
from .validate import load_toml, mistake

KINDS_WITH_A_KEEPER = ("blender", "files")


def load_connectors(config: Config) -> dict[str, Connector]:
    return {
        name: load_connector(settings.kind, config.resolve(settings.rules) if settings.rules else None)
        for name, settings in config.connections.items()
    }


def load_connector(kind: str, own_rules: Path | None = None) -> Connector:
    """A fresh connector for one connection. A bad rule file raises `ConfigError`."""
    files = [(load_toml(RuleFile, own_rules), verbatim(own_rules.name))] if own_rules else []
    if kind != "generic":
        files.append((_built_in(kind), Message("classify.connector", kind=kind)))
    tables = [file for file, _ in files]
    if own_rules:
        for key, looks in (("surveys", tables[0].surveys), ("project", tables[0].project)):
            if any(table.script for table in looks):
                raise mistake(own_rules, (key, "script"), Message("config.own_script"))
    overlap = all(file.overlap for file in tables)
    return Rulebook(
        kind=kind,
        keeper=kind if kind in KINDS_WITH_A_KEEPER else None,
        prefix=next((file.prefix for file in tables if file.prefix is not None), None),
        timeout_seconds=next(filter(None, (f.timeout_seconds for f in tables)), Connector.timeout_seconds),
        max_concurrent=next(filter(None, (file.max_concurrent for file in tables)), None if overlap else 1),
        rules=tuple(rule for file, author in files for rule in _rules(file, author)),
        dispatchers={
            tool: _dispatcher(tool, tables, own_rules) for file in tables for tool in file.dispatchers
        },
        overlap=overlap,
        replies=_replies(tables),
        surveys=tuple(survey for file in tables for survey in _surveys(file)),
        own_looks=_tools_looked_with(tables[0]) if own_rules else (),
        balances=tuple(
            Balance(Query(table.tool, table.arguments), table.field)
            for file in tables
            for table in file.balances
        ),
        pictures=tuple(Query(table.tool, table.arguments) for file in tables for table in file.pictures),
        presence=tuple(Query(table.tool, table.arguments) for file in tables for table in file.presence),
        probes=tuple(_probe(table) for file in tables for table in file.project),
    )


@cache
def _built_in(kind: str) -> RuleFile:
    from importlib.resources import as_file, files

    with as_file(files("ecluse.connectors") / kind / "rules.toml") as path:
        return load_toml(RuleFile, path)


def _rules(file: RuleFile, author: Message) -> Iterator[Rule]:
    for tool, dispatcher in file.dispatchers.items():
        for rule in dispatcher.operations:
            yield _rule(rule, author, Names.of([tool]), Names.of(rule.names))
        reads = Names.of(f"{group}.{name}" for group, names in dispatcher.reads.items() for name in names)
        yield Rule(
            Names.of([tool]), Ruling("read", why=Message("classify.listed_operation", author=author)), reads
        )
    for rule in file.tools:
        yield _rule(rule, author, Names.of(rule.names))


def _rule(table: RuleTable, author: Message, tools: Names, operations: Names | None = None) -> Rule:
    needs = frozenset(table.needs)
    return Rule(tools, _says(table, author), operations, _when(table), needs, table.before_version)


def _when(table: RuleTable | SurveyTable | FileSurveyTable) -> Conditions:
    patterns = {path: (re.compile(pattern),) for path, pattern in table.matches.items()}
    return {**_conditions(table.when), **patterns}


def _says(rule: RuleTable, author: Message) -> Ruling:
    own_words = rule.explanation
    listed = "classify.listed_read" if rule.effect_in_force == "read" else "classify.listed_mutating"
    return Ruling(
        effect=rule.effect_in_force,
        confirm=rule.confirm,
        locks=rule.locks,
        paid=rule.paid,
        timeout_seconds=rule.timeout_seconds,
        resends=rule.resends,
        inspect_with=tuple(map(_named_read, rule.inspect_with)),
        marks=frozenset(rule.marks),
        script=rule.script,
        why=own_words or Message(listed, author=author),
        why_confirm=own_words or holding(author, rule.confirm),
        why_locks=own_words or locking(author, rule.locks),
    )


def _named_read(entry: str | NamedReadTable) -> NamedRead:
    if isinstance(entry, str):
        tool, _, hint = entry.partition(" ")
        return NamedRead(tool, hint)
    return NamedRead(entry.tool, "", tuple(entry.operations), tuple(_conditions(entry.arguments).items()))


def _tools_looked_with(file: RuleFile) -> tuple[str, ...]:
    surveys = [table.tool for table in file.surveys] + [table.tool for table in file.file_surveys]
    return (*surveys, *(table.tool for table in file.balances))


def _surveys(file: RuleFile) -> list[Survey]:
    lists = [_survey(case) for table in file.surveys for case in table.each_case()]
    return lists + [_file_survey(table) for table in file.file_surveys]


def _file_survey(table: FileSurveyTable) -> FileSurvey:
    edit = Edit(table.content, table.old, table.new, table.every, (table.path, *table.other_arguments))
    return FileSurvey(
        look=Query(table.tool, table.arguments),
        tools=Names.of(table.names or ["*"]),
        operations=Names.of(table.operations) if table.operations else None,
        when=_when(table),
        needs=frozenset(table.needs),
        unit="files",
        path=table.path,
        copy=tuple(table.copied),
        text_field=table.text_field,
        missing=tuple(map(re.compile, table.missing)),
        edit=edit if table.content or table.old else None,
    )


def _look(table: SurveyTable | ProjectTable) -> Query:
    if not table.script:
        return Query(table.tool, table.arguments)
    arguments = {**table.arguments, table.script_argument: built_in_script(table.script)}
    return Query(table.tool, arguments, is_script=True)


def _probe(table: ProjectTable) -> Probe:
    patterns = tuple(map(re.compile, table.patterns))
    return Probe(_look(table), table.text_field, patterns, table.tells, frozenset(table.needs), table.after)


def _survey(table: SurveyTable) -> Survey:
    return Survey(
        look=_look(table),
        tools=Names.of(table.names or ["*"]),
        except_tools=Names.of(table.except_names),
        operations=Names.of(table.operations) if table.operations else None,
        when=_when(table),
        needs=frozenset(table.needs),
        after=table.after,
        items=table.items,
        key=table.key,
        ignore=tuple(table.ignore),
        partial=_conditions(table.partial),
        only_added=table.only_added,
        may_miss=table.may_miss,
        unit=table.unit,
    )


@cache
def built_in_script(name: str) -> str:
    from importlib.resources import files

    return (files("ecluse.connectors") / name.partition("-")[0] / name).read_text("utf-8")


def _conditions(table: dict[str, list[Scalar]]) -> dict[str, tuple[Scalar, ...]]:
    return {path: tuple(values) for path, values in table.items()}


def _dispatcher(tool: str, files: list[RuleFile], own_rules: Path | None) -> Dispatcher:
    """A user's file may add operations to a built-in dispatcher without describing it again."""
    tables: list[DispatcherTable] = [file.dispatchers[tool] for file in files if tool in file.dispatchers]
    others = frozenset(name for table in tables for name in table.other_arguments)
    describer = next((_describer(table.described_by) for table in tables if table.described_by), None)
    group = next(filter(None, (table.group_argument for table in tables)), None)
    name = next(filter(None, (table.name_argument for table in tables)), None)
    if name is None:
        advice = Message("config.name_argument")
        raise mistake(own_rules or Path(), ("dispatchers", tool), advice)
    return Dispatcher(name, group, others, describer)


def _describer(table: DescriberTable) -> Describer:
    modes: dict[str, Effect] = dict.fromkeys(table.read_modes, "read")
    modes.update(dict.fromkeys(table.mutating_modes, "mutating"))
    return Describer(table.tool, table.list_field, tuple(table.mode_fields), modes)


def _replies(files: list[RuleFile]) -> Replies:
    wrappers = [
        Wrapper(Names.of(table.tools), tuple(map(re.compile, table.starts)), table.unflagged)
        for file in files
        for table in file.wrappers
    ]
    rules = [
        ReplyRule(
            means=table.means,
            tools=Names.of(table.tools),
            operations=Names.of(table.operations) if table.operations else None,
            text_field=table.text_field,
            starts=tuple(map(re.compile, table.starts)),
            contains=tuple(map(re.compile, table.contains)),
            fields=_conditions(table.fields),
            unflagged=table.unflagged,
            closed=table.closed,
            before_version=table.before_version,
        )
        for file in files
        for table in file.replies
    ]
    return Replies(tuple(wrappers), tuple(rules))
