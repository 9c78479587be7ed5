"""Adds the nodes that pending pods will need beyond the tightest packing, which the scheduler ignores.

Neither the order in which nodes join nor that of the scheduler's queue is known, so several are played.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from hashlib import blake2s
from itertools import groupby, islice
from math import ceil
from typing import NamedTuple

from autoscaler.model.plan import Verdict
from autoscaler.model.pods import Pod, PodClass
from autoscaler.model.state import NewestPods
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.placement.joining import JoiningNodes, Run
from autoscaler.planning.placement.pod_batch import PodBatch, Purpose, packing_order
from autoscaler.planning.reasons import growth
from autoscaler.planning.scale_up.expander import Expander
from autoscaler.scheduling.fit import needs_only_resources
from autoscaler.scheduling.rows import Tier
from autoscaler.settings.values import Packing

_ORDERS = 12
# The share of them that may still leave pods pending. Real orders differ less, and so fail less often.
_MAY_FAIL = 0.2
# If this many orders in a row need no margin, the rest are not played.
_FIRST_ORDERS = 4
_STEPS = 30_000
# Beyond this many classes times joins, several nodes join at a time.
_MOST_TURNS = 1500
# Of the nodes that are on their way.
_LARGEST_SHARE = 0.5
# The scheduler's longest back-off, by which a pod can fall behind younger ones.
_QUEUE_DELAY = 10.0
_ON_THEIR_WAY = (Verdict.SCALE_UP, Verdict.AWAITS_NODE)

_Waiting = dict[PodBatch, list[Pod]]


class _Shortfall(NamedTuple):
    """What one order leaves pending, and the nodes that those pods need."""

    order: int
    pods: int
    nodes: Counter[NodeGroupState]


class Margin:
    def __init__(self, expander: Expander, takes_packed_nodes: Callable[[NodeGroupState], bool]) -> None:
        self._expander, self._takes_packed_nodes = expander, takes_packed_nodes
        self._placer, self._draft = expander.placer, expander.draft
        self._joining = JoiningNodes(self._placer)
        self.next_state: NewestPods | None = None

    def add_for(self, batches: Sequence[PodBatch]) -> None:
        """Call it once the policies have been asked: the nodes that they add are a margin too."""
        if not (groups := self._groups_with_a_margin(batches)):
            return
        waiting = {batch: pods for batch in batches if (pods := _awaiting_nodes(batch))}
        if not self._order_matters(waiting):
            return
        # Only once for the same pods, or each plan of a boot would add whatever it happens to find.
        checked, newest = self._draft.cluster_state.inputs.state.margin_checked_for, _newest(waiting)
        self.next_state = max(checked or newest, newest)
        if self.next_state == checked and not any(batch.gets_a_node for batch in waiting):
            return
        most, orders = int(_LARGEST_SHARE * len(self._joining_rows())), list(range(_ORDERS))
        added: list[NodeGroupState] = []
        left = may_fail = 0
        # The new nodes join at any point too, so the orders that fell short are played again with them.
        while len(added) < most and (shortfalls := self._shortfalls(waiting, groups, orders)):
            may_fail = may_fail if added else int(_MAY_FAIL * len(shortfalls))
            failed = sorted((each for each in shortfalls if each.nodes), key=lambda each: -each.nodes.total())
            if len(failed) <= may_fail:
                break
            if not (more := self._add(failed, min(failed[may_fail].nodes.total(), most - len(added)))):
                break
            added += more
            left, orders = left or failed[may_fail].pods, [each.order for each in failed]
        for group, nodes in Counter(added).items():
            self._draft[group].explain("binpack", growth.margin(nodes, left))

    def _shortfalls(self, waiting: _Waiting, groups: frozenset[str], orders: list[int]) -> list[_Shortfall]:
        found: list[_Shortfall] = []
        for order in orders:
            if self._joining.steps >= _STEPS or (shortfall := self._play(waiting, groups, order)) is None:
                break
            found.append(shortfall)
            if (
                len(found) == _FIRST_ORDERS
                and len(orders) == _ORDERS
                and not any(each.nodes for each in found)
            ):
                break
        return found

    def _add(self, failed: list[_Shortfall], nodes: int) -> list[NodeGroupState]:
        """Which group falls short depends on the order, so each gets its share of all the shortfalls."""
        weights = sum((each.nodes for each in failed), Counter[NodeGroupState]())
        added: list[NodeGroupState] = []
        shares = dict.fromkeys(weights, 0.5)
        while len(added) < nodes and (groups := list(filter(self._draft.may_add_for_pods, weights))):
            added.append(group := max(groups, key=lambda each: weights[each] / shares[each]))
            shares[group] += 1
            self._expander.add_empty_nodes(group, 1)
        return added

    def _order_matters(self, waiting: _Waiting) -> bool:
        if not 1 < len(waiting) <= _MOST_TURNS:
            return False
        table, classes = self._placer.table, [batch.cls for batch in waiting]
        are_alike = len({(cls.requests, cls.node_rules) for cls in classes}) == 1
        return not (are_alike and all(needs_only_resources(table, cls) for cls in classes))

    def _groups_with_a_margin(self, batches: Sequence[PodBatch]) -> frozenset[str]:
        """Only those that grow anyway, so that no forecast starts a dearer group."""
        unsure = {batch.held.group for batch in batches if batch.held}
        return frozenset(
            group.name
            for group in self._draft.cluster_state.groups
            if (self._draft[group].growth or group.upcoming_count)
            and group.settings.packing is Packing.SCHEDULER
            and group.name not in unsure
            and self._draft.may_add_for_pods(group)
            and self._takes_packed_nodes(group)
        )

    def _joining_rows(self) -> list[int]:
        tiers = self._placer.table.rows.tier
        rows: list[int] = ((tiers == Tier.UPCOMING.value) | (tiers == Tier.NEW.value)).nonzero()[0].tolist()
        return rows

    def _play(self, waiting: _Waiting, groups: frozenset[str], order: int) -> _Shortfall | None:
        """None if it takes too many steps."""
        rows = self._joining_rows()
        with self._draft.attempt():
            for batch in waiting:
                for row, pods, verdict in batch.placed:
                    if verdict in _ON_THEIR_WAY:
                        self._placer.table.add(batch.cls, row, -pods)
            left = self._joining.play(
                _queue(waiting, order),
                sorted(rows, key=partial(_chance, order)),
                at_a_time=ceil(len(rows) * len(waiting) / _MOST_TURNS),
                most_steps=2 * _STEPS,
            )
            if left is None:
                return None
            rest = [PodBatch(cls, left[cls], only_groups=groups) for cls in sorted(left, key=packing_order)]
            self._expander.scale_up_for(rest, effort=0)
            return _Shortfall(order, left.total(), Counter(self._expander.keep_packed_nodes()))


def _newest(waiting: _Waiting) -> NewestPods:
    created = max(pods[-1].created for pods in waiting.values())
    return NewestPods(created, sum(pod.created == created for pods in waiting.values() for pod in pods))


def _awaiting_nodes(batch: PodBatch) -> list[Pod]:
    """None of a batch that earlier nodes have failed: it gets no more than it is sure to need."""
    if batch.purpose is not Purpose.PENDING or batch.is_in_doubt or batch.only_groups is not None:
        return []
    pods = iter(batch.pods)
    spots = [(list(islice(pods, count)), verdict) for _, count, verdict in batch.placed]
    return [pod for placed, verdict in spots if verdict in _ON_THEIR_WAY for pod in placed]


def _queue(waiting: _Waiting, order: int) -> list[Run]:
    """By priority, and then by the time of the last attempt, which pods of one class tend to share."""
    runs: list[tuple[int, float, PodClass, int]] = []
    for batch, pods in waiting.items():
        delay = _QUEUE_DELAY * _chance(order, batch.pods[0].key)
        for created, alike in groupby(pod.created for pod in pods):
            runs.append((-batch.cls.priority, created + delay, batch.cls, len(list(alike))))
    return [Run(cls, pods) for _, _, cls, pods in sorted(runs, key=lambda run: run[:2])]


def _chance(*key: object) -> float:
    """From 0 to 1, and the same for the same key."""
    return int.from_bytes(blake2s(repr(key).encode(), digest_size=4).digest()) / 2**32
