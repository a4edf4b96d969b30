"""Judges a storm from what it left on disk: `python -m proof.checker FOLDER`.

It imports nothing of the gateway's or the storm's, and compares their accounts with the servers' own.
"""

import json
import math
import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from .accounts import (
    RESTORE,
    UNFINISHED,
    WRITE,
    Accounts,
    Json,
    between,
    grouped,
    has_notice,
    may_have_arrived,
    never_sent,
    seen_of,
    was_answered,
)

Breach = tuple[str, str]
WENT_BACK = ("The user took ", "The user tried to take ", "The user went back", "Read the real state again")
# What the storm's config says, known apart from what the journal claims.
NEEDS_APPROVAL, NEVER_LOCKS, SURVEYED = "shop_build", "editor_sketch", "scene_build"
SHOWN = 20


def _place(call: Json) -> tuple[str, str]:
    return call["machine"], call["connection"]


def _after(call: Json, possible: set[str], text: str) -> set[str]:
    """What a file may say after a call that was to write `text` in it."""
    if call["state"] == "unknown":
        return possible | {text}
    return {text} if call["state"] == "succeeded" else possible


def _point(write: Json, machine: Path) -> Iterator[Breach]:
    """A write that left has its point on disk, unless it is known to have changed nothing."""
    if write["restorable"] and _kept(write, machine) != b"before":
        yield "unrestorable", f"{write['id']} is offered for a restore, and its point is not whole"
    if not write["restorable"] and "history.changed_nothing" not in (write["no_way_back"] or ""):
        yield "unrestorable", f"{write['id']} left without a point: {write['no_way_back']}"


def _kept(write: Json, machine: Path) -> bytes | None:
    """So short a file is a row of the store's, as it came."""
    sql = (
        "SELECT data FROM points, versions JOIN small ON digest = content WHERE id = ? AND NOT is_dropped "
        "AND path = ? AND born <= tick AND (died IS NULL OR died > tick)"
    )
    with closing(sqlite3.connect(machine / "home" / "storm" / "history" / "index.sqlite3")) as db:
        return next((bytes(data) for (data,) in db.execute(sql, (write["id"], write["job"]))), None)


