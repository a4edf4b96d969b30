"""The user's own browser."""

import os
import sys
import webbrowser


def browse(address: str) -> bool:
    """False if none opened."""
    desktop = sys.platform in ("win32", "darwin") or any(
        os.environ.get(variable) for variable in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )
    # With no desktop, Python would pick a text browser, which takes the terminal and runs no script.
    try:
        return desktop and webbrowser.open(address)
    except (webbrowser.Error, OSError):
        return False
