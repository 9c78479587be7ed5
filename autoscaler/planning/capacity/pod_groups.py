"""From PodGroups and their pending pods to gangs."""

from collections import Counter
from dataclasses import dataclass, field

from autoscaler.model.gangs import PodGroup
from autoscaler.model.names import COSCHEDULING_GROUP
from autoscaler.model.plan import Verdict
from autoscaler.model.pods import Pod
from autoscaler.model.snapshot import Snapshot
from autoscaler.model.wording import listed
from autoscaler.planning.capacity.provisioner import Gang
from autoscaler.planning.draft import Draft
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.reasons import together
from autoscaler.planning.scale_up.pending import PodVerdict, batches_of, why_ignored
from autoscaler.planning.workloads import describe_class, may_be_in_gang, pod_group_of
from autoscaler.scheduling.fit import Fit

# A controller has made a gang's pods by then, unless something holds it back.
_PODS_COME_WITHIN = 60.0
_MOST_REPORTED = 10


@dataclass(slots=True)
class PendingGangs:
    gangs: list[Gang] = field(default_factory=list)
    beyond_minimum: dict[str, list[Pod]] = field(default_factory=dict)  # by gang
    verdicts: list[PodVerdict] = field(default_factory=list)  # of gangs that lack pods
    pod_keys: set[str] = field(default_factory=set)  # of all of these


def find_gangs(placer: Placer, served_apart: set[str]) -> PendingGangs:
    """Once a gang's minimum runs, its further pods are ordinary ones."""
    draft, cluster_state, found = placer.draft, placer.cluster_state, PendingGangs()
    cluster = cluster_state.inputs.cluster
    _report_unknown(draft, cluster)
    if not (pod_groups := [*cluster.volcano_groups.values(), *cluster.coscheduling_groups.values()]):
        return found
    running, pending = _members(cluster)
    short = []
    for pod_group in sorted(pod_groups, key=lambda each: each.key):
        needed, members = (
            pod_group.min_member - pod_group.succeeded - running[pod_group],
            pending.get(pod_group, []),
        )
        whys = {pod: why_ignored(pod, cluster_state) for pod in members if pod.key not in served_apart}
        # A gang scheduler may mark just one pod unschedulable, and that speaks for all.
        pods = [pod for pod, why in whys.items() if why is None or why.code == "other-scheduler"]
        if needed > len(members) and pod_group.is_pending and not running[pod_group]:
            short.append((pod_group, len(members), needed))
        if needed <= 0 or None not in whys.values():
            continue
        title = f"the PodGroup {pod_group.key}"
        found.pod_keys.update(pod.key for pod in pods)
        if len(pods) < needed:
            why = together.incomplete(title, len(pods), needed)
            found.verdicts.append(PodVerdict(pods, Verdict.IGNORED, None, why))
            continue
        if len(pods) > needed:
            pods = _most_needed_first(placer, pods)
        named = cluster.priority_classes.get(pod_group.priority_class)
        priority = named.value if named else max(pod.cls.priority for pod in pods)
        key = f"PodGroup {pod_group.key} {pod_group.created:.0f}"  # a name may be used again
        created = pod_group.created or min(pod.created for pod in pods)
        found.gangs.append(Gang(key, title, priority, created, batches_of(placer, pods[:needed])))
        found.beyond_minimum[key] = pods[needed:]
    _report_short(draft, short)
    return found


def _most_needed_first(placer: Placer, pods: list[Pod]) -> list[Pod]:
    """The rarest kinds, so that a launcher is among the minimum; but not those that fit no node at all."""
    kinds: dict[object, list[Pod]] = {}
    for pod in sorted(pods, key=lambda pod: pod.created):
        kinds.setdefault((pod.cls.requests, pod.cls.node_rules), []).append(pod)
    if len(kinds) == 1:
        return next(iter(kinds.values()))
    ranked = sorted(
        kinds.values(), key=lambda each: (not Fit(placer.table, each[0].cls).passes.any(), len(each))
    )
    return [pod for each in ranked for pod in each]


def _members(cluster: Snapshot) -> tuple[Counter[PodGroup], dict[PodGroup, list[Pod]]]:
    running: Counter[PodGroup] = Counter()
    for cls, hosts in cluster.bound.items():
        if pod_group := pod_group_of(cls, cluster):
            leaving = sum(pod.cls == cls for name in hosts for pod in cluster.loads[name].terminating)
            running[pod_group] += sum(hosts.values()) - leaving
    pending: dict[PodGroup, list[Pod]] = {}
    for _, pod in sorted(cluster.pending.items()):
        if pod_group := pod_group_of(pod.cls, cluster):
            pending.setdefault(pod_group, []).append(pod)
    return running, pending


def _report_short(draft: Draft, short: list[tuple[PodGroup, int, int]]) -> None:
    clock = draft.cluster_state.clock
    gangs = (each for each in short if each[0].min_member > 1)
    overdue = [each for each in gangs if clock.set_timer(each[0].created + _PODS_COME_WITHIN).has_expired]
    for pod_group, pods, needed in overdue[:_MOST_REPORTED]:
        has = f"{pods or 'none'} of its {needed} pods"
        message = f"the PodGroup {pod_group.key} is pending with {has}, so no node is added for it"
        fix = (
            "See what holds its pods back. Volcano's `enqueue` action may wait for the cluster to have "
            "the group's minResources first; leave that action out."
        )
        draft.report("gang-incomplete", message, fix)


def _report_unknown(draft: Draft, cluster: Snapshot) -> None:
    unknown = [
        pod
        for pod in cluster.pending.values()
        if may_be_in_gang(cls := pod.cls)
        and f"{cls.namespace}/{cls.volcano_group}" not in cluster.volcano_groups
        and f"{cls.namespace}/{cls.labels.get(COSCHEDULING_GROUP)}" not in cluster.coscheduling_groups
    ]
    if not unknown:
        return
    result = (
        f"the pods of {listed(sorted({describe_class(pod.cls) for pod in unknown}))} get nodes one by one"
    )
    if "PodGroup" in cluster.unknown_kinds:
        fix = "Let the role list and watch podgroups, as the chart's does."
        draft.report("optional-rbac", f"no PodGroup may be read, so {result}", fix)
    elif min(pod.created for pod in unknown) + _PODS_COME_WITHIN < draft.cluster_state.clock.now:
        fix = "Create it, or add podgroups to the dump."
        draft.report("gang-incomplete", f"{result}, as their PodGroup is missing", fix)
