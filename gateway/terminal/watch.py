"""`ecluse watch`: calls as they come, and one card at a time to answer from the keyboard.

A key must only ever answer the card that its user was reading:

- Keys are off from the moment a card is drawn until the keyboard has been still for a while, and only then
  are the choices printed. That disposes of type-ahead and of a key held down.
- Several keys at once (a paste, an arrow key) or a key that is not offered switch them off again.
- When the card on show is settled by someone else, its reader may not notice. The next card then needs Enter
  before any other key counts.
- An answer names the version of the card on show, and the gateway takes it for no other.
"""

import time
from collections.abc import Callable
from functools import partial

from ..config.errors import ConfigError
from ..core.message import Message
from ..operators.client import DisconnectedError, Operator, OperatorError
from ..operators.shapes import Call, Event, Status, has_job_at_risk, is_done_after_all
from ..text.words import message_in, operator_name
from . import prompts
from .browser import console_address, open_console
from .cards import card, decision_of
from .evidence import findings
from .health import trouble
from .keys import Keyboard
from .lines import Line
from .news import News
from .rows import action_name, row
from .screen import Screen

STILL_SECONDS = 1.1  # above the longest wait before a held key repeats on Windows, 1 s
WARY_SECONDS = 15.0  # how long a reader may go on believing that a settled card is still there
TICK_SECONDS = 0.05
RETRY_SECONDS = 0.5
CHECK_SECONDS = 5.0
EVENTS_A_TICK = 500  # a flood of calls must not starve the keyboard
ENTER = ("\r", "\n")


def _needs_answer(call: Call) -> bool:
    return call["open"] and call["state"] in ("awaiting_approval", "unknown")


def _answers(call: Call) -> str:
    if call["state"] != "unknown":
        return "arcm"
    return "il" if call.get("evidence") else "i"


