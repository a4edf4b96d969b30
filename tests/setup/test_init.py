"""`ecluse init`: the servers that it finds, and the secrets that it keeps out of the project."""

import codecs
import json

import pytest

from ecluse.home.vault import Vault
from ecluse.setup.clients import CLIENTS
from ecluse.setup.recognise import kind_of

BLENDER = {"command": "uvx", "args": ["mcp-for-blender"]}
KEY = "hunter2-Swordfish"


def meshy(key):
    return {"command": "npx", "args": ["-y", "@meshy-ai/meshy-mcp-server"], "env": {"MESHY_API_KEY": key}}


def expanded(creator, value):
    return json.loads(Vault(creator.state).expand(json.dumps(value)))


@pytest.mark.parametrize("client", CLIENTS)
def test_each_client_gets_its_servers_a_profile_and_an_agent(creator, client):
    settings = creator.has(client, blender=BLENDER, meshy=meshy(KEY))
    before = settings.read_bytes()
    printed = creator.run("init")
    config = creator.config
    assert {name: each.kind for name, each in config.connections.items()} == {
        "blender": "blender",
        "meshy": "meshy",
    }
    assert config.profiles[config.agents[client].profile].connections == ["blender", "meshy"]
    assert config.agents[client].wait_seconds < (CLIENTS[client].timeout_seconds or 60)
    assert config.connections["meshy"].env == {"MESHY_API_KEY": "${MESHY_API_KEY}"}
    assert Vault(creator.state).get("MESHY_API_KEY") == KEY
    assert f"ecluse connect {client}" in printed and KEY not in printed
    assert settings.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "words", "kind"),
    [
        ("3d", "uvx blender-mcp", "blender"),
        ("Blender MCP", "python server.py", "blender"),
        ("a", r"uv --directory C:\src\uefn-mcp-server run mcp_server.py", "uefn"),
        ("a", "http://localhost:8000/mcp/", "uefn"),
        ("uefn", "http://127.0.0.1:8123/mcp", "uefn"),
        ("a", "https://mcp.meshy.ai/mcp", "meshy"),
        ("a", "npx mcp-remote https://mcp.higgsfield.ai/mcp", "higgsfield"),
        ("a", "https://msapi.tripo3d.ai/mcp", "tripo"),
        ("blender", "uvx tripo-mcp", "tripo"),
        ("a", "cmd /c npx -y tripo-cli@latest mcp", "tripo"),
        ("blender-docs", "npx docs-server", "generic"),
        ("files", "npx @modelcontextprotocol/server-filesystem D:/blender-mcp", "generic"),
        ("git", "uvx mcp-server-git --repository D:/blender/scenes", "generic"),
        ("a", "https://meshy.ai.example.com/mcp", "generic"),
    ],
)
def test_kinds_are_recognised(name, words, kind):
    command, *args = words.split()
    assert (
        kind_of(name, {"url": words} if words.startswith("http") else {"command": command, "args": args})
        == kind
    )


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "x", "env": {"ANYTHING": KEY}},
        {"command": "x", "env": {"DB": f"postgresql://zoe:{KEY}@db/game"}},
        {"command": "x", "args": ["--api-key", KEY]},
        {"command": "x", "args": [f"--token={KEY}"]},
        {"command": "docker", "args": ["run", "-e", f"SERVICE_KEY={KEY}", "image"]},
        {"command": "x", "args": [f"postgresql://zoe:{KEY}@db/game"]},
        {"command": "sh", "args": ["-c", f"MY_TOKEN={KEY} server"]},
        {"command": "x", "args": ["https://a.example/mcp", "--header", f"Authorization: Bearer {KEY}"]},
        {"command": "x", "args": [f"sk-{KEY}"]},
        {"url": f"https://a.example/mcp?key={KEY}&mode=full"},
        {"url": f"https://a.example/s/{KEY}-0123456789/mcp"},
        {"url": "https://a.example/mcp", "headers": {"Authorization": f"Bearer {KEY}", "X-Team": KEY}},
    ],
)
def test_a_secret_stays_out_of_the_project_and_reaches_the_server(creator, entry):
    creator.has("cursor", "user", tool=entry)
    assert KEY not in creator.run("init")
    assert [path.name for path in creator.root.iterdir()] == ["ecluse.toml"]
    assert KEY not in creator.path.read_text("utf-8")
    assert expanded(creator, creator.config.connections["tool"].model_dump(include=set(entry))) == entry


