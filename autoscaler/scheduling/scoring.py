"""kube-scheduler's default scores, by which it chooses among the nodes that a pod fits."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial

import numpy as np

from autoscaler.model.names import HOSTNAME_LABEL, ZONE_LABEL
from autoscaler.model.pods import AffinityTerm, Container, ContainerKind, PodClass, Spread
from autoscaler.model.resources import CPU, MEMORY, Resources
from autoscaler.model.selector_index import SelectorIndex
from autoscaler.model.selectors import PREFER_NO_SCHEDULE, Toleration, selector_of
from autoscaler.scheduling.checks import domain_counts
from autoscaler.scheduling.node_rules import first_untolerated
from autoscaler.scheduling.node_table import NodeTable
from autoscaler.scheduling.pod_counts import PodCounts
from autoscaler.scheduling.rows import NO_DOMAIN, Numbers

_BEST = 100
_TAINT_WEIGHT = 3
_PREFERENCE_WEIGHT = 2
# What the least-allocated score counts for a container that requests no CPU or no memory.
_DEFAULT_REQUESTS = {CPU: 100, MEMORY: 200 * 2**20}
# The skews by which these owners' pods are spread if they set no constraint of their own.
_DEFAULT_SKEWS = {HOSTNAME_LABEL: 3, ZONE_LABEL: 5}
_SPREAD_BY_DEFAULT = ("ReplicaSet", "StatefulSet", "ReplicationController")


class Scorer:
    """Stays current as pods are placed. It ignores image locality and Services."""

    def __init__(self, table: NodeTable, ignored_taints: Iterable[str] = ()) -> None:
        self._table = table
        self._ignored = tuple(Toleration(key, "Exists") for key in ignored_taints)
        self._soft_taints: dict[tuple[Toleration, ...], Numbers] = {}

    def best(self, cls: PodClass, rows: Numbers) -> Numbers:
        """Those of the rows that score highest. The scheduler picks one of them at random."""
        if len(rows) < 2:
            return rows
        scores = _TAINT_WEIGHT * self._taint_toleration(cls, rows) + self._resources(cls, rows)
        for preference in (self._node_affinity, self._topology_spread, self._pod_affinity):
            if (score := preference(cls, rows)) is not None:
                scores += _PREFERENCE_WEIGHT * score
        best: Numbers = rows[scores == scores.max()]
        return best

    def _taint_toleration(self, cls: PodClass, rows: Numbers) -> Numbers:
        tolerations = cls.node_rules.tolerations + self._ignored
        if tolerations not in self._soft_taints:
            nodes = self._table.rows.nodes
            counts = {
                taints: sum(
                    taint.effect == PREFER_NO_SCHEDULE and bool(first_untolerated([taint], tolerations))
                    for taint in taints
                )
                for taints in {node.taints for node in nodes}
            }
            self._soft_taints[tolerations] = np.array([counts[node.taints] for node in nodes])
        return _BEST - _scaled(self._soft_taints[tolerations][self._table.rows.origin[rows]])

    def _resources(self, cls: PodClass, rows: Numbers) -> Numbers:
        """NodeResourcesFit, which favours the least allocated, plus NodeResourcesBalancedAllocation."""
        table = self._table
        unallocated, shares = [], []
        for resource, offered in self._allocatable.items():
            allocatable = offered[table.rows.origin[rows]]
            left = table.free(resource)[rows] - cls.requests.get(resource, 0)
            shares.append(np.maximum(left, 0) / allocatable)
            left -= _unrequested(cls).get(resource, 0)
            for amount, pod_counts in self._unrequested[resource]:
                left -= amount * pod_counts.per_row(len(table.rows))[rows]
            unallocated.append(np.maximum(left, 0) * _BEST // allocatable)
        scores: Numbers = (unallocated[0] + unallocated[1]) // 2
        if CPU in cls.requests or MEMORY in cls.requests:
            scores += ((1 - np.abs(shares[0] - shares[1]) / 2) * _BEST).astype(np.int64)
        return scores

    def _node_affinity(self, cls: PodClass, rows: Numbers) -> Numbers | None:
        if not cls.preferences.nodes:
            return None
        matcher, origins = self._table.matcher, self._table.rows.origin[rows]
        weights = [weight * matcher.in_any((term,))[origins] for weight, term in cls.preferences.nodes]
        return _scaled(np.sum(weights, axis=0))

    def _topology_spread(self, cls: PodClass, rows: Numbers) -> Numbers | None:
        table = self._table
        is_default = not (cls.spread or cls.preferences.spread)
        if not (spreads := _default_spread(cls) if is_default else cls.preferences.spread):
            return None
        # A node that lacks a key of the pod's own constraints scores zero, and its pods do not count.
        labelled = table.rows.present()
        for spread in () if is_default else spreads:
            labelled &= table.rows.domains(spread.topology_key) != NO_DOMAIN
        if not (scored := labelled[rows]).any():
            return None
        crowding = np.zeros(len(rows))
        for spread in spreads:
            counted = labelled.copy()
            if spread.honors_affinity:
                counted &= table.matcher.selected(cls.node_rules)[table.rows.origin]
            if spread.honors_taints:
                counted &= table.matcher.tolerated(cls.node_rules.tolerations)[table.rows.origin]
            domains = table.rows.domains(spread.topology_key)
            pod_counts = table.counter.spreading(cls.namespace, spread.selector)
            counts, _ = domain_counts(table.rows, domains, pod_counts, counted)
            own = domains[rows]
            weight = math.log(np.count_nonzero(np.bincount(own[scored])) + 2)
            crowding += (counts[own] * weight + spread.max_skew - 1) * (own != NO_DOMAIN)
        rounded = (crowding + 0.5).astype(np.int64)
        least, most = rounded[scored].min(), rounded[scored].max()
        scores: Numbers = scored * (_BEST * (most + least - rounded) // most if most else _BEST)
        return scores

    def _pod_affinity(self, cls: PodClass, rows: Numbers) -> Numbers | None:
        table = self._table
        counter = table.counter
        terms = [(weight, term, counter.matching((term,))) for weight, term in cls.preferences.pods]
        terms += [
            (weight, term, counter.counting((weight, term), partial(_has_term, (weight, term)), holders))
            for weight, term, holders in self._terms_of_others.selecting(cls.namespace, cls.labels)
            if counter.matches(term, cls)
        ]
        if not terms:
            return None
        sums = np.zeros(len(rows), dtype=np.int64)
        for weight, term, pod_counts in terms:
            domains = table.rows.domains(term.topology_key)
            counts, _ = domain_counts(table.rows, domains, pod_counts, table.rows.present())
            sums += weight * counts[domains[rows]] * (domains[rows] != NO_DOMAIN)
        return _scaled(sums - sums.min())

    @cached_property
    def _allocatable(self) -> dict[str, Numbers]:
        nodes = self._table.rows.nodes
        return {r: np.array([node.allocatable.get(r) or 1 for node in nodes]) for r in _DEFAULT_REQUESTS}

    @cached_property
    def _unrequested(self) -> dict[str, list[tuple[int, PodCounts]]]:
        """For each resource, the pods grouped by how much the default requests add to their own."""
        counter = self._table.counter
        grouped: dict[str, dict[int, list[PodClass]]] = {resource: {} for resource in _DEFAULT_REQUESTS}
        for cls in counter.classes:
            for resource, amount in _unrequested(cls).items():
                grouped[resource].setdefault(amount, []).append(cls)
        return {
            resource: [
                (
                    amount,
                    counter.counting((resource, amount), partial(_leaves_out, resource, amount), classes),
                )
                for amount, classes in by_amount.items()
            ]
            for resource, by_amount in grouped.items()
        }

    @cached_property
    def _terms_of_others(self) -> SelectorIndex[tuple[int, AffinityTerm, list[PodClass]]]:
        holders: dict[tuple[int, AffinityTerm], list[PodClass]] = {}
        for cls in self._table.counter.classes:
            for weighted in set(_weighted_terms(cls)) if cls.affinity or cls.preferences.pods else ():
                holders.setdefault(weighted, []).append(cls)
        index: SelectorIndex[tuple[int, AffinityTerm, list[PodClass]]] = SelectorIndex()
        for (weight, term), classes in holders.items():
            index.add((weight, term, classes), term.selector, term.only_namespaces)
        return index


def _scaled(sums: Numbers) -> Numbers:
    scaled: Numbers = _BEST * sums // max(sums.max(), 1)
    return scaled


def _weighted_terms(cls: PodClass) -> Iterator[tuple[int, AffinityTerm]]:
    """A running pod's required affinity attracts other pods too, with the least weight."""
    yield from cls.preferences.pods
    yield from ((1, term) for term in cls.affinity)


