"""What going back would bring back and take away, and what stands in the way. Nothing here writes."""

import hashlib
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..core.calls import CLIENT, Call
from ..core.message import Message
from ..errors import Conflict
from ..evidence.surveys import LASTING_MARKS
from ..upstream.connection import Connection
from . import blender, uefn
from .files import why_left_alone
from .folder import IGNORED, Folder
from .keeping import why_not_kept
from .store import Change, Difference, Point, Store, signature

MOST_LINES, MOST_LABELS = 20, 2000
# A file system may round a file's time down, and a network drive has its own clock.
CLOCK_SLACK_SECONDS = 60


class Wish(NamedTuple):
    """What an operator asks for. Without `paths`, `scenes` or `only`, it is all that the agent did."""

    id: str
    paths: list[str] | None = None
    scenes: list[str] | None = None
    only: list[str] | None = None
    force: bool = False
    discard: bool = False


class SceneWay(NamedTuple):
    connection: Connection
    point: Point
    calls: list[Call]
    """The one that the point is of, then those sent to its connection since."""
    file: Path | None
    only: Sequence[str] = ()


@dataclass
class Target:
    """A call or a checkpoint, with all that came after it on this machine."""

    point: Point
    call: Call | None
    """`None` for a checkpoint."""
    points: list[Point]
    calls: Mapping[str, Call]
    scenes: list[SceneWay] = field(default_factory=list)
    not_undone: list[Message] = field(default_factory=list)

    @property
    def own(self) -> list[Point]:
        """The points of the work that is to go. A restore is an operator's, and a download was paid for."""
        if self.call:
            return [self.point]
        agents = (each for each in self.points if each.agent == self.point.agent and each.id in self.calls)
        return [each for each in agents if not self.calls[each.id].restores and not each.is_download]


@dataclass
class Plan:
    target: Target
    paths: dict[str, Difference] = field(default_factory=dict)
    others: dict[str, Difference] = field(default_factory=dict)
    steps: dict[str, Difference] = field(default_factory=dict)
    """Those of the two above that are chosen."""
    labels: dict[str, str] = field(default_factory=dict)
    scenes: list[SceneWay] = field(default_factory=list)
    scene_files: set[str] = field(default_factory=set)
    """A scene wins for its own file, which is then no step."""
    changes: list[Change] = field(default_factory=list)
    later: list[Message] = field(default_factory=list)
    """Needs `force`."""
    would_lose: list[Message] = field(default_factory=list)
    """Needs `discard`."""
    not_undone: list[Message] = field(default_factory=list)
    obstacles: list[Message] = field(default_factory=list)
    """What must be seen to first."""

    @property
    def version(self) -> str:
        """Changes with any file that would be replaced, so that consent is for what was shown."""
        seen = [(path, signature(step.now)) for path, step in self.steps.items()]
        return hashlib.sha256(repr(seen).encode()).hexdigest()[:16]

    def name(self, path: str) -> str:
        return self.labels.get(path, path)


def clock(seconds: float | None) -> str:
    is_today = time.localtime(seconds)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M" if is_today else "%Y-%m-%d %H:%M", time.localtime(seconds))


def plan_for(store: Store, folder: Folder, protected: Sequence[Path], target: Target, wish: Wish) -> Plan:
    """From the last look. Raises `Conflict` for a name that means nothing here."""
    plan = Plan(
        target, changes=store.changes([target.point, *target.points]), not_undone=list(target.not_undone)
    )
    differences = _differences(store, plan)
    _sort_out(store, folder, protected, plan, differences)
    _choose(plan, wish, differences)
    respelt = folder.respelt(path for path, step in plan.steps.items() if step.then)
    _add_namesakes(store, plan, respelt.values())
    plan.scene_files = {folder.name(way.file) for way in plan.scenes if way.file and not way.only}
    plan.steps = {
        path: step for path, step in plan.steps.items() if respelt.get(path, path) not in plan.scene_files
    }
    is_whole = wish.only is None
    plan.later += _first_lines(list(_later_work(plan, is_whole)))
    if is_whole and plan.steps and target.point.paths is None and folder.head() != target.point.head:
        plan.later.append(Message("history.head_moved"))
        plan.not_undone.append(Message("history.commits_stay"))
    if any(map(uefn.is_level, plan.steps)) and any(is_whole or step.now for step in plan.steps.values()):
        plan.later.append(Message("history.level_cannot_rule_out"))
        if any(
            uefn.is_across_an_upgrade(store.blobs, *each) for each in store.differences(target.point).items()
        ):
            plan.later.append(Message("history.uefn_upgraded"))
    return plan


