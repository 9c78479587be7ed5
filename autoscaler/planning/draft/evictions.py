"""Which pods may be evicted now, and which must wait their turn: for a budget, or for another replica."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from math import inf

from msgspec.structs import replace

from autoscaler.model.names import HOSTNAME_LABEL
from autoscaler.model.objects import DisruptionBudget
from autoscaler.model.pods import Pod, PodClass, Role
from autoscaler.model.selector_index import SelectorIndex
from autoscaler.model.state import Evicted
from autoscaler.planning.clusterstate.cluster import ClusterState
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo, Status
from autoscaler.planning.reasons import Reason, kept
from autoscaler.planning.workloads import deployment_of, describe_class
from autoscaler.scheduling.undo import UndoLog
from autoscaler.settings.pod_rules import moves_by_surge

# By then the watch shows an eviction, and the controller has made the successor.
_EVICTION_SHOWS_WITHIN = 30.0
# A quota or a webhook may keep a controller from making the successor. It may also have been scaled in, so
# evictions go on after the first of these times, and the last ready replica is free after the second.
_SUCCESSOR_AWAITED_FOR = 3600.0
_MISSING_REPLICA_COUNTS_FOR = 24 * 3600.0
# A pod that has been pending for longer is stuck, and not on its way from one node to another.
_MOVE_TAKES_AT_MOST = 900.0
# Creation times are whole seconds.
_ROUNDING = 1.0


class Evictions:
    """Counts over all of the nodes that leave together."""

    def __init__(self, cluster_state: ClusterState, undo: UndoLog) -> None:
        self._undo = undo
        self._cluster_state = cluster_state
        self._cluster = cluster = cluster_state.inputs.cluster
        self._filed: SelectorIndex[DisruptionBudget] = SelectorIndex()
        for _, budget in sorted(cluster.budgets.items()):
            self._filed.add(budget, budget.selector, (budget.namespace,))
        self._covering: dict[PodClass, list[DisruptionBudget]] = {}
        self._reserved: Counter[str] = Counter()  # by budget, for the pods of leaving nodes
        self._spent: Counter[str] = Counter()  # by this plan's evictions
        self._surged: Counter[str] = Counter()  # by workload, in this plan
        self._in_turn: dict[str, Pod] = {}  # by workload that loses one pod at a time: this plan's
        self._leaving: dict[str, set[str]] = {}  # by workload that spreads over hosts: the nodes
        self._evicted: dict[str, set[str]] = {}  # by workload
        self.next_state = {
            workload: record
            for workload, each in cluster_state.inputs.state.evictions.items()
            if (record := self._carried_on(workload, each))
        }
        for group in cluster_state.groups:
            for node_info in group.node_infos:
                if node_info.status is Status.REMOVING:
                    self.reserve(node_info)

    def blocker(self, group: NodeGroupState, node_info: NodeInfo) -> Reason | None:
        """Why a drain that began now could not even start, or would never end."""
        needed: Counter[str] = Counter()
        for pod in _running(node_info) if self._filed else ():
            budgets = self._budgets_against(pod)
            if len(budgets) > 1:
                return kept.two_budgets(pod)
            for budget in budgets:
                if needs_surge(pod, group):
                    # With its successor ready, the budget has one healthy pod more.
                    if budget.healthy < budget.desired_healthy:
                        return kept.over_budget(pod, budget, 0)
                    continue
                # An expendable pod may get no successor, and then the next one's turn never comes.
                needed[budget.key] = (
                    needed[budget.key] + 1 if self._cluster_state.is_expendable(pod.cls, group) else 1
                )
                if (left := max(budget.allowed - self._reserved[budget.key], 0)) < needed[budget.key]:
                    return kept.over_budget(pod, budget, left)
        return None

    def reason_to_wait(self, group: NodeGroupState, node_info: NodeInfo) -> Reason | None:
        """Why a drain should not begin until the workload's other replicas have moved."""
        pods = _running(node_info)
        for cls in dict.fromkeys(pod.cls for pod in pods):
            if _spreads_over_hosts(cls) and (until := self._moving_until(describe_class(cls), node_info)):
                return kept.one_host_at_a_time(cls).lasting_until(until)
        for pod in pods:
            if needs_surge(pod, group) and not self._has_all_replicas(pod):
                return kept.replicas_not_ready(pod)
        whys = (self._why_out_of_turn(pod) or self._why_replica_stays(pod, group) for pod in pods)
        return next(filter(None, whys), None)

    def reserve(self, node_info: NodeInfo) -> None:
        for cls in filter(_spreads_over_hosts, node_info.load.classes):
            workload = describe_class(cls)
            self._undo.put(self._leaving, workload, {*self._leaving.get(workload, ()), node_info.node.name})
        for pod in _running(node_info) if self._filed else ():
            self._charge(self._reserved, self._budgets_against(pod)[:1])

    def take_turn(self, group: NodeGroupState, pods: Iterable[Pod]) -> dict[Pod, Reason]:
        """Counts the pods as evicted, but for those that it returns with their reasons."""
        waiting = {}
        for pod in pods:
            if why := self._why_not_now(pod, group):
                waiting[pod] = why
            else:
                self._evict(pod, group)
        return waiting

    def take_surge_turn(self, pods: Iterable[Pod]) -> dict[Pod, Reason]:
        """The same for pods that get a successor first, within their Deployment's maxSurge."""
        waiting = {}
        for pod in pods:
            workload, deployment = describe_class(pod.cls), deployment_of(pod.cls, self._cluster)
            assert deployment, "`UnsafeSurge` keeps any other pod"
            earlier = sum(bool(each.cls.surge) and each.delete_by is None for each in self.replicas(workload))
            if not self._has_all_replicas(pod):
                waiting[pod] = kept.replicas_not_ready(pod)
            elif earlier + self._surged[workload] >= deployment.max_surge:
                waiting[pod] = kept.surge_limit(pod, deployment.max_surge)
            else:
                self._undo.put(self._surged, workload, self._surged[workload] + 1)
        return waiting

    def first_to_wait(self, group: NodeGroupState, node_info: NodeInfo, cls: PodClass) -> Reason | None:
        """Why the node's pods of one workload cannot all be evicted at once."""
        own = [pod for pod in _running(node_info) if describe_class(pod.cls) == describe_class(cls)]
        if surging := next((pod for pod in own if needs_surge(pod, group)), None):
            return kept.waits_for_successor(surging)
        with self._undo.attempt():
            return next(iter(self.take_turn(group, own).values()), None)

    def _why_not_now(self, pod: Pod, group: NodeGroupState) -> Reason | None:
        if pod.cls.surge and pod.ready and not self._has_all_replicas(pod):
            return kept.surged_pod_waits(pod)
        for budget in self._budgets_against(pod):
            if self._spent[budget.key] >= budget.allowed:
                return kept.over_budget(pod, budget, 0)
        return self._why_out_of_turn(pod) or self._why_replica_stays(pod, group)

    def _why_out_of_turn(self, pod: Pod) -> Reason | None:
        """A StatefulSet makes pods in order. The spread may hold the first back until a later one exists."""
        if not _returns_in_order(pod.cls):
            return None
        workload = describe_class(pod.cls)
        is_whole = all(_serves(each) for each in self.replicas(workload) if each is not pod)
        return None if is_whole and workload not in self._in_turn else kept.one_pod_at_a_time(pod)

    def _has_all_replicas(self, pod: Pod) -> bool:
        """Whether its Deployment has as many ready pods as it should, without those that were surged."""
        deployment = deployment_of(pod.cls, self._cluster)
        ready = sum(_serves(each) and not each.cls.surge for each in self.replicas(describe_class(pod.cls)))
        return deployment is not None and ready >= deployment.replicas

    def _why_replica_stays(self, pod: Pod, group: NodeGroupState) -> Reason | None:
        if not self._counts_replicas(pod, group):
            return None
        workload, clock = describe_class(pod.cls), self._cluster_state.clock
        lately = self.next_state.get(workload)
        evicted = [each.partition(" ")[0] for each in (lately.pods if lately else ()) if each != _id(pod)]
        if lately and evicted and not lately.has_successor and lately.at < clock.now:
            given_up_at = lately.at + _SUCCESSOR_AWAITED_FOR
            shown = clock.set_timer(lately.at + _EVICTION_SHOWS_WITHIN)
            if shown.has_expired and clock.now < given_up_at:
                return kept.no_successor(pod, evicted[0]).lasting_until(given_up_at)
        if any(self._other_serving(pod)):
            return None
        if others := [other.key for other in self.replicas(workload) if other is not pod] + evicted:
            return kept.last_ready_replica(pod, others[0])
        return None

    def _evict(self, pod: Pod, group: NodeGroupState) -> None:
        self._charge(self._spent, self._budgets_against(pod))
        if _returns_in_order(pod.cls):
            self._undo.put(self._in_turn, describe_class(pod.cls), pod)
        if self._counts_replicas(pod, group):
            workload = describe_class(pod.cls)
            if (evicted := self._evicted.get(workload)) is None:
                lately = self.next_state.get(workload)
                shown = {_id(each) for each in self.replicas(workload) if _serves(each)} if lately else set()
                evicted = shown.intersection(lately.pods if lately else ())
            self._undo.put(self._evicted, workload, evicted := evicted | {_id(pod)})
            if any(self._other_serving(pod)) and not self._cluster_state.inputs.dry_run:
                record = Evicted(at=self._cluster_state.clock.now, pods=tuple(sorted(evicted)))
                self._undo.put(self.next_state, workload, record)

    def _charge(self, counts: Counter[str], budgets: list[DisruptionBudget]) -> None:
        for budget in budgets:
            self._undo.put(counts, budget.key, counts[budget.key] + 1)

    def _carried_on(self, workload: str, record: Evicted) -> Evicted | None:
        clock = self._cluster_state.clock
        if not record.has_successor:
            newest = max((pod.created for pod in self.replicas(workload)), default=None)
            if newest is None or newest > record.at - _ROUNDING:
                record = replace(record, has_successor=True)
        kept_for = _EVICTION_SHOWS_WITHIN if record.has_successor else _MISSING_REPLICA_COUNTS_FOR
        return None if clock.set_timer(record.at + kept_for).has_expired else record

    def _other_serving(self, pod: Pod) -> Iterator[Pod]:
        workload = describe_class(pod.cls)
        lately = self.next_state.get(workload)
        gone = self._evicted.get(workload) or (lately.pods if lately else ())
        others = (p for p in self.replicas(workload) if p is not pod and p.node not in self._interrupted)
        return (p for p in others if _serves(p) and _id(p) not in gone)

    def _counts_replicas(self, pod: Pod, group: NodeGroupState) -> bool:
        """A budget says how many must stay. Without one, a service keeps one ready replica."""
        owner = pod.cls.owner
        return (
            pod.ready
            and owner is not None
            and owner.kind != "Job"
            and not moves_by_surge(pod.cls, group.settings.scale_down.pods)
            and not (self._budgets_of(pod.cls) or self._cluster_state.is_expendable(pod.cls, group))
        )

    def _moving_until(self, workload: str, judged: NodeInfo) -> float | None:
        """None unless a replica is on its way from another node."""
        if any(name != judged.node.name for name in self._leaving.get(workload, ())):
            return inf
        pending = self._pending.get(workload)
        until = pending[-1].created + _MOVE_TAKES_AT_MOST if pending else -inf
        return until if self._cluster_state.clock.now < until else None

    def replicas(self, workload: str) -> Iterator[Pod]:
        cluster = self._cluster
        yield from self._pending.get(workload, ())
        for sibling in self._classes.get(workload, ()):
            for name in cluster.bound[sibling]:
                yield from (pod for pod in cluster.loads[name].pods if pod.cls == sibling)

    @cached_property
    def _interrupted(self) -> set[str]:
        node_infos = self._cluster_state.node_infos
        return {node_info.node.name for node_info in node_infos if node_info.status is Status.INTERRUPTED}

    @cached_property
    def _classes(self) -> dict[str, list[PodClass]]:
        classes: dict[str, list[PodClass]] = {}
        for cls in self._cluster.bound:
            classes.setdefault(describe_class(cls), []).append(cls)
        return classes

    @cached_property
    def _pending(self) -> dict[str, list[Pod]]:
        pods: dict[str, list[Pod]] = {}
        for pod in sorted(self._cluster.pending.values(), key=lambda pod: pod.created):
            pods.setdefault(describe_class(pod.cls), []).append(pod)
        return pods

    def _budgets_against(self, pod: Pod) -> list[DisruptionBudget]:
        """Those that the Eviction API would charge. An unready pod is free while enough others are ready."""
        budgets = [] if pod.starting else self._budgets_of(pod.cls)
        if len(budgets) == 1 and not pod.ready:
            (budget,) = budgets
            if budget.always_evicts_unready or budget.healthy >= budget.desired_healthy > 0:
                return []
        return budgets

    def _budgets_of(self, cls: PodClass) -> list[DisruptionBudget]:
        if (budgets := self._covering.get(cls)) is None:
            budgets = self._covering[cls] = self._filed.selecting(cls.namespace, cls.labels)
        return budgets


def needs_surge(pod: Pod, group: NodeGroupState) -> bool:
    """A pod that is not ready serves nobody, and is simply evicted."""
    return pod.ready and not pod.cls.surge and moves_by_surge(pod.cls, group.settings.scale_down.pods)


def _running(node_info: NodeInfo) -> list[Pod]:
    return [pod for pod in node_info.load.pods if pod.cls.role is Role.WORKLOAD and pod.delete_by is None]


def _serves(pod: Pod) -> bool:
    return pod.ready and pod.delete_by is None


def _returns_in_order(cls: PodClass) -> bool:
    return bool(cls.spread and cls.claims and cls.owner and cls.owner.kind == "StatefulSet")


def _spreads_over_hosts(cls: PodClass) -> bool:
    """Then its successors may have to wait until every node that they left has gone."""
    return any(each.topology_key == HOSTNAME_LABEL and not each.honors_taints for each in cls.spread)


def _id(pod: Pod) -> str:
    return f"{pod.key} {pod.uid}"