class Watch:
    def __init__(
        self,
        operator: Operator,
        dial: Callable[[int], Operator],
        screen: Screen,
        keyboard: Keyboard,
        *,
        cards_only: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.operator = operator
        self._dial, self._screen, self._keyboard, self._clock = dial, screen, keyboard, clock
        self._words = screen.words
        self._cards_only = cards_only
        self._online = True
        self._troubled = False  # by a journal that cannot be read
        self._quit = False
        self._waiting: dict[str, Call] = {}  # in the order in which they will be shown
        self._shown: Call | None = None
        self._drawn: list[Line] = []
        self._printed: set[str] = set()
        self._news = News(self._words, clock)
        self._note: str | None = None  # goes with Refuse or Close, for the card on show
        self._ring = False
        self._stopped: list[str] = []
        self._alerts: set[str] = set()  # announced, and not yet dismissed
        self._faults: dict[str, str | None] = {}
        self._checked_at = float("-inf")
        self._journal_error: str | None = None
        self._locked = False
        self._offered: str | None = None  # the keys that count; None while they are off
        self._still_since = clock()
        self._scolded = False
        self._wary_until = float("-inf")
        self._needs_enter = False
        self._load(operator.welcome)

    def run(self, until: Callable[[], bool] = lambda: False) -> bool:
        """Go on until the user quits (False) or `until` holds (True)."""
        self._keys_off()
        while not self._quit:
            if until():
                return True
            self.step()
        return False

    def step(self) -> None:
        try:
            if not self._online:
                self._redial()
                return
            self._follow()
            self._draw()
            self._listen()
            self._troubled = False
        except OperatorError as error:
            if not self._online:
                raise  # it no longer lets us in
            if not self._troubled:
                self._troubled = True
                self._screen.say(Message("terminal.cannot_show", message=error.message), "bold red")
            self._idle()
        except DisconnectedError:
            self.operator.close()
            if self._online:
                self._online = False
                self._screen.say(Message("terminal.gateway_lost"), "bold red")

    def _idle(self) -> None:
        self._quit = self._keyboard.read(RETRY_SECONDS).lower() == "q"
        self._keys_off()

    # What the gateway says

    def _redial(self) -> None:
        self._idle()
        try:
            self.operator = self._dial(self.operator.seq)
        except ConfigError:
            return  # someone is editing the file while the gateway is down
        self._online = True
        self._screen.say(Message("terminal.gateway_back"), "green")
        self._drawn = []
        self._load(self.operator.welcome)
        self._refresh()

    def _load(self, status: Status) -> None:
        self._loaded_seq = status["seq"]
        waiting = {call["id"]: call for call in reversed(status["open_calls"]) if _needs_answer(call)}
        self._ring |= bool(waiting.keys() - self._waiting.keys())
        self._waiting = waiting
        alerts = status.get("alerts", [])
        self._alerts &= {call["id"] for call in alerts}
        for call in alerts:
            self._alert(call)
        self._compare(status)

    def _compare(self, status: Status) -> None:
        stopped = [agent["name"] for agent in status["agents"] if agent["state"] == "stopped"]
        if stopped != self._stopped:
            for name in sorted({*stopped} ^ {*self._stopped}):
                code = "terminal.agent_stopped" if name in stopped else "terminal.agent_resumed"
                self._screen.say(Message(code, agent=name), "bold")
            self._stopped = stopped
            self._keys_off()
        for connection in status["connections"]:
            name, fault = connection["name"], connection["fault"]
            if connection["state"] != "starting" and fault != self._faults.get(name):
                self._faults[name] = fault
                said = Message(
                    f"terminal.connection_{connection['health']}",
                    connection=name,
                    error=trouble(connection),
                )
                self._news.add(Line(self._words(said).rstrip(), "bold"))
        journal_error = status["project"]["journal_error"]
        if journal_error and journal_error != self._journal_error:
            error = message_in(status["project"], "journal_error")
            self._screen.say(Message("terminal.journal_error", error=error), "bold red")
        self._journal_error = journal_error

    def _follow(self) -> None:
        if self._clock() - self._checked_at > CHECK_SECONDS:
            self._checked_at = self._clock()
            self.operator.check_connections()
        status_changed = card_changed = False
        for _ in range(EVENTS_A_TICK):
            if (event := self.operator.next_event(0)) is None:
                break
            if call := event.get("call"):
                self._on_call(event, call)
                card_changed |= self._shown is not None and call["id"] == self._shown["id"]
            else:
                status_changed = True
        if card_changed:
            self._refresh()
        if status_changed:
            self._compare(self.operator.status())

    def _on_call(self, event: Event, call: Call) -> None:
        if event["seq"] > self._loaded_seq:  # an older one is a replay, which the status already holds
            before = self._waiting.get(call["id"])
            if _needs_answer(call):
                self._ring |= before is None or before["state"] != call["state"]
                self._waiting[call["id"]] = call
            else:
                self._waiting.pop(call["id"], None)
                self._printed.discard(call["id"])
        self._alert(call)
        self._ring |= self._news.is_newly_lost(call)
        self._news.follow(call, has_card=_needs_answer(call))

    def _alert(self, call: Call) -> None:
        if not call.get("alert"):
            self._alerts.discard(call["id"])
        elif call["id"] not in self._alerts:
            self._alerts.add(call["id"])
            # At once, even under a card: its reader may be about to allow the same change again.
            code = "terminal.notify_done_after_all" if is_done_after_all(call) else "terminal.alert_harm"
            code = "jobs.notify" if has_job_at_risk(call) else code
            names = {"tool": f"{action_name(call)} ({call['id']})", "agent": call["agent"]}
            self._screen.say(Message(code, **names, checkpoint=call.get("checkpoint") or ""), "bold red")
            self._ring = True
            self._keys_off()

    def _refresh(self) -> None:
        """Look again at the card on show."""
        if (shown := self._shown) is None:
            return
        call = self._fetch(shown["id"])
        if call is None or not _needs_answer(call) or call["state"] != shown["state"]:
            self._taken_away(shown, call)
        elif call.get("version") != shown.get("version") or card(call, self._words) != self._drawn:
            self._present(call)

    def _fetch(self, call_id: str) -> Call | None:
        try:
            return self.operator.call(call_id)
        except OperatorError as error:
            if error.reason != "not_found":
                raise
            return None

    def _taken_away(self, shown: Call, now: Call | None) -> None:
        settled = Message("terminal.settled_elsewhere", tool=action_name(shown), id=shown["id"])
        self._screen.say(settled, "bold")
        if now and (inspection := now["inspection"]):
            self._screen.say(Message("terminal.inspection_by", by=operator_name(inspection["by"])))
        elif now and now["decision"] and shown["state"] == "awaiting_approval":
            self._screen.say(decision_of(now))
        self._wary_until = self._clock() + WARY_SECONDS
        self._put_down()

    # What the user sees

    def _put_down(self) -> None:
        self._shown, self._note, self._needs_enter = None, None, False
        self._keys_off()

    def _present(self, call: Call) -> None:
        self._drawn = card(call, self._words)
        self._screen.gap()
        rows = self._screen.show(self._drawn)
        if rows > self._screen.height - 4:
            reminder = Message("terminal.long_card", tool=action_name(call), agent=call["agent"], count=rows)
            self._screen.say(reminder, "bold")
        if self._keyboard.present:
            self._shown = call
            self._needs_enter |= self._clock() < self._wary_until
            self._keys_off()
        else:
            self._printed.add(call["id"])

    def _draw(self) -> None:
        if self._ring:
            self._ring = False
            self._screen.bell()
        if self._shown is not None:
            return  # news would push the card off the screen
        news = self._news.take()
        if not self._cards_only:
            self._screen.show(news)
        locked = any(call["state"] == "unknown" for call in self._waiting.values())
        if locked != self._locked and not self._cards_only:
            self._locked = locked
            if locked:
                self._screen.say(Message("terminal.locked"), "bold red")
            else:
                self._screen.say(Message("terminal.unlocked"), "green")
        for call_id in self._waiting:
            if call_id not in self._printed:
                if (call := self._fetch(call_id)) and _needs_answer(call):
                    self._present(call)
                else:
                    del self._waiting[call_id]
                break

    def _choices(self) -> str:
        if self._needs_enter:
            return ""
        keys = _answers(self._shown) if self._shown else ""
        more = self._shown is not None and any(other != self._shown["id"] for other in self._waiting)
        return keys + "n" * more + "g" * bool(self._stopped) + "d" * bool(self._alerts) + "soq"

    def _offer(self, keys: str) -> None:
        self._offered, self._scolded = keys, False
        if self._needs_enter:
            self._screen.say(Message("terminal.another_card"), "bold cyan")
            return
        for group, style in (("arcmiln", "bold cyan"), ("gdsoq", "cyan")):
            rows = [""]
            for key in (key for key in keys if key in group):
                label = f"[{key}] " + self._words(Message(f"terminal.key_{key}"))
                if len(rows[-1]) + len(label) + 3 > self._screen.width:
                    rows.append("")
                rows[-1] = f"{rows[-1]}   {label}".strip()
            self._screen.show(Line(text, style) for text in rows if text)

    # What the user types

    def _keys_off(self) -> None:
        self._offered, self._still_since = None, self._clock()

    def _listen(self) -> None:
        typed = self._keyboard.read(TICK_SECONDS).lower()
        if not self._keyboard.present:
            return
        if not typed:
            if self._offered is None:
                if self._clock() - self._still_since >= STILL_SECONDS:
                    self._offer(self._choices())
            elif "n" in self._choices() and "n" not in self._offered:
                self._offered += "n"
                self._screen.say(Message("terminal.more_waiting", key=Message("terminal.key_n")), "cyan")
        elif typed == "q" and (self._offered is not None or not self._scolded):
            self._quit = True
        elif self._offered is not None and self._needs_enter and typed in ENTER:
            self._needs_enter, self._wary_until = False, float("-inf")
            self._offer(self._choices())
        elif self._offered is not None and len(typed) == 1 and typed in self._offered:
            self._act(typed)
            self._keys_off()
        else:
            self._keys_off()
            if not self._scolded:
                self._scolded = True
                self._screen.say(Message("terminal.key_ignored"))

    def _act(self, key: str) -> None:
        shown = self._shown
        try:
            if key == "o":
                open_console(console_address(self.operator), self._words)
            elif key == "s":
                self.operator.stop()
            elif key == "g":
                prompts.resume(self.operator, self._screen, self._keyboard, self._stopped)
            elif key == "d":
                while self._alerts:
                    self.operator.request("calls.dismiss", id=self._alerts.pop())
            elif key == "m":
                self._note = prompts.note_for_agent(self._screen, self._keyboard)
            elif key == "l" and shown is not None:
                self._look_again(shown)
            elif shown is not None:
                self._answer(key, shown)
        except OperatorError as error:
            if error.reason == "conflict" and shown is not None and key != "l":
                self._too_late(shown, error.data.get("call"))
            else:
                self._screen.say(Message("terminal.not_done", message=error.message), "bold red")

    def _too_late(self, shown: Call, now: Call | None) -> None:
        if now and now["state"] == shown["state"] == "awaiting_approval":
            self._screen.say(Message("terminal.card_changed"), "bold")
            self._refresh()
        else:
            self._taken_away(shown, now)

    def _answer(self, key: str, call: Call) -> None:
        call_id = call["id"]
        if key == "n":
            self._waiting[call_id] = self._waiting.pop(call_id, call)
        elif key == "i":
            if not self._inspect(call):
                return
        else:
            decisions: dict[str, tuple[Callable[..., Call], str]] = {
                "a": (self.operator.approve, "terminal.approved"),
                "r": (partial(self.operator.refuse, note=self._note), "terminal.refused"),
                "c": (partial(self.operator.close_call, note=self._note), "terminal.closed"),
            }
            send, done = decisions[key]
            answered = send(call_id, version=call.get("version"))
            if answered["state"] == "refused" and key == "a":
                self._screen.show([row(answered, self._words)])  # an approval overrides no other rule
            else:
                self._screen.say(Message(done, tool=action_name(call), id=call_id), "bold")
        self._put_down()

    def _look_again(self, shown: Call) -> None:
        self._screen.say(Message("terminal.looking"))
        self._show_findings(self.operator.survey(shown["id"]))

    def _show_findings(self, call: Call) -> None:
        """Only this part of the card on show has changed, so the rest is not drawn again."""
        self._screen.show(findings(call, self._words))
        self._shown, self._drawn = call, card(call, self._words)

    def _inspect(self, shown: Call) -> bool:
        # The agent may have read something since the card was drawn.
        call = self.operator.call(shown["id"])
        if _needs_answer(call) and findings(call, self._words) != findings(shown, self._words):
            self._show_findings(call)
        return prompts.inspect(self.operator, self._screen, self._keyboard, call)
