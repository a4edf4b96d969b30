"""What the Windows installer, its uninstaller and its Start menu entry run, on the Python that it brings.

    FOLDER/bin/ecluse.exe, ecluse-projects.exe    small launchers, each naming one version's Python
    FOLDER/uv/                                    uv, for the servers that start with uvx
    FOLDER/versions/NAME/                         Python and the package

A new version is unpacked beside the old one, and replacing the launchers switches to it. So an upgrade that
is cut short leaves one of the two whole, and the path that clients have in their settings never changes.
"""

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
import winreg
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from .. import __version__
from ..core.message import Message, verbatim
from ..errors import EcluseError
from ..home import launch
from ..home.state import find_home
from ..system.browser import browse
from ..system.files import patiently
from ..text.catalog import render
from ..text.words import system_language

if sys.platform == "win32":
    import pywintypes
    import win32api
    import win32con
    import win32process

    from ..system.windows import saved_path
assert sys.platform == "win32"

VERSION = Path(sys.prefix)
FOLDER = VERSION.parents[1]
BIN, UV = FOLDER / "bin", FOLDER / "uv"
UNINSTALLER = FOLDER / "ecluse-uninstall.exe"
REGISTERED = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\Ecluse"
LAUNCHERS = {"ecluse = ecluse.entry:main": False, f"ecluse-projects = {__spec__.name}:open_projects": True}
ENDING_SECONDS = 15
# With this exit code, nothing was switched or removed.
REFUSED = 2
FAILED = 3

Show = Callable[[Message, int], int]


def message_box(message: Message, style: int) -> int:
    text = render(message, system_language())
    return int(
        ctypes.windll.user32.MessageBoxW(
            None, text, "Écluse", style | win32con.MB_SETFOREGROUND | win32con.MB_TOPMOST
        )
    )


def to_log(message: Message, style: int) -> int:
    """For a silent run, which neither retries nor erases."""
    with open(Path(tempfile.gettempdir(), "ecluse-install.log"), "a", encoding="utf-8") as log:
        print(render(message, system_language()), file=log)
    return 0


def open_projects() -> None:
    # Under pythonw.exe, each server that a gateway starts would open a window.
    sys.executable = sys._base_executable = str(VERSION / "python.exe")
    try:
        if not browse(address := launch.projects_link(find_home())):
            raise EcluseError(Message("installer.no_browser", address=address))
    except (EcluseError, OSError) as error:
        message_box(_failure(error), win32con.MB_ICONERROR)


def _failure(error: EcluseError | OSError) -> Message:
    return Message("installer.failed", cause=error.message if isinstance(error, EcluseError) else str(error))


def _program(process: psutil.Process) -> Path:
    """Empty for one that is another user's, or gone. psutil's own way fails under Wine."""
    with suppress(pywintypes.error):
        rights = win32con.PROCESS_QUERY_INFORMATION | win32con.PROCESS_VM_READ
        return Path(win32process.GetModuleFileNameEx(win32api.OpenProcess(rights, False, process.pid), 0))
    return Path()


def _is_installed(process: psutil.Process) -> bool:
    return not {BIN, UV, VERSION.parent}.isdisjoint(_program(process).parents)


def _running() -> list[psutil.Process]:
    return [each for each in psutil.process_iter() if each.pid != os.getpid() and _is_installed(each)]


def _home_served(process: psutil.Process) -> Path | None:
    """For a gateway or the Projects page, and for what they have started."""
    from .entries import options_of  # The Start menu entry is quicker without it.

    with suppress(psutil.Error):
        for each in filter(_is_installed, [process, *process.parents()]):
            if "serve" in (words := each.cmdline()):
                return find_home(options_of(words).get("home"))
    return None


def _owner(process: psutil.Process) -> str:
    """What its user knows it by: a bridge's agent, else the program that started it."""
    from .entries import options_of

    with suppress(psutil.Error):
        if agent := options_of(process.cmdline()).get("agent"):
            return agent
        for parent in process.parents():
            if not _is_installed(parent) and (name := _program(parent).name):
                return name
    return "ecluse.exe"


