"""A call, and the table of its life.

Every change of state goes through `move`. Nothing leads out of a finished state, so an outcome is never
rewritten. Nothing leads from `running` back to `queued`, so a call is started once. `refused` and
`cancelled` are reached from `running` only by `decline`, which is for the gateway's own file tools when
they have touched nothing.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from .evidence import Evidence, Files
from .jobs import Job
from .message import Message
from .prices import Price

CallState = Literal[
    "new", "awaiting_approval", "queued", "running", "succeeded", "failed", "refused", "cancelled", "unknown"
]
Move = Literal[
    "refuse", "hold", "queue", "approve", "cancel", "start", "not_sent",
    "succeed", "fail", "lose", "decline", "pause", "reply",
]  # fmt: skip

TABLE: dict[tuple[CallState, Move], CallState] = {
    ("new", "refuse"): "refused",
    ("new", "hold"): "awaiting_approval",
    ("new", "queue"): "queued",
    ("awaiting_approval", "approve"): "queued",
    ("awaiting_approval", "hold"): "awaiting_approval",
    ("awaiting_approval", "refuse"): "refused",
    ("awaiting_approval", "cancel"): "cancelled",
    ("queued", "start"): "running",
    ("queued", "hold"): "awaiting_approval",
    ("queued", "refuse"): "refused",
    ("queued", "cancel"): "cancelled",
    ("queued", "not_sent"): "failed",
    ("running", "succeed"): "succeeded",
    ("running", "fail"): "failed",
    ("running", "not_sent"): "failed",
    ("running", "lose"): "unknown",
    ("running", "decline"): "refused",
    ("running", "pause"): "running",
    ("running", "reply"): "running",
}
UNSENT = ("awaiting_approval", "queued")
UNFINISHED = ("new", *UNSENT, "running")
ENDS_UNSENT = ("refuse", "cancel", "not_sent", "decline")
FINDINGS = ("applied", "not_applied", "partial")
SHORTEST_NOTE = 10
BYTES_PER_TOKEN = 4
# In place of a connection: a client's own tool, and a restore of a checkpoint's files.
CLIENT, HISTORY = "@client", "@history"
AGENT_LEFT = Message("gate.agent_left")


class IllegalMove(Exception):
    def __init__(self, state: CallState, event: Move) -> None:
        super().__init__(f"a call that is {state} cannot {event}")


class Inspection(NamedTuple):
    by: str
    role: str
    outcome: str | None
    note: str
    at: float = 0
    earlier: "Inspection | None" = None
    """An agent's finding, which this one overrules."""

    def as_json(self) -> dict[str, Any]:
        fields = self._asdict()
        del fields["earlier"]
        return fields | {"earlier": self.earlier.as_json()} if self.earlier else fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Inspection":
        earlier = fields.get("earlier")
        return cls(**fields)._replace(earlier=cls.from_json(earlier) if earlier else None)


