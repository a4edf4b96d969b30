"""What a paid call has cost, as far as is known, and what it may yet cost."""

from collections.abc import Iterable

from .calls import Call
from .jobs import Job
from .message import Message


def _fall(call: Call) -> float | None:
    """That of the balance, where it is this call's alone."""
    return call.evidence.credits if call.evidence and not call.evidence.shared else None


def credits_of(job: Job, call: Call) -> float | None:
    """The service's own figure, else its share of the balance's fall, else its price."""
    if job.credits is not None:
        return job.credits
    if fall := _fall(call):
        return round(fall / len(call.jobs or [job]), 6)
    return call.price.most if call.price else None


def billed(call: Call) -> list[float | None]:
    return [credits_of(job, call) for job in call.jobs or ()]


def _committed(call: Call) -> float:
    most, fall = call.price.most if call.price else 0, _fall(call)
    if call.jobs:
        known = zip(call.jobs, billed(call), strict=True)
        return sum(max(credits or 0, most if job.state == "running" else 0) for job, credits in known)
    if call.state == "succeeded":
        return 0 if call.jobs is not None else fall or most
    if call.finding == "not_applied" and not call.late_success:
        return fall or 0
    if call.state == "failed":  # Some errors are known to come before the purchase.
        return fall if fall is not None else most if call.unknown_seq else 0
    return max(fall or 0, most)


def committed(calls: Iterable[Call]) -> float:
    """For a budget: what is settled, and the most that the rest may cost."""
    return round(sum(map(_committed, calls)), 6)


def jobs_headline(call: Call) -> Message | None:
    """For its row, such as "1 job failed, refunded"."""
    if not call.jobs:
        return None
    states = [job.state for job in call.jobs]
    said = [Message(f"jobs.count_{state}", count=states.count(state)) for state in dict.fromkeys(states)]
    figures = billed(call)
    if all(job.state == "failed" and job.credits == 0 for job in call.jobs):
        said.append(Message("jobs.refunded"))
    elif None not in figures:
        total = Message("evidence.credits", count=round(sum(filter(None, figures)), 6))
        is_exact = all(job.credits is not None for job in call.jobs)
        said.append(total if is_exact else Message("jobs.about", credits=total))
    return Message("common.list", items=tuple(said))
