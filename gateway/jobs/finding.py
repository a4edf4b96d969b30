"""Which jobs a call bought: those that its answer names, and those that a survey saw behind it."""

import json
from collections.abc import Sequence

from ..core.calls import Call
from ..core.jobs import LONGEST_PROMPT, Job, JobRule
from ..home.redaction import Scrubber
from ..journal.records import Records
from ..journal.transaction import Transaction
from ..protocol.wire import Json, member

# Two calls can have seen one job only if they were sent about the same time, or one's survey came late.
RIVALS_SECONDS = 86400


def arguments_and_results(records: Records, call: Call) -> tuple[Json, list[Json]]:
    kept = records.payloads(call.id, ("arguments", "answer", "late_answer"))
    answer, late = (json.loads(kept.get(kind) or "{}") for kind in ("answer", "late_answer"))
    results = [member(answer, "result"), member(member(late, "reply"), "result")]
    return json.loads(call.arguments or kept.get("arguments") or "{}"), results


def found_jobs(
    call: Call, rules: Sequence[JobRule], arguments: Json, results: list[Json], scrub: Scrubber
) -> list[Job]:
    if not rules:
        return []
    found = {
        id: Job(id, rule=number)
        for number, rule in enumerate(rules)
        for result in results
        for id in rule.ids_in(result)
    }
    # Beside an answer that names its job, another one is the user's own, unless the server sends again.
    if call.evidence and (call.resends or not found or call.state != "succeeded"):
        for name in (n for part in call.evidence.parts if part.unit == "jobs" for n in part.names["added"]):
            found.setdefault(id := rules[0].listed_prefix + name, Job(id, is_named=False))
    prompts = [scrub(prompt)[:LONGEST_PROMPT] for prompt in rules[0].prompts_in(arguments)]
    if len(prompts) != len(found):  # Only a batch that was bought whole has one each.
        prompts = [" / ".join(prompts)] * len(found)
    return [job._replace(prompt=prompt or None) for job, prompt in zip(found.values(), prompts, strict=True)]


def add_jobs(call_id: str, found: Sequence[Job], tx: Transaction) -> Call:
    """Each job belongs to one call: the one whose answer names it, else the first that saw it."""
    call = tx.load(call_id)
    jobs = {job.id: job for job in call.jobs or ()}
    for job in found:
        if job.id in jobs:
            jobs[job.id] = jobs[job.id]._replace(is_named=jobs[job.id].is_named or job.is_named)
            continue
        rival = tx.with_job(job.id, call.connection, since=(call.started_at or 0) - RIVALS_SECONDS)
        known = rival and rival.job(job.id)
        if not rival or not known:
            jobs[job.id] = job
        elif job.is_named and not known.is_named:
            tx.save(rival.changed(jobs=tuple(each for each in rival.jobs or () if each is not known)))
            jobs[job.id] = job
    updated = call.with_jobs(tuple(jobs.values()) if found or jobs else call.jobs)
    return tx.save(updated) if updated != call else call
