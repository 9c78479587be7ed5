"""What a recording's pods show of demand, apart from what was done to them.

A pod and those that replaced it are one replica. So evictions change no demand, and a replay makes its own.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from autoscaler.model.frozen import FrozenMap
from autoscaler.model.pods import Pod, PodClass, Role
from autoscaler.model.resources import PODS
from autoscaler.simulation.jobs import Job, Profile
from autoscaler.simulation.pod_classes import workload_of
from autoscaler.simulation.recorded.format import Life
from autoscaler.simulation.recorded.reading import Recording
from autoscaler.simulation.services.inventory import RUN_TO_COMPLETION, ordinals_of, shared_part
from autoscaler.simulation.services.replicas import Change

Replica = list[Life]  # each pod replaced the one before

_REPLACES_AT_ONCE = ("ReplicaSet", "ReplicationController")
_REVISION_LABEL = "controller-revision-hash"
# How soon a controller makes a successor. A Job backs off for up to six minutes.
_PROMPTLY, _AFTER_A_DISRUPTION, _AFTER_A_BACKOFF = 3.0, 30.0, 600.0
# A ReplicaSet that shrinks ranks its pods once, so deletions that follow closely are one change.
_ONE_CHANGE_GAP, _ONE_CHANGE_LONGEST = 1.0, 10.0


@dataclass
class RecordedDemand:
    pods: list[Pod] = field(default_factory=list)  # there at the start, and kept by a controller
    scalable: dict[str, list[Pod]] = field(default_factory=dict)  # by workload: every pod that it had
    changes: list[Change] = field(default_factory=list)  # by time
    jobs: list[Job] = field(default_factory=list)  # all other pods, by arrival


def demand_of(recording: Recording) -> RecordedDemand:
    found, start = RecordedDemand(), recording.start
    by_owner: dict[object, list[Life]] = {}
    for life in recording.pods:
        if life.cls.role is Role.WORKLOAD:
            by_owner.setdefault((life.cls.namespace, life.cls.owner or life.name), []).append(life)
        elif _is_there(life, start):
            found.pods.append(as_pod(life, start))
    for lives in by_owner.values():
        pods = [as_pod(life, start) for life in lives]
        owner = lives[0].cls.owner
        kind = owner.kind if owner else "Pod"
        is_stateful = bool(owner and kind == "StatefulSet" and ordinals_of(owner.name, pods))
        replicas = [each for each in _replicas(lives, kind) if (each[-1].leaving or recording.end) >= start]
        if is_stateful or kind in _REPLACES_AT_ONCE:
            found.scalable.setdefault(workload_of(pods[0]), []).extend(pods)
            found.pods += [pod for pod, life in zip(pods, lives, strict=True) if _is_there(life, start)]
            found.changes += _changes(replicas, start, is_stateful)
            continue
        for replica in replicas:
            if kind not in RUN_TO_COMPLETION and _is_there(replica[0], start) and not replica[-1].leaving:
                found.pods.append(as_pod(replica[0], start))
            else:
                found.jobs.append(_job(replica, recording, kind not in RUN_TO_COMPLETION))
    found.changes.sort(key=attrgetter("time"))
    found.jobs.sort(key=attrgetter("arrival"))
    return found


def as_pod(life: Life, start: float) -> Pod:
    """As it was at the start. Only a pod that never became ready is taken to be failing."""
    is_bound = life.bound is not None and life.bound <= start
    return Pod(
        name=life.name,
        uid=life.id,
        cls=life.cls,
        node=life.node if is_bound else "",
        created=life.created,
        started=life.bound if is_bound else None,
        ready=is_bound and life.ready is not None,
        deletion_cost=life.deletion_cost,
    )


def _is_there(life: Life, moment: float) -> bool:
    return life.created <= moment and (life.leaving is None or life.leaving > moment)


def _replicas(lives: Sequence[Life], kind: str) -> Iterator[Replica]:
    """Takes one owner's pods, the oldest first."""
    firsts = list(lives)
    successors: dict[int, Life] = {}
    for life in sorted((each for each in lives if each.leaving), key=attrgetter("leaving")):
        if (position := _successor(life, firsts, kind)) is not None:
            successors[id(life)] = firsts.pop(position)
    for first in firsts:
        replica = [first]
        while successor := successors.get(id(replica[-1])):
            replica.append(successor)
        yield replica


