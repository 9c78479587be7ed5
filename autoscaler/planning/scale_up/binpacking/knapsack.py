"""Two ways to fill one node with the pods that are worth most."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Amounts = tuple[int, ...]
Pattern = tuple[int, ...]  # pods of each kind
Floats = NDArray[np.float64]

_STEPS_PER_SEARCH = 250
# A kind gets this share of what would fit, before the balance is looked at again.
_BITE = 0.5


def times_in(request: Amounts, room: Sequence[int]) -> int:
    return min([left // amount for left, amount in zip(room, request, strict=True) if amount])


def fill_in_balance(requests: Floats, rooms: Floats, most: Floats, values: Floats) -> tuple[Floats, int]:
    """Fills every node at once, each time with what is worth most for the room that is scarce by then.

    `most` and the patterns returned are by node and kind. Also returns the number of rounds taken.
    """
    left, nodes = rooms.copy(), np.arange(len(rooms))
    chosen = np.zeros_like(most)
    # By resource first: numpy is slow to reduce along a short last axis.
    unasked = np.where(requests > 0, 0.0, np.inf).T[:, None, :].copy()
    divisors = np.maximum(requests, 1).T[:, None, :].copy()
    rounds = 0
    while True:
        rounds += 1
        fitting = np.minimum(
            np.floor((left.T.copy()[:, :, None] / divisors + unasked).min(axis=0)), most - chosen
        )
        worth = np.where(fitting >= 1, values / ((1 / np.maximum(left, 1)) @ requests.T), 0.0)
        kinds = worth.argmax(axis=1)
        taken = np.where(worth[nodes, kinds] > 0, np.ceil(fitting[nodes, kinds] * _BITE), 0.0)
        if not taken.any():
            return chosen, rounds
        chosen[nodes, kinds] += taken
        left -= taken[:, None] * requests[kinds]


def search_filling(
    requests: Sequence[Amounts], room: Amounts, most: Sequence[int], values: Sequence[float], to_beat: float
) -> tuple[Pattern, int]:
    """A short depth-first search, exact for few kinds. Also returns the number of steps taken."""
    kinds = [kind for kind, value in enumerate(values) if value > 0 and most[kind]]
    share = {k: max(a / b for a, b in zip(requests[k], room, strict=True) if a) for k in kinds}
    kinds.sort(key=lambda kind: -values[kind] / share[kind])
    # For each depth, the most that a unit of each resource can still be worth.
    rates = [[0.0] * len(room)]
    for kind in reversed(kinds):
        own = [values[kind] / amount if amount else 1e30 for amount in requests[kind]]
        rates.insert(0, list(map(max, own, rates[0])))
    chosen = [0] * len(values)
    best, best_worth, steps = tuple(chosen), to_beat, 0

    def search(depth: int, free: Sequence[int], worth: float) -> None:
        nonlocal best, best_worth, steps
        steps += 1
        if worth > best_worth:
            best, best_worth = tuple(chosen), worth
        hope = min([rate * max(left, 1e-9) for rate, left in zip(rates[depth], free, strict=True)])
        if worth + hope <= best_worth or depth == len(kinds):
            return
        kind = kinds[depth]
        for number in range(min(most[kind], times_in(requests[kind], free)), -1, -1):
            if steps >= _STEPS_PER_SEARCH:
                break
            chosen[kind] = number
            rest = [left - number * amount for left, amount in zip(free, requests[kind], strict=True)]
            search(depth + 1, rest, worth + number * values[kind])
        chosen[kind] = 0

    search(0, room, 0.0)
    return best, steps + len(kinds)
