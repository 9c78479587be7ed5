"""What became of a node that was added for certain pods."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum, auto
from math import inf

from autoscaler.model.frozen import FrozenMap
from autoscaler.model.pods import Pod, PodClass, Role
from autoscaler.model.state import Attempt
from autoscaler.model.wording import listed
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo, Status
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import PodBatch, Purpose
from autoscaler.scheduling.filters import needs_nearby
from autoscaler.scheduling.fit import Fit
from autoscaler.scheduling.node_rules import first_untolerated, hard_taints

# Load that comes with a node, such as an operator's pod, is there this long after the node turns Ready.
LOAD_COMES_WITHIN = 60.0
# Where it has been seen to come later, a trial is judged that much later, up to this.
_LONGEST_DELAY = 900.0

Size = tuple[str, FrozenMap[int]]  # a namespace, and requests


class Outcome(IntEnum):
    """From best to worst."""

    SERVED = auto()
    UNDECIDED = auto()  # it has room for the pod, which the scheduler has not bound yet
    TAKEN = auto()  # by other pods that were waiting
    DOUBTFUL = auto()  # it is of no use, which may be by chance
    REFUSED = auto()  # by the scheduler, against our rules
    USELESS = auto()


@dataclass(frozen=True, slots=True)
class Result:
    outcome: Outcome
    found: str = ""
    load_after: float = 0.0  # how long after its start the node got the load that is to blame


def examine(
    placer: Placer,
    group: NodeGroupState,
    node_info: NodeInfo,
    batch: PodBatch,
    attempt: Attempt,
    per_node: set[Size],
) -> Result:
    """For a node that runs no pod of the batch's family. One that has served is blamed for little."""
    name, row = node_info.node.name, placer.row_of(node_info)
    if any(spot[0] == row for spot in batch.placed):
        return Result(Outcome.UNDECIDED if batch.purpose is Purpose.PENDING else Outcome.SERVED)
    if node_info.status is not Status.READY:
        outcome = Outcome.DOUBTFUL if attempt.is_open else Outcome.TAKEN
        return Result(outcome, f"{name} is {node_info.status.name.lower()}")
    waited = (pod for pod in node_info.load.pods if pod.created < node_info.node.created)
    if any(first_untolerated(hard_taints(node_info.node), pod.cls.node_rules.tolerations) for pod in waited):
        return Result(Outcome.TAKEN)  # and only then tainted
    late = [pod for pod in node_info.load.pods if size_of(pod.cls) in per_node]
    if attempt.is_open:
        suspects = [pod for pod in came_with(node_info) if _may_have_displaced(pod, batch, group, attempt.at)]
    else:
        higher = (
            p
            for p in node_info.load.pods
            if p.cls.role is Role.WORKLOAD and p.cls.priority > batch.cls.priority
        )
        suspects = [pod for pod in higher if not is_job(pod.cls) and is_on_every_node(pod.cls, group)]
    late += [pod for pod in suspects if pod not in late]
    table = placer.table
    with placer.draft.attempt():
        _empty(placer, row, batch.cls)
        fit = Fit(table, batch.cls)
        by_itself = fit.refusal(row)
        for pod in late:
            table.add(pod.cls, row)
        with_its_load = Fit(table, batch.cls).refusal(row) if late else None
    if by_itself:
        if fit.is_transient(by_itself[0]):
            # A trial is excused nothing, or it would be repeated without a back-off.
            is_excused = not attempt.is_trial and _must_go_elsewhere(placer, group, batch.cls)
            outcome = Outcome.DOUBTFUL if attempt.is_open and not is_excused else Outcome.TAKEN
        else:
            outcome = Outcome.USELESS if attempt.is_open else Outcome.DOUBTFUL
        return Result(outcome, f"on {name}, {by_itself[1]}")
    if batch.is_disputed and attempt.is_open:
        return Result(Outcome.REFUSED, f"{batch.cls.scheduler} does not bind it to {name}")
    if with_its_load:
        found = f"{listed([pod.key for pod in late])} came with {name} and took its room"
        return Result(Outcome.DOUBTFUL, found, delay_of(late, [node_info]))
    return Result(Outcome.TAKEN)


