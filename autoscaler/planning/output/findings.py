"""What every plan reports about the workloads and the groups."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from autoscaler.model import names
from autoscaler.model.durations import format_time
from autoscaler.model.findings import Finding
from autoscaler.model.pods import PodClass, Role
from autoscaler.model.removal import Cause
from autoscaler.model.resources import PODS, add_into, describe_amount
from autoscaler.model.snapshot import Snapshot
from autoscaler.model.wording import counted, listed
from autoscaler.planning.clusterstate.keep_rules.drain_rules import RULE_FAILED
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import Status, is_ours
from autoscaler.planning.clusterstate.template.mismatch import describe_mismatch
from autoscaler.planning.draft import Draft
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.output.device_findings import report_devices
from autoscaler.planning.reasons.growth import NO_TEMPLATE
from autoscaler.planning.workloads import describe_class, workload_classes

_OVERDUE = {
    Cause.EXPIRED: ("expired-node-kept", "past maxNodeAge"),
    Cause.DRIFTED: ("replacement-blocked", "drifted"),
    Cause.REQUESTED: ("replacement-blocked", "marked for replacement"),
}


class _PodCounts:
    """Workload classes, running or pending. Few are ever reported, so pods are counted only when asked."""

    def __init__(self, cluster: Snapshot) -> None:
        self._bound = cluster.bound
        self._pending = Counter(pod.cls for pod in cluster.pending.values())
        classes = chain(self._bound, (cls for cls in self._pending if cls not in self._bound))
        self._classes = [cls for cls in classes if cls.role is Role.WORKLOAD]

    def __iter__(self) -> Iterator[PodClass]:
        return iter(self._classes)

    def __getitem__(self, cls: PodClass) -> int:
        return self._pending[cls] + sum(self._bound.get(cls, {}).values())


def report_findings(draft: Draft) -> None:
    pods = _PodCounts(draft.cluster_state.inputs.cluster)
    draft.findings += draft.cluster_state.inputs.settings.warnings
    _report_rejections(draft)
    _report_defaulted_requests(draft, pods)
    _report_missing_requests(draft, pods)
    _report_foreign_placeholders(draft, pods)
    if draft.cluster_state.ambiguous:
        claimants = sorted({name for claims in draft.cluster_state.ambiguous.values() for name in claims})
        nodes = listed(draft.cluster_state.ambiguous)
        message = f"{nodes} could belong to any of {listed(claimants)}, and will never be removed"
        fix = "Give the groups selectors that tell them apart, or plan with cloud data."
        draft.report("ambiguous-node", message, fix)
    _report_unpriced_groups(draft)
    _report_unknown_templates(draft)
    report_devices(draft)
    for group in draft.cluster_state.groups:
        _report_group(draft, group)
        _report_overdue_nodes(draft, group)
        _report_drift(draft, group)
        _report_cloud(draft, group)
        _report_failed_drain_rules(draft, group)
    draft.findings += draft.cluster_state.ranks.failures.values()


def marks_left_behind(inputs: Inputs) -> list[Finding]:
    """For a plan in which every group is in dry run, so that nothing lifts what a live group left."""
    marked = [name for name, node in inputs.cluster.nodes.items() if any(map(is_ours, node.taints))]
    left = [f"our taints on {listed(sorted(marked))}"] * bool(marked)
    left += [f"the placeholders {key}" for key in sorted(inputs.cluster.placeholder_deployments)]
    message = f"every group is in dry run, so nothing takes away {listed(left)}"
    fix = "Stop the autoscaler and run `autoscaler cleanup`, or take a group out of dry run."
    return [Finding("marks-left-behind", message, fix)] * bool(left)


def _report_failed_drain_rules(draft: Draft, group: NodeGroupState) -> None:
    whys = [*draft[group].kept.items(), *draft[group].undone]
    if failed := {info.node.name: why for info, why in whys if why.code == RULE_FAILED}:
        fix = "Mend the plug-in, or take it out of the group's drainRules."
        draft.report(RULE_FAILED, f"kept: {listed(failed)}; {next(iter(failed.values()))}", fix, group)


def _report_unpriced_groups(draft: Draft) -> None:
    prices = draft.cluster_state.prices
    unpriced = [group.name for group in draft.cluster_state.groups if prices.real(group) is None]
    if unpriced and draft.cluster_state.inputs.settings.limits.hourly_cost is not None:
        counts = "at an estimate" if prices.has_a_currency else "as free"
        message = f"limits.hourlyCost counts the nodes of {listed(unpriced)} {counts}"
        draft.report("unpriced-group", message, "Set hourlyPrice on every group, or turn `prices` on.")


def _report_unknown_templates(draft: Draft) -> None:
    unknown = draft.cluster_state.inputs.cluster.unknown_kinds
    drained = (
        cls
        for group in draft.cluster_state.groups
        for info in draft[group].removing
        for cls in info.load.classes
    )
    if kinds := unknown and sorted(
        {c.owner.kind for c in drained if c.role is Role.WORKLOAD and c.owner} & {*unknown}
    ):
        message = f"no {' or '.join(kinds)} may be read, so a successor is taken to be as large as its pod"
        fix = "Let the role list and watch replicasets and statefulsets, if pods are resized in place."
        draft.report("optional-rbac", message, fix)


def _report_overdue_nodes(draft: Draft, group: NodeGroupState) -> None:
    own = draft[group]
    if not (kept := sorted(own.replacements.overdue.items(), key=lambda each: each[0].node.name)):
        return
    for cause, (code, state) in _OVERDUE.items():
        overdue = {
            info.node.name: why
            for info, (should_go, why) in kept
            if should_go.code == cause and info not in own.removing
        }
        if overdue:
            name, why = next(iter(overdue.items()))
            message = f"{state} and not replaced: {listed(overdue)}; {name} stays because {why}"
            draft.report(code, message, "`autoscaler explain node/NAME` lists all that keeps a node.", group)


def _report_drift(draft: Draft, group: NodeGroupState) -> None:
    if group.settings.replace_drifted or not group.cloud or group.cloud.replacing:
        return
    outdated = [info for info in group.node_infos if info.instance and info.instance.outdated]
    if drifted := sorted(info.node.name for info in outdated if info.status is Status.READY):
        message = f"in {group.name}, {listed(drifted)} came from an older launch template"
        fix = f"Set `replaceDrifted: true`, or run `autoscaler replace group/{group.name}`."
        draft.report("drifted-nodes", message, fix, group)


def _report_rejections(draft: Draft) -> None:
    rejected = [pod for _, pod in sorted(draft.cluster_state.inputs.cluster.rejected.items())]
    if rejected:
        reasons = ", ".join(sorted({pod.rejection for pod in rejected}))
        where = listed([f"{pod.key} on {pod.node}" for pod in rejected])
        message = f"a kubelet rejected {counted(len(rejected), 'pod')} with {reasons}: {where}"
        fix = (
            "Look for pods that set nodeName, static pods and second schedulers; then delete the failed pods."
        )
        draft.report("kubelet-rejected", message, fix)


def _report_defaulted_requests(draft: Draft, pods: _PodCounts) -> None:
    affected = [cls for cls in pods if cls.defaulted]
    if not affected:
        return
    supplied: dict[str, int] = {}
    for cls in affected:
        add_into(supplied, cls.defaulted, pods[cls])
    shares = []
    for resource, amount in sorted(supplied.items()):
        demand = sum(cls.requests.get(resource, 0) * pods[cls] for cls in pods)
        share = 100 * amount / max(demand, amount, 1)
        shares.append(f"{describe_amount(resource, amount)} ({share:.0f}% of the demand)")
    whose = f"{counted(sum(pods[cls] for cls in affected), 'pod')} of {_workloads(affected)}"
    message = f"a LimitRange, not the pods' authors, asked for {' and '.join(shares)}, in {whose}"
    draft.report("defaulted-requests", message, "Set requests on each container, or change the LimitRange.")


def _report_missing_requests(draft: Draft, pods: _PodCounts) -> None:
    if affected := [cls for cls in pods if len(cls.requests) == 1 and PODS in cls.requests]:
        whose = f"{counted(sum(pods[cls] for cls in affected), 'pod')} of {_workloads(affected)}"
        message = f"nothing is requested by {whose}, so utilization understates their use"
        draft.report("no-requests", message, "Set CPU and memory requests on their containers.")


def _report_foreign_placeholders(draft: Draft, pods: _PodCounts) -> None:
    if not (foreign := [cls for cls in pods if cls.only_pauses and cls.owner]):
        return
    # A pause pod of ordinary priority is more likely a test, unless a real pod waits beside it.
    if not any(
        pod.refusal is not None and not pod.cls.only_pauses
        for pod in draft.cluster_state.inputs.cluster.pending.values()
    ):
        foreign = [cls for cls in foreign if cls.priority < 0]
    real = (cls for cls in workload_classes(draft.cluster_state.inputs) if not cls.only_pauses)
    lowest = min(real, key=lambda cls: (cls.priority, describe_class(cls)), default=None)
    if lowest and (outranking := [cls for cls in foreign if cls.priority >= lowest.priority]):
        message = (
            f"the pause pods of {_workloads(outranking)} at priority {max(c.priority for c in outranking)} "
            f"never yield to {describe_class(lowest)} at {lowest.priority}"
        )
        fix = f"Give them a priority below {lowest.priority}, or replace them with the headroom policy."
        draft.report("placeholder-priority", message, fix)


def _report_group(draft: Draft, group: NodeGroupState) -> None:
    if group.template is None and not group.restrictions.frozen:
        fix = "Set template.allocatable for the group, or give it a minSize of 1."
        draft.report("no-template", f"{group.name} cannot grow for pods: {NO_TEMPLATE}", fix, group)
    if mismatch := group.mismatch:
        message = (
            f"the newest nodes of {group.name} {describe_mismatch(mismatch)}; "
            f"until {format_time(mismatch.until)} the next ones are taken to be alike"
        )
        fix = "Mend the launch template or the group's template, or list a passing taint under startupTaints."
        draft.report("unexpected-node", message, fix, group)
    if (backoff := group.upcoming.backoff) and backoff.until > draft.cluster_state.clock.now:
        message = f"{group.name} is backed off until {format_time(backoff.until)}: {backoff.reason}"
        fix = "Check the cloud's capacity, quota and launch template. Another group that fits takes the pods."
        draft.report("launch-failed", message, fix, group)
    rivals = {
        names.RIVAL_TAINTS.get(t.key)
        for info in group.node_infos
        if len(info.node.taints) > info.steering
        for t in info.node.taints
    }
    if found := sorted(filter(None, rivals)):
        message = f"nodes of {group.name} have taints from {' and '.join(found)}, which seems to scale it too"
        fix = "Take the group away from the other autoscaler, or set dryRun on it here."
        draft.report("second-autoscaler", message, fix, group)


def _report_cloud(draft: Draft, group: NodeGroupState) -> None:
    if (cloud := group.cloud) is None:
        return
    for finding in cloud.findings:
        draft.report(finding.code, finding.message, finding.fix, group)
    for refusal in dict.fromkeys(filter(None, (cloud.cannot_grow, cloud.cannot_shrink))):
        fix = "Change the cloud group as the message says, or take it out of the policy file."
        draft.report("cannot-scale", f"{group.name}: {refusal}", fix, group)
    settings = group.settings
    if (group.min_size, group.max_size) != (settings.min_size, settings.max_size):
        message = (
            f"{group.name} is kept between {group.min_size} and {group.max_size}, "
            f"as the cloud's range is narrower than the policy's {settings.min_size} to {settings.max_size}"
        )
        draft.report("narrower-range", message, "Make the cloud group's range and the policy's agree.", group)


def _workloads(classes: list[PodClass]) -> str:
    return listed(sorted({describe_class(cls) for cls in classes}))
