"""Pods that need room, in batches of those that no scheduling rule tells apart."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from autoscaler.model.plan import Verdict
from autoscaler.model.pods import Pod, PodClass
from autoscaler.model.resources import CPU, MEMORY, Resources
from autoscaler.planning.reasons import Reason
from autoscaler.scheduling.filters import own_filters

# Memory that counts as much as one millicore when pods are ranked by size.
_BYTES_PER_MILLICORE = 4 * 2**20


class Purpose(Enum):
    PENDING = auto()
    DISPLACED = auto()  # preempted, or on a node that is going away
    PLACEHOLDER = auto()


class Held(NamedTuple):
    """What pods wait for when no new node is sure to take them."""

    verdict: Verdict
    group: str
    why: Reason


@dataclass(slots=True, eq=False)
class PodBatch:
    cls: PodClass
    unplaced: int
    purpose: Purpose = Purpose.PENDING
    pods: list[Pod] = field(default_factory=list)  # oldest first; they take `placed` in order
    placed: list[tuple[int, int, Verdict]] = field(default_factory=list)  # row, number, verdict
    meant_for: frozenset[str] | None = None  # the only groups in which room is of use
    only_groups: frozenset[str] | None = None  # those, less the groups whose new nodes have failed it
    avoided_rows: tuple[int, ...] = ()
    why: Reason | None = None  # where the pods come from, unless they are pending
    is_disputed: bool = False  # it fits by our rules, and the scheduler does not bind it
    is_in_doubt: bool = False  # new nodes have failed pods like it
    awaits_a_removal: bool = False  # it has its room once a node or a pod that is leaving has gone
    held: Held | None = None

    @property
    def gets_a_node(self) -> bool:
        verdicts = [verdict for _, _, verdict in self.placed] + ([self.held.verdict] if self.held else [])
        return Verdict.SCALE_UP in verdicts


def bulk(cls: PodClass) -> float:
    return bulk_of(cls.requests)


def bulk_of(amounts: Resources) -> float:
    return amounts.get(CPU, 0) + amounts.get(MEMORY, 0) / _BYTES_PER_MILLICORE


def packing_order(cls: PodClass) -> tuple[int, int, float]:
    """By priority. Then pods with strict rules, those whose rules open as pods land, and those with none."""
    ease = min([int(each.opens_as_pods_land) for each in own_filters(cls)], default=2)
    return -cls.priority, ease, -bulk(cls)
