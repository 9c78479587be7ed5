"""The fewest nodes that the unplaced pods need, so that one class's nodes suit the pods that share them."""

from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np

from autoscaler.model.pods import NodeRules, PodClass
from autoscaler.model.resources import add_into
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.scale_up.binpacking.option_table import OptionTable
from autoscaler.scheduling.filters import host_exclusions
from autoscaler.scheduling.node_table import NodeTable
from autoscaler.scheduling.rows import Numbers

# Keeps the count within 64 bits for a resource that an option lacks.
_MOST_NODES = 2**50


class LowerBound:
    """Pods with the same node rules are taken to share nodes."""

    def __init__(self, table: NodeTable, unplaced: Mapping[PodBatch, int]) -> None:
        self._requests: dict[NodeRules, dict[str, int]] = {}
        self._one_per_host: Counter[Hashable] = Counter()
        self._exclusions = {batch.cls: host_exclusions(table, batch.cls) for batch in unplaced}
        for batch, count in unplaced.items():
            self.add(batch.cls, count)

    def add(self, cls: PodClass, count: int) -> None:
        add_into(self._requests.setdefault(cls.node_rules, {}), cls.requests, count)
        for exclusion in self._exclusions[cls]:
            self._one_per_host[exclusion] += count

    def least_nodes(self, cls: PodClass, options: OptionTable) -> Numbers:
        """For each option."""
        requests = self._requests[cls.node_rules]
        apart = max([self._one_per_host[exclusion] for exclusion in self._exclusions[cls]], default=0)
        nodes = np.full(len(options.options), float(apart))
        for resource in cls.requests:
            nodes = np.maximum(nodes, np.ceil(requests[resource] / np.maximum(options.room(resource), 1.0)))
        least: Numbers = np.minimum(nodes, _MOST_NODES).astype(np.int64)
        return least
