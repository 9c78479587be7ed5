"""Ties the node table to the draft: whose each row is, and what placing a pod means for its group."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from autoscaler.model.names import STEERING_TAINTS
from autoscaler.model.plan import Verdict
from autoscaler.model.pods import Owner, PodClass
from autoscaler.model.removal import Step
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import (
    NodeInfo,
    Status,
    is_interrupted,
    is_past_startup,
)
from autoscaler.planning.draft import Draft
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.placement.starting_nodes import as_it_will_be, system_pods_to_come
from autoscaler.planning.placement.successors import Successors
from autoscaler.planning.reasons import Reason
from autoscaler.planning.workloads import triggers_scale_up
from autoscaler.scheduling.filters import waits_for_leaving_pods
from autoscaler.scheduling.fit import Fit, Spot, place
from autoscaler.scheduling.node_table import NodeTable, TemplateNode
from autoscaler.scheduling.rows import Mask, Tier
from autoscaler.scheduling.scoring import Scorer

# A class, the row that takes its pods, and how many.
Move = tuple[PodClass, int, int]

_WITH_ONE_TEMPLATE = ("Job", "StatefulSet")
_REMOVED = (Status.REMOVING, Status.GONE)


def can_be_reclaimed(node_info: NodeInfo, group: NodeGroupState) -> bool:
    """Whether undoing the node's removal would give pods somewhere to run."""
    node = node_info.node
    return (
        node_info.status is Status.REMOVING
        and not (group.restrictions.frozen or node.cordoned or is_interrupted(node))
        and node.removal is not None
        and node.removal.step is not Step.TERMINATING
        and is_past_startup(node, group.settings.startup_taints)
    )


