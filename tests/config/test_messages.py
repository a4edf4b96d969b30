"""A bad config gets one message with the file, the key and what to write."""

import socket
import traceback
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict

from ecluse.config import starter
from ecluse.config.errors import ConfigError
from ecluse.config.load import load_config
from ecluse.config.validate import load_toml
from ecluse.errors import EcluseError
from ecluse.home.state import find_config, read_project_id

PROJECT = '[project]\nid = "harbour"\n'
SERVER = PROJECT + '[connections.blender]\ncommand = "uvx"\n'
RULE = SERVER + "[connections.blender.tools.build]\n"
HOSTED = PROJECT + '[connections.shop]\nurl = "https://shop.example/mcp"\n'
TLS = 'tls_cert = "a.pem"\ntls_key = "a.key"\n'
SECRET = "sk9Xq7Zt41"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "ecluse.toml").write_text(text, encoding="utf-8")
        return load_config(tmp_path / "ecluse.toml")

    return load


@pytest.fixture
def complaint(load, tmp_path):
    def complaint(text):
        with pytest.raises(ConfigError) as caught:
            load(text)
        message, file = str(caught.value), str(tmp_path / "ecluse.toml")
        assert message.startswith(file) and "\n" not in message
        assert SECRET not in "".join(traceback.format_exception(caught.value))
        return message.removeprefix(file)

    return complaint


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SERVER + "confrim = true", 'connections.blender.confrim: unknown key. Did you mean "confirm"?'),
        (SERVER + "Confirm = true", 'Did you mean "confirm"?'),
        (SERVER + "timeout = 5", 'Did you mean "timeout_seconds"?'),
        (SERVER + "maxConcurrent = 5", 'Did you mean "max_concurrent"?'),
        (SERVER + "zzz = 5", "out of: kind, rules, url"),
        (SERVER + "budget.per_our = 5", 'budget.per_our: unknown key. Did you mean "per_hour"?'),
        (SERVER + 'tools."get_*".efect = "read"', 'tools."get_*".efect: unknown key. Did you mean "effect"?'),
        (PROJECT + "[conections.a]", 'conections: unknown key. Did you mean "connections"?'),
        (PROJECT + '[agents.a]\nprofil = "x"', 'agents.a.profil: unknown key. Did you mean "profile"?'),
        (PROJECT + "confirm = true", '"confirm" is a key of [connections.NAME]'),
        ('id = "harbour"', '"id" is a key of [project]'),
        (SERVER + 'kind = "blendr"', 'blender.kind: "blendr" is not valid. Did you mean "blender"?'),
        (SERVER + 'tools.x.effect = "mutation"', 'Did you mean "mutating"?'),
        (SERVER + 'protocol = "2025-11-26"', 'Did you mean "2025-11-25"?'),
        (SERVER + "protocol = 2025-11-25", "write one of these, in quotes: 2025-03-26"),
        (RULE + 'effect = "write"', "this value is not valid. Write one of these: read, mutating."),
        (RULE + 'effect = "read-write"', "this value is not valid. Write one of these: read, mutating."),
        (RULE + 'effect = "mutation"', 'Did you mean "mutating"?'),
        (SERVER + "[connections.blender.tools]\nlocks = true", "such as [connections.blender.tools.main]"),
        (PROJECT + 'language = "french"', "project.language: this value is not valid. Write one"),
        (SERVER + 'confirm = "true"', "connections.blender.confirm: write true or false, without quotes."),
        (SERVER + "confirm = 1", "write true or false"),
        (SERVER + 'args = "-y"', "args: write a list in square brackets"),
        (SERVER + 'args = ["--port", 80]', "args (item 2): write text, in quotes."),
        (SERVER + "timeout_seconds = 0", "write a number above 0."),
        (SERVER + "timeout_seconds = inf", "write a finite number."),
        (SERVER + 'url = "http://a"', "connections.blender: give either `url` or `command`."),
        ("# nothing", "project: missing, since the file is empty."),
        ("[profiles.a]", "the table [project] is missing."),
        ("[project]", "project.id: this key is missing."),
        (PROJECT + "[[agents]]", "[agents] has single brackets"),
        (PROJECT + '[agents]\nprofile = "x"', "needs a table with a name of your choice"),
        (
            PROJECT + '[profiles.builder]\n[agents.a]\nprofile = "biulder"',
            'agents.a.profile: "biulder" names no profile. Did you mean "builder"?',
        ),
        (PROJECT + '[agents.a]\nprofile = "builder"', "Add a [profiles.NAME] table."),
        (
            SERVER + '[profiles.p]\nconnections = ["*", "Blender"]',
            'profiles.p.connections: "Blender" names no connection. Did you mean "blender"?',
        ),
        (PROJECT + 'listen = "0.0.0.0:7411"', "Add tls_cert, tls_key, allowed_hosts, or listen on"),
        (PROJECT + 'listen = "[::]:7411"\n' + TLS, "Add allowed_hosts, or"),
        (PROJECT + 'listen = "localhost.example:1"\nallowed_hosts = ["a"]', "Add tls_cert, tls_key, or"),
        (PROJECT + 'tls_cert = "a.pem"', "project.tls_key: this key is missing"),
        (PROJECT + 'database = "journal.db"', "project.database: write a postgresql:// URL"),
        (PROJECT + 'database = ""', "project.database: write a postgresql:// URL"),
        (PROJECT + '[connections.a]\nurl = "http://"', "connections.a.url: write a whole address"),
        (PROJECT + '[connections.a]\nurl = "http://a:port/"', "connections.a.url: write a whole address"),
        (PROJECT + '[operations]\nwebhook_url = "discord"', "operations.webhook_url: write a whole address"),
    ],
)
def test_a_wrong_key_or_value_is_named_with_its_cure(complaint, text, expected):
    assert expected in complaint(text)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("confirm = True", "confirm: not valid TOML"),
        ('kind = "blender', "kind: not valid TOML"),
        ("```toml", "not valid TOML"),
        ("kind = “blender”", "curled the quotes"),
        ('kind\u00a0= "blender"', "no-break or invisible space"),
        ('command = "npx"', "command: this key or table is given twice"),
        ('prefix = "a\\d"', "Use single quotes"),
    ],
)
def test_a_slip_in_the_syntax_is_named_with_its_line(complaint, line, expected):
    message = complaint(f"{SERVER}{line}\n")
    assert message.startswith(", line 5: ") and expected in message


