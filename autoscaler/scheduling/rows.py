"""Nodes as rows of arrays, so that one vector operation tests a pod class against all of them."""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from autoscaler.model.names import HOSTNAME_LABEL
from autoscaler.model.nodes import Node

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]

NO_DOMAIN = 0


class Tier(IntEnum):
    """The order in which rows are offered to pods. A placement names the last tier that it may use."""

    READY = 0
    UPCOMING = 1
    NEW = 2  # added by this plan
    RECLAIMABLE = 3  # being removed, which can still be undone
    LEAVING = 4  # offers no room, and is about to be removed
    CLOSED = 5  # offers no room, but its pods and labels count for topology rules
    ABSENT = 6  # a template, or an unused row


class Rows:
    """The first rows are the given nodes. Later ones are copies of one of those, their `origin`.

    Whatever depends only on labels and taints is computed for the given nodes and read through `origin`.
    Arrays are longer than `count`, and the spare rows are absent.
    """

    def __init__(self, nodes: Sequence[Node], tiers: Sequence[Tier]) -> None:
        self.nodes = nodes
        self.count = len(nodes)
        self.origin: Numbers = np.arange(self.count)
        self.tier: NDArray[np.int8] = np.array(tiers, dtype=np.int8)
        self.version = 0  # changes when a row appears, leaves or goes
        self.per_node_keys = {HOSTNAME_LABEL}  # labels of which each copy has its own value
        self._columns: dict[str, tuple[Numbers, dict[str, int]]] = {}
        self._domains: dict[str, Numbers] = {}
        self._by_value: dict[str, dict[str | None, list[int]]] = {}

    def __len__(self) -> int:
        return len(self.origin)

    def node(self, row: int) -> Node:
        return self.nodes[int(self.origin[row])]

    def for_every_row(self, of_given: Mask) -> Mask:
        """A new mask, in which each copy has the value of its origin."""
        return np.concatenate((of_given, of_given.take(self.origin[len(of_given) :])))

    def present(self) -> Mask:
        return self.tier < Tier.ABSENT.value

    def leaving(self) -> Mask:
        mask: Mask = (self.tier == Tier.RECLAIMABLE.value) | (self.tier == Tier.LEAVING.value)
        return mask

    def up_to(self, tier: Tier) -> Mask:
        return self.tier <= tier.value

    def set_tier(self, row: int, tier: int) -> None:
        if max(tier, self.tier.item(row)) >= Tier.RECLAIMABLE:
            self.version += 1
        self.tier[row] = tier

    def copy(self, origin: int) -> int:
        """Takes the next spare row, which stays absent until it is given a tier."""
        row = self.count
        self.count += 1
        self.origin[row] = origin
        for key, domains in self._domains.items():
            if key not in self.per_node_keys:
                domains[row] = domains[origin]
        return row

    def lengthen(self, extra: int) -> None:
        self.origin = np.pad(self.origin, (0, extra))
        self.tier = np.pad(self.tier, (0, extra), constant_values=Tier.ABSENT.value)
        self._domains.clear()
        self.version += 1

    def column(self, key: str) -> tuple[Numbers, Mapping[str, int]]:
        """A number for each given node's value of a label (0 if it has none), and the numbering."""
        if key not in self._columns:
            numbering: dict[str, int] = {}
            numbers = [
                NO_DOMAIN
                if (value := node.labels.get(key)) is None
                else numbering.setdefault(value, len(numbering) + 1)
                for node in self.nodes
            ]
            self._columns[key] = np.array(numbers, dtype=np.int64), numbering
        return self._columns[key]

    def rows_with(self, key: str, values: Iterable[str]) -> list[list[int]]:
        """For each of a label's values, the given nodes that have it."""
        if key not in self._by_value:
            by_value = self._by_value[key] = {}
            for row, node in enumerate(self.nodes):
                by_value.setdefault(node.labels.get(key), []).append(row)
        return [self._by_value[key].get(value, []) for value in set(values)]

    def domains(self, key: str) -> Numbers:
        """Each row's topology domain. Every copy is a host of its own."""
        if key not in self._domains:
            domains = self.column(key)[0][self.origin]
            if key in self.per_node_keys:
                domains[len(self.nodes) :] = np.arange(len(self.nodes), len(self)) + 1
            self._domains[key] = domains
        return self._domains[key]
