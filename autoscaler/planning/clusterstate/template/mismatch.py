"""Notices new nodes that are not what the template promised, so that more of them are not added in vain."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from autoscaler.model import names
from autoscaler.model.nodes import NodeShape
from autoscaler.model.pods import Role
from autoscaler.model.resources import describe_amount, is_device
from autoscaler.model.selectors import Taint
from autoscaler.model.snapshot import Snapshot
from autoscaler.model.state import GroupState, TemplateMismatch
from autoscaler.planning.clusterstate.clock import Clock
from autoscaler.planning.clusterstate.node_info import NodeInfo, is_ours
from autoscaler.scheduling.node_rules import first_untolerated, hard_taints

_BELIEVED_FOR = 1800.0
# Nodes that joined this close together are judged together, so that one bad machine proves nothing.
_JOINED_TOGETHER = 120.0


def find_mismatch(
    intended: NodeShape,
    started: Sequence[NodeInfo],
    late: Collection[NodeInfo],
    state: GroupState,
    cluster: Snapshot,
    clock: Clock,
) -> TemplateMismatch | None:
    """`late` nodes are Ready, and wait for devices or labels. That can take minutes, but their size shows."""
    found = _compare(intended, started, state, cluster, clock)
    if found or not late:
        return found
    size = NodeShape({r: amount for r, amount in intended.allocatable.items() if not is_device(r)})
    untainted = [replace(info, node=replace(info.node, taints=())) for info in late]
    return _compare(size, untainted, state, cluster, clock)


def _compare(
    intended: NodeShape, started: Sequence[NodeInfo], state: GroupState, cluster: Snapshot, clock: Clock
) -> TemplateMismatch | None:
    standing = state.surprise if state.surprise and clock.set_timer(state.surprise.until).is_running else None
    if state.last_scale_up is None or not started:
        return standing
    newest = max([node_info.node.created for node_info in started])
    if clock.now >= newest + _BELIEVED_FOR:
        return standing
    newest_nodes = [node_info for node_info in started if node_info.node.created > newest - _JOINED_TOGETHER]
    if standing and not any(
        node_info.node.created > standing.until - _BELIEVED_FOR - _JOINED_TOGETHER
        for node_info in newest_nodes
    ):
        return standing  # the nodes that showed it are gone, and older ones say nothing about it
    taints = _taints_since_joining(newest_nodes[0]) - set(intended.taints)
    if taints:
        taints.intersection_update(*map(_taints_since_joining, newest_nodes))
    recent = (
        [_taints_since_joining(info) for info in started if info.node.created > newest - _BELIEVED_FOR]
        if taints
        else []
    )
    # One node that is cordoned, or short of disk, is an everyday event.
    taints = {
        taint
        for taint in taints
        if not taint.key.startswith(names.CONDITION_TAINT_PREFIXES)
        or sum(taint in each for each in recent) > 1
    }
    missing = [
        key
        for key, value in intended.labels.items()
        if key not in names.ZONE_LABELS
        and all(node_info.node.labels.get(key) != value for node_info in newest_nodes)
    ]
    largest = {
        r: max([info.node.allocatable.get(r, 0) for info in newest_nodes]) for r in intended.allocatable
    }
    smaller = {
        resource: amount for resource, amount in largest.items() if amount < intended.allocatable[resource]
    }
    drivers = {device.driver for device in intended.devices if cluster.knows_devices}
    for node_info in newest_nodes if drivers else ():
        drivers -= {device.driver for device in cluster.device_pools.of(node_info.node.name).devices}
    if not (taints or missing or smaller or drivers):
        return None
    until = newest + _BELIEVED_FOR
    clock.set_timer(until)
    return TemplateMismatch(
        until=until,
        taints=tuple(sorted(taints)),
        missing_labels=tuple(missing),
        missing_drivers=tuple(sorted(drivers)),
        allocatable=smaller,
    )


def describe_mismatch(mismatch: TemplateMismatch) -> str:
    return ", ".join(
        [
            *(f"have the taint {taint}" for taint in mismatch.taints),
            *(f"lack the expected {key} label" for key in mismatch.missing_labels),
            *(f"list no device of {driver}" for driver in mismatch.missing_drivers),
            *(f"offer only {describe_amount(r, amount)}" for r, amount in mismatch.allocatable.items()),
        ]
    )


def _taints_since_joining(node_info: NodeInfo) -> set[Taint]:
    """A pod that does not tolerate a taint shows that the taint came later."""
    taints = [
        taint
        for taint in hard_taints(node_info.node)
        if not (is_ours(taint) or taint.key in names.DOOMED_TAINTS or taint.key in names.RIVAL_TAINTS)
    ]
    if node_info.node.cordoned:
        taints.append(Taint(names.CORDON_TAINT))
    return {
        taint
        for taint in taints
        if not any(
            cls.role is Role.WORKLOAD and first_untolerated([taint], cls.node_rules.tolerations)
            for cls in node_info.load.classes
        )
    }
