"""One way to add nodes for a set of pods. It is made in `draft.attempt()`, and priced before it is kept."""

from collections import Counter
from collections.abc import Sequence

from autoscaler.model.plan import Verdict
from autoscaler.model.resources import Resources, add_into
from autoscaler.planning.clusterstate.zones import next_zone
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.scale_up.options import ExpansionOption
from autoscaler.scheduling.rows import Tier


class PackingAttempt:
    def __init__(self, placer: Placer, batches: Sequence[PodBatch]) -> None:
        self.placer = placer
        self.limits = placer.draft.limits
        self.unplaced = {batch: batch.unplaced for batch in batches}
        self.new_nodes: dict[int, ExpansionOption] = {}  # by row
        self.contents: dict[int, dict[PodBatch, int]] = {}  # by row, new or not
        self.zone_bound: set[ExpansionOption] = set()  # the order of their launches matters
        self.expected_zones: dict[ExpansionOption, dict[str, int]] = {}

    @property
    def cost(self) -> float:
        return round(sum(option.price * n for option, n in Counter(self.new_nodes.values()).items()), 9)

    def shortfall(self) -> tuple[int, ...]:
        """Pods without room, by falling priority."""
        by_priority: Counter[int] = Counter()
        for batch, pods in self.unplaced.items():
            by_priority[batch.cls.priority] += pods
        return tuple(pods for _, pods in sorted(by_priority.items(), reverse=True))

    def may_add(self, option: ExpansionOption) -> int:
        at_this_rank = option.rank_holds_up_to - option.draft.lasting_size
        return int(max(min(self.limits.nodes_for(option.group), at_this_rank), 0))

    def smallest(self, options: Sequence[ExpansionOption]) -> ExpansionOption | None:
        """Keeps similar groups balanced."""
        return next(filter(self.may_add, sorted(options, key=lambda option: option.draft.target_size)), None)

    def add_node(self, option: ExpansionOption, zone: str | None = None) -> int:
        row = self.placer.add_node(
            option.group, next_zone(option.draft.zone_counts) if zone is None else zone
        )
        self.new_nodes[row] = option
        return row

    def cancel_node(self, row: int) -> dict[PodBatch, int]:
        """Returns the pods that the node held, which are unplaced again."""
        del self.new_nodes[row]
        self.placer.cancel_node(row)
        contents = self.contents.pop(row, {})
        for batch, count in contents.items():
            self.unplaced[batch] += count
        return contents

    def requests_on(self, rows: Sequence[int]) -> Resources:
        total: dict[str, int] = {}
        for row in rows:
            for batch, count in self.contents[row].items():
                add_into(total, batch.cls.requests, count)
        return total

    def replace_nodes(self, rows: Sequence[int], option: ExpansionOption) -> None:
        """With one new node, which is known to hold all their pods."""
        contents = [self.cancel_node(row) for row in rows]
        new_row = self.add_node(option)
        for each in contents:
            for batch, count in each.items():
                self.put(batch, new_row, count)

    def place(self, batch: PodBatch) -> int:
        spots = self.placer.place(batch, self.unplaced[batch], Tier.NEW) if self.unplaced[batch] else []
        for row, count in spots:
            self._note(batch, row, count)
        return sum(count for _, count in spots)

    def put(self, batch: PodBatch, row: int, count: int) -> None:
        """For pods that are known to fit."""
        self.placer.table.add(batch.cls, row, count)
        self._note(batch, row, count)

    def commit(self) -> None:
        """Gives the pods their places, and the groups their nodes to put to the policies."""
        for row, contents in sorted(self.contents.items()):
            for batch, count in contents.items():
                self.placer.commit(batch, [(row, count)], Verdict.AWAITS_NODE)
        rows: dict[ExpansionOption, list[int]] = {}
        for row, option in self.new_nodes.items():
            rows.setdefault(option, []).append(row)
        for option, own in rows.items():
            option.draft.set_packed_rows([*option.draft.packed_rows, *own])
        for option, nodes in self.expected_zones.items():
            option.draft.expect_zones(nodes)

    def _note(self, batch: PodBatch, row: int, count: int) -> None:
        contents = self.contents.setdefault(row, {})
        contents[batch] = contents.get(batch, 0) + count
        self.unplaced[batch] -= count
