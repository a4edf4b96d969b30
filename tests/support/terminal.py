"""A command on a real pseudo-terminal, as its user sees it. Unix only."""

import os
import re
import select
import sys

from .harness import ECLUSE, until

STYLE = re.compile(r"\x1b\[[0-9;]*m")
# The terminal must be the command's own, for Ctrl-C and for hidden prompts.
ADOPT = """
import fcntl, os, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
os.execv(sys.argv[1], sys.argv[1:])
"""


class Terminal:
    def __init__(self, project, *words, **variables):
        self._master, self.slave = os.openpty()
        settings = {"TERM": "xterm", "COLUMNS": "200", "LINES": "50", "PYTHONIOENCODING": "utf-8"}
        self.process = project.spawn(
            [sys.executable, "-S", "-c", ADOPT, *ECLUSE, *words],
            env=project.env | settings | variables,
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
        )
        self.raw = b""
        self._seen = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        os.close(self._master)
        os.close(self.slave)

    @property
    def text(self):
        while select.select([self._master], [], [], 0)[0] and (more := os.read(self._master, 65536)):
            self.raw += more
        return STYLE.sub("", self.raw.decode("utf-8", "replace")).replace("\r\n", "\n")

    def expect(self, wanted):
        """Wait for a text after the last one expected, and return all up to its end."""
        try:
            until(lambda: wanted in self.text[self._seen :], repr(wanted))
        except AssertionError as error:
            raise AssertionError(f"{error}, on this screen:\n{self.text}") from None
        start, self._seen = self._seen, self.text.index(wanted, self._seen) + len(wanted)
        return self.text[start : self._seen]

    def type(self, keys):
        os.write(self._master, keys.encode())

    def exit_status(self):
        until(lambda: self.text is not None and self.process.poll() is not None, "the command to end")
        return self.process.returncode
