"""The decision, from start to end."""

from dataclasses import replace as replace_field
from functools import cache, partial

from msgspec.structs import replace

from autoscaler.model.collector import collection_paused
from autoscaler.model.decision import Decision
from autoscaler.model.state import State
from autoscaler.planning.capacity.planner import CapacityPlanner
from autoscaler.planning.clusterstate.cluster import build_cluster_state
from autoscaler.planning.consolidation.consolidator import Consolidator
from autoscaler.planning.draft import Draft
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.output.decision import finish
from autoscaler.planning.output.findings import marks_left_behind
from autoscaler.planning.output.replacements import list_replacements
from autoscaler.planning.placement.existing_nodes import place_on_existing_nodes
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import Purpose
from autoscaler.planning.proposals import accepts_binpacking
from autoscaler.planning.reasons import Reason
from autoscaler.planning.scale_down.fail_back import fail_back
from autoscaler.planning.scale_down.feedback import note_removals, review_drains
from autoscaler.planning.scale_down.removal import (
    advance_removals,
)
from autoscaler.planning.scale_down.replacement import (
    batches_of_interrupted_nodes,
    call_off_blocked,
    keep_demand_that_stays,
    mark_for_replacement,
    reschedule_replaced,
)
from autoscaler.planning.scale_down.soft_taints import steer
from autoscaler.planning.scale_down.unneeded import ScaleDownPlanner
from autoscaler.planning.scale_down.unregistered import clear_failed_launches
from autoscaler.planning.scale_up.expander import Expander
from autoscaler.planning.scale_up.feedback.records import Feedback
from autoscaler.planning.scale_up.first_nodes import defer_guessed_nodes
from autoscaler.planning.scale_up.margin.planner import Margin
from autoscaler.planning.scale_up.pending import judge, pending_batches
from autoscaler.planning.scale_up.placeholders import plan_placeholders
from autoscaler.planning.scale_up.scheduler_disagrees import SchedulerDisagreements
from autoscaler.planning.scale_up.target_size import apply_proposals, grow_to_minimum, measure_utilization
from autoscaler.planning.scale_up.trials import add_trial_nodes, fits_no_group


@collection_paused()
def decide(inputs: Inputs) -> Decision:
    """Does no I/O and reads no clock: equal inputs give an equal decision."""
    dry = {group.name for group in inputs.settings.node_groups if group.dry_run}
    if not dry:
        return _decide(inputs, freeze_dry_groups=False)
    if len(dry) == len(inputs.settings.node_groups):
        as_if_live = _decide(replace_field(inputs, dry_run=True), freeze_dry_groups=False)
        plan = replace(as_if_live.plan, findings=(*as_if_live.plan.findings, *marks_left_behind(inputs)))
        return replace(
            as_if_live,
            plan=plan,
            actions=(),
            leftovers=(),
            placeholders=(),
            restored_pods=(),
            deletion_costs=(),
            statuses=(),
            untouched_groups=frozenset(dry),
        )
    imagined = replace(inputs.state, consolidation=inputs.state.dry_run_consolidation)
    as_if_live = _decide(replace_field(inputs, dry_run=True, state=imagined), freeze_dry_groups=False)
    return _with_dry_groups(_decide(inputs, freeze_dry_groups=True), as_if_live, dry)


def prepare(inputs: Inputs) -> Placer:
    """The cluster before anything is decided, for questions about it."""
    return Placer(Draft(build_cluster_state(inputs)))


def _decide(inputs: Inputs, freeze_dry_groups: bool) -> Decision:
    """A policy can fail at any step. The draft is then made again, with that failure as a fact."""
    failed_policies: dict[str, Reason] = {}
    while True:
        draft = Draft(build_cluster_state(inputs, freeze_dry_groups, failed_policies))
        decision = _decide_on(draft)
        if draft.failed_policies.keys() <= failed_policies.keys():
            return decision
        failed_policies = draft.failed_policies | failed_policies