def _must_go_elsewhere(placer: Placer, group: NodeGroupState, cls: PodClass) -> bool:
    """Other pods have landed against the plan, and its affinity or spread now asks for another group."""
    passing = set(placer.groups_that_pass(Fit(placer.table, cls).passes))
    return bool(passing) and group not in passing


def started_at(node_info: NodeInfo) -> float:
    return max(node_info.node.created, node_info.node.ready_changed, node_info.devices_came)


def delay_of(load: list[Pod], nodes: list[NodeInfo]) -> float:
    started = {node_info.node.name: started_at(node_info) for node_info in nodes}
    return min(max(0.0, *(pod.created - started[pod.node] for pod in load)), _LONGEST_DELAY)


def came_with(node_info: NodeInfo) -> list[Pod]:
    """Its workload pods that did not exist before it did, and were there once it had started."""
    node = node_info.node
    # It may have been Ready for minutes, and still wait for its devices.
    until = inf if node_info.status is Status.STARTING else started_at(node_info) + LOAD_COMES_WITHIN
    return [
        p for p in node_info.load.pods if p.cls.role is Role.WORKLOAD and node.created <= p.created <= until
    ]


def size_of(cls: PodClass) -> Size:
    """An operator's pods differ in all else."""
    return cls.namespace, cls.requests


def one_per_node(group: NodeGroupState) -> set[Size]:
    """The lasting pods of which each node has exactly one, made after the node, however long after."""
    ready = [node_info for node_info in group.node_infos if node_info.status is Status.READY]
    sizes: set[Size] | None = None
    for node_info in ready if len(ready) > 1 else ():
        lasting = [
            pod for pod in node_info.load.pods if pod.cls.role is Role.WORKLOAD and not is_job(pod.cls)
        ]
        counts = Counter(size_of(pod.cls) for pod in lasting)
        own = {size_of(pod.cls) for pod in lasting if pod.created >= node_info.node.created}
        if not (sizes := {size for size in own if counts[size] == 1 and (sizes is None or size in sizes)}):
            break
    return sizes or set()


def is_on_every_node(cls: PodClass, group: NodeGroupState) -> bool:
    """Whether each has such a pod that it did not find waiting."""

    def has_its_own(node_info: NodeInfo) -> bool:
        alike = (pod for pod in node_info.load.pods if size_of(pod.cls) == size_of(cls))
        return any(pod.created >= node_info.node.created for pod in alike)

    return all(has_its_own(node_info) for node_info in group.node_infos if node_info.status is Status.READY)


def is_job(cls: PodClass) -> bool:
    return cls.owner is not None and cls.owner.kind == "Job"


def _may_have_displaced(late: Pod, batch: PodBatch, group: NodeGroupState, asked_at: float) -> bool:
    """Pods that are newer than the scale-up, or do not exist yet, lose room to newcomers every day."""
    if batch.pods and batch.pods[0].created <= asked_at:
        return True
    could_preempt = batch.purpose is not Purpose.PENDING or late.cls.priority > batch.cls.priority
    return could_preempt and is_on_every_node(late.cls, group)


def _empty(placer: Placer, row: int, cls: PodClass) -> None:
    """Leaves the pods that every node runs, and those that the class needs beside it."""
    table = placer.table
    for pods, take_off in (
        (table.residents(row), table.add),
        (table.terminating(row), table.add_terminating),
    ):
        for other, count in pods.items():
            is_needed = needs_nearby(table, cls, other)
            if other.role in (Role.WORKLOAD, Role.PLACEHOLDER) and not is_needed:
                take_off(other, row, -count)
