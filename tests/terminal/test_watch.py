"""`watch` on a real gateway. The test holds the keyboard and the clock: no race is left to luck."""

import pytest

from ecluse.operators.client import Operator, OperatorError
from ecluse.terminal.keys import Keyboard
from ecluse.terminal.news import SLOW_SECONDS
from ecluse.terminal.screen import Screen
from ecluse.terminal.watch import STILL_SECONDS, WARY_SECONDS, Watch
from support.harness import NOTE, tool, until
from support.quay import add_quay, set_by_hand


class User(Keyboard):
    present = True

    def __init__(self, project, capsys):
        self.now, self.typed, self.lines, self.unread, self.rings = 0.0, "", [], "", 0
        self._capsys = capsys
        screen = Screen("en")
        screen.bell = lambda: setattr(self, "rings", self.rings + 1)

        def dial(after=None):
            return Operator.local(project.path, project.home, after=after)

        self.watch = Watch(dial(), dial, screen, self, clock=lambda: self.now)

    def read(self, timeout):
        typed, self.typed = self.typed, ""
        return typed

    def line(self):
        return self.lines.pop(0)

    def step(self):
        self.watch.step()
        self.unread += self._capsys.readouterr().out
        return self.unread

    def sees(self, text):
        """No time passes meanwhile."""
        before, _, self.unread = until(lambda: text in self.step() and self.unread, text).partition(text)
        return before

    def waits(self, seconds=STILL_SECONDS + 0.01):
        self.now += seconds
        self.step()

    def waits_for(self, text):
        until(lambda: self.waits() or text in self.unread, text)
        return self.sees(text)

    def presses(self, keys):
        self.typed = keys
        self.step()


@pytest.fixture
def operator(project):
    project.stub("editor", confirm=True)
    return project.serve()


@pytest.fixture
def user(project, operator, capsys):
    user = User(project, capsys)
    yield user
    user.watch.operator.close()


@pytest.fixture
def hold(project, operator):
    def hold(what, agent="ada", **more):
        request = project.agent(agent).start("editor_build", what=what, **more)
        event = operator.event(lambda event: event.get("call", {}).get("arguments", {}).get("what") == what)
        request.call_id = event["call"]["id"]
        return request

    return hold


def built(project):
    return [entry["arguments"]["what"] for entry in project.ran("editor")]


def waiting(operator):
    return [call["arguments"]["what"] for call in operator("calls.list", state="awaiting_approval")["calls"]]


def test_keys_typed_ahead_held_down_or_pasted_answer_nothing(project, operator, user, hold):
    user.waits_for("[q] Quit")
    first, second = hold("pier"), hold("crane")
    user.typed = "a"
    user.sees('"pier"')
    user.presses("a")
    user.waits(STILL_SECONDS - 0.01)
    user.presses("a")
    assert waiting(operator) == ["crane", "pier"]

    # The key waits in the terminal for longer than the stillness asked for.
    user.now += 60
    user.presses("a")
    for keys in ("\x1b[A", "a\n", "aa", "x"):
        user.waits_for("[a] Allow once")
        user.presses(keys)
        user.presses("a")
    assert waiting(operator) == ["crane", "pier"]

    user.waits_for("[a] Allow once")
    user.presses("a")
    assert first.result().state == "succeeded"
    user.sees('"crane"')
    user.waits(1.0)  # the slowest first repeat
    for _ in range(100):
        user.presses("a")
        user.waits(0.05)
    assert waiting(operator) == ["crane"]

    user.waits_for("[a] Allow once")
    user.presses("A")
    assert second.result().state == "succeeded"
    assert built(project) == ["pier", "crane"]


def test_a_new_card_rings_but_never_takes_the_place_of_the_one_shown(project, operator, user, hold):
    first = hold("pier")
    user.waits_for("[a] Allow once")
    second = hold("crane")
    hold("dock")
    assert "crane" not in user.sees("More requests are waiting. [n] Next request")
    assert user.rings >= 2
    user.presses("c")
    assert first.result().state == "cancelled"
    assert operator.agent_state("ada") != "stopped"

    assert '"crane"' in user.waits_for("[n] Next request")
    user.presses("n")
    assert '"dock"' in user.waits_for("[n] Next request")
    user.presses("n")
    assert '"crane"' in user.waits_for("[n] Next request")
    user.presses("a")
    assert second.result().state == "succeeded"
    assert (built(project), waiting(operator)) == (["crane"], ["dock"])


