"""The state folder and the port, on Windows."""

import os
import re
import socket
import sys

import pytest

from ecluse.history.store import Point, Scene, Store
from ecluse.home import state
from ecluse.system import files, sockets
from ecluse.text.catalog import render
from support.harness import free_port

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def allowed(path):
    from ecluse.system.windows import access_list

    return set(re.findall(r"\(A;[^)]*;([^;)]+)\)", access_list(path)))


@pytest.mark.parametrize("existing", [False, True])
def test_the_state_is_the_users_alone(tmp_path, existing):
    from ecluse.system.windows import user_sid

    project = state.StateFolder(tmp_path, "harbour")
    if existing:
        project.folder.mkdir()
    project.create()
    # SY is Windows itself, and LA the machine's first account, which some users are.
    assert allowed(project.folder) in ({"SY", user_sid()}, {"SY", "LA"})
    assert project.token("operator") == project.token("operator")


@pytest.mark.parametrize("change", ["replace", "remove"])
def test_a_file_is_changed_once_its_reader_lets_go(tmp_path, monkeypatch, change):
    (path := tmp_path / "gateway.json").write_bytes(b"old")
    with path.open("rb") as reader:
        monkeypatch.setattr(files.time, "sleep", lambda _: reader.close())
        files.write_private(path, b"new") if change == "replace" else files.remove(path)
        assert reader.closed
    assert [each.read_bytes() for each in tmp_path.iterdir()] == ([b"new"] if change == "replace" else [])


def test_no_other_program_can_share_the_port():
    with sockets.listen("127.0.0.1", 0, 5) as listener, socket.socket() as other:
        other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with pytest.raises(OSError):
            other.bind(listener.getsockname())
        with pytest.raises(OSError) as taken:
            sockets.listen(*listener.getsockname(), 5)
        assert "another program" in render(sockets.why_not(taken.value))


def test_a_gateway_takes_its_port_again_right_after_a_kill(project):
    project.stub("editor")
    project.config["project"]["listen"] = f"127.0.0.1:{free_port()}"
    project.serve()
    project.agent().listen()
    project.restart()
    assert project.agent().call("editor_build").state == "succeeded"


def test_a_scene_is_kept_once_a_scanner_lets_go_of_it(tmp_path, monkeypatch):
    store, replace, faults = Store(tmp_path / "history"), os.replace, [PermissionError()] * 2

    def scanned(source, target):
        if faults:
            raise faults.pop()
        return replace(source, target)

    (draft := store.drafts / "scene").write_bytes(b"kept")
    monkeypatch.setattr(os, "replace", scanned)
    point = store.pin(Point(id="call", at=0, scene=Scene(connection="blender", facts={})), draft)
    assert not faults and store.blobs.read(point.scene.digest) == b"kept"
    store.close()
