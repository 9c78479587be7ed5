"""Counts, per row, the pods that a rule asks about. A count is built when first asked for, then kept."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from autoscaler.model.names import NAMESPACE_NAME_LABEL
from autoscaler.model.pods import AffinityTerm, HostPort, PodClass
from autoscaler.model.selectors import Selector, selects
from autoscaler.model.snapshot import Snapshot
from autoscaler.scheduling.pod_classes import PodClasses
from autoscaler.scheduling.pod_counts import PodCounts

Test = Callable[[PodClass], bool]


class PodCounter:
    def __init__(self, cluster: Snapshot, row_of: Mapping[str, int]) -> None:
        self._cluster = cluster
        self._row_of = row_of
        self._moved: dict[PodClass, dict[int, int]] = {}
        self._classes = PodClasses(cluster.bound)
        self._pod_counts: dict[Hashable, PodCounts] = {}
        self._tests: dict[str | None, dict[Hashable, Test]] = {}  # by namespace, or None for all
        self._counted_in: dict[PodClass, list[Hashable]] = {}
        self._spread_keys: set[Hashable] = set()
        self._repelling: dict[PodClass, dict[str, list[AffinityTerm]]] = {}
        self.class_memo: dict[PodClass, Any] = {}  # for `filters_for`; a new anti-affinity empties it

    def introduce(self, classes: Iterable[PodClass]) -> None:
        """Registers classes, which must happen before they are placed."""
        for cls in self._classes.add(classes):
            if cls.anti_affinity:
                self.class_memo.clear()
                self._repelling.clear()
            if self._tests:
                tests = self._tests.get(None, {}) | self._tests.get(cls.namespace, {})
                self._counted_in[cls] = [key for key, test in tests.items() if test(cls)]

    def add(self, cls: PodClass, row: int, count: int) -> None:
        moved = self._moved.setdefault(cls, {})
        moved[row] = moved.get(row, 0) + count
        for key in self._counted_in.get(cls, ()):
            self._pod_counts[key].add(row, count)

    def add_terminating(self, cls: PodClass, row: int, count: int) -> None:
        self._terminating[cls.namespace][cls][row] += count
        self.add(cls, row, count)
        for key in self._spread_keys.intersection(self._counted_in.get(cls, ())):
            self._pod_counts[key].add(row, -count)

    def terminating(self, cls: PodClass, row: int) -> int:
        return self._terminating[cls.namespace][cls][row]

    def whereabouts(self, cls: PodClass) -> Iterator[tuple[int, int]]:
        """Where the class's pods are, as (row, count). A row may appear twice, once with a negative count."""
        yield from zip(*self._bound(cls), strict=True)
        yield from self._moved.get(cls, {}).items()

    def matches(self, term: AffinityTerm, cls: PodClass) -> bool:
        if not selects(term.selector, cls.labels):
            return False
        if cls.namespace in term.namespaces:
            return True
        namespace = self._cluster.namespaces.get(cls.namespace)
        labels = namespace.labels if namespace else {NAMESPACE_NAME_LABEL: cls.namespace}
        return selects(term.namespace_selector, labels)

    def matching(self, terms: tuple[AffinityTerm, ...]) -> PodCounts:
        """Pods that match every one of the terms."""
        return self._pod_counts.get(terms) or self._count(
            terms,
            lambda cls: all(self.matches(term, cls) for term in terms),
            self._classes.likely(terms[0].selector, terms[0].only_namespaces),
            terms[0].only_namespaces,
        )

    def spreading(self, namespace: str, selector: Selector | None) -> PodCounts:
        """Pods that a spread constraint counts. It ignores terminating ones."""
        if pod_counts := self._pod_counts.get(key := (namespace, selector)):
            return pod_counts

        def test(cls: PodClass) -> bool:
            # Unlike elsewhere in Kubernetes, an empty selector counts no pod here.
            return bool(selector) and selects(selector, cls.labels)

        pod_counts = self._count(key, test, self._classes.likely(selector, (namespace,)), (namespace,))
        self._spread_keys.add(key)
        for cls, rows in self._terminating.get(namespace, {}).items():
            if test(cls):
                pod_counts.extend(rows, [-count for count in rows.values()])
        return pod_counts

    def repelling(self, cls: PodClass) -> Mapping[str, list[AffinityTerm]]:
        """The anti-affinity terms of any pod, placed or not, that match this class, by topology key."""
        if not (terms := self._classes.anti_affinity_terms):
            return {}
        if (found := self._repelling.get(cls)) is None:
            found = self._repelling[cls] = {}
            for term in terms.selecting(cls.namespace, cls.labels):
                if term.only_namespaces or self.matches(term, cls):
                    found.setdefault(term.topology_key, []).append(term)
        return found

    def holding(self, term: AffinityTerm) -> PodCounts:
        return self.counting(
            term, lambda cls: term in cls.anti_affinity, self._classes.by_anti_affinity[term]
        )

    def clashing(self, port: HostPort) -> PodCounts:
        return self.counting(
            port,
            lambda cls: any(port.clashes_with(other) for other in cls.host_ports),
            self._classes.by_host_port.get(port.port, ()),
        )

    def counting(self, key: Hashable, test: Test, among: Iterable[PodClass] | None = None) -> PodCounts:
        """Pods that pass any other test, which `key` names. `among` has all classes so far that may."""
        return self._pod_counts.get(key) or self._count(
            key, test, self.classes if among is None else among, None
        )

    @property
    def classes(self) -> Iterable[PodClass]:
        return self._classes.all

    @cached_property
    def selected_labels(self) -> set[str]:
        """The keys of the pod labels that any affinity or spread reads, hard or soft."""
        selectors = set()
        for cls in self.classes:
            for term in (*cls.affinity, *cls.anti_affinity):
                selectors.add(term.selector)
            for _, term in cls.preferences.pods:
                selectors.add(term.selector)
            for spread in (*cls.spread, *cls.preferences.spread):
                selectors.add(spread.selector)
        return {need.key for selector in selectors for need in selector or ()}

    def _count(
        self, key: Hashable, test: Test, among: Iterable[PodClass], namespaces: Iterable[str] | None
    ) -> PodCounts:
        pod_counts = self._pod_counts[key] = PodCounts()
        for namespace in (None,) if namespaces is None else namespaces:
            self._tests.setdefault(namespace, {})[key] = test
        for cls in filter(test, among):
            self._counted_in.setdefault(cls, []).append(key)
            pod_counts.extend(*self._bound(cls))
            for row, count in self._moved.get(cls, {}).items():
                pod_counts.add(row, count)
        return pod_counts

    def _bound(self, cls: PodClass) -> tuple[Iterable[int], Iterable[int]]:
        """Where the class's pods were before the plan, as (row, count). A pod may outlive its Node."""
        counts = self._cluster.bound.get(cls, {})
        if not counts.keys() <= self._row_of.keys():
            counts = {name: count for name, count in counts.items() if name in self._row_of}
        return map(self._row_of.__getitem__, counts), counts.values()

    @cached_property
    def _terminating(self) -> dict[str, dict[PodClass, Counter[int]]]:
        by_namespace: dict[str, dict[PodClass, Counter[int]]] = {}
        for name, load in self._cluster.loads.items():
            if load.terminating and (row := self._row_of.get(name)) is not None:
                for pod in load.terminating:
                    by_namespace.setdefault(pod.cls.namespace, {}).setdefault(pod.cls, Counter())[row] += 1
        return by_namespace