def _differences(store: Store, plan: Plan) -> dict[str, Difference]:
    target = plan.target
    if target.call:
        own = [change.path for change in plan.changes if change.point == target.point.id]
        return store.differences(target.point, own)
    found = store.differences(target.point)
    for point in reversed(target.own):  # Blender's open file is first looked at when a call needs it.
        found |= {} if point.is_dropped else store.differences(point, point.outside)
    return found


def _sort_out(
    store: Store, folder: Folder, protected: Sequence[Path], plan: Plan, differences: dict[str, Difference]
) -> None:
    """Into the agent's, the others', and those that cannot come back."""
    own = plan.target.own
    own_ids, reached_level = {point.id for point in own}, any(point.reaches_level for point in own)
    own_paths = {change.path for change in plan.changes if change.point in own_ids}
    left: list[Message] = []
    for path, step in differences.items():
        is_own = path in own_paths or (reached_level and uefn.is_level(path) and not plan.target.call)
        unknown = next((each for each in step if each and not each.is_kept and not step.is_known), None)
        if unknown and is_own and unknown.content != IGNORED:
            left.append(why_not_kept(path, unknown.content))
        if not step.is_real or (step.now and blender.KEPT_BESIDE.search(path)):
            continue
        if why := why_left_alone(folder, protected, path, step):
            left.append(why)
        elif step.then and not step.then.is_kept:
            left.append(why_not_kept(path, step.then.content))
        else:
            (plan.paths if is_own else plan.others)[path] = step
            if len(plan.labels) < MOST_LABELS and (label := uefn.label_of(store.blobs, path, step)):
                plan.labels[path] = label
    plan.not_undone += _first_lines(left)


def _choose(plan: Plan, wish: Wish, differences: Mapping[str, Difference]) -> None:
    target, offered = plan.target, plan.paths | plan.others
    by_name = {way.connection.name: way for way in target.scenes}
    if unknown := [name for name in wish.scenes or () if name not in by_name]:
        raise Conflict(Message("history.no_such_scene", names=blender.listed(unknown)))
    plan.scenes = (
        target.scenes if wish.scenes is None else [by_name[name] for name in dict.fromkeys(wish.scenes)]
    )
    if wish.only is not None:
        chosen, plan.scenes = _only(plan, wish.only, differences)
    elif wish.paths is not None:
        chosen = [path.replace("\\", "/") for path in wish.paths]
        if any(map(uefn.is_level, chosen)):  # A level's files only work together.
            chosen += filter(uefn.is_level, plan.paths)
    else:
        chosen = list(plan.paths)
    plan.steps = {path: offered[path] for path in chosen if path in offered}


def _add_namesakes(store: Store, plan: Plan, paths: Iterable[str]) -> None:
    """Where letter case is ignored, a file comes back only if the one that now answers to its name goes."""
    for path, (_, now) in store.differences(plan.target.point, paths).items():
        if now and path not in plan.steps:
            removal = Difference(None, now)
            plan.steps[path] = plan.paths.get(path) or plan.others.setdefault(path, removal)


def _only(
    plan: Plan, names: list[str], differences: Mapping[str, Difference]
) -> tuple[list[str], list[SceneWay]]:
    """Its files, by their paths or their labels, and its objects."""
    call = plan.target.call
    parts = call.evidence.parts if call and call.evidence and plan.scenes else ()
    known = [part for part in parts if part.unit == "objects"]
    objects = {name for part in known for kind in ("removed", "changed") for name in part.names[kind]}
    by_label = defaultdict(list)
    for path, label in plan.labels.items():
        by_label[label].append(path)
    paths, wanted = [], []
    for name in names:
        if (path := name.replace("\\", "/")) in differences or name in by_label:
            paths += by_label.get(name, [path])
        elif name in objects or any(part.counts["removed"] > len(part.names["removed"]) for part in known):
            wanted.append(name)
        else:
            raise Conflict(Message("history.not_in_evidence", name=name, id=plan.target.point.id))
    return paths, [way._replace(only=wanted) for way in plan.scenes if wanted]


def _later_work(plan: Plan, is_whole: bool) -> Iterator[Message]:
    """Someone else's work on the chosen files, or what may be. What is still gone has none."""
    target, points = plan.target, {each.id: each for each in (plan.target.point, *plan.target.points)}
    own = {point.id for point in target.own}
    earlier = {step.then.content for step in plan.steps.values() if step.then}
    by_path = defaultdict(list)
    for change in plan.changes:
        by_path[change.path].append(change)
    for path, step in plan.steps.items():
        if not is_whole and not step.now:
            continue
        name, changes = plan.name(path), by_path[path]
        calls = {each.point: target.calls.get(each.point) for each in changes}
        restores = {id for id, call in calls.items() if call and call.restores and not target.call}
        chain = [each for each in changes if each.point in own | restores]
        if _is_foreign(step, chain, restores) and not uefn.is_level(path):
            since = [call for id, call in calls.items() if call and id not in own and not call.restores]
            at = clock(step.now.stamp[1] / 1e9) if step.now else ""
            yield Message(
                "restore.file_changed_at" if at else "restore.file_removed_since", path=name, time=at
            )
            for call in since:
                yield Message(
                    "restore.later_work", agent=call.agent, what=name, time=clock(call.started_at), id=call.id
                )
        elif any(points[each.point].is_doubtful for each in chain):
            yield Message("history.may_be_yours", path=name)
        elif _was_moved_in(step, target, earlier):
            yield Message("history.moved_in", path=name)


