"""Checkpoints, and what going back would do, as the operator protocol shows them."""

from ..core.evidence import PICTURES
from ..core.summary import entry_of, summarise
from ..history import plans, uefn
from ..history.checkpoints import Checkpoint
from ..history.differences import kind_of
from ..history.keeping import Keeper, why_not_kept
from ..history.plans import Plan
from ..journal.records import Records, placeholders
from ..protocol.wire import Json
from .coded import with_code, with_codes
from .evidence_views import summary_view
from .job_views import job_view

SUMMED = ("changes", "counts", "credits", "unpriced", "headline", "headline_code")
LAST_PICTURED = 200
NAMED_NOT_KEPT = SHOWN_JOBS = 20
# What going back does to a file that has been added, removed or changed since.
FATES = {"added": "goes", "removed": "comes_back", "changed": "reverts"}


def checkpoint_view(records: Records, checkpoint: Checkpoint) -> Json:
    """But for `restorable`, which the store knows."""
    first, calls = checkpoint.calls[0], checkpoint.calls
    totals = summary_view(summarise(entry_of(call, counted=True) for call in calls))
    ids = [call.id for call in calls[-LAST_PICTURED:]]
    sql = f"SELECT call_id FROM payloads WHERE kind = ? AND call_id IN ({placeholders(ids)})"
    pictured = {row[0] for row in records.query(sql, (PICTURES["after"], *ids))}
    return {
        "id": checkpoint.id,
        "agent": first.agent,
        "machine": first.machine,
        "at": first.started_at,
        "title": first.title,
        **{key: totals[key] for key in SUMMED},
        "is_undone": all(call.undone_by or not call.restorable for call in calls)
        and any(c.undone_by for c in calls),
        "jobs": [job_view(job, call) for call in calls for job in call.jobs or ()][-SHOWN_JOBS:],
        "pictured_call": next((id for id in reversed(ids) if id in pictured), None),
    }


def preview_view(plan: Plan) -> Json:
    offered = plan.paths | plan.others
    scenes = {way.connection.name: way for way in (*plan.target.scenes, *plan.scenes)}
    return {
        "at": plan.target.point.at,
        "version": plan.version,
        "paths": list(plan.paths),
        "others": list(plan.others),
        "scenes": list(scenes),
        "labels": plan.labels,
        "chosen": {
            "paths": [*plan.steps, *plan.scene_files & offered.keys()],
            "scenes": [way.connection.name for way in plan.scenes],
        },
        "files": {
            path: {
                "fate": FATES[kind_of(step)],
                "at": step.now and step.now.stamp[1] / 1e9,
                "in_level": uefn.is_level(path),
                "in_scene": path in plan.scene_files,
            }
            for path, step in offered.items()
        },
        "objects": {
            name: dict(zip(("comes_back", "goes"), plans.scene_changes(way), strict=True))
            for name, way in scenes.items()
        },
        **with_codes(
            later=plan.later, would_lose=plan.would_lose, not_undone=plan.not_undone, obstacles=plan.obstacles
        ),
    }


def history_view(keeper: Keeper) -> Json:
    """How the folder's history stands on this machine."""
    done, total = keeper.progress
    unkept = [why_not_kept(*each) for each in sorted(keeper.not_kept.items())[:NAMED_NOT_KEPT]]
    return {
        "first_look": {"done": done, "total": total} if total and not keeper.has_looked else None,
        **with_code("problem", keeper.problem),
        **with_codes(not_kept=unkept),
        "not_kept_count": len(keeper.not_kept),
    }
