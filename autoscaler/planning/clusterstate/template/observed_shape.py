"""What a group's nodes show about the next one.

A label is the same on all of them, follows the zone, is unique to each, or varies. The combinations of the
labels that vary, each with its size, are the group's variants.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from autoscaler.model import names
from autoscaler.model.nodes import Node, NodeShape
from autoscaler.model.pods import PodClass, Role
from autoscaler.model.resources import CPU, PODS, Resources, smallest_of, sum_of
from autoscaler.model.selectors import Taint
from autoscaler.model.snapshot import Snapshot
from autoscaler.model.state import RememberedShape, Variant
from autoscaler.planning.clusterstate.node_info import NodeInfo, is_ours, is_startup_taint
from autoscaler.planning.clusterstate.node_labels import identifies_node, names_zone
from autoscaler.planning.clusterstate.template.observed_devices import (
    earlier_devices,
    observe_devices,
    with_lost_drivers,
)
from autoscaler.settings.values import GroupSettings

# Labels from an agent on the node, such as node-feature-discovery, come within this time of the node.
LABELS_COME_WITHIN = 180.0

_MOST_VARIANTS = 16
# With fewer nodes in a zone, a label that varies may agree with the zone by chance.
_NODES_TO_PROVE_A_ZONE = 3


def observe_shape(
    group: GroupSettings,
    started: Sequence[NodeInfo],
    before: RememberedShape | None,
    launch_template: str,
    cluster: Snapshot,
    now: float,
) -> RememberedShape:
    """Leaves out what has befallen the nodes since they joined. `before` is of the same launch template."""
    nodes = [node_info.node for node_info in started]
    taints = {taint for taint in nodes[0].taints if not _is_passing(taint, group.startup_taints)}
    for node in nodes if taints else ():
        taints.intersection_update(node.taints)
    if before and taints and all(node.created + group.boot_timeout < now for node in nodes):
        taints.intersection_update(before.shape.taints)

    labels, others = _common_labels(nodes)
    unique = {
        key for key in (*others, *(labels if len(nodes) == 1 else ())) if identifies_node(key, nodes[0])
    }
    zones = [node.labels.get(names.ZONE_LABEL, "") for node in nodes]
    by_zone = _labels_by_zone(nodes, zones, others - unique, labels, before)
    for key in (*unique, *by_zone):
        labels.pop(key, None)
    variants = _variants(nodes, others - unique - by_zone.keys(), unique, before, cluster)
    allocatable = smallest_of(variant.allocatable for variant in variants)
    with_drivers = nodes if cluster.csi_nodes else ()
    limits = [csi.attach_limits for node in with_drivers if (csi := cluster.csi_nodes.get(node.name))]
    static = _system_pods_without_daemon_set(with_most_system_pods(started), cluster)
    newest = max([node.created for node in nodes])
    devices = min((variant.devices for variant in variants), key=len)
    return RememberedShape(
        shape=NodeShape(allocatable, labels, tuple(sorted(taints)), smallest_of(limits), devices),
        launch_template=launch_template,
        zones=tuple(sorted(set(zones) - {""})),
        static_requests=sum_of(system_pod.requests for system_pod in static),
        static_ports=tuple(port for system_pod in static for port in system_pod.host_ports),
        has_nodes=True,
        variants=tuple(variants) if len(variants) > 1 else (),
        zone_labels=by_zone,
        unique_labels=tuple(sorted(unique - {names.HOSTNAME_LABEL})),
        learned_at=max(newest, before.learned_at if before else 0.0),
        intended_taints=_intended(taints, started, before, allocatable),
        earlier_devices=earlier_devices(variants, before, cluster),
    )


def with_most_system_pods(started: Sequence[NodeInfo]) -> NodeInfo:
    # The first of each run of equals stands for it.
    firsts = [next(alike) for _, alike in groupby(started, attrgetter("load.system_pods"))]
    return max(
        firsts, key=lambda info: (info.load.system_pods.get(CPU, 0), info.load.system_pods.get(PODS, 0))
    )


def daemon_set_of(cls: PodClass) -> str:
    return f"{cls.namespace}/{cls.owner.name}" if cls.owner and cls.owner.kind == "DaemonSet" else ""


def _is_passing(taint: Taint, startup_taints: Sequence[str]) -> bool:
    return (
        is_ours(taint)
        or is_startup_taint(taint, startup_taints)
        or taint.key in names.DOOMED_TAINTS
        or taint.key in names.RIVAL_TAINTS
        or taint.key.startswith(names.CONDITION_TAINT_PREFIXES)
    )


def _intended(
    taints: set[Taint], started: Sequence[NodeInfo], before: RememberedShape | None, allocatable: Resources
) -> tuple[str, ...]:
    """A taint is no accident if it is named after a device, or if a workload asked to tolerate it."""
    keys = {taint.key for taint in taints}
    intended = keys & {*allocatable, *(before.intended_taints if before else ())}
    for node_info in started:
        if intended == keys:
            break
        rules = {cls.node_rules for cls in node_info.load.classes if cls.role is Role.WORKLOAD}
        intended |= keys & {toleration.key for each in rules for toleration in each.tolerations}
    return tuple(sorted(intended))


def _common_labels(nodes: list[Node]) -> tuple[dict[str, str], set[str]]:
    """The labels that all nodes have, and the keys of the others."""
    labels = dict(nodes[0].labels)
    labels.pop(names.EXCLUDE_FROM_LOAD_BALANCERS, None)
    of_each = [node.labels for node in nodes]
    common = labels.items()
    for own in of_each:
        if not common <= own.items():
            labels = {key: value for key, value in common if own.get(key) == value}
            common = labels.items()
    keys = set[str]().union(*of_each)
    return labels, keys - labels.keys() - {names.EXCLUDE_FROM_LOAD_BALANCERS}


def _labels_by_zone(
    nodes: list[Node],
    zones: list[str],
    varying: set[str],
    common: dict[str, str],
    before: RememberedShape | None,
) -> dict[str, dict[str, str]]:
    known = before.zone_labels if before else {}
    if not all(zones):
        return {}
    sizes = Counter(zones)
    is_proven = len(sizes) > 1 and min(sizes.values()) >= _NODES_TO_PROVE_A_ZONE
    keys = [key for key in (*varying, *common) if key in known or names_zone(key)]
    keys += [key for key in varying if is_proven and "instance-type" not in key]
    by_zone = {}
    for key in sorted(set(keys)):
        pairs = set(zip(zones, [node.labels.get(key) for node in nodes], strict=True))
        values = {zone: value for zone, value in sorted(pairs, key=str) if value is not None}
        is_same_everywhere = len(sizes) > 1 and key in common
        if len(pairs) == len(values) and not is_same_everywhere:
            by_zone[key] = known.get(key, {}) | values
    return by_zone


def _variants(
    nodes: list[Node], varying: set[str], unique: set[str], before: RememberedShape | None, cluster: Snapshot
) -> list[Variant]:
    """A label with too many values to list is moved to `unique`: none of them is promised."""
    keys = sorted(varying)
    while True:
        alike: dict[tuple[str | int | None, ...], list[Node]] = {}
        for allocatable, run in groupby(nodes, attrgetter("allocatable")):
            size = (allocatable.get(CPU),)
            if keys:
                for node in run:
                    alike.setdefault((*size, *map(node.labels.get, keys)), []).append(node)
            else:
                alike.setdefault(size, []).extend(run)
        droppable = [key for key in keys if "instance-type" not in key] if len(alike) > _MOST_VARIANTS else ()
        if not droppable:
            break
        keys.remove(key := max(droppable, key=lambda each: len({node.labels.get(each) for node in nodes})))
        if all(key in node.labels for node in nodes):
            unique.add(key)
    variants = [
        Variant(
            labels={key: str(value) for key, value in zip(keys, kind[1:], strict=True) if value is not None},
            allocatable=_smallest_offered([node.allocatable for node in siblings]),
            devices=observe_devices(siblings, cluster),
        )
        for kind, siblings in sorted(alike.items(), key=lambda item: str(item[0]))
    ]
    _restore_lost_devices(variants, before)
    return with_lost_drivers(variants, before, cluster)


def _restore_lost_devices(variants: list[Variant], before: RememberedShape | None) -> None:
    """A device that another node of the same machine type lists, or that this one listed, is just broken."""
    earlier = before.shape.allocatable if before else {}
    by_type: dict[tuple[str | None, int | None], list[Variant]] = {}
    for variant in variants:
        machine = variant.labels.get(names.INSTANCE_TYPE_LABEL), variant.allocatable.get(CPU)
        by_type.setdefault(machine, []).append(variant)
    for siblings in by_type.values():
        for resource, amount in _smallest_offered([each.allocatable for each in siblings]).items():
            for variant in siblings:
                if not variant.allocatable.get(resource):
                    variant.allocatable[resource] = amount or earlier.get(resource, 0)


def _smallest_offered(amounts: Iterable[Resources]) -> dict[str, int]:
    """A node that lists none of a resource has a broken device plug-in, and says nothing about the next."""
    smallest: dict[str, int] = {}
    for each, _ in groupby(amounts):
        if each != smallest:
            smallest = {
                resource: min(filter(None, (smallest.get(resource), each.get(resource))), default=0)
                for resource in {**smallest, **each}
            }
    return smallest


def _system_pods_without_daemon_set(node_info: NodeInfo, cluster: Snapshot) -> list[PodClass]:
    return [
        cls
        for cls in node_info.load.classes
        if cls.role in (Role.DAEMON, Role.STATIC) and daemon_set_of(cls) not in cluster.daemon_sets
    ]