class Call(NamedTuple):
    """One call. Its fields are the journal's columns."""

    # Who asked for what.
    id: str
    agent: str
    connection: str
    tool: str
    upstream_tool: str
    machine: str
    machine_id: str
    fingerprint: str
    asked_mode: str
    created_at: float
    arguments: str | None = "{}"
    """As JSON, since they can be large and few readers want them."""
    connection_id: str = ""
    """Stays the same when the connection is renamed."""
    twin: str | None = None
    open_project: str | None = None
    """What its editor had open."""

    # How it is classified.
    effect: str = "mutating"
    confirm: bool = False
    confirm_risky: bool = False
    marks: tuple[str, ...] = ()
    tame: bool = False
    """All that its `files` mark stands for can come back."""
    harmless: bool = False
    script_argument: str | None = None
    locks: bool = True
    paid: bool = False
    resends: bool = False
    """Its server is known to send it on again by itself."""
    operation: str | None = None
    inspect_with: tuple[str, ...] = ()
    why: Message = Message("classify.not_listed")
    source: str = "default"

    # What an approval covers, besides the arguments.
    tool_digest: str = ""
    destination: str = ""
    """A digest of its server and project folder. Empty while they are not known."""

    # Where it stands.
    state: CallState = "new"
    version: int = 0
    """Rises each time its card changes."""
    reason: str | None = None
    detail: Message | None = None
    hold: str | None = None
    started_at: float | None = None
    start_seq: int = 0
    """The journal's last event when it was sent."""
    finished_at: float | None = None
    decision: str | None = None
    decided_by: str | None = None
    decided_at: float | None = None
    note: str | None = None
    """What the operator who refused or closed it had to say."""
    verified: bool = False
    tokens: int = 0
    delivered: bool = False
    """Whether its agent has had all that there is to know."""
    untold: bool = False
    """There is news of it for its agent's next answer."""
    alert: bool = False
    """It happened after all, did harm or has a job at risk, and no operator has dismissed that yet."""
    harm_seq: int = 0
    """The event at which it raised its checkpoint's alert."""
    cleared: bool = False

    # Repeats of a call that may have happened.
    in_doubt: bool = False
    """It may have happened though its agent had no success, and no identical call has ended since."""
    held_if_doubted: bool = False
    """As the repeat of a call in doubt, it is held rather than refused."""
    past_doubt: str | None = None
    """The call in doubt that no longer stands in its way."""

    # The way back.
    restorable: bool = False
    """A restore point is kept or, while the call waits, will be."""
    no_way_back: Message | None = None
    restores: str | None = None
    """For a restore, the call or the checkpoint that it goes back to."""
    checkpoint: str | None = None
    title: str | None = None
    """The start of the message that its checkpoint follows."""
    undone_by: str | None = None
    partly_undone_by: str | None = None

    # What the gateway saw of its effect.
    evidence: Evidence | None = None
    files: Files | None = None
    removes: bool = False
    survey_due: bool = False

    # What it costs, and what it bought.
    price: Price | None = None
    balance: float | None = None
    """The account's, as it was held."""
    jobs: tuple[Job, ...] | None = None
    """Empty if all that it saw were other calls' jobs."""
    jobs_due: bool = False
    """Some are still to be found, followed or kept."""
    unkept_seq: int = 0
    """The event at which a job that could not be kept raised its alert."""

    # What is added beside an unknown result.
    operator_only: bool = False
    unknown_seq: int = 0
    inspection: Inspection | None = None
    has_late_answer: bool = False
    late_success: bool = False
    late_seq: int = 0

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def blocks(self) -> bool:
        """Whether this call locks the project."""
        return self.state == "unknown" and bool(self.locks) and self.inspection is None

    @property
    def open(self) -> bool:
        return not self.finished or self.blocks

    @property
    def mutating(self) -> bool:
        return self.effect != "read"

    @property
    def paused(self) -> bool:
        """Whether the server has answered with a question, so that nothing is under way there."""
        return self.state == "running" and self.reason == "input_required"

    @property
    def agent_left(self) -> bool:
        """Whether it is queued, and stays so until its agent comes back."""
        return self.state == "queued" and self.detail == AGENT_LEFT

    @property
    def idle(self) -> bool:
        """Whether it is unfinished, with nothing under way at its server."""
        return self.state in UNSENT or self.paused

    @property
    def risky(self) -> bool:
        """Whether `confirm_risky` holds it."""
        if not self.confirm_risky or (self.harmless and not self.paid):
            return False
        informing = ("reshapes", "files") if self.tame else ("reshapes",)
        return bool(self.paid) or not self.restorable or any(mark not in informing for mark in self.marks)

    @property
    def needs_approval(self) -> bool:
        return bool(self.confirm) or self.risky

    @property
    def has_left(self) -> bool:
        return self.started_at is not None and not self.never_sent

    @property
    def never_sent(self) -> bool:
        return self.state in ("refused", "cancelled") or self.reason == "not_sent"

    @property
    def answered(self) -> bool:
        return self.state == "succeeded" or self.reason == "tool_error"

    def changed(self, **fields: Any) -> "Call":
        """`_replace`, in a quarter of the time that it takes over so many fields."""
        values = list(self)
        for name, value in fields.items():
            values[_POSITIONS[name]] = value
        return tuple.__new__(Call, values)

    def with_agent_left(self, has_left: bool) -> "Call":
        return self.changed(detail=AGENT_LEFT if has_left else None)

    def with_evidence(self, evidence: Evidence) -> "Call":
        removes = evidence.count("removed") > 0 or bool(self.removes and self.files)
        return self.changed(evidence=evidence, removes=removes, survey_due=evidence.verdict == "pending")

    def with_files(self, files: Files) -> "Call":
        return self.changed(files=files, removes=bool(self.removes or files.counts["removed"]))

    def job(self, job_id: str) -> Job | None:
        return next((job for job in self.jobs or () if job.id == job_id), None)

    def with_jobs(self, jobs: tuple[Job, ...] | None) -> "Call":
        is_due = bool(self.jobs_due and self.survey_due) or any(job.is_due for job in jobs or ())
        return self.changed(jobs=jobs, jobs_due=is_due)

    @property
    def has_job_at_risk(self) -> bool:
        return any(job.is_at_risk for job in self.jobs or ())

    @property
    def seen(self) -> Evidence | None:
        """Its evidence with its files. Those of a restore are only a plan until it succeeds."""
        if not self.files or (self.restores and self.state != "succeeded"):
            return self.evidence
        began = self.started_at or self.created_at
        seen = self.evidence or Evidence("inconclusive", began, self.finished_at or began, surveyed=False)
        differs = any(self.files.counts.values()) and seen.verdict != "pending"
        return seen._replace(files=self.files, verdict="changed" if differs else seen.verdict)

    def without_survey_due(self) -> "Call":
        if self.evidence and self.evidence.verdict == "pending":
            problem = Message("evidence.never_taken")
            return self.with_evidence(self.evidence._replace(verdict="inconclusive", problem=problem))
        return self.changed(survey_due=False)

    @property
    def finding(self) -> str | None:
        return self.inspection.outcome if self.inspection else None

    @property
    def is_done_after_all(self) -> bool:
        """Whether a late answer succeeded, though the inspection says that nothing was applied."""
        return self.finding == "not_applied" and bool(self.late_success)

    @property
    def found_applied(self) -> bool:
        """Whether an unknown result has turned out to have happened, wholly or in part."""
        if self.finding == "not_applied":
            return bool(self.late_success)
        return self.finding is not None

    @property
    def joinable(self) -> bool:
        """Whether a repeat gets this call's result, provided that nobody waits for it."""
        if self.restores:
            return False
        if not self.finished:
            return True
        was_sent = self.answered or self.state == "unknown"
        return was_sent and self.mutating and not self.delivered

    @property
    def is_owed(self) -> bool:
        """Whether its agent's repeat gets its answer however late, since sending it again would do harm."""
        answered_late = self.has_late_answer and not self.locks
        return self.finished and self.joinable and bool(self.paid or self.found_applied or answered_late)


