"""`ecluse connect`: puts the gateway in a client's settings, and takes out what would go around it."""

import json
import os
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from ..config.kinds import KINDS
from ..config.model import Agent, Connection, Profile
from ..core.message import Message, sentences, verbatim
from ..core.rules import Grant
from ..errors import EcluseError
from ..home.environment import remember_client, remember_terminal
from ..home.vault import REFERENCE, Vault
from . import entries, spelling
from .backups import back_up, follow_move, read_traces, save_traces, traced, write_all
from .carry import Carrier
from .clients.effective import ToolLimits
from .clients.layout import Place, Scope
from .direct_entries import DirectEntries, apply_edit
from .entries import CLAUDE_RULE, MARGIN_SECONDS, SERVER_NAME, gateway_options, names_config
from .findings import ALLOW_RULES, Findings, too_many_tools
from .plan import Plan, end_tokens_of_removed_agents, reload_gateway
from .settings import Settings
from .trial import Trial, try_connections

DAY_SECONDS = 86400


class Wishes(NamedTuple):
    agent: str | None
    scope: Scope | None
    start: bool
    prompt_off: bool


def plan_connect(findings: Findings, wishes: Wishes, trials: Mapping[str, Trial]) -> Plan:
    return _Connecting(findings, wishes, trials).make_plan()


def switches_prompt_off(findings: Findings, ask: Callable[[Message], bool]) -> bool:
    """Whether the client's own prompt goes, when no option says."""
    if findings.gateways:
        return findings.prompt_is_off()
    if findings.effective.needs_own_prompt():
        return False
    client = findings.client
    return bool(client.own_prompt) or ask(Message("setup.ask_prompt_off", client=client.title))


def plan_after_trials(plan: Plan, findings: Callable[[], Findings], wishes: Wishes) -> Plan:
    """The plan again, now that its servers have been started. One that fails stays direct."""
    if not plan.to_try:
        return plan
    found = findings()
    trials = try_connections(found.config, Vault(found.state), dict.fromkeys(plan.to_try))
    return plan_connect(findings(), wishes, trials)


