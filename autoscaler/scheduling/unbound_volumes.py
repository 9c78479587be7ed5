"""The existing volumes that claims can still be bound to, and which of them each node would give a claim."""

from collections.abc import Hashable, Sequence

import numpy as np

from autoscaler.model.selectors import NodeTerm, Selector, selects
from autoscaler.model.storage import Claim, Volume
from autoscaler.scheduling.node_table import NodeTable
from autoscaler.scheduling.rows import Numbers

NO_VOLUME = np.iinfo(np.int64).max


def unbound_volumes(table: NodeTable, storage_class: str) -> "UnboundVolumes":
    if (key := "unbound volumes") not in table.memo:
        spoken_for = {claim.volume for claim in table.cluster.claims.values()}
        by_class: dict[str, list[Volume]] = {name: [] for name in table.cluster.storage_classes}
        for volume in table.cluster.volumes.values():
            if volume.name not in spoken_for:
                by_class.setdefault(volume.storage_class, []).append(volume)
        table.memo[key] = {name: UnboundVolumes(table, volumes) for name, volumes in by_class.items()}
    found: UnboundVolumes = table.memo[key][storage_class]
    return found


class UnboundVolumes:
    """Those of one storage class. They are numbered by size: a claim gets the smallest that suits it."""

    def __init__(self, table: NodeTable, volumes: list[Volume]) -> None:
        self._table = table
        self._volumes = sorted(volumes, key=lambda volume: (volume.size, volume.name))
        self._is_free = np.array([v.available and not v.reserved_for for v in self._volumes], dtype=np.bool_)
        self._promised: dict[str, list[int]] = {}  # by claim
        self._suitable: dict[Hashable, Numbers] = {}
        self._by_label: dict[tuple[str, str], list[int]] = {}
        # Volumes with one node affinity are in one place. A pair is a place and a node that reaches it.
        places: dict[tuple[NodeTerm, ...] | None, int] = {}
        self._place_of = _numbers([places.setdefault(v.node_affinity, len(places)) for v in self._volumes])
        reach = [_rows_that_reach(table, affinity) for affinity in places]
        self._pair_places = np.repeat(np.arange(len(places)), [len(rows) for rows in reach])
        self._pair_rows = _numbers([row for rows in reach for row in rows])
        for number, volume in enumerate(self._volumes):
            if volume.reserved_for:
                self._promised.setdefault(volume.reserved_for, []).append(number)
            for label in volume.labels.items():
                self._by_label.setdefault(label, []).append(number)

    def __len__(self) -> int:
        return len(self._volumes)

    def choices(self, claim: Claim, earlier: Sequence[Numbers]) -> Numbers:
        """For each given node, the claim's volume. `earlier` holds those of the pod's other claims."""
        chosen = np.full(len(self._table.rows.nodes), NO_VOLUME)
        left = self._candidates(claim)
        # The other claims may have taken the first volumes of a place, so as many more are looked at.
        for _ in range(len(earlier) + 1):
            first = np.full(len(self), NO_VOLUME)
            np.minimum.at(first, self._place_of[left], left)
            offered = first[self._pair_places]
            for taken in earlier:
                offered[offered == taken[self._pair_rows]] = NO_VOLUME
            np.minimum.at(chosen, self._pair_rows, offered)
            left = left[left != first[self._place_of[left]]]
        return chosen

    def set_aside(self, number: int, claim: Claim) -> None:
        table = self._table
        if self._is_free[number]:
            table.undo.record(self._is_free.__setitem__, number, True)
            self._is_free[number] = False
            table.undo.put(self._promised, claim.key, [number])
        table.undo.put(table.claimed, self._volumes[number].name, claim.key)

    def _candidates(self, claim: Claim) -> Numbers:
        for number in self._promised.get(claim.key, ()):
            if _is_large_enough(self._volumes[number], claim):
                return _numbers([number])
        asked = claim.size, claim.volume_mode, claim.access_modes, claim.selector
        if asked not in self._suitable:
            exact = (n for n in claim.selector if n.operator == "In" and len(n.values) == 1)
            shortlists: list[Sequence[int]] = [self._by_label.get((n.key, n.values[0]), []) for n in exact]
            likely = min(shortlists, key=len, default=range(len(self)))
            self._suitable[asked] = _numbers([n for n in likely if _suits(self._volumes[n], claim)])
        suitable = self._suitable[asked]
        return suitable[self._is_free[suitable]]


def selectors_of(affinity: tuple[NodeTerm, ...]) -> list[Selector]:
    """The scheduler matches a volume against labels alone, so a term's matchFields always hold."""
    return [term.labels for term in affinity if term.labels or term.names]


def _rows_that_reach(table: NodeTable, affinity: tuple[NodeTerm, ...] | None) -> list[int]:
    selectors = [()] if affinity is None else selectors_of(affinity)
    return [row for selector in selectors for row in table.matcher.rows_labelled(selector)]


def _is_large_enough(volume: Volume, claim: Claim) -> bool:
    return volume.size >= claim.size and volume.volume_mode == claim.volume_mode


def _suits(volume: Volume, claim: Claim) -> bool:
    return (
        _is_large_enough(volume, claim)
        and volume.access_modes >= claim.access_modes
        and selects(claim.selector, volume.labels)
    )


def _numbers(values: list[int]) -> Numbers:
    return np.array(values, dtype=np.int64)