def test_a_card_that_replaces_one_answered_elsewhere_needs_enter(project, operator, user, hold):
    first, second = hold("pier"), hold("crane")
    user.waits_for("[a] Allow once")
    project.operator(name="Noor")("calls.close", id=first.call_id)
    assert "Closed by Noor." in user.sees('"crane"')
    for _ in range(2):
        user.waits(WARY_SECONDS * 10)
        user.presses("a")
    assert waiting(operator) == ["crane"]

    user.waits()
    user.presses("\n")
    user.sees("[a] Allow once")
    user.presses("a")
    assert second.result().state == "succeeded"
    assert built(project) == ["crane"]


def test_a_close_on_a_stale_card_does_not_undo_another_operators_allow(
    project, operator, user, hold, monkeypatch
):
    script, release = project.latch()
    operator("calls.approve", id=hold("pier", do=script).call_id)
    project.arrived("editor")
    crane = hold("crane")
    user.sees('"crane"')
    user.waits_for("[c] Close the request")

    def beaten(timeout):
        monkeypatch.undo()
        project.operator(name="Noor")("calls.approve", id=crane.call_id)
        return "c"

    monkeypatch.setattr(user, "read", beaten)
    user.sees("Allowed once by Noor.")
    release()
    assert crane.result().state == "succeeded"
    assert built(project) == ["pier", "crane"]


def test_a_key_that_loses_the_race_answers_no_other_card(project, operator, user, hold, monkeypatch):
    first, _ = hold("pier"), hold("crane")
    user.waits_for("[a] Allow once")

    def beaten(timeout):
        monkeypatch.undo()
        project.operator(name="Noor")("calls.close", id=first.call_id)
        return "a"

    monkeypatch.setattr(user, "read", beaten)
    user.sees("Closed by Noor.")
    user.waits_for("Press Enter")
    assert (built(project), waiting(operator)) == ([], ["crane"])


def test_refusing_stops_the_agent_and_only_the_agent_named_is_resumed(project, operator, user, hold):
    request = hold("pier")
    user.waits_for("[r] Refuse")
    user.presses("r")
    assert request.result().verdict == ("refused", "denied")
    user.waits_for("[g] Resume")
    user.presses("s")
    user.sees("Agent bob is stopped.")
    user.waits_for("[g] Resume")
    user.lines = ["bob"]
    user.presses("g")
    assert [operator.agent_state(name) for name in ("ada", "bob")] == ["stopped", "idle"]
    user.sees("Agent bob may go on.")
    user.waits_for("[g] Resume")
    user.presses("g")
    assert operator.agent_state("ada") == "idle"
    assert built(project) == []


def test_an_unknown_result_shows_its_late_answer_and_takes_an_inspection(project, capsys):
    project.stub("editor", timeout_seconds=0.2)
    operator = project.serve()
    script, release = project.latch()
    lost = project.agent().call("editor_build", do=script | {"text": "built after all"})
    user = User(project, capsys)
    with user.watch.operator:
        assert "[a]" not in user.waits_for("[i] Record an inspection")
        release()
        user.sees("built after all")
        user.waits_for("[i] Record an inspection")
        user.lines = ["short", ""]
        user.presses("i")
        user.sees("Too short")
        assert operator.locked()
        user.waits_for("[i] Record an inspection")
        user.lines = [NOTE]
        user.presses("i")
        user.sees("The lock is lifted.")
    assert operator("calls.get", id=lost.id)["inspection"]["note"] == NOTE
    assert user.rings == 1


def test_it_outlives_a_restart_and_keys_are_off_meanwhile(project, user, hold):
    request = hold("pier")
    user.waits_for("[a] Allow once")
    project.kill()
    user.sees("The gateway is not answering")
    user.presses("a")
    operator = project.serve()
    project.agent("bob").call("editor_look")
    user.sees("The gateway is back")
    user.presses("a")
    assert waiting(operator) == ["pier"]
    assert '"pier"' in user.waits_for("[a] Allow once")
    user.presses("a")
    assert project.agent().call("gateway_wait", call_id=request.call_id).state == "succeeded"
    user.sees("bob  editor_look")


