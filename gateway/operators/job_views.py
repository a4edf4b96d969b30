"""Prices and jobs, as the operator protocol shows them."""

from collections.abc import Callable

from ..core.calls import Call
from ..core.costs import credits_of, jobs_headline
from ..core.jobs import Job, Kept
from ..core.prices import Price
from ..protocol.wire import Json
from .coded import with_code


def price_view(price: Price | None) -> Json | None:
    return price._asdict() if price else None


def job_view(job: Job, call: Call, is_there: Callable[[Kept], bool] = bool) -> Json:
    return {
        "id": job.id,
        "call": call.id,
        **{name: getattr(call, name) for name in ("connection", "agent", "tool", "machine", "checkpoint")},
        "at": call.started_at,
        **{name: getattr(job, name) for name in ("prompt", "state", "reason", "expires_at", "is_at_risk")},
        "credits": credits_of(job, call),
        "estimated": job.credits is None,
        "files": [{"name": kept.name, "bytes": kept.bytes} for kept in job.files if is_there(kept)],
        "has_picture": any(kept.is_picture and is_there(kept) for kept in job.files),
        "saved": list(job.saved),
        **with_code("problem", job.problem),
    }


def paid_view(call: Call) -> Json:
    """A call's own fields."""
    return {
        "price": price_view(call.price),
        "balance": call.balance,
        "jobs": [job_view(job, call) for job in call.jobs or ()],
        **with_code("jobs_headline", jobs_headline(call)),
    }
