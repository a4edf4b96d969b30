"""`ecluse disconnect`: undoes `connect`, and keeps what the user has changed since."""

from contextlib import suppress
from pathlib import Path

from ..config.load import load_config
from ..core.message import Message
from ..errors import EcluseError
from ..home.state import NoConfigError, StateFolder, find_config, locate, project_states
from .backups import Trace, back_up, digest, follow_move, read_traces, save_traces, write_all
from .clients.client import Client
from .clients.layout import Layout, Place
from .entries import SERVER_NAME, gateway_options, names_config, remove_hooks, serves
from .known import connected_to
from .plan import Plan
from .settings import Files, Settings, read_if_present
from .succession import hand_over, leading_back

# Where backups go when neither the config nor a record names the project's state.
NO_PROJECT = "disconnected"


def find_project(client: Client, given: Path | None, home: Path) -> tuple[Path, Path, StateFolder]:
    """The config, folder and state to disconnect from.

    A config that is broken or deleted must not keep a client from its servers, nor Codex from starting.
    """
    try:
        config = find_config(given)
        root = config.parent
    except NoConfigError:
        if not (found := _gateways(client, Path.cwd())):
            raise
        place, options = found[0]
        config, home = Path(options["config"]), Path(options.get("home", home))
        root = Path.cwd() if place.scope == "project" else config.parent
    with suppress(EcluseError):
        root = load_config(config).root
    try:
        return config, root, locate(config, home)
    except EcluseError:
        if state := _recorder(client, config, home):
            return config, root, state
        if any(names_config(options, config) for _, options in _gateways(client, root)):
            return config, root, StateFolder(home, NO_PROJECT)
        raise


def _gateways(client: Client, root: Path) -> list[tuple[Place, dict[str, str]]]:
    files = Files()
    return [
        (place, options)
        for place in client.layout(root).places
        if place.is_own
        for options in map(gateway_options, files[place.path].table(place.keys).values())
        if options and "config" in options
    ]


def _recorder(client: Client, config: Path, home: Path) -> StateFolder | None:
    """The state whose record says that it connected the client to this config."""
    return next((state for state in project_states(home) if config in connected_to(state, client)), None)


def plan_disconnect(client: Client, config: Path, root: Path, state: StateFolder) -> Plan:
    layout, files, plan = client.layout(root), Files(), Plan()
    traces = follow_move(read_traces(state, client.name), layout, root)
    contents: list[tuple[Settings, bytes | None]] = []
    away: dict[Path, Trace] = {}
    for path in dict.fromkeys([*traces, *layout.files()]):
        file, trace = files[path], traces.get(path)
        if trace and not path.parent.exists() and (trace.backup or not root.exists()):
            away[path] = trace
            plan.note(_where_it_is(path, trace, root))
            continue
        for line in _take_out_gateway(file, client, layout, config):
            plan.add(path, line)
        if trace:
            _undo(file, trace, plan)
            _drop_empty_hooks(file, trace)
            plan.notes += _goes_back(file, client, layout)
        if file.changed:
            contents.append((file, _content(file, trace)))
            plan.changes.setdefault(path, [Message("setup.as_before")])
        else:
            plan.changes.pop(path, None)
    if plan.changes and not traces:
        plan.notes.append(Message("setup.no_record"))
    others = [each for each in project_states(state.home) if each.folder != state.folder]
    for path in (path for other in others for path in leading_back(other, client.name, config)):
        plan.add(path, Message("setup.never_goes_back"))
    if any(_is_back_everywhere(lines, path, layout) for path, lines in plan.changes.items()):
        for folder in (each.parent for other in others for each in connected_to(other, client)):
            plan.note(Message("setup.direct_in_other_project", client=client.title, folder=str(folder)))

    def apply() -> list[Message]:
        client.check_closed()
        for file, _ in contents:
            back_up(state, client.name, file)
        write_all(contents)
        for folder in sorted({name for trace in traces.values() for name in trace.new_folders}, reverse=True):
            with suppress(OSError):
                Path(folder).rmdir()
        save_traces(state, client.name, away)  # Their folder may come back.
        for other in others:
            hand_over(traces, contents, config, other, client.name)
        return [Message("setup.disconnected", client=client.title)]

    plan.apply = apply
    return plan


def _where_it_is(path: Path, trace: Trace, root: Path) -> Message:
    if trace.backup:
        return Message("setup.folder_gone", folder=str(path.parent), name=path.name, backup=trace.backup)
    return Message("setup.folder_away", folder=str(root))


def _drop_empty_hooks(file: Settings, trace: Trace) -> None:
    """In a file that Écluse made, the lists may be those of a project that has left since."""
    if trace.backup is None and isinstance(hooks := file.get(("hooks",)), dict) and not any(hooks.values()):
        file.delete(("hooks",))


def _is_back_everywhere(lines: list[Message], path: Path, layout: Layout) -> bool:
    is_the_users = any(place.path == path and place.scope == "user" for place in layout.places)
    return is_the_users and any(line.code == "setup.puts_back" for line in lines)


def _take_out_gateway(file: Settings, client: Client, layout: Layout, config: Path) -> list[Message]:
    """By what they lead to and not by the record, since the user may have adjusted them."""
    lines = []
    for place in layout.places:
        for name, entry in file.table(place.keys).items() if place.path == file.path and place.is_own else ():
            if names_config(gateway_options(entry), config):
                file.delete((*place.keys, name))
                lines.append(Message("setup.removes_server", name=name))
    for event in client.events + client.after_events if file.path in layout.hooks.values() else ():
        steps = len(file.steps)
        remove_hooks(file, event, lambda words: serves(words, config))
        lines += [Message("setup.removes_hook", event=event)] if len(file.steps) > steps else []
    return lines


def _undo(file: Settings, trace: Trace, plan: Plan) -> None:
    for step in reversed(trace.steps):
        undone, name = file.undo(step), step.keys[-1]
        if step.item or step.before is None or gateway_options(step.before) is not None:
            continue
        if undone:
            plan.add(file.path, Message("setup.puts_back", name=name))
        elif name != SERVER_NAME:
            plan.notes.append(
                Message("setup.newer_stays", path=str(file.path), name=name, backup=str(trace.backup))
            )


def _goes_back(file: Settings, client: Client, layout: Layout) -> list[Message]:
    """`connect` may have replaced the entry of another project, which is then put back."""
    edited = {step.keys for step in file.steps}
    entries = (file.get(keys) for place in layout.places if (keys := (*place.keys, SERVER_NAME)) in edited)
    return [
        Message("setup.goes_back", client=client.title, config=options["config"], name=client.name)
        for options in map(gateway_options, entries)
        if options and "config" in options
    ][:1]


def _content(file: Settings, trace: Trace | None) -> bytes | None:
    """The very bytes of before if nobody has touched the file since; `None` if it should not exist."""
    untouched = trace is not None and trace.written == digest(file.original)
    if trace and trace.backup is None and (untouched or not file.data):
        return None
    if trace and trace.backup and untouched and (saved := read_if_present(Path(trace.backup))) is not None:
        return saved
    return file.content()