@pytest.mark.parametrize(
    ("line", "key"),
    [
        (r'cwd = "C:\Users\Zoé\île"', "cwd"),
        (r'cwd = "C:\tools\new"', "cwd"),
        (r'cwd = "C:\\tools\new"', "cwd"),
        (r'cwd = "C:\tools\"', "cwd"),
        (r'cwd = "D:\"  # the "big" disk', "cwd"),
        (r'cwd = "tools\new"', "cwd"),
        (r'cwd = "\\nas\team"', "cwd"),
        (r'''cwd = "C:\Users\d'Arc"''', "cwd"),
        (r'args = ["-y", "c:\temp\run.py"]', "args (item 2)"),
        (r'args = ["C:\temp\", "D:\bin"]', "args (item 1)"),
        (r'args = ["scripts\run.py"]', "args (item 1)"),
        (r'args = [".\bin"]', "args (item 1)"),
        (r'args = ["--dir=C:\new folder"]', "args (item 1)"),
        (r'env = { BIN = "${HOME}\tools" }', "env.BIN"),
        (r'env.KEY = "C:\temp\a.pem"', "env.KEY"),
        (r'cwd = """C:\tools\new"""', "cwd"),
    ],
)
def test_a_windows_path_in_double_quotes_is_named_with_its_cure(complaint, line, key):
    message = complaint(f"{SERVER}{line}\n")
    assert message.startswith(f", line 5: connections.blender.{key}: ")
    assert "backslashes of a Windows path" in message and "single quotes" in message


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (r"'C:\tools\new'", r"C:\tools\new"),
        (r'"C:\\tools\\new\\"', "C:\\tools\\new\\"),
        (r'"C:\\Zo\u00e9"', r"C:\Zoé"),
        (r'"\"C:\\a b\", \"c\""', r'"C:\a b", "c"'),
        (r'"say \"a\", then \"b\""', 'say "a", then "b"'),
        (r'"\\\\nas\\team"', r"\\nas\team"),
        (r'"for x in y:\n\tprint(x)"', "for x in y:\n\tprint(x)"),
        ('"C:\\\\a\\", b"  # one " more\n', r'C:\a", b'),
        (r'"one\ntwo"', "one\ntwo"),
        ('"ok"  # not "C:\\tools\\new"\n', "ok"),
    ],
)
def test_backslashes_that_are_meant_pass(load, written, value):
    assert load(f"{SERVER}args = [{written}]").connections["blender"].args == [value]


