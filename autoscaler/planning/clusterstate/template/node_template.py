"""A group's next node as the scheduler would see it: in each zone, with the pods that every node runs."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from autoscaler.model import names
from autoscaler.model.cloud import CloudGroup
from autoscaler.model.device_pools import DeviceList
from autoscaler.model.devices import DeviceClass
from autoscaler.model.frozen import FrozenMap
from autoscaler.model.nodes import Node, NodeShape
from autoscaler.model.pods import NodeRules, PodClass, Role
from autoscaler.model.resources import CPU, MEMORY, Resources, less, smallest_of, sum_of
from autoscaler.model.selectors import Toleration
from autoscaler.model.snapshot import Snapshot
from autoscaler.model.state import RememberedShape, TemplateMismatch
from autoscaler.planning.clusterstate.node_info import NodeInfo
from autoscaler.planning.clusterstate.template.next_node import NextNode
from autoscaler.planning.clusterstate.template.observed_shape import daemon_set_of, with_most_system_pods
from autoscaler.scheduling.devices.extended_resources import named_resources, with_backed_resources
from autoscaler.scheduling.node_rules import node_rule_refusal
from autoscaler.scheduling.node_table import TemplateNode
from autoscaler.settings.values import GroupSettings

# The key of the only template node of a group whose nodes are in one zone, or in none that we know of.
ONE_ZONE = ""

_STATIC_PODS = PodClass(
    namespace="kube-system",
    requests=FrozenMap(),
    role=Role.STATIC,
    node_rules=NodeRules(tolerations=(Toleration(operator="Exists"),)),
)
_NOTHING_SEEN = RememberedShape(shape=NodeShape({}))


class GroupTemplate(Struct, frozen=True):
    """Where nodes vary, these are what every one of them offers."""

    shape: NodeShape
    template_nodes: dict[str, TemplateNode]  # by zone
    room: Resources  # for workloads
    is_guessed: bool = False
    may_have_more: Resources = {}  # how much, of each amount that is a guess

    @property
    def spans_zones(self) -> bool:
        return len(self.template_nodes) > 1


def build_template(
    group: GroupSettings,
    shapes: NextNode,
    seen: RememberedShape | None,
    mismatch: TemplateMismatch | None,
    started: Sequence[NodeInfo],
    cloud: CloudGroup | None,
    cluster: Snapshot,
) -> GroupTemplate | None:
    """None if nothing says how large a node is."""
    if classes := named_resources(cluster):
        shapes = shapes.changed(partial(_with_backed_resources, classes))
    if mismatch:
        shapes = shapes.changed(partial(_as_found, mismatch))
    assured = shapes.assured
    seen = seen or replace(_NOTHING_SEEN, static_requests=cloud.static_requests if cloud else {})
    if not {CPU, MEMORY} & assured.allocatable.keys():
        return None
    zones = (cloud.zones if cloud else ()) or seen.zones
    if pinned := group.template.labels.get(names.ZONE_LABEL) or group.node_selector.get(names.ZONE_LABEL):
        zones = (pinned,)
    system_pods = _possible_system_pods(seen, started, cluster)
    template_nodes = {
        zone if len(zones) > 1 else ONE_ZONE: _in_zone(group, zone, assured, shapes, seen, system_pods)
        for zone in sorted(zones) or [""]
    }
    room = smallest_of(map(_room_of, template_nodes.values()))
    more = {r: amount for r, amount in less(shapes.at_most, assured.allocatable).items() if amount}
    return GroupTemplate(assured, template_nodes, room, shapes.is_guessed, more)


def _with_backed_resources(classes: Mapping[str, DeviceClass], shape: NodeShape) -> NodeShape:
    allocatable = with_backed_resources(FrozenMap(shape.allocatable), DeviceList(shape.devices), classes)
    return replace(shape, allocatable=dict(allocatable))


def _as_found(mismatch: TemplateMismatch, shape: NodeShape) -> NodeShape:
    return replace(
        shape,
        allocatable=shape.allocatable | mismatch.allocatable,
        labels={key: value for key, value in shape.labels.items() if key not in mismatch.missing_labels},
        taints=(*shape.taints, *mismatch.taints),
        devices=tuple(device for device in shape.devices if device.driver not in mismatch.missing_drivers),
    )


def _in_zone(
    group: GroupSettings,
    zone: str,
    assured: NodeShape,
    shapes: NextNode,
    seen: RememberedShape,
    system_pods: list[PodClass],
) -> TemplateNode:
    # No real node can have this name or these values, so nothing that names a host or a zone selects them.
    name = f"<new node of {group.name}{' in ' if zone else ''}{zone}>"
    own = dict.fromkeys((names.HOSTNAME_LABEL, *seen.unique_labels), name)
    for key, values in seen.zone_labels.items():
        own[key] = values.get(zone) or (
            zone if values.keys() == set(values.values()) else f"<{key} of {zone}>"
        )
    if zone:
        own |= {key: zone for key in names.ZONE_LABELS if key in assured.labels or key == names.ZONE_LABEL}
    own |= {**group.node_selector, **group.template.labels}

    def template_node_of(shape: NodeShape) -> TemplateNode:
        labels = FrozenMap(shape.labels | own)
        node = Node(
            name=name,
            allocatable=FrozenMap(shape.allocatable),
            labels=labels,
            taints=shape.taints,
            devices_to_come=shape.devices,
        )
        running = tuple(
            system_pod for system_pod in system_pods if not node_rule_refusal(system_pod.node_rules, node)
        )
        return TemplateNode(node, running, shape.attach_limits)

    variants = tuple(map(template_node_of, shapes.expected))
    possible = tuple(map(template_node_of, shapes.possible))
    if len(variants) == 1:
        return replace(variants[0], possible=possible)
    # It runs the system pods of every variant, for their ports and rules, and has the room of the tightest.
    running = tuple(dict.fromkeys(system_pod for variant in variants for system_pod in variant.system_pods))
    allocatable = sum_of(
        [smallest_of(map(_room_of, variants)), *(system_pod.requests for system_pod in running)]
    )
    node = replace(template_node_of(assured).node, allocatable=FrozenMap(allocatable))
    return TemplateNode(node, running, assured.attach_limits, variants, possible)


def _room_of(template_node: TemplateNode) -> Resources:
    return less(
        template_node.node.allocatable,
        sum_of(system_pod.requests for system_pod in template_node.system_pods),
    )


def _possible_system_pods(
    seen: RememberedShape, started: Sequence[NodeInfo], cluster: Snapshot
) -> list[PodClass]:
    live = {}
    if started and cluster.daemon_sets:
        live = {daemon_set_of(cls): cls for cls in with_most_system_pods(started).load.classes}
    system_pods = []
    for key, daemon_set in sorted(cluster.daemon_sets.items()):
        pod = daemon_set.pod
        # Admission may add to what the DaemonSet's template asks for: a LimitRange, a sidecar, overhead.
        if (actual := live.get(key)) and actual.requests != pod.requests:
            larger = {r: max(n, pod.requests.get(r, 0)) for r, n in actual.requests.items()}
            pod = replace(pod, requests=FrozenMap(pod.requests | larger))
        system_pods.append(pod)
    if seen.static_requests:
        requests = FrozenMap(seen.static_requests)
        system_pods.append(replace(_STATIC_PODS, requests=requests, host_ports=seen.static_ports))
    return system_pods
