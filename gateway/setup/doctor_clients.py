"""What `ecluse doctor` checks in each agent client of the machine."""

import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..config.model import Config
from ..core.message import Message, sentences, verbatim
from ..errors import EcluseError
from ..home.state import StateFolder
from ..hook.run import fired_file
from .clients import CLIENTS
from .clients.client import Client
from .diagnosis import Diagnosis
from .entries import gateway_options, installed_hooks, options_of, serves
from .findings import Findings, shared_advice, too_many_tools


def examine_clients(
    config: Config, state: StateFolder, tools: Mapping[str, list[str]]
) -> Iterator[Diagnosis]:
    """`tools` has, for each connection that was tried, the names that agents see."""
    connected = False
    for client in CLIENTS.values():
        try:
            findings = Findings(client, config, state)
            connected = connected or bool(findings.gateways)
            yield from _client(findings)
            yield from _direct_entries(findings)
            yield from _oddities(findings)
            yield from _tool_count(findings, tools)
        except EcluseError as error:
            advice = Message("doctor.mend_file", name=client.name)
            yield Diagnosis("problem", verbatim(client.title), error.message, advice)
    if not connected:
        advice = Message("doctor.connect_one", names=tuple(CLIENTS))
        yield Diagnosis("warning", Message("doctor.clients"), Message("doctor.no_client"), advice)


def _again(client: Client) -> Message:
    return Message("setup.connect_again", name=client.name)


def _client(findings: Findings) -> Iterator[Diagnosis]:
    client, subject = findings.client, verbatim(findings.client.title)
    for _, _, entry in findings.gateways:
        faults = list(_entry_faults(findings, entry))
        for fault in faults:
            yield Diagnosis("problem", subject, fault, _again(client))
        agent = (gateway_options(entry) or {}).get("agent", "")
        if not faults:
            yield Diagnosis("ok", subject, Message("doctor.connected", agent=agent))
        if client.events:
            yield _hook(findings, agent)
    for place, name, gone in findings.stranded:
        message = Message("doctor.stranded", name=name, path=str(place.path), gone=gone)
        yield Diagnosis("problem", subject, message, _again(client))


def _direct_entries(findings: Findings) -> Iterator[Diagnosis]:
    client, subject = findings.client, verbatim(findings.client.title)
    for server, match in findings.direct:
        entry = Message("doctor.named_entry", name=server.name, path=str(server.place.path))
        if server.place.shared and not (match and findings.gateways):
            continue
        if match:
            advice = _again(client)
            if server.obstacle:
                advice = Message("doctor.take_out", obstacle=server.obstacle)
            elif server.place.shared:
                advice = Message("doctor.shared", advice=shared_advice(server.place))
            message = Message("doctor.around", entry=entry, connection=match.connection)
            yield Diagnosis("problem", subject, message, advice)
        elif server.obstacle:
            message = Message("doctor.outside_because", entry=entry, obstacle=server.obstacle)
            yield Diagnosis("warning", subject, message, Message("doctor.mend_entry"))
        else:
            advice = Message("doctor.put_behind", name=client.name)
            yield Diagnosis("warning", subject, Message("doctor.outside", entry=entry), advice)


def _oddities(findings: Findings) -> Iterator[Diagnosis]:
    for oddity in findings.oddities() if findings.gateways else ():
        yield Diagnosis("warning", verbatim(findings.client.title), oddity, Message("doctor.save_plainly"))


def _tool_count(findings: Findings, tools: Mapping[str, list[str]]) -> Iterator[Diagnosis]:
    config, agent = findings.config, findings.agent()
    if not findings.gateways or agent is None:
        return
    profile = config.agents[agent].profile
    grant = config.profiles[profile].grant(config.connections)
    counts = {name: sum(grant.allows(name, tool) for tool in names) for name, names in tools.items()}
    if warning := too_many_tools(findings.client, profile, counts):
        yield Diagnosis("warning", verbatim(findings.client.title), *warning)


def _launch_faults(what: Message, words: list[str], findings: Findings) -> Iterator[Message]:
    options = options_of(words)
    if not shutil.which(words[0]):
        yield Message("doctor.starts_nothing", what=what, program=words[0])
    if options.get("agent") not in findings.config.agents:
        yield Message("doctor.unknown_agent", what=what, agent=options.get("agent", ""))
    if "home" not in options or Path(options["home"]) != findings.state.home:
        used = options.get("home") or Message("doctor.no_fixed_home")
        yield Message("doctor.other_home", what=what, used=used)


def _entry_faults(findings: Findings, entry: dict[str, Any]) -> Iterator[Message]:
    client = findings.client
    words = [str(word) for word in (entry.get("command"), *entry["args"])]
    yield from _launch_faults(Message("doctor.its_entry"), words, findings)
    if entry.get("enabled") is False or entry.get("disabled") is True:
        yield Message("doctor.entry_off")
    limit = client.timeout_of(entry) or client.timeout_seconds
    agent = findings.config.agents.get((gateway_options(entry) or {}).get("agent", ""))
    if agent and limit and (agent.wait_seconds >= limit or not (agent.wait_seconds or client.timeout_key)):
        yield Message("doctor.gives_up", seconds=limit, wait=f"{agent.wait_seconds:g}")


def _hook(findings: Findings, agent: str) -> Diagnosis:
    client, again = findings.client, _again(findings.client)
    subject = Message("doctor.hook", client=client.title)
    files = [findings.files[path] for path in findings.layout.hooks.values()]
    for event in client.events:
        hooks = [words for file in files for words in installed_hooks(file, event)]
        if not (hooks := [words for words in hooks if serves(words, findings.config.path)]):
            return Diagnosis("problem", subject, Message("doctor.no_hook", event=event), again)
        for fault in _launch_faults(Message("doctor.its_hook"), hooks[0], findings):
            return Diagnosis("problem", subject, fault, again)
    if client.hooks_off:
        keys, off = client.hooks_off
        for file in findings.files.values():
            if file.get(keys) is off:
                advice = Message("doctor.take_key_out", key=".".join(keys), path=str(file.path))
                return Diagnosis("problem", subject, Message("doctor.hooks_off"), advice)
    for place, _, _ in findings.gateways:
        reaching = {findings.layout.hook_file(place.scope), findings.layout.hooks["user"]}
        hooks = [
            words
            for file in files
            if file.path in reaching
            for words in installed_hooks(file, client.events[0])
        ]
        if not any(serves(words, findings.config.path) for words in hooks):
            return Diagnosis("warning", subject, Message("setup.hook_too_local", client=client.title), again)
    try:
        fired = fired_file(findings.state, client.name, agent).stat().st_mtime
    except OSError:
        advice = sentences(client.then, Message("doctor.send_message"))
        return Diagnosis("warning", subject, Message("doctor.never_fired"), advice)
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(fired))
    return Diagnosis("ok", subject, Message("doctor.last_fired", ago=_ago(time.time() - fired), when=when))


def _ago(seconds: float) -> Message:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return Message(f"doctor.{unit}_ago", count=seconds // length)
    return Message("doctor.just_now")