@pytest.mark.parametrize(
    "text",
    [
        PROJECT + f'database = "mysql://me:{SECRET}@db/x"',
        PROJECT + f'[connections.a]\nurl = "ftp://a/?key={SECRET}"',
        PROJECT + f'[connections.a]\nurl = "http://me:{SECRET}/"',
        PROJECT + f'[agents.a]\nprofile = "{SECRET}"',
        HOSTED + f'headers = "Bearer {SECRET}"',
        HOSTED + f'headers.Authorization = "Bearer {SECRET}\\n"',
        HOSTED + f'headers."Authorization: {SECRET}" = ""',
        HOSTED + f'api_key = "{SECRET}"',
        HOSTED + f'env.KEY = "{SECRET}"',
        SERVER + f'kind = "{SECRET}"',
        SERVER + f"env.KEY = {SECRET}",
        SERVER + f'env.KEY = "{SECRET}\\q"',
        SERVER + f'env.PASSWORD = "{SECRET}\\to.ab"',
        SERVER + f'env = ["KEY={SECRET}"]',
        SERVER + f'args = ["--key={SECRET} --dir=C:\\temp --token {SECRET}"]',
        SERVER + f"{SECRET}==",
        SERVER + f"{SECRET}=x",
        SERVER + f'args = ["C:\\tools\\new.exe {SECRET}"]',
    ],
)
def test_no_message_quotes_a_secret(complaint, text):
    assert SECRET not in complaint(text)
    assert "Sunshine" not in complaint(text.replace(SECRET, "Sunshine"))


@pytest.mark.parametrize("name", ["con", "NUL", "Com1", "aux.old", "lpt9 .x", "../up", "a/b", "dot.", ""])
def test_an_id_that_cannot_name_a_folder_on_windows_is_refused(complaint, tmp_path, name):
    assert complaint(f'[project]\nid = "{name}"').startswith(": project.id: ")
    with pytest.raises(ConfigError, match=r"project\.id"):
        read_project_id(tmp_path / "ecluse.toml")


@pytest.mark.parametrize(
    "line",
    [
        'listen = "localhost:0"',
        'listen = "[::1]:7411"',
        f'listen = "0.0.0.0:7411"\nallowed_hosts = ["studio"]\n{TLS}',
        'database = "postgresql://db/ecluse"',
        'database = "${ECLUSE_DATABASE}"',
    ],
)
def test_sound_project_settings_load(load, line):
    assert load(f'[project]\nid = "console"\n{line}').project.id == "console"


def test_a_file_that_notepad_named_txt_is_pointed_out(tmp_path):
    (tmp_path / "ecluse.toml.txt").write_text(PROJECT)
    with pytest.raises(ConfigError, match=r"Rename ecluse\.toml\.txt to ecluse\.toml"):
        load_config(tmp_path / "ecluse.toml")


def test_any_model_gets_the_same_messages(tmp_path):
    class Rule(BaseModel):
        model_config = ConfigDict(extra="forbid")
        effect: Literal["read", "mutating"] | None = None

    class Rules(BaseModel):
        rules: list[Rule]

    path = tmp_path / "rules.toml"
    path.write_text('[[rules]]\n[[rules]]\neffect = "raed"')
    with pytest.raises(ConfigError, match=r'rules \(item 2\)\.effect: "raed" .* mean "read"\?'):
        load_toml(Rules, path)


def test_a_search_for_the_config_stops_at_one_that_notepad_named_txt(tmp_path, monkeypatch):
    (tmp_path / "ecluse.toml.txt").write_text(PROJECT)
    (tmp_path / "Content").mkdir()
    monkeypatch.chdir(tmp_path / "Content")
    monkeypatch.delenv("ECLUSE_CONFIG", raising=False)
    with pytest.raises(EcluseError, match=r"Rename ecluse\.toml\.txt to ecluse\.toml"):
        find_config()


def test_projects_get_ports_of_their_own_even_if_the_first_was_taken(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setattr(starter, "FIRST_PORT", other.getsockname()[1])
        monkeypatch.setattr(starter, "FIRST_PLACES", 1)
        first = starter.free_port(tmp_path)
    (tmp_path / "first").mkdir()
    assert starter.free_port(tmp_path) != first


def test_two_accounts_on_one_machine_get_ports_of_their_own():
    assert starter.free_port(Path("/Users/zoé/ecluse")) != starter.free_port(Path("/Users/léo/ecluse"))