def _decide_on(draft: Draft) -> Decision:
    groups = draft.cluster_state.groups
    placer = Placer(draft)
    expander = Expander(placer)
    disagreements = SchedulerDisagreements(placer)
    feedback = Feedback(placer)
    takes_packed_nodes = cache(partial(accepts_binpacking, draft))
    consolidator = Consolidator(expander, takes_packed_nodes)
    capacity = CapacityPlanner(expander, feedback, takes_packed_nodes)
    margin = Margin(expander, takes_packed_nodes)

    # 1. Place pending and displaced pods on existing and upcoming nodes, and carry on removals.
    batches, ignored = pending_batches(placer, capacity.pod_keys)
    batches = disagreements.set_aside(batches) + batches_of_interrupted_nodes(placer)
    feedback.doubt(batches)
    too_dear = consolidator.resume()
    for group in groups:
        mark_for_replacement(placer, group, too_dear, partial(fits_no_group, expander, feedback))
        call_off_blocked(placer, group, partial(grow_to_minimum, expander, group))
        grow_to_minimum(expander, group)
    capacity.serve_first(batches)
    batches = place_on_existing_nodes(placer, batches) if batches else []
    capacity.hold_room()
    batches += fail_back(placer)
    for group in groups:
        advance_removals(placer, group)
    rescheduled = reschedule_replaced(placer, lambda g: draft.may_add_for_pods(g) and takes_packed_nodes(g))
    # A consolidation has had its new nodes.
    batches += [b for info, each in rescheduled.items() if info.node.name not in too_dear for b in each]

    # 2. Scale up for the pods that are left, unless earlier nodes have failed them.
    candidates = [*batches, *disagreements.worth_a_trial]
    feedback.review(candidates)
    expander.scale_up_for(batches, is_last_resort=lambda group: not takes_packed_nodes(group))
    defer_guessed_nodes(placer, batches)
    add_trial_nodes(expander, feedback, candidates, takes_packed_nodes)
    keep_demand_that_stays(placer, rescheduled)

    # 3. Ask the policies for each group's size, and then add room that is asked for ahead of pods.
    on_new_nodes = placer.batches_on_new_nodes(batches)
    for group in groups:
        apply_proposals(expander, feedback, group, on_new_nodes.get(group, []))
        measure_utilization(draft[group])
    feedback.note_growth(batches)
    feedback.report_batches(candidates)
    verdicts = [*ignored, *judge(placer, batches), *disagreements.conclude(batches)]
    capacity.serve_rest()
    margin.add_for(batches, verdicts + capacity.verdicts)
    placeholders = plan_placeholders(expander, feedback)

    # 4. Scale down, and then consolidate what is left.
    for group in groups:
        clear_failed_launches(draft[group])
    is_replacing = any(b.gets_a_node and (b.held or b.purpose is Purpose.DISPLACED) for b in candidates)
    review_drains(draft, [] if is_replacing else [group for group in groups if draft[group].growth])
    scale_down = ScaleDownPlanner(placer)
    consolidator.check_room(rescheduled)
    scale_down.remove_replaced(rescheduled, consolidator.take_turn)
    scale_down.remove_unneeded()
    scale_down.explain()
    consolidator.look_for_savings()
    for group in groups:
        steer(draft, group)
    note_removals(draft)

    # 5. Put it into words.
    state = State(
        disputes=disagreements.next_state,
        scale_ups=feedback.next_state(),
        evictions=draft.evictions.next_state,
        consolidation=consolidator.next_state,
        gangs=capacity.next_state,
        margin_checked_for=margin.next_state,
    )
    replacements = list_replacements(placer, consolidator.under_way)
    return finish(draft, verdicts + capacity.verdicts, placeholders, replacements, capacity.statuses, state)


def _with_dry_groups(live: Decision, as_if_live: Decision, dry: set[str]) -> Decision:
    """Live groups were planned with the dry ones frozen, which show what they would do if they were live."""
    plans = zip(live.plan.node_groups, as_if_live.plan.node_groups, strict=True)
    findings = [finding for finding in live.plan.findings if finding.node_group not in dry]
    findings += [finding for finding in as_if_live.plan.findings if finding.node_group in dry]
    dry_plans = (each for each in as_if_live.plan.node_groups if each.name in dry)
    dry_nodes = {
        name for each in dry_plans for name in (*each.remove_nodes, *(n.name for n in each.kept_nodes))
    }
    imagined = [r for r in as_if_live.plan.replacements if dry_nodes & {*r.nodes} or dry & {*r.new_nodes}]
    states = live.state.groups | {name: as_if_live.state.groups[name] for name in dry}
    return replace(
        live,
        plan=replace(
            live.plan,
            node_groups=tuple(other if real.name in dry else real for real, other in plans),
            findings=tuple(findings),
            replacements=(*live.plan.replacements, *imagined),
        ),
        state=replace(live.state, groups=states, dry_run_consolidation=as_if_live.state.consolidation),
        kept={**as_if_live.kept, **live.kept},
        leaving={**as_if_live.leaving, **live.leaving},
        recheck_at=min(filter(None, (live.recheck_at, as_if_live.recheck_at)), default=None),
    )