def test_a_card_that_cannot_be_read_is_said_so_once_and_comes_later(user, hold, monkeypatch):
    def unreadable(call_id):
        raise OperatorError(-32004, "The journal is away.", {"reason": "journal_unavailable"})

    monkeypatch.setattr(user.watch.operator, "call", unreadable)
    hold("pier")
    user.sees("The journal is away.")
    user.waits()
    monkeypatch.undo()
    assert "journal" not in user.waits_for("[a] Allow once")


def test_a_note_goes_with_the_card_that_it_was_written_for_and_no_other(user, hold):
    first, second = hold("pier"), hold("crane")
    user.waits_for("[m] Write a note")
    user.lines = ["Only the small one."]
    user.presses("m")
    user.waits_for("[c] Close")
    user.presses("c")
    assert "Only the small one." in first.result().text
    user.sees('"crane"')
    user.waits_for("[r] Refuse")
    user.presses("r")
    assert "small one" not in second.result().text


def test_a_change_gets_one_line_that_says_what_it_did_and_a_slow_one_is_seen_running(project, capsys):
    add_quay(project)
    project.stub("editor")
    operator = project.serve()
    user, agent = User(project, capsys), project.agent()
    with user.watch.operator:
        done = agent.call("quay_edit", remove=["Pier", "Crate"])
        shown = user.sees("quay_edit  !! 2 objects removed")
        script, release = project.latch()
        agent.start("editor_build", do=script)
        operator.calls("running")
        until(lambda: user.waits(SLOW_SECONDS) or "Running" in user.unread, "the slow call")
        release()
        shown += user.sees("Executed")
    assert shown.count(f"  {done.id}  ") == 1 and "nobody was asked" in shown
    assert shown.count("editor_build") == 1


def test_an_inspection_has_the_evidence_a_second_look_and_the_agents_reads(project, capsys):
    add_quay(project, tools={"edit": {"timeout_seconds": 0.3}})
    project.serve()
    agent = project.agent()
    agent.call("quay_edit", silent=True)
    user = User(project, capsys)
    with user.watch.operator:
        user.sees("No change seen")
        assert "ada has read nothing" in user.waits_for("[l] Look again")
        set_by_hand(project, ["Pier", "Crate", "Tower"])
        user.presses("l")
        user.sees("Added: Tower")
        read = agent.call("quay_scene")
        user.waits_for("[i] Record")
        user.lines = [NOTE]
        user.presses("i")
        assert read.id in user.sees("Result of your inspection")


def test_a_late_success_after_not_applied_rings_once_even_under_another_card(project, capsys):
    project.stub("editor", timeout_seconds=0.2)
    project.stub("shop", confirm=True)
    operator = project.serve()
    script, release = project.latch()
    lost = project.agent().call("editor_build", do=script)
    operator("calls.inspect", id=lost.id, note=NOTE, outcome="not_applied")
    project.agent("bob").start("shop_build")
    user = User(project, capsys)
    with user.watch.operator:
        user.waits_for("[a] Allow once")
        release()
        user.sees(f"editor_build ({lost.id}) succeeded after all")
        user.waits_for("[a] Allow once")
    assert user.rings == 2


def test_an_alert_from_before_the_watch_is_told_until_it_is_dismissed(project, capsys):
    project.stub("editor", timeout_seconds=0.2)
    operator = project.serve()
    script, release = project.latch()
    lost = project.agent().call("editor_build", do=script)
    operator("calls.inspect", id=lost.id, note=NOTE, outcome="not_applied")
    release()
    until(lambda: operator("status")["alerts"], "the alert")
    user = User(project, capsys)
    with user.watch.operator:
        user.sees(f"editor_build ({lost.id}) succeeded after all")
        user.waits_for("[d] Dismiss the alerts")
        user.presses("d")
    assert operator("status")["alerts"] == []


def test_a_closed_editor_and_an_agent_that_has_left_are_told(project, capsys):
    (scene := project.folder / "scene.txt").write_text("Error: Could not connect to Blender.")
    tools = [tool("get_scene_info"), tool("build")]
    project.stub("blender", tools, {"default": {"text_of": str(scene)}}, kind="blender", confirm=True)
    project.config["agents"]["ada"]["wait_seconds"] = 0.2
    operator = project.serve()
    agent = project.agent()
    user = User(project, capsys)
    with user.watch.operator:
        user.sees("Open Blender")
        scene.write_text("1 object")
        user.waits_for("blender is ready")
        operator("calls.approve", id=agent.call("blender_build").id)
        user.sees("Agent has left")
        user.sees("continue")
