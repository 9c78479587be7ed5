"""Pods per row. Empty rows are not stored, so memory grows with pods, not with rules times nodes."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np

from autoscaler.scheduling.rows import Numbers


class PodCounts:
    __slots__ = ("_counts", "_entry_of", "_rows")

    def __init__(self) -> None:
        self._rows = array("q")
        self._counts = array("q")
        self._entry_of: dict[int, int] = {}

    @staticmethod
    def sum_of(parts: Sequence["PodCounts"]) -> "PodCounts":
        """To be read, and not changed."""
        if len(parts) == 1:
            return parts[0]
        total = PodCounts()
        for part in parts:
            total._rows += part._rows
            total._counts += part._counts
        return total

    def extend(self, rows: Iterable[int], counts: Iterable[int]) -> None:
        self._rows.fromlist(list(rows))
        self._counts.fromlist(list(counts))

    def add(self, row: int, count: int) -> None:
        """Changes to a row share one entry, so that undone attempts leave little garbage."""
        entry = self._entry_of.setdefault(row, len(self._rows))
        if entry == len(self._rows):
            self._rows.append(row)
            self._counts.append(count)
        else:
            self._counts[entry] += count

    def entries(self) -> tuple[Numbers, Numbers]:
        """Rows and their pod counts. A row may appear more than once, and its counts add up."""
        return np.array(self._rows), np.array(self._counts)

    def per_row(self, length: int) -> Numbers:
        return np.bincount(*self.entries(), length).astype(np.int64)
