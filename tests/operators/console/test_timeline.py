"""An evening in a real Blender, as its creator reads it in a narrow window, and goes back."""

import pytest

from ecluse.core.message import Message
from ecluse.text.catalog import render
from operators.console.driver import button, expect
from support.history import Evening

pytestmark = pytest.mark.real

FILES = {"door.verse": "open()\n", "notes.txt": "mine", "Art/statue.glb": "paid for"}
WIPE = "import bpy\nfor each in list(bpy.data.objects): bpy.data.objects.remove(each)"


@pytest.mark.parametrize("language", ["en", "fr"])
def test_go_back_to_a_message_keep_one_file_undo_that_and_bring_back_one_object(
    project, blender, open_console, language
):
    def label(key, **blanks):
        return render(Message(f"console.{key}", **blanks), language)

    def objects():
        return blender.run("print(*sorted(bpy.data.objects.keys()))")

    def confirm(within):
        expect(within.locator(".question")).to_be_visible()
        assert not console.overflows() and console.violations() == []
        if within.get_by_label(label("accept_later")).count():
            within.get_by_label(label("accept_later")).check()
        button(within, label("restore_confirm")).click()

    project.config["project"]["language"] = language
    project.config["connections"]["blender"] = blender.connection()
    evening, message = Evening(project, FILES), "<b>Clean</b> up"
    ada, console = project.agent(), open_console(evening.operator, viewport={"width": 380, "height": 800})
    evening.say(message)
    read = ada.call("fs_read", path="door.verse")
    wipe = ada.call("blender_execute_blender_code", code=WIPE)
    evening.shell({"door.verse": "", "notes.txt": "tidied", "Art/statue.glb": None})
    wrecked = evening.files()

    moment = console.page.locator("[data-checkpoint]")
    expect(moment.get_by_role("heading")).to_contain_text(message)
    expect(moment.locator(".thumbnail img")).to_be_visible()
    expect(console.page.locator(".harm")).to_have_count(1)
    expect(console.row(read.id)).to_have_count(0)
    button(console.page, label("show_reads", count=1)).click()
    expect(console.row(read.id)).to_contain_text("fs_read")

    button(moment, label("back_to_message")).click()
    expect(moment.locator(".goes-back")).to_contain_text("Cube")
    moment.get_by_label("notes.txt").uncheck()
    expect(moment.get_by_label("notes.txt")).not_to_be_checked()
    confirm(moment)
    expect(moment.locator(".notice.good")).to_be_visible()
    assert objects() == "Camera Cube Light"
    assert {name: evening.files()[name] for name in FILES} == FILES | {"notes.txt": "tidied"}
    expect(console.row(wipe.id)).to_contain_text(label("undone"))

    restore = console.unfold(evening.last()["id"])
    button(restore, label("undo_restore")).click()
    confirm(restore)
    expect(console.row(wipe.id)).not_to_contain_text(label("undone"))
    assert objects() == ""
    assert {name: text for name, text in evening.files().items() if ".blend" not in name} == wrecked

    card = console.unfold(wipe.id)
    button(card, label("bring_back_named", name="Cube")).click()
    confirm(card)
    expect(card.locator(".way-back .notice.good")).to_contain_text("Cube")
    assert objects() == "Cube"
