"""Nodes that go although they are needed. Their pods get new room first."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from math import inf

from autoscaler.model.names import ZONE_LABEL
from autoscaler.model.plan import Verdict
from autoscaler.model.pods import PodClass, Role
from autoscaler.model.removal import Cause
from autoscaler.planning.clusterstate.clock import Clock
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo, Status
from autoscaler.planning.draft import Draft
from autoscaler.planning.draft.group import GroupDraft
from autoscaler.planning.placement.existing_nodes import needs_a_node_again, place_on_upcoming_nodes
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import PodBatch, Purpose
from autoscaler.planning.placement.reschedule import (
    held_by_spread,
    in_arrival_order,
    move_all,
    moving_pod,
    place_by_score,
    remove_pods,
)
from autoscaler.planning.placement.zonal import tied_to_zone
from autoscaler.planning.reasons import Reason, growth, kept, removed
from autoscaler.planning.scale_down.drain_trial import (
    drain_blocker,
    node_blocker,
    spread_blocker,
    surge_blocker,
)
from autoscaler.planning.scale_down.feedback import why_spared
from autoscaler.planning.scale_down.moved_pods import is_replacing, review_moved_pods
from autoscaler.planning.scale_down.roll_out import ROLLED_OUT, RollOut
from autoscaler.scheduling.fit import Fit
from autoscaler.scheduling.rows import Tier
from autoscaler.settings.values import ScaleDownMode

FitsNoGroup = Callable[[list[PodBatch]], PodClass | None]

# A node that still waits for other replicas this long after it fell due is reported.
_LONG_WAIT = 3600.0


def batches_of_interrupted_nodes(placer: Placer) -> list[PodBatch]:
    return [
        PodBatch(cls, count, Purpose.DISPLACED, why=growth.node_interrupted(node_info.node.name))
        for node_info in placer.cluster_state.node_infos
        if node_info.status is Status.INTERRUPTED and node_info.load.workload
        for cls, count in remove_pods(placer, node_info).items()
        if needs_a_node_again(placer, cls)
    ]


def mark_for_replacement(
    placer: Placer, group: NodeGroupState, too_dear: Mapping[str, Reason], fits_no_group: FitsNoGroup
) -> None:
    """New pods are steered away from all of them. The oldest that can go are replaced, a few at a time."""
    draft = placer.draft
    own, clock = draft[group], draft.cluster_state.clock
    replacements = own.replacements
    review_moved_pods(draft, group)
    due = _nodes_to_replace(group, too_dear, clock)
    roll_out = RollOut(draft, group, [info for info, why in due.items() if why.code in ROLLED_OUT])
    if not due:
        return
    slots = free_slots(own)
    closed = why_group_waits(own, clock)
    for node_info, should_go in due.items():
        if not (why := node_blocker(draft, group, node_info)):
            replacements.reasons[node_info] = should_go
        # All nodes of a consolidation hold their new room from the start. It gives each its turn.
        if should_go.code == Cause.CHEAPER and not why:
            replacements.started.add(node_info)
            own.add_capacity(node_info.rooms(), -1)
            continue
        why = why or why_it_stays(draft, group, node_info)
        # While our own drains use a budget up, that is no cause for a finding.
        if why and not (why.code == "budget" and (replacements.started or own.memory.moved or own.removing)):
            replacements.overdue[node_info] = should_go, why
        why = (
            why or closed or roll_out.why_it_waits(node_info) or (None if slots > 0 else kept.OTHERS_GO_FIRST)
        )
        waits = not why and (why := draft.evictions.reason_to_wait(group, node_info))
        if waits and clock.set_timer(_due_since(node_info, own, should_go) + _LONG_WAIT).has_expired:
            replacements.overdue[node_info] = should_go, waits
        if not why and (why := _no_new_node_helps(placer, group, node_info, fits_no_group)):
            replacements.overdue[node_info] = should_go, why
        if why:
            own.keep(node_info, kept.should_go_but(should_go, why))
        else:
            draft.evictions.reserve(node_info)
            replacements.started.add(node_info)
            own.add_capacity(node_info.rooms(), -1)
            slots -= 1


def _no_new_node_helps(
    placer: Placer, group: NodeGroupState, node_info: NodeInfo, fits_no_group: FitsNoGroup
) -> Reason | None:
    """Such a node gets no turn, as room for its other pods would stand idle for ever."""
    if group.mismatch:  # it will be forgotten, and a node that was removed meanwhile would be bought again
        return None
    moving = (placer.successors.of(cls) for cls in node_info.load.classes if cls.role is Role.WORKLOAD)
    if all(
        not cls.affinity and any(placer.groups_that_pass(Fit(placer.table, cls).passes)) for cls in moving
    ):
        return None
    with placer.draft.attempt():
        should_go = placer.draft[group].replacements.reasons[node_info]
        stuck = fits_no_group(reschedule(placer, group, node_info, should_go, avoided_rows=()))
    return kept.gets_no_room(moving_pod(placer, node_info, stuck)) if stuck else None


def free_slots(draft: GroupDraft) -> int:
    """One batch at a time, or the nodes that are leaving would be called back to replace the next."""
    most = draft.group.settings.scale_down.max_at_once.of(draft.group.size)
    return 0 if is_replacing(draft) else most - len(draft.removing)


def why_group_waits(draft: GroupDraft, clock: Clock) -> Reason | None:
    restrictions = draft.group.restrictions
    why = restrictions.scale_down_blocked or restrictions.stale or check_windows(draft.group, clock)
    return why or draft.replacements.awaited


def _nodes_to_replace(
    group: NodeGroupState, too_dear: Mapping[str, Reason], clock: Clock
) -> dict[NodeInfo, Reason]:
    """The oldest first. The code of each reason is the removal's cause."""
    age, replaces_drifted = group.settings.max_node_age, group.settings.replace_drifted
    due = {}
    for node_info in group.node_infos:
        node = node_info.node
        if node_info.status is not Status.READY:
            continue
        if node.name in too_dear:
            due[node_info] = too_dear[node.name]
        elif node.replace_requested:
            due[node_info] = removed.REQUESTED
        elif replaces_drifted and node_info.is_drifted:
            due[node_info] = removed.DRIFTED
        elif age is not None and clock.set_timer(node.created + age).has_expired:
            due[node_info] = removed.expired(age)
    return dict(sorted(due.items(), key=lambda each: each[0].node.created))


