"""The seven rules and the state table, with no process."""

import ast
import itertools
import re
from pathlib import Path
from typing import get_args

import pytest

from ecluse.core import calls
from ecluse.core.calls import TABLE, UNFINISHED, Call, IllegalMove, move
from ecluse.core.rules import AgentState, Facts, Grant, decide

EVERYTHING = {"stopped": True, "access": False, "read_only": True, "mode": "ask"}
EVERYTHING |= {"repeats": True, "locked": True, "confirm": True}
CALL = Call("id", "ada", "editor", "editor_build", "build", "pc", "m", "f", "agent", 0)


@pytest.mark.parametrize(
    ("rule", "read", "mutation"),
    [
        (1, ("refuse", "agent_stopped"), ("refuse", "agent_stopped")),
        (2, ("refuse", "no_access"), ("refuse", "no_access")),
        (3, ("join", None), ("refuse", "read_only")),
        (4, ("join", None), ("refuse", "mode")),
        (5, ("join", None), ("join", None)),
        (6, ("pass", None), ("refuse", "inspection_required")),
        (7, ("pass", None), ("hold", "confirm")),
        (8, ("pass", None), ("pass", None)),
    ],
)
def test_a_rule_speaks_before_all_later_ones(rule, read, mutation):
    facts = dict(list(EVERYTHING.items())[rule - 1 :])
    assert decide(Facts(mutating=False, **facts)) == read
    assert decide(Facts(mutating=True, **facts)) == mutation


@pytest.mark.parametrize(
    ("configured", "chosen", "chosen_under", "expected"),
    [
        ("ask", None, None, "ask"),
        ("ask", "agent", "ask", "agent"),
        ("plan", "agent", "agent", "plan"),
        ("agent", "ask", "plan", "ask"),
    ],
)
def test_an_operators_mode_yields_only_to_a_stricter_config(configured, chosen, chosen_under, expected):
    assert Grant(mode=configured).mode_under(AgentState(mode=chosen, mode_base=chosen_under)) == expected


def test_an_agent_that_the_config_lacks_has_no_access():
    assert not Grant().allows("editor", "editor_look")


def test_a_move_outside_the_table_names_state_and_event():
    for state, event in itertools.product(get_args(calls.CallState), get_args(calls.Move)):
        if (state, event) in TABLE:
            assert move(CALL._replace(state=state), event, 1).state == TABLE[state, event]
        else:
            with pytest.raises(IllegalMove, match=f"{state} cannot {event}"):
                move(CALL._replace(state=state), event, 1)


def test_no_outcome_is_left_and_no_call_starts_twice():
    assert {state for state, _ in TABLE} == set(UNFINISHED)
    assert not {"queued", "awaiting_approval", "cancelled"} & {
        end for (state, _), end in TABLE.items() if state == "running"
    }


def test_the_diagram_in_the_docs_is_the_table():
    page = (Path(__file__).parents[2] / "docs/topics/calls.md").read_text(encoding="utf-8")
    drawn = {
        (state, event): end
        for state, end, events in re.findall(r"(\w+) --> (\w+): (.+)", page)
        for event in events.split(", ")
    }
    assert drawn == TABLE


def test_the_core_has_no_io_and_no_clock():
    pure = {
        "ast",
        "builtins",
        "warnings",
        "collections",
        "collections.abc",
        "dataclasses",
        "difflib",
        "fnmatch",
        "contextlib",
        "functools",
        "hashlib",
        "math",
        "itertools",
        "json",
        "pydantic",
        "pydantic_core",
        "re",
        "typing",
    }
    for path in Path(calls.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                assert {name.name for name in node.names} <= pure, path
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 1 or node.module in pure, path
