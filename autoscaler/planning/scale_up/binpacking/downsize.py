"""Swaps planned nodes for cheaper ones that hold the same pods."""

from collections.abc import Sequence
from itertools import combinations

from autoscaler.model.names import HOSTNAME_LABEL, ZONE_LABEL
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.scale_up.binpacking.attempt import PackingAttempt
from autoscaler.planning.scale_up.binpacking.option_table import OptionTable
from autoscaler.planning.scale_up.options import ExpansionOption
from autoscaler.scheduling.filters import topology_keys
from autoscaler.scheduling.fit import needs_only_resources

# The last nodes added are the ones that rounding leaves part empty.
_MERGED_AMONG_LAST = 12


def downsize_new_nodes(attempt: PackingAttempt, options: Sequence[ExpansionOption]) -> None:
    by_price = sorted(
        (option for option in options if option not in attempt.zone_bound), key=lambda option: option.price
    )
    if not (by_price and attempt.new_nodes):
        return
    table = OptionTable(attempt.placer, by_price)
    for row in _swappable(attempt):
        if row not in attempt.contents:
            attempt.cancel_node(row)
        elif by_price[0].price < attempt.new_nodes[row].price:
            _swap(attempt, (row,), table)
    while any(_swap(attempt, pair, table) for pair in combinations(_mergeable(attempt), 2)):
        pass


def _swappable(attempt: PackingAttempt) -> list[int]:
    return [row for row, option in attempt.new_nodes.items() if option not in attempt.zone_bound]


def _mergeable(attempt: PackingAttempt) -> list[int]:
    table = attempt.placer.table
    last = _swappable(attempt)[-_MERGED_AMONG_LAST:]
    return [
        row for row in last if all(needs_only_resources(table, batch.cls) for batch in attempt.contents[row])
    ]


def _swap(attempt: PackingAttempt, rows: tuple[int, ...], by_price: OptionTable) -> bool:
    price = sum(attempt.new_nodes[row].price for row in rows)
    batches = [batch for row in rows for batch in attempt.contents[row]]
    likely = (by_price.prices < price * (1 - 1e-9)) & by_price.holding(attempt.requests_on(rows))
    for rules in {batch.cls.node_rules for batch in batches} if likely.any() else ():
        likely &= by_price.in_every_zone(attempt.placer.table.matcher.accepts(rules))
    suitable: list[ExpansionOption] = []
    for option in by_price.among(likely):
        if suitable and option.price > suitable[0].price:
            break
        if attempt.may_add(option) and takes_the_pods(attempt, option, batches, rows[0]):
            suitable.append(option)
    if (cheaper := attempt.smallest(suitable)) is None:
        return False
    attempt.replace_nodes(rows, cheaper)
    return True


def takes_the_pods(
    attempt: PackingAttempt, option: ExpansionOption, batches: list[PodBatch], old_row: int
) -> bool:
    table = attempt.placer.table
    rows = list(attempt.placer.template_rows(option.group).values())
    zones = table.rows.domains(ZONE_LABEL)
    # A pod with rules about other pods keeps to them on any host of the same zone.
    same_place = len(rows) == 1 and zones[rows[0]] == zones[old_row]
    for batch in batches:
        cls = batch.cls
        accepted = table.matcher.accepts(cls.node_rules)
        if batch.only_groups is not None or not all(accepted[row] for row in rows):
            return False
        if needs_only_resources(table, cls):
            continue
        keys = topology_keys(table, cls)
        same_system_pods = (
            table.template_nodes[rows[0]].system_pods
            == table.template_nodes[table.rows.origin.item(old_row)].system_pods
        )
        if not (same_place and same_system_pods and keys <= {HOSTNAME_LABEL, ZONE_LABEL}):
            return False
    return True