def _due_since(node_info: NodeInfo, draft: GroupDraft, should_go: Reason) -> float:
    if should_go.code == Cause.EXPIRED:
        return node_info.node.created + (draft.group.settings.max_node_age or 0.0)
    return inf if draft.memory.rolling_since is None else draft.memory.rolling_since


def check_windows(group: NodeGroupState, clock: Clock) -> Reason | None:
    """Sets a timer for the next change, and returns a reason if no scale-down window is open."""
    windows = group.settings.scale_down.windows
    for window in windows:
        clock.set_timer(window.next_change(clock.now))
    return None if not windows or any(window.contains(clock.now) for window in windows) else kept.NO_WINDOW


def call_off_blocked(placer: Placer, group: NodeGroupState, grow_to_minimum: Callable[[], None]) -> None:
    """A group at its minimum adds no node to replace one whose pods could not move even then."""
    draft = placer.draft[group]
    if not draft.replacements.started or draft.lasting_size >= group.min_size:
        return
    blocked = {}
    with placer.draft.attempt():
        grow_to_minimum()
        for node_info in (info for info in group.node_infos if info in draft.replacements.started):
            placer.set_closed(node_info, True)
            why = (
                None
                if _held_by_zone(placer, node_info)
                else spread_blocker(placer, group, node_info, Tier.NEW)
            )
            if why := why or surge_blocker(placer, group, node_info, Tier.NEW):
                blocked[node_info] = why
    for node_info, why in blocked.items():
        _call_off(draft, node_info, why)


def _call_off(draft: GroupDraft, node_info: NodeInfo, why: Reason) -> None:
    replacements = draft.replacements
    replacements.started.remove(node_info)
    replacements.overdue[node_info] = replacements.reasons[node_info], why
    draft.keep(node_info, kept.should_go_but(replacements.reasons[node_info], why))
    draft.add_capacity(node_info.rooms())


