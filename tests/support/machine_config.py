"""The state machine's project: two agents, two connections, and what a reload may change."""

from dataclasses import dataclass, field

from ecluse.config.model import Config, ConfigFile

from .simulation import editor

AGENTS, CONNECTIONS = ["ada", "bob"], ["editor", "shop"]
SILENCE_SECONDS, REPEAT_SECONDS = 5, 600


@dataclass
class Setup:
    """What the config says. A connection is known by its first name."""

    names: dict = field(default_factory=lambda: {"editor": "editor", "shop": "shop"})
    servers: dict = field(default_factory=lambda: {"editor": 0, "shop": 0})
    folder: str = "here"
    confirm: frozenset = frozenset({"shop"})
    removed: frozenset = frozenset()
    read_only: frozenset = frozenset()
    probes: bool = False
    tells_project: bool = False
    surveys: bool = False
    probe_is_read: bool = True

    def place(self, connection):
        return f"http://127.0.0.1/{connection}/{self.servers[connection]}", self.folder


def config_of(setup, folder):
    connections = {
        setup.names[each]: {
            "url": setup.place(each)[0],
            "headers": {"Authorization": "none"},
            "confirm": each in setup.confirm,
            "timeout_seconds": SILENCE_SECONDS,
            "max_concurrent": 1 if each == "editor" else None,
            "expected_project": "harbour" if setup.probes else None,
            "evidence": setup.surveys,
            "tools": {
                "sketch": {"locks": False},
                "which": {"effect": "read" if setup.probe_is_read else "mutating"},
            },
        }
        for each in CONNECTIONS
        if each not in setup.removed
    }
    tables = ConfigFile(
        project={"id": "harbour", "root": setup.folder},
        connections=connections,
        profiles={name: {"connections": ["*"], "read_only": name in setup.read_only} for name in AGENTS},
        agents={name: {"profile": name} for name in AGENTS},
        limits={"drain_seconds": 0.1, "repeat_seconds": REPEAT_SECONDS},
    )
    config = Config.model_construct(path=folder / "ecluse.toml", **dict(tables))
    return config, {
        name: editor(name != setup.names["editor"], setup.probes or setup.tells_project)
        for name in connections
    }
