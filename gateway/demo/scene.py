"""The practice editor's two files, each with one JSON object a line."""

import json
from pathlib import Path
from typing import Any

SCENE = "scene.jsonl"
LEDGER = "ledger.jsonl"


def read_lines(path: Path) -> list[dict[str, Any]]:
    """The lines that are complete."""
    text = path.read_text("utf-8") if path.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]