class _Connecting:
    def __init__(self, findings: Findings, wishes: Wishes, trials: Mapping[str, Trial]) -> None:
        self.findings, self.wishes, self.trials = findings, wishes, trials
        self.client, self.config = findings.client, findings.config
        self.layout, self.files = findings.layout, findings.files
        commands = [Message("setup.to_disconnect", name=self.client.name), Message("setup.open_console")]
        self.plan = Plan(apply=self._apply, commands=commands)
        self.covered = [
            (server, match)
            for server, match in findings.direct
            if match and not server.place.shared and not server.obstacle
        ]
        self.agent_name = wishes.agent or findings.agent() or self.client.name

    def make_plan(self) -> Plan:
        agent = self.config.agents.get(self.agent_name) or self._add_agent()
        direct = DirectEntries(self.findings, self.plan, agent.profile, self.trials)
        place, home = self._place(direct.loses_a_user_entry()), self.findings.state.home
        options = ["--agent", self.agent_name, "--config", str(self.config.path), "--home", str(home)]
        direct.take_out()
        self._carry_file_rules(agent.profile)
        if self.plan.to_try and self.wishes.start:
            self.plan.note(Message("setup.will_try"))
        self._put_entry(place, options, self._timeout(agent))
        self._put_hooks(place, options)
        profile = Profile.model_validate(self.files[self.config.path].table(("profiles", agent.profile)))
        grant = profile.grant(self.config.connections)
        self._set_prompt(place.scope, grant)
        self._name_losses(agent.profile, grant)
        self._mend_encodings(place)
        changed = {file.path for file in self.files.changed()}
        self.plan.changes = {path: lines for path, lines in self.plan.changes.items() if path in changed}
        return self.plan

    def _add_agent(self) -> Agent:
        file, name = self.files[self.config.path], self.agent_name
        # A slip must not give a client a wider profile than the one that was meant. "ada-2" is no slip.
        for other in get_close_matches(name, self.config.agents, 1, 0.8) if self.wishes.agent else ():
            if not name.startswith(other) and name[:-1] != other[:-1]:
                raise EcluseError(Message("setup.agent_looks_like", name=name, other=other))
        if name not in self.config.profiles:
            file.set(("profiles", name), self._new_profile())
            listed = json.dumps(file.get(("profiles", name, "connections")), ensure_ascii=False)
            self.plan.add(file.path, Message("setup.adds_profile", name=name, connections=listed))
        file.set(("agents", name), {"profile": name})
        self.plan.add(file.path, Message("setup.adds_lone_agent", name=name))
        return Agent(profile=name)

    def _new_profile(self) -> dict[str, object]:
        """Under a new name, a client may do no more than under the one that it had."""
        if earlier := self.findings.agent():
            return self.files[self.config.path].table(("profiles", self.config.agents[earlier].profile))
        if reached := list(dict.fromkeys(match.connection for _, match in self.covered)):
            return {"connections": reached}
        unwanted = [*self.findings.off, *(each for each in self.findings.direct if each[0].obstacle)]
        withheld = {match.connection for _, match in unwanted if match}
        others = [name for name in self.config.connections if name not in withheld]
        return {"connections": others if withheld else ["*"]}

    def _place(self, lost_everywhere: bool) -> Place:
        """Where the client had a server in every folder, it gets the gateway in every folder."""
        title = self.client.title
        earlier = [place.scope for place, _, _ in self.findings.gateways]
        scope: Scope = "user" if lost_everywhere else [*earlier, self.client.scope][0]
        everywhere = self.layout.place("user")
        other_project = self.findings.others.get(everywhere) if everywhere else None
        if other_project and self.layout.place("project"):
            scope = "project"  # That project keeps its entry, and the two work side by side.
        place = self.layout.place(self.wishes.scope or scope)
        if place is None:
            raise EcluseError(Message("setup.no_project_scope", client=title))
        if place.scope == "user" and lost_everywhere and self.layout.place("project"):
            self.plan.note(Message("setup.rules_elsewhere", client=title))
        if place.scope == "project":
            if lost_everywhere:
                self.plan.note(Message("setup.lost_elsewhere", client=title))
            if other_project:
                self.plan.note(Message("setup.other_project_stays", client=title, config=str(other_project)))
            if self.client.project_note:
                self.plan.note(self.client.project_note)
        return place

    def _timeout(self, agent: Agent) -> float:
        """The client's timeout. Where it is fixed, the agent's wait is shortened instead."""
        limit, wait = self.client.timeout_seconds or 0, agent.wait_seconds or DAY_SECONDS
        if limit and not self.client.timeout_key and wait >= limit:
            name, shorter = self.agent_name, int(Agent.model_fields["wait_seconds"].default)
            self.files[self.config.path].set(("agents", name, "wait_seconds"), shorter)
            line = Message(
                "setup.shortens_wait", wait=shorter, name=name, client=self.client.title, limit=limit
            )
            self.plan.add(self.config.path, line)
        return max(limit, wait + MARGIN_SECONDS)

    def _variables(self) -> list[str]:
        launches = [each.model_dump_json() for each in self.config.connections.values()]
        texts = [*launches, self.config.project.database or "", self.config.operations.webhook_url or ""]
        return sorted({name for name, _ in REFERENCE.findall(" ".join(texts))})

    def _put_entry(self, place: Place, options: list[str], timeout: float) -> None:
        for other, name, _ in self.findings.gateways:
            if (other.path, other.keys, name) != (place.path, place.keys, SERVER_NAME):
                self.files[other.path].delete((*other.keys, name))
                self.plan.add(other.path, Message("setup.removes_earlier_entry", name=name))
        file, keys = self.files[place.path], (*place.keys, SERVER_NAME)
        old = file.get(keys)
        written = spelling.server_entry(self.client, options, timeout, self._variables())
        no_prompt = self.client.no_prompt
        if self.wishes.prompt_off:
            written |= no_prompt
        elif place.scope == "project" and self.findings.others:
            written |= self.client.keeps_prompt
        kept = {}
        if names_config(gateway_options(old), self.config.path):
            kept = {key: value for key, value in old.items() if no_prompt.get(key, object()) != value}
            if "env_vars" in written and isinstance(old.get("env_vars"), list):
                written["env_vars"] += [name for name in old["env_vars"] if name not in written["env_vars"]]
            if "--mode" in old["args"]:
                written["args"] += old["args"][old["args"].index("--mode") :][:2]
        elif old is not None and (place, SERVER_NAME) not in [each[:2] for each in self.findings.stranded]:
            other_server = (gateway_options(old) or {}).get("config") or Message("setup.another_server")
            self.plan.note(Message("setup.entry_replaced", path=str(place.path), other=other_server))
        if kept | written != old:
            file.set(keys, kept | written)
            self.plan.add(
                place.path, Message("setup.adds_gateway" if old is None else "setup.changes_gateway")
            )
            for key, value in written.items():
                self.plan.add(place.path, verbatim(f"    {key}: {json.dumps(value, ensure_ascii=False)}"))
        for edit in self.findings.effective.admit_gateway(written):
            if apply_edit(self.findings, edit):
                self.plan.add(edit.path, Message("setup.admits_gateway", key=".".join(edit.keys)))

    def _put_hooks(self, place: Place, options: list[str]) -> None:
        if (target := self.layout.hook_file(place.scope)) is None:
            self.plan.note(Message("setup.no_hooks", client=self.client.title))
            return
        everywhere = target == self.layout.hooks["user"]

        def is_ours(words: list[str]) -> bool:
            return entries.serves(words, self.config.path)

        def is_replaced(words: list[str]) -> bool:
            """The user's file has a hook for each of their projects."""
            config = entries.options_of(words).get("config", "")
            is_gone = not os.path.exists(config) or Path(config) == self.findings.others.get(place)
            return not everywhere or is_ours(words) or is_gone

        for path in dict.fromkeys(self.layout.hooks.values()):
            file = self.files[path]
            for event in self.client.events + self.client.after_events:
                steps = len(file.steps)
                if path == target:
                    for key, value in self.client.hook_file_keys.items():
                        file.set((key,), file.get((key,)) or value)
                    item = spelling.hook_item(self.client, event, options)
                    entries.remove_hooks(file, event, is_replaced, but=item)
                    file.append(("hooks", event), item)
                    command = item.get("hooks", [item])[0]["command"]
                    line = Message("setup.adds_hook", event=event, command=command)
                else:
                    entries.remove_hooks(file, event, is_ours)
                    line = Message("setup.removes_hook", event=event)
                if len(file.steps) > steps:
                    self.plan.add(path, line)
        if everywhere:
            self.plan.note(Message("setup.hook_everywhere", client=self.client.title))

    def _set_prompt(self, scope: Scope, grant: Grant) -> None:
        title, prompt_off = self.client.title, self.wishes.prompt_off
        if self.client.own_prompt:
            self.plan.note(Message("setup.own_prompt", client=title, how=self.client.own_prompt))
            return
        if self.client.name == "claude-code":
            self._set_allow_rule(scope)
        if reason := self.findings.effective.needs_own_prompt():
            self.plan.note(
                Message("setup.prompt_goes" if prompt_off else "setup.prompt_stays", reason=reason)
            )
        tables = self.files[self.config.path].table(("connections",))
        unasked = [name for name in tables if name in grant.connections and _could_ask(tables[name])]
        if prompt_off and unasked:
            self.plan.note(Message("setup.nobody_asks", client=title, connections=tuple(unasked)))

    def _set_allow_rule(self, scope: Scope) -> None:
        if self.wishes.prompt_off:
            edited = [self.layout.hooks[scope]]
        else:
            edited = [self.layout.hooks["project"], self.layout.hooks[scope]]
        for file in (self.files[path] for path in edited):
            if self.wishes.prompt_off and CLAUDE_RULE not in file.items(ALLOW_RULES):
                file.append(ALLOW_RULES, CLAUDE_RULE)
                self.plan.add(file.path, Message("setup.adds_allow_rule", rule=CLAUDE_RULE))
            elif not self.wishes.prompt_off and CLAUDE_RULE in file.items(ALLOW_RULES):
                file.discard(ALLOW_RULES, CLAUDE_RULE)
                self.plan.add(file.path, Message("setup.removes_allow_rule", rule=CLAUDE_RULE))
        everywhere = self.files[self.layout.hooks["user"]]
        if not self.wishes.prompt_off and CLAUDE_RULE in everywhere.items(ALLOW_RULES):
            self.plan.note(Message("setup.allowed_everywhere", rule=CLAUDE_RULE, path=str(everywhere.path)))

    def _carry_file_rules(self, profile: str) -> None:
        """The file tools know none of a client's rules on files. Said once: the user may give them back."""
        if self.findings.gateways or not (
            rules := tuple(dict.fromkeys(self.findings.effective.file_rules()))
        ):
            return
        tools = ["fs_write", "fs_edit"]
        if any(rule.lower().startswith("read") for rule in rules):
            tools += ["fs_read", "fs_search"]
        carrier = Carrier(self.files[self.config.path], self.plan, self.client.title, profile)
        for name in carrier.profile().grant(self.config.connections).connections:
            if self.config.connections[name].kind == "files":
                carrier.carry(ToolLimits(denied=tools), name, {})
                self.plan.note(Message("setup.file_rules_kept", client=self.client.title, rules=rules))

    def _name_losses(self, profile: str, grant: Grant) -> None:
        effective, title = self.findings.effective, self.client.title
        if effective.has_unseen_settings and self.covered:
            self.plan.note(Message("setup.unseen_settings", client=title, profile=profile))
        if self.client.most_tools:
            self.plan.to_try += [name for name in self.config.connections if name in grant.connections]
            counts = {
                name: sum(grant.allows(name, tool) for tool in trial.tools.values())
                for name, trial in self.trials.items()
            }
            if warning := too_many_tools(self.client, profile, counts):
                self.plan.note(sentences(*warning))

    def _mend_encodings(self, place: Place) -> None:
        for path in (place.path, self.layout.hook_file(place.scope)) if self.client.needs_plain_utf8 else ():
            if path and self.files[path].save_as_plain_utf8():
                self.plan.add(path, Message("setup.saves_as_utf8", client=self.client.title))
        self.plan.notes += self.findings.oddities()

    def _apply(self) -> list[Message]:
        state, name = self.findings.state, self.client.name
        self.client.check_closed()
        end_tokens_of_removed_agents(state, self.config)
        changed = self.files.changed()
        contents: list[tuple[Settings, bytes | None]] = [(file, file.content()) for file in changed]
        before = follow_move(read_traces(state, name), self.layout, self.config.root)
        traces = dict(before)
        for file in changed:
            backup = back_up(state, name, file)
            if file.path != self.config.path:
                traces[file.path] = traced(before.get(file.path), file, backup)
        # The record comes first, so that a crash between two files leaves nothing that cannot be undone.
        save_traces(state, name, traces)
        try:
            write_all(contents)
        except EcluseError:
            save_traces(state, name, before)
            raise
        remember_terminal(state)
        remember_client(state, self.agent_name)
        told = [Message("setup.connected", client=self.client.title)]
        if any(file.original is not None for file in changed):
            told.append(Message("setup.backups", folder=str(state.folder / "backups")))
        told += reload_gateway(state, self.config, self.files[self.config.path])
        return [*told, self.client.then]


def _could_ask(connection: dict[str, object]) -> bool:
    """It holds no change now, and would with `confirm`, which the project's files and own images ignore."""
    asks = connection.get("confirm") or connection.get("confirm_risky")
    return not asks and not KINDS[Connection.model_validate(connection).kind].never_held
