"""Whether the cluster can do without a node: its pods have room, and no policy would ask for it back."""

from collections import Counter
from functools import partial

from autoscaler.model.pods import PodClass
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo, Status
from autoscaler.planning.draft import Draft
from autoscaler.planning.placement.no_room import why_no_room
from autoscaler.planning.placement.placeholder_room import nodes_for_more_placeholders
from autoscaler.planning.placement.placer import Move, Placer
from autoscaler.planning.placement.reschedule import (
    forecast,
    has_ample_room,
    held_by_spread,
    move_all,
    moving_pod,
    simulate_drain,
)
from autoscaler.planning.proposals import consult, largest
from autoscaler.planning.reasons import Reason, kept
from autoscaler.planning.scale_down.feedback import why_backed_off, why_spared
from autoscaler.planning.workloads import describe_class, triggers_scale_up
from autoscaler.scheduling.fit import Fit, place
from autoscaler.scheduling.rows import Tier
from autoscaler.scheduling.undo import Attempt
from autoscaler.settings.pod_rules import moves_by_surge
from autoscaler.settings.values import ScaleDownMode

# Past these many, a node that cannot go in this plan anyway has its timer run without that test.
# Every node has both tests before it goes.
_MOST_PACKED_CLASSES = 400
_MOST_EARLY_FORECAST_PODS = 60
# Past this many, the drains that are left wait for the next plan.
_MOST_FORECAST_PODS = 500


def node_blocker(draft: Draft, group: NodeGroupState, node_info: NodeInfo) -> Reason | None:
    """What forbids the node's removal, even if it is empty."""
    if group.settings.scale_down.mode is ScaleDownMode.NEVER:
        return kept.MODE_NEVER
    return draft.cluster_state.drainability.why_node_stays(node_info, group)


def drain_blocker(draft: Draft, group: NodeGroupState, node_info: NodeInfo) -> Reason | None:
    """What forbids the node's evictions, whatever room there is."""
    cluster_state = draft.cluster_state
    return (
        cluster_state.drainability.why_pods_stay(node_info, group)
        or draft.evictions.blocker(group, node_info)
        or why_spared(draft[group], node_info)
        or why_backed_off(draft[group], cluster_state.clock.now)
    )


def spread_blocker(
    placer: Placer, group: NodeGroupState, node_info: NodeInfo, up_to: Tier = Tier.READY
) -> Reason | None:
    """Pods that must be evicted in turn never finish, if their successors wait for the node to go."""
    evictions = placer.draft.evictions
    spread = (cls for cls in node_info.load.classes if cls.spread)
    in_turn = {
        describe_class(cls): why for cls in spread if (why := evictions.first_to_wait(group, node_info, cls))
    }
    for cls in held_by_spread(placer, node_info, up_to) if in_turn else ():
        if why := in_turn.get(describe_class(cls)):
            return kept.spread_counts_it(moving_pod(placer, node_info, cls), why).lasting_until(why.until)
    return None


def surge_blocker(placer: Placer, group: NodeGroupState, node_info: NodeInfo, up_to: Tier) -> Reason | None:
    """A surged pod runs on beside its successor, which its anti-affinity or spread may forbid."""
    rules = group.settings.scale_down.pods
    for cls in node_info.load.classes if rules else ():
        if (cls.spread or cls.anti_affinity) and not cls.surge and moves_by_surge(cls, rules):
            table, successor = placer.table, placer.successors.of(cls)
            with placer.draft.attempt(), table.while_leaving_nodes_remain():
                table.set_tier(placer.row_of(node_info), Tier.LEAVING)
                passes = Fit(table, successor).passes
                may_grow = up_to >= Tier.NEW and any(placer.groups_that_pass(passes))
                if not (may_grow or (passes & table.rows.up_to(up_to)).any()):
                    return kept.no_room_beside(moving_pod(placer, node_info, successor))
    return None


