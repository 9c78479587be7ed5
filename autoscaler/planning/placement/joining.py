"""Plays what kube-scheduler does as new nodes join: it fills each with the first pending pods that fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autoscaler.model.pods import PodClass
from autoscaler.planning.placement.placer import Placer
from autoscaler.scheduling.filters import may_fit_once_others_land, reserve
from autoscaler.scheduling.fit import Fit
from autoscaler.scheduling.rows import Mask, Tier

# What these cost, in looks for a node with room.
_LOOKS_PER_FILTER = 2
_LOOKS_PER_SCORING = 15
# A look is one step, and one more for each of this many nodes.
_ROWS_PER_STEP = 3000


@dataclass(slots=True)
class Run:
    """Pods of one class that follow each other in the queue."""

    cls: PodClass
    pods: int


class JoiningNodes:
    """It changes the node table, so use it in an attempt. Its effort is counted in steps, not seconds."""

    def __init__(self, placer: Placer) -> None:
        self._placer = placer
        self._looks = 0

    @property
    def steps(self) -> float:
        return self._looks and self._looks * (1 + len(self._placer.table.rows) / _ROWS_PER_STEP)

    def play(
        self, queue: list[Run], rows: Sequence[int], at_a_time: int, most_steps: int
    ) -> Counter[PodClass] | None:
        """The pods left pending, or None past `most_steps`. Nodes that join together are not scored."""
        table = self._placer.table
        for row in rows:
            table.set_tier(row, Tier.ABSENT)
        self._looks += len(rows)
        for first in range(0, len(rows), at_a_time):
            for row in rows[first : first + at_a_time]:
                table.set_tier(row, Tier.READY)
            self._schedule(queue, is_scored=at_a_time == 1)
            queue = [run for run in queue if run.pods]
            if self.steps > most_steps:
                return None
        left: Counter[PodClass] = Counter()
        for run in queue:
            left[run.cls] += run.pods
        return left

    def _schedule(self, turn: list[Run], is_scored: bool) -> None:
        ready = self._placer.table.rows.up_to(Tier.READY)
        while turn:
            refused: set[PodClass] = set()
            retried: set[PodClass] = set()
            for run in turn:
                if run.cls not in refused:
                    if bound := self._bind(run, ready, is_scored):
                        # Only a pod that lands later can open a node that has refused another.
                        retried |= refused
                    run.pods -= bound
                    if run.pods:
                        refused.add(run.cls)
            turn = [
                run for run in turn if run.pods and run.cls in retried and may_fit_once_others_land(run.cls)
            ]

    def _bind(self, run: Run, ready: Mask, is_scored: bool) -> int:
        table, cls, bound = self._placer.table, run.cls, 0
        while bound < run.pods:
            self._looks += 1
            if not np.count_nonzero((has_room := table.has_room_for(cls)) & ready):
                break
            fit = Fit(table, cls, has_room)
            self._looks += _LOOKS_PER_FILTER * len(fit.checks)
            if not len(rows := (fit.passes & ready).nonzero()[0]):
                break
            if is_scored and len(rows) > 1:
                self._looks += _LOOKS_PER_SCORING
                spots = [(self._placer.scorer.best(cls, rows).item(0), 1)]
            else:
                spots = fit.spots(run.pods - bound, ready)
            for row, pods in spots:
                reserve(table, cls, row)
                table.add(cls, row, pods)
                bound += pods
            self._looks += len(spots)
            if not spots:
                break
        return bound
