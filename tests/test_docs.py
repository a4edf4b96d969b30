"""The manual's links lead somewhere, and the commands, buttons and code that it names exist."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from ecluse.cli import app
from ecluse.text import catalog
from scripts import references

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]


def anchors(page):
    titles = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_and_the_index_lead_to_every_page():
    fronts = [ROOT / "README.md", ROOT / "docs" / "README.md"]
    reached = {target for front in fronts for target, _ in links(front)} | {fronts[0].resolve()}
    assert {page.resolve() for page in PAGES} <= reached


def test_the_code_that_the_architecture_names_exists():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = re.findall(r"`([\w/]+\.(?:py|js|toml))` `(\w+)`", page)
    assert len(named) > 30
    for file, name in named:
        source = (ROOT / file if file.endswith(".toml") else ROOT / "gateway" / file).read_text(
            encoding="utf-8"
        )
        assert re.search(rf"^(\s*(async def|def|class|export function) )?{name}\b", source, re.MULTILINE), (
            file,
            name,
        )


def test_each_command_in_the_manual_exists_with_its_options():
    root, checked = get_command(app.build()), 0
    for page in PAGES:
        for line in re.findall(r"(?:^|`|\$ )ecluse ([a-z][^`#\n]*)", page.read_text("utf-8"), re.MULTILINE):
            command = root
            for word in line.split():
                if hasattr(command, "commands"):
                    assert word in command.commands, (page.name, line)
                    command = command.commands[word]
            options = {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
            assert set(re.findall(r"--[a-z-]+", line)) <= options, (page.name, line)
            checked += 1
    assert checked > 100


def test_the_generated_tables_are_up_to_date():
    for path, text in references.pages().items():
        assert path.read_text("utf-8") == text, "run `python -m scripts.references`"


GUIDES = {
    "en": ["start/first-approval.md", "how-to/symptoms.md", "reference/console.md", "reference/projects.md"],
    "fr": ["fr/premiere-validation.md", "fr/symptomes.md", "fr/autorisations.md"],
}
NOT_LABELS = {"Écluse", "JSON"}


def plain(label):
    """Without a closing count or colon, and whatever its spaces."""
    return " ".join(re.sub(r" \(.*\{\w+\}.*\)$", "", label).split()).rstrip(" :…")


@pytest.mark.parametrize("language", GUIDES)
def test_the_guides_name_buttons_as_the_console_does(language):
    entries = (entry for topic in catalog.topics() for entry in catalog.entries(language, topic).values())
    labels = {plain(entry if isinstance(entry, str) else entry["other"]) for entry in entries} | NOT_LABELS
    for name in GUIDES[language]:
        bold = re.findall(r"\*\*(.+?)\*\*", (ROOT / "docs" / name).read_text("utf-8"), re.DOTALL)
        assert bold
        assert {plain(each) for each in bold} - labels == set(), name
