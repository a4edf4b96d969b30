# Écluse's survey of Blender's texts. It only reads. It stands apart because mcp-for-blender's safe mode
# keeps every script from them, and so refuses this one along with the change that it is for.
import hashlib
import json

import bpy

listed = [
    {"name": each.name, "is": hashlib.sha256(each.as_string().encode()).hexdigest()}
    for each in bpy.data.texts
]
try:
    result |= {"texts": listed}  # type: ignore[name-defined]  # noqa: F821 (Blender Lab's server gives it)
except Exception:
    print("ECLUSE " + json.dumps({"texts": listed}))
