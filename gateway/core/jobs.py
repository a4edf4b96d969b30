"""A paid job, and how a rule file says to follow it."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from .matching import texts_at
from .message import Invalid, Message
from .surveys import Case, Query, WithCases, data_in, number_at, printable
from .tables import Pattern

JobState = Literal["running", "succeeded", "failed", "lost"]
MOST_RESULTS = 8
LONGEST_PROMPT = 600
# No time in seconds is this large, so it is one in milliseconds.
MILLISECONDS_FROM = 1e11
BLANK = re.compile(r"\{(\w+)\}")


class Kept(NamedTuple):
    """A file on the shelf."""

    name: str
    bytes: int
    digest: str
    is_picture: bool


class Job(NamedTuple):
    id: str
    """The service's own."""
    prompt: str | None = None
    is_named: bool = True
    """False if only a survey saw it, so that it may be another call's."""
    rule: int = 0
    """Which of its call's rules finds it."""
    state: JobState = "running"
    credits: float | None = None
    """The service's own figure."""
    reason: str | None = None
    """The service's words for a failure."""
    expires_at: float | None = None
    ended_at: float | None = None
    files: tuple[Kept, ...] = ()
    saved: tuple[str, ...] = ()
    """Where copies went in the project."""
    problem: Message | None = None
    """Why it could not be followed, or kept, at the last try."""
    is_due: bool = True
    """It has not ended, or its files are still to be kept."""
    is_at_risk: bool = False
    """Its result is only at the service, and could not be kept."""


def stored_jobs(jobs: tuple[Job, ...]) -> str:
    return json.dumps([job._asdict() | {"problem": job.problem and job.problem.as_json()} for job in jobs])


def jobs_from_stored(text: str) -> tuple[Job, ...]:
    return tuple(
        job._replace(
            files=tuple(map(Kept._make, job.files)),
            saved=tuple(job.saved),
            problem=fields["problem"] and Message.from_json(fields["problem"]),
        )
        for fields in json.loads(text)
        for job in [Job(**fields)]
    )


class Report(NamedTuple):
    """What a service says of a job."""

    state: JobState
    credits: float | None
    reason: str | None
    expires_at: float | None
    results: list[str]
    picture: str | None
    should_link: bool
    """Whether this service gives links to its results at all."""


class JobCase(Case):
    id: list[str] = []
    tool: str = ""


class JobRule(WithCases):
    """docs/reference/connectors/rule-files.md describes its keys."""

    cases: list[JobCase] = []  # type: ignore[assignment]
    id: list[str] = Field(min_length=1)
    listed_prefix: str = ""
    id_argument: str
    prompt: list[str] = ["prompt"]
    state: str = "status"
    running: list[str]
    succeeded: Annotated[list[str], Field(min_length=1)]
    failed: list[str]
    expired: list[str] = []
    lost: list[Pattern] = []
    refunds: bool = True
    credits: str | None = None
    reason: list[str] = []
    expires: str | None = None
    result: list[str] = []
    picture: list[str] = []

    @model_validator(mode="after")
    def _tells_its_states_apart(self) -> Self:
        words = [word.casefold() for word in (*self.running, *self.succeeded, *self.failed, *self.expired)]
        if twice := next((word for word in words if words.count(word) > 1), None):
            raise Invalid(Message("jobs.state_twice", word=twice))
        return self

    def ids_in(self, result: Mapping[str, Any]) -> list[str]:
        found = (text for data in data_in(result) for path in self.id for text in texts_at(data, path))
        return list(dict.fromkeys(map(printable, filter(None, found))))

    def prompts_in(self, arguments: Mapping[str, Any]) -> list[str]:
        return next(filter(None, (texts_at(arguments, path) for path in self.prompt)), [])

    def query(self, job_id: str, arguments: Mapping[str, Any]) -> Query:
        """A `{name}` in a text stands for that argument of the call."""

        def filled(value: Any) -> Any:
            is_text = isinstance(value, str)
            return BLANK.sub(lambda blank: str(arguments.get(blank[1], "")), value) if is_text else value

        own = {name: filled(value) for name, value in self.arguments.items()}
        return Query(self.tool, own | {self.id_argument: job_id})

    def read(self, result: Mapping[str, Any]) -> Report | None:
        """`None` for an answer in another form."""
        places = list(data_in(result))

        def first(paths: list[str]) -> list[str]:
            found = (list(filter(None, texts_at(data, path))) for path in paths for data in places)
            return next(filter(None, found), [])

        words = [word.casefold() for word in first([self.state])[:1]]
        states: dict[JobState, list[str]] = {
            "running": self.running,
            "succeeded": self.succeeded,
            "failed": self.failed,
            "lost": self.expired,
        }
        state = next((name for name in states for word in states[name] if word.casefold() in words), None)
        if state is None:
            return None
        credits = number_at(result, self.credits) if self.credits else None
        if state == "failed" and self.refunds:
            credits = 0
        expires = number_at(result, self.expires) if self.expires else None
        return Report(
            state,
            None if credits is None or credits < 0 else credits,
            next(iter(first(self.reason)), words[0].rpartition(".")[2]) if state == "failed" else None,
            expires / 1000 if expires and expires > MILLISECONDS_FROM else expires or None,
            first(self.result)[:MOST_RESULTS],
            next(iter(first(self.picture)), None),
            bool(self.result),
        )

    def says_lost(self, error: str) -> bool:
        return any(pattern.search(error) for pattern in self.lost)
