"""A keyring with the faults of real ones: Windows' size limit, and Linux's need for a session bus.

The bus address is the path of a JSON file, which holds the entries.
"""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringError


class PracticeKeyring(KeyringBackend):
    priority = 5

    def _entries(self):
        self._file = Path(os.environ["DBUS_SESSION_BUS_ADDRESS"])
        if self._file.with_suffix(".locked").exists():
            raise KeyringError("locked")
        return json.loads(self._file.read_text())

    def get_password(self, service, username):
        return self._entries().get(service)

    def set_password(self, service, username, password):
        if len(password.encode("utf-16-le")) > 2560:
            raise OSError("The stub received bad data")
        entries = self._entries() | {service: password}
        self._file.write_text(json.dumps(entries))

    def delete_password(self, service, username):
        entries = self._entries()
        del entries[service]
        self._file.write_text(json.dumps(entries))