class Checker(Accounts):
    def breaches(self) -> list[Breach]:
        checks = (
            self._deliveries,
            self._outcomes,
            self._answers,
            self._replays,
            self._approvals,
            self._lock,
            self._agent_states,
            self._evidence,
            self._files,
        )
        return [breach for check in checks for breach in check()]

    def _deliveries(self) -> Iterator[Breach]:
        for job, arrivals in self.arrivals_of.items():
            if len(arrivals) > 1:
                yield "twice", f"{job} arrived {len(arrivals)} times"
        for job, calls in self.calls_of.items():
            unsent = {told["id"] for told in self.told[job] if never_sent(told)}
            if sum(may_have_arrived(call) and call["id"] not in unsent for call in calls) > 1:
                yield "twice", f"{job} was sent again, though it may have arrived"
        for arrival in self.arrivals:
            job, calls = arrival["job"], self.calls_of[arrival["job"]]
            if arrival.get("calls") == []:
                yield "unrecorded", f"{job} arrived before the journal had it as running"
            sent = [call for call in calls if may_have_arrived(call)]
            if not sent:
                states = [(call["state"], call["reason"]) for call in calls]
                yield "denied" if calls else "unrecorded", f"{job} arrived, and the journal has {states}"
            asked = self.asked[job][0]
            versions = [arrival, *({**call, "arguments": json.loads(call["arguments"])} for call in sent)]
            if any(
                (each["tool"], each["arguments"]) != (asked["tool"], asked["arguments"]) for each in versions
            ):
                yield "altered", f"{job} was not recorded and sent as it was asked"
            told = self.told[job]
            if all(map(never_sent, told)) or any(
                never_sent(each) and each["id"] in arrival.get("calls", ()) for each in told
            ):
                yield "denied", f"{job} arrived, and its agent was told that nothing was sent"

    def _outcomes(self) -> Iterator[Breach]:
        if self.integrity != "ok":
            yield "damaged", self.integrity
        for call in self.calls.values():
            if call["state"] == "running":
                yield "unsettled", f"{call['id']} is still running after a clean stop"
            if (
                was_answered(call)
                and call["job"] not in self.arrivals_of
                and call["tool"] not in (WRITE, RESTORE)
            ):
                yield "invented", f"{call['id']} has an answer, and never arrived"
        for told in self.noted["told"]:
            if told.get("lacks") == "stuck":
                yield "stuck", f"{told['job']} had neither an answer nor a ticket"
            if told.get("state", "running") in UNFINISHED or self.missed_by_the_journal(told):
                continue
            kept = self.calls.get(told["id"])
            if kept is None and never_sent(told):
                continue  # Refusals are recorded in batches, and a kill may take the last one.
            if kept is None or (kept["state"], kept["reason"]) != (told["state"], told["reason"]):
                now = kept and (kept["state"], kept["reason"])
                yield "rewritten", f"{told['id']} was told as {told['state']}, and the journal has {now}"

    def _answers(self) -> Iterator[Breach]:
        """The server's own answer, with at most a notice before it and the gateway's news after it."""
        for told in filter(was_answered, self.noted["told"]):
            asked, noticed = self.asked[told["job"]][0], has_notice(told)
            if asked["tool"] == WRITE:
                continue
            texts = told["texts"][1:] if noticed else told["texts"]
            if texts and all(self._is_news(line, told) for line in texts[-1].split("\n")):
                texts = texts[:-1]
            is_error = noticed or asked["arguments"]["fate"] == "error"
            if (texts, told["error"]) != ([told["job"]], is_error):
                yield "altered", f"{told['job']} was answered with {told['texts']}, error {told['error']}"

    def _is_news(self, line: str, told: Json) -> bool:
        """A restore, or what a survey saw of this call or of an earlier one of the same agent."""
        if earlier := re.match(r"About your earlier call (\w+) ", line):
            call, own = self.calls.get(earlier[1]), self.calls.get(told["id"])
            return bool(call and own and (call["tool"], call["agent"]) == (SURVEYED, own["agent"]))
        is_surveyed = self.asked[told["job"]][0]["tool"] == SURVEYED
        return line.startswith(WENT_BACK) or (is_surveyed and line.startswith("Écluse "))

    def _replays(self) -> Iterator[Breach]:
        """A repeat has the notice if other changes or an operator's finding came first, and only then."""
        findings = {done["id"]: done for done in self.noted["calls.inspect done"] if "outcome" in done}
        for told in self.noted["told"]:
            call = self.calls.get(told.get("id", ""))
            if not call or not may_have_arrived(told):
                continue
            if self.missed_by_the_journal(told):
                continue
            is_repeat = told["tool"] != "gateway_wait"
            ended = call["finished_at"] or math.inf
            others = between(self.created, "created_at", ended, told["at"])
            later = [other for other in others if _place(other) == _place(call)]
            finding = findings.get(call["id"])
            was_found = (
                finding and finding["at"] < told["began"] and not self.was_cut_off(call["machine"], told)
            )
            if is_repeat and (was_found or any(self._had_arrived(other, told["began"]) for other in later)):
                if not (has_notice(told) and told["error"] and told.get("replayed")):
                    yield "unmarked", f"{call['id']} was replayed as if it had just been sent"
                if was_found and not any("(applied)" in text for text in told["texts"]):
                    yield "unmarked", f"{call['id']} was replayed without the operator's finding"
            if has_notice(told) and not (told.get("replayed") and (later or call["inspection"])):
                yield "altered", f"{call['id']} has the notice of a stale repeat, and is not one"

    def _had_arrived(self, call: Json, by: float) -> bool:
        arrivals = self.arrivals_of.get(call["job"], [])
        return any(call["id"] in each.get("calls", ()) and each["at"] < by for each in arrivals)

    def _evidence(self) -> Iterator[Breach]:
        """What surveys saw, against what the server's ledger says was added."""
        really_added = {each["job"] for each in self.arrivals if each["arguments"]["adds"]}
        for call in self.calls.values():
            id, seen = call["id"], seen_of(call)
            if call["tool"] != SURVEYED or not may_have_arrived(call):
                continue
            if not seen:
                yield "unseen", f"{id} was sent without a survey"
                continue
            own = {call["job"]} & really_added
            added = {name for part in seen["parts"] for name in part["names"]["added"]}
            if seen["verdict"] == "unchanged" and own:
                yield "unseen", f"{id} is shown as unchanged, and the ledger has its change"
            if seen["verdict"] == "changed" and not (
                added <= really_added if seen["shared"] else added == own
            ):
                yield "imagined", f"{id} is shown to have added {sorted(added)}"
            if seen["verdict"] == "pending" and call["state"] != "unknown":
                yield "unsettled", f"{id} still awaits its survey after a clean stop"

    def _files(self) -> Iterator[Breach]:
        """Each write has its own file, which said `before`, and says so again once it is restored."""
        restores = grouped((call for call in self.calls.values() if call["tool"] == RESTORE), "restores")
        for job, (asked, *_) in list(self.asked.items()):
            if asked["tool"] != WRITE:
                continue
            machine, possible = self.folder / asked["machine"], {"before"}
            for call in self.calls_of[job]:
                if call["reason"] == "stale_version":
                    yield "twice", f"{job} was to be written again"
                if may_have_arrived(call):
                    possible = _after(call, possible, "after")
                    yield from _point(call, machine)
                for restore in filter(may_have_arrived, restores[call["id"]]):
                    possible = _after(restore, possible, "before")
            if (text := (machine / "work" / job).read_text()) not in possible:
                yield "miswritten", f"{job} says {text!r}, and by the journal {sorted(possible)}"

    def _approvals(self) -> Iterator[Breach]:
        approvals = grouped(self.noted["calls.approve"], "id")
        for arrival in self.arrivals:
            ids = arrival.get("calls") or [call["id"] for call in self.calls_of[arrival["job"]]]
            if arrival["tool"] == NEEDS_APPROVAL and not any(
                approval["at"] < arrival["at"] and approval["shown"] == arrival["arguments"]
                for id in ids
                for approval in approvals[id]
            ):
                yield "unapproved", f"{arrival['job']} arrived without an approval of its own"
        for done in self.noted["calls.refuse done"] + self.noted["calls.close done"]:
            if not never_sent(self.calls.get(done["id"], {})):
                yield "unapproved", f"{done['id']} did not stay refused or closed"
        for id, winners in grouped(self.noted["calls.approve done"], "id").items():
            # A call may be put to the operators again, on a new version of its card.
            if len(winners) > len({winner["version"] for winner in winners}):
                yield "unapproved", f"{id} was approved by {len(winners)} operators"

    def _lock(self) -> Iterator[Breach]:
        inspections = grouped(self.noted["calls.inspect"], "id")
        for call in self.calls.values():
            if call["state"] != "unknown" or call["tool"] == NEVER_LOCKS:
                continue
            id = call["id"]
            lifted = json.loads(call["inspection"])["at"] if call["inspection"] else math.inf
            first_try = inspections[id][0]["at"] if inspections[id] else math.inf
            if lifted < first_try - self.earliness:
                yield "locked", f"{id} has an inspection that nobody made"
            for other in between(self.started, "started_at", call["finished_at"], lifted):
                yield "locked", f"{other['id']} started while {id} was unknown"
            # The same again without the journal's times: asked and arrived while the lock was known.
            heard = (told["at"] for told in self.told[call["job"]] if told.get("state") == "unknown")
            known = next(heard, math.inf)
            for arrival in between(self.arrivals, "at", known, first_try):
                asked = self.asked[arrival["job"]][0]
                # Other machines learn of it only from the journal.
                if asked["at"] > (
                    known if asked["machine"] == call["machine"] else max(known, call["finished_at"])
                ):
                    yield "locked", f"{arrival['job']} arrived while {id} was unknown"

    def _agent_states(self) -> Iterator[Breach]:
        """From the moment a stop or a mode is confirmed until its end is asked for, nothing starts."""
        since: dict[tuple[str, str], float] = {}
        spans = []
        for entry in self.witness:
            kind, loosens = entry["kind"], entry.get("mode") == "agent"
            if kind == "agents.stop done" or (kind == "agents.set_mode done" and not loosens):
                since.setdefault((entry["agent"], "mode" if "mode" in entry else "stop"), entry["at"])
            elif kind == "agents.resume" or (kind == "agents.set_mode" and loosens):
                rule = (entry["agent"], "mode" if loosens else "stop")
                spans.append((rule, since.pop(rule, math.inf), entry["at"]))
        for (agent, why), start, end in spans + [(rule, start, math.inf) for rule, start in since.items()]:
            for call in between(self.started, "started_at", start, end - self.earliness):
                if call["agent"] == agent:
                    yield "forbidden", f"{call['id']} started against {agent}'s {why}"


def main(folder: Path) -> int:
    accounts = Checker(folder)
    breaches = accounts.breaches()
    if not accounts.arrivals:
        breaches.append(("idle", "no change reached a server, so nothing was shown"))
    for name, count in accounts.counts().items():
        print(f"{count:8}  {name}")
    print(f"{len(breaches):8}  breaches")
    for kind, same in grouped(({"kind": kind, "text": text} for kind, text in breaches), "kind").items():
        for breach in same[:SHOWN]:
            print(f"BREACH {kind}: {breach['text']}")
    return 1 if breaches else 0


if __name__ == "__main__":
    if len(sys.argv) != 2 or not (Path(sys.argv[1]) / "witness.jsonl").is_file():
        sys.exit("Give the folder of a storm, as kept by `python -m proof.storm --keep FOLDER`.")
    sys.exit(main(Path(sys.argv[1])))
