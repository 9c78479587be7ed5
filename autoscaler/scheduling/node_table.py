"""A working copy of the cluster on which pods are placed and nodes are added, with undo."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from msgspec import Struct

from autoscaler.model.nodes import Node
from autoscaler.model.pods import PodClass
from autoscaler.model.snapshot import NO_LOAD, Snapshot
from autoscaler.scheduling.attachments import Attachments
from autoscaler.scheduling.devices.allocations import Allocations
from autoscaler.scheduling.node_rules import NodeMatcher
from autoscaler.scheduling.pod_counter import PodCounter
from autoscaler.scheduling.rows import Mask, Numbers, Rows, Tier
from autoscaler.scheduling.undo import UndoLog

_UNLIMITED = 2**62


class TemplateNode(Struct, frozen=True):
    """A node that does not exist yet, and the DaemonSet and static pods that it will run."""

    node: Node
    system_pods: tuple[PodClass, ...] = ()
    attach_limits: Mapping[str, int] = {}
    variants: tuple["TemplateNode", ...] = ()  # it will be one of these, so a pod must fit them all
    possible: tuple["TemplateNode", ...] = ()  # what else it may turn out to be


class NodeTable:
    """Rows are the nodes in the order given, the templates, their variants, then whatever `open` adds."""

    def __init__(
        self,
        cluster: Snapshot,
        nodes: Sequence[Node],
        tiers: Sequence[Tier],
        template_nodes: Sequence[TemplateNode] = (),
    ) -> None:
        self.cluster = cluster
        self.now = np.inf  # a plan sets it, and so allows for what new nodes have yet to publish
        self.leaving_nodes_are_gone = True  # so that a spread does not see them as empty domains
        self.alternatives: dict[int, range] = {}  # the rows of a template's variants and possible shapes
        variants: dict[int, range] = {}
        template_nodes = list(template_nodes)
        for row, template_node in enumerate(template_nodes.copy(), start=len(nodes)):
            first = len(nodes) + len(template_nodes)
            template_nodes += (*template_node.variants, *template_node.possible)
            self.alternatives[row] = range(first, len(nodes) + len(template_nodes))
            if template_node.variants:
                variants[row] = range(first, first + len(template_node.variants))
        self.rows = Rows(
            [*nodes, *(each.node for each in template_nodes)], [*tiers, *[Tier.ABSENT] * len(template_nodes)]
        )
        self.rows.per_node_keys.update(
            key
            for each in template_nodes
            for key, value in each.node.labels.items()
            if value == each.node.name
        )
        self.matcher = NodeMatcher(self.rows, variants)
        self.counter = PodCounter(cluster, self.matcher.row_of)
        self.template_nodes = dict(enumerate(template_nodes, start=len(nodes)))
        self.claimed: dict[str, str] = {}  # claims that this plan has matched to volumes, by volume
        self.memo: dict[Hashable, Any] = {}
        self._loads = [cluster.loads.get(node.name, NO_LOAD) for node in self.rows.nodes]
        self._free: dict[str, Numbers] = {}
        self._added: dict[int, dict[PodClass, int]] = {}
        self._attachments: Attachments | None = None
        self.undo = UndoLog()
        self.devices = (
            Allocations(cluster, self.rows, self.matcher, lambda: self.undo)
            if cluster.knows_devices
            else None
        )

        self.counter.introduce(pod.cls for pod in cluster.pending.values())
        self.counter.introduce(
            system_pod for template_node in template_nodes for system_pod in template_node.system_pods
        )
        for row, template_node in self.template_nodes.items():
            for system_pod in template_node.system_pods:
                self._add(system_pod, row, 1)
                if self.devices:
                    self.devices.add_system_pod(system_pod, row)

    @classmethod
    def of(cls, cluster: Snapshot) -> Self:
        """The cluster exactly as kube-scheduler sees it."""
        return cls(cluster, list(cluster.nodes.values()), [Tier.READY] * len(cluster.nodes))

    def free(self, resource: str) -> Numbers:
        if (free := self._free.get(resource)) is None:
            amounts = [
                node.allocatable.get(resource, 0) - load.total.get(resource, 0)
                for node, load in zip(self.rows.nodes, self._loads, strict=True)
            ]
            of_given = np.array(amounts, dtype=np.int64)
            if self.devices and resource in self.devices.demands.backed_resources:
                is_unlisted = [not node.allocatable.get(resource) for node in self.rows.nodes]
                of_given += self.devices.backed(resource) * np.array(is_unlisted, dtype=np.bool_)
            free = self._free[resource] = of_given[self.rows.origin]
        return free

    def has_room_for(self, cls: PodClass) -> Mask:
        """The rows that take one more pod by its requests and their labels and taints."""
        passes = self.rows.for_every_row(self.matcher.accepts(cls.node_rules))
        for resource, amount in cls.requests.items():
            passes &= self.free(resource) >= amount
        return passes

    def attach_limit(self, driver: str) -> Numbers:
        if (key := ("attach limit", driver)) not in self.memo:
            known = (
                self.template_nodes.get(row) or self.cluster.csi_nodes.get(node.name)
                for row, node in enumerate(self.rows.nodes)
            )
            self.memo[key] = np.array(
                [each.attach_limits.get(driver, _UNLIMITED) if each else _UNLIMITED for each in known],
                dtype=np.int64,
            )
        limits: Numbers = self.memo[key]
        return limits[self.rows.origin]

    @property
    def attachments(self) -> Attachments:
        if self._attachments is None:
            self._attachments = Attachments(self.cluster, self.counter, len(self.rows))
        return self._attachments

    def residents(self, row: int) -> dict[PodClass, int]:
        """The pods on a row now, leaving out those that are terminating."""
        load = self._loads[row] if row < len(self._loads) else NO_LOAD
        counts = dict(load.classes)
        for pod in load.terminating:
            counts[pod.cls] -= 1
        for cls, count in self._added.get(row, {}).items():
            counts[cls] = counts.get(cls, 0) + count
        return {cls: count for cls, count in counts.items() if count > 0}

    def terminating(self, row: int) -> dict[PodClass, int]:
        load = self._loads[row] if row < len(self._loads) else NO_LOAD
        return {
            pod.cls: count for pod in load.terminating if (count := self.counter.terminating(pod.cls, row))
        }

    def add(self, cls: PodClass, row: int, count: int = 1) -> None:
        """Puts pods on a row, or takes them off, without asking whether they fit."""
        self._add(cls, row, count)
        self.undo.record(self._add, cls, row, -count)
        if self.devices:
            self.devices.add(cls, row, count)

    def add_terminating(self, cls: PodClass, row: int, count: int) -> None:
        """Takes off, or puts back, pods that were terminating on the row to begin with."""
        self._add_terminating(cls, row, count)
        self.undo.record(self._add_terminating, cls, row, -count)
        if self.devices:
            self.devices.add(cls, row, count)

    def set_tier(self, row: int, tier: Tier) -> None:
        self.undo.record(self.rows.set_tier, row, self.rows.tier.item(row))
        self.rows.set_tier(row, tier)

    def open(self, template_row: int, tier: Tier = Tier.NEW) -> int:
        if self.rows.count == len(self.rows):
            self._lengthen(max(len(self.rows) // 4, 32))
        row = self.rows.copy(template_row)
        self.undo.record(self._forget, row)
        # The system pods' requests are already taken off the template's row.
        for free in self._free.values():
            free[row] = free[template_row]
        for system_pod in self.template_nodes[template_row].system_pods:
            self._enter(system_pod, row, 1)
            self._attach(system_pod, row, 1)
        if self.devices:
            self.devices.copy(template_row, row)
        self.rows.set_tier(row, tier)
        return row

    def close(self, row: int) -> None:
        """Removes a row that `open` added, with its pods."""
        for cls, count in self.residents(row).items():
            self.add(cls, row, -count)
        self.set_tier(row, Tier.ABSENT)

    @contextmanager
    def while_leaving_nodes_remain(self) -> Iterator[None]:
        """Counts nodes that are being removed as topology domains, as the scheduler does until they go."""
        self.leaving_nodes_are_gone = False
        try:
            yield
        finally:
            self.leaving_nodes_are_gone = True

    def _forget(self, row: int) -> None:
        for system_pod in self.template_nodes[self.rows.origin.item(row)].system_pods:
            self._enter(system_pod, row, -1)
            self._attach(system_pod, row, -1)
        self.rows.set_tier(row, Tier.ABSENT)
        self.rows.count = row

    def _add(self, cls: PodClass, row: int, count: int) -> None:
        self._enter(cls, row, count)
        self._occupy(cls, row, count)

    def _enter(self, cls: PodClass, row: int, count: int) -> None:
        added = self._added.setdefault(row, {})
        added[cls] = added.get(cls, 0) + count
        self.counter.add(cls, row, count)

    def _add_terminating(self, cls: PodClass, row: int, count: int) -> None:
        self.counter.add_terminating(cls, row, count)
        self._occupy(cls, row, count)

    def _occupy(self, cls: PodClass, row: int, count: int) -> None:
        for resource, amount in cls.requests.items():
            self.free(resource)[row] -= amount * count
        self._attach(cls, row, count)

    def _attach(self, cls: PodClass, row: int, count: int) -> None:
        if cls.claims and self._attachments:
            self._attachments.add(cls, row, count)

    def _lengthen(self, extra: int) -> None:
        self.rows.lengthen(extra)
        self._free = {resource: np.pad(free, (0, extra)) for resource, free in self._free.items()}
        if self._attachments:
            self._attachments.lengthen(extra)
        if self.devices:
            self.devices.lengthen(extra)
