"""Chooses among the groups: by their rank, and then the cheapest of several attempts."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, repeat

import numpy as np

from autoscaler.model.resources import add_into
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.zones import next_zone
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.scale_up.binpacking.attempt import PackingAttempt
from autoscaler.planning.scale_up.binpacking.cheapest_mix import add_cheapest_mix
from autoscaler.planning.scale_up.binpacking.downsize import downsize_new_nodes
from autoscaler.planning.scale_up.binpacking.first_fit import add_first_fit
from autoscaler.planning.scale_up.binpacking.option_table import OptionTable
from autoscaler.planning.scale_up.binpacking.preferences import follow_preferences
from autoscaler.planning.scale_up.binpacking.same_zone import colocate_with_zonal_pods
from autoscaler.planning.scale_up.options import ExpansionOption, expansion_options
from autoscaler.scheduling.fit import needs_only_resources

Method = Callable[[PackingAttempt, Sequence[PodBatch], Sequence[ExpansionOption]], None]
Strategy = tuple[Method, Sequence[ExpansionOption]]

# Further attempts stop once they have handled this many classes and nodes in all.
_EFFORT = 3000
_MIX_STEPS = 60_000
_SINGLE_GROUP_STEPS = 15_000


class Expander:
    def __init__(self, placer: Placer) -> None:
        self.placer = placer
        self.draft = placer.draft

    @cached_property
    def options(self) -> list[ExpansionOption]:
        return expansion_options(self.draft)

    @cached_property
    def _option_table(self) -> OptionTable:
        return OptionTable(self.placer, self.options)

    def add_empty_nodes(self, group: NodeGroupState, nodes: int) -> None:
        """For nodes that no pod is placed on. The caller has checked the limits."""
        draft = self.draft[group]
        draft.add_capacity(group.node_room, nodes)
        for _ in range(nodes):
            if group.template:
                self.placer.add_node(group, next_zone(draft.zone_counts))
            else:
                draft.add_node(next_zone(draft.zone_counts))

    def keep_packed_nodes(self) -> dict[NodeGroupState, int]:
        """Adds the nodes that were packed for pods without putting them to the policies, and counts them."""
        packed = {own.group: len(own.packed_rows) for own in self.draft.with_packed_nodes()}
        for group, nodes in packed.items():
            self.draft[group].add_capacity(group.node_room, nodes)
            self.draft[group].set_packed_rows(())
        return packed

    def scale_up_for(
        self,
        batches: Sequence[PodBatch],
        is_last_resort: Callable[[NodeGroupState], bool] = lambda _: False,
        effort: int = _EFFORT,
    ) -> None:
        """With no `effort`, only the most promising packing is tried."""
        batches = [batch for batch in batches if batch.unplaced and batch.only_groups != frozenset()]
        if not (batches and self.options):
            return
        suited = self._suited_to(batches)
        # A group whose rank changes as it grows has another turn at its new rank.
        had_a_turn: set[tuple[ExpansionOption, float]] = set()
        while unplaced := [batch for batch in batches if batch.unplaced]:
            turns = {
                option: (not is_last_resort(option.group), rank.order)
                for option in suited
                if self.draft.may_add_for_pods(option.group)
                and (option, (rank := self.draft.rank_of(option.group)).up_to) not in had_a_turn
            }
            if not turns:
                return
            best = max(turns.values())
            options = [option for option, turn in turns.items() if turn == best]
            for option in options:
                option.rank_holds_up_to = self.draft.rank_of(option.group).up_to
                had_a_turn.add((option, option.rank_holds_up_to))
            self._add_cheapest(unplaced, options, effort)

    def _suited_to(self, batches: list[PodBatch]) -> list[ExpansionOption]:
        """The groups whose labels and taints suit any of the pods."""
        table, accepts = self._option_table, self.placer.table.matcher.accepts
        masks = [table.in_any_zone(accepts(rules)) for rules in {batch.cls.node_rules for batch in batches}]
        return list(table.among(np.logical_or.reduce(masks)))

    def _add_cheapest(self, batches: list[PodBatch], options: list[ExpansionOption], effort: int) -> None:
        best, *other_mixes = self._mixes(batches, options)
        with self.draft.attempt() as attempt:
            packing = self._pack(batches, best)
            score, is_best = _score(packing), True
            is_capped = not all(packing.may_add(option) for option in options)
            # Pods that no group takes must not make every further attempt look worth trying.
            helped = batches if is_capped else [b for b in batches if packing.unplaced[b] < b.unplaced]
            work = len(batches) + len(packing.new_nodes)
            effort = effort - work if packing.new_nodes else 0
            for strategy, least_cost in chain(zip(other_mixes, repeat(0.0)), self._singles(helped, options)):
                if effort < work:
                    break
                if least_cost >= score[1] and not (is_capped and any(score[0])):
                    continue
                effort -= work
                attempt.revert()
                packing = self._pack(batches, strategy)
                if is_best := _score(packing) < score:
                    best, score = strategy, _score(packing)
            if not is_best:
                attempt.revert()
                packing = self._pack(batches, best)
            follow_preferences(packing, options)
            attempt.commit()
        packing.commit()

    def _pack(self, batches: list[PodBatch], strategy: Strategy) -> PackingAttempt:
        method, options = strategy
        packing = PackingAttempt(self.placer, batches)
        method(packing, batches, options)
        downsize_new_nodes(packing, options)
        colocate_with_zonal_pods(packing, options)
        return packing

    def _mixes(self, batches: list[PodBatch], options: list[ExpansionOption]) -> list[Strategy]:
        """Attempts over all groups, the most promising first: a very large burst gets only that one."""
        in_turn: Strategy = (add_first_fit, options)
        all_are_similar = all(option.similar_groups is options[0].similar_groups for option in options)
        if all_are_similar or not any(
            needs_only_resources(self.placer.table, batch.cls) for batch in batches
        ):
            return [in_turn]
        by_patterns: Strategy = (partial(add_cheapest_mix, steps=_MIX_STEPS), options)
        # Patterns take no notice of the pods' priorities, which matter once a limit is reached.
        has_ranks = len({batch.cls.priority for batch in batches}) > 1
        return [in_turn, by_patterns] if has_ranks else [by_patterns, in_turn]

    def _singles(
        self, batches: list[PodBatch], options: list[ExpansionOption]
    ) -> Iterator[tuple[Strategy, float]]:
        """Attempts on one set of similar groups alone, each with a cost that it cannot beat."""
        total: dict[str, int] = {}
        for batch in batches:
            add_into(total, batch.cls.requests, batch.unplaced)
        any_needs_only_resources = any(
            needs_only_resources(self.placer.table, batch.cls) for batch in batches
        )
        sets: dict[int, list[ExpansionOption]] = {}
        for option in options:
            sets.setdefault(id(option.similar_groups), []).append(option)
        singles = [
            (min(_least_cost(total, option) for option in similar), similar) for similar in sets.values()
        ]
        for least_cost, similar in sorted(singles, key=lambda single: single[0]):
            if len(sets) > 1 and least_cost < float("inf"):
                yield (add_first_fit, similar), least_cost
            if any_needs_only_resources and len(batches) > 1 and least_cost < float("inf"):
                yield (partial(add_cheapest_mix, steps=_SINGLE_GROUP_STEPS), similar), least_cost


def _score(attempt: PackingAttempt) -> tuple[tuple[int, ...], float, int]:
    return attempt.shortfall(), attempt.cost, len(attempt.new_nodes)


def _least_cost(total: dict[str, int], option: ExpansionOption) -> float:
    if not all(option.room.get(resource) for resource in total):
        return float("inf")
    return round(
        option.price * max((-(-amount // option.room[r]) for r, amount in total.items()), default=0), 9
    )
