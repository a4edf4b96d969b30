"""Servers as they really are: slow, noisy, paged, crashing."""

import re
import sys

import psutil
import pytest

from support.harness import LEGACY, MODERN, SILENT, alive, tool, until


def test_a_missing_mute_or_crashing_server_holds_up_no_other(project):
    project.stub("mute", spec={"mute": True})
    project.config["connections"]["missing"] = {"command": "no-such-command-anywhere"}
    project.config["connections"]["crash"] = {"command": sys.executable, "args": ["-c", "exit('No add-on')"]}
    project.config["connections"]["unset"] = {"command": sys.executable, "env": {"KEY": "${NO_SUCH_SECRET}"}}
    project.stub("editor")
    operator = project.serve()
    assert project.agent().call("editor_build").state == "succeeded"
    assert "not found" in operator.connection("missing", "down")["error"]
    assert "No add-on" in operator.connection("crash", "down")["log"]
    assert "NO_SUCH_SECRET" in operator.connection("unset", "down")["error"]
    project.stub("mute")
    project.config["connections"]["mute"]["env"] = {"MENDED": "1"}
    project.save()
    operator("config.reload")
    assert project.agent().call("mute_build").state == "succeeded"


def test_pages_noise_accents_and_large_images(project):
    tools = [tool(f"t{number}", True) for number in range(25)]
    project.stub(
        "editor", tools, {"page_size": 7, "noise": True, "picky": True, "instructions": "Use metres."}
    )
    project.http_stub("hosted", spec={"sse": True})
    operator = project.serve()
    ada = project.agent()
    assert {f"editor_t{number}" for number in range(25)} <= set(ada.tools())
    assert "Use metres." in project.agent().greeting["instructions"]
    for name in ("editor_t24", "hosted_look"):
        assert ada.call(name, do={"text": "Île \u2028 港 🏝"}).text == "Île \u2028 港 🏝"
        assert len(ada.call(name, do={"image_bytes": 6_000_000})["content"][0]["data"]) == 6_000_000
    assert "Loading add-on..." in operator.connection("editor")["log"]


def test_the_last_tools_stay_listed_while_a_server_is_down_even_after_a_restart(project):
    editor = project.http_stub("editor")
    project.serve()
    project.agent()
    editor.kill()
    project.restart().connection("editor", "down")
    assert "editor_build" in project.agent().tools()


@pytest.mark.parametrize("protocol", [LEGACY, MODERN])
def test_a_changed_tool_list_is_announced(project, protocol):
    project.stub("editor")
    project.serve()
    ada = project.agent(protocol=protocol)
    stream = ada.listen()
    project.stub("editor", [tool("look", True), tool("paint")])
    ada.call("editor_look", do={"notify": {"method": "notifications/tools/list_changed"}})
    stream.hear("notifications/tools/list_changed")
    assert "editor_paint" in ada.tools() and "editor_build" not in ada.tools()


def test_names_are_plain_short_distinct_and_stable(project):
    names = ["editor_look", "look", "a.b", "a_b", "a-b", "créer île", "x" * 60, "x" * 61, "建造"]
    project.stub("editor", [tool(name) for name in names])
    project.stub("bare", [tool("gateway_wait"), tool("plain"), tool("editor_a_b")], prefix="")
    project.serve()

    def described():
        return {name: listed["description"] for name, listed in project.agent().definitions().items()}

    before = described()
    assert len(before) == 5 + len(names) + 3
    assert all(re.fullmatch("[A-Za-z0-9_]{1,46}", name) for name in before)
    assert (before["editor_look"], before["editor_creer_ile"], before["plain"]) == (
        "editor_look",
        "créer île",
        "plain",
    )
    assert before["gateway_wait"] != "gateway_wait"
    ada = project.agent()
    for name in (name for name, meant in before.items() if meant in names):
        ada.call(name)
    assert all(len(project.ran("editor", name)) == 1 for name in names)
    project.stub("editor", [tool(name) for name in ["a b", *reversed(names)]])
    project.restart()
    assert before.items() <= described().items()


def test_a_server_gets_its_env_and_none_of_the_gateways(project):
    project.env |= {"CLOUD_SECRET": "not-for-servers", "MESHY": "msy_0123456789"}
    project.stub("editor", env={"KEY": "${MESHY}", "PORT": "${UNSET_PORT:-9876}"})
    project.serve()
    project.agent().call("editor_build")
    seen = psutil.Process(project.ran("editor")[0]["pid"]).environ()
    assert (seen["KEY"], seen["PORT"]) == ("msy_0123456789", "9876")
    assert not {"CLOUD_SECRET", "MESHY", "ECLUSE_HOME"} & set(seen)


def test_loopback_never_goes_through_a_proxy(project):
    proxy = project.http_stub("proxy")
    del project.config["connections"]["proxy"]
    project.env |= dict.fromkeys(["HTTP_PROXY", "http_proxy", "ALL_PROXY"], f"http://127.0.0.1:{proxy.port}")
    project.env |= {"NO_PROXY": "", "no_proxy": ""}
    project.http_stub("editor", headers={"X-Key": "secret"})
    project.serve()
    assert project.agent().call("editor_build").state == "succeeded"
    assert project.ran("editor")[0]["headers"]["x-key"] == "secret" and project.ran("proxy") == []


def test_a_reload_lets_a_sent_change_finish_on_its_old_server(project):
    project.stub("editor")
    operator = project.serve()
    ada, (script, release) = project.agent(), project.latch()
    request = ada.start("editor_build", do=script)
    project.arrived("editor")
    project.stub("editor", env={"VERSION": "2"})
    project.save()
    operator("config.reload")
    assert ada.call("editor_build").state == "succeeded"
    release()
    assert request.result().state == "succeeded"
    old, new = (call["pid"] for call in project.ran("editor"))
    assert old != new
    until(lambda: not alive(old), "the old server to end")


@pytest.mark.parametrize("how", ["command", "signal"])
def test_shutdown_drains_then_leaves_no_descendant(project, how):
    if how == "signal" and sys.platform == "win32":
        pytest.skip("Windows has no SIGTERM")
    project.stub("editor")
    project.config["limits"] = {"drain_seconds": 3}
    project.serve()
    ada, (script, release), child = project.agent(), project.latch(), project.folder / "child.pid"
    ada.call("editor_look", do={"spawn": str(child)})
    quick, stuck = ada.start("editor_build", do=script), ada.start("editor_build", do=SILENT)
    project.arrived("editor", 2)
    if how == "signal":
        project.process.terminate()
    else:
        project.spawn([*project.process.args[:-1], "shutdown"], env=project.env)
    until(lambda: ada.call("editor_look").verdict == ("refused", "shutting_down"), "the drain")
    release()
    assert (quick.result().state, stuck.result().state) == ("succeeded", "unknown")
    assert project.process.wait(30) == 0
    for pid in (project.ran("editor")[0]["pid"], int(child.read_text())):
        until(lambda pid=pid: not alive(pid), "its processes to end", 5)
    assert "Traceback" not in project.log.read_text()
