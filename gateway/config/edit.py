"""Changes to ecluse.toml that keep its comments, encoding and line ends."""

from pathlib import Path

import tomlkit


def save_confirm(path: Path, connection: str, confirm: bool) -> None:
    document = tomlkit.parse(path.read_bytes())
    document["connections"][connection]["confirm"] = confirm  # type: ignore[index]
    path.write_bytes(tomlkit.dumps(document).encode())
