"""The order in which one ReplicaSet should drop its pods, and the fewest changes of cost that give it."""

from bisect import bisect_left
from collections import deque
from collections.abc import Collection, Mapping
from itertools import pairwise
from operator import attrgetter

from msgspec import Struct

from autoscaler.model.pods import Pod

# A pod keeps its turn while its node is this close to where it should be, as a share of the group.
_TOLERANCE = 0.25
# And while its zone has this share fewer pods than the fullest, at most.
_ZONE_TOLERANCE = 0.15
# Only the order of costs matters, so they start far apart. A pod without one counts as zero, and goes later.
_LOWEST, _START, _STEP = -(2**31), -1_000_000, 1024
_BY_PLACE, _BY_COST = attrgetter("position", "name"), attrgetter("pod.deletion_cost")


class Place(Struct, frozen=True):
    """Of a node on whose pods we may write."""

    group: str
    position: float = 1.0  # from 0 for the first node to go, to 1 for the last
    gives_cost: bool = False
    keeps_cost: bool = False


class _Turn(Struct, gc=False):
    position: float
    name: str
    pod: Pod
    is_wanted: bool
    cost: int | None = None  # its present one, where that gives it the right turn in its zone


class _Zone(Struct):
    pods: int
    turns: deque[_Turn]


def scale_in_order(by_zone: Collection[list[Pod]], places: Mapping[str, Place]) -> list[Pod]:
    """Each comes from one of the fullest zones. A pod on a node that stays goes only to keep them even."""
    zones = [_Zone(len(pods), _turns(pods, places)) for pods in by_zone]
    order = list(zones[0].turns) if len(zones) == 1 else _by_turns(zones)
    while order and not order[-1].is_wanted:
        order.pop()
    return [turn.pod for turn in order]


def _by_turns(zones: list[_Zone]) -> list[_Turn]:
    wanted = sum([turn.is_wanted for zone in zones for turn in zone.turns])
    order: list[_Turn] = []
    while wanted and (zone := _next_zone(zones)):
        order.append(zone.turns.popleft())
        zone.pods -= 1
        wanted -= order[-1].is_wanted
    return order


def _turns(pods: list[Pod], places: Mapping[str, Place]) -> deque[_Turn]:
    turns = [
        _Turn(at.position, pod.name, pod, at.keeps_cost if pod.has_our_deletion_cost else at.gives_cost)
        for pod in pods
        if (at := places.get(pod.node))
    ]
    turns.sort(key=_BY_PLACE)
    if not (ranked := [turn for turn in turns if turn.pod.has_our_deletion_cost]):
        return deque(turns)
    present = sorted(ranked, key=_BY_COST)
    for turn, right in zip(present, ranked, strict=True):
        if abs(turn.position - right.position) <= _TOLERANCE:
            turn.cost = turn.pod.deletion_cost
    kept = [turn for turn in present if turn.cost is not None]
    others = deque([turn for turn in turns if turn.cost is None])
    merged: deque[_Turn] = deque()
    for turn in kept:
        while others and others[0].position < turn.position:
            merged.append(others.popleft())
        merged.append(turn)
    return merged + others


def _next_zone(zones: list[_Zone]) -> _Zone | None:
    most = max(zone.pods for zone in zones)
    best, chosen = None, None
    for zone in zones:
        turn = zone.turns[0] if zone.turns else None
        if turn and zone.pods >= most * (1 if turn.cost is None else 1 - _ZONE_TOLERANCE):
            unranked = _LOWEST if turn.is_wanted else 0
            key = (unranked if turn.cost is None else turn.cost, turn.position, turn.name)
            if best is None or key < best:
                best, chosen = key, zone
    return chosen


def have_rising_costs(order: list[Pod]) -> bool:
    """Whether `costs_for` would change nothing, as it mostly would not."""
    last = _LOWEST
    for pod in order:
        if (cost := pod.deletion_cost) is None or not last < cost < 0:
            return False
        last = cost
    return True


def costs_for(order: list[Pod]) -> dict[str, int]:
    """By pod, rising. As many as can keep the cost that they have."""
    if not order:
        return {}
    costs = _fill(_longest_rising(order), len(order)) or _fill([], len(order))
    return {pod.key: cost for pod, cost in zip(order, costs, strict=True)}


def _longest_rising(order: list[Pod]) -> list[tuple[int, int]]:
    """Indexes and their present costs."""
    ends: list[tuple[int, int]] = []  # the last of the best run of each length
    before: dict[tuple[int, int], tuple[int, int] | None] = {}
    for index, pod in enumerate(order):
        if (cost := pod.deletion_cost) is not None and cost < 0:
            length = bisect_left(ends, cost, key=lambda end: end[1])
            before[index, cost] = ends[length - 1] if length else None
            ends[length : length + 1] = [(index, cost)]
    run, last = [], ends[-1] if ends else None
    while last:
        run.append(last)
        last = before[last]
    return run[::-1]


def _fill(kept: list[tuple[int, int]], count: int) -> list[int]:
    """Costs around the kept ones, or none if there is no gap for them."""
    kept = kept or [(count - 1, _START)]
    (first, lowest), (last, highest) = kept[0], kept[-1]
    low = (-1, max(lowest - _STEP * (first + 1), _LOWEST))
    high = (count, min(highest + _STEP * (count - last), 0))
    costs: list[int] = []
    for (start, lower), (end, upper) in pairwise([low, *kept, high]):
        if upper - lower < end - start:
            return []
        for step in range(1, end - start):
            costs.append(lower + (upper - lower) * step // (end - start))
        costs.append(upper)
    return costs[:count]