@lru_cache(maxsize=4096)
def _default_spread(cls: PodClass) -> tuple[Spread, ...]:
    if not (cls.owner and cls.owner.kind in _SPREAD_BY_DEFAULT):
        return ()
    # The owner's selector is not known, so the labels that its pods share are used instead.
    shared = {
        key: value for key, value in cls.labels.items() if not key.endswith(("/pod-name", "/pod-index"))
    }
    return tuple(Spread(key, selector_of(shared), skew) for key, skew in _DEFAULT_SKEWS.items())


def _has_term(weighted: tuple[int, AffinityTerm], cls: PodClass) -> bool:
    return weighted in _weighted_terms(cls)


def _unrequested(cls: PodClass) -> Resources:
    return _left_out_by(cls.containers or (Container("", cls.requests),))


@lru_cache(maxsize=4096)
def _left_out_by(containers: tuple[Container, ...]) -> Resources:
    running = [each for each in containers if each.kind is not ContainerKind.INIT]
    silent = {resource: sum(resource not in c.requests for c in running) for resource in _DEFAULT_REQUESTS}
    return {resource: count * _DEFAULT_REQUESTS[resource] for resource, count in silent.items() if count}


def _leaves_out(resource: str, amount: int, cls: PodClass) -> bool:
    return _unrequested(cls).get(resource) == amount
