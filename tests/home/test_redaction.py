"""Logs mask what `init` would move out of the config, and nothing else."""

import json
from urllib.parse import quote

import pytest

from ecluse.config.model import Config
from ecluse.home.redaction import MASK, Scrubber
from ecluse.home.secrets import hide_secrets
from ecluse.home.state import StateFolder
from ecluse.home.vault import Vault

RANDOM, WORDS = "k3Zq9TfWx81LmPq7Rt55", "open-sesame"


def scrubber(folder, launch):
    vault = Vault(StateFolder(folder, "harbour"))
    scrub = Scrubber(vault)
    tables = {"project": {"id": "harbour"}, "connections": {"shop": {"command": "server"} | launch}}
    scrub.learn(Config(path=folder / "ecluse.toml", **tables))
    vault.expand(str(launch))
    return scrub


@pytest.mark.parametrize(
    ("launch", "secret"),
    [
        ({"command": f"server --api-key {WORDS}"}, WORDS),
        ({"command": f'server --api-key="{WORDS}"'}, WORDS),
        ({"command": f"server '{RANDOM}'"}, RANDOM),
        ({"command": f"""server --config '{{"apiKey": "{WORDS}", "size": 2}}'"""}, WORDS),
        ({"args": [RANDOM]}, RANDOM),
        ({"args": ["-k", WORDS]}, WORDS),
        ({"args": [f"-k={WORDS}"]}, WORDS),
        ({"args": ["-p", "sunshine"]}, "sunshine"),
        ({"args": ["-u", "me:sunshine"]}, "sunshine"),
        ({"args": ["--login", "me:sunshine"]}, "sunshine"),
        ({"args": ["--db", "Sunshine2024!"]}, "Sunshine2024!"),
        ({"args": ["https://shop.example/mcp?Sunshine2024"]}, "Sunshine2024"),
        ({"env": {"PROJECT": "k3Zq9TfWx81L"}}, "k3Zq9TfWx81L"),
        ({"args": ["Sunshine2024"]}, "Sunshine2024"),
        ({"args": ["Password=two words"]}, "two words"),
        ({"args": ["Server=db;User Id=me;Password=sunshine;Port=1"]}, "sunshine"),
        ({"args": ["-e", "MDP=sunshine"]}, "sunshine"),
        ({"args": ["k3Zq9Tf=Wx81Lm"]}, "k3Zq9Tf=Wx81Lm"),
        ({"args": ["k3Zq9Tf:Wx81Lm"]}, "k3Zq9Tf"),
        ({"command": 'server -p "two words" --fast'}, "two words"),
        ({"env": {"STORE": "Host=${HOST:-db};Password=sunshine"}}, "sunshine"),
        ({"env": {"PASSWORD": "${UNSET:-sunshine}"}}, "sunshine"),
        ({"args": [json.dumps({"shop": {"token": WORDS}})]}, WORDS),
        ({"args": [f'--config={{"id":"{RANDOM}"}}']}, RANDOM),
        ({"args": ["-c", f'server -H "Authorization: Bearer {WORDS}"']}, WORDS),
        ({"env": {"SETTINGS": json.dumps({"password": WORDS})}}, WORDS),
        ({"env": {"STORE": f"postgresql://ada:{WORDS}@db/x"}}, WORDS),
    ],
)
def test_a_key_is_masked_and_moved_wherever_it_is_written(tmp_path, launch, secret):
    assert scrubber(tmp_path, launch)(f"Bad key {secret}!") == f"Bad key {MASK}!"
    assert secret not in str(hide_secrets(launch, lambda name, value: "${KEPT}"))


def test_ordinary_values_are_left(tmp_path, monkeypatch):
    monkeypatch.setenv("EDITOR_HOST", "editor.example")
    monkeypatch.setenv("WORD", "sesame")
    env = {"HOST": "localhost", "AUTH_HOST": "127.0.0.1", "LOG": "warning", "AWS_REGION": "eu-west-1"}
    scrub = scrubber(tmp_path, {"env": env, "args": ["--host", "${EDITOR_HOST}", "--password", "${WORD}"]})
    text = " ".join([*env.values(), "editor.example", "hf_download_model"])
    assert scrub(text) == text
    assert scrub(f"sesame msy_{RANDOM}") == f"{MASK} {MASK}"


@pytest.mark.parametrize(
    "line",
    [
        "-y @modelcontextprotocol/server-filesystem@2025.1.14 C:\\Users\\Zoé\\UE_5.4 ../art ~/Blender",
        "/c npx -y @upstash/context7-mcp@latest --transport=stdio -p 8080 --host 192.168.1.20:9876",
        "--from git+https://example.org/a/b mcp-for-blender==1.2.3 --python 3.11 -u dist/index.js",
        "run -i --rm -e MESHY_API_KEY ghcr.io/studio/uefn-mcp:latest -m uefn_mcp.server",
        "--project Harbour2024 --island=Île_du_Port_2 MyIsland scène.blend ${OUT:-art/props}",
    ],
)
def test_ordinary_arguments_stay_readable(tmp_path, line):
    assert hide_secrets({"args": line.split()}, lambda name, value: "${KEPT}") == {"args": line.split()}
    assert scrubber(tmp_path, {"args": line.split()})(line) == line


def test_a_stored_key_is_masked_in_each_spelling_and_a_stored_name_is_not(tmp_path):
    key, island = 'clé/"a b"+\\1', "Harbour_Island_2024"
    vault = Vault(StateFolder(tmp_path, "harbour"))
    scrub = Scrubber(vault)
    assert scrub(key) == key
    for name, value in {"SHOP": key, "LOGIN": "me:sunshine", "UEFN_PROJECT": island}.items():
        vault.set(name, value)
        vault.expand(f"${{{name}}}")
    in_json = json.dumps(key)[1:-1]
    for spelling in (key, quote(key), quote(key, safe=""), in_json, json.dumps(in_json)[1:-1], "sunshine"):
        assert scrub(f"{island}: bad {spelling}.") == f"{island}: bad {MASK}."
    assert scrub("sk_CharacterMannequin01") == "sk_CharacterMannequin01"
