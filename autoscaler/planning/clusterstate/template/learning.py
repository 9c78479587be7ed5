"""Which of a group's nodes show what the next one will be, and what they show."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from msgspec.structs import replace

from autoscaler.model.nodes import NodeShape
from autoscaler.model.state import RememberedShape
from autoscaler.planning.clusterstate.clock import Clock
from autoscaler.planning.clusterstate.node_info import READY, NodeInfo, Status, is_past_startup
from autoscaler.planning.clusterstate.template.guesses import extended_requests, untold
from autoscaler.planning.clusterstate.template.next_node import (
    EARLIER,
    is_of_present_template,
    next_node,
    of_present_template,
)
from autoscaler.planning.clusterstate.template.observed_shape import LABELS_COME_WITHIN, observe_shape
from autoscaler.planning.clusterstate.template.startup import lacking_devices, lacking_labels
from autoscaler.planning.inputs import Inputs
from autoscaler.settings.values import GroupSettings


class Learned(NamedTuple):
    shape: RememberedShape | None
    samples: Sequence[NodeInfo] = ()  # the started nodes of the present launch template
    still_starting: Set[NodeInfo] = frozenset()  # Ready, but a device or a label has not come yet


def learn_from_nodes(
    settings: GroupSettings,
    node_infos: Sequence[NodeInfo],
    seen: RememberedShape | None,
    template_changed_at: float,
    inputs: Inputs,
    clock: Clock,
) -> Learned:
    cloud, cluster = inputs.cloud.groups.get(settings.name), inputs.cluster
    healthy = [
        info
        for info in node_infos
        if info.status is READY or is_past_startup(info.node, settings.startup_taints)
    ]
    samples = of_present_template(healthy, cloud, template_changed_at)
    if seen and seen.has_nodes and not samples:
        seen = replace(seen, has_nodes=False)
    before = seen if seen and is_of_present_template(seen, cloud) else None
    if healthy and not (samples or before):
        return Learned(observe_shape(settings, healthy, seen, EARLIER, cluster, clock.now))
    starting: set[NodeInfo] = set()
    born_after = clock.now - settings.boot_timeout
    if [info for info in samples if info.node.created > born_after]:
        shapes = next_node(settings, before, cloud, clock)
        starting = lacking_devices(
            samples, [shapes.assured, *shapes.possible], settings.boot_timeout, cluster, clock
        )
        if shapes.is_guessed and cloud and cloud.guesses:
            # A resource that nobody has promised may never come, so it gets no longer than a label does.
            hoped = NodeShape(untold(cloud.guesses, shapes.assured, extended_requests(cluster)))
            starting |= lacking_devices(samples, [hoped], LABELS_COME_WITHIN, cluster, clock)
        samples = [info for info in samples if info not in starting]
        promised = {*settings.template.labels, *(seen.shape.labels if seen else ())}
        unlabelled = lacking_labels(samples, promised, cluster, clock)
        samples = [info for info in samples if info not in unlabelled]
        starting.update(info for info, is_awaited in unlabelled.items() if is_awaited)
    if samples:
        seen = observe_shape(
            settings, samples, before, cloud.launch_template if cloud else "", cluster, clock.now
        )
    return Learned(seen, samples, {info for info in starting if info.status is Status.READY})