def _wait_for_closing(left: Callable[[], list[psutil.Process]], show: Show) -> None:
    while names := tuple(sorted(set(map(_owner, left())))):
        style = win32con.MB_RETRYCANCEL | win32con.MB_ICONWARNING
        if show(Message("installer.close_first", names=names), style) != win32con.IDRETRY:
            sys.exit(REFUSED)


def _close_clients(show: Show) -> None:
    """First, since a client would start its gateway again."""
    _wait_for_closing(lambda: [each for each in _running() if not _home_served(each)], show)


def _close_gateways(show: Show) -> None:
    """Calls under way finish, and held ones stay in the journal."""
    for home in set(filter(None, map(_home_served, _running()))):
        launch.stop_all(home)
    psutil.wait_procs(_running(), timeout=ENDING_SECONDS)
    _wait_for_closing(_running, show)


def _switch() -> None:
    from distlib.scripts import ScriptMaker

    maker = ScriptMaker(None, str(VERSION / BIN.name))
    maker.variants, maker.clobber = {""}, True
    for entry, has_no_console in LAUNCHERS.items():
        maker.make(entry, {"gui": has_no_console})
    for folder in (UV, BIN):
        folder.mkdir(exist_ok=True)
        for program in list((VERSION / folder.name).iterdir()):
            patiently(partial(program.replace, folder / program.name))


def _set_on_path(is_on: bool) -> None:
    """This `ecluse` comes before an older one, and the user's own uv before this one."""
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        value, kind = "", winreg.REG_EXPAND_SZ
        with suppress(FileNotFoundError):
            value, kind = winreg.QueryValueEx(key, "Path")
        others = [each for each in value.split(";") if Path(each) not in (BIN, UV)] if value else []
        winreg.SetValueEx(key, "Path", 0, kind, ";".join([str(BIN), *others, str(UV)] if is_on else others))


def install(show: Show) -> None:
    from ..server import serve  # noqa: F401  A version that cannot load must not replace one that can.

    _close_clients(show)
    _close_gateways(show)
    _switch()
    values = {
        "DisplayName": "Écluse",
        "DisplayVersion": __version__,
        "DisplayIcon": str(FOLDER / "ecluse.ico"),
        "UninstallString": f'"{UNINSTALLER}"',
        "QuietUninstallString": f'"{UNINSTALLER}" /S',
        "Python": sys.executable,
    }
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, REGISTERED) as key:
        for name, value in values.items():
            winreg.SetValueEx(key, name, 0, winreg.REG_SZ, value)
    _set_on_path(True)
    for other in set(VERSION.parent.iterdir()) - {VERSION}:
        shutil.rmtree(other, ignore_errors=True)


def uninstall(show: Show) -> None:
    _close_clients(show)
    style = win32con.MB_YESNO | win32con.MB_DEFBUTTON2 | win32con.MB_ICONQUESTION
    erases = show(Message("installer.ask_erase", folder=str(find_home())), style) == win32con.IDYES
    done = subprocess.run(
        [sys.executable, "-m", "ecluse", "uninstall", "--yes", *(["--erase"] if erases else [])],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        show(verbatim(done.stdout), win32con.MB_ICONERROR)
        sys.exit(REFUSED)
    others = [folder for folder in saved_path() if Path(folder) != UV]
    uv = "" if shutil.which("uvx", path=os.pathsep.join(others)) else Message("installer.uv_goes")
    if (
        show(Message("installer.ask_remove", said=done.stdout, uv=uv), win32con.MB_OKCANCEL)
        == win32con.IDCANCEL
    ):
        sys.exit(REFUSED)
    _close_gateways(show)
    _set_on_path(False)


if __name__ == "__main__":
    step, manner = sys.argv[1:]
    telling = to_log if manner == "silent" else message_box
    try:
        {"install": install, "uninstall": uninstall}[step](telling)
    except (EcluseError, OSError) as failure:
        telling(_failure(failure), win32con.MB_ICONERROR)
        sys.exit(FAILED)
