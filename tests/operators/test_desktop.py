import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import anyio
import pytest

from ecluse.home.state import StateFolder
from ecluse.operators import desktop
from support.harness import Operator
from support.programs import on_path

pytestmark = pytest.mark.anyio

HELD = {"state": "awaiting_approval", "agent": "ada", "tool": "editor_build", "locks": True}
STATE = StateFolder(Path("nowhere"), "harbour")
UNKNOWN = HELD | {"state": "unknown", "tool": "editor_bridge"}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(desktop, "_burst", desktop._Burst())
    monkeypatch.setattr(desktop, "GATHER_SECONDS", 0.01)
    monkeypatch.setattr(desktop, "PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(desktop, "_herald", herald := desktop._Herald())
    yield
    if herald.process:
        herald.process.communicate(timeout=30)  # It ends with its input.


@pytest.fixture
def shown(monkeypatch):
    messages = []

    async def show(state, call_id, title, message):
        messages.append(message)

    monkeypatch.setattr(desktop, "_show", show)
    return messages


def test_a_late_success_after_not_applied_is_not_announced_as_an_unknown_result():
    call = UNKNOWN | {"late_success": True, "inspection": {"outcome": "not_applied"}}
    title, message = desktop.compose(call, 0, "en")
    assert title == "Done after all" and "nothing was done twice" in message


def test_the_texts_are_in_the_language_asked_and_hold_no_argument():
    call = UNKNOWN | {"arguments": {"key": "secret"}}
    title, message = desktop.compose(call, 0, "fr")
    assert title == "Résultat inconnu"
    assert message.startswith("editor_bridge : résultat inconnu, inspection nécessaire. Consultez Activité.")
    assert "secret" not in message
    assert "inspection" not in desktop.compose(call | {"locks": False}, 0, "en")[1]
    assert desktop.compose(HELD, 0, "en")[1].startswith(
        "ada is waiting for your approval to run editor_build"
    )


async def test_a_burst_makes_one_notification_led_by_its_unknown_result(shown):
    async with anyio.create_task_group() as group:
        for call in [HELD] * 500 + [UNKNOWN] + [HELD] * 499:
            group.start_soon(desktop.notify, STATE, call, "en")
    [message] = shown
    assert message.startswith("editor_bridge: unknown result")
    assert "999" in message


async def test_a_call_that_was_decided_meanwhile_is_neither_named_nor_counted(shown):
    pier, wall = (HELD | {"id": name, "tool": name, "open": True} for name in ("pier", "wall"))
    async with anyio.create_task_group() as group:
        for call in (pier, wall):
            group.start_soon(
                desktop.notify, STATE, call, "en", lambda: {"pier": "queued", "wall": wall["state"]}
            )
    await desktop.notify(STATE, pier, "en", dict)
    assert shown == [desktop.compose(wall, 0, "en")[1]]


async def test_a_call_that_comes_during_a_notification_is_announced_next(monkeypatch):
    messages = []

    async def show(state, call_id, title, message):
        messages.append(message)
        if len(messages) == 1:
            await desktop.notify(STATE, UNKNOWN, "en")
            raise OSError("the desktop went away")

    monkeypatch.setattr(desktop, "_show", show)
    await desktop.notify(STATE, HELD, "en")
    assert ["unknown result" in message for message in messages] == [False, True]


async def test_a_cancelled_notification_does_not_silence_later_ones(shown):
    with anyio.CancelScope() as scope:
        scope.cancel()
        await desktop.notify(STATE, HELD, "en")
    await desktop.notify(STATE, HELD, "en")
    assert len(shown) == 1


def test_on_macos_the_text_is_never_part_of_the_script():
    text = '-e" & (do shell script "true") & "'
    command = desktop._apple_script("title", text)
    assert command[command.index("--") :] == ["--", "title", text]
    assert not any(text in word for word in command[:-1])


def test_importing_it_loads_no_desktop_library():
    code = "import sys, ecluse.operators.desktop; sys.exit('desktop_notifier' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="D-Bus")
async def test_no_desktop_is_no_error_and_starts_nothing(monkeypatch, tmp_path):
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    await desktop.notify(STATE, HELD, "en")
    assert desktop._herald.process is None


@pytest.fixture
def session_bus(tmp_path_factory):
    """A bus of our own, where a session keeps its own."""
    folder = tmp_path_factory.mktemp("bus")
    (folder / "bus.conf").write_text(
        f"<busconfig><listen>unix:path={folder}/bus</listen><policy context='default'>"
        "<allow send_destination='*'/><allow receive_sender='*'/><allow own='*'/></policy></busconfig>"
    )
    command = [on_path("dbus-daemon"), f"--config-file={folder}/bus.conf", "--nofork", "--print-address"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
        assert daemon.stdout.readline()
        yield folder
        daemon.terminate()


@pytest.mark.real
@pytest.mark.skipif(sys.platform != "linux", reason="D-Bus")
async def test_the_desktop_gets_text_and_a_sound_and_a_click_opens_the_card(
    session_bus, monkeypatch, project
):
    from dbus_fast.aio import MessageBus
    from dbus_fast.service import ServiceInterface, method, signal

    received = []

    def signed(*types, returns, kind=method):
        def sign(function):
            names = function.__code__.co_varnames[1 : function.__code__.co_argcount]
            function.__annotations__ = dict(zip(names, types, strict=True)) | {"return": returns}
            return kind()(function)

        return sign

    class Notifications(ServiceInterface):
        @signed("s", "u", "s", "s", "s", "as", "a{sv}", "i", returns="u")
        def Notify(self, application, replaces, icon, title, body, actions, hints, timeout):
            received.append((application, title, body, hints))
            return 1

        @signed(returns="us", kind=signal)
        def ActionInvoked(self):
            return [1, "default"]

        @signed(returns="uu", kind=signal)
        def NotificationClosed(self):
            return [1, 2]

        @signed(returns="as")
        def GetCapabilities(self):
            return ["actions", "body", "body-markup", "sound"]

        @signed(returns="ssss")
        def GetServerInformation(self):
            return ["test", "test", "1", "1.2"]

    bus = await MessageBus(f"unix:path={session_bus}/bus").connect()
    bus.export("/org/freedesktop/Notifications", shell := Notifications("org.freedesktop.Notifications"))
    await bus.request_name("org.freedesktop.Notifications")
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(session_bus))
    (browser := session_bus / "browser").write_text(
        '#!/bin/sh\necho "$1" > "$0.tmp"; mv "$0.tmp" "$0.opened"\n'
    )
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    project.stub("editor", confirm=True)
    operator = project.serve()
    project.agent().start("editor_build")
    held = operator.held()
    await desktop.notify(project.state, HELD | {"id": held["id"], "tool": "<b>build</b>\u202e"}, "fr")
    with anyio.fail_after(40):
        while not (opened := browser.with_suffix(".opened")).exists():
            await anyio.sleep(0.3)
            shell.ActionInvoked()
    bus.disconnect()
    await bus.wait_for_disconnect()
    [(application, title, body, hints)] = received
    assert (application, title) == ("Écluse", "Validation attendue")
    assert body.startswith("ada attend votre accord pour lancer &lt;b&gt;build&lt;/b&gt;[U+202E].")
    assert hints["sound-name"].value
    link = urlsplit(opened.read_text().strip())
    given = {name: value for name, [value] in parse_qs(link.fragment).items()}
    assert (link.netloc, given["call"]) == (project.runtime.address, held["id"])
    console = Operator(project.runtime.operator_url, code=given["code"])
    assert console("calls.get", id=held["id"])["state"] == "awaiting_approval"
    console.close()