def _was_moved_in(step: Difference, target: Target, earlier: set[str]) -> bool:
    """A file to remove that is older than the point, and no other's content, may be the only copy."""
    if step.then or not step.now or (target.call and target.call.restores):
        return False
    return step.now.stamp[1] / 1e9 < target.point.at - CLOCK_SLACK_SECONDS and step.now.content not in earlier


def _is_foreign(step: Difference, chain: list[Change], restores: set[str]) -> bool:
    """Whether anything but the chain has changed a file. A restore may have been cut short
    before its turn.
    """
    start = signature(step.then)
    possible, foreign, is_foreign = {start}, set(), False
    for change in chain:
        if is_foreign := change.before != start and (is_foreign or change.before not in possible):
            foreign.add(change.before)
        is_foreign |= change.after in foreign  # As when a forced restore is undone.
        possible = {change.after, change.before} if change.point in restores else {change.after}
    return is_foreign or signature(step.now) not in possible


def _first_lines(lines: list[Message]) -> list[Message]:
    rest = len(lines) - MOST_LINES
    return lines[:MOST_LINES] + [Message("history.more", count=rest)] * (rest > 0)


# What the journal tells


def beyond_reach(calls: Sequence[Call], kept: set[str]) -> list[Message]:
    """What these calls did that no point holds."""
    marks = {mark for call in calls for mark in call.marks if call.script_argument and not call.tame}
    marks |= {mark for call in calls for mark in call.marks if mark != "files"}
    lines = [Message(f"restore.not_undone_{mark}") for mark in LASTING_MARKS if mark in marks]
    why: Counter[tuple[str, Message]] = Counter()
    for call in calls:
        reason = call.no_way_back or (None if call.id in kept else Message("history.before_its_point"))
        is_idle = call.harmless and not (call.evidence and call.evidence.verdict == "changed")
        is_covered = (
            reason and reason.code in ("history.changed_nothing", "restore.dropped") and call.id in kept
        )
        if reason and not is_covered and not is_idle and not call.restores:
            why[call.tool if call.connection == CLIENT else call.connection, reason] += 1
    said = (
        Message("history.calls_stay", count=count, where=at, why=reason)
        for (at, reason), count in why.items()
    )
    return _first_lines([*lines, *said])


def scene_changes(way: SceneWay) -> tuple[list[str], list[str]]:
    """The objects that would come back, and those that would go, as far as its calls were seen."""
    balance: Counter[str] = Counter()
    for call in way.calls:
        for part in call.evidence.parts if call.evidence else ():
            if part.unit == "objects":
                balance.update(part.names["removed"])
                balance.subtract(part.names["added"])
    return (list(way.only), []) if way.only else (sorted(+balance), sorted(-balance))


def later_calls(way: SceneWay, target: Target) -> list[Message]:
    """Those whose work on a scene would go, though they are not what is being undone."""
    own = {point.id for point in target.own}
    lines = [
        Message("restore.later_work", agent=call.agent, what=what, time=clock(call.started_at), id=call.id)
        for call in way.calls
        if call.id not in own and not call.restores and not call.undone_by
        if not call.evidence or call.evidence.verdict != "unchanged"
        for what in [call.evidence.headline() if call.evidence and call.evidence.parts else call.tool]
    ]
    return _first_lines(lines)


def undone(plan: Plan) -> dict[str, bool]:
    """The calls whose work goes, each with whether all of it does."""
    target = plan.target
    with_scene = {call.id: call for way in plan.scenes if not way.only for call in way.calls}
    touched = {*with_scene, *(way.calls[0].id for way in plan.scenes)}
    left = {each.id for each in (target.point, *target.points) if each.scene} - with_scene.keys()
    for change in plan.changes:
        # A plan for one call has not looked at the other files of later calls.
        is_unseen = bool(target.call) and change.point != target.point.id
        if change.path in plan.steps or change.path in plan.scene_files:
            touched.add(change.point)
        elif is_unseen or change.path in plan.paths or change.path in plan.others:
            left.add(change.point)
    calls = ({**with_scene, **target.calls}).values()
    found = {call.id: call.id not in left for call in calls if call.id in touched and not call.restores}
    if target.call and target.call.restores:
        found[target.call.id] = target.call.id not in left
    return found
