"""Makes the pictures of the console in docs/images/, with a real Blender: the README's and the start guide's.

Needs Chromium, Playwright, Blender and its server (.ci/install/). Run it as `python -m scripts.screenshot`.
The pictures use the font Inter where it is installed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomlkit
from playwright.sync_api import Browser, expect, sync_playwright

from benchmark.real_blender import Blender
from ecluse.core.message import Message
from ecluse.demo.stage import GAME_FILE, MODEL_FILE, Stage, open_stage
from ecluse.home.state import CONFIG_NAME
from ecluse.terminal.browser import console_address
from ecluse.text.catalog import render

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
TOOLS = Path(os.environ.get("ECLUSE_TEST_TOOLS") or Path.home() / ".cache" / "ecluse-tests")
LOCALES = {"en": "en-GB", "fr": "fr-FR"}
# The picture of "before" is taken while the call is held, and nothing on its card tells when.
VIEWPORT_PICTURE_MS = 5000
PLANS = {
    "en": ("Build the pier", "Moor the boats", "Tidy up", "Light the lighthouse"),
    "fr": ("Construire la jetée", "Amarrer les bateaux", "Faire le ménage", "Allumer le phare"),
}
PROGRESS = ("done", "done", "in_progress", "pending")
NAMES = {
    "en": ("Sea", "Lighthouse", "Roof", "Pier", "Crate", "Boat", "Sail"),
    "fr": ("Mer", "Phare", "Toit", "Jetée", "Caisse", "Bateau", "Voile"),
}
CLAIMS = {
    "en": ("Build the harbour", "Remove the helper crate"),
    "fr": ("Construire le port", "Retirer la caisse en trop"),
}

MESSAGES = {
    "en": ("Build a harbour with three boats", "Clean up"),
    "fr": ("Construis un port avec trois bateaux", "Fais le ménage"),
}

EMPTY_SCENE = """
bpy.ops.wm.read_homefile(load_ui=False)
bpy.data.objects.remove(bpy.data.objects["Cube"])
for area in bpy.data.window_managers[0].windows[0].screen.areas:
    if area.type == "VIEW_3D":
        area.spaces[0].shading.color_type = "OBJECT"
        area.spaces[0].overlay.show_overlays = False
        area.spaces[0].show_gizmo = False
        area.spaces[0].region_3d.view_distance = 11.2
        area.spaces[0].region_3d.view_location.z = -0.3
"""
HARBOUR = """# {claim}
import bpy
sea, tower, roof, pier, crate, boat, sail = {names}
def add(shape, name, place, size, colour):
    shape(location=place)
    thing = bpy.context.view_layer.objects.active
    thing.name, thing.scale, thing.color = name, size, (*colour, 1)
mesh = bpy.ops.mesh
add(mesh.primitive_cylinder_add, sea, (0, 0, -1.2), (5.5, 5.5, 0.1), (0.1, 0.55, 0.8))
add(mesh.primitive_cylinder_add, tower, (-3, 0, 0.5), (0.5, 0.5, 1.6), (1, 1, 1))
add(mesh.primitive_cone_add, roof, (-3, 0, 2.5), (0.75, 0.75, 0.45), (1, 0.15, 0.1))
add(mesh.primitive_cube_add, pier, (0.5, 0, -0.9), (4.2, 0.7, 0.15), (0.65, 0.4, 0.2))
for x in (-1, 1.2, 3.2):
    add(mesh.primitive_cube_add, crate, (x, 0, -0.45), (0.3, 0.3, 0.3), (1, 0.7, 0.2))
for x, y in ((-1.2, -2.4), (2, -2.4), (1.5, 2.6)):
    add(mesh.primitive_cube_add, boat, (x, y, -0.95), (0.4, 1, 0.2), (1, 0.25, 0.15))
    add(mesh.primitive_cone_add, sail, (x, y, 0.1), (0.06, 0.7, 0.85), (1, 1, 1))
"""
WIPE = """# {claim}
import bpy
for thing in [each for each in bpy.data.objects if each.type == "MESH" and each.location.z > -1]:
    bpy.data.objects.remove(thing)
