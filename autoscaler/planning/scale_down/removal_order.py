"""The order in which a group's nodes should run empty. Soft taints and deletion costs both follow it."""

import heapq
from collections import Counter
from collections.abc import Iterator

from autoscaler.model.names import ZONE_LABEL
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo
from autoscaler.planning.draft import Draft

# Nodes line up by age times fill to a power. Age counts from the newest node, plus a base and a share
# of the oldest's, so that minutes count for little and no age makes up for more than a threefold fill.
_BASE_AGE = 600.0
_BASE_AGE_SHARE = 0.04
_FILL_POWER = 3


def first_to_go(draft: Draft, group: NodeGroupState, staying: list[NodeInfo]) -> Iterator[NodeInfo]:
    """The emptiest and youngest. Old nodes have gathered the pods that run long, so they stay anyway."""
    births = [node_info.node.created for node_info in staying]
    epoch = max(births) + _BASE_AGE + _BASE_AGE_SHARE * (max(births) - min(births))
    line = [
        (info.utilization**_FILL_POWER * (epoch - info.node.created), -info.steering, index)
        for index, info in enumerate(staying)
    ]
    heapq.heapify(line)  # most callers take only the first few
    # A taint outweighs a soft zone spread, so each zone keeps a node without it.
    zones = [node_info.node.labels.get(ZONE_LABEL) for node_info in staying]
    left = dict(Counter(zones))
    while line:
        index = heapq.heappop(line)[-1]
        node_info, zone = staying[index], zones[index]
        if left[zone] > 1 and _may_go(draft, group, node_info):
            left[zone] -= 1
            yield node_info


def _may_go(draft: Draft, group: NodeGroupState, node_info: NodeInfo) -> bool:
    """A node that is kept even when it is empty may as well be filled."""
    why = draft.cluster_state.drainability.why_node_stays(node_info, group)
    if why:
        draft.cluster_state.clock.set_timer(why.until)
    return why is None
