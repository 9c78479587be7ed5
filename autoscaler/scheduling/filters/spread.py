"""`DoNotSchedule` topology spread, as kube-scheduler's PodTopologySpread filter."""

from collections.abc import Iterable

import numpy as np

from autoscaler.model.names import HOSTNAME_LABEL
from autoscaler.model.pods import PodClass, Spread
from autoscaler.model.selectors import selects
from autoscaler.scheduling.checks import DomainQuota, FilterResult, domain_counts
from autoscaler.scheduling.filters.base import Filter
from autoscaler.scheduling.node_table import NodeTable
from autoscaler.scheduling.rows import NO_DOMAIN, Mask, Numbers


class TopologySpread(Filter):
    opens_as_pods_land = True
    waits_for_leaving_pods = True
    is_selective = False

    def is_used_by(self, cls: PodClass) -> bool:
        return bool(cls.spread)

    def check(self, table: NodeTable, cls: PodClass) -> Iterable[FilterResult]:
        return [_check(table, cls, spread) for spread in cls.spread]

    def topology_keys(self, table: NodeTable, cls: PodClass) -> Iterable[str]:
        return [spread.topology_key for spread in cls.spread]


def _check(table: NodeTable, cls: PodClass, spread: Spread) -> FilterResult:
    key = spread.topology_key
    domains = table.rows.domains(key)
    counted, compared = _counted_nodes(table, cls, spread)
    pod_counts = table.counter.spreading(cls.namespace, spread.selector)
    counts, seen = domain_counts(table.rows, domains, pod_counts, counted)
    too_few = len(compared) < spread.min_domains
    least = 0 if too_few else counts.item(compared.item(counts.take(compared).argmin()))
    counts_itself = selects(spread.selector, cls.labels)
    quota = None
    if counts_itself and spread.selector:
        counts[NO_DOMAIN] = 2**40  # a node without the label takes none
        quota = DomainQuota(
            domains, counts, spread.max_skew, key == HOSTNAME_LABEL, None if too_few else compared, too_few
        )

    def why_not(row: int) -> str:
        if domains[row] == NO_DOMAIN:
            return f"it spreads over {key}, a label that the node does not have"
        others = (
            f"there are fewer than {spread.min_domains} domains" if too_few else f"the emptiest has {least}"
        )
        allows = f"its spread over {key} allows a skew of {spread.max_skew}"
        return f"{allows}: this domain has {seen[row]} and {others}"

    passes = (seen <= spread.max_skew + least - counts_itself) & (domains != NO_DOMAIN)
    return FilterResult("topology spread", passes, why_not, quota, is_transient=True)


def _counted_nodes(table: NodeTable, cls: PodClass, spread: Spread) -> tuple[Mask, Numbers]:
    """The nodes whose pods count, and the domains that they form. A leaving node counts as tainted."""
    rows, rules = table.rows, cls.node_rules
    keys = tuple(each.topology_key for each in cls.spread)
    question = (rules, keys, spread.topology_key, spread.honors_affinity, spread.honors_taints)
    now = rows.version, table.leaving_nodes_are_gone
    version, answer = table.memo.get("spread", (None, {}))
    if version != now:
        answer = {}
        table.memo["spread"] = now, answer
    if question not in answer:
        counted = rows.present()
        for key in keys:
            counted &= rows.domains(key) != NO_DOMAIN
        if spread.honors_affinity:
            counted &= table.matcher.selected(rules)[rows.origin]
        if spread.honors_taints:
            counted &= table.matcher.tolerated(rules.tolerations)[rows.origin] & ~rows.leaving()
        forming = counted & ~rows.leaving() if table.leaving_nodes_are_gone else counted
        answer[question] = counted, np.bincount(rows.domains(spread.topology_key)[forming]).nonzero()[0]
    found: tuple[Mask, Numbers] = answer[question]
    return found
