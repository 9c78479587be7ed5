"""Finds the selectors that match a pod without trying each of them."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from autoscaler.model.selectors import Labels, Selector, selects

T = TypeVar("T")

_Label = tuple[str, str] | None


class SelectorIndex(Generic[T]):
    """Each item is filed under its namespaces, and one label that its pods must have if there is one."""

    def __init__(self) -> None:
        self._items: list[tuple[T, Selector]] = []
        self._filed: dict[str | None, dict[_Label, list[int]]] = {}

    def __len__(self) -> int:
        return len(self._items)

    def add(self, item: T, selector: Selector | None, namespaces: Iterable[str] | None) -> None:
        """With None for the namespaces, it is found in all."""
        if selector is None:
            return
        labels = [(n.key, n.values[0]) for n in selector if n.operator == "In" and len(n.values) == 1]
        for namespace in (None,) if namespaces is None else set(namespaces):
            filed = self._filed.setdefault(namespace, {})
            sizes = [len(filed.get(label, ())) for label in labels]
            filed.setdefault(labels[sizes.index(min(sizes))] if labels else None, []).append(len(self._items))
        self._items.append((item, selector))

    def selecting(self, namespace: str, labels: Labels) -> list[T]:
        """In the order in which they were added."""
        numbers: list[int] = []
        for filed in (self._filed.get(namespace), self._filed.get(None)):
            if filed:
                for label in filed.keys() & {None, *labels.items()}:
                    numbers += filed[label]
        nearby = (self._items[number] for number in sorted(numbers))
        return [item for item, selector in nearby if selects(selector, labels)]
