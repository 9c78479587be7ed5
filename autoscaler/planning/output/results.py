"""Puts a finished draft into words, as the plan, its actions and the next state."""

from collections.abc import Iterable

from autoscaler.model import plan
from autoscaler.model.decision import GroupActions, NodeAction, Verb
from autoscaler.model.plan import Action, GroupPlan, KeptNode, PendingPod
from autoscaler.model.pods import Pod, PodClass
from autoscaler.model.state import GroupState
from autoscaler.planning.clusterstate.node_info import Status
from autoscaler.planning.clusterstate.prices import Price
from autoscaler.planning.draft.group import GroupDraft, GroupReason
from autoscaler.planning.reasons import Reason, summary
from autoscaler.planning.reasons.kept import MODE_NEVER, MovingPod, min_size
from autoscaler.planning.scale_up.pending import PodVerdict
from autoscaler.planning.workloads import describe_class
from autoscaler.settings.values import ScaleDownMode

_LIFTS = (Verb.RESTORE, Verb.UNSTEER)


def pending_pods(verdicts: Iterable[PodVerdict]) -> tuple[PendingPod, ...]:
    pending = [
        PendingPod(
            namespace=pod.cls.namespace,
            name=pod.name,
            verdict=verdict,
            node_group=group,
            message=message,
            workload=pod.workload,
        )
        for pods, verdict, group, why in verdicts
        for message in [str(why)]
        for pod in pods
    ]
    return tuple(sorted(pending, key=lambda pod: (pod.namespace, pod.name)))


def group_plan(draft: GroupDraft, price: Price | None, now: float, consolidates: bool) -> GroupPlan:
    group, upcoming = draft.group, draft.group.upcoming
    target = draft.target_size
    launched = group.size - upcoming.unlaunched - upcoming.given_up - len(upcoming.failed)
    return GroupPlan(
        name=group.name,
        current_size=group.size,
        target_size=target,
        action=Action.SCALE_UP if draft.growth else Action.SCALE_DOWN if target < group.size else Action.NONE,
        utilization=draft.sizing.utilization,
        remove_nodes=tuple(sorted(node_info.node.name for node_info in draft.removing)),
        placeholders=draft.sizing.placeholders,
        reasons=tuple(
            dict.fromkeys(
                plan.Reason(source, str(why), why.code) for source, why, _ in _reasons(draft, consolidates)
            )
        ),
        min_size=group.min_size,
        max_size=group.max_size,
        dry_run=group.settings.dry_run,
        nodes_on_their_way=group.upcoming_count,
        steered_nodes=_steered_nodes(draft),
        backed_off=bool(upcoming.backoff and upcoming.backoff.until > now),
        hourly_cost=None if price is None else round(price.hourly * target, 6),
        current_hourly_cost=None if price is None else round(price.hourly * launched, 6),
        price_source=price.origin if price else None,
        kept_nodes=tuple(
            KeptNode(name=node_info.node.name, reason=why.code, workload=_workload_in(why), message=str(why))
            for node_info, why in sorted(draft.kept.items(), key=lambda each: each[0].node.name)
        ),
    )


def _workload_in(fact: object) -> str | None:
    match fact:
        case Reason():
            return next(filter(None, map(_workload_in, fact.facts)), None)
        case Pod():
            return f"{fact.cls.namespace}/{fact.workload}"
        case MovingPod():
            return _workload_in(fact.pod or fact.cls)
        case PodClass() if fact.owner:
            return describe_class(fact)
    return None


def _reasons(draft: GroupDraft, consolidates: bool) -> list[GroupReason]:
    """The deciding one first."""
    group, restrictions = draft.group, draft.group.restrictions
    reasons = list(draft.reasons)
    if draft.growth:
        reasons.sort(key=lambda reason: reason.source in ("scaleDown", "limits"))
    if draft.growth and draft.removing:
        reasons.append(GroupReason("scaleDown", summary.gains_and_loses(draft.growth, len(draft.removing))))
    if restrictions.frozen:
        reasons.insert(0, GroupReason("paused", summary.frozen(restrictions.frozen)))
    if group.upcoming_count:
        reasons.append(GroupReason("launches", summary.upcoming(group.upcoming_count)))
    halt = restrictions.scale_up_blocked
    is_halted = halt and halt == restrictions.scale_down_blocked
    return reasons or [
        GroupReason("steady", summary.halted(halt) if halt and is_halted else _steady(draft, consolidates))
    ]


