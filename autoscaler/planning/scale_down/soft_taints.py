"""Steers new pods away from nodes that the demand does not need, so that they run down by themselves.

Each further taint ranks a node lower with the scheduler. A burst that overflows the needed nodes then
fills a few of the others, instead of putting one pod on each and keeping them all.
"""

import math
from itertools import islice

from autoscaler.model.decision import Verb
from autoscaler.model.names import STEERING_TAINTS
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import READY, NodeInfo
from autoscaler.planning.draft import Draft
from autoscaler.planning.draft.group import PlannedAction
from autoscaler.planning.reasons import removed
from autoscaler.planning.scale_down.removal_order import first_to_go
from autoscaler.settings.values import ScaleDownMode

_STRONGEST = len(STEERING_TAINTS)
# A node keeps its strength while its place in line is within this many nodes, plus this share of the
# surplus, of a place that has that strength.
_SLACK_NODES = 0.5
_SLACK_SHARE = 0.05
# After a change a node gets no further taint for this long. Taints are lifted at once.
_QUIET_AFTER_CHANGE = 60.0
_MOST_TAINTED_AT_ONCE = 20
_UNSTEER = PlannedAction(Verb.UNSTEER, removed.NEEDED)


def steer(draft: Draft, group: NodeGroupState) -> None:
    """Adds the group's STEER and UNSTEER actions, once all else about it is decided."""
    own, clock = draft[group], draft.cluster_state.clock
    own.memory.steering_changed = changed = group.saved.steering_changed
    if group.restrictions.frozen or group.restrictions.stale:
        return
    node_infos = [info for info in group.node_infos if info not in own.actions and not info.node.removal]
    wanted = _strengths(draft, group, [info for info in node_infos if info.status is READY])
    strengths = {node_info: 0 for node_info in node_infos if node_info.steering} | wanted
    written: dict[str, float] = {}
    writes_left = _MOST_TAINTED_AT_ONCE
    changes = [(info, strength) for info, strength in strengths.items() if strength != info.steering]
    for node_info, strength in sorted(changes, key=lambda item: -item[1]):
        name = node_info.node.name
        if strength > node_info.steering:
            not_before = changed.get(name, -math.inf) + _QUIET_AFTER_CHANGE if writes_left else clock.now + 1
            if clock.set_timer(not_before).is_running:
                continue
            writes_left -= 1
        why = own.replacements.reasons.get(node_info, removed.SURPLUS)
        own.act(node_info, PlannedAction(Verb.STEER, why, strength=strength) if strength else _UNSTEER)
        written[name] = clock.now
    if written:
        recent = {name: at for name, at in changed.items() if at + _QUIET_AFTER_CHANGE > clock.now}
        own.memory.steering_changed = recent | written


def _strengths(draft: Draft, group: NodeGroupState, ready: list[NodeInfo]) -> dict[NodeInfo, int]:
    """How many taints each node should have, for those that should have any."""
    settings, going = group.settings.scale_down, draft[group].replacements.reasons
    if not settings.steering or settings.mode is ScaleDownMode.NEVER or group.restrictions.scale_down_blocked:
        return {}
    strengths = {node_info: _STRONGEST for node_info in ready if node_info in going} if going else {}
    if draft[group].growth and draft.cluster_state.inputs.cluster.pending:
        return strengths
    staying = [node_info for node_info in ready if node_info not in going] if going else ready
    surplus = max(len(staying) - draft[group].filled, 0.0)
    slack = _SLACK_NODES + _SLACK_SHARE * surplus
    most = min(len(staying) - max(group.min_size, 1), int(surplus + slack))
    for place, node_info in enumerate(islice(first_to_go(draft, group, staying), max(most, 0)), 1):
        strength = node_info.steering
        if not _strength_at(place + slack, surplus) <= strength <= _strength_at(place - slack, surplus):
            strength = _strength_at(place, surplus)
        if draft.receives_pods(node_info):
            strength = min(strength, node_info.steering)
        if strength:
            strengths[node_info] = strength
    return strengths


def _strength_at(place: float, surplus: float) -> int:
    """The first third of the surplus nodes have all three taints, and the last third one."""
    if place > surplus:
        return 0
    strength = int(_STRONGEST * (1 - place / surplus)) + 1
    return strength if strength < _STRONGEST else _STRONGEST
