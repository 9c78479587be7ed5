"""A node as the planner sees it: what state it is in, and how full it is."""

from collections.abc import Collection
from enum import Enum, auto

from msgspec import Struct

from autoscaler.model import names
from autoscaler.model.cloud import Instance, InstanceState
from autoscaler.model.nodes import Node
from autoscaler.model.removal import Step
from autoscaler.model.resources import PODS, Resources, add_into
from autoscaler.model.selectors import PREFER_NO_SCHEDULE, Taint
from autoscaler.model.snapshot import NodeLoad
from autoscaler.planning.workloads import triggers_scale_up


class Status(Enum):
    READY = auto()
    STARTING = auto()
    CORDONED = auto()  # or set aside in another way by someone else
    UNREADY = auto()
    INTERRUPTED = auto()  # the cloud is taking it, so its pods need new room
    REMOVING = auto()  # by us, and the cloud still counts it
    GONE = auto()  # we terminated it, and only the Node object is left


# For loops over all nodes: Python 3.11 looks a member up in its enum several times as slowly as a global.
READY, STARTING, UNREADY = Status.READY, Status.STARTING, Status.UNREADY
_RUNNING = InstanceState.RUNNING


class NodeInfo(Struct, frozen=True, eq=False, gc=False):
    node: Node
    load: NodeLoad
    instance: Instance | None
    status: Status
    demand: Resources  # what its pods add to the group's
    utilization: float  # in percent, of the resource that is fullest
    steering: int  # how many steering taints it has
    devices_came: float = 0.0  # when its drivers listed them, if that was a part of its start

    @property
    def is_drifted(self) -> bool:
        """Whether the cloud says that it came from an older launch template."""
        return bool(self.instance and self.instance.outdated)

    def room(self, resource: str) -> int:
        """What it has for workloads."""
        return max(self.node.allocatable.get(resource, 0) - self.load.system_pods.get(resource, 0), 0)

    def rooms(self) -> Resources:
        return {resource: self.room(resource) for resource in self.node.allocatable}

    def is_empty(self, now: float) -> bool:
        count = self.load.workload.get(PODS, 0)
        return not count or (
            count <= len(self.load.terminating) and not any(pod.holds_node(now) for pod in self.load.pods)
        )


def utilization_of(node: Node, load: NodeLoad, requested: Resources, resources: Collection[str]) -> float:
    worst = 0.0
    for resource in resources:
        if used := requested.get(resource):
            room = node.allocatable.get(resource, 0) - load.system_pods.get(resource, 0)
            if (percent := 100 * used / room if room > 0 else 100.0) > worst:
                worst = percent
    return worst


def demand_of(load: NodeLoad, least_priority: int) -> Resources:
    if all(cls.priority >= least_priority for cls in load.classes):
        return load.workload
    demand: dict[str, int] = {}
    for cls, count in load.classes.items():
        if triggers_scale_up(cls, least_priority):
            add_into(demand, cls.requests, count)
    return demand


def is_interrupted(node: Node) -> bool:
    return node.deleting or any(taint.key in names.DOOMED_TAINTS for taint in node.taints)


def steering_strength(node: Node) -> int:
    strength = 0
    for taint in node.taints:
        strength += taint.key in names.STEERING_TAINTS
    return strength


def is_ours(taint: Taint) -> bool:
    return taint.key == names.REMOVAL_TAINT or taint.key in names.STEERING_TAINTS


def is_startup_taint(taint: Taint, own_keys: Collection[str]) -> bool:
    key = taint.key
    return (
        key in names.STARTUP_TAINTS
        or key in own_keys
        or key.endswith(names.STARTUP_TAINT_SUFFIX)
        or key.startswith(names.STARTUP_TAINT_PREFIXES)
    )


def is_past_startup(node: Node, startup_taints: Collection[str]) -> bool:
    return node.ready and not (node.taints and any(is_startup_taint(t, startup_taints) for t in node.taints))


def status_of(
    node: Node, instance: Instance | None, steering: int, is_young: bool, startup_taints: Collection[str]
) -> Status:
    """Everything but the wait for devices, which depends on the group's other nodes."""
    state = instance.state if instance else _RUNNING
    # Most nodes are healthy and have no taints but ours.
    is_usual = state is _RUNNING and node.ready and len(node.taints) == steering
    if is_usual and not (node.removal or node.cordoned or node.deleting):
        return READY
    if state is InstanceState.LEAVING:
        return Status.GONE if node.removal and node.removal.step is Step.TERMINATING else Status.INTERRUPTED
    if node.removal:
        return Status.REMOVING
    if is_interrupted(node):
        return Status.INTERRUPTED
    if node.cordoned or state is InstanceState.PARKED or any(map(_is_rival_removal, node.taints)):
        return Status.CORDONED
    if is_past_startup(node, startup_taints):
        return Status.READY
    return Status.STARTING if is_young else Status.UNREADY


def _is_rival_removal(taint: Taint) -> bool:
    return taint.key in names.RIVAL_TAINTS and taint.effect != PREFER_NO_SCHEDULE
