"""Secrets go to the keyring or to a private file, and come back whatever the environment."""

import json
import os
import stat
import sys
import threading

import keyring
import pytest
from keyring.backends import fail, null

from ecluse.errors import EcluseError
from ecluse.home import keychain
from ecluse.home.vault import Vault
from support.practice_keyring import PracticeKeyring


@pytest.fixture
def set(tmp_path, monkeypatch):
    """The file behind a practice keyring, which stands in for the system's."""
    file = tmp_path / "ring.json"
    file.write_text("{}")
    monkeypatch.delenv("ECLUSE_KEYRING")
    monkeypatch.setenv(keychain.BUS, str(file))
    monkeypatch.setattr(keychain, "STANDING_BUS", str(tmp_path / "no-bus"))
    monkeypatch.setattr(keyring, "get_keyring", PracticeKeyring)
    return file


def on_disk(state):
    return "".join(path.read_text() for path in state.folder.rglob("*") if path.is_file())


def test_a_secret_goes_to_the_keyring_and_not_to_disk(set, state, vault):
    assert vault.set("KEY", "sesame") == "keyring"
    assert list(json.loads(set.read_text()).values()) == ["sesame"] and "sesame" not in on_disk(state)
    assert Vault(state).get("KEY") == "sesame" and Vault(state).get("key") is None


def test_a_value_past_the_size_limit_of_windows_is_kept_whole_and_leaves_no_part_behind(set, vault):
    long = "é🔑" * 3000
    assert vault.set("KEY", long) == "keyring" and vault.get("KEY") == long
    vault.set("KEY", "short")
    assert list(json.loads(set.read_text()).values()) == ["short"]
    assert vault.delete("KEY") and not vault.delete("KEY")
    assert json.loads(set.read_text()) == {} and vault.get("KEY") is None


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no session bus")
def test_a_stripped_environment_finds_the_same_keyring(set, state, vault, monkeypatch):
    vault.set("KEY", "sesame")
    monkeypatch.delenv(keychain.BUS)
    monkeypatch.setattr(keyring, "get_keyring", fail.Keyring)
    assert Vault(state).expand("Bearer ${KEY}") == "Bearer sesame"


@pytest.mark.parametrize("fault", ["off", "none", "forgetful", "locked", "mute"])
def test_without_a_working_keyring_a_private_file_is_used(set, state, vault, monkeypatch, request, fault):
    if fault == "off":
        monkeypatch.setenv("ECLUSE_KEYRING", "Off")
    elif fault == "locked":
        set.with_suffix(".locked").touch()
    elif fault == "mute":
        over = threading.Event()
        request.addfinalizer(over.set)
        monkeypatch.setattr(keyring, "get_keyring", lambda: over.wait(20))
        monkeypatch.setattr(keychain, "PATIENCE_SECONDS", 0.01)
    else:
        monkeypatch.setattr(keyring, "get_keyring", fail.Keyring if fault == "none" else null.Keyring)
    assert vault.set("KEY", "sesame") == "file" and set.read_text() == "{}"
    monkeypatch.delenv("ECLUSE_KEYRING", raising=False)
    assert Vault(state).get("KEY") == "sesame"
    if sys.platform != "win32":
        assert stat.S_IMODE(vault.path("KEY").stat().st_mode) == 0o600


def test_a_locked_keyring_is_not_taken_for_an_unset_secret(set, vault):
    vault.set("KEY", "sesame")
    set.with_suffix(".locked").touch()
    with pytest.raises(EcluseError, match="KEY is in the system keyring, which cannot be read"):
        vault.expand("${KEY:-default}")
    with pytest.raises(EcluseError, match="Cannot take KEY out"):
        vault.delete("KEY")
    assert vault.expand("${OTHER:-default}") == "default"


def test_the_environment_comes_first(vault, monkeypatch):
    vault.set("ONE", "kept-one")
    vault.set("TWO", "${ONE}")
    monkeypatch.setitem(os.environ, "ONE", "given-one")
    assert vault.expand("${ONE} ${TWO} ${THREE:-3} $ONE") == "given-one ${ONE} 3 $ONE"
    with pytest.raises(EcluseError, match=r"THREE is not set\. Run `ecluse secret set THREE`"):
        vault.expand("${THREE}")
