"""Adds nodes class by class, under every scheduling rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from autoscaler.planning.clusterstate.zones import launches_to_reach
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.scale_up.binpacking.attempt import PackingAttempt
from autoscaler.planning.scale_up.binpacking.lower_bound import LowerBound
from autoscaler.planning.scale_up.binpacking.option_table import OptionTable
from autoscaler.planning.scale_up.options import ExpansionOption
from autoscaler.scheduling.filters import may_fit_once_others_land
from autoscaler.scheduling.fit import Fit
from autoscaler.scheduling.rows import Mask, Numbers


@dataclass(slots=True)
class _Choice:
    option: ExpansionOption
    useful_zones: list[str]
    launches: list[str]
    per_node: int
    lower_bound: tuple[float, int]  # the cost and nodes if all unplaced pods went to this group


def add_first_fit(
    attempt: PackingAttempt, batches: Sequence[PodBatch], options: Sequence[ExpansionOption]
) -> None:
    remaining = LowerBound(attempt.placer.table, attempt.unplaced)
    waiting, table = list(batches), OptionTable(attempt.placer, options)
    while waiting:
        before = sum(attempt.unplaced[batch] for batch in waiting)
        for batch in waiting:
            _add_for(attempt, batch, table, remaining)
        if before == sum(attempt.unplaced[batch] for batch in waiting):
            return
        waiting = [
            batch for batch in waiting if attempt.unplaced[batch] and may_fit_once_others_land(batch.cls)
        ]


def _add_for(attempt: PackingAttempt, batch: PodBatch, options: OptionTable, remaining: LowerBound) -> None:
    remaining.add(batch.cls, -attempt.place(batch))
    if not attempt.unplaced[batch]:
        return
    usable = options.named(batch.only_groups)
    best: _Choice | None = None
    while attempt.unplaced[batch] and usable.any():
        fit = Fit(attempt.placer.table, batch.cls)
        chooser = _Chooser(attempt, batch, fit, options, remaining.least_nodes(batch.cls, options))
        passing = usable & options.in_any_zone(fit.passes)
        # The choice stands for as long as it adds one full node at a time.
        stands = best and attempt.unplaced[batch] >= best.per_node
        choices = chooser.similar_to(best.option, passing) if best and stands else []
        if not any(len(choice.launches) == 1 for choice in choices):
            if (cheapest := chooser.cheapest(passing)) is None:
                return
            choices = chooser.similar_to(cheapest, passing)
        best = min(choices, key=lambda choice: choice.lower_bound)
        rows = _add_nodes(
            attempt,
            fit,
            [choice for choice in choices if choice.per_node == best.per_node],
            attempt.unplaced[batch] // best.per_node if fit.nodes_are_independent else 1,
        )
        placed = attempt.place(batch)
        remaining.add(batch.cls, -placed)
        if not placed:
            # A new node is a new domain too, and that can take away the room that it seemed to bring.
            usable[options.index[attempt.new_nodes[rows[0]]]] = False
            for row in rows:
                attempt.cancel_node(row)


@dataclass(slots=True)
class _Chooser:
    attempt: PackingAttempt
    batch: PodBatch
    fit: Fit
    options: OptionTable
    least_nodes: Numbers
    _known: dict[int, _Choice | None] = field(default_factory=dict)

    def cheapest(self, passing: Mask) -> ExpansionOption | None:
        """Looks at the options by the least that each could cost, until none of the rest can win."""
        indexes = passing.nonzero()[0]
        costs = self.least_nodes[indexes] * self.options.prices[indexes]
        best: tuple[tuple[float, int], int] | None = None
        for at in costs.argsort().tolist():
            if best and round(costs.item(at), 9) > best[0][0]:
                break
            if choice := self._choice(index := indexes.item(at)):
                best = min(best or (choice.lower_bound, index), (choice.lower_bound, index))
        return self.options.options[best[1]] if best else None

    def similar_to(self, option: ExpansionOption, passing: Mask) -> list[_Choice]:
        indexes = (passing & self.options.similar_to(option)).nonzero()[0].tolist()
        return list(filter(None, map(self._choice, indexes)))

    def _choice(self, index: int) -> _Choice | None:
        if index not in self._known:
            option, least_nodes = self.options.options[index], self.least_nodes.item(index)
            self._known[index] = _choice(self.attempt, self.batch, self.fit, option, least_nodes)
        return self._known[index]


def _choice(
    attempt: PackingAttempt, batch: PodBatch, fit: Fit, option: ExpansionOption, least_nodes: int
) -> _Choice | None:
    rows = attempt.placer.template_rows(option.group)
    counts = option.draft.zone_counts
    if not (useful := [zone for zone, row in rows.items() if fit.passes[row] and zone in counts]):
        return None
    launches = launches_to_reach(counts, useful) if len(useful) < len(counts) else useful[:1]
    if not launches or not attempt.may_add(option):
        return None
    # A round over the zones is of use only whole, so it may outlast the group's rank, but not reach a veto.
    if len(launches) > 1 and (
        not attempt.limits.allows_together(option.group, len(launches))
        or attempt.placer.draft.rank_of(option.group, after=len(launches) - 1).veto
    ):
        return None
    per_node = max(fit.per_new_node(rows[useful[0]]), 1)
    # Unless the pods move on from zone to zone, the nodes that land in the other zones are of no use to them.
    in_reach = len(useful) if all(quota.per_host for quota in fit.quotas) else len(counts)
    nodes = max(
        -(-attempt.unplaced[batch] // per_node) * len(counts) // in_reach,
        len(launches),
        least_nodes,
    )
    return _Choice(option, useful, launches, per_node, (round(nodes * option.price, 9), nodes))


def _add_nodes(attempt: PackingAttempt, fit: Fit, similar: list[_Choice], nodes: int) -> list[int]:
    anywhere = [
        choice.option
        for choice in similar
        if len(choice.useful_zones) == len(choice.option.draft.zone_counts)
    ]
    if not anywhere:
        return _add_round_over_zones(attempt, min(similar, key=lambda choice: len(choice.launches)))
    rows: list[int] = []
    while len(rows) < max(nodes, 1) and (smallest := attempt.smallest(anywhere)):
        rows.append(attempt.add_node(smallest))
        if fit.checks and len(smallest.draft.zone_counts) > 1:
            attempt.zone_bound.add(smallest)
    return rows


def _add_round_over_zones(attempt: PackingAttempt, choice: _Choice) -> list[int]:
    option, counts = choice.option, choice.option.draft.zone_counts
    rows = [attempt.add_node(option, zone) for zone in choice.launches]
    attempt.zone_bound.add(option)
    # The cloud fills equally empty zones in any order, so expect only the instances that every order gives.
    whole_rounds = min(counts.values())
    expected = {
        zone: min(counts[zone], whole_rounds) for zone in choice.launches if zone in choice.useful_zones
    }
    attempt.expected_zones.setdefault(option, {}).update(expected)
    return rows
