"""Adds the nodes that pending pods will need beyond the tightest packing, which the scheduler ignores.

Neither the order in which nodes join nor that of the scheduler's queue is known, so several are played.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice
from math import ceil, inf
from typing import NamedTuple

from autoscaler.model.plan import Verdict
from autoscaler.model.pods import Pod
from autoscaler.model.state import NewestPods
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.placement.joining import JoiningNodes
from autoscaler.planning.placement.pod_batch import PodBatch, Purpose, packing_order
from autoscaler.planning.reasons import growth
from autoscaler.planning.scale_up.expander import Expander
from autoscaler.planning.scale_up.margin.allowance import MarginAllowance
from autoscaler.planning.scale_up.margin.orders import joining_order, queue_order
from autoscaler.planning.scale_up.options import ExpansionOption
from autoscaler.planning.scale_up.pending import PodVerdict
from autoscaler.scheduling.fit import Spot, needs_only_resources
from autoscaler.scheduling.rows import Tier
from autoscaler.settings.values import Packing

_ORDERS = 12
# The share of them that may still leave pods pending. Real orders differ less, and so fail less often.
_MAY_FAIL = 0.1
# If the first so many need no margin, the rest are not played.
_FIRST_ORDERS = 4
_STEPS = 30_000
# Of one class at one join. Beyond this many, several nodes join at a time; with more classes, none is played.
_MOST_TURNS = 1500
_ON_THEIR_WAY = (Verdict.SCALE_UP, Verdict.AWAITS_NODE)


class _Waiting(NamedTuple):
    """The pods of one batch that are played."""

    pods: list[Pod]
    spots: list[Spot]  # where the packing has them
    highest_price: float  # of those nodes; no dearer one is added for them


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
        self._waiting: dict[PodBatch, _Waiting] = {}
        self.next_state: NewestPods | None = None

    def add_for(self, batches: Sequence[PodBatch], verdicts: Iterable[PodVerdict]) -> None:
        """Call it once all that is sure to be needed has its nodes. Those are a margin too."""
        groups = self._draft.cluster_state.groups
        if not (growing := {g for g in groups if self._draft[g].growth or g.upcoming_count}):
            return
        self.next_state = checked = self._draft.cluster_state.inputs.state.margin_checked_for
        # What is left of a limit over all groups belongs to the pods that are held back.
        if len(batches) < 2 or (
            self._draft.limits.are_shared and any(v.verdict is Verdict.AT_LIMIT for v in verdicts)
        ):
            return
        options = self._options_among(growing, batches)
        prices = {option.group: option.price for option in options}
        self._waiting = {batch: each for batch in batches if (each := self._awaiting_nodes(batch, prices))}
        if not self._order_matters():
            return
        # Only once for the same pods, or each plan of a boot would add whatever it happens to find.
        newest = _newest([pod for each in self._waiting.values() for pod in each.pods])
        self.next_state = max(checked or newest, newest)
        if self.next_state != checked or any(batch.gets_a_node for batch in self._waiting):
            self._add_what_helps(MarginAllowance(self._placer, options, self._joining_rows()))

    def _add_what_helps(self, allowance: MarginAllowance) -> None:
        first = self._play_orders(range(_ORDERS), allowance) if allowance.groups(inf) else []
        may_fail = int(_MAY_FAIL * len(first))
        if len(failed := _worst_first(first)) <= may_fail:
            return
        pods_left, added = failed[may_fail].pods, Counter[NodeGroupState]()
        with self._draft.attempt() as attempt:
            # The new nodes join at any point too, so the orders that fell short are played again with them.
            while len(failed) > may_fail and (
                more := self._add(failed, failed[may_fail].nodes.total(), allowance)
            ):
                added += more
                failed = _worst_first(self._play_orders([each.order for each in failed], allowance))
            # Pods that settle in whichever zone is up first would need the whole margin in every zone.
            is_halved = 2 * sum(each.pods for each in failed) <= sum(each.pods for each in first)
            if len(failed) <= may_fail or is_halved:
                for group, nodes in added.items():
                    self._draft[group].explain("binpack", growth.margin(nodes, pods_left))
                attempt.commit()

    def _add(
        self, failed: list[_Shortfall], nodes: int, allowance: MarginAllowance
    ) -> Counter[NodeGroupState]:
        """Which group falls short depends on the order, so each gets its share of all the shortfalls."""
        weights = sum((each.nodes for each in failed), Counter[NodeGroupState]())
        added: Counter[NodeGroupState] = Counter()
        while added.total() < nodes and (groups := list(filter(allowance.allows, weights))):
            group = max(groups, key=lambda each: weights[each] / (added[each] + 0.5))
            self._expander.add_empty_nodes(group, 1)
            allowance.spend(group)
            added[group] += 1
        return added

    def _play_orders(self, orders: Iterable[int], allowance: MarginAllowance) -> list[_Shortfall]:
        """As many as the steps allow."""
        found: list[_Shortfall] = []
        for order in orders:
            if self._joining.steps >= _STEPS or (shortfall := self._play(order, allowance)) is None:
                break
            found.append(shortfall)
            if order == len(found) - 1 == _FIRST_ORDERS - 1 and not any(each.nodes for each in found):
                break
        return found

    def _play(self, order: int, allowance: MarginAllowance) -> _Shortfall | None:
        rows = self._joining_rows()
        with self._draft.attempt():
            for batch, waiting in self._waiting.items():
                for row, pods in waiting.spots:
                    self._placer.table.add(batch.cls, row, -pods)
            left = self._joining.play(
                queue_order(order, {batch: each.pods for batch, each in self._waiting.items()}),
                joining_order(order, rows),
                at_a_time=ceil(len(rows) * len(self._waiting) / _MOST_TURNS),
                most_steps=2 * _STEPS,
            )
            if left is None:
                return None
            groups = cache(allowance.groups)
            rest = [
                PodBatch(batch.cls, left[batch.cls], only_groups=groups(each.highest_price))
                for batch, each in self._waiting.items()
                if left[batch.cls]
            ]
            self._expander.scale_up_for(sorted(rest, key=lambda batch: packing_order(batch.cls)), effort=0)
            return _Shortfall(order, left.total(), Counter(self._expander.keep_packed_nodes()))

    def _options_among(
        self, growing: set[NodeGroupState], batches: Sequence[PodBatch]
    ) -> list[ExpansionOption]:
        unsure = {batch.held.group for batch in batches if batch.held}
        return [
            option
            for option in self._expander.options
            if (group := option.group) in growing
            and group.settings.packing is Packing.SCHEDULER
            and group.name not in unsure
            and self._takes_packed_nodes(group)
        ]

    def _awaiting_nodes(self, batch: PodBatch, prices: dict[NodeGroupState, float]) -> _Waiting | None:
        """None of a batch that earlier nodes have failed: it gets no more than it is sure to need."""
        if batch.purpose is not Purpose.PENDING or batch.is_in_doubt or batch.only_groups is not None:
            return None
        all_pods, pods, spots, highest_price = iter(batch.pods), [], [], 0.0
        for row, count, verdict in batch.placed:
            own = list(islice(all_pods, count))
            if verdict in _ON_THEIR_WAY and (group := self._placer.group_at(row)) and group in prices:
                pods += own
                spots.append((row, count))
                highest_price = max(highest_price, prices[group])
        return _Waiting(pods, spots, highest_price) if pods else None

    def _order_matters(self) -> bool:
        if not 1 < len(self._waiting) <= _MOST_TURNS:
            return False
        table, classes = self._placer.table, [batch.cls for batch in self._waiting]
        are_alike = len({(cls.requests, cls.node_rules) for cls in classes}) == 1
        return not (are_alike and all(needs_only_resources(table, cls) for cls in classes))

    def _joining_rows(self) -> list[int]:
        tiers = self._placer.table.rows.tier
        rows: list[int] = ((tiers == Tier.UPCOMING.value) | (tiers == Tier.NEW.value)).nonzero()[0].tolist()
        return rows


def _worst_first(shortfalls: list[_Shortfall]) -> list[_Shortfall]:
    return sorted((each for each in shortfalls if each.pods), key=lambda each: -each.nodes.total())


def _newest(pods: list[Pod]) -> NewestPods:
    created = max(pod.created for pod in pods)
    return NewestPods(created, sum(pod.created == created for pod in pods))
