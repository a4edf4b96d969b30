"""A scene that the release kept comes back in a real Blender, through today's gateway."""

import pytest
from released import scene
from released.upgraded import restored

pytestmark = pytest.mark.real


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_a_wiped_scene_comes_back_from_a_released_point(request, engine, blender):
    with restored(request, f"format-2/{engine}-surveyed") as project:
        scene.add_files(project)
        project.config["connections"]["blender"] = blender.connection()
        operator = project.serve()
        operator.connection("blender")
        back = operator("calls.restore", id=project.ids["wipe"], force=True)
        assert back["state"] == "succeeded", back
        assert blender.run("print(*sorted(bpy.data.objects.keys()))") == "Camera Jetée Light Unsaved"
