"""An ecluse.toml in the making, with the secrets and logins that go to its state once it is written."""

from collections.abc import Container
from itertools import count
from pathlib import Path
from typing import Any

from ..config.load import load_config
from ..config.model import Config, ConfigFile, Connection
from ..config.project_id import PROJECT_ID, plain_name
from ..config.starter import free_port
from ..config.toml_text import spell_table
from ..core.message import Message
from ..errors import EcluseError
from ..home.environment import remember_terminal
from ..home.secrets import SECRET_NAME
from ..home.state import StateFolder, locate
from ..home.vault import NAME, Vault, unescape, variable_name
from ..text.catalog import render
from ..text.words import plain_spaces
from ..upstream.oauth import Login
from .backups import back_up, write_all
from .plan import Plan, end_tokens_of_removed_agents, reload_gateway, secret_reader
from .settings import Settings

COMMENTED_KEYS = "id root listen language confirm confirm_risky connections read_only mode wait_seconds"


def unique(name: str, taken: Container[str], joint: str) -> str:
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}{joint}{n}") not in taken)


def _new_state(path: Path, home: Path) -> StateFolder:
    """A state of its own: two folders of one name must not share a lock, nor their secrets."""
    name = plain_name(path.parent.name)
    taken = set()
    for folder in home.iterdir() if home.is_dir() else ():
        if StateFolder(home, folder.name).origin() != path:
            taken.add(folder.name.lower())
    return StateFolder(home, unique(name if PROJECT_ID.fullmatch(name) else "project", taken, "-"))


class _DraftVault(Vault):
    """Also has the secrets that are not stored yet, so that a connection can be tried before the yes."""

    def __init__(self, state: StateFolder) -> None:
        super().__init__(state)
        self.pending: dict[str, str] = {}

    def get(self, name: str) -> str | None:
        return self.pending.get(name) or super().get(name)


class Draft:
    def __init__(self, path: Path, home: Path, language: str) -> None:
        self.plan, self._language = Plan(), language
        self.before = load_config(path) if path.exists() else None
        self.state = locate(path, home) if self.before else _new_state(path, home)
        self.root = self.before.root if self.before else path.parent
        self.connections = dict(self.before.connections) if self.before else {}
        self.added: dict[str, Message] = {}
        """The new connections, each with where it comes from."""
        self.vault = _DraftVault(self.state)
        self._stored = secret_reader(self.vault)
        self.secrets = self.vault.pending
        self.missing: dict[str, None] = {}
        self.logins: list[Login] = []
        """Those of other projects, to share."""
        self.file = Settings(path)
        self.comments = {key: self.words(Message(f"setup.comment_{key}")) for key in COMMENTED_KEYS.split()}
        if not self.before:
            project = {"id": self.state.project_id, "root": ".", "listen": f"127.0.0.1:{free_port(home)}"}
            project["language"] = language  # A client that starts the gateway may strip the system's.
            heading = self.words(Message("setup.heading"))
            self.file.text = f"{heading}\n{spell_table(('project',), project, self.comments)}"
            self.file.data = {"project": project}
            self.show(Message("setup.adds_project", name=self.state.project_id))

    def words(self, message: Message) -> str:
        """For the file's comments."""
        return render(message, self._language, own=plain_spaces)

    def show(self, line: Message) -> None:
        self.plan.add(self.file.path, line)

    def config(self) -> Config:
        return Config.model_construct(path=self.file.path, **dict(ConfigFile.model_validate(self.file.data)))

    def secret(self, name: str) -> str | None:
        return self.secrets.get(name) or self._stored(name)

    def keep_secret(self, connection: str, hint: str, value: str) -> str:
        """Choose a name for a secret. The environment wins over the vault, so not a name such as LANG."""
        value = unescape(value)
        names = [hint] if NAME.fullmatch(hint) and hint.isupper() and SECRET_NAME.search(hint) else []
        longer = variable_name(f"{connection}_{hint}")
        names += [longer, *(f"{longer}_{number}" for number in range(2, len(self.secrets) + 100))]
        name = next(name for name in names if self.secret(name) in (None, value) and name not in self.missing)
        self.secrets[name] = value
        return f"${{{name}}}"

    def put_connection(self, name: str, table: dict[str, Any], origin: Message) -> None:
        if name not in self.added:
            self.show(Message("setup.adds_connection", name=name, kind=table["kind"], origin=origin))
        self.added[name] = origin
        self.connections[name] = Connection.model_validate(table)
        self.file.set(("connections", name), table, self.comments | {"kind": self.words(origin)})

    def update_connection(self, name: str, keys: dict[str, Any]) -> None:
        self.put_connection(name, self.file.table(("connections", name)) | keys, self.added[name])

    def write(self) -> list[Message]:
        content = self.file.content()
        self.state.note_origin(self.file.path)
        remember_terminal(self.state)
        places = {name: self.vault.set(name, value) for name, value in self.secrets.items()}
        for login in self.logins:
            login.share_with(self.vault)
        end_tokens_of_removed_agents(self.state, self.before)
        back_up(self.state, "init", self.file)
        write_all([(self.file, content)])
        try:
            load_config(self.file.path)
        except EcluseError as error:
            raise EcluseError(Message("setup.needs_mending", error=error.message)) from None
        told = [Message("setup.wrote", path=str(self.file.path))]
        for place in ("keyring", "file"):
            if names := tuple(name for name in places if places[name] == place):
                told.append(Message(f"setup.secrets_in_{place}", names=names, folder=str(self.state.folder)))
        return told + reload_gateway(self.state, self.before, self.file)