class DrainTrials:
    def __init__(self, placer: Placer) -> None:
        self._placer = placer
        self._draft = placer.draft
        self._packed = self._forecast = 0

    def why_postponed(self) -> Reason | None:
        if self._forecast < _MOST_FORECAST_PODS:
            return None
        return kept.OTHERS_ARE_TRIED_FIRST.lasting_until(self._draft.cluster_state.clock.now + 1)

    def take_out(self, group: NodeGroupState, node_info: NodeInfo, is_exact: bool) -> Reason | None:
        """Takes the node out of the draft, or says why it is needed."""
        has_movers = node_info.load.total != node_info.load.system_pods
        with self._draft.attempt() as attempt:
            if has_movers and (is_exact or self._packed < _MOST_PACKED_CLASSES):
                why = self._drain(attempt, group, node_info, is_exact)
            elif not (why := self._leave_out(group, node_info, None)) and not has_movers:
                self._placer.set_closed(node_info, True)
            if not why:
                attempt.commit()
        return why

    def _drain(
        self, attempt: Attempt, group: NodeGroupState, node_info: NodeInfo, is_exact: bool
    ) -> Reason | None:
        placer = self._placer
        self._packed += len(node_info.load.classes)
        if why := spread_blocker(placer, group, node_info) or surge_blocker(
            placer, group, node_info, Tier.READY
        ):
            return why
        moves = simulate_drain(placer, node_info)
        if isinstance(moves, PodClass):
            return kept.fits_nowhere(
                moving_pod(placer, node_info, moves), why_no_room(placer, moves, Tier.READY)
            )
        may_forecast = is_exact or self._forecast < _MOST_EARLY_FORECAST_PODS
        if may_forecast and self._placement_matters(group, node_info, moves):
            attempt.revert()
            if why := self._forecast_objection(group, node_info, moves):
                return why
            simulate_drain(placer, node_info)
        return self._leave_out(group, node_info, moves)

    def _placement_matters(self, group: NodeGroupState, node_info: NodeInfo, packed: list[Move]) -> bool:
        """Whether the outcome could depend on where the scheduler puts the pods."""
        placer = self._placer
        if any(placer.group_at(row) is not group for _, row, _ in packed):
            with self._draft.attempt():
                if self._leave_out(group, node_info, None):
                    return True
        return bool(self._draft.held_room) or not has_ample_room(placer, node_info, packed)

    def _forecast_objection(
        self, group: NodeGroupState, node_info: NodeInfo, packed: list[Move]
    ) -> Reason | None:
        """The margin of a removal: it must also work out if the scheduler, and not we, places the pods."""
        self._forecast += sum([count for _, _, count in packed])
        placer, table = self._placer, self._placer.table
        for is_pessimistic in (False, True):
            with self._draft.attempt():
                held = self._release_held_room()
                moves = forecast(placer, node_info, is_pessimistic)
                if isinstance(moves, PodClass):
                    return kept.fits_only_if_packed(moving_pod(placer, node_info, moves))
                placer.set_closed(node_info, True)
                for cls, row, count in moves:
                    table.add(cls, row, count)
                if lost := move_all(held, partial(place, table, up_to=Tier.NEW))[1]:
                    return kept.takes_held_room(next(iter(lost)))
                if why := self._leave_out(group, node_info, moves):
                    return why
        return None

    def _release_held_room(self) -> Counter[PodClass]:
        held: Counter[PodClass] = Counter()
        for cls, row, count in self._draft.held_room:
            # The trial of a consolidation may have moved them already.
            if count := min(count, self._placer.table.residents(row).get(cls, 0)):
                self._placer.table.add(cls, row, -count)
                held[cls] += count
        return held

    def _leave_out(
        self, group: NodeGroupState, node_info: NodeInfo, moves: list[Move] | None
    ) -> Reason | None:
        """No policy may ask for the node back, in its own group or in one that takes its pods.

        Without `moves`, its pods are taken to stay in the group.
        """
        placer, is_ready = self._placer, node_info.status is Status.READY
        if is_ready:
            self._draft[group].add_capacity(node_info.rooms(), -1)
            if moves is not None:
                self._draft[group].add_demand(node_info.demand, -1)
        placer.move_pods(moves or ())
        if why := group.restrictions.policy_fault:
            return why
        least = placer.cluster_state.inputs.settings.ignore_priority_below
        hosts = [placer.group_at(row) for cls, row, _ in moves or () if triggers_scale_up(cls, least)]
        for affected in dict.fromkeys(filter(None, [group, *hosts])) if is_ready else ():
            draft = self._draft[affected]
            proposals = consult(self._draft, affected, draft.view())
            wanted, name = largest(proposals)
            if not (lacking := wanted > draft.usable):
                nodes, name = nodes_for_more_placeholders(placer, affected, proposals)
                lacking = nodes > 0
            if lacking:
                return kept.policy_needs_it(name, affected.name, proposals[name].reason)
        return None
