"""The groups of one packing as arrays, so that a class is compared with hundreds of them at once."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from autoscaler.model.resources import Resources
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.scale_up.options import ExpansionOption
from autoscaler.scheduling.rows import Mask, Numbers


class OptionTable:
    """Masks are by option, in the order given."""

    def __init__(self, placer: Placer, options: Sequence[ExpansionOption]) -> None:
        self.options = options
        self.index = {option: index for index, option in enumerate(options)}
        self.prices = np.array([option.price for option in options])
        self._kinds = np.array([id(option.similar_groups) for option in options])
        rows = [placer.template_rows(option.group).values() for option in options]
        self._template_rows = np.array([row for each in rows for row in each], dtype=np.int64)
        self._first_rows = np.cumsum([0, *map(len, rows)])[:-1]
        self._room: dict[str, Numbers] = {}

    def room(self, resource: str) -> Numbers:
        if resource not in self._room:
            self._room[resource] = np.array([o.room.get(resource, 0) for o in self.options], dtype=np.int64)
        return self._room[resource]

    def named(self, groups: Collection[str] | None) -> Mask:
        """None names all."""
        if groups is None:
            return np.ones(len(self.options), dtype=np.bool_)
        return np.array([option.group.name in groups for option in self.options], dtype=np.bool_)

    def similar_to(self, option: ExpansionOption) -> Mask:
        mask: Mask = self._kinds == id(option.similar_groups)
        return mask

    def holding(self, requests: Resources) -> Mask:
        mask = self.named(None)
        for resource, amount in requests.items():
            mask &= self.room(resource) >= amount
        return mask

    def in_any_zone(self, passes: Mask) -> Mask:
        return np.logical_or.reduceat(passes[self._template_rows], self._first_rows)

    def in_every_zone(self, passes: Mask) -> Mask:
        return np.logical_and.reduceat(passes[self._template_rows], self._first_rows)

    def among(self, mask: Mask) -> Iterator[ExpansionOption]:
        return map(self.options.__getitem__, mask.nonzero()[0].tolist())