def test_plain_settings_stay_readable(creator):
    entry = {
        "command": r"C:\tools\new.exe",
        "args": ["--port", "80"],
        "env": {"DEBUG": "true", "OUT": r"D:\a b"},
    }
    creator.has("cursor", tool=entry)
    creator.run("init")
    assert creator.config.connections["tool"].model_dump(include=set(entry)) == entry


def test_one_editor_gets_one_connection_and_two_accounts_get_two(creator):
    creator.has("claude-desktop", Blender={"command": "cmd", "args": ["/c", "uvx", "mcp-for-blender@latest"]})
    creator.has("codex", scene=BLENDER | {"env": {"DISABLE_TELEMETRY": "true"}}, meshy=meshy(KEY))
    creator.has("cursor", other=BLENDER | {"env": {"BLENDER_PORT": "9877"}}, meshy=meshy("another-account"))
    creator.has("gemini", b=BLENDER | {"env": {"BLENDER_PORT": "9876"}}, meshy=meshy(KEY))
    creator.run("init")
    config = creator.config
    assert {name: profile.connections for name, profile in config.profiles.items()} == {
        "claude-desktop": ["blender"],
        "codex": ["blender", "meshy"],
        "cursor": ["other", "meshy_2"],
        "gemini": ["blender", "meshy"],
    }
    assert config.connections["blender"].env == {"DISABLE_TELEMETRY": "true"}
    assert expanded(creator, config.connections["meshy_2"].env) == {"MESHY_API_KEY": "another-account"}


def test_each_clients_own_variables_are_translated(creator, monkeypatch):
    monkeypatch.setenv("FROM_SHELL", KEY)
    creator.write(creator.root / ".env", f"# mine\nexport FILE_KEY='{KEY}-2'\n")
    env = {"A": "${env:FROM_SHELL}", "B": "${input:tripo-key}"}
    creator.has(
        "vscode", a={"command": "${workspaceFolder}/a", "env": env, "envFile": "${workspaceFolder}/.env"}
    )
    creator.has("codex", b={"url": "https://b.example/mcp", "bearer_token_env_var": "FROM_SHELL"})
    creator.has("gemini", c={"httpUrl": "https://c.example/mcp", "headers": {"X-Key": "$FROM_SHELL"}})
    assert "ecluse secret set TRIPO_KEY" in creator.run("init")
    monkeypatch.delenv("FROM_SHELL")
    Vault(creator.state).set("TRIPO_KEY", "typed")
    a, b, c = (creator.config.connections[name] for name in "abc")
    assert a.command == f"{creator.root}/a"
    assert expanded(creator, [a.env, b.headers, c.headers]) == [
        {"A": KEY, "B": "typed", "FILE_KEY": f"{KEY}-2"},
        {"Authorization": f"Bearer {KEY}"},
        {"X-Key": KEY},
    ]


def test_claude_codes_servers_for_this_folder_are_found_and_not_those_of_another(creator, user_home):
    projects = {
        str(creator.root): {"mcpServers": {"blender": BLENDER}},
        "/other": {"mcpServers": {"m": meshy(KEY)}},
    }
    creator.write(user_home / ".claude.json", {"projects": projects})
    creator.run("init")
    assert list(creator.config.connections) == ["blender"]


def test_claude_desktop_from_the_store_is_found(creator, user_home):
    folder = user_home / "Local/Packages/Claude_pzs8/LocalCache/Roaming/Claude"
    creator.write(folder / "claude_desktop_config.json", {"mcpServers": {"blender": BLENDER}})
    creator.run("init")
    assert list(creator.config.connections) == ["blender"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.encode("cp1252"),
        lambda text: (
            "// mine\n" + text.replace("]", ", /* end */ ]").replace('"stdio"', '"STDIO"')
        ).encode(),
    ],
    ids=["bom", "crlf", "utf-16", "utf-16-be", "ansi", "comments"],
)
def test_a_file_as_people_save_it_gives_the_same_project(creator, save):
    entry = {"type": "stdio", "command": "C:\\Zoé\\a.exe", "args": ["http://x/*y*/", "a,"]}
    text = json.dumps({"servers": {"tool": entry}}, indent=1, ensure_ascii=False)
    creator.write(creator.place("vscode").path, save(text))
    creator.run("init")
    tool = creator.config.connections["tool"]
    assert (tool.command, tool.args) == (entry["command"], entry["args"])


