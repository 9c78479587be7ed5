"""The cheapest set of nodes for pods that only need room: a cutting-stock problem.

A pattern is one way to fill one kind of node. The linear relaxation over all patterns is solved by
column generation, and its whole part is added; the caller asks again for what is left.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from autoscaler.planning.scale_up.binpacking.knapsack import (
    Amounts,
    Floats,
    Pattern,
    fill_in_balance,
    search_filling,
    times_in,
)

_TOLERANCE = 1e-7
_WORTHWHILE = 1.0001
# What these cost, in steps of the depth-first search.
_STEPS_PER_ROUND = 10
_STEPS_PER_PIVOT = 15
_PIVOTS_PER_KIND = 12


class Stock(Struct, frozen=True, cache_hash=True):
    price: float
    room: Amounts
    accepts: tuple[bool, ...]  # each kind of pod


Cut = tuple[Stock, Pattern]


class Cutter:
    """Its effort is counted in search steps, not seconds, so that the same input gives the same plan."""

    def __init__(self, requests: Sequence[Amounts], steps: int) -> None:
        self.requests = requests
        self.known: dict[Cut, None] = {}
        self.steps_left = steps

    def next_cuts(self, counts: Sequence[int], stocks: Sequence[Stock]) -> list[tuple[Stock, Pattern, int]]:
        """Patterns to add now, each with its number. Every counted kind must fit some stock."""
        solution = self._relax(counts, stocks)
        whole = [
            (stock, pattern, int(x + _TOLERANCE)) for stock, pattern, x in solution if x + _TOLERANCE >= 1
        ]
        if whole or not solution:
            return whole
        stock, pattern, _ = max(solution, key=lambda cut: cut[2])
        return [(stock, pattern, 1)]

    def holds(self, stock: Stock, pattern: Pattern) -> bool:
        used = [(kind, number) for kind, number in enumerate(pattern) if number]
        return all(stock.accepts[kind] for kind, _ in used) and all(
            sum(self.requests[kind][resource] * number for kind, number in used) <= room
            for resource, room in enumerate(stock.room)
        )

    def _relax(self, counts: Sequence[int], stocks: Sequence[Stock]) -> list[tuple[Stock, Pattern, float]]:
        """The revised simplex method. None in the basis stands for the surplus of one kind."""
        kinds = [kind for kind, count in enumerate(counts) if count]
        start = [self._alone(kind, counts, stocks) for kind in kinds]
        basis: list[Cut | None] = list(start)
        prices = np.array([stock.price for stock, _ in start])
        inverse = np.diag([1 / pattern[kind] for kind, (_, pattern) in zip(kinds, start, strict=True)])
        times = inverse @ np.array([counts[kind] for kind in kinds], dtype=np.float64)
        pricer = _Pricer(self, counts, stocks)
        values = np.zeros(len(counts))
        for _ in range(_PIVOTS_PER_KIND * len(kinds)):
            duals = prices @ inverse
            entering = None
            if duals.min() < -_TOLERANCE:
                direction = -inverse[:, duals.argmin()]
            else:
                values[kinds] = np.where(duals > _TOLERANCE, duals, 0.0)
                if (entering := pricer.better_cut(values)) is None:
                    break
                direction = inverse @ np.array([entering[1][kind] for kind in kinds])
            shrinking = (direction > _TOLERANCE).nonzero()[0]
            if not len(shrinking):
                break
            leaving = int(shrinking[(times[shrinking] / direction[shrinking]).argmin()])
            step, pivot_row = times[leaving] / direction[leaving], inverse[leaving] / direction[leaving]
            times -= step * direction
            inverse -= np.outer(direction, pivot_row)
            times[leaving], inverse[leaving] = step, pivot_row
            basis[leaving], prices[leaving] = entering, entering[0].price if entering else 0.0
        return [(*cut, x) for cut, x in zip(basis, times.tolist(), strict=True) if cut and x > _TOLERANCE]

    def _alone(self, kind: int, counts: Sequence[int], stocks: Sequence[Stock]) -> Cut:
        holds = {
            s: min(counts[kind], times_in(self.requests[kind], s.room)) for s in stocks if s.accepts[kind]
        }
        stock = min(holds, key=lambda each: each.price / holds[each])
        return stock, tuple(holds[stock] if each == kind else 0 for each in range(len(counts)))


class _Pricer:
    """Finds a pattern that is worth more than its node: among known ones, then quickly, then thoroughly."""

    def __init__(self, cutter: Cutter, counts: Sequence[int], stocks: Sequence[Stock]) -> None:
        self._cutter = cutter
        self._stocks = stocks
        self._requests = np.array(cutter.requests, dtype=np.float64)
        self._rooms = np.array([stock.room for stock in stocks], dtype=np.float64)
        self._most = np.array([stock.accepts for stock in stocks]) * np.array(counts, dtype=np.float64)
        self._cuts: list[Cut] = []
        self._per_price = np.zeros((0, len(counts)))
        offered = set(stocks)
        self._add(
            [(stock, tuple(map(min, known, counts))) for stock, known in cutter.known if stock in offered]
        )

    def better_cut(self, values: Floats) -> Cut | None:
        self._cutter.steps_left -= _STEPS_PER_PIVOT
        for find in (None, self._fill_all, self._search_each):
            if find and self._cutter.steps_left > 0:
                fresh = [cut for cut in find(values) if values @ cut[1] > _price(cut[0]) * _WORTHWHILE]
                self._cutter.known.update(dict.fromkeys(fresh))
                self._add(fresh)
            gains = self._per_price @ values
            if len(gains) and gains.max() > _WORTHWHILE:
                return self._cuts[gains.argmax()]
        return None

    def _add(self, cuts: list[Cut]) -> None:
        self._cuts += cuts
        if cuts:
            prices = np.array([[_price(stock)] for stock, _ in cuts])
            self._per_price = np.vstack([self._per_price, np.array([p for _, p in cuts]) / prices])

    def _fill_all(self, values: Floats) -> list[Cut]:
        patterns, rounds = fill_in_balance(self._requests, self._rooms, self._most, values)
        self._cutter.steps_left -= rounds * (_STEPS_PER_ROUND + self._most.size // 100)
        return list(zip(self._stocks, map(tuple, patterns.astype(np.int64).tolist()), strict=True))

    def _search_each(self, values: Floats) -> list[Cut]:
        cuts = []
        for stock, most in zip(self._stocks, self._most.astype(np.int64).tolist(), strict=True):
            pattern, steps = search_filling(
                self._cutter.requests, stock.room, most, values.tolist(), stock.price
            )
            self._cutter.steps_left -= steps
            cuts.append((stock, pattern))
        return cuts


def _price(stock: Stock) -> float:
    return stock.price or _TOLERANCE