_POSITIONS = {name: position for position, name in enumerate(Call._fields)}


def move(
    call: Call, event: Move, now: float, reason: str | None = None, detail: Message | None = None, **more: Any
) -> Call:
    state = TABLE.get((call.state, event))
    if state is None:
        raise IllegalMove(call.state, event)
    if event == "start":
        more["started_at"] = now
    elif event == "hold":
        more |= {"decision": None, "decided_by": None, "decided_at": None}
    elif state not in UNFINISHED:
        more["finished_at"] = now
        more["delivered"] = not call.mutating
    if event in ENDS_UNSENT:
        more |= {
            "delivered": True,
            "restorable": False,
            "no_way_back": None,
            "evidence": None,
            "files": None,
            "survey_due": False,
            "jobs_due": False,
        }
    return call.changed(state=state, version=call.version + 1, reason=reason, detail=detail, **more)


class Outcome(NamedTuple):
    """How a sent call ended. `answer` is the server's JSON-RPC reply."""

    event: Move
    reason: str | None = None
    detail: Message | None = None
    answer: bytes | None = None
    tokens: int = 0
    diff: str | None = None
    verified: bool = False
    open_project: str | None = None
    not_bought: bool = False
    """A failure that is known to come before any purchase."""
    undoes: Mapping[str, bool] = {}
    """For a restore, the calls whose work is gone, each with whether all of it is."""
    redoes: tuple[str, ...] = ()
    """Those whose work is back."""
    keeps_point: bool = False
    """It was not sent because its editor had vanished, so its point may be the only copy of the scene."""

    def applied_to(self, call: Call, now: float, **more: Any) -> Call:
        more["open_project"] = self.open_project or call.open_project
        more |= {"tokens": call.tokens + self.tokens, "verified": self.verified}
        ended = move(call, self.event, now, self.reason, self.detail, **more)
        return ended.changed(restorable=call.restorable) if self.keeps_point else ended


def unanswered(call: Call, cause: str, detail: Message) -> Outcome:
    """The outcome of a running call whose answer will not come."""
    if call.paused:
        return Outcome("fail", "input_required", detail)
    if call.mutating:
        return Outcome("lose", cause, detail)
    return Outcome("fail", "no_answer", detail)
