"""What a scheduling rule answers for one class of pods."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from autoscaler.scheduling.pod_counts import PodCounts
from autoscaler.scheduling.rows import Mask, Numbers, Rows


@dataclass(slots=True)
class DomainQuota:
    """A limit on pods in each topology domain, which the class's own pods use up as they are placed."""

    domains: Numbers
    counts: Numbers  # by domain
    most: int  # pods per domain; with `compared`, the skew over the emptiest of those domains
    per_host: bool  # each node is a domain
    compared: Numbers | None = None
    provisional: bool = False  # adding a domain may raise the limit
    _least: int = 0  # the pods in the emptiest of `compared`
    _holds_for: int = 0  # how many more pods it takes before that can change

    def ceiling(self) -> int:
        if self.compared is not None and self._holds_for <= 0:
            counts = self.counts.take(self.compared)
            self._least = counts.item(counts.argmin())
            self._holds_for = int(np.count_nonzero(counts == self._least))
        return self.most + self._least

    def use(self, domain: int) -> None:
        self.counts[domain] += 1
        self._holds_for -= 1


@dataclass(slots=True)
class FilterResult:
    rule: str
    passes: Mask  # for one more pod
    why_not: Callable[[int], str]
    quota: DomainQuota | None = None
    changes_with_each_pod: bool = False  # no quota describes the change, so check again after each pod
    one_per_node: bool = False  # a row that takes one pod of the class takes no second
    is_transient: bool = False  # a refusal is caused by where other pods are now, not by the node
    room: Callable[[int, int], int] | None = None  # how many pods a row takes, of so many at most


def domain_counts(
    rows: Rows, domains: Numbers, pod_counts: PodCounts, counted: Mask
) -> tuple[Numbers, Numbers]:
    """Pods by domain, and as each row sees them: a template row also sees its own system pods."""
    occupied, pods = pod_counts.entries()
    real = pods * counted.take(occupied)
    counts = np.zeros(len(rows) + 1, dtype=np.int64)
    np.add.at(counts, domains.take(occupied), real)
    seen = counts.take(domains)
    if np.count_nonzero(real != pods):
        np.add.at(seen, occupied, pods * ~rows.present().take(occupied))
    return counts, seen
