"""From pending pods to batches, and from batches back to a verdict on each pod."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from autoscaler.model.frozen import FrozenMap
from autoscaler.model.plan import Verdict
from autoscaler.model.pods import KUBE_SCHEDULERS, Pod, PodClass, Role
from autoscaler.planning.clusterstate.cluster import ClusterState
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import Status
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.reasons import Reason, growth, verdicts
from autoscaler.planning.scale_up.obstacles import Obstacle, describe_obstacle, why_no_node_is_added
from autoscaler.scheduling.fit import needs_only_resources


class PodVerdict(NamedTuple):
    pods: list[Pod]
    verdict: Verdict
    group: str | None
    why: Reason


def pending_batches(
    placer: Placer, served_apart: Container[str] = ()
) -> tuple[list[PodBatch], list[PodVerdict]]:
    """Also returns the verdicts on pods that are not asking for a node."""
    cluster_state, asking, ignored = placer.cluster_state, [], []
    for key, pod in sorted(cluster_state.inputs.cluster.pending.items()):
        if pod.cls.role is Role.PLACEHOLDER or key in served_apart:
            continue
        if why := why_ignored(pod, cluster_state):
            cluster_state.clock.set_timer(why.until)
            ignored.append(PodVerdict([pod], Verdict.IGNORED, None, why))
        else:
            asking.append(pod)
    return batches_of(placer, asking), ignored


def batches_of(placer: Placer, pending: Iterable[Pod]) -> list[PodBatch]:
    """Pods that no scheduling rule tells apart are one batch, which has the class of the oldest."""
    oldest_first = sorted(pending, key=attrgetter("created"))
    classes = dict.fromkeys([pod.cls for pod in oldest_first])
    siblings = Counter([(cls.namespace, cls.owner) for cls in classes])
    for owner in placer.owners_with_a_stuck_pod.intersection(siblings):
        del siblings[owner]
    alike: dict[PodClass, list[Pod]] = {}
    pods_of = {
        cls: alike.setdefault(
            _as_scheduled(placer, cls) if siblings[cls.namespace, cls.owner] > 1 else cls, []
        )
        for cls in classes
    }
    for pod in oldest_first:
        pods_of[pod.cls].append(pod)
    return [PodBatch(pods[0].cls, len(pods), pods=pods) for pods in alike.values()]


def _as_scheduled(placer: Placer, cls: PodClass) -> PodClass:
    """Without the labels that no rule reads, such as each pod's index in its Job."""
    read = placer.table.counter.selected_labels
    return replace(cls, labels=FrozenMap([label for label in cls.labels.items() if label[0] in read]))


def judge(placer: Placer, batches: list[PodBatch]) -> Iterator[PodVerdict]:
    held_back: Counter[tuple[NodeGroupState, Reason]] = Counter()
    obstacles: dict[Hashable, Obstacle] = {}  # many Jobs ask for the same
    for batch in (batch for batch in batches if batch.pods):
        pods = iter(batch.pods)
        for row, count, verdict in batch.placed:
            group = placer.group_at(row)
            why = _where(placer, batch, row, verdict)
            yield PodVerdict(list(islice(pods, count)), verdict, group.name if group else None, why)
        if batch.unplaced and batch.held:
            verdict, name, why = batch.held
            yield PodVerdict([next(pods)], verdict, name, why)
            rest = Verdict.AT_LIMIT if verdict in (Verdict.SCALE_UP, Verdict.AWAITS_NODE) else verdict
            yield PodVerdict(list(pods), rest, name, why)
        elif batch.unplaced:
            cls = batch.cls
            ask = (cls.requests, cls.node_rules) if needs_only_resources(placer.table, cls) else cls
            obstacle = obstacles[ask] = obstacles.get(ask) or why_no_node_is_added(placer, batch)
            group = obstacle.group
            yield PodVerdict(
                list(pods), obstacle.verdict, group.name if group else None, describe_obstacle(obstacle)
            )
            if group:
                held_back[group, obstacle.why] += batch.unplaced
    for (group, why), count in held_back.items():
        placer.draft[group].explain("limits", growth.no_node_for_pods(count, why))


def why_ignored(pod: Pod, cluster_state: ClusterState) -> Reason | None:
    cls = pod.cls
    least = cluster_state.inputs.settings.ignore_priority_below
    if cls.gated:
        return verdicts.GATED
    if cls.role is not Role.WORKLOAD:
        return verdicts.SYSTEM_POD
    if cls.scheduler not in KUBE_SCHEDULERS and pod.refusal is None:
        return verdicts.not_marked_unschedulable(cls.scheduler)
    if least is not None and cls.priority < least:
        return verdicts.low_priority(cls.priority, least)
    if cls.scale_up_delay and cluster_state.clock.now < (until := pod.created + cls.scale_up_delay):
        return verdicts.scale_up_delay(until).lasting_until(until)
    return None


def _where(placer: Placer, batch: PodBatch, row: int, verdict: Verdict) -> Reason:
    node_info, group = placer.node_at(row), placer.group_at(row)
    if node_info is None:
        assert group
        if verdict is Verdict.SCALE_UP:
            return verdicts.gets_new_node(batch.cls.requests, group.name)
        return verdicts.fits_upcoming_node(group.name)
    name = node_info.node.name
    if verdict is Verdict.FITS_EXISTING:
        return verdicts.has_room(name, batch.awaits_a_removal)
    if verdict is Verdict.PREEMPTS:
        return verdicts.preempts(name)
    if node_info.node.removal:
        return verdicts.fits_reclaimed_node(name)
    if node_info.status is Status.STARTING:
        return verdicts.fits_starting_node(name)
    return verdicts.fits_after_others(name)
