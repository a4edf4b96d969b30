"""No sentence for a person is built outside the catalog."""

import ast
import re

import pytest

from support.source import BLANK, listed, literals, literals_of

# The files, or folders, whose sentences no person is meant to read, and who reads them.
NOT_FOR_PEOPLE = {
    "agents, who get English": """
        gateway/agents/ gateway/bridge/ gateway/files/ gateway/gate/intake.py
        gateway/gate/read.py gateway/gate/sending.py gateway/upstream/link.py
        gateway/upstream/subscriptions.py gateway/core/ruling.py gateway/protocol/wire.py
    """,
    "programs: HTTP errors and Prometheus's help": """
        gateway/protocol/web.py gateway/server/routes.py gateway/server/http.py gateway/operators/pages.py
        gateway/monitoring/metrics.py gateway/projects_page/server.py
    """,
    "nobody: they are a library's own words, to be recognised": """
        gateway/cli/usage.py gateway/config/syntax_hints.py
    """,
    "nobody: they are lists of names": "gateway/core/suggest.py",
}
# Single texts, by their beginning.
NOT_FOR_THE_CATALOG = {
    "Ecluse needs Python 3.11": "an old Python cannot read the catalog, so it is in both languages",
    "ecluse {}": "the version, which scripts read",
    "display notification (": "AppleScript",
    "a call that is {} cannot": "a fault in the code",
    "No string for {}": "a fault in the code",
}
# These mean a fault in the code. Their text goes with a traceback.
FAULTS = re.compile(r"(Value|Type|Runtime|Key|Lookup|Timeout|Assertion|Unicode\w*)Error|log\.exception")
SHOWS = re.compile(r"print|input|verbatim|EcluseError|ConfigError|BadValue|sys\.exit|log\.\w+")
SMALL_WORDS = (
    "a an the is are was has have not no of to it its and or with cannot le la les un une de est pas"
)
SENTENCE = re.compile(
    rf"""^[A-ZÀÉ][a-zà-ÿ]+[,:]?[ ](?:[a-zà-ÿ]|\{{\}}[ .])   # Ready in 2 s
       | (?:^[A-ZÀÉ]|[ ])[a-zà-ÿ]{{2,}}[.?!…]$             # Done.
       | (?:^|[ ])(?:{SMALL_WORDS.replace(" ", "|")})[ ](?:[a-zà-ÿ]|\{{\}})   # ... is closed""",
    re.VERBOSE,
)
HOW_TO_MEND = """
Move each into gateway/text/en/TOPIC.toml and gateway/text/fr/TOPIC.toml, and write
Message("TOPIC.name", blank=value) in its place: t("name") in the console, log_line(log.warning, Message(...))
for the log. If only agents or programs read a file's sentences, add the file to NOT_FOR_PEOPLE in this test.
"""


def is_for_developers(call):
    with_traceback = any(keyword.arg == "exc_info" for keyword in call.keywords)
    name = ast.unparse(call.func)
    return with_traceback or name.startswith("re.") or bool(FAULTS.fullmatch(name))


def is_sentence(literal):
    """By its look, or because it has a word in it and goes straight to something that shows it."""
    text = literal.text.replace("%s", BLANK)
    is_shown = any(SHOWS.fullmatch(ast.unparse(call.func)) for call in literal.calls[-1:])
    return SENTENCE.search(text) or (is_shown and re.search(r"\w\w \w|\w \{|\} \w\w", text))


def sentences(found):
    return [each for each in found if is_sentence(each) and not any(map(is_for_developers, each.calls))]


def excused():
    return tuple(" ".join(NOT_FOR_PEOPLE.values()).split())


def test_no_sentence_is_built_outside_the_catalog():
    found = [each for each in sentences(literals()) if not each.file.startswith(excused())]
    strays = [each for each in found if not each.text.startswith(tuple(NOT_FOR_THE_CATALOG))]
    if strays:
        pytest.fail(f"These sentences are outside the catalog:{listed(strays)}{HOW_TO_MEND}", pytrace=False)


def test_no_file_is_excused_for_nothing():
    files = {each.file for each in sentences(literals())}
    idle = [name for name in excused() if not any(file.startswith(name) for file in files)]
    assert not idle, "These hold no sentence any more: take them out of NOT_FOR_PEOPLE."


@pytest.mark.parametrize(
    ("code", "is_caught"),
    [
        ('print("Done.")', True),
        ('raise EcluseError(f"{name} is missing")', True),
        ('log.warning("Lost %s after all.", name)', True),
        ('log.info("%s is %s. %s", name, state, cause)', True),
        ('print(f"{count} calls")', True),
        ('Message("gate.fault", error="the disk is full")', True),
        ('say(verbatim(f"Connexion {name} coupée"))', True),
        ('screen.say(Message("terminal.locked"), "bold red")', False),
        ('log.error("A job failed", exc_info=error)', False),
        ('run("SELECT id FROM calls WHERE NOT cleared")', False),
    ],
)
def test_the_check_tells_a_sentence_from_code(code, is_caught):
    assert bool(sentences(literals_of(code))) == is_caught