def reschedule_replaced(
    placer: Placer, may_grow: Callable[[NodeGroupState], bool]
) -> dict[NodeInfo, list[PodBatch]]:
    being_replaced = [
        (group, info)
        for group in placer.cluster_state.groups
        if (started := placer.draft[group].replacements.started)
        for info in group.node_infos
        if info in started
    ]
    for _, node_info in being_replaced:
        placer.set_closed(node_info, True)
    rescheduled = {}
    for group, node_info in sorted(being_replaced, key=lambda each: each[1].node.name):
        replacements = placer.draft[group].replacements
        why = spread_blocker(placer, group, node_info)
        is_cheaper = replacements.reasons[node_info].code == Cause.CHEAPER
        in_its_zone = _held_by_zone(placer, node_info) if why and may_grow(group) and not is_cheaper else ()
        if why := (None if in_its_zone else why) or surge_blocker(placer, group, node_info, Tier.NEW):
            _call_off(placer.draft[group], node_info, why)
            placer.set_closed(node_info, False)
        else:
            should_go = replacements.reasons[node_info]
            if is_cheaper:
                avoided = rows_about_to_go(placer)
            else:
                # A pod that moved to another old node would be evicted twice, so those serve only at a limit.
                due_to_go = (info for info in replacements.reasons if info not in replacements.overdue)
                avoided = tuple(map(placer.row_of, due_to_go)) if may_grow(group) else ()
            rescheduled[node_info] = reschedule(placer, group, node_info, should_go, avoided, in_its_zone)
            place_on_upcoming_nodes(placer, rescheduled[node_info])
    return rescheduled


def _held_by_zone(placer: Placer, node_info: NodeInfo) -> list[PodClass]:
    """The successors that a spread holds back, if a new node in the same zone would free them all."""
    held = held_by_spread(placer, node_info)
    is_zonal = all(each.topology_key == ZONE_LABEL for cls in held for each in cls.spread)
    return held if is_zonal and ZONE_LABEL in node_info.node.labels else []


def keep_demand_that_stays(placer: Placer, rescheduled: dict[NodeInfo, list[PodBatch]]) -> None:
    """Pods that get no room elsewhere still count where they are."""
    for node_info, batches in rescheduled.items():
        for batch in batches:
            placer.shift_demand(batch.cls, placer.row_of(node_info), batch.unplaced)


def why_it_stays(draft: Draft, group: NodeGroupState, node_info: NodeInfo) -> Reason | None:
    if node_info.is_empty(draft.cluster_state.clock.now):
        return why_spared(draft[group], node_info)
    if group.settings.scale_down.mode is not ScaleDownMode.DRAIN:
        return kept.HOLDS_PODS
    return drain_blocker(draft, group, node_info)


def rows_about_to_go(placer: Placer) -> tuple[int, ...]:
    """A consolidation that counted on these would keep them, and would then save nothing."""
    return tuple(
        placer.row_of(info)
        for group in placer.cluster_state.groups
        for info in group.node_infos
        if info.status is Status.REMOVING
        or info in placer.draft[group].replacements.reasons
        or info.node.name in group.saved.unneeded_since
    )


def reschedule(
    placer: Placer,
    group: NodeGroupState,
    node_info: NodeInfo,
    should_go: Reason,
    avoided_rows: tuple[int, ...],
    in_its_zone: Collection[PodClass] = (),
) -> list[PodBatch]:
    """Pods are placed as the scheduler might at worst, so that enough is added for the drain to succeed."""
    why = growth.node_replaced(node_info.node.name, should_go)
    placer.draft[group].add_demand(node_info.demand, -1)
    successors = {
        tied_to_zone(placer, cls, node_info.node.labels[ZONE_LABEL]) if cls in in_its_zone else cls: count
        for cls, count in in_arrival_order(remove_pods(placer, node_info), smallest_first=True).items()
    }
    batches = {
        cls: PodBatch(cls, count, Purpose.DISPLACED, avoided_rows=avoided_rows, why=why)
        for cls, count in successors.items()
    }
    among = placer.rows_without(avoided_rows)
    moves, _ = move_all(successors, partial(place_by_score, placer, placer.scorer, among))
    for cls, row, count in moves:
        placer.commit(batches[cls], [(row, count)], Verdict.FITS_EXISTING)
    return list(batches.values())
