"""Required pod affinity and anti-affinity, as kube-scheduler's InterPodAffinity filter."""

from collections.abc import Iterable, Iterator
from functools import partial
from math import inf

import numpy as np
from msgspec.structs import replace

from autoscaler.model.names import HOSTNAME_LABEL
from autoscaler.model.pods import AffinityTerm, PodClass
from autoscaler.model.release import Release
from autoscaler.model.selectors import describe_selector, selects
from autoscaler.model.wording import counted
from autoscaler.scheduling.checks import DomainQuota, FilterResult, domain_counts
from autoscaler.scheduling.filters.base import Filter
from autoscaler.scheduling.node_table import NodeTable
from autoscaler.scheduling.pod_counts import PodCounts
from autoscaler.scheduling.rows import NO_DOMAIN

_ANTI_AFFINITY = "pod anti-affinity"
# For each minor release with the fault, the first patch that is known to be without it.
_SELECTOR_REPAIRED_IN = {34: inf, 35: 12, 36: 8, 37: 3}


class PodAffinity(Filter):
    opens_as_pods_land = True
    follows_other_pods = True

    def is_used_by(self, cls: PodClass) -> bool:
        return bool(cls.affinity)

    def check(self, table: NodeTable, cls: PodClass) -> Iterator[FilterResult]:
        yield _attraction(table, cls)

    def topology_keys(self, table: NodeTable, cls: PodClass) -> Iterable[str]:
        return [term.topology_key for term in cls.affinity]

    def needs_nearby(self, table: NodeTable, cls: PodClass, other: PodClass) -> bool:
        return any(table.counter.matches(term, other) for term in cls.affinity)


class PodAntiAffinity(Filter):
    waits_for_leaving_pods = True

    def is_used_by(self, cls: PodClass) -> bool:
        return bool(cls.anti_affinity)

    def check(self, table: NodeTable, cls: PodClass) -> Iterator[FilterResult]:
        for term in _as_read_for_a_pending_pod(cls.anti_affinity, table.cluster.release):
            yield _repulsion(
                table, term, table.counter.matching((term,)), "its", table.counter.matches(term, cls)
            )

    def topology_keys(self, table: NodeTable, cls: PodClass) -> Iterable[str]:
        return [term.topology_key for term in cls.anti_affinity]

    def host_exclusions(self, table: NodeTable, cls: PodClass) -> Iterable[AffinityTerm]:
        terms = (term for term in cls.anti_affinity if term.topology_key == HOSTNAME_LABEL)
        return [term for term in terms if table.counter.matches(term, cls)]


class OthersAntiAffinity(Filter):
    """Anti-affinity is symmetric: a pod also keeps away from the pods whose terms match it."""

    def is_used_by(self, cls: PodClass) -> bool:
        return False

    def applies(self, table: NodeTable, cls: PodClass) -> bool:
        return bool(table.counter.repelling(cls))

    def check(self, table: NodeTable, cls: PodClass) -> Iterator[FilterResult]:
        # Where each Job keeps all others out of its domain there are hundreds of terms, so they are added up.
        for terms in table.counter.repelling(cls).values():
            holders = PodCounts.sum_of([table.counter.holding(term) for term in terms])
            passes = _repulsion(table, terms[0], holders, "", repels_itself=False).passes
            yield FilterResult(
                _ANTI_AFFINITY, passes, partial(_why_repelled, table, terms), is_transient=True
            )

    def topology_keys(self, table: NodeTable, cls: PodClass) -> Iterable[str]:
        return table.counter.repelling(cls)


def _as_read_for_a_pending_pod(terms: tuple[AffinityTerm, ...], release: Release) -> tuple[AffinityTerm, ...]:
    """In some releases a negated namespace selector excludes nothing (kubernetes/kubernetes#141526)."""
    if release.patch >= _SELECTOR_REPAIRED_IN.get(release.minor, 0):
        return terms
    return tuple(
        replace(term, namespace_selector=())
        if term.namespace_selector and selects(term.namespace_selector, {})
        else term
        for term in terms
    )


def _attraction(table: NodeTable, cls: PodClass) -> FilterResult:
    terms = _as_read_for_a_pending_pod(cls.affinity, table.cluster.release)
    # The scheduler counts only pods that match all of the terms, not each term on its own.
    pod_counts = table.counter.matching(terms)
    labelled = np.ones(len(table.rows), dtype=np.bool_)
    near = labelled.copy()
    is_first = all(table.counter.matches(term, cls) for term in terms)
    for term in terms:
        domains = table.rows.domains(term.topology_key)
        counts, seen = domain_counts(table.rows, domains, pod_counts, table.rows.present())
        labelled &= domains != NO_DOMAIN
        near &= seen > 0
        is_first = is_first and not np.count_nonzero(counts[NO_DOMAIN + 1 :])

    def why_not(row: int) -> str:
        wanted = " and ".join(
            f"{describe_selector(t.selector)} in the same {t.topology_key}" for t in cls.affinity
        )
        return f"its pod affinity asks for a pod with {wanted}"

    # The first pod of a set with affinity to itself may go anywhere, or none could ever start.
    passes = labelled if is_first else labelled & near
    return FilterResult("pod affinity", passes, why_not, changes_with_each_pod=is_first, is_transient=True)


def _repulsion(
    table: NodeTable, term: AffinityTerm, pod_counts: PodCounts, whose: str, repels_itself: bool
) -> FilterResult:
    domains = table.rows.domains(term.topology_key)
    counts, seen = domain_counts(table.rows, domains, pod_counts, table.rows.present())
    quota = None
    if repels_itself:
        # Nodes without the label are in no domain, and take any number.
        counts[NO_DOMAIN] = -(2**40)
        quota = DomainQuota(domains, counts, most=1, per_host=term.topology_key == HOSTNAME_LABEL)

    def why_not(row: int) -> str:
        selector = describe_selector(term.selector)
        nearby = f"{counted(seen[row], 'pod')} in the same {term.topology_key}"
        return f"{whose} anti-affinity to {selector} is broken by {nearby}"

    passes = (seen == 0) | (domains == NO_DOMAIN)
    return FilterResult(_ANTI_AFFINITY, passes, why_not, quota, is_transient=True)


def _why_repelled(table: NodeTable, terms: list[AffinityTerm], row: int) -> str:
    results = (_repulsion(table, term, table.counter.holding(term), "another pod's", False) for term in terms)
    return next(result.why_not(row) for result in results if not result.passes[row])
