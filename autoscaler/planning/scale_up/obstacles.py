"""Says why pods fit no node, and why no node is added for them."""

from itertools import islice
from typing import NamedTuple

from autoscaler.model.plan import Verdict
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.zones import launches_to_reach
from autoscaler.planning.placement.no_room import why_no_room
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.reasons import Reason, growth, verdicts
from autoscaler.scheduling.filters.volumes import claim_problem
from autoscaler.scheduling.fit import Fit

_MOST_GROUPS_NAMED = 2


def why_nodes_are_needed(placer: Placer, group: NodeGroupState, batches: list[PodBatch]) -> Reason:
    rows = set(placer.draft[group].packed_rows)
    numbers = {
        batch: n for batch in batches if (n := sum(count for row, count, _ in batch.placed if row in rows))
    }
    if not numbers:
        return growth.OTHER_ZONE
    first = next(iter(numbers))
    total = sum(numbers.values())
    if first.why:
        return growth.displaced_pods(total, first.why)
    return growth.pods_fit_no_node(total, first.pods[-1], why_no_room(placer, first.cls))


class Obstacle(NamedTuple):
    verdict: Verdict
    why: Reason
    group: NodeGroupState | None = None  # whose new node would fit the pod


def why_no_node_is_added(placer: Placer, batch: PodBatch) -> Obstacle:
    if problem := claim_problem(placer.table, batch.cls):
        return Obstacle(Verdict.NO_GROUP_FITS, verdicts.claim_problem(problem))
    fit = Fit(placer.table, batch.cls)
    refusing = []
    for group in placer.groups_that_pass(fit.passes):
        if (obstacle := group_obstacle(placer, group, fit)).verdict is Verdict.AT_LIMIT:
            return obstacle._replace(group=group)
        refusing.append(group)
    suited = placer.groups_that_pass(placer.table.matcher.accepts(batch.cls.node_rules))
    near = [*reversed(refusing), *islice((g for g in suited if g not in refusing), _MOST_GROUPS_NAMED)]
    nearest = (near or placer.cluster_state.groups)[:_MOST_GROUPS_NAMED]
    named = [(group.name, group_obstacle(placer, group, fit).why) for group in nearest]
    return Obstacle(Verdict.NO_GROUP_FITS, verdicts.no_group_fits(named))


def describe_obstacle(obstacle: Obstacle) -> Reason:
    return verdicts.would_fit_but(obstacle.group.name, obstacle.why) if obstacle.group else obstacle.why


def group_obstacle(placer: Placer, group: NodeGroupState, fit: Fit) -> Obstacle:
    """What stands between a pod and a new node of one group. `SCALE_UP` if nothing does."""
    draft, limits, rows = placer.draft[group], placer.draft.limits, placer.template_rows(group)
    if not rows:
        return Obstacle(Verdict.NO_GROUP_FITS, growth.NO_TEMPLATE)
    zones = [zone for zone, row in rows.items() if fit.passes[row]]
    if not zones:
        accepted = placer.table.matcher.accepts(fit.cls.node_rules)
        refusal = fit.refusal(max(rows.values(), key=lambda row: bool(accepted[row])))
        return Obstacle(Verdict.NO_GROUP_FITS, growth.filtered(refusal[1] if refusal else ""))
    if not any(zone in draft.zone_counts for zone in zones):
        return Obstacle(Verdict.AT_LIMIT, growth.zone_backed_off(group.zones.missed[zones[0]]))
    launches = launches_to_reach(draft.zone_counts, zones)
    if not launches:
        return Obstacle(Verdict.NO_GROUP_FITS, growth.zone_out_of_reach(zones))
    if not limits.allows_together(group, len(launches)):
        return Obstacle(Verdict.AT_LIMIT, limits.obstacle(group, len(launches)))
    if veto := placer.draft.rank_of(group).veto:
        return Obstacle(Verdict.AT_LIMIT, veto)
    if draft.sizing.has_declined:
        return Obstacle(Verdict.AT_LIMIT, growth.NO_POLICY_ASKS)
    return Obstacle(Verdict.SCALE_UP, growth.SPREAD_WOULD_CHANGE)