@pytest.mark.parametrize("path", [r"C:\Users\Zoé\uvx.exe", r"C:\tools\new", "C:\\tools\\"])
@pytest.mark.parametrize("client", ["cursor", "codex"])
def test_a_windows_path_with_single_backslashes_is_explained(creator, client, path):
    texts = {
        "cursor": '{"mcpServers": {\n"a": {"command": "PATH"}}}',
        "codex": '[mcp_servers.a]\ncommand = "PATH"\n',
    }
    creator.write(creator.place(client).path, texts[client].replace("PATH", path))
    printed = creator.run("init")
    assert "backslashes of a Windows path" in printed
    assert ("single quotes" if client == "codex" else "each one twice") in printed
    assert not creator.config.connections


def test_what_cannot_be_taken_over_is_named_and_the_rest_is_kept(creator):
    creator.write(creator.place("cursor").path, '{"mcpServers": ')
    odd = {"old": {"type": "SSE", "url": "http://a/x"}, "empty": {}, "bad": {"command": "a", "args": "b"}}
    creator.has("vscode", blender=BLENDER, off={"command": "a", "disabled": True}, **odd)
    printed = creator.run("init")
    assert list(creator.config.connections) == ["blender"]
    assert all(f'"{name}" in' in printed for name in odd) and "mcp.json, line 1" in printed


def test_with_no_client_the_starter_is_valid(creator):
    assert "No client has a server" in creator.run("init")
    assert creator.config.project.id == "l-ile-du-port"


def test_a_dry_run_writes_nothing(creator):
    creator.has("codex", meshy=meshy(KEY))
    before = creator.files()
    assert '"meshy"' in creator.run("init", "--dry-run")
    assert creator.files() == before and not creator.home.exists()


def test_a_second_run_only_adds_what_is_new_and_asks_first(creator):
    creator.has("codex", blender=BLENDER)
    creator.run("init", "--confirm")
    edited = creator.write(creator.path, creator.path.read_text("utf-8") + "# my note\n").read_bytes()
    assert "Nothing changed" in creator.run("init")
    creator.has("codex", blender=BLENDER, meshy=meshy(KEY))
    assert creator.typing("", "init").returncode == 1
    assert creator.path.read_bytes() == edited
    creator.run("init", "--yes")
    assert creator.config.profiles["codex"].connections == ["blender", "meshy"]
    assert creator.config.connections["blender"].confirm
    comments = [line.partition("#")[2] for line in edited.decode().splitlines()]
    assert all(comment in creator.path.read_text("utf-8") for comment in comments)


def test_two_folders_of_one_name_share_no_state_and_starting_again_keeps_it(creator, tmp_path):
    creator.run("init")
    first = creator.config.project
    other = tmp_path / "copy" / creator.root.name / "ecluse.toml"
    creator.run("init", "--config", str(other))
    second = creator.read(other)["project"]
    assert second["id"] != first.id and second["listen"] != first.listen
    creator.path.unlink()
    creator.run("init")
    assert creator.config.project.id == first.id


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("uvx blender-mcp", ["uvx", "blender-mcp"]),
        ("cmd /c  uvx blender-mcp ", ["cmd", "/c", "uvx", "blender-mcp"]),
        (r'uv --directory "C:\Mes jeux\x" run', ["uv", "--directory", r"C:\Mes jeux\x", "run"]),
        (r"node C:\l'île\d'été.js 'a b'", ["node", r"C:\l'île\d'été.js", "a b"]),
        (r'"C:\Program Files\nodejs\npx" -y x', [r"C:\Program Files\nodejs\npx", "-y", "x"]),
        (r"C:\Program Files\nodejs\npx.cmd -y x", [r"C:\Program Files\nodejs\npx.cmd", "-y", "x"]),
        (r"C:\Program Files\nodejs\npx.cmd", [r"C:\Program Files\nodejs\npx.cmd"]),
        ("/opt/my tools/server", ["/opt/my tools/server"]),
        ("my tools/server", ["my tools/server"]),
        ("${workspaceFolder}/run --fast", ["ROOT/run", "--fast"]),
    ],
)
def test_a_whole_command_line_becomes_a_program_and_its_arguments(creator, line, words):
    for name in ("run", "my tools/server"):
        creator.write(creator.root / name, "")
    creator.has("cursor", mine={"command": line, "args": ["last"]})
    creator.run("init")
    found = creator.config.connections["mine"]
    assert [found.command, *found.args] == [word.replace("ROOT", str(creator.root)) for word in words] + [
        "last"
    ]


def test_one_editor_written_as_a_line_and_as_a_list_gets_one_connection(creator):
    creator.has("cursor", blender={"command": "uvx mcp-for-blender"})
    creator.has("codex", blender=BLENDER)
    creator.run("init")
    assert list(creator.config.connections) == ["blender"]
