"""The classes of a cluster's pods, filed so that a rule finds those that it concerns without trying all."""

from collections.abc import Iterable

from autoscaler.model.pods import AffinityTerm, PodClass
from autoscaler.model.selector_index import SelectorIndex
from autoscaler.model.selectors import Selector


class PodClasses:
    def __init__(self, classes: Iterable[PodClass]) -> None:
        self.all: dict[PodClass, None] = {}
        self.by_anti_affinity: dict[AffinityTerm, dict[PodClass, None]] = {}
        self.by_host_port: dict[int, dict[PodClass, None]] = {}
        self.anti_affinity_terms: SelectorIndex[AffinityTerm] = SelectorIndex()
        self._by_namespace: dict[str, list[PodClass]] = {}
        # By namespace or None for all, by key and by value. A key is filed once a selector asks for it.
        self._by_label: dict[str | None, dict[str, dict[str | None, list[PodClass]]]] = {}
        self.add(classes)

    def add(self, classes: Iterable[PodClass]) -> list[PodClass]:
        """Returns those that are new."""
        fresh = [cls for cls in dict.fromkeys(classes) if cls not in self.all]
        self.all.update(dict.fromkeys(fresh))
        for cls in fresh:
            self._by_namespace.setdefault(cls.namespace, []).append(cls)
            for term in cls.anti_affinity:
                if term not in self.by_anti_affinity:
                    self.anti_affinity_terms.add(term, term.selector, term.only_namespaces)
                self.by_anti_affinity.setdefault(term, {})[cls] = None
            for port in cls.host_ports:
                self.by_host_port.setdefault(port.port, {})[cls] = None
            for namespace in (None, cls.namespace) if self._by_label else ():
                for key, by_value in self._by_label.get(namespace, {}).items():
                    by_value.setdefault(cls.labels.get(key), []).append(cls)
        return fresh

    def likely(self, selector: Selector | None, namespaces: Iterable[str] | None) -> list[PodClass]:
        """A short list that includes every class that the selector matches in the namespaces, or in all."""
        found: list[PodClass] = []
        for namespace in (None,) if namespaces is None else dict.fromkeys(namespaces):
            shortlists = [
                [self._labelled(namespace, need.key).get(value, []) for value in dict.fromkeys(need.values)]
                for need in selector or ()
                if need.operator == "In"
            ]
            if shortlists:
                found += (c for part in min(shortlists, key=lambda parts: sum(map(len, parts))) for c in part)
            elif selector is not None:
                found += self._within(namespace)
        return found

    def _within(self, namespace: str | None) -> Iterable[PodClass]:
        return self.all if namespace is None else self._by_namespace.get(namespace, ())

    def _labelled(self, namespace: str | None, key: str) -> dict[str | None, list[PodClass]]:
        by_key = self._by_label.setdefault(namespace, {})
        if key not in by_key:
            by_value = by_key[key] = {}
            for cls in self._within(namespace):
                by_value.setdefault(cls.labels.get(key), []).append(cls)
        return by_key[key]
