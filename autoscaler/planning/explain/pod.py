"""Why a pod waits."""

from collections import Counter
from collections.abc import Iterator, Sequence

from autoscaler.model.errors import InputError
from autoscaler.model.plan import PendingPod, Verdict
from autoscaler.model.pods import Pod
from autoscaler.model.resources import describe_requests
from autoscaler.model.wording import counted, listed
from autoscaler.planning.clusterstate.cluster import ClusterState
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo
from autoscaler.planning.explain.answer import Detail, Explanation, find_node, suggestion
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.planner import decide, prepare
from autoscaler.planning.scale_up.obstacles import group_obstacle
from autoscaler.scheduling.fit import Fit
from autoscaler.scheduling.rows import Tier
from autoscaler.settings.pod_rules import moves_by_surge


def explain_pod(inputs: Inputs, key: str) -> Explanation:
    """`key` is `namespace/name`, or a name that only one pod has."""
    pod = _find_pod(inputs, key)
    subject = f"pod/{pod.key}"
    requests = Detail("requests", describe_requests(pod.cls.requests))
    if pod.rejection:
        return Explanation(
            subject, f"the kubelet of {pod.node} rejected it with {pod.rejection}", (requests,)
        )
    placer = prepare(inputs)
    if pod.node:
        details = [Detail("eviction", _why_not_evicted(placer.cluster_state, pod))] * pod.holds_node(
            inputs.now
        )
        return Explanation(subject, f"it does not wait: it has its place on {pod.node}", (*details, requests))
    verdicts = decide(inputs).plan.pending_pods
    verdict = next((v for v in verdicts if (v.namespace, v.name) == (pod.cls.namespace, pod.name)), None)
    fit = Fit(placer.table, pod.cls)
    details = [
        Detail(group.name, _in_group(placer, fit, group, verdict))
        for group in _nearest_first(placer, fit, pod, verdict)
    ]
    if unmanaged := placer.cluster_state.unmanaged:
        details.append(Detail("in no group", _on_nodes(placer, fit, unmanaged)))
    if pod.refusal:
        # Where it fits by our rules, only the scheduler knows the cause.
        disagrees = verdict and verdict.verdict in (Verdict.SCHEDULER_DISAGREES, Verdict.FITS_EXISTING)
        details.insert(0 if disagrees else len(details), Detail(pod.cls.scheduler, pod.refusal))
    summary = f"{verdict.verdict}: {verdict.message}" if verdict else "it is one of our placeholders"
    return Explanation(subject, summary, (*details, requests))


def _nearest_first(placer: Placer, fit: Fit, pod: Pod, verdict: PendingPod | None) -> list[NodeGroupState]:
    """The verdict's group, those whose new node would fit, those whose labels and taints suit, the rest."""
    passing = set(placer.groups_that_pass(fit.passes))
    suited = set(placer.groups_that_pass(placer.table.matcher.accepts(pod.cls.node_rules)))
    chosen = verdict and verdict.node_group
    return sorted(
        placer.cluster_state.groups, key=lambda g: (g.name != chosen, g not in passing, g not in suited)
    )


def _in_group(placer: Placer, fit: Fit, group: NodeGroupState, verdict: PendingPod | None) -> str:
    """A pod that gets no node waits for want of a new one, so that comes first."""
    parts = [_on_nodes(placer, fit, group.node_infos), _on_new(placer, fit, group, verdict)]
    gets_none = verdict and verdict.verdict in (Verdict.AT_LIMIT, Verdict.NO_GROUP_FITS)
    return "; ".join(reversed(parts) if gets_none else parts)


def _why_not_evicted(cluster_state: ClusterState, pod: Pod) -> str:
    if (found := find_node(cluster_state, pod.node)) is None:
        return "its node is in no node group, so it is never evicted"
    group, node_info = found
    surges = moves_by_surge(pod.cls, group.settings.scale_down.pods)
    may_move = "it may be moved once its successor is ready" if surges else "it may be moved"
    return str(cluster_state.drainability.why_pod_stays(pod, node_info, group) or may_move)


def _on_nodes(placer: Placer, fit: Fit, node_infos: Sequence[NodeInfo]) -> str:
    """Counts refusals by rule, with the numbers of the emptiest node that each rule refuses."""
    if not node_infos:
        return "it has no nodes"
    taking: list[str] = []
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for node_info in sorted(node_infos, key=lambda each: each.utilization):
        row = placer.row_of(node_info)
        is_closed = placer.table.rows.tier[row] >= Tier.LEAVING
        if refusal := ("state", f"it is {node_info.status.name.lower()}") if is_closed else fit.refusal(row):
            counts[refusal[0]] += 1
            examples.setdefault(refusal[0], f"on {node_info.node.name}, {refusal[1]}")
        else:
            taking.append(node_info.node.name)
    parts = [
        f"{counted(count, 'node')} refused by {rule} ({examples[rule]})"
        for rule, count in counts.most_common()
    ]
    return "; ".join([f"taken alone, it fits {listed(taking)}"] * bool(taking) + parts)


def _on_new(placer: Placer, fit: Fit, group: NodeGroupState, verdict: PendingPod | None) -> str:
    if (
        verdict
        and verdict.node_group == group.name
        and verdict.verdict in (Verdict.SCALE_UP, Verdict.AT_LIMIT)
    ):
        return verdict.message
    outcome, why, _ = group_obstacle(placer, group, fit)
    if outcome is Verdict.NO_GROUP_FITS:
        return f"a new node would not fit it: {why}"
    if outcome is Verdict.AT_LIMIT:
        return f"a new node would fit it, but {why}"
    chosen = next((g for g in placer.cluster_state.groups if verdict and g.name == verdict.node_group), None)
    if verdict and chosen and verdict.verdict is Verdict.SCALE_UP:
        merit = placer.cluster_state.ranks.why_preferred(chosen, group) or "makes the better mix"
        return f"a new node would fit it, but {chosen.name} {merit}"
    return "a new node would fit it"


def _find_pod(inputs: Inputs, key: str) -> Pod:
    pods = list(_all_pods(inputs))
    matches = [pod for pod in pods if key in (pod.key, pod.name)]
    if len(matches) > 1:
        raise InputError(
            f"several pods are named {key}; write one of {listed([pod.key for pod in matches], 10)}"
        )
    if not matches:
        raise InputError(
            f"there is no waiting or running pod {key}{suggestion(key, list(inputs.cluster.pending))}"
        )
    return matches[0]


def _all_pods(inputs: Inputs) -> Iterator[Pod]:
    yield from inputs.cluster.pending.values()
    yield from inputs.cluster.rejected.values()
    for load in inputs.cluster.loads.values():
        yield from load.pods
