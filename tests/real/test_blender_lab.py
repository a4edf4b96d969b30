"""Surveys and pictures through a mock of Blender Lab's server, which runs its scripts in Blender 5."""

import base64

import pytest

from support.harness import until

pytestmark = pytest.mark.real

PICTURE = "get_screenshot_of_area_as_image"


def removing(name):
    return f"import bpy; bpy.data.objects.remove(bpy.data.objects[{name!r}])"


def test_a_picture_never_holds_an_answer_and_belongs_to_its_own_call(project, lab):
    lab |= {"evidence": True, "confirm": True}
    operator, ada = project.serve(), project.agent()

    def pictures(call):
        found = operator("calls.get", id=call["id"])["evidence"]["pictures"]
        return {side: base64.b64decode(each["data"]).decode() for side, each in found.items() if each}

    request = ada.start("blender_execute_blender_code", code=removing("Cube"))
    first = operator.held()
    project.arrived("blender", 1, PICTURE)
    ada.call(f"blender_{PICTURE}")  # Once this has its turn, the gateway has its own picture.
    (project.folder / "slow").touch()
    operator("calls.approve", id=first["id"])
    assert "1 object removed: Cube" in request.result().text
    project.arrived("blender", 3, PICTURE)
    assert until(lambda: pictures(first), "a picture") == {"before": "Camera Cube Light"}

    seq = operator("status")["seq"]
    (project.folder / "slow").unlink()
    operator.event(lambda event: event["seq"] > seq and event.get("call", {}).get("id") == first["id"])
    until(lambda: "after" in pictures(first), "a picture")
    assert pictures(first) == {"before": "Camera Cube Light", "after": "Camera Light"}

    request = ada.start("blender_execute_blender_code_for_cli", blend_file="other.blend", code="pass")
    other = operator.held()
    operator("calls.approve", id=other["id"])
    assert request.result().state == "succeeded"
    assert operator("calls.get", id=other["id"])["evidence"]["verdict"] == "inconclusive"
    assert not pictures(other)