def _successor(life: Life, candidates: Sequence[Life], kind: str) -> int | None:
    assert life.leaving
    if kind in RUN_TO_COMPLETION and not life.disruption:
        return None
    if is_prompt := kind in _REPLACES_AT_ONCE:
        latest = life.leaving + (_AFTER_A_DISRUPTION if life.disruption else _PROMPTLY)
    else:
        latest = (life.gone or life.leaving) + (_AFTER_A_BACKOFF if life.disruption else _AFTER_A_DISRUPTION)
    may_be_renamed = is_prompt or (life.disruption and kind != "StatefulSet")
    left = life.leaving - life.within
    # A successor can show just before its predecessor leaves, but a pod from then may also be a sibling.
    for since, until in ((left, latest + life.within), (left - _ONE_CHANGE_GAP, left)):
        for position in range(bisect_left(candidates, since, key=attrgetter("created")), len(candidates)):
            other = candidates[position]
            if other.created > until:
                break
            if other.created > life.created and (may_be_renamed or other.name == life.name):
                return position
    return None


def _changes(replicas: Sequence[Replica], start: float, is_stateful: bool) -> Iterator[Change]:
    """Those of one ReplicaSet or StatefulSet."""
    events = [(max(each[0].created, start), 1, each[0]) for each in replicas]
    events += [(each[-1].leaving, -1, each[-1]) for each in replicas if each[-1].leaving]
    events += [(max(life.created, start), 0, life) for each in replicas for life in each[1:]]
    count = 0
    seen: set[object] = set()
    template: PodClass | None = None
    for time, steps, pods in _in_batches(sorted(events, key=lambda event: (event[0], -event[1])), start):
        count += steps
        unseen = [life for life in pods if _revision(life) not in seen]
        seen.update(map(_revision, pods))
        if unseen:
            template = shared_part(as_pod(max(unseen, key=attrgetter("created")), start))
        if steps or unseen:
            rolls_out = is_stateful and bool(unseen) and time > start
            yield Change(time, workload_of(as_pod(pods[0], start)), count, rolls_out, template)


def _in_batches(
    events: Iterable[tuple[float, int, Life]], start: float
) -> list[tuple[float, int, list[Life]]]:
    batches: list[tuple[float, int, list[Life]]] = []
    last_time, last_step = 0.0, None
    for time, step, life in events:
        began = batches[-1][0] if batches else 0.0
        is_close = time - last_time <= _ONE_CHANGE_GAP and time - began <= _ONE_CHANGE_LONGEST
        if step == last_step and is_close and (began > start or time == start):
            _, steps, pods = batches.pop()
            pods.append(life)
            batches.append((began, steps + step, pods))
        else:
            batches.append((time, step, [life]))
        last_time, last_step = time, step
    return batches


def _revision(life: Life) -> object:
    return life.cls.requests, life.cls.labels.get(_REVISION_LABEL)


def _job(replica: Replica, recording: Recording, is_service: bool) -> Job:
    start, end = recording.start, recording.end
    first = as_pod(replica[0], start)
    arrival = max(first.created, start)
    # A pod that never got a node was wanted for as long as it waited.
    ran = [each for each in replica if each.bound is not None] or replica
    times = [max((each.gone or end) - max(each.bound or each.created, start), 0.0) for each in ran]
    duration = sum(times) if is_service else times[-1]
    profile = Profile(
        requests=FrozenMap({name: amount for name, amount in first.cls.requests.items() if name != PODS}),
        workload=workload_of(first),
        is_service=is_service,
        cls=first.cls,
    )
    outlasts = replica[-1].gone is None
    return Job(arrival, end - arrival + 1 if outlasts else duration, profile, bool(first.node), first)
