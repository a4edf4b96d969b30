"""What ends with what on Windows."""

import asyncio
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from support.harness import ECLUSE, PATIENCE, StdioAgent, until

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

KILL_ON_CLOSE, BREAKAWAY_OK = 0x2000, 0x800


def ended(*pids):
    until(lambda: not any(map(psutil.pid_exists, pids)), "processes to end")


def server_and_child(project, agent):
    agent.call("editor_look", do={"spawn": str(child := project.folder / "child.pid")})
    return project.ran("editor", "look")[-1]["pid"], int(child.read_text())


def bridge_in_a_job(project, flags):
    """A client's way: the bridge is in the job before it can start anything."""
    from ecluse.system.windows import Job

    project.stub("editor")
    project.save()
    waiting = (
        "import os, subprocess, sys; os.read(0, 1); "
        f"subprocess.call(sys.argv[1:], stdin=0, stdout=1, stderr=open({str(project.log)!r}, 'wb'))"
    )
    ada = StdioAgent(
        [sys._base_executable, "-S", "-c", waiting, *ECLUSE, "stdio", "--agent", "ada"], project.env
    )
    job = Job(flags)
    job.add(ada.process.pid)
    ada.write_line(b"")
    ada.greet().tools()
    return ada, job


def test_a_killed_gateway_leaves_no_server_and_no_descendant(project):
    project.stub("editor")
    project.serve()
    pids = server_and_child(project, project.agent())
    project.kill()
    ended(*pids)


def test_the_descendants_of_a_server_that_died_end_too(project):
    project.stub("editor")
    project.serve()
    ada = project.agent()
    pids = server_and_child(project, ada)
    ada.call("editor_look", do={"die": True})
    ended(*pids)


@pytest.mark.parametrize("may_leave", [BREAKAWAY_OK, 0], ids=["may leave", "as in Codex"])
def test_the_gateway_outlives_its_clients_job_and_process_tree(project, may_leave):
    ada, job = bridge_in_a_job(project, KILL_ON_CLOSE | may_leave)
    assert "ecluse serve" not in project.log.read_text("utf-8")
    started = project.state.running()
    tree = [each.pid for each in psutil.Process(ada.process.pid).children(recursive=True)]
    assert tree and started.pid not in tree
    job.close()
    ended(ada.process.pid)
    ada.close()
    assert project.stdio_agent("bob").call("editor_look").state == "succeeded"
    assert project.state.running() == started


@pytest.mark.parametrize("event", ["CTRL_C_EVENT", "CTRL_BREAK_EVENT"])
def test_the_keys_that_interrupt_drain_the_gateway_and_spare_its_servers(project, event):
    from ecluse.system.windows import IS_WINE

    if IS_WINE and event == "CTRL_BREAK_EVENT":
        pytest.skip("Wine does not hand Ctrl-Break to a program")
    project.stub("editor")
    project.serve(creationflags=subprocess.CREATE_NO_WINDOW)
    ada, (script, release) = project.agent(), project.latch()
    request = ada.start("editor_build", do=script)
    project.arrived("editor")
    press = (
        "import ctypes; k = ctypes.windll.kernel32; k.FreeConsole(); "
        f"assert k.AttachConsole({project.runtime.pid}); k.SetConsoleCtrlHandler(None, True); "
        f"k.GenerateConsoleCtrlEvent({int(getattr(signal, event))}, 0)"
    )
    subprocess.run([sys.executable, "-S", "-c", press], timeout=PATIENCE)
    until(lambda: ada.call("editor_look").verdict == ("refused", "shutting_down"), "the drain")
    release()
    assert request.result().state == "succeeded"
    assert project.process.wait(PATIENCE) == 0


def test_a_client_that_leaves_while_being_accepted_does_not_close_the_door(monkeypatch):
    from ecluse.system.windows_loop import new_loop

    accept, faults = asyncio.IocpProactor.accept, [OSError(None, "gone", None, 64)]

    def accept_badly(proactor, listener):
        if not faults:
            return accept(proactor, listener)
        failed = asyncio.get_running_loop().create_future()
        failed.set_exception(faults.pop())
        return failed

    async def knock():
        came = asyncio.Queue()
        async with await asyncio.start_server(lambda _, writer: came.put_nowait(writer), "127.0.0.1") as door:
            with socket.create_connection(door.sockets[0].getsockname()):
                (await asyncio.wait_for(came.get(), PATIENCE)).close()

    monkeypatch.setattr(asyncio.IocpProactor, "accept", accept_badly)
    with asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(knock())
    assert not faults
