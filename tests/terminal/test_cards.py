import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from ecluse.terminal.cards import card
from ecluse.terminal.rows import row, state_name
from ecluse.terminal.screen import Screen
from ecluse.text.words import Words

HELD = {
    "id": "k3v9x2m7q4",
    "agent": "ada",
    "connection": "editor",
    "tool": "editor_build",
    "arguments": {},
    "effect": "mutating",
    "state": "awaiting_approval",
    "hold": "confirm",
    "open": True,
    "created_at": 0.0,
}


def texts(language="en", **fields):
    return [line.text for line in card(HELD | fields, Words(language))]


@pytest.mark.parametrize(
    ("fields", "french", "english"),
    [
        ({}, "À valider", "Needs approval"),
        ({"state": "queued"}, "En cours", "Running"),
        ({"state": "running"}, "En cours", "Running"),
        ({"state": "succeeded", "verified": True}, "Vérifiée", "Verified"),
        ({"state": "succeeded"}, "Exécutée", "Executed"),
        ({"state": "succeeded", "effect": "read"}, "Terminée", "Completed"),
        ({"state": "refused"}, "Refusée", "Refused"),
        ({"state": "cancelled"}, "Annulée", "Cancelled"),
        ({"state": "failed"}, "Échec", "Failed"),
        ({"state": "unknown"}, "Résultat inconnu", "Unknown result"),
    ],
)
def test_states_have_their_names(fields, french, english):
    assert [state_name(HELD | fields, Words(language)) for language in ("fr", "en")] == [french, english]


def test_arguments_are_laid_out_with_scripts_as_lines():
    arguments = {"n": 1, "s": "1", "at": [1.5, None], "a: b": {}, "inner": [{"code": "if x:\n\tgo()"}, "z"]}
    assert texts(arguments=arguments)[3:] == [
        "n: 1",
        's: "1"',
        "at: [1.5, null]",
        '"a: b": {}',
        "inner:",
        "  -",
        "    code:",
        "      | if x:",
        "      |     go()",
        '  - "z"',
    ]


@pytest.mark.parametrize(
    ("fields", "mark"),
    [
        ({"paid": True}, "PAID"),
        ({"twin": "other"}, "TWIN: an identical change (other)"),
        ({"hold": "budget"}, "OVER BUDGET"),
        ({"hold": "tool_changed"}, "CHANGED TOOL"),
        ({"hold": "agent_away"}, "ASKED AGAIN"),
        ({"payload_missing": True}, "INCOMPLETE"),
    ],
)
def test_a_mark_comes_after_the_arguments_and_the_change(fields, mark):
    lines = texts(preview="-old\n+new\n", **fields)
    unmarked = texts(preview="-old\n+new\n")
    assert unmarked[-3:] == ["Proposed change", "-old", "+new"]
    price = ["Price not known"] if "paid" in fields else []
    assert lines[:-1] == unmarked + price
    assert lines[-1].startswith(mark)


def test_a_late_error_is_said_to_be_one():
    late = {"at": 1.0, "result": {"content": [], "isError": True}}
    assert "Late answer, with an error" in texts(state="unknown", late_answer=late, late_error=True)


def test_a_late_answer_is_shown_without_its_image_data():
    content = [{"type": "text", "text": "done"}, {"type": "image", "mimeType": "image/png", "data": "AAAA"}]
    lines = texts(state="unknown", late_answer={"at": 1.0, "result": {"content": content}})
    assert lines[lines.index("Late answer") :][:3] == ["Late answer", "done", "[image/png]"]


ANY_TEXT = st.text(st.characters() | st.sampled_from("\x1b\r\n\u202e"), max_size=12)
ANY_JSON = st.recursive(
    st.none() | st.integers() | ANY_TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(ANY_TEXT, inner),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(ANY_TEXT, ANY_JSON)
def test_nothing_that_an_agent_or_server_writes_is_a_control_character(text, value):
    call = HELD | dict.fromkeys(("tool", "operation", "preview", "twin", "reason"), text)
    call |= {"arguments": {text: value}, "result": {"content": [value]}, "error": {"message": value}}
    call |= {"inspection": {"by": text, "note": text, "outcome": None}}
    assert all(
        (line.text + line.aside).isprintable() for line in [*card(call, Words("en")), row(call, Words("en"))]
    )


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


def drawn(monkeypatch, encoding, value):
    terminal = Terminal(io.BytesIO(), encoding, newline="\n")
    monkeypatch.setattr("sys.stdout", terminal)
    for name, setting in {"COLUMNS": "40", "LINES": "24", "TERM": "xterm", "NO_COLOR": "1"}.items():
        monkeypatch.setenv(name, setting)
    screen = Screen("fr")
    screen.show(line for line in card(HELD | {"arguments": {"v": value}}, screen.words) if line.quoted)
    return terminal.buffer.getvalue().decode(encoding).splitlines()


def test_a_long_line_is_whole_and_every_row_of_it_has_the_margin(monkeypatch):
    value = "港" * 50 + " " * 70 + "[a] Allow once" + "x" * 5000
    rows = drawn(monkeypatch, "utf-8", value)
    assert [row[:2] for row in rows] == ["│ "] + ["┆ "] * (len(rows) - 1)
    assert "".join(row[2:] for row in rows) == f'v: "{value}"'
    assert max(map(cell_len, rows)) < 40


def test_a_legacy_code_page_gets_escapes_for_what_it_lacks(monkeypatch):
    rows = drawn(monkeypatch, "cp1252", "é" + "港" * 20)
    assert "".join(row[2:] for row in rows) == 'v: "é' + "\\u6e2f" * 20 + '"'
    assert max(map(len, rows)) < 40


@pytest.mark.parametrize(("name", "said"), [("operator", "l’opérateur"), ("Zoé", "Zoé")])
def test_an_operator_without_a_name_is_spoken_of_in_french(name, said):
    inspection = {"by": name, "role": "operator", "note": "Le pont est là."}
    lines = texts(
        "fr", state="unknown", open=False, decision="approved", decided_by=name, inspection=inspection
    )
    assert {f"Inspection par {said}", f"Autorisée une fois par {said}."} <= set(lines)


def test_a_card_leads_with_its_marks_their_lines_and_the_claim_and_a_long_one_repeats_them():
    script = {
        "arguments": {"inner": {"code": "# Tidy up\r\nif x:\r\n    wipe(\x1b)" + "\r\npass" * 30}},
        "script_argument": "inner.code",
        "marks": ["deletes", "unclear"],
        "marked_lines": {"deletes": [3]},
        "deletes": ["objects"],
        "claim": "Tidy up",
        "restorable": False,
    }
    lines = card(HELD | script, Words("en"))
    assert [(line.text, line.quoted) for line in lines[2:8]] == [
        ("!! Deletes objects (line 3)", False),
        ("  3  wipe([U+001B])", True),
        ("!! Does something that Écluse cannot make out", False),
        ("!! Cannot be undone.", False),
        ("What the agent says it does (not checked)", False),
        ("Tidy up", True),
    ]
    assert "Deletes objects" in lines[-1].text and "Cannot be undone" in lines[-1].text


@pytest.mark.parametrize("fields", [{"effect": "read"}, {"state": "refused"}, {"restorable": True}])
def test_only_a_change_that_may_be_sent_is_said_to_have_no_way_back(fields):
    assert not any("undone" in text for text in texts(**{"restorable": False} | fields))
