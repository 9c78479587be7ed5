"""What is true of the cluster and of every group before anything is decided."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from autoscaler.model.cloud import CloudGroup, Instance
from autoscaler.model.findings import Finding
from autoscaler.model.frozen import EMPTY
from autoscaler.model.nodes import Node
from autoscaler.model.pods import PodClass, Role
from autoscaler.model.removal import Step
from autoscaler.model.snapshot import NO_LOAD
from autoscaler.model.state import GroupState
from autoscaler.planning.clusterstate.clock import Clock
from autoscaler.planning.clusterstate.device_usage import DeviceUsage
from autoscaler.planning.clusterstate.keep_rules import Drainability
from autoscaler.planning.clusterstate.membership import assign_nodes
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import (
    STARTING,
    NodeInfo,
    Status,
    demand_of,
    status_of,
    steering_strength,
    utilization_of,
)
from autoscaler.planning.clusterstate.prices import PriceList
from autoscaler.planning.clusterstate.ranks import Ranks
from autoscaler.planning.clusterstate.restrictions import Restrictor
from autoscaler.planning.clusterstate.template.guesses import extended_requests
from autoscaler.planning.clusterstate.template.learning import learn_from_nodes
from autoscaler.planning.clusterstate.template.mismatch import find_mismatch
from autoscaler.planning.clusterstate.template.next_node import next_node, template_changed_at
from autoscaler.planning.clusterstate.template.node_template import build_template
from autoscaler.planning.clusterstate.upcoming import track_upcoming
from autoscaler.planning.clusterstate.usage import measure_usage
from autoscaler.planning.clusterstate.zones import forecast_zones
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.reasons import Reason
from autoscaler.planning.workloads import triggers_scale_up
from autoscaler.settings.values import GroupSettings

_NOTHING_SAVED = GroupState()


class ClusterState(Struct, frozen=True, kw_only=True):
    inputs: Inputs
    clock: Clock
    groups: tuple[NodeGroupState, ...]
    unmanaged: tuple[NodeInfo, ...]
    ambiguous: Mapping[str, list[str]]  # the unmanaged nodes that several groups claim
    drainability: Drainability
    devices: DeviceUsage
    prices: PriceList
    ranks: Ranks
    findings: tuple[Finding, ...]  # about the restrictions

    @property
    def node_infos(self) -> list[NodeInfo]:
        return [*self.unmanaged, *(node_info for group in self.groups for node_info in group.node_infos)]

    def is_expendable(self, cls: PodClass, group: NodeGroupState) -> bool:
        """Whether a drain in the group may evict the pod without room for its successor."""
        return (
            group.settings.scale_down.evict_expendable
            and cls.role is Role.WORKLOAD
            and not triggers_scale_up(cls, self.inputs.settings.ignore_priority_below)
        )


def build_cluster_state(
    inputs: Inputs, freeze_dry_groups: bool = False, failed_policies: Mapping[str, Reason] = EMPTY
) -> ClusterState:
    """`failed_policies` is by the name of the group."""
    clock = Clock(inputs.now)
    membership = assign_nodes(inputs)
    devices = DeviceUsage(inputs.cluster)
    asked = cache(partial(extended_requests, inputs.cluster))
    groups = [
        _build_group(settings, membership.by_group[settings.name], inputs, devices, asked, clock)
        for settings in inputs.settings.node_groups
    ]
    restrictor = Restrictor(inputs, clock, groups, membership.unmanaged)
    restricted = [restrictor.restrict(g, freeze_dry_groups, failed_policies.get(g.name)) for g in groups]
    prices = PriceList(inputs, restricted)
    return ClusterState(
        inputs=inputs,
        clock=clock,
        groups=tuple(restricted),
        unmanaged=tuple([_unmanaged_node_info(node, inputs) for node in membership.unmanaged]),
        ambiguous=membership.ambiguous,
        drainability=Drainability(inputs),
        devices=devices,
        prices=prices,
        ranks=Ranks(restricted, prices, clock),
        findings=tuple(restrictor.findings),
    )


def _build_group(
    settings: GroupSettings,
    nodes: list[tuple[Node, Instance | None]],
    inputs: Inputs,
    devices: DeviceUsage,
    asked: Callable[[], Sequence[str]],
    clock: Clock,
) -> NodeGroupState:
    cloud = inputs.cloud.groups.get(settings.name)
    growth = inputs.cloud.growths.get(settings.name)
    saved = inputs.state.groups.get(settings.name, _NOTHING_SAVED)
    node_infos = _node_infos(nodes, settings, inputs, clock)
    if inputs.cluster.knows_devices:
        node_infos = [devices.added_to(node_info, settings.boot_timeout) for node_info in node_infos]
    changed_at = template_changed_at(cloud, saved, clock.now)
    seen, samples, starting = learn_from_nodes(
        settings, node_infos, saved.remembered, changed_at, inputs, clock
    )
    if starting:
        node_infos = [
            replace(info, status=Status.STARTING) if info in starting else info for info in node_infos
        ]
    shapes = next_node(settings, seen, cloud, clock, asked)
    mismatch = find_mismatch(shapes.assured, samples, starting, saved, inputs.cluster, clock)
    template = build_template(settings, shapes, seen, mismatch, samples, cloud, inputs.cluster)
    upcoming = track_upcoming(
        cloud, growth, node_infos, saved, settings.boot_timeout, not inputs.cluster.stale, clock
    )
    min_size, max_size = _size_range(settings, cloud)
    return NodeGroupState(
        name=settings.name,
        settings=settings,
        cloud=cloud,
        saved=saved,
        node_infos=tuple(node_infos),
        size=cloud.size if cloud else len(node_infos),
        min_size=min_size,
        max_size=max_size,
        usage=measure_usage(
            node_infos, upcoming.expected, template.room if template else {}, settings.resources
        ),
        device_utilization=devices.percent_by_driver(node_infos),
        upcoming=upcoming,
        zones=forecast_zones(template, cloud, node_infos, upcoming, saved, clock),
        template=template,
        remembered=seen,
        mismatch=mismatch,
        template_changed_at=changed_at,
    )


def _node_infos(
    nodes: list[tuple[Node, Instance | None]], settings: GroupSettings, inputs: Inputs, clock: Clock
) -> list[NodeInfo]:
    loads, least_priority = inputs.cluster.loads, inputs.settings.ignore_priority_below
    evicts_expendable = settings.scale_down.evict_expendable
    node_infos = []
    for node, instance in nodes:
        load = loads.get(node.name, NO_LOAD)
        steering = steering_strength(node) if node.taints else 0
        ready_by = node.created + settings.boot_timeout
        status = status_of(node, instance, steering, clock.now < ready_by, settings.startup_taints)
        if status is STARTING:
            clock.set_timer(ready_by)
        demand = load.workload if least_priority is None else demand_of(load, least_priority)
        utilization = utilization_of(
            node, load, demand if evicts_expendable else load.workload, settings.resources
        )
        node_infos.append(NodeInfo(node, load, instance, status, demand, utilization, steering))
    return node_infos


def _unmanaged_node_info(node: Node, inputs: Inputs) -> NodeInfo:
    """A node in no group is not counted on until it is ready."""
    steering = steering_strength(node)
    is_gone = node.removal and node.removal.step is Step.TERMINATING
    status = Status.GONE if is_gone else status_of(node, None, steering, is_young=False, startup_taints=())
    return NodeInfo(node, inputs.cluster.loads.get(node.name, NO_LOAD), None, status, EMPTY, 0.0, steering)


def _size_range(settings: GroupSettings, cloud: CloudGroup | None) -> tuple[int, int]:
    """The policy's range, narrowed to the cloud's."""
    least = cloud.min_size or 0 if cloud else 0
    most = cloud.max_size if cloud and cloud.max_size is not None else max(settings.max_size, least)
    return min(max(settings.min_size, least), most), max(min(settings.max_size, most), least)
