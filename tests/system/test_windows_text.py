"""The parts of Windows' rules that are only text, and so can be checked anywhere."""

import pytest

from ecluse.system.commands import batch_line, find_on_windows


def test_a_command_is_found_by_folder_then_by_ending(tmp_path, monkeypatch):
    for name in ("work/npx.cmd", "first/npx", "first/npx.js", "first/npx.cmd", "last/npx.exe", "last/uv.exe"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path / "work")
    env = {"PATH": f';.;"{tmp_path / "first"}";{tmp_path / "last"}', "PATHEXT": ".JS;.EXE;.CMD"}
    assert find_on_windows("npx", env) == str(tmp_path / "first/npx.cmd")
    assert find_on_windows("npx.exe", env) == str(tmp_path / "last/npx.exe")
    assert find_on_windows(str(tmp_path / "last/uv"), {}) == str(tmp_path / "last/uv.exe")
    assert find_on_windows("npx", {"PATH": ";."}) is None


@pytest.mark.parametrize(
    ("script", "argument", "cause"),
    [
        ("node %*", "secret\nmore", "argument 2 holds a line break"),
        ("node %*", "secret" * 2000, "8000 characters"),
        ("SETLOCAL EnableDelayedExpansion\nnode %*", "secret!", "argument 2 holds '!'"),
        ("CALL other.cmd %*", "secret%", "argument 2 holds '%'"),
        ('node "%~2"', 'secret"', "argument 2 holds '\"'"),
    ],
    ids=["line break", "long", "delayed expansion", "call", "one by one"],
)
def test_what_a_batch_file_would_spoil_is_refused_without_being_shown(tmp_path, script, argument, cause):
    (path := tmp_path / "tool.cmd").write_text(script)
    assert batch_line(str(path), ["-y", "a b"]) == f'"{path}" -y "a b"'
    with pytest.raises(ValueError, match=cause) as refusal:
        batch_line(str(path), ["-y", argument])
    assert "secret" not in str(refusal.value)
