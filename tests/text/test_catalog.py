"""The catalog has what the source names and no more, in both languages. A message survives the journal."""

import ast
import errno
import re
from typing import get_args

import pytest
import typer

from ecluse.cli.app import build
from ecluse.cli.help import help_code
from ecluse.core.message import Message, sentences, verbatim
from ecluse.operators.shapes import CallState, Outcome
from ecluse.text import catalog
from ecluse.text.catalog import BLANK, FOLDER, entries, knows, render, topics
from support import source

BOTH = "gateway/text/en/TOPIC.toml and gateway/text/fr/TOPIC.toml"


def blanks(entry):
    forms = entry.values() if isinstance(entry, dict) else [entry]
    return {blank for form in forms for blank in BLANK.findall(form)}


def codes():
    return [f"{topic}.{name}" for topic in topics() for name in entries("en", topic)]


def messages_in_the_source():
    """Each code that `Message` is given as it is, or as one side of a choice, with the blanks filled."""
    for file, tree in source.python_files().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Message":
                first = node.args[0]
                for code in (first.body, first.orelse) if isinstance(first, ast.IfExp) else (first,):
                    if isinstance(code, ast.Constant):
                        yield f"{file}:{node.lineno}", code.value, {keyword.arg for keyword in node.keywords}


def help_codes(command, path=()):
    yield help_code(list(path))
    for name in ("help", *(param.name for param in command.params if not param.hidden)):
        yield help_code(list(path), name)
    for name, below in getattr(command, "commands", {}).items():
        yield from help_codes(below, (*path, name))


def test_both_languages_have_the_same_topics():
    assert sorted(path.stem for path in (FOLDER / "fr").glob("*.toml")) == topics(), f"Write both {BOTH}."


@pytest.mark.parametrize("topic", topics())
def test_both_languages_have_the_same_entries_and_blanks(topic):
    english, french = entries("en", topic), entries("fr", topic)
    assert english.keys() == french.keys(), f"Write each entry in both {BOTH}."
    for name in english:
        same = blanks(english[name]) - {"count"} == blanks(french[name]) - {"count"}
        assert same, f"Give {topic}.{name} the same {{blanks}} in both languages."
        for entry in (english[name], french[name]):
            is_sound = isinstance(entry, str) or entry.keys() == {"one", "other"}
            assert is_sound, (
                f"Make {topic}.{name} a text, or a table of `one` and `other`. Quote a dotted key."
            )


def test_each_message_of_the_source_has_its_entry_and_fills_its_blanks():
    found = list(messages_in_the_source())
    assert len(found) > 500
    for place, code, given in found:
        entry = catalog.entry(code, "en")
        assert entry is not None, f"{place} names {code}. Add it to {BOTH}."
        assert None in given or blanks(entry) <= given, f"{place} leaves a blank of {code} unfilled."


def test_each_code_that_is_kept_for_later_has_its_entry():
    """In these topics, a dotted name is never a method of the protocol or a file's name."""
    kept = re.compile(r"(terminal|demo|demo_check|listing|usage|setup|hook|log|restore|classify|schema)\.\w+")
    named = [each for each in source.literals() if each.file.endswith(".py") and kept.fullmatch(each.text)]
    missing = [each for each in named if not knows(each.text)]
    assert not missing, f"Add to {BOTH}:{source.listed(missing)}"


def test_each_command_and_option_has_its_help():
    missing = {code for code in help_codes(typer.main.get_command(build())) if not knows(code)}
    assert not missing, "Add COMMAND or COMMAND_PARAMETER to help.toml, in both languages."


def test_each_keyword_of_the_protocol_has_its_words():
    needed = [f"gate.state_{state}" for state in get_args(CallState)]
    needed += [f"terminal.state_{state}" for state in get_args(CallState) if state != "succeeded"]
    needed += [f"terminal.outcome_{outcome}" for outcome in get_args(Outcome)]
    assert [code for code in needed if not knows(code)] == []


# Journals hold these, though nothing writes them any more.
STORED_BY_RELEASES = {
    *("restore.no_room", "restore.file_not_kept", "restore.later_call", "restore.file_changed_since"),
    *("restore.file_back", "restore.file_removed", "blender.scene_back"),
}


def test_each_entry_is_used():
    """By its whole code, or by an f-string or a template literal and the keywords that fill it."""
    texts = {each.text for each in source.literals()}
    for rules in source.ROOT.glob("connectors/*/rules.toml"):
        texts |= set(re.findall(r'"([\w.]+)"', rules.read_text("utf-8")))
    texts |= STORED_BY_RELEASES | {"installer.damaged"}  # The installer's build reads that one.
    texts |= {*help_codes(typer.main.get_command(build())), *dir(errno)}
    script = "".join(path.read_text("utf-8") for path in source.ROOT.glob("gateway/operators/console/*.js"))
    texts |= {f"{group}.{source.BLANK}" for group in re.findall(r'\bnamed\("([\w.]+)"', script)}
    keywords = {word.lower() for text in texts for word in re.findall(r"\w+", text)}
    keywords |= {*re.findall(r"(\w+):", script), *"abcdefghijklmnopqrstuvwxyz"}
    patterns = [
        re.compile(re.escape(text).replace(re.escape(source.BLANK), r"(\w+)"))
        for text in texts
        if re.fullmatch(r"\w+\.[\w.]*\{\}[\w.{}]*", text) and not text.startswith("help.")
    ]

    def is_named(name):
        matches = filter(None, (pattern.fullmatch(name) for pattern in patterns))
        return name in texts or any(keywords.issuperset(map(str.lower, each.groups())) for each in matches)

    unused = [code for code in codes() if not is_named(code) and not is_named(code.removeprefix("page."))]
    assert not unused, (
        f"Nothing names {', '.join(unused)}. Take each out of {BOTH}. If it is in use, write its code whole, "
        'or as f"TOPIC.start_{keyword}".'
    )


@pytest.mark.parametrize(
    ("other_word", "ours"),
    [
        (r"verrou\b|verrouille le projet", "blocage"),
        ("dossier d’état", "dossier de données"),
        ("approbation", "validation"),
        ("abîmé", "endommagé"),
        (r"\w'\w", "l’apostrophe courbe"),
    ],
)
def test_the_french_has_one_word_for_one_thing(other_word, ours):
    found = [code for code in codes() if re.search(other_word, render(Message(code), "fr"))]
    assert not found, f"Write « {ours} » in these."


def test_a_parameter_stays_text():
    assert render(sentences(verbatim("{second}"), verbatim("b"))) == "{second} b"


def test_a_message_comes_back_from_the_journal_and_so_does_an_old_sentence():
    message = Message("later.topic", names=("Île", verbatim("x")), seconds=0.5)
    assert Message.from_stored(message.stored()) == message
    assert render(message, "fr") == "later.topic, Île, x, 0,5"
    for sentence in ("The server was silent for 2 s.", '{"code": 1} is outside.', "[]", "12"):
        assert render(Message.from_stored(sentence), "fr") == sentence
