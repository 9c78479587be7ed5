"""Whether the cluster can do without some nodes once it has certain new ones, and what that saves."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from heapq import heapify, heappop, heappush, nsmallest
from math import ceil
from typing import NamedTuple

from autoscaler.model.resources import sum_of
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.usage import in_nodes
from autoscaler.planning.consolidation.afterwards import nodes_missing_afterwards
from autoscaler.planning.consolidation.candidates import Candidate
from autoscaler.planning.consolidation.targets import requested_on
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.reasons import removed
from autoscaler.planning.scale_down.drain_trial import DrainTrials
from autoscaler.planning.scale_down.replacement import reschedule
from autoscaler.planning.scale_up.expander import Expander
from autoscaler.scheduling.rows import Tier

_MOST_GROUPS_ALONE = 12


class Offer(NamedTuple):
    candidates: Sequence[Candidate]
    targets: frozenset[str]
    added: dict[NodeGroupState, int]
    saving: float

    @property
    def merit(self) -> float:
        """The saving beyond what the disturbed pods call for."""
        return self.saving - sum(each.least_saving for each in self.candidates)


class _Quote(NamedTuple):
    offer: Offer
    launches: list[tuple[NodeGroupState, str]]  # each new node's group and zone
    has_spare_nodes: bool


def best_offer(
    expander: Expander, sets: Iterable[Sequence[Candidate]], avoided: tuple[int, ...]
) -> Offer | None:
    """For one of the sets. Changes nothing. Call it only in a plan that adds no other node."""
    # Best first. A set that has no quote yet stands in line with the most that it could save.
    line: list[tuple[float, int, int, Sequence[Candidate] | _Quote]] = [
        (_rank(Offer(each, frozenset(), {}, _saving(each, 0.0))), at, -1, each)
        for at, each in enumerate(sets)
    ]
    heapify(line)
    while line and line[0][0] <= 0:
        _, at, _, first = heappop(line)
        if not isinstance(first, _Quote):
            for number, quote in enumerate(filter(None, _quotes(expander, first, avoided))):
                heappush(line, (_rank(quote.offer), at, number, quote))
        elif _would_drain(expander.placer, first.offer.candidates, first.launches, avoided):
            return first.offer
    return None


def _rank(offer: Offer) -> float:
    return -round(offer.merit, 9)


def _saving(candidates: Sequence[Candidate], cost: float) -> float:
    return round(sum(each.price.hourly for each in candidates) - cost, 6)


def _quotes(
    expander: Expander, candidates: Sequence[Candidate], avoided: tuple[int, ...]
) -> Iterator[_Quote | None]:
    if len({each.price.is_estimate for each in candidates}) > 1:
        return
    targets = frozenset.intersection(*(each.targets for each in candidates))
    yield (mixed := _quote(expander, candidates, targets, avoided))
    # The cheapest packing may not be the cheapest once each of its groups has its spare room.
    if mixed and mixed.has_spare_nodes and len(targets) > 1:
        requested = sum_of(requested_on(each.node_info) for each in candidates)
        costs = {
            option.group.name: option.own_price * ceil(in_nodes(requested, option.room))
            for option in expander.options
            if option.group.name in targets
        }
        for name in sorted(nsmallest(_MOST_GROUPS_ALONE, costs, key=costs.__getitem__)):
            yield _quote(expander, candidates, frozenset([name]), avoided)


def add_replacements(
    expander: Expander, candidates: Sequence[Candidate], targets: frozenset[str], avoided: tuple[int, ...]
) -> int | None:
    """Takes the nodes out of the draft, and adds what their pods and the policies then need.

    Returns how many of the new nodes are for the policies, or None if it cannot be done.
    """
    draft, placer = expander.draft, expander.placer
    batches = _take_out(placer, candidates, avoided)
    for batch in batches:
        batch.only_groups = targets
    expander.scale_up_for(batches)
    if any(batch.unplaced for batch in batches):
        return None
    expander.keep_packed_nodes()
    leaving, spare = Counter(each.group for each in candidates), 0
    for group in _affected(placer, candidates, batches):
        own = draft[group]
        # What the policies would ask for afterwards is part of the price.
        missing = nodes_missing_afterwards(placer, group)
        if group in leaving:
            going = leaving[group] + len(own.memory.unneeded_since)
            missing = max(missing, group.min_size - (own.target_size - going))
        if missing > 0 and (group.name not in targets or missing > draft.limits.nodes_for(group)):
            return None
        expander.add_empty_nodes(group, missing)
        spare += missing
    return spare


def _quote(
    expander: Expander, candidates: Sequence[Candidate], targets: frozenset[str], avoided: tuple[int, ...]
) -> _Quote | None:
    draft, prices = expander.draft, expander.draft.cluster_state.prices
    with draft.attempt():
        if (spare := add_replacements(expander, candidates, targets, avoided)) is None:
            return None
        added = {group: draft[group].growth for group in draft.cluster_state.groups if draft[group].growth}
        launches = [
            (group, zone)
            for group in added
            for zone, nodes in draft[group].zone_counts.items()
            for _ in range(nodes - group.zones.counts[zone])
        ]
    cost = sum(nodes * price.hourly for group, nodes in added.items() if (price := prices.of_new_node(group)))
    return _Quote(Offer(candidates, targets, added, _saving(candidates, cost)), launches, spare > 0)


def _would_drain(
    placer: Placer,
    candidates: Sequence[Candidate],
    launches: list[tuple[NodeGroupState, str]],
    avoided: tuple[int, ...],
) -> bool:
    """The tests that the drains must pass once the new nodes are Ready, when the scheduler sees them all."""
    draft = placer.draft
    with draft.attempt():
        for group, zone in launches:
            placer.table.set_tier(placer.add_node(group, zone), Tier.READY)
            draft[group].add_capacity(group.node_room)
        for each in candidates:
            placer.set_closed(each.node_info, True)
        with draft.attempt():
            batches = _take_out(placer, candidates, avoided)
            if any(batch.unplaced for batch in batches) or any(
                nodes_missing_afterwards(placer, group) for group in _affected(placer, candidates, batches)
            ):
                return False
        trials = DrainTrials(placer)
        return not any(trials.take_out(each.group, each.node_info, is_exact=True) for each in candidates)


def _affected(
    placer: Placer, candidates: Sequence[Candidate], batches: list[PodBatch]
) -> list[NodeGroupState]:
    hosts = (placer.group_at(row) for batch in batches for row, _, _ in batch.placed)
    return list(dict.fromkeys(filter(None, [*(each.group for each in candidates), *hosts])))


def _take_out(placer: Placer, candidates: Sequence[Candidate], avoided: tuple[int, ...]) -> list[PodBatch]:
    for each in candidates:
        placer.set_closed(each.node_info, True)
        placer.draft[each.group].add_capacity(each.node_info.rooms(), -1)
    return [
        batch
        for each in sorted(candidates, key=lambda each: each.node_info.node.name)
        for batch in reschedule(placer, each.group, each.node_info, removed.NOT_NEEDED, avoided)
    ]
