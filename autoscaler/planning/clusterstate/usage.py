"""How much room a group has, and how much of it is requested or too fragmented to use."""

from collections.abc import Mapping, Sequence
from itertools import chain, groupby
from math import inf
from operator import attrgetter

from msgspec import Struct

from autoscaler.model.resources import PODS, Resources, add_into, sum_of
from autoscaler.planning.clusterstate.node_info import READY, NodeInfo, Status

# A group's nodes mostly have the same, so what follows from it is worked out once for each run of them.
_SHAPE = attrgetter("node.allocatable", "load.system_pods")


class Usage(Struct, frozen=True):
    """Over the nodes that take pods now, and the upcoming ones."""

    nodes: int
    starting: int  # of those, the ones that have registered and are not ready yet
    capacity: Resources
    demand: Resources
    unusable: float  # in nodes: gaps too small for a pod, and what placeholders hold


def measure_usage(
    node_infos: Sequence[NodeInfo], unregistered: int, node_room: Resources, resources: Sequence[str]
) -> Usage:
    ready = [info for info in node_infos if info.status is READY]
    others = [info for info in node_infos if info.status is not READY]
    starting = [info for info in others if info.status is Status.STARTING]
    measured = ready if node_room else ready + starting
    capacity: dict[str, int] = {}
    for (allocatable, system_pods), alike in groupby(map(_SHAPE, measured)):
        count = len(list(alike))
        add_into(capacity, allocatable, count)
        add_into(capacity, system_pods, -count)
    add_into(capacity, node_room, unregistered + len(starting))
    demand = _sum_of_many([info.demand for info in (*ready, *starting)])
    # A taint for removal must not change the average, or a policy would ask for the node back.
    sample = sum_of([demand, *(info.demand for info in others if info.status is Status.REMOVING)])
    pods = sample.get(PODS, 0)
    average_pod = {r: amount / pods for r in (*resources, PODS) if (amount := sample.get(r))}
    unusable = _filled(ready, average_pod) - in_nodes(demand, node_room)
    return Usage(len(ready) + len(starting) + unregistered, len(starting), capacity, demand, unusable)


def in_nodes(demand: Resources, node_room: Resources) -> float:
    return max([0.0, *(amount / node_room[name] for name, amount in demand.items() if node_room.get(name))])


def _sum_of_many(parts: list[Resources]) -> dict[str, int]:
    resources = dict.fromkeys(chain.from_iterable(parts))
    return {resource: sum([part.get(resource, 0) for part in parts]) for resource in resources}


def _filled(ready: Sequence[NodeInfo], average_pod: Mapping[str, float]) -> float:
    """Counts room in the group's average pod: a node that fits three is full with three, whatever is left."""
    filled = 0.0
    for (allocatable, system), alike in groupby(ready, _SHAPE):
        room = [(resource, allocatable.get(resource, 0), each) for resource, each in average_pod.items()]
        whole = min([(offered - system.get(r, 0)) // each for r, offered, each in room], default=inf)
        for node_info in alike:
            if (used := node_info.load.total) == system:
                continue
            free = inf
            for resource, offered, each in room:
                if (left := offered - used.get(resource, 0)) < each:
                    free = 0
                    break
                if (count := left // each) < free:
                    free = count
            filled += 1 - free / whole if 0 < free < inf else 1
    return filled
