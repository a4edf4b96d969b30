"""A Wine prefix of a test's own, and so a Wine server whose end takes nothing else with it."""

import os
import shutil
import subprocess
import time

from .programs import installed, on_path

SECONDS = 600


class Wine:
    """With `own_disk`, what is written to C: stays in this prefix too."""

    def __init__(self, prefix, own_disk=False):
        self.program, self._server, model = (
            on_path("wine"),
            on_path("wineserver"),
            installed("windows/prefix"),
        )
        self.disk = prefix / "drive_c"
        shutil.copytree(model, prefix, symlinks=True, ignore=shutil.ignore_patterns("drive_c"))
        if own_disk:
            others = shutil.ignore_patterns("bytecode", "users")
            shutil.copytree(model / "drive_c", self.disk, ignore=others, copy_function=os.symlink)
            # Wine 8 lacks it, and Windows has it.
            shutil.copy(installed("windows/python/bcryptprimitives.dll"), self.disk / "windows" / "system32")
        else:
            self.disk.symlink_to(model / "drive_c")
        self.env = {
            "HOME": str(prefix),
            "PATH": os.environ["PATH"],
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe,winebus.sys,wineusb.sys=",
        }

    def run(self, *words, cwd=None, status=0):
        """Windows Python needs pipes. What a command leaves running keeps them open after its end."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        said, deadline = b"", time.monotonic() + SECONDS
        with subprocess.Popen([self.program, *words], cwd=cwd, env=self.env, **streams) as process:
            os.set_blocking(process.stdout.fileno(), False)
            while process.poll() is None and time.monotonic() < deadline:
                said += process.stdout.read() or b""
                time.sleep(0.02)
            process.kill()
            text = (said + (process.stdout.read() or b"")).decode(errors="replace")
        assert process.returncode == status, text
        return text

    def stay_up(self):
        """Or Wine starts again for each command."""
        subprocess.run([self._server, "--persistent"], env=self.env, check=True)

    def end(self):
        for order in ("--kill", "--wait"):
            subprocess.run([self._server, order], env=self.env, timeout=60)