"""
DELETE_CUBE = """# {claim}
import bpy
bpy.data.objects.remove(bpy.data.objects["Cube"])
"""
SHORTEN_HOME = """(home) => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data.replaceAll(home, "~");
}"""
GAMES = {"en": "Harbour", "fr": "Le Port"}
CUBE_CLAIMS = {"en": "Delete the cube", "fr": "Supprimer le cube"}


def add_blender(stage: Stage, blender: Blender, **switches: bool) -> None:
    path = stage.folder / CONFIG_NAME
    config = tomlkit.parse(path.read_text("utf-8")).unwrap()
    config["connections"]["blender"] = blender.connection() | switches
    config["profiles"]["creator"]["connections"].append("blender")
    path.write_text(tomlkit.dumps(config), "utf-8")
    stage.operator.reload()
    stage.wait_for(lambda: stage.operator.connection("blender")["state"] == "ready", "Blender's server")


def wiped_harbour(browser: Browser, blender: Blender, language: str, folder: Path) -> None:
    steps = [{"text": text, "status": status} for text, status in zip(PLANS[language], PROGRESS, strict=True)]
    window = browser.new_context(
        viewport={"width": 1120, "height": 860},
        device_scale_factor=1.5,
        locale=LOCALES[language],
        permissions=["notifications"],
    )
    blender.run(EMPTY_SCENE)
    with open_stage(language) as stage, window:
        add_blender(stage, blender)
        stage.call("gateway_plan", steps=steps)
        page = window.new_page()
        page.goto(console_address(stage.operator))
        build, tidy = (
            script.format(claim=claim, names=NAMES[language])
            for script, claim in zip((HARBOUR, WIPE), CLAIMS[language], strict=True)
        )
        stage.say(MESSAGES[language][0])
        stage.call("blender_execute_blender_code", code=build)
        expect(page.locator(".thumbnail img")).to_have_count(1)
        stage.say(MESSAGES[language][1])
        stage.call("blender_execute_blender_code", code=tidy)
        version = stage.call("fs_read", path=GAME_FILE).version
        stage.call("fs_write", path=GAME_FILE, content="Boats : int = 12\n", version=version)
        stage.remove(MODEL_FILE)
        expect(page.locator(".thumbnail img")).to_have_count(2)
        page.locator(".harm").get_by_role("button").last.click()
        label = render(Message("console.back_to_message"), language)
        page.locator(".moment").get_by_role("button", name=label).first.click()
        expect(page.locator(".question")).to_contain_text(MODEL_FILE)
        page.mouse.move(0, 0)
        page.screenshot(path=folder / f"console-{language}.png")


def first_approval(browser: Browser, blender: Blender, language: str, folder: Path) -> None:
    """Follows the start guide to its end, so that a step which no longer works fails here."""
    window = browser.new_context(
        viewport={"width": 640, "height": 1400}, locale=LOCALES[language], permissions=["notifications"]
    )

    def click(key: str) -> None:
        page.get_by_role("button", name=render(Message(key), language), exact=True).click()

    blender.reset()
    with open_stage(language) as stage, window:
        add_blender(stage, blender, confirm_risky=True)
        page = window.new_page()
        page.goto(console_address(stage.operator))
        code = DELETE_CUBE.format(claim=CUBE_CLAIMS[language])
        answer = stage.start("blender_execute_blender_code", code=code)
        held = page.locator(".approval[data-call]")
        expect(held.locator(".marked")).to_be_visible()
        page.wait_for_timeout(VIEWPORT_PICTURE_MS)
        held.screenshot(path=folder / f"approval-{language}.png")
        click("page.approval.allow")

        card = page.locator(f'li[data-call="{answer.result(60).id}"]')
        card.locator(".call-head").click()
        expect(card.locator(".pictures img")).to_have_count(2)
        click("console.go_back")
        card.get_by_role("checkbox").check()
        page.mouse.move(0, 0)
        page.evaluate("scrollTo(0, 0)")
        top, last = card.bounding_box(), card.locator(".way-back").bounding_box()
        clip = top | {"height": last["y"] + last["height"] + 8 - top["y"]}
        page.screenshot(path=folder / f"go-back-{language}.png", clip=clip)
        click("console.restore_confirm")
        expect(card.locator(".way-back .notice.good")).to_contain_text(".blend")


def first_project(browser: Browser, blender: Blender, language: str, folder: Path) -> None:
    """The guide's steps on the Projects page, for a user whose Claude Desktop has Blender."""
    window = browser.new_context(viewport={"width": 640, "height": 1400}, locale=LOCALES[language])

    def click(key: str, **params: str) -> None:
        page.get_by_role("button", name=render(Message(key, **params), language), exact=True).click()

    def picture(selector: str, name: str) -> None:
        page.evaluate(SHORTEN_HOME, scratch)
        page.locator(selector).screenshot(path=folder / f"{name}-{language}.png")

    with tempfile.TemporaryDirectory() as scratch, window:
        user = Path(scratch)
        (game := user / "Documents" / GAMES[language]).mkdir(parents=True)
        (settings := user / ".config" / "Claude" / "claude_desktop_config.json").parent.mkdir(parents=True)
        server = {key: value for key, value in blender.connection().items() if key != "kind"}
        settings.write_text(json.dumps({"mcpServers": {"blender": server}}))
        env = {"HOME": scratch, "PATH": os.environ["PATH"], "LANGUAGE": language, "ECLUSE_KEYRING": "off"}
        ecluse = [sys.executable, "-m", "ecluse"]
        try:
            page = window.new_page()
            page.goto(subprocess.check_output([*ecluse, "open", "--print"], env=env, cwd=user, text=True))
            click("projects.add")
            page.get_by_role("button", name=game.name).click()
            expect(page.locator("#folder")).to_have_value(str(game))
            click("projects.choose")
            expect(page.locator(".bullets")).to_contain_text("blender")
            picture("section.sheet", "add")
            click("projects.create")
            click("projects.connect")
            click("projects.connect_now", client="Claude Desktop")
            expect(page.locator("#clients .notice.good")).to_be_visible()
            expect(page.locator("#check .checked.good", has_text="blender").first).to_be_visible()
            picture("main", "connect")
        finally:
            subprocess.run(
                [*ecluse, "uninstall", "--yes"], env=env, cwd=user, check=True, capture_output=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, default=IMAGES, help="the folder for the pictures")
    folder = parser.parse_args().into
    expect.set_options(timeout=30_000)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Blender(Path(scratch), TOOLS / "servers" / "blender") as blender,
        sync_playwright() as playwright,
    ):
        blender.start()
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-background-networking", "--disable-component-update"],
        )
        for language in LOCALES:
            wiped_harbour(browser, blender, language, folder)
            first_approval(browser, blender, language, folder)
            first_project(browser, blender, language, folder)
    print(folder)


if __name__ == "__main__":
    main()
