"""The console shows what is so of connections, and of a call whose agent has left."""

import pytest

from operators.console.driver import expect
from support.harness import tool

pytestmark = pytest.mark.real


def test_a_closed_editor_and_a_missing_secret_each_have_their_remedy(project, open_console):
    (scene := project.folder / "scene.txt").write_text("Error: Could not connect to Blender.")
    project.stub("blender", [tool("get_scene_info")], {"default": {"text_of": str(scene)}}, kind="blender")
    project.stub("meshy", env={"KEY": "${NEVER_SET}"})
    console = open_console(project.serve())

    expect(console.connection("meshy", "Health")).to_contain_text("NEVER_SET is not set")
    expect(console.page.get_by_label("Secret NEVER_SET")).to_be_visible()
    health = console.connection("blender", "Health")
    expect(health).to_contain_text("Open Blender")
    chip = console.page.locator("#sheet .section-head .chip")
    expect(chip).to_have_text("Editor closed")
    scene.write_text("1 object")
    expect(chip).to_have_text("Ready")
    expect(health).not_to_contain_text("Open Blender")


def test_an_allowed_call_whose_agent_has_left_does_not_spin(project, open_console):
    project.stub("editor", confirm=True)
    project.config["agents"]["ada"]["wait_seconds"] = 0.2
    operator = project.serve()
    held = project.agent().call("editor_build").id
    operator("calls.approve", id=held)
    console = open_console(operator)
    expect(console.page.locator("[data-agent=ada]")).to_contain_text("Send it a message")
    row = console.row(held)
    expect(row).to_contain_text("Agent has left")
    expect(row).to_contain_text("Send the agent a message")
    expect(row).not_to_contain_text("Running")
