"""The nodes that may cost more than their pods need, and the sets of them that are worth a trial."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress
from math import inf, isclose

import numpy as np

from autoscaler.model.resources import CPU, MEMORY, PODS, Resources, fits_within, less, sum_of
from autoscaler.model.state import ConsolidationState
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo, Status
from autoscaler.planning.clusterstate.prices import Price
from autoscaler.planning.clusterstate.usage import in_nodes
from autoscaler.planning.consolidation.targets import Targets, requested_on
from autoscaler.planning.draft import Draft
from autoscaler.planning.reasons import kept
from autoscaler.planning.scale_down.drain_trial import node_blocker
from autoscaler.planning.scale_down.replacement import check_windows, why_it_stays
from autoscaler.scheduling.rows import Mask
from autoscaler.settings.values import Consolidation, ScaleDownMode

# The least saving rises with the pods that a node's drain disturbs, in percent for each.
_PERCENT_PER_POD = 0.2
# Spot prices drift, and the cheaper pool is often the one that is taken back sooner.
_LEAST_PERCENT_OFF_SPOT = 30.0
_SET_SIZES = range(2, 11)
# A node whose size is this close to that of its group's next node is of the same type.
_SAME_SIZE = 0.05


@dataclass(slots=True, eq=False)
class Candidate:
    group: NodeGroupState
    node_info: NodeInfo
    price: Price
    least_saving: float  # what makes it worth disturbing its pods
    waste: float  # what it costs beyond the cheapest room for its pods
    _groups: list[NodeGroupState]
    _is_target: Mask

    @property
    def targets(self) -> frozenset[str]:
        """The groups that may add nodes in its place."""
        return frozenset(group.name for group in compress(self._groups, self._is_target))


def move_key(source: str, target: str) -> str:
    return f"{source} {target}"


def find_candidates(
    draft: Draft,
    settings: Consolidation,
    saved: ConsolidationState,
    targets: Targets,
    takes_pods: Callable[[NodeGroupState], bool],
) -> list[Candidate]:
    """The most waste for each pod first. Whether each `may_drain` is left to the caller, who needs few."""
    growable = np.array([_may_grow(draft, g) and takes_pods(g) for g in targets.groups], dtype=np.bool_)
    found = []
    free = _free_room(draft)
    for group in (each for each in draft.cluster_state.groups if _may_shrink(draft, each)):
        allowed = growable & targets.no_lower_in_rank_than(group)
        if saved.moves:
            allowed &= np.array(
                [move_key(g.name, group.name) not in saved.moves for g in targets.groups], dtype=np.bool_
            )
        for candidate in _candidates_of(draft, settings, group, targets, allowed):
            # A full node wastes nothing, but is not needed if the others have room for its pods.
            if candidate.least_saving > 0 and (
                candidate.waste >= candidate.least_saving or fits_within(candidate.node_info.rooms(), free)
            ):
                found.append(candidate)
    found.sort(key=lambda each: (-each.waste / (_pods(each.node_info) + 1), each.node_info.node.name))
    return found


def explain_dear_nodes(draft: Draft, settings: Consolidation, targets: Targets) -> None:
    """Gives a reason for each node that has a cheaper match and cannot even be tried."""
    for group in draft.cluster_state.groups:
        own = draft[group]
        ready = [i for i in group.node_infos if i.status is Status.READY and i not in own.kept]
        if group.settings.scale_down.mode is ScaleDownMode.NEVER or not ready:
            continue
        dearest = max(draft.cluster_state.prices.of_node(info, group).hourly for info in group.node_infos)
        if not (allowed := targets.no_lower_in_rank_than(group) & (targets.hourly < dearest)).any():
            continue
        prices = [_price_of(draft, group, info) for info in ready]
        most = [
            [p.hourly - _least_saving(settings, group, info, p)]
            for info, p in zip(ready, prices, strict=True)
        ]
        cheaper = allowed & (targets.hourly * np.ceil(targets.nodes_needed(ready)) <= np.array(most))
        for at in cheaper.any(axis=1).nonzero()[0].tolist():
            node_info = ready[at]
            if not (matches := cheaper[at] & targets.suit_a_pod([node_info])[0]).any():
                continue
            why = node_blocker(draft, group, node_info) or why_it_stays(draft, group, node_info)
            if not why and prices[at].is_estimate not in targets.is_estimate[matches]:
                why = kept.PRICES_DIFFER_IN_KIND
            if why and node_info not in own.leaving:
                own.keep(node_info, kept.cheaper_but(why))


def sets_to_try(candidates: list[Candidate]) -> Iterator[tuple[Candidate, ...]]:
    """Each alone, and then the first few: of each group, whose pods are alike, and of all."""
    by_group: dict[NodeGroupState, list[Candidate]] = {}
    for candidate in candidates:
        yield (candidate,)
        by_group.setdefault(candidate.group, []).append(candidate)
    lines = [*by_group.values(), candidates]
    yield from dict.fromkeys(tuple(line[:size]) for size in _SET_SIZES for line in lines if len(line) >= size)


def _free_room(draft: Draft) -> Resources:
    ready = [info for info in draft.cluster_state.node_infos if info.status is Status.READY]
    return less(sum_of(info.node.allocatable for info in ready), sum_of(info.load.total for info in ready))


def _may_grow(draft: Draft, group: NodeGroupState) -> bool:
    is_busy = group.upcoming_count or draft[group].removing or draft[group].discarded
    return group.template is not None and draft.may_add_for_pods(group) and not is_busy


def _may_shrink(draft: Draft, group: NodeGroupState) -> bool:
    clock, settings, restrictions = draft.cluster_state.clock, group.settings, group.restrictions
    last_scale_up = group.saved.last_scale_up
    return not (
        settings.scale_down.mode is not ScaleDownMode.DRAIN
        or restrictions.scale_down_blocked
        or restrictions.stale
        or group.upcoming_count
        or draft[group].removing
        or draft[group].replacements.started
        or (last_scale_up and clock.set_timer(last_scale_up + settings.cooldowns.scale_down).is_running)
        or check_windows(group, clock)
    )


def _is_free(draft: Draft, group: NodeGroupState, node_info: NodeInfo) -> bool:
    """Whether nothing else in this plan has a use for the node, or is about to remove it."""
    own = draft[group]
    return (
        node_info.status is Status.READY
        and not node_info.is_empty(draft.cluster_state.clock.now)
        and not draft.receives_pods(node_info)
        and node_info.node.name not in own.memory.unneeded_since
    )


def may_drain(draft: Draft, candidate: Candidate) -> bool:
    group, node_info = candidate.group, candidate.node_info
    why = (
        node_blocker(draft, group, node_info)
        or why_it_stays(draft, group, node_info)
        or draft.evictions.reason_to_wait(group, node_info)
    )
    if why:
        draft.cluster_state.clock.set_timer(why.until)
    return why is None


def _candidates_of(
    draft: Draft, settings: Consolidation, group: NodeGroupState, targets: Targets, allowed: Mask
) -> Iterator[Candidate]:
    if not (free := [node_info for node_info in group.node_infos if _is_free(draft, group, node_info)]):
        return
    prices = [_price_of(draft, group, node_info) for node_info in free]
    is_comparable = targets.is_estimate == np.array([[price.is_estimate] for price in prices])
    suitable = allowed & is_comparable & targets.suit_a_pod(free)
    if (own := targets.index.get(group)) is not None:
        suitable[:, own] &= [info.is_drifted and _launches_another_size(group, info) for info in free]
    costs = np.min(targets.hourly * targets.nodes_needed(free), axis=1, where=suitable, initial=inf)
    for node_info, price, takers, cost in zip(free, prices, suitable, costs.tolist(), strict=True):
        # Free room on nodes that stay is taken to cost what the node's own does.
        cost = min(cost, price.hourly * in_nodes(requested_on(node_info), node_info.rooms()))
        least = _least_saving(settings, group, node_info, price)
        yield Candidate(group, node_info, price, least, price.hourly - cost, targets.groups, takers)


def _price_of(draft: Draft, group: NodeGroupState, node_info: NodeInfo) -> Price:
    """A `template` that understates a group's nodes must not make them look dearer than its next one."""
    prices = draft.cluster_state.prices
    own, declared = prices.of_node(node_info, group), prices.of_new_node(group)
    is_declared = own.is_estimate and group.settings.template.allocatable and not node_info.is_drifted
    return min(own, declared) if is_declared and declared and declared.is_estimate else own


def _least_saving(settings: Consolidation, group: NodeGroupState, node_info: NodeInfo, price: Price) -> float:
    percent = max(
        settings.min_saving, _PERCENT_PER_POD * _pods(node_info), _LEAST_PERCENT_OFF_SPOT * group.is_spot
    )
    return price.hourly * min(percent, 100) / 100


def _launches_another_size(group: NodeGroupState, node_info: NodeInfo) -> bool:
    """Where the cloud chooses among machine types, it may well choose the old node's again."""
    assert group.template
    templates, own = group.template.template_nodes.values(), node_info.node.allocatable
    shapes = [each.node.allocatable for template in templates for each in template.variants or (template,)]
    return not any(
        all(isclose(shape.get(r, 0), own.get(r, 0), rel_tol=_SAME_SIZE) for r in (CPU, MEMORY))
        for shape in shapes
    )


def _pods(node_info: NodeInfo) -> int:
    return node_info.load.workload.get(PODS, 0)
