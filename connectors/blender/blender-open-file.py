# Écluse's check of the open project: tells which file is open. It keeps to mcp-for-blender's safe mode.
import json

import bpy

answer = {"file": bpy.data.filepath}
try:
    result |= answer  # type: ignore[name-defined]  # noqa: F821 (Blender Lab's server gives and returns it)
except Exception:
    print("ECLUSE " + json.dumps(answer))