def _steady(draft: GroupDraft, consolidates: bool) -> Reason:
    group, settings = draft.group, draft.group.settings.scale_down
    if not group.node_infos:
        return summary.steady(summary.NO_NODES)
    if settings.mode is ScaleDownMode.NEVER:
        return summary.steady(MODE_NEVER)
    if group.size <= group.min_size:
        return summary.steady(min_size(group.min_size))
    rest = [info.status for info in group.node_infos if info not in draft.kept]
    well_used = rest.count(Status.READY)
    codes = tuple(sorted(why.code for why in draft.kept.values()))
    return summary.steady(
        summary.nodes_stay(codes, well_used, settings.utilization_below, len(rest) - well_used, consolidates)
    )


def _steered_nodes(draft: GroupDraft) -> tuple[str, ...]:
    untouched = [
        info
        for info in draft.group.node_infos
        if info.steering and not (info.node.removal or info in draft.actions)
    ]
    steered = [info for info, action in draft.actions.items() if action.verb is Verb.STEER]
    return tuple(sorted(info.node.name for info in (*untouched, *steered)))


def group_actions(draft: GroupDraft) -> GroupActions | None:
    group = draft.group
    nodes = [
        NodeAction(
            verb=action.verb,
            node=node_info.node.name,
            reason=str(action.why),
            instance_id=node_info.instance.id if node_info.instance else "",
            removal=action.removal,
            pods=action.pods,
            strength=action.strength,
            deferred=action.deferred,
            surged=action.surged,
        )
        for node_info, action in draft.actions.items()
        # Growth writes an absolute size, which would undo a termination's decrement, so those wait.
        if not (draft.growth and action.verb is Verb.TERMINATE)
    ]
    if group.restrictions.frozen or not (nodes or draft.growth or draft.withdraws or draft.discarded):
        return None
    return GroupActions(
        group=group.name,
        size=group.size,
        min_size=group.min_size,
        max_size=group.max_size,
        nodes=tuple(sorted(nodes, key=lambda action: action.verb not in _LIFTS)),
        grow_to=group.size + draft.growth if draft.growth else None,
        withdraw=draft.withdraws,
        discard=tuple(draft.discarded),
    )


def group_state(draft: GroupDraft, now: float, takes_effect: bool) -> GroupState:
    group, memory = draft.group, draft.memory
    upcoming, before = group.upcoming, group.saved
    # A policy that failed has no proposal, and keeps what it remembered.
    memories = {name: each for name, each in before.policy_memory.items() if name in group.settings.policies}
    memories |= {name: dict(proposal.memory) for name, proposal in draft.sizing.proposals.items()}
    has_nodes = group.cloud and group.node_infos
    return GroupState(
        last_scale_up=now if draft.growth and takes_effect else before.last_scale_up,
        has_had_nodes=group.settings.address.identity if has_nodes else before.has_had_nodes,
        backoff=upcoming.backoff,
        remembered=group.remembered,
        launch_template=(group.cloud and group.cloud.launch_template) or before.launch_template,
        template_changed_at=group.template_changed_at,
        unfilled=upcoming.unlaunched + upcoming.given_up,
        unfilled_since=upcoming.unfilled_since,
        unregistered_since=upcoming.unregistered_since,
        purchases=upcoming.own_instances,
        unneeded_since=memory.unneeded_since,
        empty_since=memory.empty_since,
        spared_until=memory.spared_until,
        steering_changed=memory.steering_changed if takes_effect else {},
        evicted=memory.evicted if takes_effect else {},
        moved=memory.moved if takes_effect else before.moved,
        drain_progress=memory.drain_progress if takes_effect else {},
        last_drain=memory.last_drain if takes_effect else None,
        drain_backoff=memory.drain_backoff,
        surprise=group.mismatch,
        zone_bet=draft.expected_zones if takes_effect else None,
        missed_zones=group.zones.missed,
        rolling_since=memory.rolling_since,
        roll_out_backoff=memory.roll_out_backoff,
        policy_memory={name: each for name, each in memories.items() if each},
    )