class Placer:
    """The node table is built on first use: most decisions have no pod to place."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.cluster_state = draft.cluster_state
        self.preempted: Counter[PodClass] = Counter()
        self.stand_ins: dict[NodeGroupState, list[NodeInfo]] = {}  # for a preferred group that has recovered
        self._closed: set[NodeInfo] = set()
        self._node_infos: list[NodeInfo] = []
        self._groups: list[NodeGroupState | None] = []  # of each node, and then of each template
        self._template_rows: dict[str, dict[str, int]] = {}
        self._template_places: list[tuple[NodeGroupState, str]] = []
        self._rows_of_groups: dict[frozenset[str], Mask] = {}

    @cached_property
    def successors(self) -> Successors:
        return Successors(self.cluster_state.inputs.cluster)

    @cached_property
    def owners_with_a_stuck_pod(self) -> frozenset[tuple[str, Owner | None]]:
        """With their namespaces. Their pods must not share a batch, or the stuck one holds up the rest.

        The rule that we do not model may read any label. Pods from one template are taken to share its fate.
        """
        inputs = self.cluster_state.inputs
        keys = (dispute.witness.partition(" ")[0] for dispute in inputs.state.disputes.values())
        return frozenset(
            (pod.cls.namespace, pod.cls.owner)
            for pod in map(inputs.cluster.pending.get, keys)
            if pod and not (pod.cls.owner and pod.cls.owner.kind in _WITH_ONE_TEMPLATE)
        )

    @cached_property
    def table(self) -> NodeTable:
        cluster_state = self.cluster_state
        owned: list[tuple[NodeInfo, NodeGroupState | None]] = [
            (info, group) for group in cluster_state.groups for info in group.node_infos
        ]
        entries = [
            (self._tier(info, group), info, group)
            for info, group in [*owned, *((info, None) for info in cluster_state.unmanaged)]
        ]
        # First fit then favours the nodes that are going to stay.
        entries.sort(key=lambda entry: (entry[0], entry[1].steering, -entry[1].utilization))
        self._node_infos = [node_info for _, node_info, _ in entries]
        self._groups = [group for _, _, group in entries]
        template_nodes: list[TemplateNode] = []
        for group in cluster_state.groups:
            for zone, template_node in group.template.template_nodes.items() if group.template else ():
                self._template_rows.setdefault(group.name, {})[zone] = len(self._groups)
                self._groups.append(group)
                self._template_places.append((group, zone))
                template_nodes.append(template_node)
        nodes = [
            info.node if tier is Tier.READY else as_it_will_be(info, tier, group)
            for tier, info, group in entries
        ]
        cluster = self.successors.cluster
        table = NodeTable(cluster, nodes, [tier for tier, _, _ in entries], template_nodes)
        table.now = self.cluster_state.clock.now
        table.counter.introduce(self.successors.classes)
        for row, alternatives in table.alternatives.items():
            self._groups += [self._groups[row]] * len(alternatives)
        for row, (tier, node_info, owner) in enumerate(entries):
            if tier is Tier.UPCOMING and owner:
                for system_pod in system_pods_to_come(node_info, nodes[row], owner):
                    table.add(system_pod, row)
            elif node_info.load.terminating and node_info.status in _REMOVED:
                # No node is needed for a successor that only waits for its predecessor to shut down.
                for cls, count in table.terminating(row).items():
                    table.add_terminating(cls, row, -count)
        for group in cluster_state.groups:
            for zone in group.zones.upcoming if group.template else ():
                table.open(self._template_rows[group.name][zone], Tier.UPCOMING)
        # Only now, so that the order of the rows does not depend on which attempt first needs the table.
        for node_info in self._closed:
            table.set_tier(table.matcher.row_of[node_info.node.name], Tier.LEAVING)
        table.undo = self.draft.undo  # only now, so that no attempt takes the table's set-up back
        return table

    def awaits_a_removal(self, cls: PodClass) -> bool:
        """Whether the scheduler still refuses the pod for a node or pod that the plan takes as gone.

        A node that the cloud has only warned of may stay, so nothing waits for that.
        """
        if not waits_for_leaving_pods(cls) or not self._removed:
            return False
        if any(
            pod.cls.owner == cls.owner for node_info in self._removed for pod in node_info.load.terminating
        ):
            return True
        with self.table.while_leaving_nodes_remain():
            return (
                bool(cls.spread)
                and not (Fit(self.table, cls).passes & self.table.rows.up_to(Tier.READY)).any()
            )

    @cached_property
    def _removed(self) -> list[NodeInfo]:
        return [info for info in self.cluster_state.node_infos if info.status in _REMOVED]

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.table)

    @cached_property
    def unsteered_scorer(self) -> Scorer:
        return Scorer(self.table, ignored_taints=STEERING_TAINTS)

    def receivers(self, node_info: NodeInfo) -> Mask | None:
        """Where a drain may count on room: pods that left a preferred group would only be fetched back."""
        group = self.group_at(self.row_of(node_info))
        if not self.stand_ins or group in self.stand_ins:
            return None
        return self.rows_without(self.row_of(info) for each in self.stand_ins.values() for info in each)

    def rows_without(self, rows: Iterable[int]) -> Mask:
        mask = np.ones(len(self.table.rows), dtype=np.bool_)
        mask[list(rows)] = False
        return mask

    def set_closed(self, node_info: NodeInfo, is_closed: bool) -> None:
        """Takes a ready node's room out of the plan, or puts it back, without building the table for it."""
        self.draft.undo.record(self._set_closed, node_info, node_info in self._closed)
        self._set_closed(node_info, is_closed)

    def template_rows(self, group: NodeGroupState) -> dict[str, int]:
        _ = self.table  # numbers the rows
        return self._template_rows.get(group.name, {})

    def groups_that_pass(self, passes: Mask) -> Iterator[NodeGroupState]:
        """Those whose new nodes pass in some zone, in the order of the policy file."""
        first = len(self._node_infos)
        indexes = passes[first : first + len(self._template_places)].nonzero()[0]
        return (group for group, _ in groupby(self._template_places[index][0] for index in indexes))

    def row_of(self, node_info: NodeInfo) -> int:
        return self.table.matcher.row_of[node_info.node.name]

    def node_at(self, row: int) -> NodeInfo | None:
        return self._node_infos[row] if row < len(self._node_infos) else None

    def group_at(self, row: int) -> NodeGroupState | None:
        return self._groups[self.table.rows.origin.item(row)]

    def place(self, batch: PodBatch, count: int, up_to: Tier) -> list[Spot]:
        """Places pods in the node table alone. `commit` makes it part of the draft."""
        table = self.table
        among = None if batch.only_groups is None else self.rows_in(batch.only_groups)
        if batch.avoided_rows:
            among = self.rows_without(batch.avoided_rows) & (True if among is None else among)
        return place(table, batch.cls, count, up_to, among)

    def commit(self, batch: PodBatch, spots: Iterable[Spot], verdict: Verdict) -> None:
        undo = self.draft.undo
        for row, count in spots:
            is_new = self.table.rows.tier.item(row) == Tier.NEW
            undo.append(batch.placed, (row, count, Verdict.SCALE_UP if is_new else verdict))
            undo.set(batch, "unplaced", batch.unplaced - count)
            if node_info := self.node_at(row):
                self.draft.count_on_room_of(node_info)
            if not batch.is_in_doubt:
                self.shift_demand(batch.cls, row, count)

    def batches_on_new_nodes(
        self, batches: Iterable[PodBatch]
    ) -> dict[NodeGroupState | None, list[PodBatch]]:
        by_group: dict[NodeGroupState | None, list[PodBatch]] = {}
        for batch in batches:
            for group in {
                self.group_at(row) for row, _, verdict in batch.placed if verdict is Verdict.SCALE_UP
            }:
                by_group.setdefault(group, []).append(batch)
        return by_group

    def shift_demand(self, cls: PodClass, row: int, count: int) -> None:
        least = self.cluster_state.inputs.settings.ignore_priority_below
        if triggers_scale_up(cls, least) and (group := self.group_at(row)):
            self.draft[group].add_demand(cls.requests, count)

    def move_pods(self, moves: Iterable[Move]) -> None:
        """Makes a simulated drain part of the draft."""
        for cls, row, count in moves:
            self.shift_demand(cls, row, count)
            if receiver := self.node_at(row):
                self.draft.count_on_room_of(receiver)

    def add_node(self, group: NodeGroupState, zone: str) -> int:
        """Returns the new node's row."""
        self.draft[group].add_node(zone)
        return self.table.open(self.template_rows(group)[zone])

    def cancel_node(self, row: int) -> None:
        """Takes back one node that `add_node` added, and leaves the later ones."""
        group, zone = self._template_places[self.table.rows.origin.item(row) - len(self._node_infos)]
        self.draft[group].cancel_node(zone)
        self.table.close(row)

    def cancel_nodes(self, rows: Sequence[int], batches: Iterable[PodBatch]) -> None:
        """The same for nodes whose pods are committed. Those are unplaced again."""
        cancelled, undo = set(rows), self.draft.undo
        for batch in batches:
            lost = sum(count for row, count, _ in batch.placed if row in cancelled)
            undo.set(batch, "unplaced", batch.unplaced + lost)
            undo.set(batch, "placed", [spot for spot in batch.placed if spot[0] not in cancelled])
        for row in rows:
            self.cancel_node(row)

    def cancel_removal(self, group: NodeGroupState, node_info: NodeInfo, why: Reason) -> None:
        draft = self.draft[group]
        if can_be_reclaimed(node_info, group):
            draft.add_capacity(node_info.rooms())
            # Pods that this plan has already moved off it are counted where they went.
            if self.table.rows.tier[row := self.row_of(node_info)] == Tier.RECLAIMABLE:
                self.table.set_tier(row, Tier.READY)
                draft.add_demand(node_info.demand)
        draft.cancel_removal(node_info, why)

    def _set_closed(self, node_info: NodeInfo, is_closed: bool) -> None:
        (self._closed.add if is_closed else self._closed.discard)(node_info)
        if self._node_infos:
            self.table.rows.set_tier(self.row_of(node_info), Tier.LEAVING if is_closed else Tier.READY)

    def rows_in(self, group_names: frozenset[str]) -> Mask:
        origin = self.table.rows.origin
        if group_names not in self._rows_of_groups:
            inside = [group is not None and group.name in group_names for group in self._groups]
            self._rows_of_groups[group_names] = np.array(inside, dtype=np.bool_)
        return self._rows_of_groups[group_names][origin]

    def _tier(self, node_info: NodeInfo, group: NodeGroupState | None) -> Tier:
        if node_info.status is Status.READY:
            return Tier.READY
        if node_info.status is Status.STARTING:
            return Tier.UPCOMING
        if group and can_be_reclaimed(node_info, group):
            return Tier.RECLAIMABLE
        return (
            Tier.LEAVING
            if node_info.status in (Status.REMOVING, Status.INTERRUPTED, Status.GONE)
            else Tier.CLOSED
        )
