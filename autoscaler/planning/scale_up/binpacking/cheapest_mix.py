"""Adds the cheapest mix of nodes for pods that need only resources, and the rest class by class."""

from collections.abc import Sequence

from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.scale_up.binpacking.attempt import PackingAttempt
from autoscaler.planning.scale_up.binpacking.cutting_stock import Cutter, Stock
from autoscaler.planning.scale_up.binpacking.first_fit import add_first_fit
from autoscaler.planning.scale_up.binpacking.knapsack import Amounts, Pattern
from autoscaler.planning.scale_up.binpacking.option_table import OptionTable
from autoscaler.planning.scale_up.options import ExpansionOption
from autoscaler.scheduling.fit import needs_only_resources
from autoscaler.scheduling.rows import Mask

_MOST_KINDS = 40
# A share of the cheapest node's price, added to each: where prices go by size, fewer nodes are better.
_FRICTION = 0.002


def add_cheapest_mix(
    attempt: PackingAttempt, batches: Sequence[PodBatch], options: Sequence[ExpansionOption], steps: int
) -> None:
    table = OptionTable(attempt.placer, options)
    takers = {batch: _takers(attempt, batch, table) for batch in batches}
    add_first_fit(attempt, [batch for batch in batches if takers[batch] is None], options)
    resources = sorted({resource for batch in batches for resource in batch.cls.requests})
    kinds: dict[tuple[Amounts, bytes], list[PodBatch]] = {}
    for batch in batches:
        if (accepting := takers[batch]) is not None and accepting.any():
            attempt.place(batch)
            amounts = tuple(batch.cls.requests.get(resource, 0) for resource in resources)
            kinds.setdefault((amounts, accepting.tobytes()), []).append(batch)
    # Batches come largest first, so the kinds left out are the ones that fill gaps best.
    kinds = dict(list(kinds.items())[:_MOST_KINDS])
    friction = _FRICTION * min(option.price for option in options)
    stocks = {
        option: Stock(
            option.price + friction,
            tuple(option.room.get(resource, 0) for resource in resources),
            tuple(bool(accepting[index]) for _, accepting in kinds),
        )
        for index, option in enumerate(options)
    }
    cutter = Cutter([amounts for amounts, _ in kinds], steps)
    while cutter.steps_left > 0 and _cut_once(attempt, cutter, list(kinds.values()), stocks):
        pass
    add_first_fit(attempt, [batch for batch in batches if attempt.unplaced[batch]], options)


def _takers(attempt: PackingAttempt, batch: PodBatch, options: OptionTable) -> Mask | None:
    """The groups whose new nodes take the pods; None if that depends on more than room."""
    table = attempt.placer.table
    if batch.only_groups is not None or not needs_only_resources(table, batch.cls):
        return None
    accepted = table.matcher.accepts(batch.cls.node_rules)
    everywhere = options.in_every_zone(accepted)
    if (everywhere != options.in_any_zone(accepted)).any():
        return None
    return everywhere & options.holding(batch.cls.requests)


def _cut_once(
    attempt: PackingAttempt, cutter: Cutter, kinds: list[list[PodBatch]], stocks: dict[ExpansionOption, Stock]
) -> bool:
    available = list(dict.fromkeys(stock for option, stock in stocks.items() if attempt.may_add(option)))
    counts = [
        sum(attempt.unplaced[batch] for batch in batches)
        if any(stock.accepts[kind] for stock in available)
        else 0
        for kind, batches in enumerate(kinds)
    ]
    added = False
    for stock, pattern, times in cutter.next_cuts(counts, available) if any(counts) else ():
        similar = [
            o for o, other in stocks.items() if other.price == stock.price and cutter.holds(other, pattern)
        ]
        for _ in range(times):
            is_needed = any(
                n and attempt.unplaced[b] for n, batches in zip(pattern, kinds, strict=True) for b in batches
            )
            if not is_needed or (option := attempt.smallest(similar)) is None:
                break
            _fill(attempt, attempt.add_node(option), pattern, kinds)
            added = True
    return added


def _fill(attempt: PackingAttempt, row: int, pattern: Pattern, kinds: list[list[PodBatch]]) -> None:
    for number, batches in zip(pattern, kinds, strict=True):
        for batch in batches if number else ():
            if taken := min(number, attempt.unplaced[batch]):
                attempt.put(batch, row, taken)
                number -= taken
