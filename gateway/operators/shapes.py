"""The shapes of the operator protocol's results, for type checkers. At run time they are plain dicts."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

CallState = Literal[
    "awaiting_approval", "queued", "running", "succeeded", "failed", "refused", "cancelled", "unknown"
]
Mode = Literal["agent", "ask", "plan"]
Outcome = Literal["applied", "not_applied", "partial"]


class MessageCode(TypedDict):
    """A sentence of the catalog. The field that it stands beside holds the same in English."""

    code: str
    params: dict[str, Any]


class Inspection(TypedDict):
    by: str
    role: Literal["operator", "agent"]
    outcome: Outcome | None
    note: str
    at: float
    earlier: NotRequired["Inspection"]


class Price(TypedDict):
    least: float
    most: float


class Job(TypedDict):
    id: str
    call: str
    connection: str
    agent: str
    tool: str
    machine: str
    checkpoint: str | None
    at: float
    prompt: str | None
    state: Literal["running", "succeeded", "failed", "lost"]
    reason: str | None
    credits: float | None
    estimated: bool
    files: list[dict[str, Any]]
    has_picture: bool
    saved: list[str]
    expires_at: float | None
    is_at_risk: bool
    problem: str | None
    problem_code: MessageCode | None


class Classification(TypedDict):
    effect: Literal["read", "mutating"]
    confirm: bool
    locks: bool
    paid: bool
    price: Price | None
    resends: bool
    marks: list[str]
    operation: str | None
    why: str
    why_code: MessageCode | None
    source: str


class Evidence(TypedDict):
    verdict: Literal["pending", "changed", "unchanged", "inconclusive"]
    counts: dict[str, int]
    credits: float | None
    shared: bool
    at: float
    headline: str
    headline_code: MessageCode
    first_names: list[str]
    # Only `calls.get` gives these.
    added: NotRequired[list[str]]
    removed: NotRequired[list[str]]
    changed: NotRequired[list[str]]
    parts: NotRequired[list[dict[str, Any]]]
    files: NotRequired[dict[str, Any] | None]
    pictures: NotRequired[dict[str, dict[str, str] | None]]
    problem: NotRequired[str | None]
    problem_code: NotRequired[MessageCode | None]
    later: NotRequired["Evidence | None"]


class Call(Classification):
    id: str
    version: int
    agent: str
    connection: str
    machine: str
    tool: str
    upstream_tool: str
    arguments: dict[str, Any]
    arguments_omitted: bool
    state: CallState
    reason: str | None
    detail: str | None
    detail_code: MessageCode | None
    agent_left: bool
    hold: str | None
    created_at: float
    started_at: float | None
    finished_at: float | None
    decision: Literal["approved", "refused", "closed"] | None
    decided_by: str | None
    decided_at: float | None
    twin: str | None
    open: bool
    cleared: bool
    verified: bool
    tokens: int
    inspect_with: list[str]
    operator_only: bool
    inspection: Inspection | None
    has_late_answer: bool
    note: str | None
    restorable: bool
    open_project: str | None
    may_add_project: bool
    no_way_back: str | None
    no_way_back_code: MessageCode | None
    restores: str | None
    checkpoint: str | None
    title: str | None
    undone_by: str | None
    partly_undone_by: str | None
    stays_in_project: bool
    did_harm: bool
    alert: bool
    late_success: bool
    late_error: bool
    evidence: Evidence | None
    balance: float | None
    jobs: list[Job]
    jobs_headline: str | None
    jobs_headline_code: MessageCode | None
    # Only `calls.get` gives these.
    spent_today: NotRequired[float]
    result: NotRequired[dict[str, Any] | None]
    error: NotRequired[dict[str, Any] | None]
    preview: NotRequired[str | None]
    late_answer: NotRequired[dict[str, Any] | None]
    payload_missing: NotRequired[bool]
    twin_state: NotRequired[CallState]
    script_argument: NotRequired[str | None]
    marked_lines: NotRequired[dict[str, list[int]]]
    deletes: NotRequired[list[str]]
    claim: NotRequired[str | None]
    reads_since: NotRequired[list["Call"]]


class Step(TypedDict):
    text: str
    status: Literal["pending", "in_progress", "done"]


class Agent(TypedDict):
    name: str
    state: Literal["idle", "working", "awaiting_approval", "stopped"]
    mode: Mode
    profile: str
    tokens: int
    plan: list[Step]


class Change(TypedDict):
    diff: str
    digest: str


class Tool(Classification):
    name: str
    upstream_name: str
    description: str
    annotations: dict[str, Any]
    problem: str | None
    problem_code: MessageCode | None
    withheld: bool
    change: Change | None


class Connection(TypedDict):
    name: str
    state: Literal["starting", "ready", "down"]
    kind: str
    machine: str
    transport: Literal["stdio", "http", "builtin"]
    target: str
    protocol: str | None
    confirm: bool
    confirm_risky: bool
    evidence: bool
    restore_points: bool
    supports_evidence: bool
    supports_restore_points: bool
    error: str | None
    error_code: MessageCode | None
    health: Literal["starting", "ready", "down", "closed", "frozen"]
    fault: str | None
    cause: str | None
    cause_code: MessageCode | None
    remedy: str | None
    remedy_code: MessageCode | None
    profiles: list[str]
    tool_count: int
    changed_tools: list[str]
    open_project: str | None
    expected_project: str | None
    budget: dict[str, float | None] | None
    # Only `connections.get` gives these.
    log: NotRequired[list[str]]
    unusable_looks: NotRequired[list[dict[str, Any]]]
    access: NotRequired[list[dict[str, Any]]]
    never_held: NotRequired[list[str]]
    always_held: NotRequired[list[str]]
    secrets: NotRequired[list[dict[str, Any]]]
    login: NotRequired[dict[str, Any] | None]
    knows_paid_tools: NotRequired[bool]
    idle_rules: NotRequired[dict[str, str]]
    tools: NotRequired[list[Tool]]


class Project(TypedDict):
    id: str
    language: Literal["en", "fr"]
    version: str
    machine: str
    engine: Literal["sqlite", "postgresql"]
    listed: bool
    history: dict[str, Any]
    journal_error: str | None
    journal_error_code: MessageCode | None


class Machine(TypedDict):
    name: str
    seen_at: float
    alive: bool
    connections: list[dict[str, str]]


class Status(TypedDict):
    locked: bool
    seq: int
    project: Project
    agents: list[Agent]
    connections: list[Connection]
    machines: list[Machine]
    open_counts: dict[CallState, int]
    open_calls: list[Call]
    alerts: list[Call]


class Welcome(Status):
    operator: str
    local: bool
    resumed: bool


class Event(TypedDict):
    seq: int
    type: str
    call: NotRequired[Call]
    agent: NotRequired[str | None]
    connection: NotRequired[str]
    operator: NotRequired[str]


class Summary(TypedDict):
    changes: int
    failed: int
    refused: int
    cancelled: int
    unknown: int
    inspected: int
    restores: int
    failed_restores: int
    estimated: bool
    counts: dict[str, int]
    credits: dict[str, float]
    unpriced: int
    headline: str | None
    headline_code: MessageCode | None


class Checkpoint(TypedDict):
    id: str
    agent: str
    machine: str
    at: float
    title: str | None
    changes: int
    counts: dict[str, int]
    credits: dict[str, float]
    unpriced: int
    headline: str | None
    headline_code: MessageCode | None
    restorable: bool
    is_undone: bool
    pictured_call: str | None
    jobs: list[Job]


class RestorePreview(TypedDict):
    at: float
    version: str
    paths: list[str]
    others: list[str]
    scenes: list[str]
    labels: dict[str, str]
    chosen: dict[str, list[str]]
    files: dict[str, dict[str, Any]]
    objects: dict[str, dict[str, list[str]]]
    obstacles: list[str]
    obstacles_code: list[MessageCode]
    later: list[str]
    later_code: list[MessageCode]
    would_lose: list[str]
    would_lose_code: list[MessageCode]
    not_undone: list[str]
    not_undone_code: list[MessageCode]


def is_done_after_all(call: Mapping[str, Any]) -> bool:
    """Whether a late answer succeeded, though the inspection says that nothing was applied."""
    inspection = call.get("inspection") or {}
    return bool(call.get("late_success")) and inspection.get("outcome") == "not_applied"


def has_job_at_risk(call: Mapping[str, Any]) -> bool:
    return any(job["is_at_risk"] for job in call.get("jobs") or ())
