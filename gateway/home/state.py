"""Where a project's config and state are, and the small files that commands share with its gateway.

The hook imports this before every tool call of a client, so slow imports stay inside functions.
"""

import json
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..core.message import Message
from ..errors import EcluseError, os_cause
from ..system.files import make_folder, patiently, remove, write_private

CONFIG_NAME = "ecluse.toml"
# A request names the gateway that it is meant for: a copy of the project has the same port and tokens.
INSTANCE_HEADER = "ecluse-instance"
MISDIRECTED = 421


class NoConfigError(EcluseError):
    """No ecluse.toml was found."""


class Runtime(NamedTuple):
    """What a running gateway tells the commands of its own machine. `port` is plain HTTP on `host`."""

    pid: int
    host: str
    port: int
    config: str
    request_bytes: int = 16 * 1024 * 1024
    instance: str = ""
    """New at each start."""

    @property
    def headers(self) -> dict[str, str]:
        """With these, any other gateway that has taken the port turns the request away."""
        return {INSTANCE_HEADER: self.instance} if self.instance else {}

    def serves(self, config: Path) -> bool:
        """False of a copy's gateway. One whose own file is gone is that of a folder that has moved."""
        served = Path(self.config)
        if served == config or not os.path.exists(served):
            return True
        with suppress(OSError):
            return served.parent.samefile(config.parent) and served.samefile(config)
        return False

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def mcp_url(self) -> str:
        return f"http://{self.address}/mcp"

    @property
    def operator_url(self) -> str:
        return f"ws://{self.address}/operator"

    @property
    def console_url(self) -> str:
        return f"http://{self.address}/"


def find_config(given: str | Path | None = None) -> Path:
    """`--config`, else ECLUSE_CONFIG, else the nearest ecluse.toml upward. A named file may be missing."""
    if named := given or os.environ.get("ECLUSE_CONFIG"):
        path = Path(named).expanduser().resolve()
        return path / CONFIG_NAME if path.is_dir() else path
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / CONFIG_NAME).is_file():
            return (folder / CONFIG_NAME).resolve()
        if (twin := folder / f"{CONFIG_NAME}.txt").is_file():  # Notepad adds .txt, and Explorer hides it.
            raise EcluseError(Message("home.txt", name=CONFIG_NAME, folder=str(folder), twin=twin.name))
    raise NoConfigError(Message("home.no_config", name=CONFIG_NAME, folder=str(here)))


def find_home(given: str | Path | None = None) -> Path:
    """`--home`, else ECLUSE_HOME, else the platform's user data folder."""
    if named := given or os.environ.get("ECLUSE_HOME"):
        return Path(named).expanduser().resolve()
    import platformdirs

    return platformdirs.user_data_path("ecluse", appauthor=False)


def file_name(name: str) -> str:
    """A file name for a user's name, distinct even where file names ignore case."""
    plain = "abcdefghijklmnopqrstuvwxyz0123456789-_"
    return "".join(letter if letter in plain else f"%{ord(letter):x}." for letter in name).rstrip(".")


