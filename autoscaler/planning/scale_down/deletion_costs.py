"""Sets pod-deletion-cost ahead of time, so that a ReplicaSet's scale-in empties the nodes that should go."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice

from autoscaler.model.decision import DeletionCost
from autoscaler.model.names import ZONE_LABEL
from autoscaler.model.pods import Pod, PodClass, Role
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo, Status
from autoscaler.planning.draft import Draft
from autoscaler.planning.scale_down.removal_order import first_to_go
from autoscaler.planning.scale_down.scale_in_order import Place, costs_for, have_rising_costs, scale_in_order
from autoscaler.settings.values import ScaleDownMode

# Pods get a cost on the surplus nodes, and on this share of the group besides, which the next scale-in
# would make surplus. They keep it until their node is twice as far back in the line.
_SHARE_AHEAD = 0.3
_MOST_WRITES = 100
_PAUSE_BETWEEN_WRITES = 5.0


def plan_deletion_costs(draft: Draft) -> tuple[DeletionCost, ...]:
    """Call it once all removals are decided."""
    cluster_state = draft.cluster_state
    cluster, groups = cluster_state.inputs.cluster, cluster_state.groups
    if cluster.stale or not (cluster.with_our_deletion_cost or any(map(_sets_costs, groups))):
        return ()
    places: dict[str, Place] = {}
    # Elsewhere our costs come off. A group that is held back keeps those that it has.
    cleared = {info.node.name: "" for info in cluster_state.unmanaged}
    for group in (each for each in groups if not (each.restrictions.frozen or each.restrictions.stale)):
        if not _sets_costs(group):
            cleared |= {info.node.name: group.name for info in group.node_infos}
        elif not group.restrictions.scale_down_blocked:
            places |= _places(draft, group)
    ours = (pod for _, pod in sorted(cluster.with_our_deletion_cost.items()) if pod.node in cleared)
    writes = [DeletionCost(pod, None, cleared[pod.node]) for pod in islice(ours, _MOST_WRITES)]
    for pods in _replica_sets(cluster.bound, cluster_state.node_infos) if places else ():
        # A ReplicaSet is written whole, as a part of its costs could make its zones uneven.
        if len(writes) < _MOST_WRITES:
            writes += _writes(pods, places)
    if len(writes) >= _MOST_WRITES and not cluster_state.inputs.dry_run:
        cluster_state.clock.set_timer(cluster_state.clock.now + _PAUSE_BETWEEN_WRITES)
    return tuple(writes)


def _sets_costs(group: NodeGroupState) -> bool:
    scale_down = group.settings.scale_down
    return scale_down.deletion_cost and scale_down.mode is not ScaleDownMode.NEVER


def _places(draft: Draft, group: NodeGroupState) -> dict[str, Place]:
    own = draft[group]
    ready = [info for info in group.node_infos if info.status is Status.READY and info not in own.leaving]
    staying = [info for info in ready if info not in own.replacements.reasons]
    places = {info.node.name: Place(group.name, 0.0, True, True) for info in ready}
    places |= {info.node.name: Place(group.name) for info in staying}
    ahead = max(len(staying) - own.filled, 0.0) + _SHARE_AHEAD * len(staying)
    most = max(len(staying) - max(group.min_size, 1), 0)
    for place, info in enumerate(islice(first_to_go(draft, group, staying), most), 1):
        places[info.node.name] = Place(group.name, place / len(staying), place <= ahead, place <= 2 * ahead)
    return places


def _replica_sets(classes: Iterable[PodClass], node_infos: list[NodeInfo]) -> Iterator[dict[str, list[Pod]]]:
    """The running pods of each, by zone."""
    found: dict[tuple[str, str], dict[str, list[Pod]]] = {}
    of_class = {
        cls: found.setdefault((cls.namespace, cls.owner.name), {})
        for cls in classes
        if cls.role is Role.WORKLOAD and not cls.surge and cls.owner and cls.owner.kind == "ReplicaSet"
    }
    for info in node_infos:
        zone = info.node.labels.get(ZONE_LABEL, "")
        for pod in info.load.pods:
            if (by_zone := of_class.get(pod.cls)) is not None and pod.delete_by is None:
                by_zone.setdefault(zone, []).append(pod)
    return (by_zone for _, by_zone in sorted(found.items()))


def _writes(by_zone: dict[str, list[Pod]], places: Mapping[str, Place]) -> list[DeletionCost]:
    pods = list(chain.from_iterable(by_zone.values()))
    ranked = [
        pod.has_our_deletion_cost
        for pod in pods
        if pod.deletion_cost is not None or pod.has_our_deletion_cost
    ]
    # Where its user has ranked one pod, our costs would change what that means.
    order = scale_in_order(by_zone.values(), places) if len(pods) > 1 and all(ranked) else []
    if len(order) == sum(ranked) and have_rising_costs(order):
        return []
    costs = costs_for(order)
    return [
        DeletionCost(pod, cost, places[pod.node].group)
        for pod in pods
        if pod.node in places
        and (cost := costs.get(pod.key)) != (pod.deletion_cost if pod.has_our_deletion_cost else None)
    ]
