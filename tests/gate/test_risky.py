"""`confirm_risky` on a connection that keeps restore points, at the step that starts a call."""

import pytest

from ecluse.core.calls import Call
from ecluse.core.message import Message
from ecluse.core.rules import AgentState, Grant, Rules
from ecluse.gate import transitions
from ecluse.gate.transitions import Decision, Prepared

RULES = Rules("here", {"ada": Grant(frozenset({"scene"}), ("*",), False, "agent")}, {}, frozenset())
NOT_MADE = Message("restore.disk", cause="No space left on device")


class OneCall:
    """A store that holds one queued call, whose card promises a point."""

    now = seq = 0

    def __init__(self, **facts):
        call = Call("1", "ada", "scene", "scene_run", "run", "here", "here", "1", "agent", 0)
        self.saved = call._replace(state="queued", restorable=True, **{"confirm_risky": True} | facts)

    def load(self, call_id):
        return self.saved

    def save(self, call):
        self.saved = call
        return call

    def agent_state(self, agent):
        return AgentState()

    def in_doubt(self, call):
        return None

    def locked(self):
        return False

    def renew_lease(self, machine_id):
        pass

    def start(self, has_point):
        prepared = Prepared(
            RULES, "", {"restorable": has_point, "no_way_back": None if has_point else NOT_MADE}
        )
        transitions.start(self, RULES, self.saved, prepared)
        return self.saved.state

    def approve(self):
        transitions.answer(self, "1", Decision("approved", "operator"))


def test_a_plain_call_with_a_way_back_is_not_held():
    assert OneCall().start(has_point=True) == "running"


@pytest.mark.parametrize("risk", [{"paid": True}, {"marks": ("deletes",)}])
def test_a_paid_or_marked_call_is_held_though_it_has_a_way_back(risk):
    store = OneCall(**risk)
    assert (store.start(has_point=True), store.saved.hold) == ("awaiting_approval", "risky")
    assert OneCall(confirm_risky=False, **risk).start(has_point=True) == "running"


def test_confirm_still_holds_all():
    store = OneCall(confirm=True)
    assert (store.start(has_point=True), store.saved.hold) == ("awaiting_approval", "confirm")


def test_a_call_whose_point_cannot_be_made_is_asked_about_once():
    store = OneCall()
    assert store.start(has_point=False) == "awaiting_approval"
    assert (store.saved.restorable, store.saved.no_way_back) == (False, NOT_MADE)
    store.approve()
    assert store.start(has_point=False) == "running"