class StateFolder:
    """One project's state folder, `ECLUSE_HOME/<id>/`."""

    def __init__(self, home: Path, project_id: str) -> None:
        self.home = home
        self.project_id = project_id
        self.folder = home / project_id
        self.journal = self.folder / "journal.sqlite3"
        self.lock = self.folder / "gateway.lock"
        self.runtime_file = self.folder / "gateway.json"
        self.unlisted = self.folder / "unlisted"
        """Keeps it off the Projects page, until it is added or served again."""

    def create(self) -> None:
        """Make the folder if need be, and keep other users out of it."""
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            make_folder(self.folder)
            if sys.platform == "win32":
                from ..system.windows import restrict_to_user

                restrict_to_user(self.folder)
            elif self.folder.stat().st_mode & 0o077:
                self.folder.chmod(0o700)
        except OSError as error:
            raise EcluseError(
                Message("home.state_unusable", folder=str(self.folder), cause=os_cause(error))
            ) from error

    def subfolder(self, name: str) -> Path:
        """A folder inside the state, such as `logs`, made if need be."""
        path = self.folder / name
        if not path.is_dir():
            self.create()
            make_folder(path)
        return path

    def _token_file(self, role: str, name: str) -> Path:
        return self.subfolder("tokens") / (f"{role}-{file_name(name)}" if name else role)

    def has_token(self, role: str, name: str = "") -> bool:
        return self._token_file(role, name).exists()

    def token(self, role: str, name: str = "") -> str:
        """The token of the `operator`, or of an `agent` or its `hook`, made on first use."""
        path = self._token_file(role, name)
        with suppress(FileNotFoundError):
            if token := patiently(path.read_bytes).decode("ascii", "replace").strip():
                return token
        from filelock import FileLock

        with FileLock(path.with_name("tokens.lock")):
            if not path.exists() or not path.read_bytes().strip():
                write_private(path, f"ecl_{os.urandom(24).hex()}".encode())
            return path.read_text("ascii").strip()

    def end_other_tokens(self, agents: Collection[str]) -> None:
        """Only these agents keep their tokens and their hooks': a later agent of one name gets new ones."""
        for role in ("agent", "hook"):
            kept = {self._token_file(role, name) for name in agents}
            for path in set(self.subfolder("tokens").glob(f"{role}-*")) - kept:
                remove(path)

    def origin(self) -> Path | None:
        """The file that it was made for, so that deleting the file and starting again keeps the lock."""
        with suppress(OSError):
            return Path(os.fsdecode((self.folder / "origin").read_bytes()))
        return None

    def note_origin(self, config: Path) -> None:
        self.create()
        write_private(self.folder / "origin", os.fsencode(config))
        remove(self.unlisted)

    def follow(self, config: Path) -> None:
        """Notes a first or a moved file, but not a copy."""
        origin = self.origin()
        if not origin or not os.path.exists(origin) or (origin == config and self.unlisted.exists()):
            with suppress(OSError):
                self.note_origin(config)

    def announce(self, runtime: Runtime) -> None:
        write_private(self.runtime_file, json.dumps(runtime._asdict()).encode())

    def runtime(self) -> Runtime | None:
        """What the last gateway announced. A killed one leaves this behind: see `running`."""
        try:
            told = json.loads(patiently(self.runtime_file.read_bytes))
            return Runtime(**{field: told[field] for field in Runtime._fields if field in told})
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def running(self) -> Runtime | None:
        """The gateway that holds this state now, if any. It may be a copy's: see `serving`."""
        if not self.runtime_file.exists():
            return None
        from filelock import FileLock, Timeout

        try:
            with FileLock(self.lock, timeout=0):
                return None
        except Timeout:
            return self.runtime()

    def serving(self, config: Path) -> Runtime | None:
        """The gateway of this config file, if any. Raises if a copy of the project is served instead."""
        runtime = self.running()
        if runtime and not runtime.serves(config):
            raise EcluseError(Message("home.served_elsewhere", id=self.project_id, config=runtime.config))
        return runtime


def page_state(home: Path) -> StateFolder:
    """That of the Projects page. No project's id starts with a dot."""
    return StateFolder(home, ".projects")


def project_states(home: Path) -> list[StateFolder]:
    return [StateFolder(home, folder.name) for folder in sorted(home.glob("[!.]*/"))]


def locate(config: Path, home: Path) -> StateFolder:
    """The state that goes with a config file.

    A gateway that already serves the file wins over what the file now says: editing the id, or
    breaking the file, must not hide the gateway from its operators or start one with no lock.
    """
    named, problem = None, None
    try:
        named = StateFolder(home, read_project_id(config))
        if (told := named.running()) and told.config == str(config):
            return named
    except EcluseError as error:
        problem = error
    for announcement in home.glob("*/gateway.json"):
        other = StateFolder(home, announcement.parent.name)
        if (told := other.runtime()) and told.config == str(config) and other.running():
            return other
    if named is None:
        raise problem or NoConfigError(Message("home.unreadable", path=str(config)))
    return named


def read_project_id(path: Path) -> str:
    from ..config.project_id import PROJECT_ID
    from ..config.toml_file import read_toml

    project = read_toml(path).get("project")
    found = project.get("id") if isinstance(project, dict) else None
    if isinstance(found, str) and PROJECT_ID.fullmatch(found):
        return found
    from ..config.load import load_config

    return load_config(path).project.id
